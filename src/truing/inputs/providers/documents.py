"""What the document services share: finding a field by name, and choosing among its readings."""

import re
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import TypeVar

from truing.errors import InputError
from truing.inputs.providers.prediction import Prediction, refused, usable
from truing.inputs.providers.region import Region
from truing.policy.question import NOT_PRESENT, Question

T = TypeVar("T")

_BETWEEN_WORDS = re.compile(r"[\s_:-]")


def same_name(first: str | None, second: str | int) -> bool:
    """Compare field names, so that ``invoice_id`` finds ``InvoiceId`` and ``Invoice ID:``."""
    return first is not None and _name(first) == _name(str(second))


def _name(text: str) -> str:
    return _BETWEEN_WORDS.sub("", text).removesuffix(".").casefold()


def at_path(parent: T, path: str, members: Callable[[T], Sequence[tuple[str, T]]]) -> list[T]:
    """Find the fields under `parent` at a path such as ``Items.0.Amount``.

    `members` gives a field's own fields with their names, which may hold full stops too.
    """
    fields = members(parent)

    def named(wanted: str) -> list[T]:
        exact = [field for name, field in fields if name == wanted]
        return exact or [field for name, field in fields if same_name(name, wanted)]

    if whole := named(path):
        return whole
    for stop in reversed([*re.finditer(r"\.(?=[^.])", path)]):
        if parents := named(path[: stop.start()]):
            rest = path[stop.end() :]
            return [field for each in parents for field in at_path(each, rest, members)]
    return []


def region_around(page: int, across: Sequence[float], down: Sequence[float]) -> Region:
    """Give the box around some corners, which are in shares of the page."""
    left, top = min(across), min(down)
    return Region(page, left, top, max(across) - left, max(down) - top)


def reading(value: str | None, confidence: float | None, region: Region | None) -> Prediction:
    """Give one extracted value. A confidence without a value says that the field is not there."""
    if confidence is None:
        return refused("no confidence")
    if not usable(confidence):
        return refused("a confidence outside its range")
    text = (value or "").strip() or NOT_PRESENT
    return Prediction(predicted=text, confidence=confidence, region=region)


def one_of(readings: list[Prediction], question: Question) -> Prediction:
    """Give the surest reading of a field, provided that all its readings are usable and agree."""
    if question.score_is_probability:
        raise InputError(
            f"{question.name!r} is a yes/no question, but a document service gives a value and "
            "the chance that it is right. Make the question's kind field or choice."
        )
    if not readings:
        return refused("no answer")
    if unusable := [each for each in readings if each.refusal]:
        return unusable[0]
    values = {each.predicted for each in readings}
    # Every pair, since 5 equals both $5 and €5.
    if not all(question.same(*pair) for pair in combinations(values, 2)):
        return refused("several different values")
    return max(readings, key=lambda each: each.confidence or 0)
