"""Queries on the tasks, and on the decisions that they ask about."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from truing.review.queries.eligibility import (
    END_OF_TIME,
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
from truing.store.sql import columns, unindexed_number
from truing.store.tasks import OPEN_REVIEW, STILL_OPEN, Purpose, close_tasks, resize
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
    answer: str | None
    region: str | None


class Lane(NamedTuple):
    """The open tasks of one purpose, beyond a rank and queued by a time, for one person."""

    purpose: Purpose
    after_rank: int
    queued_by: int
    eligibility: Mapping[str, Any]
    """From `eligibility.parameters`."""

    def parameters(self, **more: Any) -> dict[str, Any]:
        """Return the values that a query on this lane names."""
        return {
            **self.eligibility,
            "purpose": self.purpose,
            "after_rank": self.after_rank,
            "queued_by": self.queued_by,
            "last_rank": END_OF_TIME if self.purpose == "review" else self.queued_by,
            **more,
        }


Availability = Literal["free", "unaudited", "taken", "skipped", "barred"]
"""An ``unaudited`` task is a free one on an item for which no audit waits."""

_TASKS = """SELECT t.id, t.decision_id, t.item, t.question, t.purpose, t.blind, d.answer, d.region
    FROM tasks t JOIN decisions d ON d.id = t.decision_id"""
_ANSWERABLE = "t.state IN ('open', 'overtaken')"
_DUE = "(t.due IS NULL OR t.due <= :now)"
_NO_AUDIT_ON_ITEM = f"""(SELECT 1 FROM decisions o WHERE o.item = t.item AND o.audited
    AND (SELECT 1 FROM tasks a WHERE a.decision_id = o.id AND a.{STILL_OPEN}
        AND a.purpose = 'audit' AND coalesce(a.due, 0) <= :now LIMIT 1) IS NOT NULL
    LIMIT 1) IS NULL"""
_FREE = no_claim_where(TAKEN, SKIPPED, INELIGIBLE)
_CONDITIONS: dict[Availability, str] = {
    "free": _FREE,
    "unaudited": f"{_NO_AUDIT_ON_ITEM} AND {_FREE}",
    "taken": no_claim_where(SKIPPED, INELIGIBLE, f"{TAKEN} AND c.reviewer = :me"),
    "skipped": f"NOT {no_claim_where(SKIPPED)}",
    "barred": f"NOT {no_claim_where(INELIGIBLE)}",
}


def _in_lane(question: str, condition: str) -> str:
    return f"""WHERE t.state = 'open' AND t.question = {question} AND t.purpose = :purpose
        AND t.rank > :after_rank AND t.rank <= :last_rank
        AND {unindexed_number("t.time")} <= :queued_by AND {_DUE} AND {condition}
        ORDER BY t.rank, t.id"""


_FIRST = {
    availability: f"{_TASKS} {_in_lane(':question', condition)} LIMIT :limit"
    for availability, condition in _CONDITIONS.items()
}
_FIRST_RANKS = {
    availability: f"""SELECT s.question,
            (SELECT t.rank FROM tasks t {_in_lane("s.question", condition)} LIMIT 1)
        FROM queue_sizes s WHERE s.purpose = :purpose AND s.question IN [:questions]"""
    for availability, condition in _CONDITIONS.items()
}
_OLDEST_REVIEWS = {
    availability: f"""SELECT s.question, (SELECT t.time FROM tasks t WHERE {OPEN_REVIEW}
            AND t.question = s.question AND {condition} ORDER BY t.time, t.id LIMIT 1)
        FROM queue_sizes s WHERE s.purpose = 'review' AND s.question IN [:questions]"""
    for availability, condition in _CONDITIONS.items()
}
_ANSWERED_BY_OTHERS = f"""SELECT s.question FROM queue_sizes s WHERE s.purpose = 'second'
    AND s.question IN [:questions] AND {others_have_answered("s.question")}
    ORDER BY s.question"""
_FREE_ON_ITEM = f"""{_TASKS} WHERE t.decision_id IN [:decisions] AND t.{STILL_OPEN}
    AND {_DUE} AND {_FREE} ORDER BY t.decision_id"""


def waiting_lanes(tx: Transaction) -> list[tuple[Purpose, str]]:
    """List each purpose and question that has open tasks."""
    found = tx.execute("SELECT purpose, question FROM queue_sizes WHERE waiting > 0")
    return sorted(found.fetchall())


def first(
    tx: Transaction, lane: Lane, question: str, availability: Availability, limit: int
) -> list[TaskRow]:
    """List the first of a question's tasks in a lane that have this `availability`."""
    return tx.select(TaskRow, _FIRST[availability], lane.parameters(question=question, limit=limit))


def first_ranks(
    tx: Transaction, lane: Lane, questions: list[str], availability: Availability
) -> dict[str, int]:
    """Map each question that has a task of this `availability` to the rank of its first.

    For reviews it is the time of the oldest, since two questions' priorities do not compare.
    """
    statements = _OLDEST_REVIEWS if lane.purpose == "review" else _FIRST_RANKS
    found = tx.execute(statements[availability], lane.parameters(questions=tx.list(questions)))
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


_TASK_DECISION = f"""SELECT d.id, d.item, d.question, d.route, d.predicted, d.answer, d.audited,
        d.score, d.inclusion, d.cohorts, d.head_start, t.time, t.purpose, t.state,
        t.due IS NOT NULL, {no_claim_where(f"c.reviewer = :me AND {EXPOSED}")}
    FROM tasks t JOIN decisions d ON d.id = t.decision_id WHERE t.id = :task AND {_ANSWERABLE}"""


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
    lapsed = "state = 'open' AND question = ? AND purpose = 'second' AND rank <= ?"
    close_tasks(tx, "overtaken", lapsed, (question, queued_by))


class BacklogRow(NamedTuple):
    """How many tasks of one purpose are open, and when the oldest review, or first other, came."""

    purpose: Purpose
    waiting: int
    first_time: int


# Each purpose is written out. PostgreSQL collates the two tables' purposes differently, so to
# compare them would keep it from the index.
_FIRST_OF_OTHERS = " ".join(
    f"""WHEN '{purpose}' THEN (SELECT t.time FROM tasks t WHERE t.state = 'open'
        AND t.question = s.question AND t.purpose = '{purpose}' ORDER BY t.rank, t.id LIMIT 1)"""
    for purpose in ("audit", "second", "adjudication")
)


def backlogs(tx: Transaction, question: str) -> list[BacklogRow]:
    """List the purposes for which a question has open tasks."""
    return tx.select(
        BacklogRow,
        f"""SELECT s.purpose, s.waiting, CASE s.purpose
            WHEN 'review' THEN (SELECT t.time FROM tasks t WHERE {OPEN_REVIEW}
                AND t.question = s.question ORDER BY t.time, t.id LIMIT 1)
            {_FIRST_OF_OTHERS} END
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
