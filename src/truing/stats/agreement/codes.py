"""Numbering the distinct values of columns that hold labels rather than numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from truing.errors import InputError, LimitError
from truing.stats.arrays import Ints

MOST_ORDERED_LABELS = 2_000
"""Weighted kappa and ratio alpha compare every label with every other."""


def encode(**columns: Any) -> tuple[list[Ints], list[Any]]:
    """Give each column as positions in one sorted list of values, and that list.

    None, NaN, pandas' NA and blank text are missing, and get the position -1. Text is trimmed.

    >>> encode(first=["b", None], second=["a", "b"])
    ([array([ 1, -1]), array([0, 1])], ['a', 'b'])
    """
    parts = [_distinct(column, name) for name, column in columns.items()]
    found = [values for _, values in parts]
    if all(values.dtype.kind == "i" for values in found):  # Python need not look at each value
        places, used = renumber(np.concatenate(found))
        names = used.tolist()
    else:
        cells = [value for values in found for value in values.tolist()]
        cells = [value.strip() or None if isinstance(value, str) else value for value in cells]
        present = {value for value in cells if not _missing(value)}
        names = sorted(present, key=lambda value: (isinstance(value, str), value))
        place = {value: at for at, value in enumerate(names)}
        places = np.array([place.get(value, -1) for value in cells], np.intp)
    maps = np.split(places, np.cumsum([*map(len, found)])[:-1])
    return [each[codes] for each, (codes, _) in zip(maps, parts, strict=True)], names


def renumber(numbers: Ints) -> tuple[Ints, Ints]:
    """Number the distinct values from 0 in order, and give those values too."""
    low, high = (int(numbers.min()), int(numbers.max())) if len(numbers) else (0, 0)
    if high - low > 4 * len(numbers) + 1000 or high >= 2**63:
        used, place = np.unique(numbers, return_inverse=True)
        return place, used
    shifted = np.subtract(numbers, low, dtype=np.intp)
    present = np.zeros(high - low + 1, dtype=bool)
    present[shifted] = True
    used = np.flatnonzero(present)
    if len(used) == len(present):
        return shifted, used + low
    places = np.empty(len(present), dtype=np.intp)
    places[used] = np.arange(len(used))
    return places[shifted], used + low


def require_few(labels: int) -> None:
    """Refuse a scale with too many points to compare each with each."""
    if labels > MOST_ORDERED_LABELS:
        raise LimitError(
            f"There are {labels:,} different labels, and this statistic takes at most "
            f"{MOST_ORDERED_LABELS:,}. Round them, or use alpha at the interval level."
        )


def _distinct(column: Any, name: str) -> tuple[Ints, NDArray[Any]]:
    # A list keeps its objects: NumPy would turn a NaN among strings into the word "nan".
    array = np.asarray(column, dtype=None if hasattr(column, "dtype") else object)
    if array.ndim != 1:
        raise InputError(f"{name} must be one column of values, but has shape {array.shape}.")
    if array.dtype.kind in "biu":
        return renumber(array)
    if array.dtype.kind == "f":
        values = np.unique(array)
        return np.searchsorted(values, array), values
    cells = array.tolist()
    try:
        place = {value: at for at, value in enumerate(dict.fromkeys(cells))}
    except TypeError:
        raise InputError(f"{name} must hold one label in each row, not lists of them.") from None
    codes = np.fromiter(map(place.__getitem__, cells), np.intp, len(cells))
    return codes, np.fromiter(place, object, len(place))


def _missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA has no truth value
        return True
