import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

import truing
from tests.ledgers import OWNER, one_question
from truing import ConflictError, InputError, NotFoundError, Policy
from truing.policy.question import Forecaster, Question
from truing.policy.rules import CostMatrix, Threshold
from truing.policy.scopes import Scopes, Stop
from truing.stats.maps import BaseRate, PerClass
from truing.store.controls.stored import set_stop

YES_NO = Question(kind="yes_no", labels=("no", "yes"))


def frozen(at, **more):
    return Policy(question=YES_NO, rule=Threshold(at), **more)


def decided(ledger, question="urgent", model="m-1"):
    item = len(ledger.events())
    return ledger.decide(question, item=item, model=model, probability=0.95)


@pytest.fixture(scope="module")
def certified():
    rng = np.random.default_rng(1)
    probability = rng.beta(0.2, 0.2, 3000)
    label = np.where(rng.random(3000) < probability, "approve", "deny")
    table = pl.DataFrame({"label": label, "probability": probability})
    return truing.fit(table, max_error=["approve=3%", "deny=3%"], positive="approve")


def test_every_process_obeys_a_change_from_its_next_decision(ledger, open_ledger, location):
    other = open_ledger(location, None)
    steps = [
        (lambda: None, "automate", 1),
        (lambda: ledger.pause("urgent", **OWNER), "suggest", 1),
        (lambda: ledger.resume(**OWNER), "automate", 1),
        (lambda: ledger.publish("urgent", frozen(0.99), **OWNER), "manual", 2),
        (lambda: ledger.rollback("urgent", **OWNER), "automate", 1),
        (lambda: ledger.publish("urgent", frozen(0.5), **OWNER), "automate", 3),
        (lambda: ledger.rollback("urgent", **OWNER), "automate", 1),
        (lambda: ledger.rollback("urgent", **OWNER), "manual", None),
        (lambda: ledger.rollback("urgent", to=3, **OWNER), "automate", 3),
    ]
    for step, route, version in steps:
        step()
        made = decided(other)
        assert (made.route, made.policy_version) == (route, version)
    events = ledger.events("urgent")[:8]
    assert {(event.by, event.reason) for event in events} == {("owner", "a test")}
    assert [event.kind for event in events[-3:]] == ["publish", "resume", "pause"]
    assert ledger.verify().ok


def test_an_action_needs_who_and_why_and_a_real_target(open_ledger):
    ledger = open_ledger()
    with pytest.raises(InputError, match="who did it and why"):
        ledger.pause(by="owner", reason=" ")
    for question, to in (("intent", None), ("urgent", 9), ("urgnt", None), ("\udcff\0", None)):
        with pytest.raises(NotFoundError):
            ledger.rollback(question, to=to, **OWNER)


def test_nothing_but_the_loop_lifts_a_stop(open_ledger):
    ledger = open_ledger()
    everything = Stop(scopes=Scopes(default=0.02), values=(None,))
    ledger.database.write(set_stop, "urgent", 1, everything, 0)
    for step in (
        lambda: ledger.publish("urgent", frozen(0.5), **OWNER),
        lambda: ledger.rollback("urgent", **OWNER),
        lambda: (ledger.pause(**OWNER), ledger.resume(**OWNER)),
    ):
        step()
        assert decided(ledger).route != "automate"


def test_a_fitted_policy_serves_its_own_model_in_the_questions_words(open_ledger, certified):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(max_error="3%"))
    with pytest.raises(InputError, match="model is missing"):
        ledger.publish("q", certified, **OWNER)
    assert [ledger.publish("q", certified, model="m-1", **OWNER) for _ in range(2)] == [1, 1]
    for item, probability in enumerate((0.001, 0.5, 0.999)):
        offline = certified.decide(probability=probability)
        made = ledger.decide("q", item=item, model="m-1", probability=probability)
        assert (made.route, made.calibrated) == (offline.route, offline.calibrated)
    assert (made.route, made.answer, made.certified) == ("automate", "yes", True)
    assert ledger.decide("q", item="b", model="m-2", probability=0.999).route == "manual"


def test_a_certificate_must_show_the_tolerance_now_and_after_it_tightens(open_ledger, certified):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(max_error="3%", model="m-1"))
    ledger.publish("q", certified, **OWNER)
    ledger.configure(one_question(max_error="1%", model="m-1"))
    made = ledger.decide("q", item="a", model="m-1", probability=1)
    assert (made.route, made.inclusion) == ("manual", 1)
    with pytest.raises(ConflictError, match="max_error"):
        ledger.publish("q", certified, **OWNER)
    with pytest.raises(ConflictError, match="max_error"):
        ledger.rollback("q", to=1, **OWNER)


def test_a_tightened_tolerance_does_not_fall_back_on_an_interim_rule_that_is_looser(
    open_ledger, certified
):
    ledger = open_ledger(settings=None)
    interim = {"model": "m-1", "interim": {"threshold": 0.5}}
    ledger.configure(one_question(max_error="3%", **interim))
    ledger.publish("q", certified, **OWNER)
    ledger.configure(one_question(max_error="1%", **interim))
    assert ledger.decide("q", item="a", model="m-1", probability=0.55).route != "automate"


def test_a_raised_threshold_does_not_wake_a_model_that_lost_its_certificate(open_ledger, certified):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(max_error="3%", model="m-1", threshold=0.6))
    ledger.publish("q", certified, **OWNER)
    for threshold in (0.6, 0.7):
        ledger.configure(one_question(max_error="1%", model="m-1", threshold=threshold))
    assert ledger.decide("q", item="a", model="m-1", probability=1).route == "manual"


def test_an_unapproved_edit_never_loosens_a_published_rule(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(model="m-1", threshold=0.8))
    ledger.publish("q", frozen(0.99), **OWNER)
    ledger.configure(one_question(model="m-1", threshold=0.9))
    assert decided(ledger, "q").threshold == 0.99
    ledger.configure(one_question(model="m-1", threshold=0.999))
    assert decided(ledger, "q").threshold == 0.999


@pytest.mark.parametrize(
    ("question", "policy", "words"),
    [
        ("urgent", frozen(0.5, forecaster=Forecaster(model="m-2")), "for the model 'm-2'"),
        ("urgent", frozen(0.5, forecaster=Forecaster(wording="Hm?")), "never been asked"),
        ("urgent", Policy(question=replace(YES_NO, labels=("yes", "no"))), "--positive"),
        ("intent", frozen(0.5), "yes_no question"),
        ("intent", Policy(question=Question(kind="choice", labels=("cat", "dog"))), "other labels"),
    ],
)
def test_a_policy_for_something_else_is_refused(open_ledger, question, policy, words):
    with pytest.raises(InputError, match=words):
        open_ledger().publish(question, policy, model="m-1", **OWNER)


def test_a_policy_on_vectors_follows_the_questions_order_of_labels(open_ledger):
    ledger = open_ledger()
    policy = Policy(
        question=Question(kind="choice", labels=("Fraud", "billing", "sales")),
        calibration=PerClass((1, 2, 0.5), (0.3, 0, -1), 1e-6),
        rule=CostMatrix(costs=((0, 9, 7), (1, 0, 2), (3, 1, 0)), review=1),
    )
    ledger.publish("intent", policy, model="m", **OWNER)
    for item, shares in enumerate(np.random.default_rng(2).dirichlet([1] * 3, 20)):
        vector = dict(zip(("billing", "sales", "fraud"), shares, strict=True))
        offline = policy.decide(probabilities=vector)
        made = ledger.decide("intent", item=item, model="m", probabilities=vector)
        assert (made.route, made.answer) == (offline.route, offline.answer.lower())
        assert made.calibrated == pytest.approx(offline.calibrated)


def test_a_model_is_published_for_and_rolled_back_in_any_case(open_ledger):
    ledger, policy = open_ledger(), frozen(0.99, forecaster=Forecaster(model="M-1"))
    assert ledger.publish("urgent", policy, model="m-1", **OWNER) == 2
    assert decided(ledger).route == "manual"
    assert ledger.rollback("urgent", model="M-1", **OWNER) == 1
    assert decided(ledger).route == "automate"


def test_respelling_the_model_in_the_settings_keeps_its_calibration(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(model="m-1", threshold=0.9))
    ledger.publish("q", frozen(0.9, calibration=BaseRate(trained=0.5, actual=0.1)), **OWNER)
    before = decided(ledger, "q").calibrated
    ledger.configure(one_question(model="M-1", threshold=0.9), **OWNER)
    assert decided(ledger, "q").calibrated == before < 0.95
