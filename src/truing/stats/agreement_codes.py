"""Numbering the distinct values of columns that hold labels rather than numbers."""

from typing import Any

import numpy as np

from truing.errors import InputError
from truing.stats.arrays import Ints


def encode(**columns: Any) -> tuple[list[Ints], list[Any]]:
    """Give each column as positions in one sorted list of values, and that list.

    None, NaN and pandas' NA are missing, and get the position -1.

    >>> encode(first=["b", None], second=["a", "b"])
    ([array([ 1, -1]), array([0, 1])], ['a', 'b'])
    """
    parts = [_distinct(column, name) for name, column in columns.items()]
    present = {value for values, _ in parts for value in values if not _missing(value)}
    names = sorted(present, key=lambda value: (isinstance(value, str), value))
    place = {value: at for at, value in enumerate(names)}
    maps = [np.array([place.get(value, -1) for value in values], np.intp) for values, _ in parts]
    return [each[codes] for each, (_, codes) in zip(maps, parts, strict=True)], names


def _distinct(column: Any, name: str) -> tuple[list[Any], Ints]:
    # A list keeps its objects: NumPy would turn a NaN among strings into the word "nan".
    array = np.asarray(column, dtype=None if hasattr(column, "dtype") else object)
    if array.ndim != 1:
        raise InputError(f"{name} must be one column of values, but has shape {array.shape}.")
    if array.dtype.kind in "biuf":
        values = np.unique(array)
        return values.tolist(), np.searchsorted(values, array)
    cells = array.tolist()
    place = {value: at for at, value in enumerate(dict.fromkeys(cells))}
    return list(place), np.fromiter(map(place.__getitem__, cells), np.intp, len(cells))


def _missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA has no truth value
        return True
