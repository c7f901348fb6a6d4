"""Planning a sample before any label is made."""

import math
from dataclasses import dataclass
from typing import ClassVar

from truing.errors import InputError
from truing.rates import RateLike, parse_rate
from truing.result import Result
from truing.stats.intervals import Rate, proportion
from truing.stats.planning import labels_likely_enough, labels_needed


@dataclass(frozen=True, kw_only=True)
class Need:
    """The labels that show a tolerance."""

    errors: int | None
    """How many of them may be wrong; None where that depends on the draw."""
    labels: int
    """Labels on automated items."""
    sample: int
    """The size of a uniform sample of all items that holds that many."""


@dataclass(frozen=True, kw_only=True)
class Plan(Result):
    """What a tolerance takes to show, and what a given sample proves."""

    presenter: ClassVar[str] = "truing.reports.plan:present"

    confidence_level: float
    max_error: float | None
    automation_rate: float
    labels_needed: int | None
    """The fewest labels that show `max_error`, if none is wrong."""
    needs: tuple[Need, ...]
    expected_error: float | None
    likely: Need | None
    """What shows it four times in five when the true rate is `expected_error`."""
    proven: Rate | None
    """What the stated labels and errors show; its `bound` is the tolerance that they support."""


def plan(
    *,
    max_error: RateLike | None = None,
    expected_error: RateLike | None = None,
    automation_rate: RateLike = 1.0,
    labels: int | None = None,
    errors: int = 0,
    confidence_level: RateLike = 0.95,
) -> Plan:
    """Say how many labels show `max_error`, or what `errors` among `labels` prove, or both.

    The figures are exact for one threshold fixed beforehand.

    Parameters
    ----------
    max_error
        The tolerance: the largest error rate that you accept among automated items, such as "2%".
    expected_error
        The error rate that you expect in truth. By default it is half the tolerance.
    automation_rate
        The share of items that would be automated, since only labels on those count.
    labels, errors
        The size of a random sample of automated items, and how many of them were wrong.
    confidence_level
        How sure the conclusion must be.

    Returns
    -------
    Plan
        `labels_needed` for a tolerance, and what is `proven` by a number of labels.

    Raises
    ------
    InputError
        If neither `max_error` nor `labels` is given, or a number is out of range.

    Examples
    --------
    >>> round(plan(labels=300).proven.bound, 4), plan(max_error="0.01%").labels_needed
    (0.0099, 29956)
    """
    level = parse_rate(confidence_level, "confidence_level")
    share = parse_rate(automation_rate, "automation_rate", closed=True)
    if max_error is None and labels is None:
        raise InputError("There is nothing to plan. Give a tolerance, or a number of labels.")
    if not (0 <= errors <= labels if labels else labels is None and not errors):
        raise InputError("labels must be 1 or more, and errors from 0 to that number.")
    if not share:
        raise InputError("automation_rate is 0, so no label would fall on an automated item.")

    def need(allowed: int | None, count: int) -> Need:
        return Need(errors=allowed, labels=count, sample=math.ceil(count / share - 1e-9))

    tolerance, expected, likely, needs = None, None, None, []
    if max_error is not None:
        tolerance = parse_rate(max_error, "max_error")
        if tolerance < 1e-8:
            raise InputError("max_error is under one in 100 million, which no sample could show.")
        stated = tolerance / 2 if expected_error is None else expected_error
        expected = parse_rate(stated, "expected_error", closed=True)
        needs = [need(k, labels_needed(tolerance, 1 - level, k)) for k in (0, 1, 2, 3, 5, 10, 20)]
        if enough := labels_likely_enough(tolerance, expected, 1 - level):
            likely = need(None, enough)
    return Plan(
        confidence_level=level,
        max_error=tolerance,
        automation_rate=share,
        labels_needed=needs[0].labels if needs else None,
        needs=tuple(needs),
        expected_error=expected,
        likely=likely,
        proven=proportion(errors, labels, level) if labels else None,
    )
