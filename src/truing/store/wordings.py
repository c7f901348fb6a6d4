"""Erasing a wording that only erased items used, such as a system message that quotes one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from truing.store.controls import stored
from truing.store.erasure import PLACEHOLDER
from truing.store.transaction import Transaction

_SCORED = {
    "decisions": ("decisions d", "d"),
    "scores": ("scores s JOIN decisions d ON d.id = s.decision_id", "s"),
}


class Wordings(NamedTuple):
    """Some items' forecasters whose wording came with a call, and not from the settings."""

    unused: set[int]
    """Those that no other item or policy needs."""
    shared: set[int]
    sealed: set[int]
    """Those that are unused, but which format 1 put into the hash chain as they are."""
    reach: dict[str, int]
    """The last row of each table that was looked at."""


def find(tx: Transaction, items: Sequence[str]) -> Wordings:
    """Sort the wordings of items that are being erased. It may read every decision once."""
    rows = tx.execute(
        """SELECT id, question, wording, salt FROM forecasters
        WHERE wording <> '' AND id IN (
            SELECT forecaster_id FROM decisions WHERE item IN [:items]
            UNION SELECT s.forecaster_id FROM scores s JOIN decisions d ON d.id = s.decision_id
            WHERE d.item IN [:items])""",
        {"items": tx.list(items)},
    ).fetchall()
    configured = {name: stored.configured_wordings(tx, name) for name in {row[1] for row in rows}}
    is_salted = {
        number: bool(salt)
        for number, question, wording, salt in rows
        if wording not in configured[question] and wording != f"{PLACEHOLDER}{number}]"
    }
    reach = {table: tx.last_id(table) for table in _SCORED}
    unused = _unused(tx, {*is_salted}, items, dict.fromkeys(_SCORED, 0))
    sealed = {number for number in unused if not is_salted[number]}
    return Wordings(unused - sealed, is_salted.keys() - unused, sealed, reach)


def _unused(
    tx: Transaction, ids: set[int], items: Sequence[str], after: dict[str, int]
) -> set[int]:
    """Pick the forecasters with no policy, and no later row for an item that is to be kept."""
    if ids:
        statement = "SELECT forecaster_id FROM policies WHERE forecaster_id IN [?]"
        ids = ids.difference(tx.column(statement, (tx.list(ids),)))
    expired = tx.value("SELECT contents_expired FROM ledger") if ids else 0
    for table, (rows, row) in _SCORED.items():
        last = max(after[table], expired) if table == "decisions" else after[table]
        while ids and (
            found := tx.execute(
                f"""SELECT {row}.id, {row}.forecaster_id FROM {rows}
                WHERE {row}.id > ? AND {row}.forecaster_id IN [?] AND d.id > {expired}
                    AND NOT (d.item IN [?])
                    AND NOT EXISTS (SELECT 1 FROM erasures e WHERE e.item = d.item)
                ORDER BY {row}.id LIMIT 1""",
                (last, tx.list(ids), tx.list(items)),
            ).fetchall()
        ):
            last, ids = found[0][0], ids - {found[0][1]}
    return ids


def erase(tx: Transaction, found: Wordings, items: Sequence[str]) -> set[int]:
    """Erase the unused wordings that no item has come to use since, and return their ids."""
    if ids := _unused(tx, found.unused, items, found.reach):
        tx.many(
            "UPDATE forecasters SET wording = ?, salt = NULL WHERE id = ?",
            [(f"{PLACEHOLDER}{number}]", number) for number in ids],
        )
        stored.new_generation(tx)
    return ids
