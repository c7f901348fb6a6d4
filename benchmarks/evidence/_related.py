"""Certificates on related rows, and on following a shortfall's advice."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import polars as pl

import truing
from benchmarks.evidence._thresholds import RISK
from benchmarks.harness import DATA, Row
from benchmarks.populations import Population

TOLERANCE, JUST_OVER = 0.02, 0.0205
SIZES = {
    "2 rows each": lambda rng, n: np.full(n, 2),
    "20 rows each": lambda rng, n: np.full(n, 20),
    "log-normal sizes": lambda rng, n: np.ceil(rng.lognormal(1, 1, n)).astype(int),
    "1 in 50 has 30 rows": lambda rng, n: np.where(rng.random(n) < 0.02, 30, 1),
}


@dataclass(frozen=True, eq=False)
class Documents(Population):
    """Traffic whose rows come in runs of `sizes`, each of which is drawn whole."""

    sizes: np.ndarray

    @cached_property
    def _starts(self):
        return np.cumsum(self.sizes) - self.sizes

    def sample(self, rng, documents, weighted=False):
        """Give the arguments of `certify`. With weights, every other document is 3× as likely."""
        picked = rng.integers(len(self.sizes), size=documents)
        if weighted:
            picked = np.where(rng.random(documents) < 0.5, picked, picked // 2 * 2)
        sizes = self.sizes[picked]
        cluster = np.repeat(np.arange(documents), sizes)
        rows = (self._starts[picked] - np.cumsum(sizes) + sizes)[cluster] + np.arange(len(cluster))
        return {
            "confidence": self.confidence[rows],
            "correct": rng.random(len(rows)) < self.correct[rows],
            "weights": np.where(picked % 2, 3.0, 1.0)[cluster] if weighted else None,
            "cluster": cluster,
        }


def documents(rng, sizing, errors, rate):
    """Make traffic whose errors fill some documents, or some of the largest, or are scattered."""
    sizes = SIZES[sizing](rng, 20_000)
    wrong = np.full(len(sizes), rate)
    if errors != "scattered":
        order = rng.permutation(len(sizes))
        if errors == "in large documents":  # half of the documents, from the largest down
            order = order[::2][np.argsort(-sizes[order[::2]], kind="stable")]
        wrong[:] = 0
        wrong[order[np.cumsum(sizes[order]) - sizes[order] < rate * sizes.sum()]] = 1
    confidence = rng.uniform(0.8, 1, sizes.sum()).round(2)
    return Documents(f"{sizing}, errors {errors}", confidence, 1 - wrong.repeat(sizes), sizes)


def receipts():
    table = pl.read_parquet(DATA / "receipt_ocr_fields.parquet").drop_nulls("confidence")
    table = table.sort("document")
    correct = (table["expected"] == table["predicted"]).fill_null(False).to_numpy()
    sizes = table["document"].rle().struct.field("len").to_numpy().astype(int)
    return Documents("real receipts", table["confidence"].to_numpy(), correct, sizes)


def simulate(rng, population, size, runs, weighted=False, max_error=TOLERANCE):
    """Give the automation and the false certificates, each by cluster and then by row."""
    thresholds = []
    for _ in range(runs):
        given = population.sample(rng, size, weighted)
        both = (
            truing.certify(**g, max_error=max_error) for g in (given, given | {"cluster": None})
        )
        thresholds.append([np.inf if each.threshold is None else each.threshold for each in both])
    share, error = population.truth(thresholds)
    return share.mean(axis=0), (error > max_error).mean(axis=0)


def related_rows(rng, runs):
    worlds = product(SIZES, ("in whole documents", "in large documents", "scattered"))
    populations = [documents(rng, *world, JUST_OVER) for world in worlds]
    false = {
        (p, size, weighted): simulate(rng, p, size, runs, weighted)[1]
        for p, (size, weighted) in product(populations, [(200, False), (500, False), (500, True)])
    }
    # The worst of many noisy rates overstates the truth, which fresh runs do not.
    worst = sorted(false, key=lambda setting: false[setting][0])[-3:]
    fresh = max(simulate(rng, p, size, 5 * runs, weighted)[1][0] for p, size, weighted in worst)
    rates = np.array(list(false.values()))
    yield Row(
        "Violations, related rows, true error 2.05% at a tolerance of 2%",
        f"mean {rates[:, 0].mean():.1%} over {len(false)} settings; "
        f"worst {fresh:.1%} in {5 * runs:,} fresh runs",
        f"taken as unrelated: mean {rates[:, 1].mean():.1%}, worst {rates[:, 1].max():.1%}",
        target="≤ 5%",
        met=bool(fresh <= RISK),
    )
    cases = [(documents(rng, sizing, "scattered", 0.01), 1000, TOLERANCE) for sizing in SIZES]
    real = receipts()
    for population, size, max_error in [*cases, (real, 200, 0.1), (real, 600, 0.05)]:
        share, violations = simulate(rng, population, size, runs, max_error=max_error)
        yield Row(
            f"Automated at {max_error:.0%} from {size:,} clusters: {population.name}",
            f"{share[0]:.1%}, with {violations[0]:.1%} violations",
            f"taken as unrelated: {share[1]:.1%}, with {violations[1]:.1%}",
        )


def follow_advice(rng, population, labels, most=20_000):
    """Do as each shortfall says. Give the threshold and tolerance of the first and last tries."""
    confidence, correct = population.draw(rng, most)
    tolerance, level, tries = TOLERANCE, 0.95, []
    while True:
        found = truing.certify(
            confidence[:labels], correct[:labels], max_error=tolerance, confidence_level=level
        )
        tries.append((np.inf if found.threshold is None else found.threshold, tolerance))
        if (short := found.shortfall) is None:
            break
        if short.more_labels and labels + short.more_labels <= most:
            labels += short.more_labels
        elif short.retry_labels and short.retry_labels <= most:
            labels, level = short.retry_labels, short.retry_confidence_level
        elif short.attainable_max_error:
            tolerance, level = short.attainable_max_error, short.retry_confidence_level
        else:
            break
    return tries[0], tries[-1]


def advice(rng, runs):
    score = np.linspace(0.8, 1, 2001)
    populations = [
        Population("2.01% throughout", score, np.full(2001, 1 - 0.0201)),
        Population("2.01%, and more below 0.9", score, 1 - 0.0201 - np.maximum(0.9 - score, 0)),
        Population("1% throughout", score, np.full(2001, 0.99)),
    ]
    for population, labels in product(populations, (100, 1000)):
        tries = np.array([follow_advice(rng, population, labels) for _ in range(runs)])
        share, error = population.truth(tries[..., 0])
        false = (error > tries[..., 1]).mean(axis=0)
        kept = (share * (tries[..., 1] == TOLERANCE)).mean(axis=0)
        yield Row(
            f"Following all advice from {labels:,} labels at 2%: true error {population.name}",
            f"{false[1]:.1%} violations in {runs:,} runs; {kept[1]:.1%} automated at 2%",
            f"first try: {false[0]:.1%} violations; {kept[0]:.1%} automated",
            target="≤ 5%",
            met=bool(false[1] <= RISK),
        )
