"""Guessing, from the labels so far, what another round of them would certify.

The guesses steer the search and are no part of its guarantee. They come from a posterior over
smooth error curves, which lets a few errors among doubtful items speak for the confident ones.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from truing.stats.arrays import Floats, Ints

_STEEPNESS = (0.4, 0.8, 1.3, 2.0, 3.2)
_FLOORS = (0.0, 0.15, 0.4, 0.8)
"""Error rates that remain at the highest scores, as shares of the tolerance."""
_FLAT_PRIOR = 0.2
_MISFIT = 0.006
"""Doubt that no number of labels removes, since no real curve is quite like these."""


@dataclass(frozen=True, eq=False)
class Curves:
    """Error curves over the ranks of the scores: a row for each curve, a column for each band."""

    log_prior: Floats
    log_wrong: Floats
    log_right: Floats
    root: Floats
    """The square root of the error rate above each candidate, on which scale noise is even."""

    @classmethod
    def over(cls, share: Floats, max_error: float) -> Self:
        """Lay rising curves that cross the tolerance anywhere, and flat ones at any height."""
        width = np.diff(share, prepend=0.0)
        rank = ndtri((share - width / 2) / share[-1])
        grid = np.meshgrid(_STEEPNESS, np.linspace(-2.6, 2.6, 27), _FLOORS)
        slope, knee, floor = (each.reshape(-1, 1) for each in grid)
        floor, ceiling = floor * max_error, 0.6 + 0.4 * max_error
        rise = expit(logit(min(2 * max_error / ceiling, 0.8)) + slope * (rank - knee))
        heights = np.geomspace(max_error / 10, ceiling, 30)
        local = np.vstack(
            [floor + (ceiling - floor) * rise, np.outer(heights, np.ones_like(share))]
        )
        local = np.maximum(local, max_error / 1000)
        prior = np.repeat([1 / len(rise), _FLAT_PRIOR / len(heights)], [len(rise), len(heights)])
        above = np.cumsum(local * width, axis=1) / share
        return cls(np.log(prior), np.log(local), np.log1p(-local), np.sqrt(above))


class Forecast:
    """Each candidate's prospects. `bands` and `even` are labels and errors, as in a `Search`."""

    def __init__(
        self, curves: Curves, bands: Ints, even: Ints, max_error: float, risk: float
    ) -> None:
        labels, errors = bands
        fit = (
            curves.log_prior + errors @ curves.log_wrong.T + (labels - errors) @ curves.log_right.T
        )
        belief = np.exp(fit - fit.max(axis=1, keepdims=True))
        belief /= belief.sum(axis=1, keepdims=True)
        self.root = belief @ curves.root
        self.doubt = np.maximum(belief @ curves.root**2 - self.root**2, 0) + _MISFIT * max_error
        self.even, self.max_error, self.risk = even, max_error, risk

    def chance(self, credit_z: Floats, labels: Floats) -> Floats:
        """Give the chance of passing after more `labels`, from the normal quantile of a credit."""
        lead = 2 * np.sqrt(labels) * (np.sqrt(self.max_error) - self.root)
        z = (credit_z + lead) / np.sqrt(1 + 4 * labels * self.doubt)
        enough = labels + self.even[0] >= np.log(self.risk) / np.log1p(-self.max_error)
        return np.where(enough, ndtr(z), 0.0)
