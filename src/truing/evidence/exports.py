"""Reading the ledger out a page at a time, so that its size does not matter."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from sqlalchemy import Table

from truing.settings.file import hide_addresses
from truing.stats.arrays import complement
from truing.store import tables
from truing.store.audit_state import (
    label_state_sql,
)
from truing.store.controls.cache import active_config
from truing.store.transaction import Transaction

_TYPES = {int: pl.Int64, float: pl.Float64, str: pl.String, bytes: pl.Binary, bool: pl.Boolean}
_CONTENT = {"contents": 500, "attachments": 8}
_MOMENT = pl.Datetime("us", "UTC")

# The first columns are those of a labelled file, so that `truing report` reads the result.
_CASES = {
    "id": ("d.item", str),
    "question": ("d.question", str),
    "model": ("f.model", str),
    "time": ("d.time", int),
    "expected": ("a.label", str),
    "predicted": ("d.predicted", str),
    "confidence": ("d.score", float),
    "sampled": ("d.audited", bool),
    "label_state": (
        label_state_sql("a.state"),
        str,
    ),
    "inclusion_probability": ("d.inclusion", float),
    "amount": ("d.amount", float),
    "raw_score": ("d.score", float),
    "calibrated": ("d.calibrated", float),
    "route": ("d.route", str),
    "answer": ("d.answer", str),
    "final": (
        "CASE WHEN r.id IS NULL AND d.route = 'automate' THEN d.answer ELSE r.answer END",
        str,
    ),
    "final_source": (
        "CASE WHEN r.id IS NULL AND d.route = 'automate' THEN 'automate' ELSE r.source END",
        str,
    ),
    "policy_version": ("d.policy_version", int),
    "threshold": ("d.threshold", float),
    "certified": ("d.certified", bool),
    "forecaster_id": ("d.forecaster_id", int),
    "cohorts": ("d.cohorts", str),
}


def _frame(rows: Sequence[Sequence[Any]], kinds: dict[str, type]) -> pl.DataFrame:
    columns = zip(*rows, strict=True) if rows else [()] * len(kinds)
    frame = pl.DataFrame(
        pl.Series(name, values, _TYPES[int if kind is bool else kind], strict=False).cast(
            _TYPES[kind]
        )
        for (name, kind), values in zip(kinds.items(), columns, strict=True)
    )
    times = [n for n, k in kinds.items() if k is int and n.rpartition("_")[2] in ("time", "until")]
    return frame.with_columns(pl.col(times).cast(_MOMENT))


def cases(tx: Transaction, question: str | None, content: bool) -> Iterator[pl.DataFrame]:
    """Give a row for each decision, with its audit's label and the answer that stands."""
    state = active_config(tx)
    names = state.names(tx) if question is None else [state.question(tx, question).name]
    yes_no = [name for name in names if state.question(tx, name).question.score_is_probability]
    facets = tx.column(
        "SELECT DISTINCT facet FROM daily WHERE question IN [?] ORDER BY facet", (tx.list(names),)
    )
    cohorts = [facet.removeprefix("cohort:") for facet in facets if facet.startswith("cohort:")]
    columns = _CASES | ({"content": ("c.body", str)} if content else {})
    kinds = {"decision_id": int} | {name: kind for name, (_, kind) in columns.items()}
    pages = tx.pages(
        f"""SELECT d.id, {", ".join(sql for sql, _ in columns.values())} FROM decisions d
        LEFT JOIN forecasters f ON f.id = d.forecaster_id
        LEFT JOIN audits a ON a.decision_id = d.id
        LEFT JOIN resolutions r ON r.id = (SELECT max(id) FROM resolutions WHERE decision_id = d.id)
        {"LEFT JOIN contents c ON c.item = d.item" if content else ""}
        WHERE d.id > ? AND d.question IN [?] ORDER BY d.id""",
        (tx.list(names),),
        size=2000 if content else 50_000,
    )
    for rows in _at_least_one(rows for _, rows in pages):
        frame = _frame(rows, kinds)
        score = frame["confidence"]
        no = frame["question"].is_in(yes_no) & (score < 0.5)
        flipped = pl.Series(complement(score.to_numpy()), nan_to_null=True)
        frame = frame.with_columns(confidence=pl.when(no).then(flipped).otherwise(score))
        values = frame["cohorts"].str.json_decode(pl.Struct(dict.fromkeys(cohorts, pl.String)))
        yield frame.select(*frame.columns[1:], "decision_id").with_columns(
            values.struct[at].alias(f"cohort_{name}" if name in kinds else name)
            for at, name in enumerate(cohorts)
        )


def _at_least_one(pages: Iterator[list[Any]]) -> Iterator[list[Any]]:
    yield next(pages, [])
    yield from pages


def exported_tables(content: bool) -> list[Table]:
    """Give the tables of the record: not accounts, secrets, leases, or what can be summed again."""
    left_out = {"ledger", "claims", "checks", "deliveries", *(() if content else _CONTENT)}
    modules = (tables.records, tables.controls, tables.review, tables.loop)
    return [
        table
        for module in modules
        for table in vars(module).values()
        if isinstance(table, Table) and table.name not in left_out and _counter(table)
    ]


def _counter(table: Table) -> str | None:
    """Name the whole number that orders a table's rows, if one does."""
    key, *others = table.primary_key.columns
    return key.name if not others and key.type.python_type is int else None


def table_frames(tx: Transaction, table: Table, *, binary: bool) -> Iterator[pl.DataFrame]:
    """Give a table's rows. Unless the format holds `binary` values, those come as Base64."""
    key = _counter(table)
    # A salt in an export would let a guess at an erased value be confirmed.
    kinds = {c.name: c.type.python_type for c in table.c if c.name != "salt"}
    pages = tx.pages(
        f"SELECT {', '.join(kinds)} FROM {table.name} WHERE {key} > ? ORDER BY {key}",
        size=_CONTENT.get(table.name, 20_000),
    )
    for rows in _at_least_one(rows for _, rows in pages):
        frame = _frame(rows, kinds)
        if table is tables.controls.settings:
            frame = frame.with_columns(
                body=pl.Series(map(hide_addresses, frame["body"]), dtype=pl.String)
            )
        yield frame if binary else frame.with_columns(pl.col(pl.Binary).bin.encode("base64"))
