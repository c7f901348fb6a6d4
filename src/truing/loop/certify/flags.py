"""Certifying a flag's cut from audits or matured items. One that flags less needs an owner."""

from __future__ import annotations

import dataclasses

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from truing.analysis.certification import share_of
from truing.analysis.flags import certify_goal, chance_and_truth
from truing.analysis.label_checks import why_labels_cannot_certify
from truing.inputs.scored import Scored
from truing.loop.audit_arrays import AUDIT_WAIT, BARRED, pack_ids, unpack_ids
from truing.loop.audits import Audits
from truing.loop.certify import answer_queries, doubts
from truing.loop.certify.attempts import MIN_GAIN, tolerance_to_show
from truing.loop.certify.label_origins import describe_labels, is_retracted
from truing.loop.certify.proposals import put_in_force
from truing.loop.certify.schedule import FLAG_ERRORS, LENGTH, RISK, Attempt
from truing.loop.findings import FlagEvidence
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.matured import MaturedDays, matured_days, read_matured
from truing.loop.messages import actions
from truing.loop.monitors.flags import flag_columns, known_errors, rows_and_errors
from truing.loop.results import Proposal
from truing.policy.limit import Limit
from truing.policy.rules import Flag, FlagGoal
from truing.stats.arrays import Bools, Ints
from truing.stats.flags import counted, share_not_repeated
from truing.store.times import DAY, to_datetime, to_time


def attempt_flag(forecaster: WatchedForecaster, changed_from: int) -> None:
    """Review the proposal for a flag's goal, and make an attempt if one is due.

    The schedule counts only the labels that the goal is a share of, and never looks at a score.
    """
    turn, scope, goal = forecaster.turn, forecaster.flag_scope, forecaster.flag_goal
    if scope is None or goal is None:
        return
    memory, key = scope.memory, forecaster.key(scope)
    if key in turn.proposals and (reason := _overtaken(forecaster, goal, turn.proposals[key])):
        turn.close_proposal(key, "overtaken", reason)
    if turn.now >= memory.period.began + LENGTH:
        memory.begin_period(turn.now, turn.last_decision, recovering=bool(memory.stopped))
    period = memory.period
    period.allow_for(float(turn.settings.loop.shared_mistakes), turn.now)
    a_day = 0 if goal.measure == "recall" else turn.audit_rate * scope.volume
    period.size(goal.max_error, a_day * turn.traffic.share_without_backlog, errors=FLAG_ERRORS)
    if key not in turn.proposals:
        period.forget_settled_attempt()
    since = period.reads_from(changed_from, turn.now)
    if memory.is_warned(turn.now):
        if since is not None:
            period.postpone_attempt()
    elif not _attempt_on_matured(forecaster, scope, goal) and since is not None:
        _attempt_on_audits(forecaster, scope, goal, since)


def _attempt_on_audits(
    forecaster: WatchedForecaster, scope: WatchedScope, goal: FlagGoal, since: int
) -> None:
    turn, period, key = forecaster.turn, scope.memory.period, forecaster.key(scope)
    audits = forecaster.flag_audits(since, detail="origins")
    arrays, (chance, truth) = audits.arrays, flag_columns(forecaster, audits, goal)
    own = counted(goal.measure, truth)
    whole = audits.doors.imported | _on_whole_days(arrays.time, arrays.opened, own, goal)
    fair = period.covers(arrays, turn.now) & whole
    found = period.advance(arrays.take(own), fair[own], turn.now, lambda _: 1.0)
    if not found or not len(occurred := arrays.occurred[own][found[1]]):
        return
    if (occurred == BARRED).any():
        turn.close_proposal(key, "overtaken", actions.TRAINED_ON_LABELS)
        return
    # Every audit of the same time joins them, since one without a label might be an error.
    rows = fair & (arrays.occurred >= occurred.min()) & (arrays.occurred <= occurred.max())
    rows &= ~np.isnan(chance)
    unresolved = arrays.take(rows & ~arrays.resolved)
    if (unresolved.occurred > turn.now - AUDIT_WAIT).any():
        period.postpone_attempt()
        found[0].note_unsettled(unresolved)
    elif found[0].note_unresolved(int((rows & own).sum()), unresolved.time):
        _certify(forecaster, scope, goal, found[0], audits, np.flatnonzero(rows))


def _attempt_on_matured(forecaster: WatchedForecaster, scope: WatchedScope, goal: FlagGoal) -> bool:
    """Make an attempt on matured items if more have matured, or run one again after new outcomes.

    Say whether the audits are to wait, as they do while such an attempt's proposal is undecided.
    """
    turn, period = forecaster.turn, scope.memory.period
    if (until := turn.matured_until) is None:
        return False
    if until != period.matured_until and period.next_at is not None:
        period.matured_until = until
        days = matured_days(forecaster, max(period.start, turn.now - LENGTH))
        if days and _open_matured_attempt(forecaster, scope, goal, days):
            return True
    if not (attempt := period.attempt) or not attempt.matured:
        return False
    if turn.has_new_declaration or answer_queries.has_outside_labels(turn.tx, turn.last_label_seen):
        items = read_matured(forecaster, MaturedDays(*attempt.matured), for_flag=True)
        _certify_matured(forecaster, scope, goal, attempt, items)
    return forecaster.key(scope) in turn.proposals


def _open_matured_attempt(
    forecaster: WatchedForecaster, scope: WatchedScope, goal: FlagGoal, days: MaturedDays
) -> bool:
    """Spend an attempt on the matured days whose items were nearly all judged blind, if enough."""
    period, items = scope.memory.period, read_matured(forecaster, days, for_flag=True)
    arrays, (chance, truth) = items.arrays, flag_columns(forecaster, items, goal)
    own, judged = counted(goal.measure, truth), items.numbers("fair") * items.numbers("answered")
    fair = period.covers(arrays, forecaster.turn.now) & ~np.isnan(chance)
    fair &= _on_whole_days(arrays.time, (judged == 1) | np.isnan(chance), own, goal)
    rows = period.open_matured_attempt(
        arrays, np.flatnonzero(fair & own), days, goal.max_error, lambda _: 1.0, FLAG_ERRORS
    )
    if rows is None or period.attempt is None:
        return False
    # Every item of the same time joins them, since one without a truth might be an error.
    period.attempt.audits = pack_ids(arrays.id[fair & (arrays.time >= period.attempt.first)])
    _certify_matured(forecaster, scope, goal, period.attempt, items)
    return True


def _certify_matured(
    forecaster: WatchedForecaster,
    scope: WatchedScope,
    goal: FlagGoal,
    attempt: Attempt,
    items: Audits,
) -> None:
    rows = np.flatnonzero(np.isin(items.arrays.id, unpack_ids(attempt.audits)))
    own = counted(goal.measure, flag_columns(forecaster, items, goal)[1][rows])
    if (items.arrays.occurred[rows] == BARRED).any():
        forecaster.turn.close_proposal(
            forecaster.key(scope), "overtaken", actions.TRAINED_ON_LABELS
        )
    elif attempt.note_tally(int(own.sum()), int((~items.arrays.resolved[rows]).sum())):
        _certify(forecaster, scope, goal, attempt, items, rows)


def _on_whole_days(time: Ints, seen: Bools, own: Bools, goal: FlagGoal) -> Bools:
    """Mark the items of the days that lack too few labels to spoil an attempt.

    Flagged items may well be answered before the others, so no part of a day is a fair sample.
    """
    _, day = np.unique(time // DAY, return_inverse=True)
    lacking, labels = np.bincount(day, ~seen), np.bincount(day, own)
    return np.asarray((lacking <= labels * goal.max_error / 4)[day])


def _certify(
    forecaster: WatchedForecaster,
    scope: WatchedScope,
    goal: FlagGoal,
    attempt: Attempt,
    audits: Audits,
    rows: Ints,
) -> None:
    turn, period, scored = forecaster.turn, scope.memory.period, forecaster.scored(audits, rows)
    tested = goal._replace(max_error=_rate_to_show(forecaster, scope, goal, audits, rows, scored))
    found = certify_goal(scored, tested, 1 - period.risk, None if scored.weights is None else 1.0)
    # What passed at a stricter rate and level holds at those that the owner asked for.
    limit = Limit.of(found, None, describe_labels(turn, audits, rows))
    limit = dataclasses.replace(limit, max_error=goal.max_error, confidence_level=1 - RISK)
    arrays, now = audits.arrays.take(rows), forecaster.flag_rule
    evidence = FlagEvidence(
        attempt=attempt.number,
        attempts=len(period.windows),
        period=to_datetime(period.began),
        first_drawn=to_datetime(int(arrays.time.min())),
        last_drawn=to_datetime(int(arrays.time.max())),
        last_id=int(arrays.id.max()),
        labels=len(scored),
        unresolved=int(scored.unresolved.sum()),
        walked_from=1.0,
        tested_max_error=tested.max_error,
        tested_confidence_level=found.confidence_level,
        shared_mistakes=period.shared_mistakes,
        last_occurred=to_datetime(int(arrays.occurred.max())) if arrays.occurred.max() else None,
        population=forecaster.live.population,
        answer=goal.answer,
        threshold_now=now.at if now else None,
    )
    doubt = None
    if limit.threshold is not None:
        doubt = (
            actions.labels_refused(why_labels_cannot_certify(scored))
            or doubts.rescoring_bias(forecaster, evidence)
            or _doubt(
                forecaster, goal, limit.threshold, evidence, None if attempt.matured else audits
            )
        )
    turn.record(
        "attempt",
        actions.attempted(forecaster.title(scope), evidence, limit, doubt, (0, 0)),
        audits=pack_ids(arrays.id),
        last_label=turn.tx.last_id("labels"),
        limit=limit,
        declarations=[each.id for each in turn.declarations.values()] if attempt.matured else None,
        **asdict(evidence),
        **forecaster.about(scope),
    )
    rule = None if doubt else _better_rule(forecaster, scope, goal, limit, scored)
    if rule is None or rule.at is None:
        turn.close_proposal(forecaster.key(scope), "overtaken", actions.NEWER_ATTEMPT)
        return
    summary = actions.flag_proposed(forecaster.title(), rule)
    stopped = scope.memory.stopped and goal.measure == "recall"
    # Audits without a label count as misses, and may drag the cut down to flood the queue.
    dragged = goal.measure == "recall" and limit.error and limit.error.total > limit.labels
    if now and not (stopped or dragged) and (now.at is None or rule.at <= now.at):
        turn.close_proposal(forecaster.key(scope), "overtaken", actions.NEWER_ATTEMPT)
        forecaster.tighten(rule, summary)
        scope.memory.adopt(limit.automation_rate, turn.now, turn.last_decision)
    elif scope.memory.offer(attempt.number, rule.at):
        loosens = now and now.certified and not scope.memory.stopped
        proposal = Proposal(
            kind="recover" if scope.memory.stopped else "lower" if loosens else "certify",
            question=turn.name,
            summary=summary,
            forecaster_id=forecaster.id,
            limit=limit,
            opens=turn.end_of_wait(forecaster.key(scope)) if loosens else None,
            evidence=asdict(evidence),
            **forecaster.about(scope),
        )
        turn.propose(forecaster.key(scope), proposal)


def _rate_to_show(
    forecaster: WatchedForecaster,
    scope: WatchedScope,
    goal: FlagGoal,
    audits: Audits,
    rows: Ints,
    scored: Scored,
) -> float:
    """Allow for shared mistakes, which inflate the counted labels and hide errors in the rest."""
    chance, truth = chance_and_truth(scored, goal.answer)
    real = share_not_repeated(
        goal.measure,
        chance,
        truth,
        audits.arrays.weight[rows],
        audits.texts("door")[rows] != "outcome",
        forecaster.turn.settings.loop.shared_mistakes,
    )
    rest = rows[~counted(goal.measure, truth)]
    return round(real * tolerance_to_show(forecaster, scope, audits, rest), 6)


def _rule_of(forecaster: WatchedForecaster, goal: FlagGoal, limit: Limit) -> Flag | None:
    """Give the rule that a limit certifies. A tolerance's certificate needs the cut to stay."""
    now = forecaster.flag_rule
    at = now.at if now and forecaster.live.certificate else limit.threshold
    rule = Flag(goal.answer, at, goal.measure, limit)
    return rule if rule.certified else None


def _better_rule(
    forecaster: WatchedForecaster, scope: WatchedScope, goal: FlagGoal, limit: Limit, scored: Scored
) -> Flag | None:
    """Give a limit's rule if it ends a stop, is a first certificate, or serves the goal better."""
    rule, now = _rule_of(forecaster, goal, limit), forecaster.flag_rule
    if not (rule and now and now.certified) or scope.memory.stopped:
        return rule
    assert rule.at is not None and now.at is not None
    if goal.measure == "recall":
        chance, _ = chance_and_truth(scored, goal.answer)
        gain = share_of((chance >= now.at) & (chance < rule.at), scored.weights)
        return rule if gain >= MIN_GAIN else None
    return rule if rule.at < now.at else None


def _doubt(
    forecaster: WatchedForecaster,
    goal: FlagGoal,
    at: float,
    evidence: FlagEvidence,
    audits: Audits | None = None,
) -> str | None:
    """Say so if later audits, or the truths that are known of all items, are against a cut."""
    first = to_time(evidence.first_drawn)
    audits = audits or forecaster.flag_audits(first)
    arrays, last = audits.arrays, to_time(evidence.last_occurred) if evidence.last_occurred else 0
    rows, wrong = rows_and_errors(
        goal, at, *flag_columns(forecaster, audits, goal), arrays.resolved
    )
    later = np.flatnonzero(rows & (arrays.occurred > last))
    later = later[np.argsort(arrays.occurred[later], kind="stable")]
    cluster = None if audits.cluster is None else audits.cluster[later]
    if doubts.would_warn(arrays.take(later), wrong[later], cluster, goal.max_error):
        return actions.flag_refuted(int(wrong[later].sum()), len(later))
    found = known_errors(forecaster, goal, at, first // DAY)
    return actions.flag_refuted(*found[2:]) if found else None


def _overtaken(forecaster: WatchedForecaster, goal: FlagGoal, proposal: Proposal) -> str | None:
    """Say why a proposal may no longer be approved, or return None if it may."""
    turn, limit, now = forecaster.turn, proposal.limit, forecaster.flag_rule
    evidence = msgspec.convert(proposal.evidence, FlagEvidence)
    assert limit and limit.threshold is not None
    then = evidence.answer, limit.max_error, evidence.threshold_now, evidence.population
    basis = goal.answer, goal.max_error, now.at if now else None, forecaster.live.population
    if then != basis or not _rule_of(forecaster, goal, limit):
        return actions.BASIS_CHANGED
    if is_retracted(limit, turn.declarations):
        return actions.OUTCOMES_RETRACTED
    if evidence.shared_mistakes != turn.settings.loop.shared_mistakes:
        return actions.MARGIN_CHANGED
    if to_time(evidence.last_occurred or evidence.last_drawn) < turn.now - LENGTH:
        return actions.LABELS_TOO_OLD
    if turn.memory.last_label == turn.last_label_seen:
        return None
    doubt = _doubt(forecaster, goal, limit.threshold, evidence)
    return doubt and actions.newer_evidence(doubt)


def adopt_flag(forecaster: WatchedForecaster, proposal: Proposal, *, by: str, reason: str) -> None:
    """Publish a proposal's cut, and lift any stop."""
    turn, scope, goal = forecaster.turn, forecaster.flag_scope, forecaster.flag_goal
    assert scope and goal and proposal.limit
    policy = replace(
        forecaster.base_policy,
        rule=_rule_of(forecaster, goal, proposal.limit),
        evidence={"proposal": proposal.id, "scope": proposal.scope} | proposal.evidence,
    )
    scope.memory.adopt(proposal.limit.automation_rate, turn.now, turn.last_decision)
    put_in_force(forecaster, forecaster.key(scope), proposal, policy, by=by, reason=reason)
