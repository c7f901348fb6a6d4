"""A sheet whose answer column was sorted or shifted apart from its tasks."""

import numpy as np
import polars as pl
import pytest

from tests.review.teams import LABELS, audits, rows
from truing.errors import InputError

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


@pytest.mark.parametrize(
    "moved",
    [
        ANSWER.head(30).append(ANSWER.shift(1).slice(30, 90)).append(ANSWER.slice(120)),
        ANSWER.head(75).sort().append(ANSWER.slice(75)),
    ],
    ids=["shifted in the middle", "sorted at the top"],
)
def test_so_is_a_stretch_that_stops_short_of_the_end(filled, moved):
    ledger, sheet = filled(count=150)
    with pytest.raises(InputError, match="sorted or shifted alone"):
        ledger.push_reviews(sheet.with_columns(answer=moved))
    assert ledger.push_reviews(sheet).recorded == 150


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


def test_ratings_that_are_near_enough_agree(open_ledger, tmp_path):
    ledger, rng = open_ledger(settings=None), np.random.default_rng(1)
    stars = {"kind": "choice", "labels": [1, 2, 3, 4, 5], "within": 1}
    ledger.configure({"questions": {"stars": stars}})
    table = pl.DataFrame({"id": np.arange(150), "predicted": rng.integers(1, 6, 150)})
    ledger.decide_many("stars", table.with_columns(confidence=0.9), model="m-1")
    ledger.pull_tasks(tmp_path / "tasks.csv")
    sheet = pl.read_csv(tmp_path / "tasks.csv").with_columns(reviewer=pl.lit("r1"))
    near = table["predicted"].gather(sheet["item"]) + pl.Series([0] * 120 + [1] * 30)
    sheet = sheet.with_columns(answer=near.replace(6, 4))
    with pytest.raises(InputError, match="sorted or shifted alone"):
        ledger.push_reviews(sheet.with_columns(ANSWER.shift(1)))
    assert ledger.push_reviews(sheet).recorded == 150
