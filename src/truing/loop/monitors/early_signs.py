"""What steers audits besides the audits themselves. Each is looked at once a day."""

from __future__ import annotations

import numpy as np

from truing.loop.audit_arrays import AUDIT_WAIT
from truing.loop.certify.signal_queries import latest_signals
from truing.loop.forecaster import WatchedForecaster
from truing.loop.messages import actions
from truing.loop.monitors import queries
from truing.loop.monitors.steering import slip_share
from truing.loop.stored_scopes import scope_column, scope_placer
from truing.loop.turn import Turn
from truing.policy.ranker import Number
from truing.policy.signals import agreements, numbers_in
from truing.store.facets import texts
from truing.store.signals import signal_columns
from truing.store.times import DAY

NEAR_THRESHOLD = "near_threshold"
_MOST_REVIEWS = 5000
_AUDITS_FOR_SLIPS = 800


def watch_early_signs(forecaster: WatchedForecaster) -> None:
    """Bring audits forward where people have begun to correct more of the nearly automated items.

    Those are the more confident half of a scope's items that they answered since the last look.
    """
    turn, memory, scopes = forecaster.turn, forecaster.memory, forecaster.scopes
    automating = [scope for scope in forecaster.watched_scopes if forecaster.automates(scope)]
    if not turn.new_day or not automating or scopes is None or memory.routing is None:
        return
    routed_from, (after, baseline_from) = memory.routing[1], memory.reviews_read
    column, place = scope_column(scopes) if scopes.each else None, scope_placer(scopes)
    reviews = queries.latest_reviews(
        turn.tx, forecaster.id, after, routed_from * DAY, column, _MOST_REVIEWS
    )
    memory.note_reviews_read(turn.memory.last_answer, routed_from)
    places = np.array([place(each.scope) for each in reviews])
    confidence = turn.state.question.confidence(np.array([each.score for each in reviews]))
    changed = np.array([each.changed for each in reviews], dtype=bool)
    for scope in automating:
        steering, own = scope.memory.steering, places == scope.place
        if routed_from != baseline_from:
            steering.forget_share(NEAR_THRESHOLD)
        if own.any():
            near = changed[own & (confidence >= np.median(confidence[own]))]
            steering.note_share(NEAR_THRESHOLD, int(near.sum()), len(near), turn.now)


def watch_signals(forecaster: WatchedForecaster) -> None:
    """Bring audits forward where a check or a second opinion speaks against more of the answers.

    That is any signal from 0 to 1. It speaks against an answer when it is false or under a half,
    unless a ranker has found that the opposite goes with errors. So it is for a second opinion
    that differs, once a ranker has found the signal to be one.
    """
    turn, memory, scopes = forecaster.turn, forecaster.memory, forecaster.scopes
    names = dict.fromkeys((*turn.settings.signals, *forecaster.live.signals))
    automating = [scope for scope in forecaster.watched_scopes if forecaster.automates(scope)]
    if not turn.new_day or not names or not automating or scopes is None:
        return
    column, place = scope_column(scopes) if scopes.each else None, scope_placer(scopes)
    given = latest_signals(turn.tx, forecaster.id, memory.signals_read, column, _MOST_REVIEWS)
    memory.note_signals_read(turn.tx.last_id("signals"))
    places = np.array([place(each.scope) for each in given])
    newest = memory.trials.newest
    ranker = forecaster.live.ranker or (newest.ranker if newest else None)
    terms = [term for term in (ranker.signals if ranker else ()) if isinstance(term, Number)]
    opinions = {term.name for term in terms if term.scale == "agrees"}
    reversed_ = {term.name for term in terms if term.weight < 0} - opinions
    for name, stated in signal_columns((each.body for each in given), names).items():
        if name in opinions:
            answers = texts([each.predicted for each in given])
            values = agreements(turn.state.question, stated, answers)
            sign = actions.opinion_differs(name)
        else:
            values = numbers_in(stated)
            sign = actions.signal_against(name, when_true=name in reversed_)
        if ((values < 0) | (values > 1)).any():
            continue
        against = values > 0.5 if name in reversed_ else values < 0.5
        for scope in automating:
            if (own := (places == scope.place) & ~np.isnan(values)).any():
                hits, items = int(against[own].sum()), int(own.sum())
                scope.memory.steering.note_share(sign, hits, items, turn.now)


def measure_slips(turn: Turn) -> None:
    """Learn, once a week, how many disputes come to nothing, so that those raise few audits."""
    if turn.now >= turn.memory.slips_measured + AUDIT_WAIT:
        found = queries.idle_disputes(turn.tx, turn.name, turn.now - AUDIT_WAIT, _AUDITS_FOR_SLIPS)
        turn.memory.note_slips(slip_share(*found), turn.now)
