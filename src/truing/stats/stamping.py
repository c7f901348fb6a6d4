"""Noticing a reviewer who has stopped checking suggestions.

Two stages. Cumulative sums (Page, 1954) watch a person's change rate and time per item against
their own past on each question; either one falling raises a *suspicion*, which accuses nobody and
only has more tasks seeded with a wrong suggestion. A sequential test (Wald, 1945) on those
*traps* then confirms the suspicion or clears it.
"""

from math import log, sqrt

import msgspec

SUSPICIOUS = 4.0
"""The log likelihood ratio at which either sum raises a suspicion."""
CONFIRMED, CLEARED = 9.0, -1.0
"""The log likelihood ratios at which traps settle one. A year holds many, so the bar is high."""
PROBE_RATE = 1 / 6
"""The share of a suspect's suggested tasks that are traps."""

_MEMORY = 2_000  # answers to one question after which the oldest begin to fade
_KEPT_CHANGES = 0.25  # someone who has stopped checking changes this share of what they used to
_LEAST_CHANGE_RATE = 0.04  # so that a long run of acceptances is looked into, whatever the past
_STAMPER_MISSES = 0.9


class Habit(msgspec.Struct, array_like=True):
    """Sums over a person's answers beside a suggestion, for one question."""

    answers: float = 0
    changes: float = 0
    timed: float = 0
    log_seconds: float = 0
    log_seconds_squared: float = 0

    def absorb(self, newer: "Habit") -> None:
        """Add `newer`, letting the distant past fade."""
        kept = min(1.0, _MEMORY / (self.answers + newer.answers))
        for name in self.__struct_fields__:
            setattr(self, name, kept * (getattr(self, name) + getattr(newer, name)))

    def change_evidence(self, changed: bool) -> float:
        """Weigh one answer: a change rate that has fallen, against the usual one."""
        if changed:
            return log(_KEPT_CHANGES)
        usual = max((self.changes + 2) / (self.answers + 20), _LEAST_CHANGE_RATE)
        return log((1 - _KEPT_CHANGES * usual) / (1 - usual))

    def haste_evidence(self, log_seconds: float) -> float:
        """Weigh one time: a standard deviation faster than usual, against the usual."""
        if self.timed < 30:
            return 0.0
        mean = self.log_seconds / self.timed
        spread = sqrt(max(self.log_seconds_squared / self.timed - mean**2, 0.1))
        # Clipped and halved, because times have long tails and come in runs.
        return (max(-2.0, min((mean - log_seconds) / spread, 2.0)) - 0.5) / 2


class ReviewerMemory(msgspec.Struct, omit_defaults=True):
    """All that is remembered of one reviewer. It is updated in place, and stored as JSON.

    Answers join the `past` only once they have given no cause for suspicion, so that a decline
    does not become the standard against which it is judged.

    >>> watch = ReviewerMemory()
    >>> for number in range(300):
    ...     watch.answered("intent", changed=number < 200 and number % 5 == 0)
    >>> watch.probing, watch.flagged
    (True, False)
    >>> while not watch.flagged:
    ...     watch.trapped(caught=False)
    >>> watch.recent_traps
    12
    """

    past: dict[str, Habit] = {}
    recent: dict[str, Habit] = {}
    past_traps: int = 0
    past_misses: int = 0
    recent_traps: int = 0
    recent_misses: int = 0
    fewer_changes: float = 0
    more_haste: float = 0
    missed: float = 0
    suspected: bool = False
    flagged: bool = False

    @property
    def probing(self) -> bool:
        """Whether traps are wanted now, to settle a suspicion."""
        return self.suspected and not self.flagged

    def answered(self, question: str, *, changed: bool, seconds: float | None = None) -> None:
        """Take in one real answer that was given beside a suggestion."""
        past = self.past.get(question) or Habit()
        recent = self.recent.setdefault(question, Habit())
        recent.answers += 1
        recent.changes += changed
        self.fewer_changes = _bounded(self.fewer_changes + past.change_evidence(changed))
        if seconds is None:
            self.more_haste *= 0.98  # a sum that nothing feeds must not hold a suspicion open
        else:
            time = log(max(seconds, 0.1))
            recent.timed += 1
            recent.log_seconds += time
            recent.log_seconds_squared += time**2
            self.more_haste = _bounded(self.more_haste + past.haste_evidence(time))
        strongest = max(self.fewer_changes, self.more_haste)
        if strongest >= SUSPICIOUS:
            self.suspected = True
        elif strongest < 0.01:
            self._clear()

    def trapped(self, *, caught: bool) -> None:
        """Take in one seeded task whose suggestion was wrong."""
        self.recent_traps += 1
        self.recent_misses += not caught
        if not self.suspected:
            return
        usual = min(max((self.past_misses + 4) / (self.past_traps + 10), 0.25), 0.6)
        ratio = (1 - _STAMPER_MISSES) / (1 - usual) if caught else _STAMPER_MISSES / usual
        self.missed = min(self.missed + log(ratio), CONFIRMED)
        if self.missed >= CONFIRMED:
            self.flagged = True
        elif self.missed <= CLEARED:
            self._clear()

    def _clear(self) -> None:
        if not self.flagged:  # a confirmed lapse is no part of anyone's usual work
            for question, recent in self.recent.items():
                self.past.setdefault(question, Habit()).absorb(recent)
            self.past_traps += self.recent_traps
            self.past_misses += self.recent_misses
        self.recent = {}
        self.recent_traps = self.recent_misses = 0
        self.fewer_changes = self.more_haste = self.missed = 0
        self.suspected = self.flagged = False


def _bounded(total: float) -> float:
    # The ceiling lets a person who has recovered be cleared soon, however long the lapse.
    return max(0.0, min(total, 2 * SUSPICIOUS))
