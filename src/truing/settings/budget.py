"""The tasks that a day's items come to, and what a capacity leaves room for.

`fit`, `plan`, `simulate` and the ledger all count with `Budget.tasks`. Rulings are left out, since
adjudicators give those.
"""

from __future__ import annotations

from dataclasses import dataclass

from truing.settings.question import QuestionSettings
from truing.settings.review import ReviewSettings

MIN_TASKS_PER_WEEK = 100
"""Someone who does fewer tasks gets known answers as often as if they did this many."""
STEERED = 0.4
"""What disputes add to the audits of automated items in a steady year, under a tolerance."""
SPARE_WITHOUT_CAPACITY = 200
"""The audits a day that may be added where no capacity is stated: about an hour's work."""


@dataclass(frozen=True, kw_only=True)
class DailyTasks:
    """The tasks of an average day. An item that is both audited and reviewed is one audit."""

    reviews: float
    audits: float
    second_reviews: float
    repeats: float
    """Audits that a team of one is asked again."""
    known_answers: float
    """At most: someone who does over 100 tasks a week meets fewer for each task."""
    total: float


def asked_again(review: ReviewSettings, question: QuestionSettings) -> float:
    """Give the share of agreeing audits that a team of one is asked again."""
    shared = question.loop.shared_mistakes
    return min(max(review.second_review_rate, shared / (1 - shared)), 1.0)


@dataclass(frozen=True)
class Budget:
    """One question's work, by its settings.

    `audit_rate` is the share of all items that is drawn while nothing raises it. `alone` says that
    the team is of one, whatever the settings say, and `disputed` is the share of audits that differ
    from the model, all of which such a team is asked again.
    """

    review: ReviewSettings
    question: QuestionSettings
    audit_rate: float
    alone: bool = False
    disputed: float = 0.0

    def tasks(self, items: float, to_people: float, raised: float | None = None) -> DailyTasks:
        """Count the tasks for `items`, of which `to_people` are not automated.

        `raised` is the number of further audits of automated items. By default it is what
        steering adds on average.

        >>> budget = Budget(ReviewSettings(), QuestionSettings(kind="yes_no"), audit_rate=0.03)
        >>> round(budget.tasks(1000, 47).total)
        82
        """
        if raised is None:
            steered = STEERED if self.question.tolerance else 0.0
            raised = (items - to_people) * min(steered * self.audit_rate, 1 - self.audit_rate)
        audits, reviews = items * self.audit_rate + raised, to_people * (1 - self.audit_rate)
        seconds, repeats = (audits + reviews) * self.review.second_review_rate, 0.0
        if self.alone or self.review.team_of_one:
            again = asked_again(self.review, self.question)
            seconds, repeats = 0.0, audits * (self.disputed + (1 - self.disputed) * again)
        real = reviews + audits + seconds + repeats
        known = real * self.review.seeds_per_week / MIN_TASKS_PER_WEEK
        return DailyTasks(
            reviews=reviews,
            audits=audits,
            second_reviews=seconds,
            repeats=repeats,
            known_answers=known,
            total=real + known,
        )

    def room_for_people(self, items: float, capacity: float) -> float:
        """Give how many of a day's items may go to people, or -1 if even none is too many."""
        none, everything = self.tasks(items, 0).total, self.tasks(items, items).total
        if everything <= capacity:
            return items
        return items * (capacity - none) / (everything - none) if none <= capacity else -1.0

    def spare_audits(self, items: float, to_people: float) -> float:
        """Give the audits a day that the question's capacity has room for, beyond the usual."""
        if not (capacity := self.question.review.capacity_per_day):
            return SPARE_WITHOUT_CAPACITY
        spare = capacity - self.tasks(items, to_people, raised=0).total
        return max(spare, 0.0) / self.tasks(0, 0, raised=1).total
