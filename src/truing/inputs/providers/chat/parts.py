"""Tags, a record or rows in a JSON reply, and the confidence in each part."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from truing.errors import InputError
from truing.inputs.providers.chat import members
from truing.inputs.providers.chat.reply import Refusal
from truing.inputs.providers.chat.tokens import Tokens
from truing.policy.item import wrong_form
from truing.policy.structures import Structure, decode


def stored(structure: Structure, written: str, confidence_key: str | None) -> str:
    """Give a value's JSON as it is stored, without any confidence that is stated inside it."""
    try:
        if (value := decode(written)) is None or value == "":
            raise Refusal("no answer")
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, dict):
                each.pop(confidence_key, None)
        return structure.stored(value)
    except InputError as error:
        raise Refusal(wrong_form(error)) from None


def stated_inside(value: Any, confidence_key: str) -> list[Any]:
    """Give the confidence that a record states, or that each line does. None where one does not."""
    lines = value if isinstance(value, list) else [value]
    return [line.get(confidence_key) if isinstance(line, dict) else None for line in lines]


def weakest_chance(text: str, value: members.Member, tokens: Tokens) -> float:
    """Give the least chance of any part, with what leads up to it, or of the value's ending there.

    The ending is where a model leaves out a tag or a line.
    """
    edges = [len(text[:at].encode()) for at in (value.lead, *_ends(text, value), value.end)]
    spans = (span for span in pairwise(edges) if span[0] < span[1])
    return min(tokens.chance(start, end, lambda _: False) for start, end in spans)


def _ends(text: str, value: members.Member) -> Iterator[int]:
    pending = [value]
    while pending:
        if isinstance((part := pending.pop()).value, dict | list):
            pending += reversed([each for _, each in members.within(text, part.start)])
        else:
            yield part.end
