"""A routine `check`, as the ledger grows a hundredfold and as its questions multiply."""

import shutil
import statistics
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

import truing
from benchmarks.harness import TRUING, Row, cached, duration, process, within
from tests.ledgers import Clock
from truing.intake.requests import Outcome
from truing.review import Reply
from truing.store import chain

START = datetime(2027, 1, 5, 12, tzinfo=UTC)
LABELS = np.array([f"label-{n}" for n in range(10)])
QUESTION = {"kind": "choice", "labels": LABELS.tolist(), "max_error": "5%", "audit_rate": "3%"}
RULE = {"model": "m", "threshold": 0.7}


def decide(ledger, name, rng, first, size):
    """Decide some items, and give the truth of those that were drawn: 2% of answers are wrong."""
    table = pl.DataFrame(
        {
            "id": pl.int_range(first, first + size, eager=True),
            "predicted": rng.choice(LABELS[1:], size),
            "confidence": rng.beta(12, 1, size),
        }
    )
    drawn = ledger.decide_many(name, table, model="m").filter("audited")
    truths = np.where(rng.random(len(drawn)) < 0.02, LABELS[0], drawn["answer"])
    return dict(zip(drawn["id"].cast(pl.String), truths.tolist(), strict=True))


def build(path, decisions, questions, days):
    rng, clock, size = np.random.default_rng(1), Clock(START), decisions // questions // days
    settings = {f"q{n}": QUESTION | RULE for n in range(questions)}
    with truing.open(path, clock, seed=1) as ledger:
        ledger.configure({"questions": settings, "review": {"team_of_one": True}})
        for day in range(days):
            with ledger.batch():
                for name in settings:
                    truths = decide(ledger, name, rng, day * size, size).items()
                    ledger.record_outcomes(
                        Outcome(question=name, item=item, answer=truth, random=True)
                        for item, truth in truths
                    )
            if day == days - 1:
                ledger.check()
            clock.advance(days=1)


@contextmanager
def copy_of(decisions, questions=1, days=200):
    """Lend a checked ledger, and its clock, on the last day of its traffic."""
    name = f"check-{decisions}-{questions}-{days}.db"
    path, clock = cached(name, lambda path: build(path, decisions, questions, days)), Clock(START)
    clock.advance(days=days - 1)
    with (
        tempfile.TemporaryDirectory(dir=path.parent) as folder,
        truing.open(shutil.copy(path, Path(folder, name)), clock) as ledger,
    ):
        yield ledger, clock


def timed_checks(ledger, clock, truths, *, items, rounds=15, **step):
    """Give the median time of a check, after each `step` brings some items and their audits.

    `truths` gathers every drawn item's answer, as a lone reviewer is asked earlier items again.
    """
    rng, times = np.random.default_rng(2), []
    for _ in range(rounds):
        clock.advance(**step)
        if items:
            truths |= decide(ledger, "q0", rng, int(clock.now.timestamp()) * 1000, items)
            tasks = ledger.next_tasks(reviewer="r", limit=len(truths) + 1, purposes=["audit"])
            ledger.submit_many([Reply(t.id, truths[t.item]) for t in tasks], reviewer="r")
        start = time.perf_counter()
        ledger.check()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def run(quick):
    small, large = 50_000, 200_000 if quick else 5_000_000
    cases = {
        "nothing new": {"items": 0, "minutes": 1},
        "100 new decisions and their audits": {"items": 100, "minutes": 5},
        "the first of a day": {"items": 100, "days": 1, "rounds": 3},
    }
    times = []
    for size in (large, small):
        with copy_of(size) as (ledger, clock):
            truths = {}
            times.append([timed_checks(ledger, clock, truths, **case) for case in cases.values()])
            if size == large:
                command, _ = process(*TRUING, "check", "--ledger", ledger.location, statuses=(0, 1))
                start = time.perf_counter()
                with ledger.database.read() as tx:
                    sealed = chain.verify(tx)
                verifying = time.perf_counter() - start
    for what, ours, theirs in zip(cases, *times, strict=True):
        what = f"check, {what}: {large:,} decisions in 200 days"
        yield within(what, ours, f"{small:,} in 200 days", theirs, at_most=2)
    yield Row(f"truing check, whole process, {large:,} decisions", duration(command))
    yield Row(f"Verifying the hash chain of {sealed.records:,} records", duration(verifying))

    many, times = 50 if quick else 500, []
    for questions in (many, many // 10):
        with copy_of(questions * 400, questions, days=2) as (ledger, clock):
            times.append(timed_checks(ledger, clock, {}, items=100, rounds=3, minutes=5))
    yield within(f"check, {many} questions", times[0], f"{many // 10}", times[1], at_most=12)
