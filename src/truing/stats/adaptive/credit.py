"""An exact test that a rate is below a tolerance, for a sample whose size is chosen as it goes.

A threshold's *credit* is the chance that it would end up passing if its error rate were exactly
the tolerance. It opens at the risk, 5%. Each round trades it for a new credit of the same
expected value, so whatever is decided between rounds, a threshold that is over the tolerance
passes with at most the opening chance. This is the conditional error principle of adaptive trials.
"""

from collections.abc import Iterable

import numpy as np
from scipy.special import bdtr, ndtri

from truing.stats.arrays import Bools, Floats, Ints


def trade(credit: Floats, labels: Ints, errors: Ints, later: Ints, max_error: float) -> Floats:
    """Give the credit after a round that found `errors` among `labels`.

    The credit is staked on the most powerful binomial test of this round together with `later`
    labels still to come. With none to come it becomes 1, 0, or on the test's edge a fraction.
    """
    live = (labels > 0) & (credit > 0) & (credit < 1)
    allowed, part = _allowance(credit[live], (labels + later)[live], max_error)
    spare, after = allowed - errors[live], credit.copy()
    within, one_over = (_at_most(spare + extra, later[live], max_error) for extra in (0, 1))
    after[live] = within + part * (one_over - within)
    return after


def _at_most(errors: Ints, labels: Ints, rate: float) -> Floats:
    return np.where(errors < 0, 0.0, bdtr(np.clip(errors, 0, labels), labels, rate))


def _allowance(credit: Floats, labels: Ints, rate: float) -> tuple[Ints, Floats]:
    """Give the whole errors that a credit pays for, and the part of one more."""
    z, mean = ndtri(credit), labels * rate
    guess = mean + z * np.sqrt(mean * (1 - rate)) + (z * z - 1) * (1 - 2 * rate) / 6 - 0.5
    allowed = np.clip(np.floor(guess), -1, labels - 1).astype(np.int64)
    low, high, wrong = np.empty_like(z), np.empty_like(z), np.arange(len(z))
    while len(wrong):  # the normal approximation is seldom out, and then by a step or two
        low[wrong] = _at_most(allowed[wrong], labels[wrong], rate)
        high[wrong] = _at_most(allowed[wrong] + 1, labels[wrong], rate)
        step = (credit >= high).astype(np.int64) - (credit < low)
        allowed += step
        wrong = np.flatnonzero(step)
    return allowed, (credit - low) / (high - low)


def earliness(rounds: Iterable[Bools], tie: float) -> float:
    """Give the chance that errors would come later in their rounds than they did, by luck alone.

    Rounds are drawn in random order, and `tie` is a uniform number that splits equal orders, so
    this is uniform whatever the counts of errors are. A threshold passes when its credit reaches
    it, which puts the fraction of an error that a whole-number test would waste to use.

    >>> earliness([np.array([False, False, False, True])], tie=1.0)
    0.25
    """
    later, equal = 0.0, 1.0
    for wrong in rounds:
        left, at = int(wrong.sum()), 0
        for place in np.flatnonzero(wrong)[:20].tolist():  # twenty settle it to many digits
            not_yet = np.cumprod(np.append(1.0, 1 - left / (len(wrong) - np.arange(at, place + 1))))
            later += equal * not_yet[-1]
            equal *= not_yet[-2] - not_yet[-1]
            left, at = left - 1, place + 1
    return float(min(later + equal * tie, 1.0))
