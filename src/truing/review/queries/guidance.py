"""Queries on the guidance that adjudicators publish."""

from collections.abc import Sequence
from typing import NamedTuple

from truing.store.sql import columns
from truing.store.transaction import Transaction


class GuidanceRow(NamedTuple):
    """A piece of guidance. Its text is None once it is erased, which also withdraws it."""

    id: int
    question: str
    text: str | None
    actor: str
    time: int
    withdrawn: int | None


_GUIDANCE = f"SELECT {columns(GuidanceRow)} FROM guidance"


def find(tx: Transaction, number: int) -> GuidanceRow | None:
    """Look guidance up by its id."""
    return tx.select_one(GuidanceRow, f"{_GUIDANCE} WHERE id = ?", (number,))


def find_same(tx: Transaction, question: str, item: str, text: str) -> GuidanceRow | None:
    """Look for guidance in force that says the same of the same item."""
    statement = f"{_GUIDANCE} WHERE item = ? AND question = ? AND text = ? AND withdrawn IS NULL"
    return tx.select_one(GuidanceRow, statement, (item, question, text))


def in_force(tx: Transaction, question: str, except_item: str) -> list[GuidanceRow]:
    """List a question's guidance, newest first, apart from that which came from one item."""
    statement = f"""{_GUIDANCE} WHERE question = ? AND withdrawn IS NULL AND item <> ?
        ORDER BY id DESC"""
    return tx.select(GuidanceRow, statement, (question, except_item))


def add(tx: Transaction, question: str, item: str, text: str, time: int, by: str) -> int:
    """Store guidance, and return its id."""
    return tx.add("guidance", question=question, item=item, time=time, actor=by, text=text)


def withdraw(tx: Transaction, number: int, time: int) -> None:
    """Take guidance out of force."""
    tx.execute("UPDATE guidance SET withdrawn = ? WHERE id = ?", (time, number))


def erase(tx: Transaction, items: Sequence[str]) -> int:
    """Withdraw the guidance that came from some items, remove its text, and count it."""
    changed = tx.execute(
        "UPDATE guidance SET text = NULL, withdrawn = coalesce(withdrawn, time) WHERE item IN [?]",
        (tx.list(items),),
    )
    return int(changed.rowcount)
