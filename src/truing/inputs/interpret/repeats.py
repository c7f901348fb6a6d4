"""Noticing rows that are not separate items of one forecaster."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from truing.errors import InputError
from truing.inputs.interpret.interpretation import Interpretation
from truing.inputs.interpret.layout import Layout
from truing.inputs.table import LoadedTable


def with_mixing(interpretation: Interpretation, notes: dict[str, str]) -> Interpretation:
    """Record what `check_forecasters` found."""
    return replace(
        interpretation,
        mixed_by=next(iter(notes), None),
        notes=(*interpretation.notes, *notes.values()),
    )


def count_repeats(table: LoadedTable, layout: Layout) -> int:
    """Count the rows whose id an earlier row has."""
    if layout.id is None:
        return 0
    ids = table.frame[layout.id].drop_nulls()
    if ids.dtype.is_integer() and (ids[1:] > ids[:-1]).all():  # as rows are often numbered
        return 0
    hashes = np.sort((ids.filter(ids != "") if ids.dtype == pl.String else ids).hash().to_numpy())
    return int(np.count_nonzero(hashes[1:] == hashes[:-1]))


def without_copies(table: LoadedTable, layout: Layout, shown: Collection[str]) -> LoadedTable:
    """Keep one row for each id, if the rows of every id are alike but for the columns `shown`.

    Where any differ, an id may name a document with several fields, so all the rows are kept.
    """
    assert layout.id is not None
    ids = table.text(layout.id)
    frame = table.frame.drop(set(shown) - {*layout.columns}).with_columns(ids)
    first = ids.is_first_distinct() | ids.is_null()
    alike = frame.select(pl.struct(pl.all()).is_first_distinct()).to_series() <= first
    return table.take(first.to_numpy()) if alike.all() else table


def check_forecasters(table: LoadedTable, layout: Layout, apart: Collection[str]) -> dict[str, str]:
    """Refuse the same items under several models or prompts, which would count each many times.

    Where the items differ, or the column is one of those reported `apart`, give a note by column.
    """
    notes, shown = {}, [table.find(name) for name in apart]
    for column in filter(None, (layout.model_column, layout.prompt)):
        names = table.coded(column).names
        # Prompts that differ from item to item are the items' text.
        is_text = column == layout.prompt and len(names) > min(max(len(table) / 4, 2), 1000)
        if len(names) < 2 or is_text:
            continue
        listed = ", ".join(repr(name[:60]) for name in names[:12])
        if len(names) > 12:
            listed += ", …"
        values = f"{len(names):,} values of {column!r} ({listed})"
        remedy = f"Choose one, as in --where '{column.strip()}={names[0][:60]}'."
        notes[column] = f"The rows mix {values}. {remedy}"
        if column in shown:
            continue
        if layout.id is not None:
            pairs = table.frame[[layout.id, column]].drop_nulls().unique()
            if pairs[layout.id].n_unique() < len(pairs):
                raise InputError(
                    f"{table.name} has the same items under {values}, and each needs its own "
                    f"figures. {remedy}"
                )
        elif layout.truth and column == layout.model_column:
            raise InputError(
                f"{table.name} mixes {values}, and has no ids to show whether they scored the same "
                f"items. {remedy} If that column does not name the scoring model, pass "
                "--model-column ''."
            )

    return notes
