"""Why an application asked for a review, or cancelled one."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from truing.store import contents
from truing.store.salted_hashes import seal
from truing.store.sql import unindexed_text
from truing.store.transaction import Transaction

ERASED = "[erased]"

Reasons = Mapping[tuple[str, str], str]
"""Texts, by item and question."""


def add_reasons(
    tx: Transaction,
    kind: Literal["review", "cancel"],
    reasons: Reasons,
    time: int,
    by: str | None = None,
) -> None:
    """Keep some reasons. Those for an erased item are kept without their text."""
    if not reasons:
        return
    erased = contents.erased(tx, [item for item, _ in reasons])
    rows = [
        (item, question, kind, time, by, *((None,) * 3 if item in erased else (text, *seal(text))))
        for (item, question), text in reasons.items()
    ]
    names = ("item", "question", "kind", "time", "actor", "text", "salt", "digest")
    tx.insert("reasons", names, rows)


def add_late_reviews(tx: Transaction, reasons: Reasons, time: int) -> None:
    """Keep the reasons that came only with a repeat, so that no deadline gets round them."""
    known = review_reasons(tx, [item for item, _ in reasons])
    add_reasons(tx, "review", {k: text for k, text in reasons.items() if k not in known}, time)


def review_reasons(tx: Transaction, items: Sequence[str]) -> Reasons:
    """Give the reasons for which reviews of some items were asked for."""
    if not items:
        return {}
    statement = "SELECT item, question, text FROM reasons WHERE item IN [?] AND kind = 'review'"
    found = tx.execute(statement, (tx.list(items),)).fetchall()
    return {(item, question): text or ERASED for item, question, text in found}


def any_diverted(tx: Transaction, question: str, since: int) -> bool:
    """Say whether the review of any of a question's items has been asked for since a time."""
    statement = "SELECT 1 FROM reasons WHERE kind = 'review' AND question = ? AND time >= ? LIMIT 1"
    return bool(tx.value(statement, (question, since)))


class Cancellation(NamedTuple):
    """Who withdrew a review, and why. The `text` is None once erased."""

    time: int
    actor: str
    text: str | None


def cancellation(tx: Transaction, item: str, question: str) -> Cancellation | None:
    """Say how a decision's review was cancelled, if it was."""
    statement = f"""SELECT time, actor, text FROM reasons
        WHERE item = ? AND question = ? AND {unindexed_text("kind")} = 'cancel'"""
    return tx.select_one(Cancellation, statement, (item, question))


def count_cancelled(tx: Transaction, question: str, since: int, until: int) -> int:
    """Count the decisions of a span of time whose reviews were cancelled."""
    found: int = tx.value(
        """SELECT count(*) FROM reasons r
        JOIN decisions d ON d.item = r.item AND d.question = r.question
        WHERE r.kind = 'cancel' AND r.question = :question AND r.time >= :since
            AND d.time >= :since AND d.time < :until""",
        {"question": question, "since": since, "until": until},
    )
    return found
