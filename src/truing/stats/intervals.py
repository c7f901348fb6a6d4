"""Intervals for a rate, from a sample drawn with equal or unequal probabilities."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from truing.errors import InputError
from truing.rates import RateLike, parse_rate
from truing.result import Result
from truing.stats.arrays import HEAVIEST, Bools, Floats, Ints, as_outcomes, as_weights


@dataclass(frozen=True, kw_only=True)
class Rate(Result):
    """A share with its denominator and interval.

    `count` and `total` are rows, whatever their weights. `lower` and `upper` are two-sided and
    `bound` is the one-sided upper limit. With no rows the estimate is None and the limits 0 and 1.
    """

    estimate: float | None
    lower: float
    upper: float
    bound: float
    count: int
    total: int
    unresolved: int = 0
    confidence_level: float = 0.95


class Tally(NamedTuple):
    """All that an interval needs to know of a sample: Σ1, Σw and Σw² over hits and over misses.

    Fields are numbers, or arrays with an element for each group. Tallies of separate samples
    add field by field, so they can be kept in daily summaries.
    """

    hits: Any
    hit_weight: Any
    hit_square: Any
    misses: Any
    miss_weight: Any
    miss_square: Any

    @classmethod
    def of_counts(cls, hits: Any, total: Any) -> Tally:
        """Tally rows of equal weight."""
        return cls(hits, hits, hits, total - hits, total - hits, total - hits)

    @classmethod
    def by_group(cls, group: Ints, groups: int, hit: Bools, weights: Floats | None) -> Tally:
        """Tally each of `groups` groups, numbered from 0. A row of zero weight is absent."""
        cell = 2 * group.astype(np.intp, copy=False) + hit
        if weights is None:
            sums = [np.bincount(cell, minlength=2 * groups)] * 3
        else:
            sums = [np.bincount(cell, w, 2 * groups) for w in (weights > 0, weights, weights**2)]
        return cls(*(each[1::2] for each in sums), *(each[::2] for each in sums))

    def running(self) -> Tally:
        """Accumulate the groups in order."""
        return Tally(*(np.cumsum(field) for field in self))

    def at(self, group: int | Ints) -> Tally:
        """Pick one group, or several."""
        return Tally(*(field[group] for field in self))

    def totals(self) -> tuple[Any, Any, Any]:
        """Give Σ1, Σw and Σw² over hits and misses together."""
        return self[0] + self[3], self[1] + self[4], self[2] + self[5]

    def among(self, totals: Iterable[Any]) -> Tally:
        """Keep the hits, and count all the rest of `totals` as misses."""
        rest = (np.maximum(total - hit, 0) for total, hit in zip(totals, self[:3], strict=True))
        return Tally(*self[:3], *rest)

    def flipped(self) -> Tally:
        """Exchange hits and misses."""
        return Tally(*self[3:], *self[:3])

    def upper(self, tail: float, max_weight: Any = 1.0) -> Floats:
        """Give the limit that the true rate exceeds with probability at most `tail`."""
        from scipy.special import betaincinv  # late, so that loading a policy stays quick

        limit = betaincinv(*self._upper_beta(max_weight), 1 - tail)
        return np.where(self.miss_weight > 0, limit, 1.0)

    def lower(self, tail: float, max_weight: Any = 1.0) -> Floats:
        """Give the limit that the true rate is under with probability at most `tail`."""
        return 1 - self.flipped().upper(tail, max_weight)

    def p_value(self, rate: Any, max_weight: Any = 1.0) -> Floats:
        """Test that the true rate is `rate` or more: a small value shows that it is lower."""
        from scipy.special import betainc

        a, b = self._upper_beta(max_weight)
        return np.where(self.miss_weight > 0, betainc(b, a, 1 - rate), 1.0)

    def _upper_beta(self, max_weight: Any) -> tuple[Floats, Floats]:
        # One more hit, as heavy as any item could be, stands for those the sample missed. With
        # equal weights this is Beta(hits + 1, misses), which gives the Clopper-Pearson limit.
        hit, miss = np.add(self.hit_weight, max_weight), self.miss_weight
        with np.errstate(divide="ignore", invalid="ignore"):
            mean, rest = hit / (hit + miss), miss / (hit + miss)
            spread = (self.hit_square + max_weight**2) * rest**2 + self.miss_square * mean**2
            size = hit * miss / spread
        return mean * size, rest * size

    def rates(
        self, max_weight: Any = 1.0, confidence_level: float = 0.95, unresolved: Tally | None = None
    ) -> list[Rate]:
        """Give each group's rate. `max_weight` is the most that any item in it could weigh.

        The interval holds however the `unresolved` rows turn out.
        """
        risk, extra, worst, best = 1 - confidence_level, (0, 0, 0), self, self
        if unresolved is not None:
            extra = unresolved.totals()
            worst = Tally._make(map(np.add, self, (*extra, 0, 0, 0)))
            best = Tally._make(map(np.add, self, (0, 0, 0, *extra)))
        columns = (
            self.hit_weight,
            self.hit_weight + self.miss_weight,
            best.lower(risk / 2, max_weight),
            worst.upper(risk / 2, max_weight),
            worst.upper(risk, max_weight),
            self.hits,
            self.hits + self.misses,
            extra[0] + 0 * self.hits,
        )
        return [
            Rate(
                estimate=hit / weight if weight else None,
                lower=lower,
                upper=upper,
                bound=bound,
                count=round(count),
                total=round(total),
                unresolved=round(waiting),
                confidence_level=confidence_level,
            )
            for hit, weight, lower, upper, bound, count, total, waiting in zip(
                *(np.atleast_1d(column).tolist() for column in columns), strict=True
            )
        ]

    def rate(self, max_weight: float = 1.0, confidence_level: float = 0.95) -> Rate:
        """Give the rate of a tally of one group."""
        return self.rates(max_weight, confidence_level)[0]


def proportion(count: int, total: int, confidence_level: float = 0.95) -> Rate:
    """Give `count` of `total` with its exact interval (Clopper and Pearson, 1934).

    >>> rate = proportion(48, 50)
    >>> round(rate.lower, 3), round(rate.upper, 3)
    (0.863, 0.995)
    """
    return Tally.of_counts(count, total).rate(1.0, confidence_level)


def heaviest(weights: Floats | None, max_weight: float | None) -> float:
    """Give the most that an item could weigh: as stated, or else the most that one does."""
    if max_weight is not None and not (isinstance(max_weight, Real) and 0 < max_weight < HEAVIEST):
        raise InputError(f"max_weight is {max_weight!r}, but must be a positive number.")
    seen = 1.0 if weights is None else float(np.fmax.reduce(weights, initial=0.0))
    return max(seen, max_weight or 0.0) or 1.0


def error_rate(
    wrong: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    max_weight: float | None = None,
    pending: ArrayLike | None = None,
    confidence_level: RateLike = 0.95,
) -> Rate:
    """Estimate how often something is wrong, from a random sample of a size fixed beforehand.

    Exact with equal weights, and approximate otherwise.

    Parameters
    ----------
    wrong
        1 or 0 for each item; NaN for an item that was not drawn.
    weights
        Relative sampling weights, such as 1 / inclusion probability.
    max_weight
        The most that any item in scope could weigh, drawn or not.
    pending
        True for items that were drawn but have no settled label. They may be the hard ones, so they
        count as wrong for the upper limits and as right for the lower.
    confidence_level
        How sure each interval is, such as 0.95 or "95%".

    Returns
    -------
    Rate
        The estimate, its two-sided interval, and the one-sided upper limit `bound`.

    Raises
    ------
    InputError
        If the arrays differ in length, or a value is out of range.

    Examples
    --------
    >>> round(error_rate([0] * 300).bound, 4)
    0.0099
    """
    level = parse_rate(confidence_level, "confidence_level")
    outcome = as_outcomes(wrong, "wrong")
    known = ~np.isnan(outcome)
    open_ = np.zeros_like(known)
    if pending is not None:
        open_ = (as_outcomes(pending, "pending", like=outcome) == 1) & ~known
    weight = as_weights(weights, needed=known | open_)
    drawn = known | open_
    tally = Tally.by_group(
        open_[drawn].astype(np.intp),
        2,
        outcome[drawn] == 1,
        None if weight is None else weight[drawn],
    )
    return with_unresolved(tally.at(0), tally.at(1), heaviest(weight, max_weight), level)


def with_unresolved(
    settled: Tally, unresolved: Tally, max_weight: float = 1.0, confidence_level: float = 0.95
) -> Rate:
    """Give the settled rows' rate, in an interval that holds however the unresolved turn out."""
    return settled.rates(max_weight, confidence_level, unresolved)[0]
