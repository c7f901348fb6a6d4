"""Agreement between reviewers whose answers are in arrays, with labels read as in a file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from truing.errors import InputError
from truing.inputs.labels import code_labels, on_a_scale
from truing.rates import RateLike, parse_rate
from truing.stats.agreement.codes import encode
from truing.stats.agreement.kappa import Agreement, Weights, kappa_of_codes, places_in_order
from truing.stats.agreement.panel import Level, Panel, scale_values


def kappa(
    first: Any,
    second: Any,
    *,
    weights: Weights | None = None,
    order: Sequence[Any] | None = None,
    confidence_level: RateLike = 0.95,
) -> Agreement:
    """Measure two reviewers' agreement on the same, independent items by Cohen's kappa.

    Parameters
    ----------
    first, second
        Each reviewer's answers, in the same order of items. An item that either left unanswered
        (None, NaN, blank or "NA") is left out. Case and spacing do not matter.
    weights
        With "linear" or "quadratic", a disagreement counts by how many places apart its labels are.
    order
        The labels from lowest to highest, for `weights`. Numbers need none.
    confidence_level
        How sure each interval is, such as 0.95 or "95%".

    Returns
    -------
    Agreement
        The estimate with its interval. Where it is undefined, `estimate` is None and `reason` says
        why.

    Raises
    ------
    InputError
        If the two differ in length, or `weights` need an `order` that is not given.

    Examples
    --------
    >>> kappa(["a", "a", "b", "b"], ["a", "a", "b", "a"]).estimate
    0.5
    >>> same = kappa(["ok"] * 4, ["ok"] * 4)
    >>> same.estimate, same.agreement
    (None, 1.0)
    """
    (left, right), labels = code_labels(first=first, second=second)
    if len(left) != len(right):
        raise InputError(f"first has {len(left):,} answers, but second has {len(right):,}.")
    places = None if weights is None else places_in_order(*on_a_scale(labels, order))
    level = parse_rate(confidence_level, "confidence_level")
    return kappa_of_codes(left, right, None, weights, places, level)


def alpha(
    item: Any,
    label: Any,
    *,
    level: Level = "nominal",
    order: list[Any] | None = None,
    confidence_level: RateLike = 0.95,
) -> Agreement:
    """Measure the agreement of any number of reviewers by Krippendorff's alpha.

    An item's answers must be by different reviewers. Items with a single answer are left out.

    Parameters
    ----------
    item, label
        For each answer, the item that it is about and the label that was given.
    level
        How labels differ: "nominal", "ordinal", "interval" or "ratio". The last two need numbers.
    order
        The labels from lowest to highest, for ordinal labels that are not numbers.
    confidence_level
        How sure each interval is, such as 0.95 or "95%".

    Returns
    -------
    Agreement
        The estimate with its interval. Where it is undefined, `estimate` is None and `reason` says
        why.

    Raises
    ------
    InputError
        If `item` and `label` differ in length, or the labels do not suit the `level`.

    Examples
    --------
    >>> round(alpha([1, 1, 2, 2, 3, 3], ["a", "a", "b", "b", "a", "b"]).estimate, 3)
    0.444
    """
    panel, labels = _as_panel(item, label, confidence_level)
    if level != "nominal":
        labels, order = on_a_scale(labels, order)
    return panel.alpha(level, scale_values(labels, level, order))


def fleiss_kappa(item: Any, label: Any, *, confidence_level: RateLike = 0.95) -> Agreement:
    """Measure the agreement of any number of reviewers by Fleiss' kappa.

    Each item weighs as much as its number of answers.

    Parameters
    ----------
    item, label
        For each answer, the item that it is about and the label that was given.
    confidence_level
        How sure each interval is, such as 0.95 or "95%".

    Returns
    -------
    Agreement
        The estimate with its interval. Where it is undefined, `estimate` is None and `reason` says
        why.

    Raises
    ------
    InputError
        If `item` and `label` differ in length.

    Examples
    --------
    >>> round(fleiss_kappa([1, 1, 2, 2, 3, 3], ["a", "a", "b", "b", "a", "b"]).estimate, 3)
    0.333
    """
    return _as_panel(item, label, confidence_level)[0].fleiss()


def _as_panel(item: Any, label: Any, confidence_level: RateLike) -> tuple[Panel, list[Any]]:
    ((items,), _), ((codes,), labels) = encode(item=item), code_labels(label=label)
    if len(items) != len(codes):
        raise InputError(f"label has {len(codes):,} values for {len(items):,} answers.")
    given = (items >= 0) & (codes >= 0)
    level = parse_rate(confidence_level, "confidence_level")
    return Panel(items[given], codes[given], len(labels), level), labels
