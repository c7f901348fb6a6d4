"""What a policy would have done with a table: its alerts, errors, workload and cost."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from truing.analysis.certification import share_of
from truing.analysis.drawn import traffic
from truing.analysis.fit.capacity import Room
from truing.analysis.spending import Spending, spending
from truing.inputs.scored import Scored
from truing.policy.policy import Policy
from truing.policy.routes import AUTOMATE
from truing.policy.rules import Flag, TopK
from truing.settings.budget import DailyTasks
from truing.stats.arrays import Bools, Ints
from truing.stats.clusters import related
from truing.stats.intervals import Rate, Tally, error_rate, heaviest

MOST_COHORTS = 100
Form = Literal["threshold", "top_k", "prices"]
"""The ways in which a rule can keep to a capacity."""


@dataclass(frozen=True, kw_only=True)
class Alerts:
    """Flagged items against the truth: flagged = true + false positives + unresolved.

    For a yes/no question an item is flagged when it gets the flagged answer or, unless the rule
    itself flags that answer, when it is sent to a person. That is true when the flagged answer is
    the truth. Otherwise it is flagged when sent to a person, and that is true when the model was
    wrong. Refusals are counted apart. Counts are rows; rates are weighted.
    """

    cohort: str | None
    items: int
    flagged: int
    true_positives: int
    false_positives: int
    unresolved: int
    precision: Rate
    recall: Rate
    false_alarm_rate: Rate


@dataclass(frozen=True, kw_only=True)
class ReviewLoad:
    """Work day by day against a capacity. What is not done waits for the next day with items."""

    rule: Form
    capacity: int
    mean_per_day: float
    overflow_days: int
    largest_backlog: int
    final_backlog: int
    days: tuple[str, ...]
    reviews: tuple[int, ...]
    backlog: tuple[int, ...]
    tasks: tuple[int, ...] = ()
    """Each day's tasks of every kind. A policy of format 1 counted only its `reviews`."""
    mean_tasks: DailyTasks | None = None


@dataclass(frozen=True, kw_only=True)
class Replay:
    """A policy on some rows: eligible = labelled + pending + ambiguous + unlabelled + refusals."""

    eligible: int
    labelled: int
    pending: int
    ambiguous: int
    unlabelled: int
    refusals: int
    automation_rate: float
    automated_error: Rate
    flagged_answer: str | None
    alerts: Alerts
    cohorts: tuple[Alerts, ...]
    """The largest values of the cohort that was asked for."""
    workload: ReviewLoad | None
    spending: Spending | None
    flags_reviews: bool = False
    """Whether an item that goes to a person with the other answer counts as flagged too."""


def replayed(
    policy: Policy,
    scored: Scored,
    *,
    flag: str | None,
    by: str | None = None,
    room: Room | None = None,
    confidence_level: float = 0.95,
) -> Replay:
    """Decide every row and set the outcomes against the labels."""
    outcomes, answered = policy.decide_all(scored), ~scored.refused
    automated = outcomes.route == AUTOMATE
    right = scored.question.is_right_at(outcomes.answer.codes, scored.expected.codes)
    wrong = np.where(
        outcomes.answer.codes == scored.predicted.codes,
        1 - scored.correct,
        np.where(scored.labelled, ~right, np.nan),
    )
    flagged, target = ~automated, scored.correct == 0
    # Under prices or a threshold, a review catches the flagged answer whatever was proposed.
    names_it = isinstance(policy.rule, Flag | TopK) and policy.rule.answer is not None
    flags_reviews = flag is not None and not names_it
    if flag is not None:
        code = scored.question.labels.index(flag)
        flagged, target = outcomes.answer.codes == code, scored.expected.codes == code
        if flags_reviews:
            flagged |= ~automated
    pending, ambiguous = (
        0 if marks is None else int((marks & answered).sum())
        for marks in (scored.pending, scored.ambiguous)
    )
    labelled = int(scored.labelled.sum())
    return Replay(
        eligible=len(scored),
        labelled=labelled,
        pending=pending,
        ambiguous=ambiguous,
        unlabelled=int(answered.sum()) - labelled - pending - ambiguous,
        refusals=int(scored.refused.sum()),
        automation_rate=share_of(automated, traffic(scored)),
        automated_error=error_rate(
            np.where(automated, wrong, np.nan),
            weights=scored.weights,
            max_weight=scored.max_weight,
            pending=scored.unresolved & automated,
            cluster=scored.cluster,
            confidence_level=confidence_level,
        ),
        flagged_answer=flag,
        alerts=_alerts(scored, flagged, target, None, confidence_level)[0],
        cohorts=_alerts(scored, flagged, target, by, confidence_level) if by else (),
        workload=_workload(policy, scored, ~automated, room) if room else None,
        spending=spending(policy, scored, outcomes, confidence_level),
        flags_reviews=flags_reviews,
    )


def _alerts(
    scored: Scored, flagged: Bools, target: Bools, by: str | None, level: float
) -> tuple[Alerts, ...]:
    names: list[str | None] = [None]
    group: Ints = np.zeros(len(scored), dtype=np.int8)
    if by:
        cohort = scored.cohorts[by]
        sizes = np.bincount(cohort.codes + 1, minlength=len(cohort.names) + 1)
        largest = np.argsort(-sizes, kind="stable")[: min(MOST_COHORTS, np.count_nonzero(sizes))]
        names = [cohort.names[at - 1] if at else "(blank)" for at in largest.tolist()]
        place = np.full(len(sizes), len(names))
        place[largest] = np.arange(len(names))
        group = place[cohort.codes + 1]
    most, known = heaviest(scored.weights, scored.max_weight), scored.labelled

    def tally(rows: Bools, hit: Bools) -> Tally:
        weights, cluster = scored.weights_of(rows), related(scored.cluster, rows)
        return Tally.by_group(group[rows], len(names) + 1, hit[rows], weights, cluster)

    items, alerts = (
        np.bincount(rows, minlength=len(names)).tolist()
        for rows in (group, group[flagged & ~scored.refused])
    )
    open_ = scored.unresolved & ~known & ~scored.refused
    waiting = tally(open_, open_)
    columns = (
        tally(known & flagged, target).rates(most, level, tally(open_ & flagged, open_)),
        tally(known & target, flagged).rates(most, level, waiting),
        tally(known & ~target, flagged).rates(most, level, waiting),
    )
    return tuple(
        Alerts(
            cohort=name,
            items=size,
            flagged=count,
            true_positives=precision.count,
            false_positives=precision.total - precision.count,
            unresolved=count - precision.total,
            precision=precision,
            recall=recall,
            false_alarm_rate=false_alarms,
        )
        for name, size, count, precision, recall, false_alarms in zip(
            names, items, alerts, *columns, strict=False
        )
    )


def _form(policy: Policy) -> Form:
    if policy.needs_whole_days:
        return "top_k"
    return "prices" if policy.within_capacity else "threshold"


def _workload(policy: Policy, scored: Scored, reviewed: Bools, room: Room) -> ReviewLoad | None:
    if scored.time is None:
        return None
    day = scored.time.astype("M8[D]")
    first = day.min()
    number = (day - first).astype(np.intp)
    busy = np.flatnonzero(np.bincount(number))
    reviews = np.bincount(number[reviewed], minlength=busy[-1] + 1)[busy]
    items, budget, capacity = np.bincount(number)[busy], room.budget, room.capacity
    tasks = np.array(
        [round(budget.tasks(*each).total) for each in zip(items, reviews, strict=True)]
    )
    surplus = np.cumsum(tasks - capacity)
    backlog = surplus - np.minimum.accumulate(np.minimum(surplus, 0))
    return ReviewLoad(
        rule=_form(policy),
        capacity=capacity,
        mean_per_day=float(reviews.mean()),
        overflow_days=int((tasks > capacity).sum()),
        largest_backlog=int(backlog.max()),
        final_backlog=int(backlog[-1]),
        days=tuple(np.datetime_as_string(first + busy).tolist()),
        reviews=tuple(reviews.tolist()),
        backlog=tuple(backlog.tolist()),
        tasks=tuple(tasks.tolist()),
        mean_tasks=budget.tasks(float(items.mean()), float(reviews.mean())),
    )
