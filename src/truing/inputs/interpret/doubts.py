"""Dates and amounts that count as wrong only because of how they are written."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np
import polars as pl
from msgspec.structs import replace

from truing.errors import InputError
from truing.inputs.cells import as_series
from truing.inputs.interpret.answers import agree
from truing.inputs.interpret.layout import Layout
from truing.inputs.interpret.structured import are_beyond_doubt
from truing.inputs.scored import Scored, by_type
from truing.inputs.table import LoadedTable
from truing.policy.field_types import Doubt, has_digit
from truing.policy.question import Question
from truing.policy.scores import Coded
from truing.stats.arrays import Floats, Ints

_CUSTOMS = ("en_US", "en_GB", "de_DE")
"""Between them, these locales have both orders of day and month, and both decimal marks."""
_FEW, _FEW_SHARE = 5, 0.05
"""So many unreadable truths may be misprints on the documents. More are a way of writing."""


def check_doubts(table: LoadedTable, layout: Layout, scored: Scored) -> list[str]:
    """Raise if an answer may count as wrong only because its label cannot be read.

    An answer of the model's that cannot be read may be a true error, so for those give notes.
    """
    if not layout.truth or scored.graded or not (scored.types or scored.question.has_format):
        return []
    notes = []
    for question, rows, judged in _differing(scored, scored.correct):
        of_truths, of_answers = _doubts(question, scored.expected, scored.predicted, rows)
        notes += _check_labels(table, layout.truth, of_truths, judged)
        for kind in ("two_ways", "day_number"):
            if found := of_answers.get(kind):
                at, doubt, _ = found[0]
                remedy = " A locale, such as --locale en_GB, settles it." * (kind == "two_ways")
                notes.append(
                    f"The model's answer in row {table.rows[at]} counts as wrong, since "
                    f"{doubt.clause} ({_rows(found):,} such in all).{remedy}"
                )
    if layout.second_label and scored.second is not None:
        agreed = agree(scored.question, scored.expected, scored.second, scored.types)
        for question, rows, judged in _differing(scored, agreed):
            both = _doubts(question, scored.expected, scored.second, rows)
            for column, found_in in zip((layout.truth, layout.second_label), both, strict=True):
                _check_labels(table, column, found_in, judged)
    return notes


def check_doubts_against(scored: Scored, answers: Coded, correct: Floats) -> None:
    """Raise if another model's `answers` may count as wrong only as a label reads in two ways."""
    for question, rows, _ in _differing(scored, correct):
        if found := _doubts(question, scored.expected, answers, rows)[0].get("two_ways"):
            at, doubt, _ = found[0]
            raise InputError(
                f"{scored.source}, row {scored.row_number(at)}: {doubt.clause}, and the other "
                f"model's answer turns on that. Give a locale, such as --locale en_GB, or write "
                f"such values as {doubt.example}."
            )


Found = list[tuple[int, Doubt, int]]
"""For each distinct pair of values: its first row, the doubt, and how many rows have the pair."""


def _rows(found: Found) -> int:
    return sum(count for _, _, count in found)


def _differing(scored: Scored, same: Floats) -> Iterator[tuple[Question, Ints, int]]:
    """Give each type that has dates or amounts, its rows that differ, and how many were judged."""
    for question, rows in by_type(scored.question, scored.types, np.flatnonzero(~np.isnan(same))):
        if question.has_dates_or_amounts:
            yield question, rows[same[rows] == 0], len(rows)


def _doubts(
    question: Question, first: Coded, second: Coded, rows: Ints
) -> tuple[dict[str, Found], dict[str, Found]]:
    """Give, for each of two columns and by kind, the doubts that may be why some rows differ."""
    pairs = pl.DataFrame({"a": as_series(first[rows]), "b": as_series(second[rows]), "at": rows})
    pairs = pairs.group_by("a", "b", maintain_order=True).agg(pl.first("at"), pl.len())
    if structure := question.structure:
        first_plain, second_plain = (are_beyond_doubt(structure, pairs[each]) for each in "ab")
        pairs = pairs.filter(~(first_plain & second_plain))
    doubt_in = cache(question.doubt)
    settled = [replace(question, locale=locale) for locale in _CUSTOMS]
    found = defaultdict[str, Found](list), defaultdict[str, Found](list)
    for one, other, at, count in pairs.iter_rows():
        doubts = doubt_in(one), doubt_in(other)
        if doubts == (None, None):
            continue
        for own, doubt, opposite, value in zip(
            found, doubts, doubts[::-1], (other, one), strict=True
        ):
            if doubt is None:
                continue
            if doubt.kind == "two_ways":
                matters = any(each.same(one, other) for each in settled)
            else:  # Two values that are written in one strange way can still be told apart.
                matters = has_digit(value) and (opposite is None or opposite.kind == "two_ways")
            if matters:
                own[doubt.kind].append((at, doubt, count))
    return found


def _check_labels(
    table: LoadedTable, column: str, doubts: dict[str, Found], judged: int
) -> list[str]:
    """Raise for the doubts in a column of labels, unless they are a few misprints."""
    for kind in ("two_ways", "day_number", "unreadable"):
        if not (found := doubts.get(kind)):
            continue
        (at, doubt, _), count = found[0], _rows(found)
        problem = f"{doubt.clause} ({count:,} such in all)"
        if kind == "unreadable" and count <= max(_FEW, _FEW_SHARE * judged):
            return [
                f"The answer in row {table.rows[at]} counts as wrong, since in its label {problem}."
            ]
        if kind == "day_number":
            remedy = "Format the column as dates, and save it again"
        elif kind == "unreadable":
            remedy = f"Write such values as {doubt.example}, or compare them as text"
        elif table.locale:
            remedy = (
                f"The policy or question has no locale, so write such values as {doubt.example}"
            )
        else:
            remedy = (
                "Give a locale, such as --locale en_GB, en_US or de_DE, or write such values as "
                + doubt.example
            )
        table.fail(at, column, f"{problem}. {remedy}")
    return []
