"""CSV and its relatives, as programs and spreadsheets save them."""

import io
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec, module_from_spec
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO

import polars as pl

from truing.errors import InputError
from truing.inputs.formats.headers import HEAD_ROWS, column_names, find_header
from truing.inputs.formats.lazy_table import LazyTable
from truing.inputs.formats.non_data_rows import items
from truing.stats.arrays import Ints

_HEAD_BYTES = 1 << 20
_PADDED = re.compile(r'[,;|\t] +"[^",;|\t\r\n]')
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252"]
"""In order of trust. Other code pages cannot be told apart, so they must be named."""
_NOT_WESTERN = re.compile(r"[^\x00-\x7f\xa0–—…•]{4}")


def _own_csv_module() -> ModuleType:
    """Load a separate instance of Python's CSV parser, which takes cells of any length.

    The limit on a cell's length belongs to the module, so raising that of the shared `csv` would
    raise it for the application that imported Truing too.
    """
    spec = find_spec("_csv")
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**31 - 1)
    return module


_csv = _own_csv_module()


def decode(data: bytes, name: str, encoding: str | None) -> str:
    """Turn a file's bytes into text."""
    from charset_normalizer import from_bytes

    fits = () if encoding else from_bytes(data, cp_isolation=_ENCODINGS, threshold=9)
    found = min((match.encoding for match in fits), key=_ENCODINGS.index, default="utf_8")
    with suppress(UnicodeError, LookupError):
        text = data.decode(encoding or found).removeprefix("\ufeff")
        if found != "cp1252" or not _NOT_WESTERN.search(text, 0, _HEAD_BYTES):
            return text
    raise InputError(
        f"{name} is not text in {encoding or 'Unicode or Windows-1252'}. Save it as UTF-8, or name "
        "its encoding, as in --encoding cp1251."
    )


@dataclass(frozen=True)
class _Head:
    """What a file's first rows show, if `separator` is what divides their cells."""

    separator: str
    rows: list[list[str]]
    at: int
    hits: int
    title_lines: int
    lines: int
    """The lines of text up to the end of the header."""

    @property
    def header(self) -> list[str]:
        return self.rows[self.at]

    @property
    def decimal(self) -> str | None:
        cells = "\n".join(
            cell for row in self.rows[self.at + 1 :] for cell in row[:50] if len(cell) < 30
        )
        number = r"(?m)^ *-?(?:0([.,])\d+|\d+([.,])(?:\d\d?|\d{4,})) ?%? *$"
        marks = {first or second for first, second in re.findall(number, cells)}
        return marks.pop() if len(marks) == 1 else None


def _read_head(text: str, name: str, expect: Collection[str]) -> _Head:
    if not text.strip():
        raise InputError(f"{name} is empty.")
    if text.count("\0") > len(text) / 1000 + 1:
        raise InputError(f"{name} is not a table. Give CSV, TSV, JSON Lines, Parquet or xlsx.")
    heads = []
    # A lone column gets the first separator, so that its commas are decimal.
    for separator in filter(lambda each: each == ";" or each in text, ";,\t|"):
        reader = _reader(text, separator, strict=False)
        numbered = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
        rows = [row for row, _ in numbered]
        at, hits = find_header(rows, expect)
        heads.append(
            _Head(separator, rows, at, hits, numbered[at - 1][1] if at else 0, numbered[at][1])
        )
    return max(heads, key=lambda head: (head.hits, head.hits and -head.at, len(head.header)))


def open_delimited(
    data: Path | bytes, name: str, expect: Collection[str], encoding: str | None
) -> LazyTable:
    """Open delimited text. Every cell stays text until its column's use is known."""

    @cache
    def decoded() -> LazyTable:
        text = decode(_all_bytes(data), name, encoding)
        head = _read_head(text[:_HEAD_BYTES], name, expect)
        if _needs_python_parser(text[:_HEAD_BYTES]):
            return _parse_with_python(text, head, name)
        return _scan_with_polars(
            text.encode(), head, name, cache(partial(_parse_with_python, text, head, name))
        )

    with _as_file(data) as file:
        start = file.read(_HEAD_BYTES).decode("utf-8-sig", errors="replace")
    # Polars reads the file itself if it is UTF-8. The last character here may be cut in two.
    if encoding or "\ufffd" in start[:-1] or "\0" in start or _needs_python_parser(start):
        return decoded()
    return _scan_with_polars(data, _read_head(start, name, expect), name, decoded)


def _as_file(data: Path | bytes) -> BinaryIO:
    return data.open("rb") if isinstance(data, Path) else io.BytesIO(data)


def _all_bytes(data: Path | bytes) -> bytes:
    return data.read_bytes() if isinstance(data, Path) else data


def _needs_python_parser(text: str) -> bool:
    """Say whether lines end in a bare carriage return, or spaces pad quoted cells."""
    return text.rstrip().count("\r") > text.count("\r\n") or _has_padded_quotes(text)


def _has_padded_quotes(text: str) -> bool:
    return ' "' in text and bool(_PADDED.search(text, 0, _HEAD_BYTES))


def _scan_with_polars(
    data: Path | bytes, head: _Head, name: str, leniently: Callable[[], LazyTable]
) -> LazyTable:
    query = pl.scan_csv(
        data,
        separator=head.separator,
        skip_lines=head.title_lines,
        infer_schema=False,
        new_columns=column_names(head.header),
        truncate_ragged_lines=False,
        glob=False,
    )

    def lacking(column: int, rows: Ints) -> tuple[str, ...]:
        if _all_lines_reach_column(data, head, column):
            return ()
        return _short_row_notes(_all_bytes(data).decode(errors="replace"), head, name, column, rows)

    lazy_table, open_ended = _as_lazy_table(query, head, name), _may_end_mid_row(data, head)
    return replace(lazy_table, leniently=leniently, lacking=lacking, open_ended=open_ended)


def _may_end_mid_row(data: Path | bytes, head: _Head) -> bool:
    with _as_file(data) as file:
        file.seek(max(file.seek(0, io.SEEK_END) - _HEAD_BYTES, 0))
        last = file.read().rpartition(b"\n")[2].decode(errors="replace")
    return bool(last) and ('"' in last or last.count(head.separator) < len(head.header) - 1)


def _all_lines_reach_column(data: Path | bytes, head: _Head, column: int) -> bool:
    """Show quickly that no row ends before a column. False means only that one might."""
    mark = re.escape(head.separator)
    reaches = rf'^(?:(?:(?:"[^"]*"|[^"{mark}])*{mark}){{{column}}}|\s*$)'
    lines = pl.scan_lines(data, glob=False).slice(head.lines)
    with suppress(pl.exceptions.PolarsError):
        return bool(lines.select(pl.first().str.contains(reaches).all()).collect().item())
    return False


def _short_row_notes(text: str, head: _Head, name: str, column: int, rows: Ints) -> tuple[str, ...]:
    """Note which of `rows` end before `column`, and refuse a file that was cut short.

    Polars reads a missing cell as an empty one, so the cells are counted here.
    Spreadsheets leave off empty cells at the end of a row, but they do end the last line.
    """
    suspects, short, number = set(rows.tolist()), [], 0
    for number, row in _numbered_rows(text, head, strict=False):
        if len(row) <= column and number in suspects:
            short.append(number)
    if not short:
        return ()
    if short[-1] == number and not text.endswith(("\n", "\r")):
        raise InputError(
            f"{name} stops in the middle of row {number}, so it seems to have been cut short. Get "
            "the whole file, or if that row is complete, add its empty cells."
        )
    return (
        f"Rows with fewer cells than the header were read as ending in empty ones ({len(short):,} "
        f"in all, from row {short[0]}). Check that no cell was lost.",
    )


def _parse_with_python(text: str, head: _Head, name: str) -> LazyTable:
    """Read with Python's parser, which forgives stray quotes and can name a faulty row."""
    schema, rows = dict.fromkeys(column_names(head.header), pl.String), _rows(text, head, name)
    chunks = iter(lambda: list(islice(rows, 50_000)), [])
    frames = [pl.DataFrame(chunk, schema, orient="row") for chunk in chunks]
    lazy_table = _as_lazy_table(
        pl.concat([pl.DataFrame(schema=schema), *frames]).lazy(), head, name
    )
    lacking = partial(_short_row_notes, text, head, name)
    return replace(lazy_table, lacking=lacking, open_ended=not text.endswith(("\n", "\r")))


def _as_lazy_table(query: pl.LazyFrame, head: _Head, name: str) -> LazyTable:
    rows = items(query, head.rows, head.at)
    return LazyTable(
        name=name,
        columns=column_names(head.header),
        scan=lambda _: rows,
        decimal=head.decimal,
        separator=head.separator,
    )


def _reader(text: str, separator: str, *, strict: bool) -> Any:
    # Spaces are the user's own, unless they pad quoted cells.
    padded = _has_padded_quotes(text)
    lines = io.StringIO(text, newline="")
    return _csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=strict)


def _numbered_rows(text: str, head: _Head, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Give the rows under the header, numbered as a spreadsheet would."""
    skipped = sum(map(len, islice(io.StringIO(text, newline=""), head.lines)))
    return enumerate(_reader(text[skipped:], head.separator, strict=strict), head.at + 2)


def _rows(text: str, head: _Head, name: str) -> Iterator[list[str | None]]:
    """Give the rows under the header, each as wide as it."""
    width, number = len(head.header), head.at + 1
    try:
        for number, row in _numbered_rows(text, head, strict=True):
            if len(row) > width and any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"{name}, row {number} has {len(row)} cells, but the header has {width}. "
                    f"Put quotes round any cell that holds {head.separator!r}."
                )
            cells = [cell or None for cell in row[:width]] if width > 1 else row[:1]
            yield cells + [None] * (width - len(cells))
    except _csv.Error:
        raise InputError(
            f"{name}, row {number + 1} opens a quote that does not close at the end of a cell. "
            'Close it, and write a quote inside a quoted cell as "".'
        ) from None
