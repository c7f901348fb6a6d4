"""Keeping a policy with prices within the capacity that its owner gave it."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from truing.analysis.fit.capacity import within_capacity
from truing.intake.rows import stored_scores
from truing.loop import queries
from truing.loop.certify.schedule import SHADOW_DAYS
from truing.loop.forecaster import WatchedForecaster
from truing.loop.messages import actions
from truing.policy.policy import Policy
from truing.policy.routes import AUTOMATE
from truing.policy.scores import Scores
from truing.store.facets import texts
from truing.store.times import DAY

# Shares of the capacity. Traffic wobbles, and the policy should not follow every wobble.
_AIM, _LOWEST = 0.97, 0.92
_FEWEST_ITEMS, _MOST_ITEMS = 20, 100_000
_REVIEWS_ENOUGH = 2000
"""So many reviews among the items that are read fix their share to about a fiftieth."""


def keep_within_capacity(forecaster: WatchedForecaster) -> None:
    """Once a day, move the expected cost from which items are reviewed, if the work is amiss."""
    turn, live = forecaster.turn, forecaster.live
    due = live.within_capacity and (turn.new_day or live.within_capacity.review_over is None)
    if not due or any(each.forecaster_id == forecaster.id for each in turn.proposals.values()):
        return
    running = replace(live, stopped=None)
    if (policy := refilled(forecaster, running)) is not running:
        summary = actions.review_cost_moved(
            forecaster.title(), live.review_over, policy.review_over
        )
        turn.record("capacity", summary, limit=policy.within_capacity, **forecaster.about())
        forecaster.publish(policy, summary)


def refilled(forecaster: WatchedForecaster, policy: Policy) -> Policy:
    """Give a policy that fills its capacity on recent traffic: this very one, if it does so.

    A certificate speaks of the items that the rule acted on, so under one the rule stays.
    """
    turn, limit = forecaster.turn, policy.within_capacity
    if not (limit and forecaster.is_priced and forecaster.has_policy) or policy.certificate:
        return policy
    items, capacity = turn.traffic.working_day()[0], limit.tasks_a_day
    if not turn.traffic.has_whole_day:
        return policy
    aim, lowest, highest = (
        turn.budget.room_for_people(items, part * capacity) / items for part in (_AIM, _LOWEST, 1)
    )
    if aim <= 0:  # audits take it all, which no rule can mend
        return policy
    if not (recent := _recent(forecaster, min(_MOST_ITEMS, round(_REVIEWS_ENOUGH / aim)))):
        return policy
    scores, diverted = recent

    def share_for_people(of: Policy) -> float:
        return diverted + (1 - diverted) * float(np.mean(of.decide_all(scores).route != AUTOMATE))

    now, is_set = share_for_people(policy), limit.review_over is not None
    if is_set and lowest <= now <= highest:
        return policy
    moved = within_capacity(policy, scores, (aim - diverted) / (1 - diverted), capacity)
    return policy if moved is None or (is_set and share_for_people(moved) == now) else moved


def _recent(forecaster: WatchedForecaster, limit: int) -> tuple[Scores, float] | None:
    """Give the latest items that the policy routed, and the share that was diverted instead."""
    turn = forecaster.turn
    rows = queries.latest_items(turn.tx, forecaster.id, turn.now - SHADOW_DAYS * DAY, limit)
    if len(routed := [row for row in rows if not row.diverted]) < _FEWEST_ITEMS:
        return None
    cohorts = texts([row.cohorts for row in routed])
    scores = stored_scores(turn.state.question, forecaster.live, routed, cohorts)
    return scores, 1 - len(routed) / len(rows)
