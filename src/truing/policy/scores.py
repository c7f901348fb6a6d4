"""A model's answers for many items, as arrays."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from truing.policy.item import is_no_label
from truing.policy.question import Question
from truing.policy.rules import Items
from truing.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Coded:
    """A column of text, as positions in `names`. The code -1 means missing."""

    codes: Ints
    names: Sequence[str]

    def __getitem__(self, rows: Bools | Ints | slice) -> Coded:
        return Coded(self.codes[rows], self.names)


@dataclass(frozen=True, kw_only=True, eq=False)
class Scores:
    """What a policy needs to decide a table. Every array has a row for each item."""

    question: Question
    score: Floats
    """The probability of yes, or else the confidence in `predicted`. NaN for a refusal."""
    predicted: Coded
    """The raw answer; -1 for a refusal. For yes/no, 1 where `score` is at least 0.5, else 0.
    Unless the question is a field, `names` begins with the question's labels."""
    probabilities: NDArray[np.floating[Any]] | None = None
    """Full probability vectors, with a column for each of the question's labels."""
    summed: bool | None = None
    """As `Policy.summed`, for a table that was read."""
    cohorts: Mapping[str, Coded] = field(default_factory=dict)
    signals: Mapping[str, Floats | Coded] = field(default_factory=dict)
    """What else is known of each item, for a ranker: numbers with NaN for a blank, or text."""
    amount: Floats | None = None
    time: NDArray[np.datetime64] | None = None

    def __len__(self) -> int:
        return len(self.score)

    @cached_property
    def refused(self) -> Bools:
        """Where the model gave no usable answer."""
        return np.isnan(self.score)

    @cached_property
    def confidence(self) -> Floats:
        """The raw confidence in the raw answer, on which tolerances are certified."""
        confidence: Floats = self.question.confidence(self.score)
        return confidence

    @property
    def items(self) -> Items:
        """The rows as a rule sees them, before any calibration."""
        amount = math.nan if self.amount is None else self.amount
        codes = self.predicted.codes
        return Items(
            self.score, self.confidence, codes, None, self.probabilities, amount, self.time
        )

    def refusing_unknown_answers(self) -> Self:
        """Return these scores with a refusal in place of each answer that is no label."""
        codes = self.predicted.codes
        unknown = is_no_label(self.question, codes)
        if not np.any(unknown):
            return self
        predicted = Coded(np.where(unknown, -1, codes), self.predicted.names)
        return replace(self, predicted=predicted, score=np.where(unknown, np.nan, self.score))

    def take(self, rows: Bools | Ints | slice) -> Self:
        """Keep some rows."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            rows = np.flatnonzero(rows)  # once, which is quicker than a mask on every column
        return replace(self, **{f.name: _take(getattr(self, f.name), rows) for f in fields(self)})


def _take(column: Any, rows: Bools | Ints | slice) -> Any:
    if isinstance(column, Mapping):
        return {name: each[rows] for name, each in column.items()}
    return column[rows] if isinstance(column, np.ndarray | Coded) else column
