"""A table on its way to a server and back. The client opens it, and the server interprets it."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from truing.errors import InputError
from truing.inputs import cells
from truing.inputs.formats.frames import as_frame
from truing.inputs.formats.headers import ROW
from truing.inputs.formats.lazy_table import LazyTable, reading_errors
from truing.inputs.formats.sources import open_query
from truing.inputs.options import ReadingOptions, ReadOptions, Source, conditions
from truing.inputs.read import open_scores
from truing.inputs.table import LoadedTable
from truing.intake.decide_table import RESULTS, with_results
from truing.intake.messages import DecidedTable, TableRequest
from truing.intake.table_columns import listed

_PLACE = "\x1fplace"


def table_to_send(
    source: Source, reading: ReadingOptions, question: str, **named: Any
) -> tuple[pl.DataFrame, TableRequest]:
    """Read a table, and give its rows with the request that asks for their decisions."""
    options = ReadOptions.of(**reading)
    opened = open_scores(source, options, ["id", *listed(named["cohorts"])])
    table = LoadedTable.load(opened)
    where = [f"{name}={each}" for name, some in conditions(options.where).items() for each in some]
    sent: dict[str, Any] = {**reading, "where": where}
    return table.frame, TableRequest(
        question=question,
        columns={column.name: _values(column) for column in table.frame},
        reading=sent,
        name=table.name,
        rows=table.rows.tolist(),
        decimal=table.decimal,
        **named,
    )


def _values(column: pl.Series) -> list[Any]:
    """Give values that JSON holds, and that are read as the originals would be."""
    kind = column.dtype
    if kind.is_float() and not column.is_infinite().any():
        return (column if kind == pl.Float64 else pl.Series(cells.widen(column))).to_list()
    if kind.is_integer() or kind.is_nested() or kind in (pl.String, pl.Boolean):
        return column.to_list()
    return cells.as_text(column).to_list()


def received_table(sent: TableRequest) -> LazyTable:
    """Open the table of a request. Each row carries its place, since a filter may drop some."""
    with reading_errors(sent.name):
        frame = as_frame(sent.columns).lazy().with_row_index(_PLACE).collect()
    table = replace(open_query(frame.lazy(), sent.name), decimal=sent.decimal)
    if sent.decimal not in (None, ".", ","):
        raise InputError("decimal must be a point or a comma.")
    if sent.rows is None:
        return table
    if len(sent.rows) != len(frame) or not all(0 <= row < 2**32 for row in sent.rows):
        raise InputError("rows must give each of the table's rows a number, from 0 up.")
    numbered = frame.with_columns(pl.Series(ROW, sent.rows, pl.UInt32)).lazy()
    return replace(table, scan=lambda _: numbered)


def sent_results(decided: pl.DataFrame) -> DecidedTable:
    """Take the results from a `received_table` that has been decided."""
    results = decided[:, decided.columns.index("route") :]  # they come last, from this one on
    return DecidedTable(places=decided[_PLACE].to_list(), columns=results.to_dict(as_series=False))


def received_results(frame: pl.DataFrame, decided: DecidedTable) -> pl.DataFrame:
    """Put a server's results beside the rows that were sent."""
    rows = frame[np.array(decided.places, dtype=np.intp)]
    types = {name: RESULTS[name] for name in decided.columns}
    return with_results(rows, pl.DataFrame(decided.columns, types))
