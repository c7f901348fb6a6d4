"""Counting: arrays beside PPI++, the command at three sizes, awkward shapes and a huge folder."""

import numpy as np
from ppi_py import ppi_mean_ci

import truing
from benchmarks.harness import best_of, faster
from benchmarks.inputs import choice_file, parquet_folder, yes_no_file, yes_no_frame
from benchmarks.speed._growth import beyond_memory, command, growth, sizes


def arrays(rows):
    """The peer fits one slope. It neither calibrates the scores nor tests how labels were drawn."""
    frame = yes_no_frame(rows, labelled=min(0.04, 2000 / rows))
    score, labels = frame["probability"].to_numpy(), frame["label"].to_numpy()

    def peer():
        drawn = ~np.isnan(labels)
        ppi_mean_ci(labels[drawn], score[drawn], score[~drawn], alpha=0.05)

    ours = best_of(lambda: truing.count(score, labels))
    return faster(f"truing.count, {rows:,} items", ours, "ppi_py", best_of(peer))


def run(quick):
    small, middle, large = sizes(quick)
    yield from map(arrays, (small, large))
    options = {"cohorts": 12, "labelled": 0.04}
    yield from growth("count", lambda rows: yes_no_file(rows, **options), ("--by", "region"), quick)
    cohorts = yes_no_file(middle, cohorts=10_000, labelled=0.04)
    for what, *words in (
        ("10,000 cohort values", cohorts, "--by", "region", "--json"),
        ("every item its own cluster", cohorts, "--cluster", "id"),
        ("1,000 classes", choice_file(middle, labels=1000, labelled=0.04)),
        ("all scores tied", yes_no_file(middle, scores="tied")),
    ):
        yield command(f"truing count, {middle:,} rows, {what}", "count", *words)
    folder = parquet_folder(10 * large, rows_per_file=large // 2)
    yield beyond_memory("count", folder, 10 * large, "--period", str(middle))
