"""What a person writes beside an answer: kept once, sealed, exported and erased."""

import polars as pl
import pytest

import truing
from tests.ledgers import OWNER, query
from tests.review.teams import add_known, answer, decide, rule
from truing.review import UNSURE


def notes(ledger, item="a"):
    return [review.note for review in ledger.reviews(item)]


def test_a_note_is_kept_once_with_its_answer_and_exported(ledger, tmp_path):
    decide(ledger, "a")
    task = answer(ledger, "r1", UNSURE, note=" Two requests\0 in one ")
    ledger.submit(task.id, reviewer="r1", answer=UNSURE, note="Two requests in one")
    rule(ledger, "a1", "fraud", note="  ")
    assert notes(ledger) == ["Two requests in one", None]
    ledger.export_reviews(tmp_path / "reviews.csv")
    assert pl.read_csv(tmp_path / "reviews.csv")["note"].to_list() == notes(ledger)
    ledger.export(tmp_path / "all", content=True, format="csv")
    assert pl.read_csv(tmp_path / "all/notes.csv")["text"].to_list() == ["Two requests in one"]


def test_a_note_on_a_seeded_task_is_kept_sealed_and_erased(queue, tmp_path):
    ledger = queue(seeds_per_week=50)
    decide(ledger, "known-0", 0.99)
    add_known(ledger, 1)
    for number in range(20):
        decide(ledger, f"t-{number}")
        task = answer(ledger, "r1", "sales", note="Either would do")
        if task.item == "known-0":
            break
    step = ledger.case("known-0").stories[0].steps[-1]
    assert (step.what, step.by, step.note) == ("Met as a known answer", "r1", "Either would do")
    ledger.export(tmp_path / "all", content=True, format="csv")
    exported = pl.read_csv(tmp_path / "all/notes.csv").row(-1, named=True)
    assert (exported["item"], exported["text"]) == ("known-0", "Either would do")
    checkpoint = ledger.check().checkpoint
    ledger.erase("known-0", **OWNER)
    assert "Either would do" not in ledger.case("known-0").to_json()
    assert ledger.verify(checkpoint=checkpoint).ok


def test_an_overlong_note_is_refused_with_its_answer(ledger):
    decide(ledger, "a")
    with pytest.raises(truing.LimitError, match="1,000"):
        answer(ledger, "r1", "sales", note="x" * 1001)
    assert notes(ledger) == []


@pytest.mark.parametrize("values", [True, False])
def test_a_note_is_sealed_and_goes_with_the_content(ledger, values):
    for item in "ab":
        decide(ledger, item)
        answer(ledger, "r1", "sales", note="She gave her address")
    checkpoint = ledger.check().checkpoint
    ledger.erase("a", values=values, **OWNER)
    assert notes(ledger) + notes(ledger, "b") == [None, "She gave her address"]
    assert ledger.verify(checkpoint=checkpoint).ok
    query(ledger, "UPDATE notes SET text = 'Other words' WHERE item = 'b'")
    assert "of notes" in ledger.verify().problems[0]
