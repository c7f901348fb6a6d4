"""Signs of careless work in reviewers' answers.

Answers are judged against the known answer, or else against the majority of at least two other
reviewers. Speed is never a sign: quick reviewers are often the most accurate.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.intervals import Tally

FALSE_ALARMS = 0.01
"""The chance, at most, that a team of equally careful reviewers has anyone named."""
STUCK = 0.75
"""The share of items with another answer on which one label must still be given."""
GUESSING = 1 / 3
"""The share of the team's lead over guessing that a reviewer must fall under."""


@dataclass(frozen=True, kw_only=True)
class Sign:
    """What one reviewer did on `count` of `total` items, beside the `usual` share for the rest."""

    kind: Literal["one_answer", "guessing"]
    """one_answer: gave `label` though the answer was another. guessing: gave the answer."""
    count: int
    total: int
    usual: float
    label: str | None = None
    chance: float | None = None
    """The share that guessing with this reviewer's own mix of labels would get right."""


def majority_of_others(item: Ints, label: Ints, labels: int) -> Ints:
    """Give, for each answer, the label that most of two or more others gave that item, or -1."""
    sizes = np.bincount(item)
    cells, counts = np.unique(item * labels + label, return_counts=True)
    half = (2 * counts >= sizes[cells // labels]) & (sizes[cells // labels] > 2)
    owner, candidate = np.divmod(cells[half], labels)
    found, margin = np.full(len(item), -1), 2 * counts[half] - sizes[owner] + 1
    # An item has at most two labels with half of its answers, and they are neighbours here.
    second = np.append(False, owner[1:] == owner[:-1])[: len(owner)]
    for which in (~second, second):
        best, lead = np.full(len(sizes), -1), np.zeros(len(sizes), np.intp)
        best[owner[which]], lead[owner[which]] = candidate[which], margin[which]
        np.copyto(found, best[item], where=lead[item] > 2 * (label == best[item]))
    return found


def careless_signs(
    item: Ints, reviewer: Ints, label: Ints, truth: Ints, names: list[str]
) -> tuple[dict[int, Sign], Ints]:
    """Give the signs by reviewer, and how many of each reviewer's answers could be judged.

    There is one row for each answer. Everything is numbered from 0, `names` names the labels, and
    `truth` is -1 where no answer is known.
    """
    labels, people, known = len(names), int(reviewer.max()) + 1, truth >= 0
    answer = (
        truth if known.all() else np.where(known, truth, majority_of_others(item, label, labels))
    )
    judged = answer >= 0
    item, reviewer, label, answer = (each[judged] for each in (item, reviewer, label, answer))
    known = known[judged]
    sizes = np.bincount(reviewer, minlength=people)
    if np.count_nonzero(sizes) < 2:
        return {}, sizes * 0
    level = FALSE_ALARMS / (2 * np.count_nonzero(sizes))
    given, due = (_cells(reviewer, column, labels) for column in (label, answer))
    signs = _guessing(
        item, reviewer, label == answer, known, _chance(given, due, labels, sizes), level
    )
    return signs | _one_answer(reviewer, label, answer, given, names, level), sizes


def _cells(reviewer: Ints, label: Ints, labels: int) -> tuple[Ints, Ints]:
    cells, counts = np.unique(reviewer.astype(np.intp) * labels + label, return_counts=True)
    return cells, counts


def _chance(given: tuple[Ints, Ints], due: tuple[Ints, Ints], labels: int, sizes: Ints) -> Floats:
    cells, mine, theirs = np.intersect1d(given[0], due[0], assume_unique=True, return_indices=True)
    matches = np.bincount(cells // labels, given[1][mine] * due[1][theirs], len(sizes))
    return np.asarray(matches / np.maximum(sizes, 1) ** 2)


def _guessing(
    item: Ints, reviewer: Ints, right: Bools, known: Bools, chance: Floats, level: float
) -> dict[int, Sign]:
    sizes, hits = (np.bincount(reviewer, each, len(chance)) for each in (None, right))
    team = ((hits.sum() - hits + 0.5) / (sizes.sum() - sizes + 1))[reviewer]
    # Where the answer is known, others' success on the same item allows for its difficulty.
    peers, their_hits = np.bincount(item)[item] - 1, np.bincount(item, right)[item] - right
    expected = np.where(known, (their_hits + team) / (peers + 1), team)
    usual = np.bincount(reviewer, expected, len(chance)) / np.maximum(sizes, 1)
    worse = Tally.of_counts(hits, sizes).p_value(usual) < level
    near_chance = hits / np.maximum(sizes, 1) - chance < GUESSING * (usual - chance)
    return {
        at: Sign(
            kind="guessing",
            count=int(hits[at]),
            total=int(sizes[at]),
            usual=float(usual[at]),
            chance=float(chance[at]),
        )
        for at in np.flatnonzero(worse & near_chance).tolist()
    }


def _one_answer(
    reviewer: Ints,
    label: Ints,
    answer: Ints,
    given: tuple[Ints, Ints],
    names: list[str],
    level: float,
) -> dict[int, Sign]:
    labels, people = len(names), int(reviewer.max()) + 1
    owner, used = np.divmod(given[0][np.argsort(given[1], kind="stable")], labels)
    favourite = np.zeros(people, np.intp)
    favourite[owner] = used  # the most used is written last
    other = answer != favourite[reviewer]
    total = np.bincount(reviewer[other], minlength=people)
    count = np.bincount(reviewer[other & (label == favourite[reviewer])], minlength=people)
    everyone = np.bincount(label[label != answer], minlength=labels)[favourite]
    occasions = len(answer) - np.bincount(answer, minlength=labels)[favourite]
    # The others' rate may rest on few items too, so it is taken at its upper limit.
    others = Tally.of_counts(everyone - count, occasions - total)
    worse = Tally.of_counts(total - count, total).p_value(1 - others.upper(0.05)) < level
    return {
        at: Sign(
            kind="one_answer",
            count=int(count[at]),
            total=int(total[at]),
            usual=float(others.hits[at] / (occasions[at] - total[at])),
            label=names[favourite[at]],
        )
        for at in np.flatnonzero(worse & (count >= STUCK * total)).tolist()
    }
