"""Watching the error rate among automated items, and stopping where it is too high."""

from __future__ import annotations

import copy
from collections.abc import Mapping

import numpy as np

from truing.loop.affected_items import AffectedItems
from truing.loop.audit_arrays import AUDIT_WAIT, MONTH, NEVER
from truing.loop.audit_queries import settled_by_outcome_since
from truing.loop.audits import Audits
from truing.loop.certify.schedule import LENGTH
from truing.loop.findings import CohortErrors, ErrorEvidence
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.memory.scope import ScopeMemory, StopReason
from truing.loop.messages import actions, alarms
from truing.loop.monitors.detector_state import WARNING_LASTS, Crossing
from truing.loop.monitors.queries import Traffic, first_day_with_opened_audits
from truing.loop.results import STOPPING
from truing.policy.scopes import Scopes
from truing.stats.arrays import Bools
from truing.stats.drift import fisher_p_value
from truing.store.times import DAY, to_datetime

_COHORT_P_VALUE = 0.01
_OVERDUE_DAYS = 180
"""How far back overdue audits are looked for, so that one which never ends costs little."""


def watch_errors(forecaster: WatchedForecaster, changed_from: int) -> None:
    """Bring each scope's detector up to date, and act on a warning or a breach.

    `changed_from` is when the oldest audit with a new label was drawn.
    """
    turn, memory = forecaster.turn, forecaster.memory
    changed_from = min(changed_from, memory.take_relabelled())
    if memory.unopened <= turn.now - AUDIT_WAIT:
        changed_from = min(changed_from, memory.unopened)
    unread = any(not scope.memory.detector.stakes for scope in forecaster.watched_scopes)
    if forecaster.scopes and (changed_from < NEVER or turn.new_day or unread):
        day = min(scope.memory.reads_from(changed_from) for scope in forecaster.watched_scopes)
        audits = forecaster.audits(
            day * DAY, detail="scopes" if forecaster.scopes.each else "errors"
        )
        arrays, places = audits.arrays, audits.places(forecaster.scopes)
        for scope in forecaster.watched_scopes:
            rows = places == scope.place
            own = rows & audits.automated
            scope.memory.steer(
                arrays.take(own), audits.wrong[own], audits.disputed[own], day, turn.now
            )
            if crossing := _observe(forecaster, scope.memory, audits, rows, audits.wrong, day):
                found = _error_evidence(forecaster, scope, crossing.onset, crossing.at)
                evidence = {**found, "evidence": crossing.evidence}
                declare_breach(
                    forecaster, scope, crossing.onset, alarms.errors_found(found), evidence
                )
        unopened = arrays.time[~arrays.opened & (arrays.time > turn.now - AUDIT_WAIT)]
        memory.note_unopened(int(unopened.min(initial=NEVER)), day * DAY)
    for scope in forecaster.watched_scopes:
        _warn_or_keep_alarms(forecaster, scope)
        if turn.now >= scope.memory.period.began + LENGTH:
            scope.memory.begin_period(
                turn.now, turn.last_decision, recovering=bool(scope.memory.stopped)
            )
            summary = actions.period_begun(forecaster.title(scope))
            turn.record("period", summary, **forecaster.about(scope))


def _observe(
    forecaster: WatchedForecaster,
    memory: ScopeMemory,
    audits: Audits,
    rows: Bools,
    wrong: Bools,
    day: int,
) -> Crossing | None:
    """Give some of the audits from `day` on to a scope's detector."""
    turn, cluster = forecaster.turn, audits.cluster
    return memory.observe(
        audits.arrays.take(rows),
        audits.automated[rows],
        wrong[rows],
        day,
        turn.now,
        cluster=None if cluster is None else cluster[rows],
        unopened_count_until=turn.memory.unopened_count_until,
    )


def _automated_rows(
    forecaster: WatchedForecaster, scope: WatchedScope | None, audits: Audits
) -> Bools:
    """Mark the audits of a scope's automated items."""
    if scope is None or forecaster.scopes is None:
        return audits.automated
    return np.asarray(audits.automated & (audits.places(forecaster.scopes) == scope.place))


def _error_evidence(
    forecaster: WatchedForecaster, scope: WatchedScope, since: int, until: int
) -> ErrorEvidence:
    """Count the audits behind an alarm.

    They were picked out for looking bad, so an interval around their rate would mislead.
    """
    audits = forecaster.audits(since, until + 1)
    rows = _automated_rows(forecaster, scope, audits) & audits.arrays.resolved
    return {
        "since": to_datetime(since),
        "until": to_datetime(until),
        "errors": int(audits.wrong[rows].sum()),
        "ambiguous": int(audits.ambiguous[rows].sum()),
        "audited": int(rows.sum()),
        "max_error": scope.memory.max_error,
        "cohort": _worst_cohort(audits, rows),
    }


def _worst_cohort(audits: Audits, rows: Bools) -> CohortErrors | None:
    """Find the cohort value that holds most of the errors, if its size does not explain that."""
    audited, wrong = audits.by_cohort(rows), audits.by_cohort(rows & audits.wrong)
    total, errors = int(rows.sum()), int(audits.wrong[rows].sum())
    p_values = {
        key: fisher_p_value((count, errors - count), (audited[key], total - audited[key]))
        for key, count in wrong.items()
        if count > errors / 2 and count * total > errors * audited[key]
    }
    if not p_values:
        return None
    key = min(p_values, key=p_values.__getitem__)
    if p_values[key] >= _COHORT_P_VALUE:
        return None
    return {"name": key[0], "value": key[1], "errors": wrong[key], "audited": audited[key]}


def declare_breach(
    forecaster: WatchedForecaster,
    scope: WatchedScope,
    onset: int,
    finding: str,
    evidence: Mapping[str, object],
) -> None:
    """Stop a scope whose errors have been over its tolerance from `onset`, and raise the alarm."""
    turn = forecaster.turn
    stop(forecaster, scope, "breach")
    turn.alarms.pop(("warning", forecaster.key(scope)), None)
    turn.memory.retire_labels_before(onset)
    forecaster.memory.restart_calibration(onset)
    scopes = None if scope is forecaster.flag_scope else forecaster.scopes
    affected = AffectedItems(
        forecaster_id=forecaster.id,
        since=onset,
        until=turn.now,
        scopes=scopes or Scopes(default=scope.memory.max_error),
        place=scope.place,
    )
    items = affected.items(turn.tx, turn.name)
    turn.alarm(
        "breach",
        forecaster.key(scope),
        **alarms.breach(forecaster.title(scope), finding),
        evidence={**evidence, "items": len(items), "meanwhile": affected},
        examples=tuple(items[-5:]),
        **forecaster.about(scope),
    )


def _warn_or_keep_alarms(forecaster: WatchedForecaster, scope: WatchedScope) -> None:
    turn, memory, key = forecaster.turn, scope.memory, forecaster.key(scope)
    if memory.stopped:
        # A stop may be inherited from a scope that has gone, and then so is its alarm.
        others = {forecaster.key(each) for each in forecaster.watched_scopes} - {key}
        for kind, subject in turn.open_alarms:
            own = subject.startswith(f"{forecaster.id} ") and subject not in others
            if own and kind in STOPPING:
                turn.keep_alarm(kind, subject)
    elif memory.is_warned(turn.now):
        forecaster.withdraw(scope, actions.WARNING_RAISED)
        if ("warning", key) in turn.open_alarms:
            turn.keep_alarm("warning", key)
            return
        found = _error_evidence(
            forecaster, scope, memory.detector.onset(), memory.detector.warned_until - WARNING_LASTS
        )
        turn.alarm(
            "warning",
            key,
            **alarms.warning(forecaster.title(scope), found),
            evidence={**found, "evidence": memory.detector.evidence},
            **forecaster.about(scope),
        )


def stop_if_unaudited(forecaster: WatchedForecaster, first_unanswered: int | None) -> None:
    """Stop where the audits have told nothing for a month, or overdue ones could hide a breach.

    `first_unanswered` is when the first audit after the last answered one was drawn.
    """
    turn, overdue_from = forecaster.turn, None
    if first_unanswered is not None and first_unanswered <= turn.now - MONTH:
        newest = turn.memory.newest_resolved_draw_time
        if settled_by_outcome_since(turn.tx, turn.name, newest, turn.now - MONTH):
            first_unanswered = None  # outcomes take their time, and these are still coming
    if turn.new_day and forecaster.watched_scopes:
        days = turn.window(turn.today - _OVERDUE_DAYS, (turn.now - MONTH) // DAY)
        overdue_from = first_day_with_opened_audits(Traffic(days, forecaster.id))
    for scope in filter(None, (*forecaster.watched_scopes, forecaster.recall_scope)):
        if not forecaster.automates(scope):
            continue
        if first_unanswered is not None and first_unanswered <= turn.now - MONTH:
            text = alarms.stopped_for_unanswered_audits(forecaster.title(scope), first_unanswered)
        elif scope is forecaster.flag_scope:
            continue
        elif overdue_from is not None and _overdue_would_breach(forecaster, scope, overdue_from):
            text = alarms.stopped_for_overdue_audits(forecaster.title(scope))
        else:
            continue
        stop(forecaster, scope, "unaudited")
        turn.alarm("unaudited", forecaster.key(scope), **text, **forecaster.about(scope))


def _overdue_would_breach(forecaster: WatchedForecaster, scope: WatchedScope, first: int) -> bool:
    """Run a copy of the detector in which audits unresolved for a month count as wrong."""
    now, trial = forecaster.turn.now, copy.deepcopy(scope.memory)
    day = trial.detector.resume_day(first * DAY)
    audits = forecaster.audits(day * DAY, detail="scopes")
    arrays = audits.arrays
    overdue = arrays.opened & ~arrays.resolved & (arrays.time <= now - MONTH)
    rows = _automated_rows(forecaster, scope, audits)
    return _observe(forecaster, trial, audits, rows, audits.wrong | overdue, day) is not None


def stop(forecaster: WatchedForecaster, scope: WatchedScope, reason: StopReason) -> None:
    """Stop automating in a scope until fresh labels certify a threshold."""
    turn = forecaster.turn
    scope.memory.stop(reason, turn.now, turn.last_decision)
    forecaster.withdraw(scope, actions.STOPPED_SINCE)
    turn.record(
        "stop",
        actions.stopped(forecaster.title(scope)),
        cause=reason,
        threshold=forecaster.threshold(scope),
        **forecaster.about(scope),
    )
