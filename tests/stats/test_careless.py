from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from truing.stats.careless import careless_signs, majority_of_others


def team(rng, shares, *, known, items=400, people=8, each=4, slips=0.15):
    item = np.repeat(np.arange(items), each)
    reviewer = rng.permuted(np.tile(np.arange(people), (items, 1)), axis=1)[:, :each].ravel()
    truth = rng.choice(len(shares), items, p=shares)[item]
    label = np.where(
        rng.random(len(item)) < slips, rng.choice(len(shares), len(item), p=shares), truth
    )
    return item, reviewer, label, truth if known else np.full(len(item), -1)


def kinds(*columns):
    return {who: sign.kind for who, sign in careless_signs(*columns, list("abcd"))[0].items()}


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("shares", [[0.4, 0.3, 0.2, 0.1], [0.95, 0.05]])
def test_equally_careful_reviewers_are_not_named(shares, known):
    rng = np.random.default_rng(0)
    assert sum(bool(kinds(*team(rng, shares, known=known, slips=0.4))) for _ in range(150)) <= 3


@pytest.mark.parametrize("known", [True, False])
def test_one_answer_and_guessing_are_told_apart(known):
    rng = np.random.default_rng(1)
    item, reviewer, label, truth = team(rng, [0.4, 0.3, 0.2, 0.1], known=known)
    label = np.select([reviewer == 2, reviewer == 5], [1, rng.integers(4, size=len(item))], label)
    assert kinds(item, reviewer, label, truth) == {2: "one_answer", 5: "guessing"}


def test_always_giving_the_usual_answer_is_noticed_despite_high_accuracy():
    item, reviewer, label, truth = team(np.random.default_rng(2), [0.9, 0.1], known=True)
    label[reviewer == 3] = 0
    assert kinds(item, reviewer, label, truth) == {3: "one_answer"}


def test_a_reviewer_whose_items_all_have_one_answer_is_not_named():
    item, reviewer, label, truth = team(np.random.default_rng(3), [0.5, 0.5], known=True)
    kept = (reviewer != 0) | (truth == 1)
    assert not kinds(*(column[kept] for column in (item, reviewer, label, truth)))


def test_of_two_who_disagree_neither_is_blamed():
    item, reviewer, label, truth = team(np.random.default_rng(4), [0.9, 0.1], known=False, each=2)
    label[reviewer == 1] = 1
    assert not kinds(item, reviewer, label, truth)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=1, max_size=20))
def test_the_majority_leaves_out_ones_own_answer(rows):
    def plainly(at):
        others = [
            label for row, (item, label) in enumerate(rows) if item == rows[at][0] and row != at
        ]
        best, count = (Counter(others).most_common(1) or [(-1, 0)])[0]
        return best if count >= 2 and 2 * count > len(others) else -1

    assert majority_of_others(*np.transpose(rows), 3).tolist() == [*map(plainly, range(len(rows)))]
