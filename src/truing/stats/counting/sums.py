"""The sums behind a count and its interval, for each group. Batches merge.

With labels, the count is the sum of the forecasts f plus the sum of (y - f) / π over the drawn
items: a difference estimator, unbiased whatever the model. Its limits come from a Pearson III
curve with the residuals' variance and skew, after adding one phantom item for what the sample
may have missed. Without labels, the same curve describes the sum of independent outcomes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri

from truing.stats.arrays import Floats, Ints
from truing.stats.counting.design import Design, ItemBatch


class Sums(NamedTuple):
    """Fields hold an element for each group, or a row for each limit and a column for each group.

    The second row describes minus the count, so that one formula gives both limits.
    """

    estimate: Floats
    modelled: Floats
    """The sum of the forecasts alone."""
    centre: Floats
    """The estimate if every unsettled item goes this limit's way."""
    variance: Floats
    third: Floats
    """The third central moment."""
    proved: Floats
    """What the count cannot exceed, even if every unlabelled item goes this limit's way."""
    cubes: Floats
    """Σπg³, where g is how far one undrawn item could have moved the estimate."""
    largest: Floats
    """The largest g. It is the one field that merges by maximum."""

    @classmethod
    def join(cls, parts: Sequence[Sums]) -> Sums:
        """Put the groups of several batches side by side."""
        return cls(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))

    def merge(self, other: Sums) -> Sums:
        """Join two sets of items that are in the same groups."""
        return Sums(*_merged(self, other))

    def regroup(self, adder: Adder) -> Sums:
        """Merge the groups that share a number."""
        return Sums._make([*map(adder.sum, self[:-1]), adder.most(self.largest)])

    def limits(
        self, confidence_level: float, *, audited: bool, whole: bool
    ) -> tuple[Floats, Floats, Floats]:
        """Give the estimates, lower limits and upper limits, of counts that may be `whole`."""
        tail = (1 - confidence_level) / 2
        # Items whose chances add up to -log(tail) could all have been missed. Hölder's inequality
        # bounds their mean effect, so a lone huge amount does not pass for a crowd of them.
        phantom = np.minimum(self.largest, np.cbrt(self.cubes / -np.log(tail)))
        variance, third = self.variance + phantom**2, self.third + 2 * phantom**3
        margin = _pearson(1 - tail, variance, third)
        if audited:
            # A sample that runs low also understates its own variance. Allowing for that (Hall,
            # 1992) and for the phantom gives the exact Poisson limit when no surprise was seen.
            margin += (np.maximum(third, 0) / 4 + phantom**3 / 2) / np.maximum(variance, 1e-200)
        reach = self.centre + np.maximum(margin, 0)
        estimate = np.clip(self.estimate, -self.proved[1], self.proved[0])
        # An estimate beyond what is proved shows an unlucky draw; the width is kept.
        reach += np.maximum(np.array([estimate - self.estimate, self.estimate - estimate]), 0)
        if whole and not audited:  # the curve's mass between 0.5 and 1 belongs to a count of 1
            reach = np.maximum(reach, np.rint(reach))
        upper, minus_lower = np.minimum(reach, self.proved)
        return estimate + 0.0, 0.0 - minus_lower, upper


def _merged(first: Sequence[Floats], second: Sequence[Floats]) -> list[Floats]:
    """Add field to field, but take the larger in the last."""
    return [*map(np.add, first[:-1], second[:-1]), np.maximum(first[-1], second[-1])]


def _pearson(level: float, variance: Floats, third: Floats) -> Floats:
    """Give a quantile of the shifted gamma distribution with mean 0 and these moments."""
    skew = np.divide(third, variance**1.5, out=np.zeros_like(third), where=variance > 1e-100)
    normal = np.abs(skew) < 1e-3
    skew = np.where(normal, 1, skew)
    shape = 4 / skew**2
    bent = (gammaincinv(shape, np.where(skew > 0, level, 1 - level)) - shape) * skew / 2
    return np.asarray(np.sqrt(variance) * np.where(normal, ndtri(level), bent))


class Adder(NamedTuple):
    """Sums and maxima along the last axis, for groups numbered from 0."""

    group: Ints
    groups: int
    times: Floats | None = None
    """How many items each row stands for, if that is not one."""

    @classmethod
    def whole(cls, rows: int, times: Floats | None = None) -> Adder:
        """Put every row in one group."""
        return cls(np.broadcast_to(np.intp(0), rows), 1, times)

    def of(self, rows: Ints) -> Adder:
        """Add up only these rows."""
        times = None if self.times is None else self.times[rows]
        return Adder(self.group[rows], self.groups, times)

    def sum(self, values: Any) -> Floats:
        """Give each group's sum of one number for all rows, of a column, or of several."""
        if self.times is not None:
            values = values * self.times
        if not isinstance(values, np.ndarray):
            values = np.broadcast_to(values, self.group.shape)
        if self.groups == 1:
            return np.asarray(values.sum(axis=-1, dtype=np.float64, keepdims=True))
        if values.ndim == 2:
            return np.array([np.bincount(self.group, row, self.groups) for row in values], float)
        return np.bincount(self.group, values, self.groups).astype(np.float64, copy=False)

    def most(self, values: Floats) -> Floats:
        """Give each group's maximum, or 0 if that is more."""
        if self.groups == 1:
            return np.asarray(values.max(axis=-1, initial=0, keepdims=True))
        most = np.zeros((len(values), self.groups))
        for into, row in zip(most, values, strict=True):
            np.maximum.at(into, self.group, row)
        return most


class Terms:
    """What each item of a batch adds to a count, or to a total of `amount`.

    With a `design`, the items' probabilities are to be its guesses.
    """

    def __init__(
        self, items: ItemBatch, design: Design | None, amount: Floats | None = None
    ) -> None:
        self.items, self.design = items, design
        self.amount = np.broadcast_to(1.0, len(items)) if amount is None else amount
        # The most that an item can add to the count, and to minus the count.
        self.ends = (
            np.broadcast_to([[1.0], [0.0]], (2, len(items)))
            if amount is None
            else np.maximum([amount, -amount], 0)
        )
        chance = items.probability
        if design is None:
            chance = np.fmax(chance, 0)
        else:
            self.weights = design.weigh(items)
            if design.sample_only:  # a guess helps only if it can be summed over the whole pool
                chance = np.zeros(len(items))
        self.guess = chance if amount is None else chance * amount

    def sums(self, adder: Adder) -> Sums:
        """Add the terms up for each group."""
        return self._forecast(adder) if self.design is None else self._audited(adder)

    def _forecast(self, adder: Adder) -> Sums:
        estimate, nothing = adder.sum(self.guess), np.zeros((2, adder.groups))
        refused = np.flatnonzero(np.isnan(self.items.probability))
        variance = self.guess * (self.amount - self.guess)
        return Sums(
            estimate=estimate,
            modelled=estimate,
            centre=_with_negatives(estimate) + adder.of(refused).sum(self.ends[:, refused]),
            variance=nothing + adder.sum(variance),
            third=_with_negatives(adder.sum(variance * (self.amount - 2 * self.guess))),
            proved=adder.sum(self.ends),
            cubes=nothing,
            largest=nothing,
        )

    def _audited(self, adder: Adder) -> Sums:
        assert self.design is not None
        rows = self.items.drawn
        drawn, weight, guess = adder.of(rows), self.weights[rows], adder.sum(self.guess)
        values, residuals = self._residuals()
        settled = np.where(np.isnan(self.items.labels), 0, residuals[0])
        squares = residuals**2 * weight * (weight - 1)
        proved = adder.sum(self.ends) - drawn.sum(self.ends[:, rows] - values)
        effects = self._effects()
        cubes = adder.sum(effects * effects * effects / self.weights)
        if self.design.sample_only:
            proved[0] = cubes[:] = np.inf
            proved[1, adder.sum(self.ends[1]) > 0] = np.inf
        return Sums(
            estimate=guess + drawn.sum(settled * weight),
            modelled=guess,
            centre=_with_negatives(guess) + drawn.sum(residuals * weight),
            variance=drawn.sum(squares),
            third=drawn.sum(squares * residuals * (2 * weight - 1)),
            proved=proved,
            cubes=cubes,
            largest=adder.most(effects),
        )

    def _residuals(self) -> tuple[Floats, Floats]:
        """Give what drawn items add, the unsettled at their worst, and that less the guess."""
        rows, labels = self.items.drawn, self.items.labels
        values = np.where(
            np.isnan(labels), self.ends[:, rows], _with_negatives(labels * self.amount[rows])
        )
        return values, values - _with_negatives(self.guess[rows])

    def _effects(self) -> Floats:
        """Give how far each undrawn item could have moved the estimate, had it been drawn."""
        assert self.design is not None
        if self.design.sample_only:
            return np.asarray(self.ends * self.design.heaviest)
        lever = np.sqrt(self.weights * (self.weights - 1))
        lever[self.items.drawn] = 0
        effects = self.ends - _with_negatives(self.guess)
        effects *= lever
        return np.asarray(effects)

    def links(self) -> Floats:
        """Give the columns which, summed over each cluster, `Clusters.of` reads."""
        if self.design is None:
            return np.sqrt(self.guess * (self.amount - self.guess))[None]
        rows, links = self.items.drawn, np.zeros((7, len(self.items)))
        weight = self.weights[rows]
        links[:2, rows] = self._residuals()[1] * np.sqrt(weight * (weight - 1))
        links[2:4], links[4], links[5], links[6, rows] = self._effects(), 1 / self.weights, 1, 1
        return links


def _with_negatives(values: Floats) -> Floats:
    return np.array([values, -values])


class Clusters(NamedTuple):
    """Sums over whole clusters, for each group. Those of different clusters merge."""

    variance: Floats
    cubes: Floats
    drawn: Floats
    drawn_pairs: Floats
    """Ordered pairs of drawn items in one cluster, an item with itself included."""
    pairs: Floats
    """The same, but only the first of a pair need be drawn."""
    largest: Floats

    @classmethod
    def of(cls, links: Floats, adder: Adder) -> Clusters:
        """Read `Terms.links` summed over each cluster's items, with the clusters in groups."""
        if len(links) == 1:
            two, one = np.zeros((2, adder.groups)), np.zeros(adder.groups)
            return cls(two + adder.sum(links[0] ** 2), two, one, one, one, two)
        effects, (chances, size, drawn) = links[2:4], links[4:]
        return cls(
            adder.sum(links[:2] ** 2),
            adder.sum(effects * effects * effects * (chances / size)),
            adder.sum(drawn),
            adder.sum(drawn * drawn),
            adder.sum(drawn * size),
            adder.most(effects),
        )

    def merge(self, other: Clusters) -> Clusters:
        """Join the sums of two separate sets of clusters."""
        return Clusters(*_merged(self, other))

    @property
    def drawn_together(self) -> float:
        """How many drawn items share a drawn item's cluster on average, itself included."""
        return max(1.0, float(self.drawn_pairs.sum() / max(self.drawn.sum(), 1)))

    def widen(self, sums: Sums) -> Sums:
        """Let the items of a cluster move together. It never narrows an interval."""
        variance = np.maximum(sums.variance, self.variance)
        growth = np.divide(variance, sums.variance, out=variance * 0, where=sums.variance > 0)
        # A whole cluster can be missed only so far as its items are drawn, or left, together.
        together = self.drawn_pairs.sum() / max(self.pairs.sum(), 1)
        return sums._replace(
            variance=variance,
            third=sums.third * growth**2,
            cubes=np.maximum(sums.cubes, self.cubes * together**2),
            largest=np.maximum(sums.largest, self.largest * together),
        )
