"""Erasing text that format 1 put into the hash chain as it was, with no salted hash in its place.

That is the wording of a request, and an imported truth that was none of a choice's labels. The
seals over such text cannot match without it, so they are made anew, and their checkpoints are lost.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from truing.store import chain
from truing.store.controls.cache import active_config
from truing.store.erasure import PLACEHOLDER
from truing.store.events import add_event
from truing.store.transaction import Transaction

_COPIES = {"labels": "value", "resolutions": "answer", "audits": "label"}
TABLES = ("forecasters", *_COPIES)


def stray_truths(tx: Transaction, items: Sequence[str]) -> list[tuple[int, str]]:
    """List the decision and text of the items' imported truths that were never a label."""
    rows = tx.execute(
        """SELECT d.question, d.id, l.value FROM decisions d JOIN labels l ON l.decision_id = d.id
        WHERE d.item IN [?] AND l.digest IS NULL AND l.import_id IS NULL
            AND l.source = 'import' AND l.value IS NOT NULL""",
        (tx.list(items),),
    ).fetchall()
    labels = {}
    for name in {row[0] for row in rows}:
        question = active_config(tx).question(tx, name).question
        if question.is_choice:
            past = tx.column("SELECT DISTINCT labels FROM forecasters WHERE question = ?", (name,))
            labels[name] = {*question.labels}.union(*map(msgspec.json.decode, past))
    return [
        (decision_id, value)
        for name, decision_id, value in rows
        if name in labels and value not in labels[name] and not value.startswith(PLACEHOLDER)
    ]


def erase(
    tx: Transaction,
    truths: Sequence[tuple[int, str]],
    forecasters: Collection[int],
    who: dict[str, Any],
    time: int,
) -> None:
    """Erase stray truths, and drop the seals over them and over some `forecasters`' wordings."""
    first = {"forecasters": min(forecasters)} if forecasters else {}
    changes = [(f"{PLACEHOLDER}1]", *each) for each in truths]
    for table, column in _COPIES.items():
        tx.many(f"UPDATE {table} SET {column} = ? WHERE decision_id = ? AND {column} = ?", changes)
        if truths and table in chain.SEALED:
            statement = f"SELECT min(id) FROM {table} WHERE decision_id IN [?]"
            if row := tx.value(statement, (tx.list(number for number, _ in truths),)):
                first[table] = row
    head = chain.checkpoint(tx)
    dropped = chain.drop_seals(tx, first)
    add_event(tx, "reseal", time, **who, checkpoint=head, first_seal=dropped)
