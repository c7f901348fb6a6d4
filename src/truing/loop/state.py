"""What the loop remembers of a question from one check to the next."""

from __future__ import annotations

from typing import Literal

import msgspec

from truing.loop.audit_arrays import NEVER, PATIENCE, AuditArrays
from truing.loop.certify.schedule import Period
from truing.loop.monitors.detector_state import Crossing, DetectorState
from truing.stats.arrays import Bools
from truing.stats.detector import error_factors
from truing.stats.maps import Calibration
from truing.store.times import DAY
from truing.store.transaction import Transaction

StopReason = Literal["breach", "unaudited", "changed"]

_REGAINED = 0.85
_CATCHING_UP = 42 * DAY


class ScopeMemory(msgspec.Struct, kw_only=True):
    """One scope of a tolerance, under one forecaster."""

    max_error: float
    period: Period
    track: DetectorState
    stopped: StopReason | None = None
    best_share: float = 0.0
    """What was automated before any breach, which a recovery tries to regain."""
    catching_up_until: int = 0
    """A first threshold after a breach may be cautious, so audits keep their pace a while."""
    offered: tuple[int, int, float] | None = None
    """The period, attempt and threshold last proposed, so that none is proposed twice."""

    def reads_from(self, changed: int) -> int:
        """Give the day from which `observe` needs audits, given the oldest with a new label."""
        uncounted = max(changed, self.period.start) if self.track.stakes else self.period.start
        return min(self.track.resume_day(changed), uncounted // DAY)

    def observe(
        self, draws: AuditArrays, automated: Bools, wrong: Bools, day: int, now: int
    ) -> Crossing | None:
        """Take in all the scope's audits from `day` on, and say whether they show a breach.

        An audit counts as right until it is settled, so neither a dispute nor a backlog can cause
        a breach. One that nobody opened in a week is left out.
        """
        self.period.count(draws, day)
        rows = automated & (draws.opened | (draws.time > now - PATIENCE))
        watched = draws.take(rows)
        factors = error_factors(wrong[rows], watched.weight, self.max_error)
        return self.track.follow(watched, factors, self.track.resume_day(day * DAY), now)

    def begin(self, now: int, last_id: int, *, recovering: bool = False) -> None:
        """Start a period on fresh labels."""
        self.period = Period(
            start=now, began=now, after_id=last_id, recovering=recovering, unit=self.period.unit
        )

    def stop(self, reason: StopReason, now: int, last_id: int) -> None:
        """Stop automating until fresh labels certify a threshold."""
        self.stopped = reason
        self.track = DetectorState(start=now, after_id=last_id)
        self.begin(now, last_id, recovering=reason == "breach")

    def adopt(self, share: float, now: int, last_id: int) -> None:
        """Note that a threshold which automates `share` of the scope is in force."""
        short = self.period.recovering and share < _REGAINED * self.best_share
        if self.stopped:  # the time spent stopped is no evidence either way
            self.stopped, self.track = None, DetectorState(start=now, after_id=last_id)
            self.catching_up_until = now + _CATCHING_UP
        if not short:
            self.best_share, self.catching_up_until = share, 0


class PriceWatch(msgspec.Struct, kw_only=True):
    """The audited cost, or the calibration, of a forecaster that runs on prices."""

    track: DetectorState
    alarmed: int | None = None


class ForecasterMemory(msgspec.Struct, kw_only=True):
    """What is remembered of one forecaster."""

    seen: int
    """When it last decided or scored anything, to within a day."""
    rescored: bool = False
    watches: dict[str, ScopeMemory] = {}
    """By the scope's name."""
    prices: dict[str, PriceWatch] = {}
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
    surveyed: tuple[int, int] = (0, 0)
    """The day of the last look at its traffic, and its latest day's decisions then."""
    reference: tuple[int, int] | None = None
    """The first and last day of the scores that drift is measured against."""
    drifting: int | None = None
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
    heard: int = -1
    """When the newest audit that has been resolved was drawn."""
    labels_from: int = 0
    """Labels drawn earlier were retired, or precede a breach, so no new period uses them."""
    hurried_until: int = 0
    rechecked: str = ""
    """The month of the last re-check."""
    people_checked: tuple[int, int] = (0, 0)
    """The day and the last label at the last look at the reviewers."""
    fixes: dict[str, int] = {}
    """When each error class last had a fix recorded."""
    forecasts: dict[int, ForecasterMemory] = {}


_DECODER = msgspec.json.Decoder(QuestionMemory)


def stored_memory(tx: Transaction, question: str) -> str | None:
    """Give a question's watchlist as it is stored, or None before its first check."""
    body: str | None = tx.value("SELECT body FROM watches WHERE question = ?", (question,))
    return body


def decode_memory(body: str | None) -> QuestionMemory:
    """Read what `stored_memory` gave."""
    return _DECODER.decode(body or "{}")


def encode_memory(watchlist: QuestionMemory) -> str:
    """Give the stored form."""
    return msgspec.json.encode(watchlist).decode()


def save_memory(tx: Transaction, question: str, watchlist: QuestionMemory) -> None:
    """Replace a question's watchlist."""
    tx.execute(
        """INSERT INTO watches (question, body) VALUES (?, ?)
        ON CONFLICT (question) DO UPDATE SET body = excluded.body""",
        (question, encode_memory(watchlist)),
    )
