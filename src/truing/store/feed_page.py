"""A page of the feed. A remote client imports this, so it needs no numerical library."""

from datetime import datetime
from numbers import Integral

import msgspec

from truing.errors import InputError
from truing.result import Result

MAX_PAGE = 10_000


class Resolution(msgspec.Struct, Result, frozen=True, kw_only=True):
    """An entry in the feed: an answer that now stands."""

    cursor: int
    question: str
    item: str
    answer: str | None
    """None if the item was ruled ambiguous, or cancelled or erased before anyone answered."""
    standard: str | None = None
    """An amount as ``1234.50``, or a date as ``2026-04-03``. None if the answer is neither."""
    source: str
    overturned: bool
    """Whether it replaces an answer that stood, such as an automated one."""
    item_settled: bool
    """Whether every question decided for this item so far now has its answer."""
    time: datetime


class Feed(msgspec.Struct, Result, frozen=True, kw_only=True):
    """A page of the feed. Pass `cursor` as `after` to get the next."""

    resolutions: list[Resolution]
    cursor: int


def check_page(after: object, limit: object) -> None:
    """Raise unless a caller's cursor and limit could name a page."""
    is_cursor = isinstance(after, Integral) and 0 <= int(after) < 2**63
    if not (is_cursor and isinstance(limit, Integral) and 1 <= int(limit) <= MAX_PAGE):
        raise InputError(
            f"after must be 0 or a cursor from the feed, and limit from 1 to {MAX_PAGE:,}."
        )
