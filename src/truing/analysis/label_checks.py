"""Whether a set of labels may certify, whichever door it came through."""

from __future__ import annotations

import numpy as np

from truing.analysis.documents import has_even_weights
from truing.analysis.drawn import drawn, traffic
from truing.inputs.scored import Scored
from truing.policy.scopes import Tolerance
from truing.policy.scores import Coded
from truing.policy.values import label_key
from truing.stats.arrays import Bools, Floats
from truing.stats.clusters import related
from truing.stats.intervals import divergence, heaviest
from truing.stats.pool import percentiles, tally_above

_DISTINCT_SCORES = 20
"""That this many scores all come an even number of times is a chance of one in a million."""


def why_labels_cannot_certify(
    scored: Scored, tolerance: Tolerance | None = None, *, random: bool = True, blind: bool = True
) -> str | None:
    """Give the cause and its remedy if these labels may certify nothing, however good they look.

    `random` and `blind` are what is known or declared of them. Pass the whole table, with any
    unlabelled rows, since those show whether the labelled ones are typical. Answers that have a
    `tolerance` of their own may be labelled more or less often than the others.
    """
    if not random:
        return (
            "These rows are a selection, not a random sample. To certify a threshold, label a "
            "sample from truing sample."
        )
    if not blind:
        return (
            "These labels were not made blind, and people tend to agree with an answer that they "
            "can see. To certify a threshold, label a sample from truing sample."
        )
    if scored.chosen_by:
        return (
            f"The filter on {scored.chosen_by!r} chooses rows by their labels, which nobody knows "
            "when an item is decided. Leave it out of --where."
        )
    if scored.held_out:
        return (
            "Some of these rows are marked as training rows, and a model does better on what it "
            f"learnt from. Leave them out, as in --where '{scored.held_out}'. If this model never "
            "learnt from them, give a --where for each value of that column."
        )
    if column := scored.mixed_by:
        return (
            f"These rows mix values of {column!r}, and evidence about one says nothing about "
            "another. Pick one value with --where."
        )
    if (copies := _copies_of_every_row(scored)) > 1:
        return (
            f"Every labelled row seems to be in this table {copies:,} times, as after a join or a "
            "repeated export, and a copy is no further evidence. Remove the copies, or add an id "
            "column."
        )
    if tolerance and tolerance.per == "document" and not has_even_weights(scored):
        return (
            "The fields of one document have different weights, so they were not drawn together. "
            "A tolerance per document needs whole documents: draw them with truing sample --per "
            "document."
        )
    return _sign_of_selection(scored, tolerance)


def _copies_of_every_row(scored: Scored) -> int:
    """Give how many times a table without ids repeats itself, going by its labelled scores.

    Copies within a cluster are allowed for already, so only those in other clusters count.
    """
    if scored.ids is not None:
        return 1
    scores = scored.score[scored.labelled]
    # One score that stands alone settles it, and nearly always spares the sort.
    if any(np.count_nonzero(scores == score) == 1 for score in scores[:3]):
        return 1
    distinct, counts = np.unique(scores, return_counts=True)
    if len(distinct) < _DISTINCT_SCORES or np.gcd.reduce(counts) == 1:
        return 1
    if (cluster := scored.cluster_of(scored.labelled)) is not None:
        # Count the clusters that hold a score equally often, as a cluster and its copy do.
        size = len(distinct)
        own = np.where(cluster < 0, -1 - np.arange(len(cluster)), cluster.astype(np.int64))
        pairs, times = np.unique(own * size + distinct.searchsorted(scores), return_counts=True)
        counts = np.unique(times * size + pairs % size, return_counts=True)[1]
    return int(np.gcd.reduce(counts))


def _sign_of_selection(scored: Scored, tolerance: Tolerance | None) -> str | None:
    """Say so if the labelled rows are plainly not a random draw from the table.

    Each test errs about once in a million. They need unlabelled rows to compare with, and silence
    proves nothing.
    """
    answered = ~scored.refused
    labelled, remedy = drawn(scored) & answered, ""
    if scored.blank is not None and scored.question.has_label_list:
        # A model is rightly unsure of a field that is absent, so only these blanks are suspect.
        labelled &= ~scored.blank
        remedy = " If an empty truth means that there is no true answer, pass --blank absent."
    if not labelled.any() or not (answered & ~labelled).any() or traffic(scored) is not None:
        return None
    sign = _unusual_numbers(scored, scored.confidence, "a confidence", labelled, answered)
    sign = sign or _unusual_signals(scored, tolerance, labelled, answered)
    if sign is None and tolerance and tolerance.per == "document" and scored.document is not None:
        size = np.bincount(scored.document)[scored.document].astype(np.float64)
        sign = _unusual_numbers(
            scored, size, "a document with a number of fields", labelled, answered
        )
    if sign is None and scored.question.has_label_list:
        if tolerance and not tolerance.cohort(scored.question):
            scopes = tolerance.resolve(scored.question)
            answered &= scopes.places(scored) == len(scopes.each)
        sign = _unusual_values(
            scored, scored.predicted, "the model answered", labelled & answered, answered
        )
    if sign is None:
        return None
    return (
        f"The labelled rows are not a random sample: {sign} of all rows. Add the "
        "inclusion_probability with which they were drawn, or draw a sample with "
        f"truing sample.{remedy}"
    )


def _unusual_signals(
    scored: Scored, tolerance: Tolerance | None, labelled: Bools, pool: Bools
) -> str | None:
    """Compare each signal in the rows that have it. One with a tolerance per value is exempt."""
    exempt = label_key(tolerance.cohort(scored.question) or "") if tolerance else ""
    for name, column in scored.signals.items():
        if label_key(name) == exempt:
            continue
        if isinstance(column, Coded):
            known = column.codes >= 0
            sign = _unusual_values(scored, column, f"{name} is", labelled & known, pool & known)
        else:
            known = ~np.isnan(column)
            sign = _unusual_numbers(scored, column, f"a {name!r}", labelled & known, pool & known)
        if sign:
            return sign
    return None


def _unusual_numbers(
    scored: Scored, values: Floats, what: str, labelled: Bools, pool: Bools
) -> str | None:
    """Compare the labelled rows' values with the pool's, by Kolmogorov and Smirnov's test."""
    if not labelled.any():
        return None
    cuts, mass = percentiles(values[pool])
    weights = scored.weights_of(labelled)
    seen = tally_above(cuts, values[labelled], labelled[labelled], weights).hit_weight
    gaps = seen / seen[-1] - mass / mass[-1]
    at = int(np.abs(gaps).argmax())
    if abs(gaps[at]) < max(2.7 / np.sqrt(_draws(scored, labelled)), 0.03):
        return None
    return (
        f"{seen[at] / seen[-1]:.0%} of them have {what} of {cuts[at]:.6g} or more, "
        f"against {mass[at] / mass[-1]:.0%}"
    )


def _unusual_values(
    scored: Scored, column: Coded, what: str, labelled: Bools, pool: Bools
) -> str | None:
    """Compare each value's share of the labelled rows with its share of the pool."""
    if not labelled.any():
        return None
    codes, names = column.codes, column.names
    seen = np.bincount(codes[labelled], scored.weights_of(labelled), len(names))
    seen, usual = seen / seen.sum(), np.bincount(codes[pool], None, len(names)) / pool.sum()
    surprise = _draws(scored, labelled) * divergence(seen, usual)
    matters = (np.abs(seen - usual) > 0.03) | (seen < usual / 2)
    at = int(np.where(matters, surprise, 0).argmax())
    if not matters[at] or surprise[at] < np.log(2e6 * len(names)):
        return None
    return f"{what} {names[at]!r} for {seen[at]:.1%} of them, against {usual[at]:.1%}"


def _draws(scored: Scored, labelled: Bools) -> float:
    """Give how many unrelated draws of equal weight the labelled rows are worth, at least."""
    weights, cluster = scored.weights_of(labelled), related(scored.cluster_of(labelled))
    draws = labelled.sum() if weights is None else weights.sum() / heaviest(weights, None)
    return float(draws if cluster is None else min(draws, cluster.max() + 1))
