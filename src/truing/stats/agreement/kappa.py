"""How far two reviewers agree beyond chance: Cohen's kappa."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
from scipy.special import betaincinv, ndtri

from truing.errors import InputError
from truing.result import Result
from truing.stats.agreement.codes import encode, require_few
from truing.stats.arrays import Floats, Ints, as_floats, refuse
from truing.stats.intervals import Rate, proportion

Weights = Literal["linear", "quadratic"]

_PHANTOM = 0.75
"""Between the whole disagreement that an exact limit adds and the half that a mid-p limit adds."""


@dataclass(frozen=True, kw_only=True)
class Agreement(Result):
    """Agreement beyond chance, from 1 (perfect) through 0 (chance), beside the raw agreement."""

    presenter = "truing.reports.reviewers:present_one"

    name: str
    estimate: float | None
    """None where the statistic is undefined; `reason` then says why."""
    lower: float | None = None
    upper: float | None = None
    """The limits allow for a kind of item that the sample missed, so they hold in small samples."""
    standard_error: float | None = None
    normal_lower: float | None = None
    normal_upper: float | None = None
    """The textbook limits that SAS and statsmodels print. They are too narrow in small samples."""
    agreement: float | None
    """The share of pairs of answers that are the same."""
    raw: Rate
    """That share with its interval."""
    near: Rate | None = None
    """The share of pairs that are at most `within` places apart, where that counts as right."""
    within: int = 0
    items: int
    reason: str | None = None
    """Why the estimate is undefined, or why it says little."""
    confidence_level: float = 0.95


def kappa_of_pairs(pairs: Iterable[Sequence[Any]], order: Sequence[Any] = ()) -> Agreement:
    """Give Cohen's kappa from rows of (first label, second label, count). A pair may recur.

    If the labels have an `order`, it is `ordered_kappa`.

    >>> kappa_of_pairs([("a", "a", 2), ("b", "b", 1), ("b", "a", 1)]).estimate
    0.5
    """
    rows = list(pairs)
    first, second, count = ([row[at] for row in rows] for at in range(3))
    counts = as_floats(count, "count")
    refuse(~(counts >= 0), counts, "count", "0 or more")
    if order:
        place = {label: at for at, label in enumerate(order)}
        left, right = (np.array([place.get(x, -1) for x in each], int) for each in (first, second))
        return ordered_kappa(left, right, len(order), counts)
    (left, right), _ = encode(first=first, second=second)
    return kappa_of_codes(left, right, counts)


def ordered_kappa(first: Ints, second: Ints, labels: int, counts: Floats | None) -> Agreement:
    """Give quadratically weighted kappa for places on a scale. Answers off it are left out."""
    first, second = (np.where(each < labels, each, -1) for each in (first, second))
    return kappa_of_codes(first, second, counts, "quadratic", np.arange(labels, dtype=np.float64))


def places_in_order(labels: Sequence[Any], order: Sequence[Any] | None) -> Floats:
    """Give each of `labels` its place on an ordered scale."""
    if order is None:
        if not all(isinstance(label, Real) for label in labels):
            raise InputError("These labels are not numbers, so give their order, lowest first.")
        return np.unique(labels, return_inverse=True)[1].astype(np.float64)
    place = {label: at for at, label in enumerate(order)}
    if unknown := [label for label in labels if label not in place]:
        raise InputError(f"The label {unknown[0]!r} is not in the order given. Add it.")
    return np.array([place[label] for label in labels], dtype=np.float64)


def kappa_of_codes(
    first: Ints,
    second: Ints,
    counts: Floats | None = None,
    weights: Weights | None = None,
    places: Floats | None = None,
    confidence_level: float = 0.95,
) -> Agreement:
    """Give kappa for labels numbered from 0, with -1 for no answer.

    The standard error is that of Fleiss, Cohen and Everitt (1969).
    """
    if weights not in (None, "linear", "quadratic"):
        raise InputError(f"weights is {weights!r}, but must be 'linear', 'quadratic' or None.")
    first, second, counts, labels = _cells(first, second, counts)
    items = round(counts.sum())
    raw = proportion(round(counts[first == second].sum()), items, confidence_level)
    shares = [np.bincount(side, counts, labels) / max(items, 1) for side in (first, second)]
    if places is None:
        gaps, by_first, by_second = first != second, 1 - shares[1], 1 - shares[0]
    else:
        require_few(labels)
        table = np.abs(places[:labels, None] - places[:labels]) ** (1 + (weights == "quadratic"))
        table /= table.max(initial=0) or 1
        gaps, by_first, by_second = table[first, second], table @ shares[1], table @ shares[0]
    observed, expected = counts @ gaps / max(items, 1), shares[0] @ by_first
    ratio = observed / expected if expected > 0 else 0.0
    influence = gaps - ratio * (by_first[first] + by_second[second] - expected)
    return beyond_chance(
        f"Cohen's kappa{f', {weights} weights' if weights else ''}",
        observed * items,
        expected * items,
        counts @ influence**2,
        raw,
        max((shares[0] + shares[1]) / 2, default=0),
    )


def _cells(first: Ints, second: Ints, counts: Floats | None) -> tuple[Ints, Ints, Floats, int]:
    """Count each pair of labels that occurs, and give the number of labels."""
    size = int(max(first.max(initial=0), second.max(initial=0))) + 2
    cell = (first.astype(np.intp, copy=False) + 1) * size + second + 1
    if size * size <= max(len(cell), 10_000):
        cells, total = np.arange(size * size), np.bincount(cell, counts, size * size)
    else:
        cells, which = np.unique(cell, return_inverse=True)
        total = np.bincount(which, counts)
    left, right = np.divmod(cells, size)
    kept = (left > 0) & (right > 0) & (total > 0)
    return left[kept] - 1, right[kept] - 1, total[kept].astype(np.float64), size - 1


def beyond_chance(
    name: str, observed: float, expected: float, variance: float, raw: Rate, commonest: float
) -> Agreement:
    """Give 1 - observed / expected disagreement, both summed over items, with its interval.

    An item disagrees by at most 1. `variance` is that of observed - ratio × expected, and
    `commonest` is the share of answers that the most used label has.
    """
    level = raw.confidence_level
    known: dict[str, Any] = {"name": name, "agreement": raw.estimate, "raw": raw}
    known |= {"items": raw.total, "confidence_level": level}
    if expected <= 1e-12:
        same = "Every answer is the same label, so chance alone would give perfect agreement."
        reason = same if raw.total else "No item has two answers to compare."
        return Agreement(estimate=None, reason=reason, **known)
    tail = (1 - level) / 2
    z, estimate, error = ndtri(1 - tail), 1 - observed / expected, variance**0.5 / expected
    # The lower limit adds a phantom disagreement, as an exact limit on a rate does. The upper
    # allows for a phantom agreement on a rare label, which adds 2 to the expected disagreement.
    share = (observed + _PHANTOM) / (raw.total + 1)
    trials = (raw.total + 1) ** 2 * share * (1 - share) / (variance + _PHANTOM * (1 - share) ** 2)
    most = betaincinv(trials * share, trials * (1 - share), 1 - tail) * raw.total / expected
    least = 1 - estimate - z * np.hypot(error, (1 - estimate) * 2 / (expected + 2))
    return Agreement(
        estimate=float(estimate),
        lower=float(min(estimate, max(-1, 1 - most))),
        upper=float(min(1, 1 - least)),
        standard_error=float(error),
        normal_lower=float(estimate - z * error),
        normal_upper=float(estimate + z * error),
        reason=(
            f"One label makes up {commonest:.0%} of the answers, so chance alone gives high "
            "agreement and a few disagreements decide this figure."
            if commonest >= 0.9
            else None
        ),
        **known,
    )
