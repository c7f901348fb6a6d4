"""Labels that come from outside the review queue: past labelled files, and outcomes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from truing.policy.given import checked_text
from truing.policy.question import Question
from truing.result import Result
from truing.stats.arrays import Bools, Floats, Ints
from truing.store import decisions, tasks
from truing.store.audit_state import (
    AuditState,
)
from truing.store.controls.cache import active_config
from truing.store.controls.forecasters import identify
from truing.store.labels import Source, mark_audit, record_label
from truing.store.transaction import Transaction

if TYPE_CHECKING:
    from truing.intake.checked_table import CheckedTable

STEP = 2000
"""Labels to a transaction."""


@dataclass(frozen=True, kw_only=True)
class Imported(Result):
    """What an import added."""

    presenter: ClassVar[str] = "truing.ledger.presenting:present_imported"

    rows: int
    labels: int
    """Labels that the ledger did not hold already."""
    evidence: int
    """Those of them that can certify: drawn at random, and blind or an outside outcome."""
    unlabelled: int


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Where some labels come from."""

    source: Source
    random: bool
    blind: bool
    actor: str | None

    def __post_init__(self) -> None:
        checked_text(self.actor or "", "by")

    @property
    def is_evidence(self) -> bool:
        """Whether such a label settles an audit."""
        return self.random and self.blind


def add_labels(
    tx: Transaction,
    question: Question,
    truths: Sequence[tuple[str, str | None]],
    provenance: Provenance,
    time: int,
) -> tuple[int, int]:
    """Record each item's truth unless it is a repeat. Count those recorded, and the evidence."""
    columns = "id, item, route, predicted, answer, audited, salt, digest"
    rows = decisions.find(tx, question.name, [item for item, _ in truths], columns)
    said = {
        decision_id: (value, random)
        for decision_id, value, random in tx.execute(
            "SELECT decision_id, value, random FROM labels WHERE decision_id IN [?] AND source = ? "
            "ORDER BY id",
            (tx.list(row.id for row in rows.values()), provenance.source),
        ).fetchall()
    }
    labelled = []
    for item, value in truths:
        if not (row := rows.get(item)):
            raise decisions.unknown_item(question.name, item)
        if row.digest and not row.salt:
            continue  # its values are erased, and must not come back
        if row.id in said and said[row.id][1] >= provenance.random:
            last = said[row.id][0]
            if last == value or question.same(last, value):
                continue
        said[row.id] = value, provenance.random
        record_label(tx, question, row, value, time, **vars(provenance))
        labelled.append(row)
    evidence = [row.id for row in labelled if row.audited and provenance.is_evidence]
    tasks.withdraw_tasks(tx, [row.id for row in labelled], audits=False)
    tasks.withdraw_tasks(tx, evidence, audits=True)
    return len(labelled), len(evidence)


def wanted_rows(sheet: CheckedTable) -> Bools:
    """Mark the rows that were labelled, or drawn to be."""
    return np.asarray((sheet.scored.expected.codes >= 0) | sheet.scored.unresolved)


def inclusion_probabilities(sheet: CheckedTable) -> Floats:
    """Give the rows' chances of being drawn. From relative weights, the likeliest gets 1."""
    scored = sheet.scored
    if scored.inclusion is not None:
        return scored.inclusion
    if scored.weights is None:
        return np.ones(len(sheet))
    return np.asarray(np.nanmin(scored.weights) / scored.weights)


def import_rows(
    tx: Transaction,
    sheet: CheckedTable,
    rows: Ints,
    inclusion: Floats,
    wording: str | None,
    provenance: Provenance,
    time: int,
) -> tuple[int, int]:
    """Record labelled rows. Items that the ledger never decided join it, apart from traffic."""
    from truing.intake import decide_table

    scored, question = sheet.scored, sheet.scored.question
    decide_table.store_contents(tx, sheet, rows, time)
    new = decide_table.new_rows(tx, sheet, rows)
    if len(new):
        state = active_config(tx).question(tx, question.name)
        state, forecaster_id = identify(tx, state, sheet.model, wording, None, time)
        answer = sheet.predicted[new]
        columns = {
            **decide_table.item_columns(tx, sheet, new),
            **decide_table.score_columns(sheet, new, answer),
            "forecaster_id": forecaster_id,
            "controls_id": state.controls_id,
            "time": time,
            "route": "imported",
            "answer": answer,
            "certified": False,
            "inclusion": inclusion[new] if provenance.is_evidence else 0.0,
            "base_rate": float(np.nanmin(inclusion)) if provenance.is_evidence else 0.0,
            "audited": provenance.is_evidence,
        }
        decisions.append(
            tx, *decide_table.as_rows(columns), audited=provenance.is_evidence, queued=False
        )
        if scored.pending is not None:  # drawn and never answered, which must not go uncounted
            for at in np.flatnonzero(scored.pending[new]).tolist():
                mark_audit(tx, int(columns["id"][at]), AuditState.OPENED)
    if len(new) < len(rows):
        decide_table.score_rows(tx, sheet, rows, wording, time)
    answered = scored.expected.codes[rows] >= 0
    if scored.ambiguous is not None:
        answered |= scored.ambiguous[rows]
    truths = zip(sheet.items[rows[answered]], sheet.expected[rows[answered]], strict=True)
    return add_labels(tx, question, [*truths], provenance, time)
