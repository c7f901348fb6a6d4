"""Agreement: kappa and alpha beside their peers, and the command at three sizes."""

import krippendorff
import numpy as np
import polars as pl
from sklearn.metrics import cohen_kappa_score

import truing
from benchmarks.harness import best_of, cached, faster
from benchmarks.speed._growth import command, growth, sizes


def ratings(rows, *, people=50, labels=5, each=5, questions=1):
    """Simulated reviewers, right four times in five, and a known answer for one item in ten."""
    rng, item = np.random.default_rng(0), np.arange(rows) // each
    truth = rng.integers(labels, size=rows)[item]
    label = np.where(rng.random(rows) < 0.8, truth, rng.integers(labels, size=rows))
    return pl.DataFrame(
        {
            "item": item,
            "reviewer": (rng.integers(people, size=rows)[item] + np.arange(rows) % each) % people,
            "label": label,
            "truth": truth,
            "seconds": rng.lognormal(2.3, 0.5, rows).round(1),
            "question": item % questions,
        }
    ).with_columns(pl.when(pl.col("item") % 10 == 0).then("truth"))


def ratings_file(rows, **options):
    name = "-".join(["ratings", str(rows), *(f"{key}{value}" for key, value in options.items())])
    return cached(f"{name}.csv", lambda path: ratings(rows, **options).write_csv(path))


def arrays(rows):
    frame = ratings(rows, people=5)
    item, label = frame["item"].to_numpy(), frame["label"].to_numpy()
    pair = label, np.roll(label, 1)
    ours, theirs = best_of(lambda: truing.kappa(*pair)), best_of(lambda: cohen_kappa_score(*pair))
    yield faster(f"truing.kappa with its interval, {rows:,} pairs", ours, "scikit-learn", theirs)
    matrix = label.reshape(-1, 5).T.astype(float)
    ours = best_of(lambda: truing.alpha(item, label))
    theirs = best_of(lambda: krippendorff.alpha(matrix, level_of_measurement="nominal"))
    yield faster(f"truing.alpha with its interval, {rows:,} answers", ours, "krippendorff", theirs)


def run(quick):
    small, middle, _ = sizes(quick)
    for rows in (small, middle):
        yield from arrays(rows)
    yield from growth("reviewers", ratings_file, (), quick)
    for what, options in {
        "1,000 labels": {"labels": 1000},
        "10,000 reviewers": {"people": 10_000},
        "500 questions": {"questions": 500},
        "50 answers an item": {"each": 50},
    }.items():
        file = ratings_file(middle, **options)
        yield command(f"truing reviewers, {middle:,} rows, {what}", "reviewers", file)
