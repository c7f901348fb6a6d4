"""A tolerance covers the same items in the loop as it does in a file."""

import msgspec
import pytest

import truing
from tests.ledgers import OWNER, one_question
from truing.store.controls import stored

FROZEN = 'model = "m-1"\nthreshold = 0.7\naudit_rate = "20%"\nmax_error = '
BY_REGION = '{ "*" = "10%", "region:north" = "5%" }'
REFUND = {"labels": ["deny", "approve"]}
FIVE_PER_CENT_WRONG = {"label": (["approve"] * 19 + ["deny"]) * 300, "p_approve": [0.99] * 6000}


@pytest.mark.parametrize("name", ["approve", "yes", "TRUE", " Approve"])
def test_a_tolerance_for_an_answer_holds_under_any_of_its_spellings(open_ledger, name):
    ledger, max_error = open_ledger(settings=None), {name: "1%", "*": "10%"}
    ledger.configure(one_question(**REFUND, max_error=max_error))
    ledger.import_labels("q", FIVE_PER_CENT_WRONG, model="m", random=True, blind=True)
    assert not ledger.check().proposals
    [attempt] = ledger.events("q", kind="attempt")
    assert (attempt.detail["scope"], attempt.detail["limit"]["max_error"]) == ("approve", 0.01)


def test_a_label_with_a_colon_has_its_own_tolerance(open_ledger):
    ledger, max_error = open_ledger(settings=None), {"billing:refund": "4%", "other": "5%"}
    labels = ["billing:refund", "other"]
    ledger.configure(one_question(kind="choice", labels=labels, max_error=max_error))
    rows = {"expected": labels * 3000, "predicted": labels * 3000, "confidence": [0.99] * 6000}
    ledger.import_labels("q", rows, model="m", random=True, blind=True)

    limits = [proposal.limit for proposal in ledger.check().proposals]

    from_file = truing.fit(rows, max_error=max_error).certificate.limits
    for found in (limits, from_file):
        assert {each.value: each.max_error for each in found} == {labels[0]: 0.04, "other": 0.05}


@pytest.mark.parametrize(
    ("max_error", "words"),
    [
        ({"billing:refnd": "1%"}, "Did you mean 'billing:refund'"),
        ({"other": "1%", "Other.": "2%"}, "which are the same"),
        ({"other": "1%", "region:north": "2%"}, "more than one way"),
        ({"region:": "1%"}, "no value after the colon"),
    ],
)
def test_a_file_and_a_ledger_refuse_the_same_tolerances(open_ledger, max_error, words):
    labels = ["billing:refund", "other"]
    rows = {"expected": labels, "predicted": labels, "confidence": [0.9] * 2}
    with pytest.raises(truing.InputError, match=words):
        truing.evaluate(rows | {"region": ["north", "south"]}, max_error=max_error)
    with pytest.raises(truing.InputError, match=words):
        open_ledger(settings=None).configure(
            one_question(kind="choice", labels=labels, max_error=max_error)
        )


@pytest.mark.parametrize("stated", [BY_REGION, '{ "region:*" = "5%" }'])
def test_items_that_lack_the_cohort_are_watched_and_stopped(office, stated):
    office = office(FROZEN + stated)
    breach = office.until("breach", days=3, error=1.0)
    assert (breach.scope, breach.evidence["max_error"]) == ("no region", 0.05)
    assert office.ledger.automated_meanwhile(breach.id)
    assert office.automates() == 0
    assert office.automates(region="south") > 0.4
    worst = office.ledger.status("q").scopes[0]
    assert (worst.name, worst.verdict, worst.error.estimate) == ("no region", "exceeded", 1)


def test_items_that_lack_the_cohort_recover_on_their_own_audits(office):
    office = office(FROZEN + '{ "*" = "20%", "region:north" = "10%" }')
    office.until("breach", error=1.0)
    proposal = office.until("proposal", days=40)
    assert (proposal.kind, proposal.scope) == ("recover", "no region")
    office.ledger.approve(proposal.id, **OWNER)
    assert not office.day().alarms
    assert office.automates() > 0.4


def test_a_table_without_the_cohort_goes_to_people_after_a_breach(office):
    office = office(FROZEN + BY_REGION)
    office.until("breach", error=1.0, region="north")
    assert office.automates() == 0
    assert office.automates(region="south") > 0.4


def test_a_certificate_under_95_per_cent_confidence_is_not_published(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question())
    rows = {"label": ["yes", "no"] * 3, "probability": [0.99, 0.01] * 3}
    policy = truing.fit(rows, max_error="2%", confidence_level="5%")
    assert policy.certified
    with pytest.raises(truing.ConflictError, match="confidence of 5%"):
        ledger.publish("q", policy, model="m", **OWNER)


def test_a_check_withdraws_a_stored_certificate_that_misses_the_tolerance(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure(one_question(**REFUND, max_error={"yes": "1%", "*": "10%"}))
    ledger.decide("q", item=1, model="m", probability=0.99)
    loose = truing.fit(FIVE_PER_CENT_WRONG, max_error={"approve": "10%"})
    question = truing.Question(kind="yes_no", name="q", labels=("deny", "approve"))
    loose = msgspec.structs.replace(loose, question=question)
    with ledger.database.transaction() as tx:
        stored.publish_policy(tx, "q", 1, loose, 0, origin="loop", **OWNER)
    assert ledger.decide("q", item=2, model="m", probability=0.99).route == "automate"

    ledger.check()

    assert ledger.decide("q", item=3, model="m", probability=0.99).route == "manual"
    assert ledger.verify().ok
