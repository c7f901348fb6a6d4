import json
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import truing
from benchmarks.evidence.noise import cohort_flags
from benchmarks.inputs import choice_frame, yes_no_frame


def yes_no(probability, label, **options):
    columns = {name: options.pop(name) for name in ("weight", "sampled") if name in options}
    return truing.evaluate({"probability": probability, "label": label, **columns}, **options)


# File, filter, labelled rows, accuracy, ECE, Brier score and log loss over the vector.
REFERENCE = [
    ("cifar10_with_votes", "model=densenet-bc-L190-k40", 10_000, 0.9668, 0.0236, 0.0279, 0.1701),
    ("cifar10_with_votes", "model=resnet-110", 10_000, 0.9389, 0.0306, 0.0464, 0.2362),
    ("banking77_two_models", "model=logistic", 10_003, 0.8276, 0.2130, 0.1603, 0.8670),
    ("banking77_two_models", "model=naive_bayes", 10_003, 0.7740, 0.1545, 0.1632, 1.6123),
    ("imdb_with_rechecks", (), 25_000, 0.8958, 0.0401, 0.0795, None),
    ("speaker_verification_rare", (), 114_072, 0.9326, 0.0860, 0.0498, None),
    ("receipt_ocr_fields", (), 6386, 0.7299, 0.0929, 0.1460, None),
    ("receipt_ocr_fields", "field=date", 137, 0.7664, 0.1148, 0.1135, None),
    ("census_employment_drift", (), 277_677, 0.8275, 0.0094, 0.1224, None),
    ("census_employment_drift", "time=2015", 68_785, 0.8272, 0.0063, 0.1229, None),
    ("solar_flares_rare", "model=NICT", 731, 0.9808, 0.0192, 0.0192, None),
    ("solar_flares_rare", "model=NJIT", 471, 0.7134, 0.3042, 0.1740, None),
    ("solar_flares_rare", "model=MOSWOC", 723, 0.9696, 0.0280, 0.0281, None),
    ("niamey_rain_reference", "model=ENS", 92, 0.6522, 0.2742, 0.2662, None),
]


@pytest.mark.parametrize(("name", "where", "labels", "accuracy", "ece", "brier", "loss"), REFERENCE)
def test_public_files_give_their_reference_figures(
    real_data, name, where, labels, accuracy, ece, brier, loss
):
    found = truing.evaluate(real_data(name), where=where, max_error="5%")
    assert found.labelled == labels
    figures = found.accuracy.estimate, found.ece, found.brier, loss and found.log_loss
    assert figures == pytest.approx((accuracy, ece, brier, loss), abs=5.01e-5)


def test_a_file_of_many_models_is_described_by_model(real_data):
    found = truing.evaluate(real_data("solar_flares_rare"), by="model", max_error="5%")
    assert (found.rows, found.labelled, found.certificate) == (13_158, 11_938, None)
    whole = found.accuracy.estimate, found.ece, found.brier
    assert whole == pytest.approx((0.9541, 0.0355, 0.0380), abs=5e-5)
    [bom] = (each for each in found.cohorts if each.value == "BOM")
    assert (bom.ece.estimate, bom.brier.estimate) == pytest.approx((0.0101, 0.0260), abs=5e-5)


def test_a_score_of_one_shares_the_top_bin():
    assert yes_no([0.94, 1.0], [1, 0]).ece == pytest.approx(0.47)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_log_loss_is_clipped_alike_for_every_dtype(dtype):
    assert yes_no(np.ones(2, dtype), [0, 1]).log_loss == pytest.approx(-np.log(1e-15) / 2)


def test_one_class_does_not_invert_the_score():
    found = yes_no([0.9, 0.8], ["ok", "ok"], positive="ok")
    assert (found.brier, found.log_loss) == pytest.approx((0.025, 0.164252), abs=1e-6)
    assert found.auc is None
    assert "every label is the same" in str(found)


def test_a_zero_weight_is_an_absent_row():
    with_zero = yes_no([0.1, 0.2, 0.3, 0.4], [0, 1, 0, 1], weight=[1, 0, 1, 1])
    without = yes_no([0.1, 0.3, 0.4], [0, 0, 1], weight=[1, 1, 1])
    assert (with_zero.measures, with_zero.curve) == (without.measures, without.curve)


def test_reliability_uses_weights():
    found = yes_no([0.9, 0.9], [1, 0], weight=[9, 1])
    assert found.reliability[0].observed.estimate == pytest.approx(0.9)
    assert found.ece == pytest.approx(0, abs=1e-12)
    assert "1 of 2 before weighting" in str(found)


@pytest.mark.parametrize("edges", [[0, 0.97, 1], "97 %", "1, .97, 0"])
def test_a_band_includes_its_lower_edge(edges):
    found = yes_no([0.96, 0.97, 0.995], [1, 1, 1], bands=edges)
    assert [band.count for band in found.bands] == [1, 2]


def test_edges_hold_for_float32_and_for_a_no():
    found = yes_no(np.float32([0.95, 0.05, 0.9, 0.1, 0.03, 1, 0]), [1] * 7)
    counts = {band.lower: band.count for band in found.bands if band.count}
    assert counts == {0.9: 2, 0.95: 2, 0.97: 1, 0.99: 2}


def test_ties_make_one_bin():
    found = yes_no([0.9] * 4, [1, 0, 0, 0])
    assert (len(found.reliability), found.ece) == (1, pytest.approx(0.65))


def test_auc_keeps_tied_top_scores():
    assert yes_no([0.9, 0.9, 0.4, 0.4, 0.4], [1, 0, 1, 0, 0]).auc == pytest.approx(7 / 12)


def test_percentages_are_read_as_such_and_said_to_be():
    found = yes_no([91, 97.5, 88], [1, 1, 0])
    assert found.brier == pytest.approx((0.09**2 + 0.025**2 + 0.88**2) / 3)
    assert "per cent" in str(found)


def test_accuracy_has_its_exact_interval():
    accuracy = yes_no([0.9] * 50, [1] * 48 + [0] * 2).accuracy
    assert (accuracy.lower, accuracy.upper) == pytest.approx((0.8629, 0.9951), abs=1e-4)


def test_refusals_and_missing_labels_are_counted_apart():
    found = yes_no(
        [0.99] * 700 + [None] * 100 + [0.99] * 200,
        [1] * 800 + [None] * 200,
        sampled=[True] * 802 + [False] * 198,
        max_error="2%",
    )
    assert (found.labelled, found.refusals, found.pending, found.unlabelled) == (700, 100, 2, 198)
    assert found.accuracy.estimate == 1
    assert found.accuracy.lower == pytest.approx(truing.error_rate([1] * 700 + [0] * 2).lower)
    assert found.certificate.automation_rate == found.automated.share.estimate == 0.9


@pytest.mark.parametrize("labels", [2, 4])
def test_weighted_errors_match_scikit_learn(labels):
    table = choice_frame(3000, labels=labels).with_columns(weight=1.0 + pl.col("id") % 4)
    found = truing.evaluate(table, max_error="5%")
    automated = table.filter(pl.col("confidence") >= found.certificate.threshold)
    for rows, answers in ((table, found.answers), (automated, found.automated.answers)):
        truth, said, weights = (
            rows[name].to_numpy() for name in ("expected", "predicted", "weight")
        )
        names = [each.answer for each in answers]
        precision, recall, *_ = metrics.precision_recall_fscore_support(
            truth, said, labels=names, sample_weight=weights
        )
        matrix = metrics.confusion_matrix(
            truth, said, labels=names, sample_weight=weights, normalize="all"
        )
        assert [each.precision.estimate for each in answers] == pytest.approx(precision)
        assert [each.recall.estimate for each in answers] == pytest.approx(recall)
        false = matrix.sum(axis=0) - matrix.diagonal()
        assert [each.false.estimate for each in answers] == pytest.approx(false)
        if rows is table:
            assert np.array(found.confusion.shares) == pytest.approx(matrix)


def test_whole_weights_give_the_estimates_of_repeated_rows():
    table = yes_no_frame(500).drop("id").with_columns(weight=1 + pl.int_range(500) % 3)
    repeated = table[np.arange(500).repeat(table["weight"].to_numpy())].drop("weight")

    def estimates(found):
        bands = [(b.share, b.mean_confidence, b.accuracy.estimate) for b in found.bands]
        last = found.curve[-1].error.estimate
        return [found.ece, found.brier, found.auc, last, *np.ravel(bands), *found.histogram]

    assert estimates(truing.evaluate(table)) == pytest.approx(estimates(truing.evaluate(repeated)))


def test_many_labels_keep_the_most_confused_pair_in_a_small_matrix():
    table = choice_frame(20_000, labels=1000)
    swapped = pl.when(expected="intent_999").then(pl.lit("intent_5")).otherwise("predicted")
    matrix = truing.evaluate(table.with_columns(predicted=swapped)).confusion
    assert matrix.labels[:2] == ["intent_999", "intent_5"]
    assert matrix.counts[0][1] == matrix.pairs[0].count == (table["expected"] == "intent_999").sum()
    assert (len(matrix.counts), matrix.other_labels, np.sum(matrix.counts)) == (15, 986, 20_000)


def test_a_field_has_no_matrix(examples):
    found = truing.evaluate(examples / "receipts.csv", field_type="money")
    assert (found.kind, found.confusion, found.answers) == ("field", None, [])


def test_the_band_rule_stops_at_the_first_band_over_tolerance():
    score, label = np.repeat([0.995, 0.98, 0.96, 0.92], 100), np.ones(400, int)
    label[[100, 101, 200, 201, 202]] = 0
    found = yes_no(score, label, max_error="2%")
    assert found.band_threshold == 0.97
    assert "would cut at 0.97. That rule carries no guarantee" in " ".join(str(found).split())


def test_the_most_confidently_wrong_rows_come_first():
    table = choice_frame(2000, text=10)
    wrong = table.filter(pl.col("expected") != pl.col("predicted")).sort("confidence").reverse()
    listed = truing.evaluate(table, show="text").confidently_wrong
    assert [each.id for each in listed] == wrong["id"].cast(pl.String).head(20).to_list()
    assert listed[0].shown == {"text": wrong["text"][0].strip()}


def test_a_second_labeller_is_compared_by_value():
    table = {
        "expected": ["1.00", "2.00", "3.00", "4.00", "5.00"],
        "check": ["$1", "2,00", "3.00", "9.00", None],
        "predicted": ["1.00", "2.00", "7.00", "4.00", "5.00"],
        "confidence": [0.9] * 5,
    }
    found = truing.evaluate(table, second_label="check", field_type="money")
    both = found.labellers
    assert (both.agreement.count, both.agreement.total) == (3, 4)
    assert (both.accuracy_where_agreed.count, both.accuracy_where_agreed.total) == (2, 3)
    assert "ceiling" in str(found)


def test_labellers_get_cohens_kappa():
    table = choice_frame(300, labels=3).with_columns(second=pl.col("predicted"))
    kappa = truing.evaluate(table, second_label="second").labellers.kappa
    assert kappa == pytest.approx(metrics.cohen_kappa_score(table["expected"], table["second"]))


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        ({}, {"selection": True}, "a selection"),
        ({"model": pl.col("id") % 2}, {}, "mix values of 'model'"),
        ({"expected": pl.when(pl.col("confidence") > 0.95).then("expected")}, {}, "not a random"),
    ],
)
def test_rows_that_cannot_certify_are_only_described(change, options, reason):
    found = truing.evaluate(choice_frame(3000).with_columns(**change), max_error="10%", **options)
    assert found.certificate is found.automated is found.lower_threshold is None
    assert reason in found.no_certificate
    assert "Automate at" not in str(found)
    assert found.accuracy.estimate > 0.8


def test_each_cohort_gets_the_figures_of_its_own_rows():
    table = yes_no_frame(3000, cohorts=3).with_columns(
        region=pl.when(pl.col("id") > 200).then("region"), weight=1.0 + pl.col("id") % 2
    )
    found = truing.evaluate(table, by="region", max_error="5%")
    assert {each.value for each in found.cohorts} == {None, "region_0", "region_1", "region_2"}
    for cohort in found.cohorts:
        alone = truing.evaluate(table.filter(pl.col("region").eq_missing(cohort.value)))
        assert (cohort.rows, cohort.accuracy) == (alone.rows, alone.accuracy)
        assert (cohort.ece.estimate, cohort.auc.estimate) == pytest.approx((alone.ece, alone.auc))
        assert cohort.evaluation.bands == alone.bands
        assert cohort.automated_error == cohort.evaluation.automated.error
    assert sum(each.automated_error.count for each in found.cohorts) == found.automated.error.count


@pytest.mark.parametrize("max_error", ["5%", ["intent_0=3%", "8%"], ["region:region_1=5%"]])
def test_the_automated_rows_are_those_of_the_fitted_policy(max_error):
    table = choice_frame(6000, labels=3, cohorts=3)
    routed = truing.apply(truing.fit(table, max_error=max_error), table).filter(route="automate")
    error = truing.evaluate(table, max_error=max_error).automated.error
    assert error.total == len(routed) > 0
    assert error.count == (routed["expected"] != routed["predicted"]).sum()


def test_cohorts_at_tolerance_are_seldom_flagged_and_a_bad_one_is():
    rng = np.random.default_rng(5)
    # Testing each of these 60 at 5% would flag one in about nine runs of ten.
    assert sum(bool(cohort_flags(rng, 60, 90)) for _ in range(60)) <= 7
    assert all(0 in cohort_flags(rng, 60, 90, bad_error=0.3) for _ in range(5))


def test_a_good_total_does_not_hide_a_bad_answer_or_cohort():
    rows = np.arange(5000)
    table = {
        "probability": np.where(rows < 200, 0.01, 0.99),
        "label": np.where((rows >= 30) & (rows < 200), "deny", "approve"),
        "region": np.where(rows < 400, "west", "east"),
    }
    found = truing.evaluate(table, positive="approve", max_error="2%", by="region")
    said = " ".join(str(found).split())
    assert "over tolerance in region west (7.5% wrong)" in said
    assert "automated answers of deny (15.0% wrong)" in said
    assert "approve at a probability of 0.99 and above, and deny at 0.01 and below" in said
    assert "False deny" in said and "False approve" in said


def test_a_tolerance_for_each_cohort_is_tested_against_its_own_rate():
    rows = np.arange(4000)
    table = {
        "probability": [0.9] * 4000,
        "label": (rows % 10 > 0) | (rows >= 2000),
        "site": rows // 2000,
    }
    found = truing.evaluate(table, max_error=["site:0=15%", "1%"], by="Site")
    assert found.automated.share.estimate == 1
    assert not any(each.over_tolerance for each in found.cohorts)


@pytest.mark.parametrize(
    ("said", "true", "verdict"),
    [(0.9, 0.9, "can be read as a probability"), (0.95, 0.8, "too high"), (0.7, 0.9, "too low")],
)
def test_the_opening_says_whether_to_trust_the_score(said, true, verdict):
    found = yes_no([said] * 5000, np.arange(5000) < 5000 * true)
    assert verdict in " ".join(str(found).split())


CELLS = st.tuples(
    st.sampled_from([None, "a", "b", "c"]),
    st.sampled_from([None, "a", "b", "c"]),
    st.sampled_from([None, 0.0, 0.5, 0.99, 1.0]),
    st.sampled_from([1.0, 7.0]),
    st.sampled_from([None, "x", "y"]),
    st.booleans(),
)


@settings(max_examples=40)
@given(st.lists(CELLS, min_size=1, max_size=12), st.sets(st.sampled_from(["weight", "sampled"])))
def test_any_small_table_reconciles_and_shows_no_nan(rows, dropped):
    schema = dict.fromkeys(["expected", "predicted"], pl.String) | {"confidence": pl.Float64}
    schema |= {"weight": pl.Float64, "site": pl.String, "sampled": pl.Boolean}
    table = pl.DataFrame(rows, schema, orient="row").drop(dropped)
    found = truing.evaluate(table, max_error="90%", by="site", kind="choice")
    assert sum(band.count for band in found.bands) == found.labelled == found.accuracy.total
    assert sum(band.items for band in found.bands) + found.refusals == found.rows == len(rows)
    assert sum(each.rows for each in found.cohorts) == found.rows
    assert json.loads(found.to_json())["rows"] == len(rows)
    assert not re.search(r"\b(nan|inf|None)\b", str(found))


def test_a_cohort_lists_only_its_commonest_errors():
    frame = choice_frame(4000, labels=200, cohorts=2)
    found = truing.evaluate(frame, by="region")
    own = found.cohorts[0].evaluation.answers
    every = truing.evaluate(frame, where={"region": found.cohorts[0].value}).answers
    assert (len(found.answers), len(own)) == (200, 50)
    assert all(answer in every for answer in own)
    assert sorted(a.false.count for a in own) == sorted(a.false.count for a in every)[-50:]


def test_a_score_is_said_to_err_one_way_only_if_the_interval_bears_it_out():
    def said(pending):
        expected = ["a"] * 75 + ["b"] * 25 + ["pending"] * pending
        table = pl.DataFrame({"expected": expected}).with_columns(
            predicted=pl.lit("a"), confidence=0.9
        )
        return " ".join(str(truing.evaluate(table)).split())

    assert "The score is overconfident" in said(pending=0)
    # If the pending rows were all right, 87.5% would be, which is about what the score says.
    assert "These labels do not show that the score is miscalibrated" in said(pending=100)
