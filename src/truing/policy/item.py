"""Checking what a caller says of one item. Tables are checked as they are read."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from truing.errors import InputError, did_you_mean
from truing.policy.given import is_missing, one_value
from truing.policy.question import Question
from truing.policy.rules import Items
from truing.policy.values import without_zero_decimal
from truing.stats.arrays import ROUNDING, Floats, as_probabilities, complement

Vector = Mapping[Any, float] | Sequence[float]


def read_item(
    question: Question,
    probability: float | None,
    predicted: object,
    confidence: float | None,
    probabilities: Vector | None,
    amount: float | None,
) -> tuple[Items, str] | None:
    """Give what a rule needs, and the raw answer in the question's words; None for a refusal."""
    labels, vector = question.labels, None
    predicted = one_value(predicted, "predicted")
    text = "" if predicted is None else str(predicted).strip()
    code = question.find_label(text) if text else -1
    code = len(labels) if code is None else code
    sure = _probability(confidence, "confidence")
    if probabilities is not None:
        vector = _vector(probabilities, question)
        code = code if text else int(vector.argmax())
        if sure != sure and code < len(labels):
            sure = float(vector[code])
    if question.score_is_probability:
        score = _probability(probability, "probability") if vector is None else float(vector[1])
        if score != score and sure == sure:
            score = _probability_of_yes(question, text, code, sure)
        else:
            code = int(score >= 0.5)
        sure = question.confidence(score)
    elif probability is not None:
        raise InputError(
            f"probability is for yes/no questions, and this is a {question.kind}. "
            "Give predicted and confidence."
        )
    else:
        score = sure
    if score != score or code < 0:
        return None
    items = Items(score, sure, code, None, vector, _number(amount, "amount"), None)
    return items, labels[code] if code < len(labels) else text


def cohort_text(value: object) -> str:
    """Give a cohort's value as a table would hold it. Empty means that there is none."""
    if (value := one_value(value, "A cohort's value")) is None:
        return ""
    # A data frame makes floats of whole numbers that have a gap among them.
    whole = isinstance(value, float | np.floating)
    return without_zero_decimal(str(value)) if whole else str(value).strip()


def sum_slack(labels: int) -> float:
    """Give how far from 1 a vector may add up, if each entry was rounded to two decimals."""
    return min(0.02 + 0.005 * labels, 0.25)


def _number(value: Any, name: str) -> float:
    if value is None or (type(value) is not float and is_missing(value)):
        return math.nan
    try:
        # A float32 0.95 means 0.95, as it does in a file, and not 0.949999988.
        number = float(str(value) if isinstance(value, np.float32 | np.float16) else value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a number, not {type(value).__name__}.") from None
    if math.isinf(number):
        raise InputError(f"{name} is {number}, but must be finite.")
    return number


def _probability(value: Any, name: str) -> float:
    number = _number(value, name)
    if number < 0 or number > 1:
        if not -ROUNDING <= number <= 1 + ROUNDING:
            raise InputError(f"{name} is {number:g}, but must be from 0 to 1.")
        return float(number > 1)
    return number


def _probability_of_yes(question: Question, text: str, code: int, confidence: float) -> float:
    if code not in (0, 1):
        said = (
            f"predicted is {text!r}" if text else "A confidence does not say which answer it is in"
        )
        raise InputError(
            f"{said}. Give the probability of {question.labels[1]!r}, "
            f"or predict {question.labels[0]!r} or {question.labels[1]!r}."
        )
    if confidence < 0.5:
        raise InputError(
            f"confidence is {confidence:g}, so {text!r} is the less likely of two answers. "
            f"If that number is the probability of {question.labels[1]!r}, give it as probability."
        )
    return confidence if code else float(complement(confidence))


def _vector(stated: Vector, question: Question) -> Floats:
    labels = question.labels
    if not labels:
        raise InputError("probabilities are for a question with a list of labels; this has none.")
    if isinstance(stated, Mapping):
        values = [0.0] * len(labels)
        for label, value in stated.items():
            if (at := question.find_label(label)) is None:
                hint = did_you_mean(str(label), labels)
                raise InputError(f"probabilities names {label!r}, which is no label. {hint}")
            values[at] = _number(value, "A probability")
    else:
        values = [_number(value, "A probability") for value in stated]
    if len(values) != len(labels):
        raise InputError(f"probabilities has {len(values)} values for {len(labels)} labels.")
    vector = as_probabilities(values, "probabilities")
    # A choice may list only its likeliest labels, which overstates no confidence.
    excess = sum(values) - 1
    if (abs(excess) if question.score_is_probability else excess) > sum_slack(len(labels)):
        raise InputError(f"probabilities add up to {sum(values):g}, but must add up to 1.")
    return np.full(len(labels), math.nan) if np.isnan(vector).any() else vector
