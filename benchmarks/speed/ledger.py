"""Deciding into a durable ledger, beside the bare driver writing the same records."""

import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

import truing
from benchmarks.harness import TRUING, Row, duration, faster, process, within
from tests.ledgers import running_postgresql

# The tables that deciding fills a row at a time. The bare driver is spared the summaries.
RECORDS = ("decisions", "audits", "tasks", "contents")


def question(labels=10, **more):
    names = [f"label-{n}" for n in range(labels)]
    return {"kind": "choice", "labels": names, "model": "m", "threshold": 0.9, **more}


def table(rows, start=0, *, labels=10, sources=5, tied=False):
    """Simulated traffic, of which about four fifths is automated."""
    rng = np.random.default_rng(start)
    return pl.DataFrame(
        {
            "id": np.arange(start, start + rows),
            "predicted": rng.integers(labels, size=rows),
            "confidence": np.full(rows, 0.97) if tied else rng.beta(8, 0.5, rows),
            "source": rng.integers(sources, size=rows),
        }
    ).with_columns(
        id=pl.format("t-{}", "id"),
        predicted=pl.format("label-{}", "predicted"),
        source=pl.format("source-{}", "source"),
    )


def new_ledger(location, questions=1, **shape):
    ledger = truing.open(location)
    asked = question(cohorts=["source"], **shape)
    ledger.configure({"questions": {f"q{n}": asked for n in range(questions)}})
    return ledger


def timed(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def bare_copy(source, target):
    """Give an empty database with a ledger's tables and indexes, as durable as the ledger."""
    bare = sqlite3.connect(target, isolation_level=None)
    bare.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -65536"
    )
    with closing(sqlite3.connect(source)) as ours:
        for name, sql in ours.execute("SELECT tbl_name, sql FROM sqlite_master WHERE sql NOT NULL"):
            if name in RECORDS:
                bare.execute(sql)
    return bare


def bare_executemany(source, target):
    """Time writing a ledger's records in one transaction. Null columns are not even bound."""
    seconds = 0
    with closing(bare_copy(source, target)) as bare, closing(sqlite3.connect(source)) as ours:
        bare.execute("BEGIN")
        for name in RECORDS:
            names = [column[1] for column in ours.execute(f"PRAGMA table_info({name})")]
            counts = ours.execute(f"SELECT {', '.join(f'count({n})' for n in names)} FROM {name}")
            names = [n for n, filled in zip(names, counts.fetchone(), strict=True) if filled]
            if not names:
                continue
            insert = (
                f"INSERT INTO {name} ({', '.join(names)}) VALUES ({','.join('?' * len(names))})"
            )
            stored = ours.execute(f"SELECT {', '.join(names)} FROM {name}")
            while rows := stored.fetchmany(100_000):
                start = time.perf_counter()
                bare.executemany(insert, rows)
                seconds += time.perf_counter() - start
        return seconds + timed(lambda: bare.execute("COMMIT"))


def many(folder, what, frame, *, at_most=None, labels=10):
    path = folder / f"{len([*folder.iterdir()])}.db"
    with new_ledger(path, labels=labels) as ledger:
        ours = timed(lambda: ledger.decide_many("q0", frame, model="m"))
    bare = bare_executemany(path, folder / "bare.db")
    (folder / "bare.db").unlink()
    what = f"decide_many, {len(frame):,} rows{what}"
    return path, ours, within(what, ours, "bare executemany", bare, at_most=at_most)


def decider(ledger, questions=1):
    numbers, scores = count(), np.random.default_rng(1).beta(8, 0.5, 1000).tolist()

    def decide():
        n = next(numbers)
        ledger.decide(
            f"q{n % questions}",
            item=f"one-{n}",
            model="m",
            predicted="label-1",
            confidence=scores[n % 1000],
            cohorts={"source": "app"},
        )

    return decide


def bare_inserter(source, bare):
    with closing(sqlite3.connect(source)) as ours:
        row = ours.execute("SELECT * FROM decisions").fetchone()
    insert, numbers = f"INSERT INTO decisions VALUES ({','.join('?' * len(row))})", count(1)
    return lambda: bare.execute(insert, (n := next(numbers), f"one-{n}", *row[2:]))


def interleaved(calls, rounds):
    """Give each call's mean seconds in its median round. They take turns, as disks have moods."""
    times = [
        [timed(lambda c=c: [c() for _ in range(200)]) / 200 for c in calls] for _ in range(rounds)
    ]
    return [median(each) for each in zip(*times, strict=True)]


def from_threads(call, threads, calls):
    with ThreadPoolExecutor(threads) as pool:
        return timed(lambda: [*pool.map(lambda _: call(), range(calls))]) / calls


def singles(folder, large, stored, rounds):
    with (
        new_ledger(folder / "small.db") as small,
        new_ledger(folder / "wide.db", questions=500) as wide,
        truing.open(large) as big,
        closing(bare_copy(large, folder / "bare.db")) as bare,
    ):
        calls = decider(small), decider(big), decider(wide, 500), bare_inserter(large, bare)
        empty, full, spread, insert = interleaved(calls, rounds)
        yield within("decide, one call", empty, "bare durable insert", insert, at_most=2)
        yield within(f"decide, {stored:,} rows stored", full, "empty ledger", empty, at_most=1.1)
        yield within("decide, among 500 questions", spread, "one question", empty)
        shared = from_threads(calls[0], 16, 200 * rounds)
        yield faster("decide, each call from 16 threads", shared, "one thread", empty)
    (folder / "bare.db").unlink()


def on_postgresql(rows, rounds):
    with running_postgresql(durable=True) as server, new_ledger(server.new_database()) as ledger:
        frame, decide = table(rows), decider(ledger)
        seconds = timed(lambda: ledger.decide_many("q0", frame, model="m"))
        yield Row(f"decide_many, {rows:,} rows, PostgreSQL", duration(seconds))
        (alone,) = interleaved([decide], rounds)
        yield Row("decide, one call, PostgreSQL", duration(alone))
        shared = from_threads(decide, 16, 200 * rounds)
        yield faster("decide, each call from 16 threads, PostgreSQL", shared, "one thread", alone)


def run(quick):
    size, rounds = (50_000, 5) if quick else (1_000_000, 25)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        many(folder, "", table(100))  # imports are not what is timed
        large, seconds, row = many(folder, "", table(size), at_most=3)
        yield row
        tenth = size // 10
        _, small, _ = many(folder, "", table(tenth))
        yield within("decide_many, ten times the rows", seconds, f"{tenth:,} rows", small)
        yield many(folder, ", 1,000 labels", table(tenth, labels=1000), labels=1000)[2]
        yield many(folder, ", 10,000 cohort values", table(tenth, sources=10_000))[2]
        yield many(folder, ", all scores tied", table(tenth, tied=True))[2]
        long = table(tenth // 10).with_columns(text=pl.col("id") + " lorem ipsum" * 800)
        yield many(folder, ", 10 kB texts", long)[2]
        for what, words in (("verify", []), ("export", [folder / "out.parquet"])):
            taken, megabytes = process(*TRUING, what, *words, "--ledger", large)
            yield Row(
                f"truing {what}, {size:,} decisions", f"{duration(taken)}, {megabytes:.0f} MB"
            )
        with truing.open(large) as ledger:
            for start in range(size, 5 * size, size):
                ledger.decide_many("q0", table(size, start), model="m")
        yield from singles(folder, large, 5 * size, rounds)
    yield from on_postgresql(tenth, rounds // 5)
