"""How much more often people agree with a model when they can see its answer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from truing.result import Result
from truing.stats.arrays import Floats
from truing.stats.intervals import Rate, Tally


@dataclass(frozen=True, kw_only=True)
class Anchoring(Result):
    """Agreement with the model when `shown` its answer, less agreement when `blind`.

    Both rates are weighted to the same mix of strata. With no stratum that has answers of both
    kinds, the estimate is None and `reason` says so.
    """

    estimate: float | None
    lower: float
    upper: float
    shown: Rate
    blind: Rate
    reason: str | None = None


def anchoring(agreed: ArrayLike, answers: ArrayLike, confidence_level: float = 0.95) -> Anchoring:
    """Compare agreement within strata of like items, such as bands of the model's score.

    `agreed` and `answers` are counts, with a row for each stratum and two columns: shown, blind.
    Strata get Mantel and Haenszel's weights, and the interval combines the two rates' own
    (Zou and Donner, 2008), so it keeps its width when everyone agrees. It is approximate, and
    assumes that within a stratum chance alone decides who sees the answer.

    >>> round(anchoring([[90, 16], [50, 8]], [[100, 20], [100, 20]]).estimate, 3)
    0.1
    """
    hits, sizes = (np.asarray(counts, dtype=float).reshape(-1, 2) for counts in (agreed, answers))
    both = (sizes > 0).all(axis=1)
    hits, sizes = hits[both], sizes[both]
    strata = sizes.prod(axis=1) / sizes.sum(axis=1)
    shown, blind = (
        _weighted(hits[:, arm], sizes[:, arm], strata, confidence_level) for arm in (0, 1)
    )
    if shown.estimate is None or blind.estimate is None:
        reason = "No like items have been answered both with the suggestion and without it."
        return Anchoring(estimate=None, lower=-1, upper=1, shown=shown, blind=blind, reason=reason)
    gap = shown.estimate - blind.estimate
    return Anchoring(
        estimate=gap,
        lower=gap - float(np.hypot(shown.estimate - shown.lower, blind.upper - blind.estimate)),
        upper=gap + float(np.hypot(shown.upper - shown.estimate, blind.estimate - blind.lower)),
        shown=shown,
        blind=blind,
    )


def _weighted(hits: Floats, sizes: Floats, strata: Floats, confidence_level: float) -> Rate:
    each = strata / sizes
    sums = (float(rows @ each**power) for rows in (hits, sizes - hits) for power in (0, 1, 2))
    return Tally(*sums).rate(each.max() if len(each) else 1.0, confidence_level)
