"""Intervals for a rate, from a sample drawn with equal or unequal probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from truing.errors import InputError
from truing.rates import RateLike, parse_rate
from truing.result import Result
from truing.stats.arrays import HEAVIEST, Bools, Floats, Ints, as_outcomes, as_weights
from truing.stats.clusters import Cells, as_clusters, related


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

    @property
    def is_open(self) -> bool:
        """Whether so many rows are unresolved that only the interval should be shown.

        Errors wait longest for their label, so a few could more than double the estimate.
        """
        return self.unresolved > min(self.total / 10, self.count, self.total - self.count)


class Tally(NamedTuple):
    """All that an interval needs to know of a sample: Σ1, Σw and Σw² over hits and over misses.

    Fields are numbers, or arrays with an element for each group. Tallies of separate samples
    add field by field, so they can be kept in daily summaries.

    Where rows are related, each cluster's hits and misses are added up before they are squared.
    Such tallies do not add, since one cluster may have rows in both.
    """

    hits: Any
    hit_weight: Any
    hit_square: Any
    misses: Any
    miss_weight: Any
    miss_square: Any
    cross: Any = 0
    """The sum over clusters of the weight of the hits times that of the misses."""
    largest: Any = 0
    """The rows in the largest cluster, or 0 if the rows were not tallied by cluster."""

    @classmethod
    def of_counts(cls, hits: Any, total: Any) -> Tally:
        """Tally rows of equal weight."""
        return cls(hits, hits, hits, total - hits, total - hits, total - hits)

    @classmethod
    def by_group(
        cls,
        group: Ints,
        groups: int,
        hit: Bools,
        weights: Floats | None,
        cluster: Ints | None = None,
    ) -> Tally:
        """Tally each of `groups` groups, numbered from 0. A row of zero weight is absent."""
        cell = 2 * group.astype(np.intp, copy=False) + hit
        if weights is None:
            sums = [np.bincount(cell, minlength=2 * groups)] * 3
        else:
            sums = [np.bincount(cell, w, 2 * groups) for w in (weights > 0, weights, weights**2)]
        tally = cls(*(each[1::2] for each in sums), *(each[::2] for each in sums))
        if cluster is None:
            return tally
        cells = Cells.of(cluster, group, groups)
        if weights is None:
            rows, hits = cells.sums(), cells.sums(hit)
            misses = rows - hits
        else:
            rows, hits, misses = map(cells.sums, (weights > 0, hit * weights, ~hit * weights))
        return tally._replace(
            hit_square=cells.in_groups(hits**2),
            miss_square=cells.in_groups(misses**2),
            cross=cells.in_groups(hits * misses),
            largest=cells.most(rows),
        )

    def running(self) -> Tally:
        """Accumulate the groups of unrelated rows in order."""
        return Tally(*(np.cumsum(field) for field in self[:6]))

    def at(self, group: int | slice | Ints) -> Tally:
        """Pick one group, or several."""
        return Tally(*(field[group] if np.ndim(field) else field for field in self))

    def totals(self) -> tuple[Any, Any, Any]:
        """Give Σ1, Σw and Σw² over hits and misses together."""
        return self[0] + self[3], self[1] + self[4], self[2] + self[5] + 2 * self.cross

    def among(self, whole: Tally) -> Tally:
        """Keep the hits, and count all the other rows of `whole` as misses."""
        pairs = zip(whole.totals(), self[:3], strict=True)
        count, weight, square = (np.maximum(total - hit, 0) for total, hit in pairs)
        return Tally(
            self.hits,
            self.hit_weight,
            self.hit_square,
            count,
            weight,
            square,
            largest=whole.largest,
        )

    def flipped(self) -> Tally:
        """Exchange hits and misses."""
        return Tally(*self[3:6], *self[:3], self.cross, self.largest)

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

    def spread(self, rate: Any) -> Any:
        """Give the sum over clusters of the squared excess of their hits over `rate`.

        At the estimate, its root over the total weight is the cluster-robust standard error.
        """
        apart = self.hit_square * (1 - rate) ** 2 + self.miss_square * rate**2
        return np.maximum(apart - 2 * rate * (1 - rate) * self.cross, 0)

    def _upper_beta(self, max_weight: Any) -> tuple[Floats, Floats]:
        # One more hit, as heavy as any item could be, stands for those the sample missed. With
        # equal weights this is Beta(hits + 1, misses), which gives the Clopper-Pearson limit.
        # Where rows are related, what the sample missed may be a whole cluster of hits.
        unseen = max_weight * np.maximum(self.largest, 1)
        hit, miss = self.hit_weight + unseen, self.miss_weight
        with np.errstate(divide="ignore", invalid="ignore"):
            mean, rest = hit / (hit + miss), miss / (hit + miss)
            spread = (self.hit_square + unseen**2) * rest**2 + self.miss_square * mean**2
            if np.ndim(self.cross) or self.cross:
                spread = spread - 2 * mean * rest * self.cross
            size = hit * miss / spread
        return mean * size, rest * size

    def _with_hits(self, more: Tally) -> Tally:
        """Add all the rows of another tally as hits."""
        count, weight, square = more.totals()
        largest = np.maximum(self.largest, more.largest)
        if largest.any():
            # They may share clusters with these rows. That adds no more to the spread than it
            # would if the two moved together perfectly (the Cauchy-Schwarz inequality).
            with np.errstate(divide="ignore", invalid="ignore"):
                rest = np.divide(self.miss_weight, self.hit_weight + self.miss_weight + weight)
                square = square + 2 * np.sqrt(square * self.spread(1 - rest)) / rest
        return self._replace(
            hits=self.hits + count,
            hit_weight=self.hit_weight + weight,
            hit_square=self.hit_square + square,
            largest=largest,
        )

    def rates(
        self, max_weight: Any = 1.0, confidence_level: float = 0.95, unresolved: Tally | None = None
    ) -> list[Rate]:
        """Give each group's rate. `max_weight` is the most that any item in it could weigh.

        The interval holds however the `unresolved` rows turn out.
        """
        risk, extra, worst, best = 1 - confidence_level, (0, 0, 0), self, self
        if unresolved is not None:
            extra = unresolved.totals()
            worst = self._with_hits(unresolved)
            best = self.flipped()._with_hits(unresolved).flipped()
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
    cluster: ArrayLike | None = None,
    confidence_level: RateLike = 0.95,
) -> Rate:
    """Estimate how often something is wrong, from a random sample of a size fixed beforehand.

    Exact for unrelated items of equal weight, and approximate otherwise.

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
    cluster
        Items that share a value, such as the fields of one document, may be wrong together. An
        item with None or NaN is on its own.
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
        None if cluster is None else related(as_clusters(cluster, len(outcome)), drawn),
    )
    return with_unresolved(tally.at(0), tally.at(1), heaviest(weight, max_weight), level)


def with_unresolved(
    settled: Tally, unresolved: Tally, max_weight: float = 1.0, confidence_level: float = 0.95
) -> Rate:
    """Give the settled rows' rate, in an interval that holds however the unresolved turn out."""
    return settled.rates(max_weight, confidence_level, unresolved)[0]


def divergence(seen: Floats, usual: Floats) -> Floats:
    """Say how far each share is from its usual one, by Kullback and Leibler's measure.

    Chance gives a share that far out in n draws with a probability of exp(-n × this) at most.
    """
    from scipy.special import rel_entr  # late, so that loading a policy stays quick

    return np.asarray(rel_entr(seen, usual) + rel_entr(1 - seen, 1 - usual))
