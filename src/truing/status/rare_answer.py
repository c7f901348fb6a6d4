"""How much of a yes/no question's rarer answer slips through, which an error rate can hide."""

from __future__ import annotations

from dataclasses import dataclass

from truing.policy.question import Question
from truing.stats.intervals import Rate
from truing.status.money import Measured, yeses_sent_to_people
from truing.store.audit_totals import UNKNOWN
from truing.store.daily import DailySums, Window, flipped, read_sums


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
    """The estimate of all the items that are really `label`, if there is one."""

    @property
    def mostly_missed(self) -> bool:
        """Whether more than half of those items were automated as the other."""
        return bool(self.items and 2 * (self.missed.estimate or 0) * self.automated > self.items)


def rare_answer(
    window: Window, question: Question, shared_mistakes: float, forecaster_id: int | None
) -> RareAnswer | None:
    """Find the rarer answer by the labels, or without them by the answers that were given."""
    if not question.score_is_probability:
        return None
    found = read_sums(window, "answer", forecaster_id)
    sides = [found.get(label, DailySums()) for label in question.labels]
    answered = sides[0].items + sides[1].items
    share = yes_share(window, question, sides, shared_mistakes).estimate
    yes = None if share is None else share * answered
    rare = int(2 * (sides[1].items if yes is None else yes) <= answered)
    return RareAnswer(
        label=question.labels[rare],
        other=question.labels[1 - rare],
        automated=sides[1 - rare].automated,
        missed=sides[1 - rare].error(shared_mistakes),
        items=yes if rare or yes is None else answered - yes,
    )


def yes_share(
    window: Window, question: Question, sides: list[DailySums], shared_mistakes: float
) -> Rate:
    """Estimate the share of true yeses among the items that were answered no and yes, the `sides`.

    So that a page's figures agree, the automated ones are counted by their error rate, and the
    others as recall counts them, or else by their audits. The parts share the interval's risk.
    """
    sizes = [size for side in sides for size in (side.automated, side.unautomated.items)]
    if not (items := sum(sizes)):
        return UNKNOWN
    risk = 0.05 / sum(map(bool, sizes))
    total = yeses_sent_to_people(window, question, sizes[1] + sizes[3], risk / 2)
    rates, by_audits = [], total is None
    total = total or Measured(0, 0, 0, 0)
    for says_yes, side in enumerate(sides):
        wrong = side.error(shared_mistakes, 1 - risk)
        parts = [(side.automated, flipped(wrong) if says_yes else wrong)]
        if by_audits:
            parts.append((side.unautomated.items, side.unautomated.rate(1 - risk)))
        for size, rate in parts:
            lower, upper = size * rate.lower, size * rate.upper
            if rate.estimate is None:
                total = total.plus(Measured((lower, upper)[says_yes], lower, upper, upper - lower))
            else:
                total = total.plus(Measured(size * rate.estimate, lower, upper, 0))
            rates.append(rate)
    is_measured = total.speaks_for(min(total.estimate, items - total.estimate))
    return Rate(
        estimate=total.estimate / items if is_measured else None,
        lower=total.lower / items,
        upper=min(total.upper / items, 1.0),
        bound=min(total.upper / items, 1.0),
        count=sum(rate.count for rate in rates),
        total=sum(rate.total for rate in rates),
        unresolved=sum(rate.unresolved for rate in rates),
    )
