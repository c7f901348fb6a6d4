"""Coding the model's answers and the true ones alike, and marking which agree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from truing.inputs import cells
from truing.inputs.interpret.columns import Columns
from truing.inputs.interpret.interpretation import Interpretation
from truing.inputs.interpret.structured import Spellings, same_structures, stored_texts
from truing.inputs.interpret.survey import AMBIGUOUS, PENDING, RESERVED
from truing.inputs.scored import RowTypes, by_type
from truing.policy.item import wrong_form
from truing.policy.question import Question
from truing.policy.scores import Coded
from truing.policy.structures import Structure
from truing.policy.values import MISSING, NOT_PRESENT, text_key, truth_value
from truing.stats.arrays import Bools, Floats, Ints

EMPTY, IS_PENDING, IS_AMBIGUOUS, SAYS_MISSING, UNKNOWN = -1, -2, -3, -4, -5


@dataclass(frozen=True, eq=False)
class Answers:
    """Codes into `names`. A true answer's code below -1 says why there is none."""

    names: Sequence[str]
    predicted: Ints | None
    expected: Ints | None
    second: Ints | None
    misfits: Coded | None = None
    """As `Scored.misfits`."""


def code_answers(
    columns: Columns, interpretation: Interpretation, types: RowTypes | None = None
) -> Answers:
    """Code the answers that the table has."""
    table, layout = columns.table, interpretation.layout
    answer = columns.answer if layout.is_confidence else None
    second = layout.second_label and cells.distinct(table.frame[layout.second_label])
    truth = columns.truth
    if truth and interpretation.blank_is_absent:
        truth = truth[0], _with_absent(truth[1], interpretation)
    found = [answer, None, None] if interpretation.graded else [answer, truth, second or None]
    misfits = None
    if structure := interpretation.question.structure:
        found, misfits = _as_stored(structure, found, columns, interpretation)
    elif types:
        _check_truths_fit(types, found, columns)
    if not interpretation.question.has_label_list:
        names, lookups = _code_values([each and each[1] for each in found])
    else:
        names, lookups = _code_labels(found, interpretation)
    coded: list[Ints | None] = []
    for at, column in enumerate((layout.answer, layout.truth, layout.second_label)):
        if (each := found[at]) is None:
            coded.append(None)
            continue
        lookup = _mark_reserved(lookups[at], each[1], interpretation) if at else lookups[at]
        codes = lookup[each[0]]
        if column and (unknown := codes == UNKNOWN).any():
            row, labels = int(unknown.argmax()), interpretation.question.labels
            table.fail(row, column, f"must be {labels[1]!r} or {labels[0]!r}")
        coded.append(codes)
    if interpretation.graded and truth and layout.truth:
        coded[1] = grades = _grades(truth, interpretation)
        table.refuse(grades == UNKNOWN, layout.truth, "must say yes or no: was the model right?")
    return Answers(names, coded[0], coded[1], coded[2], misfits)


def _as_stored(
    structure: Structure,
    found: list[Spellings | None],
    columns: Columns,
    interpretation: Interpretation,
) -> tuple[list[Spellings | None], Coded | None]:
    """Respell values that have parts. One that does not fit is a refusal, or if true an error."""
    layout, known, misfits = interpretation.layout, dict[str, str](), None
    words = {"n/a", *map(text_key, interpretation.question.tags)}
    respelt = list(found)
    for at, column in enumerate((layout.answer, layout.truth, layout.second_label)):
        if not (each := found[at]) or not column:
            continue
        reserved = RESERVED - (interpretation.real - MISSING) - words if at else ()
        texts, problems = stored_texts(structure, each[1], reserved, known)
        bad = np.isin(each[0], list(problems))
        if bad.any() and at:
            row = int(bad.argmax())
            columns.table.fail(row, column, structure.with_form(problems[each[0][row]]))
        elif bad.any():
            lookup = np.full(len(texts), -1)
            lookup[[*problems]] = range(len(problems))
            misfits = Coded(lookup[each[0]], [*map(wrong_form, problems.values())])
        respelt[at] = each[0], texts
    return respelt, misfits


def _check_truths_fit(types: RowTypes, found: list[Spellings | None], columns: Columns) -> None:
    """Raise for a true answer that is not of its row's type.

    An answer of the model's that is not is no refusal but simply wrong, since a policy for fields
    of several types is not told an item's type, and may automate it.
    """
    layout = columns.layout
    for column, each in zip((layout.truth, layout.second_label), found[1:], strict=True):
        for code, question in enumerate(types.questions):
            if column and each and question.structure:
                rows = np.flatnonzero(types.codes == code)
                _, problems = stored_texts(
                    question.structure, each[1].gather(each[0][rows]), RESERVED, {}
                )
                for at, problem in problems.items():
                    columns.table.fail(rows[at], column, question.structure.with_form(problem))


def _with_absent(spellings: pl.Series, interpretation: Interpretation) -> pl.Series:
    """Spell out the empty truths. A yes/no question has no third answer, so there it is unclear."""
    word = "ambiguous" if interpretation.question.score_is_probability else NOT_PRESENT
    empty = spellings.str.to_lowercase().is_in(MISSING - interpretation.real).fill_null(True)
    return spellings.set(empty, "wrong" if interpretation.graded else word)


def _grades(truth: tuple[Ints, pl.Series], interpretation: Interpretation) -> Ints:
    """Give 1 where the model was right, and 0 where it was wrong."""
    words = {"right": 1, "correct": 1, "wrong": 0, "incorrect": 0, "": EMPTY}
    keys = [text_key(spelling or "") for spelling in truth[1]]
    grades = [words.get(k, UNKNOWN) if (t := truth_value(k)) is None else t for k in keys]
    return _mark_reserved(np.array(grades, dtype=np.int32), truth[1], interpretation)[truth[0]]


def _mark_reserved(lookup: Ints, spellings: pl.Series, interpretation: Interpretation) -> Ints:
    reserved = RESERVED - (set() if interpretation.question.structure else interpretation.real)
    if not interpretation.question.has_label_list and not interpretation.graded:
        reserved -= {"n/a"}  # Of a field, people write it to say that there is no such value.
    words = spellings.str.to_lowercase()
    for at in words.is_in(reserved).arg_true():
        word = words[at]
        lookup[at] = (
            IS_AMBIGUOUS if word in AMBIGUOUS else IS_PENDING if word in PENDING else SAYS_MISSING
        )
    return lookup


def _code_labels(
    found: list[tuple[Ints, pl.Series] | None], interpretation: Interpretation
) -> tuple[Sequence[str], list[Ints]]:
    """Match spellings to the question's labels. A choice's other answers are listed after them."""
    question, lookups = interpretation.question, list[Ints]()
    names, others = list(question.labels), dict[str, int]()

    def code(spelling: str) -> int:
        if (position := question.find_label(spelling)) is not None:
            return position
        key = text_key(spelling)
        if key in RESERVED - interpretation.real or not key:
            return EMPTY
        if question.score_is_probability:
            return 0 if key == interpretation.other else EMPTY if key in cells.NO_VALUE else UNKNOWN
        if key not in others:
            others[key] = len(names)
            names.append(spelling)
        return others[key]

    for each in found:
        codes, spellings = (each[0], each[1].to_list()) if each else (np.zeros(0, int), [])
        lookup = np.full(len(spellings), EMPTY, dtype=np.int32)
        used = np.flatnonzero(np.bincount(codes)).tolist()
        for spelling, at in sorted((spellings[at] or "", at) for at in used):
            lookup[at] = code(spelling)
        lookups.append(lookup)
    return tuple(names), lookups


def _code_values(found: list[pl.Series | None]) -> tuple[Sequence[str], list[Ints]]:
    """Give each distinct text a code, without making Python strings of them."""
    parts = [pl.Series("", [], pl.String) if each is None else each.alias("") for each in found]
    together = pl.concat(parts)
    names = together.drop_nulls().unique().sort()
    codes = cells.positions(together, names)
    codes[together.is_null().to_numpy()] = EMPTY
    return cells.Texts(names), np.split(codes, np.cumsum([len(part) for part in parts[:-1]]))


def same_values(question: Question, first: pl.Series, second: pl.Series) -> Bools:
    """Mark where two columns of text mean the same. Each distinct text is read once."""
    if question.structure:
        return same_structures(question.structure, first, second)
    both = pl.concat([first.alias(""), second.alias("")])
    texts, seen = both.unique(), dict[str, int]()
    keys = np.array([seen.setdefault(question.value_key(text), len(seen)) for text in texts])
    left, right = np.split(keys[cells.positions(both, texts)], 2)
    same: Bools = left == right
    if question.is_amount:  # Equal amounts may be in different currencies.
        marked = [each.str.contains(r"[\p{L}\p{Sc}]").to_numpy() for each in (first, second)]
        at = np.flatnonzero(same & marked[0] & marked[1])
        judge = cache(question.same)
        same[at] = list(map(judge, first.gather(at), second.gather(at)))
    return same


def right_values(question: Question, answers: pl.Series, truths: pl.Series) -> Bools:
    """Mark where a column of answers is right, given both as text."""
    if question.within:
        return np.fromiter(map(cache(question.is_right), answers, truths), bool, len(answers))
    return same_values(question, answers, truths)


def agree(question: Question, first: Coded, second: Coded, types: RowTypes | None = None) -> Floats:
    """Give 1 where two columns with the same names agree, else 0; NaN if one is empty."""
    both: Bools = (first.codes >= 0) & (second.codes >= 0)
    same = question.is_right_at(first.codes, second.codes)
    if not question.has_label_list and len(differ := np.flatnonzero(both & ~same)):
        for own, rows in by_type(question, types, differ):
            left, right = (cells.as_series(column[rows]) for column in (first, second))
            same[rows] = right_values(own, left, right)
    return np.where(both, same, np.nan)
