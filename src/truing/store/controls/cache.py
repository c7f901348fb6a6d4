"""Settings, controls and policies in force, kept in memory for as long as they hold."""

from __future__ import annotations

from functools import cached_property
from typing import Literal

import numpy as np
from msgspec.structs import replace

from truing.policy.certificate import Certificate
from truing.policy.policy import Policy
from truing.policy.question import Forecaster
from truing.policy.scopes import EVERYTHING, CohortValues, Scopes
from truing.policy.values import label_key
from truing.settings.audit_plan import AuditPlan
from truing.settings.file import Settings
from truing.stats.arrays import Bools, Floats
from truing.store.controls import stored
from truing.store.controls.stored import ANY_FORECASTER, Controls
from truing.store.transaction import Transaction

Standing = Literal["certified", "uncertified", "shadow", "stopped"]


class ActivePolicy:
    """The policy and audit rates that apply to one forecaster now, after any pause or stop."""

    def __init__(self, tx: Transaction, state: QuestionState, forecaster_id: int) -> None:
        controls, settings = state.controls, state.settings
        self.forecaster_id = forecaster_id
        self.version = controls.policies.get(forecaster_id) or _version_from_settings(
            tx, state, forecaster_id
        )
        """The policy version in force: its own, or one from the settings. None in shadow."""
        policy = Policy(question=state.question)
        if self.version:
            policy = stored.read_policy(tx, state.name, self.version)
        self.stop = controls.stops.get(forecaster_id)
        """What the loop has stopped. An owner's pause is not part of it."""
        if stop := (EVERYTHING if controls.paused else self.stop):
            policy = replace(policy, stopped=stop)
        self.policy = policy
        """That policy, with any stop or pause applied."""
        self._tolerance, self._question = settings.tolerance, state.question
        in_shadow = not policy.certified and not self.has_uncertified_rule
        self.audit = AuditPlan(
            settings,
            controls.traffic,
            controls.floors.get(forecaster_id),
            in_full=in_shadow and bool(settings.tolerance or settings.flag_goal),
        )

    def certified(self, thresholds: Floats) -> Bools:
        """Mark the items for which a certified threshold was in force. NaN is no threshold."""
        return ~np.isnan(thresholds) & self.policy.certified

    @property
    def has_uncertified_rule(self) -> bool:
        """Whether a rule automates items with no tolerance's certificate to limit it."""
        return self.policy.rule is not None and self.policy.certificate is None

    @cached_property
    def certificate(self) -> Certificate | None:
        """The certificate in force, in which a stopped scope has no threshold."""
        return self.policy.certificate.under(self.stop) if self.policy.certificate else None

    @property
    def standing(self) -> Standing:
        """Say in one word on what ground its items are automated, or why they are not."""
        if self.certificate:
            return "certified"
        if self.stop and (self.policy.certificate or not self.stop.running.any()):
            return "stopped"
        if not self.has_uncertified_rule:
            return "shadow"
        return "certified" if self.policy.certified else "uncertified"

    def scopes(self, values_of: CohortValues, *, lacking: bool) -> Scopes | None:
        """Return the scopes of the question's tolerance, or else those of its own certificate.

        With neither, a stop keeps the scopes that it was made under, so that it can still end.
        """
        if self._tolerance:
            return self._tolerance.resolve(self._question, values_of, lacking=lacking)
        if self.policy.certificate:
            return self.policy.certificate.scopes
        return self.stop.stated_scopes if self.stop and self.stop.stated_scopes.rates else None


def _version_from_settings(tx: Transaction, state: QuestionState, forecaster_id: int) -> int | None:
    """Give the version of a rule that the settings extend to a forecaster without a policy.

    A rule for a model, with no wording stated, holds whatever wording a provider's request shows.
    """
    settings, policies = state.settings, state.controls.policies
    if settings.has_rule and not settings.wording:
        model = tx.value("SELECT model FROM forecasters WHERE id = ?", (forecaster_id,))
        named = stored.find_forecaster(tx, state.question, Forecaster(model=model))
        is_named = label_key(model) == label_key(settings.model or "")
        version = policies.get(named or -1) if is_named else None
        if version and stored.read_policy(tx, state.name, version).certificate is None:
            return version
    return policies.get(ANY_FORECASTER)


class QuestionState:
    """One question under one row of controls."""

    def __init__(self, tx: Transaction, name: str, controls_id: int, controls: Controls) -> None:
        self.name = name
        self.controls_id = controls_id
        self.controls = controls
        self.settings = stored.question_settings(tx, controls.settings_id)
        self.question = self.settings.question(name)
        self._active_policies: dict[int, ActivePolicy] = {}
        self._policies: list[Policy] | None = None
        self.forecasters: dict[tuple[str, str, str | None], int] = {}
        """Ids already looked up, by model, wording and alias."""
        self.models: dict[int, str] = {}
        """The name under which each of those was first recorded."""
        self.cohort_names: set[str] = set()
        """Those that the ledger is known to have admitted."""
        self.decided = 0
        """Items that this process has decided under these controls."""

    def active_policy(self, tx: Transaction, forecaster_id: int) -> ActivePolicy:
        """Give what applies to one forecaster."""
        if forecaster_id not in self._active_policies:
            self._active_policies[forecaster_id] = ActivePolicy(tx, self, forecaster_id)
        return self._active_policies[forecaster_id]

    def policies(self, tx: Transaction) -> list[Policy]:
        """Give the stored policies in force, whoever their forecaster."""
        if self._policies is None:
            versions = self.controls.policies.values()
            self._policies = [stored.read_policy(tx, self.name, each) for each in versions]
        return self._policies

    @cached_property
    def labels(self) -> frozenset[str]:
        """The question's labels, for a quick test."""
        return frozenset(self.question.labels)


def state_under(tx: Transaction, question: str, controls_id: int) -> QuestionState:
    """Give a question as it stood under the controls that a decision names."""
    return QuestionState(tx, question, controls_id, stored.controls_by_id(tx, controls_id))


def state_at(tx: Transaction, question: str, time: int) -> QuestionState | None:
    """Give a question as it stood at a time, or None if it had not been configured."""
    controls_id = stored.controls_id_at(tx, question, time)
    return None if controls_id is None else state_under(tx, question, controls_id)


class ActiveConfig:
    """The settings and controls in force, until they change. Questions are read on first use."""

    def __init__(self, tx: Transaction, generation: int) -> None:
        self.generation = generation
        self.settings: Settings = stored.shared_settings(tx)
        self._names: list[str] | None = None
        self._questions: dict[str, QuestionState] = {}

    def names(self, tx: Transaction) -> list[str]:
        """Name the questions, oldest first."""
        if self._names is None:
            self._names = stored.question_names(tx)
        return self._names

    def question(self, tx: Transaction, name: str) -> QuestionState:
        """Give a question's state, or raise NotFoundError."""
        if name not in self._questions:
            self._questions[name] = QuestionState(tx, name, *stored.read_controls(tx, name))
        return self._questions[name]


def remembered_config(tx: Transaction) -> ActiveConfig | None:
    """Give what was in force when this connection last looked, which may no longer be."""
    return tx.cache.get("active_config")


def active_config(tx: Transaction, generation: int | None = None) -> ActiveConfig:
    """Give what is in force for this transaction, at the cost of one small query.

    Call it again after changing settings, controls or policies. A caller who has just read the
    ledger's `generation` saves the query.
    """
    if generation is None:
        generation = tx.execute("SELECT generation FROM ledger").fetchall()[0][0]
    known = remembered_config(tx)
    if known is None or known.generation != generation:
        known = tx.cache["active_config"] = ActiveConfig(tx, generation)
    return known
