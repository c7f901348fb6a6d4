"""A choice's scopes for each answer hold all their items, whatever the settings were that day."""

import pytest

import truing
from tests.ledgers import OWNER, one_question
from tests.operations import PLAIN_REVIEW, audit, decide
from truing.policy.question import Question
from truing.policy.rules import CostMatrix

LABELS = ["billing", "sales", "fraud"]
LIMITS = {"sales": "5%", "billing": "10%"}
SURE = {"predicted": ["sales", "billing"], "confidence": 0.99}


def settings(**more):
    return one_question(kind="choice", labels=LABELS, **more) | {"review": PLAIN_REVIEW}


def under_a_published_certificate(ledger, **more):
    ledger.configure(settings(**more))
    table = {"predicted": LABELS * 500, "expected": LABELS * 500, "confidence": [0.99] * 1500}
    ledger.publish("q", truing.fit(table, max_error=LIMITS), model="m-1", **OWNER)
    return ledger


def test_a_certificate_has_its_scopes_where_the_settings_state_no_tolerance(open_ledger, location):
    ledger = under_a_published_certificate(open_ledger(location, None), audit_rate="100%")
    decide(ledger, "q", 100, **SURE)
    audit(ledger, lambda n: "billing" if n % 2 else "fraud" if n < 40 else "sales")
    status = ledger.status("q")
    found = {each.name: (each.automated, each.error.count) for each in status.scopes}
    assert (found, status.verdict) == ({"sales": (50, 20), "billing": (50, 0)}, "exceeded")


def test_outcomes_stop_a_scope_of_such_a_certificate(open_ledger, clock):
    ledger = under_a_published_certificate(open_ledger(settings=None), audit_rate=0.001)
    ledger.check()
    clock.advance(days=1)
    decide(ledger, "q", 1000, **SURE)
    ledger.check()
    wrong = {"id": [f"t-{n}" for n in range(0, 600, 2)], "outcome": ["fraud"] * 300}
    ledger.import_outcomes("q", wrong)
    clock.advance(days=1)
    ledger.check()
    assert ledger.status("q").models[0].stopped == ("sales",)


@pytest.mark.parametrize("declared", [False, True])
def test_the_days_before_a_tolerance_for_each_answer_count(open_ledger, clock, declared):
    ledger, rule = open_ledger(settings=None), {"model": "m-1", "threshold": 0.9, "audit_rate": 0.1}
    ledger.configure(settings(**rule))
    decide(ledger, "q", 200, **SURE)
    ledger.summarise()
    clock.advance(days=1)
    ledger.configure(settings(**rule, max_error=LIMITS), **OWNER)
    decide(ledger, "q", 40, start=200, **SURE)
    if declared:
        wrong = {"id": ["t-0", "t-200"], "outcome": ["fraud"] * 2}
        ledger.import_outcomes("q", wrong, covers="sales", complete_to="2027-01-05")
    scopes = {each.name: each for each in ledger.status("q").scopes}
    assert [scopes[name].automated for name in LIMITS] == [120, 120]
    if declared:
        sales, billing = (scopes[name].error for name in LIMITS)
        assert (sales.lower, sales.upper) == pytest.approx((2 / 120, 2 / 120))
        assert (billing.lower, billing.upper) == (0, 1)


def test_an_answer_that_a_cost_matrix_changes_stays_in_the_models_scope(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure(settings(max_error=LIMITS, audit_rate=0.1))
    rule = CostMatrix(costs=((0, 100, 100), (1, 0, 1), (1, 1, 0)))
    policy = truing.Policy(question=Question(kind="choice", labels=tuple(LABELS)), rule=rule)
    ledger.publish("q", policy, model="m-1", **OWNER)
    made = decide(ledger, "q", 20, p_billing=0.2, p_sales=0.7, p_fraud=0.1)
    assert {*made["answer"]} == {"billing"}
    assert [(each.name, each.automated) for each in ledger.status("q").scopes] == [("sales", 20)]
