import json

import pytest
from google.cloud.documentai_v1 import Document, ProcessRequest, ProcessResponse
from pytest import approx

from truing import InputError, Question, read_response

PROCESSOR = "projects/1/locations/eu/processors/a1"
VERSION = f"{PROCESSOR}/processorVersions/pretrained-invoice-v2.0-2023-12-06"


def entity(kind, text, confidence=0.9, **more):
    return Document.Entity(type_=kind, mention_text=text, confidence=confidence, **more)


def on_page(at):
    corners = [{"x": 0, "y": 0.25}, {"x": 0.5, "y": 0.25}, {"x": 0.5, "y": 0.35}]
    return {"page_refs": [{"page": at, "bounding_poly": {"normalized_vertices": corners}}]}


def line(amount):
    return entity("line_item", "", 1, properties=[entity("line_item/amount", amount)])


DOCUMENT = Document(
    pages=[{"page_number": 3}, {"page_number": 7}],
    entities=[
        entity(
            "total_amount",
            "1 250,00",
            0.97,
            page_anchor=on_page(1),
            normalized_value={"text": "1250"},
        ),
        entity("invoice_id", "007", page_anchor=on_page(0)),
        entity(
            "due_date",
            "3/4/27",
            normalized_value={"date_value": {"year": 2027, "month": 4, "day": 3}},
        ),
        entity("expiry", "4/27", normalized_value={"date_value": {"year": 2027, "month": 4}}),
        entity("paid", "☐", normalized_value={"boolean_value": False}),
        entity("currency", "", normalized_value={"text": "ZAR"}),
        entity("derived", "x", 0),
        entity("invoice", ""),
        line("1.00"),
        line("2.00"),
    ],
)
RESPONSE = ProcessResponse(document=DOCUMENT)
FORMS = {
    "response": RESPONSE,
    "document": DOCUMENT,
    "snake case": ProcessResponse.to_dict(RESPONSE),
    "JSON": Document.to_json(DOCUMENT),
    "REST": json.loads(
        ProcessResponse.to_json(RESPONSE, always_print_fields_with_no_presence=False)
    ),
}


def read(response, key, **more):
    return read_response(response, Question(kind="field", name=key), **more or {"model": VERSION})


@pytest.mark.parametrize("form", FORMS)
def test_entities(form):
    def value(key):
        found = read(FORMS[form], key)
        return found.refusal or (found.predicted, found.confidence)

    assert value("TotalAmount") == ("1 250,00", 0.97)
    assert value("due_date") == ("2027-04-03", 0.9)
    assert value("expiry") == ("4/27", 0.9)
    assert value("paid") == ("false", 0.9)
    assert value("currency") == ("ZAR", 0.9)
    assert value("line_item.1.amount") == value("line_item.1.line_item/amount") == ("2.00", 0.9)
    assert value("line_item.amount") == "several different values"
    assert value("line_item.2.amount") == value("tip") == "no answer"
    assert value("derived") == "no confidence"
    assert value("invoice") == "a value without its text"
    for key, page in (("invoice_id", 3), ("total_amount", 7)):
        box = read(FORMS[form], key).region
        assert (box.page, box.left, box.top, box.width, box.height) == approx(
            (page, 0, 0.25, 0.5, 0.1)
        )


@pytest.mark.parametrize(
    ("name", "is_alias"),
    [(VERSION, False), (PROCESSOR, True), (f"{PROCESSOR}/processorVersions/stable", True)],
)
def test_the_request_names_the_model(name, is_alias):
    request = ProcessRequest(name=name, raw_document={"content": b"%PDF"})
    found = read(RESPONSE, "invoice_id", request=request)
    assert found.model == name.removeprefix("projects/1/locations/eu/")
    assert (found.alias is not None) == is_alias


def test_an_incomplete_result_is_never_an_answer():
    failed = Document(DOCUMENT, error={"code": 13, "message": "Page 2 failed"})
    assert read(failed, "invoice_id").refusal == "a document that was not read in full"
    shard = Document(DOCUMENT, shard_info={"shard_count": 2})
    for form in (shard, Document.to_json(shard)):
        with pytest.raises(InputError, match="shards"):
            read(form, "invoice_id")
    with pytest.raises(InputError, match="does not name its processor"):
        read(RESPONSE, "invoice_id", model=None)
