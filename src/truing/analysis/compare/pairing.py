"""Lining up two models' tables item by item, under one set of labels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from truing.errors import InputError
from truing.inputs.cells import Texts, as_series, as_text, positions, texts
from truing.inputs.interpret.answers import right_values, same_values
from truing.inputs.interpret.doubts import check_doubts_against
from truing.inputs.scored import Scored, by_type
from truing.policy.question import Question
from truing.policy.scores import Coded
from truing.stats.arrays import Bools, Ints
from truing.threads import map_in_threads


@dataclass(frozen=True, eq=False)
class Pairing:
    """Two tables with the same item in each row, and what did not pair."""

    baseline: Scored
    candidate: Scored
    only_baseline: int
    only_candidate: int
    labels_lost: int
    """Labelled items that the candidate lacks."""


def pair(baseline: Scored, candidate: Scored) -> Pairing:
    """Pair rows by id, or else by position. Labels and weights are the baseline's."""
    sizes, labels = (len(baseline), len(candidate)), _labels(baseline)
    if baseline.ids is not None and candidate.ids is not None:
        partner = _matching_positions(*map_in_threads(_ids, (baseline, candidate), rows=sizes[0]))
        if partner is not None:
            shared = partner >= 0
            candidate = candidate.take(partner[shared])
            baseline = baseline if shared.all() else baseline.take(shared)
        candidate = replace(candidate, ids=baseline.ids)
        if not len(baseline):
            raise InputError(
                f"{baseline.source} and {candidate.source} have no id in common, so there are no "
                "items to compare. Score the same items with both, or name the column with --id."
            )
    elif sizes[0] != sizes[1] or not (_labels(candidate) or baseline.ids is candidate.ids is None):
        raise InputError(
            f"Cannot pair the {sizes[0]:,} rows of {baseline.source} with the {sizes[1]:,} of "
            f"{candidate.source}. Give both an id column, or the same items in the same order."
        )
    return Pairing(
        baseline,
        _labelled_like(baseline, candidate),
        only_baseline=sizes[0] - len(baseline),
        only_candidate=sizes[1] - len(baseline),
        labels_lost=labels - _labels(baseline),
    )


def _labels(scored: Scored) -> int:
    return int(np.count_nonzero(scored.expected.codes >= 0))


def _ids(scored: Scored) -> pl.Series:
    # A table as it was read has a cell for each row.
    assert scored.ids is not None and isinstance(scored.ids.names, Texts)
    ids = scored.ids.names.cells
    ids = ids if ids.dtype.is_integer() else as_text(ids)
    hashes = np.sort(ids.hash().to_numpy())  # a sort proves ids distinct faster than a table does
    if ids.has_nulls() or (hashes[1:] == hashes[:-1]).any():
        bad = ids.is_null() | ~ids.is_first_distinct()
        for at in bad.arg_true().head(1):
            row = scored.row_number(at)
            problem = "has no id" if ids[at] is None else f"repeats the id {str(ids[at])[:60]!r}"
            raise InputError(
                f"Row {row} of {scored.source} {problem}, so it cannot be paired. Give each item "
                "one id, or pick one set of rows with --where."
            )
    return ids


def _matching_positions(first: pl.Series, second: pl.Series) -> Ints | None:
    """Give the position in `second` of each id in `first`, or -1. None if they are in step."""
    if first.dtype != second.dtype:
        first, second = as_text(first), as_text(second)
    if first.equals(second):
        return None
    partner = positions(first, second)
    partner[(first != second.rechunk().gather(partner)).to_numpy()] = -1
    return partner


def same_answers(
    scored: Scored,
    first: Coded,
    second: Coded,
    judge: Callable[[Question, pl.Series, pl.Series], Bools] = same_values,
) -> Bools:
    """Mark where two columns, coded apart, hold answers that mean the same or are both empty.

    They are compared as the rows of `scored` are, and texts that differ are put to the `judge`.
    """
    question = scored.question
    same = np.asarray((first.codes < 0) & (second.codes < 0))
    rows = (first.codes >= 0) & (second.codes >= 0)
    if question.has_label_list:  # both were read for this question, so its labels' codes agree
        listed = (first.codes < len(question.labels)) | (second.codes < len(question.labels))
        same |= rows & listed & (first.codes == second.codes)
        rows &= ~listed
    at = np.flatnonzero(rows)
    left, right = (as_series(column[at]).fill_null("") for column in (first, second))
    equal = (left == right).to_numpy(writable=True)
    for own, unlike in by_type(question, scored.types and scored.types[at], np.flatnonzero(~equal)):
        if len(unlike):
            equal[unlike] = judge(own, left.gather(unlike), right.gather(unlike))
    same[at] = equal
    return same


def _labelled_like(baseline: Scored, candidate: Scored) -> Scored:
    """Judge the candidate's answers by the baseline's labels, which its own must not contradict."""
    question, truth = baseline.question, baseline.expected
    known = (truth.codes >= 0) & ~candidate.refused
    if baseline.graded or candidate.graded:  # each table says only whether its model was right
        known &= candidate.labelled
        correct, codes = candidate.correct, candidate.expected.codes
    else:
        stated = (truth.codes >= 0) & (candidate.expected.codes >= 0)
        clashes = stated & ~same_answers(baseline, truth, candidate.expected)
        if clashes.any():
            raise InputError(_conflicting_labels_message(baseline, candidate, clashes))
        correct = same_answers(baseline, truth, candidate.predicted, right_values).astype(
            np.float64
        )
        if not question.has_label_list:
            check_doubts_against(baseline, candidate.predicted, np.where(known, correct, np.nan))
        if question.within:
            near = question.is_right_at(truth.codes, candidate.predicted.codes)
            correct = np.where(truth.codes < len(question.labels), near, correct)
        # A field's codes mean nothing in the other table, where they only mark the labelled rows.
        codes = truth.codes if question.has_label_list else np.minimum(truth.codes, 0)
    return replace(
        candidate,
        expected=Coded(np.where(truth.codes >= 0, codes, -1), candidate.predicted.names),
        correct=np.where(known, correct, np.nan),
        second=None,
        blank=None if baseline.blank is None else baseline.blank & ~candidate.refused,
        chosen_by=baseline.chosen_by or candidate.chosen_by,
        **{name: getattr(baseline, name) for name in _OF_THE_ITEM},
    )


_OF_THE_ITEM = (
    "pending",
    "ambiguous",
    "weights",
    "inclusion",
    "amount",
    "cohorts",
    "time",
    "cluster",
    "cluster_by",
    "population",
    "types",
)


def _conflicting_labels_message(baseline: Scored, candidate: Scored, clashes: Bools) -> str:
    at = int(clashes.argmax())
    first, second = (str(texts(each.expected, [at])[0])[:60] for each in (baseline, candidate))
    row = baseline.row_number(at)
    remedy = "Use one set of labels; only the baseline needs them."
    if baseline.ids is None or candidate.ids is None:
        remedy = "Rows were paired by position; give both an id column if their order differs."
    return (
        f"The two tables differ on the true answer for {clashes.sum():,} of the items: row {row} "
        f"of {baseline.source} has {first!r}, and {candidate.source} has {second!r}. {remedy}"
    )
