"""The items that a policy speaks for, when it was fitted on only some of a table's rows."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import msgspec
import numpy as np

from truing.policy.given import cohort_text
from truing.policy.question import Record
from truing.policy.scores import Coded, Scores
from truing.policy.values import label_key, text_key, without_zero_decimal
from truing.stats.arrays import Bools


def _key(value: str) -> str:
    return without_zero_decimal(text_key(value))


class Population(Record, frozen=True, kw_only=True, dict=True):
    """Conditions that an item must all meet. The values in each are alternatives.

    >>> north = Population(cohorts={"region": ("north",)})
    >>> north.holds_for("sales", {"Region": "North"}), north.holds_for("sales", None)
    (True, False)
    """

    cohorts: dict[str, tuple[str, ...]] = msgspec.field(default_factory=dict)
    """The values of each cohort. An item that lacks one has the empty value."""
    answers: tuple[str, ...] = ()
    """The model's answers, if only some are covered."""
    asked: dict[str, tuple[str, ...]] = msgspec.field(default_factory=dict)
    """Columns that name the question or its wording. An item that lacks them is taken to agree."""

    def __str__(self) -> str:
        answers = {"the model's answer": self.answers} if self.answers else {}
        return " and ".join(
            f"{name} is {' or '.join(repr(value) if value else 'empty' for value in values)}"
            for name, values in (self.cohorts | answers | self.asked).items()
        )

    def holds_for(self, predicted: str, cohorts: Mapping[str, object] | None) -> bool:
        """Say whether one item belongs, given the model's answer and the item's cohorts."""
        stated = {label_key(str(name)): value for name, value in (cohorts or {}).items()}
        return (not self.answers or _key(predicted) in self._answer_keys) and all(
            _key(cohort_text(stated.get(name))) in keys for name, keys in self._cohort_keys
        )

    def why_outside(self, predicted: str, cohorts: Mapping[str, object] | None) -> str | None:
        """Say why one item does not belong, or give None if it does."""
        if self.holds_for(predicted, cohorts):
            return None
        return f"The policy is only for items where {self}."

    def rows_in(self, scores: Scores) -> Bools:
        """Mark the rows that belong. In a table without a cohort, every row lacks it."""
        columns = {label_key(name): column for name, column in scores.cohorts.items()}
        inside = np.ones(len(scores), dtype=bool)
        if self.answers:
            inside &= _among(scores.predicted, self._answer_keys)
        for name, keys in self._cohort_keys:
            inside &= _among(columns[name], keys) if name in columns else "" in keys
        return inside

    @cached_property
    def _answer_keys(self) -> set[str]:
        return set(map(_key, self.answers))

    @cached_property
    def _cohort_keys(self) -> list[tuple[str, set[str]]]:
        asked = {name: (*values, "") for name, values in self.asked.items()}
        return [
            (label_key(name), set(map(_key, values)))
            for name, values in (self.cohorts | asked).items()
        ]


def _among(column: Coded, keys: set[str]) -> Bools:
    return np.array([_key(name) in keys for name in (*column.names, "")])[column.codes]
