import numpy as np
import polars as pl
import pytest

import truing
from benchmarks.evidence.noise import gate_fails, two_models
from benchmarks.inputs import choice_frame
from truing import threads


def verdicts(found):
    return {each.measure: each.verdict for each in found.differences}


def difference(found, measure):
    return next(each for each in found.differences if each.measure == measure)


def breaking(table, rows):
    return table.with_columns(predicted=pl.when(rows).then(pl.lit("other")).otherwise("predicted"))


@pytest.fixture(scope="module")
def table():
    return choice_frame(3000, labels=4)


def test_real_models_in_one_file(real_data):
    path = real_data("cifar10_with_votes")
    found = truing.compare(
        path,
        baseline_where={"model": "densenet-bc-L190-k40"},
        candidate_where="model=resnet-110",
        max_error="1%",
    )
    accuracy = difference(found, "accuracy")
    assert (accuracy.baseline, accuracy.candidate) == pytest.approx((0.9668, 0.9389))
    assert found.changes.broken - found.changes.fixed == 279
    assert {"accuracy", "automated_error"} <= set(found.regressions)
    assert found.names == ("densenet-bc-L190-k40", "resnet-110")
    ece = difference(found, "ece")
    assert (ece.baseline, ece.candidate) == pytest.approx((found.baseline.ece, found.candidate.ece))


def test_a_model_equals_itself_in_any_order_and_spelling(table):
    other = table.sample(fraction=1, shuffle=True, seed=1).with_columns(
        pl.col("id").cast(pl.String), pl.col("predicted", "expected").str.to_uppercase()
    )
    found = truing.compare(table, other, max_error="5%", error_cost=10, review_cost=1)
    assert found.passed and found.changes.total == 0
    assert [each.difference for each in found.differences] == pytest.approx([0] * 4, abs=1e-12)
    assert found.candidate.certificate == found.baseline.certificate


def test_threads_change_neither_the_result_nor_the_error(table, monkeypatch):
    other = breaking(table, pl.col("id") < 40).sample(fraction=0.9, shuffle=True, seed=0)
    alone = truing.compare(table, other, max_error="5%")
    monkeypatch.setattr(threads, "_WORTH_A_THREAD", 0)
    together = truing.compare(table, other, max_error="5%")
    assert (together.differences, together.changes) == (alone.differences, alone.changes)
    assert together.candidate.bands == alone.candidate.bands
    with pytest.raises(truing.InputError, match="repeats the id '1'"):
        truing.compare(table.with_columns(id=1), other.with_columns(id=2))


def test_pairing_sees_a_loss_that_separate_intervals_cannot(table):
    found = truing.compare(table, breaking(table, pl.col("id") < 25).drop("expected"))
    assert found.baseline.accuracy.lower < found.candidate.accuracy.upper
    assert found.regressions == ["accuracy"]
    assert (
        verdicts(truing.compare(breaking(table, pl.col("id") < 25), table))["accuracy"] == "better"
    )


def test_a_margin_lets_a_small_loss_pass(table):
    worse = breaking(table, pl.col("id") < 25)
    assert truing.compare(table, worse, margin="1%").passed
    assert not truing.compare(table, worse, margin="0.1%").passed


def test_refusing_the_hard_items_is_a_regression(table):
    shy = table.with_columns(confidence=pl.when(pl.col("confidence") > 0.6).then("confidence"))
    found = truing.compare(table, shy)
    assert found.regressions == ["refusals"]
    assert difference(found, "accuracy").difference == 0
    assert found.changes.newly_refused == shy["confidence"].null_count()


def test_dropping_labelled_items_cannot_pass(table):
    found = truing.compare(table, table.head(2900))
    assert (found.passed, found.regressions, found.labels_lost) == (False, [], 100)
    assert truing.compare(table.head(2900), table).passed


def test_a_score_that_no_longer_ranks_loses_automation(table):
    found = truing.compare(table, table.with_columns(confidence=0.87), max_error="3%")
    assert found.regressions == ["automated_error"]
    assert found.candidate.certificate.automation_rate == 0 < found.equal_automation


def test_a_better_model_is_not_failed_for_its_brier_score():
    def model(right):
        answers = np.where(np.arange(2000) < 2000 * right, "a", "b")
        return {"expected": ["a"] * 2000, "predicted": answers, "confidence": [right] * 2000}

    found = truing.compare(model(0.1), model(0.6), confidence="confidence")
    assert found.candidate.brier > found.baseline.brier
    assert found.passed


def test_costs_follow_each_models_own_scores():
    label, amount = [1, 0, 1, 0], [10, 200, 10, 10]
    old = {"label": label, "probability": [0.9, 0.95, 0.1, 0.1], "amount": amount}
    new = {"probability": [0.9, 0.9, 0.9, 0.4]}
    cost = difference(truing.compare(old, new, false_yes="amount", false_no=20), "cost")
    assert (cost.baseline, cost.candidate) == pytest.approx(((200 + 20) / 4, 10 / 4))


def test_weights_are_the_baselines():
    old = {"label": [1, 1], "probability": [0.9, 0.1], "weight": [9, 1]}
    accuracy = difference(truing.compare(old, {"probability": [0.1, 0.9]}), "accuracy")
    assert (accuracy.baseline, accuracy.candidate) == pytest.approx((0.9, 0.1))


def test_changed_fields_are_told_by_value_and_written_out(tmp_path):
    old = {
        "id": list("abcdefg"),
        "expected": ["1.00", "2.00", "3.00", "4.00", None, "6.00", "7.00"],
        "predicted": ["1.00", "2.00", "9.00", "8.00", "5.00", "6.00", None],
        "confidence": [0.9] * 7,
    }
    new = old | {"predicted": ["$1", "2.50", "3,00", "7.00", "5.50", None, "7"]}
    found = truing.compare(old, new, field_type="money", changes=tmp_path / "changed.csv")
    written = pl.read_csv(tmp_path / "changed.csv", infer_schema=False)
    assert dict(zip(written["id"], written["change"], strict=True)) == {
        "b": "broken",
        "c": "fixed",
        "d": "still_wrong",
        "e": "unlabelled",
        "f": "newly_refused",
        "g": "newly_answered",
    }
    [broken] = found.changes.worst_broken
    assert (broken.baseline.expected, broken.candidate.predicted) == ("2.00", "2.50")


@pytest.mark.parametrize("answers", [{}, {"predicted": list("wxyz")}])
def test_graded_tables_keep_their_own_marks(answers):
    old = {"id": [1, 2, 3, 4], "correct": [1, 1, 0, 0], "confidence": [0.9] * 4} | answers
    changes = truing.compare(old, old | {"correct": [1, 0, 1, 1]}).changes
    assert (changes.broken, changes.fixed) == (1, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.with_columns(pl.col("id") + 10_000), "no id in common"),
        (lambda t: t.with_columns(pl.col("id") // 2), "repeats the id '0'"),
        (lambda t: t.with_columns(id=pl.when(pl.col("id") != 7).then("id")), "Row 8 .* has no id"),
        (lambda t: t.with_columns(expected="predicted"), "differ on the true answer"),
        (lambda t: t.drop("id").reverse(), "paired by position"),
        (lambda t: t.drop("id").head(10), "Cannot pair"),
        (lambda t: None, "which rows are whose"),
    ],
)
def test_tables_that_do_not_pair_are_refused(table, change, message):
    with pytest.raises(truing.InputError, match=message):
        truing.compare(table, change(table))


def test_nothing_passes_without_labels(table):
    with pytest.raises(truing.InputError, match="No item has a label"):
        truing.compare(table.drop("expected"), table.drop("expected"))


def test_the_gate_allows_for_noise_and_still_catches_a_worse_model():
    rng = np.random.default_rng(6)
    assert sum(gate_fails(rng, 1500) for _ in range(60)) <= 3
    assert all(gate_fails(rng, 1500, noise=1.8) for _ in range(4))


def test_a_tie_that_falls_either_side_of_the_cut_is_no_regression():
    def model(sure):
        rows = np.arange(5000)
        right = (rows < sure) | (rows % 2 == 0)
        return {"correct": right, "confidence": np.where(rows < sure, 0.99, 0.5)}

    assert truing.compare(model(3002), model(3000), max_error="2%").passed


def test_overconfidence_alone_is_a_regression():
    found = truing.compare(*two_models(np.random.default_rng(7), 20_000, stretch=3))
    assert verdicts(found) == {"accuracy": "unclear", "ece": "worse", "brier": "worse"}
