"""Labels that come from outside the review queue: past labelled files, and outcomes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from truing.errors import ConflictError
from truing.intake import queries
from truing.intake.queries import LastLabel
from truing.intake.requests import Outcome, item_id
from truing.intake.rows import Verdict, table_decisions
from truing.policy.given import checked_text
from truing.policy.question import Question
from truing.result import Result
from truing.stats.arrays import Bools, Floats, Ints
from truing.store import decisions, tasks
from truing.store.audit_state import AuditState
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


def check_one_truth_each(question: Question, truths: Iterable[tuple[str, str]]) -> None:
    """Raise if one call or table gives an item two truths, since no order says which is right."""
    first: dict[str, str] = {}
    for item, value in truths:
        if not question.same(first.setdefault(item, value), value):
            raise ConflictError(
                f"Item {item!r} is given two different true answers to {question.name!r}, so "
                "nothing was recorded. Keep the right one."
            )


def add_labels(
    tx: Transaction,
    question: Question,
    truths: Sequence[tuple[str, str | None]],
    provenance: Provenance,
    time: int,
) -> tuple[int, int]:
    """Record each item's truth unless it is a repeat. Count those recorded, and the evidence."""
    found = queries.decisions_to_label(tx, question.name, [item for item, _ in truths])
    latest = queries.last_labels(tx, [row.id for row in found.values() if row], provenance.source)
    labelled = []
    for item, value in truths:
        if item not in found:
            raise decisions.unknown_item(question.name, item)
        if (row := found[item]) is None:
            continue  # its values are erased, and must not come back
        last = latest.get(row.id)
        if last and (last.value == value or question.same(last.value, value)):
            newly_random = provenance.random and not last.random
            if not newly_random:
                continue  # a repeat, which says nothing new
        latest[row.id] = LastLabel(row.id, value, provenance.random)
        record_label(tx, question, row, value, time, **vars(provenance))
        labelled.append(row)
    evidence = [row.id for row in labelled if row.audited and provenance.is_evidence]
    tasks.withdraw_tasks(tx, [row.id for row in labelled], audits=False)
    tasks.withdraw_tasks(tx, evidence, audits=True)
    return len(labelled), len(evidence)


def add_outcomes(tx: Transaction, outcomes: Sequence[Outcome], by: str | None, time: int) -> int:
    """Record outcomes for any questions, and count the new ones."""
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.question, bool(outcome.random)].append(outcome)
    added = 0
    for (name, random), alike in groups.items():
        question = active_config(tx).question(tx, name).question
        truths = [(item_id(each.item), question.parse_answer(each.answer)) for each in alike]
        check_one_truth_each(question, truths)
        provenance = Provenance(source="outcome", random=random, blind=True, actor=by)
        added += add_labels(tx, question, truths, provenance, time)[0]
    return added


def wanted_rows(table: CheckedTable) -> Bools:
    """Mark the rows that were labelled, or drawn to be."""
    return np.asarray((table.scored.expected.codes >= 0) | table.scored.unresolved)


def inclusion_probabilities(table: CheckedTable) -> Floats:
    """Give the rows' chances of being drawn. From relative weights, the likeliest gets 1."""
    scored = table.scored
    if scored.inclusion is not None:
        return scored.inclusion
    if scored.weights is None:
        return np.ones(len(table))
    return np.asarray(np.nanmin(scored.weights) / scored.weights)


def import_rows(
    tx: Transaction,
    table: CheckedTable,
    rows: Ints,
    inclusion: Floats,
    wording: str | None,
    provenance: Provenance,
    time: int,
) -> tuple[int, int]:
    """Record labelled rows. Items that the ledger never decided join it, apart from traffic."""
    from truing.intake import decide_table

    scored, question = table.scored, table.scored.question
    decide_table.store_contents(tx, table, rows, time)
    new = decide_table.new_rows(tx, table, rows)
    if len(new):
        state = active_config(tx).question(tx, question.name)
        state, forecaster_id = identify(tx, state, table.model, wording, None, time)
        verdict = Verdict(
            route="imported",
            answer=table.predicted[new],
            inclusion=inclusion[new] if provenance.is_evidence else 0.0,
            base_rate=float(np.nanmin(inclusion)) if provenance.is_evidence else 0.0,
            audited=provenance.is_evidence,
        )
        ids = decisions.next_id(tx) + np.arange(len(new))
        insertion = table_decisions(state, forecaster_id, time, verdict, table, new, ids)
        decisions.append(tx, *insertion, audited=provenance.is_evidence, queued=False)
        if scored.pending is not None:  # drawn and never answered, which must not go uncounted
            for at in np.flatnonzero(scored.pending[new]).tolist():
                mark_audit(tx, int(ids[at]), AuditState.OPENED)
    if len(new) < len(rows):
        decide_table.score_rows(tx, table, rows, wording, time)
    answered = scored.expected.codes[rows] >= 0
    if scored.ambiguous is not None:
        answered |= scored.ambiguous[rows]
    truths = zip(table.items[rows[answered]], table.expected[rows[answered]], strict=True)
    return add_labels(tx, question, [*truths], provenance, time)
