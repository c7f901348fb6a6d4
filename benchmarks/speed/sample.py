"""Each step of `truing sample`, at growing sizes, beside reading and sorting the same file."""

import sys
import tempfile
from pathlib import Path

import polars as pl

import truing
from benchmarks.harness import TRUING, Row, best_of, duration, process, within
from benchmarks.inputs import choice_file, choice_frame

_SORT = "import sys, polars; polars.read_parquet(sys.argv[1]).sort('confidence')"
_STARTS = {
    "rounds": ("--max-error", "2%"),
    "stratified audit": ("--design", "stratified"),
    "score-driven audit": ("--design", "count"),
}


def _fill(sheet, source):
    truth = pl.scan_parquet(source).select("id", label="expected")
    pl.scan_csv(sheet).drop("label").join(truth, on="id").collect().write_csv(sheet)


def _steps(source, *options):
    """Give the seconds and MB of drawing the first sheet, and of taking it in."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "sample")
        first = process(*TRUING, "sample", source, "-o", folder, "--seed", 0, *options)
        _fill(next(folder.glob("*.csv")), source)
        return first, process(*TRUING, "sample", folder)


def _row(what, step, sort):
    (seconds, memory), (theirs, their_memory) = step, sort
    return Row(
        what,
        f"{duration(seconds)}, {memory:,.0f} MB",
        f"Polars reads and sorts: {duration(theirs)}, {their_memory:,.0f} MB",
        f"{seconds / theirs:.1f}× as long",
    )


def run(quick):
    small, middle, large = (1_000, 10_000, 100_000) if quick else (10_000, 1_000_000, 10_000_000)
    measured = {}
    for rows in (small, middle, large):
        source = choice_file(rows, "parquet")
        sort = process(sys.executable, "-c", _SORT, source)
        for name, options in _STARTS.items():
            measured[name, rows] = steps = _steps(source, "--budget", 1000, *options)
            if rows != middle:
                for stage, step in zip(("first sheet", "taking it in"), steps, strict=True):
                    yield _row(f"sample, {name}, {stage}, {rows:,} rows", step, sort)
    for name in _STARTS:
        seconds, memory = (
            sum(step[at] for step in measured[name, large])
            / sum(step[at] for step in measured[name, middle])
            for at in (0, 1)
        )
        growth = f"{seconds:.1f}× the time, {memory:.1f}× the memory"
        met = max(seconds, memory) <= 12
        yield Row(f"sample, {name}, ten times the rows", growth, target="≤ 12×", met=met)
    shapes = {
        "1,000 labels": ({"labels": 1000}, _STARTS["rounds"]),
        "all scores tied": ({"scores": "tied"}, _STARTS["rounds"]),
        "long texts": ({"text": 200}, _STARTS["rounds"]),
        "10,000 strata": ({"cohorts": 10_000}, ("--by", "region")),
    }
    for name, (shape, options) in shapes.items():
        source = choice_file(middle, "parquet", **shape)
        sort = process(sys.executable, "-c", _SORT, source)
        _, second = _steps(source, "--budget", 20_000, *options)
        yield _row(f"sample, {name}, taking a sheet in, {middle:,} rows", second, sort)
    for rows in (small, large):
        table = choice_frame(rows)
        confidence = table["confidence"].to_numpy()
        correct = (table["expected"] == table["predicted"]).to_numpy()
        ours = best_of(
            lambda c=confidence, ask=correct.__getitem__: truing.certify_adaptively(
                c, ask, max_error=0.02, budget=1000, seed=0
            )
        )
        sort = best_of(confidence.argsort, repeat=1)
        yield within(f"certify_adaptively, {rows:,} items", ours, "NumPy's argsort", sort)
