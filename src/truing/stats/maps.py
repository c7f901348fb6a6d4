"""Calibration maps: plain records that turn a raw probability into an honest one.

Each takes one number or an array, and passes NaN through.
"""

from typing import Any, ClassVar

import msgspec
import numpy as np

from truing.errors import InputError
from truing.rates import RateLike, parse_rate
from truing.result import short_repr
from truing.stats.arrays import as_probabilities


class Map(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="method"):
    """Base of the maps."""

    needs_vectors: ClassVar[bool] = False

    def __repr__(self) -> str:
        return short_repr(self)

    def __call__(self, probability: Any) -> Any:
        """Calibrate a number, a list, an array or a Series."""
        values = np.asarray(probability)
        checked = as_probabilities(values.reshape(-1), "probability").reshape(values.shape)
        return self.apply(checked[()])

    def apply(self, probability: Any) -> Any:
        """Calibrate a float or an array that is known to hold probabilities."""
        raise NotImplementedError

    @property
    def method(self) -> str:
        """The map's name in files and options."""
        return str(self.__struct_config__.tag)


def _clipped(probability: Any, clip: float) -> Any:
    if isinstance(probability, float):  # NumPy takes microseconds over one number
        return min(max(probability, clip), 1 - clip)
    return np.clip(probability, clip, 1 - clip)


# Importing SciPy for these two would be a third of the time that `truing apply` takes to start.
def _expit(odds: Any) -> Any:
    return 1 / (1 + np.exp(np.minimum(-odds, 700)))


def _softmax(logs: Any) -> Any:
    sizes = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return sizes / sizes.sum(axis=-1, keepdims=True)


class Identity(Map, frozen=True, tag="none"):
    """Leaves the score as it is."""

    def apply(self, probability: Any) -> Any:
        return probability


class Platt(Map, frozen=True, tag="platt"):
    """A straight line in log-odds. Scores are first kept `clip` away from 0 and 1."""

    slope: float
    intercept: float
    clip: float

    def apply(self, probability: Any) -> Any:
        p = _clipped(probability, self.clip)
        return _expit(self.slope * np.log(p / (1 - p)) + self.intercept)


class Beta(Map, frozen=True, tag="beta"):
    """Platt's map with a slope of its own for each end (Kull, Silva Filho and Flach, 2017)."""

    low_slope: float
    high_slope: float
    intercept: float
    clip: float

    def apply(self, probability: Any) -> Any:
        p = _clipped(probability, self.clip)
        return _expit(self.low_slope * np.log(p) - self.high_slope * np.log1p(-p) + self.intercept)


_STRETCH = 2.0**500
"""Keeps the slope between two tiny scores finite. Being a power of two, it rounds nothing."""


class Isotonic(Map, frozen=True, tag="isotonic", dict=True):
    """Any rising curve: straight between the points, and level outside them."""

    scores: tuple[float, ...]
    calibrated: tuple[float, ...]

    def __post_init__(self) -> None:
        if not 0 < len(self.scores) == len(self.calibrated):
            raise InputError("An isotonic map needs one calibrated value for each of its scores")
        vars(self)["points"] = np.array(self.scores) * _STRETCH, np.array(self.calibrated)

    def apply(self, probability: Any) -> Any:
        # Adding 0 × p keeps a NaN, which a map of one point would lose.
        return np.interp(probability * _STRETCH, *vars(self)["points"]) + 0 * probability


class BaseRate(Map, frozen=True, tag="base_rate"):
    """Bayes' rule for a model that was trained at one share of yes and runs at another.

    >>> round(float(BaseRate(trained=0.5, actual=0.92)(0.5)), 6)
    0.92
    """

    trained: float
    actual: float

    def apply(self, probability: Any) -> Any:
        yes = probability * (self.actual / self.trained)
        return yes / (yes + (1 - probability) * ((1 - self.actual) / (1 - self.trained)))


def base_rate_correction(*, trained: RateLike, actual: RateLike) -> BaseRate:
    """Correct a probability of yes from two stated shares of yes, with no labels.

    Assumes that only the share changed: yes items, and no items, look as they did in training.
    """
    return BaseRate(parse_rate(trained, "trained_rate"), parse_rate(actual, "actual_rate"))


class Temperature(Map, frozen=True, tag="temperature"):
    """Softens or sharpens whole probability vectors, which lie along the last axis."""

    needs_vectors: ClassVar[bool] = True

    temperature: float
    clip: float

    def apply(self, probability: Any) -> Any:
        return _softmax(np.log(np.maximum(probability, self.clip)) / self.temperature)


class PerClass(Map, frozen=True, tag="per_class"):
    """A slope and an intercept for each label's log-probability (vector scaling)."""

    needs_vectors: ClassVar[bool] = True

    slopes: tuple[float, ...]
    intercepts: tuple[float, ...]
    clip: float

    def apply(self, probability: Any) -> Any:
        logs = np.log(np.maximum(probability, self.clip))
        return _softmax(logs * np.array(self.slopes) + np.array(self.intercepts))


Calibration = Identity | Platt | Beta | Isotonic | BaseRate | Temperature | PerClass
