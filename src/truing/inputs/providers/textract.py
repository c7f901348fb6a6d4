"""AWS Textract: queries, forms, expenses and identity documents. Confidences run from 0 to 100."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from truing.errors import InputError
from truing.inputs.providers.documents import Line, of_lines, one_of, reading, same_name
from truing.inputs.providers.prediction import Asked, Prediction, convert, refused
from truing.inputs.providers.region import Region
from truing.policy.rows import OneRecord, Rows


class _Part(msgspec.Struct, rename="pascal"):
    """The JSON that Textract writes to S3 has null for every member that does not apply."""


class _Box(_Part):
    left: float = 0
    top: float = 0
    width: float = 0
    height: float = 0


class _Geometry(_Part):
    bounding_box: _Box | None = None


class _Link(_Part):
    type: str | None = None
    ids: list[str] | None = None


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
    page: int | None = None
    query: _Query | None = None
    entity_types: list[str] | None = None
    selection_status: str | None = None
    relationships: list[_Link] | None = None


class _Field(_Part):
    type: _Detection | None = None
    value_detection: _Detection | None = None
    page_number: int | None = None


class _Line(_Part):
    line_item_expense_fields: list[_Field] | None = None


class _Lines(_Part):
    line_items: list[_Line] | None = None


class _Document(_Part):
    expense_index: int | None = None
    line_item_groups: list[_Lines] | None = None
    summary_fields: list[_Field] | None = None
    identity_document_fields: list[_Field] | None = None

    @property
    def lines(self) -> list[_Line]:
        return [line for group in self.line_item_groups or [] for line in group.line_items or []]


class _Metadata(_Part):
    pages: int | None = None


class _Adapter(_Part):
    adapter_id: str
    version: str


class _Response(_Part):
    blocks: list[_Block] | None = None
    expense_documents: list[_Document] | None = None
    identity_documents: list[_Document] | None = None
    document_metadata: _Metadata | None = None
    job_status: str | None = None
    next_token: str | None = None
    warnings: list[Any] | None = None
    analyze_document_model_version: str | None = None
    analyze_expense_model_version: str | None = None
    analyze_id_model_version: str | None = msgspec.field(default=None, name="AnalyzeIDModelVersion")

    @property
    def documents(self) -> list[_Document]:
        return (self.expense_documents or []) + (self.identity_documents or [])


_PARTLY_READ = "a document that was not read in full"


def read(payload: Mapping[str, Any], asked: Asked) -> Prediction:
    """Read the query with this alias or text, or else the field with this type or caption."""
    response = convert(payload, _Response, "the Textract response")
    blocks = {block.id: block for block in response.blocks or []}
    _check_job(response, blocks)
    queries = [
        (block.query.text, block)
        for block in response.blocks or []
        if block.query
        and (same_name(block.query.alias, asked.key) or same_name(block.query.text, asked.key))
    ]
    if _has_failed_pages(response) or not all(_is_whole(query, blocks) for _, query in queries):
        readings = [refused(_PARTLY_READ)]
    elif isinstance(rows := asked.question.structure, Rows):
        readings = _read_parts(response, rows)
    elif queries:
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


def _has_failed_pages(response: _Response) -> bool:
    """A warning lists the pages that Textract could not read."""
    return response.job_status == "PARTIAL_SUCCESS" or bool(response.warnings)


def _check_job(response: _Response, blocks: Mapping[str, _Block]) -> None:
    """Raise for a job that has not finished, and for one piece of a result that came in several."""
    if response.job_status not in (None, "SUCCEEDED", "PARTIAL_SUCCESS"):
        raise InputError(
            f"This Textract job has the status {str(response.job_status)[:40]!r}, so it has no "
            "final result. Pass the result of one that has succeeded."
        )
    if not (response.job_status or response.next_token) or _has_failed_pages(response):
        return
    pages = response.document_metadata and response.document_metadata.pages
    if blocks and pages:  # Joined pieces may keep the first one's token, so count what is here.
        found = sum(block.block_type == "PAGE" for block in blocks.values())
        is_piece = found < pages or not all(_is_whole(each, blocks) for each in blocks.values())
    else:
        numbers = [each.expense_index or 1 for each in response.expense_documents or []]
        is_piece = bool(response.next_token) or min(numbers, default=1) > 1
    if is_piece:
        raise InputError(
            "This is one piece of a Textract result, so a value may be missing or contradicted "
            "elsewhere. Join the Blocks or ExpenseDocuments of all the pieces, and leave out "
            "NextToken."
        )


def _model(response: _Response, asked: Asked) -> tuple[str, bool]:
    if response.analyze_id_model_version:
        return f"textract-id-{response.analyze_id_model_version}", True
    if response.analyze_expense_model_version:
        return f"textract-expense-{response.analyze_expense_model_version}", True
    if not response.analyze_document_model_version:
        return asked.model or "textract-expense", False
    config = convert(asked.request.get("AdaptersConfig", {}), dict[str, list[_Adapter]], "adapters")
    adapters = "".join(f"+{a.adapter_id}.{a.version}" for a in config.get("Adapters", []))
    return f"textract-document-{response.analyze_document_model_version}{adapters}", True


def _linked(block: _Block, kind: str, blocks: Mapping[str, _Block]) -> list[_Block]:
    links = [link for link in block.relationships or [] if link.type == kind]
    return [blocks[name] for link in links for name in link.ids or [] if name in blocks]


def _is_whole(block: _Block, blocks: Mapping[str, _Block]) -> bool:
    """Say whether every block that this one refers to is here."""
    return all(name in blocks for link in block.relationships or [] for name in link.ids or [])


def _words(blocks: list[_Block]) -> str:
    return " ".join(block.text or block.selection_status or "" for block in blocks)


def _form_fields(blocks: Mapping[str, _Block], key: str | int) -> Iterator[Prediction]:
    for caption in blocks.values():
        if caption.block_type != "KEY_VALUE_SET" or "KEY" not in (caption.entity_types or []):
            continue
        if same_name(_words(_linked(caption, "CHILD", blocks)), key):
            for value in _linked(caption, "VALUE", blocks):
                words = _linked(value, "CHILD", blocks)
                if _is_whole(caption, blocks) and _is_whole(value, blocks):
                    yield _reading(_words(words), value, value.page, caption, *words)
                else:
                    yield refused(_PARTLY_READ)


def _typed_fields(response: _Response, key: str | int) -> Iterator[Prediction]:
    lines = [line for each in response.documents for line in each.lines]
    fields = [
        ("", field)
        for each in response.documents
        for field in (each.summary_fields or []) + (each.identity_document_fields or [])
    ]
    fields += [
        (f"LineItems.{at}.", field)
        for at, line in enumerate(lines)
        for field in line.line_item_expense_fields or []
    ]
    for path, field in fields:
        kind, value = field.type, field.value_detection
        if kind and value and same_name(f"{path}{kind.text}", key):
            yield _reading(value.text, value, field.page_number, kind)


def _read_parts(response: _Response, rows: Rows) -> list[Prediction]:
    """Read an expense's line items as rows, and its summary or an identity document as a record."""
    documents = response.documents
    if isinstance(rows, OneRecord):
        fields = (each.summary_fields or each.identity_document_fields for each in documents)
        return [of_lines([_line(each)], rows) for each in fields]
    tables = [each.lines for each in documents if each.lines]
    if len(tables) > 1:  # which may be pages of one, or two receipts
        return [refused("line items of several documents")]
    return [of_lines([_line(line.line_item_expense_fields) for line in t], rows) for t in tables]


def _line(fields: list[_Field] | None) -> Line:
    found = ((field.type, field.value_detection) for field in fields or [])
    return Line([(k.text or "", _reading(v.text, v, None, k)) for k, v in found if k and v])


def _reading(
    text: str | None, value: _Detection, page: int | None, *parts: _Detection
) -> Prediction:
    """A value is right only if each of its `parts` is, so the least sure of them speaks for it."""
    box = value.geometry and value.geometry.bounding_box
    region = Region(page or 1, box.left, box.top, box.width, box.height) if box else None
    stated = [part.confidence for part in (value, *parts) if part.confidence is not None]
    least = None if value.confidence is None else round(min(stated) / 100, 15)
    return reading(text, least, region)
