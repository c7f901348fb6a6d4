"""What else the ledger knows against a threshold that an attempt's own labels certify."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from truing.analysis.certification import would_automate
from truing.analysis.latest import latest_errors
from truing.analysis.signals.checks import leaks
from truing.inputs.scored import Scored
from truing.loop import audit_queries
from truing.loop.audit_arrays import UNDATED, AuditArrays
from truing.loop.audits import Audits
from truing.loop.certify import answer_queries, signal_queries
from truing.loop.certify.complete_days import fair_sample
from truing.loop.certify.schedule import LENGTH, RISK
from truing.loop.findings import AttemptEvidence
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.messages import actions
from truing.loop.monitors.detector_state import WARNING_LASTS
from truing.loop.stored_scopes import scope_column, scope_placer
from truing.policy.limit import Limit
from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.detector import BREACH, WARNING, error_factors, scan
from truing.stats.drift import fisher_p_value
from truing.stats.intervals import Tally
from truing.store.times import DAY, to_time

_CLEARLY = 0.01
"""The p-value under which overturned answers are clearly over the tolerance."""
_MOST_SCORED = 20_000


def rescoring_bias(forecaster: WatchedForecaster, evidence: AttemptEvidence) -> str | None:
    """Notice when only the easier of the audited items were scored again."""
    if not forecaster.memory.rescored:
        return None
    turn, first, last = forecaster.turn, to_time(evidence.first_drawn), to_time(evidence.last_drawn)
    groups = audit_queries.errors_by_rescoring(turn.tx, turn.name, forecaster.id, first, last)
    if len(groups) < 2:
        return None
    unscored, scored = groups
    harder = unscored.errors * scored.audits > scored.errors * unscored.audits
    errors, audits = (unscored.errors, scored.errors), (unscored.audits, scored.audits)
    if harder and fisher_p_value(errors, audits) < 0.001:
        return actions.unscored_are_harder(unscored.audits)
    return None


def leaking_signal(forecaster: WatchedForecaster, scored: Scored, digest: str) -> str | None:
    """Say so if the audits show that one of a ranker's signals gives away the truth."""
    if not digest or not (ranker := forecaster.memory.trials.each[digest].ranker):
        return None
    found = (each for each in leaks(scored).items() if each[0] in ranker.given)
    return next((actions.signal_leaks(*each) for each in found), None)


def latest_imported_rows(
    forecaster: WatchedForecaster, limit: Limit, scored: Scored, occurred: Ints
) -> str | None:
    """Say so if the latest of an attempt's own labels fail, as those of one file would.

    An import is tested alone and under the tolerance of its day, so a rise across several files,
    or over a tolerance that was set later, shows only here.
    """
    assert limit.threshold is not None
    time = np.where(occurred > UNDATED, occurred.astype("datetime64[us]"), np.datetime64("NaT"))
    accepted = _accepted(forecaster, scored, limit.threshold)
    found = latest_errors(replace(scored, time=time), accepted, limit.max_error, 1 - RISK)
    return actions.later_audits_wrong(found.error.count, found.error.total) if found else None


def _accepted(forecaster: WatchedForecaster, scored: Scored, threshold: float) -> Bools:
    """Mark the audits that a threshold would automate."""
    accepted = scored.ranking >= threshold
    if (eligible := would_automate(forecaster.base_policy, scored)) is not None:
        accepted &= eligible
    return accepted


def later_errors(
    forecaster: WatchedForecaster,
    scope: WatchedScope,
    limit: Limit,
    evidence: AttemptEvidence,
    audits: Audits | None = None,
) -> str | None:
    """Say so if the audits of items later than an attempt's would have raised a warning under it.

    They are read twice: as a fair sample, and all together, so that every known error has a say.
    One without a label counts as right.
    """
    turn, scopes = forecaster.turn, forecaster.scopes
    assert scopes and limit.threshold is not None
    last = to_time(evidence.last_occurred) if evidence.last_occurred else UNDATED
    earliest = max(last, turn.memory.labels_from, turn.now - LENGTH)
    audits = audits or forecaster.audits(
        min(earliest, to_time(evidence.first_drawn)), detail="origins"
    )
    occurred = audits.arrays.occurred
    later = (occurred > last) | ((occurred == last) & (audits.arrays.id > evidence.last_id))
    later &= (occurred >= earliest) | (occurred == last)
    rows = np.flatnonzero(later & (audits.places(scopes) == scope.place))
    if not len(rows):
        return None
    fair = fair_sample(audits.arrays.take(rows), audits.doors.take(rows), limit.max_error)
    order = np.argsort(occurred[rows], kind="stable")
    rows, fair = rows[order], fair[order]
    scored, arrays = forecaster.scored(audits, rows, evidence.ranker), audits.arrays.take(rows)
    accepted = _accepted(forecaster, scored, limit.threshold)
    wrong = arrays.resolved & (scored.correct != 1)
    for read in (accepted & fair, accepted):
        if would_warn(arrays.take(read), wrong[read], scored.cluster_of(read), limit.max_error):
            return actions.later_audits_wrong(int(wrong[read].sum()), int(read.sum()))
    return None


def would_warn(arrays: AuditArrays, wrong: Bools, cluster: Ints | None, max_error: float) -> bool:
    """Say whether a detector would have found a breach, or be warning still at the last audit."""
    if not wrong.any():
        return False
    time, evidence = evidence_by_occurrence(arrays, wrong, cluster, max_error)
    return bool((evidence >= np.where(time > time[-1] - WARNING_LASTS, WARNING, BREACH)).any())


def evidence_by_occurrence(
    arrays: AuditArrays, wrong: Bools, cluster: Ints | None, max_error: float
) -> tuple[Ints, Floats]:
    """Run a new detector on audits in their items' order. Give each one's time and evidence."""
    first_dated = arrays.occurred.min(initial=arrays.time.max(), where=arrays.occurred != UNDATED)
    time = np.maximum(arrays.occurred, first_dated - DAY)
    day = time // DAY - time[0] // DAY
    factors = error_factors(wrong, arrays.weight, max_error, cluster)
    return time, scan(factors, day, int(day[-1]) + 1).evidence


def overturned_answers(
    forecaster: WatchedForecaster, scope: WatchedScope, limit: Limit, evidence: AttemptEvidence
) -> str | None:
    """Say so if outside labels overturn clearly too many answers above a threshold, drawn or not.

    The attempt's own days are also judged apart, since later outcomes may not have come yet.
    """
    turn, question = forecaster.turn, forecaster.turn.state.question
    assert limit.threshold is not None
    first = to_time(evidence.first_occurred) if evidence.first_occurred else turn.now - LENGTH
    answers = answer_queries.AnswersAbove(
        question=turn.name,
        forecaster=forecaster.id,
        first_day=max(first, turn.memory.labels_from) // DAY,
        last=to_time(evidence.last_drawn),
        high=limit.threshold,
        low=1 - limit.threshold if question.score_is_probability else -1,
        # Which items a rule would have chosen is known only where it ran.
        any_route=forecaster.base_policy.rule is None,
    )
    if evidence.ranker:
        every = answers._replace(high=0)
        wrong, total = _count_by_ranker(forecaster, scope, every, evidence.ranker, limit.threshold)
    else:
        wrong, total = _count_by_confidence(forecaster, scope, answers)
    for errors, among in zip(wrong.cumsum(), total.cumsum(), strict=True):
        if errors and Tally.of_counts(errors, among).lower(_CLEARLY) > limit.max_error:
            return actions.answers_overturned(int(errors), int(among))
    return None


def _count_by_confidence(
    forecaster: WatchedForecaster, scope: WatchedScope, answers: answer_queries.AnswersAbove
) -> tuple[Floats, Floats]:
    """Count a scope's overturned answers, and all of them: in the attempt's days, and later."""
    turn, scopes, question = forecaster.turn, forecaster.scopes, forecaster.turn.state.question
    assert scopes
    column, place = scope_column(scopes) if scopes.each else None, scope_placer(scopes)
    wrong, total = np.zeros((2, 2))
    for row in answer_queries.contradicted_answers(turn.tx, answers, column):
        if place(row.scope) == scope.place:
            wrong[int(row.later)] += not question.is_right(row.predicted, row.label)
    for counted in answer_queries.count_answers(turn.tx, answers, column) if wrong.any() else ():
        if place(counted.scope) == scope.place:
            total[int(counted.later)] += counted.answers
    return wrong, total


def _count_by_ranker(
    forecaster: WatchedForecaster,
    scope: WatchedScope,
    answers: answer_queries.AnswersAbove,
    digest: str,
    threshold: float,
) -> tuple[Floats, Floats]:
    """Do the same above a ranker's threshold. Of much traffic, only a sample is scored."""
    tx, scopes = forecaster.turn.tx, forecaster.scopes
    assert scopes

    def count(items: Audits, *, wrong_only: bool) -> Floats:
        rows = (items.places(scopes) == scope.place) & (items.arrays.id > expired)
        if not rows.any():
            return np.zeros(2)
        scored = forecaster.scored(items, rows, digest)
        counted = _accepted(forecaster, scored, threshold) & (
            (scored.correct == 0) | (not wrong_only)
        )
        later = items.arrays.time[rows][counted] > answers.last
        return np.bincount(later, minlength=2).astype(np.float64)

    question, expired = forecaster.turn.state.question, signal_queries.last_expired(tx)
    contradicted = signal_queries.contradicted_columns(tx, answers)
    wrong = count(Audits(question, contradicted), wrong_only=True)
    if not wrong.any():
        return wrong, wrong
    items = sum(each.answers for each in answer_queries.count_answers(tx, answers, None))
    sample = Audits(question, signal_queries.sampled_columns(tx, answers, _MOST_SCORED / items))
    return wrong, np.maximum(count(sample, wrong_only=False) * items / len(sample.arrays.id), wrong)
