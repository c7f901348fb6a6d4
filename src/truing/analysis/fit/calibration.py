"""Choosing the calibration of a new policy."""

from __future__ import annotations

from truing.analysis.fit.goals import Goal
from truing.analysis.holdout import Holdout
from truing.analysis.refit import FEWEST_LABELS, CalibrationTrial, judge, try_calibration
from truing.errors import InputError
from truing.inputs.scored import Scored
from truing.rates import RateLike
from truing.stats.calibration import Method
from truing.stats.maps import BaseRate, Calibration, Identity, base_rate_correction


def stated_correction(
    trained: RateLike | None, actual: RateLike | None, method: str | None
) -> BaseRate | None:
    """Give the base-rate correction that two rates ask for, if they are given."""
    if trained is None and actual is None:
        return None
    if trained is None or actual is None or method is not None:
        raise InputError(
            "A base-rate correction takes both trained_rate and actual_rate, and no method."
        )
    return base_rate_correction(trained=trained, actual=actual)


def choose_calibration(
    scored: Scored,
    split: Holdout,
    method: Method | None,
    correction: BaseRate | None,
    goal: Goal,
    level: float,
) -> tuple[Calibration, CalibrationTrial]:
    """Try the correction, the `method` or else the default, and give what is to be used."""
    if correction is not None:
        if scored.labelled.sum() < 10 * FEWEST_LABELS:  # too few to overrule two known rates
            return correction, CalibrationTrial(
                method=correction.method, used=True, fitted_on=0, judged_on=0
            )
        rows = scored.labelled & split.held if goal.stated else scored.labelled
        trial = judge(scored.take(rows), correction, Identity(), 0, level)
        return correction if trial.used else Identity(), trial
    whole_vectors = goal.cost_matrix is not None and scored.question.has_probability_vector
    first = method or ("temperature" if whole_vectors else "platt")
    best = try_calibration(scored, first, split, confidence_level=level)
    if method is None and goal.priced and not whole_vectors:
        # Prices turn on the map at one point, where a straight line through all scores can miss.
        _, contest = try_calibration(
            scored, "isotonic", split, current=best[0], confidence_level=level
        )
        if contest.gain and contest.gain.lower > 0:
            return try_calibration(scored, "isotonic", split, confidence_level=level)
    return best
