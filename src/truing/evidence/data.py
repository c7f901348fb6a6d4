"""Writing a pack's folder: the page, and the data behind it.

A field's values are item content, so only the answers to questions with labels are written.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING, Any

from truing.errors import InputError
from truing.files import PathLike, write_text, writing_errors
from truing.store.audit_state import (
    label_state_sql,
)
from truing.store.times import DAY
from truing.store.transaction import Transaction

if TYPE_CHECKING:
    import polars as pl

    from truing.evidence.pack import Evidence

_STEP = 100_000
_LABEL = "CASE WHEN f.labels <> '[]' THEN {} END"
_FLAG = "CASE WHEN {0} THEN 1 WHEN NOT {0} THEN 0 END"
# The names are those that `truing report` reads, or ones that it cannot mistake for them.
_DECISIONS: dict[str, tuple[str, type]] = {
    "id": ("d.item", str),
    "question": ("d.question", str),
    "time": ("d.time", int),
    "decided_by": ("f.model", str),
    "policy_version": ("d.policy_version", int),
    "certified": (_FLAG.format("d.certified"), int),
    "route": ("d.route", str),
    "answer": (_LABEL.format("d.answer"), str),
    "confidence": ("d.score", float),
    "inclusion_probability": ("d.inclusion", float),
    "sampled": (_FLAG.format("d.audited"), int),
    "label_state": (
        label_state_sql("a.state"),
        str,
    ),
    "audit_answer": (_LABEL.format("a.label"), str),
    "correct": (_FLAG.format("(NOT a.wrong)"), int),
    "cohorts": ("d.cohorts", str),
}
_REVIEWS: dict[str, tuple[str, type]] = {
    "id": ("d.item", str),
    "question": ("d.question", str),
    "time": ("a.time", int),
    "purpose": ("a.purpose", str),
    "blind": (_FLAG.format("a.blind"), int),
    "proposed": (_LABEL.format("d.answer"), str),
    "answer": (_LABEL.format("a.value"), str),
    "changed": (_FLAG.format("a.changed"), int),
    "error_class": ("a.error_class", str),
    "policy_version": ("d.policy_version", int),
}


def check_folder(folder: PathLike) -> None:
    """Refuse to write among a user's files, such as an earlier pack."""
    path = Path(folder)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Name a new one.")


def write_pack(tx: Transaction, pack: Evidence, start: int, end: int, folder: PathLike) -> None:
    """Write the folder, whole or not at all."""
    from truing.inputs.output.write import write_table

    target = Path(folder).resolve()
    scratch = target.with_name(f".{token_hex(4)}.evidence")
    try:
        with writing_errors(folder):
            scratch.mkdir(parents=True)
            pack.to_html(scratch / "evidence.html")
            write_text(scratch / "evidence.json", pack.to_json() + "\n")
            write_table(_decisions(tx, pack, start, end), scratch / "decisions.csv")
            write_table(_reviews(tx, start, end), scratch / "reviews.csv")
            scratch.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _frames(
    tx: Transaction, columns: dict[str, tuple[str, type]], source: str, ids: Any, *span: int
) -> Iterator[pl.DataFrame]:
    """Read the rows between two `ids`, a range at a time. `source` takes that, and then `span`."""
    import polars as pl

    select = f"SELECT {', '.join(sql for sql, _ in columns.values())} {source}"
    schema = {name: kind for name, (_, kind) in columns.items()}
    first, last = (each or 0 for each in ids)
    for low in range(first, last + 1, _STEP):
        rows = tx.execute(select, (low, min(low + _STEP - 1, last), *span)).fetchall()
        frame = pl.DataFrame(rows, schema, orient="row")
        yield frame.with_columns(pl.col("time").cast(pl.Datetime("us", "UTC")))


def _decisions(tx: Transaction, pack: Evidence, start: int, end: int) -> Iterator[pl.DataFrame]:
    """Give every decision, drawn or not, so that each item's weight is known."""
    import polars as pl

    details = {q.status.question: q.status.detail for q in pack.questions if q.status.detail}
    ids = tx.row(
        """SELECT min(first_id), max(last_id) FROM daily
        WHERE question IN [?] AND facet = 'all' AND day >= ? AND day < ?""",
        (tx.list(details), start // DAY, end // DAY),
    )
    yes_no = [name for name, detail in details.items() if detail.yes]
    cohorts = sorted(
        {cohort.name for detail in details.values() for cohort in detail.cohorts}
        | {name for detail in details.values() for name in detail.large_cohorts}
    )
    values = pl.col("cohorts").str.json_decode(pl.Struct(dict.fromkeys(cohorts, pl.String)))
    score = pl.col("confidence")
    source = """FROM decisions d JOIN forecasters f ON f.id = d.forecaster_id
        LEFT JOIN audits a ON a.decision_id = d.id
        WHERE d.id BETWEEN ? AND ? AND d.time >= ? AND d.time < ? AND d.route <> 'imported'
        ORDER BY d.id"""
    for frame in _frames(tx, _DECISIONS, source, ids, start, end):
        noes = pl.col("question").is_in(yes_no) & (score < 0.5)
        frame = frame.with_columns(
            confidence=pl.when(noes).then((1 - score).round(15)).otherwise(score)
        )
        if cohorts:
            named = values.struct.rename_fields([f"cohort_{name}" for name in cohorts])
            frame = frame.with_columns(named.struct.unnest())
        yield frame.drop("cohorts")


def _reviews(tx: Transaction, start: int, end: int) -> Iterator[pl.DataFrame]:
    """Give every answer, without who gave it or how long they took."""
    ids = tx.row("SELECT min(id), max(id) FROM answers WHERE time >= ? AND time < ?", (start, end))
    source = """FROM answers a JOIN decisions d ON d.id = a.decision_id
        JOIN forecasters f ON f.id = d.forecaster_id
        WHERE a.id BETWEEN ? AND ? AND a.time >= ? AND a.time < ? ORDER BY a.id"""
    return _frames(tx, _REVIEWS, source, ids, start, end)
