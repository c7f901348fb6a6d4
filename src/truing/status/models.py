"""What governs each of a question's forecasters now."""

from __future__ import annotations

from dataclasses import dataclass

from truing.loop.state import read_memory
from truing.policy.certificate import Certificate
from truing.reports.policy import rule_sentence
from truing.status import queries
from truing.store.controls.cache import QuestionState, Standing
from truing.store.controls.stored import ANY_FORECASTER
from truing.store.daily import Window


@dataclass(frozen=True, kw_only=True)
class Model:
    """One forecaster, and what decides its items."""

    id: int
    model: str
    alias: str | None
    """The changeable name by which it was reached."""
    only_alias: bool
    """The provider reveals no version, so the model behind this name can change unseen."""
    items: int
    standing: Standing
    policy_version: int | None
    rule: str | None
    certificate: Certificate | None
    """What is in force: a scope that is stopped has no threshold."""
    stopped: tuple[str, ...]
    """The scopes in which nothing is automated until fresh labels certify a threshold."""
    next_attempts: dict[str, tuple[int, int]]
    """For each scope, the labels so far and the number at which certification is next tried."""


def models(window: Window, state: QuestionState) -> list[Model]:
    """List the forecasters in use, the latest first; with no traffic, the latest to be set up."""
    tx, used = window.tx, queries.items_by_forecaster(window)
    policies = {
        forecaster_id: version
        for forecaster_id, version in state.controls.policies.items()
        if forecaster_id != ANY_FORECASTER
    }
    if not used and policies:
        used = {max(policies, key=policies.__getitem__): 0}
    memories = read_memory(tx, state.name).forecasters
    if not used and memories:  # known only by its imported labels
        used = {max(memories): 0}
    found = []
    for forecaster_id, items in used.items():
        names = queries.model_names(tx, forecaster_id)
        active = state.active_policy(tx, forecaster_id)
        policy = active.policy
        scopes = memories[forecaster_id].scopes if forecaster_id in memories else {}
        found.append(
            Model(
                id=forecaster_id,
                model=names.model,
                alias=names.alias,
                only_alias=names.alias == names.model,
                items=items,
                standing=active.standing,
                policy_version=active.version,
                rule=rule_sentence(policy) if policy.rule else None,
                certificate=active.certificate,
                stopped=active.stop.names if active.stop else (),
                next_attempts={
                    name: (scope.period.labels, scope.period.next_at)
                    for name, scope in scopes.items()
                    if scope.period.next_at
                },
            )
        )
    return found
