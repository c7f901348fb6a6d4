"""How often does a rule that diverts only right answers leave the rest over the tolerance?

A certificate stays in force if its labels' upper limit, over the share of items that the rule
leaves, is within the tolerance. That limit is read at a threshold which the same labels chose.
"""

import numpy as np

import truing
from benchmarks.harness import Row
from benchmarks.populations import HELD_OUT, TUNING, real, worst_cases

SIZES = (0.02, 2_000), (0.05, 4_000)


def _certificates(rng, population, max_error, labels, runs):
    """Give each run's upper limit and true error, as shares of the tolerance."""
    found = [
        truing.certify(*population.draw(rng, labels), max_error=max_error) for _ in range(runs)
    ]
    pairs = [(c.error.upper, population.truth(c.threshold)[1]) for c in found if c.error]
    return np.reshape(pairs, (-1, 2)).T / max_error


def run(quick):
    rng, runs = np.random.default_rng(1), 20 if quick else 1_000
    for max_error, labels in SIZES:
        where = f"{labels:,} labels at {max_error:.0%}"
        cases = [each for each in map(real, TUNING | HELD_OUT) if each.best(max_error) > 0.3]
        limits = [_certificates(rng, each, max_error, labels, runs // 5)[0] for each in cases]
        room = np.quantile(1 - np.concatenate(limits).clip(max=1), [0.1, 0.5, 0.9])
        yield Row(
            f"{where}: what a rule may take on real scores, at the 10th, 50th and 90th percentile",
            ", ".join(f"{each:.1%}" for each in room),
        )
        for kept in (0.97, 0.91, 0.8):
            false, unstopped = [], []
            for case in worst_cases(max_error * kept):
                limit, error = _certificates(rng, case, max_error, labels, runs)
                false.append(((error > kept) & (limit <= kept)).sum() / runs)
                unstopped.append((error > kept).sum() / runs)
            yield Row(
                f"{where}, a rule takes {1 - kept:.0%}: in force and false, in the worst case",
                f"{max(false):.1%} of {runs}",
                f"if nothing stopped it: {max(unstopped):.1%}",
                target="≤ 5%, within two standard errors",
                met=bool(max(false) <= 0.05 + 2 * (0.05 * 0.95 / runs) ** 0.5),
            )
