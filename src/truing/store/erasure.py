"""Removing what items said, while keeping the statistics about them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate

from truing.errors import NotFoundError
from truing.policy.question import Question
from truing.policy.values import NOT_PRESENT
from truing.store import tasks
from truing.store.controls.cache import active_config
from truing.store.decisions import float_id_hint
from truing.store.labels import resolve
from truing.store.rows import DecisionRef
from truing.store.salted_hashes import SALT_BYTES
from truing.store.sql import columns
from truing.store.transaction import Transaction

PLACEHOLDER = "[erased "
CONTENT = {"contents": "body", "attachments": "data", "notes": "text", "reasons": "text"}
"""The tables whose rows every erasure of an item empties, each with its erasable column."""
_STEP_BYTES = 2**24
_WIDER_ROW = 4
"""The most that a row of format 1 gains, in bytes, when it is written with today's columns."""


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
    by_item = (*CONTENT, "known_answers", "seeded_answers", "guidance")
    return sorted({*by_item, "forecasters", "signals", *erasable()})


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


def first_step(tx: Transaction, items: Sequence[str]) -> int:
    """Count how many of the first items can be erased in one short step. Files take the longest."""
    sizes = dict(
        tx.execute(
            "SELECT item, sum(length(data)) FROM attachments WHERE item IN [?] GROUP BY item",
            (tx.list(items),),
        ).fetchall()
    )
    totals = accumulate(sizes.get(item) or 0 for item in items)
    return max(1, sum(total <= _STEP_BYTES for total in totals))


def unerased(tx: Transaction, items: Sequence[str], values: bool) -> list[str]:
    """Give those of the items that still have something for `erase` to remove."""
    listed = {"items": tx.list(items), "values": values}
    return tx.column(
        """SELECT item FROM contents WHERE item IN [:items] AND salt IS NOT NULL
        UNION SELECT item FROM attachments WHERE item IN [:items] AND salt IS NOT NULL
        UNION SELECT item FROM reasons WHERE item IN [:items] AND salt IS NOT NULL
        UNION SELECT item FROM notes WHERE item IN [:items] AND salt IS NOT NULL
        UNION SELECT item FROM decisions WHERE item IN [:items] AND :values AND (salt IS NOT NULL
            OR EXISTS (SELECT 1 FROM signals s
                WHERE s.decision_id = decisions.id AND s.salt IS NOT NULL))""",
        listed,
    )


@dataclass
class Touched:
    """The tables in which an erasure changed rows, and those where it may have lengthened one."""

    changed: set[str] = field(default_factory=set)
    grown: set[str] = field(default_factory=set)


def erase(tx: Transaction, items: Sequence[str], values: bool, event_id: int, time: int) -> Touched:
    """Remove the items' content, attachments and notes, and with `values` values and signals."""
    listed, touched = (tx.list(items),), Touched()
    for table, column in CONTENT.items():
        emptied = f"UPDATE {table} SET {column} = NULL, salt = NULL"
        if tx.execute(f"{emptied} WHERE item IN [?] AND salt IS NOT NULL", listed).rowcount:
            touched.changed.add(table)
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
        _erase_values(tx, [decision for decision, salt, _ in rows if salt], touched)
        emptied = "UPDATE signals SET body = NULL, salt = NULL WHERE decision_id IN [?]"
        ids = tx.list([decision.id for decision, _, _ in rows])
        if tx.execute(f"{emptied} AND salt IS NOT NULL", (ids,)).rowcount:
            touched.changed.add("signals")
    records = [(item, time, values, event_id) for item in items]
    tx.insert("erasures", ("item", "time", "answers", "event_id"), records)
    return touched


def _erase_values(tx: Transaction, rows: Sequence[DecisionRef], touched: Touched) -> None:
    """Give each decision's distinct values a number, so that who agreed with whom is kept."""
    state = active_config(tx)
    questions = {row.id: state.question(tx, row.question).question for row in rows}
    distinct: dict[int, list[str]] = {decision_id: [] for decision_id in questions}
    listed = (tx.list(questions),)
    # $5 and €5 both equal 5, but not each other. With the label first, right and wrong are kept.
    for table in dict.fromkeys(("audits", "labels", *erasable())):
        key = decision_column(table)
        # The salt goes first, to leave room for a placeholder that is longer than its value.
        room, growth = 0, Counter[int]()
        if table in sealed_answers():
            room = SALT_BYTES - _WIDER_ROW
            if tx.execute(f"UPDATE {table} SET salt = NULL WHERE {key} IN [?]", listed).rowcount:
                touched.changed.add(table)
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
            longest = Counter[int]()
            for placeholder, decision_id, value in changes:
                touched.changed.add(table)
                longest[decision_id] = max(longest[decision_id], len(placeholder) - len(value))
            growth += longest
        if max(growth.values(), default=0) > room:
            touched.grown.add(table)


def _placeholder(question: Question, value: str, distinct: list[str]) -> str:
    """Name a value after the first of the `distinct` ones that it equals, adding it if need be."""
    at = next((at for at, each in enumerate(distinct) if question.same(each, value)), None)
    if at is None:
        at = len(distinct)
        distinct.append(value)
    return f"{PLACEHOLDER}{at + 1}]"


def items_with_erasure(tx: Transaction, items: Sequence[str], *, answers: bool = False) -> set[str]:
    """Pick the items that have an erasure on record. With `answers`, it must include those."""
    statement = "SELECT item FROM erasures WHERE item IN [?]" + (" AND answers" if answers else "")
    return set(tx.column(statement, (tx.list(items),)))
