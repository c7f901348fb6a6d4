"""Fitting a ranker. The labels that it sees are spent: they can never certify it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.special import expit

from truing.analysis.signals.forms import Block, confidence_block, signal_forms
from truing.inputs.scored import Scored
from truing.policy.certificate import SignalWorth
from truing.policy.ranker import HASHED, Category, Number, Ranker
from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.logistic import Regression, fit_logistic

SHARE = 0.2
"""The share of a budget, or of a file's labels, that trains the ranker."""
FEWEST_LABELS = 40
MOST_LABELS = 10_000
"""More would hardly move the weights, and are better spent on certifying."""

_INTERCEPT = 2.0, 3.0
"""The mean and the standard deviation of its prior."""
_CLEAR = 2.0
"""The fall in total log loss from which a signal is said to help."""
_DOUBTED = 0.3
"""A signal that does not help on its own has its prior narrowed by this factor."""
_MOST_LACKING = 0.05
"""A signal that more items lack is left out unless it clearly helps, since those go to people."""
_PINNED = 0.1
"""A weight that the others would reverse is held at this share of what it is alone."""


@dataclass(frozen=True, eq=False)
class Learned:
    """A ranker, and what its training labels say of it."""

    ranker: Ranker
    labels: int
    worth: tuple[SignalWorth, ...]
    left_out: Floats
    """Each training row's score under a fit to the others. NaN if it lacks a signal."""
    plain: Ranker
    """The fit to the confidence alone."""
    gain: float
    """How much less log loss the ranker has than `plain`, with each label left out in turn."""


class _Alone(NamedTuple):
    """A signal that was fitted with nothing but the confidence, on the rows that have it."""

    block: Block
    gain: float
    worth: SignalWorth
    weight: float


def learn_ranker(pool: Scored, rows: Ints, right: Bools, names: Sequence[str]) -> Learned | None:
    """Fit a ranker to some rows of a table, given whether the model was `right` on each.

    The rows may have been chosen in any way, as a review queue's are. The whole `pool`, which needs
    no labels, settles each signal's kind and scale. A name that is not among its signals is a
    built-in one. If too few of the rows have every signal, there is no ranker.
    """
    if np.count_nonzero(~pool.refused[rows]) < FEWEST_LABELS:
        return None
    first = confidence_block(pool, rows)
    tried = [_best_form(first, forms, right) for forms in signal_forms(pool, rows, names)]
    kept = [each for each in tried if each.worth.helps or each.block.lacking <= _MOST_LACKING]
    kept = kept or tried
    whole = ~np.isnan(first.values + sum(each.block.values for each in kept))
    if np.count_nonzero(whole) < FEWEST_LABELS:
        return None
    first, right = first.take(whole), right[whole]
    kept = [each._replace(block=each.block.take(whole)) for each in kept]
    plain, (ranker, full) = _fit([first], right), _fit_together(first, kept, right)
    left_out = np.full(len(rows), np.nan)
    left_out[whole] = expit(full.left_out)
    return Learned(
        ranker=ranker,
        labels=len(right),
        worth=tuple(each.worth for each in sorted(tried, key=lambda each: -each.gain)),
        left_out=left_out,
        plain=_ranker([first], plain.weights),
        gain=plain.loss - full.loss,
    )


def _best_form(first: Block, forms: Sequence[Block], right: Bools) -> _Alone:
    """Fit each way of reading a signal alone. Take the first, unless another is clearly better."""
    usual, *others = (_fit_alone(first, form, right) for form in forms)
    return max(
        [usual, *(each for each in others if each.gain > usual.gain + _CLEAR)],
        key=attrgetter("gain"),
    )


def _fit_alone(first: Block, block: Block, right: Bools) -> _Alone:
    has = ~np.isnan(first.values + block.values)
    if np.count_nonzero(has) < FEWEST_LABELS:
        return _Alone(block, 0, SignalWorth(name=block.term.name, gain=0, helps=False), 0)
    blocks = [first.take(has), block.take(has)]
    plain, both = _fit(blocks[:1], right[has]), _fit(blocks, right[has])
    [term], gain = _ranker(blocks, both.weights).signals, plain.loss - both.loss
    worth = SignalWorth(
        name=term.name,
        gain=round(gain / plain.loss, 4),
        helps=gain >= _CLEAR,
        finding=_finding(term) if gain >= _CLEAR else "",
    )
    if gain <= 0:
        block = block._replace(prior=(0.0, block.prior[1] * _DOUBTED))
    return _Alone(block, gain, worth, term.weight if isinstance(term, Number) else 0)


def _fit_together(first: Block, alone: list[_Alone], right: Bools) -> tuple[Ranker, Regression]:
    """Fit all the signals, each in the direction in which it clearly points alone.

    Of two that say much the same, one could otherwise get the opposite sign, so that a second
    model's dissent would speak for an answer.
    """
    blocks = [first, *(each.block for each in alone)]
    while True:
        ranker = _ranker(blocks, (full := _fit(blocks, right)).weights)
        turned = {
            at: each.weight
            for at, (term, each) in enumerate(zip(ranker.signals, alone, strict=True), 1)
            if isinstance(term, Number) and each.worth.helps and term.weight * each.weight < 0
        }
        if not turned:
            return ranker, full
        for at, weight in turned.items():
            blocks[at] = blocks[at]._replace(prior=(_PINNED * weight, 1e-6))


def _fit(blocks: Sequence[Block], right: Bools) -> Regression:
    sizes = [1, *(block.size for block in blocks)]
    places = np.column_stack([np.zeros(len(right), np.intp), *(each.places for each in blocks)])
    values = np.column_stack([np.ones(len(right)), *(each.values for each in blocks)])
    mean, sd = np.repeat([_INTERCEPT, *(block.prior for block in blocks)], sizes, axis=0).T
    return fit_logistic(places + np.cumsum([0, *sizes[:-1]]), values, right, mean, sd)


def _ranker(blocks: Sequence[Block], weights: Floats) -> Ranker:
    terms: list[Number | Category] = []
    short, at = [round(each, 5) for each in weights.tolist()], 1
    for block in blocks:
        term, own, at = block.term, short[at : at + block.size], at + block.size
        if isinstance(term, Category):
            terms.append(replace(term, offsets=dict(sorted(zip(term.offsets, own, strict=False)))))
        else:
            terms.append(replace(term, weight=own[0]))
    assert isinstance(terms[0], Number)
    return Ranker(intercept=short[0], confidence=terms[0], signals=tuple(terms[1:]))


def _finding(term: Number | Category) -> str:
    if isinstance(term, Category):
        worst = sorted((each, name) for name, each in term.offsets.items() if each < 0)[:3]
        return " or ".join(f"“{name[:40]}”" for _, name in worst if not name.startswith(HASHED))
    sides = {"true_false": ("false", "true"), "agrees": ("another answer", "the same answer")}
    return sides.get(term.scale, ("low", "high"))[term.weight < 0]
