"""Guessing, from the labels so far, what another round of them would certify.

The guesses steer the search and are no part of its guarantee. They come from a posterior over
smooth error curves, which lets a few errors among doubtful items speak for the confident ones.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtr, ndtri

from truing.stats.arrays import Floats, Ints

_STEEPNESS = (0.4, 0.8, 1.3, 2.0, 3.2)
_KNEES = np.linspace(-2.6, 2.6, 27)
_FLOORS = (0.0, 0.15, 0.4, 0.8)
"""Error rates that remain at the highest scores, as shares of the tolerance."""
_PRIOR = np.array([1.0, 0.3, 0.2])
"""The odds on slopes, steps and flat lines."""
_MISFIT = 0.006
"""Doubt that no number of labels removes, since no real curve is quite like these."""


def _grid(*axes: ArrayLike) -> list[Floats]:
    return [each.reshape(-1, 1) for each in np.meshgrid(*map(np.asarray, axes))]


@dataclass(frozen=True, eq=False)
class Curves:
    """Error curves over the ranks of the scores: a row for each curve, a column for each band."""

    log_prior: Floats
    log_wrong: Floats
    log_right: Floats
    root: Floats
    """The square root of the error rate above each candidate, on which scale noise is even."""

    @classmethod
    def over(cls, share: Floats, max_error: float, size: Floats | None = None) -> Self:
        """Lay slopes and steps that cross the tolerance anywhere, and flat lines at any height.

        With the `size` of a document above each candidate, the curves are of its fields, and `root`
        is of documents.
        """
        if size is not None:
            max_error /= float(size.mean())
        width = np.diff(share, prepend=0.0)
        rank = ndtri((share - width / 2) / share[-1])
        ceiling = 0.6 + 0.4 * max_error
        slope, knee, floor = _grid(_STEEPNESS, _KNEES, _FLOORS)
        rise = expit(logit(min(2 * max_error / ceiling, 0.8)) + slope * (rank - knee))
        slopes = floor * max_error * (1 - rise) + ceiling * rise
        height, knee, floor = _grid(
            np.geomspace(min(2 * max_error, ceiling), ceiling, 5), _KNEES, _FLOORS[::2]
        )
        steps = np.where(rank > knee, height, floor * max_error)
        flats = np.outer(np.geomspace(max_error / 10, ceiling, 30), np.ones_like(share))
        local = np.maximum(np.vstack([slopes, steps, flats]), max_error / 1000)
        sizes = np.array([len(slopes), len(steps), len(flats)])
        prior = np.repeat(_PRIOR / sizes, sizes)
        above = np.cumsum(local * width, axis=1) / share
        if size is not None:
            above = 1 - (1 - above) ** size
        return cls(np.log(prior), np.log(local), np.log1p(-local), np.sqrt(above))


class Prospects:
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
