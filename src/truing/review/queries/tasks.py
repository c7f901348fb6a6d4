"""Queries on the tasks, and on the decisions that they ask about."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from truing.review.queries.eligibility import (
    EXPOSED,
    INELIGIBLE,
    SKIPPED,
    TAKEN,
    exposure_parameters,
    no_claim_where,
    others_have_answered,
)
from truing.store.audit_state import AuditState
from truing.store.rows import DecisionRef, StoredRoute
from truing.store.sql import columns
from truing.store.tasks import STILL_OPEN, Purpose, close_tasks
from truing.store.transaction import Transaction


class TaskRow(NamedTuple):
    """A task, with the model's answer and where in the attachments that was read."""

    id: int
    decision_id: int
    item: str
    question: str
    purpose: Purpose
    blind: bool
    answer: str | None
    region: str | None


class Lane(NamedTuple):
    """The open tasks of one purpose, within a range of ranks, as one person may take them."""

    purpose: Purpose
    after_rank: int
    last_rank: int
    eligibility: Mapping[str, Any]
    """From `eligibility.parameters`."""

    def parameters(self, **more: Any) -> dict[str, Any]:
        """Return the values that a query on this lane names."""
        return {
            **self.eligibility,
            "purpose": self.purpose,
            "after_rank": self.after_rank,
            "last_rank": self.last_rank,
            **more,
        }


Availability = Literal["free", "taken", "skipped", "barred"]

_TASKS = """SELECT t.id, t.decision_id, t.item, t.question, t.purpose, t.blind, d.answer, d.region
    FROM tasks t JOIN decisions d ON d.id = t.decision_id"""
_ANSWERABLE = "t.state IN ('open', 'overtaken')"
_FREE = no_claim_where(TAKEN, SKIPPED, INELIGIBLE)
_CONDITIONS: dict[Availability, str] = {
    "free": _FREE,
    "taken": no_claim_where(SKIPPED, INELIGIBLE, f"{TAKEN} AND c.reviewer = :me"),
    "skipped": f"NOT {no_claim_where(SKIPPED)}",
    "barred": f"NOT {no_claim_where(INELIGIBLE)}",
}


def _in_lane(question: str, condition: str) -> str:
    return f"""WHERE t.state = 'open' AND t.question = {question} AND t.purpose = :purpose
        AND t.rank > :after_rank AND t.rank <= :last_rank AND {condition} ORDER BY t.rank, t.id"""


_FIRST_FREE = f"{_TASKS} {_in_lane(':question', _FREE)} LIMIT :limit"
_FIRST_RANKS = {
    availability: f"""SELECT s.question,
            (SELECT t.rank FROM tasks t {_in_lane("s.question", condition)} LIMIT 1)
        FROM queue_sizes s WHERE s.purpose = :purpose AND s.question IN [:questions]"""
    for availability, condition in _CONDITIONS.items()
}
_ANSWERED_BY_OTHERS = f"""SELECT s.question FROM queue_sizes s WHERE s.purpose = 'second'
    AND s.question IN [:questions] AND {others_have_answered("s.question")}
    ORDER BY s.question"""
_FREE_ON_ITEM = f"""{_TASKS} WHERE t.decision_id IN [:decisions] AND t.{STILL_OPEN}
    AND {_FREE} ORDER BY t.decision_id"""


def waiting_lanes(tx: Transaction) -> list[tuple[Purpose, str]]:
    """List each purpose and question that has open tasks."""
    found = tx.execute("SELECT purpose, question FROM queue_sizes WHERE waiting > 0")
    return sorted(found.fetchall())


def first_free(tx: Transaction, lane: Lane, question: str, limit: int) -> list[TaskRow]:
    """List the first of a question's tasks in a lane that the person may take."""
    return tx.select(TaskRow, _FIRST_FREE, lane.parameters(question=question, limit=limit))


def first_ranks(
    tx: Transaction, lane: Lane, questions: list[str], availability: Availability
) -> dict[str, int]:
    """Map each question that has a task of this `availability` to the rank of its first."""
    found = tx.execute(_FIRST_RANKS[availability], lane.parameters(questions=tx.list(questions)))
    return {question: rank for question, rank in found.fetchall() if rank is not None}


def answered_by_others(tx: Transaction, lane: Lane, questions: list[str]) -> list[str]:
    """Keep those of `questions` that someone else has answered in the last month."""
    return tx.column(_ANSWERED_BY_OTHERS, lane.parameters(questions=tx.list(questions)))


def free_on_item(tx: Transaction, item: str, eligibility: Mapping[str, Any]) -> list[TaskRow]:
    """List an item's tasks that the person may take."""
    decisions = tx.list(tx.column("SELECT id FROM decisions WHERE item = ?", (item,)))
    return tx.select(TaskRow, _FREE_ON_ITEM, {**eligibility, "decisions": decisions})


def find_answerable(tx: Transaction, task_id: int | None) -> TaskRow | None:
    """Look up a task that its holder may still answer."""
    return tx.select_one(TaskRow, f"{_TASKS} WHERE t.id = ? AND {_ANSWERABLE}", (task_id,))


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
    purpose: Purpose
    task_state: str
    blind: bool
    """Whether the person who answers has never been shown a model's answer for the item."""

    @property
    def ref(self) -> DecisionRef:
        """The decision, as the store's functions take it."""
        return DecisionRef(
            self.id, self.item, self.question, self.route, self.predicted, self.answer, self.audited
        )


_TASK_DECISION = f"""SELECT d.id, d.item, d.question, d.route, d.predicted, d.answer, d.audited,
        d.score, d.inclusion, d.cohorts, t.purpose, t.state,
        {no_claim_where(f"c.reviewer = :me AND {EXPOSED}")}
    FROM tasks t JOIN decisions d ON d.id = t.decision_id WHERE t.id = :task AND {_ANSWERABLE}"""


def decision_to_answer(
    tx: Transaction, task_id: int | None, reviewer: str, now: int
) -> TaskDecisionRow | None:
    """Look up the decision of a task that may still be answered."""
    wanted = exposure_parameters(reviewer, now) | {"task": task_id}
    return tx.select_one(TaskDecisionRow, _TASK_DECISION, wanted)


def audited_decision(tx: Transaction, task_id: int) -> int | None:
    """Return the id of a task's decision if the task is an audit, and otherwise None."""
    statement = "SELECT decision_id FROM tasks WHERE id = ? AND purpose = 'audit'"
    decision_id: int | None = tx.value(statement, (task_id,))
    return decision_id


def mark_done(tx: Transaction, task_id: int | None) -> None:
    """Close an answered task. The caller keeps the queue's size in step."""
    tx.execute("UPDATE tasks SET state = 'done' WHERE id = ?", (task_id,))


def withdraw(tx: Transaction, task_id: int) -> None:
    """Close a task that needs no answer."""
    close_tasks(tx, "withdrawn", "id = ?", [task_id])


def lapse_second_reviews(tx: Transaction, question: str, queued_by: int) -> None:
    """Stop offering a question's second reviews that were queued by a time."""
    lapsed = "state = 'open' AND question = ? AND purpose = 'second' AND rank <= ?"
    close_tasks(tx, "overtaken", lapsed, (question, queued_by))


class BacklogRow(NamedTuple):
    """How many tasks of one purpose are open, and when the first in line was queued."""

    purpose: Purpose
    waiting: int
    first_time: int


def backlogs(tx: Transaction, question: str) -> list[BacklogRow]:
    """List the purposes for which a question has open tasks."""
    return tx.select(
        BacklogRow,
        """SELECT s.purpose, s.waiting, (SELECT t.time FROM tasks t WHERE t.state = 'open'
            AND t.question = s.question AND t.purpose = s.purpose ORDER BY t.rank, t.id LIMIT 1)
        FROM queue_sizes s WHERE s.question = ? AND s.waiting > 0""",
        (question,),
    )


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


class Dispute(NamedTuple):
    """An open adjudication, with the audit's answer that contradicted the model."""

    task_id: int
    cohorts: str | None
    value: str
    changed: bool | None
    error_class: str | None
    reviewer: str
    team: str
    time: int
    decision: DecisionRef


def disputed_audits(tx: Transaction, question: str, queued_by: int) -> list[Dispute]:
    """List a question's disputed audits that have waited for a ruling since a time."""
    found = tx.execute(
        f"""SELECT t.id, d.cohorts, a.value, a.changed, a.error_class, a.reviewer, a.team, a.time,
            {columns(DecisionRef, "d")}
        FROM tasks t JOIN decisions d ON d.id = t.decision_id
        JOIN audits u ON u.decision_id = d.id JOIN answers a ON a.decision_id = d.id
        WHERE t.state = 'open' AND t.question = ? AND t.purpose = 'adjudication' AND t.rank <= ?
            AND u.state = '{AuditState.DISPUTED}'
            AND a.purpose = 'audit' AND a.value IS NOT NULL""",
        (question, queued_by),
    ).fetchall()
    split = Dispute._fields.index("decision")
    return [Dispute._make([*row[:split], DecisionRef._make(row[split:])]) for row in found]
