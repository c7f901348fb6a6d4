import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit, softmax
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import truing
from truing.stats.maps import base_rate_correction
from truing.stats.misfit import misfit

METHODS = ["platt", "beta", "isotonic"]


def groups(*pairs):
    """A thousand rows at each score, with the stated number of positives."""
    score = np.repeat([score for score, _ in pairs], 1000)
    return score, np.concatenate([np.arange(1000) < positives for _, positives in pairs])


def test_an_honest_model_is_left_alone():
    fitted = truing.calibrate(*groups((0.5, 500), (0.9, 900), (0.99, 990), (0.999, 999)))
    assert (fitted.slope, fitted.intercept) == pytest.approx((1, 0), abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_float32_scores_fit_like_float64(method):
    score, label = groups((0.01, 200), (0.99, 800))
    fitted = truing.calibrate(score.astype(np.float32), label, method=method)
    assert fitted(np.float32([0.01, 0.99])) == pytest.approx([0.2, 0.8], abs=0.002)


def test_isotonic_weighs_ties_by_their_number():
    fitted = truing.calibrate([0.2, 0.6, 0.6, 0.6, 0.8], [1, 0, 0, 1, 1], method="isotonic")
    assert fitted([0.2, 0.6, 0.8]).tolist() == [0.5, 0.5, 1]


@pytest.mark.parametrize("method", METHODS)
def test_a_zero_weight_is_an_absent_row(method):
    fitted = truing.calibrate(
        [0.1, 0.2, 0.3, 0.4], [0, 1, 0, 1], weights=[1, 0, 1, 1], method=method
    )
    assert fitted == truing.calibrate([0.1, 0.3, 0.4], [0, 0, 1], method=method)


@pytest.mark.parametrize("rows", [8000, 200_000])
def test_platt_and_isotonic_match_scikit_learn(rows):
    rng = np.random.default_rng(1)
    odds, weights = rng.normal(1, 2, rows), rng.uniform(0.5, 1.5, rows)
    score, label = expit(odds), rng.random(rows) < expit(0.6 * odds - 0.4)
    theirs = LogisticRegression(C=1e9, tol=1e-9).fit(odds[:, None], label, sample_weight=weights)
    ours = truing.calibrate(score, label, weights=weights)
    wanted = theirs.coef_[0, 0], theirs.intercept_[0]
    assert (ours.slope, ours.intercept) == pytest.approx(wanted, abs=1e-5 + 1 / rows)
    steps = IsotonicRegression(out_of_bounds="clip").fit(score, label, sample_weight=weights)
    grid = np.linspace(0, 1, 500)
    ours = truing.calibrate(score, label, weights=weights, method="isotonic")
    assert ours(grid) == pytest.approx(steps.predict(grid))


def test_beta_recovers_a_curve_with_two_slopes():
    rng = np.random.default_rng(2)
    score = rng.random(100_000)
    label = rng.random(100_000) < expit(0.4 * np.log(score) - 2 * np.log1p(-score) - 1)
    fitted = truing.calibrate(score, label, method="beta")
    assert (fitted.low_slope, fitted.high_slope, fitted.intercept) == pytest.approx(
        (0.4, 2, -1), abs=0.06
    )


@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 0.5]) | st.floats(0, 1), st.booleans()), min_size=1),
    st.sampled_from(METHODS),
)
def test_any_sample_gives_a_monotone_map_into_probabilities(rows, method):
    fitted = truing.calibrate(*zip(*rows, strict=True), method=method)
    values = fitted(np.linspace(0, 1, 41))
    steps = np.diff(values)
    assert ((values >= 0) & (values <= 1)).all()
    assert (steps >= -1e-12).all() or (steps <= 1e-12).all()
    assert fitted(0.5) == values[20]
    assert np.isnan(fitted(np.nan))


def test_vector_maps_undo_a_temperature_and_a_class_bias():
    rng = np.random.default_rng(3)
    odds = rng.normal(0, 2, (20_000, 4))
    truth = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
    cooled = truing.calibrate(softmax(2.5 * odds, axis=1), truth, method="temperature")
    assert cooled.temperature == pytest.approx(2.5, rel=0.03)
    biased = softmax(2.5 * odds + [3, 0, 0, -2], axis=1)
    misses = {
        method: np.abs(
            truing.calibrate(biased, truth, method=method)(biased) - softmax(odds, axis=1)
        ).mean()
        for method in ("temperature", "per_class")
    }
    assert misses["per_class"] < 0.01 < 0.05 < misses["temperature"]


def test_a_base_rate_correction_shifts_the_log_odds():
    raw = np.array([0, 0.2, 0.7, 1])
    corrected = base_rate_correction(trained="50%", actual=0.92)(raw)
    assert corrected == pytest.approx(expit(logit(raw) + logit(0.92)))


def test_misfit_spares_an_honest_group_and_finds_a_shifted_one():
    rng, found = np.random.default_rng(4), {0: [], 1: []}
    for _ in range(500):
        odds = rng.normal(4, 2, 400)
        for shift, results in found.items():
            outcome = rng.random(400) < expit(odds - shift)
            results.append(misfit(expit(odds), outcome.astype(float), None)[0] < 0.0125)
    assert np.mean(found[0]) <= 0.025
    assert np.mean(found[1]) > 0.9


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([0.5, 1.7], [0, 1]), {}, "row 2"),
        (([0.5], [np.nan]), {}, "no row has both"),
        (([0.5], [1]), {"method": "plat"}, "Did you mean 'platt'"),
        (([0.5], [1]), {"method": "temperature"}, "needs a probability vector"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(truing.InputError, match=message):
        truing.calibrate(*arguments, **options)


@pytest.mark.parametrize("method", ["platt", "beta", "isotonic", "temperature", "per_class"])
@pytest.mark.parametrize("unit", [5e-324, 1e-312, 1e-300, 1e-40])
def test_extremely_small_scores_give_probabilities(method, unit):
    def shaped(scores):
        return np.c_[1 - scores, scores] if method in ("temperature", "per_class") else scores

    honest = truing.calibrate(
        shaped(np.repeat([0, 4 * unit], 20)), [0] * 20 + [1] * 20, method=method
    )
    found = honest(shaped(np.array([0, unit, 2 * unit, 4 * unit, 0.5, 1])))
    assert ((found >= 0) & (found <= 1)).all()
    if method == "isotonic":
        assert found == pytest.approx([0, 0.25, 0.5, 1, 1, 1])
        assert honest.apply(unit) == pytest.approx(0.25)
