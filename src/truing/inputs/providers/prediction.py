"""The one form that every provider's answer takes, and the steps that its readers share."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from truing.errors import InputError
from truing.inputs.providers.region import Region
from truing.policy.item import sum_slack
from truing.policy.question import Question
from truing.policy.tags import Tags
from truing.policy.values import truth_value

T = TypeVar("T")


class Prediction(msgspec.Struct, frozen=True, kw_only=True):
    """A model's answer to one question, or the reason that it gave none.

    Attributes
    ----------
    model
        The most exact version that the response reveals.
    alias
        A name that the provider may point at another model. It equals `model` when that is all that
        the provider reveals, so that a change of model would go unseen.
    wording
        What the model was asked, where the request or response shows it.
    probability
        The probability of yes, for a yes/no question.
    predicted, confidence
        The model's answer and its confidence in it, for a choice or a field. Tags, a record or rows
        are JSON text.
    probabilities
        The probability of each label, where the provider gives them.
    refusal
        Why there is no answer, or None if there is one. It quotes nothing that the model wrote.
    region
        Where an extracted value stands in its document.
    """

    model: str = ""
    alias: str | None = None
    wording: str | None = None
    probability: float | None = None
    predicted: str | None = None
    confidence: float | None = None
    probabilities: dict[str, float] | None = None
    refusal: str | None = None
    region: Region | None = None


class Asked(msgspec.Struct, frozen=True):
    """Which answer is wanted from a response, and what the caller knows of the call."""

    question: Question
    key: str | int
    request: Mapping[str, Any]
    model: str
    confidence_key: str | None = None
    wording: str = ""


def convert(value: Any, kind: type[T], what: str) -> T:
    """Check part of a payload against the shape that its provider documents."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise InputError(
            f"Cannot read {what}: {error}. Pass it unchanged, as the SDK's object or as its JSON."
        ) from None


_PINNED = re.compile(r"20\d\d-?\d\d-?\d\d|\d+\.\d+\.\d+")


def versioned(prediction: Prediction, answered: str, asked: Asked) -> Prediction:
    """Name the model. A name with neither a date nor a full version number is an alias."""
    model = answered or asked.model
    if not model:
        raise InputError(
            "This response does not name its model, and evidence belongs to one model version. "
            "Pass the request too, or the model's name."
        )
    alias = model if not _PINNED.search(model) else None
    if alias is None and asked.model not in ("", model):
        alias = asked.model
    return msgspec.structs.replace(prediction, model=model, alias=alias)


def refused(reason: str, code: object = None) -> Prediction:
    """Say why the model gave no usable answer.

    The reason is stored and cannot be erased, so it must be fixed words that quote nothing from the
    response. A provider's `code`, such as ``content_filter``, is added only if it is one word.
    """
    is_code = isinstance(code, str) and re.fullmatch(r"[A-Za-z_]{1,40}", code)
    return Prediction(refusal=f"{reason}: {code}" if is_code else reason)


def usable(probability: float | None) -> bool:
    """Say whether a number is a probability. No SDK checks that for us."""
    return probability is not None and 0 <= probability <= 1


def side_of(question: Question, word: str) -> bool | None:
    """Say whether a word is a yes/no question's yes or its no, or None if it is neither."""
    if not question.labels:
        return truth_value(word)
    return None if (position := question.find_label(word)) is None else position == 1


def label_text(value: Any) -> str:
    """Write an option as a label: ``true`` for the boolean, ``1`` for the class 1.0."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def from_tag_shares(tags: Tags, shares: Mapping[str, float]) -> Prediction:
    """Answer with the tags that are at least as likely as not, as surely as the weakest verdict."""
    if not all(map(usable, shares.values())):
        return refused("a probability outside 0 to 1")
    try:
        predicted, confidence = tags.weakest(shares)
    except InputError:
        return refused("probabilities that are not one for each tag")
    return Prediction(predicted=predicted, confidence=confidence)


def from_distribution(
    question: Question, options: list[tuple[Any, float | None]], chosen: Any = None
) -> Prediction:
    """Answer with the likeliest option. The provider's `chosen` one only breaks a tie."""
    stated = {label_text(option): share for option, share in options}
    shares = {label: share for label, share in stated.items() if share is not None}
    if len(stated) < len(options):
        raise InputError(
            f'Two options of {question.name!r} read alike, such as true and "true", so their '
            "probabilities cannot be told apart. Give each option its own name."
        )
    if len(shares) < len(options) or not any(shares.values()):
        return refused("no probabilities")
    if not all(map(usable, shares.values())):
        return refused("a probability outside 0 to 1")
    if sum(shares.values()) > 1 + sum_slack(len(shares)):
        return refused("probabilities that add up to more than 1")
    if question.score_is_probability:
        by_side = {side_of(question, label): share for label, share in shares.items()}
        if len(shares) != 2 or by_side.keys() != {False, True}:
            raise InputError(
                f"{question.name!r} is a yes/no question, but the model chose among "
                f"{', '.join(map(repr, list(shares)[:5]))}. Make it a choice, or set its labels "
                "to the model's words for no and yes."
            )
        return Prediction(probability=by_side[True])
    best, preferred = max(shares, key=shares.__getitem__), label_text(chosen)
    # Providers round to 0.01 and then add binary noise, which must settle no tie or threshold.
    confidence = round(shares[best], 15)
    if round(shares.get(preferred, -1), 15) == confidence:
        best = preferred
    shares[best] = confidence
    vector = shares if question.has_probability_vector else None
    return Prediction(predicted=best, confidence=confidence, probabilities=vector)
