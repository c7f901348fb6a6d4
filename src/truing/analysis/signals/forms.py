"""The ways in which a signal can be read, each as a part of a regression. No label is used."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from truing.analysis.signals.checks import is_filled
from truing.inputs.cells import NO_VALUE
from truing.inputs.scored import Scored
from truing.policy.ranker import Category, Number, Scale, hashed_value
from truing.policy.scores import Coded, Scores
from truing.policy.signals import (
    agreements,
    as_category,
    as_number,
    built_in_column,
    category_keys,
    numbers_in,
)
from truing.policy.values import text_key
from truing.stats.arrays import ROUNDING, Bools, Floats, Ints
from truing.stats.calibration import clip_for

_CONFIDENCE, _NUMBER, _OFFSET = (1.0, 1.0), (0.0, 0.5), (0.0, 1.0)
"""The mean and the standard deviation of each kind of weight's prior."""
_MOST_OFFSETS = 1000
"""For all the categories together. Each one's commonest values get them."""
_FEWEST_HOLDERS = 5
"""A value that fewer unrelated rows have gets no offset, and stays out of the policy."""
_SHORT_LIST = 20
"""Of more values than this, one that is less common than one in so many is listed only by its hash.
It may be one person's, in rows that nothing marks as related, and a policy is never erased."""
_MOST_CODES = 200
"""A column with no more different whole numbers than this may be a category."""
_READABLE = 0.95
"""The share of a column's cells that must be numbers for it not to be a category."""


class Block(NamedTuple):
    """One term's part of the regression: which of its weights each row uses, and by how much."""

    term: Number | Category
    places: Ints
    values: Floats
    prior: tuple[float, float]
    lacking: float = 0.0
    """The share of the whole table's answered rows that lack the signal."""

    @property
    def size(self) -> int:
        """How many weights it has."""
        return max(len(self.term.offsets), 1) if isinstance(self.term, Category) else 1

    def take(self, rows: Bools) -> Block:
        """Keep some rows."""
        return self._replace(places=self.places[rows], values=self.values[rows])


def confidence_block(pool: Scores, rows: Ints) -> Block:
    """Give the raw confidence of some rows."""
    raw = _number("confidence", pool.confidence, "log_odds", most_sds=1000.0)
    return Block(raw, rows * 0, raw.standardised(pool.confidence[rows]), _CONFIDENCE)


def signal_forms(pool: Scored, rows: Ints, names: Sequence[str]) -> Iterator[list[Block]]:
    """Give, for each signal, the ways in which it could be read. The likeliest comes first."""
    columns = {
        name: pool.signals[name] if name in pool.signals else built_in_column(name, pool)
        for name in names
    }
    categories = {
        name: column
        for name, column in columns.items()
        if isinstance(column, Coded) and (column is pool.predicted or not _holds_numbers(column))
    }
    most, answered = _MOST_OFFSETS // max(len(categories), 1), ~pool.refused

    def number(name: str, values: Floats, scale: Scale) -> Block:
        term, lacking = _number(name, values, scale), float(np.isnan(values[answered]).mean())
        return Block(term, rows * 0, term.standardised(values[rows]), _NUMBER, lacking)

    for name, column in columns.items():
        if name in categories:
            forms = [_category(name, categories[name], pool, rows, most)]
        else:
            values = numbers_in(column)
            forms = [number(name, values, _scale(values))]
            if name in pool.signals and (codes := _as_codes(values)):
                forms.append(_category(name, codes, pool, rows, most))
        if name in pool.signals and _repeats_answers(column, pool, rows):
            opinion = number(name, agreements(pool.question, column, pool.predicted), "agrees")
            # Beside a yes/no answer, true or false is more often a check than a second opinion.
            usual = forms[0].term
            is_check = isinstance(usual, Number) and usual.scale == "true_false"
            forms = [*forms, opinion] if is_check else [opinion, *forms]
        built_in = name not in pool.signals
        yield [each._replace(term=replace(each.term, built_in=built_in)) for each in forms]


def _repeats_answers(column: Floats | Coded, pool: Scores, rows: Ints) -> bool:
    """Say whether a signal is a second opinion: it mostly holds answers, often the model's."""
    same = agreements(pool.question, column[rows], pool.predicted[rows])
    filled, answers = np.count_nonzero(is_filled(column[rows])), np.count_nonzero(~np.isnan(same))
    return bool(4 * np.count_nonzero(same == 1) > filled and 3 * answers > 2 * filled)


def _as_codes(values: Floats) -> Coded | None:
    """Give numbers as a category, if they are whole and few enough to be codes."""
    known = ~np.isnan(values)
    if (values[known] != np.rint(values[known])).any():
        return None
    names = np.unique(values[known])
    if not 2 < len(names) <= _MOST_CODES:
        return None
    codes = np.where(known, np.searchsorted(names, values), -1)
    return Coded(codes, [f"{each:.0f}" for each in names])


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


def _category(name: str, column: Coded, pool: Scored, rows: Ints, most: int) -> Block:
    """Give an offset to each of the commonest values among the rows, however it is spelt."""
    counts = _holders(column, pool.cluster)
    common = _holders(column, None) * _SHORT_LIST >= len(pool)
    readable = common | (np.count_nonzero(counts) <= _SHORT_LIST)
    labels = {*map(as_category, pool.question.labels)}
    codes, inverse = np.unique(column.codes[rows], return_inverse=True)
    places, values = np.zeros(len(codes), np.intp), np.zeros(len(codes))
    values[codes < 0] = np.nan
    keys = category_keys(column)
    seen: dict[str, tuple[int, str]] = {"na": (0, "NA")} if "na" in keys else {}
    for at in sorted(np.flatnonzero(codes >= 0).tolist(), key=lambda at: -counts[codes[at]]):
        key, spelt = keys[codes[at]], column.names[int(codes[at])]
        if not key:
            values[at] = np.nan
        elif key in seen or (counts[codes[at]] >= _FEWEST_HOLDERS and len(seen) < most):
            if not (readable[codes[at]] or key in labels):
                spelt = hashed_value(name, key)
            places[at], values[at] = seen.setdefault(key, (len(seen), spelt))[0], 1.0
    term = Category(name=name, offsets={spelt: 0.0 for _, spelt in seen.values()})
    lacking = float((~is_filled(column)[~pool.refused]).mean())
    return Block(term, places[inverse], values[inverse], _OFFSET, lacking)


def _holders(column: Coded, cluster: Ints | None) -> Ints:
    """Count the rows that have each value, taking related rows as one."""
    codes, width = column.codes + 1, len(column.names) + 1
    if cluster is not None:
        codes = np.unique(cluster.astype(np.int64) * width + codes) % width
    return np.bincount(codes, minlength=width)[1:]


def _short(number: float, digits: int = 6) -> float:
    return float(f"{number:.{digits}g}")
