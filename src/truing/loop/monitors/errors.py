"""Watching the error rate among automated items, and stopping where it is too high."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from truing.loop.affected_items import AffectedItems
from truing.loop.audit_arrays import AUDIT_WAIT, MONTH, NEVER
from truing.loop.audits import Audits
from truing.loop.certify.schedule import LENGTH
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.monitors.detector_state import WARNING_LASTS, Crossing
from truing.loop.state import StopReason
from truing.policy.scopes import Stop
from truing.reports import words
from truing.stats.arrays import Bools
from truing.stats.drift import fisher_p_value
from truing.store.controls.stored import set_stop
from truing.store.times import DAY, to_datetime

_COHORT_P_VALUE = 0.01
_RECOVERY = (
    "Audits have been raised, and a threshold will be proposed once fresh labels certify one."
)


def watch_errors(forecaster: WatchedForecaster, changed_from: int) -> None:
    """Bring each scope's detector up to date. `changed_from` is the oldest audit with a new label."""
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
        earlier = memory.unopened if memory.unopened < day * DAY else NEVER
        memory.unopened = int(unopened.min(initial=earlier))
    for scope in forecaster.watched_scopes:
        _warn(forecaster, scope)
        if turn.now >= scope.memory.period.began + LENGTH:
            scope.memory.begin(turn.now, turn.last_decision, recovering=bool(scope.memory.stopped))
            summary = f"A new year of attempts begins for {forecaster.title(scope)}."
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
) -> dict[str, Any]:
    """Count the audits behind an alarm. They were picked out for looking bad, so no interval."""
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


def _worst_cohort(audits: Audits, rows: Bools) -> dict[str, Any] | None:
    """Find the cohort value that holds most of the errors, if its size does not explain that."""
    audited, wrong = audits.by_cohort(rows), audits.by_cohort(rows & audits.wrong)
    total, errors = int(rows.sum()), int(audits.wrong[rows].sum())
    chances = {
        key: fisher_p_value((count, errors - count), (audited[key], total - audited[key]))
        for key, count in wrong.items()
        if count > errors / 2 and count * total > errors * audited[key]
    }
    if not chances or chances[key := min(chances, key=chances.__getitem__)] >= _COHORT_P_VALUE:
        return None
    return {"name": key[0], "value": key[1], "errors": wrong[key], "audited": audited[key]}


def _finding(seen: dict[str, Any]) -> str:
    finding = (
        f"{seen['errors']:,} of {words.count(seen['audited'], 'audited item')} automated from "
        f"{seen['since']:%Y-%m-%d} to {seen['until']:%Y-%m-%d} proved wrong"
        f"{' or ambiguous' * bool(seen['ambiguous'])}, against a tolerance of "
        f"{words.stated(seen['max_error'])}"
    )
    if cohort := seen["cohort"]:
        finding += (
            f". Of these errors, {cohort['errors']:,} are among the {cohort['audited']:,} items "
            f"with {cohort['name']} {words.shorten(cohort['value'])!r}"
        )
    return finding


def _breach(forecaster: WatchedForecaster, scope: WatchedScope, crossing: Crossing) -> None:
    turn, seen = forecaster.turn, _error_evidence(forecaster, scope, crossing.onset, crossing.at)
    stop(forecaster, scope, "breach")
    turn.memory.labels_from = max(turn.memory.labels_from, crossing.onset)
    forecaster.memory.refit_from = crossing.onset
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
        message=f"Automation of {forecaster.title(scope)} has stopped: {_finding(seen)}.",
        action=f"Find what changed. {words.count(len(items), 'item')} automated meanwhile had no "
        "review: `truing alarms {id} --items FILE` lists them, and `--send-back` queues them. "
        + _RECOVERY,
        evidence=seen | {"evidence": crossing.evidence, "items": len(items), "meanwhile": affected},
        examples=tuple(items[-5:]),
        **forecaster.about(scope),
    )


def _warn(forecaster: WatchedForecaster, scope: WatchedScope) -> None:
    turn, memory, key = forecaster.turn, scope.memory, forecaster.key(scope)
    if memory.stopped:
        turn.keep("breach", key)
        turn.keep("unaudited", key)
    elif turn.now < memory.detector.warned_until:
        turn.close(key, "overtaken", "The latest audits have raised a warning.")
        if ("warning", key) in turn.open_alarms:
            turn.keep("warning", key)
            return
        seen = _error_evidence(
            forecaster, scope, memory.detector.onset(), memory.detector.warned_until - WARNING_LASTS
        )
        turn.alarm(
            "warning",
            key,
            message=f"Errors in {forecaster.title(scope)} may have risen: {_finding(seen)}.",
            action="Answer audits and disputes promptly, and look for a change in the items. More "
            "are being audited, and automation stops by itself if they confirm the rise.",
            evidence=seen | {"evidence": memory.detector.evidence},
            **forecaster.about(scope),
        )


def stop_if_unaudited(
    forecaster: WatchedForecaster, unanswered: int | None, undecided: int | None
) -> None:
    """Stop where the audits have told nothing for a month.

    `unanswered` is when the first audit after the last answered one was drawn, and `undecided` when
    the oldest open dispute began.
    """
    turn = forecaster.turn
    silent = unanswered is not None and unanswered <= turn.now - MONTH
    for scope in forecaster.watched_scopes:
        if not forecaster.automates(scope):
            continue
        if silent and unanswered is not None:
            why = f"no audit drawn since {to_datetime(unanswered):%Y-%m-%d} has been answered"
            remedy = "Have the audits answered."
        elif (
            undecided is not None
            and turn.new_day
            and _disputes_would_breach(forecaster, scope, undecided)
        ):
            why = "disputes over a month old would show a breach if they were upheld"
            remedy = "Have an adjudicator settle them."
        else:
            continue
        stop(forecaster, scope, "unaudited")
        turn.alarm(
            "unaudited",
            forecaster.key(scope),
            message=f"Automation of {forecaster.title(scope)} has stopped: {why}.",
            action=f"{remedy} {_RECOVERY}",
            **forecaster.about(scope),
        )


def _disputes_would_breach(forecaster: WatchedForecaster, scope: WatchedScope, oldest: int) -> bool:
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
    turn.close(forecaster.key(scope), "overtaken", "Automation has been stopped since.")
    turn.record(
        "stop",
        f"Stopped automating {forecaster.title(scope)}.",
        cause=reason,
        threshold=forecaster.threshold(scope),
        **forecaster.about(scope),
    )


def enforce_stops(forecaster: WatchedForecaster) -> None:
    """Make the controls stop the scopes that are stopped, and no others."""
    turn, scopes = forecaster.turn, forecaster.scopes
    if scopes is None and forecaster.memory.scopes:
        return
    values = [scope.value for scope in forecaster.watched_scopes if scope.memory.stopped]
    stopped = Stop.of(scopes, values) if scopes and values else None
    if stopped != forecaster.active.stop:
        turn.later(set_stop, turn.name, forecaster.id, stopped, turn.now)
