"""A question's recent traffic, from the daily summaries."""

from __future__ import annotations

import math
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from truing.loop import queries
from truing.loop.certify.schedule import SHADOW_DAYS
from truing.loop.monitors.detector_state import DAYS_KEPT
from truing.policy.scopes import LACKING
from truing.store.transaction import Transaction

_BACKLOG = 3
"""A day with over so many times the items of any other is taken for a backlog.

The only day with any items is not, since it may be a weekly batch."""
_DAYS_TO_TELL = 4
"""The whole days that it takes to tell one from a Friday before a quiet weekend."""


class Totals(NamedTuple):
    """What became of some decisions."""

    decisions: int = 0
    automated: int = 0
    refusals: int = 0


class RecentTraffic:
    """The last `DAYS_KEPT` days of one question."""

    def __init__(self, tx: Transaction, question: str, today: int) -> None:
        self._tx, self._question, self._today = tx, question, today
        rows = queries.daily_totals(tx, question, today - DAYS_KEPT, today)
        self.days: dict[int, dict[int, Totals]] = {}
        """For each forecaster, the days on which it decided anything, in order."""
        for row in rows:
            self.days.setdefault(row.forecaster_id, {})[row.day] = Totals._make(row[2:])
        self._usual_by: dict[str, dict[str, float]] = {}
        # Today is not over, so it stands for the usual day only when there is no other.
        self._usual_days = today, today
        self.has_whole_day = any(today - SHADOW_DAYS <= row.day < today for row in rows)
        if self.has_whole_day:
            self._usual_days = max(rows[0].day, today - SHADOW_DAYS), today - 1
        first, last = self._usual_days
        totals = self.totals(first, last)
        self._usual = totals.decisions / (last - first + 1), totals.automated / (last - first + 1)

    def totals(self, first: int, last: int, forecaster_id: int | None = None) -> Totals:
        """Add up the days from `first` to `last`, for one forecaster or all."""
        sources = self.days.values() if forecaster_id is None else [self.days[forecaster_id]]
        counts = [each for days in sources for day, each in days.items() if first <= day <= last]
        return Totals(*map(sum, zip(*counts, strict=True)))

    def usual(self) -> tuple[float, float]:
        """Give the items on a usual day of late, and how many of them are automated."""
        return self._usual

    @cached_property
    def share_without_backlog(self) -> float:
        """The share of a usual day's items that is left without any day that is a backlog."""
        first, last = self._usual_days
        *others, most = sorted(self.totals(day, day).decisions for day in range(first, last + 1))
        if len(others) + 1 < _DAYS_TO_TELL or not 0 < _BACKLOG * others[-1] < most:
            return 1.0
        return sum(others) / len(others) / self._usual[0]

    @property
    def may_be_backlog(self) -> bool:
        """Whether there have been too few days, or too few with items, to tell a backlog."""
        first, last = self._usual_days
        worked = sum(bool(self.totals(day, day).decisions) for day in range(first, last + 1))
        return last - first + 1 < _DAYS_TO_TELL or worked < 2

    def day_of_fall(self, times: float) -> int:
        """Give the day by which a usual day has so many `times` fewer items, if no more come."""
        first, last = self._usual_days
        return min(first + math.ceil((last - first + 1) * times), last + SHADOW_DAYS + 1)

    def working_day(self) -> tuple[float, float]:
        """Give what `usual` does, over only the days that had items. A capacity is for those."""
        first, last = self._usual_days
        worked = {day for days in self.days.values() for day in days if first <= day <= last}
        times = (last - first + 1) / max(len(worked), 1)
        return self._usual[0] * times, self._usual[1] * times

    def peak(self) -> float:
        """Give how many times a usual day's items the busiest day of late has had, or today."""
        days = range(self._usual_days[0], self._today + 1)
        return max(self.totals(day, day).decisions for day in days) / self._usual[0]

    def usual_by(self, facet: str) -> dict[str, float]:
        """Give the items on a usual day for each value of a facet, the commonest first.

        Items that have no value are under the empty one. A value first seen today has today's.
        """
        if facet not in self._usual_by:
            first, last = self._usual_days
            found = {
                value: count / (last - first + 1)
                for value, count in self._counts(facet, first, last).most_common()
            }
            for value, count in self._counts(facet, self._today, self._today).items():
                found.setdefault(value, float(count))
            self._usual_by[facet] = found
        return self._usual_by[facet]

    def _counts(self, facet: str, first: int, last: int) -> Counter[str]:
        counts = self.by_value(facet, first, last)
        if lacking := self.totals(first, last).decisions - counts.total():
            counts[LACKING] = lacking
        return counts

    def by_value(
        self, facet: str, first: int, last: int, forecaster_id: int | None = None
    ) -> Counter[str]:
        """Count some days' decisions by the values of a facet."""
        rows = queries.counts_by_value(self._tx, self._question, facet, first, last)
        counts = Counter[str]()
        for value, decided_by, count in rows:
            if forecaster_id in (None, decided_by):
                counts[value] += int(count)
        return counts

    def cohorts(self) -> list[str]:
        """Name the facets that are cohorts."""
        return queries.cohort_facets(self._tx, self._question)
