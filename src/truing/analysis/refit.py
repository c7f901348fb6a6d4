"""Fitting a calibration on some labels, and using it only if it helps on the others."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from truing.analysis.holdout import Holdout
from truing.analysis.row_order import row_keys, sorted_by
from truing.errors import InputError
from truing.inputs.scored import Scored
from truing.policy.policy import Policy
from truing.result import Result
from truing.stats.arrays import Floats
from truing.stats.calibration import Method, calibrate
from truing.stats.clusters import related
from truing.stats.intervals import heaviest
from truing.stats.maps import Calibration, Identity
from truing.stats.means import Estimate, bounded_mean
from truing.stats.metrics import Ranking, surprise

FEWEST_LABELS = 10
"""On each side of the split. With fewer, whether a map helps is a coin toss."""


@dataclass(frozen=True, kw_only=True)
class Quality:
    """How a calibration did on held-back labels. Lower is better."""

    log_loss: float
    """Over the whole probability vector for a map of vectors, or else of the one score."""
    brier: float
    ece: float


@dataclass(frozen=True, kw_only=True)
class CalibrationTrial(Result):
    """A new map beside the current one, on labels that neither was fitted to."""

    method: str
    used: bool
    fitted_on: int
    judged_on: int
    before: Quality | None = None
    """None, like `after` and `gain`, if there were too few labels to judge."""
    after: Quality | None = None
    gain: Estimate | None = None
    """The fall in log loss, with its paired interval. Any gain is enough to use the map."""
    unresolved: int = 0
    """How many rows without a settled label kept a map that gains from being used."""


def try_calibration(
    scored: Scored,
    method: Method,
    split: Holdout,
    *,
    current: Calibration | None = None,
    confidence_level: float = 0.95,
) -> tuple[Calibration, CalibrationTrial]:
    """Give the calibration to use, which is `current` unless a new map beats it, and the trial."""
    current = current or Identity()
    if method in ("temperature", "per_class"):
        _require_vectors(scored, method)
    fitting, judging = scored.labelled & ~split.held, scored.labelled & split.held
    fitted_on, judged_on = int(fitting.sum()), int(judging.sum())
    if method == "none" or min(fitted_on, judged_on) < FEWEST_LABELS:
        return current, CalibrationTrial(method=method, used=False, fitted_on=0, judged_on=0)
    if method in ("temperature", "per_class") and scored.probabilities is not None:
        order = sorted_by(row_keys(scored)[:1])  # since only some of very many rows are used
        rows = order[fitting[order]]
        truth, weights = scored.expected.codes[rows], scored.weights_of(rows)
        truth = np.where(truth < scored.probabilities.shape[1], truth, np.nan)
        new = calibrate(scored.probabilities[rows], truth, weights=weights, method=method)
    else:
        weights = scored.weights_of(fitting)
        new = calibrate(
            scored.score[fitting], scored.outcome[fitting], weights=weights, method=method
        )
    trial = judge(scored.take(judging), new, current, fitted_on, confidence_level)
    if trial.used and (unresolved := _unresolved_against(scored, new, current)):
        trial = replace(trial, used=False, unresolved=unresolved)
    return new if trial.used else current, trial


def _unresolved_against(scored: Scored, new: Calibration, current: Calibration) -> int:
    """Count the open rows, if they outweigh the errors and `new` does harm should they be errors.

    A disputed answer has no label until its ruling, so the settled rows can flatter a model.
    """
    open_ = scored.unresolved & ~scored.refused & ~scored.labelled
    if scored.blank is not None:
        open_ &= ~scored.blank
    if not open_.any():
        return 0
    drawn = scored.take(scored.labelled | open_)
    if np.average(~drawn.labelled * 1.0 - (drawn.correct == 0), weights=drawn.weights) <= 0:
        return 0
    if_wrong = scored.question.score_is_probability & (drawn.predicted.codes == 0)
    hit = np.where(drawn.labelled, drawn.outcome == 1, if_wrong)
    before, after = (
        np.average(surprise(np.where(hit, chance, 1 - chance)), weights=drawn.weights)
        for chance in (calibrated(drawn, current), calibrated(drawn, new))
    )
    return int(open_.sum()) if after > before else 0


def _require_vectors(scored: Scored, method: str) -> None:
    if not scored.question.has_probability_vector or scored.probabilities is None:
        raise InputError(
            f"The {method} method needs a choice with a p_<label> column for each label. "
            "For a single score use platt, beta or isotonic."
        )


def judge(
    held: Scored, new: Calibration, current: Calibration, fitted_on: int, confidence_level: float
) -> CalibrationTrial:
    """Compare two maps on rows that are all labelled."""
    whole = new.needs_vectors and (current.needs_vectors or current == Identity())
    (old_loss, before), (new_loss, after) = (_quality(held, m, whole) for m in (current, new))
    fall = old_loss - new_loss
    gain = bounded_mean(
        fall,
        held.weights,
        span=(min(float(fall.min()), 0), max(float(fall.max()), 0)),
        max_weight=heaviest(held.weights, None),
        tail=(1 - confidence_level) / 2,
        cluster=related(held.cluster),
    )
    return CalibrationTrial(
        method=new.method,
        used=gain.estimate > 0,
        fitted_on=fitted_on,
        judged_on=len(held),
        before=before,
        after=after,
        gain=gain,
    )


def calibrated(scored: Scored, calibration: Calibration) -> Floats:
    """Give each row's calibrated probability of yes, or that its answer is right."""
    return Policy(question=scored.question, calibration=calibration).decide_all(scored).calibrated


def _quality(held: Scored, calibration: Calibration, whole: bool) -> tuple[Floats, Quality]:
    chance, hit = calibrated(held, calibration), held.outcome == 1
    given = np.where(hit, chance, 1 - chance)
    if whole and held.probabilities is not None:
        vectors, truth = (
            calibration.apply(held.probabilities.astype(np.float64)),
            held.expected.codes,
        )
        listed = truth < vectors.shape[1]
        given = vectors[np.arange(len(held)), truth * listed] * listed
    loss = surprise(given)
    [ece] = Ranking.of(chance, hit, held.weights).ece()
    return loss, Quality(
        log_loss=float(np.average(loss, weights=held.weights)),
        brier=float(np.average((chance - hit) ** 2, weights=held.weights)),
        ece=cast(Estimate, ece).estimate,
    )
