"""Opening whatever a user hands over as a table. A file's content says what kind it is."""

from __future__ import annotations

import glob
import os
import re
import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from truing.errors import InputError, did_you_mean
from truing.inputs.formats.delimited import open_delimited
from truing.inputs.formats.frames import as_frame, is_pandas, open_pandas
from truing.inputs.formats.headers import ROW
from truing.inputs.formats.json_lines import is_json, read_json
from truing.inputs.formats.lazy_table import LazyTable, reading_errors
from truing.inputs.options import Source
from truing.policy.values import natural_key

_PARQUET = b"PAR1"
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DATABASE = re.compile(rb"SQLite format 3\0|.{8}DUCK.\0\0\0", re.DOTALL)
_DATABASE_URL = re.compile(
    r"(?:jdbc:)?(?:postgres(?:ql)?|mysql|mariadb|mssql|oracle|sqlite|duckdb|snowflake|bigquery"
    r"|redshift|databricks|clickhouse|trino)(?:\+\w+)?://"
)
_DELTA_LOG = "_delta_log"
_TABLE_LOGS = {"a Delta": _DELTA_LOG, "an Iceberg": "metadata/*.metadata.json", "a Hudi": ".hoodie"}
"""What marks a folder that keeps the files of replaced and deleted rows beside its current ones."""


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and source != "-"


def source_name(source: Source) -> str:
    """Name a source in messages and titles."""
    if is_path(source):
        return os.fspath(source)
    return "Standard input" if isinstance(source, str) else "The table"


def _database_error(name: str) -> InputError:
    return InputError(
        f"{name} is a database, not a table. Save a query's result as CSV or Parquet, or in "
        "Python give it as a data frame. For a ledger, use truing export."
    )


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == _PARQUET


def parquet_files(source: Source) -> list[Path]:
    """List the Parquet files that a path, folder or glob names. Any other source has none."""
    if not is_path(source):
        return []
    path, name = Path(source).expanduser(), source_name(source)
    if _DATABASE_URL.match(name):
        raise _database_error("That address")  # which may hold a password
    with reading_errors(name):
        if path.is_file():
            # Opening a live SQLite file to look would drop this process's locks on it.
            if Path(f"{path.resolve()}-wal").exists():
                raise _database_error(name)
            return [path] if _is_parquet(path) else []
        if (path / _DELTA_LOG).is_dir():
            return []
        if path.is_dir():
            found = [
                file
                for file in path.rglob("*")
                if file.suffix.lower() in (".parquet", ".pq", ".parq")
                and not any(map(_is_hidden, file.relative_to(path).parts))
            ]
            _check_no_table_log(found, name)
        elif path.exists():  # a pipe
            return []
        elif re.search(r"[*?\[]", name):
            matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
            asked_for = list(filter(_is_hidden, path.parts))
            found = [
                file
                for file in matches
                if all(
                    any(fnmatch(part, each) or part == each for each in asked_for)
                    for part in filter(_is_hidden, file.parts)
                )
            ]
            _check_no_table_log(found, name)
            if other := next((f for f in found if f.is_file() and not _is_parquet(f)), None):
                raise InputError(f"{name} matches {other}, but a glob may match only Parquet.")
        else:
            nearest = did_you_mean(path.name, (each.name for each in path.parent.glob("*")))
            raise InputError(f"There is no file {name}. {nearest * nearest.endswith('?')}".strip())
        if not (files := sorted(filter(Path.is_file, found), key=_in_order_of_numbers)):
            raise InputError(f"There are no Parquet files in {name}.")
    return files


def _is_hidden(name: str) -> bool:
    """Say whether a name is that of another program's marker or unfinished work."""
    return name[0] == "." or (name[0] == "_" and "=" not in name)


def _in_order_of_numbers(file: Path) -> tuple[object, Path]:
    return [natural_key(part) for part in file.parts], file


def _check_no_table_log(files: list[Path], name: str) -> None:
    """Raise for files of a table whose log says which of them count."""
    parents = {parent.resolve() for parent in {file.parent for file in files}}
    for folder in sorted(parents.union(*(parent.parents for parent in parents))):
        for kind, marker in _TABLE_LOGS.items():
            if glob.glob(marker, root_dir=folder):  # noqa: PTH207
                remedy = f"Give {folder} itself, with --where for part of it"
                if marker != _DELTA_LOG:
                    remedy = "Read it with its own library, and give the data frame or save it"
                raise InputError(
                    f"{name} takes files from {kind} table, which also keeps rows that were "
                    f"replaced or deleted. {remedy}."
                )


def _read_delta(folder: Path, name: str) -> pl.DataFrame:
    """Read the latest version once, so that a writer cannot change it between two passes."""
    try:
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise InputError(f"{name} is a Delta table, which needs: pip install deltalake") from None
    try:
        return pl.read_delta(folder)
    except DeltaError as error:
        reason = str(error).partition("\n")[0][:200].rstrip(".")
        raise InputError(f"Cannot read the Delta table {name}: {reason}.") from error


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


def open_parquet(files: list[Path], source: Source) -> LazyTable:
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
    if isinstance(source, LazyTable):
        return source
    name = source_name(source)
    with reading_errors(name):
        if files := parquet_files(source):
            return open_parquet(files, source)
        if is_pandas(source):
            return open_pandas(source, name)
        if not isinstance(source, str | os.PathLike):
            return open_query(as_frame(source), name)
        path = Path(source).expanduser()
        if is_path(source) and path.is_dir():
            return open_query(_read_delta(path, name), name)
        data: Path | bytes = path
        if is_path(source) and path.is_file():
            with path.open("rb") as file:
                start = file.read(4096)
        else:
            data = path.read_bytes() if is_path(source) else sys.stdin.buffer.read()
            start = data[:4096]
        if start.startswith(_PARQUET):
            return open_query(pl.scan_parquet(data), name)
        if _DATABASE.match(start):
            raise _database_error(name)
        if start.startswith(_WORKBOOK):
            from truing.inputs.formats.workbook import open_workbook

            return open_workbook(data, name, expect, sheet)
        if is_json(start):
            return open_query(read_json(data, name, encoding), name)
        return open_delimited(data, name, expect, encoding)


def open_query(table: pl.DataFrame | pl.LazyFrame, name: str, first_row: int = 1) -> LazyTable:
    """Open a table that has types of its own. Every row of it is an item."""
    with reading_errors(name):
        columns = table.collect_schema().names()
    query = table.lazy().with_row_index(ROW, first_row)
    return LazyTable(
        name=name, columns=columns, scan=lambda _: query, in_memory=isinstance(table, pl.DataFrame)
    )
