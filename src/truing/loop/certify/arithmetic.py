"""The arithmetic of one attempt at certification. It reads no database and no clock."""

from __future__ import annotations

import numpy as np

from truing.inputs.scored import Scored
from truing.loop.certify.schedule import Period, surest_start
from truing.stats.arrays import Bools, Floats
from truing.stats.certify import Certification, certify


def choose_start_threshold(older: Scored, eligible: Bools | None, *, max_error: float) -> float:
    """Return the highest threshold that an attempt will test.

    `older` holds audits drawn before the attempt's own. The rest is as for `certify_attempt`.
    """
    return surest_start(_candidates(older, eligible), older.correct != 1, max_error)


def certify_attempt(
    audits: Scored,
    eligible: Bools | None,
    *,
    max_error: float,
    start_threshold: float,
    period: Period,
    scopes: int,
) -> Certification:
    """Find the most lenient threshold that one attempt's audits certify.

    Parameters
    ----------
    audits
        The attempt's audits. Those without a settled label count as errors. Their weights are
        the base audit rate over the inclusion probability, so none is above 1.
    eligible
        The audits that the policy's rule would let a threshold automate, or None for all.
    max_error
        The error rate that the labels must show, after any margin for shared mistakes.
    start_threshold
        What `choose_start_threshold` gave, or 1 if there were no older audits.
    period
        The period whose risk the attempt shares. It is not changed.
    scopes
        How many scopes the tolerance has. They share the risk too.

    Returns
    -------
    Certification
        It states the tolerance and the confidence level that were tested, which are stricter
        than the owner's.
    """
    return certify(
        np.minimum(_candidates(audits, eligible), start_threshold),
        audits.correct,
        max_error=max_error,
        weights=audits.weights,
        max_weight=None if audits.weights is None else 1.0,
        pending=~audits.labelled,
        confidence_level=1 - period.risk / scopes,
    )


def _candidates(scored: Scored, eligible: Bools | None) -> Floats:
    """Give the confidence of the items that a threshold could automate, and NaN for the rest."""
    if eligible is None:
        return scored.confidence
    return np.where(eligible, scored.confidence, np.nan)
