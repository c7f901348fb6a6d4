"""A forecaster during a turn: its policy, the scopes of its tolerance, and what is remembered."""

from __future__ import annotations

import dataclasses
from collections.abc import Container, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from truing.inputs.scored import Scored
from truing.loop import queries
from truing.loop.audit_arrays import NEVER
from truing.loop.audit_queries import Detail
from truing.loop.audits import Audits
from truing.loop.certify.schedule import LENGTH, Period
from truing.loop.certify.trials import digest_of
from truing.loop.memory.forecaster import ForecasterMemory
from truing.loop.memory.scope import ScopeMemory
from truing.loop.messages import actions
from truing.loop.monitors.detector_state import DAYS_KEPT, DetectorState
from truing.loop.scopes import scopes_to_watch, usual_volumes
from truing.loop.turn import LOOP, Turn
from truing.policy.limit import Limit
from truing.policy.policy import Policy
from truing.policy.question import Forecaster
from truing.policy.rules import Flag, PricedRule
from truing.policy.scopes import LACKING, Scopes, Stop
from truing.stats.arrays import Bools, Ints
from truing.store.controls.stored import began_with_sums, publish_policy
from truing.store.signals import read_signals
from truing.store.times import DAY


class WatchedScope(NamedTuple):
    """Items that share a tolerance."""

    name: str
    value: str | None
    place: int
    """Its position among the tolerance's scopes."""
    memory: ScopeMemory
    volume: float
    """Items on a usual day."""


def watched_forecasters(turn: Turn) -> Iterator[WatchedForecaster]:
    """Yield the forecasters that have been in use lately, or have a proposal."""
    for forecaster_id, days in turn.traffic.days.items():
        turn.memory.note_seen(forecaster_id, max(days) * DAY)
    proposed = {proposal.forecaster_id for proposal in turn.proposals.values()}
    for forecaster_id, memory in turn.memory.forecasters.items():
        if memory.seen >= turn.now - DAYS_KEPT * DAY or forecaster_id in proposed:
            yield WatchedForecaster(turn, forecaster_id, memory)


class WatchedForecaster:
    """One forecaster of the turn's question.

    The scopes that its memory holds as stopped when the turn commits are stopped for `decide`
    too, so a rule has only to change the memory.
    """

    def __init__(self, turn: Turn, forecaster_id: int, memory: ForecasterMemory) -> None:
        self.turn, self.id, self.memory = turn, forecaster_id, memory
        self.model, wording, self.created_time = queries.read_forecaster(turn.tx, forecaster_id)
        self.active = turn.state.active_policy(turn.tx, forecaster_id)
        self.live = self.active.policy
        """What decides its items now, which may be an interim rule or nothing."""
        self.has_policy = forecaster_id in turn.state.controls.policies
        self._identity = Forecaster(model=self.model, wording=wording)
        self.scopes, self._awaits_values = scopes_to_watch(turn, self.active, memory)
        self.watched_scopes = self._watch_scopes()
        self.flag_goal = turn.settings.flag_goal or (
            self.live.flag.goal if self.live.flag else None
        )
        self.flag_scope = self._watch_flag()
        """All its items, as watched for a floor on recall or a ceiling on false alarms."""
        turn.enforce_stop(forecaster_id, self._wanted_stop)

    def _wanted_stop(self) -> Stop | None:
        """Return the stop that covers the scopes which are stopped, and no others."""
        if self.recall_scope and self.recall_scope.memory.stopped:
            scopes = self.scopes or Scopes()
            return Stop.of(scopes, [*scopes.each, None])
        if self.scopes is None:
            # With scopes still in memory, any stop waits for the cohort's first values.
            return self.active.stop if self.memory.scopes else None
        values = [scope.value for scope in self.watched_scopes if scope.memory.stopped]
        if values and self._stopped_items_left_the_scopes(self.scopes):
            values.append(None)
        return Stop.of(self.scopes, values) if values else None

    def _stopped_items_left_the_scopes(self, scopes: Scopes) -> bool:
        """Say whether a narrower tolerance would let some stopped items run again, in no scope."""
        stop = self.active.stop
        if stop is None or scopes.holds_every_item(self.turn.state.question):
            return False
        return stop.scopes.cohort != scopes.cohort or not {*stop.values} <= {*scopes.each, LACKING}

    @cached_property
    def base_policy(self) -> Policy:
        """The policy to which a new threshold would be added."""
        if not self.has_policy:
            return Policy(
                question=self.turn.state.question,
                forecaster=self._identity,
                suggest_at=float(self.turn.settings.suggest_at),
            )
        calibration = self.memory.next_calibration or self.live.calibration
        return replace(self.live, calibration=calibration, stopped=None)

    @property
    def is_priced(self) -> bool:
        """Whether its calibration decides what is automated."""
        return isinstance(self.live.rule, PricedRule)

    def _watch_scopes(self) -> list[WatchedScope]:
        """Pair each scope with its memory, which begins afresh if its tolerance has changed."""
        scopes, old = self.scopes, self.memory.scopes
        if scopes is None:
            if not self._awaits_values:  # or else a stop waits for the cohort's first values
                self.memory.set_scopes({})
            return []
        names = {scopes.name(value): value for value in scopes.rates}
        # Dividing the items anew must not lift a stop. Every scope inherits that of one which has
        # gone, and a scope that is split from all the rest inherits theirs.
        gone = (each for name, each in old.items() if name not in names)
        stop_of_gone = next((each for each in gone if each.stopped), None)
        stop_of_rest = old["*"] if "*" in old and old["*"].stopped else None
        volumes, watched = usual_volumes(self.turn.traffic, scopes, self.live), []
        for place, (name, value) in enumerate(names.items()):
            memory, max_error = old.get(name), scopes.rates[value]
            if memory is None:
                inherited = None if value == LACKING else stop_of_rest
                memory = self._new_scope_memory(max_error, stop_of_gone or inherited)
            elif memory.max_error != max_error or (stop_of_gone and not memory.stopped):
                memory = self._new_scope_memory(max_error, stop_of_gone or memory)
            watched.append(WatchedScope(name, value, place, memory, volumes[place]))
        self.memory.set_scopes({scope.name: scope.memory for scope in watched})
        return watched

    @property
    def flag_rule(self) -> Flag | None:
        """The rule in force, if it flags."""
        return self.live.rule if isinstance(self.live.rule, Flag) else None

    @property
    def recall_scope(self) -> WatchedScope | None:
        """The `flag_scope` if it is for recall, whose stop holds for every item."""
        return self.flag_scope if self.flag_goal and self.flag_goal.measure == "recall" else None

    def _watch_flag(self) -> WatchedScope | None:
        """Pair a flag's goal with its memory. A new cut is judged only by later items."""
        goal, turn, memory = self.flag_goal, self.turn, self.memory.flag
        if goal is None:
            self.memory.forget_running_flag()
            return None
        basis = goal.measure, goal.answer, self.flag_rule.at if self.flag_rule else None
        old = self.memory.flag_basis
        if memory is None or old is None or old[:2] != basis[:2]:
            memory, old = self._new_scope_memory(goal.max_error, None), None
        elif memory.max_error != goal.max_error:
            memory, old = self._new_scope_memory(goal.max_error, memory), None
        if old != basis and self.active.version:
            published = queries.published_time(turn.tx, turn.name, self.active.version)
            if old and goal.measure != "recall":  # an owner has replaced what flagged too much
                memory.adopt(0.0, turn.now, turn.last_decision)
            memory.restart_detector(max(published, self.watched_from), 0)
        self.memory.watch_flag(memory, basis)
        return WatchedScope(
            goal.measure.replace("_", " "), None, 0, memory, turn.traffic.usual()[0]
        )

    def flag_audits(self, since: int, until: int = NEVER, detail: Detail = "all") -> Audits:
        """Read its audits, weighted for a share that cuts across the scopes of any tolerance."""
        audits = self.audits(since, until, detail)
        if self.scopes and self.scopes.each:
            audits.weigh_across_scopes()
        return audits

    def tighten(self, rule: Flag, reason: str) -> None:
        """Put in force a flag that automates nothing new, which needs no owner."""
        self.live = replace(self.live, rule=rule, evidence={})
        self.publish(replace(self.live, stopped=None), reason)

    def publish(self, policy: Policy, reason: str) -> None:
        """Have a policy put in force in the loop's own name."""
        turn, who = self.turn, {"origin": LOOP, "by": LOOP, "reason": reason}
        turn.later(publish_policy, turn.name, self.id, policy, turn.now, **who)

    def _new_scope_memory(self, max_error: float, old: ScopeMemory | None) -> ScopeMemory:
        """Begin a scope's memory. It takes over any stop in `old`, and the labels so far."""
        turn = self.turn
        retired = turn.memory.labels_from
        start = max(retired, turn.now - LENGTH)
        period = Period(start=start, began=turn.now, dated_only=retired > 0)
        if old:
            afresh = dict.fromkeys(("made", "held_back", "matured_until", "matured_items"), 0)
            period = replace(old.period, began=turn.now, opened={}, attempt=None, **afresh)
        detector = DetectorState(start=self.watched_from)
        if old and old.stopped:
            detector = DetectorState(start=turn.now, after_id=turn.last_decision)
        return ScopeMemory(
            max_error=max_error,
            period=period,
            detector=detector,
            stopped=old.stopped if old else None,
        )

    @property
    def watched_from(self) -> int:
        """The time from which a new detector reads."""
        turn = self.turn
        settings_id = turn.state.controls.settings_id
        configured = queries.recorded_time(turn.tx, "settings", settings_id)
        edited = configured if self.memory.scopes else 0
        return int(max(self.created_time, edited, turn.now - DAYS_KEPT * DAY))

    def threshold(self, scope: WatchedScope) -> float | None:
        """Give the certified threshold that the policy holds for a scope, stopped or not."""
        if scope is self.flag_scope:
            return self.flag_rule.at if self.flag_rule and self.flag_rule.certified else None
        certificate = self.live.certificate
        return certificate.threshold_for(scope.value) if certificate else None

    def limits_in_force(self) -> list[tuple[WatchedScope, Limit]]:
        """Pair each scope that is running with the limit that certifies it, if one does."""
        found = []
        if certificate := self.live.certificate:
            found = [
                (scope, certificate.limit_for(scope.value if certificate.scopes.each else None))
                for scope in self.watched_scopes
            ]
        if self.flag_scope and self.flag_rule and self.flag_rule.certified:
            found.append((self.flag_scope, self.flag_rule.limit))
        return [(scope, limit) for scope, limit in found if limit and self.automates(scope)]

    @property
    def scopes_or_whole(self) -> Sequence[WatchedScope | None]:
        """Its scopes, or without a tolerance None for all its items."""
        return self.watched_scopes or (None,)

    def automates(self, scope: WatchedScope) -> bool:
        """Say whether anything in a scope can be automated now."""
        if scope.memory.stopped:
            return False
        if scope is self.flag_scope:
            return self.live.certified or self.active.has_uncertified_rule
        if certificate := self.live.certificate:
            divided_alike = not certificate.scopes.each or bool(self.scopes and self.scopes.each)
            return self.threshold(scope) is not None if divided_alike else certificate.certified
        return self.live.rule is not None

    def audits(self, since: int, until: int = NEVER, detail: Detail = "all") -> Audits:
        """Read the audited items that it answered, drawn from `since` on."""
        turn, rescored = self.turn, self.memory.rescored
        deciders = turn.memory.forecasters.values() if rescored else [self.memory]
        return Audits.read(
            turn.tx,
            turn.state.question,
            self.id,
            since,
            until,
            rescored=rescored,
            detail=detail,
            rises=[rise for each in deciders for rise in each.rises],
        )

    def scored(self, audits: Audits, rows: Bools | Ints, digest: str | None = None) -> Scored:
        """Give some audits as a labelled table, with all that its policy needs to decide them.

        With a `digest`, they are scored by that ranker. Who asks for an erasure may depend on the
        truth, so an erased item then counts above every threshold, unless it was right.
        """
        live = ranker = self.live.ranker
        if digest != digest_of(live):
            ranker = self.memory.trials.each[digest].ranker if digest else None
        names = {name for each in (live, ranker) if each for name in each.names}
        scored = audits.scored(
            rows, self.live.cohorts, vectors=self.reads_vectors(names), summed=self._summed
        )
        if not names:
            return scored
        given = read_signals(self.turn.tx, self.id, audits.arrays.id[rows], names)
        scored = dataclasses.replace(scored, signals=given.columns)
        if ranker is None:
            return scored
        at_worst = np.where((scored.correct == 1) | scored.refused, np.nan, 1.0)
        score = np.where(given.erased, at_worst, ranker.score_all(scored))
        return dataclasses.replace(scored, ranker_score=score)

    @cached_property
    def _summed(self) -> bool | None:
        """The `Policy.summed` of its policy, or of any that would be certified for it."""
        if self.live.summed is None and self.turn.state.question.within:
            return began_with_sums(self.turn.tx, self.turn.name, self.id)
        return self.live.summed

    def reads_vectors(self, signals: Container[str]) -> bool:
        """Say whether its policy, or one of some signals, needs every label's probability."""
        has_margin = "margin" in signals and self.turn.state.question.has_probability_vector
        return self.live.needs_vectors or has_margin

    def withdraw(self, scope: WatchedScope, reason: str) -> None:
        """Drop all that a scope's attempts have found, and any proposal that rests on it."""
        turn, found_for = self.turn, self.memory.trials.forget_findings(scope.name)
        turn.close_proposal(self.key(scope), "overtaken", reason)
        switch = turn.proposals.get(self.switch_key)
        if switch and digest_of(switch.ranker) in found_for:
            turn.close_proposal(self.switch_key, "overtaken", reason)

    @property
    def switch_key(self) -> str:
        """The subject of a proposal to put another score in force."""
        return f"{self.id}:switch"

    def key(self, scope: WatchedScope) -> str:
        """Name the subject of a scope's alarms and proposals."""
        return f"{self.id} {scope.name}"

    def about(self, scope: WatchedScope | None = None) -> dict[str, Any]:
        """Give the fields that say what an alarm, a proposal or an action concerns."""
        divided = scope is not None and self.scopes is not None and self.scopes.each
        named = divided or scope is self.flag_scope
        return {"model": self.model, "scope": scope.name if scope and named else None}

    def title(self, scope: WatchedScope | None = None) -> str:
        """Name it in a sentence."""
        return actions.title(self.turn.name, self.model, self.about(scope)["scope"])
