"""Fitting a rule to a team's capacity, of which audits and checks of the reviewers take a part."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from truing.analysis.certification import traffic
from truing.errors import InputError, did_you_mean
from truing.files import PathLike
from truing.inputs.scored import Scored
from truing.policy.policy import Policy
from truing.policy.routes import AUTOMATE
from truing.policy.rules import Flag, Threshold, TopK, WithinCapacity, chance_of
from truing.policy.scopes import Tolerance
from truing.policy.scores import Scores
from truing.rates import RateLike, parse_rate
from truing.settings.budget import Budget
from truing.settings.file import read_settings
from truing.settings.question import QuestionSettings
from truing.stats.cuts import cut_within

_ROUNDING = 1e-9


class Room:
    """What a capacity leaves for reviews, on days like those of some rows."""

    def __init__(
        self,
        days: Scored,
        capacity: int,
        settings: PathLike | Mapping[str, Any] | None,
        question: str,
        audit_rate: RateLike | None,
        tolerance: Tolerance | None,
    ) -> None:
        if days.time is None or np.isnat(days.time).any():
            raise InputError(
                "A capacity is per day, so every row needs a time. Name its column with time."
            )
        if traffic(days) is not None:
            raise InputError(
                "A capacity needs all of each day's items, but these rows are a weighted sample."
            )
        items = len(days) / len(np.unique(days.time.astype("M8[D]")))
        file = read_settings(settings or {})
        stated = _question(file.questions, question) or QuestionSettings(kind=days.question.kind)
        if tolerance:
            stated = replace(stated, max_error=dict(tolerance.rates))
        rate = stated.share_audited(items)
        if audit_rate is not None:
            rate = parse_rate(audit_rate, "audit_rate", closed=True)
        wrong = 1 - days.correct[days.labelled]
        self.capacity = capacity
        self.budget = Budget(
            file.review, stated, rate, disputed=float(wrong.sum()) / max(len(wrong), 1)
        )
        self.per_day = self.budget.room_for_people(items, capacity)
        """The items that may go to people on an average day, and their `share` of all."""
        self.share = self.per_day / items
        if self.per_day < 0:
            raise InputError(
                f"Auditing {100 * rate:.3g}% of {items:,.0f} items a day comes to "
                f"{math.ceil(self.budget.tasks(items, 0).total):,} tasks, so a capacity of "
                f"{capacity:,} leaves no room for reviews. Raise it, or give a lower audit_rate."
            )

    def rules(self, scored: Scored, flag: str | None) -> list[Flag | Threshold | TopK]:
        """Give the fixed threshold that fills the room on an average day, and the daily ranking."""
        answered, ranked = ~scored.refused, TopK(int(self.per_day + _ROUNDING), flag)
        room = _rows(self.share, scored) - int(scored.refused.sum())
        if room < 0 or not answered.any():
            raise self._full("Refusals")
        if flag is not None:
            chance = chance_of(flag, scored.score[answered], scored.question)
            return [Flag(flag, cut_within(chance, room / len(chance))), ranked]
        rising = np.sort(scored.confidence[answered])
        return [Threshold(float(rising[min(room, len(rising) - 1)])), ranked]

    def fill(self, priced: Policy, scored: Scored) -> Policy:
        """Have a priced policy send to people the items for which a review saves the most."""
        if (policy := within_capacity(priced, scored, self.share, self.capacity)) is None:
            raise self._full("Refusals and items that cannot be priced")
        return policy

    def _full(self, what: str) -> InputError:
        return InputError(
            f"{what} alone take up the {self.per_day:,.1f} reviews a day that a capacity of "
            f"{self.capacity:,} tasks leaves after audits."
        )


def _question(questions: Mapping[str, QuestionSettings], name: str) -> QuestionSettings | None:
    if not name and len(questions) <= 1:
        return next(iter(questions.values()), None)
    if questions and name not in questions:
        fact = f"The settings have no question {name!r}." if name else "Name the file's question."
        raise InputError(f"{fact} {did_you_mean(name, questions)}")
    return questions.get(name)


def _rows(share: float, scores: Scores) -> int:
    return int(share * len(scores) + _ROUNDING)


def within_capacity(priced: Policy, scores: Scores, share: float, capacity: float) -> Policy | None:
    """Set the expected cost over which items are reviewed, so that `share` of them go to people.

    It needs no labels. The result is None if more than that go to people whatever they would cost.
    """
    reviewing_none = WithinCapacity(tasks_a_day=capacity, review_over=sys.float_info.max / 2)
    routings = replace(priced, within_capacity=reviewing_none).decide_all(scores)
    free = routings.route == AUTOMATE
    if (room := _rows(share, scores) - int((~free).sum())) < 0:
        return None
    falling = -np.sort(-priced.expected_loss(scores.items, routings.answer.codes)[free])
    over = max(float(falling[room]), 0.0) if room < len(falling) else 0.0
    return replace(priced, within_capacity=replace(reviewing_none, review_over=over))
