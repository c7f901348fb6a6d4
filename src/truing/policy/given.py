"""Checks on a single value that a caller gives, whichever door it comes through."""

import math
from collections.abc import Mapping
from enum import Enum
from typing import Any

import msgspec

from truing.errors import InputError, LimitError
from truing.policy.values import without_zero_decimal

MAX_NAME = 256
"""Characters in an item's id, a model's name, or a cohort's name or value."""
MAX_VALUE = 10_000
"""Characters in an answer, or in a reason."""
MAX_SIGNALS = 30
MAX_AMOUNT = 1e18
_SHORT_FLOATS = ("float16", "float32")
_NUMPY_FLOATS = frozenset((*_SHORT_FLOATS, "longdouble"))


def is_float(value: Any) -> bool:
    """Say whether a value is a float, Python's or NumPy's, without importing NumPy."""
    return isinstance(value, float) or type(value).__name__ in _NUMPY_FLOATS


def is_missing(value: Any) -> bool:
    """Say whether a value is None, NaN, or what pandas puts in a gap."""
    if value is None or is_float(value):
        return value is None or math.isnan(value)
    return type(value).__name__ in ("NAType", "NaTType")


def is_collection(value: Any) -> bool:
    """Say whether a value holds others, as a list, a set, a dictionary or an array does."""
    sized = hasattr(value, "__len__") and not isinstance(value, str)
    return sized and bool(getattr(value, "ndim", True))


def _json_value(value: Any) -> Any:
    if is_missing(value):
        return None
    if is_float(value):
        return float(str(value))
    if is_collection(value):
        return dict(value) if isinstance(value, Mapping) else list(value)
    return value.item() if hasattr(value, "item") else str(value)


_encode = msgspec.json.Encoder(enc_hook=_json_value, decimal_format="number").encode


def json_text(collection: Any) -> str:
    """Write a collection as JSON, with whatever NumPy or pandas has put in it."""
    try:
        return _encode(collection).decode()
    except (TypeError, UnicodeError, RecursionError) as error:
        raise InputError(f"A value cannot be written as JSON: {error}.") from None


def one_value(value: Any, what: str) -> Any:
    """Give a value back, or None if it is missing. A collection must not pass for its text."""
    if value is None or type(value) is str:
        return value
    if isinstance(value, Enum):
        return value.value
    if is_collection(value):
        raise InputError(f"{what} must be one word or number, not {type(value).__name__}.")
    return None if is_missing(value) else value


def cohort_text(value: object) -> str:
    """Give a cohort's value as a table would hold it. Empty means that there is none."""
    if (value := one_value(value, "A cohort's value")) is None:
        return ""
    # A data frame makes floats of whole numbers that have a gap among them.
    whole = is_float(value)
    return without_zero_decimal(str(value)) if whole else str(value).strip()


def checked_text(text: str, what: str, limit: int = MAX_NAME) -> str:
    """Give text back if both databases can hold it."""
    if not isinstance(text, str):
        raise InputError(f"{what} must be text, not {type(text).__name__}.")
    if len(text) > limit:
        raise LimitError(f"{what} has {len(text):,} characters, and the limit is {limit:,}.")
    if not text.isprintable() and any(c == "\0" or "\ud800" <= c <= "\udfff" for c in text):
        raise InputError(f"{what} holds a NUL or half a surrogate pair, which is not text.")
    return text


def read_number(value: Any, name: str) -> float:
    """Return a value as a finite number, or NaN if it is missing."""
    if type(value) is float:
        number = value
    elif is_missing(value):
        return math.nan
    else:
        try:
            # A float32 0.95 means 0.95, as it does in a file, and not 0.949999988.
            number = float(str(value) if type(value).__name__ in _SHORT_FLOATS else value)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{name} must be a number, not {str(value)[:40]!r}.") from None
    if math.isinf(number):
        raise InputError(f"{name} is {number}, but must be finite.")
    return number


def read_amount(amount: Any) -> float | None:
    """Return an item's amount as a number, or None if it has none."""
    if amount is None:
        return None
    number = read_number(amount, "amount")
    if abs(number) > MAX_AMOUNT:
        raise InputError(f"amount is {number:g}, which is too large to be money.")
    return None if math.isnan(number) else number
