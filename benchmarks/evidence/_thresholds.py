"""What the two threshold simulations share: MAPIE, BARGAIN, and finding the worst violation.

The rivals are rewritten for speed. `mapie_itself` is there to check the rewriting against.
"""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import bdtr

from benchmarks.harness import Row
from truing.stats.pool import percentiles

RISK = 0.05


@dataclass(frozen=True, eq=False)
class Bands:
    """A population cut at its percentiles, strictest first, from which counts can be drawn."""

    cuts: np.ndarray
    share: np.ndarray
    error: np.ndarray
    width: np.ndarray
    local_error: np.ndarray

    def draw(self, rng, sizes, edges=None):
        """Give labels and errors by band, for each of `sizes`, from above each of `edges`."""
        chance = self.width[None]
        if edges is not None:
            chance = chance * (np.arange(len(self.cuts)) <= edges[:, None])
        labels = rng.multinomial(sizes, chance / chance.sum(axis=1, keepdims=True))
        return labels, rng.binomial(labels, self.local_error)

    def truth(self, places):
        """Give the true automation and error rates of candidates; -1 automates nothing."""
        return np.append(self.share, 0)[places], np.append(self.error, 0)[places]


@cache
def bands(population):
    cuts, _ = percentiles(population.confidence)
    share, error = population.truth(cuts)
    width = np.diff(share, prepend=0)
    return Bands(cuts, share, error, width, (np.diff(share * error, prepend=0) / width).clip(0, 1))


def fixed_sequence(p_values, grid, starts):
    """MAPIE's fixed sequence along the positions `grid`, for each row of `p_values`."""
    passed, best = p_values[:, grid] <= RISK / min(starts, len(grid)), -1
    for first in np.arange(min(starts, len(grid))) * max(len(grid) // starts, 1):
        run = np.logical_and.accumulate(passed[:, first:], axis=1).sum(axis=1)
        best = np.maximum(best, np.where(run > 0, grid[first + run - 1], -1))
    return best


def mapie_default(confidence, correct, max_error):
    """MAPIE as it comes: Holm's procedure on a hundred evenly spaced thresholds."""
    grid = np.linspace(0, 0.99, 100)
    labels, errors = (
        len(s) - np.searchsorted(np.sort(s), grid) for s in (confidence, confidence[~correct])
    )
    p_values = bdtr(errors, labels, max_error)
    order = np.argsort(p_values, kind="stable")
    passed = np.logical_and.accumulate(p_values[order] <= RISK / np.arange(100, 0, -1))
    return grid[order[passed]].min() if passed.any() else None


def mapie_itself(confidence, correct, max_error, **set_up):
    """Give the most lenient threshold that the library finds valid."""
    from mapie.risk_control import BinaryClassificationController

    controller = BinaryClassificationController(
        predict_function=lambda score: np.column_stack([1 - score, score]),
        risk="precision",
        target_level=1 - max_error,
        confidence_level=1 - RISK,
        **set_up,
    )
    with warnings.catch_warnings(action="ignore"):
        controller.calibrate(confidence, correct.astype(int))
    return min(controller.valid_predict_params, default=None)


def agreement(what, pairs):
    """A row saying how often a rewriting and the library gave the same threshold."""
    same = sum(ours == theirs for ours, theirs in pairs)
    # The library rounds a product of floats upwards, which now and then adds an error.
    kinder = sum(theirs is None or (ours or 0) < theirs for ours, theirs in pairs if ours != theirs)
    detail = f"the same in {same} of {len(pairs)}, more lenient in {kinder}"
    return Row(what, detail, target="never stricter", met=same + kinder == len(pairs))


def bargain(rng, population, max_error, budget, steps):
    """BARGAIN's precision search over `steps` even shares. Give the share, and the labels used.

    It splits ties, as the original does, although no threshold on a score could.
    """
    rank, luck = rng.random((2, budget * steps))
    wrong = luck < population.local_error[np.searchsorted(population.share, rank)]
    seen, spent, best = np.zeros(len(rank), dtype=bool), 0, 0.0
    for share in np.arange(1, steps + 1) / steps:
        stream = np.flatnonzero(rank < share)[: 2 * budget]
        cost = spent + np.cumsum(~seen[stream])
        stream = stream[cost <= budget]
        stop, passed = _bet(1.0 - wrong[stream], 1 - max_error)
        seen[stream[:stop]], spent = True, cost[stop - 1] if stop else spent
        if not passed:
            break
        best = share
    return best, spent


def _bet(right, target):
    """Bet both ways on the labels, looking after every ten. Give the stop and the verdict."""
    at, total = np.arange(1, len(right) + 1), np.cumsum(right)
    before = total - right
    mean = (0.5 + before) / at
    variance = (0.25 + before * (1 - 2 * mean) + (at - 1) * mean**2) / at
    stake = np.sqrt(2 * np.log(2 / RISK) / (at * np.log(at + 1) * variance))
    above, below = (
        np.maximum.accumulate(np.cumsum(np.log1p(bet * (right - target)))) >= -np.log(RISK)
        for bet in (np.minimum(stake, 0.75 / target), -np.minimum(stake, 0.75 / (1 - target)))
    )
    good = total >= target * at
    settled = np.flatnonzero(np.where(good, above, below) & ((at % 10 == 0) | (at == len(at))))
    return (settled[0] + 1, good[settled[0]]) if len(settled) else (len(right), False)


def worst_violation(what, rates, again, runs):
    """A row for the settings in `rates`, whose five worst are run `again(setting, runs)`.

    The worst of many noisy rates overstates the truth, which fresh runs do not.
    """
    fresh = {setting: again(setting, runs) for setting in sorted(rates, key=rates.get)[-5:]}
    population, *rest = worst = max(fresh, key=fresh.get)
    return Row(
        what,
        f"mean {np.mean(list(rates.values())):.1%} over {len(rates)} settings; "
        f"worst {fresh[worst]:.1%} in {runs:,} fresh runs",
        f"worst: {population.name}, {', '.join(map(str, rest))}",
        target="≤ 5%",
        met=bool(fresh[worst] <= RISK),
    )
