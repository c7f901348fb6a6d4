"""Audits that one look does not settle: in a team of one, and when everyone passes them over."""

import random

import pytest

from tests.review.teams import answer, audits, decide, decide_many, in_session, rows, rule, settings
from truing.review import SKIP, UNSURE, Reply, claims


def asking_every_audit_again(queue, known_by="setting"):
    ledger = queue(audit=1, second_review_rate=1, team_of_one=known_by == "setting")
    if known_by == "account":
        ledger.accounts.add("r1", ["owner"], by="o")
        ledger.accounts.add("internal audit", ["auditor"], by="o")
    return ledger


@pytest.mark.parametrize("known_by", ["setting", "account", "nobody else"])
@pytest.mark.parametrize(
    ("given", "label"),
    [
        (["fraud", "fraud"], "fraud"),
        (["fraud", "sales", "sales"], "sales"),
        (["fraud", "sales", "fraud"], "fraud"),
        (["fraud", UNSURE, "fraud"], "fraud"),
        (["fraud", "billing", "sales"], None),
        (["sales", "sales"], "sales"),
        (["sales", "fraud", "sales"], "sales"),
        (["sales", "fraud", "fraud"], "fraud"),
    ],
)
def test_in_a_team_of_one_two_blind_answers_settle_an_audit(queue, clock, known_by, given, label):
    ledger = asking_every_audit_again(queue, known_by)
    decide(ledger, "t", 0.99)
    before = [("pending", None)]
    for value in given:
        assert (audits(ledger), ledger.decision("intent", "t").final) == (before, "sales")
        task = answer(ledger, "r1", value)
        assert (task.suggestion, task.answers) == (None, ())
        assert (ledger.next_task(reviewer="r1"), ledger.why_no_task(reviewer="r1")) == (
            None,
            "none",
        )
        before = [("settled", "sales") if given[0] == "sales" else ("disputed", None)]
        clock.advance(hours=12)
    assert audits(ledger) == [("settled" if label else "ambiguous", label)]
    assert ledger.decision("intent", "t").final == label
    status = ledger.queue("intent")
    assert (status.audit.waiting, status.adjudication.waiting) == (0, 0)
    assert ledger.error_classes("intent").reviewed == 1


def lone_labels(ledger, clock, says):
    """Have one person audit 1,500 answers of "sales". Give the share that stay "sales"."""
    decide_many(ledger, 1_500, 0.99)
    for _ in range(3):
        tasks = ledger.next_tasks(reviewer="r1", limit=1_500)
        ledger.submit_many([Reply(task.id, says()) for task in tasks], reviewer="r1")
        clock.advance(days=1)
    assert {state for state, _ in audits(ledger)} == {"settled"}
    return audits(ledger).count(("settled", "sales")) / 1_500


def test_a_lone_reviewers_slips_seldom_count_as_errors(quick_queue, clock):
    rng = random.Random(1)
    right = lone_labels(
        quick_queue(audit=1), clock, lambda: "fraud" if rng.random() < 0.05 else "sales"
    )
    assert right > 0.988  # 95% if every first answer stood


def test_asking_again_hides_no_more_errors_than_the_setting_allows(open_ledger, clock):
    chosen, ledger, rng = settings(audit=1), open_ledger(settings=None), random.Random(1)
    chosen["questions"]["intent"]["loop"] = {"shared_mistakes": "40%"}
    ledger.configure(chosen)
    hidden = lone_labels(ledger, clock, lambda: "sales" if rng.random() < 0.4 else "fraud")
    # 50% if only disagreements were asked again, and 64% if one agreeing answer cleared them.
    assert hidden == pytest.approx(0.4, abs=0.035)


def test_a_newcomers_ruling_ends_the_asking_again(queue, clock):
    ledger = queue(audit=1)
    decide(ledger, "t", 0.99)
    answer(ledger, "r1", "fraud")
    rule(ledger, "a1", "sales")
    assert (audits(ledger), ledger.queue("intent").all.waiting) == ([("settled", "sales")], 0)


def test_a_dispute_is_asked_again_only_once_the_colleagues_have_gone(queue, clock):
    ledger = queue(audit=1)
    for name in ("r1", "a1"):
        ledger.accounts.add(name, ["adjudicator"], by="o")
    decide(ledger, "t", 0.99)
    answer(ledger, "r1", "fraud")
    clock.advance(days=8)
    ledger.check()
    assert ledger.queue("intent").audit.waiting == 0
    ledger.accounts.change("a1", active=False, by="o")
    for _ in range(2):
        ledger.check()
        clock.advance(days=1)
    assert audits(ledger) == [("disputed", None)]
    answer(ledger, "r1", "fraud")
    assert (audits(ledger), ledger.queue("intent").all.waiting) == ([("settled", "fraud")], 0)


@pytest.mark.parametrize(("again", "label"), [("fraud", "fraud"), ("sales", None)])
def test_having_seen_the_models_answer_one_can_confirm_its_error_but_not_clear_it(
    queue, clock, again, label
):
    ledger = queue(audit=1, team_of_one=True)
    decide(ledger, "t", 0.99)
    answer(ledger, "r1", "fraud")
    in_session(ledger, "r1", claims.note_exposure, ["t"])
    clock.advance(days=1)
    answer(ledger, "r1", again)
    assert audits(ledger) == [("settled" if label else "ambiguous", label)]


def test_a_suggestion_on_another_field_does_not_spoil_the_repeat(queue, clock):
    ledger = queue(total_audit=1, team_of_one=True)
    decide(ledger, "doc", 0.99, "5.00", "total")
    answer(ledger, "r1", "6.00")
    decide(ledger, "doc")
    clock.advance(hours=1)
    [task] = in_session(ledger, "r1", claims.claim_item, claims.REVIEWS)
    ledger.submit(task.id, reviewer="r1", answer=task.suggestion)
    for _ in range(2):
        clock.advance(days=1)
        answer(ledger, "r1", "5.00")
    assert audits(ledger) == [("settled", "5.00")]


@pytest.mark.parametrize("passes", [[UNSURE], [SKIP] * 3])
def test_a_blind_ruling_on_ones_own_audit_is_asked_again_if_it_differs(queue, clock, passes):
    ledger = queue(audit=1, team_of_one=True)
    decide(ledger, "t", 0.99)
    for value in passes:
        answer(ledger, "r1", value)
        clock.advance(hours=2)
    assert rule(ledger, "r1", "fraud").suggestion is None
    for _ in range(2):
        assert audits(ledger) == [("disputed", None)]
        clock.advance(days=1)
        answer(ledger, "r1", "sales")
    assert audits(ledger) == [("settled", "sales")]


@pytest.mark.parametrize("names", [["r1", "r1", "r1"], ["r1", "r2", "r3"]])
@pytest.mark.parametrize("skips", [True, False])
def test_an_audit_that_is_passed_over_three_times_goes_to_an_adjudicator(
    queue, clock, names, skips
):
    ledger = queue(audit=1)
    decide(ledger, "t", 0.99, content="A hard one")
    states = []
    for name in names:
        task = ledger.next_task(reviewer=name)
        if skips:
            ledger.skip(task.id, reviewer=name)
        clock.advance(hours=2)
        ledger.check()
        states += [state for state, _ in audits(ledger)]
    assert states == ["opened", "opened", "disputed"]
    assert ledger.next_task(reviewer="r4") is None
    assert rule(ledger, "a1", "fraud").answers == ()
    assert audits(ledger) == [("settled", "fraud")]
    assert rows(ledger, "SELECT count(*) FROM known_answers") == [(0,)]


def test_an_audit_is_not_taken_from_whoever_has_it_in_hand(queue, clock):
    ledger = queue(audit=1)
    decide(ledger, "t", 0.99)
    for _ in range(4):
        clock.advance(hours=1)
        task = ledger.next_task(reviewer="r1")
    ledger.check()
    assert audits(ledger) == [("opened", None)]
    ledger.submit(task.id, reviewer="r1", answer="sales")
    assert audits(ledger) == [("settled", "sales")]
