"""Google Document AI's entities: from the SDK's object, the REST JSON or a snake-case dict."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from truing.errors import InputError
from truing.inputs.providers.documents import (
    Line,
    at_path,
    of_lines,
    one_of,
    reading,
    region_around,
    weakest_of,
)
from truing.inputs.providers.prediction import Asked, Prediction, convert, label_text, refused
from truing.inputs.providers.region import Region
from truing.policy.rows import OneRecord, Rows
from truing.policy.structures import Structure

T = TypeVar("T")
_Raw = dict[str, Any]

# Other versions, such as "stable" and "rc", are names that Google moves.
_PINNED = re.compile(r"/processorVersions/(?:[0-9a-f]{12,}|.*20\d\d-\d\d-\d\d.*)$")


def _key(name: str) -> str:
    """Give one form for ``mentionText`` and ``mention_text``, or ``type`` and ``type_``."""
    return name.replace("_", "").lower()


class _Part(msgspec.Struct, rename=_key):
    """Protocol buffers leave out a member that is zero or empty, and write int64 as text."""


class _Document(_Part):
    entities: list[_Raw] = []
    pages: list[_Raw] = []
    shard_info: _Raw = {}
    error: _Raw = {}


class _Shards(_Part):
    shard_count: int | str = 0


class _Entity(_Part):
    type: str = ""
    mention_text: str = ""
    confidence: float = 0
    normalized_value: _Raw = {}
    page_anchor: _Raw = {}
    properties: list[_Raw] = []


class _Date(msgspec.Struct):
    year: int = 0
    month: int = 0
    day: int = 0


class _Value(_Part):
    text: str = ""
    date_value: _Date | None = None
    boolean_value: bool | None = None
    signature_value: bool | None = None


class _Anchor(_Part):
    page_refs: list[_Raw] = []


class _Place(_Part):
    page: int | str = 0
    bounding_poly: _Raw = {}


class _Corner(msgspec.Struct):
    x: float = 0
    y: float = 0


class _Outline(_Part):
    normalized_vertices: list[_Corner] = []


class _Page(_Part):
    page_number: int = 0


def read(payload: Mapping[str, Any], asked: Asked) -> Prediction:
    """Read the entity of a type, or at a path such as ``line_item.0.amount``."""
    document = _part(payload.get("document", payload), _Document)
    if str(_part(document.shard_info, _Shards).shard_count) not in ("0", "1"):
        raise InputError(
            "This is one of several shards of a Document AI result, so a value may be missing or "
            "contradicted elsewhere. Join the shards' entities and pages, and leave out shardInfo."
        )
    if any(document.error.values()):
        readings = [refused("a document that was not read in full")]
    else:
        found = at_path(_Entity(properties=document.entities), str(asked.key), _members)
        if structure := asked.question.structure:
            readings = _read_parts(found, structure)
        else:
            readings = [_reading(entity, document.pages) for entity in found]
    name = str(asked.request.get("name") or asked.model)
    if not name:
        raise InputError(
            "A Document AI result does not name its processor, and evidence belongs to one model "
            "version. Pass the request too, or the processor version's name as the model."
        )
    model = re.sub(r"^projects/[^/]+/locations/[^/]+/", "", name)
    return msgspec.structs.replace(
        one_of(readings, asked.question),
        model=model,
        alias=None if _PINNED.search(model) else model,
    )


def _part(raw: Any, kind: type[T]) -> T:
    if isinstance(raw, Mapping):
        raw = {_key(str(name)): value for name, value in raw.items() if value is not None}
    return convert(raw, kind, "the Document AI result")


def _members(parent: _Entity) -> list[tuple[str, _Entity]]:
    """Name each entity by its type, and by its place among those of that type."""
    named, seen = [], Counter[str]()
    for raw in parent.properties:
        entity = _part(raw, _Entity)
        for name in {entity.type, entity.type.removeprefix(f"{parent.type}/")}:
            named += [(name, entity), (f"{name}.{seen[entity.type]}", entity)]
        seen[entity.type] += 1
    return named


def _read_parts(entities: list[_Entity], structure: Structure) -> list[Prediction]:
    """Read the entities of one type: each is a line, a tag, or a reading of the record."""
    if not isinstance(structure, Rows):
        tags = [_reading(entity, []) for entity in entities]
        return [weakest_of(tags, [each.predicted for each in tags])]
    lines = []
    for entity in entities:
        members = [_part(raw, _Entity) for raw in entity.properties]
        # A parent's confidence of exactly 1 would rank nothing, so its members then speak.
        if isinstance(structure, OneRecord) and 0 < entity.confidence < 1:
            members = [msgspec.structs.replace(m, confidence=entity.confidence) for m in members]
        readings = [(m.type.removeprefix(f"{entity.type}/"), _reading(m, [])) for m in members]
        lines.append(Line(readings, entity.confidence or None))
    if isinstance(structure, OneRecord):
        return [of_lines([line], structure) for line in lines]
    return [of_lines(lines, structure)]


def _reading(entity: _Entity, pages: list[_Raw]) -> Prediction:
    value = _part(entity.normalized_value, _Value)
    date = value.date_value
    marked = value.signature_value if value.boolean_value is None else value.boolean_value
    if date and date.year and date.month and date.day:
        text = f"{date.year:04}-{date.month:02}-{date.day:02}"
    elif marked is not None:
        text = label_text(marked)
    else:  # Numbers stay as printed, since the question's locale says how to read them.
        text = entity.mention_text.strip() or value.text.strip()
    if not text:
        return refused("a value without its text")
    return reading(text, entity.confidence or None, _region(entity, pages))


def _region(entity: _Entity, pages: list[_Raw]) -> Region | None:
    for raw in _part(entity.page_anchor, _Anchor).page_refs:
        place = _part(raw, _Place)
        corners = _part(place.bounding_poly, _Outline).normalized_vertices
        if corners and re.fullmatch(r"[0-9]{1,9}", str(place.page)):
            at = int(place.page)  # a place in `pages`, which may be only some of the document's
            number = _part(pages[at], _Page).page_number if at < len(pages) else 0
            return region_around(number or at + 1, [c.x for c in corners], [c.y for c in corners])
    return None
