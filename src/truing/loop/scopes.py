"""Which scopes of a forecaster are watched, and how many items each has."""

from __future__ import annotations

from functools import partial

from truing.loop import queries
from truing.loop.memory.forecaster import ForecasterMemory
from truing.loop.stored_scopes import stored_cohort
from truing.loop.traffic import RecentTraffic
from truing.loop.turn import Turn
from truing.policy.policy import Policy
from truing.policy.scopes import LACKING, MAX_SCOPES, Scopes
from truing.store.controls.cache import ActivePolicy
from truing.store.daily import cohort_facet, scope_facet


def scopes_to_watch(
    turn: Turn, active: ActivePolicy, memory: ForecasterMemory
) -> tuple[Scopes | None, bool]:
    """Give the scopes, and say if there are none only because their cohort has no values yet."""
    values_of = partial(_cohort_values, turn, memory)
    scopes = active.scopes(values_of, lacking=False)
    if scopes is None or not scopes.cohort:
        return scopes, False
    lacking = scopes.name(LACKING)
    stop_to_pass_on = any(each.stopped for name, each in memory.scopes.items() if name != lacking)
    if _may_automate_lacking(turn, active, memory, scopes) and (scopes.each or not stop_to_pass_on):
        return active.scopes(values_of, lacking=True), False
    return (scopes, False) if scopes.each else (None, True)


def _cohort_values(turn: Turn, memory: ForecasterMemory, cohort: str) -> list[str]:
    """List the values that get a scope. One that has had a scope keeps it."""
    watched = Scopes(cohort=cohort).values_named(memory.scopes)
    recent = filter(None, turn.traffic.usual_by(cohort_facet(cohort)))
    imported = []
    if turn.has_new_declaration or (not watched and turn.memory.declarations):
        stored = queries.imported_cohorts(turn.tx, turn.name)
        imported = [stored_cohort(each, cohort) for each in stored]
    return [*dict.fromkeys([*watched, *recent, *filter(None, imported)])][:MAX_SCOPES]


def _may_automate_lacking(
    turn: Turn, active: ActivePolicy, memory: ForecasterMemory, scopes: Scopes
) -> bool:
    """Say whether items that lack the cohort are automated, or were until they were stopped.

    A certificate leaves them to people, unless it ended a stop among those very items.
    """
    assert scopes.cohort
    known = memory.scopes.get(scopes.name(LACKING))
    if known and known.stopped:
        return True
    if certificate := active.policy.certificate:
        return certificate.threshold_for(LACKING) is not None
    if not active.has_uncertified_rule:
        return False
    return bool(known) or LACKING in turn.traffic.usual_by(cohort_facet(scopes.cohort))


def usual_volumes(traffic: RecentTraffic, scopes: Scopes, policy: Policy) -> list[float]:
    """Return each scope's items on a usual day, and last those that are in no scope."""
    volumes = [0.0] * (len(scopes.rates) + 1)
    if scopes.each:
        for value, volume in traffic.usual_by(scope_facet(scopes, policy)).items():
            volumes[scopes.place(value)] += volume
    else:
        volumes[0] = traffic.usual()[0]
    return volumes
