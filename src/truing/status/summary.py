"""Where each question stands: whether it is safe, how much is automated, what needs an owner."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any, ClassVar

import msgspec
import numpy as np

from truing.errors import InputError
from truing.loop.budget import read_budget, usual_tasks
from truing.loop.notices.storage import read_alarms, read_proposals
from truing.loop.queries import last_checked
from truing.loop.results import Alarm, Proposal
from truing.loop.traffic import RecentTraffic
from truing.loop.turn import LOOP
from truing.policy.certificate import Certificate
from truing.result import Result
from truing.review.queue import QueueStatus, queue_status
from truing.review.waits import Waits, read_waits
from truing.settings.budget import DailyTasks
from truing.stats.intervals import Rate, Tally
from truing.status import queries
from truing.status.audited import Audited, read_audited
from truing.status.detail import Detail, read_detail
from truing.status.documents import AuditedDocuments, read_documents
from truing.status.history import pauses_in_force
from truing.status.models import Model, models
from truing.status.money import Money, Outcomes, read_money, read_outcomes
from truing.status.safety import ModelEvidence, Safety, judge
from truing.store.controls.cache import QuestionState, active_config, state_at
from truing.store.controls.stored import ANY_FORECASTER
from truing.store.daily import (
    Window,
    read_sums,
)
from truing.store.documents import ANY_QUESTION
from truing.store.events import EventRow
from truing.store.times import DAY, first_of_month, month_bounds, to_datetime
from truing.store.transaction import Transaction

TREND_DAYS = 91
MAX_DAYS = 3660
RECENT_DAYS = 30
"""The days whose audits say whether a question is safe now."""
_KINDS = ("stop", "changed", "publish", "rollback", "sent_back")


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
    needs, names = _owner_needs(tx, question, now), active_config(tx).names(tx)
    if question is not None:
        window = Window(tx, question, first, last, today)
        found = _with_money(_status(window, needs, now), window)
        trend = window._replace(first=min(first, last - TREND_DAYS + 1))
        cohorts = [by] if isinstance(by, str) else by
        return replace(
            found,
            documents=read_documents(window),
            detail=read_detail(window, trend, found.models, found.shared_mistakes, cohorts),
        )
    if by:
        raise InputError("Cohorts are broken down for one question at a time. Name it.")
    questions = [_status(Window(tx, name, first, last, today), needs, now) for name in names]
    if len(names) == 1:
        questions = [_with_money(questions[0], Window(tx, names[0], first, last, today))]
    # Questions follow the order of their first alarms, and then come those with a proposal.
    first_alarm: dict[str, int] = {}
    for position, alarm in enumerate(needs.alarms):
        first_alarm.setdefault(alarm.question, position)
    questions.sort(
        key=lambda each: (
            each.safety is None or each.safety.tone != "bad",
            first_alarm.get(each.question, len(needs.alarms)),
            not each.proposals,
        )
    )
    documents = read_documents(Window(tx, ANY_QUESTION, first, last, today))
    return replace(needs, questions=questions, documents=documents)


def _with_money(status: Status, window: Window) -> Status:
    state = active_config(window.tx).question(window.tx, window.question)
    year = window._replace(first=first_of_month(window.last) - 340)  # over 11 months, under 12
    return replace(status, money=read_money(year, state))


def _status(window: Window, needs: Overview, now: int) -> Status:
    """Give a question's figures over a window, and where it stands now."""
    tx, name, today = window.tx, window.question, now // DAY
    state = active_config(tx).question(tx, name)
    then = state if window.last == today else state_at(tx, name, window.times[1] - 1)
    found = sum_up(window, then or state)
    if then is None:  # it was configured later
        found = replace(found, models=[], certificate=None, paused=False)
    elif window.last < today:  # the loop remembers only its present attempts
        found = replace(found, models=[replace(each, next_attempts={}) for each in found.models])
    recent = window._replace(first=today - RECENT_DAYS + 1, last=today)
    events = queries.latest_events(recent._replace(first=min(window.first, recent.first)), _KINDS)
    alarms = [each for each in needs.alarms if each.question == name]
    proposals = [each for each in needs.proposals if each.question == name]
    in_use = [m for m in (found.models if recent == window else models(recent, state)) if m.in_use]
    same = found if recent == window and len(found.models) == 1 else None
    start, end = window.times
    within = [each for each in events if start <= each.time < end]
    sent_back = sum(_detail(each)["items"] for each in within if each.kind == "sent_back")
    stops = [to_datetime(each.time).date() for each in within if each.kind == "stop"]
    return replace(
        found,
        safety=judge(
            in_use,
            lambda model: _evidence(window, recent, state, model, events, found.queue, same),
            alarms,
            proposals,
            pauses_in_force(tx, name, now) if state.controls.paused else [],
            state.active_policy(tx, _leading(in_use)).audit.base_rates(),
            watched=not needs.overdue,
        ),
        reviews_saved=max(found.automated.count - found.audits - sent_back, 0),
        waits=read_waits(tx, name, start, end),
        daily_tasks=_daily_tasks(tx, state, now),
        last_stop=max(stops, default=None),
        trend=queries.weekly_automation(window._replace(first=window.last - TREND_DAYS + 1)),
        outcomes=read_outcomes(window),
        alarms=alarms,
        proposals=proposals,
        checked=needs.checked,
        overdue=needs.overdue,
    )


def _daily_tasks(tx: Transaction, state: QuestionState, now: int) -> DailyTasks | None:
    if not state.settings.capacity:
        return None
    traffic = RecentTraffic(tx, state.name, now // DAY)
    return usual_tasks(read_budget(tx, state, traffic, now), traffic)


def _evidence(
    window: Window,
    recent: Window,
    state: QuestionState,
    model: Model,
    events: Sequence[EventRow],
    queue: QueueStatus,
    audited: Audited | None,
) -> ModelEvidence:
    """Gather one model's recent audits, unless they are `audited` already.

    Those up to a stop describe what was stopped, and are left out.
    """
    changed, recertified, change_day = False, False, 0
    which = "" if recent == window else f" of the last {RECENT_DAYS} days"
    for event in events:  # the newest first
        if event.time < recent.times[0]:
            break
        detail = _detail(event)
        by_owner = detail.get("version") == model.policy_version and event.actor != LOOP
        if event.kind == "stop" and detail["model"] == model.model:
            recent, audited = recent._replace(first=event.time // DAY + 1), None
            which = " since the stop"
        elif by_owner and model.standing == "certified" and detail.get("origin") == LOOP:
            recertified = True
        elif event.kind == "changed" or (
            by_owner and detail.get("replaces") and model.standing != "certified"
        ):
            changed |= not recertified
            change_day = max(change_day, event.time // DAY)

    def read(days: Window) -> Audited:
        whole = read_sums(days, "all", model.id)[""]
        return read_audited(days, state, queue, whole, scopes_of=model.id, only=model.id)

    audited = audited or read(recent)
    fresh = read(recent._replace(first=change_day + 1)) if change_day >= recent.first else audited
    return ModelEvidence(model=model, audited=audited, days=which, fresh=fresh, changed=changed)


def _detail(event: EventRow) -> dict[str, Any]:
    return msgspec.json.decode(event.detail, type=dict[str, Any])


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
    tx, name, first, last, _ = window
    whole, forecasters = read_sums(window, "all")[""], models(window, state)
    counts = whole.automated - np.array([0, queries.count_touched(window)])
    automated, untouched = Tally.of_counts(counts, whole.items).rates()
    queue = queue_status(tx, name)
    return Status(
        **vars(read_audited(window, state, queue, whole, scopes_of=_leading(forecasters))),
        question=name,
        wording=state.settings.wording,
        first_day=to_datetime(first * DAY).date(),
        last_day=to_datetime(last * DAY).date(),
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
