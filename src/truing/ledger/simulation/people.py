"""Simulated reviewers and adjudicators, who work the real queue and make mistakes."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass

from truing.ledger.simulation.traffic import SimulatedItem
from truing.review.task import Reply, Task


@dataclass(frozen=True, kw_only=True)
class Person:
    """A simulated reviewer or adjudicator."""

    name: str
    slips: float = 0.05
    """How often they answer wrongly."""
    fooled: float | None = None
    """How often they repeat a mistake of the model's. By default, in half of their slips."""
    seconds: float = 20
    per_day: int | None = None
    """The most tasks that they get through in a day."""
    team: str | None = None
    away: Sequence[int] = ()
    """The days on which they do nothing, as a range."""
    stamps_from: int | None = None
    """The day from which they accept every suggestion unread."""

    def reply(
        self, task: Task, case: SimulatedItem, day: int, rng: random.Random, *, ruling: bool
    ) -> Reply:
        """Answer a task. Only someone who can see the model's answer classes its error."""
        seconds = self.seconds * rng.lognormvariate(-0.08, 0.4)
        if task.suggestion is not None and self.stamps_from is not None and day >= self.stamps_from:
            return Reply(task.id, task.suggestion, None, seconds / 8)
        answer = self._answer(case, rng, may_vote=not ruling)
        corrects = (ruling or task.suggestion is not None) and not _agrees(answer, case)
        error_class = rng.choice(case.stream.error_classes) if corrects else None
        return Reply(task.id, answer, error_class, seconds)

    def _answer(self, case: SimulatedItem, rng: random.Random, *, may_vote: bool) -> str:
        luck = rng.random()
        if self.slips and may_vote and case.votes is not None:
            return str(case.answers[case.votes.searchsorted(luck, side="right")])
        fooled = self.slips / 2 if self.fooled is None else self.fooled
        if not case.right and case.predicted is not None and luck < fooled:
            return case.predicted
        if luck >= self.slips:
            return case.truth
        at = rng.randrange(len(case.answers))
        return str(case.answers[at - 1] if case.answers[at] == case.truth else case.answers[at])


def _agrees(answer: str, case: SimulatedItem) -> bool:
    return answer == case.predicted or (case.right and answer == case.truth)


@dataclass(frozen=True, kw_only=True)
class Team:
    """Who works the queue, and how promptly."""

    reviewers: Sequence[Person]
    adjudicators: Sequence[Person]
    adjudication_days: int = 0
    """How long a dispute waits."""
    audits_only: bool = False
    """Leave the items that were not audited in the queue, which is quicker to simulate."""

    @classmethod
    def of(cls, slips: float = 0.05, *, seconds: float = 20, audits_only: bool = False) -> Team:
        """Make three reviewers and an adjudicator who slips a fifth as often, after three days.

        With no slips, disputes are settled on the day.
        """
        return cls(
            reviewers=[
                Person(name=f"simulated-{n}", slips=slips, seconds=seconds) for n in (1, 2, 3)
            ],
            adjudicators=[
                Person(name="simulated-adjudicator", slips=slips / 5, seconds=3 * seconds)
            ],
            adjudication_days=3 if slips else 0,
            audits_only=audits_only,
        )
