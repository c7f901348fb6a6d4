"""`truing compare` on two CSV files whose rows are in different orders, as a whole process."""

import sys
from pathlib import Path

import polars as pl

from benchmarks.harness import TRUING, Row, cached, faster, process, within
from benchmarks.inputs import choice_file, choice_frame


def _files(rows):
    def make(path):
        mended = pl.when(pl.col("id") % 5 == 0).then("expected").otherwise("predicted")
        table = choice_frame(rows).with_columns(
            predicted=mended, confidence=pl.col("confidence") ** 2
        )
        table.sample(fraction=1, shuffle=True, seed=0).write_csv(path, float_precision=6)

    return choice_file(rows), cached(f"choice-{rows}-candidate.csv", make)


def _ours(rows, repeat=1):
    return process(*TRUING, "compare", *_files(rows), "--max-error", "2%", repeat=repeat)


def run(quick):
    usual, peer = 20_000 if quick else 1_000_000, Path(__file__).with_name("_compare_peer.py")
    for rows in (10_000, usual):
        (seconds, memory), theirs = (
            _ours(rows, 2),
            process(sys.executable, "-P", peer, *_files(rows)),
        )
        yield faster(f"Two files of {rows:,} rows", seconds, "pandas + scikit-learn", theirs[0])
    longer, more = _ours(10 * usual)
    yield within(
        f"Two files of {10 * usual:,} rows", longer, "a tenth of the rows", seconds, at_most=12
    )
    ratio = more / memory
    beside = f"a tenth of the rows: {memory:,.0f} MB"
    yield Row(
        "Its peak memory", f"{more:,.0f} MB", beside, f"{ratio:.1f}× as much", "≤ 10×", ratio <= 10
    )
