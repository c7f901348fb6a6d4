"""Times as the tables hold them: whole microseconds since 1970, in UTC."""

import re
from datetime import UTC, date, datetime, timedelta
from functools import cache, lru_cache

from truing.errors import InputError

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
WEEK = 7 * DAY

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)


def to_time(moment: datetime) -> int:
    """Give the stored form of an aware datetime."""
    try:
        return (moment - _EPOCH) // _TICK
    except TypeError:
        raise InputError(
            f"{moment!r} is not a datetime with a time zone. Use one such as datetime.now(UTC)."
        ) from None


@lru_cache(maxsize=16)  # the decisions of a group share their time
def to_datetime(time: int) -> datetime:
    """Give a stored time as a datetime in UTC."""
    return _EPOCH + _TICK * time


@cache
def to_date(day: int) -> date:
    """Give the date of a day that is counted from 1970."""
    return to_datetime(day * DAY).date()


def first_of_month(day: int) -> int:
    """Give the number of the day on which a day's month began."""
    return day - to_datetime(day * DAY).day + 1


def next_month(start: datetime) -> datetime:
    """Give the start of the month after the one that begins at `start`."""
    return (start + timedelta(days=31)).replace(day=1)


def month_bounds(month: str, now: int) -> tuple[int, int]:
    """Give the start of a calendar month that has begun, and the first moment after it."""
    if not (found := re.fullmatch(r"(2[0-9]{3})[-/](0?[1-9]|1[0-2])", str(month).strip())):
        raise InputError(f"{str(month)[:40]!r} is not a month. Write it as 2027-01.")
    start = datetime(int(found[1]), int(found[2]), 1, tzinfo=UTC)
    if to_time(start) > now:
        raise InputError(f"{start:%Y-%m} has not begun, so there is no evidence for it yet.")
    return to_time(start), to_time(next_month(start))
