"""The detector's state, kept by day so that a late label replays only the days since its draw."""

from __future__ import annotations

from typing import NamedTuple

import msgspec
import numpy as np

from truing.loop.audit_arrays import AuditArrays
from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.clusters import related
from truing.stats.detector import BREACH, DAILY_STAKE, WARNING, error_factors, scan
from truing.store.times import DAY

DAYS_KEPT = 60
_OLDER_EVERY = 30
"""Of the days before those, the stakes of one in this many are kept."""
WARNING_LASTS = 14 * DAY


class Crossing(NamedTuple):
    """The evidence reached the level of a breach."""

    at: int
    """When the audit that took it there was drawn."""
    onset: int
    """The start of the earliest day on which the rise may well have begun."""
    evidence: float


class DetectorState(msgspec.Struct, kw_only=True):
    """The evidence that a loss has risen, from audits drawn from `start` on."""

    start: int
    after_id: int = 0
    first_day: int = 0
    stakes: list[list[float]] = []
    """What `stats.detector.scan` had staked by the end of `first_day`, and of each day since."""
    older: dict[int, list[float]] = {}
    """The same for a few earlier days, from which a very late label is replayed."""
    warned_until: int = 0

    @property
    def first_whole_day(self) -> int:
        """The first day of the summaries that holds nothing from before a restart."""
        return self.start // DAY + bool(self.after_id)

    @property
    def evidence(self) -> float:
        """The evidence now. It is a warning from `WARNING`, and a breach from `BREACH`."""
        return float(np.mean(self.stakes[-1])) if self.stakes else 0.0

    def resume_day(self, changed_from: int) -> int:
        """Return the day from which to replay, if audits drawn from `changed_from` on differ."""
        earlier = [day for day in self._resumable_days() if day <= changed_from // DAY]
        return max(earlier, default=self.start // DAY)

    def _resumable_days(self) -> list[int]:
        """List the days for whose dawn the stakes are known."""
        kept = range(self.first_day + 1, self.first_day + len(self.stakes))
        return [self.start // DAY, *(day + 1 for day in self.older), *kept]

    def follow(self, arrays: AuditArrays, factors: Floats, day: int, now: int) -> Crossing | None:
        """Replay to `now`, given every watched audit from `day` on: a `resume_day`, or earlier."""
        day = min(each for each in self._resumable_days() if each >= day)
        fresh = (arrays.time >= max(self.start, day * DAY)) & (arrays.id > self.after_id)
        time = arrays.time[fresh]
        if not self.stakes or day <= self.first_day:
            self.first_day = day
        kept = self.stakes[: day - self.first_day]
        last = max(day, now // DAY, int(time.max(initial=0)) // DAY)
        before = kept[-1] if kept else self.older.get(day - 1)
        path = scan(
            factors[fresh], time // DAY - day, last - day + 1, np.array(before) if before else None
        )
        self.stakes = kept + path.stakes.tolist()

        crossing = None
        if len(warned := np.flatnonzero(path.evidence >= WARNING)):
            self.warned_until = max(self.warned_until, int(time[warned[-1]]) + WARNING_LASTS)
            if len(crossed := np.flatnonzero(path.evidence >= BREACH)):
                at = int(time[crossed[0]])
                crossing = Crossing(at, self.onset(at // DAY), float(path.evidence[crossed[0]]))
        if (surplus := len(self.stakes) - DAYS_KEPT) > 0:
            dropped = enumerate(self.stakes[:surplus], self.first_day)
            self.older |= {each: stakes for each, stakes in dropped if not each % _OLDER_EVERY}
            self.first_day, self.stakes = self.first_day + surplus, self.stakes[surplus:]
        return crossing

    def onset(self, day: int | None = None) -> int:
        """Say when the rise that peaks on `day` may have begun; by default, the latest warning's.

        That is the first day whose stake has grown at least a twentieth as much as the best one.
        """
        day = max(
            self.first_day, (self.warned_until - WARNING_LASTS) // DAY if day is None else day
        )
        stakes = np.array(self.stakes[: day - self.first_day + 1])
        stakes = np.maximum(stakes[:, stakes[-1].argmax()], 1e-300)
        daily = np.log(stakes[1:] / (stakes[:-1] + DAILY_STAKE))
        if self.first_day == self.start // DAY:
            daily = np.append(np.log(stakes[0] / DAILY_STAKE), daily)
        growth = np.cumsum(daily[::-1])[::-1] if len(daily) else np.zeros(1)
        likely = int(np.argmax(growth >= growth.max() - np.log(20)))
        return max(self.start, (day - len(growth) + 1 + likely) * DAY)


def daily_factors(
    arrays: AuditArrays, wrong: Bools, max_error: float, cluster: Ints | None
) -> Floats:
    """Give the audits' factors. Those of one cluster and one day make one bet together."""
    if cluster is None:
        return error_factors(wrong, arrays.weight, max_error)
    factors = []
    for rows in np.split(np.arange(len(wrong)), np.flatnonzero(np.diff(arrays.time // DAY)) + 1):
        codes = related(cluster, rows)
        # Bets suit unrelated audits as they are, and wholly alike ones once divided by the size of
        # a cluster. Either is valid, and the root lies between.
        size = 1 if codes is None else len(rows) / (codes.max() + 1)
        factors.append(
            error_factors(wrong[rows], arrays.weight[rows] / size**0.5, max_error, codes)
        )
    return np.concatenate(factors)
