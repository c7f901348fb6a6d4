"""Where each question stands: whether it is safe, how much is automated, what needs an owner."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import partial
from typing import ClassVar

import msgspec

from truing.errors import InputError
from truing.loop.budget import read_budget, usual_tasks
from truing.loop.notices.storage import read_alarms, read_proposals
from truing.loop.queries import last_checked
from truing.loop.results import Alarm, Proposal
from truing.loop.traffic import RecentTraffic
from truing.policy.certificate import Certificate
from truing.result import Result
from truing.review.queue import QueueStatus, queue_status
from truing.review.waits import Waits, read_waits
from truing.settings.budget import DailyTasks
from truing.stats.intervals import Rate
from truing.status import queries
from truing.status.audited import Audited, read_audited
from truing.status.detail import Detail, read_detail
from truing.status.documents import AuditedDocuments, read_documents
from truing.status.history import pauses_in_force
from truing.status.models import Model, models
from truing.status.money import Money, Outcomes, read_money, read_outcomes
from truing.status.period import Period
from truing.status.recent import RECENT_DAYS, RECENT_KINDS, read_evidence
from truing.status.safety import Safety, judge
from truing.store.controls.cache import QuestionState, active_config, state_at
from truing.store.controls.stored import ANY_FORECASTER
from truing.store.daily import Window
from truing.store.documents import ANY_QUESTION
from truing.store.times import DAY, first_of_month, month_bounds, to_date, to_datetime
from truing.store.transaction import Transaction

TREND_DAYS = 91
MAX_DAYS = 3660


@dataclass(frozen=True, kw_only=True)
class Status(Audited, Result):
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
    items: int
    refusals: int
    automation_rate: float | None
    automated: Rate
    uncertified: int
    """Items that were automated with no certificate."""
    untouched: Rate
    """Items for which no question, this or another, went to a person. Audits do not count."""
    queue: QueueStatus
    safety: Safety | None = None
    """Whether it is safe now, whichever days the figures cover. A pack leaves it out."""
    reviews_saved: int | None = None
    """The automated items, less those drawn for audit and any that were sent back in these days."""
    waits: Waits | None = None
    """How long the items for people waited, and what passed by default. A pack leaves it out."""
    daily_tasks: DailyTasks | None = None
    """What a day has brought of late, if the question has a capacity to set that against."""
    last_stop: date | None = None
    """The day of the latest stop within these days. Errors up to it are those that were stopped."""
    trend: list[float | None] = field(default_factory=list)
    """The automation rate in each of the 13 weeks up to `last_day`, or None if it had no items."""
    alarms: list[Alarm] = field(default_factory=list)
    proposals: list[Proposal] = field(default_factory=list)
    checked: datetime | None = None
    """When the loop last ran. Alarms and proposals are as of then."""
    overdue: bool = False
    """The loop has not run for over a day, so nothing would stop a breach."""
    outcomes: Outcomes | None = None
    money: Money | None = None
    """The year up to `last_day`, if it has amounts or prices. An overview of several omits it."""
    documents: AuditedDocuments | None = None
    """The errors of the whole documents in which it was automated. An overview omits it."""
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
    documents: AuditedDocuments | None = None
    """The errors by document, where items have several questions."""


def limited(found: Overview, may_see: Callable[[str | None], bool]) -> Overview:
    """Keep what concerns the whole ledger, and the questions that pass `may_see`."""
    questions = [each for each in found.questions if may_see(each.question)]
    return replace(
        found,
        questions=questions,
        documents=found.documents if len(questions) == len(found.questions) else None,
        alarms=[each for each in found.alarms if may_see(each.question or None)],
        proposals=[each for each in found.proposals if may_see(each.question or None)],
    )


def read_status(
    tx: Transaction,
    question: str | None,
    now: int,
    *,
    days: int,
    month: str | None,
    by: str | Sequence[str],
) -> Status | Overview:
    """Report on one question, or on all if it is None. The summaries must be current."""
    if not isinstance(days, int) or not 1 <= days <= MAX_DAYS:
        raise InputError(f"days is {days!r}, but must be a whole number from 1 to {MAX_DAYS}.")
    today = now // DAY
    first, last = today - days + 1, today
    if month is not None:
        start, end = month_bounds(month, now)
        first, last = start // DAY, min(end - 1, now) // DAY
    needs = _owner_needs(tx, question, now)
    if question is not None:
        active_config(tx).question(tx, question)  # raises if there is no such question
        period = Period(tx, [question], first, last, today)
        [found], window = _Reader(period, needs, now).statuses(), period.window(question)
        trend = window._replace(first=min(first, last - TREND_DAYS + 1))
        cohorts = [by] if isinstance(by, str) else by
        return replace(
            found,
            documents=read_documents(window),
            detail=read_detail(window, trend, found.models, found.shared_mistakes, cohorts),
        )
    if by:
        raise InputError("Cohorts are broken down for one question at a time. Name it.")
    period = Period(tx, active_config(tx).names(tx), first, last, today)
    questions = _gravest_first(_Reader(period, needs, now).statuses(), needs.alarms)
    return replace(
        needs, questions=questions, documents=read_documents(period.window(ANY_QUESTION))
    )


def _gravest_first(questions: list[Status], alarms: Sequence[Alarm]) -> list[Status]:
    """Order questions by whether they are unsafe, by their first alarms, and then by proposals."""
    first_alarm: dict[str, int] = {}
    for position, alarm in enumerate(alarms):
        first_alarm.setdefault(alarm.question, position)
    return sorted(
        questions,
        key=lambda each: (
            each.safety is None or each.safety.tone != "bad",
            first_alarm.get(each.question, len(alarms)),
            not each.proposals,
        ),
    )


class _Reader:
    """Gives each question's figures over a period, and where it stands now."""

    def __init__(self, period: Period, needs: Overview, now: int) -> None:
        tx, names, today = period.tx, period.questions, period.today
        self._tx, self._period, self._needs, self._now = tx, period, needs, now
        self._config, self._recent = active_config(tx), period
        if (period.first, period.last) != (today - RECENT_DAYS + 1, today):
            self._recent = Period(tx, names, today - RECENT_DAYS + 1, today, today)
        start = min(period.first, self._recent.first) * DAY
        self._events = queries.events_by_question(tx, names, (*RECENT_KINDS, "sent_back"), start)
        self._trends = queries.weekly_automation(
            tx, names, period.last - TREND_DAYS + 1, period.last
        )
        self._outcomes = read_outcomes(tx, names)

    def statuses(self) -> list[Status]:
        """Give a status for each question, in the order of their names."""
        return [self._status(self._config.question(self._tx, n)) for n in self._period.questions]

    def _status(self, state: QuestionState) -> Status:
        name, needs = state.name, self._needs
        window, found = self._period.window(name), self._figures(state)
        start, end = window.times
        events = [each for each in self._events[name] if start <= each.time < end]
        sent_back = sum(
            msgspec.json.decode(each.detail)["items"] for each in events if each.kind == "sent_back"
        )
        stops = [to_datetime(each.time).date() for each in events if each.kind == "stop"]
        alarms = [each for each in needs.alarms if each.question == name]
        proposals = [each for each in needs.proposals if each.question == name]
        year = window._replace(first=first_of_month(window.last) - 340)  # over 11 months, under 12
        return replace(
            found,
            safety=self._safety(state, found, alarms, proposals),
            reviews_saved=max(found.automated.count - found.audits - sent_back, 0),
            waits=read_waits(self._tx, name, start, end),
            daily_tasks=_daily_tasks(self._tx, state, self._now),
            last_stop=max(stops, default=None),
            trend=self._trends[name],
            outcomes=self._outcomes[name],
            money=read_money(year, state) if len(self._period.questions) == 1 else None,
            alarms=alarms,
            proposals=proposals,
            checked=needs.checked,
            overdue=needs.overdue,
        )

    def _figures(self, state: QuestionState) -> Status:
        """Sum a question up under what was in force at the period's end."""
        period = self._period
        if period.last == period.today:
            return _sum_up(period, state)
        then = state_at(self._tx, state.name, (period.last + 1) * DAY - 1)
        if then is None:  # it was configured later
            return replace(_sum_up(period, state), models=[], certificate=None, paused=False)
        found = _sum_up(period, then)
        # The loop remembers only its present attempts.
        return replace(found, models=[replace(each, next_attempts={}) for each in found.models])

    def _safety(
        self, state: QuestionState, found: Status, alarms: list[Alarm], proposals: list[Proposal]
    ) -> Safety:
        name, is_recent = state.name, self._recent is self._period
        recent = self._recent.window(name)
        used = found.models if is_recent else models(recent, state, self._recent.forecasters[name])
        in_use = [each for each in used if each.in_use]
        evidence = partial(
            read_evidence,
            recent=recent,
            state=state,
            events=self._events[name],
            queue=found.queue,
            days="" if is_recent else f" of the last {RECENT_DAYS} days",
            audited=found if is_recent and len(used) == 1 else None,
        )
        return judge(
            in_use,
            evidence,
            alarms,
            proposals,
            pauses_in_force(self._tx, name, self._now) if state.controls.paused else [],
            state.active_policy(self._tx, _leading(in_use)).audit.base_rates(),
            watched=not self._needs.overdue,
        )


def _daily_tasks(tx: Transaction, state: QuestionState, now: int) -> DailyTasks | None:
    if not state.settings.capacity:
        return None
    traffic = RecentTraffic(tx, state.name, now // DAY)
    return usual_tasks(read_budget(tx, state, traffic, now), traffic)


def _owner_needs(tx: Transaction, question: str | None, now: int) -> Overview:
    """Make an overview that holds only the alarms, the proposals and when the loop last ran."""
    checked = last_checked(tx)
    since = checked or queries.first_configured(tx) or now
    return Overview(
        questions=[],
        alarms=[*map(_without_reviewer, read_alarms(tx, question))],
        proposals=read_proposals(tx, question),
        checked=None if checked is None else to_datetime(checked),
        overdue=now - since > 1.1 * DAY,
    )


def _without_reviewer(alarm: Alarm) -> Alarm:
    """Take out of an alarm whatever concerns one reviewer."""
    return replace(alarm, person=None, evidence={}) if alarm.person else alarm


def sum_up(window: Window, state: QuestionState) -> Status:
    """Give a question's figures, without the detail or anything about the present."""
    period = Period(window.tx, [window.question], window.first, window.last, window.today)
    return _sum_up(period, state)


def _sum_up(period: Period, state: QuestionState) -> Status:
    name, window = state.name, period.window(state.name)
    whole, forecasters = period.sums[name], models(window, state, period.forecasters[name])
    automated, untouched = period.shares[name]
    queue = queue_status(period.tx, name)
    audited = read_audited(
        window, state, queue, whole, period.errors[name], scopes_of=_leading(forecasters)
    )
    return Status(
        **vars(audited),
        question=name,
        wording=state.settings.wording,
        first_day=to_date(period.first),
        last_day=to_date(period.last),
        paused=state.controls.paused,
        certificate=forecasters[0].certificate if forecasters else None,
        models=forecasters,
        items=whole.items,
        refusals=whole.refusals,
        automation_rate=automated.estimate,
        automated=automated,
        uncertified=whole.automated - whole.certified,
        untouched=untouched,
        queue=queue,
    )


def _leading(forecasters: Sequence[Model]) -> int:
    """Give the id of the latest forecaster in use that has left its shadow, or else the latest."""
    live = [each for each in forecasters if each.in_use and each.standing != "shadow"]
    return next((each.id for each in (*live, *forecasters)), ANY_FORECASTER)
