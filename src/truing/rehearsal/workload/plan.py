"""What some settings will ask of reviewers, worked out from the loop's own rules."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from truing.errors import InputError, did_you_mean
from truing.files import PathLike
from truing.rates import RateLike, parse_rate
from truing.rehearsal.workload.assumptions import (
    ROUNDING,
    Assumptions,
    checked_shares,
)
from truing.rehearsal.workload.scopes import (
    ScopeWorkload,
    scope_workloads,
)
from truing.result import Result
from truing.settings.file import read_settings
from truing.settings.question import DAYS_A_MONTH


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
    error = None
    if expected_error is not None:
        error = parse_rate(expected_error, "expected_error", closed=True)
    assumed = Assumptions(
        shares=checked_shares(shares or {}, file.questions.values()),
        automation_rate=parse_rate(automation_rate, "automation_rate", closed=True),
        expected_error=error,
        monthly_hours_per_task=seconds / 3600 * DAYS_A_MONTH,
        review=file.review,
    )
    scopes, over_capacity = [], {}
    for name, stated in file.questions.items():
        if (volume := volumes.get(name, volumes.get("*"))) is None:
            raise InputError(f"The items a day are not given for {name!r}. Give them too.")
        own = [*scope_workloads(name, stated, volume, assumed)]
        by_hand = sum(scope.hours_by_hand for scope in own) / assumed.monthly_hours_per_task
        later = sum(scope.hours for scope in own) / assumed.monthly_hours_per_task
        most = by_hand if stated.tolerance or stated.flag_goal else later
        if (capacity := stated.review.capacity_per_day) and most > capacity + ROUNDING:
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
