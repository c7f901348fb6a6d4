"""Where labels come from: the record of each import, and what a forecaster was trained on."""

from collections.abc import Iterable
from typing import NamedTuple

from truing.store.sql import columns
from truing.store.transaction import Transaction

OCCURRED = "CASE WHEN d.route = 'imported' THEN d.occurred_time ELSE d.time END"
"""SQL for when the item of the decision ``d`` occurred, at the earliest; null if unknown."""


class ImportRow(NamedTuple):
    """What was declared of an import. `truing.store.tables.records` says what each column holds."""

    question: str
    time: int
    source: str
    actor: str | None
    random: bool
    blind: bool
    file: str
    fingerprint: str
    items: int
    first_time: int | None
    last_time: int | None
    covers: str | None = None
    last_decision: int | None = None


def add_import(tx: Transaction, row: ImportRow) -> int:
    """Record an import and return its id. One that is only repeated or resumed keeps its record."""
    ids = tx.column("SELECT id FROM imports WHERE fingerprint = ?", (row.fingerprint,))
    for import_id, earlier in read_imports(tx, ids).items():
        if earlier._replace(time=row.time) == row:
            return import_id
    return tx.add("imports", **row._asdict())


def finish_import(tx: Transaction, import_id: int) -> None:
    """Note that the last row of an import of labels is in, so that it may certify."""
    tx.execute("INSERT INTO finished_imports (id) VALUES (?) ON CONFLICT DO NOTHING", (import_id,))


def read_imports(tx: Transaction, ids: Iterable[int]) -> dict[int, ImportRow]:
    """Return some imports by id, oldest first."""
    statement = f"SELECT id, {columns(ImportRow)} FROM imports WHERE id IN [?] ORDER BY id"
    found = tx.execute(statement, (tx.list(ids),)).fetchall()
    return {import_id: ImportRow._make(row) for import_id, *row in found}


def trained_until(tx: Transaction, forecaster_id: int) -> int | None:
    """Return the latest time up to which a forecaster was declared to have learnt from items."""
    found: int | None = tx.value(
        "SELECT max(trained_until) FROM trainings WHERE forecaster_id = ?", (forecaster_id,)
    )
    return found


def declare_training(
    tx: Transaction, forecaster_id: int, until: int, actor: str | None, time: int
) -> None:
    """Record that a forecaster learnt from no item later than `until`."""
    if until != trained_until(tx, forecaster_id):
        tx.add(
            "trainings", forecaster_id=forecaster_id, time=time, actor=actor, trained_until=until
        )
