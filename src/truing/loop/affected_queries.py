"""The SQL for the items that a breach puts in doubt."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from truing.loop.queries import id_span
from truing.store.tasks import STILL_OPEN
from truing.store.times import DAY
from truing.store.transaction import Transaction

_IDS_IN_A_READ = 4096


class AutomatedRow(NamedTuple):
    """An automated item, and what has become of it."""

    item: str
    time: int
    predicted: str | None
    cohorts: str | None
    state: str


class AutomatedCount(NamedTuple):
    """How many automated items are alike in all but their id and time."""

    items: int
    predicted: str | None
    cohorts: str | None
    state: str


class AutomatedSpan(NamedTuple):
    """What was automated from `since` to the controls `stop`, or without those to `until`."""

    tx: Transaction
    question: str
    forecaster_id: int
    since: int
    until: int
    stop: int | None

    def rows(self) -> Iterator[AutomatedRow]:
        """Give the items, oldest first, reading no further than is asked for."""
        ids = self._ids()
        for at in range(0, len(ids), _IDS_IN_A_READ):
            statement, values = self._select(ids[at : at + _IDS_IN_A_READ])
            yield from self.tx.select(AutomatedRow, f"{statement} ORDER BY id", values)

    def counts(self) -> list[AutomatedCount]:
        """Count the items by answer, cohorts and state."""
        statement, values = self._select(self._ids())
        alike = "predicted, cohorts, state"
        grouped = f"SELECT count(*), {alike} FROM ({statement}) found GROUP BY {alike}"
        return self.tx.select(AutomatedCount, grouped, values)

    def _ids(self) -> range:
        days = self.since // DAY, self.until // DAY + 1
        ids = id_span(self.tx, self.question, self.forecaster_id, *days, only_automated=True)
        return range(ids.first, ids.last + 1)

    def _select(self, ids: range) -> tuple[str, tuple[int, ...]]:
        statement = f"""SELECT item, time, predicted, cohorts, CASE
            WHEN EXISTS (SELECT 1 FROM labels l WHERE l.decision_id = d.id) THEN CASE
                WHEN EXISTS (SELECT 1 FROM overturns o WHERE o.decision_id = d.id)
                THEN 'overturned' ELSE 'reviewed' END
            WHEN EXISTS (SELECT 1 FROM tasks t WHERE t.decision_id = d.id AND {STILL_OPEN})
                THEN 'queued'
            WHEN EXISTS (SELECT 1 FROM erasures e WHERE e.item = d.item) THEN 'erased'
            ELSE 'unreviewed' END AS state
        FROM decisions d
        WHERE id BETWEEN ? AND ? AND forecaster_id = ? AND route = 'automate' AND time >= ?
            AND {"controls_id < ?" if self.stop else "time <= ?"}"""
        return statement, (ids[0], ids[-1], self.forecaster_id, self.since, self.stop or self.until)


def controls_made_at(tx: Transaction, question: str, time: int) -> list[int]:
    """List the ids of the controls that were put in force at one instant, in order."""
    statement = "SELECT id FROM controls WHERE question = ? AND time = ? ORDER BY id"
    return tx.column(statement, (question, time))
