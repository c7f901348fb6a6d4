"""Certifying a labelled table with signals: the ranker or the raw confidence, whichever is best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from truing.analysis.certification import certificate_for, share_of, would_automate
from truing.analysis.drawn import traffic
from truing.analysis.holdout import random_rows
from truing.analysis.row_order import row_keys
from truing.analysis.signals.learn import MOST_LABELS, SHARE, learn_ranker
from truing.inputs.scored import Scored
from truing.policy.certificate import Certificate, Learning
from truing.policy.policy import Policy
from truing.policy.ranker import Ranker
from truing.policy.scopes import Tolerance
from truing.stats.arrays import Bools
from truing.stats.intervals import heaviest


def certify_with_signals(
    scored: Scored,
    tolerance: Tolerance,
    level: float,
    names: Sequence[str],
    *,
    seed: int = 0,
    policy: Policy | None = None,
    free: Scored | None = None,
) -> tuple[Certificate, Ranker | None]:
    """Certify a table, and give the ranker too if the thresholds are on one.

    The ranker learns from `free`, labels that are no part of `scored` and unrelated to it, or else
    from a random fifth of the labels, which then do not certify it. It and the raw confidence each
    get half of the risk. The rule of a `policy` comes first, if there is one.
    """

    def certified(rows: Scored, level: float, ranker: Ranker | None = None) -> Certificate:
        eligible = None if policy is None else would_automate(policy, rows)
        return certificate_for(
            rows, tolerance, confidence_level=level, eligible=eligible, ranker=ranker
        )

    if not names:
        return certified(scored, level), None
    pool, share = (scored, SHARE) if free is None else (free, 1)
    spent = training_rows(pool, tolerance, seed, share)
    rows = np.flatnonzero(spent & _labels(pool))
    learned = learn_ranker(pool, rows, pool.correct[rows] == 1, names)
    if learned is None:  # No label's value had a part in that, so no risk is spent.
        return replace(certified(scored, level), learning=Learning(signals=(), trained_on=0)), None
    ranker, each = learned.ranker, (1 + level) / 2
    rest = scored if free is not None else _without(pool, spent)
    raw, ranked = certified(scored, each), certified(rest, each, ranker)
    score = ranker.score_all(scored)
    allowed = None if policy is None else would_automate(policy, scored)
    reached = score >= ranked.thresholds()[ranked.scopes.places(scored)]
    ranked = _over_all_rows(ranked, scored, reached if allowed is None else reached & allowed)
    better = ranked.automation_rate > raw.automation_rate
    learning = Learning(
        signals=learned.worth,
        trained_on=learned.labels,
        lacking=share_of(np.isnan(score) & ~scored.refused, traffic(scored)),
        with_ranker=ranked.automation_rate,
        # A gain is stated against what naming no signals would have given, at the whole risk.
        without=(certified(scored, level) if better else raw).automation_rate,
    )
    kept = replace(ranked if better else raw, confidence_level=level, learning=learning)
    return replace(kept, blanks=raw.blanks), ranker if better else None


def training_rows(
    scored: Scored, tolerance: Tolerance, seed: int = 0, share: float = SHARE
) -> Bools:
    """Mark the rows that a ranker trains on, whatever other columns were read with them."""
    cohort = tolerance.cohort(scored.question)
    cohorts = {name: each for name, each in scored.cohorts.items() if name == cohort}
    keys = row_keys(replace(scored, cohorts=cohorts))
    labels = _labels(scored)
    share = min(share, MOST_LABELS / max(labels.sum(), 1))
    return random_rows(labels, keys, share, seed, scored.cluster)


def _labels(scored: Scored) -> Bools:
    return (scored.labelled | scored.unresolved) & ~scored.refused


def _without(scored: Scored, spent: Bools) -> Scored:
    """Leave out some rows, and remember how heavy an item of a weighted sample can be."""
    rest = scored.take(~spent)
    if traffic(scored) is None:
        return rest
    return replace(rest, max_weight=heaviest(scored.weights, scored.max_weight))


def _over_all_rows(certificate: Certificate, scored: Scored, automated: Bools) -> Certificate:
    """Restate the automated shares for the whole table, as `apply` would find them."""
    mass, places, limits = traffic(scored), certificate.scopes.places(scored), []
    for at, limit in enumerate(certificate.limits):
        within = places == at
        share = share_of(automated[within], None if mass is None else mass[within])
        limits.append(replace(limit, automation_rate=share, items=int(within.sum())))
    return replace(certificate, automation_rate=share_of(automated, mass), limits=tuple(limits))
