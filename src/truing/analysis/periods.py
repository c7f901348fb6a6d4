"""Cutting a table into periods and cohorts, in a way that agrees from batch to batch."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from truing.errors import InputError, LimitError, did_you_mean
from truing.inputs.scored import Scored
from truing.policy.scores import Coded
from truing.policy.values import natural_key, text_key
from truing.stats.agreement.codes import renumber
from truing.stats.arrays import Ints
from truing.stats.counting.sums import Adder

MOST_GROUPS = 200_000
UNITS = ("hour", "day", "week", "month", "quarter", "year")

Key = tuple[str, ...]
"""A group's period and cohort values. A missing one is empty."""


def parse_period(period: str | int) -> str | int:
    """Read one of `UNITS`, or a number of consecutive rows.

    >>> parse_period("Week"), parse_period("5,000")
    ('week', 5000)
    """
    text = re.sub(r"[,_ ]|rows$", "", str(period).lower())
    if text.isdecimal() and 0 < int(text[:16]) < 10**15:
        return int(text)
    if text not in UNITS:
        raise InputError(
            f"The period is {period!r}, but must be a unit of time or a number of rows. "
            f"{did_you_mean(text, UNITS)}"
        )
    return text


@dataclass(frozen=True)
class Grouping:
    """Groups of rows: by period if there is one, and then by each of some columns."""

    period: str | int | None = None
    by: tuple[str, ...] = ()
    rows: int = field(default=0, compare=False)
    """The rows of the whole table, at which the last run of rows ends."""

    @classmethod
    def of(cls, period: str | int | None, by: str | Sequence[str]) -> Grouping:
        """Read the options of a public function."""
        columns = tuple(dict.fromkeys([by] if isinstance(by, str) else by))
        return cls(None if period is None else parse_period(period), columns)

    def groups(self, scored: Scored) -> tuple[Adder, list[Key]]:
        """Give each row's group, and the key of each group that has rows."""
        columns = [scored.cohorts[name] for name in self.by]
        if self.period is not None:
            columns.insert(0, self._periods(scored, self.period))
        adder, keys = Adder.whole(len(scored)), list[Key]([()])
        for column in columns:
            names = ["", *column.names]
            group, used = renumber(adder.group * len(names) + (column.codes + 1))
            require_few_groups(len(used))
            keys = [(*keys[at // len(names)], names[at % len(names)]) for at in used.tolist()]
            adder = Adder(group, len(keys))
        return adder, keys

    def _periods(self, scored: Scored, period: str | int) -> Coded:
        if isinstance(period, str):
            return periods(scored, period)
        codes, used = renumber((np.arange(len(scored)) + scored.start) // period)
        require_few_groups(len(used))
        starts = (used * period).tolist()
        return Coded(codes, [f"{at + 1:,}–{min(at + period, self.rows):,}" for at in starts])


def periods(scored: Scored, period: str) -> Coded:
    """Name each row's period. Times are in UTC, and a week is named by its Monday."""
    if scored.time is None:
        raise InputError(
            f"{scored.source} has no time column, so it cannot be cut by {period}. Name the column "
            "with --time, or give the period as a number of rows."
        )
    step = 3_600_000_000 * (1 if period == "hour" else 24)
    dated = ~np.isnat(scored.time)
    ticks = scored.time.astype("M8[us]", copy=False).view(np.int64)
    codes = np.full(len(scored), -1)
    rows = slice(None) if dated.all() else dated
    place, used = renumber(ticks[rows] // step)
    require_few_groups(len(used))
    names, which = np.unique(_period_names(used, period), return_inverse=True)
    codes[rows] = which[place]
    return Coded(codes, names.tolist())


def _period_names(steps: Ints, unit: str) -> Any:
    if unit == "hour":
        return [f"{hour:.10} {hour[11:]}:00" for hour in steps.astype("M8[h]").astype(str)]
    # Day 0, 1 January 1970, was a Thursday.
    days = (steps - (steps + 3) % 7 if unit == "week" else steps).astype("M8[D]")
    if unit == "quarter":
        months = days.astype("M8[M]").astype(str)
        return [f"{month[:-3]}-Q{(int(month[-2:]) + 2) // 3}" for month in months]
    return days.astype({"month": "M8[M]", "year": "M8[Y]"}.get(unit, "M8[D]")).astype(str)


def require_few_groups(groups: int) -> None:
    """Refuse a split with more groups than anyone could read."""
    if groups > MOST_GROUPS:
        raise LimitError(
            f"That split makes over {MOST_GROUPS:,} groups, the most that are reported. Use a "
            "longer period or fewer columns, or filter with --where."
        )


class Register:
    """Gives the groups of many batches one numbering, case and spacing aside."""

    def __init__(self) -> None:
        self.keys: list[Key] = []
        self._numbers: dict[Key, int] = {}

    def __len__(self) -> int:
        return len(self.keys)

    def number(self, keys: Sequence[Key]) -> Ints:
        """Give each key's number, adding those that are new."""
        return np.array(
            [self._numbers[key] if key in self._numbers else self._add(key) for key in keys],
            dtype=np.intp,
        )

    def _add(self, key: Key) -> int:
        number = self._numbers.setdefault(tuple(map(text_key, key)), len(self.keys))
        if number == len(self.keys):
            self.keys.append(key)
            require_few_groups(len(self.keys))
        self._numbers[key] = number
        return number

    def order(self) -> list[int]:
        """Give the numbers in reading order: 9 before 10, and missing values last."""
        return sorted(range(len(self)), key=lambda at: [*map(natural_key, self.keys[at])])
