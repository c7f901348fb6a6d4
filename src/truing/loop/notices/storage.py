"""Alarms and proposals as the ledger keeps them. Each change of state is also an event."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import msgspec

from truing.errors import NotFoundError
from truing.loop.results import Alarm, AlarmKind, Proposal, ProposalState
from truing.policy.values import label_key
from truing.settings.loop import OWNER
from truing.store.controls.cache import active_config
from truing.store.events import add_event
from truing.store.sql import columns
from truing.store.times import DAY, WEEK, to_datetime
from truing.store.transaction import Transaction

AlarmKey = tuple[AlarmKind, str]

REOPEN_WITHIN: dict[AlarmKind, int] = {
    "error_rise": WEEK,
    "cohort_errors": WEEK,
    "score_drift": DAY,
    "missing_signal": DAY,
    "review_rate": DAY,
    "refusal_rate": DAY,
    "defaults_rising": WEEK,
    "queue_over_capacity": WEEK,
    "audits_unanswered": WEEK,
    "adjudication_backlog": WEEK,
    "low_agreement": WEEK,
    "rubber_stamping": 30 * DAY,
}
"""A cause that hovers about its limit reopens an alarm closed so recently, and nobody is told
again."""

_SEVERITY_ORDER = {kind: at for at, kind in enumerate(get_args(AlarmKind))}
_UNDECIDED = "state IN ('waiting', 'open')"
_encode = msgspec.json.Encoder(enc_hook=lambda value: value.tolist()).encode


class _AlarmRow(NamedTuple):
    id: int
    question: str
    kind: AlarmKind
    subject: str
    time: int
    closed_time: int | None
    body: str


class _ProposalRow(NamedTuple):
    id: int
    question: str
    subject: str
    state: ProposalState
    body: str


class Delivery(NamedTuple):
    """An alarm or a proposal that has yet to reach one address."""

    id: int
    alarm_id: int | None
    proposal_id: int | None
    recipient: str
    position: int
    """Which of the recipient's addresses it goes to."""
    tries: int
    due: int


def _select_alarms(tx: Transaction, where: str, *parameters: object) -> list[_AlarmRow]:
    return tx.select(
        _AlarmRow, f"SELECT {columns(_AlarmRow)} FROM alarms WHERE {where}", parameters
    )


def _select_proposals(tx: Transaction, where: str, *parameters: object) -> list[_ProposalRow]:
    statement = f"SELECT {columns(_ProposalRow)} FROM proposals WHERE {where}"
    return tx.select(_ProposalRow, statement, parameters)


def _alarm(row: _AlarmRow) -> Alarm:
    stored = msgspec.json.decode(row.body, type=Alarm)
    return replace(
        stored,
        id=row.id,
        action=stored.action.replace("{id}", str(row.id)),
        time=to_datetime(row.time),
        closed=None if row.closed_time is None else to_datetime(row.closed_time),
    )


def open_alarms(tx: Transaction, question: str) -> dict[AlarmKey, Alarm]:
    """Give a question's open alarms by kind and subject."""
    rows = _select_alarms(tx, "question = ? AND closed_time IS NULL", question)
    return {(row.kind, row.subject): _alarm(row) for row in rows}


def read_alarms(
    tx: Transaction, question: str | None = None, *, since: int | None = None
) -> list[Alarm]:
    """Give the open alarms, the gravest first; or all that were raised `since`, in order."""
    if since is None:
        rows = _select_alarms(tx, "closed_time IS NULL")
        rows.sort(key=lambda row: (_SEVERITY_ORDER[row.kind], row.id))
    else:
        rows = _select_alarms(tx, "time >= ? ORDER BY id", since)
    return [_alarm(row) for row in rows if question in (None, row.question)]


def read_alarm(tx: Transaction, alarm_id: int) -> Alarm:
    """Give one alarm, open or closed."""
    if _could_be_id(alarm_id) and (rows := _select_alarms(tx, "id = ?", alarm_id)):
        return _alarm(rows[0])
    raise NotFoundError(f"The ledger has no alarm {str(alarm_id)[:40]}.")


def _could_be_id(number: object) -> bool:
    return isinstance(number, int) and 0 < number < 2**63


def question_of_recent_alarm(
    tx: Transaction, kind: AlarmKind, subject: str, now: int
) -> str | None:
    """Name the question under which an alarm is open, or closed so lately that it would reopen."""
    found: str | None = tx.value(
        """SELECT question FROM alarms WHERE kind = ? AND subject = ?
            AND (closed_time IS NULL OR closed_time > ?) ORDER BY id DESC LIMIT 1""",
        (kind, subject, now - REOPEN_WITHIN[kind]),
    )
    return found


def reconcile_alarms(
    tx: Transaction, before: Mapping[AlarmKey, Alarm], after: Mapping[AlarmKey, Alarm], now: int
) -> None:
    """Close the alarms whose cause has gone, raise the new ones, and update the rest."""
    for key, alarm in before.items():
        if key not in after:
            tx.execute("UPDATE alarms SET closed_time = ? WHERE id = ?", (now, alarm.id))
            about: dict[str, Any] = {"alarm": alarm.id, "alarm_kind": alarm.kind}
            add_event(tx, "alarm_closed", now, question=alarm.question, by="loop", **about)
    for key, alarm in after.items():
        if key not in before:
            _add_alarm(tx, key[1], alarm, now)
        elif alarm.message != before[key].message:
            body = _encode(alarm).decode()
            tx.execute("UPDATE alarms SET body = ? WHERE id = ?", (body, before[key].id))


def _add_alarm(tx: Transaction, subject: str, alarm: Alarm, now: int) -> None:
    question, body = alarm.question, _encode(alarm).decode()
    number = alarm.kind in REOPEN_WITHIN and tx.value(
        """SELECT max(id) FROM alarms
        WHERE question = ? AND kind = ? AND subject = ? AND closed_time > ?""",
        (question, alarm.kind, subject, now - REOPEN_WITHIN[alarm.kind]),
    )
    if number:
        tx.execute("UPDATE alarms SET closed_time = NULL, body = ? WHERE id = ?", (body, number))
    else:
        number = tx.add(
            "alarms", question=question, kind=alarm.kind, subject=subject, time=now, body=body
        )
        _queue_deliveries(tx, now, alarm.owner, alarm_id=number)
    add_event(
        tx,
        "alarm",
        now,
        question=question,
        by="loop",
        reason=alarm.message,
        alarm=number,
        alarm_kind=alarm.kind,
        model=alarm.model,
        scope=alarm.scope,
        # Auditors read events, and one person's figures are not for them.
        evidence={} if alarm.person else alarm.evidence,
    )


def _queue_deliveries(tx: Transaction, now: int, owner: str | None, **about: int) -> None:
    """Address a notice to its owner if the settings know them, or else to the ledger's owner."""
    settings = active_config(tx).settings.loop
    known = {label_key(name.replace("_", " ")): name for name in settings.notify}
    recipient = known.get(label_key(owner or OWNER)) or known.get(OWNER)
    for position, _ in enumerate(settings.addresses(recipient) if recipient else ()):
        tx.add("deliveries", recipient=recipient, position=position, tries=0, due=now, **about)


def unsent_deliveries(tx: Transaction) -> list[Delivery]:
    """Return the deliveries that are neither made nor given up, the soonest due first."""
    statement = f"SELECT {columns(Delivery)} FROM deliveries WHERE due IS NOT NULL ORDER BY due"
    return tx.select(Delivery, statement)


def record_try(
    tx: Transaction, delivery: Delivery, now: int, sent: bool, retry: int | None
) -> None:
    """Record one try at a delivery. `retry` is the time of the next, or None if it is over."""
    tx.execute(
        "UPDATE deliveries SET tries = tries + 1, due = ?, delivered_time = ? WHERE id = ?",
        (retry, now if sent else None, delivery.id),
    )
    if retry is None:
        add_event(
            tx,
            "delivered" if sent else "undelivered",
            now,
            by="loop",
            recipient=delivery.recipient,
            alarm=delivery.alarm_id,
            proposal=delivery.proposal_id,
            tries=delivery.tries + 1,
        )


def _proposal(row: _ProposalRow) -> Proposal:
    return replace(msgspec.json.decode(row.body, type=Proposal), id=row.id, state=row.state)


def undecided_proposals(tx: Transaction, question: str) -> dict[str, Proposal]:
    """Give a question's waiting and open proposals by subject."""
    rows = _select_proposals(tx, f"question = ? AND {_UNDECIDED}", question)
    return {row.subject: _proposal(row) for row in rows}


def read_proposals(
    tx: Transaction, question: str | None = None, *, since: int | None = None
) -> list[Proposal]:
    """Give the waiting and open proposals, or all that were made `since`, in order."""
    if since is None:
        rows = sorted(_select_proposals(tx, _UNDECIDED))
    else:
        rows = _select_proposals(tx, "time >= ? ORDER BY id", since)
    return [_proposal(row) for row in rows if question in (None, row.question)]


def read_proposal(tx: Transaction, proposal_id: int) -> Proposal:
    """Give one proposal, whatever has become of it."""
    if _could_be_id(proposal_id) and (rows := _select_proposals(tx, "id = ?", proposal_id)):
        return _proposal(rows[0])
    raise NotFoundError(f"The ledger has no proposal {str(proposal_id)[:40]}.")


def has_proposal(tx: Transaction, subject: str) -> bool:
    """Say whether any proposal was ever made on a subject."""
    return bool(tx.value("SELECT 1 FROM proposals WHERE subject = ?", (subject,)))


def add_proposal(tx: Transaction, subject: str, proposal: Proposal, now: int) -> None:
    """Record a new proposal."""
    proposal = replace(proposal, time=to_datetime(now))
    number = tx.add(
        "proposals",
        question=proposal.question,
        subject=subject,
        state="waiting",
        time=now,
        body=_encode(proposal).decode(),
    )
    if proposal.state == "open":
        open_proposal(tx, replace(proposal, id=number), now)


def open_proposal(tx: Transaction, proposal: Proposal, now: int) -> None:
    """Put a proposal before the owner."""
    tx.execute("UPDATE proposals SET state = 'open' WHERE id = ?", (proposal.id,))
    add_event(
        tx,
        "proposal",
        now,
        question=proposal.question or None,
        by="loop",
        reason=proposal.summary,
        proposal=proposal.id,
        model=proposal.model,
        scope=proposal.scope,
        limit=proposal.limit,
        evidence=proposal.evidence,
    )
    _queue_deliveries(tx, now, None, proposal_id=proposal.id)


def decide_proposal(
    tx: Transaction, proposal: Proposal, state: ProposalState, now: int, *, by: str, reason: str
) -> Proposal:
    """Record that a proposal was approved, declined or overtaken."""
    decided = replace(proposal, state=state, decided=to_datetime(now), by=str(by), reason=reason)
    tx.execute(
        "UPDATE proposals SET state = ?, body = ? WHERE id = ?",
        (state, _encode(decided).decode(), proposal.id),
    )
    add_event(
        tx,
        state,
        now,
        question=proposal.question or None,
        by=by,
        reason=reason,
        proposal=proposal.id,
        summary=proposal.summary,
        version=proposal.policy_version,
    )
    return decided
