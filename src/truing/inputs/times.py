"""Columns of dates and times."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import NoReturn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truing.errors import InputError
from truing.inputs.cells import NO_VALUE, as_text
from truing.policy.values import date_readings, read_dates

Fail = Callable[[int, str], NoReturn]

_NOT_A_TIME = "must be a date or time, such as 2024-03-31 or 2024-03-31T14:05:00Z"
_PARTS = (
    r"(?i)^(?<day>.+?)(?:[T ,]+(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?<half>[ap]m)?\s*(?:Z|UTC|GMT)?\s*(?:(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?)?$"
)


def read_times(cells: pl.Series, locale: str | None, fail: Fail) -> NDArray[np.datetime64]:
    """Give microseconds in UTC. The order of day and month is the same for the whole column."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.to_numpy().astype("datetime64[us]")
    if (plain := _from_plain_iso(cells)) is not None:
        return plain.to_numpy()
    text = as_text(cells)
    text = pl.select(pl.when(~text.str.to_lowercase().is_in(NO_VALUE)).then(text)).to_series()
    if (numbers := text.cast(pl.Float64, strict=False)).null_count() == text.null_count():
        times = _from_numbers(numbers)
    else:
        times = _from_iso(text)
        if times.null_count() > text.null_count():
            times = _from_parts(text, locale, fail)
    if (unread := times.is_null() & text.is_not_null()).any():
        fail(unread.arg_true()[0], _NOT_A_TIME)
    return times.to_numpy().astype("datetime64[us]")


def holds_times(cells: pl.Series) -> bool:
    """Say whether any of a column's first values is a time, as no latency or bare hour is."""

    def fail(at: int, problem: str) -> NoReturn:
        raise InputError(problem)

    some = cells.drop_nulls().head(20)
    if (numbers := as_text(some).cast(pl.Float64, strict=False)).null_count() == 0:
        return bool(_from_numbers(numbers).count())
    for at in range(len(some)):
        with suppress(InputError):
            if not np.isnat(read_times(some[at : at + 1], "en_GB", fail)[0]):
                return True
    return False


def _from_numbers(numbers: pl.Series) -> pl.Series:
    """Read years, 20240331, a spreadsheet's day numbers or Unix times: whichever all are."""

    def between(low: float, high: float) -> bool:
        return numbers.is_between(low, high).all()

    whole = as_text(numbers)
    for low, high, rest in ((1900, 2200, "0101"), (190001, 220012, "01"), (19e6, 22.1e6, "")):
        if between(low, high):
            return (whole + rest).str.to_date("%Y%m%d", strict=False)
    if between(25569, 73051):
        return (((numbers - 25569) * 86400).round() * 1e6).cast(pl.Int64).cast(pl.Datetime("us"))
    for per_second in (1, 1e3, 1e6, 1e9):
        if between(3e8 * per_second, 7e9 * per_second):
            return (numbers * (1e6 / per_second)).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return pl.Series([None], dtype=pl.Date).new_from_index(0, len(numbers))


def _from_plain_iso(cells: pl.Series) -> pl.Series | None:
    """Read whole days or seconds in UTC, if every cell is so written. It is ten times as quick."""
    first = cells[0] if len(cells) and cells.dtype == pl.String else None
    shape = re.fullmatch(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(Z?))?", first or "")
    if not shape or not (cells.str.len_bytes() == len(shape[0])).all():
        return None
    pattern = "%Y-%m-%d" + (f"{shape[1]}%H:%M:%S{shape[2]}" if shape[1] else "")
    times = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    return times if times.null_count() == cells.null_count() else None


def _from_iso(text: pl.Series) -> pl.Series:
    """Read ISO 8601 quickly, where every cell is written like the first."""
    first = text.drop_nulls()[0]
    shape = re.fullmatch(
        r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[+-][\d:]+)?)?", first
    )
    if not shape or not text.str.contains(r"^\d{4}-").all():
        return text.clear(len(text))
    pattern = (
        "%Y-%m-%d" + (f"{shape[1]}%H:%M:%S%.f" if shape[1] else "") + ("%#z" if shape[2] else "")
    )
    return text.str.to_datetime(pattern, time_unit="us", strict=False)


def _from_parts(text: pl.Series, locale: str | None, fail: Fail) -> pl.Series:
    parts = text.str.extract_groups(_PARTS).struct.unnest()
    days = _days(parts["day"], locale, fail)

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * (half == "pm"))
    )
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    zone = sign * (number("hours") * 60 + number("minutes"))
    seconds = (hour * 60 + number("minute") - zone) * 60 + number("second")
    valid = (number("hour") <= 24) & (number("minute") < 60) & (number("second") < 61)
    day = pl.col("day").replace_strict(days, default=None, return_dtype=pl.Date)
    time = day.cast(pl.Datetime("us")) + pl.duration(
        microseconds=(seconds * 1e6).round().cast(pl.Int64)
    )
    return parts.select(pl.when(valid).then(time)).to_series()


def _days(written: pl.Series, locale: str | None, fail: Fail) -> dict[str, date]:
    """Read each distinct day. One like 13/02/2024 settles the order for those like 01/02/2024."""

    def refuse(day: str, problem: str) -> NoReturn:
        fail((written == day).arg_true()[0], problem)

    readings = {}
    for day in written.drop_nulls().unique(maintain_order=True):
        whole = f"{day}-01" if re.fullmatch(r"\d{4}-\d\d", day) else day
        readings[day] = date_readings(whole, locale)
        if not readings[day]:
            refuse(day, _NOT_A_TIME)
    numeric = [found for day, found in readings.items() if not re.search(r"[^\W\d]|^\d{4}", day)]
    orders = {"dmy", "mdy", "ymd"}.intersection(*numeric)
    days = {}
    for day, found in readings.items():
        possible = {found[order] for order in orders & found.keys()} or set(found.values())
        if len(possible) > 1:
            possible = set(read_dates(day, locale))
        if len(possible) > 1:
            refuse(
                day,
                "day and month could be either way round. Give a locale, such as --locale en_GB",
            )
        days[day] = possible.pop()
    return days
