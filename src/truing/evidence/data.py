"""Writing a pack's folder: the page, the data behind it, and the manifest.

A field's values are item content, so only the answers to questions with labels are written.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING

import polars as pl

from truing.evidence import pack_queries
from truing.evidence.frames import cohort_series, decision_frame, to_frame
from truing.evidence.manifest import FIGURES, MANIFEST, PAGE, hash_of, manifest_text
from truing.evidence.pack_queries import Extent
from truing.evidence.thresholds import LabelTable
from truing.files import PathLike, write_text, writing_errors
from truing.inputs.output.write import write_table
from truing.policy.values import label_key
from truing.result import to_json
from truing.status.settings import setting_values
from truing.store import money
from truing.store.controls.cache import active_config, state_at
from truing.store.controls.cohort_names import MAX_COHORT_NAMES
from truing.store.histograms import read_histogram
from truing.store.matured import matured_to
from truing.store.money_totals import matured_before
from truing.store.times import DAY, to_datetime

if TYPE_CHECKING:
    from truing.evidence.pack import Evidence

# Those of the first release come first, so that a formula in a spreadsheet still finds them.
_DECISION_COLUMNS = (
    *("id", "question", "time", "decided_by", "policy_version", "certified", "route", "answer"),
    *("confidence", "inclusion_probability", "sampled", "label_state", "audit_answer", "correct"),
    *("overturned", "cluster_hash", "label_source", "label_blind", "label_time", "import_id"),
    *("raw_score", "forecast", "audit_state", "raw_answer_right", "matured"),
)
_HISTORY = {
    "id": pl.Int64,
    "time": pl.Datetime("us", "UTC"),
    **dict.fromkeys(("question", "kind", "what", "by"), pl.String),
    "signed_in": pl.Boolean,
    "reason": pl.String,
}
_MONEY = {
    **dict.fromkeys(("id", "question", "month", "given_by", "answer", "given"), pl.String),
    **dict.fromkeys(("truth", "knowledge"), pl.String),
    **dict.fromkeys(("amount", "inclusion_probability"), pl.Float64),
    **dict.fromkeys(("reviews", "matured"), pl.Int64),
}
_LABEL_TEXTS = ("id", "label_source")
_SCORES = {
    "question": pl.String,
    "forecaster_id": pl.Int64,
    "model": pl.String,
    "first_day": pl.Date,
    "last_day": pl.Date,
    "score": pl.Float64,
    "items": pl.Int64,
}


def write_pack(
    extent: Extent, pack: Evidence, labels: Mapping[str, LabelTable], folder: PathLike
) -> tuple[Evidence, str]:
    """Write the folder, whole or not at all. Give the pack with its hashes, and the manifest's."""
    overturned = to_frame(pack_queries.overturned_page(extent))
    tables: dict[str, pl.DataFrame | Iterable[pl.DataFrame]] = {
        "decisions.csv": _decisions(extent, pack, overturned["decision_id"]),
        "reviews.csv": _reviews(extent),
        "overturned.csv": overturned.drop("decision_id"),
        "history.csv": _history(pack),
        "scores.csv": _scores(extent, pack),
        "queue.csv": to_frame(pack_queries.queue_page(extent)),
        **{name: _labels(table) for name, table in labels.items()},
    }
    if any(each.money for each in pack.questions):
        tables["money.csv"] = _money(extent)
    if any(record.source == "outcome" for each in pack.questions for record in each.imports):
        tables["outcomes.csv"] = map(to_frame, pack_queries.outcome_pages(extent))
    target = Path(folder).resolve()
    scratch = target.with_name(f".{token_hex(4)}.evidence")
    try:
        with writing_errors(folder):
            scratch.mkdir(parents=True)
            for name, table in tables.items():
                write_table(table, scratch / name)
            write_text(scratch / "settings.json", _settings(extent))
            data = {name: hash_of(scratch / name) for name in (*tables, "settings.json")}
            pack = replace(pack, files=data)
            pack.to_html(scratch / PAGE)
            write_text(scratch / FIGURES, pack.to_json() + "\n")
            hashes = data | {name: hash_of(scratch / name) for name in (PAGE, FIGURES)}
            (scratch / MANIFEST).write_bytes(manifest_text(hashes).encode())
            scratch.replace(target)
            return pack, hash_of(target / MANIFEST)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _decisions(extent: Extent, pack: Evidence, overturned: pl.Series) -> Iterator[pl.DataFrame]:
    names = _cohort_names(pack)
    # Format 1 allowed too many for a column each. They then stay together, as JSON.
    together = ["cohorts"] if len(names) > MAX_COHORT_NAMES else []
    cohorts = {} if together else {name: f"cohort_{name}" for name in names}
    matured = _is_matured(extent)
    for decisions, audits in pack_queries.decision_pages(extent):
        frame = (
            to_frame(decisions)
            .join(to_frame(audits), "decision_id", "left", maintain_order="left")
            .with_columns(
                raw_score="confidence",
                sampled=pl.col("audit_state").is_not_null().cast(pl.Int8),
                overturned=pl.col("decision_id").is_in(overturned.implode()).cast(pl.Int8),
                matured=matured.cast(pl.Int8),
            )
            .select(*_DECISION_COLUMNS, "cohorts")
        )
        yield decision_frame(extent.tx, frame, cohorts).drop([] if together else ["cohorts"])


def _is_matured(extent: Extent) -> pl.Expr:
    """Mark the automated decisions that the error rates count in full."""
    days = extent.start // DAY, extent.end // DAY - 1
    reached = [
        (pl.col("question") == name)
        & (pl.col("answer") == answer)
        & (pl.col("time") < to_datetime((day + 1) * DAY))
        for name in extent.questions
        for answer, day in matured_to(extent.tx, name, *days).items()
    ]
    return (pl.col("route") == "automate") & pl.any_horizontal(False, *reached).fill_null(False)


def _cohort_names(pack: Evidence) -> list[str]:
    """List the period's cohorts, including those too large to be broken down on the page."""
    names: set[str] = set()
    for each in pack.questions:
        if detail := each.status.detail:
            names.update(cohort.name for cohort in detail.cohorts)
            names.update(detail.large_cohorts)
    return sorted(names)


def _reviews(extent: Extent) -> Iterator[pl.DataFrame]:
    source = label_key(active_config(extent.tx).settings.review.source_cohort)
    for frame in map(to_frame, pack_queries.review_pages(extent)):
        yield frame.drop("cohorts").hstack(cohort_series(frame["cohorts"], {source: "source"}))


def _money(extent: Extent) -> Iterator[pl.DataFrame]:
    tx, first, last = extent.tx, extent.start // DAY, extent.end // DAY - 1
    before = {name: matured_before(tx, name, first, last) for name in extent.questions}
    month = cache(lambda day: f"{to_datetime(day * DAY):%Y-%m}")
    for entries in money.entries_between(tx, *pack_queries.decision_ids(extent)):
        rows = [
            (
                *(each.item, each.question, month(each.cell.month)),
                *(text or None for text in each.cell[1:-1]),
                *(each.amount, each.inclusion, each.reviews),
                int(each.time // DAY < before[each.question].get(each.cell.given, 0)),
            )
            for each in entries
            if each.question in before and first <= each.cell.month <= last
        ]
        yield pl.DataFrame(rows, _MONEY, orient="row")


def _history(pack: Evidence) -> pl.DataFrame:
    entries = {entry.id: entry for each in pack.questions for entry in each.records()}
    rows = [[getattr(entries[key], name) for name in _HISTORY] for key in sorted(entries)]
    return pl.DataFrame(rows, _HISTORY, orient="row")  # type: ignore[arg-type]


def _scores(extent: Extent, pack: Evidence) -> pl.DataFrame:
    """Count the scores of each stretch of days that a measure of drift compares."""
    stretches = dict.fromkeys(
        (each.status.question, drift.forecaster_id, drift.model, *days)
        for each in pack.questions
        for drift in each.drift
        for days in (drift.reference_days, drift.days)
    )
    rows = []
    for question, key, model, *days in stretches:
        first, last = ((day - date(1970, 1, 1)).days for day in days)
        found = read_histogram(extent.tx, question, key, first, last)
        cells = zip(found.score.tolist(), found.counts.tolist(), strict=True)
        rows += [(question, key, model, *days, *cell) for cell in cells]
    return pl.DataFrame(rows, _SCORES, orient="row")


def _labels(table: LabelTable) -> pl.DataFrame:
    texts = {name: pl.Series(table[name].tolist(), dtype=pl.String) for name in _LABEL_TEXTS}
    return pl.DataFrame({**table, **texts}, nan_to_null=True).with_columns(
        pl.col("eligible", "sampled", "correct", "cluster_hash").cast(pl.Int64),
        pl.col("time").dt.replace_time_zone("UTC"),
    )


def _settings(extent: Extent) -> str:
    states = (state_at(extent.tx, name, extent.end - 1) for name in extent.questions)
    return to_json({each.name: setting_values(each.settings) for each in states if each}) + "\n"
