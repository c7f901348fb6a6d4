"""Watching the error rate among automated items, and stopping where it is too high."""

from __future__ import annotations

import copy

import numpy as np

from truing.loop.affected_items import AffectedItems
from truing.loop.audit_arrays import AUDIT_WAIT, MONTH, NEVER
from truing.loop.audits import Audits
from truing.loop.certify.schedule import LENGTH
from truing.loop.findings import CohortErrors, ErrorEvidence
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.messages import actions, alarms
from truing.loop.monitors.detector_state import WARNING_LASTS, Crossing
from truing.loop.state import StopReason
from truing.stats.arrays import Bools
from truing.stats.drift import fisher_p_value
from truing.store.times import DAY, to_datetime

_COHORT_P_VALUE = 0.01


def watch_errors(forecaster: WatchedForecaster, changed_from: int) -> None:
    """Bring each scope's detector up to date, and act on a warning or a breach.

    `changed_from` is when the oldest audit with a new label was drawn.
    """
    turn, memory = forecaster.turn, forecaster.memory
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
            automated, wrong = audits.automated[rows], audits.wrong[rows]
            if crossing := scope.memory.observe(arrays.take(rows), automated, wrong, day, turn.now):
                _breach(forecaster, scope, crossing)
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


def _breach(forecaster: WatchedForecaster, scope: WatchedScope, crossing: Crossing) -> None:
    turn, found = forecaster.turn, _error_evidence(forecaster, scope, crossing.onset, crossing.at)
    stop(forecaster, scope, "breach")
    turn.memory.retire_labels_before(crossing.onset)
    forecaster.memory.restart_calibration(crossing.onset)
    assert forecaster.scopes
    affected = AffectedItems(
        forecaster_id=forecaster.id,
        since=crossing.onset,
        until=turn.now,
        scopes=forecaster.scopes,
        place=scope.place,
    )
    items = affected.items(turn.tx, turn.name)
    turn.alarm(
        "breach",
        forecaster.key(scope),
        **alarms.breach(forecaster.title(scope), found, len(items)),
        evidence={
            **found,
            "evidence": crossing.evidence,
            "items": len(items),
            "meanwhile": affected,
        },
        examples=tuple(items[-5:]),
        **forecaster.about(scope),
    )


def _warn_or_keep_alarms(forecaster: WatchedForecaster, scope: WatchedScope) -> None:
    turn, memory, key = forecaster.turn, scope.memory, forecaster.key(scope)
    if memory.stopped:
        turn.keep_alarm("breach", key)
        turn.keep_alarm("unaudited", key)
    elif memory.is_warned(turn.now):
        turn.close_proposal(key, "overtaken", actions.WARNING_RAISED)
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


def stop_if_unaudited(
    forecaster: WatchedForecaster, first_unanswered: int | None, oldest_dispute: int | None
) -> None:
    """Stop where the audits have told nothing for a month.

    `first_unanswered` is when the first audit after the last answered one was drawn, and
    `oldest_dispute` is when the oldest open dispute began.
    """
    turn = forecaster.turn
    for scope in forecaster.watched_scopes:
        if not forecaster.automates(scope):
            continue
        if first_unanswered is not None and first_unanswered <= turn.now - MONTH:
            text = alarms.stopped_for_unanswered_audits(forecaster.title(scope), first_unanswered)
        elif (
            oldest_dispute is not None
            and turn.new_day
            and _disputes_would_breach(forecaster, scope, oldest_dispute)
        ):
            text = alarms.stopped_for_old_disputes(forecaster.title(scope))
        else:
            continue
        stop(forecaster, scope, "unaudited")
        turn.alarm("unaudited", forecaster.key(scope), **text, **forecaster.about(scope))


def _disputes_would_breach(forecaster: WatchedForecaster, scope: WatchedScope, oldest: int) -> bool:
    """Run a copy of the detector in which audits unresolved for a month count as wrong."""
    now = forecaster.turn.now
    if oldest > now - MONTH:
        return False
    trial = copy.deepcopy(scope.memory)
    day = trial.detector.resume_day(oldest - AUDIT_WAIT)
    audits = forecaster.audits(day * DAY)
    arrays = audits.arrays
    overdue = arrays.opened & ~arrays.resolved & (arrays.time <= now - MONTH)
    rows = _automated_rows(forecaster, scope, audits)
    return trial.observe(arrays, rows, audits.wrong | overdue, day, now) is not None


def stop(forecaster: WatchedForecaster, scope: WatchedScope, reason: StopReason) -> None:
    """Stop automating in a scope until fresh labels certify a threshold."""
    turn = forecaster.turn
    scope.memory.stop(reason, turn.now, turn.last_decision)
    turn.close_proposal(forecaster.key(scope), "overtaken", actions.STOPPED_SINCE)
    turn.record(
        "stop",
        actions.stopped(forecaster.title(scope)),
        cause=reason,
        threshold=forecaster.threshold(scope),
        **forecaster.about(scope),
    )
