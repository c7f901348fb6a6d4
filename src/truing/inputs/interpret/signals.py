"""Which of the named signals are columns, and reading those."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from truing.errors import InputError, LimitError, did_you_mean
from truing.inputs import cells
from truing.inputs.formats.headers import Header, header_key
from truing.inputs.interpret.columns import Columns
from truing.inputs.interpret.layout import Layout, label_of_column, role_of
from truing.inputs.table import LoadedTable
from truing.policy.given import MAX_SIGNALS
from truing.policy.scores import Coded
from truing.policy.signals import BUILT_IN, numbers_in, written_number
from truing.stats.arrays import Floats

LEAK_REMEDY = (
    "Nobody knows that when an item is decided, so the certificate would not hold. Leave it out "
    "of --signals."
)


def signal_names(stated: str | Iterable[str] | None) -> tuple[str, ...]:
    """List the signals that a user named, each once.

    >>> signal_names("source, Format,format")
    ('source', 'format')
    """
    names: dict[str, str] = {}
    for each in stated.split(",") if isinstance(stated, str) else stated or ():
        if name := str(each).strip():
            key = header_key(name)
            names.setdefault(key, key if key in BUILT_IN else name)
    if len(names) > MAX_SIGNALS:
        raise LimitError(f"{len(names):,} signals are named, and the limit is {MAX_SIGNALS}.")
    return tuple(names.values())


def signal_columns(header: Header, layout: Layout, wanted: Mapping[str, str]) -> dict[str, str]:
    """Find each signal's column, given the name to look for. Built-in signals have none.

    A column takes the place of the built-in signal of its name, except that ``answer`` is always
    the model's answer where the table gives that.
    """
    has_answers = bool(layout.answer or layout.vector or not layout.is_confidence)
    found = {}
    for name, heading in wanted.items():
        column = None if heading == "answer" and has_answers else header.find(heading)
        if column is None and heading not in BUILT_IN:
            hint = did_you_mean(heading, [*header.columns, *BUILT_IN])
            raise InputError(f"{header.name} has no column {heading!r} to be a signal. {hint}")
        if column is not None:
            found[name] = column
    return found


def refuse_truth_columns(columns: Mapping[str, str], layout: Layout) -> None:
    """Refuse a signal that is the column of labels, or would be if it were not named a signal."""
    for name, column in columns.items():
        looks_so = layout.truth is None and role_of(column, layout) in ("truth", "was_right")
        if column == layout.truth or looks_so:
            raise InputError(f"The signal {name!r} is the column of labels. {LEAK_REMEDY}")


def refuse_own_probabilities(signals: Mapping[str, str], columns: Columns) -> None:
    """Refuse a signal without which the probabilities that give the score do not add up."""
    for name, column in signals.items() if columns.layout.score is None else ():
        if not label_of_column(column):
            continue
        gap, values = 1 - columns.vector.sum(axis=1), numbers_in(read_signal(columns.table, column))
        if np.nansum(abs(gap - values) - abs(gap)) < 0:
            raise InputError(
                f"The signal {name!r} is one of the model's own probabilities. Name the built-in "
                "signals margin and answer instead, or copy it to a column of another name."
            )


def read_signal(table: LoadedTable, column: str) -> Floats | Coded:
    """Give a column as numbers if every cell is one or is blank, or else as text.

    Either form means the same to a ranker, so batches need not agree on it.
    """
    series = table.frame[column]
    if series.dtype in (pl.Float32, pl.Float16):
        series = pl.Series(cells.widen(series))
    elif series.dtype == pl.String:
        if table.decimal == ",":
            plain = cells.with_mark(cells.as_text(series), ",")
        elif _written_numbers(series.head(20)) is None:  # which spares a category the cast
            return table.coded(column)
        else:
            plain = series.cast(pl.Float64, strict=False)
        if plain.null_count() > series.null_count():
            odd = (plain.is_null() & series.is_not_null()).arg_true()
            if (read := _written_numbers(series.gather(odd))) is None:
                return table.coded(column)
            if plain.null_count() == len(plain) and np.isnan(read).all():  # NA may be a category
                return table.coded(column)
            plain = plain.scatter(odd, read)
        series = plain
    elif series.dtype == pl.Boolean:  # As a second opinion, true is not the answer 1.
        truths = series.fill_null(False).to_numpy().astype(np.int8)
        return Coded(truths - series.is_null().to_numpy(), ("false", "true"))
    elif not (series.dtype.is_numeric() or series.dtype == pl.Null):
        return table.coded(column)
    values = series.cast(pl.Float64).to_numpy()
    if series.dtype.is_float() and (endless := np.isinf(values)).any():
        return np.where(endless, np.nan, values)
    return values


def _written_numbers(text: pl.Series) -> Floats | None:
    """Read cells one distinct spelling at a time. Give None if any is neither number nor blank."""
    codes, spellings = cells.distinct(text)
    numbers = []
    for spelling in spellings:
        if (number := written_number(spelling) if spelling else math.nan) is None:
            return None
        numbers.append(number)
    return np.array(numbers)[codes]
