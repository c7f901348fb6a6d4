"""A report on tags, records and rows, and one decision, beside the same for plain text."""

import time

import numpy as np
import polars as pl

import truing
from benchmarks.harness import within

MEMBERS = {"item": "text", "quantity": "money", "amount": "money"}
LINE = {"item": "Green tea", "quantity": "2", "amount": "3.50"}
FIELDS = {
    "text": ({}, "Green tea"),
    "tags": ({}, ["billing", "urgent"]),
    "record": ({"members": MEMBERS}, LINE),
    "rows": ({"members": MEMBERS}, [LINE] * 3),
}


def _cpu_seconds(call, *arguments, **keywords):
    start = time.process_time()
    call(*arguments, **keywords)
    return time.process_time() - start


def _table(field_type, rows):
    """One answer in ten is wrong. Tags come from 20, and nearly every other value is unique."""
    rng = np.random.default_rng(0)
    number, wrong = pl.col("number"), pl.col("wrong").cast(pl.Int64)

    def value(slip):
        lines = [
            pl.struct(
                item=pl.format("item {}", (number + at) % 5000),
                quantity=pl.format("{}", number % 3 + 1),
                amount=pl.format("{}.50", number // 5000 + slip * (at == 0)),
            )
            for at in range(3)
        ]
        tags = [pl.format("tag {}", each % 20) for each in (number + slip, number // 20)]
        text = pl.format("item {}", number + slip)
        return {"text": text, "tags": pl.concat_list(tags), "record": lines[0]}.get(
            field_type, pl.concat_list(lines)
        )

    drawn = {"number": rng.integers(10**7, size=rows), "wrong": rng.random(rows) < 0.1}
    return pl.DataFrame(drawn).select(
        predicted=value(wrong), expected=value(0), confidence=rng.beta(8, 1, rows).round(4)
    )


def _deciding(field_type, parts, value, count=2000):
    with truing.open(":memory:") as ledger:
        question = {"kind": "field", "field_type": field_type, "model": "m", "threshold": 0.9}
        ledger.configure({"questions": {"q": question | parts}})

        def decide(items):
            for item in items:
                ledger.decide("q", item=item, model="m", predicted=value, confidence=0.99)

        rounds = (range(at * count, (at + 1) * count) for at in range(3))
        return min(_cpu_seconds(decide, items) for items in rounds) / count


def run(quick):
    rows, plain = 100_000 if quick else 1_000_000, None
    truing.evaluate(_table("text", 1000), field_type="text")
    for field_type, (parts, value) in FIELDS.items():
        table = _table(field_type, rows)
        report = _cpu_seconds(truing.evaluate, table, field_type=field_type, **parts)
        decision = _deciding(field_type, parts, value)
        if plain is None:
            plain = report, decision
            continue
        yield within(f"CPU for evaluate, {rows:,} {field_type} values", report, "text", plain[0])
        yield within(f"CPU for ledger.decide, {field_type}", decision, "text", plain[1])
