"""An application in control: asking for a review, cancelling one, and waiting."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import polars as pl
import pytest

import truing
from tests.ledgers import OWNER, one_question, query
from tests.loop.office import Office
from tests.servers import until
from truing.review import Reply


@pytest.fixture
def make(open_ledger, location):
    def make_(more=None, **settings):
        ledger = open_ledger(location, None)
        ledger.configure(one_question(model="m", threshold=0.9, **settings) | (more or {}))
        return ledger

    return make_


def decide(ledger, item, probability=0.6, **more):
    return ledger.decide("q", item=item, model="m", probability=probability, **more)


def answer_all(ledger, answer, reviewer="r1"):
    tasks = ledger.next_tasks(reviewer=reviewer, limit=1000)
    ledger.submit_many([Reply(task.id, answer) for task in tasks], reviewer=reviewer)
    return {task.item for task in tasks}


def test_a_review_changes_the_route_and_nothing_else(make, open_ledger):
    ledger, plain = make(audit_rate="30%"), open_ledger(settings=None)
    plain.configure(one_question(model="m", threshold=0.9, audit_rate="30%"))
    ids = [*map(str, range(40))]
    for item in ids[:20]:
        decide(ledger, item, 0.99, review="Over the limit")
    table = {"id": ids[20:] * 2, "probability": [0.99] * 40, "why": [None] * 20 + ["Large"] * 20}
    assert {*ledger.decide_many("q", table, model="m", review="why")["route"]} == {"manual"}
    for item in ids:
        found, usual = vars(ledger.decision("q", item)), vars(decide(plain, item, 0.99))
        differ = {name for name in found if found[name] != usual[name]}
        assert differ == {"route", "review", "final", "settled", "source"}
    ledger.check()
    assert ledger.verify().ok
    assert answer_all(ledger, "yes") == {*ids}
    query(ledger, "UPDATE decisions SET diverted = NULL WHERE item = '3'")
    assert not ledger.verify().ok


def test_a_table_cannot_ask_for_the_review_of_an_automated_item(make):
    ledger = make()
    decide(ledger, "a", 0.99)
    table = {"id": ["b", "a"], "probability": [0.99] * 2, "why": ["Large"] * 2}
    with pytest.raises(truing.ConflictError, match="already automated"):
        ledger.decide_many("q", table, model="m", review="why")
    assert ledger.decisions("b") == []


def test_reasons_are_sealed_exported_with_content_and_erased(make, tmp_path):
    ledger = make()
    decide(ledger, "a", review="Ada is a director")
    ledger.cancel("a", by="shop", reason="Ada left")
    ledger.check()
    ledger.export(tmp_path / "all", content=True)
    texts = pl.read_parquet(tmp_path / "all" / "reasons.parquet")["text"].to_list()
    assert texts == ["Ada is a director", "Ada left"]
    query(ledger, "UPDATE reasons SET text = 'Bob left' WHERE kind = 'cancel'")
    assert not ledger.verify().ok
    ledger.erase("a", **OWNER)
    assert query(ledger, "SELECT text FROM reasons") == [(None,), (None,)]
    assert ledger.verify().ok


@pytest.mark.parametrize(("error_of_the_rest", "certified"), [(0.2, False), (0.0, True)])
def test_only_items_left_to_the_policy_support_a_threshold(
    open_ledger, clock, error_of_the_rest, certified
):
    """Together the items err at 4% or at 32%. Either would give the wrong verdict on the rest."""
    office = Office(open_ledger(settings=Office.settings('max_error = "10%"')), clock)
    diverted = office.items(1000, error=0.4 if certified else 0.0, low=0.9, why="Large")
    rest = office.items(250, error=error_of_the_rest, low=0.9, why="")
    office.ledger.decide_many("q", pl.concat([diverted, rest]), model="m-1", review="why")
    office.review()
    proposals = office.check(1).proposals
    assert office.events("attempt")
    assert len(proposals) == certified
    assert all(each.limit.automation_rate < 0.25 for each in proposals)


def test_cancelling_leaves_audits_and_second_reviews_and_shows_neither(make):
    ledger = make({"review": {"second_review_rate": "100%"}}, audit_rate="40%")
    drawn = {str(n) for n in range(30) if decide(ledger, n).audited}
    decide(ledger, "automated", 0.99, amount=1)
    drawn |= {"automated"} if ledger.decision("q", "automated").audited else set()
    for n in (*range(30), 0):
        (decision,) = ledger.cancel(n, **OWNER)
        assert (decision.settled, decision.final, decision.source) == (True, None, "cancelled")
    assert ledger.cancel("automated", **OWNER)[0].final == "yes"
    feed = ledger.feed()
    assert len(feed.resolutions) == 30 > len(drawn) > 5
    ledger.next_tasks(reviewer="r2", limit=0)
    assert answer_all(ledger, "yes") == drawn == answer_all(ledger, "yes", "r2")
    assert {state for (state,) in query(ledger, "SELECT state FROM audits")} == {"settled"}
    assert ledger.feed() == feed
    ledger.record_outcomes(truing.Outcome("q", 0, "no"))
    assert ledger.decision("q", 0).final == "no"
    assert ledger.verify().ok


def test_whichever_comes_first_of_an_answer_and_a_cancellation_stands(make):
    ledger = make(audit_rate="0.0001%")
    decide(ledger, "answered")
    answer_all(ledger, "no")
    assert ledger.cancel("answered", **OWNER)[0].final == "no"
    assert query(ledger, "SELECT count(*) FROM reasons") == [(0,)]
    decide(ledger, "held")
    task = ledger.next_task(reviewer="r1")
    ledger.cancel("held", **OWNER)
    ledger.submit(task.id, reviewer="r1", answer="yes")  # their work is kept, as for an audit
    assert ledger.decision("q", "held").source == "cancelled"


def test_cancelled_items_do_not_count_as_answered_by_people(make):
    ledger = make(audit_rate="100%")
    for n in range(20):
        decide(ledger, n, 0.99)
    answer_all(ledger, "yes")
    before = ledger.status("q").detail.process_accuracy
    for n in range(20, 40):
        decide(ledger, n)
        ledger.cancel(n, **OWNER)
    assert ledger.status("q").detail.process_accuracy.estimate == before.estimate == 1


def test_a_deadline_falls_on_a_waiter_but_never_gets_round_a_review(make, clock):
    ledger = make(deadline_hours=1, default_answer="model")
    decide(ledger, "a"), decide(ledger, "b", 0.99, review="Over the limit")
    clock.advance(minutes=61)
    assert [(d.final, d.source) for d in ledger.wait("a", 60)] == [("yes", "default")]
    assert not ledger.decision("q", "b").settled


def test_no_deadline_gets_round_a_review_that_is_asked_for_late(make, clock):
    ledger = make(deadline_hours=1, default_answer="model")
    for item in "abc":
        decide(ledger, item, 0.8)
    for _ in range(2):
        decide(ledger, "a", 0.8, review="Over the limit")
        table = {"id": ["b", "c"], "probability": [0.8, 0.8], "why": ["Over the limit", None]}
        ledger.decide_many("q", table, model="m", review="why")
    clock.advance(minutes=61)
    ledger.check()
    assert [ledger.decision("q", item).final for item in "abc"] == [None, None, "yes"]
    assert len(query(ledger, "SELECT id FROM reasons")) == 2
    assert ledger.verify().ok


def test_a_server_applies_deadlines_without_a_check(make, serve, clock):
    ledger = make(deadline_hours=1, default_answer="no")
    serve(ledger, check_every=0)
    decide(ledger, "a", review="Over the limit")
    clock.advance(minutes=61)
    until(lambda: ledger.decision("q", "a").final == "no")


def test_a_waiter_learns_through_a_pooler_what_another_connection_recorded(pgbouncer, open_ledger):
    url = pgbouncer.new_database()
    writer, reader = open_ledger(url), open_ledger(url, None)
    writer.decide("urgent", item="a", model="m-1")
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(reader.wait, "a", 120)
        assert not reader.wait("a", 0.25)[0].settled
        writer.erase("a", **OWNER)
        assert waiting.result(60)[0].source == "erasure"


def test_a_servers_waiters_hold_no_threads(make, serve, open_ledger, location):
    ledger, count = make(), 60
    ledger.decide_many("q", {"id": [*range(count)], "probability": [0.6] * count}, model="m")
    server, elsewhere = serve(ledger), open_ledger(location, None)
    headers = dict(server.application().headers)

    async def wait_for_all():
        options = {"headers": headers, "timeout": 120, "trust_env": False, "verify": False}
        async with httpx2.AsyncClient(base_url=server.url, **options) as client:
            asked = [client.get(f"/v1/answers?item={n}&wait=60") for n in range(count)]
            return [reply.json()[0]["final"] for reply in await asyncio.gather(*asked)]

    before = threading.active_count()
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(asyncio.run, wait_for_all())
        until(lambda: len(server.app.app.state.waiters) == count)
        assert threading.active_count() - before < count / 3
        elsewhere.record_outcomes([truing.Outcome("q", n, "no") for n in range(count)])
        assert waiting.result(50) == ["no"] * count
