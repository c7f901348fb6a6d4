"""An item that is drawn for audit keeps its place among the reviews, and its audit stays random."""

import polars as pl
import pytest

from tests.review.teams import answer, audits, in_session, rows, rule
from truing.review import UNSURE, Reply, claims

ASKED = {"kind": "yes_no", "model": "m", "threshold": 0.9, "audit_rate": "99%"}
DEADLINE = {"deadline_hours": 48, "default_answer": "no"}
QUIET = {"second_review_rate": 0, "seeds_per_week": 0}


@pytest.fixture
def backlog(queue, clock):
    """Queue some audits, and a day later one more, of a doubtful payment."""

    def fill(waiting=30, amount=5000, stated=DEADLINE, **review):
        ledger = queue()
        ledger.configure({"review": QUIET | review, "questions": {"q": ASKED | stated}})
        if waiting:
            ledger.decide_many("q", pl.DataFrame({"id": range(waiting), "score": 0.01}), model="m")
        clock.advance(days=1)
        assert ledger.decide("q", item="large", model="m", probability=0.2, amount=amount).audited
        return ledger

    return fill


def take(ledger, purpose, reviewer="r1"):
    [task] = ledger.next_tasks(reviewer=reviewer, limit=1, purposes=purpose)
    return task


def do(ledger, purpose, value, reviewer="r1"):
    ledger.submit(take(ledger, purpose, reviewer).id, reviewer=reviewer, answer=value)


def on_the_screen(ledger):
    return [in_session(ledger, "r1", claims.claim_item, claims.REVIEWS)[0] for _ in range(8)]


def from_python(ledger):
    return ledger.next_tasks(reviewer="r1", limit=8)


@pytest.mark.parametrize(
    ("door", "amount"), [(on_the_screen, 5000), (from_python, None), ("sheet", 5000)]
)
def test_it_is_answered_before_its_deadline_and_its_audit_waits(backlog, clock, door, amount):
    ledger = backlog(amount=amount)
    if door == "sheet":
        tasks = ledger.pull_tasks(limit=8).tasks
        ledger.push_reviews([{"task": each.task, "answer": "yes"} for each in tasks], reviewer="r1")
    else:
        tasks = door(ledger)
        assert {task.suggestion for task in tasks} == {None}
        ledger.submit_many([Reply(task.id, "yes") for task in tasks], reviewer="r1")
    clock.advance(hours=49)
    ledger.check()
    decision = ledger.decision("q", "large")
    assert (decision.final, decision.source) == ("yes", "review")
    assert audits(ledger)[-1] == ("pending", None)


@pytest.mark.parametrize("door", ["python", "sheet"])
@pytest.mark.parametrize("waiting", [0, 30])
def test_whoever_gets_the_audit_is_not_given_the_review_too(backlog, door, waiting):
    ledger = backlog(waiting)
    if door == "sheet":
        tasks = ledger.pull_tasks().tasks
    else:
        tasks = ledger.next_tasks(reviewer="r1", limit=99)
    assert [task.item for task in tasks].count("large") == 1
    assert ledger.next_task(reviewer="r2") is None
    if door == "sheet":
        ledger.push_reviews([{"task": each.task, "answer": "no"} for each in tasks], reviewer="r1")
    else:
        ledger.submit_many([Reply(task.id, "no") for task in tasks], reviewer="r1")
    assert (audits(ledger)[-1], ledger.queue("q").all.waiting) == (("settled", "no"), 0)


@pytest.mark.parametrize(
    ("reviewed", "audited", "state"),
    [("no", "no", "settled"), ("yes", "no", "disputed"), ("no", "yes", "disputed")],
)
def test_the_reviews_answer_stands_until_a_ruling(backlog, reviewed, audited, state):
    ledger = backlog(0)
    do(ledger, "review", reviewed)
    do(ledger, "audit", audited, "r2")
    assert (ledger.decision("q", "large").final, audits(ledger)[0][0]) == (reviewed, state)
    if state == "disputed":
        rule(ledger, "a1", "yes")
        assert audits(ledger) == [("settled", "yes")]
    assert ledger.error_classes("q").reviewed == 1
    assert rows(ledger, "SELECT sum(amount) FROM review_counts WHERE measure = 'wait'") == [(1,)]


def test_a_ruling_on_the_review_leaves_the_audit_to_its_turn(backlog):
    ledger = backlog(0)
    do(ledger, "review", UNSURE)
    rule(ledger, "a1", "no")
    assert (ledger.decision("q", "large").final, audits(ledger)) == ("no", [("pending", None)])
    answer(ledger, "r2", "no")
    assert (audits(ledger), ledger.error_classes("q").reviewed) == ([("settled", "no")], 1)


def test_an_audit_that_everyone_skips_is_still_settled_by_a_ruling(backlog):
    ledger = backlog(0)
    do(ledger, "review", "no")
    for name in ("r2", "r3", "r4"):
        ledger.skip(take(ledger, "audit", name).id, reviewer=name)
    rule(ledger, "a1", "yes")
    assert audits(ledger) == [("settled", "yes")]


def test_a_review_that_comes_after_the_audit_changes_nothing(backlog):
    ledger = backlog(0)
    late = take(ledger, "review")
    do(ledger, "audit", "no", "r2")
    ledger.submit(late.id, reviewer="r1", answer="yes")
    assert (ledger.decision("q", "large").final, audits(ledger)) == ("no", [("settled", "no")])


def test_the_review_is_not_one_of_a_lone_reviewers_two_answers(backlog, clock):
    ledger = backlog(0, team_of_one=True)
    for purpose, value in (("review", "no"), ("audit", "yes"), ("audit", "no")):
        do(ledger, purpose, value)
        clock.advance(hours=13)
    assert audits(ledger) == [("disputed", None)]
    do(ledger, "audit", "yes")
    assert (ledger.decision("q", "large").final, audits(ledger)) == ("yes", [("settled", "yes")])
