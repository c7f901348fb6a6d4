"""Trying to certify a threshold when an attempt is due, and proposing what is found."""

from __future__ import annotations

from dataclasses import replace

import msgspec
import numpy as np
from msgspec.structs import asdict

from truing.analysis.certification import share_of, would_automate
from truing.inputs.scored import Scored
from truing.loop import queries
from truing.loop.audit_arrays import unpack_ids
from truing.loop.audits import Audits
from truing.loop.certify.arithmetic import certify_attempt, choose_start_threshold
from truing.loop.certify.proposals import fingerprint, later_errors
from truing.loop.certify.refits import first_calibration
from truing.loop.certify.schedule import RISK, Attempt
from truing.loop.findings import AttemptEvidence, ProposalEvidence
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.messages import actions
from truing.loop.results import Proposal
from truing.policy.certificate import Limit
from truing.policy.policy import AUTOMATE
from truing.policy.rules import Threshold
from truing.policy.scopes import LACKING
from truing.stats.arrays import Bools, Ints
from truing.stats.drift import fisher_p_value
from truing.store.times import DAY, to_datetime

_MIN_GAIN = 0.005
"""The least gain in automation that an owner is troubled with."""


def attempt_if_due(forecaster: WatchedForecaster, scope: WatchedScope, changed_from: int) -> None:
    """Make a scope's attempt if one is due.

    `changed_from` is when the oldest audit with a new label was drawn.
    """
    turn, memory, scopes = forecaster.turn, scope.memory, forecaster.scopes
    memory.period.size(memory.max_error, turn.audit_rate * scope.volume)
    since = memory.period.reads_from(changed_from, turn.now)
    if scopes is None or since is None or _is_frozen(forecaster, scope):
        return
    if memory.is_warned(turn.now):
        memory.period.postpone_attempt()
        return
    audits = forecaster.audits(since)
    within = np.flatnonzero(audits.places(scopes) == scope.place)

    def choose_start(older: Ints) -> float:
        scored = forecaster.scored(audits, within[older])
        to_show = turn.settings.loop.tolerance_to_show(memory.max_error)
        return choose_start_threshold(scored, _eligible(forecaster, scored), max_error=to_show)

    if found := memory.period.advance(audits.arrays.take(within), turn.now, choose_start):
        attempt, rows = found
        if len(rows):
            _certify(forecaster, scope, attempt, audits, forecaster.scored(audits, within[rows]))


def _eligible(forecaster: WatchedForecaster, scored: Scored) -> Bools | None:
    """Mark the items that a threshold could automate, or give None if it could automate any."""
    return would_automate(forecaster.base_policy, scored) if len(scored) else None


def _is_frozen(forecaster: WatchedForecaster, scope: WatchedScope) -> bool:
    """Say whether the owner's own rule runs here. It is watched, but left where it is.

    That is a frozen threshold, or any uncertified rule among the items that lack the cohort.
    """
    live = forecaster.live
    if scope.value == LACKING:
        return not live.certificate and not scope.memory.stopped
    own = forecaster.has_policy and isinstance(live.rule, Threshold) and not live.certificate
    return own and not scope.memory.stopped


def _certify(
    forecaster: WatchedForecaster,
    scope: WatchedScope,
    attempt: Attempt,
    audits: Audits,
    scored: Scored,
) -> None:
    turn, memory, scopes = forecaster.turn, scope.memory, forecaster.scopes
    assert scopes
    scope_count, last_id = len(scopes.rates), int(unpack_ids(attempt.audits)[-1])
    found = certify_attempt(
        scored,
        _eligible(forecaster, scored),
        max_error=turn.settings.loop.tolerance_to_show(memory.max_error),
        start_threshold=attempt.start_threshold,
        period=memory.period,
        scopes=scope_count,
    )
    limit = Limit.of(found, scope.value)
    evidence = AttemptEvidence(
        attempt=attempt.number,
        attempts=len(memory.period.windows),
        period=to_datetime(memory.period.began),
        first_drawn=to_datetime(attempt.first),
        last_drawn=to_datetime(attempt.last),
        last_id=last_id,
        labels=len(scored),
        unresolved=int(scored.unresolved.sum()),
        walked_from=attempt.start_threshold,
        tested_max_error=limit.max_error,
        tested_confidence_level=limit.confidence_level,
    )
    # What passed at a stricter tolerance and level holds at those that the owner asked for.
    limit = replace(limit, max_error=memory.max_error, confidence_level=1 - RISK / scope_count)
    doubt = None
    if limit.threshold is not None:
        doubt = _rescoring_bias(forecaster, attempt) or later_errors(
            forecaster, scope, limit, (attempt.last, last_id), audits
        )
    turn.record(
        "attempt",
        actions.attempted(
            forecaster.title(scope), attempt.number, len(scored), limit.threshold, doubt
        ),
        audits=attempt.audits,
        limit=limit,
        **asdict(evidence),
        **forecaster.about(scope),
    )
    if limit.threshold is None or doubt or not _gains(forecaster, scope, limit, scored):
        turn.close_proposal(forecaster.key(scope), "overtaken", actions.NEWER_ATTEMPT)
    elif memory.offer(attempt.number, limit.threshold):
        turn.propose(forecaster.key(scope), _proposal(forecaster, scope, limit, scored, evidence))


def _rescoring_bias(forecaster: WatchedForecaster, attempt: Attempt) -> str | None:
    """Notice when only the easier of the audited items were scored again."""
    if not forecaster.memory.rescored:
        return None
    turn = forecaster.turn
    groups = queries.errors_by_rescoring(
        turn.tx, turn.name, forecaster.id, attempt.first, attempt.last
    )
    if len(groups) < 2:
        return None
    unscored, scored = groups
    harder = unscored.errors * scored.audits > scored.errors * unscored.audits
    errors, audits = (unscored.errors, scored.errors), (unscored.audits, scored.audits)
    if harder and fisher_p_value(errors, audits) < 0.001:
        return actions.unscored_are_harder(unscored.audits)
    return None


def _automated_now(forecaster: WatchedForecaster, scored: Scored) -> float:
    """Give the share that the policy in force automates, when it is not paused or stopped."""
    routes = msgspec.structs.replace(forecaster.live, stopped=None).decide_all(scored).route
    return share_of(routes == AUTOMATE, scored.weights)


def _gains(
    forecaster: WatchedForecaster, scope: WatchedScope, limit: Limit, scored: Scored
) -> bool:
    """Say whether a limit is worth proposing: it ends a stop, is a first, or automates more."""
    if (
        scope.memory.stopped
        or not forecaster.live.certificate
        or forecaster.memory.next_calibration
    ):
        return True
    return limit.automation_rate >= _automated_now(forecaster, scored) + _MIN_GAIN


def _proposal(
    forecaster: WatchedForecaster,
    scope: WatchedScope,
    limit: Limit,
    scored: Scored,
    evidence: AttemptEvidence,
) -> Proposal:
    turn, current = forecaster.turn, forecaster.threshold(scope)
    before = 0.0 if scope.memory.stopped else _automated_now(forecaster, scored)
    calibration = forecaster.memory.next_calibration
    if not forecaster.has_policy:
        calibration = first_calibration(scored)
    lowering = current is not None and not scope.memory.stopped and not calibration
    opens = None
    if lowering and (days := turn.settings.loop.wait_days):
        # The wait runs from when the evidence first supported a lower threshold.
        earlier = turn.proposals.get(forecaster.key(scope))
        opens = (earlier and earlier.opens) or to_datetime(turn.now + days * DAY)
    recalibrated = bool(calibration) and forecaster.has_policy
    several_scopes = len(forecaster.watched_scopes) > 1
    suspends = several_scopes and (forecaster.active.has_uncertified_rule or recalibrated)
    summary = actions.threshold_proposed(
        forecaster.title(scope), limit, before, suspends_other_scopes=suspends
    )
    grounds = ProposalEvidence(
        **asdict(evidence),
        threshold_now=current,
        automation_now=before,
        basis=fingerprint(forecaster, scope),
    )
    return Proposal(
        kind="recover" if scope.memory.stopped else "lower" if lowering else "certify",
        question=turn.name,
        summary=summary,
        state="waiting" if opens and opens > to_datetime(turn.now) else "open",
        forecaster_id=forecaster.id,
        limit=limit,
        calibration=calibration,
        opens=opens,
        evidence=asdict(grounds),
        **forecaster.about(scope),
    )
