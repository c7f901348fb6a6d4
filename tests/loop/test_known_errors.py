"""Every known error counts against the model, however and whenever it arrives."""

import polars as pl
import pytest

from tests.ledgers import query
from tests.loop.office import LABELS, OWNER, WATCHED, kinds
from truing.intake.requests import Outcome
from truing.reports import words
from truing.review import UNSURE, Reply


def said(result):
    return " ".join(str(result).split())


def unseen_errors(office, size, error):
    """Decide items whose errors fool the reviewers too. Give the outcomes that reveal them."""
    decided = office.decide(size, low=0.7, error=error)
    outcomes = [
        Outcome("q", item, office.truth[item])
        for item, answer in decided["id", "answer"].rows()
        if office.truth[item] != answer
    ]
    office.truth |= dict(decided["id", "answer"].rows())
    return outcomes


def other_than(answer):
    return next(label for label in LABELS.tolist() if label != answer)


@pytest.mark.parametrize("outcomes_first", [True, False])
def test_chargebacks_correct_their_audits_and_are_a_floor(office, location, outcomes_first):
    office = office(WATCHED, location=location)
    outcomes = unseen_errors(office, 500, 0.3)
    if not outcomes_first:
        office.review()
    office.ledger.record_outcomes(outcomes)
    office.review()
    status = office.ledger.status("q")
    audited = {item for (item,) in query(office.ledger, "SELECT item FROM decisions WHERE audited")}
    error, floor = status.automated_error, len(outcomes) / 500
    assert (error.count, error.total) == (sum(o.item in audited for o in outcomes), len(audited))
    assert (status.overturned.count, status.overturned.total) == (len(outcomes), 500)
    assert floor <= error.lower <= error.estimate < error.upper
    assert status.verdict == "exceeded"
    assert f"overturned {len(outcomes)} of the 500 automated answers" in said(status)
    assert kinds(office.check(30).alarms) == ["breach"]
    [recheck] = office.events("recheck")
    assert (recheck.detail["overturned"], recheck.detail["verdict"]) == (len(outcomes), "exceeded")
    assert "overturned" in said(office.ledger.evidence("2027-01"))
    assert office.ledger.verify().ok


def test_a_selective_outcome_for_the_model_takes_back_only_an_earlier_outcome(office):
    office = office(WATCHED.replace("20%", "100%"))
    answers = dict(office.decide(2, low=0.7, error=0)["id", "answer"].rows())
    found, reported = answers
    office.truth[found] = other_than(answers[found])
    office.review()

    def after(outcomes):
        office.ledger.record_outcomes([Outcome("q", *each) for each in outcomes.items()])
        status = office.ledger.status("q")
        assert office.ledger.verify().ok
        return status.automated_error.count, status.overturned.count

    assert after({reported: other_than(answers[reported])}) == (2, 2)
    assert after(answers) == (1, 0)


@pytest.mark.parametrize("door", ["import", "sent back"])
def test_errors_from_other_doors_are_in_the_floor(office, door):
    office = office(WATCHED)
    decided = office.decide(100, low=0.7, error=1).filter(audited=False)[:30]
    if door == "import":
        truth = pl.Series("expected", [office.truth[item] for item in decided["id"]])
        rows = decided.select("id", truth, predicted="answer", confidence=0.9)
        office.ledger.import_labels("q", rows, model="m-2", random=False, blind=False)
    else:
        office.ledger.send_back("q", decided["id"].to_list(), **OWNER)
        for _ in range(2):
            office.review(purposes=("review", "second"))
            office.clock.advance(days=2)
    status = office.ledger.status("q")
    assert (status.overturned.count, status.automated_error.lower) == (30, 0.3)
    assert f"{words.at_least(0.3)} or more" in said(status)
    assert kinds(office.check().alarms) == ["breach"]


@pytest.mark.parametrize("days_late", [0, 45, 200])
def test_one_bad_day_among_good_ones_is_a_breach_whenever_its_outcomes_come(office, days_late):
    office = office(WATCHED.replace("20%", "1%"))
    for _ in range(8):
        office.day(500, low=0.7, error=0)
    outcomes = unseen_errors(office, 500, 0.25)
    office.review()
    office.check(1)
    for _ in range(days_late // 20):
        office.day(500, low=0.7, error=0)
        office.check(19)
    office.ledger.record_outcomes(outcomes)
    [breach] = office.check().alarms
    assert (breach.evidence["overturned"], breach.evidence["automated"]) == (len(outcomes), 500)
    assert office.automates() == 0


@pytest.mark.parametrize("random", [False, True])
def test_errors_that_are_reported_first_cause_no_breach(office, random):
    """Nobody reaches the audits, so the only labels are errors, at half the tolerance."""
    office = office(WATCHED)
    for _ in range(12):
        outcomes = unseen_errors(office, 300, 0.05)
        office.ledger.record_outcomes([Outcome("q", o.item, o.answer, random) for o in outcomes])
        assert not {"breach", "warning"} & {*kinds(office.check(2).alarms)}
    status = office.ledger.status("q")
    assert (status.verdict, status.awaits_outcomes) == (
        "consistent" if random else "no_audits",
        random,
    )
    assert "Errors among automated 100%" not in said(status)


def test_audits_corrected_months_late_reach_the_detector_and_their_month(office):
    office = office(WATCHED)
    office.day(low=0.7, error=0)
    office.check(30)
    outcomes = unseen_errors(office, 1000, 0.4)
    office.review()
    for _ in range(5):
        office.day(20, low=0.7, error=0)
        office.check(19)
    audited = {item for (item,) in query(office.ledger, "SELECT item FROM decisions WHERE audited")}
    late = [each for each in outcomes if each.item in audited]  # under a tenth of the items
    office.ledger.record_outcomes(late[:-2])
    [breach] = office.check().alarms
    assert breach.evidence["errors"] > 5

    def february():
        found = [each.detail for each in office.events("recheck")]
        return [(e["verdict"], e["error"]["count"]) for e in found if e["month"] == "2027-02"]

    assert february() == [("shown", 0), ("exceeded", len(late) - 2)]
    for each in late[-2:]:
        office.ledger.record_outcomes([each])
        office.check()
    office.check(1)
    office.check(1)
    assert february()[2:] == [("exceeded", len(late))]
    [pack] = office.ledger.evidence("2027-02").questions
    listed = [
        e.detail["error"]["count"] for e in pack.rechecks if e.detail.get("month") == "2027-02"
    ]
    assert listed == [0, len(late)]


def test_an_audit_is_overdue_in_every_period_that_holds_it_though_no_check_has_run(office):
    office = office(WATCHED, "[review]")
    office.hire()
    office.clock.advance(days=28 - office.clock().day)
    month = f"{office.clock():%Y-%m}"
    office.decide(100, low=0.7, error=0)
    tasks = office.ledger.next_tasks(reviewer="r1", limit=100)
    office.ledger.submit_many([Reply(task.id, UNSURE) for task in tasks], reviewer="r1")
    for days, overdue in (6, False), (1, True):
        office.clock.advance(days=days)
        recent, past = office.ledger.status("q"), office.ledger.status("q", month=month)
        [pack] = office.ledger.evidence(month, to=f"{office.clock():%Y-%m}").questions
        assert recent.audits > 0
        assert recent.overdue_audits == past.overdue_audits == overdue * recent.audits
        assert recent.automated_error == past.automated_error == pack.months[0].error


def test_audits_that_reviewers_leave_unsure_never_read_as_no_errors_and_stop_automation(office):
    office = office(WATCHED, "[review]")
    office.hire()
    for _ in range(5):
        answers = dict(office.decide(300, low=0.7, error=0.4)["id", "answer"].rows())
        tasks = office.ledger.next_tasks(reviewer="r1", limit=300)
        easy = {item for item, answer in answers.items() if office.truth[item] == answer}
        replies = [Reply(t.id, answers[t.item] if t.item in easy else UNSURE) for t in tasks]
        office.ledger.submit_many(replies, reviewer="r1")
        check = office.check(8)
        status = office.ledger.status("q")
        assert status.automated_error.estimate > 0.25
        assert status.verdict == "consistent"
        assert f"counts as wrong {status.overdue_audits:,} audits left" in said(status)
    assert kinds(check.alarms) == ["adjudication_backlog", "unaudited"]
    assert office.automates() == 0


def test_verify_notices_a_known_error_that_was_hidden(office):
    office = office(WATCHED)
    office.ledger.record_outcomes(unseen_errors(office, 100, 0.5))
    office.review()
    office.check()
    with office.ledger.database.transaction() as tx:
        tx.execute(
            "DELETE FROM overturns WHERE decision_id = (SELECT min(decision_id) FROM overturns)"
        )
        tx.execute(
            """UPDATE audits SET (label_id, label, wrong, correct) = (SELECT id, value, FALSE, TRUE
            FROM labels l WHERE l.decision_id = audits.decision_id AND random)"""
        )
    problems = " ".join(office.ledger.verify().problems)
    for fault in ("count of overturned", "not judged by the label", "overturned answers, but"):
        assert fault in problems


def test_known_errors_that_format_1_passed_over_count_after_an_upgrade(office):
    office = office(WATCHED)
    outcomes = unseen_errors(office, 500, 0.3)
    office.review()
    office.check()
    before = query(office.ledger, "SELECT label_id, label, correct, wrong, decision_id FROM audits")
    office.ledger.record_outcomes(outcomes)
    with office.ledger.database.transaction() as tx:
        undo = "label_id = ?, label = ?, correct = ?, wrong = ?, stale = FALSE"
        tx.many(f"UPDATE audits SET {undo} WHERE decision_id = ?", before)
        tx.execute("UPDATE ledger SET summarised_labels = 0")
    assert office.ledger.verify().ok
    status = office.ledger.status("q")
    assert (status.overturned.count, status.verdict) == (len(outcomes), "exceeded")
    assert status.automated_error.count > 15
    assert office.ledger.verify().ok
