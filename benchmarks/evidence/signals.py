"""How much more `sample` and `fit` automate with signals, and whether they keep their guarantee.

Each run draws a new pool from a population, with replacement, and takes it through the product's
own rounds. What is certified is then judged on the whole population.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks.evidence import _thresholds as shared
from benchmarks.evidence import labels
from benchmarks.harness import Row
from benchmarks.populations import (
    MIXED,
    SIGNALS_HELD_OUT,
    SIGNALS_TUNING,
    real_with_signals,
    worst_cases_with_signals,
)
from truing.analysis.sampling.rounds import Rounds
from truing.analysis.sampling.state import SampleSettings
from truing.analysis.signals.certify import certify_with_signals
from truing.policy.scopes import Tolerance

TOLERANCES, BUDGET, POOL = (0.02, 0.05), 2000, 20_000
NAMES = [*SIGNALS_TUNING, *SIGNALS_HELD_OUT]
GROUPS = {
    "all": NAMES,
    "held out": [*SIGNALS_HELD_OUT],
    "without mixed tasks": [name for name in NAMES if MIXED not in name],
    "without mixed tasks, held out": [name for name in SIGNALS_HELD_OUT if MIXED not in name],
}
GAINS = {"all": 1.3, "without mixed tasks": 1.15}


def _draw(rng, population, size):
    rows = rng.integers(len(population.correct), size=size)
    correct = (rng.random(size) < population.correct[rows]).astype(float)
    return replace(population.scored.take(rows), correct=correct)


def sample(rng, population, max_error, budget):
    """Run one sample. Give its true automation, whether it broke the tolerance, and its labels."""
    pool = _draw(rng, population, POOL)
    settings = SampleSettings(
        design="certify",
        budget=budget,
        seed=int(rng.integers(2**32)),
        max_error=max_error,
        rounds=4,
        signals=population.signals,
    )
    rounds, asked = Rounds(pool, settings), 0
    while step := rounds.plan():
        rows = rounds.draw(step)
        rounds.record(step, rows, pool.take(rows))
        asked += len(rows)
    share, error = population.truth(rounds.ranking.ranker, rounds.study.result().threshold)
    return share, error > max_error, asked


def fit(rng, population, max_error, size, *, signals=True):
    """Certify one labelled file, as `fit` does. Give the same."""
    table, names = _draw(rng, population, size), population.signals if signals else ()
    certificate, ranker = certify_with_signals(table, Tolerance.parse(max_error), 0.95, names)
    share, error = population.truth(ranker, certificate.threshold)
    return share, error > max_error, size


def mean_of(runs, once, *setting, **options):
    return np.mean([once(*setting, **options) for _ in range(runs)], axis=0)


def each(names, simulate):
    """Give {name: array with a row for each tolerance}."""
    return {
        name: np.array([simulate(real_with_signals(name), alpha) for alpha in TOLERANCES])
        for name in names
    }


def _share(results, names):
    return np.mean([results[name][:, 0] for name in names])


def _worst_loss(what, ours, raw):
    changes = {name: 100 * (_share(ours, [name]) - _share(raw, [name])) for name in NAMES}
    worst = min(changes, key=changes.get)
    change = f"{changes[worst]:+.1f} points"
    return Row(what, change, worst, "", "≥ −4 points", bool(changes[worst] >= -4))


def _gains(rng, runs):
    raw = each(NAMES, lambda p, alpha: labels.search(rng, p.raw, alpha, BUDGET, 5 * runs))
    mapie = each(NAMES, lambda p, alpha: [max(labels.mapie(rng, p.raw, alpha, BUDGET, 5 * runs))])
    ours = each(NAMES, lambda p, alpha: mean_of(runs, sample, rng, p, alpha, BUDGET))
    for group, names in (GROUPS | {name: [name] for name in NAMES}).items():
        ratio = _share(ours, names) / max(_share(raw, names), 1e-9)
        yield Row(
            f"sample, {BUDGET:,} labels: {group}" + f" ({len(names)})" * (group in GROUPS),
            f"{_share(ours, names):.1%}",
            f"no signals: {_share(raw, names):.1%}; MAPIE: {_share(mapie, names):.1%}",
            f"{ratio:.2f}× as much" if group in GROUPS else "",
            *((f"≥ {GAINS[group]}×", bool(ratio >= GAINS[group])) if group in GAINS else ()),
        )
    asked = [np.mean([found[name][:, 2] for name in NAMES]) for found in (ours, raw)]
    yield Row("Labels asked for", f"{asked[0]:,.0f}", f"no signals: {asked[1]:,.0f}")
    yield _worst_loss("sample: the population that loses most", ours, raw)
    names = GROUPS["without mixed tasks"]
    third = each(names, lambda p, alpha: mean_of(runs, sample, rng, p, alpha, BUDGET // 3))
    yield Row(
        f"sample, {BUDGET // 3:,} labels: without mixed tasks",
        f"{_share(third, names):.1%}",
        f"no signals, {BUDGET:,} labels: {_share(raw, names):.1%}",
        f"{_share(third, names) / _share(raw, names):.2f}× as much",
        "≥ 1×",
        bool(_share(third, names) >= _share(raw, names)),
    )
    fitted = each(NAMES, lambda p, alpha: mean_of(runs, fit, rng, p, alpha, BUDGET))
    plain = each(NAMES, lambda p, a: mean_of(3 * runs, fit, rng, p, a, BUDGET, signals=False))
    for group, names in GROUPS.items():
        yield Row(
            f"fit, {BUDGET:,} labels: {group}",
            f"{_share(fitted, names):.1%}",
            f"no signals: {_share(plain, names):.1%}",
            f"{_share(fitted, names) / _share(plain, names):.2f}× as much",
        )
    yield _worst_loss("fit: the population that loses most", fitted, plain)
    for once, found in ((sample, ours), (fit, fitted)):
        rates = {
            (real_with_signals(name), alpha, BUDGET): found[name][at, 1]
            for name, (at, alpha) in product(NAMES, enumerate(TOLERANCES))
        }
        what = f"{once.__name__}: violations, real files"
        yield shared.worst_violation(what, rates, _again(rng, once), 4 * runs)


def _again(rng, once):
    return lambda setting, runs: mean_of(runs, once, rng, *setting)[1]


def _worst_cases(rng, runs):
    for once, population in product((sample, fit), worst_cases_with_signals(0.05)):
        rate = mean_of(runs, once, rng, population, 0.05, BUDGET)[1]
        what = f"{once.__name__}: violations, {population.name}"
        yield Row(
            what, f"{rate:.1%} in {runs:,} runs", target="≤ 5%", met=bool(rate <= shared.RISK)
        )


def run(quick):
    runs = 2 if quick else 50
    yield from _gains(np.random.default_rng(0), runs)
    yield from _worst_cases(np.random.default_rng(1), 8 * runs)
