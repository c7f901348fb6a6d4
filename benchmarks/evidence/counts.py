"""Counts: the labels saved on the real yes/no files, and coverage where a plain method fails."""

from functools import cache

import numpy as np
import polars as pl
from scipy.stats import binom

import truing
from benchmarks.evidence._count_designs import SCENARIOS
from benchmarks.harness import DATA, Row
from truing.stats.intervals import Tally

FILES = {
    "imdb_with_rechecks": None,
    "census_employment_drift": None,
    "speaker_verification_rare": None,
    "llm_stated_confidence": pl.col("task") == "halu_eval_qa",
    "solar_flares_rare": None,
    "niamey_rain_reference": None,
}
# Every file is resampled to one large pool, so that no saving comes from labelling most of it.
POOL = 50_000


def populations(name):
    """Give the scores and outcomes of each model in a file."""
    table = pl.read_parquet(DATA / f"{name}.parquet").drop_nulls(["probability", "label"])
    if FILES[name] is not None:
        table = table.filter(FILES[name])
    parts = table.sort("model").partition_by("model") if "model" in table.columns else [table]
    for part in parts:
        rows = np.random.default_rng(0).integers(len(part), size=POOL)
        yield (part[column].to_numpy().astype(float)[rows] for column in ("probability", "label"))


@cache
def exact_width(labels, rate):
    """The mean width of the Clopper-Pearson interval."""
    hits = np.arange(*binom.ppf([1e-6, 1 - 1e-6], labels, rate) + np.array([0, 1]))
    tally = Tally.of_counts(hits, labels)
    return binom.pmf(hits, labels, rate) @ (tally.upper(0.025) - tally.lower(0.025))


def labels_for_width(width, rate):
    """How many uniform labels Clopper-Pearson needs to be as narrow."""
    labels = 400
    for _ in range(12):
        labels = max(10, round(labels * (exact_width(labels, rate) / width) ** 1.5))
    return labels


def ours(rng, score, truth, chances):
    found = truing.count(score, np.where(rng.random(POOL) < chances, truth, np.nan), chances)
    return found.lower / POOL, found.upper / POOL


def ppi(rng, score, truth, labels):
    from ppi_py import ppi_mean_ci

    drawn = rng.choice(POOL, labels, replace=False)
    limits = ppi_mean_ci(truth[drawn], score[drawn], np.delete(score, drawn), alpha=0.05)
    return np.clip(np.nan_to_num(np.ravel(limits)), 0, 1)


def savings(name, labels, runs):
    """Give, for us and PPI++, the median model's saving and the share of intervals that held."""
    rng, models = np.random.default_rng(labels), [tuple(each) for each in populations(name)]
    saved, held = [], []
    for score, truth in models:
        chances, rate = truing.audit_probabilities(score, budget=labels), truth.mean()
        limits = np.array(
            [
                [ours(rng, score, truth, chances), ppi(rng, score, truth, labels)]
                for _ in range(-(-runs // len(models)))
            ]
        )
        widths = (limits[..., 1] - limits[..., 0]).mean(axis=0)
        saved.append([labels_for_width(width, rate) / labels for width in widths])
        held.append(((limits[..., 0] <= rate) & (rate <= limits[..., 1])).mean(axis=0))
    return *np.median(saved, axis=0), *np.mean(held, axis=0)


def efficiency(runs):
    for labels in (400, 2000):
        found = {name: savings(name, labels, runs) for name in FILES}
        for name, (saved, theirs, held, they_held) in found.items():
            yield Row(
                f"{name}, {labels:,} labels: saving over Clopper-Pearson",
                f"{saved:.2f}×, covering {held:.1%}",
                f"PPI++: {theirs:.2f}×, covering {they_held:.1%}",
                f"{saved / theirs:.2f}× PPI++",
            )
        saved, theirs, held, they_held = np.transpose(list(found.values()))
        yield Row(
            f"Median saving over the files, {labels:,} labels",
            f"{np.median(saved):.2f}×",
            f"PPI++: {np.median(theirs):.2f}×",
            f"{np.median(saved / theirs):.2f}× PPI++",
            "≥ 2×",
            np.median(saved) >= 2,
        )
        yield coverage_row(
            f"Worst file, {labels:,} labels", held.min(), runs, "PPI++", they_held.min()
        )


def coverage_row(what, held, runs, other, theirs):
    enough = held * runs >= binom.ppf(0.01, runs, 0.95)
    target = f"95%, within the noise of {runs:,} runs"
    return Row(f"{what}: coverage", f"{held:.1%}", f"{other}: {theirs:.1%}", "", target, enough)


def designs(runs):
    for name, scenario in SCENARIOS.items():
        rng = np.random.default_rng(3)
        trials = [scenario(rng) for _ in range(runs)]
        held, plain = (np.mean([trial[at] for trial in trials], axis=0).min() for at in (0, 1))
        yield coverage_row(name, held, runs, scenario.__doc__.rstrip("."), plain)


def run(quick):
    yield from efficiency(20 if quick else 1000)
    yield from designs(10 if quick else 1000)
