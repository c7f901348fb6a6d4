"""Loss, review cost and recall by month of decision, and the outcomes that they rest on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
import numpy as np

from truing.loop.monitors.queries import idle_disputes
from truing.loop.monitors.steering import slip_share
from truing.policy.question import Question
from truing.policy.rules import CostMatrix, ErrorCost, Price, PricedRule
from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.losses import Groups, Sum, most_slipped, total_loss
from truing.status import queries
from truing.store.controls.cache import QuestionState
from truing.store.daily import Window
from truing.store.events import EventRow
from truing.store.money import FIELD_VALUES, NO_AMOUNT, prices_of
from truing.store.money_totals import Total, read_totals
from truing.store.times import DAY, first_of_month, to_datetime
from truing.store.transaction import Transaction
from truing.store.truths import Declaration, declared_questions, read_declarations

_TAIL = 0.025
_SLIPS = 0.05
"""The intervals allow for reviewers who slip this often, unless the audits show more."""
_AUDITS_FOR_SLIPS = 800
_LITTLE = 0.1
"""Items that are neither known nor sampled leave a figure if they could move it by this share."""
_BY_AMOUNT = ErrorCost(error=Price(per_amount=1.0))


@dataclass(frozen=True, kw_only=True)
class Completeness:
    """That the outcomes against one answer were declared complete up to a time."""

    answer: str
    complete_to: datetime
    declared: datetime
    by: str | None


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """The outcomes that have been imported for a question."""

    imported: int
    last_import: datetime
    complete: list[Completeness]


@dataclass(frozen=True, kw_only=True)
class MoneyMonth:
    """The items that were decided in one month. Each interval is 95%."""

    month: str
    items: int
    without_amount: int
    """Those whose price needs an amount that they lack. That part of their price is left out."""
    maturing: bool
    """Whether outcomes may still come, by the declarations that have been made."""
    loss: Sum
    """The price of the wrong answers that were acted on, whoever gave them."""
    reviews: int
    """The answers that people have given, in audits, second reviews and rulings too."""
    review_cost: float | None
    recall: Sum | None
    """The share of the items that are really `Money.sought` which were given that answer."""
    cost_reviewing_everything: float | None
    """One review of each item, which is taken to lose nothing."""
    loss_reviewing_nothing: Sum
    recall_reviewing_nothing: Sum | None
    """These two take the policy's answer for every item that has one."""


@dataclass(frozen=True, kw_only=True)
class Money:
    """A question's months, oldest first, all at the same prices."""

    prices: PricedRule | None
    """None if it has none. A wrong answer then costs the item's amount."""
    sought: str | None
    """For a yes/no question, the answer whose recall is given."""
    covered: list[str]
    """The answers whose outcomes have been declared complete up to some date."""
    slips: float
    """The intervals allow for reviewers who are wrong up to this often."""
    months: list[MoneyMonth]


class Measured(NamedTuple):
    """A total, whose estimate takes the items that nothing measures as rightly answered."""

    estimate: float
    lower: float
    upper: float
    unmeasured: float
    """How far those items could move it."""

    def plus(self, other: Measured) -> Measured:
        """Add the total of some other items."""
        return Measured._make(a + b for a, b in zip(self, other, strict=True))

    def speaks_for(self, figure: float) -> bool:
        """Say whether what is unmeasured is little beside a figure that rests on this total."""
        return self.unmeasured <= _LITTLE * figure


def read_outcomes(tx: Transaction, questions: Collection[str]) -> dict[str, Outcomes | None]:
    """Sum up each question's imports of outcomes so far, or give None if it has had none."""
    imports = queries.events_by_question(tx, questions, ["import"], 0)
    declared = {name: read_declarations(tx, name).values() for name in declared_questions(tx)}
    return {name: _outcomes(imports[name], declared.get(name, ())) for name in questions}


def _outcomes(imports: Sequence[EventRow], declared: Collection[Declaration]) -> Outcomes | None:
    imported, times = 0, [each.time for each in declared]
    for event in imports:
        if (detail := msgspec.json.decode(event.detail))["source"] == "outcome":
            imported += detail["labels"]
            times.append(event.time)
    if not times:
        return None
    complete = [
        Completeness(
            answer=each.covers,
            complete_to=to_datetime(each.last_time),
            declared=to_datetime(each.time),
            by=each.actor,
        )
        for each in declared
    ]
    return Outcomes(imported=imported, last_import=to_datetime(max(times)), complete=complete)


def read_money(window: Window, state: QuestionState) -> Money | None:
    """Give the months that begin in a window, or None if they have neither amounts nor prices."""
    if not (totals := read_totals(window.tx, window.question, window.first, window.last)):
        return None
    prices, declared = prices_of(window.tx, state), read_declarations(window.tx, window.question)
    sought = _sought(state.question, totals, declared)
    missed = float(state.settings.loop.shared_mistakes)
    slips = _slips(window)
    months = [
        _Month([*own], state.question, declared, missed, slips).figures(prices, sought)
        for _, own in groupby(sorted(totals), lambda total: total.month)
    ]
    return Money(prices=prices, sought=sought, covered=sorted(declared), slips=slips, months=months)


def yeses_sent_to_people(
    window: Window, question: Question, items: int, tail: float
) -> Measured | None:
    """Count the true yeses, as recall does, among the `items` that the model answered for people.

    It is None unless the window is of whole months, and the totals of amounts hold all those items.
    """
    tx, following = window.tx, window.last + 1
    ends_month = following == first_of_month(following) or following > window.today
    if window.first != first_of_month(window.first) or not ends_month:
        return None
    totals = read_totals(tx, window.question, window.first, window.last)
    totals = [each for each in totals if each.giver != "automate" and each.answer]
    if not items or sum(each.items for each in totals) != items:
        return None
    own = _Month(totals, question, read_declarations(tx, window.question), 0.0, _slips(window))
    return own.total(np.tile([0.0, 1.0], (len(totals), 1)), tail)


def _slips(window: Window) -> float:
    disputes = idle_disputes(window.tx, window.question, window.times[1], _AUDITS_FOR_SLIPS)
    return max(_SLIPS, slip_share(*disputes))


def _sought(question: Question, totals: Sequence[Total], declared: Collection[str]) -> str | None:
    """Name the answer that outcomes report, or else the one that is given less often."""
    if not question.score_is_probability:
        return None
    given = Counter[str]()
    for total in totals:
        given[total.given] += total.items
    return min(question.labels[::-1], key=lambda label: (label in declared, given[label]))


class _Month:
    """A month's totals as arrays, or several's. Answers are positions among the labels, or -1."""

    def __init__(
        self,
        totals: Sequence[Total],
        question: Question,
        declared: Collection[str],
        missed: float,
        slips: float,
    ) -> None:
        self._totals, self._missed, self._is_right_at = totals, missed, question.is_right_at
        self._labels = question.labels if question.has_label_list else FIELD_VALUES
        self.items = self._numbers("items")
        self.amount = self._numbers("amount") / np.maximum(self.items, 1)
        self.answer, self.given, truth = map(self._codes, ("answer", "given", "truth"))
        self.truth = np.where(truth < 0, self.given, truth)
        matured, known = self._numbers("matured") == 1, self._is("knowledge", "known")
        answered, stands = self._is("knowledge", "answered"), self.truth == self.given
        covered = self._is("given", *declared)
        self.maturing = covered & ~matured & ~known & (stands | ~answered)
        self.known = (matured | known | (answered & ~self.maturing)) & (self.truth >= 0)
        self.presumed = answered & ~self.known & (self.truth >= 0)
        self.sampled = (
            ~self.known & self._is("giver", "automate") & (self._numbers("min_inclusion") > 0)
        )
        # People's labels may be slips, unless silence vouches for them or they are presumed anyway.
        vouched = covered & stands & (matured | answered)
        self.fallible = self._is("knowledge", "answered", "audited") & ~vouched
        self.slipped = self._labelled_otherwise() * slips / (1 - slips)

    def _labelled_otherwise(self) -> Floats:
        """Count for each total the like items that have another label.

        A slip needs an item whose truth is another, so it is these that say how many to expect.
        """
        alike, same = Counter[Any](), Counter[Any]()
        keys = [(each.month, each.giver, each.answer, each.band) for each in self._totals]
        for key, each in zip(keys, self._totals, strict=True):
            if each.truth:
                alike[key] += each.items
                # A field's corrections differ from each other.
                if self._labels is not FIELD_VALUES or each.truth == each.answer:
                    same[key, each.truth] += each.items
        pairs = zip(keys, self._totals, strict=True)
        return np.array([alike[key] - same[key, each.truth] for key, each in pairs], dtype=float)

    def _numbers(self, name: str) -> Floats:
        return np.array([getattr(each, name) for each in self._totals], dtype=float)

    def _is(self, name: str, *values: object) -> Bools:
        return np.array([getattr(each, name) in values for each in self._totals])

    def _codes(self, name: str) -> Ints:
        codes = {label: at for at, label in enumerate(self._labels)}
        return np.array([codes.get(getattr(each, name), -1) for each in self._totals])

    def figures(self, prices: PricedRule | None, sought: str | None) -> MoneyMonth:
        """Work out the month's figures."""
        rule, items = prices or _BY_AMOUNT, round(self.items.sum())
        reviews = round(self._numbers("reviews").sum())
        unreviewed = np.where(self.answer < 0, self.given, self.answer)
        return MoneyMonth(
            month=f"{to_datetime(self._totals[0].month * DAY):%Y-%m}",
            items=items,
            without_amount=round(self.items[self._is("band", NO_AMOUNT)].sum()) * rule.uses_amount,
            maturing=bool(self.maturing.any()),
            loss=self._loss(rule, self.given),
            reviews=reviews,
            review_cost=None if rule.review is None else reviews * rule.review,
            recall=self._recall(sought, self.given),
            cost_reviewing_everything=None if rule.review is None else items * rule.review,
            loss_reviewing_nothing=self._loss(rule, unreviewed),
            recall_reviewing_nothing=self._recall(sought, unreviewed),
        )

    def _loss(self, rule: PricedRule, answer: Ints) -> Sum:
        truths = (np.full(len(answer), code) for code in range(len(self._labels)))
        if not isinstance(rule, CostMatrix):  # which alone has a price for a near miss
            truths = (np.where(self._is_right_at(answer, t), answer, t) for t in truths)
        losses = [rule.loss(answer, t, self.amount) - rule.loss(t, t, self.amount) for t in truths]
        loss = self.total(np.stack(losses, axis=1).clip(0) * (answer >= 0)[:, None], _TAIL)
        return Sum(
            loss.estimate if loss.speaks_for(loss.estimate) else None, loss.lower, loss.upper
        )

    def _recall(self, sought: str | None, answer: Ints) -> Sum | None:
        if sought is None:
            return None
        code = self._labels.index(sought)
        false, missed = (
            self.total(np.outer(answer == side, np.arange(2) != side).astype(float), _TAIL / 2)
            for side in (code, 1 - code)
        )
        flagged = float(self.items @ (answer == code))
        least, most = max(flagged - false.upper, 0), flagged - false.lower
        caught = Measured(flagged - false.estimate, least, most, false.unmeasured)
        if not (whole := caught.plus(missed)).upper:
            return None
        is_measured = whole.estimate and whole.speaks_for(whole.estimate)
        return Sum(
            caught.estimate / whole.estimate if is_measured else None,
            caught.lower / (caught.lower + missed.upper) if missed.upper else 1.0,
            caught.upper / (caught.upper + missed.lower) if caught.upper else 0.0,
        )

    def total(self, values: Floats, tail: float) -> Measured:
        """Add up a value of the items. `values` gives each total's under each possible truth."""
        stake, value = values.max(axis=1), values[np.arange(len(values)), self.truth]
        exact = float(self.items @ (value * self.known))
        unseen = ~self.known & ~self.sampled
        presumed = float(self.items @ (value * (unseen & (self.truth >= 0))))
        unmeasured = float(self.items @ (stake * (unseen & ~self.presumed)))
        columns: tuple[Any, ...] = (self.items, stake, value, self._is("knowledge", "audited"))
        columns += (self._numbers("weight"), self._numbers("weight_squared"))
        groups = Groups(*(each[self.sampled] for each in columns))
        chance = self._numbers("min_inclusion")[self.sampled].min(initial=1)
        found = total_loss(groups, chance, tail, self._missed)

        def moved(among: Bools, change: Floats) -> float:
            return most_slipped(self.items * (self.fallible & among), self.slipped, change, tail)

        # An audit's false error is multiplied by its weight. `missed` covers overlooked errors.
        weight = self._numbers("weight") / np.maximum(self.items, 1)
        lower = max(found.lower - moved(self.sampled, value * weight), 0)
        lower += max(exact - moved(self.known, value), 0)
        upper = found.upper + exact + moved(self.known | self.sampled, stake - value)
        upper += float(self.items @ (stake * unseen))
        unmeasured += found.upper if found.estimate is None else 0
        return Measured((found.estimate or 0) + exact + presumed, lower, upper, unmeasured)
