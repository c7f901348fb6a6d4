"""The monthly record that every threshold in force was set against the month's labels."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

import msgspec

from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.messages import actions
from truing.loop.monitors.queries import rechecks_since
from truing.loop.monitors.verdicts import finding, floor_sentence, margin_sentence, verdict
from truing.loop.queries import daily_totals
from truing.loop.turn import Turn
from truing.policy.scopes import Scopes
from truing.store.daily import DailySums, read_scope_sums
from truing.store.times import DAY, to_datetime, to_time

_Recheck = tuple[int, dict[str, Any]]
"""The time and the detail of a re-check's event."""


def record_monthly_recheck(turn: Turn, forecasters: list[WatchedForecaster]) -> None:
    """Record last month's error rates on a month's first check, and again after late news."""
    end = _month_of(turn.now)
    last_month = _month_of(to_time(end) - 1)
    turn.memory.note_complete({each.covers: each.last_time for each in turn.declarations.values()})
    oldest = turn.memory.claim_recheck(
        f"{last_month:%Y-%m}", to_time(last_month), new_day=turn.new_day
    )
    if oldest >= to_time(end):
        return
    since, due = to_time(_month_of(oldest)), defaultdict(set)
    for row in daily_totals(turn.tx, turn.name, since // DAY, to_time(end) // DAY - 1):
        if row.automated:
            due[row.forecaster_id].add(_month_of(row.day * DAY))
    events = rechecks_since(turn.tx, turn.name, since) if due else []
    earlier = [(time, msgspec.json.decode(detail)) for time, detail in events]
    in_use = {forecaster.id: forecaster for forecaster in forecasters}
    for key, months in due.items():
        forecaster = in_use.get(key) or WatchedForecaster(turn, key, turn.memory.forecaster(key, 0))
        for start in sorted(months):
            following = _month_of(to_time(start + timedelta(days=31)))
            days = turn.window(to_time(start) // DAY, to_time(following) // DAY - 1)
            sums = read_scope_sums(days, forecaster.scopes or Scopes(), forecaster.live, key)
            for scope in forecaster.scopes_or_whole:
                if (own := sums[scope.place if scope else 0]).automated:
                    _recheck(forecaster, scope, start, own, earlier)


def _month_of(time: int) -> datetime:
    return to_datetime(time // DAY * DAY).replace(day=1)


def _recheck(
    forecaster: WatchedForecaster,
    scope: WatchedScope | None,
    start: datetime,
    sums: DailySums,
    earlier: list[_Recheck],
) -> None:
    """Record one scope's month, unless that is on record already with the same figures."""
    turn = forecaster.turn
    shared_mistakes = turn.settings.loop.shared_mistakes
    error = sums.error(shared_mistakes)
    about = {"month": f"{start:%Y-%m}", "forecaster_id": forecaster.id, **forecaster.about(scope)}
    own = [each for each in earlier if all(each[1].get(k, v) == v for k, v in about.items())]
    in_force: dict[str, Any] = {
        "max_error": scope and scope.memory.max_error,
        "threshold": scope and forecaster.threshold(scope),
        "rule": forecaster.live.rule,
        "version": forecaster.active.version,
        "stopped": scope and scope.memory.stopped,
    }
    time, last = own[-1] if own else (0, {})
    in_force |= {name: last[name] for name in in_force.keys() & last.keys()}
    max_error = in_force["max_error"]
    found = verdict(error, max_error)
    if last and found == last["verdict"]:
        counts = (last["error"][name] for name in ("count", "total", "unresolved"))
        now = (error.count, error.total, error.unresolved, sums.overturned)
        if (*counts, last.get("overturned", 0)) == now:
            return
        if len(own) > 1 and time // DAY == turn.today:  # labels that trickle in make one a day
            turn.memory.postpone_recheck(to_time(start))
            return
    summary = actions.month_rechecked(
        forecaster.title(scope),
        about["month"],
        error,
        finding(error, max_error, turn.settings.loop),
    )
    if margin := margin_sentence(error, shared_mistakes):
        summary += f" {margin}"
    if sums.overturned:
        summary += f" {floor_sentence(sums.overturned, sums.automated, error)}"
    if last:
        summary += f" What is known has changed since the re-check of {to_datetime(time):%Y-%m-%d}."
    turn.record(
        "recheck",
        summary,
        error=error,
        overturned=sums.overturned,
        automated=sums.automated,
        verdict=found,
        **in_force,
        **about,
    )
