"""A published simulation of refund requests: how far each way of counting abuse misses a week."""

import numpy as np
from scipy.special import expit, logit, ndtr

import truing
from benchmarks.harness import Row
from truing.stats.maps import base_rate_correction

MEAN, LEGITIMATE, WEEKS, WEEKLY = 3.14184, 0.92, 100, 2000
# The published run, and the mean of 150 runs of an independent implementation.
EXPECTED = {
    "True probabilities": (8.7, 8.5),
    "Base rate corrected": (8.8, 9.0),
    "Platt on 4,000 labels": (10.9, 11.3),
    "Platt on 400 labels": (23.4, 22.2),
    "Cooled model": (65.9, 65.6),
    "Counting denials": (130.5, 125.0),
    "Unrepaired model": (280.7, 281.0),
}


def log_odds(rng, merit, noise):
    """The honest log-odds of a legitimate request, for a model that sees `merit` through noise."""
    trust = 4 / (4 + noise**2)
    seen = MEAN + trust * (merit + rng.normal(0, noise, len(merit)) - MEAN)
    return logit(ndtr(seen / np.sqrt(1 + trust * noise**2)).clip(1e-15, 1 - 1e-15))


def requests(rng, size):
    merit = rng.normal(MEAN, 2, size)
    unrepaired = expit(log_odds(rng, merit, 0.5) - logit(LEGITIMATE))
    return merit, merit + rng.normal(size=size) > 0, unrepaired


def misses(rng):
    """The root-mean-square miss of the weekly count of abuse, for each method, in one run."""
    merit, legitimate, score = requests(rng, WEEKS * WEEKLY)
    _, past_truth, past_score = requests(rng, 4000)
    corrected = base_rate_correction(trained=0.5, actual=LEGITIMATE)(score)
    forecasts = [
        ndtr(merit),
        corrected,
        truing.calibrate(past_score, past_truth)(score),
        truing.calibrate(past_score[:400], past_truth[:400])(score),
        expit(2 * log_odds(rng, merit, 1.2)),
        corrected >= 0.2,
        score,
    ]
    counts = [(1 - each).reshape(WEEKS, WEEKLY).sum(axis=1) for each in forecasts]
    chances = truing.audit_probabilities(corrected, budget=400)
    labels = np.where(rng.random(len(score)) < chances, legitimate, np.nan)
    table = {"probability": score, "label": labels, "inclusion_probability": chances}
    weeks = truing.count_table(table, answer="no", period=WEEKLY).groups
    counts.append([week.modelled for week in weeks])
    abuse = (~legitimate).reshape(WEEKS, WEEKLY).sum(axis=1)
    return np.sqrt(((np.array(counts) - abuse) ** 2).mean(axis=1))


def run(quick):
    rng = np.random.default_rng(5)
    runs = np.array([misses(rng) for _ in range(3 if quick else 150)])
    means, errors = runs.mean(axis=0), runs.std(axis=0, ddof=1) / len(runs) ** 0.5
    for (name, (published, repeated)), mean, error in zip(
        EXPECTED.items(), means, errors, strict=False
    ):
        beside = f"published run: {published}; 150 independent runs: {repeated}"
        close = abs(mean - repeated) <= 3 * 2**0.5 * error + 0.1
        yield Row(name, f"{mean:.1f} ± {error:.1f}", beside, "", "the same, within noise", close)
    yield Row(
        "Truing: 400 labels drawn by score, modelled count",
        f"{means[-1]:.1f} ± {errors[-1]:.1f}",
        f"Platt on 400 uniform labels: {means[3]:.1f}",
        f"as good as {(means[3] ** 2 - means[1] ** 2) / (means[-1] ** 2 - means[1] ** 2):.1f}× "
        "the labels",
        "a smaller miss",
        means[-1] < means[3],
    )
