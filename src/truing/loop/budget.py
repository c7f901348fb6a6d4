"""A question's budget of tasks, at its recent traffic."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from truing.loop import audit_queries
from truing.loop.traffic import RecentTraffic
from truing.policy.values import label_key
from truing.review.queue import is_team_of_one
from truing.settings.audit_plan import AuditPlan
from truing.settings.budget import Budget, DailyTasks
from truing.store.controls.cache import QuestionState, active_config
from truing.store.daily import cohort_facet
from truing.store.transaction import Transaction


def read_budget(tx: Transaction, state: QuestionState, traffic: RecentTraffic, now: int) -> Budget:
    """Give a question's budget. Who is in the team is looked up only if there is a capacity."""
    stated, known = state.settings, state.controls.traffic
    rate = min(
        1.0, stated.share_audited(known.volume if known else 1) * oversampling(state, traffic)
    )
    alone = bool(stated.review.capacity_per_day) and is_team_of_one(tx, now)
    disputed = audit_queries.share_of_audits_wrong(tx, state.name) if alone else 0.0
    return Budget(active_config(tx).settings.review, stated, rate, alone, disputed)


def usual_tasks(budget: Budget, traffic: RecentTraffic) -> DailyTasks:
    """Give the tasks that a day with any items has brought of late."""
    items, automated = traffic.working_day()
    return budget.tasks(items, items - automated)


def oversampling(state: QuestionState, traffic: RecentTraffic) -> float:
    """Give how many times as many audits are drawn as the rate says, for cohorts' multipliers."""
    stated, times = replace(state.settings, audit_by=None), 1.0
    plan = AuditPlan(stated, state.controls.traffic, None, in_full=False)
    cohorts = {label_key(scope.split(":", 1)[0]) for scope in stated.audit_multipliers}
    for cohort in cohorts | ({label_key(stated.new_source.cohort)} if stated.new_source else set()):
        volumes = traffic.usual_by(cohort_facet(cohort))
        rates = [plan.rates({cohort: value} if value else {}, None) for value in volumes]
        usual, drawn = np.array([*volumes.values()]) @ np.reshape(rates, (-1, 2))
        times *= drawn / usual if usual else 1
    return float(times)
