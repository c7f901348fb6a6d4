"""Recording the truth, and the answer that stands."""

from __future__ import annotations

from typing import Literal, NamedTuple

from truing.policy.question import Question
from truing.store.audit_state import UNDISPUTED, AuditState, sql_list
from truing.store.rows import DecisionRef
from truing.store.salted_hashes import seal_answers
from truing.store.transaction import Transaction

Source = Literal["default", "erasure", "review", "audit", "import", "adjudication", "outcome"]

# An answer never replaces one from a source that ranks above its own.
_RANKS = {"default": 0, "erasure": 0, "adjudication": 2, "outcome": 3}
_SETTLES_AUDITS = ("adjudication", "outcome")


def record_label(
    tx: Transaction,
    question: Question,
    decision: DecisionRef,
    value: str | None,
    time: int,
    *,
    source: Source,
    random: bool,
    blind: bool,
    actor: str | None = None,
    import_id: int | None = None,
) -> int:
    """Record a settled truth, let it stand, and settle the decision's audit if it is evidence.

    `value` is in the question's own spelling, or None if the item was ruled ambiguous. `random`
    says that the label was sought because of the audit draw. Such a label is evidence if it was
    made blind, or is a ruling or an outside outcome.
    """
    salt, digest = seal_answers(question, value)
    label_id = tx.add(
        "labels",
        decision_id=decision.id,
        time=time,
        value=value,
        source=source,
        random=random,
        blind=blind,
        actor=actor,
        import_id=import_id,
        salt=salt,
        digest=digest,
    )
    stands = decision.route == "imported" or resolve(tx, question, decision, value, time, source)
    if decision.audited and random and (blind or source in _SETTLES_AUDITS):
        judged = value is not None and decision.predicted is not None
        tx.execute(
            """UPDATE audits SET state = ?, label_id = ?, label = ?, correct = ?, wrong = ?,
                settled_time = ?, stale = TRUE
            WHERE decision_id = ? AND (? OR settled_time IS NULL)""",
            (
                AuditState.of_label(value).value,
                label_id,
                value,
                question.same(decision.predicted, value) if judged else None,
                not question.same(decision.answer, value) if judged else None,
                time,
                decision.id,
                stands,
            ),
        )
    return label_id


def mark_audit(tx: Transaction, decision_id: int, state: AuditState) -> None:
    """Note that an unsettled audit has been shown to someone, or waits for an adjudicator."""
    tx.execute(
        f"UPDATE audits SET state = ? WHERE decision_id = ? AND state IN {sql_list(UNDISPUTED)}",
        (state.value, decision_id),
    )


def resolve(
    tx: Transaction,
    question: Question,
    decision: DecisionRef,
    answer: str | None,
    time: int,
    source: Source,
) -> bool:
    """Make an answer the one that stands, unless a source of higher rank has given one.

    Return whether it stands. It enters the feed if it is the first, or differs from the last.
    """
    if _is_outranked(tx, decision.id, source):
        return False
    item_decisions = _latest_resolutions(tx, decision.item)
    last = item_decisions.pop(decision.id)
    if last.source is None and decision.route == "automate":
        last = last._replace(source="automate", answer=decision.answer)
    unchanged = last.source is not None and (
        answer == last.answer or question.same(answer, last.answer)
    )
    if unchanged and last.source != "default":
        return True
    if answer is None and last.answer is not None:
        return True  # a ruling of ambiguous gives no ground to take back an answer
    salt, digest = seal_answers(question, answer)
    tx.add(
        "resolutions",
        decision_id=decision.id,
        time=time,
        answer=answer,
        source=source,
        overturned=last.answer is not None and not unchanged,
        item_settled=not any(other.is_waiting for other in item_decisions.values()),
        salt=salt,
        digest=digest,
    )
    return True


class _Resolved(NamedTuple):
    """A decision with its latest resolution. `source` is None if it has had none."""

    id: int
    route: str
    source: str | None
    answer: str | None

    @property
    def is_waiting(self) -> bool:
        return self.source is None and self.route not in ("automate", "imported")


def _latest_resolutions(tx: Transaction, item: str) -> dict[int, _Resolved]:
    """Return each of an item's decisions, by its id."""
    rows = tx.select(
        _Resolved,
        """SELECT d.id, d.route, r.source, r.answer FROM decisions d
        LEFT JOIN resolutions r ON r.decision_id = d.id WHERE d.item = ? ORDER BY r.id""",
        (item,),
    )
    return {row.id: row for row in rows}  # a later row replaces an earlier one


def _is_outranked(tx: Transaction, decision_id: int, source: Source) -> bool:
    """Say whether a decision has a label from a source that ranks above this one."""
    rank = _RANKS.get(source, 1)
    if rank == _RANKS["outcome"]:
        return False
    sources = tx.column("SELECT source FROM labels WHERE decision_id = ?", (decision_id,))
    return any(_RANKS.get(each, 1) > rank for each in sources)
