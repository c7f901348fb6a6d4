"""The dates that a caller declares: when an import's items occurred, and when training ended."""

from __future__ import annotations

from datetime import UTC, date, datetime

from truing.errors import InputError
from truing.store.times import DAY, to_datetime, to_time

DateLike = date | str
"""A date, a datetime, or either as ISO 8601 text. Without a time zone it is taken as UTC."""


def read_span(given: DateLike, name: str, now: int) -> tuple[int, int]:
    """Return the first and last moment of a day or time, up to `now`. It must have begun.

    >>> read_span("1970-01-02", "from_date", 5 * DAY) == (DAY, 2 * DAY - 1)
    True
    """
    try:
        text = given.isoformat() if isinstance(given, date) else given.strip()
        moment = datetime.fromisoformat(text)
    except (ValueError, AttributeError):
        raise InputError(
            f"{name} is {str(given)[:40]!r}, which is not a date. Write it as 2027-01-31."
        ) from None
    first = to_time(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    if first > now:
        raise InputError(f"{name} is {text}, but {not_yet(now)}.")
    is_whole_day = len(text) <= len("2027-01-31")
    return first, min(first + DAY - 1, now) if is_whole_day else first


def read_period(
    from_date: DateLike | None, to_date: DateLike | None, now: int
) -> tuple[int, int] | None:
    """Return the first and last moment at which some items occurred, or None if that is unsaid."""
    if from_date is None and to_date is None:
        return None
    if from_date is None or to_date is None:
        raise InputError("Say when the items occurred with both --from and --to, or with neither.")
    first, last = read_span(from_date, "--from", now)[0], read_span(to_date, "--to", now)[1]
    if first > last:
        raise InputError(f"--from ({from_date}) is after --to ({to_date}). Swap them.")
    return first, last


def read_complete_to(covers: str | None, complete_to: DateLike | None, now: int) -> int | None:
    """Return the last moment for which outcomes are declared complete, if they are."""
    if covers is None and complete_to is not None:
        raise InputError(
            "Outcomes are complete for one answer and up to one date. Give both --covers and "
            "--complete-to."
        )
    return None if complete_to is None else read_span(complete_to, "--complete-to", now)[1]


def not_yet(now: int) -> str:
    """Give the reason for refusing a time after `now`."""
    return f"that is in the future: it is now {to_datetime(now):%Y-%m-%d %H:%M} UTC"
