"""Simulated reviewers who slip on 8% of items, in pulled sheets and on the built-in queue."""

import tempfile
import tomllib
from pathlib import Path

import truing
from benchmarks.harness import Row
from tests.ledgers import Clock
from tests.loop import sheet_office
from tests.loop.office import Office


def measure(review, runs, days):
    """Give the pooled error that was measured, its audits, and the runs that had a breach."""
    settings = Office.settings(sheet_office.FROZEN.format(audit_rate="20%"), sheet_office.REVIEW)
    wrong = audits = breached = 0
    for seed in range(runs):
        clock = Clock()
        with (
            truing.open(":memory:", clock, seed=seed) as ledger,
            tempfile.TemporaryDirectory() as t,
        ):
            ledger.configure(tomllib.loads(settings))
            error, breaches = sheet_office.operate(
                ledger, clock, review, Path(t), seed=seed, days=days, size=500
            )
        wrong, audits = wrong + error.count, audits + error.total
        breached += bool(breaches)
    return wrong / audits, audits, breached


def run(quick):
    runs, days = (1, 4) if quick else (10, 25)
    pulled, audits, breached = measure(sheet_office.in_a_sheet, runs, days)
    queued, _, breached_on_queue = measure(sheet_office.on_the_queue, runs, days)
    yield Row(
        f"Measured error when the truth is 2.4%, over {audits:,} audits in sheets",
        f"{pulled:.2%}",
        f"built-in queue: {queued:.2%}",
        target="within 0.1 points",
        met=abs(pulled - queued) <= 0.001,
    )
    yield Row(
        f"Runs of {days} days with a false breach of 5%",
        f"{breached} of {runs}",
        f"built-in queue: {breached_on_queue} of {runs}",
        target="none",
        met=not breached,
    )
