"""Reading a table's ids, truths and content, as the ledger stores them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from truing.errors import InputError
from truing.inputs.options import ReadOptions, Source
from truing.inputs.table import LoadedTable, read_table
from truing.intake import requests
from truing.intake.requests import ID_RULE
from truing.intake.unused_columns import refuse_unused_outcomes
from truing.policy.given import MAX_NAME, MAX_VALUE
from truing.policy.question import Question
from truing.policy.scores import Coded
from truing.reports import words
from truing.store.contents import MAX_CONTENT, content_body

Names = str | Sequence[str]
ID_NAMES = ("id", "item", "item_id")
_TRUTH_NAMES = ("expected", "label", "outcome", "truth")
_CONTENT_NAMES = ("content", "text")


def listed(names: Names | None) -> list[str]:
    """Give one name, several or none as a list."""
    return [names] if isinstance(names, str) else [*(names or ())]


def objects(values: Sequence[Any]) -> Any:
    """Give Python objects as an array that row numbers can index."""
    array = np.empty(len(values), dtype=object)
    array[:] = values
    return array


def spelt(column: Coded) -> Any:
    """Give a coded column's texts as objects, with None for a missing one."""
    return objects([*column.names, None])[column.codes]


def checked_texts(
    table: LoadedTable, column: str, limit: int, *, nested: bool = False
) -> list[Any]:
    """Give a column's trimmed texts, with None for an empty cell. `nested` ones become JSON."""
    if table.frame[column].dtype.is_nested() and not nested:
        filled_cells = table.frame[column].is_not_null().to_numpy()
        table.refuse(filled_cells, column, "must be one word or number")
    cells = table.text(column).to_list()
    filled = [*filter(None, cells)]
    if max(map(len, filled), default=0) > limit or "\0" in "".join(filled):
        at = next(at for at, c in enumerate(cells) if c and (len(c) > limit or "\0" in c))
        table.fail(at, column, f"must have at most {limit:,} characters, and no NUL among them")
    return cells


def read_ids(table: LoadedTable, column: str) -> Any:
    """Return a column of ids, each as `requests.item_id` would, whatever the other rows hold."""
    cells = table.frame[column]
    table.refuse(table.text(column).is_null().to_numpy(), column, "each item needs an id")
    if cells.dtype == pl.Boolean and len(cells):
        table.fail(0, column, f"an id {ID_RULE}")
    if cells.dtype.is_float():
        table.refuse(~requests.is_exact_whole(cells.to_numpy()), column, f"an id {ID_RULE}")
        return objects(cells.cast(pl.Int64).cast(pl.String).to_list())
    return objects(checked_texts(table, column, MAX_NAME))


class Truths(NamedTuple):
    """A table of outcomes, with the id and truth of each row that has one."""

    table: LoadedTable
    pairs: list[tuple[str, str]]
    implied: str | None = None
    """The truth of every row, if no column gives it."""


def read_truths(
    source: Source, question: Question, reading: ReadOptions, implied: str | None
) -> Truths:
    """Read a table of outcomes. It needs no column of them if being listed `implied` one."""
    ids = (reading.id,) if reading.id else ID_NAMES
    named = reading.label if reading.expected is None else reading.expected
    truths = (named,) if named else _TRUTH_NAMES
    options = {"sheet": reading.sheet, "encoding": reading.encoding}
    table = read_table(source, expect=(*ids, *truths), **options).where(reading.where)
    id_column = _require(table, ids, "ids", "--id")
    items = read_ids(table, id_column)
    if implied and not named and (named == "" or table.find(*truths) is None):
        if named is None:
            refuse_unused_outcomes(table, question, implied, id_column, reading.where)
        return Truths(table, [(item, implied) for item in items], implied)
    column = _require(table, truths, "outcomes", "--expected")
    cells = checked_texts(table, column, MAX_VALUE, nested=bool(question.structure))
    answers = {}
    for cell in dict.fromkeys(filter(None, cells)):
        try:
            answers[cell] = question.parse_answer(cell)
        except InputError as error:
            row, remedy = table.rows[cells.index(cell)], ""
            if implied and any(question.find_label(c) is not None for c in {*cells} if c):
                remedy = " Correct it, or leave out the rows that have no answer with --where."
            elif implied:  # this remedy would count any case that was won
                refuse_unused_outcomes(table, question, implied, id_column, reading.where)
                remedy = f" If every listed item is {implied!r}, pass --expected ''."
            raise InputError(f"{table.name}, row {row}: {error}{remedy}") from None
    return Truths(table, [(item, answers[c]) for item, c in zip(items, cells, strict=True) if c])


def _require(table: LoadedTable, names: Sequence[str], what: str, option: str) -> str:
    """Find a column by the one name that was given, or else by its usual names."""
    if len(names) > 1 and table.find(*names) is None:
        columns = words.listing([repr(words.shorten(each)) for each in table.columns], 12)
        raise InputError(
            f"It is not clear which column of {table.name} holds the {what}. Its header has "
            f"{columns or 'none'}. Name the right one with {option}."
        )
    return table.require(*names)


def read_bodies(
    table: LoadedTable, content: Names | None, taken: Collection[str | None]
) -> Any | None:
    """Give each row's content: one column's text, or several columns by name."""
    columns = [*map(table.require, listed(content))]
    if content is None and (usual := table.find(*_CONTENT_NAMES)) and usual not in taken:
        columns = [usual]
    if not columns:
        return None
    for column in columns:
        if table.frame[column].dtype == pl.String:
            long = (table.frame[column].str.len_bytes() > MAX_CONTENT).fill_null(False)
            table.refuse(long.to_numpy(), column, f"the limit is {MAX_CONTENT >> 20} MiB")
    if len(columns) > 1:
        return objects([*map(content_body, table.frame[columns].iter_rows(named=True))])
    cells = table.frame[columns[0]]
    if not (cells.dtype == pl.String or cells.dtype.is_nested()):
        cells = table.text(columns[0])
    return objects([content_body(cell or None) for cell in cells.to_list()])
