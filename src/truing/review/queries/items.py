"""Queries on an item itself: its content, its attachments and what the model said of it."""

from collections.abc import Sequence
from typing import NamedTuple

from truing.store.transaction import Transaction


class ModelAnswer(NamedTuple):
    """The model's answer, and where in the attachments it was read."""

    answer: str | None
    region: str | None


class AttachmentRow(NamedTuple):
    """An attached file, without its bytes."""

    position: int
    media_type: str


def model_answers(tx: Transaction, items: Sequence[str], question: str) -> dict[str, ModelAnswer]:
    """Return what the model said of each item. Both parts are None for one never decided."""
    statement = "SELECT item, answer, region FROM decisions WHERE item IN [?] AND question = ?"
    found = tx.execute(statement, (tx.list(items), question)).fetchall()
    undecided = dict.fromkeys(items, ModelAnswer(None, None))
    return undecided | {item: ModelAnswer(*said) for item, *said in found}


def confirmed_by_audits(tx: Transaction, item: str, except_decision: int) -> dict[str, str]:
    """Map each of an item's other questions to the model's answer, where an audit agreed."""
    found = tx.execute(
        """SELECT d.question, d.predicted FROM decisions d WHERE d.item = ? AND d.id <> ?
            AND (SELECT correct FROM audits WHERE decision_id = d.id)""",
        (item, except_decision),
    )
    return dict(found.fetchall())


def content_shapes(tx: Transaction, items: Sequence[str]) -> dict[str, str]:
    """Name the form of each item's content, as a known answer stores it.

    It is ``text``, ``values`` for named values, or ``bare`` for no content. `` files`` follows if
    the item has attachments.
    """
    found = tx.execute(
        """SELECT item, substr(body, 1, 1) FROM contents WHERE item IN [:items] AND body IS NOT NULL
        UNION ALL SELECT item, NULL FROM attachments WHERE item IN [:items]""",
        {"items": tx.list(items)},
    ).fetchall()
    shapes = dict.fromkeys(items, "bare")
    shapes |= {item: "values" if first == "{" else "text" for item, first in found if first}
    return shapes | {item: f"{shapes[item]} files" for item, first in found if first is None}


def attachments(tx: Transaction, item: str) -> list[AttachmentRow]:
    """List an item's attachments that have not been erased."""
    statement = """SELECT position, media_type FROM attachments
        WHERE item = ? AND salt IS NOT NULL ORDER BY position"""
    return tx.select(AttachmentRow, statement, (item,))


def attachment_data(tx: Transaction, item: str, position: int) -> tuple[bytes, str] | None:
    """Return an attachment's bytes and media type, unless it is absent or erased."""
    if not 0 <= position < 2**31:  # beyond the column's range
        return None
    statement = """SELECT data, media_type FROM attachments
        WHERE item = ? AND position = ? AND data IS NOT NULL"""
    found = tx.execute(statement, (item, position)).fetchall()
    return (found[0][0], found[0][1]) if found else None
