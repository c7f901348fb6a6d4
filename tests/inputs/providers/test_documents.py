import botocore.session
import pytest
from azure.ai.documentintelligence.models import AnalyzeResult
from botocore.validate import validate_parameters
from pytest import approx

import truing
from truing.errors import InputError
from truing.inputs.providers.prediction import Prediction
from truing.inputs.providers.region import Region
from truing.inputs.providers.response import read_response
from truing.policy.question import Question

BOX = {"BoundingBox": {"Left": 0.5, "Top": 0.25, "Width": 0.2, "Height": 0.1}}


def field(name):
    return Question(kind="field", name=name)


def textract(operation, **response):
    """Check a response against the shape in AWS's own service model."""
    service = botocore.session.get_session().get_service_model("textract")
    validate_parameters(response, service.operation_model(operation).output_shape)
    return response


def block(kind, name, *links, **more):
    relationships = [{"Type": link, "Ids": ids} for link, *ids in links]
    return {"BlockType": kind, "Id": name, "Relationships": relationships, **more}


@pytest.fixture(scope="module")
def document():
    blocks = [
        block("QUERY", "q", ("ANSWER", "a"), Query={"Text": "How much?", "Alias": "total"}),
        block("QUERY_RESULT", "a", Text="18.20", Confidence=0.9, Geometry=BOX, Page=2),
        block("QUERY", "unanswered", Query={"Text": "Which day?", "Alias": "day"}),
        block("KEY_VALUE_SET", "k", ("CHILD", "w1"), ("VALUE", "v"), EntityTypes=["KEY"]),
        block("KEY_VALUE_SET", "v", ("CHILD", "w2", "w3"), EntityTypes=["VALUE"], Confidence=95.0),
        block("WORD", "w1", Text="Town:", Confidence=99.0),
        block("WORD", "w2", Text="Cape", Confidence=99.0),
        block("WORD", "w3", Text="Town", Confidence=71.0),
    ]
    return textract("AnalyzeDocument", AnalyzeDocumentModelVersion="1.0", Blocks=blocks)


def test_a_textract_confidence_is_per_cent_even_below_one(document):
    assert read_response(document, field("total")) == Prediction(
        model="textract-document-1.0",
        wording="How much?",
        predicted="18.20",
        confidence=0.009,
        region=Region(2, 0.5, 0.25, 0.2, 0.1),
    )
    unanswered = read_response(document, field("day"))
    assert (unanswered.refusal, unanswered.wording) == ("no answer", "Which day?")


def test_a_form_value_is_as_sure_as_its_least_sure_word_and_never_partial(document):
    town = read_response(document, field("town"))
    assert (town.predicted, town.confidence) == ("Cape Town", 0.71)
    assert read_response(document | {"Blocks": document["Blocks"][:-1]}, field("town")).refusal


def test_an_adapter_is_part_of_the_model(document):
    request = {"AdaptersConfig": {"Adapters": [{"AdapterId": "abc", "Version": "2"}]}}
    assert read_response(document, field("total"), request=request).model.endswith("1.0+abc.2")


def test_an_expense_without_a_version_is_an_alias_and_conflicting_values_go_to_a_person():
    def expense(*values):
        kind = {"Text": "TOTAL", "Confidence": 80.0}
        fields = [{"Type": kind, "ValueDetection": {"Text": v, "Confidence": 96.0}} for v in values]
        return textract("AnalyzeExpense", ExpenseDocuments=[{"SummaryFields": fields}])

    total = read_response(expense("18.20", "18.20"), field("total"))
    assert (total.predicted, total.confidence, total.alias) == ("18.20", 0.8, total.model)
    assert "different" in read_response(expense("18.20", "3.00"), field("total")).refusal
    with pytest.raises(InputError, match="yes/no"):
        read_response(expense("18.20"), Question(kind="yes_no", name="total"))


def test_an_expense_line_is_found_by_its_path():
    def line(price):
        value = {"Text": price, "Confidence": 90.0}
        return {"LineItemExpenseFields": [{"Type": {"Text": "PRICE"}, "ValueDetection": value}]}

    groups = [{"LineItems": [line("1.00"), line("2.00")]}]
    response = textract("AnalyzeExpense", ExpenseDocuments=[{"LineItemGroups": groups}])
    assert read_response(response, field("price"), key="LineItems.1.PRICE").predicted == "2.00"
    assert read_response(response, field("price")).refusal == "no answer"


def test_a_blueprints_confidence_is_not_per_cent():
    output = {"explainability_info": [{"Total": {"value": 18.2, "confidence": 0.9}}]}
    total = read_response(output, field("total"))
    assert (total.predicted, total.confidence, total.alias) == ("18.2", 0.9, total.model)


def test_an_empty_identity_field_is_not_present():
    empty = {"Type": {"Text": "MIDDLE_NAME"}, "ValueDetection": {"Text": "", "Confidence": 99.0}}
    documents = [{"IdentityDocumentFields": [empty]}]
    response = textract("AnalyzeID", AnalyzeIDModelVersion="1.0", IdentityDocuments=documents)
    assert read_response(response, field("middle_name")) == Prediction(
        model="textract-id-1.0", predicted="not present", confidence=0.99
    )


AMOUNT = {"type": "currency", "valueCurrency": {"amount": 1250.0}, "confidence": 0.8}
AZURE = {
    "apiVersion": "2024-11-30",
    "modelId": "prebuilt-invoice",
    "pages": [{"pageNumber": 1, "width": 8, "height": 10}],
    "keyValuePairs": [
        {"key": {"content": "Town:"}, "value": {"content": "Paarl"}, "confidence": 0.6}
    ],
    "documents": [
        {
            "docType": "invoice",
            "confidence": 1,
            "fields": {
                "InvoiceId": {
                    "valueString": "007",
                    "confidence": 0.97,
                    "boundingRegions": [{"pageNumber": 1, "polygon": [2, 1, 4, 1, 4, 2, 2, 2]}],
                },
                "DueDate": {"valueDate": "2027-04-03", "content": "3/4/27", "confidence": 0.9},
                "Tax": {"type": "currency", "confidence": 0.7},
                "Vendor": {"valueString": "Acme"},
                "Tip": AMOUNT,
                "Items": {
                    "valueArray": [{"valueObject": {"Amount": AMOUNT | {"content": "1 250,00"}}}]
                },
            },
        }
    ],
}


@pytest.mark.parametrize("response", [AnalyzeResult(AZURE), AZURE, {"analyzeResult": AZURE}])
def test_azure_fields(response):
    def read(key):
        found = read_response(response, field("anything"), key=key)
        assert found.model == "prebuilt-invoice@2024-11-30"
        return found.refusal or (found.predicted, found.confidence)

    assert read("invoice_id") == ("007", 0.97)
    assert read("DueDate") == ("2027-04-03", 0.9)
    assert read("Items.0.Amount") == ("1 250,00", 0.8)
    assert read("Tax") == ("not present", 0.7)
    assert read("town") == ("Paarl", 0.6)
    assert read("docType") == ("invoice", 1)
    assert read("Vendor") == "no confidence"
    assert read("Tip") == "a value without its text"
    assert read("Items.1.Amount") == "no answer"
    region = read_response(response, field("invoice_id")).region
    assert (region.left, region.top, region.width, region.height) == approx((0.25, 0.1, 0.25, 0.1))


def expense_of(*values, **more):
    fields = [
        {"Type": {"Text": "TOTAL"}, "ValueDetection": {"Text": text, "Confidence": confidence}}
        for text, confidence in values
    ]
    return {"ExpenseDocuments": [{"ExpenseIndex": 1, "SummaryFields": fields}], **more}


def test_readings_agree_as_the_question_compares_them():
    def total(*values):
        found = read_response(
            expense_of(*values), Question(kind="field", name="total", field_type="money")
        )
        return found.refusal or found.predicted

    assert total(("$18.20", 90.0), ("18.20", 99.0)) == "18.20"
    assert total(("18.20", 99.0), ("$18.20", 90.0), ("€18.20", 90.0)) == "several different values"
    assert total(("18.20", 99.0), ("3.00", None)) == "no confidence"


def test_another_expense_version_borrows_no_policy():
    ledger = truing.open(":memory:")
    rule = {"kind": "field", "wording": "Total?", "model": "textract-expense-1.0", "threshold": 0.9}
    ledger.configure({"questions": {"total": rule}})
    routes = {}
    for version in ("1.0", "2.0"):
        response = expense_of(("18.20", 99.0), AnalyzeExpenseModelVersion=version)
        decision = ledger.decide(
            "total", item=version, response=textract("GetExpenseAnalysis", **response)
        )
        routes[decision.model] = decision.route
    ledger.close()
    assert routes == {"textract-expense-1.0": "automate", "textract-expense-2.0": "manual"}


def with_nulls(value, shape):
    """Fill in every member that the service model allows, as Textract does on S3."""
    if value is None or shape.type_name not in ("structure", "list"):
        return value
    if shape.type_name == "list":
        return [with_nulls(each, shape.member) for each in value]
    return {name: with_nulls(value.get(name), member) for name, member in shape.members.items()}


def test_the_nulls_that_textract_writes_to_s3_change_nothing(document):
    service = botocore.session.get_session().get_service_model("textract")
    for operation, response, name in (
        ("GetDocumentAnalysis", document, "total"),
        ("GetDocumentAnalysis", document, "town"),
        ("GetExpenseAnalysis", expense_of(("18.20", 99.0)), "total"),
    ):
        saved = with_nulls(response, service.operation_model(operation).output_shape)
        assert read_response(saved, field(name)) == read_response(response, field(name))
        assert read_response(saved, field(name)).refusal is None


def test_an_incomplete_textract_result_is_never_an_answer(document):
    first, last = block("PAGE", "p1"), block("PAGE", "p2", ("CHILD", "q"))

    def job(*blocks, **more):
        stated = {"JobStatus": "SUCCEEDED", "DocumentMetadata": {"Pages": 2}, "Blocks": [*blocks]}
        response = textract("GetDocumentAnalysis", **document | stated | more)
        return read_response(response, field("total"))

    rest = document["Blocks"]
    assert job(first, last, *rest).predicted == "18.20"
    assert job(first, last, *rest, NextToken="kept from the first piece").predicted == "18.20"
    for more in ({"JobStatus": "PARTIAL_SUCCESS"}, {"Warnings": [{"Pages": [1]}]}):
        assert job(last, *rest, **more).refusal == "a document that was not read in full"
    for status in ("IN_PROGRESS", "FAILED"):
        with pytest.raises(InputError, match=status):
            job(first, last, *rest, JobStatus=status)
    for piece in ([last, *rest], [first, last, *rest[:-1]]):
        with pytest.raises(InputError, match="one piece"):
            job(*piece)
    with pytest.raises(InputError, match="one piece"):
        read_response(expense_of(("18.20", 99.0), NextToken="more"), field("total"))


def test_an_azure_warning_is_a_refusal():
    warned = AZURE | {"warnings": [{"code": "SomeCode", "message": "Page 2", "target": "2"}]}
    for response in (warned, AnalyzeResult(warned)):
        found = read_response(response, field("invoice_id"))
        assert found.refusal == "the analysis has a warning: SomeCode"
    assert read_response(AZURE | {"warnings": []}, field("invoice_id")).predicted == "007"


def test_an_unfinished_azure_analysis_is_an_error():
    with pytest.raises(InputError, match="'running'"):
        read_response({"status": "running", "analyzeResult": AZURE}, field("invoice_id"))


def test_an_azure_model_of_ones_own_is_an_alias_and_its_fields_may_have_any_name():
    def text(value):
        return {"valueString": value, "confidence": 0.9}

    lines = {"valueArray": [{"valueObject": {"Qty.": text("2")}}]}
    fields = {"Invoice No.": text("A-7"), "V.A.T. lines": lines}
    fields |= {"Sub total": text("1"), "Subtotal": text("2")}
    response = AZURE | {"modelId": "forms", "documents": [{"fields": fields}]}

    def read(key):
        found = read_response(response, field(key))
        assert found.alias == found.model == "forms@2024-11-30"
        return found.refusal or found.predicted

    assert read("Invoice No.") == read("invoice_no") == "A-7"
    assert read("V.A.T. lines.0.Qty.") == read("Subtotal") == "2"
    assert read("sub_total") == "several different values"
    assert read_response(AZURE, field("invoice_id")).alias is None
