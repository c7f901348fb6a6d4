"""Certifying the cut at which to flag, for a floor on recall or a ceiling on false alarms.

Either is an error rate among the items with one truth. It can only rise as the cut moves one way,
so all cuts are tested at the whole risk. With unrelated labels of equal weight, the cut is an order
statistic and the guarantee is exact (Wilks's tolerance limit).
"""

from __future__ import annotations

from bisect import bisect_left
from typing import Literal

import numpy as np

from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.certify import Certification, Shortfall
from truing.stats.clusters import related
from truing.stats.intervals import Tally, heaviest
from truing.stats.planning import labels_needed

Measure = Literal["recall", "false_alarms"]


def counted(measure: Measure, truth: Floats) -> Bools:
    """Mark the items that a measure is a share of. `truth` is 1 for the flagged answer."""
    return np.asarray(truth == (measure == "recall"))


def would_err(measure: Measure, chance: Floats, at: float | None) -> Bools:
    """Mark the items on the side of a cut where the `counted` ones are errors."""
    at = np.inf if at is None else at
    return chance < at if measure == "recall" else chance >= at


def share_not_repeated(
    measure: Measure,
    chance: Floats,
    truth: Floats,
    weights: Floats,
    by_people: Bools,
    shared: float,
) -> float:
    """Give the share of the `counted` labels that is real, if people repeat the model's mistakes.

    A false alarm that a person repeats looks like a catch, and a few of many can outnumber a rare
    answer. Each that was noticed stands for ``shared / (1 - shared)`` that were not. Those are
    taken from people's catches, down to the score at which the most are left.

    >>> chance, truth = np.repeat([0.9, 0.6], [40, 60]), np.repeat([1.0, 0, 1, 0], [32, 8, 8, 52])
    >>> share_not_repeated("recall", chance, truth, np.ones(100), truth >= 0, 0.2)
    0.75
    """
    own, sure = counted(measure, truth), chance if measure == "recall" else 1 - chance
    if not shared or not own.any():
        return 1.0
    said = (sure >= 0.5) & ~np.isnan(truth)
    confirmed = (weights * (own & by_people))[said]
    hidden = (weights * ~own)[said] * shared / (1 - shared)
    _, place = np.unique(-sure[said], return_inverse=True)
    real = np.bincount(place, confirmed - hidden).cumsum().max(initial=0)
    return float(1 - (confirmed.sum() - real) / weights[own].sum())


def cautious_cut(measure: Measure, chance: Floats, truth: Floats) -> float | None:
    """Give the best cut at which none of these labels is an error. It is not certified."""
    own = chance[counted(measure, truth) & ~np.isnan(chance)]
    if measure == "recall":
        return float(own.min())
    return _next_above(own.max(), chance[~np.isnan(truth)])


def _next_above(score: float, among: Floats) -> float | None:
    higher = among[among > score]
    return float(higher.min()) if len(higher) else None


def certify_cut(
    measure: Measure,
    chance: Floats,
    truth: Floats,
    drawn: Bools,
    *,
    max_error: float,
    confidence_level: float,
    weights: Floats | None = None,
    max_weight: float | None = None,
    traffic: Floats | None = None,
    cluster: Ints | None = None,
) -> Certification:
    """Find the best cut whose share of misses, or of false alarms, is shown within `max_error`.

    `chance` is the probability of the flagged answer, with NaN for an item that is left out. A
    `drawn` item without a `truth` counts wherever it would be an error, and nowhere else. The
    result's `labels` are the `counted` ones.

    >>> chance, ones = np.arange(100) / 100, np.ones(100)
    >>> found = certify_cut("recall", chance, ones, ones > 0, max_error=0.1, confidence_level=0.95)
    >>> found.threshold
    0.04
    """
    risk, most = 1 - confidence_level, heaviest(weights, max_weight)
    drawn = drawn & ~np.isnan(chance)
    if weights is not None:
        drawn &= weights > 0
    rows = drawn & (counted(measure, truth) | np.isnan(truth))
    # Errors are the rows whose key is under the cut's.
    key, known = chance[rows] if measure == "recall" else -chance[rows], ~np.isnan(truth[rows])
    weight, codes = None if weights is None else weights[rows], related(cluster, rows)
    labels = int(known.sum())

    def tally(cut: float) -> Tally:
        wrong = key < cut
        if weight is None and codes is None:
            return Tally.of_counts(np.count_nonzero(wrong), np.count_nonzero(wrong | known))
        own = wrong | known
        parts = wrong[own], None if weight is None else weight[own], related(codes, own)
        return Tally.by_group(np.zeros(own.sum(), dtype=np.intp), 1, *parts).at(0)

    cuts = np.unique(key)
    passed = bisect_left(
        cuts, True, key=lambda cut: not tally(cut).p_value(max_error, most) <= risk
    )
    threshold = error = shortfall = None
    if passed:
        cut = float(cuts[passed - 1])
        threshold = cut if measure == "recall" else _next_above(-cut, chance[drawn])
        error = tally(cut).rate(most, confidence_level)
    if threshold is None:
        error, shortfall = None, _shortfall(tally(-np.inf), most, max_error, risk, bool(passed))
    groups = related(codes, known)
    return Certification(
        threshold=threshold,
        automation_rate=0.0
        if threshold is None
        else float(np.average(chance < threshold, weights=traffic)),
        max_error=max_error,
        confidence_level=confidence_level,
        labels=labels,
        items=len(chance),
        clusters=None if groups is None else int(groups.max()) + 1,
        error=error,
        exact=codes is None and (weight is None or bool((weight == most).all())),
        shortfall=shortfall,
    )


def _shortfall(
    faultless: Tally, most: float, max_error: float, risk: float, tied: bool
) -> Shortfall:
    """Say why no cut passed. The labels to add depend on no score, so adding them costs no risk."""
    if tied or not max_error:
        return Shortfall(reason="too_many_errors", fewest_labels=0)
    fewest, labels = labels_needed(max_error, risk), int(faultless.misses)
    if not labels:
        return Shortfall(reason="too_few_labels", fewest_labels=fewest, more_labels=fewest)

    def passes(more: int) -> bool:
        grown = Tally(*np.multiply(faultless, 1 + more / labels))._replace(
            largest=faultless.largest
        )
        return bool(grown.p_value(max_error, most) <= risk)

    more = bisect_left(range(10**12), True, key=passes)
    if labels + more <= fewest:
        return Shortfall(reason="too_few_labels", fewest_labels=fewest, more_labels=more)
    return Shortfall(
        reason="too_few_clusters" if faultless.largest else "uneven_weights",
        fewest_labels=fewest,
        more_labels=more,
    )
