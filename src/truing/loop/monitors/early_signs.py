"""What steers audits besides the audits themselves. Each is looked at once a day."""

from __future__ import annotations

import numpy as np

from truing.loop.audit_arrays import AUDIT_WAIT
from truing.loop.audits import scope_place
from truing.loop.forecaster import WatchedForecaster
from truing.loop.monitors import queries
from truing.loop.monitors.steering import slip_share
from truing.loop.turn import Turn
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
    column = ("cohorts" if scopes.cohort else "predicted") if scopes.each else None
    reviews = queries.latest_reviews(
        turn.tx, forecaster.id, after, routed_from * DAY, column, _MOST_REVIEWS
    )
    memory.note_reviews_read(turn.memory.last_answer, routed_from)
    places = np.array([scope_place(scopes, each.scope) if column else 0 for each in reviews])
    confidence = turn.state.question.confidence(np.array([each.score for each in reviews]))
    changed = np.array([each.changed for each in reviews], dtype=bool)
    for scope in automating:
        steering, own = scope.memory.steering, places == scope.place
        if routed_from != baseline_from:
            steering.forget_share(NEAR_THRESHOLD)
        if own.any():
            near = changed[own & (confidence >= np.median(confidence[own]))]
            steering.note_share(NEAR_THRESHOLD, int(near.sum()), len(near), turn.now)


def measure_slips(turn: Turn) -> None:
    """Learn, once a week, how many disputes come to nothing, so that those raise few audits."""
    if turn.now >= turn.memory.slips_measured + AUDIT_WAIT:
        found = queries.idle_disputes(turn.tx, turn.name, turn.now - AUDIT_WAIT, _AUDITS_FOR_SLIPS)
        turn.memory.note_slips(slip_share(*found), turn.now)
