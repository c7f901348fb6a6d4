"""When two reviewers' answers are the same label, for arrays and files alike."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from truing.policy.values import MISSING, plain_key, truth_value
from truing.stats.agreement.codes import encode
from truing.stats.arrays import Ints


def rating_key(label: object) -> str:
    """Give the form in which answers are compared. A comma that may mark thousands is kept.

    >>> [rating_key(label) for label in (" High", "3.0", "2,50", "1,250")]
    ['high', '3', '2.5', '1,250']
    """
    key = plain_key(label)
    if re.fullmatch(r"-?\d+(\.|,(?!\d{3}$))\d+", key):
        return key.replace(",", ".").rstrip("0").removesuffix(".")
    return key


def merge_spellings(names: Sequence[Any]) -> tuple[Ints, list[Any]]:
    """Give each name's label, or -1 if it is no answer, and the labels as they are first spelt.

    The first array ends with a further -1, so that it keeps a missing answer's code.

    >>> merge_spellings(["Yes", "TRUE", "n/a", "no"])
    (array([ 1,  1, -1,  0, -1]), ['no', 'Yes'])
    """
    keys = ["" if (key := rating_key(name)) in MISSING else key for name in names]
    if all(truth_value(key) is not None for key in keys if key):
        keys = [key and str(truth_value(key)) for key in keys]
    spellings = dict(zip(reversed(keys), reversed(names), strict=True))
    place = {key: at for at, key in enumerate(sorted(spellings.keys() - {""}))}
    return np.array([place.get(key, -1) for key in (*keys, "")]), [spellings[key] for key in place]


def code_labels(**columns: Any) -> tuple[list[Ints], list[Any]]:
    """Give each column of answers as positions in one list of labels, and that list."""
    codes, names = encode(**columns)
    if not (names and isinstance(names[-1], str)):  # Text sorts last. A number has one spelling.
        return codes, names
    places, labels = merge_spellings(names)
    return [places[each] for each in codes], labels


def on_a_scale(
    labels: Sequence[Any], order: Sequence[Any] | None
) -> tuple[list[Any], list[Any] | None]:
    """Give labels and their `order` in one spelling. Without an order, "3" is the number 3."""
    if order is None:
        return [
            _number(rating_key(each)) if isinstance(each, str) else each for each in labels
        ], None
    places, merged = merge_spellings([*labels, *order])
    spelt = [merged[at] if at >= 0 else None for at in places[:-1]]
    return spelt[: len(labels)], spelt[len(labels) :]


def _number(label: str) -> float | str:
    try:
        number = float(label)
    except ValueError:
        return label
    return number if math.isfinite(number) else label
