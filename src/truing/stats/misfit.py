"""Testing whether probabilities are calibrated within a group of items."""

import math

import numpy as np
from scipy.special import logit

from truing.stats.arrays import Floats


def misfit(probability: Floats, outcome: Floats, weights: Floats | None) -> tuple[float, float]:
    """Test whether a shift or a tilt in log-odds would fit better (Cox's test, by scores).

    Gives an approximate p-value, and the log loss per item that mending it would save.
    """
    chance = np.clip(probability, 1e-6, 1 - 1e-6)
    weight = np.ones(len(chance)) if weights is None else weights
    design = np.stack([np.ones(len(chance)), logit(chance)]) * weight
    gap, spread = design @ (outcome - chance), chance * (1 - chance)
    # Where few errors are expected one surprise would dominate, so those seen add variance too.
    variance = (design * (spread + (outcome - chance) ** 2) / 2) @ design.T
    statistic = float(gap @ np.linalg.pinv(variance, 1e-10) @ gap)
    size = weight.sum() ** 2 / (weight @ weight)
    return math.exp(-statistic / 2), float(statistic / (2 * size))
