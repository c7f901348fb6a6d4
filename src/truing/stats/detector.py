"""Noticing that a loss has risen above what is allowed, however often one looks.

This is a Shiryaev-Roberts e-detector. Each day stakes 1/365 on the claim that the rise starts
today, and each label multiplies every stake by a factor whose mean is at most 1 while the loss is
within its allowance. The stakes of a year add up to 1, so by Ville's inequality their value
reaches 1/δ in that year with probability at most δ. Silence does not certify anything.
"""

from dataclasses import dataclass

import numpy as np

from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.clusters import Cells

RISES = np.array([1.5, 2.0, 3.0, 5.0])
"""The multiples of the allowance that are bet on. The evidence is the mean over them."""
DAILY_STAKE = 1 / 365
WARNING = 1.0
AUDIT_RISK, OTHER_RISK = 0.045, 0.005
"""A false breach may come in 5% of years: so often from the audits, and from all other labels."""
BREACH = 1 / AUDIT_RISK

# Far beyond any alarm, and far from overflow however many errors follow.
_LOG_CEILING = 200.0


@dataclass(frozen=True)
class Scan:
    """The detector's path through some days."""

    evidence: Floats
    """The evidence just after each label."""
    stakes: Floats
    """The value of the stakes at the end of each day, with a column for each of `RISES`."""


def error_factors(
    wrong: Bools, weights: Floats, max_error: float, cluster: Ints | None = None
) -> Floats:
    """Give each label's factors for the claim that the weighted error rate is over `max_error`.

    The weights should average about 1. No label can lose more than half of a stake. The labels of
    one `cluster` make one bet together, at the last of them, and the others' factors are 1.
    """
    excess, heaviest = weights * (wrong - max_error), weights.max(initial=1.0)
    if cluster is not None:
        cells = Cells.of(cluster)
        last = np.zeros(len(cells.group), dtype=np.intp)
        np.maximum.at(last, cells.of_row, np.arange(len(wrong)))
        excess = np.bincount(last, cells.sums(excess), len(wrong))
        heaviest = cells.sums(weights).max(initial=1.0)
    bets = np.minimum((RISES - 1) / (1 - max_error), 0.5 / (max_error * heaviest))
    return np.asarray(1 + np.outer(excess, bets), dtype=np.float64)


def loss_factors(loss: Floats, allowed: Floats) -> Floats:
    """Give the factors for the claim that items lose more on average than each is `allowed`.

    Losses are 0 or more, and scaled so that a typical mistake costs about 1.
    """
    bets = np.minimum(RISES - 1, 0.5 / np.maximum(allowed, 1e-12)[:, None])
    factors: Floats = 1 + bets * (loss - allowed)[:, None]
    return factors


def scan(factors: Floats, day: Ints, days: int, stakes: Floats | None = None) -> Scan:
    """Follow the evidence through `days` days, from the `stakes` that the day before ended with.

    `day` numbers each label's day from 0, and labels come in the order in which they were drawn.

    >>> wrong = np.ones(10, dtype=bool)
    >>> path = scan(error_factors(wrong, np.ones(10), 0.02), np.zeros(10, dtype=int), 1)
    >>> int(np.argmax(path.evidence >= BREACH)) + 1
    7
    """
    # A stake placed at some point is worth the growth since then, so one running product serves
    # all of them. Logarithms keep that product in range.
    growth = np.zeros((len(factors) + 1, len(RISES)))
    np.cumsum(np.log(factors), axis=0, out=growth[1:])
    dawn = growth[np.searchsorted(day, np.arange(days + 1))]
    placed = np.log(DAILY_STAKE) - dawn[:-1]
    if stakes is not None:
        placed[0] = np.log(DAILY_STAKE + stakes)
    held = np.logaddexp.accumulate(placed, axis=0)
    return Scan(
        evidence=np.exp(np.minimum(growth[1:] + held[day], _LOG_CEILING)).mean(axis=1),
        stakes=np.exp(np.minimum(dawn[1:] + held, _LOG_CEILING)),
    )
