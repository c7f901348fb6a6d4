"""Seeded tables of simulated scores, and cached files of them, for all the benchmarks."""

import numpy as np
import polars as pl

from benchmarks.harness import cached


def _scores(values, scores):
    """`scores` is "usual" (six decimals), "distinct" (unrounded) or "tied" (all the same)."""
    if scores == "tied":
        return np.full(len(values), 0.9)
    return values if scores == "distinct" else values.round(6)


def _extras(frame, random, cohorts, text, labelled, truth):
    rows = len(frame)
    if cohorts:
        names = pl.Series([f"region_{at}" for at in range(cohorts)])
        frame = frame.with_columns(region=names.gather(random.integers(cohorts, size=rows)))
    if text:
        filler = ("my card was declined, and I do not know why " * (text // 44 + 1))[:text]
        frame = frame.with_columns(text=pl.col("id").cast(pl.String) + f" {filler}")
    if labelled < 1:
        drawn = pl.Series(random.random(rows) < labelled)
        frame = frame.with_columns(pl.when(drawn).then(truth).alias(truth))
    return frame


def choice_frame(rows, *, labels=10, scores="usual", cohorts=0, text=0, labelled=1, seed=0):
    """An overconfident classifier, right nine times in ten: id, expected, predicted, confidence.

    `cohorts` adds a `region` column with that many values, `text` a `text` column of that length,
    and `labelled` is the share of rows that keep their truth.
    """
    random = np.random.default_rng(seed)
    odds = random.normal(3, 2, rows)
    right = random.random(rows) < 1 / (1 + np.exp(-odds))
    predicted = random.integers(labels, size=rows)
    expected = np.where(right, predicted, (predicted + random.integers(1, labels, rows)) % labels)
    names = pl.Series([f"intent_{at}" for at in range(labels)])
    frame = pl.DataFrame(
        {
            "id": np.arange(rows),
            "expected": names.gather(expected),
            "predicted": names.gather(predicted),
            "confidence": _scores(1 / (1 + np.exp(-1.3 * odds)), scores),
        }
    )
    return _extras(frame, random, cohorts, text, labelled, "expected")


def yes_no_frame(rows, *, scores="usual", cohorts=0, text=0, labelled=1, seed=0):
    """An overconfident yes/no model: id, label, probability. Options are as for a choice."""
    random = np.random.default_rng(seed)
    odds = random.normal(-1.5, 3, rows)
    frame = pl.DataFrame(
        {
            "id": np.arange(rows),
            "label": (random.random(rows) < 1 / (1 + np.exp(-odds))).astype(np.int8),
            "probability": _scores(1 / (1 + np.exp(-1.3 * odds)), scores),
        }
    )
    return _extras(frame, random, cohorts, text, labelled, "label")


def _name(kind, rows, options):
    return "-".join([kind, str(rows), *(f"{key}{value}" for key, value in sorted(options.items()))])


def _file(kind, make, rows, suffix, options):
    writer = {"csv": "write_csv", "parquet": "write_parquet", "jsonl": "write_ndjson"}[suffix]
    name = f"{_name(kind, rows, options)}.{suffix}"
    return cached(name, lambda path: getattr(make(rows, **options), writer)(path))


def choice_file(rows, suffix="csv", **options):
    """The path of `choice_frame` saved as csv, parquet or jsonl."""
    return _file("choice", choice_frame, rows, suffix, options)


def yes_no_file(rows, suffix="csv", **options):
    """The path of `yes_no_frame` saved as csv, parquet or jsonl."""
    return _file("yes_no", yes_no_frame, rows, suffix, options)


def parquet_folder(rows, *, rows_per_file=5_000_000, seed=0, **options):
    """The path of a folder of Parquet files that together hold `yes_no_frame` rows."""

    def make(folder):
        folder.mkdir()
        for number, start in enumerate(range(0, rows, rows_per_file)):
            size = min(rows_per_file, rows - start)
            frame = yes_no_frame(size, seed=[seed, number], **options)
            frame = frame.with_columns(pl.col("id") + start)
            frame.write_parquet(folder / f"part-{number:04}.parquet", compression="lz4")

    return cached(_name("folder", rows, options | {"per": rows_per_file, "seed": seed}), make)
