"""Excel and OpenDocument workbooks."""

import io
import logging
import re
import zipfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import fastexcel
import polars as pl

from truing.errors import InputError, LimitError, did_you_mean
from truing.inputs.headers import HEAD_ROWS, column_names, find_header
from truing.inputs.margins import items
from truing.inputs.opened import Opened
from truing.policy.values import text_key

MAX_BYTES = 2**31
MAX_CELLS = 60_000_000

# It warns of every empty column, which is no fault in a sheet.
logging.getLogger("fastexcel").setLevel(logging.ERROR)


def open_workbook(
    data: Path | bytes, name: str, expect: Collection[str], sheet: str | None
) -> Opened:
    """Open the named sheet, or else the only one that looks like the table wanted."""
    content = data if isinstance(data, bytes) else data.read_bytes()
    _check_size(content, name)
    try:
        book = fastexcel.read_excel(content)
        sheet, at, head = _choose(book, name, expect, sheet)
        cells = book.load_sheet(
            sheet, header_row=None, skip_rows=at + 1, schema_sample_rows=None
        ).to_polars()
    except fastexcel.FastExcelError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"Cannot read {name} as a workbook: {reason}.") from error
    columns = column_names(head[at])
    cells.columns = columns
    return Opened(name=name, columns=columns, query=items(cells.lazy(), head, at))


def _check_size(content: bytes, name: str) -> None:
    """A sheet is held as one block of cells, out to its farthest, however few are filled."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as archive:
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


def _choose(
    book: fastexcel.ExcelReader, name: str, expect: Collection[str], wanted: str | None
) -> tuple[str, int, list[tuple[str, ...]]]:
    """Give the sheet to read, where its header is, and its first rows."""
    sheets = [s for s in book.sheet_names if wanted is None or text_key(s) == text_key(wanted)]
    if wanted is not None and not sheets:
        nearest = did_you_mean(str(wanted), book.sheet_names)
        raise InputError(f"{name} has no sheet {wanted!r}. {nearest}")
    found = []
    for sheet in sheets:
        head = book.load_sheet(
            sheet, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string"
        )
        if head.height and (wanted or head.visible == "visible"):
            rows = head.to_polars().select(pl.all().fill_null("")).rows()
            at, hits = find_header(rows, expect)
            found.append((min(hits, 2), sheet, at, rows))
    if not found:
        raise InputError(f"{name} is empty.")
    best = [each[1:] for each in found if each[0] == max(found)[0]]
    if len(best) > 1:
        listed = ", ".join(repr(sheet) for sheet, _, _ in best)
        raise InputError(f"{name} has tables on the sheets {listed}. Choose one with --sheet.")
    return best[0]
