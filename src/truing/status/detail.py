"""The figures behind a question's summary."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from truing.errors import InputError, did_you_mean
from truing.loop.memory.question import read_memory
from truing.loop.monitors.drift import histogram_drift
from truing.loop.traffic import RecentTraffic
from truing.policy.question import Question
from truing.policy.values import label_key
from truing.review.error_classes import ErrorClasses, error_classes
from truing.review.measures import ReviewerMeasures, overruled, reviewer_measures, shared_mistakes
from truing.review.waits import read_waits
from truing.stats.drift import Drift
from truing.stats.intervals import Rate
from truing.status import queries
from truing.status.history import CHANGES, HistoryEntry, read_history
from truing.status.models import Model
from truing.status.rare_answer import yes_share
from truing.store.audit_totals import UNKNOWN
from truing.store.controls.cache import active_config
from truing.store.daily import (
    DailySums,
    Slice,
    Window,
    blend,
    flipped,
    read_sums,
    read_weekly_sums,
    read_worst_sums,
    slices,
    worst_first,
)
from truing.store.histograms import read_histogram
from truing.store.reasons import count_cancelled
from truing.store.times import to_date

MAX_ROWS = 25
_MAX_SUMMARY_ROWS = 10_000
"""A cohort with more daily totals than this is slow to read, so it is read only on request."""
_LEVEL_FOR_TWO_PARTS = 0.975
"""Two intervals at this confidence level both hold at least 95% of the time."""


@dataclass(frozen=True, kw_only=True)
class DayTraffic:
    """One day's traffic."""

    day: date
    items: int
    automated: int
    refusals: int
    mean_score: float | None


@dataclass(frozen=True, kw_only=True)
class Breakdown:
    """The `MAX_ROWS` of some `values` with the most automated errors, and then the most items."""

    name: str
    values: int
    slices: list[Slice]


@dataclass(frozen=True, kw_only=True)
class YesCount:
    """How many of the `items` that the model answered are really a yes."""

    label: str
    items: int
    answered: int
    """Those that the policy answered with yes."""
    expected: float
    """The sum of the calibrated probabilities."""
    share: Rate
    """By the audits and all else that is known. Its counts are of audits and matured items."""


@dataclass(frozen=True, kw_only=True)
class Detail:
    """Outcomes, calibration, traffic and people."""

    shared_mistakes: Rate
    people_error: Rate
    """People's answers that stood until a random second review had them overruled."""
    process_accuracy: Rate
    """Answers that stand and are right, whoever gave them."""
    defaulted: int
    """Items that nobody answered by their deadline."""
    weeks: list[Slice]
    """Each is named by its last day."""
    days: list[DayTraffic]
    bands: list[Slice]
    """Each is named by its lowest calibrated score."""
    answers: Breakdown
    cohorts: list[Breakdown]
    large_cohorts: list[str]
    """Cohorts that are left out unless asked for by name."""
    yes: YesCount | None
    drift: Drift | None
    """The last seven days' scores against the loop's reference, for the latest forecaster."""
    errors: ErrorClasses
    reviewers: ReviewerMeasures
    history: list[HistoryEntry]


def read_detail(
    window: Window, trend: Window, models: Sequence[Model], shared: float, by: Sequence[str] = ()
) -> Detail:
    """Give the figures of a `window`, and the weeks and days of a `trend`.

    Reviewers are taken to repeat the share `shared` of the model's mistakes.
    """
    tx, name = window.tx, window.question
    question = active_config(tx).question(tx, name).question
    whole, answers = read_sums(window, "all")[""], read_sums(window, "answer")
    weeks = read_weekly_sums(trend)
    bands = read_sums(window, "band")
    defaulted = read_waits(tx, name, *window.times).defaults.items
    cohorts, large = _cohorts(window, by, shared)
    return Detail(
        shared_mistakes=shared_mistakes(tx, name, *window.times),
        people_error=overruled(tx, name, *window.times),
        process_accuracy=_process_accuracy(window, whole, defaulted, shared),
        defaulted=defaulted,
        weeks=slices(
            {f"{to_date(trend.last - 7 * n)}": weeks[n] for n in sorted(weeks, reverse=True)},
            shared,
        ),
        days=_days(trend),
        bands=slices({edge: bands[edge] for edge in sorted(bands, key=float)}, shared),
        answers=_breakdown("answer", answers, shared),
        cohorts=cohorts,
        large_cohorts=large,
        yes=_yes_count(window, question, answers, shared)
        if question.score_is_probability
        else None,
        drift=_drift(window, question, models[0].id) if models else None,
        errors=error_classes(tx, name, *window.times),
        reviewers=reviewer_measures(tx, name, *window.times),
        history=read_history(window._replace(first=0), CHANGES, MAX_ROWS),
    )


def _days(trend: Window) -> list[DayTraffic]:
    return [
        DayTraffic(
            day=to_date(row.day),
            items=row.items,
            automated=row.automated,
            refusals=row.refusals,
            mean_score=row.mean_score,
        )
        for row in queries.day_totals(trend)
    ]


def _breakdown(name: str, sums: dict[str, DailySums], shared: float) -> Breakdown:
    return Breakdown(name=name, values=len(sums), slices=worst_first(sums, MAX_ROWS, shared))


def _cohorts(window: Window, by: Sequence[str], shared: float) -> tuple[list[Breakdown], list[str]]:
    """Break the items down by each cohort, and name the cohorts that are too large for that."""
    facets = RecentTraffic(window.tx, window.question, window.last).cohorts()
    names, wanted = [facet.removeprefix("cohort:") for facet in facets], {*map(label_key, by)}
    for unknown in wanted.difference(names):
        hint = did_you_mean(unknown, names) if names else "None has been recorded."
        raise InputError(f"{window.question!r} has no cohort {unknown[:100]!r}. {hint}")
    found, large = [], []
    for name, facet in zip(names, facets, strict=True):
        if not queries.has_more_rows_than(window, facet, _MAX_SUMMARY_ROWS):
            if sums := read_sums(window, facet):
                found.append(_breakdown(name, sums, shared))
        elif name in wanted:
            sums, values = read_worst_sums(window, facet, MAX_ROWS)
            found.append(replace(_breakdown(name, sums, shared), values=values))
        else:
            large.append(name)
    return found, large


def _process_accuracy(window: Window, whole: DailySums, defaulted: int, shared: float) -> Rate:
    """Weigh the automated items' error and people's by how many items each answers."""
    cancelled = count_cancelled(window.tx, window.question, *window.times)  # they have no answer
    others = max(0, whole.items - whole.automated - cancelled)
    defaulted = min(defaulted, others)
    level = _LEVEL_FOR_TWO_PARTS if whole.automated and others else 0.95
    rates = (
        whole.error(shared, level),
        overruled(window.tx, window.question, *window.times, level),
        UNKNOWN,  # nothing measures default answers
    )
    return flipped(blend((whole.automated, others - defaulted, defaulted), rates))


def _yes_count(
    window: Window, question: Question, answers: dict[str, DailySums], shared: float
) -> YesCount:
    sides = [answers.get(label, DailySums()) for label in question.labels]
    return YesCount(
        label=question.labels[1],
        items=sum(side.items for side in sides),
        answered=sides[1].items,
        expected=sum(side.calibrated for side in sides),
        share=yes_share(window, question, sides, shared),
    )


def _drift(window: Window, question: Question, forecaster_id: int) -> Drift | None:
    tx, name, last = window.tx, window.question, window.last
    memory = read_memory(tx, name).forecasters.get(forecaster_id)
    if memory is None or memory.reference is None:
        return None
    start, end = memory.reference
    before = read_histogram(tx, name, forecaster_id, start, min(end, last - 7))
    now = read_histogram(tx, name, forecaster_id, last - 6, last)
    if not before.counts.size or not now.counts.size:
        return None
    return histogram_drift(question, before, now)
