"""A review must cost the same however long the queue and its history. Work is counted here."""

import random

import polars as pl
import pytest

from tests.review.teams import add_known, decide_many, settings
from truing.review import Reply, claims, leases, replies
from truing.review.lanes import Lanes
from truing.review.session import ReviewerSession
from truing.store.tasks import overdue
from truing.store.times import DAY, to_time

ROUNDS = 40
ROWS_READ = """SELECT coalesce(sum(pg_stat_get_xact_tuples_returned(oid)), 0) FROM pg_class
    WHERE relnamespace = current_schema()::regnamespace"""


def work_done(ledger, clock):
    """Review and adjudicate, and give PostgreSQL's rows read or SQLite's steps, in hundreds."""

    rng, steps = random.Random(1), []
    with ledger.database.transaction() as tx:
        if tx.driver.name == "sqlite":
            tx.connection.set_progress_handler(lambda: steps.append(1), 100)
        before = 0 if tx.driver.name == "sqlite" else tx.value(ROWS_READ)
        for turn in range(ROUNDS):
            for name, purposes in ((f"r{turn % 2}", claims.REVIEWS), ("a1", claims.RULINGS)):
                session = ReviewerSession(tx, name, to_time(clock()))
                whole = turn % 4 < 2
                tasks = (
                    claims.claim_item(session, purposes)
                    if whole
                    else claims.claim(session, purposes, 1)
                )
                replies.submit(
                    session, [Reply(t.id, rng.choice(["sales", "fraud"])) for t in tasks]
                )
                leases.resume_item(session, [])
                Lanes(session).why_idle(purposes)
                session.save()
        overdue(tx, "intent", to_time(clock()) - 2 * DAY, 1_000)
        if tx.driver.name != "sqlite":
            return tx.value(ROWS_READ) - before
        tx.connection.set_progress_handler(None, 0)
    return len(steps)


@pytest.mark.parametrize("statistics", ["none", "from the short queue", "fresh"])
def test_the_work_of_a_review_does_not_grow_with_the_queue(
    open_ledger, location, clock, statistics
):
    ledger = open_ledger(location, settings=None)
    ledger.configure(settings(audit=0.2, second_review_rate=0.3, seeds_per_week=20))
    add_known(ledger, 30)
    decide_many(ledger, 20, prefix="first")  # PostgreSQL keeps the plans that it makes for these
    work_done(ledger, clock)
    decide_many(ledger, 300, prefix="short")

    def analyse(when):
        if statistics == when:
            ledger.database.write(lambda tx: tx.execute("ANALYZE").close())

    analyse("from the short queue")
    short = work_done(ledger, clock)
    decide_many(ledger, 10_000, prefix="long")
    history = ledger.next_tasks(reviewer="r1", limit=300, purposes=["review"])
    ledger.submit_many([Reply(task.id, "sales") for task in history], reviewer="r1")
    analyse("fresh")
    long = work_done(ledger, clock)
    assert 0 < long < 1.5 * short
    ledger.pull_tasks(limit=500)
    ledger.next_tasks(reviewer="r2", limit=9)  # PostgreSQL steps over their old places once
    assert work_done(ledger, clock) < 1.5 * short


def test_the_work_does_not_grow_with_the_reviews_whose_items_wait_for_audits(quick_queue, clock):
    ledger, work = quick_queue(total_audit=1), []
    for prefix, count in (("short", 100), ("long", 2_000)):
        decided = decide_many(ledger, count, prefix=prefix)
        totals = decided.select("id", predicted=pl.lit("5.00"), confidence=0.99)
        ledger.decide_many("total", totals, model="m-1")
        work.append(work_done(ledger, clock))
    assert 0 < work[1] < 1.5 * work[0]
