"""Finding the open tasks that a person may take. Each purpose is a lane with its own order."""

from functools import cached_property
from typing import Any

from truing.review.desk import WEEK, Desk
from truing.store.tasks import STILL_OPEN, Purpose

NEVER = 2**62
SECOND_REVIEW_LIFE = 2 * WEEK
"""How long a second review waits for somebody who may give it."""

# What in a claim `c` on the same item keeps the person from a task `t`.
_TAKEN = "c.task_id = t.id AND c.state = 'held' AND c.until > :now"
_SKIPPED = "c.task_id = t.id AND c.state = 'skipped' AND c.until > :now AND c.reviewer = :me"
_ANSWERED = "c.state = 'answered' AND c.question = t.question"
_GAVE_AUDIT = "(SELECT purpose = 'audit' AND value IS NOT NULL FROM answers WHERE id = c.answer_id)"
_UNFIT = f"""c.reviewer = :me AND CASE t.purpose
    WHEN 'audit' THEN c.exposed AND t.time > :stale AND NOT :alone
    WHEN 'second' THEN c.exposed OR {_ANSWERED}
    WHEN 'adjudication' THEN c.state = 'held' AND NOT c.exposed
        OR {_ANSWERED} AND (NOT :alone OR {_GAVE_AUDIT})
    ELSE FALSE END"""
_COLUMNS = """t.id, t.decision_id, t.item, t.question, t.purpose, t.blind, d.answer, d.region
    FROM tasks t JOIN decisions d ON d.id = t.decision_id"""


def _unless(*bars: str) -> str:
    # A scalar subquery, because PostgreSQL may turn NOT EXISTS into a scan of all claims.
    barred = " OR ".join(f"({bar})" for bar in bars)
    return f"(SELECT 1 FROM claims c WHERE c.item = t.item AND ({barred}) LIMIT 1) IS NULL"


def _lane(question: str, allowed: str) -> str:
    return f"""WHERE t.state = 'open' AND t.question = {question} AND t.purpose = :purpose
        AND t.rank > :floor AND t.rank <= :ceiling AND {allowed} ORDER BY t.rank, t.id"""


def _heads(allowed: str) -> str:
    lane = _lane("s.question", allowed)
    return f"""SELECT s.question, (SELECT t.rank FROM tasks t {lane} LIMIT 1)
        FROM queue_sizes s WHERE s.purpose = :purpose AND s.question IN [:questions]"""


_FREE = _unless(_TAKEN, _SKIPPED, _UNFIT)
_FRONT = f"SELECT {_COLUMNS} {_lane(':question', _FREE)} LIMIT :limit"
_FREE_HEADS = _heads(_FREE)
_TAKEN_HEADS = _heads(_unless(_SKIPPED, _UNFIT, f"{_TAKEN} AND c.reviewer = :me"))
_SKIPPED_HEADS = _heads(f"NOT {_unless(_SKIPPED)}")
_ON_ITEM = f"""SELECT {_COLUMNS} WHERE t.decision_id IN [:decisions] AND t.{STILL_OPEN}
    AND {_FREE} ORDER BY t.decision_id"""


class Lanes:
    """The queue as one person sees it.

    Whoever has seen the model's answer for an item is kept from its audits. That bar lifts in a
    team of one, and after a week, so that no item is stranded; their answer is then no evidence.
    A team of one may also rule on what they were unsure of.
    """

    def __init__(self, desk: Desk, queued_by: int = NEVER) -> None:
        self._desk, self._ceiling = desk, queued_by
        self.waiting: dict[str, list[str]] = {}
        """For each purpose, the person's questions that have open tasks."""
        sizes = desk.tx.execute("SELECT purpose, question FROM queue_sizes WHERE waiting > 0")
        for purpose, question in sorted(sizes.fetchall()):
            if desk.may_answer(question):
                self.waiting.setdefault(purpose, []).append(question)

    @cached_property
    def _person(self) -> dict[str, Any]:
        desk = self._desk
        return {"me": desk.name, "now": desk.now, "stale": desk.now - WEEK, "alone": desk.alone}

    def _parameters(self, purpose: str, **more: Any) -> dict[str, Any]:
        floor = self._desk.now - SECOND_REVIEW_LIFE if purpose == "second" else -NEVER
        return {
            **self._person,
            "purpose": purpose,
            "floor": floor,
            "ceiling": self._ceiling,
            **more,
        }

    def _with_heads(self, statement: str, purpose: str) -> list[str]:
        """Give the questions in which a statement finds a task, the longest waiting first."""
        tx = self._desk.tx
        questions = tx.list(self.waiting[purpose])
        heads = tx.execute(statement, self._parameters(purpose, questions=questions)).fetchall()
        ranks = {question: rank for question, rank in heads if rank is not None}
        return sorted(ranks, key=lambda question: (ranks[question], question))

    def front(self, purpose: str, limit: int) -> list[Any]:
        """Give up to `limit` free tasks from the front of a lane."""
        questions = self.waiting.get(purpose, [])
        if len(questions) > 1:
            questions = self._with_heads(_FREE_HEADS, purpose)
        found: list[Any] = []
        for question in questions:
            wanted = self._parameters(purpose, question=question, limit=limit - len(found))
            found += self._desk.tx.rows(_FRONT, wanted)
            if len(found) == limit:
                break
        return found

    def on_item(self, item: str, *, rulings: bool) -> list[Any]:
        """Give an item's free adjudications, or else its other free tasks."""
        tx = self._desk.tx
        decisions = tx.list(tx.column("SELECT id FROM decisions WHERE item = ?", (item,)))
        return [
            row
            for row in tx.rows(_ON_ITEM, {**self._person, "decisions": decisions})
            if (row.purpose == "adjudication") == rulings and self._desk.may_answer(row.question)
        ]

    def why_idle(self, purposes: tuple[Purpose, ...]) -> str:
        """Say why nothing is free: what is left is `taken` or `skipped`, or there is `none`."""
        for reason, statement in (("taken", _TAKEN_HEADS), ("skipped", _SKIPPED_HEADS)):
            if any(self._with_heads(statement, each) for each in purposes if each in self.waiting):
                return reason
        return "none"
