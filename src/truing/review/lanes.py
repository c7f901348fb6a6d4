"""Finding the open tasks that a person may take. Each purpose is a lane with its own order."""

from typing import Any

from truing.review import eligibility
from truing.review.eligibility import INELIGIBLE, NEVER, SKIPPED, TAKEN, unless
from truing.review.session import ReviewerSession
from truing.store.tasks import STILL_OPEN, Purpose
from truing.store.times import WEEK

SECOND_REVIEW_LIFE = 2 * WEEK
"""How long a second review waits for somebody who may give it."""

_COLUMNS = """t.id, t.decision_id, t.item, t.question, t.purpose, t.blind, d.answer, d.region
    FROM tasks t JOIN decisions d ON d.id = t.decision_id"""


def _lane(question: str, allowed: str) -> str:
    return f"""WHERE t.state = 'open' AND t.question = {question} AND t.purpose = :purpose
        AND t.rank > :floor AND t.rank <= :ceiling AND {allowed} ORDER BY t.rank, t.id"""


def _heads(allowed: str) -> str:
    lane = _lane("s.question", allowed)
    return f"""SELECT s.question, (SELECT t.rank FROM tasks t {lane} LIMIT 1)
        FROM queue_sizes s WHERE s.purpose = :purpose AND s.question IN [:questions]"""


_FREE = unless(TAKEN, SKIPPED, INELIGIBLE)
_FRONT = f"SELECT {_COLUMNS} {_lane(':question', _FREE)} LIMIT :limit"
_FREE_HEADS = _heads(_FREE)
_TAKEN_HEADS = _heads(unless(SKIPPED, INELIGIBLE, f"{TAKEN} AND c.reviewer = :me"))
_SKIPPED_HEADS = _heads(f"NOT {unless(SKIPPED)}")
_BARRED_HEADS = _heads(f"NOT {unless(INELIGIBLE)}")
_OTHERS_WORK = f"""SELECT s.question FROM queue_sizes s WHERE s.purpose = 'second'
    AND s.question IN [:questions] AND {eligibility.others_review("s.question")}
    ORDER BY s.question"""
_ON_ITEM = f"""SELECT {_COLUMNS} WHERE t.decision_id IN [:decisions] AND t.{STILL_OPEN}
    AND {_FREE} ORDER BY t.decision_id"""


class Lanes:
    """The queue as one person sees it."""

    def __init__(self, desk: ReviewerSession, queued_by: int = NEVER) -> None:
        self._desk, self._ceiling = desk, queued_by
        self.waiting: dict[str, list[str]] = {}
        """For each purpose, the person's questions that have open tasks."""
        sizes = desk.tx.execute("SELECT purpose, question FROM queue_sizes WHERE waiting > 0")
        for purpose, question in sorted(sizes.fetchall()):
            if desk.may_answer(question):
                self.waiting.setdefault(purpose, []).append(question)

    def _parameters(self, purpose: str, **more: Any) -> dict[str, Any]:
        floor = self._desk.now - SECOND_REVIEW_LIFE if purpose == "second" else -NEVER
        return {
            **eligibility.person(self._desk, rulings=purpose == "adjudication"),
            "purpose": purpose,
            "floor": floor,
            "ceiling": self._ceiling,
            **more,
        }

    def _questions(self, purpose: str) -> list[str]:
        tx, questions = self._desk.tx, self.waiting.get(purpose, [])
        if purpose != "second" or not questions:
            return questions
        # Someone who works alone must not search through all their own answers on every claim.
        return tx.column(_OTHERS_WORK, self._parameters(purpose, questions=tx.list(questions)))

    def _with_heads(self, statement: str, purpose: str) -> list[str]:
        """Give the questions in which a statement finds a task, the longest waiting first."""
        tx = self._desk.tx
        questions = tx.list(self._questions(purpose))
        heads = tx.execute(statement, self._parameters(purpose, questions=questions)).fetchall()
        ranks = {question: rank for question, rank in heads if rank is not None}
        return sorted(ranks, key=lambda question: (ranks[question], question))

    def front(self, purpose: str, limit: int) -> list[Any]:
        """Give up to `limit` free tasks from the front of a lane."""
        questions = self._questions(purpose)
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
        wanted = eligibility.person(self._desk, rulings=rulings) | {"decisions": decisions}
        return [
            row
            for row in tx.rows(_ON_ITEM, wanted)
            if (row.purpose == "adjudication") == rulings and self._desk.may_answer(row.question)
        ]

    def why_idle(self, purposes: tuple[Purpose, ...]) -> str:
        """Say why nothing is free: what is left is `taken`, `skipped` or `barred`, or is `none`."""
        for reason, statement, among in (
            ("taken", _TAKEN_HEADS, purposes),
            ("skipped", _SKIPPED_HEADS, purposes),
            # Second reviews of one's own work are always about, and lapse by themselves.
            ("barred", _BARRED_HEADS, [each for each in purposes if each != "second"]),
        ):
            if any(self._with_heads(statement, each) for each in among if each in self.waiting):
                return reason
        return "none"
