"""How far the latest audits call for more of them. This reads no database and no clock.

Steering only sets the chance that later items are drawn. So it may act on what proves nothing,
such as a dispute that nobody has ruled on, and every bound that rests on the audits still holds.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from itertools import groupby
from typing import NamedTuple

import msgspec
import numpy as np

from truing.loop.audit_arrays import NEVER, AuditArrays
from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.daily_share import DailyShare
from truing.store.times import DAY

BURST = 4
"""Days at this many times the usual rate, or more, are reported as a burst."""

_USUAL, _RISEN = 0.5, 2.0
"""The two error rates that are set against each other, as multiples of the tolerance."""
_EARLY = 0.2
"""The part of a doubling by which it comes early."""
_ERRORS_A_DAY = 10
"""The most that is added is the audits that would hold so many errors at the tolerance."""
_DAYS_COUNTED = 28
_DAYS_TO_OPEN = 2
"""An audit that nobody has opened by then counts as right, so that a backlog ends a rise."""
_SIGN_LASTS = DAY * 23 // 24
"""Just under a day, so that the next daily check ends it."""
_BETWEEN_SIGNS = 7 * DAY


class DayOfAudits(NamedTuple):
    """The weights of one day's audits of automated items."""

    opened: float
    wrong: float = 0.0
    disputed: float = 0.0
    """Those that still wait for a ruling."""
    unopened: float = 0.0


class Dial(NamedTuple):
    """Turns audits into suspicion, and suspicion into an audit rate, for one scope.

    Suspicion is a cumulative sum of log likelihood ratios, which never falls below 0.

    >>> dial = Dial(max_error=0.05, usual_rate=0.02, automated_a_day=300)
    >>> suspicion = dial.after(0, [DayOfAudits(6, wrong=2)])
    >>> dial.rate(suspicion), dial.rate(dial.after(suspicion, [DayOfAudits(48, wrong=1)]))
    (0.16, 0.02)
    """

    max_error: float
    usual_rate: float
    automated_a_day: float
    slips: float = 0.0
    """The share of right answers that reviewers dispute."""

    @property
    def top_rate(self) -> float:
        """The rate beyond which more audits would settle nothing sooner."""
        return min(1.0, self.usual_rate + _ERRORS_A_DAY / self.max_error / self.automated_a_day)

    def after(self, suspicion: float, days: Iterable[DayOfAudits]) -> float:
        """Give the suspicion after some more days' audits."""
        usual, risen = _USUAL * self.max_error, _RISEN * self.max_error
        per_error = math.log(risen / usual)
        per_dispute = math.log((risen + self.slips) / (usual + self.slips))
        ceiling = math.log(self.top_rate / self.usual_rate) + 1
        for audits, wrong, disputed, _ in days:
            if suspicion or wrong or disputed:
                suspicion += wrong * per_error + disputed * per_dispute - audits * (risen - usual)
                suspicion = min(max(suspicion, 0.0), ceiling)
        return suspicion

    def rate(self, suspicion: float) -> float:
        """Multiply the usual rate by the likelihood ratio, in doublings so that it seldom moves."""
        return min(self.usual_rate * 2.0 ** int(suspicion / math.log(2) + _EARLY), self.top_rate)


class Steering(msgspec.Struct, kw_only=True):
    """What is remembered of one scope, to set its audit rate."""

    days: dict[int, DayOfAudits] = {}
    shares: dict[str, DailyShare] = {}
    """The early signs that are watched, by name."""
    sign: tuple[str, int] | None = None
    """The last of those to bring audits forward, and when."""

    def count(
        self, arrays: AuditArrays, wrong: Bools, disputed: Bools, day: int, today: int
    ) -> None:
        """Take note of all the audits of automated items from `day` on."""
        kinds = (arrays.opened, wrong, disputed, ~arrays.opened)
        sums = np.transpose(
            [np.bincount(arrays.time // DAY - day, arrays.weight * k) for k in kinds]
        )
        days = {each: audits for each, audits in self.days.items() if each < day}
        days |= {day + at: DayOfAudits(*row) for at, row in enumerate(sums.tolist()) if any(row)}
        self.days = {each: days[each] for each in days if each > today - _DAYS_COUNTED}

    def note_share(self, name: str, hits: int, items: int, now: int) -> None:
        """Take in a day of an early sign: any share that would rise if errors did.

        Call it once a day. A rise over the share's own past brings a day's worth of audits
        forward, at most once a week, with `name` as the cause. They then steer as any others do.
        """
        risen = self.shares.setdefault(name, DailyShare()).observe(hits, items)
        if risen and (self.sign is None or now >= self.sign[1] + _BETWEEN_SIGNS):
            self.sign = name, now

    def forget_share(self, name: str) -> None:
        """Learn an early sign's baseline afresh, because it now counts other items."""
        self.shares.pop(name, None)

    def wanted(self, dial: Dial, now: int) -> tuple[float, list[str]]:
        """Give the audit rate that is called for, and the causes of any rise."""
        waited = now // DAY - _DAYS_TO_OPEN
        days = (
            each._replace(opened=each.opened + each.unopened)
            if each.unopened and day <= waited
            else each
            for day, each in self.days.items()
        )
        rate = dial.rate(dial.after(0, days))
        causes = ["disputes"] if rate > dial.usual_rate else []
        if self.sign and now < self.sign[1] + _SIGN_LASTS:
            return dial.top_rate, [*causes, self.sign[0]]
        return rate, causes


class Rise(NamedTuple):
    """Days on which steering had an audit rate in force, in place of a lower one."""

    rate: float
    unsteered: float
    first_day: int
    last_day: int = NEVER // DAY


def rises_after(
    rises: Iterable[Rise], in_force: Collection[tuple[float, float]], today: int, keep_from: int
) -> list[Rise]:
    """Update a log of rises, given each steered rate `in_force` with its unsteered one."""
    logged = [
        rise._replace(last_day=today)
        if rise.last_day > today and rise[:2] not in in_force
        else rise
        for rise in rises
        if rise.last_day >= keep_from
    ]
    going_on = {rise[:2] for rise in logged if rise.last_day > today}
    return logged + [Rise(*rates, today) for rates in sorted({*in_force} - going_on)]


def extra_audits(rises: Iterable[Rise], ids: Ints, time: Ints, base_rate: Floats) -> Bools:
    """Mark audits as if at random, so that the rest are as many as no steering would have drawn.

    A burst falls on the days after bad ones. Where errors come and go, those are good days, and
    all its audits would flatter the model. The audits are in order of `time`.
    """
    kept = np.ones(len(ids))
    earliest = int(time[0]) // DAY if len(time) else NEVER
    for rise in rises:
        if rise.last_day >= earliest:
            rows = slice(*time.searchsorted([rise.first_day * DAY, (rise.last_day + 1) * DAY]))
            kept[rows][base_rate[rows] == rise.rate] = rise.unsteered / rise.rate
    return np.asarray(ids * math.sqrt(2) % 1 >= kept)


def count_bursts(raised: Iterable[bool]) -> int:
    """Count the runs of days that are marked as having `BURST` times the usual rate."""
    return sum(is_raised for is_raised, _ in groupby(raised))


def slip_share(disputed: int, audits: int) -> float:
    """Estimate how often reviewers dispute a right answer. With few audits it is about 5%."""
    return (disputed + 1) / (audits + 20)
