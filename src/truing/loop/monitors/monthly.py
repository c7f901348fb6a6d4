"""The monthly record that every threshold in force was set against the month's audits."""

from __future__ import annotations

from datetime import timedelta

from truing.loop.forecaster import WatchedForecaster
from truing.loop.messages import actions
from truing.loop.turn import Turn
from truing.policy.scopes import Scopes
from truing.stats.intervals import Rate
from truing.store.daily import Window, read_scope_sums
from truing.store.times import DAY, to_datetime, to_time


def record_monthly_recheck(turn: Turn, forecasters: list[WatchedForecaster]) -> None:
    """On a month's first check, record last month's error rate under each threshold."""
    today = to_datetime(turn.today * DAY)
    end = today.replace(day=1)
    start = (end - timedelta(days=1)).replace(day=1)
    month = f"{start:%Y-%m}"
    if not turn.memory.claim_recheck(month):
        return
    window = Window(turn.tx, turn.name, to_time(start) // DAY, to_time(end) // DAY - 1)
    for forecaster in forecasters:
        sums = read_scope_sums(window, forecaster.scopes or Scopes(), forecaster.id)
        for scope in forecaster.scopes_or_whole:
            if not (own := sums[scope.place if scope else 0]).automated:
                continue
            error = own.automated_errors.rate()
            max_error = scope and scope.memory.max_error
            turn.record(
                "recheck",
                actions.month_rechecked(
                    forecaster.title(scope), month, error, finding(error, max_error)
                ),
                month=month,
                error=error,
                max_error=max_error,
                verdict=verdict(error, max_error),
                threshold=scope and forecaster.threshold(scope),
                rule=forecaster.live.rule,
                version=forecaster.active.version,
                stopped=scope and scope.memory.stopped,
                **forecaster.about(scope),
            )


def verdict(error: Rate, max_error: float | None) -> str:
    """Say how an audited error rate stands to its tolerance, in one word."""
    if max_error is None:
        return "no_tolerance"
    if error.estimate is None:
        return "no_audits"
    if error.bound <= max_error:
        return "shown"
    return "exceeded" if error.lower > max_error else "consistent"


def in_doubt(error: Rate, max_error: float, if_upheld: float | None = None) -> bool:
    """Say whether the estimate is over the tolerance, or would be if disputes were upheld."""
    return max(error.estimate or 0, if_upheld or 0) > max_error


def finding(error: Rate, max_error: float | None, *, if_upheld: float | None = None) -> str:
    """Put the verdict in words. An estimate over the tolerance is never called consistent."""
    found = verdict(error, max_error)
    if found == "consistent" and in_doubt(error, max_error or 0, if_upheld):
        found = "in_doubt"
    return actions.verdict(found, max_error or 0)
