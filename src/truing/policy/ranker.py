"""The ranker: a score for how likely an answer is to be right, from its confidence and signals.

It is a logistic regression, kept as readable numbers. `analysis/signals/learn.py` fits one.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from truing.errors import InputError
from truing.policy.item import CheckedScores
from truing.policy.question import Question, Record
from truing.policy.scores import Coded, Scores
from truing.policy.signals import (
    BUILT_IN,
    agreement,
    agreements,
    as_category,
    as_number,
    built_in_column,
    built_in_value,
    each_value,
    numbers_in,
)
from truing.policy.values import label_key, text_key
from truing.stats.arrays import ROUNDING, Bools, Floats

Scale = Literal["plain", "log", "log_odds", "true_false", "agrees"]

HASHED = "sha256:"
_GRID = 1e9
"""Scores are rounded to this many parts, so that an item and a table meet a threshold alike."""
_LARGEST = 1e100
_RANGES = {
    "plain": (-_LARGEST, _LARGEST),
    "log": (0.0, _LARGEST),
    "log_odds": (-ROUNDING, 1 + ROUNDING),
    "true_false": (0.0, 1.0),
    "agrees": (0.0, 1.0),
}
_CHUNK = 2**14
"""Rows that are worked on at once, so that they stay in the processor's cache."""


class _Term(Record, frozen=True, kw_only=True, tag_field="kind"):
    name: str
    built_in: bool = False
    """Whether it is worked out from the model's output, and so is not given."""

    def column(self, scores: Scores) -> Floats | Coded:
        """Give the signal's values in a table. A table without it lacks it in every row."""
        if self.built_in:
            return built_in_column(self.name, scores)
        found = _given(scores.signals, self.name)
        return np.full(len(scores), np.nan) if found is None else found


class Number(_Term, frozen=True, kw_only=True, tag="number"):
    """A number or a true/false. It adds ``weight * (scaled value - mean) / sd`` to the log-odds.

    A value that does not suit the `scale`, such as 97 for a probability, counts as missing.
    """

    scale: Scale = "plain"
    """``log`` is ln(1 + value). ``log_odds`` first keeps a probability `clip` from 0 and 1.
    ``agrees`` is for a second opinion: 1 for the model's own answer, and 0 for another answer."""
    clip: float = 0.0
    mean: float = 0.0
    sd: float = 1.0
    most_sds: float = 4.0
    """A value further than this many `sd` from the `mean` counts as being just that far."""
    weight: float = 0.0

    def __post_init__(self) -> None:
        finite = all(map(math.isfinite, (self.mean, self.sd, self.most_sds, self.weight)))
        clipped = self.scale != "log_odds" or 1e-15 <= self.clip < 0.5
        if not (finite and clipped and self.sd > 0 and self.most_sds > 0):
            raise InputError(f"The ranker's numbers for {self.name!r} are out of range")

    def read(self, scores: Scores) -> Floats:
        """Give the signal's values in a table as numbers, before they are `scaled`."""
        if self.scale == "agrees":
            return agreements(scores.question, self.column(scores), scores.predicted)
        return numbers_in(self.column(scores))

    def lacking(self, scores: Scores) -> Bools:
        """Mark the rows in which the signal is missing or cannot be read."""
        return np.isnan(self.scaled(self.read(scores)))

    def scaled(self, values: Floats) -> Floats:
        """Put values on the `scale`, with NaN for those that do not suit it."""
        low, high = _RANGES[self.scale]
        if self.scale == "true_false":
            unsuited = (values != 0) & (values != 1)
        else:
            unsuited = (values < low) | (values > high)
        if unsuited.any():
            values = np.where(unsuited, np.nan, values)
        if self.scale == "log_odds":
            values = values.clip(self.clip, 1 - self.clip)
            return np.asarray(np.log(values / (1 - values)))
        return np.log(1 + values) if self.scale == "log" else values

    def standardised(self, values: Floats) -> Floats:
        """Give how many `sd` each value lies from the `mean`."""
        found = self.scaled(values) - self.mean
        found /= self.sd
        return found.clip(-self.most_sds, self.most_sds, out=found)


class Category(_Term, frozen=True, kw_only=True, tag="category", dict=True):
    """A value from a list. It adds its offset to the log-odds, and an unseen value adds 0."""

    offsets: dict[str, float] = msgspec.field(default_factory=dict)
    """By value, or by `hashed_value` for one that could be a person's own."""

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, self.offsets.values())):
            raise InputError(f"The ranker's numbers for {self.name!r} are out of range")

    def offset(self, value: object) -> float:
        """Give what a value adds, however it is spelt: NaN for a blank, or an unlisted NA."""
        if key := as_category(value):
            if key not in self._by_key and self._has_hashes:
                key = hashed_value(self.name, key)
            return self._by_key.get(key, 0.0)
        return self.offsets.get("NA", math.nan) if text_key(value) == "na" else math.nan

    def lacking(self, scores: Scores) -> Bools:
        """Mark the rows in which the signal is missing."""
        return np.isnan(each_value(self.column(scores), self.offset))

    @cached_property
    def _by_key(self) -> dict[str, float]:
        return {as_category(name): each for name, each in self.offsets.items()}

    @cached_property
    def _has_hashes(self) -> bool:
        return any(name.startswith(HASHED) for name in self.offsets)


@lru_cache(maxsize=4096)
def hashed_value(signal: str, key: str) -> str:
    """Give the name under which a ranker lists a value that it must not keep readable."""
    text = f"{signal}\n{key}".encode(errors="surrogatepass")
    return HASHED + hashlib.sha256(text).hexdigest()[:12]


class Contribution(NamedTuple):
    """What one signal did for one item."""

    signal: str
    value: Any
    log_odds: float | None
    """Above 0 it speaks for the answer, and below against it. None if the signal is missing."""


def why_unranked(explained: list[Contribution]) -> str:
    """Name a signal for want of which an item has no score, given what `Ranker.explain` said."""
    return f"The signal {explained[0].signal!r} is missing or cannot be read."


class Ranker(Record, frozen=True, kw_only=True, dict=True):
    """Scores an item from 0 to 1: the logistic function of the `intercept` plus every term.

    The score orders items, and need not be an honest probability. It is NaN for an item that
    lacks a signal.
    """

    intercept: float
    confidence: Number
    signals: tuple[Number | Category, ...]

    def __post_init__(self) -> None:
        for term in self.signals:
            if term.built_in and term.name not in BUILT_IN:
                raise InputError(f"{term.name!r} is not a built-in signal")

    @property
    def given(self) -> tuple[str, ...]:
        """The signals that a caller or a table must give."""
        return tuple(term.name for term in self.signals if not term.built_in)

    @property
    def names(self) -> tuple[str, ...]:
        """All its signals, built in or given."""
        return tuple(term.name for term in self.signals)

    @cached_property
    def digest(self) -> str:
        """A fingerprint of every number, by which a certificate names its ranker."""
        return hashlib.sha256(msgspec.json.encode(self, order="sorted")).hexdigest()[:16]

    def score(
        self, question: Question, item: CheckedScores, signals: Mapping[str, object] | None
    ) -> float:
        """Score one item."""
        values = self._values(question, item, signals)
        odds = self.intercept + sum(self._parts(question, values, item.predicted))
        if odds != odds:
            return odds
        return round(_GRID / (1 + math.exp(-odds if odds > -700 else 700))) / _GRID

    def explain(
        self, question: Question, item: CheckedScores, signals: Mapping[str, object] | None
    ) -> list[Contribution]:
        """Say what the confidence and each signal added to one item's log-odds, largest first."""
        values = self._values(question, item, signals)
        parts = self._parts(question, values, item.predicted)
        found = [
            Contribution(term.name, value, None if math.isnan(part) else part)
            for term, value, part in zip(
                (self.confidence, *self.signals), values, parts, strict=True
            )
        ]
        return sorted(
            found, key=lambda each: -math.inf if each.log_odds is None else -abs(each.log_odds)
        )

    def score_all(self, scores: Scores) -> Floats:
        """Give `score` of each row, and NaN for a refusal."""
        odds = np.full(len(scores), self.intercept)
        numbers = [(self.confidence, scores.confidence)]
        for term in self.signals:
            if isinstance(term, Category):
                odds += each_value(term.column(scores), term.offset)
            else:
                numbers.append((term, term.read(scores)))
        for start in range(0, len(odds), _CHUNK):
            rows = slice(start, start + _CHUNK)
            part = odds[rows]
            for number, values in numbers:
                part += number.weight * number.standardised(values[rows])
            part[:] = np.rint(_GRID / (1 + np.exp(np.minimum(-part, 700)))) / _GRID
        return odds

    def count_lacking(self, scores: Scores) -> dict[str, int]:
        """Count, for each signal, the rows that have an answer and lack it."""
        answered = ~scores.refused
        return {term.name: int((term.lacking(scores) & answered).sum()) for term in self.signals}

    def _values(
        self, question: Question, item: CheckedScores, signals: Mapping[str, object] | None
    ) -> list[Any]:
        """List an item's confidence, and then the value of each signal."""
        signals = {} if signals is None else signals
        if type(signals) is not dict and not isinstance(signals, Mapping):
            raise InputError('signals must map names to values, as in {"source": "scan"}.')
        confidence, (names, built_in) = item.items.confidence, self._names
        values = [confidence, *map(signals.get, names)]
        for at, name in built_in:
            values[at] = built_in_value(
                name, question, item.predicted, confidence, item.items.vector
            )
        for at, name in () if signals.keys() >= self._given else enumerate(names, 1):
            if name in self._given:
                values[at] = _given(signals, name)
        return values

    def _parts(self, question: Question, values: list[Any], answer: str) -> list[float]:
        """Give what each of `_values` adds. It is the terms' arithmetic, unrolled for speed."""
        parts = []
        for value, (known, category, number) in zip(values, self._steps, strict=False):
            kind = type(value)
            if known is not None:
                if (kind is str or kind is bool) and value in known:
                    parts.append(known[value])
                elif category:
                    parts.append(category.offset(value))
                else:
                    parts.append(known.get(value if kind is int else as_number(value), math.nan))
                continue
            scale, low, high, clip, mean, sd, most, weight = number
            if scale == "agrees":
                value = agreement(question, value, answer)
            elif kind is not float and kind is not int:
                value = as_number(value)
            if not low <= value <= high:
                value = math.nan
            elif scale == "log_odds":
                value = clip if value < clip else 1 - clip if value > 1 - clip else value
                value = math.log(value / (1 - value))
            elif scale == "log":
                value = math.log(1 + value)
            value = (value - mean) / sd
            parts.append(weight * (most if value > most else -most if value < -most else value))
        return parts

    @cached_property
    def _names(self) -> tuple[list[str], list[tuple[int, str]]]:
        built_in = [(at, term.name) for at, term in enumerate(self.signals, 1) if term.built_in]
        return [term.name for term in self.signals], built_in

    @cached_property
    def _given(self) -> frozenset[str]:
        return frozenset(self.given)

    @cached_property
    def _steps(self) -> list[tuple[Any, ...]]:
        """For each term, what its usual values add if it has few, or else its numbers."""
        steps: list[tuple[Any, ...]] = []
        for term in (self.confidence, *self.signals):
            if isinstance(term, Category):
                steps.append(({name: term.offset(name) for name in term.offsets}, term, None))
            elif term.scale == "true_false":
                no, yes = (term.weight * term.standardised(np.array([0.0, 1.0]))).tolist()
                steps.append(({False: no, True: yes}, None, None))
            else:
                numbers = term.clip, term.mean, term.sd, term.most_sds, term.weight
                steps.append((None, None, (term.scale, *_RANGES[term.scale], *numbers)))
        return steps


def _given(signals: Mapping[str, Any], name: str) -> Any:
    """Find a signal by its name, case and spacing aside."""
    if name in signals:
        return signals[name]
    key = label_key(name)
    return next((signals[each] for each in signals if label_key(str(each)) == key), None)
