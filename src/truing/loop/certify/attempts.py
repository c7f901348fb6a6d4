"""Trying to certify a threshold when an attempt is due, and proposing what is found."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from truing.analysis.certification import share_of, would_automate
from truing.inputs.scored import Scored
from truing.loop.alarms.types import Proposal
from truing.loop.audit_arrays import unpack_ids
from truing.loop.audits import Audits
from truing.loop.certify.arithmetic import aim_attempt, certify_attempt
from truing.loop.certify.proposals import fingerprint, later_errors
from truing.loop.certify.refits import first_calibration
from truing.loop.certify.schedule import RISK, Attempt
from truing.loop.subject import Subject, WatchedScope
from truing.policy.certificate import Limit
from truing.policy.policy import AUTOMATE
from truing.policy.rules import Threshold
from truing.policy.scopes import LACKING
from truing.reports import words
from truing.stats.arrays import Bools, Ints
from truing.stats.drift import fisher_p_value
from truing.store.times import DAY, to_datetime

_WORTH_ASKING = 0.005
"""The least gain in automation that an owner is troubled with."""


def attempt(subject: Subject, scope: WatchedScope, changed: int) -> None:
    """Make a scope's attempt if one is due. `changed` is the oldest audit with a new label."""
    turn, watch, scopes = subject.turn, scope.watch, subject.scopes
    watch.period.size(watch.max_error, turn.audit_rate * scope.volume)
    since = watch.period.reads_from(changed, turn.now)
    if scopes is None or since is None or _is_frozen(subject, scope):
        return
    if turn.now < watch.track.warned_until:
        if watch.period.attempt:  # whatever is resolved meanwhile must be looked at afterwards
            watch.period.attempt.tried, watch.period.attempt.awaited = False, -1
        return
    audits = subject.audits(since)
    within = np.flatnonzero(audits.places(scopes) == scope.place)

    def aim(older: Ints) -> float:
        scored = subject.scored(audits, within[older])
        return aim_attempt(scored, _eligible(subject, scored), max_error=watch.max_error)

    if found := watch.period.advance(audits.draws.take(within), turn.now, aim):
        tried, rows = found
        if len(rows):
            _certify(subject, scope, tried, audits, subject.scored(audits, within[rows]))


def _eligible(subject: Subject, scored: Scored) -> Bools | None:
    """Mark the items that a threshold could automate, or give None if it could automate any."""
    return would_automate(subject.basis, scored) if len(scored) else None


def _is_frozen(subject: Subject, scope: WatchedScope) -> bool:
    """Say whether the owner's own rule runs here. It is watched, but left where it is.

    That is a frozen threshold, or any uncertified rule among the items that lack the cohort.
    """
    live = subject.live
    if scope.value == LACKING:
        return not live.certificate and not scope.watch.stopped
    own = subject.has_policy and isinstance(live.rule, Threshold) and not live.certificate
    return own and not scope.watch.stopped


def _certify(
    subject: Subject, scope: WatchedScope, tried: Attempt, audits: Audits, scored: Scored
) -> None:
    turn, watch, scopes = subject.turn, scope.watch, subject.scopes
    assert scopes
    shares, last_id = len(scopes.rates), int(unpack_ids(tried.audits)[-1])
    found = certify_attempt(
        scored,
        _eligible(subject, scored),
        max_error=watch.max_error,
        aim=tried.aim,
        period=watch.period,
        scopes=shares,
    )
    limit = Limit.of(found, scope.value)
    evidence = {
        "attempt": tried.number,
        "attempts": len(watch.period.windows),
        "period": to_datetime(watch.period.began),
        "first_drawn": to_datetime(tried.first),
        "last_drawn": to_datetime(tried.last),
        "last_id": last_id,
        "labels": len(scored),
        "unresolved": int(scored.unresolved.sum()),
        "walked_from": tried.aim,
        "tested_max_error": limit.max_error,
        "tested_confidence_level": limit.confidence_level,
    }
    # What passed at a stricter tolerance and level holds at those that the owner asked for.
    limit = replace(limit, max_error=watch.max_error, confidence_level=1 - RISK / shares)
    doubt = limit.threshold is not None and (
        _picked_over(subject, tried)
        or later_errors(subject, scope, limit, (tried.last, last_id), audits)
    )
    outcome = "certified nothing"
    if limit.threshold is not None:
        outcome = f"certified {words.threshold(limit.threshold)}" + (f", but {doubt}" * bool(doubt))
    turn.record(
        "attempt",
        f"Attempt {tried.number} for {subject.title(scope)}, on "
        f"{words.count(len(scored), 'label')}, {outcome}.",
        audits=tried.audits,
        limit=limit,
        **evidence,
        **subject.about(scope),
    )
    offer = watch.period.began, tried.number, limit.threshold or 0.0
    if limit.threshold is None or doubt or not _gains(subject, scope, limit, scored):
        turn.close(subject.key(scope), "overtaken", "A newer attempt does not support it.")
    elif offer != watch.offered:
        watch.offered = offer
        turn.propose(subject.key(scope), _proposal(subject, scope, limit, scored, evidence))


def _picked_over(subject: Subject, tried: Attempt) -> str | None:
    """Notice when only the easier of the audited items were scored again."""
    if not subject.forecast.rescored:
        return None
    rows = subject.turn.tx.execute(
        """SELECT s.id IS NOT NULL, count(*), sum(CASE WHEN a.correct THEN 0 ELSE 1 END)
        FROM audits a JOIN decisions d ON d.id = a.decision_id
        LEFT JOIN scores s ON s.decision_id = d.id AND s.forecaster_id = :forecaster
        WHERE a.question = :question AND a.time BETWEEN :first AND :last
            AND a.correct IS NOT NULL AND d.forecaster_id <> :forecaster
        GROUP BY 1 ORDER BY 1""",
        {
            "forecaster": subject.id,
            "question": subject.turn.name,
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


def _automated_now(subject: Subject, scored: Scored) -> float:
    """Give the share that the policy in force automates, when it is not paused or stopped."""
    routes = msgspec.structs.replace(subject.live, stopped=None).decide_all(scored).route
    return share_of(routes == AUTOMATE, scored.weights)


def _gains(subject: Subject, scope: WatchedScope, limit: Limit, scored: Scored) -> bool:
    if scope.watch.stopped or not subject.live.certificate or subject.forecast.next_calibration:
        return True
    return limit.automation_rate >= _automated_now(subject, scored) + _WORTH_ASKING


def _proposal(
    subject: Subject, scope: WatchedScope, limit: Limit, scored: Scored, evidence: dict[str, Any]
) -> Proposal:
    turn, current = subject.turn, subject.threshold(scope)
    before = 0.0 if scope.watch.stopped else _automated_now(subject, scored)
    calibration = subject.forecast.next_calibration
    if not subject.has_policy:
        calibration = first_calibration(scored)
    lowering = current is not None and not scope.watch.stopped and not calibration
    opens = None
    if lowering and (days := turn.settings.loop.wait_days):
        # The wait runs from when the evidence first supported a lower threshold.
        earlier = turn.proposals.get(subject.key(scope))
        opens = (earlier and earlier.opens) or to_datetime(turn.now + days * DAY)
    assert limit.error
    summary = (
        f"Automate {subject.title(scope)} at a confidence of {words.threshold(limit.threshold)} "
        f"or more: about {words.percent(limit.automation_rate)} of its items, from "
        f"{words.percent(before)} now. Audits at that confidence held "
        f"{words.count(limit.error.count, 'error')} in {limit.error.total:,}, which certifies "
        f"the tolerance of {words.stated(limit.max_error)}."
    )
    recalibrated = calibration and subject.has_policy
    uncertified = subject.live.rule is not None and not subject.live.certificate
    if len(subject.watched_scopes) > 1 and (uncertified or recalibrated):
        summary += " The question's other items then go to people until they are certified too."
    return Proposal(
        kind="recover" if scope.watch.stopped else "lower" if lowering else "certify",
        question=turn.name,
        summary=summary,
        state="waiting" if opens and opens > to_datetime(turn.now) else "open",
        forecaster_id=subject.id,
        limit=limit,
        calibration=calibration,
        opens=opens,
        evidence=evidence
        | {
            "threshold_now": current,
            "automation_now": before,
            "basis": fingerprint(subject, scope),
        },
        **subject.about(scope),
    )
