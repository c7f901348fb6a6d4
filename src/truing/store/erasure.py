"""Removing what items said, while keeping the statistics about them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from truing.errors import NotFoundError
from truing.policy.question import NOT_PRESENT, Question
from truing.store import tasks
from truing.store.controls.cache import active_config
from truing.store.decisions import float_id_hint
from truing.store.labels import resolve
from truing.store.rows import DecisionRef
from truing.store.sql import columns
from truing.store.transaction import Transaction

PLACEHOLDER = "[erased "


@cache
def erasable() -> dict[str, list[str]]:
    """Give each table's columns of answers."""
    from truing.store.tables import metadata

    found = {
        table.name: [column.name for column in table.c if column.info.get("erasable")]
        for table in metadata.sorted_tables
    }
    return {table: names for table, names in found.items() if names}


@cache
def sealed_answers() -> dict[str, list[str]]:
    """Give the columns of answers in the tables that keep a salted hash of them."""
    from truing.store.tables import metadata

    return {t: names for t, names in erasable().items() if "salt" in metadata.tables[t].c}


def holders() -> list[str]:
    """Name every table that holds something erasable."""
    by_item = ("contents", "attachments", "known_answers", "seeded_answers", "guidance")
    return sorted({*by_item, *erasable()})


def decision_column(table: str) -> str:
    """Name the column by which a table's rows belong to a decision."""
    return "id" if table == "decisions" else "decision_id"


def check_held(tx: Transaction, items: Sequence[str]) -> None:
    """Raise unless the ledger holds something of each item."""
    known = tx.column(
        """SELECT item FROM decisions WHERE item IN [:items]
        UNION SELECT item FROM contents WHERE item IN [:items]
        UNION SELECT item FROM attachments WHERE item IN [:items]""",
        {"items": tx.list(items)},
    )
    if unknown := {*items}.difference(known):
        more = f" or {len(unknown) - 1:,} more of these" if len(unknown) > 1 else ""
        raise NotFoundError(
            f"The ledger has no item {min(unknown)!r}{more}, so nothing was erased. "
            f"Check the ids.{float_id_hint(min(unknown))}"
        )


def last_erasure(tx: Transaction) -> int | None:
    """Return the id of the latest erasure, or None if there has been none."""
    latest: int | None = tx.value("SELECT max(id) FROM erasures")
    return latest


class _Dated(NamedTuple):
    id: int
    item: str
    time: int


def take_expired(tx: Transaction, before: int, values: bool, limit: int) -> list[str]:
    """Move retention's cursor past the next decisions made by a time, and return their items.

    Content and `values` have a cursor each. The caller erases the items in the same transaction.
    """
    cursor = "values_expired" if values else "contents_expired"
    rows = tx.select(
        _Dated,
        f"""SELECT id, item, time FROM decisions WHERE id > (SELECT {cursor} FROM ledger)
        ORDER BY id LIMIT {limit}""",
    )
    expired = [*takewhile(lambda row: row.time <= before, rows)]
    if expired:
        tx.execute(f"UPDATE ledger SET {cursor} = ?", (expired[-1].id,))
    return [row.item for row in expired]


def unerased(tx: Transaction, items: Sequence[str], values: bool) -> list[str]:
    """Give those of the items that still have something for `erase` to remove."""
    listed = {"items": tx.list(items), "values": values}
    return tx.column(
        """SELECT item FROM contents WHERE item IN [:items] AND salt IS NOT NULL
        UNION SELECT item FROM attachments WHERE item IN [:items] AND salt IS NOT NULL
        UNION SELECT item FROM decisions WHERE item IN [:items] AND :values AND salt IS NOT NULL""",
        listed,
    )


def erase(tx: Transaction, items: Sequence[str], values: bool, event_id: int, time: int) -> None:
    """Remove the items' content and attachments, and with `values` their fields' values too."""
    listed = (tx.list(items),)
    tx.execute("UPDATE contents SET body = NULL, salt = NULL WHERE item IN [?]", listed)
    tx.execute("UPDATE attachments SET data = NULL, salt = NULL WHERE item IN [?]", listed)
    found = tx.execute(
        f"""SELECT {columns(DecisionRef)}, salt,
            EXISTS (SELECT 1 FROM resolutions r WHERE r.decision_id = d.id)
        FROM decisions d WHERE item IN [?]""",
        listed,
    )
    rows = [(DecisionRef._make(row), salt, resolved) for *row, salt, resolved in found.fetchall()]
    # Nobody can answer for an item that they cannot see, so the application is told not to wait.
    tasks.withdraw_tasks(tx, [decision.id for decision, _, _ in rows], audits=True)
    config, waiting = active_config(tx), dict[str, list[tuple[DecisionRef, None]]]()
    for decision, _, resolved in rows:
        if decision.route in ("suggest", "manual") and not resolved:
            waiting.setdefault(decision.question, []).append((decision, None))
    for name, answers in waiting.items():
        resolve(tx, config.question(tx, name).question, answers, time, "erasure")
    if values:
        _erase_values(tx, [decision for decision, salt, _ in rows if salt])
    records = [(item, time, values, event_id) for item in items]
    tx.insert("erasures", ("item", "time", "answers", "event_id"), records)


def _erase_values(tx: Transaction, rows: Sequence[DecisionRef]) -> None:
    """Give each decision's distinct values a number, so that who agreed with whom is kept."""
    state = active_config(tx)
    questions = {row.id: state.question(tx, row.question).question for row in rows}
    distinct: dict[int, list[str]] = {decision_id: [] for decision_id in questions}
    listed = (tx.list(questions),)
    # $5 and €5 both equal 5, but not each other. With the label first, right and wrong are kept.
    for table in dict.fromkeys(("audits", "labels", *erasable())):
        key = decision_column(table)
        for column in erasable()[table]:
            found = tx.execute(
                f"SELECT DISTINCT {key}, {column} FROM {table} WHERE {key} IN [?]", listed
            )
            changes = [
                (
                    _placeholder(questions[decision_id], value, distinct[decision_id]),
                    decision_id,
                    value,
                )
                for decision_id, value in found.fetchall()
                if value and not questions[decision_id].same(value, NOT_PRESENT)
            ]
            tx.many(f"UPDATE {table} SET {column} = ? WHERE {key} = ? AND {column} = ?", changes)
        if table in sealed_answers():
            tx.execute(f"UPDATE {table} SET salt = NULL WHERE {key} IN [?]", listed)


def _placeholder(question: Question, value: str, distinct: list[str]) -> str:
    """Name a value after the first of the `distinct` ones that it equals, adding it if need be."""
    at = next((at for at, each in enumerate(distinct) if question.same(each, value)), None)
    if at is None:
        at = len(distinct)
        distinct.append(value)
    return f"{PLACEHOLDER}{at + 1}]"
