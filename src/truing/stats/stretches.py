"""Finding a run of days with too many errors, from each day's counts alone.

Every run is examined, and not only the latest, so errors that come to light late are found too.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from truing.stats.arrays import Floats
from truing.stats.detector import DAILY_STAKE

_RISES = np.array([1.1, 1.25, 1.5, 2.0, 3.0, 5.0, 10.0])
_LEAST_RISE = 1.5
"""The multiple of its past that a rate must reach to be worth an alarm."""
_RISE_LOG_RATIO = 11.5
"""Chance alone reaches this in under 5% of years, as simulation finds."""


class Stretch(NamedTuple):
    """A run of days, as positions among the counts, with both ends included."""

    first: int
    last: int

    @property
    def days(self) -> slice:
        """What picks them out."""
        return slice(self.first, self.last + 1)


def over_allowance(errors: Floats, items: Floats, allowed: float, risk: float) -> Stretch | None:
    """Find the days that most clearly err more than is `allowed`, if any clearly do.

    This is the e-detector of `stats.detector`, a day at a time. While the rate is within the
    allowance, it finds something in a year with probability at most `risk`.

    >>> over_allowance(np.array([20, 20, 60, 60, 0]), np.full(5, 1000), 0.02, 0.01)
    Stretch(first=2, last=3)
    """
    rates = _RISES[_RISES * allowed < 1] * allowed
    if not len(rates) or not (errors > allowed * items).any():
        return None
    daily = np.outer(errors, np.log(rates / allowed))
    daily += np.outer(items - errors, np.log((1 - rates) / (1 - allowed)))
    dusk = np.cumsum(daily, axis=0)
    dawn = dusk - daily
    held = dusk + np.logaddexp.accumulate(-dawn, axis=0)
    if np.logaddexp.reduce(held, axis=1).max() < np.log(len(rates) / DAILY_STAKE / risk):
        return None
    growth = dusk - np.minimum.accumulate(dawn, axis=0)
    last, rate = np.unravel_index(growth.argmax(), growth.shape)
    return Stretch(int(last - dawn[last::-1, rate].argmin()), int(last))


def over_past(
    errors: Floats, items: Floats, past_errors: Floats, past_items: Floats
) -> Stretch | None:
    """Find the days that most clearly err more than all those before them, if any clearly do.

    The last two arguments count the same days in their part as the past. The test is the
    likelihood ratio of two rates against one, with an error added to the past for caution.

    >>> errors, items = np.array([1.0, 0, 1, 0, 12, 15]), np.full(6, 50.0)
    >>> over_past(errors, items, errors, items)
    Stretch(first=4, last=5)
    """
    days = np.flatnonzero(errors > 0)  # the clearest run begins and ends on such a day
    first, last = (days[each] for each in np.triu_indices(len(days)))
    wrong, total, old_wrong, old_total = (
        np.append(0, np.cumsum(each)) for each in (errors, items, past_errors, past_items)
    )
    k, n = wrong[last + 1] - wrong[first], total[last + 1] - total[first]
    old_k, old_n = old_wrong[first] + 1, old_total[first] + 1
    ratio = _fit(k, n) + _fit(old_k, old_n) - _fit(k + old_k, n + old_n)
    ratio[k * old_n < _LEAST_RISE * old_k * n] = 0
    if ratio.max(initial=0) < _RISE_LOG_RATIO:
        return None
    return Stretch(int(first[ratio.argmax()]), int(last[ratio.argmax()]))


def _fit(errors: Floats, items: Floats) -> Floats:
    """Give the log-likelihood of some counts at their own rate."""
    rate = np.clip(errors / items, 1e-12, 1 - 1e-12)
    return np.asarray(errors * np.log(rate) + (items - errors) * np.log1p(-rate))


def allowing_for_clusters(
    find: Callable[[Floats, Floats], Stretch | None],
    errors: Floats,
    items: Floats,
    design_effect: Callable[[Stretch], float],
) -> Stretch | None:
    """Call `find`, and shrink the counts of what it finds to what they are worth as evidence.

    `design_effect` says how many of a stretch's items are worth one unrelated item. One customer's
    bad day thereby neither passes for many errors nor hides a rise on other days.
    """
    worth, examined = np.ones(len(items)), np.zeros(len(items), dtype=bool)
    while (found := find(errors * worth, items * worth)) and not examined[found.days].all():
        worth[found.days] = np.minimum(worth[found.days], 1 / max(design_effect(found), 1))
        examined[found.days] = True
    return found
