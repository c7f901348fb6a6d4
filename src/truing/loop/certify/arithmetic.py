"""The arithmetic of one attempt at certification. It reads no database and no clock."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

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
    risk_share: float,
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
    risk_share
        The scope's share of that risk.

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
        cluster=audits.cluster,
        confidence_level=1 - period.risk * risk_share,
    )


def share_risk(held: Mapping[str, float], scopes: Iterable[str]) -> dict[str, float]:
    """Add to the shares of risk `held` by a cohort's values one for each new value.

    The first values share four fifths. Some is always left, however many more appear.

    >>> share_risk({}, ["north", "south"])
    {'north': 0.4, 'south': 0.4}
    >>> round(share_risk({"north": 0.4, "south": 0.4}, ["north", "west"])["west"], 3)
    0.067
    """
    new = [name for name in scopes if name not in held]
    each = (1 - sum(held.values())) / (len(held) + len(new)) if held else 0.8 / len(new)
    return {**held, **dict.fromkeys(new, each)}


def _candidates(scored: Scored, eligible: Bools | None) -> Floats:
    """Give the score of the items that a threshold could automate, and NaN for the rest."""
    if eligible is None:
        return scored.ranking
    return np.where(eligible, scored.ranking, np.nan)
