from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import truing
from benchmarks.evidence.drift_alarms import census
from benchmarks.inputs import choice_frame, yes_no_frame
from truing.errors import InputError
from truing.policy.question import Question
from truing.policy.rules import Threshold


def daily(*sizes):
    days = [date(2026, 3, 1) + timedelta(days=day) for day in range(len(sizes))]
    times = [day for day, size in zip(days, sizes, strict=True) for _ in range(size)]
    return yes_no_frame(len(times)).with_columns(time=pl.Series(times))


@pytest.mark.parametrize("rows", [1000, 5000])
def test_the_census_block_is_found_and_the_first_two_years_are_quiet(real_data, rows):
    real_data("census_employment_drift")
    inside, outside, early = census(rows)
    assert all(inside) and len(inside) >= 3
    assert not any(early) and not any(outside)


def test_two_tables_give_what_their_arrays_do():
    before, now = yes_no_frame(3000), yes_no_frame(800, seed=1)
    report = truing.drift_table(now, before, threshold="20%")
    arrays = truing.drift(before["probability"], now["probability"], threshold=0.2)
    assert report.edges == arrays.edges
    assert vars(replace(arrays, edges=())).items() <= vars(report.periods[0]).items()


def test_the_first_days_are_the_reference_and_short_days_are_pooled():
    report = truing.drift_table(daily(1500, 900, 100, 100, 150, 2000, 400, 20))
    assert (report.reference, report.reference_rows) == ("2026-03-01 to 2026-03-02", 2400)
    runs = [(each.first[-1], each.last[-1], each.rows) for each in report.periods]
    assert runs == [("3", "5", 350), ("6", "6", 2000), ("7", "8", 420)]
    assert not report.alarm


def test_only_the_day_that_moved_raises_an_alarm():
    score = pl.col("probability")
    moved = pl.when(pl.col("time") == date(2026, 3, 3)).then(score.sqrt()).otherwise(score)
    report = truing.drift_table(daily(2000, 700, 700, 700).with_columns(moved))
    assert [each.alarm for each in report.periods] == [False, True, False]


def test_named_periods_are_in_natural_order_with_the_reference_left_out():
    table = yes_no_frame(1600).with_columns(wk=np.tile(["W10", "w9", "Base", ""], 400))
    report = truing.drift_table(table, period_column="wk", reference_where="wk=base")
    assert [each.first for each in report.periods] == ["w9", "W10", ""]


def test_a_policy_says_which_items_are_flagged():
    policy = truing.Policy(question=Question(kind="choice"), rule=Threshold(0.9))
    before, now = choice_frame(1000), choice_frame(500, seed=1)
    report = truing.drift_table(now, before, policy=policy)
    assert report.flagged == "sent to people"
    assert report.periods[0].flagged.current.count == (now["confidence"] < 0.9).sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no earlier period"),
        ({"reference_where": "region=east"}, "has no scores"),
        ({"reference_where": "region=region_0"}, "no rows to compare"),
        ({"reference": choice_frame(50)}, "cannot be compared"),
        ({"reference": {"probability": [0.5] * 20 + [95]}}, "row 21"),
        ({"period": 10, "period_column": "region"}, "not both"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        truing.drift_table(yes_no_frame(100, cohorts=1), **options)
