"""A forecaster's automated items and their audits, as arrays with an entry for each day."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from truing.loop.monitors import queries
from truing.loop.monitors.queries import Traffic
from truing.policy.policy import Policy
from truing.policy.scopes import Scopes
from truing.stats.arrays import Bools, Floats
from truing.store.daily import scope_facet

WRONG, RIGHT, OPENED, UNOPENED = range(4)
AUDITS, WEIGHT, SQUARED = range(3)
_RESULTS = {"wrong": WRONG, "ambiguous": WRONG, "right": RIGHT, "opened": OPENED}


def overturned(traffic: Traffic, facet: str) -> dict[str, Floats]:
    """Give each value of a facet two rows: its overturned answers, and its automated ones."""
    first, last = traffic.window.first, traffic.window.last
    found: dict[str, Floats] = defaultdict(lambda: np.zeros((2, last - first + 1)))
    for value, day, *counts in queries.overturned_by_day(traffic, facet):
        found[value][:, day - first] = counts
    return found


def audits(traffic: Traffic, facet: str, values: Sequence[str] | None = None) -> dict[str, Floats]:
    """Give each value of a facet an array, by result, then by kind of sum, and then by day."""
    first, last = traffic.window.first, traffic.window.last
    found: dict[str, Floats] = defaultdict(lambda: np.zeros((4, 3, last - first + 1)))
    for value, day, result, *sums in queries.audits_by_day(traffic, facet, values):
        found[value][_RESULTS.get(result, UNOPENED), :, day - first] += sums
    return found


def by_place(
    read: Callable[[Traffic, str], dict[str, Floats]],
    traffic: Traffic,
    scopes: Scopes,
    policy: Policy,
) -> dict[int, Floats]:
    """Add up what `read` gives for each scope. Items that have no value are what is left over."""
    left = read(traffic, "all")[""]
    found: dict[int, Floats] = defaultdict(lambda: np.zeros_like(left))
    if scopes.each:
        for value, sums in read(traffic, scope_facet(scopes, policy)).items():
            found[scopes.place(value)] += sums
            left -= sums
    found[scopes.place(None)] += np.where(left > 1e-6, left, 0)  # less is only rounding
    return found


def known_errors(sums: Floats, keep_unopened: Bools) -> tuple[Floats, Floats]:
    """Give each day's errors and audits, with the unresolved as right, as the detector has them."""
    counted = sums[:UNOPENED].sum(axis=0) + sums[UNOPENED] * keep_unopened
    return _effective(sums[WRONG], counted)


def possible_errors(sums: Floats) -> tuple[Floats, Floats]:
    """Give each day's errors and audits, with those that are seen and unresolved as wrong."""
    return _effective(sums[WRONG] + sums[OPENED], sums[:UNOPENED].sum(axis=0))


def _effective(wrong: Floats, counted: Floats) -> tuple[Floats, Floats]:
    """Scale weighted sums to the number of audits of equal weight that they are worth."""
    scale = counted[WEIGHT] / np.maximum(counted[SQUARED], 1)
    return wrong[WEIGHT] * scale, counted[WEIGHT] * scale


def design_effect(wrong_squared: float, squared: float, clusters: Floats, rate: float) -> float:
    """Say how many times wider clusters make the variance of some items' excess over a `rate`.

    The first two arguments sum the squared weights of the wrong items and of all. `clusters` has
    a row for each, with the sums that `queries.audits_by_cluster` gives.
    """

    def as_unrelated(wrong: float, whole: float) -> float:
        return wrong * (1 - rate) ** 2 + (whole - wrong) * rate**2

    if not len(clusters):
        return 1.0
    together = np.square(clusters[:, 0] - rate * clusters[:, 1]).sum()
    added = together - as_unrelated(clusters[:, 2].sum(), clusters[:, 3].sum())
    return max(1.0, float(1 + added / max(as_unrelated(wrong_squared, squared), 1e-12)))
