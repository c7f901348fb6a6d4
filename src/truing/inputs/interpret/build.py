"""Turning rows whose meaning is settled into the validated form."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truing.errors import InputError
from truing.inputs import cells
from truing.inputs.interpret.answers import (
    IS_AMBIGUOUS,
    IS_PENDING,
    SAYS_MISSING,
    Answers,
    agree,
    code_answers,
)
from truing.inputs.interpret.columns import Columns
from truing.inputs.interpret.interpretation import Interpretation
from truing.inputs.interpret.layout import UNSTATED
from truing.inputs.interpret.ordered import are_sums
from truing.inputs.interpret.row_types import read_types
from truing.inputs.interpret.sampling import read_states, read_weights
from truing.inputs.scored import Scored
from truing.policy.item import adds_up
from truing.policy.scores import Coded
from truing.stats.arrays import ROUNDING, Bools, Floats, Ints, complement

_NO_DISTRIBUTION = "that row's probabilities must be 0 or more and add up to 1, not {total:g}"


def build(
    columns: Columns,
    interpretation: Interpretation,
    *,
    cohorts: Collection[str] = (),
    keep: Collection[str] = (),
    max_weight: float | None = None,
) -> Scored:
    """Validate a table, or one batch of it."""
    table, layout, question = columns.table, interpretation.layout, interpretation.question
    notes = list(interpretation.notes)
    score, clipped = _score(columns, interpretation)
    if layout.probability_of_no:
        _check_against_no(columns, interpretation, score, layout.probability_of_no)
    if clipped:
        notes.append(clipped_note(clipped))
    types = None
    if question.is_mixed and layout.compare_as:
        types = read_types(table, layout.compare_as, interpretation.options)
    answers = code_answers(columns, interpretation, types)
    if misfits := answers.misfits:
        misfits.codes[np.isnan(score)] = -1
    score, predicted = _predicted(columns, interpretation, score, answers)
    if question.within:
        score, vectors = _score_within(columns, interpretation, score, predicted.codes)
        predicted.codes[np.isnan(score)] = -1
    else:
        vectors = _probabilities(columns, interpretation, ~np.isnan(score), notes)
    summed = are_sums(table, layout, question, score, has_vectors=vectors is not None)
    expected, pending, ambiguous = _truth(columns, answers, notes)
    weights, inclusion = read_weights(table, layout, (expected >= 0) | pending | ambiguous)
    if misfits and (unfit := misfits.codes >= 0).any():
        notes.append(
            f"Answers that do not fit the field type {question.field_type!r} or its members count "
            f"as refusals, as in row {table.rows[unfit.argmax()]}."
        )
    known = question.labels != UNSTATED
    names = answers.names if known else UNSTATED
    if interpretation.graded:
        correct = np.where((expected >= 0) & (predicted.codes >= 0), expected, np.nan)
        if isinstance(names, cells.Texts):
            names = cells.Texts(names.cells.extend_constant(UNSTATED[1], 1))
        elif known:
            raise InputError(
                f"{table.name} says only whether the model was right, and a question with a list "
                "of labels needs the true answers. Give those, and leave out score_is_confidence."
            )
        expected = np.choose(expected + 1, [-1, len(names) - 1, predicted.codes]).astype(np.int32)
    else:
        correct = agree(question, Coded(predicted.codes, names), Coded(expected, names), types)
    positions = np.arange(len(table) if layout.id or keep else 0, dtype=np.int32)
    return Scored(
        question=question,
        score=score,
        predicted=Coded(predicted.codes, names),
        probabilities=vectors,
        summed=summed,
        cohorts={name: table.coded(table.require(name)) for name in cohorts},
        amount=table.numbers(layout.amount) if layout.amount else None,
        time=table.times(layout.time) if layout.time else None,
        expected=Coded(expected, names),
        correct=correct,
        misfits=misfits,
        types=types,
        pending=pending if pending.any() or layout.sampled else None,
        ambiguous=ambiguous if ambiguous.any() else None,
        weights=weights,
        max_weight=max_weight,
        inclusion=inclusion,
        second=None if answers.second is None else Coded(np.maximum(answers.second, -1), names),
        answers_known=known,
        graded=interpretation.graded,
        mixed_by=interpretation.mixed_by,
        source=table.name,
        rows=table.rows,
        ids=Coded(positions, cells.Texts(table.frame[layout.id])) if layout.id else None,
        kept={
            name: Coded(positions, cells.Texts(table.frame[table.require(name)])) for name in keep
        },
        model=interpretation.models[0] if len(interpretation.models) == 1 else "",
        models=interpretation.models,
        clipped=clipped,
        notes=tuple(notes),
    )


def clipped_note(clipped: int) -> str:
    return f"{clipped:,} of the scores lay just outside 0 to 1, and were clipped as rounding."


def _as_fractions(written: Floats, marked: Bools | None, interpretation: Interpretation) -> Floats:
    """Scale a column of per cent. Cells `marked` with a per cent sign are fractions already."""
    if not interpretation.per_cent:
        return written
    scaled = cells.from_per_cent(written)
    return scaled if marked is None else np.where(marked, written, scaled)


def _check_against_no(
    columns: Columns, interpretation: Interpretation, yes: Floats, column_of_no: str
) -> None:
    """Raise if a row has probabilities of both yes and no, and they do not add up to 1."""
    no = _as_fractions(*columns.table.marked_numbers(column_of_no, small=True), interpretation)
    totals = yes + no
    wrong = ~np.isnan(totals) & ~(adds_up(totals, 2) & (no >= -ROUNDING))
    if wrong.any():
        at = int(wrong.argmax())
        columns.table.fail(at, column_of_no, _NO_DISTRIBUTION.format(total=totals[at]))


def _score(columns: Columns, interpretation: Interpretation) -> tuple[Floats, int]:
    """Give scores from 0 to 1, and how many had to be clipped."""
    score = _as_fractions(*columns.written_score, interpretation)
    outside = np.flatnonzero((score < 0) | (score > 1))
    if not len(outside):
        return score, 0
    for at in outside[(score[outside] < -ROUNDING) | (score[outside] > 1 + ROUNDING)][:1]:
        problem = "a score must be from 0 to 1. Correct it, or empty it to count as a refusal."
        if interpretation.per_cent:
            problem = problem.replace("to 1.", "to 100 per cent.")
        elif 1 < score[at] <= 100:
            problem += " If the whole column is per cent, pass --scale percent."
        columns.table.fail(at, columns.score_column(at), problem)
    return score.clip(0, 1), len(outside)


def _predicted(
    columns: Columns, interpretation: Interpretation, score: Floats, answers: Answers
) -> tuple[Floats, Coded]:
    """Give scores and answers in which a refusal lacks both."""
    codes, yes_no = answers.predicted, interpretation.question.score_is_probability
    if codes is None:
        codes = (score >= 0.5).astype(np.int32) if yes_no else np.zeros(len(score), np.int32)
    else:
        columns.check_answers_have_columns(codes, interpretation.question)
        if (empty := codes < 0).any():
            score = np.where(empty, np.nan, score)
        if yes_no:
            problem = "the confidence in one of two answers is at least one half"
            columns.table.refuse(score < 0.5, columns.score_column(0), problem)
            # At exactly one half, a no must stay a no.
            score = np.where(codes == 1, score, np.minimum(complement(score), np.nextafter(0.5, 0)))
    codes[np.isnan(score)] = -1
    return score, Coded(codes, answers.names)


def _score_within(
    columns: Columns, interpretation: Interpretation, score: Floats, answer: Ints
) -> tuple[Floats, NDArray[np.floating[Any]] | None]:
    """Give the scores, and the probabilities from which they were added up, if any row has them.

    A row without them is then a refusal, since one threshold cannot serve both kinds of score.
    """
    question, layout = interpretation.question, interpretation.layout
    if columns.lists is not None:
        raise InputError(
            f"In {columns.table.name}, the lists in {layout.score!r} do not name their labels, so "
            "those near an answer cannot be added up. Give a p_<label> column for each label."
        )
    places = [question.find_label(label) for label in layout.vector]
    if not (listed := [at for at, place in enumerate(places) if place is not None]):
        return score, None
    vector: NDArray[np.floating[Any]] = np.zeros((len(score), len(question.labels)))
    vector[:, [place for place in places if place is not None]] = columns.vector[:, listed]
    vector, totals = _shares_and_totals(vector, interpretation)
    answered = (answer >= 0) & (answer < len(question.labels))
    whole = adds_up(totals, len(question.labels))
    # Beside a stated confidence, a row may list only its likeliest labels.
    wrong = (~whole & (totals > (1 if layout.score else 0))) | (vector.min(1) < -ROUNDING)
    for at in np.flatnonzero(answered & wrong)[:1]:
        columns.table.fail(at, columns.score_column(at), _NO_DISTRIBUTION.format(total=totals[at]))
    if layout.score and not whole.any():
        return score, None
    near = np.where(whole, question.chance_right(vector, answer), np.nan)
    return np.where(answered, near, score), vector.clip(0, 1, out=vector)


def _shares_and_totals(
    vector: NDArray[np.floating[Any]], interpretation: Interpretation
) -> tuple[NDArray[np.floating[Any]], Floats]:
    """Give the labels' probabilities as fractions, and each row's sum.

    Beside a column of scores they have a scale of their own, which their sums show.
    """
    totals = vector.sum(axis=1, dtype=np.float64)
    may_be_per_cent = interpretation.per_cent or interpretation.layout.score
    if may_be_per_cent and np.fmax.reduce(totals, initial=0) > 50:
        return vector / 100, totals / 100
    return vector, totals


def _truth(columns: Columns, answers: Answers, notes: list[str]) -> tuple[Ints, Bools, Bools]:
    """Give the settled truths, and the rows that are pending and ambiguous."""
    table = columns.table
    codes = np.full(len(table), -1, np.int32) if answers.expected is None else answers.expected
    if unlabelled := np.count_nonzero(codes == SAYS_MISSING):
        word = table.text(columns.layout.truth or "")[int((codes == SAYS_MISSING).argmax())]
        notes.append(f"Truths such as {word!r} were read as missing ({unlabelled:,} in all).")
    pending, ambiguous, sampled = read_states(table, columns.layout)
    ambiguous = ambiguous | (codes == IS_AMBIGUOUS)
    pending = pending | (codes == IS_PENDING)
    if sampled is not None:
        if undrawn := np.count_nonzero((codes >= 0) & ~sampled):
            notes.append(
                f"Labels on rows that were not sampled were left out ({undrawn:,} in all): they "
                "need not be typical."
            )
        ambiguous &= sampled
        pending = (pending | (codes < 0)) & sampled
        codes[~sampled] = -1
    codes[(codes < 0) | pending | ambiguous] = -1
    return codes, pending & ~ambiguous, ambiguous


def _probabilities(
    columns: Columns, interpretation: Interpretation, answered: Bools, notes: list[str]
) -> NDArray[np.floating[Any]] | None:
    """Give a choice's vectors in the order of its labels, if there is a column for each."""
    question, layout = interpretation.question, interpretation.layout
    found = {question.find_label(label): at for at, label in enumerate(layout.vector)}
    if (
        not question.has_probability_vector
        or len(found) < 2
        or found.keys() != set(range(len(question.labels)))
    ):
        return None
    order = [found[position] for position in range(len(question.labels))]
    vector = columns.vector if order == sorted(order) else columns.vector[:, order]
    vector, totals = _shares_and_totals(vector, interpretation)
    wrong = answered & ~(adds_up(totals, len(order)) & (vector.min(axis=1) >= -ROUNDING))
    if wrong.any():
        at = int(wrong.argmax())
        if layout.score is None:
            problem = _NO_DISTRIBUTION.format(total=totals[at])
            columns.table.fail(at, columns.score_column(at), problem)
        notes.append(
            f"The labels' probabilities were not used: in row {columns.table.rows[at]} they are "
            "incomplete or do not add up to 1."
        )
        return None
    return vector.clip(0, 1, out=vector)
