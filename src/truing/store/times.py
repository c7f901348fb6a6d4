"""Times as the tables hold them: whole microseconds since 1970, in UTC."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache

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
