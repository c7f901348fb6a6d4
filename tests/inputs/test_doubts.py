"""Dates and amounts that do not read as exactly one, as labels and as the model's answers."""

import polars as pl
import pytest

import truing
from truing import InputError
from truing.inputs.options import ReadOptions
from truing.inputs.read import read_scored

DATE, MONEY = {"field_type": "date"}, {"field_type": "money"}
ROWS = {"field_type": "rows", "members": "item,day:date,amount:money"}
TWO_WAYS = [
    (DATE, "6 Sep 2026", "06/09/2026", "either way round"),
    (DATE, "6/9/2026", "06/09/2026", "either way round"),
    (MONEY, "1250.00", "$1,250", "thousands or decimals"),
    (ROWS, "Tea | 2026-09-06 | 3", "Tea | 06/09/2026 | 3", "either way round"),
    (ROWS, '[{"item":"Tea","day":"2026-09-06"}]', '[{"item":"Tea","day":"06/09/2026"}]', "either"),
    (ROWS, '[{"item":"Tea","amount":"1250"}]', '[{"item":"Tea","amount":"1,250"}]', "thousands"),
    (ROWS, "Tea | 9x | 1250", "Tea | 9x | 1,250", "thousands or decimals"),
]


def table(answers, truths):
    return pl.DataFrame({"predicted": answers, "expected": truths}).with_columns(confidence=0.9)


def said(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize(("options", "answer", "truth", "cause"), TWO_WAYS)
def test_a_truth_with_two_readings_needs_a_locale(options, answer, truth, cause):
    rows = table(["not present", answer], ["not present", truth])
    typed = rows.with_columns(
        compare_as=pl.Series(["text", " ".join(options.values())]),
    )
    for source, stated in ((rows, options), (typed, {})):
        with pytest.raises(InputError, match=f"row 2: expected .*{cause}.*--locale en_GB"):
            truing.evaluate(source, **stated)
        assert truing.evaluate(source, **stated, locale="en_GB").accuracy.count == 2


def test_a_second_label_with_two_readings_needs_a_locale():
    rows = table(["2026-09-06"], ["2026-09-06"]).with_columns(second_label=pl.lit("06/09/2026"))
    with pytest.raises(InputError, match=r"second_label .* either way round"):
        truing.evaluate(rows, **DATE)


def test_doubt_that_changes_no_verdict_is_no_error():
    answers = ["06/09/2026", "09/06/2026", "2026-09-07", "46271", "46272", "not present"]
    truths = ["06/09/2026", "06/09/2026", "06/09/2026", "46271", "46271", "46271"]
    report = truing.evaluate(table(answers, truths), **DATE)
    assert report.accuracy.count == 2 and "such in all" not in said(report)


def test_true_day_numbers_are_refused():
    with pytest.raises(InputError, match=r"row 1: .*spreadsheet's day number.*Format the column"):
        truing.evaluate(table(["2026-09-06"], [46271]), **DATE)


def test_a_few_unreadable_truths_are_misprints_and_many_are_an_error():
    days = ["2026-09-06"] * 40
    few = truing.evaluate(table(days, ["31/02/2026", "[erased 1]", "N/A", *days[3:]]), **DATE)
    assert few.accuracy.count == 37 and "as a date (1 such in all)" in said(few)
    with pytest.raises(InputError, match=r"cannot be read as a date \(40 such in all\)"):
        truing.evaluate(table(days, ["Sunday 6 September 2026"] * 40), **DATE)


@pytest.mark.parametrize(
    ("answer", "cause"), [("06/09/2026", "either way round"), ("46271", "day number")]
)
def test_a_models_doubtful_answer_is_wrong_and_the_result_says_why(answer, cause):
    report = truing.evaluate(table([answer], ["2026-09-06"]), **DATE)
    assert report.accuracy.count == 0 and cause in said(report)


def test_a_policy_without_a_locale_does_not_ask_for_one_twice():
    rows, question = table(["2026-09-06"], ["06/09/2026"]), truing.Question(kind="field", **DATE)
    with pytest.raises(InputError, match="policy or question has no locale"):
        read_scored(rows, ReadOptions(locale="en_GB"), question=question)


def test_a_candidate_is_not_marked_wrong_for_reading_a_label_that_the_baseline_copied():
    baseline = table(["06/09/2026"] * 3, ["06/09/2026"] * 3)
    candidate = {"predicted": ["2026-09-06"] * 3, "confidence": [0.9] * 3}
    with pytest.raises(InputError, match=r"row 1: .*either way round.*--locale"):
        truing.compare(baseline, candidate, **DATE)
    assert truing.compare(baseline, candidate, **DATE, locale="en_GB").changes.total == 0
