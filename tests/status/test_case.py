"""A case record tells the whole story of an item, in order."""

import polars as pl
import pytest

from tests.review.teams import answer, decide, rule, settings
from truing import Outcome
from truing.review import AMBIGUOUS, UNSURE

WHO = {"by": "olga", "reason": "Legal hold"}


@pytest.fixture
def configured(open_ledger, location):
    def configure(audit=0, **intent):
        ledger, stated = open_ledger(location, settings=None), settings(audit)
        stated["questions"]["intent"] |= intent
        ledger.configure(stated)
        return ledger

    return configure


def steps(ledger, item):
    [story] = ledger.case(item).stories
    return [step.what for step in story.steps]


def said(ledger, item):
    return " ".join(str(ledger.case(item)).split())


def test_a_pause_a_default_and_an_erasure(configured, clock):
    ledger = configured(deadline_hours=1, default_answer="billing")
    ledger.pause("intent", **WHO)
    decide(ledger, "a", 0.99, content="Hello")
    decide(ledger, "b", 0.99)
    ledger.resume("intent", **WHO)
    ledger.erase("b", by="dana", reason="Asked")
    clock.advance(hours=2)
    ledger.tidy()
    paused = ["Automation paused", "Sent to a person: automation was paused"]
    default = "Nobody answered by the deadline, so the default answer “billing” was given"
    assert steps(ledger, "a") == [*paused, default]
    assert "Paused by olga on 2027-01-04: “Legal hold”" in ledger.case("a").stories[0].in_force
    *_, erased, closed = ledger.case("b").stories[0].steps
    assert (erased.what[:14], erased.by, erased.note) == ("Content erased", "dana", "Asked")
    assert closed.what.startswith("Closed with no answer")
    assert "erased before anyone answered" in said(ledger, "b")


def test_a_dispute_is_pending_until_it_is_ruled_on(configured):
    ledger = configured(audit="100%")
    decide(ledger, "a", 0.99)
    answer(ledger, "ann", "fraud", note="Stolen card")
    assert "sales (from the model). It waits for an adjudicator's ruling." in said(ledger, "a")
    rule(ledger, "judge", "fraud", error_class="misread")
    [story] = ledger.case("a").stories
    assert [(step.what, step.by, step.note) for step in story.steps] == [
        ("Automated as “sales”. Drawn for audit", None, None),
        ("Audited, blind: “fraud”", "ann", "Stolen card"),
        ("Sent to an adjudicator for a ruling", None, None),
        ("Ruled on, not blind: “fraud” (error class: misread)", "judge", None),
        ("The answer that stood was overturned: it is now “fraud”", None, None),
    ]
    assert story.pending == []


def test_a_stop_and_the_sending_back_that_follows(configured, clock):
    ledger = configured(audit="1%", max_error="2%")
    with ledger.batch():
        for number in range(60):
            decide(ledger, number, 0.99)
    clock.advance(hours=1)
    ledger.record_outcomes(Outcome(question="intent", item=n, answer="fraud") for n in range(50))
    ledger.check()
    clock.advance(hours=1)
    decide(ledger, "later", 0.99)
    ledger.send_back("intent", ["59"], **WHO)
    stop = "Automation by m-1 stopped: errors were over the tolerance"
    assert steps(ledger, "59") == ["Automated as “sales”", stop, "Sent back for review"]
    [story] = ledger.case("59").stories
    assert (story.steps[-1].note, story.pending) == ("Legal hold", ["It waits for a reviewer."])
    assert steps(ledger, "later")[0] == stop
    assert steps(ledger, "later")[1].startswith("Sent to a person: automation was stopped")
    assert "Outcome reported: “fraud”" in steps(ledger, "0")


def test_items_with_no_answer_say_why(configured):
    ledger = configured()
    decide(ledger, "a")
    assert "No answer stands yet. It waits for a reviewer." in said(ledger, "a")
    answer(ledger, "ann", UNSURE)
    rule(ledger, "judge", AMBIGUOUS)
    assert "No answer stands: the item was found to have no one right answer." in said(ledger, "a")
    past = pl.DataFrame({"id": "old", "expected": "fraud", "predicted": "sales", "confidence": 0.9})
    ledger.import_labels("intent", past, model="m-1", random=False, blind=False)
    assert steps(ledger, "old") == ["Imported from a labelled file", "Label imported: “fraud”"]
    assert "None" not in said(ledger, "old")


def test_a_score_says_what_it_is_the_probability_of(configured):
    ledger = configured()
    decide(ledger, "a")
    ledger.decide("urgent", item="a", model="m-1", probability=0.02)
    text = said(ledger, "a")
    assert "0.800, the model's probability that its answer is right" in text
    assert "0.020, the model's probability that the true answer is “yes”" in text


def test_values_with_parts_are_shown_as_lists_and_tables(open_ledger):
    ledger, field = open_ledger(settings=None), {"kind": "field"}
    lines = field | {"field_type": "rows", "members": {"item": "text", "amount": "money"}}
    ledger.configure({"questions": {"lines": lines, "tags": field | {"field_type": "tags"}}})
    for question, said in (("lines", [{"item": "Tea", "amount": 3}]), ("tags", ["b", "a, c"])):
        ledger.decide(question, item="r", model="m", predicted=said, confidence=0.5)
    ledger.record_outcomes([Outcome("lines", "r", "Cake | 4"), Outcome("tags", "r", [])])
    case = " ".join(str(ledger.case("r")).split())
    assert all(each in case for each in ("Tea 3", "Cake 4", "“a, c”, b", "no tags"))
    assert not {*"[{"} & {*case, *str(ledger.items())}
    assert [each.final_in_words for each in ledger.items()] == ["no tags", "item: Cake · amount: 4"]
