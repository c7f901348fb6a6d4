"""What the document services share: finding a field by name, and choosing among its readings."""

import re
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple, TypeVar

from truing.errors import InputError
from truing.inputs.providers.prediction import Prediction, refused, usable
from truing.inputs.providers.region import Region
from truing.policy.given import json_text
from truing.policy.question import Question
from truing.policy.rows import OneRecord, Rows
from truing.policy.values import NOT_PRESENT, name_key

T = TypeVar("T")


class Line(NamedTuple):
    """A record or a line item: its members' readings by name, and any confidence in the whole."""

    readings: list[tuple[str, Prediction]]
    confidence: float | None = None


def same_name(first: str | None, second: str | int) -> bool:
    """Compare field names, so that ``invoice_id`` finds ``InvoiceId`` and ``Invoice ID:``."""
    return first is not None and name_key(first) == name_key(str(second))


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


def of_lines(lines: list[Line], rows: Rows, confidence: float | None = None) -> Prediction:
    """Give rows, or a record of one line, with the least of all the confidences in them.

    Members that the question does not list are left out, and so are their confidences.
    """
    values, parts = [], [reading("", each, None) for each in [confidence] if each is not None]
    for line in lines:
        found = {}
        for name in rows.members or dict.fromkeys(name for name, _ in line.readings):
            if readings := [each for other, each in line.readings if same_name(other, name)]:
                parts.append(part := one_of(readings, rows.member(name)))
                found[name] = part.predicted
        if not found:  # To drop it would be to hide a line.
            return refused("a line with none of the question's members")
        values.append(found)
        parts += [] if line.confidence is None else [reading("", line.confidence, None)]
    return weakest_of(parts, values[0] if isinstance(rows, OneRecord) else values)


def weakest_of(parts: list[Prediction], value: object) -> Prediction:
    """Give a value as surely as the weakest of its parts, provided that all of them are usable."""
    if unusable := [each for each in parts if each.refusal]:
        return unusable[0]
    if not parts:
        return refused("no answer")
    return reading(json_text(value), min(each.confidence or 0 for each in parts), None)
