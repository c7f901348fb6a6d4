"""Keeping proposals honest while they wait, and putting an approved one in force."""

from __future__ import annotations

import dataclasses
from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from truing.loop.certify import answer_queries
from truing.loop.certify.doubts import later_errors, overturned_answers
from truing.loop.certify.label_origins import is_retracted
from truing.loop.certify.old_imports import rests_on_old_import
from truing.loop.certify.schedule import LENGTH, RISK
from truing.loop.certify.trials import RAW, digest_of
from truing.loop.findings import ProposalEvidence
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.messages import actions
from truing.loop.notices import storage
from truing.loop.results import Proposal
from truing.loop.turn import LOOP
from truing.policy.certificate import Certificate
from truing.policy.limit import Limit
from truing.policy.policy import Policy
from truing.policy.scopes import LACKING
from truing.policy.values import label_key
from truing.store.controls.configuration import waiting_settings
from truing.store.controls.stored import publish_policy
from truing.store.times import to_time
from truing.store.transaction import Transaction


def fingerprint(forecaster: WatchedForecaster, scope: WatchedScope) -> str:
    """Sum up what a threshold was certified under, beside its labels."""
    base_policy, scopes = forecaster.base_policy, forecaster.scopes
    priced: tuple[object, ...] | None = None
    if base_policy.rule and forecaster.is_priced:
        priced = base_policy.calibration, base_policy.amount_bands
        if base_policy.within_capacity:
            priced = *priced, base_policy.review_over
    # The scope of all the rest depends on which others there are. Stored fingerprints fix the
    # form of this value, which is False for a named scope.
    others = scopes and scope.value is None and sorted(scopes.each.keys() - {LACKING})
    parts = (base_policy.question, base_policy.rule, priced, scope.memory.max_error, others)
    return blake2b(msgspec.json.encode(parts), digest_size=8).hexdigest()


def review_proposals(forecaster: WatchedForecaster, *, relabelled: bool) -> None:
    """Drop the proposals that have been overtaken, and open those whose wait is over."""
    turn, flag = forecaster.turn, forecaster.flag_scope
    scopes = {forecaster.key(scope): scope for scope in forecaster.watched_scopes}
    for key, proposal in list(turn.proposals.items()):
        if proposal.forecaster_id != forecaster.id:
            continue
        reason = None  # a switch and a flag's cut have their own reviews
        if key not in (forecaster.switch_key, flag and forecaster.key(flag)):
            scope = scopes.get(key)
            reason = _gains_nothing(forecaster, scope, proposal) if scope else actions.BASIS_CHANGED
            reason = reason or why_overtaken(forecaster, scope, proposal, relabelled)
        if reason:
            turn.close_proposal(key, "overtaken", reason)
        elif proposal.state == "waiting" and proposal.opens and to_time(proposal.opens) <= turn.now:
            turn.proposals[key] = dataclasses.replace(proposal, state="open")
            turn.later(storage.open_proposal, proposal, turn.now)


def must_replace(forecaster: WatchedForecaster, scope: WatchedScope) -> bool:
    """Say whether any sound threshold is better than what a scope has."""
    return bool(
        scope.memory.stopped
        or not forecaster.live.certificate
        or forecaster.memory.next_calibration
        or rests_on_old_import(forecaster, scope)
    )


def _gains_nothing(
    forecaster: WatchedForecaster, scope: WatchedScope | None, proposal: Proposal
) -> str | None:
    """Say so if a threshold is on another score than that in force, or is no lower than it."""
    evidence, limit = ProposalEvidence.of(proposal), proposal.limit
    assert limit and limit.threshold is not None
    if (evidence.ranker or RAW) != digest_of(forecaster.live.ranker):
        return actions.SCORE_CHANGED
    if scope is None or evidence.basis != fingerprint(forecaster, scope):
        return None
    current = None if must_replace(forecaster, scope) else forecaster.threshold(scope)
    return actions.NO_GAIN if current is not None and current <= limit.threshold else None


def why_overtaken(
    forecaster: WatchedForecaster, scope: WatchedScope | None, proposal: Proposal, relabelled: bool
) -> str | None:
    """Say why a threshold's evidence no longer holds, or return None if it does."""
    if scope is None:
        return actions.BASIS_CHANGED
    limit, evidence = proposal.limit, ProposalEvidence.of(proposal)
    assert limit and limit.threshold is not None
    if evidence.basis != fingerprint(forecaster, scope):
        return actions.BASIS_CHANGED
    if scope.memory.stopped and proposal.kind != "recover":  # it has inherited a stop
        return actions.STOPPED_SINCE
    turn = forecaster.turn
    if is_retracted(limit, turn.declarations):
        return actions.OUTCOMES_RETRACTED
    if evidence.shared_mistakes != turn.settings.loop.shared_mistakes:
        return actions.MARGIN_CHANGED
    if evidence.population != forecaster.base_policy.population:
        return actions.BASIS_CHANGED
    if to_time(evidence.last_occurred or evidence.last_drawn) < turn.now - LENGTH:
        return actions.LABELS_TOO_OLD
    doubt = later_errors(forecaster, scope, limit, evidence) if relabelled else None
    if not doubt and answer_queries.has_outside_labels(turn.tx, turn.last_label_seen):
        doubt = overturned_answers(forecaster, scope, limit, evidence)
    return doubt and actions.newer_evidence(doubt)


def adopt(forecaster: WatchedForecaster, proposal: Proposal, *, by: str, reason: str) -> None:
    """Publish a proposal's thresholds, and lift any stop in the scopes that it has one for."""
    turn, memory = forecaster.turn, forecaster.memory
    scopes = {each.name: each for each in forecaster.watched_scopes}
    if proposal.limits:
        subject, ranker = forecaster.switch_key, proposal.ranker
        findings = memory.trials.each[digest_of(ranker)].found
    else:
        name = proposal.scope or "*"
        subject, ranker = forecaster.key(scopes[name]), forecaster.base_policy.ranker
        findings = {name: proposal}
    certificate = _certificate(forecaster, proposal)
    policy = replace(
        forecaster.base_policy,
        ranker=ranker,
        certificate=dataclasses.replace(certificate, ranker=ranker.digest if ranker else None),
        evidence={"proposal": proposal.id, "scope": proposal.scope} | proposal.evidence,
    )
    if proposal.calibration and not forecaster.has_policy:
        policy = replace(policy, calibration=proposal.calibration)
    for name, finding in findings.items():
        assert finding.limit
        own, evidence = scopes[name].memory, ProposalEvidence.of(finding)
        if own.stopped == "breach":  # the incident's labels do not describe the present
            first = evidence.first_occurred or evidence.first_drawn
            turn.memory.retire_labels_before(to_time(first))
            memory.restart_calibration(turn.memory.labels_from)
        own.adopt(finding.limit.automation_rate, turn.now, turn.last_decision)
    memory.hold_calibration(None)
    put_in_force(forecaster, subject, proposal, policy, by=by, reason=reason)


def put_in_force(
    forecaster: WatchedForecaster,
    subject: str,
    proposal: Proposal,
    policy: Policy,
    *,
    by: str,
    reason: str,
) -> None:
    """Publish the policy that a proposal leads to, and record the approval."""
    turn = forecaster.turn
    del turn.proposals[subject]

    def publish(tx: Transaction) -> None:
        version = publish_policy(
            tx, turn.name, forecaster.id, policy, turn.now, origin=LOOP, by=by, reason=reason
        )
        approved = dataclasses.replace(proposal, policy_version=version)
        storage.decide_proposal(tx, approved, "approved", turn.now, by=by, reason=reason)

    turn.later(publish)


def _certificate(forecaster: WatchedForecaster, proposal: Proposal) -> Certificate:
    """Join new limits to those that still hold. A scope without one is listed as empty.

    Left out, it would fall under the threshold for all the rest, which was not shown for it.
    """
    scopes, limit = forecaster.scopes, proposal.limit
    live = None if proposal.limits else forecaster.live.certificate
    assert scopes and limit
    limits = {
        _key(value): Limit(
            threshold=None,
            automation_rate=0.0,
            max_error=rate,
            confidence_level=limit.confidence_level,
            labels=0,
            items=0,
            value=value,
        )
        for value, rate in scopes.rates.items()
    }
    if live and forecaster.has_policy and not forecaster.memory.next_calibration:
        # A new limit for all the rest covers the scopes that the tolerance no longer names.
        held = {_key(each.value): each for each in live.limits}
        limits |= {k: v for k, v in held.items() if k in limits or limit.value is not None}
    limits |= {_key(each.value): each for each in proposal.limits.values()}
    del limits[_key(limit.value)]
    empty = Certificate(
        threshold=None,
        automation_rate=0.0,
        confidence_level=1 - RISK,
        labels=0,
        limits=tuple(limits.values()),
        cohort=scopes.cohort,
        population=forecaster.base_policy.population,
        learning=live.learning if live and live.ranker else proposal.learning,
    )
    return empty.with_limit(limit)


def _key(value: str | None) -> str | None:
    return value and label_key(value)


def propose_settings(tx: Transaction, now: int) -> None:
    """Keep one proposal for each edit to the settings that waits for an owner."""
    waiting = {each.id: each for each in waiting_settings(tx)}
    for proposal in storage.read_proposals(tx):
        if proposal.kind == "settings" and proposal.evidence["settings"] not in waiting:
            reason = actions.SETTINGS_EDITED
            storage.decide_proposal(tx, proposal, "overtaken", now, by=LOOP, reason=reason)
    for each in waiting.values():
        if not storage.has_proposal(tx, each.subject):
            proposal = Proposal(
                kind="settings",
                question=each.question,
                summary=actions.settings_proposed(each.question, each.summary),
                evidence={"settings": each.id},
            )
            storage.add_proposal(tx, each.subject, proposal, now)
