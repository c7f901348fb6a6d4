import botocore.session
import pytest
from azure.ai.documentintelligence.models import AnalyzeResult
from botocore.validate import validate_parameters
from pytest import approx

from truing.errors import InputError
from truing.inputs.providers.prediction import Prediction, Region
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


def test_an_expense_has_no_version_and_conflicting_values_go_to_a_person():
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
