"""Every door refuses the same truths."""

import pytest

import truing
from tests.doors.items import IMPORT
from tests.ledgers import query
from truing import InputError


@pytest.mark.parametrize(
    ("kind", "truth"), [("choice", "Jane Doe, 555-0100"), ("field", ["x"]), ("field", "x" * 10_001)]
)
def test_a_truth_that_is_no_answer_is_refused_at_every_door(new_ledger, kind, truth):
    ledger = new_ledger(kind)
    ledger.decide("q", item=1, model="m", predicted="sales", confidence=0.9)
    table = {"id": [1], "predicted": ["sales"], "confidence": [0.9], "expected": [truth]}
    for door in (
        lambda: ledger.import_labels("q", table, **IMPORT),
        lambda: ledger.import_outcomes("q", table),
        lambda: ledger.record_outcomes(truing.Outcome("q", 1, truth)),
    ):
        with pytest.raises(InputError):
            door()
    assert query(ledger, "SELECT count(*) FROM labels") == [(0,)]


def test_a_graded_file_cannot_make_a_truth_of_free_text(new_ledger):
    ledger = new_ledger("choice")
    table = {"predicted": ["sales", "Jane Doe"], "confidence": [0.9, 0.9], "label": [0, 1]}
    with pytest.raises(InputError, match="needs the true answers"):
        ledger.import_labels("q", table, score_is_confidence=True, **IMPORT)


def test_two_truths_for_one_item_are_refused_at_every_door(open_ledger):
    ledger = open_ledger(settings=None)
    ledger.configure({"questions": {"q": {"kind": "choice", "labels": ["a", "b"]}}})
    ledger.decide("q", item=1, model="m", predicted="a", confidence=0.9)
    rows = {"id": [1, 1], "predicted": ["a", "a"], "confidence": [0.9] * 2, "expected": ["b", "a"]}
    for call in (
        lambda: ledger.import_labels("q", rows, model="m", random=True, blind=True),
        lambda: ledger.import_outcomes("q", rows, random=False),
        lambda: ledger.record_outcomes([truing.Outcome("q", 1, each) for each in "ba"]),
    ):
        with pytest.raises(truing.ConflictError, match="two different true answers"):
            call()
    assert not ledger.feed().resolutions
