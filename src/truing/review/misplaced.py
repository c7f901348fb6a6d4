"""Noticing that a sheet's answers were sorted or shifted apart from their tasks.

Moving answers about keeps how many there are of each, and leaves them agreeing with the model's
only by chance. A model that has broken can look the same, so a person may overrule the finding.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from truing.errors import InputError
from truing.policy.question import Question
from truing.review.batches import READ_AT_ONCE, place_in_batch, question_named
from truing.review.queries import answers, batches
from truing.review.queries.batches import Expected
from truing.review.queries.claims import ClaimRow
from truing.stats.arrays import Bools, Floats
from truing.store.steps import steps
from truing.store.transaction import Transaction

_FEWEST = 10
"""No fewer rows are judged, so that a refusal tells nothing of any one of them."""
_HISTORY, _ENOUGH_HISTORY = 300, 30
_MOST_AGREEMENT = 0.9
"""Reviewers slip, however sure the model is."""
_UNLIKELY = 1e-4


class Given(NamedTuple):
    """An answer in a sheet, with the batch that holds its task."""

    batch: str
    claim: ClaimRow
    value: str


def check(tx: Transaction, given: Iterable[Given]) -> None:
    """Raise if all the answers, or those from some row on, seem to belong to other tasks."""
    # In the order of the sheet as it was pulled, which is random. Once whole rows have been sorted,
    # the last might all be of a kind that the model gets wrong.
    rows = sorted(given, key=lambda each: place_in_batch(tx, each.batch, each.claim))
    expected: dict[int, Expected] = {}
    for some in steps(rows, READ_AT_ONCE):
        expected |= batches.expected_answers(tx, [each.claim.id for each in some])
    rows = [each for each in rows if each.claim.id in expected]
    if len(rows) >= _FEWEST and _are_misplaced(tx, rows, [expected[r.claim.id] for r in rows]):
        raise InputError(
            "These answers seem to stand beside the wrong items, as if the answer column had been "
            "sorted or shifted alone: all or the last of them fit their items little better than a "
            "shuffle would. Nothing was recorded. Undo that, and push again. If some rows near the "
            "end read rightly, the model may have broken: push at once with --checked "
            "(checked=True)."
        )


def _are_misplaced(tx: Transaction, rows: Sequence[Given], expected: Sequence[Expected]) -> bool:
    names = [each.claim.question for each in rows]
    questions = {name: question_named(tx, name) for name in {*names}}

    @cache
    def key(name: str, answer: str) -> tuple[str, str]:
        return name, questions[name].value_key(answer)

    said, models = [each.value for each in rows], [each.answer for each in expected]
    said_keys, model_keys = [*map(key, names, said)], [*map(key, names, models)]
    of_question, of_key = Counter(names), Counter(model_keys)
    agrees = np.array([one == other for one, other in zip(said_keys, model_keys, strict=True)])
    by_chance = np.array([of_key[each] / of_question[each[0]] for each in said_keys])
    # The most that any order of these answers would agree. One may be beside another question.
    at_best = max((Counter(said_keys) & of_key).total(), (Counter(said) & Counter(models)).total())
    asked = np.array(names)
    scores = np.array([each.score for each in expected], dtype=np.float64)
    usual = sum(_usual_agreements(tx, questions[name], scores[asked == name]) for name in questions)
    return _ends_in_chance(agrees, by_chance, min(usual, at_best) / len(rows))


def _usual_agreements(tx: Transaction, question: Question, scores: Floats) -> float:
    """Say how many of some tasks' answers should agree, by the model's scores and by its record."""
    confidence = np.nan_to_num(question.confidence(scores), nan=1)  # a known answer has no score
    share = min(float(confidence.mean()), _MOST_AGREEMENT)
    if len(changed := answers.lately_changed(tx, question.name, _HISTORY)) >= _ENOUGH_HISTORY:
        share = min(share, 1 - sum(changed) / len(changed))
    return share * len(scores)


def _ends_in_chance(agrees: Bools, by_chance: Floats, usual: float) -> bool:
    """Say whether some last stretch of rows agrees about as chance would, and far under `usual`."""
    length = np.arange(1, len(agrees) + 1)
    found, chance = np.cumsum(agrees[::-1]) / length, np.cumsum(by_chance[::-1]) / length
    near_chance = (length >= _FEWEST) & (usual > chance) & (found < chance + (usual - chance) / 3)
    if not near_chance.any():
        return False
    # Chernoff's bound on the chance of so few agreements in so many rows.
    length, found = length[near_chance], found[near_chance].clip(1e-9)
    distance = found * np.log(found / usual) + (1 - found) * np.log((1 - found) / (1 - usual))
    return bool(np.exp(-length * distance).min() < _UNLIKELY)
