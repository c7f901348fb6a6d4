"""What the loop remembers of a question from one check to the next."""

from __future__ import annotations

from typing import Literal

import msgspec

from truing.loop import queries
from truing.loop.audit_arrays import AUDIT_WAIT, NEVER, AuditArrays
from truing.loop.certify.schedule import Period
from truing.loop.monitors.detector_state import Crossing, DetectorState
from truing.stats.arrays import Bools
from truing.stats.detector import error_factors
from truing.stats.maps import Calibration
from truing.store.times import DAY
from truing.store.transaction import Transaction

StopReason = Literal["breach", "unaudited", "changed"]

_RECOVERED_SHARE = 0.85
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

    def reads_from(self, changed_from: int) -> int:
        """Give the day from which `observe` needs audits, given the oldest with a new label."""
        uncounted = (
            max(changed_from, self.period.start) if self.detector.stakes else self.period.start
        )
        return min(self.detector.resume_day(changed_from), uncounted // DAY)

    def observe(
        self, arrays: AuditArrays, automated: Bools, wrong: Bools, day: int, now: int
    ) -> Crossing | None:
        """Take in all the scope's audits from `day` on, and say whether they show a breach.

        An audit counts as right until it is settled, so neither a dispute nor a backlog can cause
        a breach. One that nobody opened in a week is left out.
        """
        self.period.count(arrays, day)
        rows = automated & (arrays.opened | (arrays.time > now - AUDIT_WAIT))
        watched = arrays.take(rows)
        factors = error_factors(wrong[rows], watched.weight, self.max_error)
        return self.detector.follow(watched, factors, self.detector.resume_day(day * DAY), now)

    def begin(self, now: int, last_id: int, *, recovering: bool = False) -> None:
        """Start a period on fresh labels."""
        self.period = Period(
            start=now, began=now, after_id=last_id, recovering=recovering, unit=self.period.unit
        )

    def stop(self, reason: StopReason, now: int, last_id: int) -> None:
        """Stop automating until fresh labels certify a threshold."""
        self.stopped = reason
        self.detector = DetectorState(start=now, after_id=last_id)
        self.begin(now, last_id, recovering=reason == "breach")

    def adopt(self, share: float, now: int, last_id: int) -> None:
        """Note that a threshold which automates `share` of the scope is in force."""
        short = self.period.recovering and share < _RECOVERED_SHARE * self.best_share
        if self.stopped:  # the time spent stopped is no evidence either way
            self.stopped, self.detector = None, DetectorState(start=now, after_id=last_id)
            self.catching_up_until = now + _CATCH_UP_TIME
        if not short:
            self.best_share, self.catching_up_until = share, 0


class PriceMemory(msgspec.Struct, kw_only=True):
    """The audited cost, or the calibration, of a forecaster that runs on prices."""

    detector: DetectorState = msgspec.field(name="track")
    alarmed: int | None = None


class ForecasterMemory(msgspec.Struct, kw_only=True):
    """What is remembered of one forecaster."""

    seen: int
    """When it last decided or scored anything, to within a day."""
    rescored: bool = False
    scopes: dict[str, ScopeMemory] = msgspec.field(default_factory=dict, name="watches")
    """By the scope's name."""
    prices: dict[str, PriceMemory] = {}
    typical_price: float | None = None
    unopened: int = NEVER
    """When the oldest audit that counts as right for want of an answer was drawn."""
    refitted: int | None = None
    refit_tried: int = 0
    """The last day on which a refit was due, though there may have been too few labels."""
    refit_from: int | None = None
    """After an alarm, when the rise began: a refit on earlier labels would describe the past."""
    next_calibration: Calibration | None = None
    """A better map, which waits for the certificate to be shown under it."""
    traffic_checked: tuple[int, int] = msgspec.field(default=(0, 0), name="surveyed")
    """The day of the last look at its traffic, and its latest day's decisions then."""
    reference: tuple[int, int] | None = None
    """The first and last day of the scores that drift is measured against."""
    drifting_since: int | None = msgspec.field(default=None, name="drifting")
    """The day on which the scores were first seen to have drifted, while they have."""
    routing: tuple[int, int] | None = None
    """A checksum of what routes its items, and the first whole day under that."""


class QuestionMemory(msgspec.Struct, kw_only=True):
    """What is remembered of one question."""

    revision: int = 0
    day: int = 0
    """That of its last turn."""
    last_label: int = 0
    last_score: int = 0
    newest_resolved_draw_time: int = msgspec.field(default=-1, name="heard")
    """When the newest audit that has been resolved was drawn."""
    labels_from: int = 0
    """Labels drawn earlier were retired, or precede a breach, so no new period uses them."""
    audits_raised_until: int = msgspec.field(default=0, name="hurried_until")
    rechecked_month: str = msgspec.field(default="", name="rechecked")
    """The month of the last re-check."""
    reviewers_checked: tuple[int, int] = msgspec.field(default=(0, 0), name="people_checked")
    """The day and the last label at the last look at the reviewers."""
    fixes: dict[str, int] = {}
    """When each error class last had a fix recorded."""
    forecasters: dict[int, ForecasterMemory] = msgspec.field(default_factory=dict, name="forecasts")


_DECODER = msgspec.json.Decoder(QuestionMemory)


def read_memory(tx: Transaction, question: str) -> QuestionMemory:
    """Return what the loop remembers of a question, which is empty before its first check."""
    return decode_memory(queries.stored_memory(tx, question))


def decode_memory(body: str | None) -> QuestionMemory:
    """Read what `stored_memory` gave."""
    return _DECODER.decode(body or "{}")


def encode_memory(memory: QuestionMemory) -> str:
    """Give the stored form."""
    return msgspec.json.encode(memory).decode()
