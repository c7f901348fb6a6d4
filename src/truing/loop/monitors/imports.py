"""Stopping where imported labels of later items refute the policy in force."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from truing.loop import queries
from truing.loop.audit_arrays import UNDATED
from truing.loop.certify.doubts import evidence_by_occurrence
from truing.loop.certify.schedule import LENGTH
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.messages import alarms
from truing.loop.monitors.detector_state import DAYS_KEPT
from truing.loop.monitors.errors import declare_breach
from truing.policy.routes import AUTOMATE
from truing.stats.detector import OTHER_RISK, RISES
from truing.store.times import DAY, to_datetime

_LEVEL = 2 / OTHER_RISK
"""The evidence that stops a scope. Overturned answers have the other half of that risk."""


def watch_imports(forecaster: WatchedForecaster) -> None:
    """Declare a breach in each scope where a random, blind import is clearly over the tolerance.

    Imported items were never automated, so the scope's own detector does not see them.
    """
    turn, scopes, version = forecaster.turn, forecaster.scopes, forecaster.active.version
    if not (turn.has_new_declaration and scopes and version):
        return
    running = [scope for scope in forecaster.watched_scopes if forecaster.automates(scope)]
    if not running:
        return
    audits = forecaster.audits(turn.now - LENGTH, detail="origins")
    arrays, places = audits.arrays, audits.places(scopes)
    published = queries.published_time(turn.tx, turn.name, version)
    undated = (arrays.occurred == UNDATED) & (arrays.time >= published)
    for scope in running:
        later = undated | (arrays.occurred >= _speaks_from(forecaster, scope))
        rows = np.flatnonzero(audits.doors.imported & later & (places == scope.place))
        if not len(rows):
            continue
        rows = rows[np.argsort(arrays.occurred[rows], kind="stable")]
        scored = forecaster.scored(audits, rows)
        routed = replace(forecaster.live, stopped=None).decide_all(scored)
        acted = (routed.route == AUTOMATE) & (routed.answer.codes == scored.predicted.codes)
        own, max_error = arrays.take(rows[acted]), scope.memory.max_error
        wrong = own.resolved & (scored.correct[acted] != 1)
        if not wrong.any():
            continue
        time, evidence = evidence_by_occurrence(own, wrong, scored.cluster_of(acted), max_error)
        if evidence.max() < _LEVEL:
            continue
        # The rise began on the day of the label after which errors most outran the least rise.
        excess = np.cumsum((wrong - RISES[0] * max_error)[evidence.argmax() :: -1])
        onset = int(time[evidence.argmax() - excess.argmax()]) // DAY * DAY
        errors, labels = int(wrong[time >= onset].sum()), int((time >= onset).sum())
        declare_breach(
            forecaster,
            scope,
            onset,
            alarms.imported_errors(errors, labels, max_error),
            {
                "since": to_datetime(onset),
                "until": to_datetime(int(time[-1])),
                "errors": errors,
                "audited": labels,
                "max_error": max_error,
            },
        )


def _speaks_from(forecaster: WatchedForecaster, scope: WatchedScope) -> int:
    """Give the time before which an item is older news than the policy, or than a stop."""
    turn, certificate = forecaster.turn, forecaster.live.certificate
    limit = certificate and certificate.limit_for(scope.value)
    days = [each.last_day for each in limit.origins if each.last_day] if limit else []
    start = turn.now - DAYS_KEPT * DAY
    if days:
        start = int(np.datetime64(max(days), "D").astype(np.int64)) * DAY
    return max(start, turn.memory.labels_from, turn.now - LENGTH)
