"""How much is audited: more while a threshold is sought, or while something is in doubt."""

from __future__ import annotations

import math

from truing.loop.subject import Subject, WatchedScope
from truing.loop.turn import Turn
from truing.reports import words
from truing.store.controls.stored import set_audit_floors

RAISE = 3
"""How many times the ordinary rate is audited while an alarm calls for more."""
_DOUBTS = ("score_drift", "cost", "calibration")
# Traffic wobbles from day to day, and the rate should not follow every wobble.
_SLACK = 1.15


def set_effort(subject: Subject) -> None:
    """Put in force the audit rate that each scope needs."""
    turn = subject.turn
    doubts = [kind for kind in _DOUBTS if (kind, str(subject.id)) in turn.alarms]
    doubts += ["changed"] * (turn.now < turn.memory.hurried_until)
    wanted = {"*": _raised(turn, None, doubts)}
    wanted |= {scope.name: _need(subject, scope, doubts) for scope in subject.scopes}
    floors = turn.state.controls.floors.get(subject.id)
    current = {floors.name(value): rate for value, rate in floors.scopes.items()} if floors else {}
    rates = {name: rate for name, (rate, _) in wanted.items()}
    if current.keys() == rates.keys() and all(
        rate / _SLACK <= current[name] <= rate * _SLACK for name, rate in rates.items()
    ):
        return
    if floors is None and not subject.scopes and not doubts:
        return
    turn.later(set_audit_floors, turn.name, subject.id, rates, turn.now)
    for scope in subject.parts:
        name = scope.name if scope else "*"
        rate, causes = wanted[name]
        if rate != current.get(name, 0):
            rate = max(rate, turn.audit_rate)
            summary = f"Auditing {words.percent(rate)} of {subject.title(scope)}."
            turn.record("audit_rate", summary, rate=rate, causes=causes, **subject.about(scope))


def _need(subject: Subject, scope: WatchedScope, doubts: list[str]) -> tuple[float, list[str]]:
    turn = subject.turn
    if not subject.automates(scope) and scope.watch.period.next_at is not None:
        # People answer these items anyway, so an audit takes none of their capacity.
        return _rounded(scope.watch.period.pace(scope.volume)), ["shadow"]
    warned = turn.now < scope.watch.track.warned_until
    recovering = turn.now < scope.watch.catching_up_until
    return _raised(turn, scope, doubts + ["warning"] * warned + ["recovery"] * recovering)


def _raised(turn: Turn, scope: WatchedScope | None, causes: list[str]) -> tuple[float, list[str]]:
    """Give a raised rate, no higher than the reviewers have room for."""
    if not causes:
        return 0.0, causes
    usual = turn.audit_rate
    hurried = scope and not {"changed", "recovery"}.isdisjoint(causes)
    pace = scope.watch.period.pace(scope.volume) if scope and hurried else 0
    rate = min(1.0, max(RAISE * usual, pace))
    items, automated = turn.traffic.usual()
    if (capacity := turn.settings.review.capacity_per_day) and automated:
        room = (capacity - (items - automated)) / automated
        if room < rate:
            return _rounded(room) if room > usual else 0.0, [*causes, "capacity"]
    return _rounded(rate), causes


def _rounded(rate: float) -> float:
    return round(rate, 2 - math.floor(math.log10(rate))) if rate > 0 else 0.0
