"""Fitting a ranker. The labels that it sees are spent: they can never certify it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.special import expit

from truing.inputs.cells import NO_VALUE
from truing.policy.certificate import SignalWorth
from truing.policy.ranker import Category, Number, Ranker, Scale
from truing.policy.scores import Coded, Scores
from truing.policy.signals import as_category, as_number, built_in_column, numbers_in
from truing.policy.values import text_key
from truing.stats.arrays import ROUNDING, Bools, Floats, Ints
from truing.stats.calibration import clip_for
from truing.stats.logistic import Regression, fit_logistic

SHARE = 0.2
"""The share of a budget, or of a file's labels, that trains the ranker."""
FEWEST_LABELS = 40
MOST_LABELS = 10_000
"""More would hardly move the weights, and are better spent on certifying."""

_INTERCEPT, _CONFIDENCE, _NUMBER, _OFFSET = (2.0, 3.0), (1.0, 1.0), (0.0, 0.5), (0.0, 1.0)
"""The mean and the standard deviation of each kind of weight's prior."""
_CLEAR = 2.0
"""The fall in total log loss from which a signal is said to help."""
_DOUBTED = 0.3
"""A signal that does not help on its own has its prior narrowed by this factor."""
_MOST_OFFSETS = 1000
"""For all the categories together. Each one's commonest values get them."""
_FEWEST_ROWS = 5
"""A value that fewer of the table's rows have gets no offset, and stays out of the policy file."""
_READABLE = 0.95
"""The share of a column's cells that must be numbers for it not to be a category."""


@dataclass(frozen=True, eq=False)
class Learned:
    """A ranker, and what its training labels say of it."""

    ranker: Ranker
    labels: int
    worth: tuple[SignalWorth, ...]
    left_out: Floats
    """Each training row's score under a fit to the others. NaN if it lacks a signal."""
    plain: Ranker
    """The fit to the confidence alone."""
    gain: float
    """How much less log loss the ranker has than `plain`, with each label left out in turn."""


class _Block(NamedTuple):
    """One term's part of the regression: which of its weights each row uses, and by how much."""

    term: Number | Category
    places: Ints
    values: Floats
    prior: tuple[float, float]

    @property
    def size(self) -> int:
        return max(len(self.term.offsets), 1) if isinstance(self.term, Category) else 1

    def take(self, rows: Bools) -> _Block:
        return self._replace(places=self.places[rows], values=self.values[rows])


def learn_ranker(pool: Scores, rows: Ints, right: Bools, names: Sequence[str]) -> Learned | None:
    """Fit a ranker to some rows of a table, given whether the model was `right` on each.

    The rows may have been chosen in any way, as a review queue's are. The whole `pool`, which needs
    no labels, settles each signal's kind and scale. A name that is not among its signals is a
    built-in one. If too few of the rows have every signal, there is no ranker.
    """
    if np.count_nonzero(~pool.refused[rows]) < FEWEST_LABELS:
        return None
    raw = _number("confidence", pool.confidence, "log_odds", most_sds=1000.0)
    first = _Block(raw, rows * 0, raw.standardised(pool.confidence[rows]), _CONFIDENCE)
    blocks = _signal_blocks(pool, rows, names)
    whole = ~np.isnan(first.values + sum(block.values for block in blocks))
    if np.count_nonzero(whole) < FEWEST_LABELS:
        return None
    first, blocks, right = first.take(whole), [each.take(whole) for each in blocks], right[whole]
    plain = _fit([first], right)
    gains = [plain.loss - _fit([first, block], right).loss for block in blocks]
    blocks = [
        block if gain > 0 else block._replace(prior=(0.0, block.prior[1] * _DOUBTED))
        for block, gain in zip(blocks, gains, strict=True)
    ]
    full = _fit([first, *blocks], right)
    ranker, left_out = _ranker([first, *blocks], full.weights), np.full(len(rows), np.nan)
    left_out[whole] = expit(full.left_out)
    worth = [
        SignalWorth(
            name=term.name,
            gain=round(gain / plain.loss, 4),
            helps=gain >= _CLEAR,
            finding=_finding(term) if gain >= _CLEAR else "",
        )
        for term, gain in zip(ranker.signals, gains, strict=True)
    ]
    return Learned(
        ranker=ranker,
        labels=len(right),
        worth=tuple(sorted(worth, key=lambda each: -each.gain)),
        left_out=left_out,
        plain=_ranker([first], plain.weights),
        gain=plain.loss - full.loss,
    )


def _signal_blocks(pool: Scores, rows: Ints, names: Sequence[str]) -> list[_Block]:
    columns = {
        name: pool.signals[name] if name in pool.signals else built_in_column(name, pool)
        for name in names
    }
    categories = {
        name: column
        for name, column in columns.items()
        if isinstance(column, Coded) and (column is pool.predicted or not _holds_numbers(column))
    }
    blocks = []
    for name, column in columns.items():
        if name in categories:
            block = _category(name, categories[name], rows, _MOST_OFFSETS // len(categories))
        else:
            values = numbers_in(column)
            term = _number(name, values, _scale(values))
            block = _Block(term, rows * 0, term.standardised(values[rows]), _NUMBER)
        blocks.append(block._replace(term=replace(block.term, built_in=name not in pool.signals)))
    return blocks


def _holds_numbers(column: Coded) -> bool:
    counts = np.bincount(column.codes + 1, minlength=len(column.names) + 1)[1:]
    filled = np.array([text_key(name) not in NO_VALUE for name in column.names], dtype=bool)
    read = ~np.isnan([as_number(name) for name in column.names])
    # "none" beside one word such as "yes" is a value of its own, and not a blank.
    varied = len({as_number(name) for name, ok in zip(column.names, read, strict=True) if ok}) > 1
    return varied and bool(counts[read].sum() >= _READABLE * counts[filled].sum())


def _scale(values: Floats) -> Scale:
    known = values[~np.isnan(values)]
    if ((known == 0) | (known == 1)).all():
        return "true_false"
    if known.min() >= -ROUNDING and known.max() <= 1 + ROUNDING:
        return "log_odds"
    return "log" if known.min() >= 0 and known.mean() > np.median(known) else "plain"


def _number(name: str, values: Floats, scale: Scale, most_sds: float = 4.0) -> Number:
    clip = _short(clip_for(values[~np.isnan(values)])) if scale == "log_odds" else 0.0
    term = Number(name=name, scale=scale, clip=clip, most_sds=most_sds)
    known = term.scaled(values)
    known = known[~np.isnan(known)]
    if not len(known):
        return term
    sd = float(known.std()) if known.min() < known.max() else 0.0
    # The mean keeps more digits, since it may be far larger than the spread.
    return replace(term, mean=_short(known.mean(), 10), sd=_short(sd) or 1.0)


def _category(name: str, column: Coded, rows: Ints, most: int) -> _Block:
    """Give an offset to each of the commonest values among the rows, however it is spelt."""
    counts = np.bincount(column.codes + 1, minlength=len(column.names) + 1)[1:]
    codes, inverse = np.unique(column.codes[rows], return_inverse=True)
    places, values = np.zeros(len(codes), np.intp), np.zeros(len(codes))
    values[codes < 0] = np.nan
    seen: dict[str, tuple[int, str]] = {}
    for at in sorted(np.flatnonzero(codes >= 0).tolist(), key=lambda at: -counts[codes[at]]):
        key = as_category(spelt := column.names[int(codes[at])])
        if not key:
            values[at] = np.nan
        elif key in seen or (counts[codes[at]] >= _FEWEST_ROWS and len(seen) < most):
            places[at], values[at] = seen.setdefault(key, (len(seen), spelt))[0], 1.0
    term = Category(name=name, offsets={spelt: 0.0 for _, spelt in seen.values()})
    return _Block(term, places[inverse], values[inverse], _OFFSET)


def _fit(blocks: Sequence[_Block], right: Bools) -> Regression:
    sizes = [1, *(block.size for block in blocks)]
    places = np.column_stack([np.zeros(len(right), np.intp), *(each.places for each in blocks)])
    values = np.column_stack([np.ones(len(right)), *(each.values for each in blocks)])
    mean, sd = np.repeat([_INTERCEPT, *(block.prior for block in blocks)], sizes, axis=0).T
    return fit_logistic(places + np.cumsum([0, *sizes[:-1]]), values, right, mean, sd)


def _ranker(blocks: Sequence[_Block], weights: Floats) -> Ranker:
    terms: list[Number | Category] = []
    short, at = [round(each, 5) for each in weights.tolist()], 1
    for block in blocks:
        term, own, at = block.term, short[at : at + block.size], at + block.size
        if isinstance(term, Category):
            terms.append(replace(term, offsets=dict(sorted(zip(term.offsets, own, strict=False)))))
        else:
            terms.append(replace(term, weight=own[0]))
    assert isinstance(terms[0], Number)
    return Ranker(intercept=short[0], confidence=terms[0], signals=tuple(terms[1:]))


def _finding(term: Number | Category) -> str:
    if isinstance(term, Category):
        worst = sorted((each, name) for name, each in term.offsets.items() if each < 0)[:3]
        return " or ".join(f"“{name[:40]}”" for _, name in worst)
    sides = ("false", "true") if term.scale == "true_false" else ("low", "high")
    return sides[term.weight < 0]


def _short(number: float, digits: int = 6) -> float:
    return float(f"{number:.{digits}g}")
