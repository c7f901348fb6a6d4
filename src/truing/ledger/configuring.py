"""Settings and policies. Each change is atomic, recorded, and obeyed at once by every process."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from truing.errors import ConflictError, InputError, NotFoundError
from truing.files import PathLike
from truing.intake.requests import MAX_WORDING, model_name, signed
from truing.ledger.base import Base
from truing.ledger.relabel_policy import adapted
from truing.policy.given import checked_text
from truing.policy.policy import Policy
from truing.policy.question import Forecaster
from truing.result import Result
from truing.settings.file import read_settings
from truing.store.controls import configuration, stored
from truing.store.controls.apply_settings import certificate_fault
from truing.store.controls.cache import QuestionState, active_config
from truing.store.events import Event, add_event, read_events
from truing.store.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class Configured(Result):
    """What came of reading settings."""

    presenter: ClassVar[str] = "truing.ledger.presenting:present_configured"

    changed: list[str]
    """The questions whose settings in force changed. An empty name is the rest of the file."""
    waiting: dict[str, str]
    """For each question, the loosening that waits for an owner."""
    left_out: list[str]
    """Questions that the ledger has and the file lacks. They keep their settings."""


class Configuring(Base):
    """Settings and policies."""

    def configure(
        self,
        settings: PathLike | Mapping[str, Any] = "truing.toml",
        *,
        by: str | None = None,
        reason: str | None = None,
    ) -> Configured:
        """Record a ``truing.toml``, or a mapping of its shape. A repeat changes nothing.

        A question's first settings, and whatever tightens, hold at once. What loosens waits as a
        proposal of the next `check`, unless an owner approves it here with `by` and `reason`.
        """
        file = read_settings(settings)
        if by is not None or reason is not None:
            signed(by, reason)
        with self.database.transaction() as tx:
            changed = configuration.configure(tx, file, self._now(), by=by, reason=reason)
            return Configured(
                changed=changed,
                waiting={w.question: w.summary for w in configuration.waiting_settings(tx)},
                left_out=[n for n in stored.question_names(tx) if n not in file.questions],
            )

    def questions(self) -> list[str]:
        """Name the ledger's questions, oldest first."""
        with self.database.read() as tx:
            return [*active_config(tx).names(tx)]

    def publish(
        self,
        question: str,
        policy: Policy | PathLike,
        *,
        by: str,
        reason: str,
        model: str | None = None,
        wording: str | None = None,
    ) -> int:
        """Put a policy from `truing.fit` in force for its model, and give its version.

        `model` is needed if the policy names none, and `wording` if the model is asked in several.
        """
        who = signed(by, reason)
        loaded = policy if isinstance(policy, Policy) else Policy.load(policy)
        with self.database.transaction() as tx:
            state, now = active_config(tx).question(tx, question), self._now()
            forecaster = _forecaster(tx, state, loaded.forecaster, model, wording)
            loaded = adapted(loaded, state.question, forecaster)
            _check_certificate(state, loaded)
            forecaster_id = stored.ensure_forecaster(tx, state.question, forecaster, now)
            live = state.controls.policies.get(forecaster_id)
            if live and stored.read_policy(tx, question, live).to_json() == loaded.to_json():
                return live
            return stored.publish_policy(
                tx, question, forecaster_id, loaded, now, origin="published", **who
            )

    def rollback(
        self,
        question: str,
        *,
        by: str,
        reason: str,
        to: int | None = None,
        model: str | None = None,
    ) -> int | None:
        """Put version `to` back in force, or else undo the latest publication, or `model`'s.

        Give the version now in force, or None if the forecaster is back in shadow. A stop after a
        breach stays.
        """
        who = signed(by, reason)
        with self.database.transaction() as tx:
            state, now = active_config(tx).question(tx, question), self._now()
            forecaster_id, version = _rollback_target(tx, state, to, model)
            if version:
                _check_certificate(state, stored.read_policy(tx, question, version))
            if stored.set_policy(tx, question, forecaster_id, version, now):
                detail: dict[str, Any] = {
                    "version": version,
                    "replaces": state.controls.policies.get(forecaster_id),
                    "forecaster_id": forecaster_id,
                }
                add_event(tx, "rollback", now, question=question, **who, **detail)
            return version

    def pause(self, question: str | None = None, *, by: str, reason: str) -> list[str]:
        """Send all of a question's items to people, or every question's. Name those now paused."""
        return self._set_paused(question, True, signed(by, reason))

    def resume(self, question: str | None = None, *, by: str, reason: str) -> list[str]:
        """Undo `pause`, and name the questions resumed. A stop after a breach stays."""
        return self._set_paused(question, False, signed(by, reason))

    def _set_paused(self, question: str | None, paused: bool, who: dict[str, Any]) -> list[str]:
        with self.database.transaction() as tx:
            now = self._now()
            names = stored.question_names(tx) if question is None else [question]
            changed = [n for n in names if stored.change_controls(tx, n, now, paused=paused)]
            for name in changed:
                add_event(tx, "pause" if paused else "resume", now, question=name, **who)
            return changed

    def policy(self, question: str, version: int) -> Policy:
        """Give a stored policy, such as the one that a decision names."""
        with self.database.read() as tx:
            return stored.read_policy(tx, question, version)

    def events(
        self, question: str | None = None, *, kind: str | None = None, limit: int = 100
    ) -> list[Event]:
        """Give the latest recorded actions, newest first, each with who took it and why."""
        with self.database.read() as tx:
            return read_events(tx, question=question, kind=kind, limit=limit)


def _forecaster(
    tx: Transaction,
    state: QuestionState,
    fitted: Forecaster,
    model: str | None,
    wording: str | None,
) -> Forecaster:
    """Say whose policy this is. It is never lent to a forecaster other than the one it names."""
    for name, own, given in (("model", fitted.model, model), ("wording", fitted.wording, wording)):
        if own and given and own != given:
            raise InputError(f"The policy is for the {name} {own!r}, and not {given!r}.")
    model = model_name(fitted.model or model or state.settings.model)
    seen = tx.column(
        "SELECT wording FROM forecasters WHERE question = ? AND model = ? AND labels = ?",
        (state.name, model, stored.labels_text(state.question)),
    )
    usual = state.settings.wording
    if wording is not None:
        return Forecaster(
            model=model, wording=checked_text(wording, "wording", MAX_WORDING).strip()
        )
    if fitted.wording:
        if fitted.wording not in (usual, *seen):
            raise InputError(
                f"The policy is for the wording {fitted.wording!r}, in which {state.name!r} has "
                "never been asked. Change the settings, or pass that wording to confirm it."
            )
        return Forecaster(model=model, wording=fitted.wording)
    versions = tx.column("SELECT id FROM settings WHERE question = ?", (state.name,))
    # These came with providers' requests, so the settings do not say which is in use.
    others = {*seen} - {stored.question_settings(tx, each).wording for each in versions}
    if len(others) > 1 or (others and usual and usual in seen):
        raise InputError(
            f"{model!r} has answered {state.name!r} in more than one wording. Pass the one that "
            "the policy was fitted on."
        )
    return Forecaster(model=model, wording=others.pop() if others else usual)


def _check_certificate(state: QuestionState, policy: Policy) -> None:
    if fault := certificate_fault(policy, state.settings):
        raise ConflictError(
            f"The policy's certificate {fault}. Fit the policy again, or change the setting first."
        )


def _rollback_target(
    tx: Transaction, state: QuestionState, to: int | None, model: str | None
) -> tuple[int, int | None]:
    """Give a forecaster, and the version that it goes back to."""
    rows = tx.rows(
        """SELECT p.version, p.forecaster_id, f.model FROM policies p
        JOIN forecasters f ON f.id = p.forecaster_id WHERE p.question = ? ORDER BY p.version""",
        (state.name,),
    )
    owners = {row.version: row.forecaster_id for row in rows if model in (None, row.model)}
    whose = f"{state.name!r}" + (f" on {model!r}" if model else "")
    if to is not None:
        if to not in owners:
            raise NotFoundError(f"{whose} has no policy version {to} to go back to.")
        return owners[to], to
    live = max(owners.keys() & state.controls.policies.values(), default=None)
    if live is None:
        raise NotFoundError(f"{whose} has no policy in force, so there is none to roll back.")
    # The version that it replaced, rather than the one before it, which may have been rolled back.
    published = read_events(tx, question=state.name, kind="publish", limit=len(rows) + 10_000)
    return owners[live], next(
        e.detail["replaces"] for e in published if e.detail["version"] == live
    )
