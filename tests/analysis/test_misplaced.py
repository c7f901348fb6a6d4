"""How often the check of a sheet's placement refuses honest answers, and misses moved ones."""

import numpy as np
import polars as pl
import pytest

import truing
from truing.analysis.misplaced import Placed, check_placement
from truing.errors import InputError


def scale(labels, within=None):
    return truing.Question(kind="choice", labels=tuple(map(str, range(labels))), within=within)


def honest(rng, question, count, right, slips=0.03, fields=1):
    """Give a reviewer's answers and the model's. An item's `fields` are right or wrong together."""
    size, reach = len(question.labels), question.reach
    truth = rng.integers(0, size, count)
    is_right = np.repeat(rng.random(count // fields) < right, fields)
    gaps = abs(truth[:, None] - np.arange(size))
    model = (rng.random(gaps.shape) * ((gaps <= reach) == is_right[:, None])).argmax(1)
    return np.where(rng.random(count) < slips, rng.integers(0, size, count), truth), model


def shifted_in_the_middle(said, length):
    first = (len(said) - length) // 2
    moved = said.copy()
    moved[first : first + length] = np.roll(said[first : first + length], 1)
    return moved


def sorted_at_the_top(said, length):
    return np.append(np.sort(said[:length]), said[length:])


def is_refused(question, said, model, confidence, fields=1):
    pairs = enumerate(zip(said.tolist(), model.tolist(), strict=True))
    rows = [Placed(at // fields, question, str(a), str(b), confidence) for at, (a, b) in pairs]
    try:
        check_placement(rows, {}, "the sheet", "push")
    except InputError:
        return True
    return False


@pytest.mark.parametrize(
    ("question", "count", "right", "slips", "fields", "most"),
    [
        (scale(5, within=1), 150, 0.85, 0.03, 1, 1),
        (scale(3), 100, 0.85, 0.15, 1, 3),
        (scale(2), 400, 0.68, 0.03, 1, 9),
        (scale(50), 200, 0.85, 0.03, 10, 1),
    ],
    ids=["ratings", "a fallible reviewer", "an overconfident model", "documents wrong as a whole"],
)
def test_an_honest_sheet_is_seldom_refused(question, count, right, slips, fields, most):
    rng = np.random.default_rng(1)
    sheets = (honest(rng, question, count, right, slips, fields) for _ in range(300))
    assert sum(is_refused(question, *each, 0.85, fields) for each in sheets) <= most


@pytest.mark.parametrize(
    ("question", "count"), [(scale(2), 120), (scale(3), 50), (scale(50), 15), (scale(5, 1), 150)]
)
def test_a_shifted_sheet_is_mostly_refused(question, count):
    rng = np.random.default_rng(1)
    sheets = (honest(rng, question, count, 0.85) for _ in range(200))
    assert sum(is_refused(question, np.roll(a, 1), b, 0.85) for a, b in sheets) > 185


@pytest.mark.parametrize("move", [shifted_in_the_middle, sorted_at_the_top])
@pytest.mark.parametrize(
    ("question", "length"), [(scale(2), 150), (scale(3), 70), (scale(50), 25), (scale(5, 1), 150)]
)
def test_so_is_one_with_a_moved_stretch_that_stops_short_of_the_end(question, length, move):
    rng = np.random.default_rng(1)
    sheets = (honest(rng, question, 300, 0.85) for _ in range(100))
    assert sum(is_refused(question, move(a, length), b, 0.85) for a, b in sheets) > 92


@pytest.mark.parametrize("question", [scale(2), scale(50)])
def test_a_long_sheet_passes_unless_a_small_part_has_moved(question):
    said, model = honest(np.random.default_rng(1), question, 100_000, 0.75)
    assert not is_refused(question, said, model, 0.85)
    assert is_refused(question, shifted_in_the_middle(said, 600), model, 0.85)


def test_documents_that_are_longer_than_a_stretch_count_once():
    said, model = honest(np.random.default_rng(1), scale(50), 1200, 0.85, fields=40)
    assert not is_refused(scale(50), said, model, 0.85, fields=40)


@pytest.mark.parametrize("design", [{"design": "uniform"}, {"max_error": "20%", "rounds": 2}])
def test_a_samples_sheet_is_checked_too(design, tmp_path):
    said, model = honest(np.random.default_rng(1), scale(9), 2000, 0.9)
    scores = {"id": np.arange(2000), "predicted": model, "confidence": np.full(2000, 0.9)}
    path = truing.sample(scores, tmp_path, budget=300, seed=1, **design).sheet
    sheet = pl.read_csv(path)
    sheet.with_columns(label=np.sort(said[sheet["id"]])).write_csv(path)
    with pytest.raises(InputError, match="sorted or shifted alone"):
        truing.sample(scores, tmp_path)
    assert truing.sample(scores, tmp_path, checked=True).sheet != path
    assert truing.sample(scores, tmp_path).sheet != path


def test_a_sample_names_every_bad_label(tmp_path):
    scores = {"predicted": [1, 2, 3, 4, 5] * 9, "confidence": [0.9] * 45}
    path = truing.sample(scores, tmp_path, design="uniform", budget=4, order="1,2,3,4,5").sheet
    pl.read_csv(path).with_columns(label=pl.Series(["four", "4", "4.5", "6"])).write_csv(path)
    with pytest.raises(InputError, match=r"row 2: .*'four'.*\n.*row 4: .*\n.*row 5: .*'6'"):
        truing.sample(scores, tmp_path)
