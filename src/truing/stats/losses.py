"""The total loss of items whose stakes are all known, when only a sample shows which were lost.

Amounts have heavy tails, so a sample's own spread says little: the largest losses are the ones that
it missed. But every item's stake is known. The interval counts in full the part of each stake that
is too rare for a sample to speak of, and bounds the rest by its largest possible weight.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from truing.stats.arrays import Bools, Floats
from truing.stats.means import bounded_limits


@dataclass(frozen=True)
class Sum:
    """A total, with the limits of its two-sided interval. They are equal for a full count."""

    estimate: float | None
    """None where some of its items are neither known nor sampled."""
    lower: float
    upper: float


class Groups(NamedTuple):
    """Groups of like items, of which some were drawn at random."""

    items: Floats
    stake: Floats
    """The most that one of a group's items could lose."""
    loss: Floats
    """What each did lose, if the group is `settled`."""
    settled: Bools
    """They were drawn, and have their labels."""
    weight: Floats
    weight_squared: Floats
    """The sums over the group of 1 / inclusion probability and of its square; 0 if not drawn."""


def most_slipped(items: Floats, expected: Floats, change: Floats, tail: float) -> float:
    """Bound what wrong labels hide. It is passed with probability under about `tail`.

    Each group of `items` has at most `expected` wrong labels on average, and each would `change` a
    total by so much. The limit is their mean and spread, with one more of the greatest change.

    >>> round(most_slipped(np.array([100.0, 1]), np.array([4.0, 0]), np.array([10.0, 500]), 0.025))
    579
    """
    expected = np.minimum(expected, items)
    spread = -ndtri(tail) * math.sqrt(expected @ change**2)
    return float(min(expected @ change + spread + change[items > 0].max(initial=0), items @ change))


def total_loss(groups: Groups, min_inclusion: float, tail: float, missed: float = 0.0) -> Sum:
    """Estimate the loss of all the items. Each limit is passed with probability about `tail`.

    Drawn items that lack a label count as lost for the upper limit, and as safe for the lower.
    The upper limit also allows for labels that miss the share `missed` of the loss.

    >>> items, drawn = np.array([9900.0, 100, 1]), np.array([0, 10_000.0, 0])
    >>> stake = np.array([10.0, 10, 50_000])
    >>> groups = Groups(items, stake, np.zeros(3), drawn > 0, drawn, 100 * drawn)
    >>> found = total_loss(groups, 0.01, 0.025)
    >>> found.estimate, found.lower, round(found.upper, -3)
    (0.0, 0.0, 54000.0)
    """
    at_stake: list[Any] = [each[groups.stake > 0] for each in groups]
    items, stake, loss, settled, weight, squares = at_stake
    found, unknown = float(items @ (loss * settled)), float(items @ (stake * ~settled))
    if not unknown:
        return Sum(found, found, found)
    if not settled.any():
        return Sum(None, 0.0, unknown)
    estimate = found + unknown * float(weight @ (loss * settled) / (weight @ (stake * settled)))
    # A sample can easily miss this many items altogether, so the largest so many are capped.
    order = np.argsort(-stake)
    beyond = np.cumsum(items[order]) > -math.log(tail) / min_inclusion
    if not beyond.any():
        return Sum(estimate, found, found + unknown)
    cap = stake[order][beyond.argmax()]
    capped, limits = np.minimum(stake, cap), []
    size = weight @ capped
    for side, otherwise in enumerate((0.0, 1.0)):
        share = np.where(settled, loss / stake, otherwise)
        mean = weight @ (capped * share) / size
        variance = squares @ (capped * (share - mean)) ** 2 / size**2
        limit = bounded_limits(mean, variance, cap / min_inclusion / size, tail)[side]
        limit = limit / (1 - missed * side)
        limits.append(float(limit * (items @ capped) + items @ ((stake - capped) * share)))
    lower, upper = (min(max(each, found), found + unknown) for each in limits)
    return Sum(min(max(estimate, lower), upper), lower, upper)
