"""Holding a pushed sheet's answers against the model's and the known ones, to notice a shuffle."""

from collections.abc import Iterable
from typing import NamedTuple

from truing.analysis.misplaced import Placed, check_placement
from truing.review.batches import READ_AT_ONCE, place_in_batch, question_named
from truing.review.queries import answers, batches
from truing.review.queries.batches import Expected
from truing.review.queries.claims import ClaimRow
from truing.store.steps import steps
from truing.store.transaction import Transaction

_HISTORY = 300


class Given(NamedTuple):
    """An answer in a sheet, with the batch that holds its task."""

    batch: str
    claim: ClaimRow
    value: str


def check(tx: Transaction, given: Iterable[Given]) -> None:
    """Raise if all the answers, or a long stretch of them, seem to belong to other tasks."""
    rows = sorted(given, key=lambda each: place_in_batch(tx, each.batch, each.claim))
    expected: dict[int, Expected] = {}
    for some in steps(rows, READ_AT_ONCE):
        expected |= batches.expected_answers(tx, [each.claim.id for each in some])
    questions = {name: question_named(tx, name) for name in {row.claim.question for row in rows}}
    placed = []
    for _, claim, value in rows:
        if claim.id in expected:
            question, (answer, score) = questions[claim.question], expected[claim.id]
            confidence = 1 if score is None else question.confidence(score)
            placed.append(Placed(claim.item, question, value, answer, confidence))
    history = {
        question: [not changed for changed in answers.lately_changed(tx, name, _HISTORY)]
        for name, question in questions.items()
    }
    check_placement(placed, history, "this sheet", "push")
