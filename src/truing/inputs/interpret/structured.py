"""Columns of tags, records or rows, and the confidences of their parts."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from truing.errors import InputError
from truing.inputs.interpret.layout import COMPARE_AS, Layout
from truing.inputs.table import LoadedTable
from truing.policy.item import weakest_confidence
from truing.policy.rows import OneRecord, Rows
from truing.policy.structures import Difference, Structure, decode
from truing.policy.tags import Tags
from truing.policy.values import ERASED, text_key
from truing.stats.arrays import ROUNDING, Bools, Floats, Ints

Spellings = tuple[Ints, pl.Series]
Verdict = TypeVar("Verdict")

_LIKE_A_STRUCTURE = r"""(?s)^(?:\[\]|[\[{]+\s*["'].*[\]}])$"""
_MOST_MISTAKES = 0.02
_PLAIN_TEXT = r'"[^"\\\s\x00-\x1f](?:[^"\\\x00-\x1f]*[^"\\\s\x00-\x1f])?"'
_NOT_AS_STORED = r'""|,\}|\{\}|(?i:"not\s+present")'


def check_not_structured(
    table: LoadedTable, layout: Layout, answers: Spellings, truths: Spellings | None
) -> None:
    """Ask how to compare answers that are lists or objects, since as text their order counts.

    A few among plain values are the model's mistakes, unless a true answer is one too.
    """
    column = str(layout.answer)
    marked = _like_structures(answers)
    if marked is None and not table.frame[column].dtype.is_nested():
        return
    given = answers[1].is_not_null().to_numpy()[answers[0]]
    marked = given if marked is None else marked
    if layout.compare_as:
        marked = marked & (table.coded(layout.compare_as).codes < 0)
    true = _like_structures(truths) if truths else None
    is_true = true is not None and (marked & true).any()
    if is_true or np.count_nonzero(marked) > _MOST_MISTAKES * np.count_nonzero(given):
        raise InputError(
            f"In {table.name}, {column!r} holds lists or objects, as in row "
            f"{table.rows[marked.argmax()]}. Say how to compare them with --field-type tags, "
            "record or rows, or with --field-type text if their order counts. If the rows are of "
            f"several types, give each its own in a column {COMPARE_AS}, such as money or "
            '"rows item,amount:money".'
        )


def _like_structures(column: Spellings) -> Bools | None:
    """Mark the rows that hold a list or an object, if any does."""
    found = column[1].str.contains(_LIKE_A_STRUCTURE).fill_null(False)
    return found.to_numpy()[column[0]] if found.any() else None


def stored_texts(
    structure: Structure, spellings: pl.Series, reserved: Collection[str], known: dict[str, str]
) -> tuple[pl.Series, dict[int, InputError]]:
    """Give each spelling as it is stored, or null. For those that do not fit, also say why.

    `reserved` words and erased values stay. `known` remembers spellings from column to column.
    """
    stays = spellings.str.to_lowercase().is_in(reserved) | _is_stored(structure, spellings)
    stays |= spellings.str.contains(ERASED)
    places = (~stays).arg_true()
    texts, problems = spellings.gather(places).to_list(), {}
    for at, text in enumerate(texts):
        try:
            texts[at] = known[text] = known.get(text) or structure.stored(text)
        except InputError as error:
            texts[at], problems[places[at]] = None, error
    return spellings.clone().scatter(places, pl.Series(texts, dtype=pl.String)), problems


def _is_stored(structure: Structure, spellings: pl.Series) -> pl.Series:
    """Mark the cells that are plainly as they would be stored, and so need no checks."""
    if not (isinstance(structure, Rows) and structure.members):
        return pl.Series(np.zeros(len(spellings), dtype=bool))
    names = (pl.escape_regex(msgspec.json.encode(name).decode()) for name in structure.members)
    line = r"\{" + "".join(f"(?:{name}:{_PLAIN_TEXT},?)?" for name in names) + r"\}"
    whole = line if isinstance(structure, OneRecord) else rf"\[(?:{line}(?:,{line})*)?\]"
    return spellings.str.contains(f"^{whole}$") & ~spellings.str.contains(_NOT_AS_STORED)


def are_beyond_doubt(structure: Structure, values: pl.Series) -> pl.Series:
    """Mark values that plainly have no `doubt`, reading each distinct member only once."""
    plain = _is_stored(structure, values)
    for name, member in structure.members.items() if isinstance(structure, Rows) else ():
        if member.has_dates_or_amounts:
            key = f"{msgspec.json.encode(name).decode()}:"
            found = values.str.extract_all(pl.escape_regex(key) + _PLAIN_TEXT)
            seen = found.explode().drop_nulls().unique()
            if doubtful := [each for each in seen if member.doubt(each[len(key) + 1 : -1])]:
                plain &= ~values.str.contains_any(doubtful)
    return plain


def same_structures(structure: Structure, first: pl.Series, second: pl.Series) -> Bools:
    """Mark where two columns of tags, records or rows mean the same."""
    found = _each_pair(structure, structure.remembering().same_parts, first, second)
    return np.fromiter(found, bool, len(first))


def differences(
    structure: Structure, answers: pl.Series, truths: pl.Series
) -> Iterator[set[Difference]]:
    """Say how each of a column of answers differs from its truth."""
    return _each_pair(structure, structure.remembering().differences, answers, truths)


def _each_pair(
    structure: Structure, judge: Callable[[Any, Any], Verdict], first: pl.Series, second: pl.Series
) -> Iterator[Verdict]:
    """Judge the parts of each row's two values, once for each distinct pair."""

    def stored_parts(text: str) -> list[Any]:
        value = msgspec.json.decode(text)
        return [value] if isinstance(value, dict) else value

    @cache
    def verdict(one: str, other: str, are_stored: bool) -> Verdict:
        read = stored_parts if are_stored else structure.parts_or_text
        return judge(read(one), read(other))

    return map(verdict, first, second, _is_stored(structure, first) & _is_stored(structure, second))


def weakest_of_cells(
    table: LoadedTable, column: str, answers: Spellings | None, structure: Structure | None
) -> Floats | None:
    """Give the least number in each cell, if cells list the confidence in each part."""
    cells = table.frame[column]
    if not cells.dtype.is_nested() and not (
        cells.dtype == pl.String and cells.str.contains(r"^\s*[\[{]").any()
    ):
        return None
    least = np.full(len(cells), np.nan)
    codes, spellings = answers or (np.zeros(len(cells), np.intp), pl.Series([""]))
    if structure:
        spellings = stored_texts(structure, spellings, (), {})[0]
    rows = zip(table.text(column), spellings.gather(codes), strict=True)
    for at, (text, answer) in enumerate(rows):
        try:
            least[at] = weakest_confidence(text and decode(text), answer)
        except InputError:
            table.fail(at, column, "must be a confidence from 0 to 1, or one for each part")
    return least


def tag_probabilities(table: LoadedTable, tags: Tags, columns: Mapping[str, str]) -> Floats:
    """Give a column of probabilities for each tag, with NaN for an empty cell."""
    try:
        tags.check_scored([*columns])
    except InputError as error:
        raise InputError(f"In {table.name}, {error}. Give each tag a column p_<tag>.") from None
    shares = np.column_stack([table.marked_numbers(c, small=True)[0] for c in columns.values()])
    for column, share in zip(columns.values(), shares.T, strict=True):
        table.refuse((share < -ROUNDING) | (share > 1 + ROUNDING), column, "must be from 0 to 1")
    return shares.clip(0, 1)


def likely_tags(tags: Tags, names: list[str], shares: NDArray[Any]) -> Spellings:
    """Give each row's tags whose probability is at least one half."""
    chosen = shares >= 0.5
    packed = np.ascontiguousarray(np.packbits(chosen, axis=1))
    _, first, codes = np.unique(packed.view(f"V{packed.shape[1]}"), True, True)
    sets = ([names[at] for at in np.flatnonzero(row)] for row in chosen[first])
    return codes.ravel(), pl.Series([*map(tags.stored, sets)], dtype=pl.String)


def weakest_tag(tags: Tags, names: list[str], shares: NDArray[Any], answers: Spellings) -> Floats:
    """Give the least confidence in any tag's being in a row's answer, or left out of it."""
    codes, spellings = answers
    places = {text_key(name): at for at, name in enumerate(names)}
    # The last column is for a tag that has no probability, which leaves its row without a score.
    chosen = np.zeros((len(spellings), len(names) + 1), dtype=bool)
    for at, text in enumerate(stored_texts(tags, spellings, (), {})[0]):
        for tag in tags.names_in(text or ""):
            chosen[at, places.get(text_key(tag), -1)] = True
    least = np.where(chosen[codes, :-1], shares, 1 - shares).min(axis=1).round(15)
    return np.where(chosen[codes, -1], np.nan, least)
