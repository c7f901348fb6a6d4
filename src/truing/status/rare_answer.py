"""How much of a yes/no question's rarer answer slips through, which an error rate can hide."""

from __future__ import annotations

from dataclasses import dataclass

from truing.policy.question import Question
from truing.stats.intervals import Rate
from truing.store.daily import DailySums, Window, read_sums


@dataclass(frozen=True, kw_only=True)
class RareAnswer:
    """The items whose true answer is `label`, and that were automated as the `other` one."""

    label: str
    other: str
    automated: int
    """All the items that were automated as `other`."""
    missed: Rate
    """The share of those that are really `label`."""
    items: float | None
    """The audits' estimate of all the items that are really `label`, if they can give one."""

    @property
    def mostly_missed(self) -> bool:
        """Whether more than half of those items were automated as the other."""
        return bool(self.items and 2 * (self.missed.estimate or 0) * self.automated > self.items)


def rare_answer(
    window: Window, question: Question, shared_mistakes: float, forecaster_id: int | None
) -> RareAnswer | None:
    """Find the rarer answer by the audits, or without them by the answers that were given."""
    if not question.score_is_probability:
        return None
    found = read_sums(window, "answer", forecaster_id)
    sides = [found.get(label, DailySums()) for label in question.labels]
    answered = sides[0].items + sides[1].items
    yeses = [_yeses(side, says_yes=bool(at)) for at, side in enumerate(sides)]
    yes = None if yeses[0] is None or yeses[1] is None else yeses[0] + yeses[1]
    rare = int(2 * (sides[1].items if yes is None else yes) <= answered)
    return RareAnswer(
        label=question.labels[rare],
        other=question.labels[1 - rare],
        automated=sides[1 - rare].automated,
        missed=sides[1 - rare].error(shared_mistakes),
        items=yes if rare or yes is None else answered - yes,
    )


def _yeses(side: DailySums, *, says_yes: bool) -> float | None:
    """Estimate how many of the items that were given one answer are really a yes.

    The automated ones are counted by their error rate, so that the two figures agree.
    """
    errors, outcomes = side.automated_errors, side.outcomes
    yes = 0.0
    if side.automated:
        if (wrong := errors.rate().estimate) is None:
            return None
        yes = side.automated * (1 - wrong if says_yes else wrong)
    if others := side.items - side.automated:
        audited = outcomes.settled_weight - errors.settled_weight
        if audited < 0.5:  # an audit weighs 1 or more
            return None
        automated_yes = errors.misses if says_yes else errors.hits
        yes += others * (outcomes.hits.weight - automated_yes.weight) / audited
    return yes
