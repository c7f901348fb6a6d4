"""What the document services share: finding a field by name, and choosing among its readings."""

import re

from truing.errors import InputError
from truing.inputs.providers.prediction import Prediction, Region, refused, usable
from truing.policy.question import NOT_PRESENT, Question


def same_name(first: str | None, second: str | int) -> bool:
    """Compare field names, so that ``invoice_id`` finds ``InvoiceId`` and ``Invoice ID:``."""
    return first is not None and _name(first) == _name(str(second))


def _name(text: str) -> str:
    return re.sub(r"[\s_:-]", "", text).casefold()


def reading(value: str | None, confidence: float | None, region: Region | None) -> Prediction:
    """Give one extracted value. A confidence without a value says that the field is not there."""
    if confidence is None:
        return refused("no confidence")
    if not usable(confidence):
        return refused("a confidence outside its range")
    text = (value or "").strip() or NOT_PRESENT
    return Prediction(predicted=text, confidence=confidence, region=region)


def one_of(readings: list[Prediction], question: Question) -> Prediction:
    """Give the surest reading of a field, provided that all its readings agree."""
    if question.score_is_probability:
        raise InputError(
            f"{question.name!r} is a yes/no question, but a document service gives a value and "
            "the chance that it is right. Make the question's kind field or choice."
        )
    answers = [each for each in readings if each.refusal is None]
    if not answers:
        return readings[0] if readings else refused("no answer")
    if len({each.predicted for each in answers}) > 1:
        return refused("several different values")
    return max(answers, key=lambda each: each.confidence or 0)
