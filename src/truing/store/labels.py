"""Recording the truth, and the answer that stands."""

from __future__ import annotations

from typing import Literal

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
    # The item's decisions, each with its latest resolution, and what has been said of this one.
    rows = tx.execute(
        """SELECT d.id, d.route, r.source, r.answer FROM decisions d
        LEFT JOIN resolutions r ON r.decision_id = d.id WHERE d.item = ? ORDER BY r.id""",
        (decision.item,),
    ).fetchall()
    last_source, standing = {row[0]: row[2:] for row in rows}[decision.id]
    rank = _RANKS.get(source, 1)
    if rank < _RANKS["outcome"]:
        sources = tx.column("SELECT source FROM labels WHERE decision_id = ?", (decision.id,))
        if any(_RANKS.get(each, 1) > rank for each in sources):
            return False
    if last_source is None and decision.route == "automate":
        standing = decision.answer
    stood = last_source is not None or decision.route == "automate"
    unchanged = stood and (answer == standing or question.same(answer, standing))
    # A ruling that there is no one right answer gives no ground to take back an automated one.
    if (unchanged and last_source != "default") or (answer is None and standing is not None):
        return True
    salt, digest = seal_answers(question, answer)
    tx.add(
        "resolutions",
        decision_id=decision.id,
        time=time,
        answer=answer,
        source=source,
        overturned=standing is not None and not unchanged,
        item_settled=all(
            each == decision.id or route in ("automate", "imported") or resolved is not None
            for each, route, resolved, _ in rows
        ),
        salt=salt,
        digest=digest,
    )
    return True
