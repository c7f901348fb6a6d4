"""Finding the open tasks that a person may take. Each purpose is a lane with its own order."""

from collections.abc import Sequence
from typing import Literal

from truing.review.counts import read_counts
from truing.review.queries import tasks
from truing.review.queries.eligibility import END_OF_TIME
from truing.review.queries.tasks import Availability, Lane, TaskRow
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
        for purpose, question in tasks.waiting_lanes(session.tx):
            if session.may_answer(question):
                self.waiting.setdefault(purpose, []).append(question)

    def front(self, purpose: Purpose, limit: int, which: Availability = "free") -> list[TaskRow]:
        """List up to `limit` free tasks from the front of a lane, or only ``unaudited`` ones."""
        lane = self._lane(purpose)
        questions = self._questions(lane)
        if len(questions) > 1:  # start with the question that has waited longest
            ranks = tasks.first_ranks(self._tx, lane, questions, which)
            questions = sorted(ranks, key=lambda question: (ranks[question], question))
        found: list[TaskRow] = []
        for question in questions:
            room = limit - len(found)
            due = self._due_soon(lane, question) if purpose == "review" else None
            pressing = tasks.first(self._tx, due, question, which, room) if due else []
            found += pressing or tasks.first(self._tx, lane, question, which, room)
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
        open_now = tasks.backlogs(self._tx, question)
        if not any(each.purpose == "review" and each.first_time <= now - half for each in open_now):
            return None
        work = read_counts(self._tx, question, ["work"], now - WEEK, now)
        in_a_week = sum(each.amount for each in work if each.detail == "answered")
        if sum(each.waiting for each in open_now) > in_a_week * half / WEEK:
            return None
        return lane._replace(queued_by=now - half)

    def on_item(self, item: str, *, rulings: bool) -> list[TaskRow]:
        """List an item's free adjudications, or else its other free tasks."""
        session = self._session
        return [
            task
            for task in tasks.free_on_item(self._tx, item, session.eligibility(rulings=rulings))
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

    def _has(self, purpose: Purpose, availability: Availability) -> bool:
        lane = self._lane(purpose)
        return bool(tasks.first_ranks(self._tx, lane, self._questions(lane), availability))

    def _lane(self, purpose: Purpose) -> Lane:
        after = self._session.now - SECOND_REVIEW_LIFE if purpose == "second" else -END_OF_TIME
        eligibility = self._session.eligibility(rulings=purpose == "adjudication")
        return Lane(purpose, after, self._queued_by, eligibility)

    def _questions(self, lane: Lane) -> list[str]:
        questions = self.waiting.get(lane.purpose, [])
        if lane.purpose != "second" or not questions:
            return questions
        # Someone who works alone must not search through all their own answers on every claim.
        return tasks.answered_by_others(self._tx, lane, questions)
