"""Tags, records and rows from every kind of response."""

import json

import numpy as np
import pytest
from azure.ai.documentintelligence import models as azure
from google.cloud.documentai_v1 import Document
from pytest import approx

import truing
from tests.inputs.providers.replies import completion, said
from tests.inputs.providers.test_document_ai import entity
from tests.inputs.providers.test_documents import textract
from truing import InputError, Question, read_response
from truing.policy.item import WRONG_FORM

TAGS = Question(kind="field", name="q", field_type="tags", tags=("a", "b", "c"))
MEMBERS = {"item": "text", "price": "money"}
RECORD = Question(kind="field", name="q", field_type="record", members=MEMBERS)
ROWS = Question(kind="field", name="q", field_type="rows", members=MEMBERS)
TEA, CAKE = {"item": "Tea", "price": "3.50"}, {"item": "Cake"}
UNLISTED = WRONG_FORM + ": it has a {} that the question does not list"
PARTLY_STATED = "the reply states no confidence in some of the answer's parts"
NO_MEMBER = "a line with none of the question's members"


def read(response, question, **options):
    found = read_response(response, question, **{"model": "m"} | options)
    return found.refusal or (json.loads(found.predicted), approx(found.confidence))


def test_a_replys_confidence_is_that_of_its_weakest_part_or_of_its_end():
    start = ('{"', {"q": 0.1}, '":', ' ["')
    assert read(said(*start, {"b": 0.9}, '",', ' "', {"a": 0.8}, '"]', "}"), TAGS) == (
        ["a", "b"],
        0.8,
    )
    assert read(said(*start, "b", '"', {"]": 0.6, ",": 0.4}, "}"), TAGS) == (["b"], 0.6)
    assert read(said('{"q":', {" []": 0.7}, "}"), TAGS) == ([], 0.7)
    bare = said('{"item": "', {"Té": 0.9}, '", "price": ', {"3": 0.7}, {".5": 0.9}, "}")
    assert read(bare, RECORD) == ({"item": "Té", "price": "3.5"}, 0.63)
    assert read(said("a, b"), TAGS) == "the reply is not a JSON object"


@pytest.mark.parametrize(
    ("question", "reply", "found"),
    [
        (ROWS, {"q": [TEA, CAKE], "sure": 0.9}, ([TEA, CAKE], 0.9)),
        (ROWS, {"q": [TEA | {"sure": 0.9}, CAKE | {"sure": "70%"}]}, ([TEA, CAKE], 0.7)),
        (ROWS, {"q": [TEA | {"sure": 0.9}, CAKE]}, "the reply states no confidence"),
        (ROWS, {"q": []}, "the reply states no confidence"),
        (ROWS, {"q": [{"tax": 1}], "sure": 0.9}, UNLISTED.format("member")),
        (ROWS, {"q": TEA, "sure": 0.9}, f"{WRONG_FORM}: it is one object, and not a list of lines"),
        (ROWS, {"q": [TEA, CAKE], "sure": [0.9]}, PARTLY_STATED),
        (RECORD, TEA | {"sure": {"item": 0.9}}, PARTLY_STATED),
        (ROWS, {"q": None, "sure": 0.9}, "no answer"),
        (RECORD, TEA | {"sure": {"item": 0.9, "price": 0.6}}, (TEA, 0.6)),
        (RECORD, {"error": "too blurred", "sure": 1}, UNLISTED.format("member")),
        (TAGS, {"q": ["d"], "sure": 0.9}, UNLISTED.format("tag")),
    ],
)
def test_a_stated_confidence(question, reply, found):
    assert read(completion(json.dumps(reply)), question, confidence_key="sure") == found


def test_the_tags_left_out_count_in_a_multi_label_confidence():
    shares = [0.9, 0.45, 0.01]
    listed = [{"label": tag, "score": p} for tag, p in zip("abc", shares, strict=True)]
    pairs = [np.array([[1 - p, p]]) for p in shares]
    for response in (
        listed,
        {"labels": [*"abc"], "scores": shares},
        {"classes": [*"abc"], "predict_proba": np.array([shares])},
        {"classes": [*"abc"], "predict_proba": pairs},
    ):
        assert read(response, TAGS) == (["a"], 0.55)
    assert read(listed[:2], TAGS) == "probabilities that are not one for each tag"
    for table in (
        truing.from_sklearn([shares], [*"abc"], multi_label=True, expected=np.array([[1, 0, 0]])),
        truing.from_sklearn(pairs, [*"abc"], multi_label=True, expected=[{"a"}]),
        truing.from_transformers([listed], multi_label=True, expected=["a"]),
    ):
        assert table["predicted", "confidence"].row(0) == ('["a"]', 0.55)
        assert truing.evaluate(table, field_type="tags").accuracy.estimate == 1
    with pytest.raises(InputError, match="top_k=None"):
        truing.from_transformers([listed, listed[:1]], multi_label=True)


def test_azure():
    def result(field):
        document = azure.AnalyzedDocument(doc_type="d", spans=[], confidence=1, fields={"q": field})
        return azure.AnalyzeResult(model_id="m", api_version="v", pages=[], documents=[document])

    def line(confidence, **members):
        return field(type="object", value_object=members, confidence=confidence)

    field = azure.DocumentField
    tea = line(
        0.95,
        Item=field(type="string", value_string="Tea", confidence=0.9),
        Price=field(
            type="currency", content="3.50", value_currency={"amount": 3.5}, confidence=0.8
        ),
        Tax=field(type="string", value_string="x", confidence=0.1),
    )
    name = field(type="string", value_string="Cake", confidence=0.9)
    cake = line(0.7, Item=name, Price=field(type="currency"))
    unsure = line(None, Item=field(type="string", value_string="Cake"))
    for lines, found in (
        ([tea, cake], ([TEA, CAKE], 0.7)),
        ([tea, unsure], "no confidence"),
        ([tea, line(0.9, Tax=name)], NO_MEMBER),
        ([name], WRONG_FORM),
        ([], "no answer"),
    ):
        assert read(result(field(type="array", value_array=lines)), ROWS) == found
    assert read(result(tea), RECORD) == (TEA, 0.95)
    assert read(result(line(None, **tea.value_object)), RECORD) == (TEA, 0.8)
    whole = field(type="array", value_array=[tea, cake, unsure], confidence=0.85)
    assert read(result(whole), ROWS) == ([TEA, CAKE, CAKE], 0.85)
    assert read(result(tea), ROWS) == read(result(name), RECORD) == WRONG_FORM
    kind = azure.DocumentFieldType.SELECTION_GROUP
    boxes = field(type=kind, value_selection_group=["b", "a"], confidence=0.9)
    assert read(result(boxes), TAGS) == (["a", "b"], 0.9)


def test_textract():
    def fields(confidence, **values):
        return [
            {
                "Type": {"Text": name.upper(), "Confidence": 99.0},
                "ValueDetection": {"Text": value, "Confidence": confidence},
            }
            for name, value in values.items()
        ]

    def expense(*lines):
        items = [{"LineItemExpenseFields": each} for each in lines]
        return {"LineItemGroups": [{"LineItems": items}], "SummaryFields": fields(95.0, **TEA)}

    def response(*documents):
        return textract("AnalyzeExpense", ExpenseDocuments=list(documents))

    tea, cake = fields(90.0, **TEA) + fields(5.0, expense_row="x"), fields(80.0, **CAKE)
    assert read(response(expense(tea, cake, cake)), ROWS) == ([TEA, CAKE, CAKE], 0.8)
    assert read(response(expense(tea)), RECORD) == (TEA, 0.95)
    assert read(response(expense(tea + cake)), ROWS) == "several different values"
    assert read(response(expense(tea, tea[2:])), ROWS) == NO_MEMBER
    assert read(response(expense(tea), expense(cake)), ROWS) == "line items of several documents"
    assert read(response(expense()), ROWS) == "no answer"


def test_document_ai():
    def line(confidence, **values):
        members = [entity(f"q/{name}", value, confidence) for name, value in values.items()]
        return entity("q", "", 1, properties=members)

    lines = Document(entities=[line(0.75, **TEA), entity("total", "3"), line(0.5, **CAKE)])
    assert read(lines, ROWS) == read(Document.to_json(lines), ROWS) == ([TEA, CAKE], 0.5)
    assert read(lines, RECORD) == "several different values"
    assert read(Document(entities=[line(0.75, **TEA)]), RECORD) == (TEA, 0.75)
    scored = entity("q", "", 0.875, properties=line(0.75, **TEA).properties)
    assert read(Document(entities=[scored]), RECORD) == (TEA, 0.875)
    assert read(Document(entities=[entity("q", "Tea 3.50")]), ROWS) == NO_MEMBER
    assert read(Document(entities=[entity("q", "b", 0.5), entity("q", "a")]), TAGS) == (
        ["a", "b"],
        0.5,
    )
    assert read(Document(entities=[entity("total", "3")]), ROWS) == "no answer"
