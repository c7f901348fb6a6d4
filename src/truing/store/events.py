"""The log of who changed what, and why."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from truing.result import Result, to_json
from truing.store.sql import columns
from truing.store.times import to_datetime
from truing.store.transaction import Transaction

_OWNER_ACTIONS = {
    *("publish", "rollback", "approved", "declined", "pause", "resume"),
    *("changed", "fix", "sent_back", "settings"),
}
"""The kinds of event for which the ledger records whether the actor was signed in."""


class SignedIn(str):
    """The name of someone who has signed in, to give as `by`. Any other name is only claimed."""


@dataclass(frozen=True, kw_only=True)
class Event(Result):
    """One recorded action."""

    id: int
    time: datetime
    kind: str
    question: str | None
    by: str | None
    signed_in: bool | None
    """For an owner's action, whether `by` was signed in. None where that was not recorded."""
    reason: str | None
    detail: dict[str, Any]


class EventRow(NamedTuple):
    """An event as it is stored. Its `detail` is JSON."""

    id: int
    time: int
    kind: str
    question: str | None
    actor: str | None
    signed_in: bool | None
    reason: str | None
    detail: str


def add_event(
    tx: Transaction,
    kind: str,
    time: int,
    *,
    question: str | None = None,
    by: str | None = None,
    reason: str | None = None,
    **detail: Any,
) -> int:
    """Record an action and give its id. `detail` must hold no item content: it is never erased."""
    text = msgspec.json.format(to_json(detail), indent=-1)
    return tx.add(
        "events",
        time=time,
        kind=kind,
        question=question,
        actor=by and str(by),
        signed_in=isinstance(by, SignedIn) if by and kind in _OWNER_ACTIONS else None,
        reason=reason,
        detail=text,
    )


def read_events(
    tx: Transaction, *, question: str | None = None, kind: str | None = None, limit: int = 100
) -> list[Event]:
    """Give the latest events, newest first."""
    wanted = {name: v for name, v in (("question", question), ("kind", kind)) if v is not None}
    where = " AND ".join([f"{name} = ?" for name in wanted] or ["TRUE"])
    rows = tx.select(
        EventRow,
        f"SELECT {columns(EventRow)} FROM events WHERE {where} ORDER BY id DESC LIMIT ?",
        (*wanted.values(), limit),
    )
    return [
        Event(
            id=row.id,
            time=to_datetime(row.time),
            kind=row.kind,
            question=row.question,
            by=row.actor,
            signed_in=None if row.signed_in is None else bool(row.signed_in),
            reason=row.reason,
            detail=msgspec.json.decode(row.detail),
        )
        for row in rows
    ]
