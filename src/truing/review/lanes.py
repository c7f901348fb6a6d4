"""Finding the open tasks that a person may take. Each purpose is a lane with its own order."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from truing.review.counts import read_counts
from truing.review.queries import lanes
from truing.review.queries.eligibility import END_OF_TIME
from truing.review.queries.lanes import Lane, Obstacle
from truing.review.queries.tasks import TaskRow
from truing.review.session import ReviewerSession
from truing.store.tasks import Purpose
from truing.store.times import HOUR, WEEK

SECOND_REVIEW_LIFE = 2 * WEEK
"""How long a second review waits for somebody who may give it."""

IdleReason = Literal["taken", "skipped", "barred", "none"]


class Lanes:
    """The queue as one person sees it, leaving out any task queued after `queued_by`."""

    def __init__(self, session: ReviewerSession, queued_by: int = END_OF_TIME) -> None:
        self._session, self._tx, self._queued_by = session, session.tx, queued_by
        self.waiting: dict[Purpose, list[str]] = {}
        """For each purpose, the person's questions that have open tasks."""
        for purpose, question in lanes.waiting_lanes(session.tx):
            if session.may_answer(question):
                self.waiting.setdefault(purpose, []).append(question)

    def front(self, purpose: Purpose, limit: int) -> list[TaskRow]:
        """List up to `limit` free tasks from the front of a lane."""
        lane = self._lane(purpose)
        questions = self._questions(lane)
        if len(questions) > 1:  # start with the question that has waited longest
            ranks = lanes.first_ranks(self._tx, lane, questions)
            questions = sorted(ranks, key=lambda question: (ranks[question], question))
        found: list[TaskRow] = []
        for question in questions:
            room = limit - len(found)
            due = self._due_soon(lane, question) if purpose == "review" else None
            pressing = lanes.first_free(self._tx, due, question, room) if due else []
            found += pressing or lanes.first_free(self._tx, lane, question, room)
            if len(found) == limit:
                break
        return found

    def _due_soon(self, lane: Lane, question: str) -> Lane | None:
        """Narrow a lane to the reviews past half their deadline, if there is time for the rest too.

        If there is not, something will pass by default, and it should be what matters least.
        """
        now, settings = self._session.now, self._session.settings_of(question)
        if not settings.deadline_hours or settings.review.priority == "oldest":
            return None
        half = round(settings.deadline_hours * HOUR / 2)
        open_now = lanes.backlogs(self._tx, question)
        oldest = next(each.first_here for each in open_now if each.purpose == "review")
        if oldest is None or oldest > now - half:
            return None
        work = read_counts(self._tx, question, ["work"], now - WEEK, now)
        in_a_week = sum(each.amount for each in work if each.detail == "answered")
        if sum(each.waiting for each in open_now) > in_a_week * half / WEEK:
            return None
        return lane._replace(queued_by=now - half)

    def on_items(self, items: Collection[str], *, rulings: bool) -> list[TaskRow]:
        """List some items' free adjudications, or else their other free tasks."""
        session = self._session
        return [
            task
            for task in lanes.free_on_items(self._tx, items, session.eligibility(rulings=rulings))
            if (task.purpose == "adjudication") == rulings and session.may_answer(task.question)
        ]

    def why_idle(self, purposes: Sequence[Purpose]) -> IdleReason:
        """Say why nothing is free: what is left is `taken`, `skipped` or `barred`, or is `none`."""
        waiting = [purpose for purpose in purposes if purpose in self.waiting]
        if any(self._has(purpose, "taken") for purpose in waiting):
            return "taken"
        if any(self._has(purpose, "skipped") for purpose in waiting):
            return "skipped"
        # Second reviews of one's own work are always about, and lapse by themselves.
        if any(self._has(purpose, "barred") for purpose in waiting if purpose != "second"):
            return "barred"
        return "none"

    def _has(self, purpose: Purpose, obstacle: Obstacle) -> bool:
        lane = self._lane(purpose)
        return lanes.any_with(self._tx, lane, self._questions(lane), obstacle)

    def _lane(self, purpose: Purpose) -> Lane:
        after = self._session.now - SECOND_REVIEW_LIFE if purpose == "second" else -END_OF_TIME
        eligibility = self._session.eligibility(rulings=purpose == "adjudication")
        return Lane(purpose, after, self._queued_by, eligibility)

    def _questions(self, lane: Lane) -> list[str]:
        questions = self.waiting.get(lane.purpose, [])
        if lane.purpose != "second" or not questions:
            return questions
        # Someone who works alone must not search through all their own answers on every claim.
        return lanes.answered_by_others(self._tx, lane, questions)


def in_turn(of_item: Sequence[TaskRow], lane: Purpose) -> list[TaskRow]:
    """Choose which of an item's free tasks are handed out when it comes up in a lane.

    Audits are a fair sample only if they are answered in their own random order, so they come in
    no other lane. When they do come, each stands in for any review of its question.
    """
    if lane != "audit":
        return [task for task in of_item if task.purpose != "audit"]
    audited = {task.question for task in of_item if task.purpose == "audit"}
    return [task for task in of_item if task.purpose != "review" or task.question not in audited]


def needless_reviews(handed: Mapping[str, TaskRow]) -> set[str]:
    """Give the tickets of the reviews whose own audits are being handed out with them."""
    audits = {task.decision_id for task in handed.values() if task.purpose == "audit"}
    return {
        ticket
        for ticket, task in handed.items()
        if task.purpose == "review" and task.decision_id in audits
    }
