"""Watching a floor on recall or a ceiling on false alarms, by audits and by every known truth."""

from __future__ import annotations

import dataclasses
from functools import partial

import numpy as np
from msgspec.structs import replace

from truing.analysis.flags import chance_and_truth
from truing.loop.audit_arrays import AUDIT_WAIT, MONTH, NEVER
from truing.loop.audits import Audits
from truing.loop.certify.schedule import LENGTH
from truing.loop.forecaster import WatchedForecaster, WatchedScope
from truing.loop.memory.scope import StopReason
from truing.loop.messages import actions, alarms
from truing.loop.monitors import day_counts, queries
from truing.loop.monitors.errors import declare_breach, stop
from truing.loop.monitors.overturned import DAYS_BEFORE
from truing.loop.results import STOPPING
from truing.policy.rules import Flag, FlagGoal
from truing.stats.arrays import Bools, Floats
from truing.stats.detector import OTHER_RISK
from truing.stats.flags import counted, would_err
from truing.stats.stretches import Stretch, allowing_for_clusters, over_allowance
from truing.store.times import DAY, to_datetime


def watch_flags(forecaster: WatchedForecaster, changed_from: int) -> None:
    """Bring the detector of a flag's goal up to date, and act on a warning or a breach.

    Missing too much stops automation. Flagging too much only ends the certificate, since a stop
    would send still more to people. It must run before the other monitors take the new labels.
    """
    turn, scope, goal = forecaster.turn, forecaster.flag_scope, forecaster.flag_goal
    if scope is None or goal is None:
        return
    memory, rule = scope.memory, forecaster.flag_rule
    running = None if memory.stopped else rule
    changed_from = min(changed_from, forecaster.memory.relabelled_from)
    if turn.new_day:  # audits that nobody has opened in a week cease to count as right
        changed_from = min(changed_from, turn.memory.day * DAY - AUDIT_WAIT)
    if changed_from < NEVER or not memory.detector.stakes:
        _watch_audits(forecaster, scope, goal, running, memory.reads_from(changed_from))
    if running and not memory.stopped:
        _watch_known(forecaster, scope, goal, running)
    if memory.stopped:
        if goal.measure != "recall":  # a rollback may have brought the certificate back
            _mark_uncertified(forecaster, actions.CUT_REFUTED)
        for kind in (*STOPPING, "false_alarms"):
            turn.keep_alarm(kind, forecaster.key(scope))
    elif memory.is_warned(turn.now):
        turn.close_proposal(forecaster.key(scope), "overtaken", actions.WARNING_RAISED)
        if goal.measure == "recall":
            text = alarms.recall_warning(forecaster.title(), goal)
            turn.alarm("warning", forecaster.key(scope), **text, **forecaster.about(scope))


def flag_columns(
    forecaster: WatchedForecaster, audits: Audits, goal: FlagGoal
) -> tuple[Floats, Floats]:
    """Give the audits' `chance_and_truth`, which are NaN for items that the rule is not for."""
    scored = forecaster.scored(audits, np.arange(len(audits.arrays.id)))
    chance, truth = chance_and_truth(scored, goal.answer)
    if population := forecaster.live.population:
        outside = ~population.rows_in(scored)
        return np.where(outside, np.nan, chance), np.where(outside, np.nan, truth)
    return chance, truth


def rows_and_errors(
    goal: FlagGoal, at: float | None, chance: Floats, truth: Floats, resolved: Bools
) -> tuple[Bools, Bools]:
    """Mark the audits that test a cut, and its errors. An open one counts where that helps it."""
    own, errs = counted(goal.measure, truth), would_err(goal.measure, chance, at)
    return own | (~resolved & ~errs & ~np.isnan(chance)), own & errs


def _watch_audits(
    forecaster: WatchedForecaster, scope: WatchedScope, goal: FlagGoal, rule: Flag | None, day: int
) -> None:
    turn, memory, audits = forecaster.turn, scope.memory, forecaster.flag_audits(day * DAY)
    chance, truth = flag_columns(forecaster, audits, goal)
    rows = wrong = counted(goal.measure, truth)
    if rule:
        rows, wrong = rows_and_errors(goal, rule.at, chance, truth, audits.arrays.resolved)
    arrays, wrong = audits.arrays.take(rows), wrong[rows]
    watched = (arrays.occurred >= memory.detector.start) & (rule is not None)
    crossing = memory.observe(
        arrays,
        watched,
        wrong,
        day,
        turn.now,
        cluster=None if audits.cluster is None else audits.cluster[rows],
        unopened_count_until=turn.memory.unopened_count_until,
    )
    if crossing and rule:
        audits = forecaster.flag_audits(crossing.onset, crossing.at + 1)
        chance, truth = flag_columns(forecaster, audits, goal)
        own = counted(goal.measure, truth) & (audits.arrays.occurred >= memory.detector.start)
        errors = int(would_err(goal.measure, chance[own], rule.at).sum())
        _breach(forecaster, goal, crossing.onset, crossing.at, errors, "audited", int(own.sum()))


def _watch_known(
    forecaster: WatchedForecaster, scope: WatchedScope, goal: FlagGoal, rule: Flag
) -> None:
    turn, detector = forecaster.turn, scope.memory.detector
    if turn.has_new_declaration and turn.declarations:
        first = (turn.now - LENGTH) // DAY
    elif goal.measure == "recall":  # every known miss is an overturned answer
        first = forecaster.memory.overturned_from // DAY - DAYS_BEFORE
    else:
        first = (turn.now - MONTH) // DAY if turn.new_day else NEVER
    first = max(first, detector.start // DAY)
    if first <= turn.today and (found := known_errors(forecaster, goal, rule.at, first)):
        since, until, errors, items = found
        _breach(forecaster, goal, max(since, detector.start), until, errors, "possible", items)


def known_errors(
    forecaster: WatchedForecaster, goal: FlagGoal, at: float | None, first: int
) -> tuple[int, int, int, int] | None:
    """Find days from `first` on whose known errors are by themselves too many for a cut.

    Give their start and end, the errors, and the most items that those could be a share of. An item
    without a truth is taken to be whichever helps the cut, so late news raises no false alarm.
    """
    turn = forecaster.turn
    traffic = queries.Traffic(turn.window(first, turn.today), forecaster.id)
    inside_only = forecaster.live.population is not None
    rows = queries.flag_counts(
        traffic, turn.state.question, goal, at, turn.declarations, inside_only=inside_only
    )
    day, related, errors, items = np.array(rows, dtype=np.int64).reshape(-1, 4).T
    counts = np.stack(
        [np.bincount(day - first, each, turn.today - first + 1) for each in (errors, items)]
    ).astype(np.float64)

    def design_effect(found: Stretch) -> float:
        own = (related == 1) & (day - first >= found.first) & (day - first <= found.last)
        sums = np.stack([errors[own], items[own]] * 2, axis=1)
        wrong, total = counts[:, found.days].sum(axis=1)
        return day_counts.design_effect(wrong, total, sums, goal.max_error)

    find = partial(over_allowance, allowed=goal.max_error, risk=OTHER_RISK)
    if not (found := allowing_for_clusters(find, counts[0], counts[1], design_effect)):
        return None
    wrong, total = map(round, counts[:, found.days].sum(axis=1))
    return (first + found.first) * DAY, (first + found.last) * DAY, wrong, total


def _breach(
    forecaster: WatchedForecaster,
    goal: FlagGoal,
    since: int,
    until: int,
    errors: int,
    among: str,
    items: int,
) -> None:
    turn, scope = forecaster.turn, forecaster.flag_scope
    assert scope
    finding = alarms.flag_errors(goal, errors, items, since, until, audited=among == "audited")
    evidence = {"since": to_datetime(since), "until": to_datetime(until), "errors": errors}
    evidence |= {among: items, "max_error": goal.max_error}
    if goal.measure == "recall":
        declare_breach(forecaster, scope, since, finding, evidence)
        return
    _end_certificate(forecaster, f"In {forecaster.title()}, {finding}.")
    text = alarms.false_alarms(forecaster.title(), finding)
    turn.alarm(
        "false_alarms", forecaster.key(scope), **text, evidence=evidence, **forecaster.about(scope)
    )


def revoke(forecaster: WatchedForecaster, scope: WatchedScope, cause: StopReason, why: str) -> bool:
    """End a scope's certificate. Say whether that stops it, as it does all but a ceiling."""
    if scope is forecaster.flag_scope and not forecaster.recall_scope:
        _end_certificate(forecaster, why)
        return False
    stop(forecaster, scope, cause)
    return True


def _end_certificate(forecaster: WatchedForecaster, reason: str) -> None:
    """Let a ceiling's rule run on uncertified, until fresh labels certify a cut."""
    turn, scope = forecaster.turn, forecaster.flag_scope
    assert scope
    scope.memory.stop("breach", turn.now, turn.last_decision)
    turn.close_proposal(forecaster.key(scope), "overtaken", actions.CUT_REFUTED)
    _mark_uncertified(forecaster, reason)


def _mark_uncertified(forecaster: WatchedForecaster, reason: str) -> None:
    rule = forecaster.flag_rule
    if rule and rule.limit and rule.certified:
        void = dataclasses.replace(rule.limit, threshold=None, automation_rate=0.0, error=None)
        forecaster.tighten(replace(rule, limit=void), reason)
