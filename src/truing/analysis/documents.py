"""A table of fields, seen as whole documents."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from truing.inputs.scored import Scored
from truing.policy.certificate import DocumentErrors
from truing.stats.arrays import Bools, Ints
from truing.stats.clusters import related
from truing.stats.intervals import Rate, Tally, with_unresolved


def in_documents_with(scored: Scored, marked: Bools) -> Bools:
    """Mark every row of each document that has a `marked` one."""
    assert scored.document is not None
    found = np.zeros(scored.document.max(initial=0) + 1, dtype=bool)
    found[scored.document[marked]] = True
    return found[scored.document]


def one_row_each(document: Ints) -> Ints:
    """Give the position of one row of each document."""
    chosen = np.full(document.max(initial=-1) + 1, -1)
    chosen[document] = np.arange(len(document))
    return chosen[chosen >= 0]


def has_even_weights(scored: Scored) -> bool:
    """Say whether the fields of each document share their weight, as if drawn together."""
    if scored.weights is None:
        return True
    uneven = np.abs(scored.weights / _highest(scored, scored.weights) - 1) > 1e-6
    return not uneven.any()


def _highest(scored: Scored, values: np.ndarray) -> np.ndarray:
    """Give each row the highest value in its document. NaN and NaT are passed over."""
    assert scored.document is not None
    highest = np.empty(scored.document.max(initial=0) + 1, values.dtype)
    highest[scored.document] = values
    np.fmax.at(highest, scored.document, values)
    return highest[scored.document]


def drawn_whole(scored: Scored, drawn: Bools) -> Scored:
    """Take each document with a `drawn` field as drawn whole, with one weight and one time.

    Its fields without a label become pending. Leaving them out would pass them as right.
    """
    lacking = in_documents_with(scored, drawn) & ~drawn
    return replace(
        scored,
        pending=lacking if scored.pending is None else scored.pending | lacking,
        weights=None if scored.weights is None else _highest(scored, scored.weights),
        time=None if scored.time is None else _highest(scored, scored.time),
    )


def as_documents(scored: Scored, automated: Bools) -> Scored:
    """Give a row for each labelled document in which anything is automated.

    It is wrong if an automated value is, and else pending if one lacks a label. Documents must have
    been drawn whole.
    """
    assert scored.document is not None
    rows = np.flatnonzero(automated & (scored.labelled | scored.unresolved))
    document, verdict = scored.document[rows], scored.correct[rows]
    # Each document is stood for by the last row written here, so the gravest come last.
    chosen = np.full(document.max(initial=-1) + 1, -1)
    for kind in (slice(None), np.isnan(verdict), verdict == 0):
        chosen[document[kind]] = rows[kind]
    return scored.take(chosen[chosen >= 0])


def document_errors(
    scored: Scored, drawn: Bools, automated: Bools, max_weight: float, level: float
) -> DocumentErrors | None:
    """Measure the `automated` rows both ways, if they are fields of documents drawn together."""
    if scored.document is None or not automated.any() or not has_even_weights(scored):
        return None

    def error(rows: Scored, at: Ints | slice, cluster: Ints | None) -> Rate:
        correct = rows.correct[at]
        weights = None if rows.weights is None else rows.weights[at]
        if not (unresolved := np.isnan(correct)).any():  # one group is quicker than two
            tally = Tally.by_group(unresolved, 1, correct == 0, weights, cluster)
            return tally.rate(max_weight, level)
        tally = Tally.by_group(unresolved, 2, correct == 0, weights, cluster)
        return with_unresolved(tally.at(0), tally.at(1), max_weight, level)

    whole = scored if drawn.all() else drawn_whole(replace(scored, time=None), drawn)
    documents, fields = as_documents(whole, automated), np.flatnonzero(automated & drawn)
    return DocumentErrors(
        documents=error(documents, slice(None), related(documents.cluster)),
        fields=error(scored, fields, scored.cluster_of(fields)),
    )
