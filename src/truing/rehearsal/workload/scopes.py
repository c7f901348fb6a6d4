"""The hours, audits and days of waiting that each of a question's scopes comes to."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from truing.errors import InputError
from truing.loop.certify.arithmetic import share_risk
from truing.loop.certify.schedule import FLAG_ERRORS, LENGTH, Period
from truing.loop.monitors.steering import Dial
from truing.policy.rules import FlagGoal
from truing.policy.scopes import Scopes
from truing.policy.values import label_key
from truing.rehearsal.workload.assumptions import (
    ROUNDING,
    Assumptions,
    scope_shares,
)
from truing.rehearsal.workload.steady_years import steady_year
from truing.settings.audit_plan import AuditPlan, TrafficEstimate
from truing.settings.budget import Budget
from truing.settings.question import QuestionSettings
from truing.stats.planning import labels_likely_enough
from truing.store.times import DAY


@dataclass(frozen=True, kw_only=True)
class ScopeWorkload:
    """The items of one question that share a tolerance. Days are None where nothing is likely."""

    question: str
    name: str
    """An answer, ``cohort:value``, or ``*`` for the rest."""
    per_day: float
    max_error: float | None
    automation_rate: float
    hours_by_hand: float
    """Reviewer hours a month while nothing is automated: before a certificate, or after a stop."""
    hours: float
    """Reviewer hours a month at `automation_rate`."""
    has_rule: bool
    """Whether a stated rule automates from the first day, so that no certificate is awaited."""
    yearly_audits: float
    """In a steady year at `automation_rate`, with the rises that disputes bring."""
    most_audits: float
    """On the busiest day that such a year is likely to have."""
    flag_goal: FlagGoal | None = None
    """A floor on recall or a ceiling on false alarms, which takes the place of `max_error`."""
    bursts: float = 0.0
    """How often in that year disputes raise the rate to four times the usual one, or more."""
    first_attempt_days: int | None = None
    """Until the first attempt at a threshold, or at a new one after a breach."""
    certify_days: int | None = None
    """Until an attempt that would certify `automation_rate` four times in five."""
    recover_days: int | None = None
    """The same after a breach, if its cause is mended at once."""


def scope_workloads(
    name: str, stated: QuestionSettings, volume: float, assumed: Assumptions
) -> Iterator[ScopeWorkload]:
    scopes, shares = scope_shares(stated, assumed)
    for value, share in shares.items():
        per_day, max_error = volume * share, scopes.rates.get(value)
        cohorts = {label_key(scopes.cohort): label_key(value)} if scopes.cohort and value else {}
        rates_at_floor = partial(_audit_rates, stated, volume, assumed, cohorts)
        error = (max_error or 0) / 2 if assumed.expected_error is None else assumed.expected_error
        budget = Budget(assumed.review, stated, rates_at_floor(0).rate, disputed=error)
        automated = _automated(budget, volume, assumed.automation_rate, max_error)
        spare = budget.spare_audits(volume, volume * (1 - automated))
        audited, highest, bursts = _steered(
            rates_at_floor, max_error, error, per_day * automated, spare
        )
        steered = per_day * automated * (audited - budget.audit_rate)
        later = budget.tasks(per_day, per_day * (1 - automated), steered)
        scope = ScopeWorkload(
            question=name,
            name=scopes.name(value),
            per_day=per_day,
            max_error=max_error,
            automation_rate=automated,
            hours_by_hand=budget.tasks(per_day, per_day).total * assumed.monthly_hours_per_task,
            hours=later.total * assumed.monthly_hours_per_task,
            has_rule=stated.has_rule,
            yearly_audits=per_day * 365 * audited,
            most_audits=per_day * highest,
            bursts=bursts,
        )
        if max_error and per_day:
            scope = _with_days_to_a_threshold(scope, stated, scopes, error, rates_at_floor)
        elif stated.flag_goal and per_day:
            scope = _with_days_to_a_cut(scope, stated, assumed, budget.audit_rate)
        yield scope


def _with_days_to_a_threshold(
    scope: ScopeWorkload,
    stated: QuestionSettings,
    scopes: Scopes,
    error: float,
    rates_at_floor: Callable[[float], _AuditRates],
) -> ScopeWorkload:
    """Add the days to a tolerance's first attempt, to a likely certificate and to a recovery."""
    assert scope.max_error
    usual = rates_at_floor(0)
    ordinary, recovery = Period(start=0, began=0), Period(start=0, began=0, recovering=True)
    for period in (ordinary, recovery):
        period.size(scope.max_error, scope.per_day * usual.base)
    raised = rates_at_floor(ordinary.pace(scope.per_day))
    # Audits are raised only while people answer everything, so not under an interim rule.
    first = usual if stated.interim and not stated.has_rule else raised
    to_show = stated.loop.tolerance_to_show(scope.max_error)
    risk_share = 1 / len(scopes.rates)
    if stated.tolerance and stated.tolerance.rate_for_every_value(stated.question("")):
        risk_share = share_risk({}, map(scopes.name, scopes.rates))[scope.name]
    likely = partial(_likely_days, scope, to_show, error, risk_share)
    return dataclasses.replace(
        scope,
        first_attempt_days=_days_to_collect(ordinary.unit, scope.per_day * first.rate),
        certify_days=None if stated.has_rule else likely(ordinary, first),
        recover_days=likely(recovery, raised),
    )


def _with_days_to_a_cut(
    scope: ScopeWorkload, stated: QuestionSettings, assumed: Assumptions, audit_rate: float
) -> ScopeWorkload:
    """Add the days to a flag's first attempt, which always gives a cut. Every item is audited."""
    goal, period = stated.flag_goal, Period(start=0, began=0)
    assert goal
    if not any(("", label_key(label)) in assumed.shares for label in stated.labels):
        raise InputError(
            f"The days to certify {scope.question!r} depend on how many items are really "
            f"{goal.answer!r}. Give that share, as in --share {goal.answer}=2%."
        )
    share = assumed.split("", stated.labels, complete=True)[label_key(goal.answer)]
    recall = goal.measure == "recall"
    daily = scope.per_day * (share if recall else 1 - share)
    period.size(goal.max_error, 0 if recall else scope.per_day * audit_rate, FLAG_ERRORS)
    days = _days_to_collect(period.unit, daily) if period.unit <= daily * 365 else None
    # A rule with too many false alarms runs on, and so do its usual audits.
    again = daily if recall else daily * audit_rate
    return dataclasses.replace(
        scope,
        flag_goal=goal,
        first_attempt_days=days,
        certify_days=days,
        recover_days=_days_to_collect(period.unit, again) if period.unit <= again * 365 else None,
    )


def _automated(budget: Budget, items: float, assumed: float, max_error: float | None) -> float:
    """Give the share that is automated. Prices within a capacity review what there is room for."""
    stated = budget.question
    if max_error or not stated.prices:
        acts = max_error or stated.flag_goal or stated.has_rule or stated.interim
        return assumed if acts else 0
    if not stated.capacity:
        return 1 if stated.prices.review is None else assumed
    least = 1 - max(budget.room_for_people(items, stated.capacity), 0) / items
    return least if stated.prices.review is None else max(least, assumed)


class _AuditRates(NamedTuple):
    """The share of a scope that is audited, and what it would be without cohorts' extra audits."""

    rate: float
    base: float


def _audit_rates(
    stated: QuestionSettings,
    volume: float,
    assumed: Assumptions,
    cohorts: dict[str, str],
    floor: float,
) -> _AuditRates:
    """Ask the audit plan about the items of some `cohorts`, with its rate raised to `floor`."""
    strata = assumed.split(stated.audit_by or "", cohorts.values(), complete=False)
    traffic = TrafficEstimate(
        day=0,
        volume=volume,
        strata={value or "": volume * share for value, share in strata.items() if share > ROUNDING}
        if label_key(stated.audit_by or "") in cohorts
        else {},
    )
    usual = replace(stated, new_source=None)
    plan = AuditPlan(usual, traffic, Scopes(default=floor), in_full=False)
    base, rate = plan.rates(cohorts, None)
    named = [tuple(map(label_key, scope.split(":", 1))) for scope in stated.audit_multipliers]
    more = sum(
        assumed.split(cohort, [v for c, v in named if c == cohort], complete=False)[value]
        * (plan.rates(cohorts | {cohort: value}, None)[1] - rate)
        for cohort, value in named
        if cohort not in cohorts
    )
    return _AuditRates(min(1.0, rate + more), base)


def _steered(
    rates_at_floor: Callable[[float], _AuditRates],
    max_error: float | None,
    error: float,
    automated: float,
    spare: float,
) -> tuple[float, float, float]:
    """Give the share that is audited in a steady year, that of its busiest day, and its bursts."""
    usual = rates_at_floor(0)
    if not max_error or not automated:
        return usual.rate, usual.rate, 0.0
    most = usual.base + spare / automated * usual.base / usual.rate
    days, bursts = steady_year(Dial(max_error, usual.base, automated), error, most)
    audited = {floor: rates_at_floor(floor).rate for floor in days}
    yearly = (floor for floor in days if sum(n for f, n in days.items() if f >= floor) >= 1)
    return sum(audited[floor] * days[floor] for floor in days) / 365, audited[max(yearly)], bursts


def _likely_days(
    scope: ScopeWorkload,
    to_show: float,
    error: float,
    risk_share: float,
    period: Period,
    audited: _AuditRates,
) -> int | None:
    """Give the days until the first attempt whose window is probably large enough."""
    needed = labels_likely_enough(to_show, error, period.risk * risk_share)
    useful = period.unit * scope.automation_rate * audited.base / audited.rate
    for first, last in period.windows:
        if needed and (last - first) * useful >= needed:
            days = _days_to_collect(last * period.unit, scope.per_day * audited.rate)
            return days if days * DAY <= LENGTH else None  # a new period starts afresh
    return None


def _days_to_collect(labels: float, daily: float) -> int:
    return math.ceil(labels / daily - 0.01)
