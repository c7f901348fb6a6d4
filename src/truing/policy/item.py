"""Checking what a caller says of one item. Tables are checked as they are read."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from truing.errors import InputError, did_you_mean
from truing.policy.given import is_collection, json_text, one_value, read_number
from truing.policy.question import Question
from truing.policy.rules import Items
from truing.policy.structures import Structure, UnlistedPart, decode
from truing.policy.tags import Tags
from truing.policy.values import name_key, text_key
from truing.stats.arrays import ROUNDING, Floats, as_probabilities, complement

Vector = Mapping[Any, float] | Sequence[float]

NO_SCORE = "the answer or its score is missing"
NOT_A_LABEL = "the answer is not one of the labels"
WRONG_FORM = "the answer is not the tags, record or rows that the question takes"


class CheckedScores(msgspec.Struct):
    """A model's usable answer for one item."""

    items: Items
    """What a rule sees of it."""
    predicted: str
    """The raw answer, spelt as the question spells it."""


def read_item(
    question: Question,
    probability: float | None,
    predicted: object,
    confidence: Any,
    probabilities: Vector | None,
    amount: float | None,
) -> CheckedScores | str:
    """Check one item's scores, given an amount from `read_amount`. For a refusal, give why."""
    labels, vector = question.labels, None
    if question.structure and probability is None:
        return _read_structured(question.structure, predicted, confidence, probabilities, amount)
    if question.is_mixed:
        predicted = json_text(predicted) if is_collection(predicted) else predicted
        confidence = weakest_confidence(confidence, str(predicted))
    predicted = one_value(predicted, "predicted")
    text = "" if predicted is None else str(predicted).strip()
    code = question.find_label(text) if text else -1
    code = len(labels) if code is None else code
    confidence = _probability(confidence, "confidence")
    if probabilities is not None:
        vector = _vector(probabilities, question, stands_alone=math.isnan(confidence))
        code = code if text else int(vector.argmax())
        if question.within and not adds_up(vector.sum(), len(labels)):
            vector = None
        elif (question.within or math.isnan(confidence)) and code < len(labels):
            confidence = float(
                question.chance_right(vector, code) if question.within else vector[code]
            )
    if question.score_is_probability:
        score = _probability(probability, "probability") if vector is None else float(vector[1])
        if math.isnan(score) and not math.isnan(confidence):
            score = _probability_of_yes(question, text, code, confidence)
        else:
            code = int(score >= 0.5)
        confidence = question.confidence(score)
    elif probability is not None:
        raise InputError(
            f"probability is for yes/no questions, and this is a {question.kind}. "
            "Give predicted and confidence."
        )
    else:
        score = confidence
    if math.isnan(score) or code < 0:
        return NO_SCORE
    if is_no_label(question, code):
        return NOT_A_LABEL
    items = Items(
        score, confidence, code, None, vector, math.nan if amount is None else amount, None
    )
    return CheckedScores(items, labels[code] if labels else text)


def _read_structured(
    structure: Structure, predicted: Any, confidence: Any, shares: Any, amount: float | None
) -> CheckedScores | str:
    if not is_collection(predicted):
        predicted = one_value(predicted, "predicted")
        predicted = None if predicted is None or not str(predicted).strip() else predicted
    try:
        text = None if predicted is None else structure.stored(predicted)
    except InputError as error:
        is_unscored = math.isnan(weakest_confidence(confidence)) and shares is None
        return NO_SCORE if is_unscored else wrong_form(error)
    score = weakest_confidence(confidence, text)
    if shares is not None:
        if not (isinstance(structure, Tags) and isinstance(shares, Mapping)):
            raise InputError("Here probabilities can only map each tag to its probability.")
        shares = {str(tag): _probability(each, "A probability") for tag, each in shares.items()}
        if not any(map(math.isnan, shares.values())):
            try:
                text, least = structure.weakest(shares, text)
            except InputError as error:
                raise InputError(f"probabilities must cover every tag, but {error}.") from None
            score = least if math.isnan(score) else score
    if text is None or math.isnan(score):
        return NO_SCORE
    items = Items(score, score, 0, None, None, math.nan if amount is None else amount, None)
    return CheckedScores(items, text)


def wrong_form(error: InputError) -> str:
    """Word the refusal of a value that does not fit. It cannot be erased, so it quotes nothing."""
    return f"{WRONG_FORM}: {error.clause if isinstance(error, UnlistedPart) else error}"


def weakest_confidence(confidence: Any, answer: str | None = None) -> float:
    """Give a confidence, or the least of one for each part of the `answer`. NaN if any is missing.

    A member without a value needs none, since a table gives every line the members of any line.
    """
    if not is_collection(confidence):
        return _probability(confidence, "confidence")
    listed = confidence
    if isinstance(confidence, Mapping):
        listed = [each for each in confidence.values() if each is not None]
    parts = [*map(weakest_confidence, listed)]
    if any(map(math.isnan, parts)) or not covers_parts(confidence, answer):
        return math.nan
    return min(parts, default=math.nan)


def covers_parts(confidence: Any, answer: str | None) -> bool:
    """Say whether there is one confidence for a whole answer, or else one for each of its parts."""
    try:
        return not answer or _covers(confidence, decode(answer))
    except InputError:  # It has no parts.
        return True


def _covers(confidence: Any, value: Any) -> bool:
    if not (is_collection(confidence) and isinstance(value, list | dict)):
        return True
    parts = _part_names(value) if isinstance(value, dict) else value
    if isinstance(confidence, Mapping):
        stated = _part_names(dict(confidence))
        names = _part_names(value)
        # Keys that name no part, such as the numbers of lines, are only counted.
        return names <= stated if names & stated else len(stated) >= len(parts)
    if isinstance(value, list) and len(confidence) == len(value):
        return all(map(_covers, confidence, value))
    return len(confidence) >= len(parts)


def _part_names(value: Any) -> set[str]:
    """Give the tags, or the members that have a value in any line."""
    if isinstance(value, list):
        return {name for part in value for name in _part_names(part)}
    names = [value]
    if isinstance(value, dict):
        names = [name for name, each in value.items() if each is not None and str(each)]
    return {name_key(text_key(name)) for name in names}


def is_no_label(question: Question, code: Any) -> Any:
    """Say whether an answer's code, or each of an array of codes, lies beyond the labels.

    Such an answer is a refusal: nobody can act on it, and it is text that could not be erased.
    """
    return bool(question.labels) and code >= len(question.labels)


def sum_slack(labels: int) -> float:
    """Give how far from 1 a vector may add up, if each entry was rounded to two decimals."""
    return min(0.02 + 0.005 * labels, 0.25)


def adds_up(total: Any, labels: int) -> Any:
    """Say whether the sum of a vector, or each of an array of sums, is 1 but for rounding."""
    return abs(total - 1) <= sum_slack(labels)


def _probability(value: Any, name: str) -> float:
    number = read_number(value, name)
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


def _vector(stated: Vector, question: Question, *, stands_alone: bool) -> Floats:
    """Check the labels' probabilities. They stand alone if no confidence is stated beside them."""
    labels = question.labels
    if not labels:
        raise InputError("probabilities are for a question with a list of labels; this has none.")
    if isinstance(stated, Mapping):
        values = [0.0] * len(labels)
        for label, value in stated.items():
            if (at := question.find_label(label)) is None:
                hint = did_you_mean(str(label), labels)
                raise InputError(f"probabilities names {label!r}, which is no label. {hint}")
            values[at] = read_number(value, "A probability")
    else:
        values = [read_number(value, "A probability") for value in stated]
    if len(values) != len(labels):
        raise InputError(f"probabilities has {len(values)} values for {len(labels)} labels.")
    vector = as_probabilities(values, "probabilities")
    total = sum(values)
    if math.isnan(total):
        if question.score_is_probability or np.isnan(vector).all():
            return vector
        vector = np.nan_to_num(vector)  # a gap among the others is 0, as it is in a table
        total = float(vector.sum())
    # Beside a stated confidence, a choice may list only its likeliest labels.
    is_partial = total < 1 and question.has_probability_vector and not stands_alone
    if not (is_partial or adds_up(total, len(labels))):
        remedy = " To list only the likeliest labels, give the confidence too."
        raise InputError(
            f"probabilities add up to {total:g}, but must add up to 1."
            + (remedy if total < 1 and question.has_probability_vector else "")
        )
    return vector
