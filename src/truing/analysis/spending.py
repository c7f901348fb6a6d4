"""What a policy's decisions cost, by its own prices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from truing.inputs.scored import Scored
from truing.policy.policy import Policy
from truing.policy.routes import AUTOMATE, Routings
from truing.policy.rules import CostMatrix, PricedRule
from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.clusters import related
from truing.stats.cuts import cost_curve
from truing.stats.intervals import heaviest
from truing.stats.means import Estimate, bounded_mean


@dataclass(frozen=True, kw_only=True)
class Spending:
    """The cost per item of errors and reviews, beside that of simpler ways to decide."""

    per_item: Estimate
    """Its interval holds however the rows without a settled label turn out."""
    labels: int
    raw_answers: float
    """Acting on every raw answer."""
    review_all: float | None
    curve_over: Literal["calibrated", "confidence"] | None
    """What `thresholds` cut: the probability to say yes from, or the confidence to automate."""
    thresholds: tuple[float, ...]
    curve: tuple[float, ...]


def _loss(
    rule: PricedRule, scored: Scored, rows: Bools, answer: Ints | int, truth: Ints | None = None
) -> Floats:
    raw = scored.predicted.codes[rows]
    if truth is None:  # two spellings of one value have different codes, but cost nothing
        truth = scored.expected.codes[rows]
        prices_near_misses = isinstance(rule, CostMatrix) and scored.question.reach
        if not prices_near_misses:
            truth = np.where(scored.correct[rows] == 1, raw, truth)
    amount = np.nan if scored.amount is None else scored.amount[rows]
    return np.asarray(rule.loss(np.broadcast_to(answer, raw.shape), truth, amount), np.float64)


def _can_be_priced(policy: Policy, rule: PricedRule, scored: Scored) -> Bools:
    rows, classes = ~scored.refused, len(policy.question.labels)
    if rule.uses_amount and scored.amount is not None:
        rows &= ~np.isnan(scored.amount)
    if policy.needs_vectors:  # a matrix has no price for an answer or a truth outside its labels
        rows &= (scored.expected.codes < classes) & (scored.predicted.codes < classes)
    return rows


def costs_paid(policy: Policy, scored: Scored, outcomes: Routings) -> tuple[Bools, Floats, float]:
    """Give the rows that can be priced, what each cost, and the most that one could have.

    An item sent to a person costs a review, or nothing if reviews have no price.
    """
    rule, classes = policy.rule, len(policy.question.labels)
    if not isinstance(rule, PricedRule):
        return np.zeros(len(scored), dtype=bool), np.empty(0), 0.0
    rows = scored.labelled & _can_be_priced(policy, rule, scored)
    answer, acted = outcomes.answer.codes[rows], outcomes.route[rows] == AUTOMATE
    paid = np.where(acted, _loss(rule, scored, rows, answer), rule.review or 0.0)
    if_wrong = _loss(rule, scored, rows, answer, (answer + 1) % max(classes, 2))[acted]
    return rows, paid, float(max(paid.max(initial=0), if_wrong.max(initial=0)))


def _cost_per_item(
    policy: Policy, rule: PricedRule, scored: Scored, outcomes: Routings, tail: float
) -> Estimate:
    """Give the labelled rows' mean cost, with room for the unresolved to have any truth."""
    rows, paid, worst = costs_paid(policy, scored, outcomes)

    def mean(rows: Bools, costs: Floats) -> Estimate:
        weights, span = scored.weights_of(rows), (0, max(worst, costs.max()))
        most, cluster = heaviest(weights, scored.max_weight), related(scored.cluster, rows)
        return bounded_mean(costs, weights, span=span, max_weight=most, tail=tail, cluster=cluster)

    found = mean(rows, paid)
    open_ = scored.unresolved & ~scored.labelled & _can_be_priced(policy, rule, scored)
    if not open_.any():
        return found
    answer, classes = outcomes.answer.codes[open_], max(len(policy.question.labels), 2)
    shifts = range(classes if isinstance(rule, CostMatrix) else 2)
    truths = ((answer + shift) % classes if shift else answer for shift in shifts)
    losses = np.array([_loss(rule, scored, open_, answer, truth) for truth in truths])
    losses[:, outcomes.route[open_] != AUTOMATE] = rule.review or 0.0
    costs = np.zeros((2, len(scored)))
    costs[:, rows], costs[:, open_] = paid, (losses.min(axis=0), losses.max(axis=0))
    best, dearest = (mean(rows | open_, each) for each in costs[:, rows | open_])
    return Estimate(
        found.estimate, min(best.lower, found.estimate), max(dearest.upper, found.estimate)
    )


def spending(
    policy: Policy, scored: Scored, outcomes: Routings, confidence_level: float = 0.95
) -> Spending | None:
    """Price what a policy did with the labelled rows; None if it has no prices or no labels."""
    rule = policy.rule
    rows, paid, _ = costs_paid(policy, scored, outcomes)
    if not isinstance(rule, PricedRule) or not rows.any():
        return None
    weights = scored.weights_of(rows)
    over: Literal["calibrated", "confidence"] | None = None
    thresholds = curve = np.empty(0)
    if rule.review is not None:
        over, acting = "confidence", _loss(rule, scored, rows, outcomes.answer.codes[rows])
        reviewing = np.full(len(paid), rule.review)
        thresholds, curve = cost_curve(scored.confidence[rows], acting, reviewing, weights)
    elif policy.question.score_is_probability:
        over, yes, no = "calibrated", _loss(rule, scored, rows, 1), _loss(rule, scored, rows, 0)
        thresholds, curve = cost_curve(outcomes.calibrated[rows], yes, no, weights)
    raw = _loss(rule, scored, rows, scored.predicted.codes[rows])
    return Spending(
        per_item=_cost_per_item(policy, rule, scored, outcomes, (1 - confidence_level) / 2),
        labels=len(paid),
        raw_answers=float(np.average(raw, weights=weights)),
        review_all=rule.review,
        curve_over=over,
        thresholds=tuple(thresholds.round(6).tolist()),
        curve=tuple(curve.round(6).tolist()),
    )
