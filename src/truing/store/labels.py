"""Recording the truth, and the answer that stands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from truing.policy.question import Question
from truing.store.audit_state import UNDISPUTED, AuditState, sql_list
from truing.store.rows import DecisionRef
from truing.store.salted_hashes import seal_answers
from truing.store.sql import columns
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
    """Record a settled truth, let it stand, and bring the decision's audit up to date.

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
    labels = read_labels(tx, decision.id)
    if decision.route != "imported" and _standing(labels).id == label_id:
        _let_stand(tx, question, decision, value, time, source)
    if decision.audited:
        settle_audit(tx, question, decision, labels)
    return label_id


class Label(NamedTuple):
    """One of a decision's labels."""

    id: int
    time: int
    value: str | None
    source: str
    random: bool
    blind: bool

    @property
    def is_evidence(self) -> bool:
        """Whether it would have come whatever it said, so that it may speak for the model."""
        return bool(self.random and (self.blind or self.source in _SETTLES_AUDITS))


def read_labels(tx: Transaction, decision_id: int) -> list[Label]:
    """Return a decision's labels, oldest first."""
    statement = f"SELECT {columns(Label)} FROM labels WHERE decision_id = ? ORDER BY id"
    return tx.select(Label, statement, (decision_id,))


def _rank(source: str) -> int:
    return _RANKS.get(source, 1)


def _standing(labels: Sequence[Label]) -> Label:
    return max(labels, key=lambda label: (_rank(label.source), label.id))


def audit_label(question: Question, decision: DecisionRef, labels: Sequence[Label]) -> Label | None:
    """Choose the label by which an audit is judged, or None if it is still unresolved.

    Only evidence resolves an audit. If any label could, the errors, which tend to be reported,
    would be resolved ahead of the right answers, which do not. Once it is resolved, a label that
    would replace its own corrects it if that is against the model, and never if it is in favour.
    """
    evidence = [label for label in labels if label.is_evidence]
    if not evidence:
        return None
    own = evidence[-1] if decision.route == "imported" else _standing(evidence)
    against = [
        label
        for label in {each.source: each for each in labels}.values()  # each source's last word
        if not label.is_evidence
        and _standing([own, label]) is label
        and None not in (label.value, decision.answer)
        and not question.same(decision.answer, label.value)
    ]
    return _standing(against) if against else own


def settle_audit(
    tx: Transaction, question: Question, decision: DecisionRef, labels: Sequence[Label]
) -> None:
    """Give a decision's audit the result that follows from all its labels."""
    if (label := audit_label(question, decision, labels)) is None:
        return
    judged = label.value is not None and decision.predicted is not None
    tx.execute(
        """UPDATE audits SET state = ?, label_id = ?, label = ?, correct = ?, wrong = ?,
            settled_time = ?, stale = TRUE
        WHERE decision_id = ? AND coalesce(label_id, 0) <> ?""",
        (
            AuditState.of_label(label.value).value,
            label.id,
            label.value,
            question.same(decision.predicted, label.value) if judged else None,
            not question.same(decision.answer, label.value) if judged else None,
            labels[-1].time,
            decision.id,
            label.id,
        ),
    )


def mark_audit(tx: Transaction, decision_id: int, state: AuditState) -> None:
    """Note that an unsettled audit has been shown to someone, or waits for an adjudicator."""
    tx.execute(
        f"""UPDATE audits SET state = ?, stale = TRUE
        WHERE decision_id = ? AND state IN {sql_list(UNDISPUTED)}""",
        (state.value, decision_id),
    )


def resolve(
    tx: Transaction,
    question: Question,
    decision: DecisionRef,
    answer: str | None,
    time: int,
    source: Source,
) -> None:
    """Make an answer the one that stands, unless a source of higher rank has given one."""
    if all(_rank(label.source) <= _rank(source) for label in read_labels(tx, decision.id)):
        _let_stand(tx, question, decision, answer, time, source)


def _let_stand(
    tx: Transaction,
    question: Question,
    decision: DecisionRef,
    answer: str | None,
    time: int,
    source: Source,
) -> None:
    """Add an answer to the feed if it is the decision's first, or differs from the last."""
    item_decisions = _latest_resolutions(tx, decision.item)
    last = item_decisions.pop(decision.id)
    if last.source is None and decision.route == "automate":
        last = last._replace(source="automate", answer=decision.answer)
    unchanged = last.source is not None and (
        answer == last.answer or question.same(answer, last.answer)
    )
    if unchanged and last.source != "default":
        return
    if answer is None and last.answer is not None:
        return  # a ruling of ambiguous gives no ground to take back an answer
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
