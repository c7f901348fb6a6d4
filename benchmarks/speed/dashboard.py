"""Dashboard pages, status and the evidence pack, as the ledger grows a hundredfold."""

import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import truing
from benchmarks.harness import TRUING, Row, best_of, cached, duration, process, within
from tests.ledgers import Clock
from tests.servers import Server
from truing.intake.requests import Outcome

START = datetime(2027, 1, 1, 12, tzinfo=UTC)
LABELS = np.array([f"label-{n}" for n in range(10)])
QUESTION = {"kind": "choice", "labels": LABELS.tolist(), "model": "m", "threshold": 0.7}


def build(path, decisions, questions, days, shops):
    """Spread decisions over the days, with 1% audited and `shops` values of a cohort."""
    rng, clock, size = np.random.default_rng(1), Clock(START), decisions // questions // days
    stated = QUESTION | {"audit_rate": "1%", "cohorts": ["source", "shop"]}
    with truing.open(path, clock, seed=1) as ledger:
        ledger.configure({"questions": {f"q{n}": stated for n in range(questions)}})
        for day in range(days):
            with ledger.batch():
                for name in ledger.questions():
                    table = pl.DataFrame(
                        {
                            "id": pl.int_range(day * size, (day + 1) * size, eager=True),
                            "predicted": rng.choice(LABELS, size),
                            "confidence": rng.beta(12, 1, size),
                            "source": rng.integers(5, size=size),
                            "shop": rng.integers(shops, size=size),
                        }
                    )
                    drawn = ledger.decide_many(name, table, model="m").filter("audited")
                    truths = np.where(rng.random(len(drawn)) < 0.02, LABELS[0], drawn["answer"])
                    ledger.record_outcomes(
                        Outcome(question=name, item=item, answer=str(truth), random=True)
                        for item, truth in zip(drawn["id"], truths, strict=True)
                    )
            clock.advance(days=1)
        ledger.summarise()


def opened(decisions, questions=1, days=200, shops=10):
    name = f"dashboard-{decisions}-{questions}-{shops}.db"
    path = cached(name, lambda path: build(path, decisions, questions, days, shops))
    return truing.open(path, Clock(START + timedelta(days=days - 1)))


def page_times(ledger, pages):
    with ledger, closing(Server(ledger)) as server:
        client = server.person("auditor")
        return [
            best_of(lambda page=page: client.get(page).raise_for_status(), repeat=9)
            for page in pages
        ]


def run(quick):
    small, large = 50_000, 200_000 if quick else 5_000_000
    pages = {
        "Overview": "/dashboard",
        "Question page": "/dashboard/question?name=q0",
        "Case record": "/dashboard/item?id=77",
    }
    times = [page_times(opened(size), pages.values()) for size in (large, small)]
    for what, ours, theirs in zip(pages, *times, strict=True):
        yield within(f"{what}, {large:,} decisions", ours, f"at {small:,}", theirs, at_most=2)

    page = pages["Question page"]
    shops = page_times(opened(large // 200 * 30, days=30, shops=10_000), [page, f"{page}&by=shop"])
    for what, ours in zip(("left out", "asked for"), shops, strict=True):
        yield within(f"Question page, 10,000 cohort values {what}", ours, "10 values", times[0][1])

    many = 50 if quick else 500
    times = [page_times(opened(n * 200, n, 2), ["/dashboard"])[0] for n in (many, many // 10)]
    yield within(f"Overview of {many} questions", times[0], f"of {many // 10}", times[1])

    with opened(large) as ledger, tempfile.TemporaryDirectory() as folder:
        seconds, _ = process(*TRUING, "status", "q0", "--ledger", ledger.location)
        yield Row(f"truing status, whole process, {large:,} decisions", duration(seconds))
        ledger.evidence("2027-01")  # the first pack seals all that no check has
        seconds = best_of(lambda: ledger.evidence("2027-03", Path(folder, "pack")), repeat=1)
        yield Row(
            f"Evidence pack with its data, a month of {large // 200 * 31:,} decisions",
            duration(seconds),
        )
