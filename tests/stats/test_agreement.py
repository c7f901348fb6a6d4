import krippendorff
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from statsmodels.stats import inter_rater

import truing
from benchmarks.evidence.agreement import coverage, reference_values
from truing.errors import InputError, LimitError
from truing.stats.agreement.kappa import kappa_of_pairs


def test_the_published_values_to_the_printed_digit(real_data):
    real_data("agreement_reference")
    for name, value, printed in reference_values():
        assert f"{value:.{len(printed) - 2}f}" == printed, name


def test_kappa_is_undefined_when_all_agree():
    found = truing.kappa(["ok"] * 4, ["ok"] * 4)
    assert (found.estimate, found.agreement) == (None, 1)
    assert "same label" in found.reason in str(found).replace("\n", " ")


def test_one_disagreement_gives_zero_with_the_raw_agreement_and_the_reason():
    first, second = [1] * 10, [1] * 9 + [0]
    for found in (truing.alpha([*range(10)] * 2, first + second), truing.kappa(first, second)):
        assert (found.estimate, found.agreement) == pytest.approx((0, 0.9))
        assert "95% of the answers" in found.reason
        assert found.upper > 0.8


def test_perfect_agreement_on_few_items_is_not_certain():
    found = truing.kappa([0, 1] * 10, [0, 1] * 10)
    assert (found.estimate, found.normal_lower, found.upper) == (1, 1, 1)
    assert 0.6 < found.lower < 0.75


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_kappa_matches_statsmodels(weights):
    table = np.random.default_rng(0).integers(0, 9, (4, 4)) + 20 * np.eye(4)
    answers = np.repeat([*np.ndindex(4, 4)], table.ravel().astype(int), axis=0)
    found, theirs = (
        truing.kappa(*answers.T, weights=weights),
        inter_rater.cohens_kappa(table, wt=weights),
    )
    ours = found.estimate, found.standard_error, found.normal_lower, found.normal_upper
    assert ours == pytest.approx(
        (theirs.kappa, theirs.std_kappa, theirs.kappa_low, theirs.kappa_upp)
    )


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval", "ratio"])
def test_alpha_matches_the_krippendorff_package_with_answers_missing(level):
    rng = np.random.default_rng(1)
    scale = np.array([0, 1, 2, 5, 11.5])
    matrix = scale[(rng.integers(5, size=60) + rng.integers(-1, 2, (6, 60))).clip(0, 4)]
    matrix[rng.random(matrix.shape) < 0.5] = np.nan
    found = truing.alpha(np.tile(np.arange(60), 6), matrix.ravel(), level=level)
    assert found.estimate == pytest.approx(krippendorff.alpha(matrix, level_of_measurement=level))


def test_fleiss_kappa_matches_statsmodels():
    answers = np.random.default_rng(2).integers(3, size=(40, 4))
    theirs = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(answers)[0])
    assert truing.fleiss_kappa(np.arange(160) // 4, answers.ravel()).estimate == pytest.approx(
        theirs
    )


@pytest.mark.parametrize("people", [2, 4])
def test_the_interval_holds_where_the_textbooks_fails(people):
    ours, textbook = coverage(np.random.default_rng(3), 60, [0.9, 0.1], 0.9, 400, people)
    assert ours * 400 >= binom.ppf(0.001, 400, 0.95) > textbook * 400


def test_with_many_items_the_interval_is_nearly_the_textbooks():
    found = kappa_of_pairs([(0, 0, 4000), (1, 1, 3000), (0, 1, 500), (1, 0, 700)])
    assert (found.lower, found.upper) == pytest.approx(
        (found.normal_lower, found.normal_upper), abs=1e-3
    )


@pytest.mark.parametrize(
    "kind", [list, pl.Series, pd.Series, lambda x: pd.Series(x, dtype="string")]
)
def test_missing_answers_are_left_out(kind):
    found = truing.kappa(kind(["a", "a", "b", "b", None]), ["a", "a", "b", "a", "b"])
    assert (found.estimate, found.items) == (0.5, 4)
    assert truing.kappa(["a", np.nan], [np.nan, "a"]).agreement is None


def test_ordered_words_need_their_order():
    first, second = ["low", "mid", "high", "low"], ["low", "high", "high", "mid"]
    with pytest.raises(InputError, match="give their order"):
        truing.kappa(first, second, weights="linear")
    found = truing.kappa(first, second, weights="linear", order=["low", "mid", "high"])
    assert found == truing.kappa([1, 2, 3, 1], [1, 3, 3, 2], weights="linear")


def test_bad_input_is_named():
    with pytest.raises(InputError, match="first has 2 answers, but second has 1"):
        truing.kappa([1, 2], [1])
    with pytest.raises(InputError, match="ratio level needs numbers, 0 or more"):
        truing.alpha([1, 1], [-1, 2], level="ratio")
    with pytest.raises(LimitError, match="3,000 different labels"):
        truing.kappa(np.arange(3000), np.arange(3000), weights="linear")


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=25))
def test_limits_enclose_the_estimate_and_the_reviewers_can_swap(pairs):
    first, second = [a for a, _ in pairs], [b for _, b in pairs]
    items = [*range(len(pairs))] * 2
    found = truing.kappa(first, second)
    assert found.estimate == pytest.approx(truing.kappa(second, first).estimate)
    levels = ("nominal", "ordinal", "interval", "ratio")
    for each in (found, *(truing.alpha(items, first + second, level=level) for level in levels)):
        assert each.reason if each.estimate is None else each.lower <= each.estimate <= each.upper


@pytest.mark.parametrize(
    ("spellings", "options"),
    [
        ([["no", "FALSE", 0], ["Yes", "true ", 1]], {}),
        ([["low", "Low."], [" mid", "MID"], ["high", "High"]], {"order": ["LOW", "mid", "high"]}),
        ([["2", 2.0], ["9", "9.0"], [10, "10"]], {"order": None}),
    ],
)
def test_arrays_and_files_read_labels_alike(spellings, options):
    random = np.random.default_rng(0)
    clean = random.integers(-1, len(spellings), (2, 200))
    clean[1, :100] = clean[0, :100]
    ways = [*spellings, ["", " ", "NA", None]]
    first, second = ([ways[at][random.integers(len(ways[at]))] for at in row] for row in clean)
    clean = np.where(clean < 0, np.nan, clean)
    weights, level = ("linear", "ordinal") if options else (None, "nominal")
    table = {"rater 1": first, "rater 2": second}
    from_file = truing.reviewers(table, weights=weights, level=level, **options).questions[0]
    items = [*range(200)] * 2
    kappas = truing.kappa(first, second, weights=weights, **options), from_file.pairs[0].kappa
    alphas = truing.alpha(items, first + second, level=level, **options), from_file.alpha
    for found, right in (
        (kappas, truing.kappa(*clean, weights=weights)),
        (alphas, truing.alpha(items, clean.ravel(), level=level)),
    ):
        assert [each.estimate for each in found] == pytest.approx([right.estimate] * 2)
