"""Rules that choose an answer, and whether to act on it without a person.

A rule is written once for one item and for a table: it uses only arithmetic, comparisons and
`where`, which work alike on numbers and on arrays. Only a flag can be certified in itself.
"""

from __future__ import annotations

import math
import re
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np

from truing.errors import InputError
from truing.policy.limit import Limit
from truing.policy.question import Question, Record
from truing.stats.arrays import Floats, complement
from truing.stats.flags import Measure

# Costs that are equal on paper may differ in their last binary digit.
_TIE_FACTOR = 1 + 1e-12


class Items(msgspec.Struct, frozen=True):
    """What a rule sees. Each field is a number for one item, or an array for a table."""

    score: Any
    confidence: Any
    predicted: Any
    """The raw answer's position among the question's labels; for yes/no, 1 is yes."""
    calibrated: Any
    """The probability of yes, or else that the raw answer is right."""
    vector: Any
    amount: Any
    time: Any


class Choice(NamedTuple):
    """A rule's answer, whether it would act alone, and the threshold it used (NaN if none)."""

    answer: Any
    automate: Any
    threshold: Any


def where(condition: Any, then: Any, otherwise: Any) -> Any:
    """`numpy.where`, without its cost for one item."""
    if isinstance(condition, np.ndarray):
        return np.where(condition, then, otherwise)
    return then if condition else otherwise


def chance_wrong(items: Items, answer: Any, question: Question) -> Any:
    """Give the calibrated chance that an answer, given by its position, is wrong.

    Where only the model's own answer has a chance, the other labels share the rest equally.
    """
    if question.score_is_probability:
        return where(answer == 1, 1 - items.calibrated, items.calibrated)
    doubt = 1 - items.calibrated
    return where(answer == items.predicted, doubt, 1 - doubt / max(len(question.labels) - 1, 1))


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise InputError(message)


class _Rule(Record, frozen=True, tag_field="kind"):
    def check(self, question: Question) -> None:
        """Raise if the rule cannot decide this question."""

    def choose(self, items: Items, question: Question) -> Choice:
        """Decide one item or a table."""
        raise NotImplementedError


class Threshold(_Rule, frozen=True, tag="threshold"):
    """Automate the raw answer at a raw confidence of `at` and above."""

    at: float

    def check(self, question: Question) -> None:
        _require(0 <= self.at <= 1, f"The threshold is {self.at}, but must be from 0 to 1.")

    def choose(self, items: Items, question: Question) -> Choice:
        return Choice(items.predicted, items.confidence >= self.at, self.at)


def chance_of(answer: str, score: Any, question: Question) -> Any:
    """Give the raw probability of one answer to a yes/no question."""
    return score if answer == question.labels[1] else complement(score)


def _check_flagged(answer: str, question: Question) -> None:
    _require(question.score_is_probability, "Only a yes/no question has an answer to flag.")
    _require(answer in question.labels, f"{answer!r} is not one of {question.labels}.")


def _answer_if_flagged(flagged: Any, answer: str, question: Question) -> Any:
    code = question.labels.index(answer)
    return where(flagged, code, 1 - code)


class FlagGoal(NamedTuple):
    """A floor on the recall of one answer, or a ceiling on its false alarms."""

    measure: Measure
    answer: str
    max_error: float
    """The share of that answer that may be missed, or of the other that may be flagged."""

    @classmethod
    def of(
        cls, answer: str, min_recall: float | None, max_false_alarm: float | None
    ) -> FlagGoal | None:
        """Give the goal that one of two rates states, if either does."""
        if min_recall is not None:
            return cls("recall", answer, round(1 - min_recall, 12))
        if max_false_alarm is not None:
            return cls("false_alarms", answer, float(max_false_alarm))
        return None

    def is_kept_by(self, other: FlagGoal | None) -> bool:
        """Say whether another goal asks at least as much."""
        return other is not None and other[:2] == self[:2] and other.max_error <= self.max_error


class Flag(_Rule, frozen=True, tag="flag", omit_defaults=True):
    """Flag an item for review when the raw probability of `answer` is `at` or more.

    The other items get the other answer, automatically. With `at` None nothing is flagged.
    """

    answer: str
    at: float | None
    measure: Measure | None = None
    """What the cut was chosen to keep, if anything."""
    limit: Limit | None = None
    """The evidence for that. Its threshold is None if the labels did not show it."""

    @property
    def goal(self) -> FlagGoal | None:
        """What it is meant to keep, whether or not that is certified."""
        if self.measure is None or self.limit is None:
            return None
        return FlagGoal(self.measure, self.answer, self.limit.max_error)

    @property
    def certified(self) -> bool:
        """Whether its cut is the one that labels certified, or on the safe side of that."""
        if not (self.measure and self.limit) or self.limit.threshold is None or self.at is None:
            return False
        shown = self.limit.threshold
        return self.at <= shown if self.measure == "recall" else self.at >= shown

    def check(self, question: Question) -> None:
        _check_flagged(self.answer, question)
        _require(
            self.certified or self.limit is None or self.limit.threshold is None,
            "This flag's cut is not the one that was certified, so it has been edited. To set a "
            "cut of your own, use truing fit --threshold with --flag",
        )
        _require(0 <= (self.at or 0) <= 1, f"The threshold is {self.at}, but must be from 0 to 1.")

    def choose(self, items: Items, question: Question) -> Choice:
        at = math.inf if self.at is None else self.at
        chance = chance_of(self.answer, items.score, question)
        shown = math.nan if self.at is None else self.at
        return Choice(_answer_if_flagged(chance >= at, self.answer, question), chance < at, shown)


class TopK(_Rule, frozen=True, tag="top_k"):
    """Review `per_day` items of each day: the likeliest to be `answer`, or the least confident.

    Refusals take their places first, and the earlier row wins a tie. It needs the whole day, so
    it decides tables only; one without a time is one day.
    """

    per_day: int
    answer: str | None = None

    def check(self, question: Question) -> None:
        _require(self.per_day >= 0, f"per_day is {self.per_day}, but must be 0 or more.")
        if self.answer is not None:
            _check_flagged(self.answer, question)

    def choose(self, items: Items, question: Question) -> Choice:
        if not isinstance(items.score, np.ndarray):
            raise InputError("A top-K rule ranks a whole day, so it cannot decide one item.")
        urgency = -items.confidence
        if self.answer is not None:
            urgency = chance_of(self.answer, items.score, question)
        reviewed = _rank_in_day(np.nan_to_num(urgency, nan=2), items.time) < self.per_day
        answer = (
            items.predicted
            if self.answer is None
            else _answer_if_flagged(reviewed, self.answer, question)
        )
        return Choice(answer, ~reviewed, math.nan)


def _rank_in_day(urgency: Any, time: Any) -> Any:
    day = np.zeros(len(urgency), "M8[D]") if time is None else time.astype("M8[D]")
    if (undated := np.isnat(day)).any():
        raise InputError(f"A top-K rule needs every item's day; {undated.sum():,} have no time.")
    order = np.lexsort((-urgency, day))
    in_order, rank = day[order], np.empty(len(day), dtype=np.intp)
    rank[order] = np.arange(len(day)) - np.searchsorted(in_order, in_order)
    return rank


class Price(Record, frozen=True):
    """What one error costs: a fixed sum, plus a multiple of the item's amount."""

    fixed: float = 0.0
    per_amount: float = 0.0

    def __post_init__(self) -> None:
        valid = 0 <= self.fixed < math.inf and 0 <= self.per_amount < math.inf
        _require(valid, "A price must be a finite number, 0 or more")

    @classmethod
    def parse(cls, stated: Price | float | str, name: str) -> Price:
        """Read ``20``, ``amount``, or a sum such as ``5 + 0.3 * amount``.

        >>> Price.parse("$5 + 30% * amount", "false_yes")
        Price(fixed=5.0, per_amount=0.3)
        """
        if isinstance(stated, Price):
            return stated
        fixed = per_amount = 0.0
        for term in re.split(r"(?<!e)\+", "".join(str(stated).lower().split())):
            match = _TERM.fullmatch(term)
            if not term or not match or (match["percent"] and not match["amount"]):
                raise InputError(
                    f"{name} is {stated!r}, which is not a price. Write a number without "
                    "separators (20, 1250.50), amount, or a sum such as 5+0.3*amount."
                )
            value = float(match["number"] or 1) / (100 if match["percent"] else 1)
            if match["amount"]:
                per_amount += value
            else:
                fixed += value
        return cls(fixed, per_amount)

    def of(self, amount: Any) -> Any:
        """Give the price for an item. It is NaN if it needs an amount that is missing."""
        return self.fixed + self.per_amount * abs(amount) if self.per_amount else self.fixed


_TERM = re.compile(
    r"(?:[$€£]?(?P<number>\d*\.?\d+(?:e[+-]?\d+)?)(?P<percent>%)?|(?=amount))(?P<amount>\*?amount)?"
)


class PricedRule(_Rule, frozen=True, kw_only=True):
    """Takes the cheapest of the answers and, if priced, a review, which is taken to be right."""

    review: float | None = None

    @property
    def uses_amount(self) -> bool:
        """Whether a price depends on the item's amount."""
        return False

    def loss(self, answer: Any, truth: Any, amount: Any) -> Any:
        """Give the cost of acting on `answer`. Both are positions among the question's labels."""
        raise NotImplementedError

    def risk(self, items: Items, answer: Any, question: Question) -> Any:
        """Give the expected cost of acting on `answer`, which is what a review would save."""
        return chance_wrong(items, answer, question) * self.loss(answer, 1 - answer, items.amount)

    def _worth_acting(self, risk: Any) -> Any:
        return risk <= (math.inf if self.review is None else self.review * _TIE_FACTOR)


class Costs(PricedRule, frozen=True, kw_only=True, tag="costs"):
    """Prices for the two errors of a yes/no question."""

    false_yes: Price
    false_no: Price

    @property
    def uses_amount(self) -> bool:
        return bool(self.false_yes.per_amount or self.false_no.per_amount)

    def check(self, question: Question) -> None:
        _require(
            question.score_is_probability,
            "Only a yes/no question has a false yes and a false no. "
            "Price any error and a review, or give a cost matrix.",
        )

    def cut(self, amount: Any = math.nan) -> Any:
        """Give the calibrated probability from which yes is the cheaper answer.

        >>> Costs(false_yes=Price(5), false_no=Price(20)).cut()
        0.2
        """
        yes, no = self.false_yes.of(amount), self.false_no.of(amount)
        return yes / where(yes + no == 0, 1.0, yes + no)

    def choose(self, items: Items, question: Question) -> Choice:
        yes = (1 - items.calibrated) * self.false_yes.of(items.amount)
        no = items.calibrated * self.false_no.of(items.amount)
        answer = where(yes <= no * _TIE_FACTOR, 1, where(yes > no, 0, items.predicted))
        priced = yes + no >= 0  # false where an amount is missing
        worth = self._worth_acting(where(yes <= no, yes, no))
        return Choice(answer, priced & worth, self.cut(items.amount))

    def loss(self, answer: Any, truth: Any, amount: Any) -> Any:
        price = where(answer == 1, self.false_yes.of(amount), self.false_no.of(amount))
        return where(answer == truth, 0.0, price)


class ErrorCost(PricedRule, frozen=True, kw_only=True, tag="error_cost"):
    """One price for any wrong answer to a choice or field, against the price of a review."""

    error: Price

    @property
    def uses_amount(self) -> bool:
        return bool(self.error.per_amount)

    def check(self, question: Question) -> None:
        _require(
            not question.score_is_probability, "Price a false yes and a false no for this question."
        )
        _require(
            self.review is not None, "The price of an error needs a review's to weigh against."
        )

    def choose(self, items: Items, question: Question) -> Choice:
        price, review = self.error.of(items.amount), self.review or 0.0
        cut = 1 - review / where(price <= review, review or 1.0, price)
        return Choice(items.predicted, self._worth_acting((1 - items.calibrated) * price), cut)

    def loss(self, answer: Any, truth: Any, amount: Any) -> Any:
        return where(answer == truth, 0.0, self.error.of(amount))


class CostMatrix(PricedRule, frozen=True, kw_only=True, tag="cost_matrix", dict=True):
    """A price for every pair of labels: a row for each truth and a column for each answer."""

    costs: tuple[tuple[float, ...], ...]

    def check(self, question: Question) -> None:
        size = len(question.labels)
        square = size == len(self.costs) and all(len(row) == size for row in self.costs)
        _require(size > 1 and square, "A cost matrix needs a row and a column for each label.")
        _require(bool(np.isfinite(self._matrix).all()), "A cost matrix must hold finite numbers.")

    @cached_property
    def _matrix(self) -> Floats:
        return np.array(self.costs)

    def _risks(self, items: Items, question: Question) -> Any:
        vector = items.vector
        if question.score_is_probability:
            vector = np.stack([1 - items.calibrated, items.calibrated], axis=-1)
        # Rounding lets one item and a table, whose sums run in different orders, tie alike.
        return np.round(vector @ self._matrix, 9)

    def risk(self, items: Items, answer: Any, question: Question) -> Any:
        position = np.expand_dims(answer, -1)
        return np.take_along_axis(self._risks(items, question), position, -1)[..., 0][()]

    def choose(self, items: Items, question: Question) -> Choice:
        risks = self._risks(items, question)
        return Choice(risks.argmin(axis=-1), self._worth_acting(risks.min(axis=-1)), math.nan)

    def loss(self, answer: Any, truth: Any, amount: Any) -> Any:
        return self._matrix[truth, answer]


class WithinCapacity(Record, frozen=True, kw_only=True):
    """The tasks a day that a rule with prices keeps to, by reviewing only where that saves most."""

    tasks_a_day: float
    review_over: float | None = None
    """The expected cost over which an item is reviewed, unless a review itself costs more. It is
    None until there is traffic to set it by."""

    def __post_init__(self) -> None:
        valid = 0 < self.tasks_a_day < math.inf and 0 <= (self.review_over or 0) < math.inf
        _require(valid, "A capacity must be above 0, and the cost worth a review 0 or more")


Rule = Threshold | Flag | TopK | Costs | ErrorCost | CostMatrix
