"""How much is audited: more while a threshold is sought, or while something is in doubt."""

from __future__ import annotations

import math
from collections.abc import Sequence

from truing.loop.forecaster import WatchedForecaster
from truing.loop.messages import actions
from truing.loop.state import ScopeMemory
from truing.loop.turn import Turn
from truing.policy.scopes import Scopes
from truing.store.controls.stored import set_audit_floors

RAISE_FACTOR = 3
"""How many times the ordinary rate is audited while an alarm calls for more."""
_DOUBTS = ("score_drift", "cost", "calibration")
# Traffic wobbles from day to day, and the rate should not follow every wobble.
_SLACK = 1.15


def set_audit_rates(forecaster: WatchedForecaster) -> None:
    """Put in force the audit rate that each scope needs."""
    turn = forecaster.turn
    doubts = [kind for kind in _DOUBTS if (kind, str(forecaster.id)) in turn.alarms]
    if turn.now < turn.memory.audits_raised_until:
        doubts.append("changed")
    room = _spare_audit_rate(turn)
    wanted = {"*": _raised(doubts, turn.audit_rate, room)}
    for scope in forecaster.watched_scopes:
        wanted[scope.name] = needed_audit_rate(
            scope.memory,
            now=turn.now,
            automates=forecaster.automates(scope),
            items_a_day=scope.volume,
            usual_rate=turn.audit_rate,
            doubts=doubts,
            room=room,
        )
    floors = turn.state.controls.floors.get(forecaster.id)
    current = {floors.name(value): rate for value, rate in floors.rates.items()} if floors else {}
    rates = {name: rate for name, (rate, _) in wanted.items()}
    if current.keys() == rates.keys() and all(
        rate / _SLACK <= current[name] <= rate * _SLACK for name, rate in rates.items()
    ):
        return
    if floors is None and not forecaster.watched_scopes and not doubts:
        return
    turn.later(
        set_audit_floors,
        turn.name,
        forecaster.id,
        (forecaster.scopes or Scopes()).with_rates(rates),
        turn.now,
    )
    for part in forecaster.scopes_or_whole:
        name = part.name if part else "*"
        rate, causes = wanted[name]
        if rate != current.get(name, 0):
            rate = max(rate, turn.audit_rate)
            summary = actions.audit_rate_set(forecaster.title(part), rate)
            turn.record("audit_rate", summary, rate=rate, causes=causes, **forecaster.about(part))


def needed_audit_rate(
    memory: ScopeMemory,
    *,
    now: int,
    automates: bool,
    items_a_day: float,
    usual_rate: float,
    doubts: Sequence[str] = (),
    room: float = math.inf,
) -> tuple[float, list[str]]:
    """Give the least audit rate that a scope needs, and its causes. It is 0 if nothing raises it.

    This reads no database and no clock, and leaves `memory` as it is. `automates` says whether
    anything in the scope is automated. `doubts` are causes that concern the whole forecaster,
    and `room` is the highest rate at which the reviewers could audit automated items.
    """
    pace = memory.period.pace(items_a_day) if memory.period.unit else 0.0
    if not automates and memory.period.next_at is not None:
        # People answer these items anyway, so an audit takes none of their capacity.
        return _rounded(pace), ["shadow"]
    causes = [*doubts]
    if memory.is_warned(now):
        causes.append("warning")
    if now < memory.catching_up_until:
        causes.append("recovery")
    if "changed" in causes or "recovery" in causes:
        return _raised(causes, usual_rate, room, at_least=pace)
    return _raised(causes, usual_rate, room)


def _raised(
    causes: list[str], usual_rate: float, room: float, at_least: float = 0.0
) -> tuple[float, list[str]]:
    """Give a raised rate, no higher than the reviewers have room for."""
    if not causes:
        return 0.0, causes
    rate = min(1.0, max(RAISE_FACTOR * usual_rate, at_least))
    if room < rate:
        return _rounded(room) if room > usual_rate else 0.0, [*causes, "capacity"]
    return _rounded(rate), causes


def _spare_audit_rate(turn: Turn) -> float:
    """Give the share of automated items that the reviewers could audit beside their other work."""
    capacity = turn.settings.review.capacity_per_day
    if not capacity:
        return math.inf
    items, automated = turn.traffic.usual()
    if not automated:
        return math.inf
    return (capacity - (items - automated)) / automated


def _rounded(rate: float) -> float:
    """Round a rate to three significant figures."""
    return round(rate, 2 - math.floor(math.log10(rate))) if rate > 0 else 0.0
