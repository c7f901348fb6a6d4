"""What an owner wants besides a tolerance, and the rule that answers it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypedDict

from truing.analysis.certification import share_of
from truing.analysis.drawn import traffic
from truing.analysis.fit.capacity import Room
from truing.errors import InputError
from truing.files import PathLike
from truing.inputs.matrix import read_cost_matrix
from truing.inputs.options import ReadingOptions
from truing.inputs.scored import Scored
from truing.policy.prices import MatrixLike, PriceLike, priced_rule
from truing.policy.question import Question
from truing.policy.rules import Flag, FlagGoal, Rule, Threshold
from truing.rates import RateLike, parse_rate
from truing.stats.arrays import whole_number


class GoalOptions(TypedDict, total=False):
    """The keywords with which `fit` is asked for a rule. `Goal` holds their checked values."""

    false_yes: Annotated[PriceLike | None, 'What a wrong yes costs: 5, "amount" or "5+0.3*amount".']
    false_no: Annotated[PriceLike | None, "What a wrong no costs."]
    error_cost: Annotated[PriceLike | None, "What any wrong answer costs."]
    cost_matrix: Annotated[
        MatrixLike | PathLike | None,
        "A price for each true answer and answer given: a nested mapping, or a table's path.",
    ]
    review_cost: Annotated[PriceLike | None, "What a review costs, so that prices can choose one."]
    capacity: Annotated[
        int | None,
        "Tasks a day, audits included. With prices, items are reviewed where that saves most.",
    ]
    settings: Annotated[
        PathLike | Mapping[str, Any] | None,
        "The ``truing.toml`` whose audits and checks of reviewers take part of the capacity.",
    ]
    audit_rate: Annotated[RateLike | None, "The share audited, in place of the settings' or 3%."]
    top_k: Annotated[bool, "Meet the capacity by ranking each day's items instead."]
    min_recall: Annotated[RateLike | None, "Certify flagging this share of the flagged answer."]
    max_false_alarm: Annotated[RateLike | None, "Certify flagging at most this share of the rest."]
    threshold: Annotated[
        RateLike | None, "Automate from this confidence; with `flag`, flag from this probability."
    ]
    flag: Annotated[
        str | None,
        "The answer that raises an alert. By default it is yes for recall and false alarms, and"
        " otherwise the rarer answer.",
    ]


class FitOptions(GoalOptions, ReadingOptions):
    """The keywords of `fit` that its signature does not name."""


@dataclass(frozen=True, kw_only=True)
class Goal:
    """Prices, a capacity or both; or a recall floor, a false-alarm ceiling or a threshold."""

    false_yes: PriceLike | None = None
    false_no: PriceLike | None = None
    error_cost: PriceLike | None = None
    cost_matrix: MatrixLike | PathLike | None = None
    review_cost: PriceLike | None = None
    capacity: int | None = None
    settings: PathLike | Mapping[str, Any] | None = None
    audit_rate: RateLike | None = None
    top_k: bool = False
    min_recall: RateLike | None = None
    max_false_alarm: RateLike | None = None
    threshold: RateLike | None = None
    flag: str | None = None

    def __post_init__(self) -> None:
        if len(self.stated) > 1 and self.stated != ["prices", "capacity"]:
            raise InputError(
                f"A policy follows one rule, but {' and '.join(self.stated)} were given. "
                "Keep one; a tolerance can cap any of them."
            )
        for name in ("top_k", "settings", "audit_rate"):
            if self.capacity is None and getattr(self, name) is not getattr(Goal, name):
                raise InputError(f"{name} needs a capacity: the number of tasks a day.")
        if self.top_k and self.priced:
            raise InputError("top_k ranks a day by its scores, and cannot weigh prices. Keep one.")
        if self.capacity is not None:
            whole_number(self.capacity, "capacity", 1)
        if self.flag is not None and not self.stated:
            raise InputError("flag names the answer that a rule watches, but there is no rule.")

    @property
    def priced(self) -> bool:
        """Whether there are prices."""
        prices = (
            self.false_yes,
            self.false_no,
            self.error_cost,
            self.cost_matrix,
            self.review_cost,
        )
        return any(price is not None for price in prices)

    @property
    def stated(self) -> list[str]:
        """The goals that were given."""
        others = ("capacity", "min_recall", "max_false_alarm", "threshold")
        given = [name for name in others if getattr(self, name) is not None]
        return ["prices", *given] if self.priced else given

    @property
    def uses_labels(self) -> bool:
        """Whether labels may shape which items the rule automates."""
        return self.priced or self.min_recall is not None or self.max_false_alarm is not None

    @property
    def watches_an_answer(self) -> bool:
        """Whether the rule itself says how much the misses of one answer matter."""
        return self.uses_labels or self.capacity is not None or self.flag is not None

    def flagged_answer(self, scored: Scored) -> str | None:
        """Give the answer that counts as an alert; None if it is not a yes/no question.

        Recall and false alarms are about yes. Otherwise alerts are the answer that the model gives
        clearly less often: nobody wants the day's reviews spent on the surest approvals.
        """
        question = scored.question
        if not question.score_is_probability:
            if self.flag or self.min_recall is not None or self.max_false_alarm is not None:
                raise InputError(
                    "Flags, recall and false alarms need a yes/no question with a probability."
                )
            return None
        if self.flag is not None:
            return question.resolve_label(self.flag)
        if self.min_recall is not None or self.max_false_alarm is not None:
            return question.labels[1]
        return question.labels[0 if share_of(scored.score >= 0.5, traffic(scored)) > 0.6 else 1]

    def rules(self, development: Scored, flag: str | None, room: Room | None) -> list[Rule]:
        """Choose the rule on these rows. A capacity alone also gives its other form, to compare."""
        if room and not self.priced:
            both: list[Rule] = [*room.rules(development, flag)]
            return both[::-1] if self.top_k else both
        if self.threshold is not None:
            at = parse_rate(self.threshold, "threshold", closed=True)
            return [Flag(flag, at) if self.flag and flag else Threshold(at)]
        if self.priced:
            return self._rules_for_prices(development.question)
        return []

    def _rules_for_prices(self, question: Question) -> list[Rule]:
        rule = priced_rule(
            question,
            false_yes=self.false_yes,
            false_no=self.false_no,
            error=self.error_cost,
            matrix=read_cost_matrix(self.cost_matrix, question),
            review=self.review_cost,
            has_capacity=self.capacity is not None,
        )
        return [rule] if rule else []

    def flag_goal(self, flag: str | None) -> FlagGoal | None:
        """Give the floor on recall or the ceiling on false alarms, if there is one."""
        floor, ceiling = (
            None if (rate := getattr(self, name)) is None else parse_rate(rate, name, closed=True)
            for name in ("min_recall", "max_false_alarm")
        )
        return None if flag is None else FlagGoal.of(flag, floor, ceiling)
