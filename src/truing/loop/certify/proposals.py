"""Keeping proposals honest while they wait, and putting an approved one in force."""

from __future__ import annotations

import dataclasses
from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from truing.loop import queries
from truing.loop.certify.doubts import later_errors, overturned_answers
from truing.loop.certify.old_imports import rests_on_old_import
from truing.loop.certify.schedule import LENGTH, RISK
from truing.loop.findings import ProposalEvidence
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.messages import actions
from truing.loop.notices import storage
from truing.loop.results import Proposal
from truing.loop.turn import LOOP
from truing.policy.certificate import Certificate, Limit
from truing.policy.scopes import LACKING
from truing.policy.values import label_key
from truing.store.controls.configuration import waiting_settings
from truing.store.controls.stored import publish_policy
from truing.store.times import to_time
from truing.store.transaction import Transaction


def fingerprint(forecaster: WatchedForecaster, scope: WatchedScope) -> str:
    """Sum up what a threshold was certified under, beside its labels."""
    base_policy, scopes = forecaster.base_policy, forecaster.scopes
    priced = None
    if base_policy.rule and forecaster.is_priced:
        priced = base_policy.calibration, base_policy.amount_bands
    # The scope of all the rest depends on which others there are. Stored fingerprints fix the
    # form of this value, which is False for a named scope.
    others = scopes and scope.value is None and sorted(scopes.each.keys() - {LACKING})
    parts = (base_policy.question, base_policy.rule, priced, scope.memory.max_error, others)
    return blake2b(msgspec.json.encode(parts), digest_size=8).hexdigest()


def review_proposals(forecaster: WatchedForecaster, *, relabelled: bool) -> None:
    """Drop the proposals that have been overtaken, and open those whose wait is over."""
    turn, scopes = (
        forecaster.turn,
        {forecaster.key(scope): scope for scope in forecaster.watched_scopes},
    )
    for key, proposal in list(turn.proposals.items()):
        if proposal.forecaster_id != forecaster.id:
            continue
        if reason := _overtaken(forecaster, scopes.get(key), proposal, relabelled):
            turn.close_proposal(key, "overtaken", reason)
        elif proposal.state == "waiting" and proposal.opens and to_time(proposal.opens) <= turn.now:
            turn.proposals[key] = dataclasses.replace(proposal, state="open")
            turn.later(storage.open_proposal, proposal, turn.now)


def _overtaken(
    forecaster: WatchedForecaster, scope: WatchedScope | None, proposal: Proposal, relabelled: bool
) -> str | None:
    """Say why a proposal may no longer be approved, or return None if it may."""
    limit, evidence = proposal.limit, ProposalEvidence.of(proposal)
    assert limit and limit.threshold is not None
    if scope is None or evidence.basis != fingerprint(forecaster, scope):
        return actions.BASIS_CHANGED
    turn = forecaster.turn
    if evidence.shared_mistakes != turn.settings.loop.shared_mistakes:
        return actions.MARGIN_CHANGED
    if evidence.population != forecaster.base_policy.population:
        return actions.BASIS_CHANGED
    if to_time(evidence.last_occurred or evidence.last_drawn) < turn.now - LENGTH:
        return actions.LABELS_TOO_OLD
    current = None if scope.memory.stopped else forecaster.threshold(scope)
    if (
        current is not None
        and current <= limit.threshold
        and not forecaster.memory.next_calibration
        and not rests_on_old_import(forecaster, scope)
    ):
        return actions.NO_GAIN
    doubt = later_errors(forecaster, scope, limit, evidence) if relabelled else None
    if not doubt and queries.has_outside_labels(turn.tx, turn.last_label_seen):
        doubt = overturned_answers(forecaster, scope, limit, evidence)
    return doubt and actions.newer_evidence(doubt)


def adopt(
    forecaster: WatchedForecaster, scope: WatchedScope, proposal: Proposal, *, by: str, reason: str
) -> None:
    """Publish a proposal's threshold, and lift any stop in its scope."""
    turn, memory = forecaster.turn, forecaster.memory
    assert proposal.limit
    evidence = ProposalEvidence.of(proposal)
    policy = replace(
        forecaster.base_policy,
        certificate=_certificate(forecaster, proposal.limit),
        evidence={"proposal": proposal.id, "scope": proposal.scope} | proposal.evidence,
    )
    if proposal.calibration and not forecaster.has_policy:
        policy = replace(policy, calibration=proposal.calibration)
    if scope.memory.stopped == "breach":  # the incident's labels do not describe the present
        turn.memory.retire_labels_before(to_time(evidence.first_occurred or evidence.first_drawn))
        memory.restart_calibration(turn.memory.labels_from)
    scope.memory.adopt(proposal.limit.automation_rate, turn.now, turn.last_decision)
    memory.hold_calibration(None)
    del turn.proposals[forecaster.key(scope)]

    def publish(tx: Transaction) -> None:
        version = publish_policy(
            tx, turn.name, forecaster.id, policy, turn.now, origin=LOOP, by=by, reason=reason
        )
        approved = dataclasses.replace(proposal, policy_version=version)
        storage.decide_proposal(tx, approved, "approved", turn.now, by=by, reason=reason)

    turn.later(publish)


def _certificate(forecaster: WatchedForecaster, limit: Limit) -> Certificate:
    """Join a new limit to those that still hold. A scope without one is listed as empty.

    Left out, it would fall under the threshold for all the rest, which was not shown for it.
    """
    scopes, live = forecaster.scopes, forecaster.live.certificate
    assert scopes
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
    del limits[_key(limit.value)]
    empty = Certificate(
        threshold=None,
        automation_rate=0.0,
        confidence_level=1 - RISK,
        labels=0,
        limits=tuple(limits.values()),
        cohort=scopes.cohort,
        population=forecaster.base_policy.population,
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
