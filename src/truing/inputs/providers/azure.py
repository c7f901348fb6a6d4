"""Azure Document Intelligence: fields, key-value pairs and document types."""

from collections.abc import Mapping
from typing import Any

import msgspec

from truing.errors import InputError
from truing.inputs.providers.documents import (
    Line,
    at_path,
    of_lines,
    one_of,
    reading,
    region_around,
    same_name,
    weakest_of,
)
from truing.inputs.providers.prediction import Asked, Prediction, convert, refused
from truing.inputs.providers.region import Region
from truing.policy.item import WRONG_FORM
from truing.policy.rows import OneRecord, Rows
from truing.policy.structures import Structure


class _Part(msgspec.Struct, rename="camel"):
    pass


class _Outline(_Part):
    page_number: int
    polygon: list[float] = []


class _Page(_Part):
    page_number: int
    width: float | None = None
    height: float | None = None


class _Field(_Part):
    content: str | None = None
    confidence: float | None = None
    bounding_regions: list[_Outline] | None = None


class _Nested(_Part):
    value_array: list[dict[str, Any]] | None = None
    value_object: dict[str, dict[str, Any]] | None = None
    value_selection_group: list[str] | None = None


class _Document(_Part):
    doc_type: str = ""
    confidence: float | None = None
    fields: dict[str, dict[str, Any]] | None = None


class _Pair(_Part):
    key: _Field
    value: _Field | None = None
    confidence: float | None = None


class _Warning(_Part):
    code: str | None = None


class _Result(_Part):
    model_id: str
    api_version: str
    pages: list[_Page] = []
    documents: list[_Document] | None = None
    key_value_pairs: list[_Pair] | None = None
    warnings: list[_Warning] | None = None


def read(payload: Mapping[str, Any], asked: Asked) -> Prediction:
    """Read the field at a path such as ``Items.0.Amount``, a captioned value, or ``docType``."""
    if (status := payload.get("status", "succeeded")) != "succeeded":
        raise InputError(
            f"This Azure analysis has the status {str(status)[:40]!r}, so it has no final result. "
            "Pass the result of one that has succeeded."
        )
    result = _result(payload.get("analyzeResult", payload))
    readings = []
    for document in result.documents or []:
        if same_name("docType", asked.key):
            readings.append(reading(document.doc_type, document.confidence, None))
        else:
            found = at_path({"valueObject": document.fields}, str(asked.key), _members)
            structure = asked.question.structure
            readings += [
                _read_parts(field, structure) if structure else _read_field(field, result.pages)
                for field in found
            ]
    if not readings:
        for pair in result.key_value_pairs or []:
            if same_name(pair.key.content, asked.key):
                value = pair.value or _Field()
                readings.append(
                    reading(value.content, pair.confidence, _region(value, result.pages))
                )
    model = f"{result.model_id}@{result.api_version}"
    # A model of one's own can be built again under the same id.
    alias = None if result.model_id.startswith("prebuilt-") else model
    answer = one_of(readings, asked.question)
    if result.warnings:  # The server defines the codes, so none is known to leave a result whole.
        answer = refused("the analysis has a warning", result.warnings[0].code)
    return msgspec.structs.replace(answer, model=model, alias=alias)


def _result(payload: Any) -> _Result:
    if hasattr(payload, "as_dict"):  # the SDK's object, whose pages' words are slow to convert
        sizes = ("pageNumber", "width", "height")
        pages = [{name: page.get(name) for name in sizes} for page in payload.get("pages") or []]
        trimmed = {name: payload.get(name) for name in _Result.__struct_encode_fields__}
        payload = msgspec.to_builtins(trimmed | {"pages": pages}, enc_hook=dict)
    return convert(payload, _Result, "the Azure result")


def _members(field: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    nested = convert(field, _Nested, "the Azure field")
    numbered = [(str(at), each) for at, each in enumerate(nested.value_array or [])]
    return [*(nested.value_object or {}).items(), *numbered]


def _read_parts(raw: dict[str, Any], structure: Structure) -> Prediction:
    """Read an object as a record, an array of them as rows, or a group of boxes as tags."""
    kind, nested = raw.get("type"), convert(raw, _Nested, "the Azure field")
    confidence = convert(raw, _Field, "the Azure field").confidence
    listed = nested.value_array or []
    if isinstance(structure, OneRecord):
        fits = kind == "object"
        return of_lines([_line(raw, confidence)], structure) if fits else refused(WRONG_FORM)
    if isinstance(structure, Rows):
        fits = kind == "array" and all(each.get("type") == "object" for each in listed)
        lines = [_line(each, confidence) for each in listed if fits]
        return of_lines(lines, structure, confidence) if fits else refused(WRONG_FORM)
    if kind == "selectionGroup":
        return weakest_of([reading("", confidence, None)], nested.value_selection_group or [])
    if kind != "array" or any(each.get("type") != "string" for each in listed):
        return refused(WRONG_FORM)
    tags = [_read_field(_as_sure_as(confidence, each), []) for each in listed if _is_filled(each)]
    whole = [] if confidence is None else [reading("", confidence, None)]
    return weakest_of(tags + whole, [each.predicted for each in tags])


def _as_sure_as(whole: float | None, part: dict[str, Any]) -> dict[str, Any]:
    """Give a part the confidence of the whole value, if that has one."""
    return part if whole is None else part | {"confidence": whole}


def _line(raw: dict[str, Any], whole: float | None) -> Line:
    readings = [
        (name, _read_field(_as_sure_as(whole, each), []))
        for name, each in _members(raw)
        if _is_filled(each) or each.get("confidence") is not None
    ]
    return Line(readings, convert(_as_sure_as(whole, raw), _Field, "the Azure field").confidence)


def _is_filled(raw: dict[str, Any]) -> bool:
    return any(k.startswith(("value", "content")) and v not in (None, "") for k, v in raw.items())


def _read_field(raw: dict[str, Any], pages: list[_Page]) -> Prediction:
    field = convert(raw, _Field, "the Azure field")
    # Numbers stay as printed, since the question's locale says how to read them.
    typed = ("valueString", "valueDate", "valueSelectionMark", "valueSignature")
    value = next((str(raw[name]) for name in typed if raw.get(name)), field.content)
    if not value and any(k.startswith("value") and v not in (None, "") for k, v in raw.items()):
        return refused("a value without its text")
    return reading(value, field.confidence, _region(field, pages))


def _region(field: _Field, pages: list[_Page]) -> Region | None:
    for outline in field.bounding_regions or []:
        page = next((page for page in pages if page.page_number == outline.page_number), None)
        if page and page.width and page.height and len(outline.polygon) >= 4:
            across = [x / page.width for x in outline.polygon[::2]]
            down = [y / page.height for y in outline.polygon[1::2]]
            return region_around(page.page_number, across, down)
    return None
