from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import truing
from benchmarks.inputs import choice_frame, yes_no_frame
from truing.analysis import periods
from truing.analysis.count import clusters
from truing.errors import InputError, LimitError
from truing.policy.question import Question
from truing.policy.rules import Costs, Price
from truing.stats.maps import Platt

LIMITS = ("estimate", "lower", "upper")


def limits(found):
    return [getattr(found, name) for name in LIMITS]


def numbers(value):
    """Every number and word in a result's JSON form, in order."""
    if isinstance(value, dict):
        value = [each for name, each in value.items() if name != "source"]
    return [x for each in value for x in numbers(each)] if isinstance(value, list) else [value]


def with_extras(frame):
    rng, rows = np.random.default_rng(0), len(frame)
    return frame.with_columns(
        time=pl.Series(
            [date(2026, 1, 1) + timedelta(days=row * 70 // rows) for row in range(rows)]
        ),
        amount=rng.lognormal(3, 1, rows),
        customer=rng.integers(rows // 3, size=rows),
    )


@pytest.fixture(scope="module")
def frame():
    return with_extras(yes_no_frame(6000, cohorts=3, labelled=0.1))


def test_a_table_gives_what_its_arrays_do(frame):
    found = truing.count_table(frame, cluster="customer")
    arrays = frame["probability"], frame["label"]
    assert limits(found) == pytest.approx(limits(truing.count(*arrays, cluster=frame["customer"])))
    money = truing.count(*arrays, amount=frame["amount"], cluster=frame["customer"])
    assert limits(found.totals[0].money) == pytest.approx(limits(money))


def test_counting_the_other_answer_mirrors_the_interval(frame):
    yes, no = (truing.count_table(frame, answer=answer) for answer in ("yes", "NO"))
    assert limits(no) == pytest.approx(
        [6000 - x for x in (yes.estimate, yes.upper, yes.lower)], abs=1
    )
    assert no.totals[0].naive == (frame["probability"] < 0.5).sum()


def test_groups_add_up_and_come_in_order(frame):
    found = truing.count_table(frame.reverse(), period="month", by="Region")
    assert [row.group for row in found.groups[:4]] == [
        *(("2026-01", f"region_{at}") for at in range(3)),
        ("2026-02", "region_0"),
    ]
    for field in ("estimate", "modelled", "naive", "items", "labels"):
        total = sum(getattr(row, field) for row in found.groups)
        assert total == pytest.approx(getattr(found.totals[0], field), rel=0.002)


@pytest.mark.parametrize(
    ("period", "names"),
    [
        ("hour", ["2025-12-31 23:00", "2026-01-04 23:00", "2026-01-05 00:00", ""]),
        ("week", ["2025-12-29", "2026-01-05", ""]),
        ("quarter", ["2025-Q4", "2026-Q1", ""]),
        ("year", ["2025", "2026", ""]),
        (3, ["1–3", "4–4"]),
    ],
)
def test_periods_are_named_and_undated_rows_are_kept(period, names):
    times = ["2026-01-05T00:00:00Z", "2026-01-01T01:30:00+02:00", "2026-01-04T23:59:59Z", None]
    found = truing.count_table({"probability": [0.5] * 4, "time": times}, period=period)
    assert [row.group[0] for row in found.groups] == names


def test_a_policy_calibrates_and_gives_the_denials():
    policy = truing.Policy(
        question=Question(kind="yes_no", labels=("deny", "approve")),
        calibration=Platt(1, np.log(4), 1e-6),
        rule=Costs(false_yes=Price(5), false_no=Price(20)),
    )
    found = truing.count_table({"probability": [0.5, 0.2, 0.02]}, policy=policy, answer="deny")
    assert found.estimate == pytest.approx(0.2 + 0.5 + 0.98 / 1.06)
    assert (found.totals[0].naive, found.naive) == (1, "the policy")


def test_classes_from_vectors_sum_their_probabilities():
    table = {"p_cat": [0.7, 0.1], "p_dog": [0.2, 0.5], "p_fox": [0.1, 0.4]}
    found = truing.count_table(table)
    assert [row.estimate for row in found.totals] == pytest.approx([0.8, 0.7, 0.5])
    assert [row.naive for row in found.totals] == [1, 1, 0]
    assert truing.count_table(table, answer="Fox").estimate == pytest.approx(0.5)


def test_without_labels_any_class_may_hold_all_the_errors():
    table = {"predicted": ["a"] * 1000 + ["b", "c"], "confidence": [0.8] * 1000 + [1, 1]}
    a, b, c = truing.count_table(table).totals
    assert a.estimate + b.estimate + c.estimate == pytest.approx(1002)
    assert b.lower == 1 < 201 < b.upper < 230


def test_fully_labelled_classes_are_exact():
    table = choice_frame(500, labels=4).with_columns(
        pl.when(pl.col("id") > 9).then("confidence"), amount=pl.col("id") - 20.0
    )
    for row in truing.count_table(table).totals:
        own = table.filter(expected=row.answer)
        assert limits(row) == pytest.approx([len(own)] * 3)
        assert limits(row.money) == pytest.approx([own["amount"].sum()] * 3)


def test_vectors_on_real_data_hold_their_class_counts(real_data):
    table = pl.read_parquet(real_data("cifar10_with_votes")).filter(model="resnet-110")
    drawn = pl.Series(np.random.default_rng(0).random(len(table)) < 0.05)
    totals = truing.count_table(table.with_columns(pl.when(drawn).then("expected"))).totals
    assert sum(row.lower <= 1000 <= row.upper for row in totals) >= 9
    assert max(row.upper - row.lower for row in totals) < 330  # a plain sample's is 540


@pytest.mark.parametrize(
    "table",
    [
        {
            "expected": ["12", "7", "9"],
            "predicted": ["12", "1", None],
            "confidence": [0.9, 0.8, None],
        },
        {"correct": [1, 0, 1], "predicted": ["a", "b", "a"], "confidence": [0.9, 0.8, 0.7]},
    ],
)
def test_where_there_are_no_classes_the_wrong_answers_are_counted(table):
    (total,) = truing.count_table(table, kind="field" if "expected" in table else None).totals
    assert (total.answer, *limits(total), total.naive) == ("wrong", 1, 1, 1, None)


def test_relative_weights_are_as_good_as_probabilities(frame):
    chances = np.where(frame["probability"] > 0.5, 0.3, 0.05)
    drawn = np.random.default_rng(1).random(6000) < chances
    table = yes_no_frame(6000).with_columns(pl.when(pl.Series(drawn)).then("label"))
    exact = truing.count_table(table.with_columns(inclusion_probability=chances))
    for weight in (7 / chances, np.where(drawn, 0.01 / chances, np.nan)):
        found = truing.count_table(table.with_columns(weight=weight))
        assert limits(found) == pytest.approx(limits(exact), rel=0.02)
    with pytest.raises(InputError, match="not look randomly drawn"):
        truing.count_table(table)


@pytest.mark.parametrize(
    ("kept", "options", "where"),
    [
        (pl.col("time") < date(2026, 2, 20), {}, "(up to|from) 2026-02-"),
        (pl.col("region") != "region_1", {"by": "region"}, "in 'region_1'"),
    ],
)
def test_labels_that_leave_out_a_part_are_refused(frame, kept, options, where):
    table = frame.with_columns(pl.when(kept).then("label"))
    with pytest.raises(InputError, match=f"items {where}.*stand for"):
        truing.count_table(table, **options)
    assert not truing.count_table(table, use_labels=False, **options).audited


def test_pending_labels_widen_both_ways():
    table = {"probability": [0.5] * 3, "label": [1, None, 0], "sampled": [True] * 3}
    (total,) = truing.count_table(table).totals
    assert (total.lower, total.upper, total.labels, total.unresolved) == (1, 2, 2, 1)


def test_a_missing_amount_is_said():
    found = truing.count_table({"probability": [1, 1], "amount": ["$1,250.50", ""]})
    assert (found.estimate, found.totals[0].money.estimate) == (2, 1250.5)
    assert "no amount (1 in all)" in found.notes[0]


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ({"inclusion_probability": [1, 0]}, {}, "row 2.*never have drawn"),
        ({"label": [1, 0], "weight": [5, 50]}, {}, "relative weights do not say"),
        ({"amount": [1, 1e200]}, {}, "row 2.*under 1e30"),
        ({}, {"period": "weak"}, "Did you mean 'week'"),
        ({}, {"period": "week"}, "no time column"),
        ({}, {"answer": "maybe"}, "not an answer"),
        ({}, {"cluster": "customer"}, "no column 'customer'"),
    ],
)
def test_bad_input_is_named(extra, options, message):
    with pytest.raises(InputError, match=message):
        truing.count_table({"probability": [0.2, 0.7], "label": [1, None]} | extra, **options)


def test_too_many_groups_are_refused(frame, monkeypatch):
    monkeypatch.setattr(periods, "MOST_GROUPS", 100)
    with pytest.raises(LimitError, match="over 100 groups"):
        truing.count_table(frame, period="day", by="region")


@pytest.fixture(scope="module")
def scheduler():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster.scheduler_address


def folder_of(table, path):
    for number, part in enumerate(table.iter_slices(1300)):
        part.write_parquet(path / f"{number}.parquet")
    return path


@pytest.mark.parametrize("make", [yes_no_frame, choice_frame])
@pytest.mark.parametrize("labelled", [0, 0.1])
def test_streaming_and_a_cluster_equal_one_table(make, labelled, scheduler, tmp_path, monkeypatch):
    table = with_extras(make(6000, cohorts=3, labelled=labelled)).sort("region", descending=True)
    options = {"period": "month", "by": "region", "cluster": "customer"}
    whole = truing.count_table(table, **options).to_dict()
    monkeypatch.setattr(clusters, "SHARD_ROWS", 2500)
    folder = folder_of(table, tmp_path)
    for found in (
        truing.count_table(folder / "*.parquet", **options),
        truing.count_table(folder, scheduler=scheduler, **options),
    ):
        assert numbers(found.to_dict()) == pytest.approx(numbers(whole), abs=1e-7)


@pytest.mark.parametrize(
    "options", [{}, {"period": 700}, {"period": "week", "reference_where": "region=region_2"}]
)
def test_drift_by_streaming_and_on_a_cluster_equals_one_table(frame, scheduler, tmp_path, options):
    whole, folder = truing.drift_table(frame, **options), folder_of(frame, tmp_path)
    for address in (None, scheduler):
        assert truing.drift_table(folder, scheduler=address, **options).periods == whole.periods


@pytest.mark.parametrize("options", [{}, {"period": 50, "cluster": "customer"}, {"by": "customer"}])
def test_without_labels_nothing_is_called_an_interval_or_given_a_level(options):
    table = {"probability": [0.2] * 200, "customer": ["a", "b"] * 100, "amount": [5.0] * 200}
    for found in (truing.count_table(table, **options), truing.count(table["probability"])):
        assert found.confidence_level is None
        assert "spread by chance" in " ".join(str(found).lower().split())
        assert "interval" not in f"{found}{found.to_json()}".lower() and "95%" not in str(found)
