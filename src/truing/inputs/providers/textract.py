"""AWS Textract: queries, forms, expenses and identity documents. Confidences run from 0 to 100."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from truing.inputs.providers.documents import one_of, reading, same_name
from truing.inputs.providers.prediction import Asked, Prediction, Region, convert


class _Part(msgspec.Struct, rename="pascal"):
    pass


class _Box(_Part):
    left: float = 0
    top: float = 0
    width: float = 0
    height: float = 0


class _Geometry(_Part):
    bounding_box: _Box | None = None


class _Link(_Part):
    type: str = ""
    ids: list[str] = []


class _Query(_Part):
    text: str = ""
    alias: str | None = None


class _Detection(_Part):
    text: str | None = None
    confidence: float | None = None
    geometry: _Geometry | None = None


class _Block(_Detection):
    block_type: str = ""
    id: str = ""
    page: int = 1
    query: _Query | None = None
    entity_types: list[str] = []
    selection_status: str | None = None
    relationships: list[_Link] | None = None


class _Field(_Part):
    type: _Detection | None = None
    value_detection: _Detection | None = None
    page_number: int = 1


class _Line(_Part):
    line_item_expense_fields: list[_Field] = []


class _Lines(_Part):
    line_items: list[_Line] = []


class _Document(_Part):
    line_item_groups: list[_Lines] = []
    summary_fields: list[_Field] = []
    identity_document_fields: list[_Field] = []


class _Adapter(_Part):
    adapter_id: str
    version: str


class _Response(_Part):
    blocks: list[_Block] = []
    expense_documents: list[_Document] = []
    identity_documents: list[_Document] = []
    analyze_document_model_version: str = ""
    analyze_id_model_version: str = msgspec.field(default="", name="AnalyzeIDModelVersion")


def read(payload: Mapping[str, Any], asked: Asked) -> Prediction:
    """Read the query with this alias or text, or else the field with this type or caption."""
    response = convert(payload, _Response, "the Textract response")
    blocks = {block.id: block for block in response.blocks}
    queries = [
        (block.query.text, block)
        for block in response.blocks
        if block.query
        and (same_name(block.query.alias, asked.key) or same_name(block.query.text, asked.key))
    ]
    if queries:
        answers = [answer for _, query in queries for answer in _linked(query, "ANSWER", blocks)]
        readings = [_reading(answer.text, answer, answer.page) for answer in answers]
    else:
        readings = [*_form_fields(blocks, asked.key), *_typed_fields(response, asked.key)]
    model, pinned = _model(response, asked)
    return msgspec.structs.replace(
        one_of(readings, asked.question),
        model=model,
        alias=None if pinned else model,
        wording=queries[0][0] if queries else None,
    )


def _model(response: _Response, asked: Asked) -> tuple[str, bool]:
    if response.analyze_id_model_version:
        return f"textract-id-{response.analyze_id_model_version}", True
    if not response.analyze_document_model_version:
        return asked.model or "textract-expense", False
    config = convert(asked.request.get("AdaptersConfig", {}), dict[str, list[_Adapter]], "adapters")
    adapters = "".join(f"+{a.adapter_id}.{a.version}" for a in config.get("Adapters", []))
    return f"textract-document-{response.analyze_document_model_version}{adapters}", True


def _linked(block: _Block, kind: str, blocks: Mapping[str, _Block]) -> list[_Block]:
    links = [link for link in block.relationships or [] if link.type == kind]
    return [blocks[name] for link in links for name in link.ids if name in blocks]


def _words(blocks: list[_Block]) -> str:
    return " ".join(block.text or block.selection_status or "" for block in blocks)


def _form_fields(blocks: Mapping[str, _Block], key: str | int) -> Iterator[Prediction]:
    for caption in blocks.values():
        if caption.block_type != "KEY_VALUE_SET" or "KEY" not in caption.entity_types:
            continue
        if same_name(_words(_linked(caption, "CHILD", blocks)), key):
            for value in _linked(caption, "VALUE", blocks):
                words = _linked(value, "CHILD", blocks)
                listed = sum(len(link.ids) for link in value.relationships or [])
                # Words can lie in a later page of results; half a value is no answer.
                if len(words) == listed:
                    yield _reading(_words(words), value, value.page, caption, *words)


def _typed_fields(response: _Response, key: str | int) -> Iterator[Prediction]:
    documents = response.expense_documents + response.identity_documents
    lines = [line for d in documents for group in d.line_item_groups for line in group.line_items]
    fields = [
        ("", field) for d in documents for field in d.summary_fields + d.identity_document_fields
    ]
    fields += [
        (f"LineItems.{at}.", field)
        for at, line in enumerate(lines)
        for field in line.line_item_expense_fields
    ]
    for path, field in fields:
        kind, value = field.type, field.value_detection
        if kind and value and same_name(f"{path}{kind.text}", key):
            yield _reading(value.text, value, field.page_number, kind)


def _reading(text: str | None, value: _Detection, page: int, *parts: _Detection) -> Prediction:
    """A value is right only if each of its `parts` is, so the least sure of them speaks for it."""
    box = value.geometry and value.geometry.bounding_box
    region = Region(page, box.left, box.top, box.width, box.height) if box else None
    stated = [part.confidence for part in (value, *parts) if part.confidence is not None]
    least = None if value.confidence is None else round(min(stated) / 100, 15)
    return reading(text, least, region)
