"""Watching the error rate among automated items, and stopping where it is too high."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from truing.loop.affected_items import AffectedItems
from truing.loop.audit_arrays import MONTH, NEVER, PATIENCE
from truing.loop.audits import Audits
from truing.loop.certify.schedule import LENGTH
from truing.loop.monitors.detector_state import WARNING_LASTS, Crossing
from truing.loop.state import StopReason
from truing.loop.subject import Subject, WatchedScope
from truing.policy.scopes import Stop
from truing.reports import words
from truing.stats.arrays import Bools
from truing.stats.drift import fisher_p_value
from truing.store.controls.stored import set_stop
from truing.store.times import DAY, to_datetime

_BY_CHANCE = 0.01
_RECOVERY = (
    "Audits have been raised, and a threshold will be proposed once fresh labels certify one."
)


def watch(subject: Subject, changed: int) -> None:
    """Bring each scope's detector up to date. `changed` is the oldest audit with a new label."""
    turn, forecast = subject.turn, subject.forecast
    if forecast.unopened <= turn.now - PATIENCE:
        changed = min(changed, forecast.unopened)
    unread = any(not scope.watch.track.stakes for scope in subject.watched_scopes)
    if subject.scopes and (changed < NEVER or turn.new_day or unread):
        day = min(scope.watch.reads_from(changed) for scope in subject.watched_scopes)
        audits = subject.audits(day * DAY, detail="scopes" if subject.scopes.each else "errors")
        draws, places = audits.draws, audits.places(subject.scopes)
        for scope in subject.watched_scopes:
            rows = places == scope.place
            automated, wrong = audits.automated[rows], audits.wrong[rows]
            if crossing := scope.watch.observe(draws.take(rows), automated, wrong, day, turn.now):
                _breach(subject, scope, crossing)
        unopened = draws.time[~draws.opened & (draws.time > turn.now - PATIENCE)]
        earlier = forecast.unopened if forecast.unopened < day * DAY else NEVER
        forecast.unopened = int(unopened.min(initial=earlier))
    for scope in subject.watched_scopes:
        _warn(subject, scope)
        if turn.now >= scope.watch.period.began + LENGTH:
            scope.watch.begin(turn.now, turn.last_decision, recovering=bool(scope.watch.stopped))
            summary = f"A new year of attempts begins for {subject.title(scope)}."
            turn.record("period", summary, **subject.about(scope))


def _automated_rows(subject: Subject, scope: WatchedScope | None, audits: Audits) -> Bools:
    """Mark the audits of a scope's automated items."""
    if scope is None or subject.scopes is None:
        return audits.automated
    return np.asarray(audits.automated & (audits.places(subject.scopes) == scope.place))


def _seen(subject: Subject, scope: WatchedScope, since: int, until: int) -> dict[str, Any]:
    """Count the audits behind an alarm. They were picked out for looking bad, so no interval."""
    audits = subject.audits(since, until + 1)
    rows = _automated_rows(subject, scope, audits) & audits.draws.resolved
    return {
        "since": to_datetime(since),
        "until": to_datetime(until),
        "errors": int(audits.wrong[rows].sum()),
        "ambiguous": int(audits.ambiguous[rows].sum()),
        "audited": int(rows.sum()),
        "max_error": scope.watch.max_error,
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
    if not chances or chances[key := min(chances, key=chances.__getitem__)] >= _BY_CHANCE:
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


def _breach(subject: Subject, scope: WatchedScope, crossing: Crossing) -> None:
    turn, seen = subject.turn, _seen(subject, scope, crossing.onset, crossing.at)
    stop(subject, scope, "breach")
    turn.memory.labels_from = max(turn.memory.labels_from, crossing.onset)
    subject.forecast.refit_from = crossing.onset
    assert subject.scopes
    meanwhile = AffectedItems(
        forecaster_id=subject.id,
        since=crossing.onset,
        until=turn.now,
        scopes=subject.scopes,
        place=scope.place,
    )
    items = meanwhile.items(turn.tx, turn.name)
    turn.alarm(
        "breach",
        subject.key(scope),
        message=f"Automation of {subject.title(scope)} has stopped: {_finding(seen)}.",
        action=f"Find what changed. {words.count(len(items), 'item')} automated meanwhile had no "
        "review: `truing alarms {id} --items FILE` lists them, and `--send-back` queues them. "
        + _RECOVERY,
        evidence=seen
        | {"evidence": crossing.evidence, "items": len(items), "meanwhile": meanwhile},
        examples=tuple(items[-5:]),
        **subject.about(scope),
    )


def _warn(subject: Subject, scope: WatchedScope) -> None:
    turn, watch, key = subject.turn, scope.watch, subject.key(scope)
    if watch.stopped:
        turn.keep("breach", key)
        turn.keep("unaudited", key)
    elif turn.now < watch.track.warned_until:
        turn.close(key, "overtaken", "The latest audits have raised a warning.")
        if ("warning", key) in turn.open_alarms:
            turn.keep("warning", key)
            return
        seen = _seen(subject, scope, watch.track.onset(), watch.track.warned_until - WARNING_LASTS)
        turn.alarm(
            "warning",
            key,
            message=f"Errors in {subject.title(scope)} may have risen: {_finding(seen)}.",
            action="Answer audits and disputes promptly, and look for a change in the items. More "
            "are being audited, and automation stops by itself if they confirm the rise.",
            evidence=seen | {"evidence": watch.track.evidence},
            **subject.about(scope),
        )


def stop_if_unaudited(subject: Subject, unanswered: int | None, undecided: int | None) -> None:
    """Stop where the audits have told nothing for a month.

    `unanswered` is when the first audit after the last answered one was drawn, and `undecided` when
    the oldest open dispute began.
    """
    turn = subject.turn
    silent = unanswered is not None and unanswered <= turn.now - MONTH
    for scope in subject.watched_scopes:
        if not subject.automates(scope):
            continue
        if silent and unanswered is not None:
            why = f"no audit drawn since {to_datetime(unanswered):%Y-%m-%d} has been answered"
            remedy = "Have the audits answered."
        elif (
            undecided is not None
            and turn.new_day
            and _disputes_would_breach(subject, scope, undecided)
        ):
            why = "disputes over a month old would show a breach if they were upheld"
            remedy = "Have an adjudicator settle them."
        else:
            continue
        stop(subject, scope, "unaudited")
        turn.alarm(
            "unaudited",
            subject.key(scope),
            message=f"Automation of {subject.title(scope)} has stopped: {why}.",
            action=f"{remedy} {_RECOVERY}",
            **subject.about(scope),
        )


def _disputes_would_breach(subject: Subject, scope: WatchedScope, oldest: int) -> bool:
    now = subject.turn.now
    if oldest > now - MONTH:
        return False
    trial = copy.deepcopy(scope.watch)
    day = trial.track.resume_day(oldest - PATIENCE)
    audits = subject.audits(day * DAY)
    draws = audits.draws
    overdue = draws.opened & ~draws.resolved & (draws.time <= now - MONTH)
    rows = _automated_rows(subject, scope, audits)
    return trial.observe(draws, rows, audits.wrong | overdue, day, now) is not None


def stop(subject: Subject, scope: WatchedScope, reason: StopReason) -> None:
    """Stop automating in a scope until fresh labels certify a threshold."""
    turn = subject.turn
    scope.watch.stop(reason, turn.now, turn.last_decision)
    turn.close(subject.key(scope), "overtaken", "Automation has been stopped since.")
    turn.record(
        "stop",
        f"Stopped automating {subject.title(scope)}.",
        cause=reason,
        threshold=subject.threshold(scope),
        **subject.about(scope),
    )


def enforce_stops(subject: Subject) -> None:
    """Make the controls stop the scopes that are stopped, and no others."""
    turn, scopes = subject.turn, subject.scopes
    if scopes is None and subject.forecast.watches:
        return
    values = [scope.value for scope in subject.watched_scopes if scope.watch.stopped]
    stopped = Stop.of(scopes, values) if scopes and values else None
    if stopped != subject.active.stop:
        turn.later(set_stop, turn.name, subject.id, stopped, turn.now)
