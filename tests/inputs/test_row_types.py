"""Tables whose rows are of several types: a whole receipt, and a ledger's export."""

import json

import numpy as np
import polars as pl
import pytest

import truing
from tests.ledgers import OWNER
from truing import InputError

TEA, CAKE = {"item": "Tea", "price": "3.50"}, {"item": "Cake", "price": "4"}
LINES = json.dumps([TEA, CAKE])
# Each field's type, the model's answer, a truth that only that type finds equal, and a wrong one.
RECEIPT = {
    "total": ("money", "7.50", "7,5", "7.80"),
    "code": ("identifier", "0 07", "007", "7"),
    "lines": ("rows item,price:money", LINES, "cake | 4.00; tea | 3.5", "tea | 3.50"),
    "tags": ("tags", '["a","b"]', "b, a", "a"),
    "shop": (None, "Ada", "ADA", "Bob"),
}


def receipts(count):
    """Every tenth receipt has one wrong field, which alone has a confidence under 0.9."""
    rows = []
    for number in range(count):
        for at, (field, (stated, said, right, wrong)) in enumerate(RECEIPT.items()):
            is_wrong = number % 50 == 10 * at
            confidence = 0.5 if is_wrong else 0.9 + (number * 7 + at) % 100 / 1000
            truth = wrong if is_wrong else right
            rows.append((f"{number}-{at}", number, field, stated, said, truth, confidence))
    names = ["id", "document", "field", "compare_as", "predicted", "expected", "confidence"]
    return pl.DataFrame(rows, names, orient="row")


def test_each_row_is_compared_by_its_own_type():
    table = receipts(50)
    report = truing.evaluate(table.with_columns(second_label="predicted"))
    assert report.accuracy.count == report.labellers.agreement.count == 245
    for field in RECEIPT:
        assert truing.evaluate(table, where={"field": field}).accuracy.count == 49
    other = table.select("id", "confidence", predicted="expected")
    changes = truing.compare(table, other).changes
    assert (changes.fixed, changes.broken) == (5, 0)


@pytest.mark.parametrize("options", [{}, {"field_type": "money"}, {"kind": "field"}])
def test_lists_among_plain_values_are_never_taken_for_text_unasked(options):
    table = receipts(50)
    untyped = table.with_columns(pl.col("compare_as").replace("tags", None))
    plain = table.with_columns(expected="predicted").filter(field="shop").drop("compare_as", "id")
    rare = pl.concat([plain] * 3)
    rare[0, "predicted"] = LINES
    assert truing.evaluate(rare, **options).accuracy.count == 149  # the model's mistake
    rare[0, "expected"] = LINES
    for each in (table.drop("compare_as"), untyped, rare):
        with pytest.raises(InputError, match=r"holds lists or objects.*compare_as"):
            truing.evaluate(each, **options)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("compare_as", "mony", "row 3: compare_as .*Did you mean 'money'"),
        ("compare_as", '{"within": 1}', "row 3: compare_as .*order must list"),
        ("compare_as", '{"type": "rows"}', "row 3: compare_as .*unknown field"),
        ("expected", '[{"tax": 1}]', "row 3: expected .*'tax' is not one of the members"),
    ],
)
def test_a_bad_cell_names_its_row(column, cell, message):
    table = receipts(5)
    table[2, column] = cell
    with pytest.raises(InputError, match=message):
        truing.evaluate(table)


def test_one_tolerance_covers_whole_receipts(tmp_path):
    table = receipts(200)
    table[7, "predicted"] = '[{"tax": 1}]'  # It would be automated, so it must count as wrong.
    truing.fit(table, max_error="5%", per="document").save(tmp_path / "policy.json")
    policy = truing.Policy.load(tmp_path / "policy.json")
    assert policy.threshold > 0.5 and policy.certificate.document_errors.documents.count == 1

    new = table.drop("expected", "compare_as")
    routes = truing.apply(policy, new)["route"] == "automate"
    assert (routes == (table["confidence"] >= policy.threshold)).all()
    new = {"predicted": [LINES, LINES, "7.50"], "confidence": ["[0.99, 1]", "[0.99]", "0.99"]}
    assert truing.apply(policy, new)["route"].to_list() == ["automate", "manual", "automate"]
    assert policy.decide(predicted=[TEA, CAKE], confidence=[0.99, 1]).route == "automate"
    assert policy.decide(predicted=[TEA, CAKE], confidence=[0.99]).refusal

    with pytest.raises(InputError, match="Add the column compare_as"):
        truing.compare(table, table.drop("compare_as"))


def test_an_export_gives_the_ledgers_own_figures(open_ledger, tmp_path):
    rows = {"field_type": "rows", "members": {"item": "text", "price": "money"}}
    asked = {
        "total": ({"field_type": "money", "locale": "de_DE"}, "1.250", "1250,00", "1,25"),
        "code": ({"field_type": "identifier"}, "0 07", "007", "7"),
        "lines": (rows, [TEA, CAKE], [CAKE | {"price": "4.00"}, TEA], [TEA]),
        "shop": (rows | {"field_type": "record"}, TEA, TEA | {"price": "3,5"}, CAKE),
        "tags": ({"field_type": "tags"}, ["a", "b"], ["B", "a"], []),
        "stars": ({"kind": "choice", "labels": ["d", "b", "c", "a"], "within": 1}, "d", "b", "c"),
        "team": ({"kind": "choice", "labels": ["x", "y"]}, "x", "x", "y"),
    }
    ledger = open_ledger(settings=None)
    ledger.configure({"questions": {q: {"kind": "field"} | each[0] for q, each in asked.items()}})
    for name, (_, said, right, wrong) in asked.items():
        past = {"id": [*range(6)], "predicted": [said] * 6, "expected": [wrong, right, right] * 2}
        past["confidence"] = np.linspace(0.6, 0.9, 6)
        ledger.import_labels(name, past, random=True, blind=True, model="m")
    for erased in ([], ["0", "1"], ["2", "3", "4", "5"]):
        if erased:
            ledger.erase(erased, **OWNER)
        ledger.export(path := tmp_path / f"{len(erased)}.csv")
        accuracy = truing.evaluate(path).accuracy
        assert (accuracy.count, accuracy.total) == (4 * len(asked), 6 * len(asked))
        for name in asked:
            accuracy = truing.evaluate(path, where={"question": name}).accuracy
            assert (accuracy.count, accuracy.total) == (4, 6)
    assert truing.evaluate(path, where={"question": "stars"}, within=0).accuracy.count == 0
    with pytest.raises(InputError, match="several types"):
        ledger.import_labels("code", path, random=True, blind=True, model="m")
    with pytest.raises(InputError, match="several types"):
        ledger.publish("code", truing.fit(path, threshold=0.9), model="m", **OWNER)


def label_sheets(folder, truth, **options):
    """Run a sample to its end, giving each row the label that `truth` has for its id."""
    result = truing.sample(folder=folder, sheet_format="csv", seed=1, **options)
    while result.sheet:
        sheet = pl.read_csv(result.sheet, infer_schema=False)
        sheet.with_columns(label=pl.col("id").replace_strict(truth)).write_csv(result.sheet)
        result = truing.sample(options["source"], folder=folder)
    return result


def test_a_sample_judges_each_label_by_its_rows_type(tmp_path):
    table = receipts(400)
    options = {"source": table.drop("expected"), "max_error": "5%", "per": "document"}
    result = label_sheets(tmp_path, dict(table["id", "expected"].rows()), budget=1000, **options)
    assert result.certificate.threshold > 0.5
    guide = (tmp_path / "guide.txt").read_text()
    assert "item | price; item | price" in guide and "every tag that applies" in guide


def test_a_sample_takes_a_label_as_the_screen_spells_it(tmp_path):
    said = ["card_arrival", "top_up", "pin"] * 100
    table = {"id": [f"t{n}" for n in range(300)], "predicted": said, "confidence": [0.99] * 300}
    truth = {item: label.replace("_", " ") for item, label in zip(table["id"], said, strict=True)}
    assert label_sheets(
        tmp_path, truth, source=table, max_error="5%", budget=200
    ).certificate.certified


def test_a_label_off_its_own_rows_scale_is_told_that_scale(tmp_path):
    rating = '{"within": 1, "order": [1, 2, 3, 4, 5]}'
    table = {
        "text": ["words"] * 4,
        "predicted": ["3", "9.50"] * 2,
        "confidence": [0.9] * 4,
        "compare_as": [rating, "money"] * 2,
    }
    options = {"design": "uniform", "budget": 4, "sheet_format": "csv"}
    sheet = truing.sample(table, tmp_path / "audit", **options).sheet
    pl.read_csv(sheet).with_columns(label=pl.lit("7")).write_csv(sheet)
    with pytest.raises(InputError, match="must be one of 1, 2, 3, 4, 5, or 'ambiguous'"):
        truing.sample(table, tmp_path / "audit")


@pytest.mark.parametrize(
    "cell", ["ROWS ITEM,PRICE:MONEY", '{"field_type": "Rows", "members": {"a": "MONEY"}}']
)
def test_types_may_be_written_in_capitals(cell):
    name = "a" if cell.startswith("{") else "price"
    said, true = (json.dumps([{name: each}]) for each in ("3.5", "3,50"))
    table = {"predicted": [said], "expected": [true], "confidence": [0.9], "compare_as": [cell]}
    assert truing.evaluate(table).accuracy.count == 1


def test_rows_typed_with_commas_are_told_the_form(tmp_path):
    table = receipts(4).with_columns(
        pl.col("expected").replace(RECEIPT["lines"][2], "Tea 3.50, Cake 4.00")
    )
    form = r"neither a list nor an object\. Give JSON, or type item \| price, with a semicolon"
    for where in ({}, {"field": "lines"}):
        with pytest.raises(InputError, match=form):
            truing.evaluate(table, where=where)
    truth, scores = dict(table["id", "expected"].rows()), table.drop("expected")
    with pytest.raises(InputError, match=form):
        label_sheets(tmp_path, truth, source=scores, design="uniform", budget=20)


def test_receipts_that_come_again_under_other_names_certify_nothing():
    noise = np.random.default_rng(0).random(2000) / 1e4
    once = receipts(400).drop("id").with_columns(pl.col("confidence") + noise)
    options = {"max_error": "5%", "per": "document"}
    again = once.with_columns(pl.col("document") + 400)
    with pytest.raises(InputError, match="in this table 2 times"):
        truing.fit(pl.concat([once, again]), **options)
    assert truing.fit(pl.concat([once, once]), **options).certified


def test_a_few_customers_who_each_have_every_score_are_no_copies():
    rng = np.random.default_rng(0)
    scores = {"confidence": rng.integers(75, 100, 6000) / 100, "customer": np.arange(6000) % 30}
    table = pl.DataFrame(scores).with_columns(predicted=pl.lit("a"), expected=pl.lit("a"))
    for each in (table, pl.concat([table, table])):
        assert truing.fit(each, max_error="30%").certified


def test_documents_that_are_named_by_id_are_told_the_option():
    table = receipts(400).drop("id").rename({"document": "id"})
    with pytest.raises(InputError, match="ledger's export, pass --document id"):
        truing.fit(table, max_error="5%", per="document")
    assert truing.fit(table, max_error="5%", per="document", document="id").certified
