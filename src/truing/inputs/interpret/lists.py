"""A column in which each cell lists the probability of every class, as Spark ML writes it."""

import numpy as np
import polars as pl

from truing.errors import InputError
from truing.inputs import cells
from truing.inputs.interpret.layout import Layout
from truing.inputs.table import LoadedTable
from truing.policy.item import adds_up
from truing.stats.arrays import ROUNDING, Floats


def read_lists(table: LoadedTable, column: str) -> Floats | None:
    """Give a row of numbers for each cell, all NaN for an empty one. None if cells are no lists."""
    series = table.frame[column]
    if series.dtype == pl.Struct and "values" in series.struct.fields:
        if "type" in series.struct.fields:
            sparse = (series.struct.field("type").cast(pl.String) == "0").fill_null(False)
            table.refuse(sparse.to_numpy(), column, "must be a dense vector")
        series = series.struct.field("values")
    elif series.dtype == pl.String and series.drop_nulls().head(100).str.starts_with("[").any():
        text = table.text(column)
        series = text.set(text.str.to_lowercase().is_in(cells.NO_VALUE), None)
        series = series.str.extract_all(r"[^\[\],\s]+")
    elif series.dtype == pl.Array:
        series = series.arr.to_list()
    if not isinstance(series.dtype, pl.List) or series.dtype.inner.is_nested():
        return None
    if series.dtype.inner == pl.Float32:  # so that 0.95 is 0.95
        series = series.cast(pl.List(pl.String))
    series = series.cast(pl.List(pl.Float64), strict=False)
    lengths, given = series.list.len(), series.is_not_null().to_numpy()
    if not given.any():
        return None
    width = int(lengths[int(given.argmax())])
    problem = "must list a probability for every class, and they must add up to 1"
    table.refuse(
        given & ((lengths != width).fill_null(False).to_numpy() | (width < 2)), column, problem
    )
    lists = np.full((len(series), width), np.nan)
    lists[given] = series.drop_nulls().list.to_array(width).to_numpy()
    fits = adds_up(lists.sum(axis=1), width) & (lists.min(axis=1) >= -ROUNDING)
    table.refuse(given & ~fits, column, problem)
    return lists


def score_of_lists(table: LoadedTable, layout: Layout, lists: Floats) -> Floats:
    """Give the probability of class 1 if it is one of two, and else that of the predicted class.

    The answers must be positions in the lists, since nothing else says which class is which.
    """
    remedy = "Or give each class a column of its own, named p_<label>."
    if layout.answer is None:
        raise InputError(
            f"In {table.name}, {layout.score!r} lists several probabilities in each row. Name the "
            f"column of the predicted class's position with --predicted. {remedy}"
        )
    width = lists.shape[1]
    codes, spellings = cells.distinct(table.frame[layout.answer])
    places = spellings.cast(pl.Float64, strict=False).to_numpy()[codes]
    answered = spellings.is_not_null().to_numpy()[codes] & ~np.isnan(lists[:, 0])
    problem = f"must be the position in {layout.score!r}, from 0, of the predicted class. {remedy}"
    table.refuse(answered & ~np.isin(places, np.arange(width)), layout.answer, problem)
    own = lists[np.arange(len(lists)), np.where(answered, places, 0).astype(np.intp)]
    # Classes that are numbered from 1 would otherwise pass for positions.
    if width > 2 and answered.any() and (own < lists.max(axis=1))[answered].mean() > 0.5:
        table.refuse(answered & (own < lists.max(axis=1)), layout.answer, problem)
    is_yes_or_no = width == 2 and not layout.is_confidence
    return np.where(answered, lists[:, 1] if is_yes_or_no else own, np.nan)
