"""An owner's changes to what is in force: publishing a policy, rolling one back, and pausing."""

from __future__ import annotations

from truing.errors import ConflictError, InputError, NotFoundError
from truing.intake.requests import MAX_WORDING, model_name
from truing.ledger.relabel_policy import relabel_policy
from truing.policy.given import checked_text
from truing.policy.policy import Policy
from truing.policy.question import Forecaster
from truing.policy.values import label_key
from truing.store.controls import stored
from truing.store.controls.apply_settings import certificate_fault
from truing.store.controls.cache import QuestionState, active_config
from truing.store.events import Event, add_event, read_events
from truing.store.transaction import Transaction


def publish(
    tx: Transaction,
    question: str,
    policy: Policy,
    now: int,
    *,
    model: str | None,
    wording: str | None,
    by: str,
    reason: str,
) -> int:
    """Put a fitted policy in force, unless it is so already, and return its version."""
    state = active_config(tx).question(tx, question)
    forecaster = _forecaster(tx, state, policy.forecaster, model, wording)
    policy = relabel_policy(policy, state.question, forecaster)
    _check_certificate(state, policy)
    forecaster_id = stored.ensure_forecaster(tx, state.question, forecaster, now)
    live = state.controls.policies.get(forecaster_id)
    if live and stored.read_policy(tx, question, live).to_json() == policy.to_json():
        return live
    return stored.publish_policy(
        tx, question, forecaster_id, policy, now, origin="published", by=by, reason=reason
    )


def rollback(
    tx: Transaction,
    question: str,
    now: int,
    *,
    to: int | None,
    model: str | None,
    by: str,
    reason: str,
) -> int | None:
    """Put an earlier version in force and return it, or None if there was none."""
    state = active_config(tx).question(tx, question)
    forecaster_id, version = _rollback_target(tx, state, to, model)
    if version:
        _check_certificate(state, stored.read_policy(tx, question, version))
    if stored.set_policy(tx, question, forecaster_id, version, now):
        add_event(
            tx,
            "rollback",
            now,
            question=question,
            by=by,
            reason=reason,
            version=version,
            replaces=state.controls.policies.get(forecaster_id),
            forecaster_id=forecaster_id,
        )
    return version


def pause(tx: Transaction, question: str | None, now: int, *, by: str, reason: str) -> list[str]:
    """Pause one question, or all of them, and name those that were running.

    Another person's pause, or one for another reason, is recorded beside any that is in force.
    """
    paused = []
    for name in stored.question_names(tx) if question is None else [question]:
        if stored.change_controls(tx, name, now, paused=True):
            paused.append(name)
        elif any((each.by, each.reason) == (by, reason) for each in _pauses(tx, name)):
            continue
        add_event(tx, "pause", now, question=name, by=by, reason=reason)
    return paused


def resume(
    tx: Transaction, question: str | None, now: int, *, up_to: int | None, by: str, reason: str
) -> list[str]:
    """Lift the pauses of one question, or of all, and name those that were paused."""
    names = stored.question_names(tx) if question is None else [question]
    resumed = [name for name in names if stored.change_controls(tx, name, now, paused=False)]
    for name in resumed:
        for each in _pauses(tx, name):
            if up_to is not None and each.id > up_to:
                raise ConflictError(
                    f"{each.by} has paused {name} since you looked: “{each.reason}”. It stays "
                    "paused. Resume it again if that reason is over too."
                )
        add_event(tx, "resume", now, question=name, by=by, reason=reason)
    return resumed


def _pauses(tx: Transaction, question: str) -> list[Event]:
    """Give the pauses since the last resumption."""
    lifted = read_events(tx, question=question, kind="resume", limit=1)
    pauses = read_events(tx, question=question, kind="pause")
    return [each for each in pauses if not lifted or each.id > lifted[0].id]


def _forecaster(
    tx: Transaction,
    state: QuestionState,
    fitted: Forecaster,
    model: str | None,
    wording: str | None,
) -> Forecaster:
    """Say whose policy this is. It is never lent to a forecaster other than the one it names."""
    if fitted.model and model and label_key(fitted.model) != label_key(model):
        raise InputError(f"The policy is for the model {fitted.model!r}, and not {model!r}.")
    if fitted.wording and wording and fitted.wording != wording:
        raise InputError(f"The policy is for the wording {fitted.wording!r}, and not {wording!r}.")
    model = model_name(fitted.model or model or state.settings.model)
    seen = stored.answered_wordings(tx, state.question, model)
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
    # These came with providers' requests, so the settings do not say which is in use.
    others = seen - stored.configured_wordings(tx, state.name)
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
    rows = stored.policy_versions(tx, state.name)
    own = rows
    if model is not None:  # Format 1 may hold two spellings apart, so an exact one comes first.
        alike = [row for row in rows if label_key(row.model) == label_key(model)]
        own = [row for row in alike if row.model == model] or alike
    owners = {row.version: row.forecaster_id for row in own}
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
