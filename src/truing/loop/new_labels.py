"""Which audits have gained a label or a score since a question's last turn."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from truing.loop import queries
from truing.loop.monitors.queries import last_summarised_label
from truing.loop.new_label_queries import (
    ImportedAudits,
    LabelledAudits,
    LabelledAutomated,
    NewDisputes,
    RescoredAudits,
    newly_disputed,
    newly_imported,
    newly_labelled,
    newly_labelled_automated,
    newly_scored,
)
from truing.loop.turn import Turn
from truing.store.transaction import Transaction

Row = TypeVar(
    "Row",
    LabelledAudits,
    ImportedAudits,
    RescoredAudits,
    LabelledAutomated,
    NewDisputes,
)


class NewLabels:
    """The labels and scores recorded up to a point that is fixed for a whole check."""

    def __init__(self, tx: Transaction) -> None:
        self._last_label = last_summarised_label(tx)  # some monitors see labels only there
        self._last_score = tx.last_id("scores")
        self._last_answer = tx.last_id("answers")
        self._declarations = queries.declarations(tx)
        # Questions are checked together, so they nearly always ask about the same range of ids.
        self._found: dict[tuple[object, int], dict[str, list[Any]]] = {}

    def take_in(self, turn: Turn) -> dict[int | None, int]:
        """Return when the oldest audit with a new label or score was drawn.

        A new label concerns every forecaster, and is under None. A new score is under the id of
        its forecaster. The same ones are returned again until `mark_read` is called.
        """
        memory, changed_from = turn.memory, dict[int | None, int]()
        labels = memory.last_label, self._last_label
        scores = memory.last_score, self._last_score
        for labelled in self._rows(turn, newly_labelled, *labels):
            changed_from[None] = labelled.oldest
            memory.note_resolved(labelled.newest_resolved or 0)
        for automated in self._rows(turn, newly_labelled_automated, *labels):
            memory.note_automated_labelled(automated)
        for disputes in self._rows(turn, newly_disputed, memory.last_answer, self._last_answer):
            memory.note_disputed(disputes.oldest)
        for imported in self._rows(turn, newly_imported, *labels):
            memory.note_seen(imported.forecaster_id, turn.now)
        for scored in self._rows(turn, newly_scored, *scores):
            memory.note_seen(scored.forecaster_id, turn.now).note_rescored()
            if scored.oldest is not None:
                changed_from[scored.forecaster_id] = scored.oldest
        if self._declarations.get(turn.name, 0) > memory.declarations:
            changed_from[None] = 0  # audits of any age may have begun or ceased to count
            turn.has_new_declaration = True
            if turn.declarations and not turn.traffic.days:
                # Outcomes take longer than a forecaster is watched after its last item.
                for day in queries.daily_totals(turn.tx, turn.name, 0, turn.today)[-1:]:
                    memory.note_seen(day.forecaster_id, turn.now)
        return changed_from

    def mark_read(self, turn: Turn) -> None:
        """Keep these labels and scores from being new in the question's next turn."""
        turn.memory.advance_cursors(self._last_label, self._last_score, self._last_answer)
        turn.memory.note_declarations(self._declarations.get(turn.name, 0))

    def _rows(
        self, turn: Turn, query: Callable[[Transaction, int, int], list[Row]], after: int, last: int
    ) -> list[Row]:
        """Return the turn's part of a query, which is run once for all the questions."""
        if after >= last:
            return []
        if (query, after) not in self._found:
            by_question = defaultdict(list)
            for row in query(turn.tx, after, last):
                by_question[row.question].append(row)
            self._found[query, after] = by_question
        return self._found[query, after][turn.name]
