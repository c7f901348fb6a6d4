"""When certification is attempted, and on which labels.

Trying again whenever labels arrive would find a lucky sample sooner or later. So a period fixes
its attempts beforehand, as windows of labels in their items' order, and they share its risk.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import msgspec
import numpy as np

from truing.loop.audit_arrays import AUDIT_WAIT, NEVER, UNDATED, AuditArrays, pack_ids, unpack_ids
from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.pool import percentiles, tally_above
from truing.store.times import DAY

RISK = 0.05
"""The chance, over all of a period's attempts, of certifying a threshold wrongly."""
SHADOW_DAYS = 14
"""The days in which the labels for a first attempt are meant to be drawn."""
ERRORS_ALLOWED = 40
"""An attempt needs so many labels that its tolerance would allow this many errors among them."""
FLAG_ERRORS = 10
"""The same for a floor on recall or a ceiling on false alarms."""
LENGTH = 365 * DAY
"""How long a period lasts."""

# Each attempt's first and last label, in multiples of the period's unit.
_ORDINARY = ((0, 1), (0, 2), (0, 3), (1, 4), (2, 6), (3, 8), (5, 12), (8, 16), (12, 24), (16, 32))
# An incident outlasts its breach by an unknown time, and its labels would block a recovery.
_RECOVERY = (
    *((0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (4, 6)),
    *((6, 8), (7, 10), (9, 13), (11, 17), (14, 23), (18, 32)),
)


def surest_start(confidence: Floats, wrong: Bools, max_error: float) -> float:
    """Give the threshold that some labels most clearly find within tolerance, or 1 if none is.

    Thresholds are tested from there downwards, which gets past errors among the very highest
    scores. Stated confidences can have those. The labels must not be those that are then tested.

    >>> confidence = np.repeat([1.0, 0.9, 0.5], [50, 500, 100])
    >>> surest_start(confidence, np.isin(np.arange(650), [*range(5), *range(600, 650)]), 0.05)
    0.9
    """
    scored = ~np.isnan(confidence)
    if not scored.any():
        return 1.0
    cuts, _ = percentiles(confidence[scored])
    p_values = tally_above(cuts, confidence[scored], wrong[scored]).p_value(max_error)
    return float(cuts[p_values.argmin()]) if p_values.min() < 0.25 else 1.0


class Attempt(msgspec.Struct, kw_only=True):
    """One try at certification. Its audits are chosen before their labels are looked at."""

    number: int
    audits: bytes
    """Their ids, packed."""
    first: int
    last: int
    """When the first and the last were drawn."""
    start_threshold: float = msgspec.field(default=1.0, name="aim")
    """The highest threshold that it tests. Earlier labels choose it, so it spends no risk."""
    last_unresolved_time: int = msgspec.field(default=-1, name="awaited")
    """When the last that is still unresolved was drawn."""
    tried: bool = False
    """Whether it has been run, though some of its audits may have been unresolved."""
    tally: tuple[int, int] | None = None
    """Its audits that were not right, and those unresolved, when it was last run."""
    ranker: str | None = None
    """The digest of the ranker that it tests beside the raw confidence. Each gets half its risk."""
    matured: tuple[int, int, float] | None = None
    """If its labels are those of matured items, and not audits: their `MaturedDays`."""
    passed_over: tuple[int, int] = (0, 0)
    """The labels that were at hand when it fell due, and older or newer than its own."""
    unsettled: int = 0
    unsettled_from: int = 0
    """How many unresolved audits it last had to wait for, and when the latest of them occurred."""

    def note_unsettled(self, unresolved: AuditArrays) -> None:
        """Note the audits that hold it up."""
        self.unsettled, self.unsettled_from = len(unresolved.id), int(unresolved.occurred.max())

    def note_tally(self, not_right: int, unresolved: int) -> bool:
        """Note what it is run on. Return False if its last run was on the same."""
        earlier, self.tally = self.tally, (not_right, unresolved)
        return self.tally != earlier

    def note_unresolved(self, labels: int, drawn: Ints) -> bool:
        """Do as `note_tally` for an attempt that is joined by unresolved audits, `drawn` then."""
        self.last_unresolved_time = int(drawn.max(initial=-1))
        return self.note_tally(labels, len(drawn))


class Period(msgspec.Struct, kw_only=True):
    """Up to a year of attempts in one scope, on the audits of items from `start` on."""

    start: int
    began: int
    """When it began, which is later than `start` if it takes over earlier labels."""
    after_id: int = 0
    """Audits up to this one are older than the period, even if the clock has not moved."""
    dated_only: bool = False
    """Whether earlier labels were retired, so that an undated item might be one of theirs."""
    recovering: bool = False
    shared_mistakes: float = 0.1
    """The setting under which its attempts were made. In format 1 it was always a tenth."""
    unit: int = 0
    """The labels that its first attempt needs. Later windows are multiples of this."""
    made: int = 0
    """The number of its latest attempt."""
    opened: dict[int, int] = {}
    """How many of each day's audits were taken up."""
    held_back: int = 0
    """How many of those could not count yet, when an attempt last seemed due."""
    attempt: Attempt | None = None
    """The last attempt, while any of its audits is unresolved or its proposal is undecided."""
    matured_until: int = 0
    """The time up to which matured items were last considered for an attempt."""
    matured_items: int = 0
    """How many there were at the last attempt on them."""

    @property
    def windows(self) -> tuple[tuple[int, int], ...]:
        """The attempts, as ranges of labels in units."""
        return _RECOVERY if self.recovering else _ORDINARY

    @property
    def risk(self) -> float:
        """Each attempt's chance of certifying wrongly."""
        return RISK / len(self.windows)

    @property
    def labels(self) -> int:
        """The labels that count so far."""
        return max(sum(self.opened.values()) - self.held_back, 0)

    @property
    def next_at(self) -> int | None:
        """The number of labels at which the next attempt is made, if one is left."""
        return self.windows[self.made][1] * self.unit if self.made < len(self.windows) else None

    def size(self, max_error: float, audits_a_day: float, errors: int = ERRORS_ALLOWED) -> None:
        """Set the unit from the traffic, until the first attempt fixes it. No label has a say."""
        if not self.made:
            self.unit = math.ceil(max(errors / max_error, SHADOW_DAYS * audits_a_day) - 1e-9)

    def allow_for(self, shared_mistakes: float, now: int) -> None:
        """Begin the attempts again, on the same labels, if their margin has changed."""
        if self.made and shared_mistakes != self.shared_mistakes:
            self.began, self.made, self.attempt = now, 0, None
            self.matured_until = self.matured_items = 0
        self.shared_mistakes = shared_mistakes

    def pace(self, items_a_day: float) -> float:
        """Give the audit rate that draws an attempt's worth of labels in `SHADOW_DAYS`."""
        return self.unit / max(SHADOW_DAYS * items_a_day, self.unit)

    def postpone_attempt(self) -> None:
        """Have the latest attempt run again later, with whatever has been resolved by then."""
        if self.attempt and not self.attempt.matured:
            self.attempt.tried, self.attempt.last_unresolved_time = False, -1
            self.attempt.tally, self.attempt.unsettled = None, 0

    def forget_settled_attempt(self) -> None:
        """Let go of the latest attempt, if it has been run with all its labels."""
        if self.attempt and self.attempt.tried and self.attempt.last_unresolved_time < 0:
            self.attempt = None

    def count(self, arrays: AuditArrays, day: int) -> None:
        """Take note of all the scope's audits from `day` on."""
        counts = np.bincount(arrays.time[arrays.opened & self.covers(arrays)] // DAY - day).tolist()
        earlier = {each: count for each, count in self.opened.items() if each < day}
        self.opened = earlier | {day + at: count for at, count in enumerate(counts) if count}

    def covers(self, arrays: AuditArrays, now: int = 0) -> Bools:
        """Mark the audits whose items are recent enough for it, and not a year old by `now`.

        Those that steering added are left out, so that every day has its ordinary share.
        """
        recent = arrays.occurred >= max(self.start, now - LENGTH, UNDATED + 1)
        if not self.dated_only and not self.after_id:
            recent |= (arrays.occurred == UNDATED) & (arrays.time >= now - LENGTH)
        return recent & (arrays.time >= self.start) & (arrays.id > self.after_id) & ~arrays.extra

    @property
    def _next_may_be_due(self) -> bool:
        if self.next_at is None or (self.attempt and not self.attempt.tried):
            return False
        return sum(self.opened.values()) >= self.next_at

    def reads_from(self, changed_from: int, now: int) -> int | None:
        """Return the time from which `advance` needs audits, or None if nothing is due.

        `changed_from` is when the oldest audit with a new label was drawn.
        """
        if self._next_may_be_due and (changed_from < NEVER or self.labels >= (self.next_at or 0)):
            return self.start
        if (attempt := self.attempt) is None or attempt.matured:
            return None
        timed_out = not attempt.tried and now >= attempt.last_unresolved_time + AUDIT_WAIT
        return self.start if timed_out or changed_from <= attempt.last else None

    def advance(
        self, arrays: AuditArrays, counted: Bools, now: int, choose_start: Callable[[Ints], float]
    ) -> tuple[Attempt, Ints] | None:
        """Give the latest attempt and its rows, once each is resolved or a week old.

        `counted` marks a fair sample of the audits that the period covers. An attempt that had to
        count some as errors is given again as they are resolved. That costs no risk: whatever
        passed then passes with the true labels too. `choose_start` is given the rows just before
        a new attempt's own, and returns its `start_threshold`.
        """
        if self._next_may_be_due:
            self.held_back = sum(self.opened.values()) - int(counted.sum())
            self._open_attempt(arrays, np.flatnonzero(counted), choose_start)
        if (attempt := self.attempt) is None or attempt.matured:
            return None
        rows = np.flatnonzero(np.isin(arrays.id, unpack_ids(attempt.audits)))
        unresolved = rows[~arrays.resolved[rows]]
        attempt.last_unresolved_time = int(arrays.time[unresolved].max(initial=-1))
        # By the item's date, since nobody is about to fill the gaps in an old file.
        if (arrays.occurred[unresolved] > now - AUDIT_WAIT).any():
            attempt.note_unsettled(arrays.take(unresolved))
            return None
        attempt.tried = True
        return attempt, rows

    def open_matured_attempt(
        self,
        arrays: AuditArrays,
        rows: Ints,
        days: tuple[int, int, float],
        max_error: float,
        choose_start: Callable[[Ints], float],
        errors: int = ERRORS_ALLOWED,
    ) -> Ints | None:
        """Spend the next attempt on the latest of some matured `rows`, and give those.

        That is done only if they are enough, and half as many again as at the last such attempt.
        """
        fewest, items = math.ceil(errors / max_error - 1e-9), round(len(rows) / days[2])
        if len(rows) < fewest or items < 1.5 * self.matured_items:
            return None
        older, rows = np.split(rows, [min(len(rows) // 3, len(rows) - fewest)])
        self.made, self.matured_items = self.made + 1, items
        self.attempt = Attempt(
            number=self.made,
            audits=pack_ids(arrays.id[rows]),
            first=int(arrays.time[rows].min()),
            last=int(arrays.time[rows].max()),
            start_threshold=choose_start(older) if len(older) else 1.0,
            tried=True,
            matured=days,
        )
        return rows

    def _open_attempt(
        self, arrays: AuditArrays, rows: Ints, choose_start: Callable[[Ints], float]
    ) -> None:
        reached = sum(last * self.unit <= len(rows) for _, last in self.windows)
        if reached > self.made:
            first, last = self.windows[reached - 1]
            rows = rows[np.argsort(arrays.occurred[rows], kind="stable")]
            older, rows, newer = np.split(rows, [first * self.unit, last * self.unit])
            self.made = reached
            self.attempt = Attempt(
                number=reached,
                audits=pack_ids(arrays.id[rows]),
                first=int(arrays.time[rows].min()),
                last=int(arrays.time[rows].max()),
                start_threshold=choose_start(older[arrays.resolved[older]][-len(rows) :])
                if first
                else 1.0,
                passed_over=(len(older), len(newer)),
            )
