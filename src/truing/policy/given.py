"""Checks on a single value that a caller gives, whichever door it comes through."""

import math
from enum import Enum
from typing import Any

import numpy as np

from truing.errors import InputError, LimitError

MAX_NAME = 256
"""Characters in an item's id, a model's name, or a cohort's name or value."""
MAX_VALUE = 10_000
"""Characters in an answer, or in a reason."""


def is_missing(value: Any) -> bool:
    """Say whether a value is None, NaN, or what pandas puts in a gap."""
    if value is None or isinstance(value, float | np.floating):
        return value is None or math.isnan(value)
    return type(value).__name__ in ("NAType", "NaTType")


def one_value(value: Any, what: str) -> Any:
    """Give a value back, or None if it is missing. A collection must not pass for its text."""
    if value is None or type(value) is str:
        return value
    if isinstance(value, Enum):
        return value.value
    if hasattr(value, "__len__") and not isinstance(value, str) and getattr(value, "ndim", True):
        raise InputError(f"{what} must be one word or number, not {type(value).__name__}.")
    return None if is_missing(value) else value


def checked_text(text: str, what: str, limit: int = MAX_NAME) -> str:
    """Give text back if both databases can hold it."""
    if not isinstance(text, str):
        raise InputError(f"{what} must be text, not {type(text).__name__}.")
    if len(text) > limit:
        raise LimitError(f"{what} has {len(text):,} characters, and the limit is {limit:,}.")
    if not text.isprintable() and any(c == "\0" or "\ud800" <= c <= "\udfff" for c in text):
        raise InputError(f"{what} holds a NUL or half a surrogate pair, which is not text.")
    return text
