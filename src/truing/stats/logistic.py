"""A logistic regression under independent normal priors, for rows that each use a few terms."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from truing.stats.arrays import Bools, Floats, Ints

_MOST_STEPS = 100


class Regression(NamedTuple):
    """The likeliest weights, and how they do on rows that they did not see."""

    weights: Floats
    left_out: Floats
    """Each row's log-odds under a fit to the other rows, to the accuracy of one Newton step."""
    loss: float
    """The total log loss of `left_out`."""


def fit_logistic(
    terms: Ints, values: Floats, outcome: Bools, prior_mean: Floats, prior_sd: Floats
) -> Regression:
    """Find the posterior mode by Newton's method.

    Row i has the log-odds ``sum(weights[terms[i]] * values[i])``, so a category takes one column
    however many values it has.

    >>> one = np.ones((4, 1))
    >>> found = fit_logistic(0 * one.astype(int), one, np.arange(4) > 0, np.zeros(1), 1e4 * one[0])
    >>> float(np.exp(found.weights[0]).round(3))
    3.0
    """
    size, precision, sign = len(prior_mean), prior_sd**-2.0, np.where(outcome, -1.0, 1.0)
    pairs = (terms[:, :, None] * size + terms[:, None, :]).reshape(len(terms), -1)
    products = (values[:, :, None] * values[:, None, :]).reshape(len(terms), -1)

    def at(weights: Floats) -> tuple[Floats, float]:
        odds = (weights[terms] * values).sum(axis=1)
        penalty = precision @ (weights - prior_mean) ** 2 / 2
        return odds, float(np.logaddexp(0, sign * odds).sum() + penalty)

    weights = prior_mean
    odds, cost = at(weights)
    for _ in range(_MOST_STEPS):
        chance = expit(odds)
        residual, spread = outcome - chance, chance * (1 - chance)
        pull = np.bincount(terms.ravel(), (values * residual[:, None]).ravel(), size)
        slope = pull - precision * (weights - prior_mean)
        curvature = np.bincount(pairs.ravel(), (products * spread[:, None]).ravel(), size * size)
        curvature = curvature.reshape(size, size) + np.diag(precision)
        step = np.linalg.solve(curvature, slope)
        if step @ slope < 1e-9:
            break
        while (tried := at(weights + step))[1] > cost + 1e-9:  # A full step can overshoot.
            step = step / 2
        weights, (odds, cost) = weights + step, tried
    doubt = (np.linalg.inv(curvature).ravel()[pairs] * products).sum(axis=1)
    left_out = odds - doubt * residual / (1 - spread * doubt)
    return Regression(weights, left_out, float(np.logaddexp(0, sign * left_out).sum()))
