import pkgutil
import pprint
from datetime import UTC, datetime
from importlib import import_module

import numpy as np
import pytest

import truing
from truing.result import Result

ROWS = 3000
SCORE = np.random.default_rng(0).beta(0.2, 0.2, ROWS)
LABEL = (np.random.default_rng(1).random(ROWS) < SCORE).astype(int)
CONFIDENCE, RIGHT = np.maximum(SCORE, 1 - SCORE), (SCORE >= 0.5) == LABEL
SCORES = {"id": range(ROWS), "probability": SCORE, "shop": [f"s{i % 30}" for i in range(ROWS)]}
TABLE = {**SCORES, "label": LABEL}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    policy = truing.fit(TABLE, max_error="5%", model="m")
    items, answers = np.repeat(range(ROWS), 2), np.column_stack([LABEL, SCORE >= 0.5]).ravel()
    found = [
        policy,
        policy.certificate,
        truing.evaluate(TABLE, max_error="5%", by="shop"),
        truing.apply(policy, SCORES, folder / "routes.csv"),
        truing.compare(TABLE, TABLE, max_error="5%"),
        truing.count_table(TABLE, by="shop"),
        truing.drift_table(SCORES, period=300),
        truing.sample(SCORES, folder / "sample", budget=200, max_error="5%"),
        truing.reviewers({"rater 1": LABEL, "rater 2": (SCORE >= 0.5).astype(int)}),
        truing.plan(max_error="1%", labels=300),
        truing.certify(CONFIDENCE, RIGHT, max_error="5%"),
        truing.certify_adaptively(CONFIDENCE, RIGHT.take, max_error="5%", budget=200, seed=1),
        truing.calibrate(SCORE, LABEL, method="isotonic"),
        truing.count(SCORE, LABEL),
        truing.drift(SCORE[:1500], SCORE[1500:]),
        truing.error_rate(~RIGHT),
        truing.kappa(LABEL, LABEL[::-1]),
        truing.alpha(items, answers),
        truing.fleiss_kappa(items, answers),
    ]
    with truing.open(":memory:", seed=1) as ledger:
        settings = {"questions": {"q": {"kind": "yes_no", "max_error": "5%"}}}
        return [
            *found,
            ledger.configure(settings),
            ledger.import_labels("q", TABLE, model="m", random=True, blind=True),
            ledger.decide("q", item="new", model="m", probability=0.9),
            check := ledger.check(),
            *check.proposals,
            ledger.status(),
            ledger.status("q"),
            ledger.feed(),
            ledger.verify(),
            ledger.case("new"),
            ledger.evidence(f"{datetime.now(UTC):%Y-%m}"),
            truing.plan_workload(settings),
            truing.simulate(scenario="steady", days=3, per_day=80, seed=1),
        ]


def test_a_repr_is_a_few_lines(results):
    for result in results:
        assert repr(result).startswith(f"{type(result).__name__}(")
        assert len(repr(result)) < 800, repr(result)


def test_a_list_and_pprint_show_the_same_summaries(results):
    for result in results:
        assert repr(result) in repr([result])
        assert pprint.pformat(result) == repr(result)


def test_a_large_result_says_the_main_thing(results):
    policy, _, evaluation, *_ = results
    assert f"threshold={policy.threshold}, certified=True" in repr(policy)
    assert f"accuracy=Rate(estimate={evaluation.accuracy.estimate}," in repr(evaluation)
    assert f"Certificate(threshold={evaluation.certificate.threshold}," in repr(evaluation)


def test_a_small_result_shows_every_field(results):
    small = [each for each in results if type(each).__name__ in ("Decision", "Rate")]
    assert len(small) == 2
    for result in small:
        for name in result.to_dict():
            assert f"{name}={getattr(result, name)!r}" in repr(result)


def subclasses(base):
    for each in base.__subclasses__():
        yield each
        yield from subclasses(each)


def test_every_presenter_resolves():
    for module in pkgutil.walk_packages(truing.__path__, "truing."):
        if "__main__" not in module.name and ".migrations" not in module.name:
            import_module(module.name)
    presenters = {each.presenter for each in subclasses(Result)}
    assert len(presenters) > 25
    for presenter in presenters:
        assert callable(pkgutil.resolve_name(presenter)), presenter
