"""Turning pages of the ledger into data frames, for the exports and the evidence pack alike."""

from collections.abc import Mapping
from itertools import chain

import polars as pl

from truing.evidence.queries import Page
from truing.store.controls.cache import active_config
from truing.store.facets import cohort_sets, texts
from truing.store.transaction import Transaction

_TYPES = {int: pl.Int64, float: pl.Float64, str: pl.String, bytes: pl.Binary, bool: pl.Boolean}


def to_frame(page: Page) -> pl.DataFrame:
    """Make a frame of a page, with its stored times as UTC datetimes."""
    series, cells = [], [*chain.from_iterable(page.rows)]
    for at, (name, kind) in enumerate(page.types.items()):
        values = cells[at :: len(page.types)]
        stored = int if kind is bool else kind  # SQLite holds a boolean as 0 or 1
        is_time = kind is int and name.rpartition("_")[2] in ("time", "until")
        wanted = pl.Datetime("us", "UTC") if is_time else _TYPES[kind]
        series.append(pl.Series(name, values, _TYPES[stored], strict=False).cast(wanted))
    return pl.DataFrame(series)


def decision_frame(
    tx: Transaction, frame: pl.DataFrame, cohort_columns: Mapping[str, str]
) -> pl.DataFrame:
    """Bring a frame of decisions into the form that `truing report` reads.

    The raw score in ``confidence`` becomes the confidence in the model's answer. Each cohort in
    `cohort_columns` is added at the end, under the name that it has there.
    """
    config = active_config(tx)
    confidence = frame["confidence"].to_numpy(writable=True)
    by_question = frame.select("question").with_row_index().group_by("question").agg("index")
    for name, index in zip(by_question["question"], by_question["index"], strict=True):
        rows = index.to_numpy()
        confidence[rows] = config.question(tx, name).question.confidence(confidence[rows])
    cohorts = cohort_series(frame["cohorts"], cohort_columns)
    return frame.with_columns(pl.Series("confidence", confidence, nan_to_null=True)).hstack(cohorts)


def cohort_series(cohorts: pl.Series, columns: Mapping[str, str]) -> list[pl.Series]:
    """Take each cohort in `columns` out of the stored JSON, under the name that it has there."""
    # Names stay out of Polars' expressions, which take some of them for patterns.
    stored = texts(cohorts.to_list())
    sets, places = cohort_sets(stored), pl.Series(stored.codes % (len(stored.names) + 1))
    return [
        pl.Series(column, [each.get(name) for each in sets], pl.String).gather(places)
        for name, column in columns.items()
    ]
