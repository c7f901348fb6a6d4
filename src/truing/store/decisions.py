"""Writing decisions, and reading them with the answer that stands."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec

from truing.errors import ConflictError, NotFoundError
from truing.result import Result
from truing.store import summaries, tasks
from truing.store.audit_state import (
    AuditState,
)
from truing.store.contents import conflict
from truing.store.facets import Facets
from truing.store.times import to_datetime
from truing.store.transaction import Transaction


class Decision(msgspec.Struct, Result, frozen=True, kw_only=True):
    """What was decided about one item for one question."""

    question: str
    item: str
    route: Literal["automate", "suggest", "manual", "imported"]
    answer: str | None
    """The policy's answer. Act on it only if the route is automate."""
    final: str | None
    """The answer that stands: a person's or an outcome's, or else the automated one."""
    settled: bool
    """False while the item waits for a person. If true with no `final`, it has no one answer."""
    source: str | None
    """Where `final` came from: automate, review, audit, adjudication, outcome, default..."""
    predicted: str | None
    score: float | None
    """The raw probability of yes, or else the raw confidence. None for a refusal."""
    calibrated: float | None
    model: str
    policy_version: int | None
    """None while the forecaster is in shadow."""
    threshold: float | None
    certified: bool
    audited: bool
    inclusion: float
    """Its chance of being drawn for audit."""
    cohorts: dict[str, str]
    amount: float | None
    time: datetime


class Resolution(msgspec.Struct, Result, frozen=True, kw_only=True):
    """An entry in the feed: an answer that now stands."""

    cursor: int
    question: str
    item: str
    answer: str | None
    """None if the item was ruled ambiguous, or erased before anyone answered."""
    source: str
    overturned: bool
    """Whether it replaces an answer that stood, such as an automated one."""
    item_settled: bool
    """Whether every question decided for this item so far now has its answer."""
    time: datetime


class Feed(msgspec.Struct, Result, frozen=True, kw_only=True):
    """A page of the feed. Pass `cursor` as `after` to get the next."""

    resolutions: list[Resolution]
    cursor: int


_PAGE = 25_000
_DRAW = f"""INSERT INTO audits (decision_id, question, time, state, stale)
    SELECT id, question, time, '{AuditState.UNOPENED}', TRUE FROM decisions
    WHERE id BETWEEN :first AND :last AND audited"""
_SELECT = """
SELECT d.*, f.model, r.answer AS resolved, r.source FROM decisions d
JOIN forecasters f ON f.id = d.forecaster_id
LEFT JOIN resolutions r ON r.id = (SELECT max(id) FROM resolutions WHERE decision_id = d.id)
"""


def next_id(tx: Transaction) -> int:
    """Give the id for the next decision."""
    return int(tx.value("SELECT max(id) FROM decisions") or 0) + 1


def append(
    tx: Transaction,
    names: Sequence[str],
    rows: Sequence[Sequence[Any]],
    *,
    audited: bool,
    queued: bool,
    facets: Facets | None = None,
) -> None:
    """Insert decisions, whose ids come first and run on from `next_id`.

    `audited` and `queued` say whether any of them was drawn, and whether any needs a person.
    `facets` are the same decisions as columns, if the caller has them.
    """
    tx.insert("decisions", names, rows)
    first, last = rows[0][0], rows[-1][0]
    following = (_DRAW,) * audited + tasks.OPENING * queued
    tx.together(following, {"first": first, "last": last})
    if (first - 1) // summaries.INTERVAL < last // summaries.INTERVAL:
        summaries.summarise(tx, facets)


def find(
    tx: Transaction, question: str, items: Sequence[str], columns: str = "*"
) -> dict[str, Any]:
    """Give the rows of those items that have a decision. `columns` must include ``item``."""
    rows = tx.rows(
        f"SELECT {columns} FROM decisions WHERE item IN [?] AND question = ?",
        (tx.list(items), question),
    )
    return {row.item: row for row in rows}


def check_known(tx: Transaction, question: str, items: Sequence[str]) -> None:
    """Raise unless each of any number of items has a decision."""
    for start in range(0, len(items), _PAGE):
        known = find(tx, question, page := items[start : start + _PAGE], "item")
        for item in (item for item in page if item not in known):
            raise unknown_item(question, item)


def unknown_item(question: str, item: str) -> NotFoundError:
    """Give the error for an item that has no decision."""
    return NotFoundError(
        f"{question!r} has no decision for item {item!r}. Decide or import the item first."
    )


def changed_meanwhile(question: str) -> ConflictError:
    """Give the error for a table that was read under settings no longer in force."""
    return ConflictError(f"The labels of {question!r} changed during this call. Repeat it.")


def check_repeat(row: Any, cohorts: str | None, amount: float | None) -> None:
    """Raise unless a call repeats the stored one. What it leaves out cannot differ."""
    if row.route == "imported":
        raise conflict(row.item, "an imported label")
    if amount is not None and amount != row.amount:
        raise conflict(row.item, "another amount" if row.amount is not None else "no amount")
    if cohorts and cohorts != row.cohorts:
        stored, given = (msgspec.json.decode(each or "{}") for each in (row.cohorts, cohorts))
        if any(stored.get(name, value) != value for name, value in given.items()):
            raise conflict(row.item, "other cohorts")


def read_decisions(tx: Transaction, item: str, question: str | None = None) -> list[Decision]:
    """Give an item's decisions, or only that for one question."""
    if question is None:
        rows = tx.rows(f"{_SELECT} WHERE d.item = ? ORDER BY d.id", (item,))
    else:
        rows = tx.rows(f"{_SELECT} WHERE d.item = ? AND d.question = ?", (item, question))
    return [as_decision(row, row.model, row.source, row.resolved) for row in rows]


def as_decision(
    row: Any, model: str, source: str | None = None, resolved: str | None = None
) -> Decision:
    """Present a row, given the source and answer of its latest resolution if it has one."""
    if source is None and row.route == "automate":
        source, resolved = "automate", row.answer
    return Decision(
        question=row.question,
        item=row.item,
        route=row.route,
        answer=row.answer,
        final=resolved,
        settled=source is not None or row.route == "imported",
        source=source,
        predicted=row.predicted,
        score=row.score,
        calibrated=row.calibrated,
        model=model,
        policy_version=row.policy_version,
        threshold=row.threshold,
        certified=bool(row.certified),
        audited=bool(row.audited),
        inclusion=row.inclusion,
        cohorts=msgspec.json.decode(row.cohorts) if row.cohorts else {},
        amount=row.amount,
        time=to_datetime(row.time),
    )


def read_feed(tx: Transaction, after: int, limit: int) -> Feed:
    """Give the resolutions past a cursor. Ids rise in the order of commits, so none is skipped."""
    rows = tx.rows(
        """SELECT r.*, d.question, d.item FROM resolutions r
        JOIN decisions d ON d.id = r.decision_id WHERE r.id > ? ORDER BY r.id LIMIT ?""",
        (after, limit),
    )
    resolutions = [
        Resolution(
            cursor=row.id,
            question=row.question,
            item=row.item,
            answer=row.answer,
            source=row.source,
            overturned=bool(row.overturned),
            item_settled=bool(row.item_settled),
            time=to_datetime(row.time),
        )
        for row in rows
    ]
    return Feed(resolutions=resolutions, cursor=rows[-1].id if rows else after)
