"""Fitting calibration maps to labels."""

from collections.abc import Callable
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, log_softmax

from truing.errors import InputError, did_you_mean
from truing.stats.arrays import Floats, as_floats, as_outcomes, as_probabilities, as_weights, refuse
from truing.stats.maps import Beta, Calibration, Identity, Isotonic, PerClass, Platt, Temperature

Method = Literal["platt", "beta", "isotonic", "temperature", "per_class", "none"]

# Precisions of the priors that pull a slope to 1 and an intercept to 0. They keep a fit finite
# when the labels are perfectly separated, and matter little after a hundred labels.
_SLOPE_PULL, _INTERCEPT_PULL = 1 / 4, 1 / 25
_SAFE_MOVE = 1.5
"""A Newton step that moves no row's log-odds further than this cannot raise the loss.

A move of d multiplies the curvature by exp(d) at most, which keeps the gain above 0 up to 1.79.
"""
_BINS_PER_LOGIT = 512
_MOST_CELLS = 4_000_000


def calibrate(
    probability: ArrayLike,
    label: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    method: Method = "platt",
) -> Calibration:
    """Fit a map from a raw probability to the rate at which `label` is 1.

    Rows with a NaN or a zero weight are left out. Judge a map on labels that it was not fitted to,
    as `truing.fit` does.

    Parameters
    ----------
    probability
        The raw probabilities. For "temperature" and "per_class", a matrix with a probability for
        each class in each row.
    label
        1 or 0 for each row. With a matrix, the position of the true class.
    weights
        Relative sampling weights, such as 1 / inclusion probability.
    method
        "platt", "beta", "isotonic", "temperature", "per_class" or "none".

    Returns
    -------
    Calibration
        Call it with raw probabilities to get calibrated ones.

    Raises
    ------
    InputError
        If the method is unknown, a value is out of range, or no row has both a score and a label.

    Examples
    --------
    >>> honest = calibrate([0.99] * 1000, [1] * 800 + [0] * 200)
    >>> round(float(honest(0.99)), 2)
    0.8
    """
    if method not in get_args(Method):
        raise InputError(
            f"There is no method {method!r}. {did_you_mean(str(method), get_args(Method))}"
        )
    if method == "none":
        return Identity()
    if method in ("temperature", "per_class"):
        score = _as_vectors(probability, method)
        outcome = as_floats(label, "label", like=score)
        known = np.isin(outcome, np.arange(score.shape[1])) | np.isnan(outcome)
        refuse(~known, outcome, "label", f"a position from 0 to {score.shape[1] - 1}")
        usable = ~np.isnan(outcome + score.sum(axis=1))
    else:
        score = as_probabilities(probability, "probability")
        outcome = as_outcomes(label, "label", like=score)
        usable = ~(np.isnan(outcome) | np.isnan(score))
    weight = as_weights(weights, needed=usable)
    if weight is not None:
        usable &= weight > 0
    if not usable.any():
        raise InputError("Cannot calibrate: no row has both a score and a label.")
    rows = slice(None) if usable.all() else usable
    if weight is not None:
        weight = weight[rows] / weight[rows].mean()
    return _FITS[method](score[rows], outcome[rows], weight)


def _as_vectors(probability: ArrayLike, method: str) -> Floats:
    matrix = np.asarray(probability)
    if matrix.ndim != 2 or matrix.shape[1] < 2:
        raise InputError(f"The {method} method needs a probability vector for each item.")
    return as_probabilities(matrix.reshape(-1), "probability").reshape(matrix.shape)


def clip_for(score: Floats) -> float:
    """Place scores of exactly 0 and 1 just beyond the nearest others."""
    nearest = min(score.min(where=score > 0, initial=1), 1 - score.max(where=score < 1, initial=0))
    return float(np.clip(nearest / 2, 1e-6, 0.005))


def _log_odds(
    score: Floats, outcome: Floats, weights: Floats | None, clip: float
) -> tuple[Floats, Floats, Floats]:
    """Give log-odds, outcomes and weights, with many rows merged into narrow bins.

    A bin stands at its rows' mean, so a fit moves by about a millionth.
    """
    odds = np.clip(score, clip, 1 - clip)
    odds /= 1 - odds
    logits = np.log(odds, out=odds)
    if len(score) < 20_000:
        return logits, outcome, np.ones(len(score)) if weights is None else weights
    cell = ((logits + 16) * _BINS_PER_LOGIT).astype(np.intp)
    cell *= 2
    cell += outcome == 1
    mass = np.bincount(cell, weights).astype(np.float64)
    used = np.flatnonzero(mass)
    sums = np.bincount(cell, logits if weights is None else logits * weights)
    return sums[used] / mass[used], (used % 2).astype(np.float64), mass[used]


def _logistic(columns: list[Floats], outcome: Floats, weights: Floats) -> list[float]:
    """Fit a slope for each column, and then an intercept, by Newton steps with halving."""
    design = np.array([*columns, np.ones(len(outcome))])
    prior = np.array([1.0] * len(columns) + [0.0])
    pull = np.array([_SLOPE_PULL] * len(columns) + [_INTERCEPT_PULL])
    sign, ridge = 2 * outcome - 1, np.diag(pull)

    def loss(at: Floats) -> float:
        return float(pull @ (at - prior) ** 2 / 2 - weights @ log_expit(sign * (at @ design)))

    # The prior is usually nearer, unless rows lie far out in the flat tails on the wrong side.
    fitted = min(prior, np.zeros(len(prior)), key=loss)
    for _ in range(100):
        chance = expit(fitted @ design)
        slope = design @ (weights * (chance - outcome)) + pull * (fitted - prior)
        curvature = (design * (weights * chance * (1 - chance))) @ design.T + ridge
        step = np.linalg.solve(curvature, slope)
        moved = np.abs(step @ design).max()
        if moved > _SAFE_MOVE:
            current = loss(fitted)
            while moved > _SAFE_MOVE and loss(fitted - step) > current:
                step, moved = step / 2, moved / 2
        fitted = fitted - step
        if moved < 1e-5:  # What is left is about the square of that.
            break
    return [float(value) for value in fitted]


def fit_platt(score: Floats, outcome: Floats, weights: Floats | None) -> Platt:
    """Fit Platt's map to checked rows, each of which counts as `weights` labels."""
    clip = clip_for(score)
    logits, outcome, mass = _log_odds(score, outcome, weights, clip)
    slope, intercept = _logistic([logits], outcome, mass)
    return Platt(slope, intercept, clip)


def fit_beta(score: Floats, outcome: Floats, weights: Floats | None) -> Beta:
    """Fit the beta map to the same."""
    clip = clip_for(score)
    logits, outcome, mass = _log_odds(score, outcome, weights, clip)
    low_end = log_expit(logits)
    high_end = logits - low_end
    low, high, intercept = _logistic([low_end, high_end], outcome, mass)
    # Slopes of opposite signs would bend the curve back on itself, so one is held at zero.
    if low < 0 < high:
        low, (high, intercept) = 0.0, _logistic([high_end], outcome, mass)
    elif high < 0 < low:
        high, (low, intercept) = 0.0, _logistic([low_end], outcome, mass)
    return Beta(low, high, intercept, clip)


def rising_fit(means: Floats, weights: Floats) -> Floats:
    """Give the nearest sequence to `means` that never falls (isotonic regression)."""
    from scipy.optimize import isotonic_regression

    return np.asarray(isotonic_regression(means, weights=weights).x)


def _isotonic(score: Floats, outcome: Floats, weights: Floats | None) -> Isotonic:
    distinct, tie = np.unique(score, return_inverse=True)
    mass = np.bincount(tie, weights).astype(np.float64)
    hits = np.bincount(tie, outcome if weights is None else outcome * weights)
    fitted = rising_fit(hits / mass, mass)
    rises = np.diff(fitted) > 0
    corner = np.append(True, rises) | np.append(rises, True)
    return Isotonic(tuple(distinct[corner].tolist()), tuple(fitted[corner].tolist()))


def _scaling(
    vectors: Floats, truth: Floats, weights: Floats | None, *, per_class: bool
) -> tuple[Floats, Floats, float]:
    """Fit slopes and intercepts on log-probabilities: one shared slope, and each class's own.

    A class's own terms are pulled towards the shared slope, so a rare class keeps close to it.
    """
    from scipy.optimize import minimize

    classes = vectors.shape[1]
    most = max(_MOST_CELLS // classes, 50 * classes if per_class else 0)
    if len(truth) > most:  # further rows would add time and memory, but hardly any precision
        some = np.random.default_rng(0).choice(len(truth), most, replace=False)
        vectors, truth = vectors[some], truth[some]
        weights = None if weights is None else weights[some]
    # Tiny probabilities rank the wrong classes, so only exact zeros are lifted.
    clip = float(np.clip(vectors.min(where=vectors > 0, initial=1) / 2, 1e-30, 0.005))
    logs = np.log(np.maximum(vectors, clip))
    mass = np.ones(len(truth)) if weights is None else weights
    true_cell = np.arange(len(truth)), truth.astype(np.intp)
    own = classes if per_class else 0
    pull = np.array([_SLOPE_PULL] + [100.0] * own + [1.0] * own)
    prior = np.array([1.0] + [0.0] * 2 * own)

    def terms(at: Floats) -> tuple[Any, Any]:
        return (at[0] * (1 + at[1 : 1 + own]), at[1 + own :]) if own else (at[:1], 0.0)

    def loss(at: Floats) -> tuple[float, Floats]:
        slopes, intercepts = terms(at)
        fitted = log_softmax(logs * slopes + intercepts, axis=1)
        value = pull @ (at - prior) ** 2 / 2 - mass @ fitted[true_cell]
        excess = np.exp(fitted, out=fitted)
        excess[true_cell] -= 1
        by_slope = mass @ (excess * logs)
        shared = by_slope @ (1 + at[1 : 1 + own]) if own else by_slope.sum()
        slope = np.concatenate([[shared], at[0] * by_slope[:own], (mass @ excess)[:own]])
        return value / len(mass), (slope + pull * (at - prior)) / len(mass)

    bounds = [(1e-3, None)] + [(-0.9, None)] * own + [(None, None)] * own
    best = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-8).x
    return *terms(best), clip


def _temperature(vectors: Floats, truth: Floats, weights: Floats | None) -> Temperature:
    slopes, _, clip = _scaling(vectors, truth, weights, per_class=False)
    return Temperature(1 / float(slopes[0]), clip)


def _per_class(vectors: Floats, truth: Floats, weights: Floats | None) -> PerClass:
    slopes, intercepts, clip = _scaling(vectors, truth, weights, per_class=True)
    return PerClass(tuple(slopes.tolist()), tuple(intercepts.tolist()), clip)


_FITS: dict[str, Callable[[Floats, Floats, Floats | None], Calibration]] = {
    "platt": fit_platt,
    "beta": fit_beta,
    "isotonic": _isotonic,
    "temperature": _temperature,
    "per_class": _per_class,
}
