"""Azure Document Intelligence: fields, key-value pairs and document types."""

from collections.abc import Mapping
from typing import Any

import msgspec

from truing.inputs.providers.documents import one_of, reading, same_name
from truing.inputs.providers.prediction import Asked, Prediction, Region, convert, refused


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


class _Document(_Part):
    doc_type: str = ""
    confidence: float | None = None
    fields: dict[str, dict[str, Any]] | None = None


class _Pair(_Part):
    key: _Field
    value: _Field | None = None
    confidence: float | None = None


class _Result(_Part):
    model_id: str
    api_version: str
    pages: list[_Page] = []
    documents: list[_Document] | None = None
    key_value_pairs: list[_Pair] | None = None


def read(payload: Mapping[str, Any], asked: Asked) -> Prediction:
    """Read the field at a path such as ``Items.0.Amount``, a captioned value, or ``docType``."""
    result = _result(payload.get("analyzeResult", payload))
    readings = []
    for document in result.documents or []:
        if same_name("docType", asked.key):
            readings.append(reading(document.doc_type, document.confidence, None))
        elif (field := _walk({"valueObject": document.fields}, str(asked.key))) is not None:
            readings.append(_read_field(field, result.pages))
    if not readings:
        for pair in result.key_value_pairs or []:
            if same_name(pair.key.content, asked.key):
                value = pair.value or _Field()
                readings.append(
                    reading(value.content, pair.confidence, _region(value, result.pages))
                )
    model = f"{result.model_id}@{result.api_version}"
    return msgspec.structs.replace(one_of(readings, asked.question), model=model)


def _result(payload: Any) -> _Result:
    if hasattr(payload, "as_dict"):  # the SDK's object, whose pages' words are slow to convert
        sizes = ("pageNumber", "width", "height")
        pages = [{name: page.get(name) for name in sizes} for page in payload.get("pages") or []]
        trimmed = {name: payload.get(name) for name in _Result.__struct_encode_fields__}
        payload = msgspec.to_builtins(trimmed | {"pages": pages}, enc_hook=dict)
    return convert(payload, _Result, "the Azure result")


def _walk(field: dict[str, Any], path: str) -> dict[str, Any] | None:
    for step in path.split("."):
        nested = convert(field, _Nested, "the Azure field")
        members = nested.value_object or {str(i): f for i, f in enumerate(nested.value_array or [])}
        found = next((each for name, each in members.items() if same_name(name, step)), None)
        if found is None:
            return None
        field = found
    return field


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
            left, top = min(across), min(down)
            return Region(page.page_number, left, top, max(across) - left, max(down) - top)
    return None
