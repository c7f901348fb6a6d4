"""Pulling a sheet and pushing it back: how the time grows, and what a live decision waits."""

import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Row, duration, within
from benchmarks.speed.queue import LABEL, fill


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


def round_trip(tasks):
    with tempfile.TemporaryDirectory() as folder, fill(Path(folder, "l.db"), tasks) as ledger:
        path = Path(folder, "tasks.csv")
        pull = timed(ledger, "pull", lambda: ledger.pull_tasks(path, limit=tasks))
        start = time.process_time()
        ledger.next_task(reviewer="second")
        claim = time.process_time() - start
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
    yield Row(f"A reviewer's next task while {size:,} are out, CPU", duration(large[2]))
