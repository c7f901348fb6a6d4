"""What ten signals add to the time of one decision, and of applying a policy to a table."""

import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

import truing
from benchmarks.harness import TRUING, best_of, cached, process, within
from benchmarks.inputs import choice_frame
from tests.ledgers import running_postgresql

NAMES = "agrees valid repeated second stated words age source shop answer".split()  # noqa: SIM905


def _with_signals(rows, seed):
    """Three checks, two probabilities, two other numbers and two categories."""
    frame, rng = choice_frame(rows, seed=seed), np.random.default_rng([seed, 1])
    right = (frame["expected"] == frame["predicted"]).to_numpy()
    return frame.with_columns(
        agrees=rng.random(rows) < np.where(right, 0.95, 0.3),
        valid=rng.random(rows) < 0.9,
        repeated=rng.random(rows) < 0.2,
        second=rng.beta(1 + 4 * right, 1).round(4),
        stated=rng.integers(10, 21, rows) / 20,
        words=rng.geometric(0.02, rows),
        age=rng.normal(0, 30, rows).round(1),
        source=pl.Series(["scan", "photo", "pdf"]).gather(rng.integers(3, size=rows)),
        shop=pl.Series([f"shop-{at}" for at in range(50)]).gather(rng.integers(50, size=rows)),
    )


def _in_a_ledger(location, policies, item):
    """Give the time of one decision with the first policy and signals, and the second without."""
    labels, ids = [*policies[0].question.labels], count()
    question = {"kind": "choice", "labels": labels, "max_error": "2%"}
    with truing.open(location) as ledger:
        ledger.configure({"questions": {"with": question, "without": question}})
        for name, policy in zip(("with", "without"), policies, strict=True):
            ledger.publish(name, policy, model="m", by="benchmark", reason="To time it.")
        scores = {"model": "m", "predicted": "intent_1", "confidence": 0.9999}
        calls = (
            lambda: ledger.decide("with", item=next(ids), **scores, signals=item),
            lambda: ledger.decide("without", item=next(ids), **scores),
        )
        assert [call().route for call in calls] == ["automate"] * 2
        return np.min([[best_of(call, number=30) for call in calls] for _ in range(10)], 0)


def run(quick):
    rows, labelled = 100_000 if quick else 1_000_000, _with_signals(5_000, 0)
    plain = truing.fit(labelled, max_error="2%")
    ranked = truing.fit(labelled, max_error="2%", signals=NAMES)
    signals = labelled.select(ranked.signals).row(0, named=True)
    calls = (
        lambda: ranked.decide(predicted="intent_1", confidence=0.93, signals=signals),
        lambda: plain.decide(predicted="intent_1", confidence=0.93),
    )
    ours, theirs = np.min([[best_of(call, number=200) for call in calls] for _ in range(20)], 0)
    yield within("policy.decide with ten signals", ours, "without", theirs, at_most=2)
    with tempfile.TemporaryDirectory() as folder, running_postgresql(durable=True) as server:
        places = {"in memory": ":memory:", "SQLite": Path(folder, "a.db")}
        for name, location in (places | {"PostgreSQL": server.new_database()}).items():
            ours, theirs = _in_a_ledger(location, (ranked, plain), signals | {"agrees": True})
            yield within(f"ledger.decide, {name}", ours, "without", theirs, at_most=2)
    frame = _with_signals(rows, 3).drop("expected")
    ours, theirs = (best_of(lambda p=p: truing.apply(p, frame)) for p in (ranked, plain))
    yield within(f"truing.apply, {rows:,} rows in memory", ours, "without", theirs, at_most=1.5)
    with tempfile.TemporaryDirectory() as folder:
        for suffix, write in (("csv", frame.write_csv), ("parquet", frame.write_parquet)):
            source, times = cached(f"signals-{rows}.{suffix}", write), []
            for policy in (ranked, plain):
                policy.save(path := Path(folder, "policy.json"))
                output = Path(folder, f"out.{suffix}")
                times.append(process(*TRUING, "apply", path, source, "-o", output, repeat=3)[0])
            what = f"truing apply, {rows:,} rows of {suffix}"
            yield within(what, times[0], "without, on the same file", times[1], at_most=1.5)
