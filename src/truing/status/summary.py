"""The owner's four questions: what is certified, do audits agree, how much is automated, and
what needs me."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import partial
from typing import ClassVar

from truing.loop.alarms.storage import read_alarms, read_proposals
from truing.loop.alarms.types import Alarm, Proposal
from truing.loop.check import last_checked
from truing.loop.monitors.monthly import verdict
from truing.policy.certificate import Certificate
from truing.policy.scopes import Scopes
from truing.result import Result
from truing.review.queue import QueueStatus, queue_status
from truing.stats.intervals import Rate, proportion
from truing.status.detail import Detail, read_detail
from truing.status.models import Model, models
from truing.store.audit_state import (
    AuditState,
)
from truing.store.controls.cache import QuestionState, active_config
from truing.store.controls.stored import ANY_FORECASTER
from truing.store.daily import (
    DailySums,
    Window,
    cohort_values,
    read_scope_sums,
    read_sums,
)
from truing.store.times import DAY, to_datetime, to_time
from truing.store.transaction import Transaction

TREND_DAYS = 91
_GRAVEST_FIRST = ("exceeded", "consistent", "no_audits", "shown")


@dataclass(frozen=True, kw_only=True)
class ScopeStatus:
    """The automated items that share a tolerance, and what their audits say of it."""

    name: str
    max_error: float
    automated: int
    error: Rate
    verdict: str


@dataclass(frozen=True, kw_only=True)
class Status(Result):
    """One question over the days from `first_day` to `last_day`. It names no reviewer.

    Counts are of all items. Error rates come from the random audit, weighted by 1 / inclusion
    probability, and their intervals hold however the unresolved audits turn out.
    """

    presenter: ClassVar[str] = "truing.status.presenting:present_status"
    main_fields = ("question", "verdict", "automation_rate", "automated_error", "paused", "alarms")

    question: str
    wording: str
    first_day: date
    last_day: date
    paused: bool
    certificate: Certificate | None
    """What is in force for the forecaster that decided last. None if nothing is certified."""
    models: list[Model]
    automated_error: Rate
    disputed: int
    """Unresolved audits of automated items in which the reviewer contradicted the model."""
    error_if_upheld: float | None
    """What the estimate becomes if the adjudicator sides with those reviewers."""
    answered_to: date | None
    """While later audits wait for a reviewer, the last day up to which none does."""
    answered_error: Rate | None
    """The error rate up to that day, whose interval the waiting audits do not widen."""
    verdict: str
    """The gravest of the scopes': exceeded, consistent, no_audits or shown. Or no_tolerance."""
    scopes: list[ScopeStatus]
    items: int
    refusals: int
    automation_rate: float | None
    automated: Rate
    uncertified: int
    """Items that were automated with no certificate."""
    untouched: Rate
    """Items for which no question, this or another, went to a person. Audits do not count."""
    queue: QueueStatus
    alarms: list[Alarm] = field(default_factory=list)
    proposals: list[Proposal] = field(default_factory=list)
    checked: datetime | None = None
    """When the loop last ran. Alarms and proposals are as of then."""
    overdue: bool = False
    """The loop has not run for over a day, so nothing would stop a breach."""
    detail: Detail | None = None
    """The rest, which an overview of all questions leaves out."""


@dataclass(frozen=True, kw_only=True)
class Overview(Result):
    """Every question, with those that need an owner first."""

    presenter: ClassVar[str] = "truing.status.presenting:present_overview"

    questions: list[Status]
    alarms: list[Alarm]
    proposals: list[Proposal]
    checked: datetime | None
    overdue: bool


def overview(tx: Transaction, now: int, days: int) -> Overview:
    """Sum up every question over the last `days`. The summaries must be current."""
    found, today, state = _needs(tx, None, now), now // DAY, active_config(tx)
    questions = [
        _with_needs(
            sum_up(Window(tx, name, today - days + 1, today), state.question(tx, name)), found
        )
        for name in state.names(tx)
    ]
    gravity = {alarm.question: at for at, alarm in reversed([*enumerate(found.alarms)])}
    questions.sort(
        key=lambda each: (gravity.get(each.question, len(found.alarms)), not each.proposals)
    )
    return replace(found, questions=questions)


def status(tx: Transaction, question: str, now: int, days: int, by: Sequence[str]) -> Status:
    """Give all of one question's figures over the last `days`. The summaries must be current."""
    today = now // DAY
    window = Window(tx, question, today - days + 1, today)
    found = _with_needs(
        sum_up(window, active_config(tx).question(tx, question)), _needs(tx, question, now)
    )
    trend = window._replace(first=today - max(days, TREND_DAYS) + 1)
    return replace(found, detail=read_detail(window, trend, found.models, by))


def _needs(tx: Transaction, question: str | None, now: int) -> Overview:
    checked = last_checked(tx)
    since = checked or tx.value("SELECT min(time) FROM settings") or now
    return Overview(
        questions=[],
        alarms=[*map(unnamed, read_alarms(tx, question))],
        proposals=read_proposals(tx, question),
        checked=None if checked is None else to_datetime(checked),
        overdue=now - since > 1.1 * DAY,
    )


def unnamed(alarm: Alarm) -> Alarm:
    """Take out of an alarm whatever concerns one reviewer."""
    return replace(alarm, person=None, evidence={}) if alarm.person else alarm


def _with_needs(found: Status, needs: Overview) -> Status:
    return replace(
        found,
        alarms=[each for each in needs.alarms if each.question == found.question],
        proposals=[each for each in needs.proposals if each.question == found.question],
        checked=needs.checked,
        overdue=needs.overdue,
    )


def sum_up(window: Window, state: QuestionState) -> Status:
    """Give a question's figures, without the detail or what needs an owner."""
    tx, name, first, last = window
    whole, forecasters = read_sums(window, "all")[""], models(window, state)
    certificate = forecasters[0].certificate if forecasters else None
    active = state.active_policy(tx, forecasters[0].id if forecasters else ANY_FORECASTER)
    division = active.scopes(partial(cohort_values, window), lacking=True)
    scopes = _scope_statuses(window, division, whole) if division else []
    touched = tx.value(
        "SELECT sum(decisions) FROM daily_touched WHERE question = ? AND day BETWEEN ? AND ?",
        (name, first, last),
    )
    automated, error = proportion(whole.automated, whole.items), whole.automated_errors.rate()
    disputed, weight = _disputes(window)
    wrong, right, _ = whole.automated_errors.sums[:, 1].tolist()
    drawable = whole.automated_errors.min_inclusion > 0
    upheld = (wrong + weight) / (wrong + right + weight) if disputed and drawable else None
    queue = queue_status(tx, name)
    answered_to, answered_error = _answered(window, queue) if error.unresolved else (None, None)
    unscoped = "no_audits" if division else "no_tolerance"
    return Status(
        question=name,
        wording=state.settings.wording,
        first_day=to_datetime(first * DAY).date(),
        last_day=to_datetime(last * DAY).date(),
        paused=state.controls.paused,
        certificate=certificate,
        models=forecasters,
        automated_error=error,
        disputed=disputed,
        error_if_upheld=upheld,
        answered_to=answered_to,
        answered_error=answered_error,
        verdict=scopes[0].verdict if scopes else unscoped,
        scopes=scopes,
        items=whole.items,
        refusals=whole.refusals,
        automation_rate=automated.estimate,
        automated=automated,
        uncertified=whole.automated - whole.certified,
        untouched=proportion(whole.automated - int(touched or 0), whole.items),
        queue=queue,
    )


def _scope_statuses(window: Window, scopes: Scopes, whole: DailySums) -> list[ScopeStatus]:
    """Set each scope that automated anything against its tolerance, the gravest first."""
    sums = read_scope_sums(window, scopes) if scopes.each else {0: whole}
    found = []
    for place, (value, max_error) in enumerate(scopes.rates.items()):
        if place in sums and sums[place].automated:
            error = sums[place].automated_errors.rate()
            found.append(
                ScopeStatus(
                    name=scopes.name(value),
                    max_error=max_error,
                    automated=sums[place].automated,
                    error=error,
                    verdict=verdict(error, max_error),
                )
            )
    return sorted(found, key=lambda s: (_GRAVEST_FIRST.index(s.verdict), -s.automated, s.name))


def _answered(window: Window, queue: QueueStatus) -> tuple[date | None, Rate | None]:
    """Leave out the days whose audits still wait. They are served by day, so no label has a say."""
    last = to_time(queue.audit.oldest) // DAY - 1 if queue.audit.oldest else window.last
    if last < window.last:
        error = read_sums(window._replace(last=last), "all")[""].automated_errors.rate()
        if error.estimate is not None:
            return to_datetime(last * DAY).date(), error
    return None, None


def _disputes(window: Window) -> tuple[int, float]:
    """Count and weigh the disputed audits, which the settled ones would otherwise flatter.

    An audit that agrees with the model settles at once, while one that does not waits.
    """
    count, weight = window.tx.row(
        f"""SELECT count(*), sum(1 / d.inclusion) FROM tasks t
        CROSS JOIN audits a CROSS JOIN decisions d
        WHERE t.state = 'open' AND t.question = ? AND t.purpose = 'adjudication'
            AND a.decision_id = t.decision_id AND d.id = t.decision_id
            AND a.state = '{AuditState.DISPUTED}'
            AND d.route = 'automate' AND d.time >= ? AND d.time < ?""",
        (window.question, *window.times),
    )
    return count, weight or 0.0
