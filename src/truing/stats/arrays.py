"""Checking the arrays, lists and Series that callers hand to the statistics."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from truing.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

ROUNDING = 1e-4
"""How far past 0 or 1 a probability may lie and still be taken for rounding."""
HEAVIEST = 1e50
"""The limit on a weight and on its reciprocal, within which sums of their powers stay finite."""
WEIGHTS = "finite and 0 or more (from 1e-50 to 1e50, unless it is 0)"


def as_floats(values: ArrayLike, name: str, *, like: Floats | None = None) -> Floats:
    """Give one column of float64, as long as `like`. Missing values become NaN."""
    array = _as_column(values, name, like)
    return _as_decimals(array) if _is_float32(getattr(values, "dtype", None)) else array


def _is_float32(dtype: object) -> bool:
    if isinstance(dtype, np.dtype):  # whose name is slow to get
        return dtype == np.float32
    return str(dtype).lower() == "float32"


def _as_column(values: ArrayLike, name: str, like: Floats | None) -> Floats:
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.where(np.ma.getmaskarray(values), np.nan, values.data)
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers or booleans, with NaN if missing.") from None
    if array.ndim != 1:
        raise InputError(f"{name} must be one column of values, but has shape {array.shape}.")
    if like is not None and len(array) != len(like):
        raise InputError(f"{name} has {len(array):,} values for {len(like):,} items.")
    return array


def _as_decimals(widened: Floats) -> Floats:
    """Mend what was float32, so that a rounded score such as 0.95 ties with the same in float64."""
    rounded = widened.round(6)
    return np.where(rounded.astype(np.float32) == widened, rounded, widened)


def whole_number(value: object, name: str, least: int, most: int = 2**53) -> int:
    """Check a count or a seed."""
    if not (isinstance(value, Real) and least <= float(value) <= most and float(value) % 1 == 0):
        span = f"from {least} to {most}" if most < 2**53 else f"of {least} or more, under 2⁵³"
        raise InputError(f"{name} is {value!r}, but must be a whole number {span}.")
    return int(float(value))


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
    array = _as_column(values, name, like)
    refuse((array != 0) & (array != 1) & ~np.isnan(array), array, name, "1, 0 or NaN (unlabelled)")
    return array


def as_weights(values: ArrayLike | None, *, needed: Bools) -> Floats | None:
    """Give relative sampling weights. Only the rows that are not `needed` may lack one."""
    if values is None:
        return None
    array = as_floats(values, "weights")
    if len(array) != len(needed):
        raise InputError(f"weights has {len(array):,} values for {len(needed):,} items.")
    refuse(bad_weights(array) | (needed & np.isnan(array)), array, "weights", WEIGHTS)
    return array


def bad_weights(weights: Floats) -> Bools:
    """Mark the weights that are not as `WEIGHTS` says."""
    return np.asarray((weights > HEAVIEST) | ((weights < 1 / HEAVIEST) & (weights != 0)))


def edges_reached(edges: Collection[float], score: Floats) -> Ints:
    """Count the edges at or under each score. For a few edges this is far faster than a search."""
    reached = np.zeros(len(score), dtype=np.min_scalar_type(len(edges)))
    for edge in edges:
        reached += score >= edge
    return reached


def complement(probability: Any) -> Any:
    """Give 1 - p without its binary noise, so that a no at 0.07 ties with a yes at 0.93."""
    return np.rint((1 - probability) * 1e15) / 1e15
