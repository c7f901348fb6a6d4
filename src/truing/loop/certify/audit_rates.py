"""How much is audited: more while a threshold is sought, or while something is in doubt."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from truing.loop.budget import oversampling
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.memory.scope import ScopeMemory
from truing.loop.messages import actions
from truing.loop.monitors.steering import Dial
from truing.policy.scopes import Scopes
from truing.store.controls.stored import set_audit_floors

RAISE_FACTOR = 3
"""How many times the ordinary rate is audited while an alarm calls for more."""
_MOST_PACE = 0.5
_DOUBTS = ("score_drift", "cost", "calibration")
# Traffic wobbles from day to day, and the rate should not follow every wobble.
_SLACK = 1.15


class Need(NamedTuple):
    """The least audit rate of a scope, and its causes. It is 0 if nothing raises the usual one."""

    rate: float
    causes: list[str]
    automated: float = 0.0
    """Its automated items on a usual day. People answer the rest anyway, so those take no room."""
    unsteered: float = math.inf
    """The rate that it would have without steering, if that has raised it."""


def set_audit_rates(forecaster: WatchedForecaster) -> None:
    """Put in force the audit rate that each scope needs."""
    turn, memory = forecaster.turn, forecaster.memory
    wanted = _needs(forecaster)
    if any(need.automated for need in wanted.values()):
        items, automated = turn.traffic.working_day()
        spare = turn.budget.spare_audits(items, items - automated)
        spare /= oversampling(turn.state, turn.traffic) * turn.traffic.peak()
        wanted = within_room(wanted, turn.audit_rate, spare)
    floors = turn.state.controls.floors.get(forecaster.id)
    current = {floors.name(value): rate for value, rate in floors.rates.items()} if floors else {}
    causes, earlier = {n: need.causes for n, need in wanted.items() if need.causes}, memory.causes
    memory.note_causes(causes)
    if current.keys() == wanted.keys() and all(
        _is_close(current[name], need) for name, need in wanted.items()
    ):
        rates = current
    elif floors is None and not (forecaster.watched_scopes or forecaster.flag_scope or causes):
        return
    else:
        rates = {name: need.rate for name, need in wanted.items()}
        divided = (forecaster.scopes or Scopes()).with_rates(rates)
        turn.later(set_audit_floors, turn.name, forecaster.id, divided, turn.now)
    pairs = ((rates[name], need.unsteered) for name, need in wanted.items())
    memory.note_steered({(rate, lower) for rate, lower in pairs if rate > lower}, turn.now)
    for part in forecaster.scopes_or_whole:
        name = part.name if part else "*"
        why = wanted[name].causes
        if (rates[name], why) != (current.get(name, 0), earlier.get(name, [])):
            rate = max(rates[name], turn.audit_rate)
            summary = actions.audit_rate_set(forecaster.title(part), rate, why)
            about = forecaster.about(part)
            turn.record(
                "audit_rate", summary, rate=rate, usual=turn.audit_rate, causes=why, **about
            )


def _is_close(current: float, need: Need) -> bool:
    """Say whether a rate in force will do. One that would overrun the room for audits will not."""
    limited = "capacity" in need.causes
    return need.rate / _SLACK <= current <= need.rate * (1 if limited else _SLACK)


def _needs(forecaster: WatchedForecaster) -> dict[str, Need]:
    """Give what each scope needs, and under ``*`` what the rest do, whatever the room."""
    turn, traffic = forecaster.turn, forecaster.turn.traffic
    doubts = [kind for kind in _DOUBTS if (kind, str(forecaster.id)) in turn.alarms]
    if turn.now < turn.memory.audits_raised_until:
        doubts.append("changed")
    items = traffic.usual()[0]
    rest = max(items - sum(scope.volume for scope in forecaster.watched_scopes), 0)
    needs = {"*": _raised(0, doubts, turn.audit_rate, rest * _automated_share(forecaster))}
    for scope in forecaster.watched_scopes:
        lasting = 1.0 if forecaster.automates(scope) else traffic.share_without_backlog
        needs[scope.name] = needed_audit_rate(
            scope.memory,
            now=turn.now,
            automated_share=_automated_share(forecaster, scope),
            items_a_day=scope.volume * lasting,
            usual_rate=turn.audit_rate,
            slips=turn.memory.slips,
            doubts=doubts,
            knows_traffic=traffic.has_whole_day,
        )
    flag = forecaster.flag_scope
    runs = flag and forecaster.flag_rule and not (forecaster.recall_scope and flag.memory.stopped)
    if flag and not runs and flag.memory.period.next_at is not None:
        # People answer everything anyway, and the answer that is sought is rare.
        return dict.fromkeys(needs, Need(1.0, ["shadow"]))
    return needs


def _automated_share(forecaster: WatchedForecaster, scope: WatchedScope | None = None) -> float:
    """Give the share of a scope, or of the rest, that is automated. In doubt it is too high."""
    if scope and not forecaster.automates(scope):
        return 0.0
    items, automated = forecaster.turn.traffic.usual()
    lately = automated / items if items else 0.0
    certificate = forecaster.live.certificate
    if scope and certificate and (limit := certificate.limit_for(scope.value)):
        return max(limit.automation_rate, lately) or 1.0
    return lately if lately and len(forecaster.watched_scopes) <= 1 else 1.0


def needed_audit_rate(
    memory: ScopeMemory,
    *,
    now: int,
    automated_share: float,
    items_a_day: float,
    usual_rate: float,
    slips: float,
    doubts: Sequence[str] = (),
    knows_traffic: bool = True,
) -> Need:
    """Give what a scope needs, before `within_room` limits it.

    This reads no database and no clock, and leaves `memory` as it is. `slips` is the share of
    right answers that reviewers dispute, and `doubts` are causes that concern the whole
    forecaster. Until `knows_traffic`, a count of audits cannot be made into a rate, so those
    causes only multiply the usual one.
    """
    pace = memory.period.pace(items_a_day) if memory.period.unit else 0.0
    if not automated_share and memory.period.next_at is not None:
        return Need(_rounded(pace), ["shadow"])
    causes = [*doubts, "recovery"] if now < memory.catching_up_until else [*doubts]
    paced = knows_traffic and ("changed" in causes or "recovery" in causes)
    automated = items_a_day * automated_share
    need = _raised(min(pace, _MOST_PACE) if paced else 0, causes, usual_rate, automated)
    if automated and usual_rate:
        dial = Dial(memory.max_error, usual_rate, automated, slips)
        rate, signs = memory.steering.wanted(dial, now)
        if rate > usual_rate * _SLACK:
            return Need(
                max(need.rate, _rounded(rate)),
                causes + signs,
                automated,
                max(need.rate, usual_rate),
            )
    return need


def _raised(at_least: float, causes: list[str], usual_rate: float, automated: float) -> Need:
    if not causes:
        return Need(0.0, [])
    return Need(_rounded(min(1.0, max(RAISE_FACTOR * usual_rate, at_least))), causes, automated)


def within_room(needs: Mapping[str, Need], usual_rate: float, spare: float) -> dict[str, Need]:
    """Cut every rise by the same share, so that together they add at most `spare` audits a day.

    >>> within_room({"*": Need(0.32, ["disputes"], 1000)}, usual_rate=0.02, spare=100)["*"][:2]
    (0.12, ['disputes', 'capacity'])
    """
    rises = {name: need.rate - usual_rate for name, need in needs.items() if need.automated}
    added = sum(rise * needs[name].automated for name, rise in rises.items())
    limited = dict(needs)
    for name, rise in rises.items() if added > spare else ():
        rate = _rounded(usual_rate + rise * spare / added) if spare else 0.0
        limited[name] = needs[name]._replace(rate=rate, causes=[*needs[name].causes, "capacity"])
    return limited


def _rounded(rate: float) -> float:
    """Round a rate to three significant figures."""
    return round(rate, 2 - math.floor(math.log10(rate))) if rate > 0 else 0.0
