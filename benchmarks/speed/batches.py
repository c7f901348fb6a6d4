"""Pulling a sheet and pushing it back: how the time grows, and what a live decision waits."""

import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Row, duration, within
from benchmarks.speed.queue import LABEL, cpu_seconds, fill
from tests.ledgers import postgresql_programs, running_postgresql

CLAIMS = 200


def timed(ledger, name, work):
    """Give the CPU seconds of `work`, and the waits of the decisions made meanwhile."""
    waits, done = [], threading.Event()

    def decide():
        while not done.wait(0.05):
            start = time.perf_counter()
            item = f"{name}-{len(waits)}"
            ledger.decide("q0", item=item, model="m", predicted=LABEL, confidence=1)
            waits.append(time.perf_counter() - start)

    (live := threading.Thread(target=decide)).start()
    start = time.process_time()
    try:
        work()
    finally:
        done.set()
        live.join()
    return time.process_time() - start, waits


def next_task(ledger):
    """Give the mean CPU seconds of taking a task. It is answered, so that none stays in hand."""
    spent = 0.0
    for _ in range(CLAIMS):
        spent -= time.process_time()
        task = ledger.next_task(reviewer="second")
        spent += time.process_time()
        ledger.submit(task.id, reviewer="second", answer=LABEL)
    return spent / CLAIMS


def on_postgresql(server, tasks):
    """Give the CPU seconds of taking and answering a task, and the server's, with some out."""
    with fill(server.new_database(), tasks + 2 * CLAIMS) as ledger:
        ledger.pull_tasks(limit=tasks)
        spent = -cpu_seconds([server.process.pid]) - time.process_time()
        next_task(ledger)
        return (spent + time.process_time() + cpu_seconds([server.process.pid])) / CLAIMS


def round_trip(tasks):
    with (
        tempfile.TemporaryDirectory() as folder,
        fill(Path(folder, "l.db"), tasks + 2 * CLAIMS) as ledger,
    ):
        path = Path(folder, "tasks.csv")
        pull = timed(ledger, "pull", lambda: ledger.pull_tasks(path, limit=tasks))
        claim = next_task(ledger)
        sheet = pl.read_csv(path).with_columns(answer=pl.lit(LABEL), reviewer=pl.lit("first"))
        sheet.write_csv(path)
        pushed = []
        push = timed(ledger, "push", lambda: pushed.append(ledger.push_reviews(path)))
        assert pushed[0].recorded == tasks
    return pull, push, claim


def run(quick):
    size = 2_000 if quick else 100_000
    small, large = round_trip(size // 10), round_trip(size)
    for at, name in enumerate(("Pull", "Push")):
        (seconds, waits), fewer = large[at], f"{size // 10:,} tasks"
        yield within(f"{name} {size:,} tasks, CPU", seconds, fewer, small[at][0], at_most=15)
        middle, high, worst = map(duration, np.quantile(waits, [0.5, 0.99, 1]))
        yield Row("A live decision meanwhile: median, 99%, worst", f"{middle}, {high}, {worst}")
    fewer = f"{size // 10:,}"
    yield within(f"A reviewer's next task while {size:,} are out, CPU", large[2], fewer, small[2])
    if postgresql_programs():
        with running_postgresql() as server:
            few, many = (on_postgresql(server, each) for each in (size // 10, size))
        yield within("The same and its answer on PostgreSQL, with its CPU", many, fewer, few)
