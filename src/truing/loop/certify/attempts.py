"""Trying to certify a threshold when an attempt is due, and proposing what is found."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from functools import partial

import msgspec
import numpy as np
from msgspec.structs import asdict

from truing.analysis.certification import share_of, would_automate
from truing.analysis.label_checks import why_labels_cannot_certify
from truing.inputs.scored import Scored
from truing.loop.audit_arrays import BARRED, UNDATED, pack_ids, pack_scores, unpack_ids
from truing.loop.audits import Audits
from truing.loop.certify import answer_queries, doubts
from truing.loop.certify.arithmetic import certify_attempt, choose_start_threshold, share_risk
from truing.loop.certify.complete_days import fair_sample
from truing.loop.certify.label_origins import describe_labels
from truing.loop.certify.old_imports import rests_on_old_import
from truing.loop.certify.proposals import fingerprint, must_replace
from truing.loop.certify.rankers import ranker_to_test
from truing.loop.certify.refits import first_calibration
from truing.loop.certify.schedule import LENGTH, RISK, Attempt
from truing.loop.certify.signal_queries import last_expired
from truing.loop.certify.trials import RAW, digest_of
from truing.loop.findings import AttemptEvidence, ProposalEvidence
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.matured import MaturedDays, matured_days, read_matured
from truing.loop.messages import actions
from truing.loop.results import Proposal
from truing.policy.limit import Limit
from truing.policy.routes import AUTOMATE
from truing.policy.rules import Threshold
from truing.policy.scopes import LACKING
from truing.stats.arrays import Bools, Ints
from truing.store.times import to_datetime

MIN_GAIN = 0.005
"""The least gain in automation that an owner is troubled with."""


def attempt_if_due(forecaster: WatchedForecaster, scope: WatchedScope, changed_from: int) -> None:
    """Make a scope's attempt if one is due, or run the latest again if its labels have changed.

    `changed_from` is when the oldest audit with a new label was drawn.
    """
    turn, memory, scopes = forecaster.turn, scope.memory, forecaster.scopes
    period = memory.period
    period.allow_for(float(turn.settings.loop.shared_mistakes), turn.now)
    items_a_day = scope.volume * turn.traffic.share_without_backlog
    period.size(memory.max_error, turn.audit_rate * items_a_day)
    has_findings = forecaster.memory.trials.has_findings(scope.name)
    if forecaster.key(scope) not in turn.proposals and not has_findings:
        period.forget_settled_attempt()
    if scopes is None or is_frozen(forecaster, scope):
        return
    since = period.reads_from(changed_from, turn.now)
    if memory.is_warned(turn.now):
        if since is not None:
            period.postpone_attempt()
    elif not _attempt_on_matured(forecaster, scope) and since is not None:
        _attempt_on_audits(forecaster, scope, forecaster.audits(since, detail="origins"))


def _attempt_on_audits(forecaster: WatchedForecaster, scope: WatchedScope, audits: Audits) -> None:
    assert forecaster.scopes
    now, memory = forecaster.turn.now, scope.memory
    within = np.flatnonzero(audits.places(forecaster.scopes) == scope.place)
    arrays = audits.arrays.take(within)
    counted = memory.period.covers(arrays, now)
    doors = audits.doors.take(within[counted])
    counted[np.flatnonzero(counted)] = fair_sample(arrays.take(counted), doors, memory.max_error)
    earlier = memory.period.attempt
    found = memory.period.advance(
        arrays, counted, now, lambda older: _choose_start(forecaster, scope, audits, within[older])
    )
    if (latest := memory.period.attempt) and latest is not earlier:
        own = within[np.isin(arrays.id, unpack_ids(latest.audits))]
        latest.ranker = ranker_to_test(forecaster, scope, audits, own)
    if found:
        _certify(forecaster, scope, found[0], audits, within[found[1]])


def _attempt_on_matured(forecaster: WatchedForecaster, scope: WatchedScope) -> bool:
    """Make an attempt on matured items if more have matured, or run one again after new outcomes.

    Say whether the audits are to wait, as they do while such an attempt's proposal is undecided.
    """
    assert forecaster.scopes
    turn, period, max_error = forecaster.turn, scope.memory.period, scope.memory.max_error
    if (until := turn.matured_until) is None:
        return False
    if until != period.matured_until and period.next_at is not None:
        period.matured_until = until
        if days := matured_days(forecaster, max(period.start, turn.now - LENGTH)):
            items = read_matured(forecaster, days)
            own = items.places(forecaster.scopes) == scope.place
            rows = np.flatnonzero(own & period.covers(items.arrays, turn.now))
            start = partial(_choose_start, forecaster, scope, items)
            if _outcomes_reach(forecaster, items, rows, max_error):
                chosen = period.open_matured_attempt(items.arrays, rows, days, max_error, start)
                if chosen is not None and period.attempt:
                    if forecaster.live.ranker:
                        period.attempt.ranker = ranker_to_test(forecaster, scope, items, chosen)
                    _certify(forecaster, scope, period.attempt, items, chosen)
                    return True
    if not (attempt := period.attempt) or not attempt.matured:
        return False
    if turn.has_new_declaration or answer_queries.has_outside_labels(turn.tx, turn.last_label_seen):
        items = read_matured(forecaster, MaturedDays(*attempt.matured))
        rows = np.flatnonzero(np.isin(items.arrays.id, unpack_ids(attempt.audits)))
        _certify(forecaster, scope, attempt, items, rows)
    return forecaster.key(scope) in turn.proposals


def _outcomes_reach(
    forecaster: WatchedForecaster, items: Audits, rows: Ints, max_error: float
) -> bool:
    """Say whether few of the surer half of some items have an answer that never matures.

    Those would count as wrong, and waste an attempt. No label has a say in this.
    """
    confidence = np.nan_to_num(forecaster.scored(items, rows).confidence)
    surer = rows[np.argsort(confidence, kind="stable")[len(rows) // 2 :]]
    declared = forecaster.turn.declarations
    pairs = zip(items.texts("answer")[surer], items.texts("route")[surer], strict=True)
    unseen = sum(answer not in declared and route != "manual" for answer, route in pairs)
    return unseen < max_error * len(surer) / 2


def _choose_start(
    forecaster: WatchedForecaster, scope: WatchedScope, audits: Audits, older: Ints
) -> float:
    scored = forecaster.scored(audits, older)
    to_show = tolerance_to_show(forecaster, scope, audits, older)
    return choose_start_threshold(scored, _eligible(forecaster, scored), max_error=to_show)


def _eligible(forecaster: WatchedForecaster, scored: Scored) -> Bools | None:
    """Mark the items that a threshold could automate, or give None if it could automate any."""
    return would_automate(forecaster.base_policy, scored) if len(scored) else None


def tolerance_to_show(
    forecaster: WatchedForecaster, scope: WatchedScope, audits: Audits, rows: Ints
) -> float:
    """Give the error rate that some labels must show. Only outcomes need no margin."""
    doors = audits.texts("door")[rows[audits.arrays.resolved[rows]]]
    return forecaster.turn.settings.loop.tolerance_to_show(
        scope.memory.max_error, outcomes_only=bool((doors == "outcome").all())
    )


def _risk_share(forecaster: WatchedForecaster, scope: WatchedScope) -> float:
    """Give a scope's share of the risk. It is an equal one, unless more scopes may yet appear."""
    turn, memory, watched = forecaster.turn, forecaster.memory, forecaster.watched_scopes
    tolerance = turn.settings.tolerance
    if not tolerance or not tolerance.rate_for_every_value(turn.state.question):
        return 1 / len(watched)
    names = [each.name for each in watched]
    held = {name: share for name, share in memory.risk_shares.items() if name in names}
    if scope.name not in held:
        memory.set_risk_shares(share_risk(held, names))
    return memory.risk_shares[scope.name]


def is_frozen(forecaster: WatchedForecaster, scope: WatchedScope) -> bool:
    """Say whether the owner's own rule runs here. It is watched, but left where it is.

    That is a frozen threshold, or any uncertified rule among the items that lack the cohort.
    """
    live = forecaster.live
    if scope.value == LACKING:
        return not live.certificate and not scope.memory.stopped
    own = forecaster.has_policy and isinstance(live.rule, Threshold) and not live.certificate
    return own and not scope.memory.stopped


def _certify(
    forecaster: WatchedForecaster, scope: WatchedScope, attempt: Attempt, audits: Audits, rows: Ints
) -> None:
    """Test the raw confidence and any ranker. Only the score in force has a proposal per scope."""
    if (audits.arrays.occurred[rows] == BARRED).any():
        forecaster.withdraw(scope, actions.TRAINED_ON_LABELS)
        return
    if not len(rows):
        return
    turn, trials = forecaster.turn, forecaster.memory.trials
    scored = forecaster.scored(audits, rows)
    if not attempt.note_tally(int((scored.correct != 1).sum()), int(scored.unresolved.sum())):
        return
    tests = {RAW: (rows, scored)}
    if attempt.ranker and (trial := trials.each.get(attempt.ranker)):
        # A ranker also learns from items that were not drawn, and those are among the matured.
        shaped = max(trial.shaped_until, trial.learnt if attempt.matured else BARRED)
        fresh = rows[audits.arrays.occurred[rows] > shaped]
        fresh = fresh[audits.arrays.id[fresh] > last_expired(turn.tx)]
        if len(fresh):
            tests[attempt.ranker] = fresh, forecaster.scored(audits, fresh, attempt.ranker)
    trials.forget_findings(scope.name)
    live = digest_of(forecaster.live.ranker)
    for digest, (own, scored) in tests.items():
        limit, evidence, doubt = _test(forecaster, scope, attempt, audits, own, scored, digest)
        threshold = None if doubt else limit.threshold
        if threshold is not None and (live or attempt.ranker):
            finding = _proposal(forecaster, scope, limit, scored, evidence)
            trials.note_finding(digest, scope.name, finding)
        if digest != live:
            continue
        if threshold is None or not _gains(forecaster, scope, limit, scored):
            turn.close_proposal(forecaster.key(scope), "overtaken", actions.NEWER_ATTEMPT)
        elif scope.memory.offer(attempt.number, threshold):
            proposal = _proposal(forecaster, scope, limit, scored, evidence)
            turn.propose(forecaster.key(scope), proposal)


def _test(
    forecaster: WatchedForecaster,
    scope: WatchedScope,
    attempt: Attempt,
    audits: Audits,
    rows: Ints,
    scored: Scored,
    digest: str,
) -> tuple[Limit, AttemptEvidence, str | None]:
    """Test one score, and record that. Give what it certifies, and anything against it."""
    turn, memory, ids = forecaster.turn, scope.memory, audits.arrays.id[rows]
    start = 1.0 if digest else attempt.start_threshold
    risk_share, occurred = _risk_share(forecaster, scope), audits.arrays.occurred[rows]
    found = certify_attempt(
        scored,
        _eligible(forecaster, scored),
        max_error=tolerance_to_show(forecaster, scope, audits, rows),
        start_threshold=start,
        period=memory.period,
        risk_share=risk_share / 2 if attempt.ranker else risk_share,
    )
    limit = Limit.of(found, scope.value, describe_labels(turn, audits, rows))
    evidence = AttemptEvidence(
        attempt=attempt.number,
        attempts=len(memory.period.windows),
        period=to_datetime(memory.period.began),
        first_drawn=to_datetime(attempt.first),
        last_drawn=to_datetime(attempt.last),
        last_id=int(ids[occurred == occurred.max()].max()),
        labels=len(scored),
        unresolved=int(scored.unresolved.sum()),
        walked_from=start,
        tested_max_error=limit.max_error,
        tested_confidence_level=limit.confidence_level,
        shared_mistakes=memory.period.shared_mistakes,
        first_occurred=_when(int(occurred.min())),
        last_occurred=_when(int(occurred.max())),
        population=forecaster.base_policy.population,
        ranker=digest or None,
        lacking=share_of(np.isnan(scored.ranking) & ~scored.refused, scored.weights),
    )
    # What passed at a stricter tolerance and level holds at those that the owner asked for.
    limit = replace(limit, max_error=memory.max_error, confidence_level=1 - RISK * risk_share)
    doubt = None
    if limit.threshold is not None:
        doubt = (
            actions.labels_refused(why_labels_cannot_certify(scored))
            or doubts.leaking_signal(forecaster, scored, digest)
            or doubts.rescoring_bias(forecaster, evidence)
            or doubts.later_errors(
                forecaster, scope, limit, evidence, None if attempt.matured else audits
            )
            or doubts.overturned_answers(forecaster, scope, limit, evidence)
        )
        if not doubt and (attempt.matured or audits.doors.imported[rows].any()):
            doubt = doubts.latest_imported_rows(forecaster, limit, scored, occurred)
    packed = {"audits": pack_ids(ids)}
    if digest:  # so that a pack can be worked out again once the signals are erased
        packed["ranker_scores"] = pack_scores(ids, scored.ranking)
    summary = actions.attempted(
        forecaster.title(scope), evidence, limit, doubt, attempt.passed_over
    )
    if limit.threshold is None and not digest and audits.doors.imported[rows].all():
        summary += f" {actions.FIT_THE_FILE}"
    turn.record(
        "attempt",
        summary,
        packed=packed,
        last_label=turn.tx.last_id("labels"),
        limit=limit,
        declarations=[each.id for each in turn.declarations.values()] if attempt.matured else None,
        **asdict(evidence),
        **forecaster.about(scope),
    )
    return limit, evidence, doubt


def _when(occurred: int) -> datetime | None:
    return None if occurred == UNDATED else to_datetime(occurred)


def _automated_now(forecaster: WatchedForecaster, scored: Scored) -> float:
    """Give the share that the policy in force automates, when it is not paused or stopped."""
    routes = msgspec.structs.replace(forecaster.live, stopped=None).decide_all(scored).route
    return share_of(routes == AUTOMATE, scored.weights)


def _gains(
    forecaster: WatchedForecaster, scope: WatchedScope, limit: Limit, scored: Scored
) -> bool:
    """Say whether a limit is worth proposing: it ends a stop, is a first, or automates more."""
    if must_replace(forecaster, scope):
        return True
    return limit.automation_rate >= _automated_now(forecaster, scored) + MIN_GAIN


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
    lowering = lowering and not rests_on_old_import(forecaster, scope)
    recalibrated = bool(calibration) and forecaster.has_policy
    several_scopes = len(forecaster.watched_scopes) > 1
    suspends = several_scopes and (forecaster.active.has_uncertified_rule or recalibrated)
    summary = actions.threshold_proposed(
        forecaster.title(scope), limit, before, evidence, suspends_other_scopes=suspends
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
        forecaster_id=forecaster.id,
        limit=limit,
        calibration=calibration,
        opens=turn.end_of_wait(forecaster.key(scope)) if lowering else None,
        evidence=asdict(grounds),
        **forecaster.about(scope),
    )
