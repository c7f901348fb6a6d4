"""Trying to certify a threshold when an attempt is due, and proposing what is found."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from truing.analysis.certification import share_of, would_automate
from truing.inputs.scored import Scored
from truing.loop.audit_arrays import unpack_ids
from truing.loop.audits import Audits
from truing.loop.certify.arithmetic import certify_attempt, choose_start_threshold
from truing.loop.certify.proposals import fingerprint, later_errors
from truing.loop.certify.refits import first_calibration
from truing.loop.certify.schedule import RISK, Attempt
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.results import Proposal
from truing.policy.certificate import Limit
from truing.policy.policy import AUTOMATE
from truing.policy.rules import Threshold
from truing.policy.scopes import LACKING
from truing.reports import words
from truing.stats.arrays import Bools, Ints
from truing.stats.drift import fisher_p_value
from truing.store.times import DAY, to_datetime

_MIN_GAIN = 0.005
"""The least gain in automation that an owner is troubled with."""


def attempt_if_due(forecaster: WatchedForecaster, scope: WatchedScope, changed_from: int) -> None:
    """Make a scope's attempt if one is due. `changed_from` is the oldest audit with a new label."""
    turn, memory, scopes = forecaster.turn, scope.memory, forecaster.scopes
    memory.period.size(memory.max_error, turn.audit_rate * scope.volume)
    since = memory.period.reads_from(changed_from, turn.now)
    if scopes is None or since is None or _is_frozen(forecaster, scope):
        return
    if turn.now < memory.detector.warned_until:
        if memory.period.attempt:  # whatever is resolved meanwhile must be looked at afterwards
            memory.period.attempt.tried, memory.period.attempt.last_unresolved_time = False, -1
        return
    audits = forecaster.audits(since)
    within = np.flatnonzero(audits.places(scopes) == scope.place)

    def start_threshold(older: Ints) -> float:
        scored = forecaster.scored(audits, within[older])
        return choose_start_threshold(
            scored, _eligible(forecaster, scored), max_error=memory.max_error
        )

    if found := memory.period.advance(audits.arrays.take(within), turn.now, start_threshold):
        tried, rows = found
        if len(rows):
            _certify(forecaster, scope, tried, audits, forecaster.scored(audits, within[rows]))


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
    tried: Attempt,
    audits: Audits,
    scored: Scored,
) -> None:
    turn, memory, scopes = forecaster.turn, scope.memory, forecaster.scopes
    assert scopes
    shares, last_id = len(scopes.rates), int(unpack_ids(tried.audits)[-1])
    found = certify_attempt(
        scored,
        _eligible(forecaster, scored),
        max_error=memory.max_error,
        start_threshold=tried.start_threshold,
        period=memory.period,
        scopes=shares,
    )
    limit = Limit.of(found, scope.value)
    evidence = {
        "attempt": tried.number,
        "attempts": len(memory.period.windows),
        "period": to_datetime(memory.period.began),
        "first_drawn": to_datetime(tried.first),
        "last_drawn": to_datetime(tried.last),
        "last_id": last_id,
        "labels": len(scored),
        "unresolved": int(scored.unresolved.sum()),
        "walked_from": tried.start_threshold,
        "tested_max_error": limit.max_error,
        "tested_confidence_level": limit.confidence_level,
    }
    # What passed at a stricter tolerance and level holds at those that the owner asked for.
    limit = replace(limit, max_error=memory.max_error, confidence_level=1 - RISK / shares)
    doubt = limit.threshold is not None and (
        _rescoring_bias(forecaster, tried)
        or later_errors(forecaster, scope, limit, (tried.last, last_id), audits)
    )
    outcome = "certified nothing"
    if limit.threshold is not None:
        outcome = f"certified {words.threshold(limit.threshold)}" + (f", but {doubt}" * bool(doubt))
    turn.record(
        "attempt",
        f"Attempt {tried.number} for {forecaster.title(scope)}, on "
        f"{words.count(len(scored), 'label')}, {outcome}.",
        audits=tried.audits,
        limit=limit,
        **evidence,
        **forecaster.about(scope),
    )
    offer = memory.period.began, tried.number, limit.threshold or 0.0
    if limit.threshold is None or doubt or not _gains(forecaster, scope, limit, scored):
        turn.close(forecaster.key(scope), "overtaken", "A newer attempt does not support it.")
    elif offer != memory.offered:
        memory.offered = offer
        turn.propose(forecaster.key(scope), _proposal(forecaster, scope, limit, scored, evidence))


def _rescoring_bias(forecaster: WatchedForecaster, tried: Attempt) -> str | None:
    """Notice when only the easier of the audited items were scored again."""
    if not forecaster.memory.rescored:
        return None
    rows = forecaster.turn.tx.execute(
        """SELECT s.id IS NOT NULL, count(*), sum(CASE WHEN a.correct THEN 0 ELSE 1 END)
        FROM audits a JOIN decisions d ON d.id = a.decision_id
        LEFT JOIN scores s ON s.decision_id = d.id AND s.forecaster_id = :forecaster
        WHERE a.question = :question AND a.time BETWEEN :first AND :last
            AND a.correct IS NOT NULL AND d.forecaster_id <> :forecaster
        GROUP BY 1 ORDER BY 1""",
        {
            "forecaster": forecaster.id,
            "question": forecaster.turn.name,
            "first": tried.first,
            "last": tried.last,
        },
    ).fetchall()
    if len(rows) < 2:
        return None
    (_, left_out, their_errors), (_, scored, errors) = rows
    harder = their_errors * scored > errors * left_out
    if harder and fisher_p_value((their_errors, errors), (left_out, scored)) < 0.001:
        return f"the {left_out:,} audited items that it has not scored are harder than the rest"
    return None


def _automated_now(forecaster: WatchedForecaster, scored: Scored) -> float:
    """Give the share that the policy in force automates, when it is not paused or stopped."""
    routes = msgspec.structs.replace(forecaster.live, stopped=None).decide_all(scored).route
    return share_of(routes == AUTOMATE, scored.weights)


def _gains(
    forecaster: WatchedForecaster, scope: WatchedScope, limit: Limit, scored: Scored
) -> bool:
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
    evidence: dict[str, Any],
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
    assert limit.error
    summary = (
        f"Automate {forecaster.title(scope)} at a confidence of {words.threshold(limit.threshold)} "
        f"or more: about {words.percent(limit.automation_rate)} of its items, from "
        f"{words.percent(before)} now. Audits at that confidence held "
        f"{words.count(limit.error.count, 'error')} in {limit.error.total:,}, which certifies "
        f"the tolerance of {words.stated(limit.max_error)}."
    )
    recalibrated = calibration and forecaster.has_policy
    uncertified = forecaster.live.rule is not None and not forecaster.live.certificate
    if len(forecaster.watched_scopes) > 1 and (uncertified or recalibrated):
        summary += " The question's other items then go to people until they are certified too."
    return Proposal(
        kind="recover" if scope.memory.stopped else "lower" if lowering else "certify",
        question=turn.name,
        summary=summary,
        state="waiting" if opens and opens > to_datetime(turn.now) else "open",
        forecaster_id=forecaster.id,
        limit=limit,
        calibration=calibration,
        opens=opens,
        evidence=evidence
        | {
            "threshold_now": current,
            "automation_now": before,
            "basis": fingerprint(forecaster, scope),
        },
        **forecaster.about(scope),
    )
