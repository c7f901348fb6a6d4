"""Stopping a certified threshold once the application's own rules take too many of its items.

A certificate limits the errors among all the items that its policy would automate. The diverted
ones may all be right, so the limit for the rest is divided by the share that is left. For a flag's
goal, the items that can be right are those on the side of the cut where it makes no errors.
"""

from __future__ import annotations

import dataclasses
from math import sqrt
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from truing.intake.rows import stored_scores
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.messages import actions, alarms
from truing.loop.monitors import queries
from truing.loop.monitors.flags import revoke
from truing.loop.queries import published_time
from truing.policy.limit import LabelOrigin, Limit
from truing.policy.routes import AUTOMATE
from truing.policy.rules import chance_of
from truing.stats.arrays import Bools
from truing.stats.flags import would_err
from truing.store.audit_totals import with_shared_mistakes
from truing.store.facets import cohort_columns, texts
from truing.store.reasons import any_diverted
from truing.store.signals import read_signals
from truing.store.times import DAY, WEEK

_SAMPLE = 5_000


class _Kept(NamedTuple):
    """Of some items that the policy would automate, the share that was left to it."""

    share: float
    margin: float
    """The most that luck could plausibly have moved it by."""

    @classmethod
    def of(cls, left: Bools) -> _Kept:
        share = float(left.mean())
        return cls(share, 3 * (sqrt(share * (1 - share) / len(left)) + 1 / len(left)))


def watch_diverted(forecaster: WatchedForecaster) -> None:
    """End each certificate that no longer covers what was left to it in the last week."""
    turn, certified = forecaster.turn, forecaster.limits_in_force()
    if not (certified and any_diverted(turn.tx, turn.name, turn.now - WEEK)):
        return
    lately = _kept(forecaster, turn.now - WEEK, turn.now)
    for scope, limit in certified:
        if not (now := lately.get(scope.name)):
            continue
        enough = _error_shown(forecaster, scope, limit) / scope.memory.max_error
        if now.share + now.margin >= enough:
            continue
        then = _kept_among_labels(forecaster, scope, limit.origins)
        if now.share + now.margin < enough * (then.share - then.margin):
            title, about = forecaster.title(scope), forecaster.about(scope)
            stopped = revoke(forecaster, scope, "diverted", actions.TOO_MANY_DIVERTED)
            evidence = {"diverted": 1 - now.share, "diverted_before": 1 - then.share}
            flagged = scope is forecaster.recall_scope
            text = alarms.diverted(title, *evidence.values(), flagged=flagged, stopped=stopped)
            turn.alarm("diverted", forecaster.key(scope), **text, evidence=evidence, **about)


def _error_shown(forecaster: WatchedForecaster, scope: WatchedScope, limit: Limit) -> float:
    """Give the error rate that a certificate's labels show, which may be under its tolerance."""
    doors = {origin.door for origin in limit.origins}
    # A sample's count depends on when it stopped, and that of documents says nothing of items.
    if limit.error is None or not doors or "sample" in doors or limit.documents:
        return limit.max_error
    shared = forecaster.turn.settings.loop.shared_mistakes
    # The one-sided `bound` would be too low, since the same labels chose the threshold.
    if not shared or doors <= {"file", "outcome"}:
        return min(limit.error.upper, limit.max_error)
    if scope is forecaster.flag_scope:  # its margin depends on labels that it does not keep
        return limit.max_error
    return min(with_shared_mistakes(limit.error, shared).upper, limit.max_error)


def _kept_among_labels(
    forecaster: WatchedForecaster, scope: WatchedScope, origins: tuple[LabelOrigin, ...]
) -> _Kept:
    """Measure the traffic that a certificate's labels came from. Nothing in a file is diverted."""
    turn, whole, found = forecaster.turn, _Kept(1.0, 0.0), []
    published = published_time(turn.tx, turn.name, forecaster.active.version or 0)
    for origin in origins:
        kept = whole
        if origin.door in ("queue", "outcome") and origin.first_day and origin.last_day:
            days = np.array([origin.first_day, origin.last_day], "datetime64[D]").astype(np.int64)
            since, last = (days * DAY).tolist()
            if since < scope.memory.period.start < since + DAY:  # such as on the day of a stop
                since = scope.memory.period.start
            kept = _kept(forecaster, since, min(last + DAY, published)).get(scope.name, whole)
        found.append(kept)
    if not found:
        return whole
    return _Kept(*np.average(found, axis=0, weights=[each.labels for each in origins]).tolist())


def _kept(forecaster: WatchedForecaster, since: int, until: int) -> dict[str, _Kept]:
    """Replay a sample of some time's items under the policy in force, by the scope's name."""
    turn, live = forecaster.turn, forecaster.live
    rows = queries.sample_of_items(turn.tx, turn.name, forecaster.id, since, until, _SAMPLE)
    if not rows and forecaster.memory.rescored:
        rows = queries.scored_items(turn.tx, forecaster.id, since, until, _SAMPLE)
    if not rows:
        return {}
    policy = replace(live, stopped=None, rule=None if live.needs_whole_days else live.rule)
    ids, cohorts = np.array([row.id for row in rows]), texts([row.cohorts for row in rows])
    scores = stored_scores(turn.state.question, policy, rows, cohorts)
    if live.ranker:
        given = read_signals(turn.tx, forecaster.id, ids, live.ranker.given)
        scores = dataclasses.replace(scores, signals=given.columns)
    among = {}
    if forecaster.scopes:
        automated = policy.decide_all(scores).route == AUTOMATE
        watched = dataclasses.replace(scores, cohorts=cohort_columns(cohorts))
        places = forecaster.scopes.places(watched)
        among = {s.name: automated & (places == s.place) for s in forecaster.watched_scopes}
    if (scope := forecaster.flag_scope) and (rule := forecaster.flag_rule) and rule.measure:
        chance = chance_of(rule.answer, scores.score, turn.state.question)
        among[scope.name] = ~would_err(rule.measure, chance, rule.at) & ~np.isnan(chance)
    left = np.array([not row.diverted for row in rows])
    return {name: _Kept.of(left[own]) for name, own in among.items() if own.any()}
