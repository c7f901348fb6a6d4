"""What intake asks of the database."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from truing.store.rows import DecisionRef, ItemFacts, StoredRoute
from truing.store.sql import columns
from truing.store.transaction import Transaction

_LOOK_UP = """SELECT generation, (SELECT max(id) FROM decisions),
    EXISTS (SELECT 1 FROM decisions WHERE item {}) FROM ledger"""
_LOOK_UP_ONE, _LOOK_UP_MANY = map(_LOOK_UP.format, ("= ?", "IN [?]"))
_OF_ITEMS = "FROM decisions WHERE item IN [?] AND question = ?"


def look_up(
    tx: Transaction, items: Collection[str]
) -> tuple[int, int, dict[tuple[str, str], ItemFacts]]:
    """Return the settings' generation, the next id, and what is stored by item and question.

    If all the items are new, this takes one query.
    """
    if len(items) == 1:
        found = tx.execute(_LOOK_UP_ONE, tuple(items))
    else:
        found = tx.execute(_LOOK_UP_MANY, (tx.list(items),))
    ((generation, last_id, any_known),) = found.fetchall()
    known = {}
    if any_known:
        query = f"SELECT question, {columns(ItemFacts)} FROM decisions WHERE item IN [?]"
        for question, item, *facts in tx.execute(query, (tx.list(items),)).fetchall():
            known[item, question] = ItemFacts(item, *facts)
    return generation, (last_id or 0) + 1, known


class StoredResult(NamedTuple):
    """What a table is told of a stored decision, and what its row must not contradict."""

    item: str
    cohorts: str | None
    amount: float | None
    route: StoredRoute
    answer: str | None
    calibrated: float | None
    policy_version: int | None
    audited: bool


def stored_results(tx: Transaction, question: str, items: Sequence[str]) -> dict[str, StoredResult]:
    """Return the results of those items that have a decision, by item."""
    query = f"SELECT {columns(StoredResult)} {_OF_ITEMS}"
    return {row.item: row for row in tx.select(StoredResult, query, (tx.list(items), question))}


def decisions_to_label(
    tx: Transaction, question: str, items: Sequence[str]
) -> dict[str, DecisionRef | None]:
    """Return the items' decisions, by item, with None for one whose values have been erased."""
    query = f"SELECT {columns(DecisionRef)}, digest IS NOT NULL AND salt IS NULL {_OF_ITEMS}"
    found: dict[str, DecisionRef | None] = {}
    for *row, erased in tx.execute(query, (tx.list(items), question)).fetchall():
        decision = DecisionRef._make(row)
        found[decision.item] = None if erased else decision
    return found


class LastLabel(NamedTuple):
    """The latest label that a source gave a decision."""

    decision_id: int
    value: str | None
    random: bool


def last_labels(tx: Transaction, decision_ids: Sequence[int], source: str) -> dict[int, LastLabel]:
    """Return the latest label from a source for each decision that has one, by decision."""
    rows = tx.select(
        LastLabel,
        f"SELECT {columns(LastLabel)} FROM labels WHERE decision_id IN [?] AND source = ? "
        "ORDER BY id",
        (tx.list(decision_ids), source),
    )
    return {row.decision_id: row for row in rows}


def unscored(
    tx: Transaction, question: str, items: Sequence[str], forecaster_id: int
) -> dict[str, int]:
    """Return the decisions' ids, by item, that a forecaster has neither made nor scored.

    An erased value is a placeholder, against which no score could be judged, so it is left out.
    """
    found = tx.execute(
        """SELECT d.item, d.id FROM decisions d
        WHERE d.item IN [:items] AND d.question = :question AND d.forecaster_id <> :forecaster
            AND (d.digest IS NULL OR d.salt IS NOT NULL)
            AND NOT EXISTS (
                SELECT 1 FROM scores s WHERE s.decision_id = d.id AND s.forecaster_id = :forecaster
            )""",
        {"items": tx.list(items), "question": question, "forecaster": forecaster_id},
    )
    return dict(found.fetchall())
