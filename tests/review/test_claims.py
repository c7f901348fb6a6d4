import multiprocessing
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import truing
from tests.review.teams import answer, audits, decide, decide_many, in_session, rows, rule
from truing.review import UNSURE, claims, leases
from truing.review.lanes import Lanes


def test_a_suggestion_is_shown_only_on_the_suggest_route(queue):
    ledger = queue()
    for item, confidence in (("sure", 0.95), ("likely", 0.8), ("doubtful", 0.4), ("refused", None)):
        decide(ledger, item, confidence)
    tasks = ledger.next_tasks(reviewer="r1", limit=9)
    assert [(task.item, task.suggestion) for task in tasks] == [
        ("likely", "sales"),
        ("doubtful", None),
        ("refused", None),
    ]
    assert all(re.fullmatch("[0-9a-f]{20}", task.id) for task in tasks)


def test_an_audited_item_below_the_threshold_is_answered_once_and_blind(queue):
    ledger = queue(audit=1)
    assert decide(ledger, "t").route == "suggest"
    assert answer(ledger, "r1", "sales").suggestion is None
    assert ledger.next_task(reviewer="r2") is None
    assert (ledger.decision("intent", "t").final, audits(ledger)) == (
        "sales",
        [("settled", "sales")],
    )


def test_two_people_never_hold_one_task_and_taken_is_not_finished(queue, clock):
    ledger = queue()
    assert ledger.why_no_task(reviewer="r2") == "none"
    decide(ledger, "t")
    task = ledger.next_task(reviewer="r1")
    assert ledger.next_task(reviewer="r2") is None
    assert [ledger.why_no_task(reviewer=name) for name in ("r1", "r2")] == ["none", "taken"]

    clock.advance(minutes=11)
    assert ledger.next_task(reviewer="r2") == task
    with pytest.raises(truing.ConflictError, match="passed to someone else"):
        ledger.submit(task.id, reviewer="r1", answer="fraud")
    ledger.submit(task.id, reviewer="r2", answer="sales")
    clock.advance(minutes=11)
    with pytest.raises(truing.ConflictError):
        ledger.submit(task.id, reviewer="r1", answer="fraud")
    assert [review.reviewer for review in ledger.reviews("t")] == ["r2"]
    assert ledger.why_no_task(reviewer="r1") == "none"


def _claim_all(location, name, start, results):
    with truing.open(location) as ledger:
        start.wait()
        items = []
        while task := ledger.next_task(reviewer=name):
            items.append(task.item)
        results.put(items)


def test_eight_processes_claiming_at_once_never_share_a_task(queue, location):
    ledger = queue(audit=0.3)
    decide_many(ledger, 300)
    context = multiprocessing.get_context("fork")
    start, results = context.Barrier(8), context.Queue()
    workers = [
        context.Process(target=_claim_all, args=(location, f"r{n}", start, results))
        for n in range(8)
    ]
    for worker in workers:
        worker.start()
    claimed = [results.get(timeout=120) for _ in workers]
    for worker in workers:
        worker.join()
    assert sorted(item for items in claimed for item in items) == sorted(
        f"t-{n}" for n in range(300)
    )
    assert sum(map(bool, claimed)) > 1


def test_a_skipped_task_goes_to_others_and_returns_in_an_hour(queue, clock):
    ledger = queue(audit=1)
    decide(ledger, "t")
    task = ledger.next_task(reviewer="r1")
    assert audits(ledger) == [("pending", None)]  # a lease may be a page fetched ahead
    ledger.skip(task.id, reviewer="r1")
    assert audits(ledger) == [("opened", None)]
    assert ledger.next_task(reviewer="r1") is None
    assert ledger.why_no_task(reviewer="r1") == "skipped"
    assert ledger.next_task(reviewer="r2") == task
    clock.advance(minutes=61)
    assert answer(ledger, "r1", "sales") == task


def test_neither_audits_nor_reviews_are_starved(quick_queue, clock):
    ledger = quick_queue(audit=0.2)
    decide_many(ledger, 1_000, prefix="old")
    clock.advance(days=1)
    decide_many(ledger, 1_000, 0.99, prefix="new")
    blind = sum(task.suggestion is None for task in ledger.next_tasks(reviewer="r1", limit=200))
    assert 75 < blind < 125


def test_audits_come_by_day_and_in_an_order_unrelated_to_their_file(quick_queue, clock):
    ledger = quick_queue(audit=1)
    decide_many(ledger, 400, np.linspace(0, 1, 400), prefix="old")
    clock.advance(days=1)
    decide_many(ledger, 50, prefix="new")
    days, places = zip(
        *(task.item.split("-") for task in ledger.next_tasks(reviewer="r1", limit=450)), strict=True
    )
    assert days == ("old",) * 400 + ("new",) * 50
    first_quarter = np.bincount([int(place) // 100 for place in places[:100]])
    assert first_quarter.min() >= 20


def test_a_team_gets_only_its_questions_and_the_rest_get_the_oldest(queue, clock):
    ledger = queue()
    ledger.accounts.set_team("money", ["total"], by="o")
    ledger.accounts.add("Clerk", ["reviewer"], team="money", by="o")
    for item, question in (("a", "total"), ("b", "intent"), ("c", "total"), ("d", "total")):
        decide(ledger, item, question=question)
        clock.advance(seconds=1)
    assert [ledger.next_task(reviewer="r1").item for _ in range(2)] == ["a", "b"]
    decide(ledger, "e")
    assert ledger.next_task(reviewer="clerk", questions=["intent"]) is None
    assert [task.item for task in ledger.next_tasks(reviewer="CLERK", limit=9)] == ["c", "d"]
    with pytest.raises(truing.NotFoundError, match="Did you mean 'total'"):
        ledger.next_task(reviewer="r1", questions=["totl"])


def test_a_blind_field_hides_its_siblings_suggestions(queue):
    ledger = queue(total_audit=1)
    for item in "abcdef":
        decide(ledger, item)
        decide(ledger, item, 0.99, "5.00", "total")
    tasks = [ledger.next_task(reviewer="r1") for _ in range(12)]
    assert {task.suggestion for task in tasks} == {None}


def test_whoever_saw_the_suggestion_without_answering_gives_no_second_review(queue, clock):
    ledger = queue(second_review_rate=1)
    decide(ledger, "t")
    assert ledger.next_task(reviewer="r1").suggestion == "sales"
    clock.advance(minutes=11)
    answer(ledger, "r2", "sales")
    assert ledger.next_task(reviewer="r1") is None
    second = ledger.next_task(reviewer="r3")
    assert (second.item, second.suggestion) == ("t", None)


def test_whoever_saw_a_siblings_suggestion_gives_no_blind_answer(queue, clock):
    ledger = queue(total_audit=1)
    decide(ledger, "earlier")
    answer(ledger, "r2", "sales")
    decide(ledger, "doc")
    assert answer(ledger, "r1", "sales").suggestion == "sales"
    decide(ledger, "doc", 0.8, "5.00", "total")
    assert ledger.next_task(reviewer="R1 ") is None
    assert ledger.why_no_task(reviewer="r1") == "barred"
    assert ledger.next_task(reviewer="r2").question == "total"

    clock.advance(days=8)  # the item must not be stranded, but this answer is no evidence
    answer(ledger, "r1", "5.00")
    assert (ledger.decision("total", "doc").final, audits(ledger)) == ("5.00", [("opened", None)])
    assert not ledger.reviews("doc")[-1].blind


def test_the_only_reviewer_still_audits_a_question_that_was_asked_after_they_met_the_item(queue):
    """Otherwise the audits of doubtful items alone would be left out, and their items waiting."""
    ledger = queue(total_audit=1)
    for item, confidence in (("doubtful", 0.8), ("plain", 0.99)):
        decide(ledger, item, confidence)
    assert answer(ledger, "r1", "sales").suggestion == "sales"
    assert ledger.next_adjudication(adjudicator="a1") is None
    for item in ("doubtful", "plain"):
        decide(ledger, item, 0.8, "5.00", "total")
    assert [answer(ledger, "r1", "5.00").suggestion for _ in "12"] == [None, None]
    assert audits(ledger) == [("settled", "5.00")] * 2


def test_seeing_the_case_record_spoils_a_blind_answer(queue):
    ledger = queue(audit=1)
    decide(ledger, "held", 0.99)
    task = ledger.next_task(reviewer="owner")
    decide(ledger, "waiting", 0.99)
    for item in ("held", "waiting", "waiting"):
        in_session(ledger, "owner", claims.note_exposure, [item])
    assert ledger.next_task(reviewer="owner") is None
    ledger.submit(task.id, reviewer="owner", answer="sales")
    assert audits(ledger) == [("opened", None), ("pending", None)]


def test_a_whole_item_is_blind_and_never_pulls_its_audit_forward(quick_queue):
    order = []
    for with_siblings in (False, True):
        ledger = quick_queue(total_audit=1)
        for number in range(30):
            decide(ledger, f"d{number}", 0.99, "5.00", "total")
        for number in range(30 * with_siblings):
            decide(ledger, f"d{number}")
        turns = range(30 * (1 + with_siblings))
        sheets = [in_session(ledger, "r1", claims.claim_item, claims.REVIEWS) for _ in turns]
        tasks = [task for sheet in sheets for task in sheet]
        assert len({task.id for task in tasks}) == len(tasks) == len(turns)
        assert max(map(len, sheets)) == 1 + with_siblings
        assert {task.suggestion for task in tasks} == {None}
        order.append([task.item for task in tasks if task.question == "total"])
    assert order[0] == order[1]


def test_nobody_reviews_or_adjudicates_their_own_answer(queue):
    ledger = queue(second_review_rate=1)
    decide(ledger, "t")
    answer(ledger, "r1", "sales")
    assert ledger.next_task(reviewer="r1") is None
    assert answer(ledger, "r2", "fraud").suggestion is None
    assert [ledger.next_adjudication(adjudicator=name) for name in ("r1", "r2")] == [None, None]
    task = rule(ledger, "a1", "fraud")
    assert (task.suggestion, task.answers) == ("sales", ("sales", "fraud"))
    assert rows(ledger, "SELECT count(*) FROM tasks WHERE state = 'open'") == [(0,)]


def test_holding_a_second_review_keeps_a_person_from_seeing_its_dispute(queue):
    ledger = queue(audit=1, second_review_rate=1)
    decide(ledger, "t", 0.99)
    answer(ledger, "r1", "fraud")
    assert ledger.next_task(reviewer="a1")
    assert ledger.next_adjudication(adjudicator="a1") is None
    assert ledger.next_adjudication(adjudicator="a2")


def test_an_abandoned_lease_keeps_nobody_from_adjudicating(queue, clock):
    ledger = queue(audit=1)
    decide(ledger, "t", 0.99)
    assert ledger.next_task(reviewer="owner")
    clock.advance(minutes=11)
    answer(ledger, "r1", "fraud")
    rule(ledger, "owner", "fraud")
    assert audits(ledger) == [("settled", "fraud")]


@pytest.mark.parametrize("third", [False, True])
@pytest.mark.parametrize(("audit", "first"), [(1, "fraud"), (1, "sales"), (0, "sales")])
def test_in_a_team_of_two_the_second_reviewer_rules_in_the_end(queue, clock, audit, first, third):
    ledger = queue(audit=audit, second_review_rate=1)
    if third:
        ledger.accounts.add("a1", ["adjudicator"], by="o")
    ledger.accounts.add("r3", ["reviewer", "auditor"], by="o")
    decide(ledger, "t")
    answer(ledger, "r1", first)
    answer(ledger, "r2", "billing")
    assert ledger.next_adjudication(adjudicator="r2") is None
    assert (
        ledger._sessions.read("r2", lambda session: Lanes(session).why_idle(claims.RULINGS))
        == "barred"
    )
    clock.advance(days=3)
    assert ledger.next_adjudication(adjudicator="r1") is None
    assert (ledger.next_adjudication(adjudicator="r2") is None) == third


@pytest.mark.parametrize("peeks", [False, True])
@pytest.mark.parametrize("alone", [False, True])
def test_unsure_is_no_way_to_see_the_models_answer_to_ones_own_audit(queue, clock, alone, peeks):
    ledger = queue(audit=1, team_of_one=alone)
    decide(ledger, "t", 0.99)
    answer(ledger, "r1", UNSURE)
    clock.advance(days=0 if alone else 3)
    task = ledger.next_adjudication(adjudicator="r1")
    assert (task.suggestion, task.answers) == (None, (None,))
    assert in_session(ledger, "r1", leases.resume_item, [], True) == [task]
    if peeks:
        in_session(ledger, "r1", claims.note_exposure, ["t"])
    clock.advance(hours=1)
    assert rule(ledger, "r1", "sales") == task
    assert audits(ledger) == [("disputed", None) if peeks else ("settled", "sales")]


def test_reviewing_goes_on_during_an_import(queue, location, open_ledger):
    ledger = queue()
    decide_many(ledger, 2_000)
    with ThreadPoolExecutor() as pool:
        importing = pool.submit(decide_many, open_ledger(location, None), 20_000, 0.99, "bulk")
        answered = [answer(ledger, "r1", "sales")]
        while not importing.done() and len(answered) < 2_000:
            answered.append(answer(ledger, "r1", "sales"))
        assert len(importing.result()) == 20_000
    assert ledger.queue("intent").review.waiting == 2_000 - len(answered)


def test_one_purpose_or_question_may_be_given_as_a_string(queue):
    ledger = queue()
    decide(ledger, "a")
    decide(ledger, "b", question="total")
    ledger.accounts.set_team("routing", "intent", by="o")
    assert ledger.accounts.teams() == {"routing": ("intent",)}
    assert ledger.next_tasks(reviewer="r1", limit=9, purposes="audit") == []
    tasks = ledger.next_tasks(reviewer="r1", limit=9, purposes="review", questions="total")
    assert [task.item for task in tasks] == ["b"]
    with pytest.raises(truing.InputError, match="purpose 'audits'"):
        ledger.next_tasks(reviewer="r1", limit=9, purposes="audits")
    decide(ledger, "automated", confidence=0.99)
    assert ledger.send_back("intent", "automated", by="o", reason="a breach") == 1


def test_a_review_does_not_wait_for_the_audit_of_another_field(queue, clock):
    ledger = queue(total_audit=1)
    decide(ledger, "both")
    decide_many(ledger, 60)
    for number in range(60):
        decide(ledger, f"audit-{number}", 0.99, "1.00", "total")
    clock.advance(days=1)
    decide(ledger, "both", 0.99, "1.00", "total")  # the first review's audit is the last in line
    taken = [in_session(ledger, "r1", claims.claim_item, claims.REVIEWS) for _ in range(122)]
    assert 20 <= sum(tasks[0].question == "intent" for tasks in taken[:60]) <= 40
    tasks = [task for each in taken for task in each]
    first_review = next(task for task in tasks if task.question == "intent")
    assert (first_review.item, first_review.suggestion) == ("both", None)
    assert [task.item for task in tasks if task.question == "total"][-1] == "both"
