import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

from benchmarks.evidence.noise import MEASURES, coverage
from truing.stats.metrics import Ranking

SCORES = st.sampled_from([0.0, -0.0, 0.2, 0.5, 0.6, 1.0]) | st.floats(0.001, 0.999)
ROWS = st.lists(
    st.tuples(SCORES, st.booleans(), st.floats(0.1, 10), st.integers(0, 3)), min_size=1, max_size=40
)


def values(ranking, at=0):
    found = {name: getattr(ranking, name)()[at] for name in MEASURES}
    return {name: each and each.estimate for name, each in found.items()}


def plain_ece(score, hit, weights):
    place = sum(score > edge / 15 for edge in range(1, 15))
    gaps = [abs(np.sum((weights * (hit - score))[place == at])) for at in range(15)]
    return sum(gaps) / weights.sum()


@given(ROWS, st.booleans())
def test_measures_match_scikit_learn(rows, weighted):
    score, hit, weights, _ = map(np.array, zip(*rows, strict=True))
    ranking = Ranking.of(score, hit, weights if weighted else None, max_weight=10)
    weights = weights if weighted else np.ones(len(score))
    given_to_truth = np.maximum(np.where(hit, score, 1 - score), 1e-15)
    both = hit.any() and not hit.all()
    assert values(ranking) == pytest.approx(
        {
            "ece": plain_ece(score, hit, weights),
            "brier": metrics.brier_score_loss(hit, score, sample_weight=weights, pos_label=True),
            "log_loss": np.average(-np.log(given_to_truth), weights=weights),
            "auc": metrics.roc_auc_score(hit, score, sample_weight=weights) if both else None,
        },
        abs=1e-9,
    )
    fitted = IsotonicRegression().fit(score, hit, weights).predict(score)
    corp = ranking.corp()
    best = np.average((fitted - hit) ** 2, weights=weights)
    assert corp.uncertainty - corp.discrimination == pytest.approx(best, abs=1e-9)
    assert corp.miscalibration + best == pytest.approx(values(ranking)["brier"], abs=1e-9)


def test_corp_when_one_heavy_miss_pulls_down_a_long_staircase():
    score = np.append(np.linspace(0.1, 0.9, 200).repeat(2), 1)
    hit, weights = np.arange(401) % 2 == 1, np.append(np.c_[np.ones(200), 1 + np.arange(200)], 1e9)
    assert Ranking.of(score, hit, weights).corp().discrimination == pytest.approx(0, abs=1e-15)


@given(ROWS)
def test_a_group_gets_what_it_would_alone(rows):
    score, hit, weights, group = map(np.array, zip(*rows, strict=True))
    together = Ranking.of(score, hit, weights, group=group, groups=5, max_weight=10)
    for at in range(5):
        own = group == at
        alone = Ranking.of(score[own], hit[own], weights[own], max_weight=10)
        for name in MEASURES:
            [expected], found = getattr(alone, name)(), getattr(together, name)()[at]
            assert (found and vars(found)) == pytest.approx(expected and vars(expected), abs=1e-6)
            assert found is None or found.lower <= found.estimate <= found.upper


@pytest.mark.parametrize(
    ("model", "brier", "miscalibration", "discrimination"),
    [
        ("EMOS", 0.232025, 0.018283, 0.030469),
        ("ENS", 0.266168, 0.066072, 0.044115),
        ("EPC", 0.234282, 0.022350, 0.032279),
        ("Logistic", 0.205746, 0.017076, 0.055541),
    ],
)
def test_corp_on_the_niamey_forecasts(real_data, model, brier, miscalibration, discrimination):
    table = pl.read_parquet(real_data("niamey_rain_reference")).filter(model=model)
    ranking = Ranking.of(table["probability"].to_numpy(), table["label"].to_numpy() == 1)
    found = ranking.brier()[0].estimate, *vars(ranking.corp()).values()
    assert found == pytest.approx((brier, miscalibration, discrimination, 0.244211), abs=5e-7)


@pytest.mark.parametrize(("labels", "weighted"), [(60, False), (600, False), (600, True)])
@pytest.mark.parametrize("stretch", [1, 2])
def test_intervals_cover_the_population(labels, weighted, stretch):
    rng = np.random.default_rng(3)
    odds = rng.normal(4, 2, 50_000)
    hit = rng.random(len(odds)) < expit(odds)
    covered = coverage(expit(stretch * odds), hit, labels, 500, weighted=weighted)
    assert min(covered.values()) >= 0.93, covered


def test_intervals_are_not_needlessly_wide():
    rng = np.random.default_rng(4)
    score = rng.random((200, 2000))
    hit = rng.random(score.shape) < score**2
    ranking = Ranking.of(score.ravel(), hit.ravel(), group=np.arange(200).repeat(2000), groups=200)
    for name, most in (("brier", 1.3), ("log_loss", 1.5), ("auc", 1.3), ("ece", 2.2)):
        found = getattr(ranking, name)()
        ideal = 2 * 1.96 * np.std([each.estimate for each in found])
        assert np.mean([each.upper - each.lower for each in found]) < most * ideal, name
