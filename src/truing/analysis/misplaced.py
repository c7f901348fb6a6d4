"""Noticing that a sheet's answers were sorted or shifted apart from their items.

Moving answers about keeps how many there are of each, and leaves them agreeing with the model's
only by chance. A model that has broken can look the same, so a person may overrule the finding.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from truing.errors import InputError
from truing.policy.question import Question
from truing.stats.arrays import Bools, Floats, Ints

_FEWEST = 10
"""No fewer rows are judged, so that a refusal tells nothing of any one of them."""
_ENOUGH_HISTORY = 30
"""The answers from which a record counts. It is also the weight of a promise against a sheet."""
_MOST_AGREEMENT = 0.9
"""Reviewers slip, however sure the model is."""
_BELIEVED = 0.9
"""How much of its promised lead over chance a model is held to."""
_UNLIKELY = 1e-4
_GROWTH = 1.2
"""How much longer each length of stretch that is tried is than the one before."""
_STARTS = 8
"""How many stretches of one length begin within that length."""


class Placed(NamedTuple):
    """A person's answer, and the one that was expected where it stands."""

    item: Hashable
    """What rows share if they may be wrong together, as the fields of one document may."""
    question: Question
    said: str
    expected: str
    confidence: float


def check_placement(
    rows: Sequence[Placed], history: Mapping[Question, Sequence[bool]], sheet: str, again: str
) -> None:
    """Raise if all the answers, or a long stretch of them, seem to belong to other items.

    The `rows` must be in a random order that was fixed before they were answered. Once whole rows
    have been sorted, a stretch might all be of a kind that the model gets wrong. `history` says of
    earlier blind answers whether they found the model right, and `again` is the command to repeat.
    """
    if len(rows) >= _FEWEST and _are_misplaced(rows, history):
        raise InputError(
            f"The answers in {sheet} seem to stand beside the wrong items, as if their column had "
            "been sorted or shifted alone: all of them, or a long stretch, agree with the model no "
            f"more than a shuffle would. Nothing was recorded. Undo that, and {again} again. If "
            "rows read rightly all the way down the sheet, the model may have broken, or be far "
            f"worse than its scores say: {again} at once with --checked (checked=True)."
        )


def _are_misplaced(rows: Sequence[Placed], history: Mapping[Question, Sequence[bool]]) -> bool:
    places = defaultdict[Question, list[int]](list)
    for at, row in enumerate(rows):
        places[row.question].append(at)
    agrees, by_chance = np.zeros(len(rows), bool), np.zeros(len(rows))
    promised, at_best = 0.0, 0
    for question, own in places.items():
        some = [rows[at] for at in own]
        agrees[own], by_chance[own], most = _compare(question, some)
        share = min(float(np.mean([row.confidence for row in some])), _MOST_AGREEMENT)
        if len(record := history.get(question, ())) >= _ENOUGH_HISTORY:
            share = min(share, sum(record) / len(record))
        promised, at_best = promised + share * len(own), at_best + most
    # An answer may have moved beside another question.
    anywhere = Counter(row.said for row in rows) & Counter(row.expected for row in rows)
    usual = min(promised, max(at_best, anywhere.total())) / len(rows)
    return _falls_to_chance(agrees, by_chance, usual, [row.item for row in rows])


def _compare(question: Question, rows: Sequence[Placed]) -> tuple[list[bool], list[float], int]:
    """Say which answers agree, how likely each is to by chance, and the most that any order would.

    Answers agree as `Question.is_right` has it, which is what a confidence is the chance of.
    """
    key = cache(question.value_key)
    said, expected = [key(row.said) for row in rows], Counter(key(row.expected) for row in rows)
    scale = [*map(key, question.labels)] if question.reach else []
    near = {each: [each] for each in (*scale, *said)}
    for at, each in enumerate(scale):
        near[each] = scale[max(at - question.reach, 0) : at + question.reach + 1]
    agrees = [key(row.expected) in near[each] for row, each in zip(rows, said, strict=True)]
    chances = {each: sum(expected[other] for other in near[each]) / len(rows) for each in near}
    # Going up the scale, each answer takes the lowest that is left within its reach.
    unpaired = Counter(said)
    for each, others in near.items():
        for other in others:
            paired = min(unpaired[each], expected[other])
            unpaired[each] -= paired
            expected[other] -= paired
    return agrees, [chances[each] for each in said], len(rows) - unpaired.total()


def _stretches(rows: int) -> tuple[Ints, Ints]:
    """Give the first row of each stretch to try, and the row after its last.

    All that reach the sheet's end are tried. Of the others about six for each row are, so that any
    stretch has one that is nearly the same.
    """
    firsts = [np.arange(rows - _FEWEST + 1)]
    ends = [np.full(len(firsts[0]), rows)]
    length = _FEWEST
    while length < rows:
        firsts.append(np.arange(0, rows - length, length // _STARTS))
        ends.append(firsts[-1] + length)
        length = round(length * _GROWTH)
    return np.concatenate(firsts), np.concatenate(ends)


def _falls_to_chance(
    agrees: Bools, by_chance: Floats, usual: float, items: Sequence[Hashable]
) -> bool:
    """Say whether some stretch of rows agrees as a shuffle would, and far under `usual`."""
    rows = len(agrees)
    first, end = _stretches(rows)
    last_rows = [*{item: at for at, item in enumerate(items)}.values()]
    sums = np.zeros((3, rows + 1))
    sums[:, 1:] = np.cumsum([agrees, by_chance, np.bincount(last_rows, minlength=rows)], axis=1)
    hits, lucky_hits, trials = (each[end] - each[first] for each in sums)
    length, trials = end - first, trials.clip(1e-9)  # one document may fill a whole stretch
    found, chance = hits / length, lucky_hits / length
    # Scores may promise too much, and the rows outside a stretch show whether they do.
    held_to = usual - (1 - _BELIEVED) * (usual - by_chance.mean())
    weight = rows - length + _ENOUGH_HISTORY
    outside = (agrees.sum() - hits + _ENOUGH_HISTORY * held_to) / weight
    # Picking the worst of many inner stretches flatters the rest, so it loses a standard error.
    outside -= (end < rows) * np.sqrt((outside * (1 - outside)).clip(0) / weight)
    likely = np.minimum(outside, held_to)
    luck = 2.5 * np.sqrt((chance * (1 - chance)).clip(0) / trials) + 1 / trials
    near = (likely > chance) & (found < chance + np.minimum((likely - chance) / 3, luck))
    # A stretch that stops short of the end could lie in many places, which share the risk.
    risk = _UNLIKELY * np.where(end == rows, 1, length / rows / _STARTS)[near]
    # Chernoff's bound on the chance of so few agreements in so many items.
    found, likely = found[near].clip(1e-9), likely[near]
    distance = found * np.log(found / likely) + (1 - found) * np.log((1 - found) / (1 - likely))
    return bool((np.exp(-trials[near] * distance) < risk).any())
