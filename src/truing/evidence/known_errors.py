"""Checking that the audits and the summaries hold every known error. No seal covers them."""

from collections.abc import Iterator, Mapping

from truing.store.controls.cache import active_config
from truing.store.labels import audit_label, read_labels
from truing.store.rows import DecisionRef
from truing.store.sql import LATEST_RESOLUTION, columns
from truing.store.transaction import Transaction

# Decisions with a selective label, a changed answer or a counted overturn, once the summaries have
# taken in all their labels.
_CORRECTED = f"""
SELECT {columns(DecisionRef, "d")}, a.label_id, r.answer, o.decision_id IS NOT NULL FROM decisions d
LEFT JOIN audits a ON a.decision_id = d.id LEFT JOIN overturns o ON o.decision_id = d.id
LEFT JOIN resolutions r ON r.id = {LATEST_RESOLUTION}
WHERE d.id > ? AND (o.decision_id IS NOT NULL OR d.route = 'automate' AND r.id IS NOT NULL
        OR d.audited AND EXISTS (SELECT 1 FROM labels WHERE decision_id = d.id AND NOT random))
    AND NOT EXISTS (SELECT 1 FROM labels l
        WHERE l.decision_id = d.id AND l.id > (SELECT summarised_labels FROM ledger))
ORDER BY d.id"""


def known_error_problems(tx: Transaction, retyped: Mapping[str, bool]) -> Iterator[str]:
    """Derive them again, except where a question's values were once compared in another way."""
    config = active_config(tx)
    for _, rows in tx.pages(_CORRECTED):
        for *fields, label_id, stands, counted in rows:
            decision = DecisionRef._make(fields)
            if retyped[decision.question]:
                continue
            question = config.question(tx, decision.question).question
            which = f"{decision.question!r} for item {decision.item!r}"
            changed = stands is not None and not question.is_right(decision.answer, stands)
            if bool(counted) != (decision.route == "automate" and changed):
                yield f"The count of overturned answers is wrong about {which}."
            if decision.audited:
                label = audit_label(question, decision, read_labels(tx, decision.id))
                if label_id != (label and label.id):
                    yield f"The audit of {which} is not judged by the label that should count."
    [(summed, listed)] = tx.execute(
        """SELECT (SELECT coalesce(sum(overturned), 0) FROM daily WHERE facet = 'all'), count(*)
        FROM overturns"""
    ).fetchall()
    if summed != listed:
        yield f"The daily summaries count {summed:,} overturned answers, but there are {listed:,}."
