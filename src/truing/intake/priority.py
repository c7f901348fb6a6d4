"""How far ahead of its turn a review is served, for one item or a table.

A review moves ahead by a day for each doubling of what is at stake. So the large ones come first,
and yet any review is overtaken only by those that arrive within some days of it.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from truing.policy.item import CheckedScores
from truing.policy.policy import Policy
from truing.policy.routes import AUTOMATE, Routings
from truing.policy.rules import Items, PricedRule
from truing.policy.scores import Scores
from truing.settings.question import QuestionSettings
from truing.stats.arrays import Floats, Ints

MIDDLING = 10.0
"""The stake that gets no head start, like a review whose stake is unknown."""
_LEAST, _MOST = 0.01, 1e12
_STEPS = 1024
"""The steps in a day. Each is a whole number of microseconds, which both databases cast alike."""


def head_start(
    settings: QuestionSettings,
    policy: Policy,
    scores: CheckedScores | str,
    answer: str | None,
    amount: float | None,
) -> float | None:
    """Give the days by which one item's review moves ahead. None if waiting has no known cost."""
    if not _is_ranked(settings, policy, amount):
        return _for_unknown_stake(settings)
    size = math.nan if amount is None else amount
    if isinstance(scores, str):
        stake = _unscored_stake(settings, policy, size)
    else:
        own = answer == scores.predicted
        code = scores.items.predicted if own else policy.question.labels.index(str(answer))
        stake = _stake(settings, policy, scores.items, code)
    if math.isnan(stake):
        return _for_unknown_stake(settings)
    return round(math.log2(min(max(stake, _LEAST), _MOST) / MIDDLING) * _STEPS) / _STEPS


def head_starts(
    settings: QuestionSettings,
    policy: Policy,
    table: Scores,
    decided: Ints,
    routings: Routings,
    routes: Ints,
) -> Floats | None:
    """Give `head_start` for a table's `decided` rows, with NaN for None and where automated."""
    rows, unknown = np.flatnonzero(routes != AUTOMATE), _for_unknown_stake(settings)
    is_ranked = _is_ranked(settings, policy, table.amount)
    if not len(rows) or (unknown is None and not is_ranked):
        return None
    days = np.full(len(routes), math.nan)
    if is_ranked:
        items = table.take(decided[rows]).items
        answers = routings.answer.codes[rows].astype(np.intp)
        stake = _stake(settings, policy, items, answers)
        stake = np.where(answers < 0, _unscored_stake(settings, policy, items.amount), stake)
        days[rows] = np.rint(np.log2(stake.clip(_LEAST, _MOST) / MIDDLING) * _STEPS) / _STEPS
    if unknown is not None:
        days[rows] = np.nan_to_num(days[rows], nan=unknown)
    return days


def _for_unknown_stake(settings: QuestionSettings) -> float | None:
    """Under a deadline every wait has a cost, although it may give no head start."""
    return 0.0 if settings.deadline_hours else None


def _is_ranked(settings: QuestionSettings, policy: Policy, amount: object) -> bool:
    known = amount is not None or isinstance(policy.rule, PricedRule)
    return known and settings.review.priority != "oldest"


def _stake(settings: QuestionSettings, policy: Policy, items: Items, answer: Any) -> Any:
    """Give what may be lost by the answer that stands if nobody comes: any default, or `answer`."""
    if settings.review.priority == "amount":
        return abs(items.amount)
    if (default := settings.default_position) is not None:
        answer = answer * 0 + default
    return policy.expected_loss(items, answer)


def _unscored_stake(settings: QuestionSettings, policy: Policy, amount: Any) -> Any:
    """With no score, an error is taken to be as likely as not."""
    rule = policy.rule
    if settings.review.priority == "amount":
        return abs(amount)
    if isinstance(rule, PricedRule):
        return np.maximum(rule.loss(0, 1, amount), rule.loss(1, 0, amount)) / 2
    return abs(amount) / 2
