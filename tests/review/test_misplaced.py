"""A sheet whose answer column was sorted or shifted apart from its tasks."""

import numpy as np
import polars as pl
import pytest

from tests.review.teams import LABELS, audits, rows
from truing.errors import InputError
from truing.review.misplaced import _ends_in_chance

ANSWER = pl.col("answer")


@pytest.fixture
def filled(quick_queue, tmp_path):
    """Give a ledger and a sheet of true answers, of which the model got a share `right`."""

    def fill(count=60, right=0.85, question="intent", ledger=None):
        rng, ledger = np.random.default_rng(1), ledger or quick_queue(audit=0.3)
        values = LABELS if question == "intent" else [f"{n}.50" for n in range(500)]
        truth = rng.choice(values, count)
        predicted = np.where(rng.random(count) < right, truth, rng.choice(values, count))
        ids = [f"{len(rows(ledger, 'SELECT id FROM decisions'))}-{n}" for n in range(count)]
        table = pl.DataFrame({"id": ids, "predicted": predicted, "confidence": 0.85})
        ledger.decide_many(question, table, model="m-1")
        ledger.pull_tasks(path := tmp_path / "tasks.csv")
        answers = pl.col("item").replace_strict(ids, truth)
        sheet = pl.read_csv(path, infer_schema=False)
        path.unlink()
        return ledger, sheet.with_columns(answer=answers, reviewer=pl.lit("r1"))

    return fill


@pytest.mark.parametrize("question", ["intent", "total"])
@pytest.mark.parametrize(
    "moved",
    [
        ANSWER.sort(),
        ANSWER.shift(1),
        ANSWER.shift(-1),
        ANSWER.head(25).append(ANSWER.shift(1).slice(25)),
    ],
    ids=["sorted", "down", "up", "from a row on"],
)
def test_answers_that_were_moved_alone_are_refused(filled, moved, question):
    ledger, sheet = filled(question=question)
    with pytest.raises(InputError, match="sorted or shifted alone"):
        ledger.push_reviews(sheet.with_columns(answer=moved))
    assert rows(ledger, "SELECT 1 FROM answers") == []
    assert ledger.push_reviews(sheet.sort("answer")).recorded == 60


def test_a_broken_models_errors_are_recorded_once_someone_has_looked(filled, queue):
    ledger, sheet = filled(right=0, ledger=queue(audit=0.3))
    with pytest.raises(InputError, match="the model may have broken"):
        ledger.push_reviews(sheet)
    assert ledger.push_reviews(sheet, checked=True).recorded == 60
    assert [state for state, _ in audits(ledger)].count("disputed") > 8
    assert ledger.push_reviews(sheet).repeated == 60
    assert ledger.push_reviews(filled(right=0, ledger=ledger)[1]).recorded == 60  # it is now usual


def test_errors_that_no_shuffle_would_give_are_recorded_at_once(filled):
    ledger, sheet = filled(right=0.45)
    assert ledger.push_reviews(sheet).recorded == 60
    ledger, sheet = filled()
    assert ledger.push_reviews(sheet.with_columns(answer=pl.lit("fraud"))).recorded == 60


def test_rows_that_would_not_be_recorded_cannot_be_tried_against_the_model(filled):
    ledger, sheet = filled()
    spoilt = sheet.with_columns(error_class=pl.lit("no such class"))
    assert ledger.push_reviews(spoilt) == ledger.push_reviews(spoilt.with_columns(ANSWER.sort()))


@pytest.mark.parametrize(
    ("labels", "usual", "count"), [(2, 0.85, 100), (3, 0.85, 50), (50, 0.6, 25)]
)
def test_a_sound_sheet_is_hardly_ever_refused_and_a_shuffled_one_mostly(labels, usual, count):
    rng, by_chance = np.random.default_rng(1), np.full(count, 1 / labels)
    sound, shuffled = (
        sum(_ends_in_chance(each, by_chance, usual) for each in rng.random((1000, count)) < share)
        for share in (usual, 1 / labels)
    )
    assert sound <= 1
    assert shuffled > 950
