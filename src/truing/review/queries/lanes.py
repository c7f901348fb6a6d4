"""Queries on the open tasks in their order: which are next for a person, and how many wait."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, NamedTuple

from truing.review.queries.eligibility import (
    END_OF_TIME,
    INELIGIBLE,
    SKIPPED,
    TAKEN,
    no_claim_where,
    others_have_answered,
)
from truing.review.queries.tasks import TASKS, TaskRow
from truing.store.sql import unindexed_number
from truing.store.tasks import OPEN_REVIEW, STILL_OPEN, Purpose
from truing.store.transaction import Transaction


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
_FIRST = f"{TASKS} WHERE t.question = :question AND {_FREE_IN_TURN} LIMIT :limit"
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
_FREE_ON_DECISIONS = f"""{TASKS} WHERE t.decision_id IN [:decisions] AND t.{STILL_OPEN}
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
