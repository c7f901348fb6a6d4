"""Tables that are already in memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from truing.errors import InputError
from truing.inputs.formats.headers import ROW, column_names
from truing.inputs.formats.lazy_table import LazyTable
from truing.policy.given import is_collection, json_text

_PLAIN_TYPES = (str, bool, int, float, date, datetime)


def is_pandas(table: Any) -> bool:
    """Say whether this is a pandas frame, without importing pandas."""
    return hasattr(table, "iloc") and hasattr(table, "columns") and not _is_dask(table)


def _is_dask(table: Any) -> bool:
    return hasattr(type(table), "__dask_graph__")


def open_pandas(table: Any, name: str) -> LazyTable:
    """Open a pandas frame. A column is converted only when it is read, since that may be slow."""
    table = _with_named_index(table)
    places = {column: at for at, column in enumerate(column_names(table.columns.tolist()))}
    converted = cache(lambda column: _series(column, table.iloc[:, places[column]]))

    def scan(columns: Sequence[str]) -> pl.LazyFrame:
        return pl.DataFrame([*map(converted, columns)]).lazy().with_row_index(ROW, 1)

    return LazyTable(name=name, columns=list(places), scan=scan, in_memory=True)


def as_frame(table: Any) -> pl.DataFrame | pl.LazyFrame:
    """Convert a pandas or Arrow table, a dict of lists or a list of dicts."""
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table
    if isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
        names = dict.fromkeys(name for row in table for name in row)
        table = {name: [row.get(name) for row in table] for name in names}
    if _is_dask(table):
        raise InputError(
            "A Dask data frame is not read directly. Save it with to_parquet and give that folder, "
            "or give its compute() if it fits in memory."
        )
    if is_pandas(table):
        table = _with_named_index(table)
    elif hasattr(table, "__arrow_c_stream__"):
        return pl.DataFrame(table)
    elif not isinstance(table, Mapping):
        raise InputError(
            f"A {type(table).__name__} is not a table. Give a path, data frame or dict of lists."
        )
    pairs = list(table.items())
    headers = column_names(name for name, _ in pairs)
    columns = [_series(name, values) for name, (_, values) in zip(headers, pairs, strict=True)]
    if len({len(column) for column in columns}) > 1:
        lengths = ", ".join(f"{column.name} has {len(column):,}" for column in columns[:12])
        raise InputError(f"The table's columns differ in length: {lengths}.")
    return pl.DataFrame(columns)


def _with_named_index(table: Any) -> Any:
    named = [name for name in table.index.names if name and name not in table.columns]
    return table.reset_index(named) if named else table


def _series(name: str, values: Any) -> pl.Series:
    """Make a column. One that mixes types becomes text, so that no value is lost."""
    if isinstance(values, str) or not hasattr(values, "__len__"):
        raise InputError(f"The table's column {name!r} must be a list of values.")
    # Polars would round a long whole number that stands in a list after a fraction.
    types = set(map(type, values)) if isinstance(values, list | tuple) else set()
    is_mixed = types >= {int, float} or not types.isdisjoint((set, frozenset))
    holds_objects = getattr(getattr(values, "dtype", None), "type", None) is np.object_
    if not (is_mixed or holds_objects):
        try:
            column = pl.Series(name, values)
            # Polars may give every list or object the types of the first, and lose what differs.
            if types.isdisjoint((dict, list, tuple)) or (
                column.dtype.is_nested() and column.to_list() == list(values)
            ):
                return column
        except (
            TypeError,
            ValueError,
            OverflowError,
            ImportError,
            NotImplementedError,
            pl.exceptions.PolarsError,
        ):
            pass
    if hasattr(values, "notna"):
        values = values.astype(object).where(values.notna(), None)
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in values]
    kinds = {type(cell) for cell in cells if cell is not None}
    exact = kinds == {int, float} and all(abs(cell or 0) < 2**53 for cell in cells)
    if exact or (len(kinds) == 1 and kinds.pop() in _PLAIN_TYPES):
        column = pl.Series(name, cells, strict=False)
        if column.dtype != pl.Object and column.null_count() == sum(c is None for c in cells):
            return column
    return pl.Series(name, [None if cell is None else _text(cell) for cell in cells], pl.String)


def _text(cell: object) -> str:
    """Write a cell of a mixed column. A float such as 7.0 is "7", as in a column of floats."""
    if isinstance(cell, float | np.floating) and abs(float(cell)) < 2**53:
        return str(cell).removesuffix(".0")
    return json_text(cell) if is_collection(cell) and not isinstance(cell, bytes) else str(cell)
