"""Intervals for the mean of a bounded quantity, such as a loss or a paired difference."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaincinv

from truing.stats.arrays import Floats, Ints
from truing.stats.clusters import Cells


@dataclass(frozen=True)
class Estimate:
    """A figure with its two-sided interval."""

    estimate: float
    lower: float
    upper: float

    def with_unknown(self, share: float, least: float, most: float) -> "Estimate":
        """Widen a mean's interval for a `share` of the whole that lies from `least` to `most`."""
        lower, upper = (
            (1 - share) * self.lower + share * least,
            (1 - share) * self.upper + share * most,
        )
        return Estimate(self.estimate, min(lower, self.lower), max(upper, self.upper))


def bounded_limits(mean: Any, variance: Any, step: Any, tail: float) -> tuple[Floats, Floats]:
    """Give limits for a mean of values from 0 to 1, each passed with probability about `tail`.

    `variance` is the mean's own, and `step` is the share of the total that the heaviest row or
    cluster could weigh. Each limit is a beta quantile after adding one such at the far end. It
    stands for the rare large values that the sample missed, and on unrelated 0s and 1s gives about
    Clopper-Pearson's.
    """

    def upper(centre: Any) -> Floats:
        room = centre < 1 - 1e-9
        centre = np.where(room, centre, 0.5)  # at 1 the beta is a spike, which is slow to invert
        moved = (centre + step) / (1 + step)
        spread = (variance + (step * (1 - centre)) ** 2) / (1 + step) ** 2
        size = np.maximum(moved * (1 - moved) / spread - 1, 1e-3)
        limit = betaincinv(moved * size, (1 - moved) * size, 1 - tail)
        return np.where(room, np.maximum(limit, centre), 1.0)

    return 1 - upper(1 - mean), upper(mean)


def bounded_mean(
    values: Floats,
    weights: Floats | None,
    *,
    span: tuple[float, float],
    max_weight: float = 1.0,
    tail: float = 0.025,
    cluster: Ints | None = None,
) -> Estimate:
    """Estimate the mean of a random sample whose values could lie anywhere in `span`.

    >>> found = bounded_mean(np.zeros(300), None, span=(0, 1))
    >>> found.lower, round(found.upper, 3)
    (0.0, 0.012)
    """
    total = len(values) if weights is None else weights.sum()
    mean = float(np.average(values, weights=weights))
    pull = values - mean if weights is None else (values - mean) * weights
    if cluster is not None:
        cells = Cells.of(cluster)
        pull, max_weight = cells.sums(pull), max_weight * cells.sums().max()
    low, width = span[0], (span[1] - span[0]) or 1.0
    variance = np.square(pull, out=pull).sum() / (total * width) ** 2
    limits = bounded_limits((mean - low) / width, variance, max_weight / total, tail)
    return Estimate(mean, *(low + (span[1] - low) * float(limit) for limit in limits))
