"""Sums over audits, and the rate that follows from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from truing.stats.intervals import Rate, Tally

UNKNOWN = Rate(estimate=None, lower=0.0, upper=1.0, bound=1.0, count=0, total=0)
_FEW = 0.01
"""Beside matured items, up to this share may be unmeasured and still leave an estimate."""


def full_count(count: int, total: int) -> Rate:
    """Give a share that is counted and not sampled, so that its limits are the share itself."""
    if not total:
        return UNKNOWN
    share = count / total
    return Rate(estimate=share, lower=share, upper=share, bound=share, count=count, total=total)


def with_shared_mistakes(error: Rate, shared_mistakes: float) -> Rate:
    """Raise the upper limits of an error rate, for the model's mistakes that reviewers repeat.

    Audits see only the other mistakes. The limits then hold if reviewers repeat any share up to
    `shared_mistakes`. The estimate stays what the audits found, and a full count stays as it is.
    """
    if error.lower == error.upper:
        return error
    seen = 1 - shared_mistakes
    return replace(error, upper=min(error.upper / seen, 1.0), bound=min(error.bound / seen, 1.0))


class WeightSums(NamedTuple):
    """Some audits: how many there are, and the sums of their weights and squared weights."""

    audits: float = 0.0
    weight: float = 0.0
    squared: float = 0.0

    def plus(self, other: WeightSums) -> WeightSums:
        """Add some more audits."""
        return WeightSums(
            self.audits + other.audits, self.weight + other.weight, self.squared + other.squared
        )

    def minus(self, other: WeightSums) -> WeightSums:
        """Take away some of the audits."""
        if self.audits == other.audits:  # with no audit left, any weight is only rounding
            return _NO_AUDITS
        return WeightSums(
            self.audits - other.audits, self.weight - other.weight, self.squared - other.squared
        )


_NO_AUDITS = WeightSums()


@dataclass(slots=True)
class AuditTotals:
    """The audits behind one rate. A hit is one that the rate counts, such as a wrong answer."""

    hits: WeightSums = _NO_AUDITS
    misses: WeightSums = _NO_AUDITS
    unresolved: WeightSums = _NO_AUDITS
    overdue: WeightSums = _NO_AUDITS
    """Those of the unresolved that somebody has seen, and that are over a week old."""
    min_inclusion: float = 1.0
    """The lowest chance that any of the items had of being drawn."""
    known: int = 0
    items: int = 0
    """How many hits are known, audited or not, and among how many items."""
    rest: AuditTotals | None = None
    """Where items have matured, the totals of those that have not. Only they are estimated."""
    clusters: dict[int, AuditTotals] = field(default_factory=dict)
    """The part of these audits that is in each cluster."""

    @property
    def settled_weight(self) -> float:
        """The number of items that the settled audits stand for."""
        return self.hits.weight + self.misses.weight

    @property
    def matured(self) -> int:
        """The number of items that are counted in full."""
        return self.items - self.rest.items if self.rest else 0

    @property
    def likely_hits(self) -> float:
        """The hits among the matured items, and those that the others' audits stand for."""
        rest = self.rest or self
        return self.known - rest.known + rest.hits.weight

    @property
    def floor(self) -> float:
        """The share of the items that are known hits, if the audits did not find them all."""
        return self.known / self.items if self.known > self.hits.audits else 0.0

    def add(self, result: str, audits: WeightSums) -> None:
        """Add some audits that had one result, of which a wrong answer is the hit."""
        if result == "wrong":
            self.hits = self.hits.plus(audits)
        elif result == "right":
            self.misses = self.misses.plus(audits)
        else:
            self.unresolved = self.unresolved.plus(audits)
            if result == "overdue":
                self.overdue = self.overdue.plus(audits)

    def remove(self, part: AuditTotals) -> None:
        """Take away some of its audits."""
        self.hits = self.hits.minus(part.hits)
        self.misses = self.misses.minus(part.misses)
        self.unresolved = self.unresolved.minus(part.unresolved)
        self.overdue = self.overdue.minus(part.overdue)
        self.known, self.items = self.known - part.known, self.items - part.items
        for cluster, own in part.clusters.items():
            self.clusters[cluster].remove(own)
        if self.rest and part.rest:
            self.rest.remove(part.rest)

    def rate(self, confidence_level: float = 0.95) -> Rate:
        """Estimate the share of hits. It is unknown if some items could never have been drawn.

        Overdue audits count as hits in the estimate, and no figure is under the floor.
        """
        if self.rest and self.matured:
            return self._with_matured(self.rest, self.rest.rate(confidence_level))
        if not self._is_sampled:
            return self._with_known(UNKNOWN)
        settled, waiting = self._tallies()
        unresolved = waiting if any(waiting) else None
        (rate,) = settled.rates(1 / self.min_inclusion, confidence_level, unresolved)
        return self._with_known(rate)

    def with_margin(self, rate: Rate, shared_mistakes: float) -> Rate:
        """Allow for shared mistakes in its `rate`. Matured items rest on no reviewer."""
        if not (self.rest and self.matured):
            return with_shared_mistakes(rate, shared_mistakes)
        counted = self.most_matured_hits(self.rest) / self.items
        most = counted + self.rest.items / self.items
        upper, bound = (
            max(limit, min(counted + (limit - counted) / (1 - shared_mistakes), most))
            for limit in (rate.upper, rate.bound)
        )
        return rate if rate.lower == rate.upper else replace(rate, upper=upper, bound=bound)

    def if_upheld(self, disputed_weight: float) -> float | None:
        """Estimate the share with some of the unresolved audits counted as hits."""
        rest = self.rest or self
        weight = min(disputed_weight, rest.unresolved.weight)
        if not (weight and rest.min_inclusion):
            return None
        upheld = max((rest.hits.weight + weight) / (rest.settled_weight + weight), rest.floor)
        return (self.known - rest.known + upheld * rest.items) / self.items

    @staticmethod
    def rates(totals: Sequence[AuditTotals]) -> list[Rate]:
        """Give the `rate` of each. The plain ones are worked out together, as arrays."""
        alike = {
            at: each
            for at, each in enumerate(totals)
            if each._is_sampled and not each.clusters and not each.matured
        }
        found = {}
        if alike:
            tallies = np.array([each._tallies() for each in alike.values()], dtype=float)
            settled, waiting = (Tally(*fields) for fields in tallies.transpose(1, 2, 0))
            heaviest = np.array([1 / each.min_inclusion for each in alike.values()])
            found = dict(zip(alike, settled.rates(heaviest, unresolved=waiting), strict=True))
        return [
            each._with_known(found[at]) if at in found else each.rate()
            for at, each in enumerate(totals)
        ]

    @property
    def _is_sampled(self) -> bool:
        unaudited = self.hits == self.misses == self.unresolved == _NO_AUDITS
        return bool(self.min_inclusion) and not unaudited

    def most_matured_hits(self, rest: AuditTotals) -> float:
        """Count the matured items that are hits, or whose audits are still unresolved."""
        waiting = self.unresolved.audits - rest.unresolved.audits
        return min(self.known - rest.known + waiting, self.matured)

    def _with_matured(self, rest: AuditTotals, sampled: Rate) -> Rate:
        """Add the matured items, each for itself alone, to the rate of the `rest`."""
        hits, most = self.known - rest.known, self.most_matured_hits(rest)
        lower = (hits + max(sampled.lower * rest.items, rest.known)) / self.items
        upper, bound = (
            max((most + limit * rest.items) / self.items, lower)
            for limit in (sampled.upper, sampled.bound)
        )
        hits = round(min(hits + self.overdue.audits - rest.overdue.audits, most))
        estimate = None
        if sampled.estimate is not None:
            estimate = (hits + sampled.estimate * rest.items) / self.items
        elif rest.items - rest.known <= _FEW * self.items:
            estimate = hits / self.matured
        return Rate(
            estimate=None if estimate is None else min(max(estimate, lower), upper),
            lower=lower,
            upper=upper,
            bound=bound,
            count=hits + sampled.count,
            total=self.matured + sampled.total,
            unresolved=round(self.unresolved.audits),
        )

    def _with_known(self, rate: Rate) -> Rate:
        """Bring the overdue audits and the floor into the rate of the audits."""
        if self.overdue.audits and self._is_sampled:
            hits = self.hits.plus(self.overdue)
            rate = replace(
                rate,
                estimate=hits.weight / (hits.weight + self.misses.weight),
                count=round(hits.audits),
                total=round(hits.audits + self.misses.audits),
            )
        return _at_least(rate, self.floor) if self.floor > rate.lower else rate

    def _tallies(self) -> tuple[Tally, Tally]:
        """Tally the settled audits and the unresolved ones, adding up each cluster's first."""
        settled, waiting = Tally(*self.hits, *self.misses), Tally(*self.unresolved, *_NO_AUDITS)
        related = [
            each
            for each in self.clusters.values()
            if each.hits.audits + each.misses.audits + each.unresolved.audits > 1
        ]
        if not related:
            return settled, waiting
        return (
            settled._replace(
                hit_square=_squares(self.hits, [each.hits for each in related]),
                miss_square=_squares(self.misses, [each.misses for each in related]),
                cross=sum(each.hits.weight * each.misses.weight for each in related),
                largest=max(each.hits.audits + each.misses.audits for each in related),
            ),
            waiting._replace(
                hit_square=_squares(self.unresolved, [each.unresolved for each in related]),
                largest=max(each.unresolved.audits for each in related),
            ),
        )


def _squares(whole: WeightSums, clusters: list[WeightSums]) -> float:
    """Sum the squared weights, with each cluster's weight squared as one."""
    return whole.squared + sum(each.weight**2 - each.squared for each in clusters)


def _at_least(rate: Rate, floor: float) -> Rate:
    """Lift a rate to what is known. Its upper limits keep their distance from the estimate."""
    lift = 0.0 if rate.estimate is None else max(floor - rate.estimate, 0.0)
    return replace(
        rate,
        estimate=None if rate.estimate is None else max(rate.estimate, floor),
        lower=floor,
        upper=min(rate.upper + lift, 1.0),
        bound=min(rate.bound + lift, 1.0),
    )
