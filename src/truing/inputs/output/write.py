"""Writing a table, whole or not at all."""

import io
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from truing.errors import InputError, LimitError
from truing.files import PathLike, replacing
from truing.inputs.cells import FORMULA, as_json, widen
from truing.inputs.formats.headers import Header, column_names

FORMATS = (".csv", ".tsv", ".parquet", ".jsonl", ".xlsx")
_ALIASES = {"": ".csv", ".txt": ".csv", ".pq": ".parquet", ".ndjson": ".jsonl"}
_PIECE = 100_000
_NUMBER = r"^ *[-+] ?\p{Sc}? ?[0-9.,'’\s]*(?:[0-9][eE][-+]?[0-9]+)? ?[%\p{Sc}]? *$"
"""A signed number as people write it, in which there is nothing to run."""
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 1_048_575, 16_384, 32_767


def table_format(path: PathLike) -> str:
    """Give the format that a path's suffix asks for."""
    suffix = Path(path).suffix.lower()
    if (chosen := _ALIASES.get(suffix, suffix)) not in FORMATS:
        raise InputError(f"Cannot write a {suffix} table. End the name in {', '.join(FORMATS)}.")
    return chosen


def write_table(
    table: pl.DataFrame | Iterable[pl.DataFrame],
    path: PathLike,
    *,
    like: Header | None = None,
) -> int:
    """Write a frame, or one or more batches of one, and give the number of rows.

    The suffix chooses the format, and ``-`` is CSV on standard output. Text in CSV that a
    spreadsheet would run gets a leading apostrophe, which reading takes off again.
    CSV has the separator and decimal mark of the table that it is `like`.
    """
    chosen, rows = table_format(path), 0

    def batches() -> Iterator[pl.DataFrame]:
        nonlocal rows
        for batch in [table] if isinstance(table, pl.DataFrame) else table:
            rows += len(batch)
            yield batch

    if path == "-":
        for text in _as_text(batches(), chosen, like):
            sys.stdout.buffer.write(text)
        sys.stdout.buffer.flush()
        return rows
    with replacing(path) as scratch:
        if chosen == ".parquet":
            _write_parquet(batches(), scratch)
        elif chosen == ".xlsx":
            _write_workbook(batches(), scratch)
        else:
            with scratch.open("wb") as file:
                file.writelines(_as_text(batches(), chosen, like))
    return rows


def csv_bytes(table: pl.DataFrame) -> bytes:
    """Give what `write_table` would put in a CSV file."""
    return b"".join(_as_text(iter([table]), ".csv", None))


def _nested_as_json(batch: pl.DataFrame) -> pl.DataFrame:
    odd = (pl.Binary, pl.Object, pl.Duration)
    return batch.with_columns(as_json(c) for c in batch if c.dtype.is_nested() or c.dtype in odd)


def _with_formulas_escaped(batch: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before each cell and header that a spreadsheet would run."""
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    runs = text.str.contains(f"^{FORMULA}")
    guarded = pl.when(runs & ~text.str.contains(_NUMBER)).then("'" + text).otherwise(text)
    if any(column.any() for column in batch.select(runs)):
        batch = batch.with_columns(guarded.name.keep())
    names = pl.DataFrame([batch.columns]).select(guarded).to_series().to_list()
    return batch.rename(dict(zip(batch.columns, column_names(names), strict=True)))


def _as_text(
    batches: Iterator[pl.DataFrame], chosen: str, like: Header | None
) -> Iterator[memoryview]:
    """Give CSV or JSON Lines in pieces, for Python to write: its errors say what went wrong."""
    separator = ";" if like and like.separator == ";" and len(like.columns) > 1 else ","
    pieces = (piece for batch in batches for piece in list(batch.iter_slices(_PIECE)) or [batch])
    for number, piece in enumerate(pieces):
        buffer = io.BytesIO()
        if chosen == ".jsonl":
            piece.write_ndjson(buffer)
        else:
            _with_formulas_escaped(_nested_as_json(piece)).write_csv(
                buffer,
                separator="\t" if chosen == ".tsv" else separator,
                decimal_comma=like is not None and like.decimal == ",",
                include_header=not number,
            )
        yield buffer.getbuffer()


def _write_parquet(batches: Iterator[pl.DataFrame], path: Path) -> None:
    """Polars cannot append to Parquet, so it pulls the batches through one query."""
    from polars.io.plugins import register_io_source

    first, failures = next(batches), []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from chain([first], batches)
        except Exception as error:  # Polars would wrap it in one of its own.
            failures.append(error)

    query = register_io_source(source, schema=first.schema)
    query.sink_parquet(path, compression="snappy")
    if failures:
        raise failures[0]


def _write_workbook(batches: Iterator[pl.DataFrame], path: Path) -> None:
    from xlsxwriter import Workbook

    frames, rows = [], 0
    for batch in batches:
        frames.append(_nested_as_json(batch))
        rows += len(batch)
        if rows > _SHEET_ROWS or batch.width > _SHEET_COLUMNS:
            raise LimitError(
                f"A sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns, and this table "
                "is larger. Write CSV or Parquet instead."
            )
    frame = pl.concat(frames)
    options = {
        "constant_memory": True,
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
    }
    with Workbook(path, options) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        # write() would still take "{=...}" for a formula.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        frame = frame.with_columns(map(_for_sheet, frame))
        shown = {pl.String: "@", pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss"}
        formats: dict[object, object] = {
            dtype: book.add_format({"num_format": code}) for dtype, code in shown.items()
        }
        for at, column in enumerate(frame):
            longest = max(map(len, [column.name, *map(str, column.head(200))]))
            sheet.set_column(at, at, min(60, longest + 2), formats.get(column.dtype.base_type()))
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        for number, row in enumerate(frame.iter_rows(), 1):
            sheet.write_row(number, 0, row)


def _for_sheet(cells: pl.Series) -> pl.Series:
    """Give a column in a type that a sheet holds without loss."""
    if cells.dtype == pl.Float32:
        return pl.Series(cells.name, widen(cells), nan_to_null=True)
    if cells.dtype.is_float():
        return cells.fill_nan(None)
    if cells.dtype == pl.Boolean or (
        cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() < 1e15).all()
    ):
        return cells
    is_local = cells.dtype == pl.Date or (
        isinstance(cells.dtype, pl.Datetime) and not cells.dtype.time_zone
    )
    if is_local and cells.dt.year().is_between(1901, 9999).all():
        return cells
    text = cells.cast(pl.String)
    if (text.str.len_chars() > _CELL_LENGTH).any():
        raise LimitError(
            f"A cell of a sheet holds {_CELL_LENGTH:,} characters, and {cells.name!r} has longer "
            "text. Write CSV or Parquet instead."
        )
    return text
