"""Which audits are a fair sample, while some that were drawn have not been taken up.

An audit may be left out only if the reason cannot depend on its truth. That holds for the order of
the queue. It does not hold for labels from outside it, since good and bad news differ in speed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from truing.loop.audit_arrays import AuditArrays
from truing.stats.arrays import Bools, Ints
from truing.store.tasks import rank_within_day
from truing.store.times import DAY


class Doors(NamedTuple):
    """Marks the audits whose labels did not come from the queue."""

    imported: Bools
    """The item came with its label, in a whole sample."""
    outside: Bools
    """It was drawn from traffic, and settled by an outcome, an import or a known error."""
    favourable: Bools
    """Those from outside that may speak for the forecaster."""

    def take(self, rows: Bools | Ints) -> Doors:
        """Keep some rows."""
        return Doors(*(column[rows] for column in self))


def fair_sample(arrays: AuditArrays, doors: Doors, max_error: float) -> Bools:
    """Mark the audits that count. Any among them that lacks a label must count as an error.

    They are those that people have reached, or the complete days if those are worth more.
    """
    counted = doors.imported.copy()
    drawn = np.flatnonzero(~counted)
    arrays, doors = arrays.take(drawn), doors.take(drawn)
    sample = _reached(arrays, doors) if doors.outside.any() else arrays.opened
    if doors.favourable.any():
        complete, worth = _complete_days(arrays, max_error)
        if worth >= sample.sum():
            sample = complete
    counted[drawn] = sample
    return counted


def _complete_days(arrays: AuditArrays, max_error: float) -> tuple[Bools, float]:
    """Mark every audit up to the last complete day, and say how many labels they are worth.

    Nothing before that day is left out, so where it lies cannot favour the model. Days may lack a
    share of their labels that is under the tolerance, or one lost outcome would hold up all others.
    """
    day = arrays.time // DAY - arrays.time.min() // DAY
    worth = np.cumsum(np.bincount(day, np.where(arrays.opened, 1, -1 / max_error)))
    return day <= worth.argmax(), float(worth.max())


def _reached(arrays: AuditArrays, doors: Doors) -> Bools:
    """Mark the audits that people took up, and those that would have had their turn among them.

    One that was settled from outside has left the queue. If it is an error, it counts unless an
    audit ahead of it that day still waits, with no later one answered. If it is favourable, it
    counts only within an unbroken run from the day's start to a person's answer.
    """
    by_person, counted = arrays.opened & ~doors.outside, np.zeros(len(arrays.id), dtype=bool)
    day = arrays.time // DAY
    order = np.lexsort((rank_within_day(arrays.id), day))
    last_day = day[by_person].max(initial=-1)
    for rows in np.split(order, np.flatnonzero(np.diff(day[order])) + 1):
        if day[rows[0]] > last_day:
            break
        end = int(np.flatnonzero(by_person[rows]).max(initial=-1)) + 1
        passed, rest = rows[:end], rows[end:]
        unbroken = arrays.opened[passed].all()
        counted[passed] = arrays.opened[passed] & (unbroken | ~doors.favourable[passed])
        counted[rest] = np.logical_and.accumulate(arrays.opened[rest]) & ~doors.favourable[rest]
    return counted
