"""A pack's months: their bounds, and each one's errors and drift."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from truing.errors import InputError
from truing.loop.monitors.drift import REFERENCE_DAYS, histogram_drift
from truing.loop.queries import daily_totals, read_forecaster
from truing.policy.question import Question
from truing.stats.intervals import Rate
from truing.status.findings import audits_say
from truing.status.summary import sum_up
from truing.store.controls.cache import state_at
from truing.store.daily import Window
from truing.store.histograms import read_histogram
from truing.store.times import DAY, month_bounds, next_month, to_datetime, to_time


@dataclass(frozen=True, kw_only=True)
class Month:
    """One calendar month of a question, judged by the tolerances of its own end."""

    month: str
    items: int
    automated: int
    overturned: int
    error: Rate
    tolerances: list[float]
    verdict: str
    finding: str
    """The verdict in a few words."""


@dataclass(frozen=True, kw_only=True)
class MonthDrift:
    """How far one forecaster's scores in a month lie from those of its first days."""

    month: str
    model: str
    forecaster_id: int
    days: tuple[date, date]
    reference_days: tuple[date, date]
    scores: int
    reference_scores: int
    psi: float | None
    noise: float | None
    """The PSI that chance alone gives."""
    moved: bool


def bounds(month: str, to: str | None, now: int) -> tuple[int, int]:
    """Give the start of `month`, and the first moment after the month `to`."""
    (start, _), (last, end) = (month_bounds(each, now) for each in (month, to or month))
    if last < start:
        raise InputError(
            f"The last month, {to_datetime(last):%Y-%m}, is before the first, "
            f"{to_datetime(start):%Y-%m}. Swap them."
        )
    return start, end


def _each_month(window: Window) -> Iterator[tuple[str, Window]]:
    start = to_datetime(window.first * DAY)
    while (first := to_time(start) // DAY) <= window.last:
        last = min(to_time(next_month(start)) // DAY - 1, window.last)
        yield f"{start:%Y-%m}", window._replace(first=first, last=last)
        start = next_month(start)


def monthly_figures(window: Window) -> list[Month]:
    """Sum up each month since the question was configured, as the dashboard does."""
    found = []
    for name, days in _each_month(window):
        if state := state_at(window.tx, window.question, days.times[1] - 1):
            status = sum_up(days, state)
            found.append(
                Month(
                    month=name,
                    items=status.items,
                    automated=status.automated.count,
                    overturned=status.overturned.count,
                    error=status.automated_error,
                    tolerances=sorted({scope.max_error for scope in status.scopes}),
                    verdict=status.verdict,
                    finding=audits_say(status)[0],
                )
            )
    return found


def monthly_drift(window: Window, question: Question) -> list[MonthDrift]:
    """Compare each forecaster's months with its first days.

    The loop's own reference moves once drift has lasted. This one does not, so a slow change shows,
    and a month's figure is the same in every pack.
    """
    tx, name = window.tx, window.question
    first_days = defaultdict[int, int](lambda: window.last)
    for row in daily_totals(tx, name, 0, window.last):
        first_days[row.forecaster_id] = min(first_days[row.forecaster_id], row.day)
    found = []
    for month, days in _each_month(window):
        for key, first in first_days.items():
            reference = first, first + REFERENCE_DAYS - 1
            current = max(days.first, reference[1] + 1), days.last
            now = read_histogram(tx, name, key, *current)
            if now.counts.size:
                drift = histogram_drift(question, read_histogram(tx, name, key, *reference), now)
                found.append(
                    MonthDrift(
                        month=month,
                        model=read_forecaster(tx, key).model,
                        forecaster_id=key,
                        days=_dates(*current),
                        reference_days=_dates(*reference),
                        scores=drift.rows,
                        reference_scores=drift.reference_rows,
                        psi=drift.psi,
                        noise=drift.noise,
                        moved=drift.alarm,
                    )
                )
    return found


def _dates(first: int, last: int) -> tuple[date, date]:
    return to_datetime(first * DAY).date(), to_datetime(last * DAY).date()
