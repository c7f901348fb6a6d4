"""What a signal's value means, in a table's cell and in a call alike."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from truing.policy.given import one_value, read_number
from truing.policy.question import Question
from truing.policy.scores import Coded, Scores
from truing.policy.values import MISSING, name_key, parse_money, text_key, truth_value
from truing.stats.arrays import Floats, as_floats, complement

BUILT_IN = ("answer", "margin", "format", "length")
"""The signals that are worked out from the model's own output."""

_SMALLEST = 1e-12
"""A runner-up's probability counts as this at least, so that a margin is finite."""
# Only these words, since others that can mean yes or no are also countries and languages.
_PLAIN_TRUTHS = {"true": "1.0", "yes": "1.0", "false": "0.0", "no": "0.0"}
_CODE = re.compile(r"[A-Z]{2,5}")
_NUMBER_KEY = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?")


def written_number(text: str) -> float | None:
    """Read a number as people write it. A blank gives NaN, and any other text None.

    >>> [written_number(each) for each in (" 0,5", "97%", "$1,250.00", "N/A", "scan")]
    [0.5, 0.97, 1250.0, nan, None]
    """
    key = text_key(text)
    if not key or key in MISSING:
        return math.nan
    digits = key.removesuffix("%")
    try:
        number = float(digits)
    except ValueError:
        if (money := parse_money(digits)) is None:
            return None
        number = float(money.amount)
    if not math.isfinite(number):
        return math.nan
    return number if digits == key else round(number / 100, 15)


@lru_cache(maxsize=4096)
def _text_as_number(text: str) -> float:
    number = truth_value(text)
    read = written_number(text) if number is None else float(number)
    return math.nan if read is None else read


def _as_text(value: object) -> str:
    value = one_value(value, "A signal")
    if isinstance(value, np.float32 | np.float16) and np.isfinite(value):
        value = read_number(value, "A signal")
    return "" if value is None else str(value)


def as_number(value: object) -> float:
    """Give a value as a number, with 1 for true and 0 for false. Anything else gives NaN."""
    return _text_as_number(value if type(value) is str else _as_text(value))


def as_category(value: object) -> str:
    """Give the form in which a category's values are compared. It is empty for a blank.

    >>> as_category(" Scan"), as_category(7) == as_category("7.0"), as_category(None)
    ('scan', True, '')
    """
    return _text_as_category(value if type(value) is str else _as_text(value))


@lru_cache(maxsize=4096)
def _text_as_category(text: str) -> str:
    if (number := written_number(text)) is None:
        return _PLAIN_TRUTHS.get(key := text_key(text), key)
    return "" if math.isnan(number) else str(number + 0.0)


def category_keys(column: Coded) -> list[str]:
    """Give `as_category` of a column's names. Among codes in capitals, NA is one more code.

    >>> [category_keys(Coded(np.arange(2), ("NA", other))) for other in ("EU", "scan")]
    [['na', 'eu'], ['', 'scan']]
    """
    keys = [*map(as_category, column.names)]
    if "NA" in column.names:
        named = zip(column.names, keys, strict=True)
        coded = [bool(_CODE.fullmatch(name)) and key.isalpha() for name, key in named if key]
        if 2 * sum(coded) > len(coded):
            keys[[*column.names].index("NA")] = "na"
    return keys


def agreement(question: Question, value: object, answer: str) -> float:
    """Give 1 if a second opinion is the model's answer, 0 if it is another, and NaN if it is none.

    >>> intent = Question(kind="choice", labels=("lost_card", "refund", "other"))
    >>> [agreement(intent, each, "lost_card") for each in ("Lost card", "refund", True, "")]
    [1.0, 0.0, nan, nan]
    """
    key = _answer_key(question, value)
    if not key or (not question.has_label_list and _is_truth(value) and not _is_truth(answer)):
        return math.nan
    return float(key == _answer_key(question, answer))


def agreements(question: Question, column: Floats | Coded, answers: Coded) -> Floats:
    """Give `agreement` of every row's value."""
    places: dict[str, float] = {"": math.nan}

    def place(value: object) -> float:
        return places.setdefault(_answer_key(question, value), len(places))

    theirs = each_value(column, place)
    unread = np.isnan(theirs)
    if not question.has_label_list and isinstance(column, Coded):
        truths = each_value(column, _is_truth) == 1
        if truths.any():
            unread |= truths & (each_value(answers, _is_truth) != 1)
    return np.where(unread, np.nan, theirs == each_value(answers, place))


def _is_truth(value: object) -> bool:
    return text_key(value) in _PLAIN_TRUTHS


def _answer_key(question: Question, value: object) -> str:
    """Give one form for an answer's spellings. It is empty for a blank, or what is no label."""
    key = as_category(value)
    if not question.has_label_list:
        typed = question.has_format or question.structure
        return question.value_key(value) if typed and key and not _is_number(key) else key
    if key in ("0.0", "1.0") and _is_truth(value) and question.find_label(value) is None:
        return ""
    labels = _label_keys(question.labels)
    return labels.get(key) or ("" if _is_number(key) else labels.get(name_key(key), ""))


def _is_number(key: str) -> bool:
    return _NUMBER_KEY.fullmatch(key) is not None


@lru_cache(maxsize=64)
def _label_keys(labels: tuple[str, ...]) -> dict[str, str]:
    """Give each label's `as_category`, under that and under its `name_key`."""
    keys = [*map(as_category, labels)]
    loose = {name_key(key): key for key in keys if not _is_number(key)}
    return loose | {key: key for key in keys}


def each_value(column: Floats | Coded, read: Callable[[Any], float]) -> Floats:
    """Give `read` of every row's value, calling it once for each distinct one."""
    if isinstance(column, Coded):
        return np.array([*map(read, column.names), math.nan], np.float64).take(column.codes)
    values, codes = np.unique(column, return_inverse=True)
    return np.array([*map(read, values.tolist())], np.float64)[codes]


def numbers_in(column: Floats | Coded) -> Floats:
    """Give `as_number` of every row's value."""
    return each_value(column, as_number) if isinstance(column, Coded) else column


def built_in_value(
    name: str, question: Question, answer: str, confidence: float, vector: Floats | None
) -> object:
    """Work out a built-in signal for one item."""
    if name == "answer":
        return answer
    if name == "length":
        return len(answer)
    if name == "format":
        return question.is_well_formed(answer)
    if question.score_is_probability:
        return math.log(confidence / max(complement(confidence), _SMALLEST))
    if vector is None or len(vector) < 2:
        return None
    second, first = sorted(vector.tolist())[-2:]
    return math.log(max(first, _SMALLEST) / max(second, _SMALLEST))


def built_in_column(name: str, scores: Scores) -> Floats | Coded:
    """Work out a built-in signal for a table."""
    if name == "answer":
        return scores.predicted
    if name == "length":
        return each_value(scores.predicted, len)
    if name == "format":
        return each_value(scores.predicted, scores.question.is_well_formed)
    if scores.question.score_is_probability:
        first, second = scores.confidence, complement(scores.confidence)
    elif scores.probabilities is None or scores.probabilities.shape[1] < 2:
        return np.full(len(scores), np.nan)
    else:
        top = np.sort(scores.probabilities, axis=1)[:, -2:]
        second, first = (as_floats(each, "probabilities") for each in top.T)
    return np.asarray(np.log(np.maximum(first, _SMALLEST) / np.maximum(second, _SMALLEST)))
