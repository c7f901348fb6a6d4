"""Sums over audits, and the rate that follows from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from truing.stats.intervals import Rate, Tally

UNKNOWN = Rate(estimate=None, lower=0.0, upper=1.0, bound=1.0, count=0, total=0)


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
    complete: bool = False
    """Whether the items have all matured, so that the known hits are all that there are."""
    clusters: dict[int, AuditTotals] = field(default_factory=dict)
    """The part of these audits that is in each cluster."""

    @property
    def settled_weight(self) -> float:
        """The number of items that the settled audits stand for."""
        return self.hits.weight + self.misses.weight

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

    def rate(self, confidence_level: float = 0.95) -> Rate:
        """Estimate the share of hits. It is unknown if some items could never have been drawn.

        Overdue audits count as hits in the estimate, and no figure is under the floor.
        """
        if not self._is_sampled:
            return self._with_known(UNKNOWN)
        settled, waiting = self._tallies()
        unresolved = waiting if any(waiting) else None
        (rate,) = settled.rates(1 / self.min_inclusion, confidence_level, unresolved)
        return self._with_known(rate)

    @staticmethod
    def rates(totals: Sequence[AuditTotals]) -> list[Rate]:
        """Give the `rate` of each. Those without clusters are worked out together, as arrays."""
        alike = {
            at: each for at, each in enumerate(totals) if each._is_sampled and not each.clusters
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

    def _with_known(self, rate: Rate) -> Rate:
        """Bring the overdue audits and the floor into the rate of the audits."""
        if self.complete and self.items and not self.unresolved.audits:
            return full_count(self.known, self.items)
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
