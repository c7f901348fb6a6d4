"""How far retention has come through the decisions, for their content and for their values."""

from __future__ import annotations

from itertools import takewhile
from typing import NamedTuple

from truing.store.transaction import Transaction


class Expired(NamedTuple):
    """The next decisions that retention has to deal with."""

    items: list[str]
    last_id: int


def _cursor(values: bool) -> str:
    return "values_expired" if values else "contents_expired"


def next_expired(
    tx: Transaction, before: int, future: int, values: bool, limit: int
) -> Expired | None:
    """Find the next decisions made by the time `before`. Content and `values` have a cursor each.

    Ids give the true order of decisions. So one that a wrong clock dated after `future` expires
    with the next that has a possible date.
    """
    cursor = f"id > (SELECT {_cursor(values)} FROM ledger)"
    dated = tx.execute(
        f"SELECT id, time FROM decisions WHERE {cursor} AND time <= ? ORDER BY id LIMIT {limit}",
        (future,),
    ).fetchall()
    if not (old := [*takewhile(lambda row: row[1] <= before, dated)]):
        return None
    rows = tx.execute(
        f"SELECT id, item FROM decisions WHERE {cursor} AND id <= ? ORDER BY id LIMIT {limit}",
        (old[-1][0],),
    ).fetchall()
    return Expired([*dict.fromkeys(item for _, item in rows)], rows[-1][0])


def move_cursor(tx: Transaction, last_id: int, values: bool) -> None:
    """Note that retention has dealt with the decisions up to one."""
    cursor = _cursor(values)
    tx.execute(f"UPDATE ledger SET {cursor} = ? WHERE {cursor} < ?", (last_id, last_id))
