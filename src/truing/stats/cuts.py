"""Choosing a cut on a score by recall, volume or cost. None is certified.

An item is flagged at the cut and above, ties are never split, and every observed score is tried.
"""

import numpy as np

from truing.stats.arrays import Floats
from truing.stats.pool import first_reached, percentiles


def _mass_above(score: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Give the distinct scores, highest first, and the weight at or above each."""
    if weights is None:
        distinct, mass = np.unique(score, return_counts=True)
        return distinct[::-1], np.cumsum(mass[::-1], dtype=np.float64)
    distinct, tie = np.unique(score[weights > 0], return_inverse=True)
    return distinct[::-1], np.cumsum(np.bincount(tie, weights[weights > 0])[::-1])


def cut_reaching(score: Floats, share: float, weights: Floats | None = None) -> float:
    """Give the highest cut that flags at least `share` of these items, such as the positives.

    >>> cut_reaching(np.array([0.9, 0.7]), 1.0)
    0.7
    """
    cuts, mass = _mass_above(score, weights)
    return float(cuts[np.argmax(mass >= share * mass[-1] * (1 - 1e-12))])


def cut_within(score: Floats, share: float, weights: Floats | None = None) -> float | None:
    """Give the lowest cut that flags at most `share` of these items, or None if none does.

    >>> cut_within(np.array([0.8, 0.6]), 0.5)
    0.8
    """
    cuts, mass = _mass_above(score, weights)
    too_low = cuts[mass > share * mass[-1] * (1 + 1e-12)].max(initial=-1)
    allowed = score[score > too_low]
    return float(allowed.min()) if len(allowed) else None


def cost_curve(
    score: Floats, above: Floats, below: Floats, weights: Floats | None
) -> tuple[Floats, Floats]:
    """Give rising thresholds and the mean cost of each.

    An item costs `above` if its score reaches the threshold, and `below` if not.
    """
    evenly = np.linspace(score.min(), score.max(), 51)
    cuts = np.union1d(percentiles(score, weights)[0], evenly)[::-1]
    weight = np.ones(len(score)) if weights is None else weights
    change = np.bincount(first_reached(cuts, score), (above - below) * weight, len(cuts))
    return cuts[::-1], (below @ weight + np.cumsum(change))[::-1] / weight.sum()
