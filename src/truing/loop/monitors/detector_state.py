"""The detector's state, kept by day so that a late label replays only the days since its draw."""

from __future__ import annotations

from typing import NamedTuple

import msgspec
import numpy as np

from truing.loop.audit_arrays import AuditArrays
from truing.stats.arrays import Floats
from truing.stats.detector import BREACH, DAILY_STAKE, WARNING, scan
from truing.store.times import DAY

DAYS_KEPT = 60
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
    warned_until: int = 0

    @property
    def evidence(self) -> float:
        """The evidence now. It is a warning from 1, and a breach from 20."""
        return float(np.mean(self.stakes[-1])) if self.stakes else 0.0

    def resume_day(self, changed_from: int) -> int:
        """Return the day from which to replay, if audits drawn from `changed_from` on differ."""
        if not self.stakes:
            return self.start // DAY
        earliest = self.first_day
        if earliest > self.start // DAY:  # older days were dropped, so this one cannot be replayed
            earliest += 1
        return min(max(changed_from // DAY, earliest), self.first_day + len(self.stakes) - 1)

    def follow(self, arrays: AuditArrays, factors: Floats, day: int, now: int) -> Crossing | None:
        """Replay from `day` to `now`. `arrays` holds every audit that is watched since then."""
        fresh = (arrays.time >= max(self.start, day * DAY)) & (arrays.id > self.after_id)
        time = arrays.time[fresh]
        if not self.stakes:
            self.first_day = day
        kept = self.stakes[: day - self.first_day]
        last = max(day, now // DAY, int(time.max(initial=0)) // DAY)
        before = np.array(kept[-1]) if kept else None
        path = scan(factors[fresh], time // DAY - day, last - day + 1, before)
        self.stakes = kept + path.stakes.tolist()

        crossing = None
        if len(warned := np.flatnonzero(path.evidence >= WARNING)):
            self.warned_until = max(self.warned_until, int(time[warned[-1]]) + WARNING_LASTS)
            if len(crossed := np.flatnonzero(path.evidence >= BREACH)):
                at = int(time[crossed[0]])
                crossing = Crossing(at, self.onset(at // DAY), float(path.evidence[crossed[0]]))
        if (surplus := len(self.stakes) - DAYS_KEPT) > 0:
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
        likely = int(np.argmax(growth >= growth.max() - np.log(BREACH)))
        return max(self.start, (day - len(growth) + 1 + likely) * DAY)
