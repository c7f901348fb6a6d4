"""Queries on the tasks, and on the decisions that they ask about."""

from collections.abc import Iterable
from typing import NamedTuple

from truing.review.queries.eligibility import (
    EXPOSED,
    TAKEN,
    exposure_parameters,
    no_claim_where,
)
from truing.store.audit_state import AuditState
from truing.store.rows import DecisionRef, StoredRoute
from truing.store.sql import columns
from truing.store.tasks import PULLED_OR_NOT, STILL_OPEN, Purpose, close_tasks, resize
from truing.store.times import DAY
from truing.store.transaction import Transaction


class TaskRow(NamedTuple):
    """A task, with the model's answer and where in the attachments that was read."""

    id: int
    decision_id: int
    item: str
    question: str
    purpose: Purpose
    blind: bool
    audited: bool
    answer: str | None
    region: str | None


TASKS = """SELECT t.id, t.decision_id, t.item, t.question, t.purpose, t.blind,
        d.audited, d.answer, d.region
    FROM tasks t JOIN decisions d ON d.id = t.decision_id"""
ANSWERABLE = "t.state IN ('open', 'overtaken')"


def find_answerable(tx: Transaction, task_id: int | None) -> TaskRow | None:
    """Look up a task that its holder may still answer."""
    return tx.select_one(TaskRow, f"{TASKS} WHERE t.id = ? AND {ANSWERABLE}", (task_id,))


class TaskDecisionRow(NamedTuple):
    """A decision, with the task that is being answered for it."""

    id: int
    item: str
    question: str
    route: StoredRoute
    predicted: str | None
    answer: str | None
    audited: bool
    score: float | None
    inclusion: float
    cohorts: str | None
    head_start: float | None
    queued: int
    purpose: Purpose
    task_state: str
    asked_again: bool
    blind: bool
    """Whether the person who answers has never been shown a model's answer for the item."""

    @property
    def ref(self) -> DecisionRef:
        """The decision, as the store's functions take it."""
        return DecisionRef(
            self.id, self.item, self.question, self.route, self.predicted, self.answer, self.audited
        )

    @property
    def is_in_two_lanes(self) -> bool:
        """Whether it may have had a review beside its audit: see `store.tasks.opening`."""
        return bool(self.audited) and self.head_start is not None


_TASK_DECISION = f"""SELECT d.id, d.item, d.question, d.route, d.predicted, d.answer, d.audited,
        d.score, d.inclusion, d.cohorts, d.head_start, t.time, t.purpose, t.state,
        t.due IS NOT NULL, {no_claim_where(f"c.reviewer = :me AND {EXPOSED}")}
    FROM tasks t JOIN decisions d ON d.id = t.decision_id WHERE t.id = :task AND {ANSWERABLE}"""


def decision_to_answer(
    tx: Transaction, task_id: int | None, reviewer: str, now: int
) -> TaskDecisionRow | None:
    """Look up the decision of a task that may still be answered."""
    wanted = exposure_parameters(reviewer, now) | {"task": task_id}
    return tx.select_one(TaskDecisionRow, _TASK_DECISION, wanted)


class UnansweredAudit(NamedTuple):
    """An audit with no answer yet: how often it was handed out, and whether someone has it now."""

    leases: int
    held: bool
    decision: DecisionRef


_FIRST_ASKING = f"t.purpose = 'audit' AND t.due IS NULL AND t.{STILL_OPEN}"
_UNANSWERED_AUDIT = f"""SELECT
        (SELECT sum(CASE WHEN c.task_id = t.id THEN coalesce(c.leases, 1) END)
            FROM claims c WHERE c.item = t.item),
        NOT {no_claim_where(TAKEN)}, {columns(DecisionRef, "d")}
    FROM tasks t JOIN decisions d ON d.id = t.decision_id WHERE t.id = :task AND {_FIRST_ASKING}"""


def unanswered_audit(tx: Transaction, task_id: int, now: int) -> UnansweredAudit | None:
    """Look up a task that has been handed out, if it is an audit that nobody has answered."""
    row = tx.execute(_UNANSWERED_AUDIT, {"task": task_id, "now": now}).fetchone()
    return UnansweredAudit(row[0], bool(row[1]), DecisionRef._make(row[2:])) if row else None


def audit_waits(tx: Transaction, decision_id: int) -> bool:
    """Say whether a decision's audit is still in the queue for its first answer."""
    statement = f"SELECT 1 FROM tasks t WHERE t.decision_id = ? AND {_FIRST_ASKING}"
    return bool(tx.value(statement, (decision_id,)))


def abandoned_audits(tx: Transaction, now: int) -> list[int]:
    """List the unanswered audit tasks on which someone has let a lease run out."""
    return tx.column(
        f"""SELECT DISTINCT c.task_id FROM claims c
        WHERE c.state = 'held' AND (c.until <= ? OR c.leases > 1)
            AND (SELECT {_FIRST_ASKING} FROM tasks t WHERE t.id = c.task_id) ORDER BY 1""",
        (now,),
    )


def repeat_audit(tx: Transaction, decision: DecisionRef, now: int, *, due: int) -> None:
    """Queue an audit again, a day behind its last place, so that no backlog holds it up."""
    tx.execute(
        f"""INSERT INTO tasks (decision_id, item, question, purpose, blind, state, time, rank, due)
        VALUES (:id, :item, :question, 'audit', TRUE, 'open', :now,
            (SELECT max(rank) + {DAY} FROM tasks WHERE decision_id = :id AND purpose = 'audit'),
            :due)""",
        decision._asdict() | {"now": now, "due": due},
    )
    resize(tx, {(decision.question, "audit"): 1})


def mark_done(tx: Transaction, task_id: int | None) -> None:
    """Close an answered task. The caller keeps the queue's size in step."""
    tx.execute("UPDATE tasks SET state = 'done' WHERE id = ?", (task_id,))


def withdraw(tx: Transaction, task_id: int) -> None:
    """Close a task that needs no answer."""
    close_tasks(tx, "withdrawn", "id = ?", [task_id])


def withdraw_others(tx: Transaction, decision_id: int, purpose: Purpose) -> None:
    """Close a decision's open tasks of one purpose, now that another task has settled it."""
    close_tasks(tx, "withdrawn", "decision_id = ? AND purpose = ?", [decision_id, purpose])


def lapse_second_reviews(tx: Transaction, question: str, queued_by: int) -> None:
    """Stop offering a question's second reviews that were queued by a time."""
    lapsed = f"""state = 'open' AND question = ? AND purpose = 'second' AND {PULLED_OR_NOT}
        AND rank <= ?"""
    close_tasks(tx, "overtaken", lapsed, (question, queued_by))


def unreviewed_automated(tx: Transaction, question: str, items: Iterable[str]) -> list[DecisionRef]:
    """List the items' automated decisions that have no label or open task, and are not erased."""
    return tx.select(
        DecisionRef,
        f"""SELECT {columns(DecisionRef, "d")} FROM decisions d
        WHERE d.item IN [?] AND d.question = ? AND d.route = 'automate'
            AND NOT EXISTS (SELECT 1 FROM labels l WHERE l.decision_id = d.id)
            AND NOT EXISTS (SELECT 1 FROM tasks t WHERE t.decision_id = d.id AND {STILL_OPEN})
            AND NOT EXISTS (SELECT 1 FROM erasures e WHERE e.item = d.item)
        ORDER BY d.id""",
        (tx.list(items), question),
    )


def disputes_asked_once(tx: Transaction, question: str) -> list[DecisionRef]:
    """List a question's audits that differed from the model, and wait only for an adjudicator."""
    return tx.select(
        DecisionRef,
        f"""SELECT {columns(DecisionRef, "d")} FROM tasks t JOIN decisions d ON d.id = t.decision_id
        JOIN audits u ON u.decision_id = d.id JOIN answers a ON a.decision_id = d.id
        WHERE t.state = 'open' AND t.question = ? AND t.purpose = 'adjudication'
            AND u.state = '{AuditState.DISPUTED}' AND a.purpose = 'audit' AND a.value IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM tasks r WHERE r.decision_id = d.id AND r.due IS NOT NULL)
        ORDER BY d.id""",
        (question,),
    )
