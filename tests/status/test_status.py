import json

import numpy as np
import pytest
from scipy.stats import binomtest

import truing
from tests.ledgers import OWNER, one_question
from tests.operations import PLAIN_REVIEW, audit, decide, operation, said
from truing.errors import InputError, NotFoundError
from truing.intake.requests import DecisionRequest, Outcome
from truing.status import detail
from truing.status.presenting import figures
from truing.store.transaction import Transaction

FROZEN = {"model": "m-1", "threshold": 0.9}


@pytest.fixture
def asked(open_ledger):
    def open_(location=":memory:", review=None, **settings):
        ledger = open_ledger(location, None)
        ledger.configure(one_question(**settings) | {"review": review or PLAIN_REVIEW})
        return ledger

    return open_


def test_a_new_ledger_has_undefined_figures_and_not_zeros(ledger):
    status = ledger.status("intent")
    assert (status.automation_rate, status.certificate, status.automated_error.estimate) == (
        None,
    ) * 3
    assert "Not started" in said(status)
    assert [each.question for each in ledger.status().questions] == ["intent", "urgent", "total"]
    assert "Uncertified" in said(ledger.status())


def test_the_error_rate_is_the_exact_interval_of_the_automated_audits(asked, location):
    ledger = asked(location, audit_rate="100%", max_error="20%", **FROZEN)
    decide(ledger, "q", 100, probability=[0.95] * 3 + [0.6])
    audit(ledger, lambda n: "no" if n % 20 == 0 else "yes")
    status = ledger.status("q")
    error, exact = status.automated_error, binomtest(5, 75).proportion_ci()
    assert (error.count, error.total, error.unresolved) == (5, 75, 0)
    assert (error.lower, error.upper) == pytest.approx((exact.low, exact.high / 0.8))
    assert (status.automation_rate, status.uncertified, status.verdict) == (0.75, 75, "shown")
    assert status.certificate is None
    assert "is uncertified" in said(status)
    assert status.detail.yes.share.estimate == pytest.approx(0.95)
    [low, high] = status.detail.bands
    assert (low.forecast, low.observed.count) == (pytest.approx(0.6), 25)
    assert (high.forecast, high.observed.count) == (pytest.approx(0.95), 70)


@pytest.mark.parametrize("alone", [False, True])
def test_unanswered_and_disputed_audits_never_flatter(asked, alone):
    ledger = asked(audit_rate="100%", max_error="5%", review={"team_of_one": alone}, **FROZEN)
    decide(ledger, "q", 200, probability=0.95)
    assert ledger.status("q").verdict == "no_audits"
    audit(ledger, lambda n: "no" if n % 10 == 0 else "yes", uphold=False)
    status = ledger.status("q")
    assert (status.automated_error.count, status.disputed, status.error_if_upheld) == (0, 20, 0.1)
    assert status.automated_error.upper > 0.1
    assert status.verdict == "consistent"
    assert "if they are upheld, the estimate is 10.0%" in said(status)
    assert "0% to 10.0% wrong, depending on 20 open disputes" in said(ledger.status())
    [wrong] = [each for each in figures(status).figures if each.label == "Wrong"]
    assert (wrong.value, "20 disputes open" in wrong.detail) == ("0% to 10.0%", True)
    assert "Whole process right 100%" not in said(status)
    assert "a 95% interval, with 20 disputes open" in said(status)
    assert "While disputes are open, the audits say only that 0 to" in said(status)
    assert "In doubt. Errors may be over the limit of 5%" in said(ledger.status())


def test_todays_unanswered_audits_do_not_hide_what_earlier_days_show(asked, clock):
    ledger = asked(audit_rate="100%", max_error="5%", **FROZEN)
    decide(ledger, "q", 100, probability=0.95)
    audit(ledger, lambda n: "yes")
    clock.advance(days=1)
    decide(ledger, "q", 20, start=100, probability=0.95)
    status = ledger.status("q")
    assert status.answered_error.upper < 0.05 < 0.16 < status.automated_error.upper
    assert f"{status.answered_to}" == "2027-01-04"
    assert "Up to 2027-01-04, where no audit waits for a reviewer, it is 0% (0% to 4.6%" in said(
        status
    )
    assert status.safety.label == "Safe"


def test_audits_are_weighted_and_selective_confirmations_count_for_nothing(asked):
    ledger = asked(audit_rate="10%", audit_multipliers={"source:fax": 10}, **FROZEN)
    decided = decide(ledger, "q", 2000, probability=0.95, cohorts={"source": ["fax"] + ["web"] * 9})
    appealed = decided.filter(audited=False)["id"][:300]
    ledger.record_outcomes([Outcome("q", item, "yes") for item in appealed])
    audit(ledger, lambda n: "no" if n % 10 == 0 else "yes")
    status = ledger.status("q")
    assert status.automated_error.count == 200
    assert status.automated_error.lower < 0.1 < status.automated_error.upper < 0.15
    [fax, web] = status.detail.cohorts[0].slices
    assert (fax.automated_error.estimate, web.automated_error.estimate) == (1, 0)
    assert "Counts are before weighting" in said(ledger.status())
    assert "Automated 100% (2,000 of 2,000)" in said(status)


def test_the_interval_covers_the_truth_under_unequal_audit_rates(asked, clock):
    unequal = {"audit_rate": "10%", "audit_multipliers": {"source:fax": 5}}
    ledger = asked(loop={"shared_mistakes": 0}, **unequal, **FROZEN)
    rng, fax, covered, widths = np.random.default_rng(1), np.arange(1000) % 5 == 0, [], []
    sources = {"source": np.where(fax, "fax", "web")}
    for day in range(60):
        wrong = rng.random(1000) < np.where(fax, 0.4, 0.02)
        decided = decide(ledger, "q", 1000, start=1000 * day, probability=0.95, cohorts=sources)
        drawn = decided.with_columns(truth=np.where(wrong, "no", "yes")).filter("audited")
        ledger.record_outcomes(
            Outcome("q", *row, random=True) for row in drawn["id", "truth"].rows()
        )
        error = ledger.status(days=1).questions[0].automated_error
        covered.append(error.lower <= wrong.mean() <= error.upper)
        widths.append(error.upper - error.lower)
        clock.advance(days=1)
    assert sum(covered) >= 55  # ignoring the weights would cover almost never
    assert np.median(widths) < 0.12


def test_nothing_is_said_of_items_that_could_not_be_drawn(asked):
    ledger = asked(audit_rate=0, **FROZEN)
    decide(ledger, "q", 500, probability=0.95)
    ledger.configure(one_question(audit_rate="100%", **FROZEN))
    decide(ledger, "q", 50, start=500, probability=0.95)
    audit(ledger, lambda n: "yes")
    assert ledger.status("q").automated_error.estimate is None


def test_each_scope_is_held_to_its_own_tolerance(asked):
    tolerance = {"*": "40%", "source:fax": "5%"}
    ledger = asked(audit_rate="100%", max_error=tolerance, **FROZEN)
    decide(ledger, "q", 200, probability=0.95, cohorts={"source": ["Fax", "web", "app", "web"]})
    audit(ledger, lambda n: "no" if n % 8 == 0 else "yes")
    status = ledger.status("q")
    found = [(scope.name, scope.automated, scope.verdict) for scope in status.scopes]
    assert found == [("source:fax", 50, "exceeded"), ("*", 150, "shown")]
    assert status.verdict == "exceeded"


def test_a_certificate_lasts_until_a_breach_and_is_not_lent_to_a_new_model(asked, clock):
    ledger = asked(max_error="10%")
    decide(ledger, "q", 450, probability=0.99)
    audit(ledger, lambda n: "yes")
    [proposal] = ledger.check().proposals
    assert ledger.status().questions[0].proposals == [proposal]
    ledger.approve(proposal.id, **OWNER)
    assert ledger.status("q").certificate.threshold == 0.99
    decide(ledger, "q", 1, start=450, model="m-2", probability=0.99)
    assert ledger.status("q").certificate is None
    ledger.configure(one_question(max_error="10%", audit_rate="100%") | {"review": PLAIN_REVIEW})
    clock.advance(days=1)
    decide(ledger, "q", 100, start=500, probability=0.99)
    assert ledger.status("q").certificate
    audit(ledger, lambda n: "no")
    ledger.check()
    status = ledger.status("q")
    assert (status.certificate, status.models[0].standing) == (None, "stopped")
    assert status.alarms[0].kind == "breach"
    assert [entry.kind for entry in status.detail.history] == [
        "stop",
        "settings",
        "approved",
        "publish",
        "settings",
        "settings",  # those that all questions share
    ]


def test_an_item_is_untouched_only_if_none_of_its_questions_went_to_a_person(ledger):
    decide(ledger, "urgent", 10, probability=0.95)
    decide(ledger, "total", 10, predicted="1.00", confidence=[0.95, 0.5])
    status = ledger.status("urgent")
    assert (status.automation_rate, status.untouched.estimate) == (1, 0.5)


def test_it_says_when_a_name_is_only_an_alias_or_the_loop_is_not_running(ledger, clock):
    named = {"model": "latest", "alias": "latest"}
    ledger.decide_all([DecisionRequest(question="urgent", item="a", probability=0.9, **named)])
    clock.advance(days=2)
    assert "latest is only an alias" in said(ledger.status("urgent"))
    assert "only an alias" in said(ledger.status())
    assert "has never run" in said(ledger.status())
    ledger.check()
    assert not ledger.status().overdue


def test_the_period_ends_today(ledger, clock):
    decide(ledger, "urgent", 10, probability=0.95)
    clock.advance(days=29)
    assert (ledger.status("urgent").items, ledger.status("urgent", days=29).items) == (10, 0)


def test_a_cohort_with_very_many_values_is_read_on_request(asked):
    ledger = asked(audit_rate=0, **FROZEN)
    decide(ledger, "q", 10_001, probability=0.95, cohorts={"shop": range(10_001)})
    assert ledger.status("q").detail.large_cohorts == ["shop"]
    [shops] = ledger.status("q", by="Shop").detail.cohorts
    assert (shops.values, len(shops.slices)) == (10_001, 25)


def test_every_one_of_many_questions_is_listed_in_full(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure({"questions": {f"q{n}": {"kind": "yes_no", **FROZEN} for n in range(9)}})
    assert said(ledger.status()).count("Uncertified") == 9


def test_the_whole_process_includes_the_people_who_slip():
    with operation() as run:
        truths = {}
        for _ in range(8):
            for batch, decided in run.decide():
                if batch.question == "intent":
                    truths |= zip(decided["id"], batch.truth, strict=True)
            run.work()
            run.day += 4
        right = [run.ledger.decision("intent", item).final == truths[item] for item in truths]
        detail = run.ledger.status("intent").detail
    assert detail.people_error.count > 0
    assert detail.process_accuracy.lower < sum(right) / len(right) < detail.process_accuracy.upper
    assert detail.process_accuracy.lower > 0.85


def test_bad_requests_are_named(ledger):
    with pytest.raises(NotFoundError, match="intent"):
        ledger.status("intnet")
    with pytest.raises(InputError, match="days"):
        ledger.status(days=0)
    with pytest.raises(InputError, match="no cohort"):
        ledger.status("intent", by="region")
    with pytest.raises(NotFoundError, match="no item"):
        ledger.case("nothing")


def test_the_command_gives_status_and_case_records(cli, tmp_path):
    path = tmp_path / "truing.db"
    with truing.open(path) as ledger:
        ledger.configure(one_question(**FROZEN))
        ledger.decide("q", item="t-1", model="m-1", probability=0.6, content="[red]Is it late?")
        audit(ledger, lambda n: "no")
    assert json.loads(cli("status", "q", "--json", "--ledger", path).stdout)["automation_rate"] == 0
    assert "Uncertified" in cli("status", "--full", "--ledger", path).stdout
    record = cli("status", "--item", "t-1", "--ledger", path).stdout
    assert all(part in record for part in ("[red]Is it late?", "no (from", "r1"))
    cli("status", "--ledger", path, "--html", path, status=2)


@pytest.mark.parametrize(("shared", "verdict"), [("0%", "shown"), ("20%", "consistent")])
def test_a_verdict_allows_for_the_mistakes_that_reviewers_share(asked, shared, verdict):
    ledger = asked(audit_rate="100%", max_error="10%", loop={"shared_mistakes": shared}, **FROZEN)
    decide(ledger, "q", 500, probability=[0.95])
    audit(ledger, lambda n: "no" if n % 15 == 0 else "yes")
    status = ledger.status("q")
    assert (status.automated_error.bound <= 0.1) == (verdict == "shown")
    assert status.verdict == verdict
    assert ("if reviewers repeat 20% of the model's mistakes" in said(status)) == (shared == "20%")


def test_every_interval_holds_an_error_rate_of_which_reviewers_repeat_a_fifth(open_ledger, clock):
    ledger = open_ledger(":memory:", None)
    each = {"kind": "yes_no", "audit_rate": "100%", "max_error": "45%", **FROZEN}
    ledger.configure({"questions": {"q": each, "r": each}, "review": PLAIN_REVIEW})
    for question in ("q", "r"):
        decide(ledger, question, 200, probability=[0.95])
    audit(ledger, lambda n: "no" if n % 10 < 4 else "yes")  # half are wrong
    month = f"{clock():%Y-%m}"
    status, overview = ledger.status("q"), ledger.status()
    clock.advance(days=31)
    ledger.check()
    pack, recheck = ledger.evidence(month), ledger.events("q", kind="recheck")[0].detail
    shown = [
        status.automated_error,
        status.scopes[0].error,
        status.detail.weeks[-1].automated_error,
        status.detail.answers.slices[0].automated_error,
        status.documents.error,
        overview.documents.error,
        pack.documents.error,
        pack.questions[0].months[0].error,
    ]
    assert all(rate.estimate == 0.4 and rate.lower < 0.4 < 0.5 < rate.bound for rate in shown)
    assert recheck["error"]["upper"] == status.automated_error.upper
    assert status.detail.process_accuracy.lower < 0.5
    assert (status.verdict, recheck["verdict"]) == ("consistent", "consistent")


@pytest.mark.parametrize(
    ("probability", "rare", "common"), [(0.01, "yes", "no"), (0.99, "no", "yes")]
)
def test_the_first_lines_say_how_many_of_the_rarer_answer_slip_through(
    asked, probability, rare, common
):
    ledger = asked(audit_rate="100%", max_error="5%", **FROZEN)
    decide(ledger, "q", 500, probability=[probability])
    audit(ledger, lambda n: rare if n % 100 == 0 else common)
    status = ledger.status("q")
    assert (status.verdict, status.rare_answer.label) == ("shown", rare)
    for text in (said(status), said(ledger.status())):
        assert f"About 5 “{rare}” (" in text[:700]
        assert f"automated as “{common}”, of about 5 “{rare}” in all." in text


def test_a_dispute_counts_only_against_its_own_model(asked):
    ledger = asked(audit_rate="100%", interim={"threshold": 0.9}, **FROZEN)
    decide(ledger, "q", 20, probability=0.95)
    decide(ledger, "q", 20, start=20, model="m-2", probability=0.95)
    audit(ledger, lambda n: "no" if n == 0 else "yes", uphold=False)
    sentence = ledger.status("q").safety.sentence
    assert sentence.count("0% to 5.0% wrong, depending on 1 open dispute") == 1
    assert sentence.count("audits find none wrong") == 1


def test_the_statements_of_an_overview_grow_by_five_for_each_question(open_ledger, monkeypatch):
    statements, execute = [], Transaction.execute
    monkeypatch.setattr(Transaction, "execute", lambda *a: statements.append(a) or execute(*a))
    counts = []
    for size in (2, 12):
        ledger, rule = open_ledger(settings=None), {"kind": "field", "audit_rate": 0, **FROZEN}
        ledger.configure({"questions": {f"q{n}": rule for n in range(size)}})
        for name in ledger.questions():
            ledger.decide(name, item=name, model="m-1", predicted="a", confidence=0.95)
        ledger.status()
        statements.clear()
        ledger.status()
        counts.append(len(statements))
    assert counts[1] - counts[0] <= 5 * 10


def test_a_large_cohort_gives_the_same_worst_values_as_a_small_one(asked, location, monkeypatch):
    ledger = asked(location, audit_rate="100%", **FROZEN)
    shops = np.random.default_rng(0).integers(60, size=200).astype(str)
    decide(ledger, "q", 200, probability=0.95, cohorts={"shop": shops})
    truths = {"id": [f"t-{n}" for n in range(200)], "outcome": ["no"] * 12 + ["yes"] * 188}
    ledger.import_outcomes("q", truths, random=True)
    [whole] = ledger.status("q").detail.cohorts
    monkeypatch.setattr(detail, "_MAX_SUMMARY_ROWS", 10)
    assert ledger.status("q").detail.large_cohorts == ["shop"]
    assert ledger.status("q", by="shop").detail.cohorts == [whole]
    assert whole.values > len(whole.slices)
