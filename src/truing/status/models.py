"""What governs each of a question's forecasters now."""

from __future__ import annotations

from dataclasses import dataclass

from truing.loop.state import decode_memory, stored_memory
from truing.policy.certificate import Certificate
from truing.reports.policy import rule_sentence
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
    tx, *span = window
    used = dict(
        tx.execute(
            """SELECT forecaster_id, sum(decisions) FROM daily WHERE question = ? AND facet = 'all'
                AND day BETWEEN ? AND ? GROUP BY 1 ORDER BY max(last_id) DESC""",
            span,
        ).fetchall()
    )
    policies = {at: v for at, v in state.controls.policies.items() if at != ANY_FORECASTER}
    if not used and policies:
        used = {max(policies, key=policies.__getitem__): 0}
    forecasts = decode_memory(stored_memory(tx, state.name)).forecasts
    found = []
    for number, items in used.items():
        row = tx.row("SELECT model, alias FROM forecasters WHERE id = ?", (number,))
        active = state.active_policy(tx, number)
        policy, watches = active.policy, forecasts[number].watches if number in forecasts else {}
        found.append(
            Model(
                id=number,
                model=row.model,
                alias=row.alias,
                only_alias=row.alias == row.model,
                items=int(items),
                standing=active.standing,
                policy_version=active.version,
                rule=rule_sentence(policy) if policy.rule else None,
                certificate=active.certificate,
                stopped=active.stop.names if active.stop else (),
                next_attempts={
                    name: (watch.period.labels, watch.period.next_at)
                    for name, watch in watches.items()
                    if watch.period.next_at
                },
            )
        )
    return found
