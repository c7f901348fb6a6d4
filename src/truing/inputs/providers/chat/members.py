"""Finding a member of the JSON that a model wrote, and where in the text it stands."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from truing.inputs.providers.chat.reply import Refusal

_OBJECT = re.compile(r"""\{\s*["']""")
_SPACE = re.compile(r"[ \t\r\n]*")


def _no_constant(name: str) -> None:
    raise ValueError(name)


# Numbers are kept as they were written, so that 18.20 is not 18.2.
_decode = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant=_no_constant, strict=False
).raw_decode


class Member(NamedTuple):
    """A value in a JSON text. `lead` is just after its name's colon."""

    value: object
    lead: int
    start: int
    end: int


def is_json(text: str) -> bool:
    """Say whether a reply is meant as JSON, alone or after some words."""
    return text.startswith(("{", "```")) or _OBJECT.search(text) is not None


def objects(text: str) -> Iterator[tuple[int, int]]:
    """Give where each outermost object of a text starts and ends."""
    at = 0
    while found := _OBJECT.search(text, at):
        try:
            at = _decode(text, found.start())[1]
        except (ValueError, RecursionError):
            raise Refusal("the reply's JSON is not valid") from None
        yield found.start(), at


def without_objects(text: str) -> str:
    """Put spaces in place of a text's objects, as far as the first that is not valid."""
    pieces, at = [], 0
    with suppress(Refusal):
        for start, end in objects(text):
            pieces += [text[at:start], " " * (end - start)]
            at = end
    return "".join([*pieces, text[at:]])


def find(text: str, start: int, path: str) -> list[Member]:
    """Give every value under a name, or a path such as ``lines.0.price``, from a valid object."""
    found = []
    for name, member in within(text, start):
        if name == path:
            found.append(member)
        elif path.startswith(f"{name}.") and isinstance(member.value, dict | list):
            found += find(text, member.start, path[len(name) + 1 :])
    return found


def within(text: str, at: int) -> Iterator[tuple[str, Member]]:
    """Go through an object or a list. The decoder says neither where a value is nor if repeated."""
    is_object, position = text[at] == "{", 0
    while text[at] not in "}]" and text[_skip(text, at + 1)] not in "}]":
        name, lead = str(position), at + 1
        if is_object:
            name, after = _decode(text, _skip(text, lead))
            lead = _skip(text, after) + 1
        start = _skip(text, lead)
        value, end = _decode(text, start)
        yield name, Member(value, lead, start, end)
        at, position = _skip(text, end), position + 1


def _skip(text: str, at: int) -> int:
    spaces = _SPACE.match(text, at)
    return spaces.end() if spaces else at
