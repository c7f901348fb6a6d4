"""Recording a past labelled file, a step at a time."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

import numpy as np

from truing.intake import decide_table
from truing.intake.import_plan import ImportPlan
from truing.intake.rows import Verdict, cells, table_decisions, table_signals
from truing.intake.truths import Provenance, new_truths
from truing.result import Result
from truing.stats.arrays import Ints
from truing.store import decisions
from truing.store.audit_state import AuditState
from truing.store.controls.cache import active_config
from truing.store.controls.cohort_names import admit_cohorts
from truing.store.controls.forecasters import identify
from truing.store.imported_labels import FirstLabel, record_first_labels
from truing.store.labels import mark_audits
from truing.store.signals import add_signals
from truing.store.transaction import Transaction

STEP = 2000
"""Labels to a transaction."""
_USUAL_DIP = 0.75
"""Real error rates move, so a fall to this part of the earlier one passes, however clear it is."""


@dataclass(frozen=True, kw_only=True)
class Matured:
    """The items that a declaration has added to those whose truth is known."""

    items: int
    wrong: int
    """Those of them that have an outcome against their answer."""
    earlier_items: int
    earlier_wrong: int
    """The same two counts, of the items that had matured before."""
    answered_later: int
    last_answered: datetime | None
    """The items that were decided by its date but got their answer after it, and the last time."""

    @property
    def has_fewer_wrong(self) -> bool:
        """Whether they have so few errors that a warning is due, as in at most 5% of imports."""
        return self._falls_short(0.05)

    @property
    def has_far_fewer_wrong(self) -> bool:
        """Whether they have so few errors that a refusal is due, as in at most 1% of imports."""
        return self._falls_short(0.01)

    def _falls_short(self, risk: float) -> bool:
        """Test their share of errors against the earlier share, exactly.

        The `risk` of a false alarm holds while items go wrong independently, at a steady rate.
        """
        from truing.stats.drift import fisher_p_value  # so that other tables never load SciPy

        if self.wrong * self.earlier_items >= _USUAL_DIP * self.earlier_wrong * self.items:
            return False
        wrong, items = (self.wrong, self.earlier_wrong), (self.items, self.earlier_items)
        return fisher_p_value(wrong, items, fewer=True) <= risk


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
    overturned: int | None = None
    """Answers that were acted on, and that its new outcomes call wrong. None for past labels."""
    overturned_amount: float | None = None
    """The sum of those items' amounts, if any has one."""
    upheld: int = 0
    """Listed items that got the covered answer, and whose outcome says that it was right."""
    replaced: int = 0
    """Items whose earlier outcome it replaced."""
    skipped: tuple[str, ...] = ()
    """The ids that it left out, since they have no decision."""
    implied: str | None = None
    """The outcome that every listed item was taken to have, if the table has no outcome column."""
    covers: str | None = None
    complete_to: datetime | None = None
    """The answer for which outcomes were declared complete, and the last moment that is covered."""
    moved_back_from: datetime | None = None
    """The later moment that had been declared before, if this import takes that back."""
    matured: Matured | None = None
    audits_settled: int = 0
    """Audits to which that declaration gave their label."""


def import_rows(
    tx: Transaction,
    plan: ImportPlan,
    rows: Ints,
    wording: str | None,
    provenance: Provenance,
    time: int,
) -> tuple[int, int]:
    """Record labelled rows. Items that the ledger never decided join it, apart from traffic."""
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
        more_labels, more_evidence = new_truths(tx, question, truths, provenance, time).write(tx)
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
    add_signals(tx, table_signals(forecaster_id, table, rows, ids))
    mark_audits(tx, ids[~answered].tolist(), AuditState.OPENED)  # they must not go uncounted
    columns = (ids, table.predicted[rows], audited, table.expected[rows])
    labels = [*map(FirstLabel, *(column[answered].tolist() for column in columns))]
    return len(labels), record_first_labels(tx, question, labels, time, **vars(provenance))
