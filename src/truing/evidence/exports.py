"""Reading the ledger out a page at a time, so that its size does not matter."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl
from sqlalchemy import Table

from truing.errors import InputError
from truing.evidence import queries
from truing.evidence.frames import decision_frame, to_frame
from truing.files import PathLike
from truing.inputs.interpret.layout import COMPARE_AS
from truing.inputs.interpret.row_types import compare_as
from truing.inputs.output.write import table_format, write_table
from truing.policy.signals import BUILT_IN
from truing.policy.values import label_key
from truing.settings.file import hide_addresses
from truing.store import erasure, tables
from truing.store.controls.cache import active_config
from truing.store.signals import decoded
from truing.store.transaction import Transaction


def export(
    tx: Transaction, path: PathLike, question: str | None, *, content: bool, format: str
) -> dict[str, int]:
    """Write one file of decisions, or a folder of every table. Return the rows in each file."""
    folder = Path(path)
    if path == "-" or (folder.suffix and not folder.is_dir()):
        return {str(path): write_table(_case_frames(tx, question, content=content), path)}
    if question is not None:
        raise InputError("A folder gets the whole ledger. For one question, name a file instead.")
    suffix = table_format(f"cases.{format}")
    _make_empty_folder(folder)
    frames = {"cases": _case_frames(tx, None, content=False)}
    for table, key in _exported_tables(content=content):
        frames[table.name] = _table_frames(tx, table, key, binary=suffix == ".parquet")
    files = {str(folder / f"{name}{suffix}"): each for name, each in frames.items()}
    return {file: write_table(each, file) for file, each in files.items()}


def _make_empty_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Export to a new folder.")
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None


def _case_frames(tx: Transaction, question: str | None, *, content: bool) -> Iterator[pl.DataFrame]:
    """Yield a row for each decision, with its audit's label and the answer that stands."""
    config = active_config(tx)
    questions = config.names(tx) if question is None else [config.question(tx, question).name]
    cohorts = queries.cohort_names(tx, questions)
    named = (name for each in questions for name in config.question(tx, each).settings.signals)
    signals = [*dict.fromkeys(label_key(name) for name in named if name not in BUILT_IN)]
    reach = {name: config.question(tx, name).question.reach for name in questions}
    types = {name: compare_as(config.question(tx, name).question) for name in questions}
    for page in queries.case_pages(tx, questions, content=content, sums=any(reach.values())):
        frame = to_frame(page)
        if any(types.values()):
            cells = pl.col("question").replace_strict(types, return_dtype=pl.String)
            frame = frame.with_columns(cells.alias(COMPARE_AS))
        columns = _free_columns(cohorts, [*page.types, COMPARE_AS], "cohort")
        frame = decision_frame(tx, frame, columns)
        if "summed_within" in page.types:
            own = pl.col("question").replace_strict(reach, return_dtype=pl.Int64)
            frame = frame.with_columns(pl.col("summed_within") * own)
        if "signals" in page.types:
            frame = frame.hstack(_signal_series(frame, signals))
        # Paging needs the decision's id first, but a reader expects the item's id there.
        order = [
            *frame.columns[1 : len(page.types)],
            "decision_id",
            *frame.columns[len(page.types) :],
        ]
        yield frame[order]


def _signal_series(frame: pl.DataFrame, names: Collection[str]) -> list[pl.Series]:
    """Give a column for each signal, by its `label_key`, so that `truing fit` can read them."""
    given = [
        {label_key(name): str(value) for name, value in decoded(body).items()}
        for body in frame["signals"]
    ]
    columns = _free_columns(names, frame.columns, "signal")
    return [
        pl.Series(column, [each.get(name) for each in given], pl.String)
        for name, column in columns.items()
    ]


def _free_columns(names: Collection[str], others: Collection[str], prefix: str) -> dict[str, str]:
    """Give each name a column: itself, unless that is taken or is a pattern to Polars."""
    columns, taken = {}, {*others, *names}
    for name in names:
        column = name
        if name in others or name in ("", "*") or (name.startswith("^") and name.endswith("$")):
            while column in taken:
                column = f"{prefix}_{column}"
            taken.add(column)
        columns[name] = column
    return columns


def _exported_tables(*, content: bool) -> Iterator[tuple[Table, str]]:
    """Yield each table of the record, with the whole-number key that orders its rows.

    Accounts, secrets, leases and whatever can be summed again are left out.
    """
    left_out = {"ledger", "claims", "checks", "deliveries"}
    if not content:
        left_out.update(erasure.CONTENT)
    for module in (tables.records, tables.controls, tables.review, tables.loop):
        for table in vars(module).values():
            if isinstance(table, Table) and table.name not in left_out:
                key, *other_keys = table.primary_key.columns
                if not other_keys and key.type.python_type is int:
                    yield table, key.name


def _table_frames(
    tx: Transaction, table: Table, key: str, *, binary: bool
) -> Iterator[pl.DataFrame]:
    """Yield a table's rows. Unless the format holds `binary` values, those come as Base64."""
    # A salt in an export would let a guess at an erased value be confirmed.
    types = {column.name: column.type.python_type for column in table.c if column.name != "salt"}
    for frame in map(to_frame, queries.table_pages(tx, table.name, key, types)):
        if table is tables.controls.settings:
            frame = frame.with_columns(
                body=pl.Series(map(hide_addresses, frame["body"]), dtype=pl.String)
            )
        yield frame if binary else frame.with_columns(pl.col(pl.Binary).bin.encode("base64"))
