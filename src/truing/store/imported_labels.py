"""Recording at once the labels of items that have just joined the ledger by an import.

Such a label is its item's first, and nothing waits for it. So it needs none of the weighing that
`truing.store.labels` does.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from truing.policy.question import Question
from truing.store.audit_state import AuditState
from truing.store.labels import LABEL_COLUMNS
from truing.store.salted_hashes import seal_answers
from truing.store.transaction import Transaction

# An import is no traffic, so the summaries have nothing to catch up with.
_SETTLE = """UPDATE audits SET state = ?, correct = ?, wrong = ?, settled_time = ?, stale = FALSE,
    (label_id, label) = (SELECT id, value FROM labels WHERE labels.decision_id = audits.decision_id)
    WHERE decision_id IN [?]"""


class FirstLabel(NamedTuple):
    """A new decision, with its truth. That is None if the item was ruled ambiguous."""

    decision_id: int
    predicted: str | None
    audited: bool
    value: str | None


def record_first_labels(
    tx: Transaction,
    question: Question,
    labels: Sequence[FirstLabel],
    time: int,
    *,
    source: str,
    random: bool,
    blind: bool,
    actor: str | None,
    import_id: int | None,
) -> int:
    """Record the labels and settle their audits. Return how many audits that was."""
    origin = (time, source, bool(random), bool(blind), actor, import_id)
    rows, settled = [], defaultdict(list)
    for decision_id, predicted, audited, value in labels:
        rows.append((decision_id, value, *seal_answers(question, value), *origin))
        if audited:
            right = None if None in (predicted, value) else question.is_right(predicted, value)
            wrong = None if right is None else not right
            settled[AuditState.of_label(value).value, right, wrong].append(decision_id)
    tx.insert("labels", LABEL_COLUMNS, rows)
    for result, ids in settled.items():
        tx.execute(_SETTLE, (*result, time, tx.list(ids)))
    return sum(map(len, settled.values()))
