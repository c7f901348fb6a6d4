"""Excel and OpenDocument workbooks."""

from collections.abc import Collection
from pathlib import Path

import fastexcel
import polars as pl

from truing.errors import InputError, did_you_mean
from truing.inputs.headers import HEAD_ROWS, column_names, find_header
from truing.inputs.opened import Opened, body
from truing.policy.values import text_key


def open_workbook(
    data: Path | bytes, name: str, expect: Collection[str], sheet: str | None
) -> Opened:
    """Open the named sheet, or else the only one that looks like the table wanted."""
    try:
        book = fastexcel.read_excel(data if isinstance(data, bytes) else data.read_bytes())
        sheet, at, header = _choose(book, name, expect, sheet)
        cells = book.load_sheet(
            sheet, header_row=None, skip_rows=at + 1, schema_sample_rows=None
        ).to_polars()
    except fastexcel.FastExcelError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"Cannot read {name} as a workbook: {reason}.") from error
    columns = column_names(header)
    cells.columns = columns
    return Opened(
        name=name, columns=columns, query=body(cells.lazy(), at + 2, header), decimal=None
    )


def _choose(
    book: fastexcel.ExcelReader, name: str, expect: Collection[str], wanted: str | None
) -> tuple[str, int, list[str]]:
    """Give the sheet to read, where its header is and what the header says."""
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
            found.append((min(hits, 2), sheet, at, list(rows[at])))
    if not found:
        raise InputError(f"{name} is empty.")
    best = [each[1:] for each in found if each[0] == max(found)[0]]
    if len(best) > 1:
        listed = ", ".join(repr(sheet) for sheet, _, _ in best)
        raise InputError(f"{name} has tables on the sheets {listed}. Choose one with --sheet.")
    return best[0]
