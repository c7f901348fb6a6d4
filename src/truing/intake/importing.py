"""Labels that come from outside the review queue: past labelled files, and outcomes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from truing.errors import ConflictError
from truing.intake import queries
from truing.intake.queries import LastLabel
from truing.intake.requests import Outcome, item_id
from truing.intake.rows import Verdict, cells, table_decisions
from truing.policy.given import checked_text
from truing.policy.question import Question
from truing.result import Result
from truing.stats.arrays import Ints
from truing.store import decisions, tasks
from truing.store.audit_state import AuditState
from truing.store.controls.cache import active_config
from truing.store.controls.cohort_names import admit_cohorts
from truing.store.controls.forecasters import identify
from truing.store.database import Database
from truing.store.imported_labels import FirstLabel, record_first_labels
from truing.store.labels import Source, mark_audits, record_labels
from truing.store.transaction import Transaction

if TYPE_CHECKING:
    from truing.intake.import_plan import ImportPlan

STEP = 2000
"""Labels to a transaction."""
_OUTCOMES_AT_ONCE = 10_000  # so that a longer list never leaves its transaction idle for long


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
    blanks: int = 0
    """Rows of evidence whose empty truth may mean that there is none. They count as wrong."""
    undated: bool = False
    """Whether evidence came with no dates, so that it can never end a stop."""


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Where some labels come from."""

    source: Source
    random: bool
    blind: bool
    actor: str | None
    import_id: int | None = None
    """The record of their import, once it has been made."""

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
        labelled.append((row, value))
    record_labels(tx, question, labelled, time, **vars(provenance))
    evidence = [row.id for row, _ in labelled if row.audited and provenance.is_evidence]
    tasks.withdraw_tasks(tx, [row.id for row, _ in labelled], audits=False)
    tasks.withdraw_tasks(tx, evidence, audits=True)
    return len(labelled), len(evidence)


def record_outcomes(
    database: Database, outcomes: Sequence[Outcome], by: str | None, now: Callable[[], int]
) -> int:
    """Check outcomes for any questions, record them in one transaction, and count the new ones."""
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.question, bool(outcome.random)].append(outcome)
    with database.read() as tx:
        config = active_config(tx)
        questions = {name: config.question(tx, name).question for name, _ in groups}
    parts = []
    for (name, random), alike in groups.items():
        question = questions[name]
        truths = [(item_id(each.item), question.parse_answer(each.answer)) for each in alike]
        check_one_truth_each(question, truths)
        provenance = Provenance(source="outcome", random=random, blind=True, actor=by)
        for at in range(0, len(truths), _OUTCOMES_AT_ONCE):
            parts.append((question, truths[at : at + _OUTCOMES_AT_ONCE], provenance))

    def record(tx: Transaction) -> int:
        config, time = active_config(tx), now()
        for name, question in questions.items():
            if config.question(tx, name).question != question:
                raise decisions.changed_meanwhile(name)
        return sum(add_labels(tx, *part, time)[0] for part in parts)

    return database.write(record)


def import_rows(
    tx: Transaction,
    plan: ImportPlan,
    rows: Ints,
    wording: str | None,
    provenance: Provenance,
    time: int,
) -> tuple[int, int]:
    """Record labelled rows. Items that the ledger never decided join it, apart from traffic."""
    from truing.intake import decide_table

    table, question = plan.table, plan.table.scored.question
    decide_table.store_contents(tx, table, rows, time)
    is_new = np.isin(rows, decide_table.new_rows(tx, table, rows))
    labels = evidence = 0
    if is_new.any():
        labels, evidence = _import_new(tx, plan, rows[is_new], wording, provenance, time)
    if len(known := rows[~is_new]):
        decide_table.score_rows(tx, table, known, wording, time)
        known = known[plan.answered[known]]
        truths = [*zip(table.items[known], table.expected[known], strict=True)]
        more_labels, more_evidence = add_labels(tx, question, truths, provenance, time)
        labels, evidence = labels + more_labels, evidence + more_evidence
    return labels, evidence


def _import_new(
    tx: Transaction,
    plan: ImportPlan,
    rows: Ints,
    wording: str | None,
    provenance: Provenance,
    time: int,
) -> tuple[int, int]:
    table, question = plan.table, plan.table.scored.question
    state = admit_cohorts(tx, active_config(tx).question(tx, question.name), table.scored.cohorts)
    state, forecaster_id = identify(tx, state, table.model, wording, None, time)
    audited, answered = plan.inclusion[rows] > 0, plan.answered[rows]
    verdict = Verdict(
        route="imported",
        answer=table.predicted[rows],
        inclusion=plan.inclusion[rows],
        base_rate=np.where(audited, plan.base_rate, 0.0),
        audited=audited.astype(tx.driver.flag),
    )
    ids = decisions.next_id(tx) + np.arange(len(rows))
    occurred = [None if each is None else int(each) for each in cells(plan.occurred[rows])]
    of_import = {"import_id": provenance.import_id, "occurred_time": occurred}
    insertion = table_decisions(state, forecaster_id, time, verdict, table, rows, ids, **of_import)
    decisions.append(tx, *insertion, audited=bool(audited.any()), queued=False)
    mark_audits(tx, ids[~answered].tolist(), AuditState.OPENED)  # they must not go uncounted
    columns = (ids, table.predicted[rows], audited, table.expected[rows])
    labels = [*map(FirstLabel, *(column[answered].tolist() for column in columns))]
    return len(labels), record_first_labels(tx, question, labels, time, **vars(provenance))
