"""Queries on the tasks, and on the decisions that they ask about."""

from collections.abc import Collection, Iterable, Mapping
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
from truing.store.tasks import OPEN_REVIEW, PULLED_OR_NOT, STILL_OPEN, Purpose, close_tasks, resize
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


Obstacle = Literal["taken", "skipped", "barred"]
"""What may keep a person from an open task."""

_TASKS = """SELECT t.id, t.decision_id, t.item, t.question, t.purpose, t.blind,
        d.audited, d.answer, d.region
    FROM tasks t JOIN decisions d ON d.id = t.decision_id"""
ANSWERABLE = "t.state IN ('open', 'overtaken')"
_DUE = "(t.due IS NULL OR t.due <= :now)"
_FREE = no_claim_where(TAKEN, SKIPPED, INELIGIBLE)
_OBSTACLES: dict[Obstacle, str] = {
    "taken": no_claim_where(SKIPPED, INELIGIBLE, f"{TAKEN} AND c.reviewer = :me"),
    "skipped": f"NOT {no_claim_where(SKIPPED)}",
    "barred": f"NOT {no_claim_where(INELIGIBLE)}",
}
_IN_LANE = f"""t.state = 'open' AND t.purpose = :purpose AND {_DUE}
    AND {unindexed_number("t.time")} <= :queued_by"""
_FREE_IN_TURN = f"""{_IN_LANE} AND t.pulled = FALSE AND t.rank > :after_rank
    AND t.rank <= :last_rank AND {_FREE} ORDER BY t.rank, t.id"""
_FIRST = f"{_TASKS} WHERE t.question = :question AND {_FREE_IN_TURN} LIMIT :limit"
_EACH_QUESTION = "FROM queue_sizes s WHERE s.purpose = :purpose AND s.question IN [:questions]"
_FIRST_RANKS = f"""SELECT s.question,
        (SELECT t.rank FROM tasks t WHERE t.question = s.question AND {_FREE_IN_TURN} LIMIT 1)
    {_EACH_QUESTION}"""
_OLDEST_REVIEWS = f"""SELECT s.question, (SELECT t.time FROM tasks t WHERE {OPEN_REVIEW}
        AND t.question = s.question AND t.pulled = FALSE AND {_FREE} ORDER BY t.time, t.id LIMIT 1)
    {_EACH_QUESTION}"""
_ANY_WITH = {
    obstacle: f"""SELECT 1 {_EACH_QUESTION} AND (SELECT 1 FROM tasks t
        WHERE t.question = s.question AND {_IN_LANE} AND {condition}
            AND {unindexed_number("t.rank")} > :after_rank
        ORDER BY t.pulled, t.rank, t.id LIMIT 1) IS NOT NULL LIMIT 1"""
    for obstacle, condition in _OBSTACLES.items()
}
_ANSWERED_BY_OTHERS = f"""SELECT s.question {_EACH_QUESTION}
    AND {others_have_answered("s.question")} ORDER BY s.question"""
_FREE_ON_DECISIONS = f"""{_TASKS} WHERE t.decision_id IN [:decisions] AND t.{STILL_OPEN}
    AND {_DUE} AND {_FREE} ORDER BY t.decision_id"""


def waiting_lanes(tx: Transaction) -> list[tuple[Purpose, str]]:
    """List each purpose and question that has open tasks."""
    found = tx.execute("SELECT purpose, question FROM queue_sizes WHERE waiting > 0")
    return sorted(found.fetchall())


def first_free(tx: Transaction, lane: Lane, question: str, limit: int) -> list[TaskRow]:
    """List the first of a question's tasks in a lane that the person may take."""
    return tx.select(TaskRow, _FIRST, lane.parameters(question=question, limit=limit))


def first_ranks(tx: Transaction, lane: Lane, questions: list[str]) -> dict[str, int]:
    """Map each question that has a free task to the rank of its first.

    For reviews it is the time of the oldest, since two questions' priorities do not compare.
    """
    statement = _OLDEST_REVIEWS if lane.purpose == "review" else _FIRST_RANKS
    found = tx.execute(statement, lane.parameters(questions=tx.list(questions)))
    return {question: rank for question, rank in found.fetchall() if rank is not None}


def any_with(tx: Transaction, lane: Lane, questions: list[str], obstacle: Obstacle) -> bool:
    """Say whether an obstacle keeps the person from any task in a lane where none is free."""
    return bool(tx.value(_ANY_WITH[obstacle], lane.parameters(questions=tx.list(questions))))


def answered_by_others(tx: Transaction, lane: Lane, questions: list[str]) -> list[str]:
    """Keep those of `questions` that someone else has answered in the last month."""
    return tx.column(_ANSWERED_BY_OTHERS, lane.parameters(questions=tx.list(questions)))


def free_on_items(
    tx: Transaction, items: Collection[str], eligibility: Mapping[str, Any]
) -> list[TaskRow]:
    """List those of some items' tasks that the person may take."""
    is_wanted, wanted = tx.among(items)
    decisions = tx.list(tx.column(f"SELECT id FROM decisions WHERE item {is_wanted}", (wanted,)))
    return tx.select(TaskRow, _FREE_ON_DECISIONS, {**eligibility, "decisions": decisions})


def find_answerable(tx: Transaction, task_id: int | None) -> TaskRow | None:
    """Look up a task that its holder may still answer."""
    return tx.select_one(TaskRow, f"{_TASKS} WHERE t.id = ? AND {ANSWERABLE}", (task_id,))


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


class BacklogRow(NamedTuple):
    """How many tasks of one purpose are open, and when the oldest review, or first other, came."""

    purpose: Purpose
    waiting: int
    first_here: int | None
    first_pulled: int | None
    """The time is given apart for the tasks that are out in batches."""

    @property
    def first_time(self) -> int:
        """The earlier of the two times."""
        return min(each for each in (self.first_here, self.first_pulled) if each is not None)


def _first_time(pulled: str) -> str:
    select = f"SELECT t.time FROM tasks t WHERE t.question = s.question AND t.pulled = {pulled}"
    # Each purpose is written out. PostgreSQL collates the two tables' purposes differently, so to
    # compare them would keep it from the index.
    others = " ".join(
        f"""WHEN '{purpose}' THEN ({select} AND t.state = 'open' AND t.purpose = '{purpose}'
            ORDER BY t.rank, t.id LIMIT 1)"""
        for purpose in ("audit", "second", "adjudication")
    )
    return f"""CASE s.purpose {others}
        WHEN 'review' THEN ({select} AND {OPEN_REVIEW} ORDER BY t.time, t.id LIMIT 1) END"""


_BACKLOGS = f"""SELECT s.purpose, s.waiting, {_first_time("FALSE")}, {_first_time("TRUE")}
    FROM queue_sizes s WHERE s.question = ? AND s.waiting > 0"""


def backlogs(tx: Transaction, question: str) -> list[BacklogRow]:
    """List the purposes for which a question has open tasks."""
    return tx.select(BacklogRow, _BACKLOGS, (question,))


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
