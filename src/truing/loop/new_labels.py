"""Which audits have gained a label or a score since a question's last turn."""

from __future__ import annotations

from typing import Any

from truing.loop.state import ForecasterMemory
from truing.loop.turn import Turn
from truing.store.transaction import Transaction

# The subqueries, and grouping by an expression, keep the planner off the indexes by question.
_LABELLED = """
    SELECT question || '', min(time), max(CASE WHEN settled_time IS NOT NULL THEN time END)
    FROM audits
    WHERE decision_id IN (SELECT decision_id FROM labels WHERE id > ? AND id <= ? AND random)
    GROUP BY 1"""
_SCORED = """
    SELECT f.question, f.id, min((SELECT a.time FROM audits a WHERE a.decision_id = s.decision_id))
    FROM scores s JOIN forecasters f ON f.id = s.forecaster_id WHERE s.id > ? AND s.id <= ?
    GROUP BY 1, 2"""
_IMPORTED = """
    SELECT question || '', forecaster_id FROM decisions WHERE route = 'imported' AND audited
        AND id IN (SELECT decision_id FROM labels WHERE id > ? AND id <= ? AND source = 'import')
    GROUP BY 1, 2"""


class NewLabels:
    """The labels and scores recorded up to a point that is fixed for a whole check."""

    def __init__(self, tx: Transaction) -> None:
        self._last_label = int(tx.value("SELECT max(id) FROM labels") or 0)
        self._last_score = int(tx.value("SELECT max(id) FROM scores") or 0)
        # Questions are checked together, so they nearly always ask about the same stretch.
        self._found: dict[tuple[str, int], dict[str, list[Any]]] = {}

    def take_in(self, turn: Turn) -> dict[int | None, int]:
        """Give when the oldest audit with news was drawn: by forecaster, and under None for all."""
        memory, changed = turn.memory, dict[int | None, int]()
        labels, scores = (
            (memory.last_label, self._last_label),
            (memory.last_score, self._last_score),
        )
        for oldest, newest in self._rows(turn, _LABELLED, labels):
            changed[None], memory.newest_resolved_draw_time = (
                oldest,
                max(memory.newest_resolved_draw_time, newest or 0),
            )
        for (forecaster_id,) in self._rows(turn, _IMPORTED, labels):
            _forecast(turn, forecaster_id)
        for forecaster_id, oldest in self._rows(turn, _SCORED, scores):
            _forecast(turn, forecaster_id).rescored = True
            if oldest is not None:
                changed[forecaster_id] = oldest
        memory.last_label, memory.last_score = max(labels), max(scores)
        return changed

    def _rows(self, turn: Turn, sql: str, span: tuple[int, int]) -> list[Any]:
        if (sql, span[0]) not in self._found:
            found = self._found[sql, span[0]] = {}
            for question, *row in turn.tx.execute(sql, span) if span[0] < span[1] else ():
                found.setdefault(question, []).append(row)
        return self._found[sql, span[0]].get(turn.name, [])


def _forecast(turn: Turn, forecaster_id: int) -> ForecasterMemory:
    memory = turn.memory.forecasters.setdefault(forecaster_id, ForecasterMemory(seen=turn.now))
    memory.seen = turn.now
    return memory
