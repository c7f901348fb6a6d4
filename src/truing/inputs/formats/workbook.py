"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from truing.errors import InputError, LimitError, did_you_mean
from truing.inputs.formats.headers import HEAD_ROWS, column_names, find_header
from truing.inputs.formats.lazy_table import LazyTable
from truing.inputs.formats.non_data_rows import items
from truing.policy.values import text_key

MAX_BYTES = 2**31
MAX_CELLS = 30_000_000


def open_workbook(
    data: Path | bytes, name: str, expect: Collection[str], sheet: str | None
) -> LazyTable:
    """Open the named sheet, or else the only one that looks like the table wanted."""
    content = data if isinstance(data, bytes) else data.read_bytes()
    _check_size(content, name)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        chosen, at, head = _choose_sheet(book, name, expect, sheet)
        rows = _rows(chosen)
    except CalamineError as error:
        raise InputError(f"Cannot read {name} as a workbook: {error}.") from error
    # A cell merged downwards holds its value once, but shows it for each of its rows.
    for (top, column), (bottom, _) in _merged(chosen):
        for row in rows[top + 1 : bottom + 1] if top > at and column < len(rows[0]) else ():
            row[column] = rows[top][column]
    names, rows = column_names(head[at]), rows[at + 1 :]
    frame = pl.DataFrame(
        [_column([row[n] for row in rows]).alias(each) for n, each in enumerate(names)]
    )
    frame.columns = names  # Polars names an unnamed column itself.
    query = items(frame.lazy(), head, at)
    return LazyTable(name=name, columns=names, scan=lambda _: query)


def _open_sheet(book: CalamineWorkbook, title: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(title, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return book.get_sheet_by_name(title, load_merged_cells=False)


def _merged(sheet: CalamineSheet) -> Sequence[tuple[tuple[int, int], tuple[int, int]]]:
    try:
        return sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # OpenDocument
        return ()


def _rows(sheet: CalamineSheet, most: int | None = None) -> list[list[Any]]:
    return sheet.to_python(
        skip_empty_area=False, nrows=most, preserve_errors=True, empty_as_none=True
    )


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return "" if cell is None else str(getattr(cell, "value", cell))  # An error has a value.


def _column(cells: Sequence[Any]) -> pl.Series:
    """Give a column in its cells' one type, or else as text that loses nothing."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and kinds <= {int, float}:
        numbers = pl.Series(cells, dtype=pl.Float64)
        whole = ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
        return numbers.cast(pl.Int64) if whole else numbers
    if kinds in ({bool}, {date}):
        return pl.Series(cells)
    if datetime in kinds and kinds <= {date, datetime}:
        return pl.Series(cells, dtype=pl.Datetime("us"), strict=False)
    return pl.Series([_text(cell) or None for cell in cells], dtype=pl.String)


def _check_size(content: bytes, name: str) -> None:
    """A sheet is held as one block of cells, out to its farthest, however few are filled."""
    with (
        suppress(zipfile.BadZipFile, zlib.error, RuntimeError),
        zipfile.ZipFile(io.BytesIO(content)) as archive,
    ):
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise LimitError(f"{name} unpacks to over 2 GiB. Save its table as CSV or Parquet.")
        for member in archive.namelist():
            if "worksheets/" not in member:
                continue
            with archive.open(member) as sheet:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d{1,9})"', sheet.read(4096))
            width = sum((c - 64) * 26**at for at, c in enumerate(corner[1][::-1])) if corner else 0
            if corner and width * int(corner[2]) > MAX_CELLS:
                raise LimitError(
                    f"A sheet of {name} reaches cell {(corner[1] + corner[2]).decode()}, which "
                    f"makes over {MAX_CELLS:,} cells. Clear stray cells, or save it as CSV."
                )


def _choose_sheet(
    book: CalamineWorkbook, name: str, expect: Collection[str], wanted: str | None
) -> tuple[CalamineSheet, int, list[list[str]]]:
    """Give the sheet to read, where its header is, and its first rows."""
    titles = [
        each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
    ]
    if wanted is not None:
        titles = [title for title in book.sheet_names if text_key(title) == text_key(wanted)]
        if not titles:
            nearest = did_you_mean(str(wanted), book.sheet_names)
            raise InputError(f"{name} has no sheet {wanted!r}. {nearest}")
    found: dict[int, list[tuple[CalamineSheet, int, list[list[str]]]]] = {}
    for sheet in map(partial(_open_sheet, book), titles):
        if head := [list(map(_text, row)) for row in _rows(sheet, HEAD_ROWS)]:
            at, hits = find_header(head, expect)
            found.setdefault(min(hits, 2), []).append((sheet, at, head))
    if not found:
        raise InputError(f"{name} is empty.")
    best = found[max(found)]
    if len(best) > 1:
        listed = ", ".join(repr(sheet.name) for sheet, _, _ in best)
        raise InputError(f"{name} has tables on the sheets {listed}. Choose one with --sheet.")
    return best[0]
