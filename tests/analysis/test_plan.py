import json

import pytest
from scipy.stats import binom

import truing


def test_what_a_sample_proves_and_a_tolerance_takes(cli):
    assert json.loads(cli("plan", "--labels", 300, "--json").stdout)["proven"][
        "bound"
    ] == pytest.approx(0.009936, abs=1e-6)
    assert "29,956 labels" in cli("plan", "--max-error", "0.01%").stdout


@pytest.mark.parametrize("tolerance", [0.001, 0.02, 0.2])
def test_each_number_is_the_least_that_passes(tolerance):
    plan = truing.plan(max_error=tolerance, automation_rate="50%")
    for need in plan.needs:
        enough, short = binom.cdf(need.errors, [need.labels, need.labels - 1], tolerance)
        assert enough <= 0.05 < short
        assert need.sample == 2 * need.labels
    allowed = binom.ppf(0.05, plan.likely.labels, tolerance) - 1
    assert 0.8 <= binom.cdf(allowed, plan.likely.labels, tolerance / 2) < 0.85


def test_no_sample_shows_a_tolerance_under_the_true_rate():
    assert truing.plan(max_error="1%", expected_error="1%").likely is None


@pytest.mark.parametrize("words", ["", "--labels 0", "--labels 5 --errors 6", "--max-error 2"])
def test_an_impossible_plan_is_refused(cli, words):
    assert "Error" in cli("plan", *words.split(), status=2).output
