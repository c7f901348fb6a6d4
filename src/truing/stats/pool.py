"""The traffic that a table stands for, and counting it above thresholds."""

import numpy as np

from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.clusters import Cells
from truing.stats.intervals import Tally


def traffic_weights(weights: Floats | None, drawn: Bools) -> Floats | None:
    """Give how many items each row stands for, or None where each is one item.

    A weighted table is either a sample, whose rows stand for their weights, or the whole pool
    with the drawn rows marked. In a pool, light rows were drawn more often than heavy ones;
    in a sample, blank labels are unrelated to weight. The likelier reading is taken.
    """
    if weights is None or np.isnan(weights).any() or not drawn.any():
        return None
    if drawn.all():
        return weights
    present = weights > 0
    marks, inverse = drawn[present], 1 / weights[present]

    def likelihood(chance: Floats | float) -> float:
        chance = np.clip(chance, 1e-9, 1 - 1e-9)
        return float(np.log(np.where(marks, chance, 1 - chance)).sum())

    as_pool = likelihood(inverse * marks.sum() / inverse.sum())
    return None if as_pool >= likelihood(float(marks.mean())) - 1e-6 else weights


def percentiles(score: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """Give the distinct scores at each 1% of traffic, highest first, and the mass at or above each.

    >>> percentiles(np.array([0.5, 0.9, 0.9, 1.0]))
    (array([1. , 0.9, 0.5]), array([1., 3., 4.]))
    """
    steps = np.arange(100) / 100
    if weights is None:
        rising = np.sort(score)
        cuts = np.unique(rising[(steps * len(score) + 1e-9).astype(np.intp)])[::-1]
        return cuts, (len(score) - np.searchsorted(rising, cuts)).astype(np.float64)
    order = np.argsort(score)
    rising, below = score[order], np.concatenate([[0], np.cumsum(weights[order])])
    cuts = np.unique(rising[np.searchsorted(below, steps * below[-1], side="right") - 1])[::-1]
    return cuts, below[-1] - below[np.searchsorted(rising, cuts)]


def first_reached(cuts: Floats, score: Floats) -> np.ndarray:
    """Give the position of the highest of the falling `cuts` that each score reaches."""
    return len(cuts) - np.searchsorted(cuts[::-1], score, side="right")


def tally_above(
    cuts: Floats,
    score: Floats,
    hit: Bools,
    weights: Floats | None = None,
    cluster: Ints | None = None,
) -> Tally:
    """Tally the rows at or above each of the falling `cuts`."""
    if weights is None and cluster is None:
        # Sorting is several times as fast as placing each row among the cuts.
        hits, total = (len(s) - np.searchsorted(np.sort(s), cuts) for s in (score[hit], score))
        return Tally.of_counts(hits, total)
    band = first_reached(cuts, score)
    tally = Tally.by_group(band, len(cuts) + 1, hit, weights).running()
    if cluster is not None:
        # As the cut falls, each cluster's new sums take the place of its old ones.
        cells, weight = Cells.of(cluster, band, len(cuts) + 1), 1.0 if weights is None else weights
        old_hits, new_hits = cells.running_sums(hit * weight)
        old_misses, new_misses = cells.running_sums(~hit * weight)
        tally = tally._replace(
            hit_square=cells.in_groups(new_hits**2 - old_hits**2).cumsum(),
            miss_square=cells.in_groups(new_misses**2 - old_misses**2).cumsum(),
            cross=cells.in_groups(new_hits * new_misses - old_hits * old_misses).cumsum(),
            largest=np.maximum.accumulate(cells.most(cells.running_sums()[1])),
        )
    return tally.at(slice(-1))


def best_pass(passed: Bools, gain: Floats | float, max_error: float) -> Ints:
    """Choose among the candidates that passed, along the last axis. Give -1 where none did.

    `gain` is the right answers less the wrong ones above each candidate, so its highest point
    leaves out a tail that is more often wrong than right. Of equals the most lenient is taken, as
    it is under a tolerance of a half or more, which asks for such items. The risk covers all the
    passes together, so the labels may choose among them at no further risk.

    >>> int(best_pass(np.array([False, True, True, True]), np.array([50, 90, 90, 70]), 0.2))
    2
    """
    worth = np.where(passed, np.round(gain, 6) if max_error < 0.5 else 0, -np.inf)
    best = passed & (worth == worth.max(axis=-1, keepdims=True))
    return np.asarray(np.where(best, np.arange(passed.shape[-1]), -1).max(axis=-1))
