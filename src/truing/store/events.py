"""The log of who changed what, and why."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from truing.result import Result, to_json
from truing.store.sql import columns
from truing.store.times import to_datetime
from truing.store.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class Event(Result):
    """One recorded action."""

    id: int
    time: datetime
    kind: str
    question: str | None
    by: str | None
    reason: str | None
    detail: dict[str, Any]


class _EventRow(NamedTuple):
    id: int
    time: int
    kind: str
    question: str | None
    actor: str | None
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
        "events", time=time, kind=kind, question=question, actor=by, reason=reason, detail=text
    )


def read_events(
    tx: Transaction, *, question: str | None = None, kind: str | None = None, limit: int = 100
) -> list[Event]:
    """Give the latest events, newest first."""
    wanted = {name: v for name, v in (("question", question), ("kind", kind)) if v is not None}
    where = " AND ".join([f"{name} = ?" for name in wanted] or ["TRUE"])
    rows = tx.select(
        _EventRow,
        f"SELECT {columns(_EventRow)} FROM events WHERE {where} ORDER BY id DESC LIMIT ?",
        (*wanted.values(), limit),
    )
    return [
        Event(
            id=row.id,
            time=to_datetime(row.time),
            kind=row.kind,
            question=row.question,
            by=row.actor,
            reason=row.reason,
            detail=msgspec.json.decode(row.detail),
        )
        for row in rows
    ]
