"""What the loop remembers of one scope: its detector, its attempts, and any stop."""

from __future__ import annotations

from typing import Literal

import msgspec

from truing.loop.audit_arrays import AUDIT_WAIT, AuditArrays
from truing.loop.certify.schedule import Period
from truing.loop.monitors.detector_state import Crossing, DetectorState, daily_factors
from truing.loop.monitors.steering import Steering
from truing.stats.arrays import Bools, Ints
from truing.store.times import DAY

StopReason = Literal["breach", "unaudited", "diverted", "retracted", "changed"]

_RECOVERED_SHARE = 0.85
"""A scope has recovered once it automates this much of what it did before its breach."""
_CATCH_UP_TIME = 42 * DAY


class ScopeMemory(msgspec.Struct, kw_only=True):
    """One scope of a tolerance, under one forecaster."""

    max_error: float
    period: Period
    detector: DetectorState = msgspec.field(name="track")
    stopped: StopReason | None = None
    best_share: float = 0.0
    """What was automated before any breach, which a recovery tries to regain."""
    catching_up_until: int = 0
    """A first threshold after a breach may be cautious, so audits keep their pace a while."""
    offered: tuple[int, int, float] | None = None
    """The period, attempt and threshold last proposed, so that none is proposed twice."""
    steering: Steering = msgspec.field(default_factory=Steering)

    def reads_from(self, changed_from: int) -> int:
        """Return the first day whose audits `observe` needs.

        `changed_from` is when the oldest audit with a new label was drawn.
        """
        uncounted = (
            max(changed_from, self.period.start) if self.detector.stakes else self.period.start
        )
        return min(self.detector.resume_day(changed_from), uncounted // DAY)

    def observe(
        self,
        arrays: AuditArrays,
        automated: Bools,
        wrong: Bools,
        day: int,
        now: int,
        *,
        cluster: Ints | None = None,
        unopened_count_until: int = -1,
    ) -> Crossing | None:
        """Take in all the scope's audits from `day` on, and say whether they show a breach.

        An audit counts as right until it is settled, so neither a dispute nor a backlog can cause
        a breach. One that nobody opened in a week is left out, unless it was drawn by
        `unopened_count_until`.
        """
        self.period.count(arrays, day)
        counted = (arrays.time > now - AUDIT_WAIT) | (arrays.time <= unopened_count_until)
        rows = automated & (arrays.opened | counted)
        watched, cluster = arrays.take(rows), None if cluster is None else cluster[rows]
        factors = daily_factors(watched, wrong[rows], self.max_error, cluster)
        return self.detector.follow(watched, factors, day, now)

    def steer(self, arrays: AuditArrays, wrong: Bools, disputed: Bools, day: int, now: int) -> None:
        """Take in all the audits of its automated items from `day` on, to set its audit rate."""
        start = max(self.detector.start, day * DAY)
        rows = (arrays.time >= start) & (arrays.id > self.detector.after_id)
        self.steering.count(arrays.take(rows), wrong[rows], disputed[rows], day, now // DAY)

    def begin_period(self, now: int, last_id: int, *, recovering: bool = False) -> None:
        """Start a period on fresh labels."""
        self.period = Period(
            start=now,
            began=now,
            after_id=last_id,
            dated_only=True,
            recovering=recovering,
            unit=self.period.unit,
        )

    def stop(self, reason: StopReason, now: int, last_id: int) -> None:
        """Stop automating until fresh labels certify a threshold."""
        self.stopped, self.steering = reason, Steering()
        self.detector = DetectorState(start=now, after_id=last_id)
        self.begin_period(now, last_id, recovering=reason == "breach")

    def adopt(self, share: float, now: int, last_id: int) -> None:
        """Note that a threshold which automates `share` of the scope is in force."""
        still_recovering = self.period.recovering and share < _RECOVERED_SHARE * self.best_share
        if self.stopped:  # the time spent stopped is no evidence either way
            self.stopped, self.detector = None, DetectorState(start=now, after_id=last_id)
            self.catching_up_until = now + _CATCH_UP_TIME
        if not still_recovering:
            self.best_share, self.catching_up_until = share, 0

    def restart_detector(self, start: int, last_id: int) -> None:
        """Gather evidence afresh, as what is watched has changed."""
        self.detector = DetectorState(start=start, after_id=last_id)

    def is_warned(self, now: int) -> bool:
        """Say whether the detector's last warning still holds."""
        return now < self.detector.warned_until

    def offer(self, attempt: int, threshold: float) -> bool:
        """Note that an attempt's threshold is proposed. Return False if it was so already."""
        earlier, self.offered = self.offered, (self.period.began, attempt, threshold)
        return self.offered != earlier
