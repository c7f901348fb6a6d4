"""Drift: arrays beside NumPy and SciPy, the command at three sizes, and a huge folder."""

import numpy as np
from scipy.stats import chi2_contingency, fisher_exact

import truing
from benchmarks.harness import best_of, faster
from benchmarks.inputs import parquet_folder, yes_no_file, yes_no_frame
from benchmarks.speed._growth import beyond_memory, command, growth, sizes


def by_hand(*sides):
    """The same two tests as a NumPy and SciPy user would write them."""
    edges = np.unique([-np.inf, *np.quantile(sides[0], np.arange(1, 10) / 10), np.inf])
    chi2_contingency([np.histogram(side, edges)[0] for side in sides])
    flagged = [np.count_nonzero(side >= 0.5) for side in sides]
    fisher_exact([[hits, len(side) - hits] for hits, side in zip(flagged, sides, strict=True)])


def arrays(rows):
    sides = np.split(yes_no_frame(rows)["probability"].to_numpy(), [rows // 5])
    ours, theirs = best_of(lambda: truing.drift(*sides)), best_of(lambda: by_hand(*sides))
    return faster(f"truing.drift, {rows:,} scores", ours, "NumPy and SciPy", theirs)


def run(quick):
    small, middle, large = sizes(quick)
    yield from map(arrays, (small, large))
    options = {"cohorts": 12, "labelled": 0.04}
    by_region = ("--period-column", "region")
    yield from growth("drift", lambda rows: yes_no_file(rows, **options), by_region, quick)
    for what, *words in (
        ("10,000 periods", yes_no_file(middle, cohorts=10_000, labelled=0.04), *by_region),
        ("all scores tied", yes_no_file(middle, scores="tied"), "--period", small),
    ):
        yield command(f"truing drift, {middle:,} rows, {what}", "drift", *words)
    folder = parquet_folder(10 * large, rows_per_file=large // 2)
    yield beyond_memory("drift", folder, 10 * large, "--period", str(middle))
