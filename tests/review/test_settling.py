from datetime import timedelta
from itertools import cycle

import pytest

import truing
from tests.ledgers import OWNER, one_question
from tests.review.teams import answer, audits, decide, decide_many, rows, rule, settings
from truing.errors import InputError
from truing.review import AMBIGUOUS, NOT_PRESENT, UNSURE, Reply
from truing.review.queue import sweep
from truing.store.times import to_time


def final(ledger, item="t", question="intent"):
    return ledger.decision(question, item).final


def test_a_review_records_what_an_auditor_asks_for(queue, clock):
    ledger = queue()
    decide(ledger, "t")
    answer(ledger, "r1", "FRAUD", error_class="Wrong_Category", seconds=4.5, team="north")
    (review,) = ledger.reviews("t")
    assert review.to_dict() == {
        "id": 1,
        "time": "2027-01-04T09:00:00Z",
        "item": "t",
        "question": "intent",
        "purpose": "review",
        "reviewer": "r1",
        "team": "north",
        "blind": False,
        "proposed": "sales",
        "score": 0.8,
        "answer": "fraud",
        "changed": True,
        "error_class": "wrong category",
        "seconds": 4.5,
        "model": "m-1",
        "threshold": 0.9,
        "policy_version": 1,
        "note": None,
        "via": None,
        "sent_by": None,
        "ranker_score": None,
    }
    assert final(ledger) == "fraud"
    assert rows(ledger, "SELECT source, random, blind FROM labels") == [("review", False, False)]


def test_values_are_compared_as_their_type_and_a_bare_correction_is_unclassified(queue):
    ledger = queue()
    typed = {"a": "R 1 250,00", "b": 1250.5, "c": NOT_PRESENT}
    for item, value in typed.items():
        decide(ledger, item, 0.8, "1250.00", "total")
        answer(ledger, "r1", value)
    assert [(r.answer, r.changed, r.error_class) for i in typed for r in ledger.reviews(i)] == [
        ("R 1 250,00", False, None),
        ("1250.5", True, "unclassified"),
        (NOT_PRESENT, True, "unclassified"),
    ]


def test_a_repeat_changes_nothing_and_counts_no_time_twice(queue, clock):
    ledger = queue()
    decide(ledger, "t")
    task = answer(ledger, "r1", "sales", seconds=5)
    ledger.submit(task.id, reviewer="r1", answer="Sales", seconds=9)
    with pytest.raises(truing.ConflictError, match="never rewritten"):
        ledger.submit(task.id, reviewer="r1", answer="fraud")
    clock.advance(days=1)
    (own,) = ledger.own_measures("r1")
    assert (own.answers, own.conduct.mean_seconds, len(ledger.reviews("t"))) == (1, 5, 1)


def test_a_late_answer_is_taken_if_nobody_else_has_the_task(queue, clock):
    ledger = queue()
    decide(ledger, "t")
    task = ledger.next_task(reviewer="r1")
    clock.advance(days=2)
    ledger.submit(task.id, reviewer="r1", answer="fraud")
    assert (final(ledger), ledger.reviews("t")[0].seconds) == ("fraud", None)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"answer": "frad"}, "Did you mean 'fraud'"),
        ({"answer": None}, "answer is missing"),
        ({"answer": AMBIGUOUS}, "only an adjudicator"),
        ({"error_class": "missread"}, "Did you mean 'misread'"),
        ({"seconds": float("nan")}, "must be a number"),
        ({"guidance": "Always so."}, "Only a ruling"),
        ({"reviewer": "r2"}, "has not been handed"),
        ({"reviewer": " "}, "name of a reviewer"),
        ({"task_id": "1\0"}, "has not been handed"),
    ],
)
def test_a_bad_reply_is_refused_and_the_task_is_kept(quick_queue, mistake, message):
    ledger = quick_queue()
    decide(ledger, "t")
    good = {"task_id": ledger.next_task(reviewer="r1").id, "reviewer": "r1", "answer": "sales"}
    with pytest.raises(truing.TruingError, match=message):
        ledger.submit(**good | mistake)
    ledger.submit(**good)
    assert final(ledger) == "sales"


def test_several_replies_are_recorded_all_or_none(queue):
    ledger = queue()
    decide_many(ledger, 2)
    first, second = ledger.next_tasks(reviewer="r1", limit=2)
    with pytest.raises(truing.InputError):
        ledger.submit_many([Reply(first.id, "sales"), Reply(second.id, "?")], reviewer="r1")
    assert ledger.reviews(first.item) == []


@pytest.mark.parametrize(
    ("ruling", "state", "stands"),
    [
        ("fraud", "settled", "fraud"),
        ("sales", "settled", "sales"),
        (AMBIGUOUS, "ambiguous", None),
    ],
)
def test_a_disputed_audit_moves_nothing_until_it_is_ruled(queue, ruling, state, stands):
    ledger = queue(audit=1)
    decide(ledger, "t", 0.99)
    answer(ledger, "r1", "fraud")
    assert (audits(ledger), final(ledger)) == ([("disputed", None)], "sales")
    rule(ledger, "a1", ruling)
    assert (audits(ledger)[0][0], final(ledger)) == (state, stands)


def test_a_waiting_item_gets_the_blind_answer_while_its_dispute_is_heard(queue, clock):
    ledger = queue(audit=1)
    decide(ledger, "t", 0.5)
    answer(ledger, "r1", "fraud")
    assert (final(ledger), audits(ledger)) == ("fraud", [("disputed", None)])
    assert ledger.next_adjudications(adjudicator="a1", limit=1, older_than=timedelta(1)) == []
    rule(ledger, "a1", "sales", error_class="reviewer slip")
    assert [(each.answer, each.overturned) for each in ledger.feed().resolutions] == [
        ("fraud", False),
        ("sales", True),
    ]


def test_unsure_goes_to_an_adjudicator_and_is_no_evidence_unless_drawn(queue):
    ledger = queue()
    decide(ledger, "t")
    answer(ledger, "r1", UNSURE)
    assert final(ledger) is None
    assert rule(ledger, "a1", "billing").answers == (None,)
    assert final(ledger) == "billing"
    assert rows(ledger, "SELECT source, random FROM labels") == [("adjudication", False)]


def test_a_second_review_overturns_a_mistake_that_reviewer_and_model_shared(queue):
    ledger = queue(audit=1, second_review_rate=1)
    decide(ledger, "t", 0.99)
    answer(ledger, "r1", "sales")
    answer(ledger, "r2", "fraud")
    assert audits(ledger) == [("settled", "sales")]
    rule(ledger, "a1", "fraud")
    assert (audits(ledger), final(ledger)) == ([("settled", "fraud")], "fraud")


def test_a_second_review_never_reopens_a_ruling(queue):
    ledger = queue(audit=1, second_review_rate=1)
    decide(ledger, "t", 0.99)
    answer(ledger, "r1", "fraud")
    rule(ledger, "a1", "fraud")
    assert ledger.next_task(reviewer="a1") is None
    answer(ledger, "r2", "billing")
    assert ledger.next_adjudication(adjudicator="a2") is None


def test_about_one_answer_in_twenty_gets_a_second_review_which_lapses(quick_queue, clock):
    ledger = quick_queue(second_review_rate=0.05)
    decide_many(ledger, 1_000)
    tasks = ledger.next_tasks(reviewer="r1", limit=1_000)
    ledger.submit_many([Reply(task.id, "sales") for task in tasks], reviewer="r1")
    assert 30 < ledger.queue("intent").second.waiting < 70
    clock.advance(days=15)
    sweep(ledger.database, to_time(clock()))
    assert ledger.queue("intent").all.waiting == 0


def test_a_default_answer_closes_a_review_but_its_holder_may_still_answer(open_ledger, clock):
    chosen = settings(total_audit=1)
    for name, default in (("intent", "billing"), ("total", "model")):
        chosen["questions"][name] |= {"deadline_hours": 4, "default_answer": default}
    ledger = open_ledger(settings=None)
    ledger.configure(chosen)
    decide_many(ledger, 2)
    task = ledger.next_task(reviewer="r1")
    decide(ledger, "audited", 0.8, "5.00", "total")
    clock.advance(hours=5)
    ledger.tidy()
    ledger.submit(task.id, reviewer="r1", answer="fraud")
    assert (final(ledger, "t-0"), final(ledger, "t-1")) == ("fraud", "billing")
    assert [task.item for task in ledger.next_tasks(reviewer="r2", limit=9)] == ["audited"]


def test_an_erased_item_leaves_the_queue_and_the_evaluation_set(queue):
    ledger = queue(audit=1)
    decide(ledger, "ruled", 0.99, "5.00", "total", content="A receipt")
    answer(ledger, "r1", "77.10")
    rule(ledger, "a1", "77.10")
    decide(ledger, "held", content="A message")
    task = ledger.next_task(reviewer="r1")
    assert len(ledger.evaluation_set()) == 1
    ledger.erase(["ruled", "held"], by="o", reason="asked to")
    with pytest.raises(truing.ConflictError, match="no longer needed"):
        ledger.submit(task.id, reviewer="r1", answer="fraud")
    assert ledger.evaluation_set().is_empty()
    assert "77.10" not in repr(
        [ledger.reviews("ruled"), rows(ledger, "SELECT * FROM known_answers")]
    )


def test_someone_left_alone_never_adjudicates_their_own_audit(queue):
    ledger = queue(audit=1)
    for name in ("r1", "a1"):
        ledger.accounts.add(name, ["adjudicator"], by="o")
    decide(ledger, "t", 0.99)
    answer(ledger, "r1", "fraud")
    ledger.accounts.change("a1", active=False, by="o")
    assert ledger.next_adjudication(adjudicator="r1") is None


def test_automated_items_can_be_sent_back_once(queue, clock):
    ledger = queue()
    decide_many(ledger, 3, [0.99, 0.99, 0.8])
    items = ["t-0", "t-1", "t-2", "unknown"]
    with pytest.raises(InputError, match="who did it and why"):
        ledger.send_back("intent", items, by="o", reason=" ")
    assert [ledger.send_back("intent", items, by="o", reason="breach") for _ in "12"] == [2, 0]
    status = ledger.queue("intent")
    assert (status.review.waiting, status.all.oldest) == (3, clock())
    for _ in range(3):
        answer(ledger, "r1", "fraud")
    assert (final(ledger, "t-0"), ledger.reviews("t-0")[0].purpose) == ("fraud", "sent back")
    assert ledger.send_back("intent", items, by="o", reason="again") == 0


@pytest.mark.parametrize("reviewers", [["r1"], ["r1", "r2"]])
def test_a_plain_loop_settles_everything_however_its_answers_are_spelt(queue, reviewers):
    ledger = queue(audit=0.4, second_review_rate=0.2, seeds_per_week=20)
    items = [f"t-{number}" for number in range(24)]
    for number, item in enumerate(items):
        decide(ledger, item, 0.5 + number / 49, content=item)
        ledger.decide("urgent", item=item, model="m-1", probability=number / 23)
    spellings = {"intent": cycle(["fraud", "Fraud", " FRAUD"]), "urgent": cycle([True, "Yes", 1])}
    busy = True
    while busy:
        tasks = [(name, ledger.next_task(reviewer=name)) for name in reviewers]
        tasks.append(("a1", ledger.next_adjudication(adjudicator="a1")))
        for name, task in (busy := [each for each in tasks if each[1]]):
            ledger.submit(task.id, reviewer=name, answer=next(spellings[task.question]))
    for question, truth in (("intent", "fraud"), ("urgent", "yes")):
        decisions = [ledger.decision(question, item) for item in items]
        assert {d.final for d in decisions if d.audited or d.route != "automate"} == {truth}
    assert {state for state, _ in audits(ledger)} == {"settled"}


def test_a_reviewer_needs_a_name(quick_queue):
    with pytest.raises(truing.InputError, match="name of a reviewer"):
        quick_queue().next_task(reviewer=None)


def test_a_list_or_an_overlong_answer_is_refused_as_it_is_for_an_outcome(queue):
    ledger = queue()
    decide(ledger, "doc", question="total")
    task = ledger.next_task(reviewer="r1")
    for value, error in ((["x", "y"], truing.InputError), ("x" * 10_001, truing.LimitError)):
        with pytest.raises(error) as submitted:
            ledger.submit(task.id, reviewer="r1", answer=value)
        with pytest.raises(error) as recorded:
            ledger.record_outcomes([truing.Outcome(question="total", item="doc", answer=value)])
        assert str(submitted.value) in str(recorded.value)
    assert ledger.reviews("doc") == []
    ledger.submit(task.id, reviewer="r1", answer="x" * 10_000)
    assert ledger.decision("total", "doc").final == "x" * 10_000


@pytest.mark.parametrize(("confidence", "before"), [(0.5, ["fraud"]), (0.99, [])])
def test_a_ruling_of_ambiguous_takes_back_the_answer_that_stood(queue, confidence, before):
    ledger = queue(audit=1)
    decide(ledger, "t", confidence)
    answer(ledger, "r1", "fraud")
    rule(ledger, "a1", AMBIGUOUS)
    *earlier, last = ledger.feed().resolutions
    assert [each.answer for each in earlier] == before
    assert (last.answer, last.source, last.overturned) == (None, "adjudication", True)
    ledger.check()
    assert final(ledger) is None and ledger.verify().ok


def test_the_feed_reads_a_value_by_the_locale_under_which_it_was_given(
    open_ledger, location, clock
):
    ledger = open_ledger(location, settings=None)
    for locale, typed in (("de_DE", "1.234"), ("en_US", "1.234"), ("en_US", " NOT  present")):
        ledger.configure(one_question(kind="field", field_type="money", locale=locale))
        for proposal in ledger.check().proposals:
            ledger.approve(proposal.id, **OWNER)
        decide(ledger, str(clock.now), 0.5, "1.00", "q")
        answer(ledger, "r1", typed)
        clock.advance(seconds=1)
    assert [(each.answer, each.standard) for each in ledger.feed().resolutions] == [
        ("1.234", "1234.00"),
        ("1.234", "1.234"),
        (NOT_PRESENT, None),
    ]
