"""The SQL behind the list of items and an item's case record."""

from collections.abc import Sequence
from typing import NamedTuple

from truing.store.rows import DecisionRow
from truing.store.sql import columns, unindexed_number
from truing.store.transaction import Transaction

_IN_ORDER = f"ORDER BY {unindexed_number('id')}"


class ItemLabelRow(NamedTuple):
    """A label of one of an item's decisions."""

    question: str
    time: int
    value: str | None
    source: str
    actor: str | None


def item_labels(tx: Transaction, item: str) -> list[ItemLabelRow]:
    """List an item's labels for every question, oldest first."""
    return tx.select(
        ItemLabelRow,
        """SELECT d.question, l.time, l.value, l.source, l.actor
        FROM decisions d JOIN labels l ON l.decision_id = d.id WHERE d.item = ? ORDER BY l.id""",
        (item,),
    )


def count_attachments(tx: Transaction, item: str) -> int:
    """Count an item's attachments. One that was erased has no salt, and is not counted."""
    return int(tx.value("SELECT count(salt) FROM attachments WHERE item = ?", (item,)))


def decision_ids(tx: Transaction, item: str) -> list[int]:
    """List the ids of an item's decisions."""
    return tx.column("SELECT id FROM decisions WHERE item = ?", (item,))


class ContentRow(NamedTuple):
    """A decision, with its item's stored content if there is any."""

    id: int
    item: str
    time: int
    body: str | None


def contents_of(tx: Transaction, ids: Sequence[int]) -> list[ContentRow]:
    """Give the content behind some decisions, the latest first."""
    return tx.select(
        ContentRow,
        """SELECT id, item, time, (SELECT body FROM contents WHERE item = d.item)
        FROM decisions d WHERE id IN [?] ORDER BY id DESC""",
        (tx.list(ids),),
    )


def cohort_names(tx: Transaction) -> list[str]:
    """List the names under which cohorts have been recorded."""
    return tx.column("SELECT name FROM cohort_names ORDER BY name")


class DecisionKeys(NamedTuple):
    """The ids that a `Decision` leaves out."""

    id: int
    forecaster_id: int
    controls_id: int


def decision_keys(tx: Transaction, item: str, question: str) -> DecisionKeys:
    """Look up the ids of a decision that exists."""
    statement = f"SELECT {columns(DecisionKeys)} FROM decisions WHERE item = ? AND question = ?"
    [keys] = tx.select(DecisionKeys, statement, (item, question))
    return keys


def decision_row(tx: Transaction, decision_id: int) -> DecisionRow:
    """Read a decision that exists."""
    statement = f"SELECT {columns(DecisionRow)} FROM decisions WHERE id = ?"
    return tx.select(DecisionRow, statement, (decision_id,))[0]


class TaskRow(NamedTuple):
    """Something that was asked of people."""

    time: int
    purpose: str
    state: str


def tasks_of(tx: Transaction, decision_id: int) -> list[TaskRow]:
    """List a decision's tasks, open or not, oldest first."""
    statement = f"SELECT {columns(TaskRow)} FROM tasks WHERE decision_id = ? {_IN_ORDER}"
    return tx.select(TaskRow, statement, (decision_id,))


class ResolutionRow(NamedTuple):
    """An answer that came to stand."""

    time: int
    answer: str | None
    source: str
    overturned: bool


def resolutions_of(tx: Transaction, decision_id: int) -> list[ResolutionRow]:
    """List a decision's entries in the feed, oldest first."""
    wanted = f"SELECT {columns(ResolutionRow)} FROM resolutions WHERE decision_id = ?"
    return tx.select(ResolutionRow, f"{wanted} {_IN_ORDER}", (decision_id,))


class ErasureRow(NamedTuple):
    """An erasure of an item, which took its free-text `answers` too if that is true."""

    time: int
    answers: bool
    actor: str | None
    reason: str | None


def erasures_of(tx: Transaction, item: str) -> list[ErasureRow]:
    """List an item's erasures."""
    statement = """SELECT x.time, x.answers, e.actor, e.reason
        FROM erasures x CROSS JOIN events e WHERE x.item = ? AND e.id = x.event_id"""
    return tx.select(ErasureRow, statement, (item,))
