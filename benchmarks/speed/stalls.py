"""The slowest live decision, made by another process, while each long job runs on a big ledger."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import polars as pl

import truing
from benchmarks.harness import Row, duration
from benchmarks.speed.ledger import question, table
from tests.ledgers import OWNER, Clock, running_postgresql

TARGET = 1.0
PAUSE = 0.02
"""Seconds between live decisions."""
RETENTION_DAYS = 3
SCAN = 4 * 2**20
SETTINGS = {
    "questions": {"q": question(), "new": {"kind": "yes_no", "max_error": "5%"}},
    "retention": {"content_days": RETENTION_DAYS},
}
ANSWER = {"model": "m", "predicted": "label-1", "confidence": 0.97}
# A backup that takes as long as it is let: it holds its snapshot until its input closes.
SLOW_COPY = """import sqlite3, sys
source = sqlite3.connect(sys.argv[1])
source.executescript("BEGIN; SELECT count(*) FROM contents")
print(flush=True)
sys.stdin.read()"""


def decide_steadily(location, pipe):
    """Decide until sent False. Whenever sent True, report the waits since the last report."""
    with truing.open(location) as ledger:
        waits = []
        for n in count():
            start = time.perf_counter()
            ledger.decide("q", item=f"live-{n}", content="Where is my order?", **ANSWER)
            waits.append(time.perf_counter() - start)
            if pipe.poll(PAUSE):
                if not pipe.recv():
                    return
                pipe.send(waits)
                waits = []


@contextmanager
def live_traffic(location):
    """Lend a function that gives the live decisions' waits since it was last called."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    worker = context.Process(target=decide_steadily, args=(location, theirs), daemon=True)
    worker.start()
    theirs.close()

    def waits():
        ours.send(True)
        return ours.recv()

    try:
        yield waits
    finally:
        if worker.is_alive():
            ours.send(False)
        worker.join()


@contextmanager
def backup_under_way(location, server):
    """Keep a backup in progress. pg_dump stalls with its locks held, as nobody reads its output."""
    command = [server.programs / "pg_dump"] if server else [sys.executable, "-c", SLOW_COPY]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, location], **pipes) as backup:
        backup.stdout.read(1)
        try:
            yield
            assert backup.poll() is None
        finally:
            backup.kill()


def build(location, decisions, scans, expired):
    """Record some texts that are past their retention, and then today's decisions and scans."""
    clock = Clock(datetime.now(UTC) - timedelta(days=RETENTION_DAYS, hours=12))
    with truing.open(location, clock) as ledger:
        ledger.configure(SETTINGS)
        old = table(expired, decisions).with_columns(text=pl.col("id") + " lorem ipsum" * 100)
        ledger.decide_many("q", old, model="m")
        for day in range(RETENTION_DAYS):
            clock.advance(hours=23)  # in use all along, so that the clock is trusted
            ledger.decide("q", item=f"day-{day}", **ANSWER)
            ledger.check()
    with truing.open(location) as ledger:
        ledger.decide_many("q", table(decisions), model="m")
        scan = b"%PDF-" + os.urandom(SCAN)
        for n in range(scans):
            ledger.decide("q", item=f"scan-{n}", content="A scan.", attachments=[scan], **ANSWER)
        labelled = {"probability": [0.99, 0.01] * 1000, "label": ["yes", "no"] * 1000}
        ledger.import_labels("new", labelled, model="m", random=True, blind=True)


def jobs(ledger, location, server, folder, decisions, outcomes):
    """Yield each job's name and the job, which makes sure that it did its work."""

    def retention():
        assert not ledger.events(kind="erase")
        with backup_under_way(location, server):
            ledger.check()
        assert ledger.events(kind="erase")

    def approval():
        [proposal] = ledger.proposals("new")
        assert ledger.approve(proposal.id, **OWNER).policy_version

    def recording():
        assert ledger.record_outcomes(given) == outcomes

    def erasure():
        assert ledger.erase(["scan-0", "t-0"], **OWNER).items == 2

    def export():
        assert sum(ledger.export(folder / "cases.parquet").files.values()) > decisions

    def importing():
        assert ledger.import_labels("q", past, model="m", random=True, blind=True).labels == len(
            past
        )

    given = [truing.Outcome("q", f"t-{n}", "label-0", True) for n in range(outcomes)]
    past = table(decisions, 2 * decisions).with_columns(expected="predicted")
    yield "a check with retention, behind a backup", retention
    yield "an approval", approval
    yield f"{outcomes:,} outcomes", recording
    yield "an erasure", erasure
    yield "an export", export
    yield f"an import of {decisions:,} rows", importing


def measure(location, server, folder, quick):
    decisions, scans, outcomes = (12_000, 4, 10_000) if quick else (1_000_000, 680, 10_000)
    build(location, decisions, scans, outcomes // 10 if quick else outcomes)
    if server:
        name = location.partition("@/")[2].partition("?")[0]
        [(size,)] = server.run(f"SELECT pg_database_size('{name}')")
    else:
        size = Path(location).stat().st_size
    where = f"{'PostgreSQL' if server else 'SQLite'}, {size / 1e9:.2f} GB"
    with truing.open(location) as ledger, live_traffic(location) as waits:
        for what, job in jobs(ledger, location, server, folder, decisions, outcomes):
            waits()
            start = time.perf_counter()
            job()
            taken = time.perf_counter() - start
            time.sleep(0.3)  # what a job leaves for the next decisions to do counts too
            slowest = max(seen := waits())
            yield Row(
                f"Slowest live decision during {what}, {where}",
                duration(slowest),
                f"{len(seen):,} decisions; the job took {duration(taken)}",
                target=f"< {TARGET:g} s",
                met=slowest < TARGET,
            )


def run(quick):
    with tempfile.TemporaryDirectory() as folder:
        yield from measure(str(Path(folder, "truing.db")), None, Path(folder), quick)
    with tempfile.TemporaryDirectory() as folder, running_postgresql(durable=True) as server:
        yield from measure(server.new_database(), server, Path(folder), quick)
