"""How many items are really a yes: from scores alone, or corrected by a random audit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from truing.errors import InputError
from truing.rates import RateLike, parse_rate
from truing.result import Result
from truing.stats.arrays import Floats, as_floats, as_outcomes, as_probabilities, refuse
from truing.stats.clusters import as_clusters
from truing.stats.counting.design import Design, ItemBatch, PoolSurvey
from truing.stats.counting.sums import Adder, Clusters, Sums, Terms

_FLOOR = 0.7


@dataclass(frozen=True, kw_only=True)
class Count(Result):
    """A number of items, or a total of their amounts, with its lower and upper limits."""

    presenter = "truing.reports.count:present_one"

    estimate: float
    lower: float
    upper: float
    audited: bool
    """Whether labels corrected the count. If not, the limits are only the spread that chance
    would give if the scores were exactly right, and the truth may be far outside them."""
    items: int
    labels: int
    unresolved: int
    """Drawn items without a settled label. The interval holds however they turn out."""
    refusals: int
    confidence_level: float | None
    """None without labels, since nothing then says how often the limits hold."""


def count(
    probability: ArrayLike,
    labels: ArrayLike | None = None,
    inclusion: ArrayLike | None = None,
    *,
    amount: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    pending: ArrayLike | None = None,
    confidence_level: RateLike = 0.95,
) -> Count:
    """Estimate how many of these items are really a yes.

    With labels from a random draw, the interval holds even if the model is off (approximately:
    it is checked by simulation). Labels that plainly are not such a draw are refused. Without
    labels, the count is the sum of the probabilities, which had better be calibrated.

    Parameters
    ----------
    probability
        The probability of yes for every item in the pool; NaN for a refusal.
    labels
        1 or 0 for the items drawn, and NaN for the rest.
    inclusion
        Each item's chance of being drawn, as from `audit_probabilities`. Equal if not given.
    amount
        Total this amount over the true yeses, instead of counting them.
    cluster
        Items that share a value, such as a customer, may be related and drawn together.
    pending
        True for items that were drawn but have no settled label.
    confidence_level
        How sure each interval is, such as 0.95 or "95%".

    Returns
    -------
    Count
        The estimate and its limits, which are a two-sided interval only if there are labels.

    Raises
    ------
    InputError
        If the arrays differ in length, a value is out of range, or the labels plainly are not a
        random draw.

    Examples
    --------
    >>> round(count([0.1] * 1000).estimate)
    100
    >>> found = count([0.1] * 1000, [1, 0, 0, 0] * 50 + [np.nan] * 800)
    >>> round(found.estimate), found.lower < 250 < found.upper
    (250, True)
    """
    level = parse_rate(confidence_level, "confidence_level")
    items = _as_items(probability, labels, inclusion, pending)
    money = None if amount is None else as_amounts(amount, items.probability)
    batches = items.batches()
    design = None
    if len(items.drawn):
        survey = reduce(PoolSurvey.merge, (PoolSurvey.of(batch) for _, batch in batches))
        design = Design(survey, relative=inclusion is None)

    def terms(rows: slice, batch: ItemBatch) -> Terms:
        if design is not None:
            batch = batch.with_forecast(design.guess(batch.probability), batch.labels)
        return Terms(batch, design, None if money is None else money[rows])

    if design and money is None and items.weights is None:
        alike, times = design.condensed()
        sums = Terms(alike, design).sums(Adder.whole(len(alike), times))
    else:
        parts = (terms(rows, batch).sums(Adder.whole(len(batch))) for rows, batch in batches)
        sums = reduce(Sums.merge, parts)
    together = 1.0
    if cluster is not None:
        codes = as_clusters(cluster, len(items))
        members = Adder(codes, int(codes.max(initial=-1)) + 1)
        links = members.sum(terms(slice(None), items).links())
        clusters = Clusters.of(links, Adder.whole(members.groups))
        sums, together = clusters.widen(sums), clusters.drawn_together
    if design:
        design.check_scores(together)
    limits = sums.limits(level, audited=design is not None, whole=money is None)
    estimate, lower, upper = (float(each[0]) for each in limits)
    unresolved = int(np.isnan(items.labels).sum())
    return Count(
        estimate=estimate,
        lower=lower,
        upper=upper,
        audited=design is not None,
        items=len(items),
        labels=len(items.drawn) - unresolved,
        unresolved=unresolved,
        refusals=int(np.count_nonzero(np.isnan(items.probability))),
        confidence_level=None if design is None else level,
    )


def _as_items(
    probability: ArrayLike,
    labels: ArrayLike | None,
    inclusion: ArrayLike | None,
    pending: ArrayLike | None,
) -> ItemBatch:
    score = as_probabilities(probability, "probability")
    if labels is None:
        return ItemBatch(probability=score, drawn=np.zeros(0, np.intp), labels=np.zeros(0))
    outcome = as_outcomes(labels, "labels", like=score)
    drawn = ~np.isnan(outcome)
    if pending is not None:
        drawn |= as_outcomes(pending, "pending", like=score) == 1
    weights = None
    if inclusion is not None:
        chance = inclusion if np.ndim(inclusion) else np.full(len(score), inclusion)
        chance = as_probabilities(chance, "inclusion", like=score)
        reason = "above 0: labels say nothing of an item that could not be drawn. Leave it out"
        refuse(chance < 1e-12, chance, "inclusion", reason)
        refuse(drawn & np.isnan(chance), chance, "inclusion", "given for every drawn item")
        weights = 1 / chance
    rows = np.flatnonzero(drawn)
    return ItemBatch(probability=score, drawn=rows, labels=outcome[rows], weights=weights)


def as_amounts(amount: ArrayLike, like: Floats) -> Floats:
    """Give amounts whose cubes can be summed without overflow."""
    money = as_floats(amount, "amount", like=like)
    refuse(~(np.abs(money) < 1e30), money, "amount", "a number under 1e30")
    return money


def audit_probabilities(
    probability: ArrayLike, *, budget: float, amount: ArrayLike | None = None
) -> Floats:
    """Give each item's chance of being drawn, so that `budget` labels count as closely as they can.

    Doubtful items and the rarer answer get more, as do large amounts if money is to be totalled.
    No item gets much less than the average, so the audit still catches a model that is
    confidently wrong. Draw each item independently, and pass the chances to `count`.

    Parameters
    ----------
    probability
        The probability of yes for every item; NaN for a refusal.
    budget
        How many labels to draw, on average.
    amount
        Each item's amount, if money is to be totalled.

    Returns
    -------
    numpy.ndarray
        One chance for each item. They add up to `budget`, or are all 1 if it covers every item.

    Raises
    ------
    InputError
        If `budget` is not positive, or a probability is out of range.

    Examples
    --------
    >>> audit_probabilities([0.0, 0.0, 0.0, 0.5], budget=1).round(3).tolist()
    [0.181, 0.181, 0.181, 0.458]
    """
    score = np.nan_to_num(as_probabilities(probability, "probability"), nan=0.5)
    if not budget > 0:
        raise InputError(f"budget is {budget}, but must be a positive number of labels.")
    if budget >= len(score):
        return np.ones(len(score))
    doubt, rate = np.sqrt(score * (1 - score)), np.clip(score.mean(), 1e-6, 1 - 1e-6)
    share = _FLOOR + (1 - _FLOOR) * (doubt / doubt.mean() if doubt.any() else 1)
    # Each limit widens by the weight of one confident item, so the rarer side is drawn more often.
    share = np.maximum(
        share, _FLOOR * np.maximum(score / rate**0.5, (1 - score) / (1 - rate) ** 0.5)
    )
    if amount is not None and (size := np.abs(as_amounts(amount, score))).any():
        share *= np.maximum(size / size.mean(), 0.5)
    chances: Floats = share * (budget / share.sum())
    while chances.max() > 1:  # what the certain items cannot use is shared among the others
        certain = chances >= 1
        scale = (budget - certain.sum()) / share.sum(where=~certain)
        chances = np.where(certain, 1, share * scale)
    return chances
