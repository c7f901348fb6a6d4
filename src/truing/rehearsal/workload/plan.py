"""What some settings will ask of reviewers, worked out from the loop's own rules."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

from msgspec.structs import replace

from truing.errors import InputError, did_you_mean
from truing.files import PathLike
from truing.loop.certify.arithmetic import share_risk
from truing.loop.certify.schedule import FLAG_ERRORS, LENGTH, Period
from truing.loop.monitors.steering import Dial
from truing.policy.rules import FlagGoal
from truing.policy.scopes import Scopes
from truing.policy.values import label_key
from truing.rates import RateLike, parse_rate
from truing.rehearsal.workload.steady_years import steady_year
from truing.result import Result
from truing.settings.budget import Budget
from truing.settings.file import read_settings
from truing.settings.question import DAYS_A_MONTH, QuestionSettings
from truing.settings.review import ReviewSettings
from truing.stats.planning import labels_likely_enough
from truing.store.controls.audit_plan import AuditPlan
from truing.store.controls.stored import TrafficEstimate
from truing.store.times import DAY

_ROUNDING = 1e-9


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


@dataclass(frozen=True, kw_only=True)
class Workload(Result):
    """The reviewer hours and the waiting that some settings come to."""

    presenter: ClassVar[str] = "truing.rehearsal.workload.presenting:present"

    scopes: tuple[ScopeWorkload, ...]
    hours_by_hand: float
    hours: float
    seconds: float
    expected_error: float | None
    """None stands for half of each tolerance."""
    over_capacity: dict[str, tuple[float, float, float]]
    """Tasks a day by hand, tasks a day once automated, and the capacity that is too small."""


def plan_workload(
    settings: PathLike | Mapping[str, Any],
    *,
    per_day: float | Mapping[str, float] = 300,
    shares: Mapping[str, RateLike] | None = None,
    automation_rate: RateLike = 0.8,
    expected_error: RateLike | None = None,
    seconds: float = 20,
) -> Workload:
    """Give each question's and cohort's reviewer hours a month, and days to certify or recover.

    Parameters
    ----------
    settings
        The path of a ``truing.toml``, or the same as a mapping.
    per_day
        The items a day: one number, or one for each question with ``*`` for the rest.
    shares
        The share of the items that have an answer or a ``cohort:value``. Those not given split
        the remainder equally.
    automation_rate
        The share of the items that the model is assumed to be able to automate.
    expected_error
        The share of those that it is assumed to get wrong. By default it is half the tolerance.
    seconds
        How long a reviewer takes over a task.

    Returns
    -------
    Workload
        The hours with and without automation, and the days of waiting, for each scope.

    Raises
    ------
    InputError
        If the settings have no questions, a number is out of range, a name is unknown, or the
        shares do not fit the tolerance.

    Examples
    --------
    >>> settings = {"questions": {"spam": {"kind": "yes_no", "max_error": "2%"}}}
    >>> plan = plan_workload(settings, per_day=1000)
    >>> plan.hours < plan.hours_by_hand / 2
    True
    """
    file = read_settings(settings)
    if not file.questions:
        raise InputError("The settings have no questions to plan. Add a [questions.NAME] table.")
    volumes = dict(per_day) if isinstance(per_day, Mapping) else {"*": per_day}
    for name in volumes.keys() - {"*", *file.questions}:
        raise InputError(f"There is no question {name!r}. {did_you_mean(name, file.questions)}")
    if not all(0 < number <= 1e10 for number in (seconds, *volumes.values())):
        raise InputError("The items a day and the seconds must be above 0, and at most 10 billion.")
    error = (
        None
        if expected_error is None
        else parse_rate(expected_error, "expected_error", closed=True)
    )
    assumed = _Assumptions(
        shares=_checked_shares(shares or {}, file.questions.values()),
        automation_rate=parse_rate(automation_rate, "automation_rate", closed=True),
        expected_error=error,
        monthly_hours_per_task=seconds / 3600 * DAYS_A_MONTH,
        review=file.review,
    )
    scopes, over_capacity = [], {}
    for name, stated in file.questions.items():
        if (volume := volumes.get(name, volumes.get("*"))) is None:
            raise InputError(f"The items a day are not given for {name!r}. Give them too.")
        own = [*_scope_workloads(name, stated, volume, assumed)]
        by_hand = sum(scope.hours_by_hand for scope in own) / assumed.monthly_hours_per_task
        later = sum(scope.hours for scope in own) / assumed.monthly_hours_per_task
        most = by_hand if stated.tolerance or stated.flag_goal else later
        if (capacity := stated.review.capacity_per_day) and most > capacity + _ROUNDING:
            over_capacity[name] = by_hand, later, capacity
        scopes += own
    return Workload(
        scopes=tuple(scopes),
        hours_by_hand=sum(scope.hours_by_hand for scope in scopes),
        hours=sum(scope.hours for scope in scopes),
        seconds=seconds,
        expected_error=error,
        over_capacity=over_capacity,
    )


@dataclass(frozen=True, kw_only=True)
class _Assumptions:
    """What is assumed of the traffic, the model and the reviewers."""

    shares: dict[tuple[str, str], float]
    """By cohort, which is empty for an answer, and value."""
    automation_rate: float
    expected_error: float | None
    monthly_hours_per_task: float
    """Hours a month for one task a day."""
    review: ReviewSettings

    def split(
        self, cohort: str, named: Iterable[str], *, complete: bool
    ) -> dict[str | None, float]:
        """Work out each value's share. None stands for others, unless `named` is `complete`."""
        keys = [*map(label_key, named)]
        # Another question's answers take no share of this one's items.
        given = {
            value: share
            for (of, value), share in self.shares.items()
            if of == label_key(cohort) and (cohort or value in keys)
        }
        left = 1 - sum(given.values())
        if left < -_ROUNDING:
            raise InputError(f"The shares of {cohort or 'the answers'} come to more than 100%.")
        rest: list[str | None] = [key for key in keys if key not in given]
        if not complete or not rest:
            rest.append(None)
        return dict([*given.items(), *((value, max(left, 0) / len(rest)) for value in rest)])


def _checked_shares(
    shares: Mapping[str, RateLike], questions: Iterable[QuestionSettings]
) -> dict[tuple[str, str], float]:
    known = {key for q in questions for key in (*q.named_cohorts, *map(label_key, q.labels))}
    checked = {}
    for name, share in shares.items():
        is_answer = ":" not in name or label_key(name) in known
        cohort, value = map(label_key, ("", name) if is_answer else name.split(":", 1))
        if (cohort or value) not in known:
            hint = did_you_mean(cohort or value, sorted(known))
            raise InputError(f"The settings name no answer or cohort for {name!r}. {hint}")
        checked[cohort, value] = parse_rate(share, f"The share of {name}", closed=True)
    return checked


def _scope_shares(
    stated: QuestionSettings, assumed: _Assumptions
) -> tuple[Scopes, dict[str | None, float]]:
    """Give the tolerance's scopes, and the share of the items in each and in the rest."""
    tolerance, question = stated.tolerance, stated.question("")
    if tolerance is None or tolerance.single:
        return Scopes(default=tolerance.single if tolerance else None), {None: 1.0}
    named = tolerance.resolve(question)
    if named.cohort:
        shares = assumed.split(named.cohort, named.each, complete=not named.default)
    else:
        shares = assumed.split("", question.labels, complete=True)
    if tolerance.rate_for_every_value(question) and shares.get(None, 0) > _ROUNDING:
        raise InputError(
            f"Each value of {named.cohort} has a tolerance of its own. Give their shares, as in "
            f"{named.cohort}:north=40%, so that they come to 100%."
        )
    scopes = tolerance.resolve(question, lambda _: filter(None, shares))
    own: dict[str | None, float] = {value: shares[label_key(value)] for value in scopes.each}
    rest = 1 - sum(own.values())
    return scopes, own | ({None: rest} if rest > _ROUNDING else {})


def _scope_workloads(
    name: str, stated: QuestionSettings, volume: float, assumed: _Assumptions
) -> Iterator[ScopeWorkload]:
    scopes, shares = _scope_shares(stated, assumed)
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
            ordinary, recovery = Period(start=0, began=0), Period(start=0, began=0, recovering=True)
            for period in (ordinary, recovery):
                period.size(max_error, per_day * rates_at_floor(0).base)
            raised = rates_at_floor(ordinary.pace(per_day))
            # Audits are raised only while people answer everything, so not under an interim rule.
            first = rates_at_floor(0) if stated.interim and not stated.has_rule else raised
            to_show = stated.loop.tolerance_to_show(max_error)
            risk_share = 1 / len(scopes.rates)
            if stated.tolerance and stated.tolerance.rate_for_every_value(stated.question("")):
                risk_share = share_risk({}, map(scopes.name, scopes.rates))[scope.name]
            likely = partial(_likely_days, scope, to_show, error, risk_share)
            scope = dataclasses.replace(
                scope,
                first_attempt_days=_days_to_collect(ordinary.unit, per_day * first.rate),
                certify_days=None if stated.has_rule else likely(ordinary, first),
                recover_days=likely(recovery, raised),
            )
        elif stated.flag_goal and per_day:
            scope = _with_days_to_a_cut(scope, stated, assumed, budget.audit_rate)
        yield scope


def _with_days_to_a_cut(
    scope: ScopeWorkload, stated: QuestionSettings, assumed: _Assumptions, audit_rate: float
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
    assumed: _Assumptions,
    cohorts: dict[str, str],
    floor: float,
) -> _AuditRates:
    """Ask the audit plan about the items of some `cohorts`, with its rate raised to `floor`."""
    strata = assumed.split(stated.audit_by or "", cohorts.values(), complete=False)
    traffic = TrafficEstimate(
        day=0,
        volume=volume,
        strata={value or "": volume * share for value, share in strata.items() if share > _ROUNDING}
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
