from base64 import b64decode

import numpy as np
import polars as pl
import pytest

from tests.loop.office import NO_MARGIN, OWNER, kinds
from truing.loop.audit_arrays import unpack_ids

FROZEN = 'max_error = "5%"\nmodel = "m-1"\nthreshold = 0.7\naudit_rate = "2%"'
SURE = {"low": 0.7, "error": 0}


def in_force(office, scope=None):
    """Give the audit rate and its causes, as last recorded."""
    events = [each for each in office.events("audit_rate") if each.detail["scope"] == scope]
    return (events[-1].detail["rate"], events[-1].detail["causes"]) if events else (0.02, [])


def audited(office, size, **how):
    return office.decide(size, **SURE | how)["audited"].sum()


def dispute(office, size, **how):
    """Have every audit of some items disputed. Nobody rules, so no label is recorded."""
    office.hire()
    office.decide(size, low=0.7, error=1, **how)
    office.review()


def test_disputes_raise_the_rate_before_any_ruling_and_clean_audits_bring_it_back(office, location):
    office = office(FROZEN, location=location)
    office.day(300, **SURE)
    office.check()
    dispute(office, 300)
    assert not office.check().alarms
    rate, causes = in_force(office)
    assert rate > 0.3
    assert causes[0] == "disputes"
    assert "disputed more automated answers" in office.events("audit_rate")[-1].reason
    [model] = office.ledger.status().questions[0].models
    assert model.audit_rates == (rate, rate)
    assert "disputed more automated answers" in model.audit_reason
    assert model.audit_reason in " ".join(str(office.ledger.status()).split())
    assert not office.check().actions
    office.check(1)
    assert audited(office, 300) > 80
    office.review()
    office.check(1)
    assert in_force(office) == (0.02, [])
    assert audited(office, 300) < 20
    assert office.ledger.verify().ok


def test_the_first_dispute_of_an_old_audit_is_noticed(office):
    office = office(FROZEN)
    office.hire()
    office.decide(500, low=0.7, error=1)
    for _ in range(4):
        office.check(1)
    office.review()
    office.check()
    assert "disputes" in in_force(office)[1]


def test_rulings_for_the_model_end_a_rise_at_once(office):
    office = office(FROZEN)
    office.hire()
    office.decide(500, **SURE)
    office.review(slips=1)
    office.check()
    assert "disputes" in in_force(office)[1]
    office.adjudicate()
    office.check()
    assert in_force(office) == (0.02, [])


def test_a_rise_that_nobody_answers_ends_by_itself(office):
    office = office(FROZEN)
    dispute(office, 300)
    office.check(1)
    drawn = []
    for _ in range(4):
        drawn.append(audited(office, 300))
        office.check(1)
    assert drawn[0] > 80
    assert max(drawn[2:]) < 20


def test_reviewers_who_often_slip_do_not_keep_the_rate_up(office, location):
    """Taken for the model's errors, these disputes would hold the rate at its top."""
    office = office(FROZEN.replace('"2%"', '"10%"'), location=location)
    office.hire()
    drawn = []
    for _ in range(24):
        drawn.append(audited(office, 100))
        office.adjudicate()
        office.review(slips=0.3)
        office.check(1)
    assert np.mean(drawn[:8]) > 30
    assert np.mean(drawn[15:]) < 20


@pytest.mark.parametrize(
    ("lines", "more", "most"),
    [
        ("", "", 60 + 200),
        ("", "[questions.q.review]\ncapacity_per_day = 103", 100),
        ("", "[questions.q.review]\ncapacity_per_day = 10", 60),
        ('audit_multipliers = { "source:fax" = 3 }', "", 180 + 200),
    ],
)
def test_a_rise_stays_within_the_capacity_or_else_200_a_day(office, lines, more, most):
    office = office(FROZEN.replace('"5%"', '"1%"') + f"\n{lines}", more)
    dispute(office, 3000, source="fax")
    office.check(1)
    rate, causes = in_force(office)
    assert rate * 3000 * (3 if lines else 1) == pytest.approx(most, rel=0.01)
    assert causes == ["disputes", "capacity"]


def test_only_the_scopes_with_disputes_rise_and_they_share_the_room(office):
    office = office(FROZEN.replace('"5%"', '{ "region:*" = "5%" }'))
    office.decide(500, region="north", **SURE)
    for region in ("south", "west"):
        dispute(office, 500, region=region)
    office.check(1)
    rates = [in_force(office, f"region:{each}")[0] for each in ("north", "south", "west")]
    assert rates == pytest.approx([0.02, 0.22, 0.22])


@pytest.mark.parametrize(("items", "days", "rate"), [(0, 0, 0.06), (20, 0, 0.06), (20, 1, 0.5)])
def test_a_recorded_change_does_not_audit_everything_on_a_new_ledger(office, items, days, rate):
    office = office(FROZEN)
    if items:
        office.decide(items, **SURE)
    office.check(days)
    office.ledger.changed("q", **OWNER)
    assert audited(office, 1000) == pytest.approx(1000 * rate, abs=45)


def test_a_recorded_change_adds_at_most_200_audits_on_the_busiest_day(office):
    office = office(FROZEN)
    for size in (8000, 100, 100):
        office.decide(size, **SURE)
        office.check(1)
    office.ledger.changed("q", **OWNER)
    assert in_force(office) == (0.045, ["changed", "capacity"])


@pytest.mark.parametrize(("confidences", "rises"), [((0.6, 0.69), True), ((0.5, 0.59), False)])
def test_errors_just_below_the_threshold_bring_a_day_of_audits_forward(office, confidences, rises):
    office = office(FROZEN)

    def day(error=0.1):
        office.decide(100, **SURE)
        for low, high in ((0.5, 0.59), (0.6, 0.69)):
            table = office.items(30, error=error if (low, high) == confidences else 0.1)
            table = table.with_columns(confidence=office.rng.uniform(low, high, 30))
            office.ledger.decide_many("q", table, model="m-1")
        office.review(purposes=None)
        return kinds(office.check(1).alarms), in_force(office)

    assert [day() for _ in range(9)] == [([], (0.02, []))] * 9
    assert day(error=0.9) == ([], (1, ["near_threshold"]) if rises else (0.02, []))
    assert day(error=0.9) == ([], (0.02, []))


def test_weights_keep_the_error_rate_true_though_bad_days_are_audited_most(office):
    """Errors come in spells of five days in fourteen, and never exceed the tolerance."""
    office = office(
        'max_error = "20%"\nmodel = "m-1"\nthreshold = 0.7\naudit_rate = "10%"', NO_MARGIN
    )
    office.clock.advance(days=32 - office.clock.now.day)
    rows = []
    for day in range(28):
        table = office.items(200, low=0.7, error=0.2 if day % 14 < 5 else 0)
        decided = office.ledger.decide_many("q", table, model="m-1")
        wrong = [
            office.truth[item] != answer for item, answer in table.select("id", "predicted").rows()
        ]
        rows += zip(wrong, decided["audited"], strict=True)
        office.review()
        office.check(1)
    office.check(5)
    wrong, drawn = np.array(rows).T
    monthly = office.events("recheck")[-1].detail["error"]
    assert monthly["lower"] < wrong.mean() < monthly["upper"] < wrong[drawn].mean()
    assert monthly["estimate"] == pytest.approx(wrong.mean(), abs=0.025)
    [packed] = office.ledger.evidence("2027-02").questions
    assert packed.status.automated_error.estimate == pytest.approx(monthly["estimate"])


@pytest.mark.parametrize("model", ["m-1", "m-2"])
def test_an_attempt_is_not_flattered_by_bursts_that_fall_on_the_good_days(office, model):
    """Every other day errs at 36%, so 18% in all. Its disputes raise the next day's audits."""
    office = office('max_error = "20%"\naudit_rate = "10%"\n[questions.q.interim]\nthreshold = 0.7')
    tables, drawn = [], []
    for day in range(18):
        tables.append(office.items(200, low=0.7, error=0.36 * (day % 2)))
        drawn.append(office.ledger.decide_many("q", tables[-1], model="m-1")["audited"].sum())
        office.review()
        office.check(1)
    if model == "m-2":
        office.ledger.score("q", pl.concat(tables), model=model, trained_until="2020-01-01")
        office.check()
    [attempt] = [each for each in office.events("attempt") if each.detail["model"] == model]
    assert sum(drawn[::2]) > 2 * sum(drawn[1::2])
    assert attempt.detail["limit"]["threshold"] is None
    days = (unpack_ids(b64decode(attempt.detail["audits"])) - 1) // 200
    assert np.mean(days % 2) == pytest.approx(0.5, abs=0.08)
