"""Tables of tags, records and rows, and what a report says of them."""

import json
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import truing
from truing import InputError
from truing.inputs.cells import as_series
from truing.inputs.options import ReadOptions
from truing.inputs.read import read_scored
from truing.policy.given import json_text

TEA, CAKE = {"item": "Tea", "amount": 3.1}, {"item": "Cake", "amount": 1.125}
ROWS = {"field_type": "rows", "members": "item,amount:money"}
CASES = {
    "tags": [
        (["a", "b"], ["B", "a"], 1),
        ([], [], 1),
        (["a"], ["a", "b"], 0),
        (["a"], [], 0),
        (None, ["a"], None),
    ],
    "record": [
        ({"item": "Tea"}, TEA, 0),
        (TEA, {"amount": 3.1, "item": "tea"}, 1),
        (None, TEA, None),
    ],
    "rows": [
        ([], [], 1),
        ([{"item": "Tea", "amount": 3}], [TEA], 0),
        ([TEA, CAKE], [CAKE, TEA], 1),
        ([TEA], [TEA, TEA], 0),
    ],
}


def scored(table, **options):
    return read_scored(table, ReadOptions.of(**options))


def marks(found):
    return [None if np.isnan(each) else each for each in found.correct]


@pytest.mark.parametrize("field_type", CASES)
def test_every_form_of_table_is_read_alike(field_type, tmp_path):
    predicted, expected, right = map(list, zip(*CASES[field_type], strict=True))
    table = {"predicted": predicted, "expected": expected, "confidence": [0.9] * len(right)}
    frame = pd.DataFrame(table)
    frame.to_csv(tmp_path / "pandas.csv", index=False)
    lines = [json.dumps(row) for row in frame.to_dict("records")]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    (tmp_path / "a.json").write_text(f"[{','.join(lines)}]")
    pl.read_ndjson(tmp_path / "a.jsonl").write_parquet(tmp_path / "a.parquet")
    options = (
        {"field_type": field_type} if field_type == "tags" else ROWS | {"field_type": field_type}
    )
    for source in (table, frame, pd.read_parquet(tmp_path / "a.parquet"), *tmp_path.iterdir()):
        assert marks(scored(source, **options, locale="de_DE")) == right, source
        with pytest.raises(InputError, match="--field-type tags, record or rows"):
            scored(source)


def test_narrow_floats_and_decimals_are_the_numbers_that_they_stand_for():
    for amount, dtype in ((3.1, pl.Float32), (Decimal("3.100"), pl.Decimal(10, 3))):
        lines = pl.Series([[{"amount": amount}]], dtype=pl.List(pl.Struct({"amount": dtype})))
        table = {"predicted": lines, "expected": ['[{"amount": "3,10"}]'], "confidence": [0.9]}
        assert marks(scored(table, **ROWS, locale="de_DE")) == [1]


def test_typed_tags_and_the_words_for_no_truth():
    truths = ["b; A", "none", "not present", "pending", "ambiguous", "", "NA", "a | b"]
    table = {"predicted": ["a, b", *["[]"] * 6, "null"], "expected": truths, "confidence": [1] * 8}
    found = scored(table, field_type="tags")
    assert marks(found) == [1, 1, 0, *[None] * 5]
    assert np.flatnonzero(found.unresolved).tolist() == [3, 4, 5, 6]
    assert np.flatnonzero(found.refused).tolist() == [7]


def test_a_misfit_is_a_refusal_from_the_model_and_an_error_in_the_truth():
    table = {"predicted": [[TEA], [{"tax": 1}], "oops"], "confidence": [0.9] * 3}
    found = scored(table | {"expected": [[TEA]] * 3}, **ROWS)
    assert found.refused.tolist() == [False, True, True]
    assert any("row 2" in note for note in found.notes)
    with pytest.raises(InputError, match=r"row 2: expected .* 'tax' is not one of the members"):
        scored(table | {"expected": table["predicted"]}, **ROWS)
    assert marks(scored(table | {"correct": [0, 1, 1]}, **ROWS)) == [0, None, None]


def test_the_confidence_is_that_of_the_weakest_part():
    shares = {"p_a": [0.9, 0.1, 0.9], "p_b": [0.4, 0.2, None]}
    found = scored(shares | {"expected": ["a", "none", "a"]}, field_type="tags")
    assert (found.score[:2].tolist(), marks(found)) == ([0.6, 0.8], [1, 1, None])
    found = scored(shares | {"predicted": ["a, b", "c", "a"]}, field_type="tags")
    assert (found.score[0], found.refused.tolist()) == (0.4, [False, True, True])
    parts = [[{"item": 0.9, "amount": 0.7}, {"item": 0.8, "amount": 1}], [0.9, None]]
    found = scored({"predicted": [[TEA, CAKE]] * 2, "confidence": parts}, **ROWS)
    assert (found.score[0], found.refused[1]) == (0.7, True)


def test_a_report_says_which_parts_cause_the_errors():
    answers = [[TEA, CAKE], [CAKE | {"amount": 9}, TEA], [TEA], [{"item": "Tea"}, CAKE, CAKE]]
    table = {
        "predicted": answers * 10,
        "expected": [[TEA, CAKE]] * 40,
        "confidence": [0.9] * 40,
        "weight": [1, 2, 1, 1] * 10,
    }
    found = truing.evaluate(table, **ROWS)
    shares = {(e.part, e.problem): e.share_of_errors for e in found.wrong_parts}
    assert {fault: (rate.count, rate.total, rate.estimate) for fault, rate in shares.items()} == {
        ("amount", "wrong"): (10, 30, 0.5),
        ("amount", "missing"): (10, 30, 0.25),
        ("(a whole line)", "missing"): (10, 30, 0.25),
        ("(a whole line)", "extra"): (10, 30, 0.25),
    }
    assert "Share of the wrong answers" in str(found)
    table = {"predicted": ["a, b", "B"], "expected": ["a, c", "none"], "confidence": [0.9] * 2}
    found = truing.evaluate(table, field_type="tags").wrong_parts
    faults = [(each.part, each.problem, each.share_of_errors.count) for each in found]
    assert faults == [("b", "extra", 2), ("c", "missing", 1)]


@pytest.mark.parametrize("field_type", ["record", "rows"])
def test_a_column_is_stored_as_each_of_its_cells_would_be(field_type):
    question = ReadOptions.of(**ROWS | {"field_type": field_type}).field()
    values = ["a", " a", "a\xa0", "", "Not  PRESENT", "é\\n", "a\tb", "\x7f\u2028z", "1.250", "},{"]
    members = [f'"{name}":"{v}"' for name in ("item", "amount", "Item", "tax") for v in values]
    rng, cells = np.random.default_rng(0), []
    for _ in range(1500):
        parts = rng.choice(members[: rng.choice([20, 40])], rng.integers(3))
        line = "{" + rng.choice([",", ",", ""]).join(parts) + rng.choice(["}", "}", ",}"])
        cells.append(line if field_type == "record" else f"[{line}]")

    def stored(cell):
        try:
            return question.parse_answer(cell)
        except InputError:
            return None

    found = read_scored({"predicted": cells, "confidence": [1] * len(cells)}, question=question)
    assert as_series(found.predicted).to_list() == [*map(stored, cells)]


@pytest.mark.parametrize(
    ("field_type", "value", "confidence", "is_whole"),
    [
        ("rows", [TEA, CAKE, TEA], [0.9], False),
        ("rows", [TEA, CAKE], [0.9, {"item": 0.9}], False),
        ("rows", [TEA, {"item": "Bun"}], [0.9, {"Item": 0.9, "amount": None}], True),
        ("rows", [TEA, CAKE, TEA], {"item": 0.9, "amount": 0.9}, True),
        ("rows", [], [0.9], True),
        ("record", TEA, {"item": 0.9}, False),
        ("record", TEA, {"item": 0.9, "amount": None, "tax": 0.9}, False),
        ("record", TEA, [0.9], False),
        ("record", TEA, [0.9, 0.9], True),
        ("tags", ["a", "b"], {"a": 0.9, "c": 0.9}, False),
        ("tags", ["a", "b"], {"A": 0.9, "b": 0.9}, True),
    ],
)
def test_a_part_without_a_confidence_makes_a_refusal(field_type, value, confidence, is_whole):
    table = {"predicted": [json.dumps(value)], "confidence": [json.dumps(confidence)]}
    found = scored(table, field_type=field_type)
    routing = truing.Policy(question=found.question).decide(predicted=value, confidence=confidence)
    assert (not found.refused[0], not routing.refusal) == (is_whole, is_whole)


def test_rows_that_pandas_read_from_parquet_and_wrote_as_text():
    odd = {
        "item": 'It\'s "1 2" {a} {b}\xa0nan',
        "amount": Decimal("1.250"),
        "day": date(2026, 4, 3),
    }
    lines = [odd, {"item": "Bun", "amount": None, "day": None}, odd]
    frame = pl.DataFrame({"predicted": [lines], "confidence": [[0.9, 0.75, 1.0]]}).to_pandas()
    table = pl.read_csv(frame.to_csv(index=False).encode())
    assert "}\n {" in table["predicted"][0]
    members = "item,amount:money,day:date"
    found = scored(
        table.with_columns(expected=pl.lit(json_text(lines))), **ROWS | {"members": members}
    )
    assert (marks(found), found.score[0]) == ([1], 0.75)


def test_a_misspelt_member_is_not_offered_as_the_right_one():
    table = {"predicted": [[TEA]], "expected": [[TEA]], "confidence": [0.9]}
    with pytest.raises(InputError, match=r"'amount' is not .* given as item, amout\.$"):
        scored(table, field_type="rows", members="item,amout:money")
