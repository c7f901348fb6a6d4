import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import truing
from truing.inputs.read import read_scored
from truing.policy.policy import AmountBand, Policy
from truing.policy.prices import priced_rule
from truing.policy.question import Question
from truing.policy.routes import ROUTES
from truing.policy.rules import Flag, Price, Threshold, TopK
from truing.policy.scopes import Scopes, Stop, Tolerance
from truing.stats.maps import Beta, Isotonic, PerClass, Platt, Temperature

REFUND = Question(kind="yes_no", labels=("deny", "approve"))
TEAM = Question(kind="choice", labels=("a", "b", "c"))
MATRIX = {"a": {"b": 1, "c": 1}, "b": {"a": 1, "c": 1}, "c": {"a": 30, "b": 30}}


def priced(question=REFUND, **prices):
    return Policy(question=question, rule=priced_rule(question, **prices), suggest_at=0.7)


def per_region():
    table = {
        "label": [1, 0] * 300 + [1] * 300,
        "probability": [0.93, 0.07] * 300 + [0.8] * 300,
        "region": ["north"] * 600 + ["south"] * 300,
    }
    policy = truing.fit(table, max_error=["5%", "region:north=1%"], min_accuracy=0)
    return replace(policy, question=REFUND)


YES_NO_POLICIES = [
    Policy(question=REFUND),
    Policy(question=REFUND, rule=Threshold(0.93), suggest_at=0.7, calibration=Platt(0.5, 1, 1e-4)),
    Policy(question=REFUND, rule=Flag("deny", 0.3), suggest_at=0, calibration=Beta(1, 2, 0, 1e-4)),
    priced(false_yes=5, false_no=20),
    priced(matrix={"deny": {"approve": 5}, "approve": {"deny": 20}}, review=2),
    replace(
        priced(false_yes="amount", false_no=20, review=3),
        amount_bands=(
            AmountBand(lower=50, upper=200, calibration=Isotonic((0.1, 0.9), (0.3, 0.99))),
            AmountBand(lower=200, upper=None, calibration=None),
        ),
    ),
    per_region(),
    Policy(
        question=REFUND,
        rule=Threshold(0.8),
        stopped=Stop(
            scopes=Scopes(default=0.05, cohort="region", each={"north": 0.01}), values=("north",)
        ),
    ),
]


def assert_decided_alike(policy, table, items):
    scores = read_scored(
        table, question=policy.question, cohorts=policy.cohorts, needs=("amount",), truth=False
    )
    together = policy.decide_all(scores)
    for row, item in enumerate(items):
        alone, code = policy.decide(**item), together.answer.codes[row]
        assert alone.route == ROUTES[together.route[row]]
        assert alone.answer == (together.answer.names[code] if code >= 0 else None)
        numbers = np.array([alone.calibrated, alone.threshold], dtype=float)
        np.testing.assert_allclose(
            numbers, [together.calibrated[row], together.threshold[row]], 1e-6
        )


@pytest.mark.parametrize("policy", YES_NO_POLICIES)
def test_one_item_and_a_table_are_decided_alike(policy):
    rng = np.random.default_rng(0)
    table = {
        "probability": [*(np.arange(101) / 100).tolist(), None] * 4,
        "amount": rng.choice([None, 0.0, 20.0, 50.0, 200.0, -300.0], 408).tolist(),
        "region": rng.choice([None, "north", "North ", "south", "east"], 408).tolist(),
    }
    items = [
        {"probability": probability, "amount": amount, "cohorts": {"region": region}}
        for probability, amount, region in zip(*table.values(), strict=True)
    ]
    assert_decided_alike(policy, table, items)
    assert Policy.from_json(policy.to_json()) == policy


@pytest.mark.parametrize(
    "policy",
    [
        priced(TEAM, error=10, review=1),
        priced(TEAM, matrix=MATRIX),
        replace(priced(TEAM, matrix=MATRIX, review=0.4), calibration=Temperature(2, 1e-9)),
        Policy(
            question=TEAM, rule=Threshold(0.8), calibration=PerClass((1, 2, 1), (0, 1, 0), 1e-9)
        ),
    ],
)
def test_one_vector_and_a_table_of_them_are_decided_alike(policy):
    vectors = np.random.default_rng(1).dirichlet([0.4] * 3, 200)
    table = {f"p_{label}": vectors[:, at] for at, label in enumerate("abc")}
    assert_decided_alike(policy, table, [{"probabilities": vector} for vector in vectors])


def test_prices_give_the_textbook_cuts():
    flat, by_amount = priced(false_yes=5, false_no=20), priced(false_yes="amount", false_no=20)
    assert [flat.decide(probability=p).answer for p in (0.1999, 0.2)] == ["deny", "approve"]
    answers = [by_amount.decide(probability=p, amount=200) for p in (0.909, 0.9091)]
    assert [each.answer for each in answers] == ["deny", "approve"]
    assert (answers[0].threshold, answers[0].certified) == (pytest.approx(200 / 220), False)
    assert by_amount.decide(probability=0.99).route == "suggest"  # no amount, so no price


@given(st.floats(0, 1), *[st.floats(0, 100)] * 3)
def test_prices_choose_the_cheapest_action(chance, false_yes, false_no, review):
    outcome = priced(false_yes=false_yes, false_no=false_no, review=review).decide(
        probability=chance
    )
    costs = {"approve": (1 - chance) * false_yes, "deny": chance * false_no, "review": review}
    taken = outcome.answer if outcome.route == "automate" else "review"
    assert costs[taken] == pytest.approx(min(costs.values()))


def test_a_matrix_can_overrule_the_likeliest_answer():
    outcome = priced(TEAM, matrix=MATRIX).decide(probabilities={"a": 0.9, "c": 0.1})
    assert (outcome.predicted, outcome.answer) == ("a", "c")


def test_a_no_ties_with_the_same_confidence_in_yes_and_float32_keeps_its_edge():
    policy = Policy(question=REFUND, rule=Threshold(0.93))
    assert policy.decide(probability=0.07).route == "automate"
    assert (
        replace(policy, rule=Threshold(0.95)).decide(probability=np.float32(0.95)).route
        == "automate"
    )


def test_an_item_without_its_cohort_or_with_an_unknown_label_is_not_automated():
    policy = per_region()
    routes = [
        policy.decide(probability=0.85, cohorts=c).route
        for c in ({"region": "east"}, {"Region": "NORTH"}, {})
    ]
    assert routes == ["automate", "suggest", "suggest"]
    frozen = Policy(question=TEAM, rule=Threshold(0.5), suggest_at=0)
    assert frozen.decide(predicted=" A", confidence=0.9)[:2] == ("automate", "a")
    assert frozen.decide(predicted="I cannot say", confidence=0.9).route == "manual"
    assert frozen.decide(predicted="a")[:2] == frozen.decide(confidence=0.9)[:2] == ("manual", None)
    assert frozen.decide(predicted="a").refusal == "the answer or its score is missing"


def test_top_k_reviews_exactly_k_a_day_with_refusals_first():
    table = {
        "probability": [0.9, 0.9, 0.9, None, 0.1, 0.2, 0.3],
        "time": ["2027-01-01"] * 4 + ["2027-01-02"] * 3,
    }
    policy = Policy(question=REFUND, rule=TopK(2, "approve"))
    outcomes = policy.decide_all(read_scored(table, question=REFUND, needs=("time",)))
    assert np.flatnonzero(outcomes.route).tolist() == [0, 3, 5, 6]
    with pytest.raises(truing.InputError, match="whole day"):
        policy.decide(probability=0.5)


@pytest.mark.parametrize("stated", ["1,250", "-5", "five", "5%", "", "amount*amount", "nan", "5+"])
def test_an_unclear_price_is_refused(stated):
    with pytest.raises(truing.InputError, match="not a price"):
        Price.parse(stated, "It")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_file_opens_as_editors_save_it(tmp_path, encoding):
    policy = per_region()
    (tmp_path / "p.json").write_text(policy.to_json().replace("\n", "\r\n"), encoding=encoding)
    assert Policy.load(tmp_path / "p.json") == policy


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "newer Truing"),
        ({"format": None}, "no format number"),
        ({"sugest_at": 0.5}, "unknown field `sugest_at`"),
        ({"rule": {"kind": "threshold", "at": 97}}, "from 0 to 1"),
        ({"rule": {"kind": "flag", "answer": "x", "at": 0.5}}, "'x' is not one of"),
    ],
)
def test_a_damaged_policy_is_refused(change, message):
    text = json.dumps(Policy(question=REFUND).to_dict() | change)
    with pytest.raises(truing.InputError, match=message):
        Policy.from_json(text)


def test_a_deeply_nested_file_is_refused():
    with pytest.raises(truing.InputError, match="cannot be used as a policy"):
        Policy.from_json("[" * 100_000)


def test_a_predicted_no_is_never_turned_into_a_yes():
    policy = Policy(question=REFUND, rule=Threshold(0.5))
    assert policy.decide(predicted="FALSE", confidence=0.5).answer == "deny"
    with pytest.raises(truing.InputError, match="less likely of two"):
        policy.decide(predicted="deny", confidence=0.05)


@pytest.mark.parametrize(
    ("question", "item", "message"),
    [
        (TEAM, {"probabilities": [0.95, 0.95, 0]}, "add up to 1.9"),
        (REFUND, {"probabilities": {"deny": 0.1}}, "add up to 0.1"),
        (Question(kind="field"), {"predicted": ["a"], "confidence": 0.99}, "one word or number"),
    ],
)
def test_one_item_is_refused_where_a_table_would_be(question, item, message):
    with pytest.raises(truing.InputError, match=message):
        Policy(question=question, rule=Threshold(0.5)).decide(**item)


def test_a_data_frames_gaps_and_floats_mean_what_they_do_in_a_table():
    stop = Stop(scopes=Scopes(default=0.05, cohort="branch", each={"3": 0.01}), values=("3",))
    policy = Policy(question=TEAM, rule=Threshold(0.5), stopped=stop)
    routes = [
        policy.decide(predicted=answer, confidence=sure, cohorts={"branch": branch}).route
        for answer, sure, branch in [
            ("a", 0.9, 4.0),
            ("a", 0.9, 3.0),
            ("a", 0.9, np.nan),
            (pd.NA, 0.9, 4),
            ("a", pd.NA, 4),
        ]
    ]
    assert routes == ["automate", "manual", "manual", "manual", "manual"]


@pytest.mark.parametrize("named", ["3", "3.0"])
def test_a_whole_number_keeps_its_tolerance_however_a_file_writes_it(named):
    tolerance = Tolerance.parse({"*": "5%", f"tier:{named}": "0.1%"}).resolve(
        Question(kind="field")
    )
    assert [tolerance.place(value) for value in ("3", "3.0", "30", "3.5")] == [0, 0, 1, 1]
