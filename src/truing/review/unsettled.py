"""Audits that one look has not settled: asked again in a team of one, or passed over by everyone.

In a team of one, two blind answers that agree settle an audit. Suppose that its member repeats a
share *f* of the model's errors. Asking again about a disagreement gives an error further chances to
be repeated, which hides (1 - *f*) *f*² more of them. Asking again about a share *d* of the
agreements uncovers *d f* (1 - *f*)². The two cancel at *d* = *f* / (1 - *f*), so that is how many
agreements are asked again. It also keeps a repeat from telling the person that they differed.
"""

from truing.review.queries import tasks
from truing.review.session import ReviewerSession
from truing.settings.budget import asked_again
from truing.store.audit_state import AuditState
from truing.store.draws import draws
from truing.store.labels import mark_audit
from truing.store.rows import DecisionRef
from truing.store.tasks import open_task
from truing.store.times import HOUR
from truing.store.transaction import Transaction

MAX_ANSWERS = 3
"""An audit on which no two of so many blind answers agree is ambiguous."""
_TIME_TO_FORGET = 12 * HOUR
_MAX_PASSES = 3


def ask_again(tx: Transaction, decision: DecisionRef, now: int) -> None:
    """Queue an audit once more, for when the last answer is no longer fresh in the mind."""
    tasks.repeat_audit(tx, decision, now, due=now + _TIME_TO_FORGET)


def is_drawn_to_ask_again(session: ReviewerSession, decision: DecisionRef) -> bool:
    """Draw the audits that a team of one is asked again although they agreed with the model."""
    rate = asked_again(session.settings, session.settings_of(decision.question))
    # Drawn for each question, since a document's fields would otherwise return all together when
    # they agreed, and one at a time when they differed.
    return draws(session.tx, "again").one(f"{decision.question} {decision.item}") < rate


def pass_over(tx: Transaction, task_id: int, now: int) -> None:
    """Note that a task was handed out and not answered. At the third time, an audit needs a ruling.

    It may be a hard one, so it must not pass for one that nobody reached.
    """
    if not (audit := tasks.unanswered_audit(tx, task_id, now)):
        return
    if audit.leases < _MAX_PASSES or audit.held:
        mark_audit(tx, audit.decision.id, AuditState.OPENED)
        return
    tasks.withdraw(tx, task_id)
    open_task(tx, audit.decision, "adjudication", now)
    mark_audit(tx, audit.decision.id, AuditState.DISPUTED)
