"""What a forecaster's next attempts wait for, in the words that a check and status give."""

from __future__ import annotations

import math

from truing.loop.audit_arrays import AUDIT_WAIT
from truing.loop.certify.attempts import is_frozen
from truing.loop.certify.schedule import ERRORS_ALLOWED, FLAG_ERRORS, LENGTH, SHADOW_DAYS
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.messages.alarms import date
from truing.reports import words
from truing.store.times import DAY

_MOST_SCOPES = 5


def note_outlook(forecaster: WatchedForecaster) -> None:
    """Remember what holds up any attempt, and what each scope without a threshold still needs."""
    scopes = sorted(forecaster.watched_scopes, key=lambda scope: -scope.volume)
    scopes += [forecaster.flag_scope] if forecaster.flag_scope else []
    said = [*filter(None, (_held_up(forecaster, scope) for scope in scopes))]
    said += [_next_attempt(forecaster, scope) for scope in scopes if _seeks(forecaster, scope)]
    if rest := said[_MOST_SCOPES:]:
        more = words.count(len(rest), "more scope")
        said[_MOST_SCOPES:] = [f"Attempts are also awaited for {more} of {forecaster.title()}."]
    forecaster.memory.note_outlook(forecaster.active.version, said)


def _held_up(forecaster: WatchedForecaster, scope: WatchedScope) -> str | None:
    attempt, now = scope.memory.period.attempt, forecaster.turn.now
    if not attempt or attempt.tried or not attempt.unsettled or scope.memory.is_warned(now):
        return None
    return (
        f"Attempt {attempt.number} for {forecaster.title(scope)} is due, and waits for "
        f"{words.count(attempt.unsettled, 'disputed or unsettled audit')}. It is made at the first "
        f"check after the last is settled, or on {date(attempt.unsettled_from + AUDIT_WAIT)} with "
        "any that are left counted as wrong."
    )


def _seeks(forecaster: WatchedForecaster, scope: WatchedScope) -> bool:
    """Say whether a scope lacks a certificate, and has neither a proposal nor a held-up attempt."""
    proposed = {forecaster.key(scope), forecaster.switch_key} & forecaster.turn.proposed
    if proposed or _held_up(forecaster, scope):
        return False
    if scope is not forecaster.flag_scope and is_frozen(forecaster, scope):
        return False
    return bool(scope.memory.stopped) or forecaster.threshold(scope) is None


def _next_attempt(forecaster: WatchedForecaster, scope: WatchedScope) -> str:
    turn, title, period = forecaster.turn, forecaster.title(scope), scope.memory.period
    if scope.memory.is_warned(turn.now):
        until = date(scope.memory.detector.warned_until)
        return f"No attempt to certify {title} is made before {until}, because of a warning."
    if period.next_at is None:
        until = date(period.began + LENGTH)
        return f"This year's attempts to certify {title} are used up. More begin on {until}."
    labels, errors = "labels", ERRORS_ALLOWED
    if scope is forecaster.flag_scope and (goal := forecaster.flag_goal):
        which = "of" if goal.measure == "recall" else "other than"
        labels, errors = f"labels {which} “{words.shorten(goal.answer)}”", FLAG_ERRORS
    said = (
        f"The next attempt to certify {title} is at {period.next_at:,} {labels}, with "
        f"{period.labels:,} so far."
    )
    fewest = math.ceil(errors / scope.memory.max_error - 1e-9)
    items = scope.volume * turn.traffic.share_without_backlog
    if not period.made and period.unit > fewest:
        said += (
            f" That is {SHADOW_DAYS} days of ordinary audits at {words.count(round(items), 'item')}"
            " a day, so it moves with the traffic."
        )
        if turn.traffic.may_be_backlog:
            said += f" If those were a backlog, quieter days lower it, to as few as {fewest:,}."
            if fewest <= period.labels < period.unit:
                enough = date(turn.traffic.day_of_fall(period.unit / period.labels) * DAY)
                said += f" With no more items, the labels so far would be enough on {enough}."
            return said
    lacking = period.next_at - period.labels
    if items and lacking > 0 and errors == ERRORS_ALLOWED and not forecaster.automates(scope):
        days = math.ceil(lacking / (items * max(period.pace(items), turn.audit_rate)))
        said += (
            f" If audits are answered as they come, that is in about {words.count(days, 'day')}."
        )
    return said
