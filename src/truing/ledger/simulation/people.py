"""Simulated reviewers and adjudicators, who work the real queue and make mistakes."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass

from truing.ledger.simulation.traffic import SimulatedItem
from truing.review.task import SKIP, Reply, Task

FOOLED = 0.2
"""The people who labelled CIFAR-10H repeated nearly this share of a model's confident errors."""


@dataclass(frozen=True, kw_only=True)
class Person:
    """A simulated reviewer or adjudicator.

    Parameters
    ----------
    name
        The name under which their answers are recorded.
    slips
        How often they answer wrongly.
    fooled
        How often they repeat a mistake of the model's. By default a reviewer repeats 20%, unless
        they never slip. An adjudicator, who has both answers to weigh, repeats half of `slips`.
    skips
        How often they skip an item that the model got wrong. They skip others a tenth as often.
    seconds
        The average time that they take over a task.
    per_day
        The most tasks that they get through in a day. By default there is no limit.
    team
        The team under which their answers are recorded.
    away
        The days on which they do nothing, such as ``range(10, 20)``.
    stamps_from
        The day from which they accept every suggestion unread.
    """

    name: str
    slips: float = 0.05
    fooled: float | None = None
    skips: float = 0
    seconds: float = 20
    per_day: int | None = None
    team: str | None = None
    away: Sequence[int] = ()
    stamps_from: int | None = None

    def reply(
        self, task: Task, item: SimulatedItem, day: int, rng: random.Random, *, ruling: bool
    ) -> Reply:
        """Answer a task. Only someone who can see the model's answer classes its error.

        Parameters
        ----------
        task, item
            The task, and what is true of its item.
        day
            The simulated day, counting from 0.
        rng
            The source of their slips and timings.
        ruling
            Whether they answer as an adjudicator.

        Returns
        -------
        Reply
            The answer to submit.
        """
        seconds = self.seconds * rng.lognormvariate(-0.08, 0.4)
        if task.suggestion is not None and self.stamps_from is not None and day >= self.stamps_from:
            return Reply(task.id, task.suggestion, None, seconds / 8)
        if self.skips and rng.random() < (self.skips / 10 if item.right else self.skips):
            return Reply(task.id, SKIP, None, seconds)
        answer = self._answer(item, rng, ruling=ruling)
        corrects = (ruling or task.suggestion is not None) and not _agrees(answer, item)
        error_class = rng.choice(item.stream.error_classes) if corrects else None
        return Reply(task.id, answer, error_class, seconds)

    def _answer(self, item: SimulatedItem, rng: random.Random, *, ruling: bool) -> str:
        draw = rng.random()
        if self.slips and not ruling and item.votes is not None:
            return str(item.answers[item.votes.searchsorted(draw, side="right")])
        fooled = self.fooled
        if fooled is None:
            fooled = FOOLED if self.slips and not ruling else self.slips / 2
        if not item.right and item.predicted is not None and draw < fooled:
            return item.predicted
        if draw >= self.slips:
            return item.truth
        at = rng.randrange(len(item.answers))
        return str(item.answers[at - 1] if item.answers[at] == item.truth else item.answers[at])


def _agrees(answer: str, item: SimulatedItem) -> bool:
    return answer == item.predicted or (item.right and answer == item.truth)


@dataclass(frozen=True, kw_only=True)
class Team:
    """Who works the queue, and how promptly.

    Parameters
    ----------
    reviewers
        The people who answer queued items and audits.
    adjudicators
        The people who rule on disputes.
    adjudication_days
        How many days a dispute waits.
    audits_only
        Leave the items that were not audited in the queue, which is quicker to simulate.
    """

    reviewers: Sequence[Person]
    adjudicators: Sequence[Person]
    adjudication_days: int = 0
    audits_only: bool = False

    @classmethod
    def of(
        cls,
        slips: float = 0.05,
        *,
        fooled: float | None = None,
        skips: float = 0,
        seconds: float = 20,
        audits_only: bool = False,
    ) -> Team:
        """Make three reviewers and an adjudicator who slips a fifth as often, after three days.

        Parameters
        ----------
        slips
            How often a reviewer answers wrongly. With none, disputes are settled on the day.
        fooled, skips
            How often a reviewer repeats a mistake of the model's, or skips it, as for `Person`.
        seconds
            A reviewer's average time over a task. The adjudicator takes three times as long.
        audits_only
            Leave the items that were not audited in the queue.

        Returns
        -------
        Team
            The team that a `Simulator` has by default.
        """
        return cls(
            reviewers=[
                Person(
                    name=f"simulated-{n}", slips=slips, fooled=fooled, skips=skips, seconds=seconds
                )
                for n in (1, 2, 3)
            ],
            adjudicators=[
                Person(name="simulated-adjudicator", slips=slips / 5, seconds=3 * seconds)
            ],
            adjudication_days=3 if slips else 0,
            audits_only=audits_only,
        )
