"""How many labels `certify_adaptively` saves, and whether it keeps its guarantee.

Populations stand for endless traffic, so nothing is gained by exhausting a small file. Each rival
gets the set-up that turns out best for each population, budget and tolerance, in hindsight.
"""

from functools import cache
from itertools import product

import numpy as np
from scipy.special import bdtr

import truing
from benchmarks.evidence import _thresholds as shared
from benchmarks.evidence._thresholds import RISK, bands
from benchmarks.harness import Row
from benchmarks.populations import HELD_OUT, TUNING, real, worst_cases
from truing.stats.adaptive.search import Search

CELLS = list(product((0.02, 0.05), (300, 600, 1000, 2000)))
MULTIPLES = (1, 1.4, 2, 2.8, 4, 6)
FIRST_SHARES = (0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.13, 0.16, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.7)
SET_UPS = list(product(FIRST_SHARES, (0.01, 0.02, 0.05, 0.1), (1, 2, 3)))
"""For MAPIE: the strictest quantile, the step between quantiles, and the number of starts."""
GROUPS = {"all": [*TUNING, *HELD_OUT], "tuning": [*TUNING], "held-out": [*HELD_OUT]}


def search(rng, population, max_error, budget, runs, **options):
    """Run the product's search on counts. Give its mean automation, violations and labels."""
    cut = bands(population)
    state = Search(cut.share, max_error, RISK, budget, runs=runs, **options)
    while state.left.any():
        plan = state.plan()
        state.record(plan, *cut.draw(rng, plan.size, plan.edge))
    share, error = cut.truth(state.certified(rng.random(runs)))
    return share.mean(), (error > max_error).mean(), state.bands[0].sum() / runs


def _grid(cut, first, step):
    return np.unique(np.searchsorted(cut.share, np.append(np.arange(first, 1, step), 1) - 1e-9))


def mapie(rng, population, max_error, labels, runs):
    """Give MAPIE's mean automation under each set-up."""
    cut = bands(population)
    above, errors = np.cumsum(cut.draw(rng, np.full(runs, labels)), axis=2)
    p_values = bdtr(errors, above, max_error)
    return [
        cut.truth(shared.fixed_sequence(p_values, _grid(cut, first, step), starts))[0].mean()
        for first, step, starts in SET_UPS
    ]


def _check_mapie(rng, samples):
    from mapie.risk_control import FWERFixedSequenceTesting

    pairs = []
    for name in rng.choice(GROUPS["all"], samples):
        cut, (first, step, starts) = bands(real(name)), SET_UPS[rng.integers(len(SET_UPS))]
        confidence, correct = real(name).draw(rng, 1000)
        accepted, grid = confidence >= cut.cuts[:, None], _grid(cut, first, step)
        p_values = bdtr((accepted & ~correct).sum(axis=1), accepted.sum(axis=1), 0.05)
        [at] = shared.fixed_sequence(p_values[None], grid, starts)
        theirs = shared.mapie_itself(
            confidence,
            correct,
            0.05,
            list_predict_params=cut.cuts[grid],
            fwer_method=FWERFixedSequenceTesting(n_starts=starts),
        )
        pairs.append((cut.cuts[at] if at >= 0 else None, theirs))
    return shared.agreement("MAPIE's fixed sequence, rewritten, beside the library", pairs)


def _each(simulate, *arguments, **options):
    """Simulate every real population in every cell: {name: array with a row for each cell}."""
    return {
        name: np.array([simulate(real(name), *cell, *arguments, **options) for cell in CELLS])
        for name in GROUPS["all"]
    }


def _mean(results, names):
    return np.mean([results[name] for name in names], axis=0)


def _at_best(results):
    """Keep, for each population and cell, the set-up that automated most."""
    return {name: cells.max(axis=1) for name, cells in results.items()}


def _efficiency(rng, runs):
    ours = _each(lambda *setting: search(rng, *setting, runs))
    uniform = [
        _at_best(_each(lambda p, alpha, n, by=times: mapie(rng, p, alpha, round(n * by), runs)))
        for times in MULTIPLES
    ]

    def multiple(automation, names):
        curve = [_mean(each, names).mean() for each in uniform]
        return float(np.exp(np.interp(automation, curve, np.log(MULTIPLES)))), curve[0]

    budget = np.mean([labels for _, labels in CELLS])
    for group, names in GROUPS.items():
        automation, _, spent = _mean(ours, names).mean(axis=0)
        times, theirs = multiple(automation, names)
        for basis, labels in (("budget", budget), ("labels asked for", spent)):
            ratio = times * budget / labels
            yield Row(
                f"Labels that MAPIE needs, against our {basis}: {group} ({len(names)})",
                f"{automation:.1%} automated; {labels:,.0f} labels",
                f"MAPIE: {times * budget:,.0f} labels ({theirs:.1%} from {budget:,.0f})",
                f"{ratio:.2f}× as many",
                *(("≥ 2×", ratio >= 2) if group == "all" else ()),
            )
    for rounds in (2, 3):
        fewer = _each(lambda *setting, r=rounds: search(rng, *setting, runs // 2, rounds=r))
        automation = _mean(fewer, GROUPS["all"])[:, 0].mean()
        ratio = f"{multiple(automation, GROUPS['all'])[0]:.2f}× as many"
        yield Row(
            f"The same against our budget, in {rounds} rounds", f"{automation:.1%}", "", ratio
        )
    for at, (alpha, labels) in enumerate(CELLS):
        theirs = _mean(uniform[0], GROUPS["all"])[at]
        automated = f"{_mean(ours, GROUPS['all'])[at, 0]:.1%}"
        yield Row(f"Automated at {alpha:.0%}, {labels:,} labels", automated, f"MAPIE: {theirs:.1%}")
    yield from _beside_bargain(rng, ours, runs // 4)
    rates = {(real(n), *cell): ours[n][at, 1] for n in ours for at, cell in enumerate(CELLS)}
    yield shared.worst_violation("Violations, real files", rates, _again(rng), 10 * runs)


def _beside_bargain(rng, ours, runs):
    def simulate(population, max_error, budget):
        set_ups = [
            np.mean(
                [shared.bargain(rng, bands(population), max_error, budget, m) for _ in range(runs)],
                axis=0,
            )
            for m in (2, 3, 5, 10, 20)
        ]
        return max(set_ups, key=lambda found: found[0])

    results = _each(simulate)
    for group, names in GROUPS.items():
        theirs, spent = _mean(results, names).mean(axis=0)
        automation, _, labels = _mean(ours, names).mean(axis=0)
        yield Row(
            f"Automated on the same budgets as BARGAIN: {group}",
            f"{automation:.1%}; {labels:,.0f} labels",
            f"BARGAIN: {theirs:.1%}; {spent:,.0f} labels",
            f"{automation / theirs:.2f}× as much",
            "> 1×",
            bool(automation > theirs),
        )


def _again(rng):
    return lambda setting, runs: search(rng, *setting, runs)[1]


def _end_to_end(rng, population, max_error, budget, pool, runs):
    """Give the violations of the public function, on a new pool each time."""
    broken = 0
    for seed in rng.integers(2**32, size=runs):
        confidence, correct = population.draw(rng, pool)
        found = truing.certify_adaptively(
            confidence, correct.__getitem__, max_error=max_error, budget=budget, seed=seed
        )
        broken += population.truth(found.threshold)[1] > max_error
    return broken / runs


def run(quick):
    rng, runs, worst = np.random.default_rng(0), 12 if quick else 400, cache(worst_cases)
    yield _check_mapie(rng, runs // 4)
    yield from _efficiency(rng, runs)
    cells = [*CELLS, (0.01, 5000), (0.1, 200), (0.2, 1000)]
    settings = [(p, alpha, n) for alpha, n in cells for p in worst(alpha)]
    rates = {setting: _again(rng)(setting, runs) for setting in settings}
    yield shared.worst_violation("Violations, worst cases", rates, _again(rng), 25 * runs)
    settings = [(p, 0.05, 600, pool) for p in worst(0.05) for pool in (700, 10_000)]
    rates = {setting: _end_to_end(rng, *setting, runs // 2) for setting in settings}
    yield shared.worst_violation(
        "Violations on new traffic, whole function, finite pools",
        rates,
        lambda setting, runs: _end_to_end(rng, *setting, runs),
        4 * runs,
    )
