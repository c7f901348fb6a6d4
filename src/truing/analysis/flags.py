"""Certifying a table's cut for a floor on recall or a ceiling on false alarms."""

from __future__ import annotations

import dataclasses

import numpy as np

from truing.analysis.certification import origin_of
from truing.analysis.drawn import traffic
from truing.analysis.latest import WINDOWS, latest_errors
from truing.errors import InputError
from truing.inputs.scored import Scored
from truing.policy.limit import Limit
from truing.policy.rules import Flag, FlagGoal, chance_of
from truing.stats.arrays import Floats
from truing.stats.certify import Certification
from truing.stats.flags import cautious_cut, certify_cut, counted, would_err
from truing.stats.intervals import heaviest


def chance_and_truth(scored: Scored, answer: str) -> tuple[Floats, Floats]:
    """Give each row's raw probability of an answer, and 1, 0 or NaN for whether it is the truth."""
    is_answer = scored.expected.codes == scored.question.labels.index(answer)
    chance = chance_of(answer, scored.score, scored.question)
    return chance, np.where(scored.labelled, is_answer, np.nan)


def certify_goal(
    scored: Scored, goal: FlagGoal, confidence_level: float, max_weight: float | None
) -> Certification:
    """Certify a cut on all of a table's labels."""
    return certify_cut(
        goal.measure,
        *chance_and_truth(scored, goal.answer),
        scored.labelled | scored.unresolved,
        max_error=goal.max_error,
        confidence_level=confidence_level,
        weights=scored.weights,
        max_weight=max_weight,
        traffic=traffic(scored),
        cluster=scored.cluster,
    )


def flag_for(scored: Scored, goal: FlagGoal, confidence_level: float) -> Flag:
    """Give the rule for a goal, which is uncertified if the labels are too few.

    Where the latest rows fail under the cut, it is certified on those rows alone.
    """
    chance, truth = chance_and_truth(scored, goal.answer)
    own = counted(goal.measure, truth)
    if not own.any():
        which = "is" if goal.measure == "recall" else "is other than"
        raise InputError(f"Cannot choose a cut: no label {which} {goal.answer!r}. Label more rows.")
    most = heaviest(scored.weights, scored.max_weight) if scored.weights is not None else None
    found, latest = certify_goal(scored, goal, confidence_level, most), None
    if found.threshold is not None and scored.time is not None:
        right = ~would_err(goal.measure, chance, found.threshold)
        judged = dataclasses.replace(scored, correct=right.astype(np.float64))
        if latest := latest_errors(judged, own, goal.max_error, confidence_level):
            # Any of the windows might have been the one to fail, so they share the risk.
            scored = scored.take(scored.time >= np.datetime64(latest.since))
            found = certify_goal(scored, goal, 1 - (1 - confidence_level) / len(WINDOWS), most)
    limit = Limit.of(found, None, (origin_of(scored),))
    limit = dataclasses.replace(limit, confidence_level=confidence_level, latest=latest)
    at = cautious_cut(goal.measure, chance, truth) if limit.threshold is None else limit.threshold
    return Flag(goal.answer, at, goal.measure, limit)
