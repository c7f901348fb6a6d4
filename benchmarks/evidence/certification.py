"""Whether `certify` keeps its guarantee, and how much it automates beside MAPIE's default."""

from functools import cache
from itertools import product

import numpy as np

import truing
from benchmarks.evidence import _related
from benchmarks.evidence import _thresholds as shared
from benchmarks.harness import Row
from benchmarks.populations import HELD_OUT, TUNING, real, worst_cases

LABELS = 2000
TOLERANCES = (0.01, 0.02, 0.05)
# How much likelier each row is to be drawn.
DESIGNS = {
    "uniform": lambda p: np.ones(len(p.correct)),
    "doubtful half 3×": lambda p: np.where(p.confidence < np.median(p.confidence), 3.0, 1.0),
    "confident half 3×": lambda p: np.where(p.confidence >= np.median(p.confidence), 3.0, 1.0),
    # Ignoring these weights would hide most of the errors.
    "source with few errors 10×": lambda p: np.where(
        np.random.default_rng(0).random(len(p.correct)) < 0.1 + 0.4 * p.correct, 10.0, 1.0
    ),
}


@cache
def _chances(population, design):
    chance = DESIGNS[design](population)
    return chance / chance.sum()


def simulate(rng, population, max_error, labels, design, runs):
    """Give the mean automation and the violations of `certify`."""
    chance, thresholds = _chances(population, design), []
    for rows in rng.choice(len(chance), (runs, labels), p=chance):
        weights = {"weights": 1 / chance[rows], "max_weight": 1 / chance.min()}
        found = truing.certify(
            population.confidence[rows],
            rng.random(labels) < population.correct[rows],
            max_error=max_error,
            **({} if design == "uniform" else weights),
        )
        thresholds.append(np.inf if found.threshold is None else found.threshold)
    share, error = population.truth(thresholds)
    return share.mean(), (error > max_error).mean()


def _mapie(rng, population, max_error, runs):
    found = (shared.mapie_default(*population.draw(rng, LABELS), max_error) for _ in range(runs))
    return np.mean([population.truth(threshold)[0] for threshold in found])


def _beside_mapie(rng, populations, results, runs):
    samples = [(*p.draw(rng, LABELS), a) for p in populations for a in TOLERANCES]
    pairs = [(shared.mapie_default(*each), shared.mapie_itself(*each)) for each in samples]
    yield shared.agreement("MAPIE's default, rewritten, beside the library", pairs)
    ours, theirs = (
        np.array([[simulated(p, alpha) for p in populations] for alpha in TOLERANCES])
        for simulated in (
            lambda p, alpha: results[p, alpha, LABELS, "uniform"][0],
            lambda p, alpha: _mapie(rng, p, alpha, runs),
        )
    )
    parts = {f"at {alpha:.0%}": np.s_[at] for at, alpha in enumerate(TOLERANCES)}
    parts |= {"tuning": np.s_[:, : len(TUNING)], "held-out": np.s_[:, len(TUNING) :], "all": ...}
    for name, part in parts.items():
        ratio = ours[part].mean() / theirs[part].mean()
        yield Row(
            f"Automated from {LABELS:,} labels: {name}",
            f"{ours[part].mean():.1%}",
            f"MAPIE's default: {theirs[part].mean():.1%}",
            f"{ratio:.2f}× as much",
            *(("≥ 1.5×", bool(ratio >= 1.5)) if name == "all" else ()),
        )


def run(quick):
    rng, runs = np.random.default_rng(0), 5 if quick else 150
    populations = [real(name) for name in (*TUNING, *HELD_OUT)]
    sizes = [*product(TOLERANCES, [LABELS]), (0.05, 300)]
    kinds = {"real files": lambda _: populations, "worst cases": cache(worst_cases)}
    for (kind, each), weighted in product(kinds.items(), (False, True)):
        designs = [design for design in DESIGNS if (design != "uniform") == weighted]
        results = {
            (p, alpha, labels, design): simulate(rng, p, alpha, labels, design, runs)
            for (alpha, labels), design in product(sizes[weighted:], designs)
            for p in each(alpha)
        }
        if kind == "real files" and not weighted:
            yield from _beside_mapie(rng, populations, results, runs)
        yield shared.worst_violation(
            f"Violations, {kind}, {'with' if weighted else 'without'} weights",
            {setting: violations for setting, (_, violations) in results.items()},
            lambda setting, runs: simulate(rng, *setting, runs)[1],
            12 * runs,
        )
    yield from _related.related_rows(rng, runs)
    yield from _related.advice(rng, 4 * runs)
