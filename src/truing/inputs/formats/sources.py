"""Opening whatever a user hands over as a table. A file's content says what kind it is."""

from __future__ import annotations

import glob
import os
import re
import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from truing.errors import InputError, did_you_mean
from truing.inputs.formats.delimited import open_delimited
from truing.inputs.formats.frames import as_frame
from truing.inputs.formats.headers import ROW
from truing.inputs.formats.json_lines import is_json, read_json
from truing.inputs.formats.lazy_table import LazyTable, reading_errors
from truing.inputs.options import Source

_PARQUET = b"PAR1"
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and source != "-"


def source_name(source: Source) -> str:
    """Name a source in messages and titles."""
    if is_path(source):
        return os.fspath(source)
    return "Standard input" if isinstance(source, str) else "The table"


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == _PARQUET


def parquet_files(source: Source) -> list[Path]:
    """List the Parquet files that a path, folder or glob names. Any other source has none."""
    if not is_path(source):
        return []
    path, name = Path(source).expanduser(), source_name(source)
    with reading_errors(name):
        if path.is_file():
            return [path] if _is_parquet(path) else []
        if path.is_dir():
            # Names that start with . or _ are other programs' markers and unfinished work.
            found = [
                file
                for file in path.rglob("*")
                if file.suffix.lower() in (".parquet", ".pq", ".parq")
                and not any(part[0] in "._" for part in file.relative_to(path).parts)
            ]
        elif path.exists():  # a pipe
            return []
        elif re.search(r"[*?\[]", name):
            matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
            found = [file for file in matches if file.name[0] != "_"]
            if other := next((f for f in found if f.is_file() and not _is_parquet(f)), None):
                raise InputError(f"{name} matches {other}, but a glob may match only Parquet.")
        else:
            nearest = did_you_mean(path.name, (each.name for each in path.parent.glob("*")))
            raise InputError(f"There is no file {name}. {nearest * nearest.endswith('?')}".strip())
        if not (files := sorted(filter(Path.is_file, found))):
            raise InputError(f"There are no Parquet files in {name}.")
    return files


def folder_values(file: Path, source: Source) -> dict[str, str | None]:
    """Give the columns that ``column=value`` directories add to a file in a folder or glob."""
    pairs = (part.partition("=") for part in file.parent.parts if file != Path(source))
    return {
        unquote(column): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for column, equals, value in pairs
        if column and equals
    }


def scan_parquet(file: Path, added: Mapping[str, str | None]) -> pl.LazyFrame:
    """Scan one file, with the `added` columns that it does not hold itself."""
    with reading_errors(str(file)):
        query = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        own = query.collect_schema()
    return query.with_columns(**{c: pl.lit(v, pl.String) for c, v in added.items() if c not in own})


def _open_parquet(files: list[Path], source: Source) -> LazyTable:
    scans = {str(file): scan_parquet(file, folder_values(file, source)) for file in files}
    lazy_table = open_query(pl.concat(scans.values(), how="diagonal_relaxed"), source_name(source))
    schemas = {file: scan.collect_schema() for file, scan in scans.items()}
    gaps = {
        c: file for file, schema in schemas.items() for c in lazy_table.columns if c not in schema
    }
    return replace(lazy_table, gaps=gaps)


def open_source(
    source: Source,
    *,
    expect: Collection[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
) -> LazyTable:
    """Read as far as the header. `expect` holds names that help to find it under a title."""
    name = source_name(source)
    with reading_errors(name):
        if files := parquet_files(source):
            return _open_parquet(files, source)
        if not isinstance(source, str | os.PathLike):
            return open_query(as_frame(source).lazy(), name)
        path = Path(source).expanduser()
        data: Path | bytes = path
        if is_path(source) and path.is_file():
            with path.open("rb") as file:
                start = file.read(4096)
        else:
            data = path.read_bytes() if is_path(source) else sys.stdin.buffer.read()
            start = data[:4096]
        if start.startswith(_PARQUET):
            return open_query(pl.scan_parquet(data), name)
        if start.startswith(_WORKBOOK):
            from truing.inputs.formats.workbook import open_workbook

            return open_workbook(data, name, expect, sheet)
        if is_json(start):
            return open_query(read_json(data, name, encoding).lazy(), name)
        return open_delimited(data, name, expect, encoding)


def open_query(query: pl.LazyFrame, name: str, first_row: int = 1) -> LazyTable:
    """Open a table that has types of its own. Every row of it is an item."""
    with reading_errors(name):
        columns = query.collect_schema().names()
    return LazyTable(name=name, columns=columns, query=query.with_row_index(ROW, first_row))
