"""Stopping where the answers that were overturned are by themselves over the tolerance."""

from __future__ import annotations

from collections import defaultdict
from functools import partial

import numpy as np

from truing.loop.audit_arrays import NEVER
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.messages import alarms
from truing.loop.monitors import day_counts, queries
from truing.loop.monitors.errors import declare_breach
from truing.loop.monitors.queries import Traffic
from truing.loop.stored_scopes import scope_column, scope_placer
from truing.stats.arrays import Floats
from truing.stats.detector import OTHER_RISK
from truing.stats.stretches import Stretch, allowing_for_clusters, over_allowance
from truing.store.times import DAY, to_datetime

OVERTURNED_RISK = OTHER_RISK / 2
"""The yearly chance of a false breach. Imported labels have the other half."""
DAYS_BEFORE = 90
"""How long before a newly overturned answer its run of bad days may have begun."""


def watch_overturned(forecaster: WatchedForecaster) -> None:
    """Declare a breach in each scope whose overturned answers are clearly too many."""
    turn, changed_from = forecaster.turn, forecaster.memory.take_overturned()
    running = [scope for scope in forecaster.watched_scopes if not scope.memory.stopped]
    if changed_from == NEVER or not running or forecaster.scopes is None:
        return
    first = min(scope.memory.detector.first_whole_day for scope in running)
    first = min(max(first, changed_from // DAY - DAYS_BEFORE), turn.today)
    traffic = Traffic(turn.window(first, turn.today), forecaster.id)
    counts = day_counts.by_place(day_counts.overturned, traffic, forecaster.scopes, forecaster.live)
    for scope in running:
        watched = np.arange(first, turn.today + 1) >= scope.memory.detector.first_whole_day
        own = counts[scope.place] * watched
        found = allowing_for_clusters(
            partial(over_allowance, allowed=scope.memory.max_error, risk=OVERTURNED_RISK),
            own[0],
            own[1],
            partial(_design_effect, forecaster, scope, first, own),
        )
        if found:
            overturned, automated = map(round, own[:, found.days].sum(axis=1))
            since, until = ((first + each) * DAY for each in found)
            max_error = scope.memory.max_error
            declare_breach(
                forecaster,
                scope,
                max(since, scope.memory.detector.start),
                alarms.answers_overturned(overturned, automated, since, until, max_error),
                {
                    "since": to_datetime(since),
                    "until": to_datetime(until),
                    "overturned": overturned,
                    "automated": automated,
                    "max_error": max_error,
                },
            )


def _design_effect(
    forecaster: WatchedForecaster, scope: WatchedScope, first: int, counts: Floats, found: Stretch
) -> float:
    """Read the clusters of a scope's decisions on some days that look like a breach."""
    turn, scopes = forecaster.turn, forecaster.scopes
    assert scopes
    window = turn.window(first + found.first, first + found.last)
    rows = queries.overturned_by_cluster(Traffic(window, forecaster.id), scope_column(scopes))
    place = scope_placer(scopes)
    clusters: dict[tuple[int, int], Floats] = defaultdict(lambda: np.zeros(4))
    for stored, day, cluster, overturned, automated in rows:
        if place(stored) == scope.place:
            clusters[day, cluster] += (overturned, automated, overturned, automated)
    overturned, automated = counts[:, found.days].sum(axis=1)
    sums = np.array([*clusters.values()])
    return day_counts.design_effect(overturned, automated, sums, scope.memory.max_error)
