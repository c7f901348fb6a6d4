"""Checking the arrays, lists and Series that callers hand to the statistics."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from truing.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

ROUNDING = 1e-4
"""How far past 0 or 1 a probability may lie and still be taken for rounding."""


def as_floats(values: ArrayLike, name: str, *, like: Floats | None = None) -> Floats:
    """Give one column of float64, as long as `like`. Missing values become NaN."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers or booleans, with NaN if missing.") from None
    if array.ndim != 1:
        raise InputError(f"{name} must be one column of values, but has shape {array.shape}.")
    if like is not None and len(array) != len(like):
        raise InputError(f"{name} has {len(array):,} values for {len(like):,} items.")
    return array


def refuse(bad: Bools, array: Floats, name: str, expected: str) -> None:
    """Raise for the first value marked `bad`, naming its position."""
    if bad.any():
        at = int(bad.argmax())
        raise InputError(f"{name}[{at}] is {array[at]:g} (row {at + 1}), but must be {expected}.")


def as_probabilities(values: ArrayLike, name: str, *, like: Floats | None = None) -> Floats:
    """Give probabilities with rounding clipped away. NaN, a refusal, is kept."""
    array = as_floats(values, name, like=like)
    if len(array) and (np.fmin.reduce(array) < 0 or np.fmax.reduce(array) > 1):
        refuse((array < -ROUNDING) | (array > 1 + ROUNDING), array, name, "from 0 to 1")
        return np.clip(array, 0, 1)
    return array


def as_outcomes(values: ArrayLike, name: str, *, like: Floats | None = None) -> Floats:
    """Give outcomes as 1, 0 or NaN for unlabelled."""
    array = as_floats(values, name, like=like)
    refuse((array != 0) & (array != 1) & ~np.isnan(array), array, name, "1, 0 or NaN (unlabelled)")
    return array


def as_weights(values: ArrayLike | None, *, needed: Bools) -> Floats | None:
    """Give relative sampling weights. Only the rows that are not `needed` may lack one."""
    if values is None:
        return None
    array = as_floats(values, "weights")
    if len(array) != len(needed):
        raise InputError(f"weights has {len(array):,} values for {len(needed):,} items.")
    bad = (array < 0) | np.isinf(array) | (needed & np.isnan(array))
    refuse(bad, array, "weights", "a finite number, 0 or more")
    return array
