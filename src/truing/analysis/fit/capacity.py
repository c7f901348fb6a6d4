"""Fitting a rule to a team's capacity, of which audits and checks of the reviewers take a part."""

from __future__ import annotations

import math
import sys
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from truing.analysis.drawn import traffic
from truing.errors import InputError, did_you_mean
from truing.files import PathLike
from truing.inputs.scored import Scored
from truing.policy.policy import Policy
from truing.policy.routes import AUTOMATE
from truing.policy.rules import Flag, Threshold, TopK, WithinCapacity, chance_of
from truing.policy.scopes import Tolerance
from truing.policy.scores import Scores
from truing.policy.values import label_key
from truing.rates import RateLike, parse_rate
from truing.settings.audit_plan import AuditPlan, TrafficEstimate
from truing.settings.budget import Budget
from truing.settings.file import read_settings
from truing.settings.question import QuestionSettings
from truing.settings.review import ReviewSettings
from truing.settings.section import RateSetting
from truing.stats.cuts import cut_within

_ROUNDING = 1e-9


class Team(NamedTuple):
    """The settings by which tasks are counted. `question` is None if they have none."""

    review: ReviewSettings
    question: QuestionSettings | None

    @classmethod
    def read(cls, settings: PathLike | Mapping[str, Any] | None, name: str) -> Team:
        """Take the question of a name, or the only one, from a ``truing.toml``."""
        file = read_settings(settings or {})
        if not name and len(file.questions) <= 1:
            return cls(file.review, next(iter(file.questions.values()), None))
        if file.questions and name not in file.questions:
            fact = (
                f"The settings have no question {name!r}." if name else "Name the file's question."
            )
            raise InputError(f"{fact} {did_you_mean(name, file.questions)}")
        return cls(file.review, file.questions.get(name))

    @property
    def cohorts(self) -> list[str]:
        """The cohorts on whose values the number of audits depends."""
        if not self.question or not self.question.audit_multipliers:
            return []
        named = [scope.partition(":")[0] for scope in self.question.audit_multipliers]
        named += filter(None, [self.question.audit_by])
        return [*dict.fromkeys(map(label_key, named))]


class Room:
    """What a capacity leaves for reviews, on days like those of some rows."""

    def __init__(
        self,
        days: Scored,
        capacity: int,
        team: Team,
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
        stated = team.question or QuestionSettings(kind=days.question.kind)
        if tolerance:
            stated = replace(stated, max_error=dict(tolerance.rates))
        if audit_rate is not None:
            rate = parse_rate(audit_rate, "audit_rate", closed=True)
            stated = replace(stated, audit_rate=RateSetting(rate), audits_per_month=None)
        rate = _share_audited(stated, days, team.cohorts, items)
        wrong = 1 - days.correct[days.labelled]
        self.capacity = capacity
        self.budget = Budget(
            team.review, stated, rate, disputed=float(wrong.sum()) / max(len(wrong), 1)
        )
        self.per_day = self.budget.room_for_people(items, capacity)
        """The items that may go to people on an average day."""
        self.share = self.per_day / items
        """The same, as a share of all the items."""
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


def _share_audited(
    stated: QuestionSettings, days: Scored, cohorts: list[str], items_a_day: float
) -> float:
    """Give the share of some rows that a ledger would audit while every source is still new."""
    if lacking := [name for name in cohorts if name not in days.cohorts]:
        raise InputError(
            f"The settings audit items more or less often by their {lacking[0]!r}, so the tasks "
            f"cannot be counted without it. Add that column to {days.source}."
        )
    columns = [days.cohorts[name] for name in cohorts]
    kinds, counts = np.zeros((1, 0), dtype=int), np.ones(1, dtype=int)
    if columns:
        codes = np.column_stack([column.codes for column in columns])
        kinds, counts = np.unique(codes, axis=0, return_counts=True)
    values = [
        {
            name: label_key(column.names[code])
            for name, column, code in zip(cohorts, columns, kind, strict=True)
            if code >= 0
        }
        for kind in kinds.tolist()
    ]
    volumes, strata = items_a_day * counts / counts.sum(), defaultdict[str, float](float)
    if (by := label_key(stated.audit_by or "")) in cohorts:
        for each, volume in zip(values, volumes.tolist(), strict=True):
            if by in each:
                strata[each[by]] += volume
    traffic = TrafficEstimate(day=0, volume=items_a_day, strata=strata)
    plan = AuditPlan(stated, traffic, None, in_full=False)
    source = {label_key(stated.new_source.cohort): "new"} if stated.new_source else {}
    rates = [plan.rates(source | each, None)[1] for each in values]
    return float(np.average(rates, weights=counts))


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
