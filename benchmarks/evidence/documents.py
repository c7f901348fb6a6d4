"""A tolerance per document: how often it is broken, what it automates, and how long it takes."""

import time

import numpy as np
import polars as pl

import truing
from benchmarks.harness import DATA, Row, within
from truing.stats.adaptive.study import Study

TOLERANCE, FIELDS = 0.05, 5
POOL, BUDGET = 3000, 2000


def _table(document, score, wrong):
    columns = {"document": document, "confidence": score, "predicted": np.zeros(len(score), int)}
    return pl.DataFrame(columns | {"expected": wrong.astype(int)})


def _flat(kind, rate):
    """Give a way to draw documents, of which `rate` are wrong at every threshold."""

    def draw(rng, count):
        bad, top = rng.random(count) < rate, rng.random(count)
        sizes = np.where(bad, {"long": 4 * FIELDS, "short": 1}.get(kind, FIELDS), FIELDS)
        document = np.repeat(np.arange(count), sizes)
        first = np.diff(document, prepend=-1) > 0
        score = top[document] * np.where(first, 1, rng.random(len(document)))
        return _table(document, score, bad[document] & (first | (kind == "together")))

    return draw, lambda threshold: rate


def _independent(rate):
    """Every field has one chance of error, with which `rate` of whole documents are wrong."""
    error = 1 - (1 - rate) ** (1 / FIELDS)

    def draw(rng, count):
        score, lot = rng.random((2, count * FIELDS))
        return _table(np.arange(len(score)) // FIELDS, score, lot < error)

    return draw, lambda at: (1 - (1 - (1 - at) * error) ** FIELDS) / (1 - at**FIELDS)


def _receipts():
    """Draw whole receipts with replacement, and judge a threshold on all 610."""
    table = pl.read_parquet(DATA / "receipt_ocr_fields.parquet").drop_nulls("confidence")
    score, wrong = table["confidence"].to_numpy(), (table["expected"] != table["predicted"])
    number, wrong = table["document"].rank("dense").to_numpy() - 1, wrong.to_numpy()
    rows = [np.flatnonzero(number == each) for each in range(number.max() + 1)]

    def draw(rng, count):
        chosen = [rows[at] for at in rng.integers(len(rows), size=count)]
        at = np.concatenate(chosen)
        return _table(np.repeat(np.arange(count), [*map(len, chosen)]), score[at], wrong[at])

    def error(at):
        return len({*number[wrong & (score >= at)]}) / len({*number[score >= at]})

    return draw, error


def _fit(table, **options):
    return truing.fit(table, method="none", min_accuracy=0, **options).certificate


def _sample(table, seed):
    """Run the search behind ``truing sample``, without its sheets."""
    score, document, wrong = (table[n].to_numpy() for n in ("confidence", "document", "expected"))
    study = Study(score, max_error=TOLERANCE, budget=BUDGET, seed=seed, document=document)
    while step := study.plan():
        rows = study.draw(step)
        study.record(step, rows, 1 - wrong[rows])
    return study.result()


def _broken(found, error):
    return np.mean([x.threshold is not None and error(x.threshold) > TOLERANCE for x in found])


def _automated(found):
    return np.mean([each.automation_rate for each in found])


def _cpu_time(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def run(quick):
    runs, rng, over = 10 if quick else 400, np.random.default_rng(0), 1.001 * TOLERANCE
    worlds = {
        "Flat, one wrong field": (*_flat("one", over), False),
        "Flat, all wrong together": (*_flat("together", over), False),
        "Flat, wrong documents are long": (*_flat("long", over), False),
        "Flat, wrong documents are short": (*_flat("short", over), False),
        "Flat by field, 7% of whole documents": (*_independent(0.07), True),
        "Flat, one wrong field, at half the tolerance": (*_flat("one", TOLERANCE / 2), True),
        "Receipts": (*_receipts(), True),
    }
    for name, (draw, error, compared) in worlds.items():
        tables = [draw(rng, 600) for _ in range(runs)]
        fitted = [_fit(each, max_error=TOLERANCE, per="document") for each in tables]
        # On a worst case a sample spends nearly all its risk, which takes more runs to measure.
        sampled = [_sample(draw(rng, POOL), seed) for seed in range(runs * (1 if compared else 5))]
        for how, found in (("fit on 600 documents", fitted), (f"sample of {BUDGET:,}", sampled)):
            broken = _broken(found, error)
            what, automated = f"{name}: {how}, broken", f"{_automated(found):.1%} automated"
            share = f"{broken:.1%} of {len(found):,}"
            yield Row(what, share, automated, target="≤ 5%", met=bool(broken <= 0.05))
        if compared:
            some = tables[: max(runs // 5, 10)]
            share = TOLERANCE * 600 / np.mean([*map(len, tables)])
            # Taking fields for unrelated flatters the split, which is otherwise far lower.
            split = _automated([_fit(each, max_error=share, cluster="") for each in some])
            ours, beside = _automated(fitted), f"the tolerance split among fields: {split:.1%}"
            yield Row(f"{name}: automated", f"{ours:.1%}", beside, "", "more", bool(ours > split))
            by_field = _broken([_fit(each, max_error=TOLERANCE) for each in some], error)
            yield Row(f"{name}: broken by a certificate for fields", f"{by_field:.1%}")
    for count in (400, 20_000 if quick else 200_000):
        table = _independent(0.03)[0](rng, count)
        ours, theirs = (
            min(
                _cpu_time(lambda: truing.fit(table, max_error=TOLERANCE, per=per))  # noqa: B023
                for _ in range(3)
            )
            for per in ("document", "item")
        )
        yield within(f"fit per document, {len(table):,} rows, CPU", ours, "per field", theirs)
