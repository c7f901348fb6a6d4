"""What a check and status say of attempts, and of the causes of alarms."""

import polars as pl
import pytest

from tests.loop.office import OWNER, Office, kinds
from tests.loop.signalled import SignalOffice


@pytest.fixture
def office(open_ledger, clock):
    return Office(open_ledger(":memory:", None), clock)


def said(result):
    return " ".join(str(result).split())


def next_attempt(office):
    return office.ledger.status("q").models[0].next_attempts["*"][1]


def test_a_backlog_is_not_taken_for_daily_traffic(office):
    office.configure('max_error = "10%"\naudit_rate = "10%"')
    office.decide(5000)
    [first] = office.check().outlook
    assert "at 7,000 labels, with 0 so far" in first and "5,000 items a day" in first
    assert "If those were a backlog" in first and "as few as 400" in first
    assert first in said(office.ledger.status("q"))
    for _ in range(4):
        office.check(1)
        office.decide(100)
    assert next_attempt(office) == 400
    assert "backlog" not in said(office.check())


def test_a_backlog_with_no_traffic_after_it_is_told_the_day_of_its_attempt(office):
    office.configure('max_error = "10%"\naudit_rate = "10%"')
    office.decide(1000)
    office.review(limit=500)
    assert "would be enough on 2027-01-07" in office.check().outlook[0]
    assert [bool(office.check(1).proposals) for _ in range(3)] == [False, False, True]
    assert f"{office.ledger.check().time:%F}" == "2027-01-07"


def test_a_friday_before_a_quiet_weekend_is_no_backlog(office):
    office.configure('max_error = "10%"\naudit_rate = "10%"')
    for size, due in ((1000, 1400), (50, 735), (0, 490), (1000, 718)):
        office.decide(size) if size else None
        check = office.check(1)
        assert next_attempt(office) == due
    assert "that is in about 14 days" in check.outlook[0]


def test_disputes_that_hold_up_an_attempt_are_counted(office):
    office.configure('max_error = "10%"')
    office.hire()
    office.decide(400)
    office.review()
    check, disputes = office.check(), office.ledger.queue("q").adjudication.waiting
    waits = f"Attempt 1 for q (m-1) is due, and waits for {disputes} disputed"
    assert waits in said(check) and waits in said(office.ledger.status())
    office.adjudicate()
    check = office.check()
    assert check.proposals and not check.outlook
    office.ledger.decline(check.proposals[0].id, **OWNER)
    assert "at 800 labels, with 400 so far" in said(office.check())


def test_an_attempt_says_which_labels_it_used_why_it_failed_and_what_comes_next(office):
    office.configure('max_error = "10%"')
    table = office.items(4886, error=0.12)
    table = table.with_columns(expected=pl.col("id").replace_strict(office.truth))
    office.ledger.import_labels("q", table, model="m-1", random=True, blind=True)
    text = said(office.check())
    assert "Attempt 7 of 10 for q (m-1), on 2,800 labels, certified nothing" in text
    assert "at most 8.0% wrong, with 99.5% confidence" in text
    assert "the 2,000 oldest and the 86 newest were not tested" in text
    assert "`truing fit`" in text and "at 6,400 labels, with 4,886 so far" in text


def test_a_signal_that_stops_coming_is_named_as_the_cause(open_ledger, clock):
    office = SignalOffice(open_ledger(":memory:", None), clock)
    office.start('max_error = "10%"\nsignals = ["agrees"]')
    office.go_live()
    assert office.policy.signals == ("agrees",)
    assert [office.day(300).alarms for _ in range(2)] == [(), ()]
    check = office.day(300, agrees=None)
    assert kinds(check.alarms) == ["missing_signal", "review_rate"]
    lacking, reviews = check.alarms
    assert "300 items of q (m-1), 300 lacked “agrees”" in lacking.message
    assert "lack a signal" in reviews.action and "have changed" not in reviews.action
    assert "Items lack a signal (q), and 1 more alarm" in said(office.ledger.status("q"))
    assert not office.day(300).alarms


def test_a_models_name_in_another_case_is_the_same_model(office):
    office.configure('max_error = "10%"')
    office.go_live()
    made = office.ledger.decide("q", item="a", model="M-1 ", predicted="sales", confidence=0.99)
    assert (made.route, made.model) == ("automate", "m-1")
    assert office.automates("M-1") > 0.5 and not office.check().alarms
    assert [each.model for each in office.ledger.status("q").models] == ["m-1"]
