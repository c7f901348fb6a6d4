"""Testing an import's claim to be random and blind, with the guards that `truing fit` has."""

from __future__ import annotations

from dataclasses import replace
from typing import NoReturn

import numpy as np

from truing.analysis.certification import certificate_for
from truing.analysis.label_checks import why_labels_cannot_certify
from truing.analysis.signals.checks import leaks
from truing.errors import InputError
from truing.inputs.scored import Scored
from truing.policy.scopes import Tolerance
from truing.policy.values import label_key
from truing.stats.arrays import Bools


def rows_that_may_certify(scored: Scored, tolerance: Tolerance | None) -> Bools:
    """Mark a table's rows that may be evidence, or raise if it may certify nothing.

    Where a scope's latest rows fail its tolerance, the earlier ones no longer speak for it.
    """
    if cause := why_labels_cannot_certify(scored) or _narrower_population(scored):
        _refuse(cause)
    usable = np.ones(len(scored), dtype=bool)
    if tolerance is None or (scored.time is None and scored.blank is None):
        return usable
    values = {label_key(name): column.names for name, column in scored.cohorts.items()}
    scopes = tolerance.resolve(
        scored.question, lambda name: values.get(label_key(name), ()), lacking=True
    )
    places = scopes.places(scored)
    for place, rate in enumerate(scopes.rates.values()):
        if not len(rows := np.flatnonzero(places == place)):
            continue
        within = scored.take(rows)
        [limit] = certificate_for(within, rate).limits
        if limit.latest and within.time is not None:
            usable[rows] = within.time >= np.datetime64(limit.latest.since)
        if limit.threshold is None and within.blank is not None:
            _refuse_if_blanks_decide(within, int(within.blank.sum()), rate)
    return usable


def refuse_leaks(scored: Scored) -> None:
    """Raise if a signal gives away the truth, since even a selective import trains rankers."""
    for name, sign in leaks(scored).items() if scored.signals else ():
        raise InputError(
            f"Nothing was imported. The signal {name!r} gives away the truth: {sign}. Nobody knows "
            "that when an item is decided. Take the column out of the table."
        )


def _narrower_population(scored: Scored) -> str | None:
    """Say so if filters kept only some kinds of item. One that picks this question keeps all."""
    if (population := scored.population) is None:
        return None
    own = {label_key(scored.question.name)}
    picks_question = ({*map(label_key, values)} == own for values in population.cohorts.values())
    if all(picks_question) and not population.answers:
        return None
    return (
        f"The filter keeps only items where {population}, and imported labels speak for all of a "
        "question's traffic. To automate those items alone, use truing fit --where and publish "
        "its policy. If the question gets no others, filter the file first."
    )


def _refuse_if_blanks_decide(scored: Scored, blanks: int, max_error: float) -> None:
    """Ask what empty truths mean, while that can still be said: a record is never rewritten."""
    if certificate_for(replace(scored, blank=None), max_error).certified:
        _refuse(
            f"The truth is empty in {blanks:,} rows, and whether these labels certify depends on "
            "what that means. If those items have no true answer, pass --blank absent. If they "
            "were left unlabelled at random, pass --blank unlabelled."
        )


def _refuse(cause: str) -> NoReturn:
    raise InputError(
        f"Nothing was imported. {cause} To record these labels without certifying anything, "
        "import them as --selective."
    )
