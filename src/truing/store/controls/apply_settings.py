"""Carrying a change of settings into the policies in force."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from truing.policy.policy import Policy
from truing.policy.question import Forecaster
from truing.policy.rules import Flag, Threshold
from truing.settings.question import QuestionSettings
from truing.store.controls import stored
from truing.store.controls.stored import ANY_FORECASTER
from truing.store.transaction import Transaction

MIN_CONFIDENCE_LEVEL = 0.95


def _forecaster(settings: QuestionSettings) -> Forecaster:
    return Forecaster(model=settings.model or "", wording=settings.wording)


def _is_same_forecaster(
    tx: Transaction, name: str, old: QuestionSettings, new: QuestionSettings
) -> bool:
    """Say whether two versions of the settings name one forecaster, however they spell it."""
    if (_forecaster(old), old.labels) == (_forecaster(new), new.labels):
        return True
    before, after = (
        stored.find_forecaster(tx, s.question(name), _forecaster(s)) for s in (old, new)
    )
    return before is not None and before == after


def _live_policy(tx: Transaction, name: str, settings: QuestionSettings) -> Policy | None:
    """Give the policy in force for the forecaster that the settings name."""
    forecaster_id = stored.find_forecaster(tx, settings.question(name), _forecaster(settings))
    version = stored.read_controls(tx, name)[1].policies.get(forecaster_id or -1)
    return stored.read_policy(tx, name, version) if version else None


def rule_narrows(tx: Transaction, name: str, old: QuestionSettings, new: QuestionSettings) -> bool:
    """Say whether a certificate or an interim rule would automate more without the old rule."""
    live = _live_policy(tx, name, old)
    if not (live and live.rule):
        return False
    return bool(live.certificate or (new.interim and old.loosened_rule(new.interim)))


def restate_rule(
    tx: Transaction,
    name: str,
    old: QuestionSettings | None,
    new: QuestionSettings,
    time: int,
    who: dict[str, Any],
) -> None:
    """Carry a change of the stated rule into the policy in force, keeping any certificate."""
    before = old.policy(old.question(name), _forecaster(old)) if old else None
    after = new.policy(new.question(name), _forecaster(new))
    if before == after:
        return
    who = who | {"origin": "settings"}
    same_forecaster = old is not None and _is_same_forecaster(tx, name, old, new)
    if old and before and not (after and same_forecaster):
        _withdraw_rule(tx, name, _live_policy(tx, name, old), before, time, who)
    if after is None:
        return
    live = _live_policy(tx, name, new)
    if not who["by"] and (live or (before and same_forecaster)) and _loosens(live, before, after):
        return
    if live:
        after = _with_stated_rule(live, before, after, has_base_rate=bool(new.base_rate))
    forecaster_id = stored.ensure_forecaster(tx, after.question, after.forecaster, time)
    stored.publish_policy(tx, name, forecaster_id, after, time, **who)


def _withdraw_rule(
    tx: Transaction, name: str, live: Policy | None, stated: Policy, time: int, who: dict[str, Any]
) -> None:
    """Take a rule that is no longer stated out of force. A capped one needs an owner."""
    if live is None or live.rule != stated.rule:
        return
    forecaster_id = stored.ensure_forecaster(tx, stated.question, stated.forecaster, time)
    if not live.certificate:
        stored.set_policy(tx, name, forecaster_id, None, time)
    elif who["by"]:
        stored.publish_policy(tx, name, forecaster_id, replace(live, rule=None), time, **who)


def _with_stated_rule(
    live: Policy, before: Policy | None, after: Policy, *, has_base_rate: bool
) -> Policy:
    """Give the live policy a newly stated rule. Its calibration changes only with the base rate."""
    calibration = live.calibration
    if not before or before.calibration != after.calibration:
        if has_base_rate:
            calibration = after.calibration
        elif before:
            calibration = Policy(question=after.question).calibration
    limit = after.within_capacity
    if limit and live.within_capacity and live.rule == after.rule:  # until the loop moves it
        limit = replace(limit, review_over=live.within_capacity.review_over)
    return replace(
        live,
        question=after.question,
        rule=after.rule,
        within_capacity=limit,
        calibration=calibration,
        suggest_at=after.suggest_at,
    )


def _loosens(live: Policy | None, before: Policy | None, after: Policy) -> bool:
    """Say whether an edit that tightens the stated rule could loosen what is really in force.

    That differs after a publication, a rollback or the loss of a certificate.
    """
    if live is None:
        return True
    if before and live.rule == before.rule:
        return False
    if live.rule is None:
        return live.certificate is None or not isinstance(after.rule, Threshold)
    if isinstance(live.rule, Threshold) and isinstance(after.rule, Threshold):
        return after.rule.at <= live.rule.at
    return True


def restate_interim(
    tx: Transaction,
    name: str,
    old: QuestionSettings | None,
    new: QuestionSettings,
    time: int,
    who: dict[str, Any],
) -> None:
    """Publish or withdraw the interim rule, if the settings have changed it."""
    before, after = (
        each.interim.policy(each.question(name), Forecaster()) if each and each.interim else None
        for each in (old, new)
    )
    if after is None:
        stored.set_policy(tx, name, ANY_FORECASTER, None, time)
    elif after != before:
        stored.publish_policy(tx, name, ANY_FORECASTER, after, time, origin="settings", **who)


def certificate_fault(policy: Policy, settings: QuestionSettings) -> str | None:
    """Say why a policy's certificate may not be in force under some settings, if it may not."""
    certificate, flag, goal = policy.certificate, policy.flag, settings.flag_goal
    levels = [certificate.confidence_level] if certificate and certificate.certified else []
    levels += [flag.limit.confidence_level] if flag and flag.limit and flag.certified else []
    if (level := min(levels, default=1.0)) < MIN_CONFIDENCE_LEVEL:
        return (
            f"holds with a confidence of {100 * level:g}%, and a ledger "
            f"calls nothing certified under {MIN_CONFIDENCE_LEVEL:.0%}"
        )
    if goal and (policy.rule or policy.certified):
        frozen = isinstance(policy.rule, Flag) and not flag and policy.rule.answer == goal.answer
        if not frozen and not goal.is_kept_by(flag.goal if flag else None):
            setting = "min_recall" if goal.measure == "recall" else "max_false_alarm"
            return f"does not show the {setting} of {policy.question.name!r}"
    if certificate is None or not certificate.certified:
        return None
    scopes = certificate.scopes
    if certificate.threshold_for(None) is None:
        scopes = replace(scopes, default=None)  # the rest is not automated, so it breaks nothing
    if settings.tolerance and not settings.tolerance.is_kept_by(scopes, policy.question):
        return f"does not show the max_error of {policy.question.name!r}, {settings.max_error}"
    return None


def withdraw_certificates(
    tx: Transaction, name: str, settings: QuestionSettings, time: int
) -> None:
    """Take out of force the certificates that do not show what the settings ask for."""
    for forecaster_id, version in stored.read_controls(tx, name)[1].policies.items():
        policy = stored.read_policy(tx, name, version)
        if fault := certificate_fault(policy, settings):
            # An idle policy rather than none, which would let an interim rule take over.
            idle = replace(
                policy, rule=None, ranker=None, certificate=None, suggest_at=None, evidence={}
            )
            why = f"The certificate of version {version} {fault}."
            stored.clear_audit_floors(tx, name, forecaster_id, time)
            stored.publish_policy(
                tx, name, forecaster_id, idle, time, origin="settings", by=None, reason=why
            )
