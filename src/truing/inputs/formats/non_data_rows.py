"""Telling a sheet's items from its layout: blank rows, units, repeated headers, totals, notes."""

import re
from collections.abc import Sequence

import polars as pl

from truing.inputs.formats.headers import ROW

MARKS = _TOTAL, _ALONE = ("\x1ftotal", "\x1falone")

_TOTAL_WORDS = r"(?i)^ *(?:(?:grand |sub)?totals?|sum|average|mean|count)(?: *:.*| *)$"
_NOTE = r"(?i)^\s*(?:$|# |```|---+$|\(?\d+ (?:rows?|records?)\b|end of (?:file|report|data))"
_UNIT = re.compile(r"\s*(?:[-–%$€£]|\(.*\)|\[.*\])?\s*")
_FOOTER_ROWS = 8


def items(query: pl.LazyFrame, head: Sequence[Sequence[str]], at: int) -> pl.LazyFrame:
    """Number the rows under the header `head[at]`, and drop those that are plainly no items.

    Totals and notes can be told only at the very end, so they are marked for `without_footer`.
    """
    header, types = head[at], query.collect_schema().dtypes()
    cells = [pl.nth(position + 1) for position in range(len(types))]
    first = cells[0].cast(pl.String)
    numbered = query.with_row_index(ROW, at + 2)
    if len(cells) == 1:  # Programs write "" for an empty cell here, so that it is no blank line.
        return numbered.filter(first != header[0])
    filled = [
        (cell > " ").fill_null(False) if dtype == pl.String else cell.is_not_null()
        for cell, dtype in zip(cells[1:], types[1:], strict=True)
    ]
    alone = pl.when(~pl.any_horizontal(filled)).then(first.fill_null(""))
    repeated = first.eq_missing(header[0]) & cells[1].cast(pl.String).eq_missing(header[1])
    layout = alone.str.contains(_NOTE).fill_null(False) | repeated
    if len(head) > at + 2 and all(map(_UNIT.fullmatch, head[at + 1])):
        layout |= pl.col(ROW) == at + 2
    return numbered.filter(~layout).with_columns(
        first.str.contains(_TOTAL_WORDS).fill_null(False).alias(_TOTAL),
        alone.str.contains(r"\S[ :] *\S").fill_null(False).alias(_ALONE),
    )


def without_footer(frame: pl.DataFrame) -> pl.DataFrame:
    """Drop a closing row of totals, and closing lines of prose that a blank row sets apart."""
    tail = frame.tail(_FOOTER_ROWS + 1)
    rows, totals, alone = (tail[name].to_list() for name in (ROW, _TOTAL, _ALONE))
    # Where "total" is a label, it stands higher up too, or beside words.
    if frame[_TOTAL].sum() > sum(totals[-2:]):
        totals = [False] * len(tail)
    frame, tail, end = frame.drop(MARKS), tail.drop(MARKS), len(tail)
    for at in reversed(range(1, len(tail))):
        words = sum(bool(re.search(r"[^\W\d]{2}", str(cell or ""))) for cell in tail.row(at))
        total = totals[at] and words <= 1
        if not (total or alone[at]):
            break
        if total or rows[at] > rows[at - 1] + 1:
            end = at
    return frame.head(len(frame) - len(tail) + end)
