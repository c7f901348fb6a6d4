"""Rates for any part of a question's traffic, from the daily summaries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from truing.policy.scopes import LACKING, Scopes
from truing.policy.values import label_key
from truing.stats.intervals import Rate, Tally, with_unresolved
from truing.store.times import DAY
from truing.store.transaction import Transaction

UNKNOWN = Rate(estimate=None, lower=0.0, upper=1.0, bound=1.0, count=0, total=0)


class Window(NamedTuple):
    """One question over whole UTC days, both ends included."""

    tx: Transaction
    question: str
    first: int
    last: int

    @property
    def times(self) -> tuple[int, int]:
        """Its start, and the first moment after it."""
        return self.first * DAY, (self.last + 1) * DAY


@dataclass(frozen=True, kw_only=True)
class Slice:
    """The items of one week, band, answer or cohort value."""

    value: str
    items: int
    automated: int
    automated_error: Rate
    forecast: float | None
    """The mean calibrated score of the settled audits."""
    observed: Rate
    """How often what that score forecasts came true: a yes, or else a right answer."""


class AuditTotals:
    """Audits, as Σ1, Σw and Σw² over each of those that were a hit, a miss and unresolved."""

    def __init__(self) -> None:
        self.sums = np.zeros((3, 3))
        self.min_inclusion = 1.0

    def rate(self, confidence_level: float = 0.95) -> Rate:
        """Give the share of hits. Of items that could never be drawn, audits say nothing."""
        if not self.min_inclusion or not self.sums.any():
            return UNKNOWN
        hits, misses, unresolved = self.sums.tolist()
        waiting, most = Tally._make([*unresolved, 0, 0, 0]), 1 / self.min_inclusion
        return with_unresolved(Tally(*hits, *misses), waiting, most, confidence_level)


class DailySums:
    """The totals of some decisions and of their audits."""

    def __init__(self) -> None:
        self.items = self.automated = self.certified = self.refusals = 0
        self.calibrated = self.audited_calibrated = 0.0
        self.automated_errors, self.errors, self.outcomes = (
            AuditTotals(),
            AuditTotals(),
            AuditTotals(),
        )

    def add_decisions(self, route: str, *sums: Any) -> None:
        """Take in a row of `daily`."""
        items, refusals, certified = map(int, sums[:3])
        self.items += items
        self.refusals += refusals
        self.calibrated += sums[3]
        samples = [self.errors, self.outcomes]
        if route == "automate":
            self.automated += items
            self.certified += certified
            samples.append(self.automated_errors)
        for sample in samples:
            sample.min_inclusion = min(sample.min_inclusion, sums[4])

    def add_audits(self, route: str, result: str, calibrated: float, *sums: Any) -> None:
        """Take in a row of `daily_audits`."""
        every, happened = np.array(sums, dtype=float).reshape(2, 3)
        row = {"wrong": 0, "right": 1}.get(result, 2)
        self.errors.sums[row] += every
        if route == "automate":
            self.automated_errors.sums[row] += every
        if row == 2:
            self.outcomes.sums[2] += every
            return
        self.audited_calibrated += calibrated
        for at, part in enumerate((happened, every - happened)):
            if part[0]:  # or else the weights are only what rounding left
                self.outcomes.sums[at] += part

    def remove(self, part: DailySums) -> None:
        """Take away the totals of some of its decisions."""
        self.items -= part.items
        self.automated -= part.automated
        self.certified -= part.certified
        self.refusals -= part.refusals
        self.calibrated -= part.calibrated
        self.audited_calibrated -= part.audited_calibrated
        for own, other in (
            (self.automated_errors, part.automated_errors),
            (self.errors, part.errors),
            (self.outcomes, part.outcomes),
        ):
            own.sums -= other.sums
            own.sums[own.sums[:, 0] == 0] = 0  # with no audit left, any weight is only rounding

    def slice(self, value: str) -> Slice:
        """Give its rates."""
        weight = float(self.outcomes.sums[:2, 1].sum())
        return Slice(
            value=value,
            items=self.items,
            automated=self.automated,
            automated_error=self.automated_errors.rate(),
            forecast=self.audited_calibrated / weight if weight else None,
            observed=self.outcomes.rate(),
        )


def read_sums(
    window: Window,
    facet: str,
    key: str = "value",
    group: Callable[[Any], Any] | None = None,
    forecaster_id: int | None = None,
) -> dict[Any, DailySums]:
    """Total a facet by `key`, an SQL expression. The function `group` merges its values."""
    tx, *span = window
    rows = "WHERE facet = ? AND question = ? AND day BETWEEN ? AND ?"
    if forecaster_id is not None:
        rows, span = f"{rows} AND forecaster_id = ?", [*span, forecaster_id]
    found: dict[Any, DailySums] = defaultdict(DailySums)
    for value, *sums in tx.execute(
        f"""SELECT {key}, route, sum(decisions), sum(refusals), sum(certified), sum(calibrated),
            min(min_inclusion) FROM daily {rows} GROUP BY 1, 2""",
        (facet, *span),
    ).fetchall():
        found[group(value) if group else value].add_decisions(*sums)
    for value, *sums in tx.execute(
        f"""SELECT {key}, route, result, sum(calibrated), sum(audits), sum(weight),
            sum(weight_squared), sum(outcomes), sum(outcome), sum(outcome_squared)
        FROM daily_audits {rows} AND audits > 0 AND result <> 'refused' GROUP BY 1, 2, 3""",
        (facet, *span),
    ).fetchall():
        found[group(value) if group else value].add_audits(*sums)
    return found


def cohort_facet(cohort: str) -> str:
    """Name the facet under which a cohort's values are counted."""
    return f"cohort:{label_key(cohort)}"


def scope_facet(scopes: Scopes) -> str:
    """Name the facet by which some scopes divide the items."""
    if not scopes.each:
        return "all"
    return cohort_facet(scopes.cohort) if scopes.cohort else "predicted"


def cohort_values(window: Window, cohort: str) -> list[str]:
    """List the values of a cohort that any decision in a window had."""
    tx, *span = window
    return tx.column(
        """SELECT DISTINCT value FROM daily
        WHERE facet = ? AND question = ? AND day BETWEEN ? AND ? ORDER BY value""",
        (cohort_facet(cohort), *span),
    )


def read_scope_sums(
    window: Window, scopes: Scopes, forecaster_id: int | None = None
) -> dict[int, DailySums]:
    """Total the decisions and audits of each scope, by its place."""
    sums = read_sums(window, scope_facet(scopes), group=scopes.place, forecaster_id=forecaster_id)
    if LACKING in scopes.each:
        # The summaries have no row for a missing value, so those items are what is left over.
        left = read_sums(window, "all", forecaster_id=forecaster_id)[""]
        for each in sums.values():
            left.remove(each)
        sums[scopes.place(LACKING)] = left
    return sums


def worst_first(sums: dict[str, DailySums], most: int) -> list[Slice]:
    """Give up to `most` slices: those with the most automated errors, and then the largest."""
    ranked = sorted(
        sums,
        key=lambda value: (-sums[value].automated_errors.sums[0, 1], -sums[value].items, value),
    )
    return [sums[value].slice(value) for value in ranked[:most]]


def flipped(rate: Rate) -> Rate:
    """Give the share of misses. Its one-sided bound is no tighter than the two-sided limit."""
    return Rate(
        estimate=None if rate.estimate is None else 1 - rate.estimate,
        lower=1 - rate.upper,
        upper=1 - rate.lower,
        bound=1 - rate.lower,
        count=rate.total - rate.count,
        total=rate.total,
        unresolved=rate.unresolved,
    )


def blend(sizes: Sequence[int], rates: Iterable[Rate]) -> Rate:
    """Give the rate over groups of known sizes, undefined if any group's is.

    The limits hold whenever all the groups' do, so those must share the risk between them.
    """
    parts = [(size / sum(sizes), rate) for size, rate in zip(sizes, rates, strict=True) if size]
    if not parts:
        return UNKNOWN
    known = all(rate.estimate is not None for _, rate in parts)
    upper = min(1.0, sum(share * rate.upper for share, rate in parts))
    return Rate(
        estimate=sum(share * (rate.estimate or 0) for share, rate in parts) if known else None,
        lower=sum(share * rate.lower for share, rate in parts),
        upper=upper,
        bound=upper,
        count=sum(rate.count for _, rate in parts),
        total=sum(rate.total for _, rate in parts),
        unresolved=sum(rate.unresolved for _, rate in parts),
    )
