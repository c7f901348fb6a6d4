"""What governs each of a question's forecasters, now or at any earlier time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from truing.loop.memory.forecaster import ForecasterMemory
from truing.loop.memory.question import read_memory
from truing.loop.messages.actions import audit_rate_reason
from truing.policy.certificate import Certificate
from truing.policy.rules import Flag
from truing.policy.values import label_key
from truing.reports import words
from truing.reports.policy import rule_sentence
from truing.status import queries
from truing.status.history import (
    HistoryEntry,
    latest_stop,
    pauses_in_force,
    stop_cause,
    thresholds_text,
)
from truing.status.queries import ForecasterUse
from truing.store.controls.cache import QuestionState, Standing
from truing.store.controls.stored import ANY_FORECASTER
from truing.store.daily import Window
from truing.store.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class InForce:
    """What decided one forecaster's items at one time."""

    id: int
    model: str
    alias: str | None
    """The changeable name by which it was reached."""
    only_alias: bool
    """The provider reveals no version, so the model behind this name can change unseen."""
    standing: Standing
    """As it would be without any pause."""
    policy_version: int | None
    rule: str | None
    flag: Flag | None
    """The rule, if it is for a floor on recall or a ceiling on false alarms and is not stopped."""
    signals: tuple[str, ...]
    """What its ranker weighs beside the confidence, if it has one."""
    certificate: Certificate | None
    """What is in force: a scope that is stopped has no threshold."""
    stopped: tuple[str, ...]
    """The scopes in which nothing is automated until fresh labels certify a threshold."""
    stop: HistoryEntry | None
    """The latest of those stops."""
    pauses: list[HistoryEntry]
    """While there is any, nothing is automated."""
    audit_rates: tuple[float, float]
    """The lowest and the highest of its scopes' audit rates, before any cohort's multiplier."""

    @property
    def automates(self) -> bool:
        """Whether any of its items can be automated."""
        return not self.pauses and self.standing in ("certified", "uncertified")

    @property
    def label(self) -> str:
        """Its state in a word or two."""
        if self.pauses:
            return "Paused"
        if self.stopped and self.standing != "stopped":
            return "Partly stopped"
        return "In shadow" if self.standing == "shadow" else self.standing.capitalize()

    @property
    def sentence(self) -> str:
        """Its state in full, with any pause and any stop."""
        return self.describe()

    def describe(self, *, with_rule: bool = True) -> str:
        """Give its `sentence`. A rule that no tolerance caps can be left out."""
        name, parts = words.shorten(self.model), [*map(pause_sentence, self.pauses)]
        policy = f"Policy {self.policy_version} for {name}"
        if self.certificate:
            parts.append(f"{policy} is certified for {thresholds_text(self.certificate)}.")
            if self.signals:
                signals = words.listing([f"“{words.shorten(each)}”" for each in self.signals])
                parts.append(f"That score weighs the model's confidence with {signals}.")
            parts += [f"It caps this rule: {self.rule}"] if self.rule else []
        elif self.standing in ("certified", "uncertified"):
            parts.append(f"{policy} is {self.standing}.")
            parts += [self.rule] if self.rule and with_rule else []
        elif self.standing == "shadow":
            parts.append(f"{name} is in shadow: nothing is certified, so nothing is automated.")
        if self.stopped:
            where = "" if self.stopped == ("*",) else f" for {words.listing(self.stopped)}"
            why = ""
            if self.stop:
                why = f" since {self.stop.time:%Y-%m-%d}, because {stop_cause(self.stop.detail)}"
            parts.append(f"Automation by {name} is stopped{where}{why}.")
        return " ".join(parts)


@dataclass(frozen=True, kw_only=True)
class Model(InForce):
    """One forecaster at the end of a period, with what it did in that period."""

    items: int
    in_use: bool
    """False once other forecasters have decided for a week without it."""
    next_attempts: dict[str, tuple[int, int]]
    """For each scope, the labels so far and the number at which certification is next tried."""
    outlook: tuple[str, ...] = ()
    """What its attempts waited for at the last check, in sentences."""
    audit_reason: str
    """Why its audit rates are what they are now, in a sentence."""


def pause_sentence(pause: HistoryEntry) -> str:
    """Say who paused a question, when and why."""
    return f"Paused by {pause.by} on {pause.time:%Y-%m-%d}: “{pause.reason}”."


def in_force(tx: Transaction, state: QuestionState, forecaster_id: int, time: int) -> InForce:
    """Say what governed a forecaster at a time.

    `state` is the question's at that time: from `state_at`, or `state_under` for a decision.
    """
    names = queries.model_names(tx, forecaster_id)
    active = state.active_policy(tx, forecaster_id)
    return InForce(
        id=forecaster_id,
        model=names.model,
        alias=names.alias,
        only_alias=label_key(names.alias or "") == label_key(names.model),
        standing=active.standing,
        policy_version=active.version,
        rule=rule_sentence(active.policy) if active.policy.rule else None,
        flag=None if active.standing == "stopped" else active.policy.flag,
        signals=active.policy.ranker.names if active.policy.ranker else (),
        certificate=active.certificate,
        stopped=active.stop.names if active.stop else (),
        stop=latest_stop(tx, state.name, names.model, time) if active.stop else None,
        pauses=pauses_in_force(tx, state.name, time) if state.controls.paused else [],
        audit_rates=active.audit.base_rates(),
    )


def models(window: Window, state: QuestionState, used: Sequence[ForecasterUse]) -> list[Model]:
    """Describe the forecasters `used` in a window; if there are none, the latest to be set up."""
    memories = read_memory(window.tx, state.name).forecasters
    policies = {
        forecaster_id: version
        for forecaster_id, version in state.controls.policies.items()
        if forecaster_id != ANY_FORECASTER
    }
    if not used and policies:
        used = [ForecasterUse(max(policies, key=policies.__getitem__), 0, 0)]
    elif not used and memories:  # known only by its imported labels
        used = [ForecasterUse(max(memories), 0, 0)]
    found, latest = [], max((each.last_day for each in used), default=0)
    for each in used:
        memory = memories.get(each.id)
        causes = chain(*memory.causes.values()) if memory else ()
        governed = in_force(window.tx, state, each.id, window.times[1] - 1)
        version, outlook = memory.outlook if memory else (None, [])
        is_current = window.last == window.today and version == governed.policy_version
        found.append(
            Model(
                **vars(governed),
                outlook=tuple(outlook) if is_current else (),
                items=each.items,
                audit_reason=audit_rate_reason([*dict.fromkeys(causes)]),
                in_use=each.last_day > latest - 7,
                next_attempts=_next_attempts(memory) if memory else {},
            )
        )
    return found


def _next_attempts(memory: ForecasterMemory) -> dict[str, tuple[int, int]]:
    scopes = memory.scopes
    if memory.flag and memory.flag_basis:
        measure, answer, _ = memory.flag_basis
        which = "of" if measure == "recall" else "other than"
        scopes = scopes | {f"its cut, counting only labels {which} “{answer}”": memory.flag}
    return {
        name: (scope.period.labels, scope.period.next_at)
        for name, scope in scopes.items()
        if scope.period.next_at
    }
