"""The one place where a row of the decisions table is made: for an item, a table or an import.

As in a rule, each value is either one item's or a whole column of them.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from truing.intake.requests import signals_text
from truing.policy.policy import Policy
from truing.policy.question import Question
from truing.policy.scores import Coded, Scores
from truing.policy.values import label_key
from truing.stats.arrays import Floats, Ints
from truing.store.controls.cache import QuestionState
from truing.store.facets import cohort_columns, numbers, texts
from truing.store.rows import DecisionRow
from truing.store.salted_hashes import seal
from truing.store.signals import SignalRow

if TYPE_CHECKING:
    from truing.intake.checked_table import CheckedTable

Insertion = tuple[list[str], list[tuple[Any, ...]]]
"""The names of some columns, and the rows to insert."""


class Verdict(msgspec.Struct):
    """What the policy and the audit draw made of an item. An import has no policy."""

    route: Any
    answer: Any
    inclusion: Any
    base_rate: Any
    audited: Any
    calibrated: Any = None
    policy_version: int | None = None
    threshold: Any = None
    certified: Any = False
    diverted: Any = None
    """True where the application asked for a review, and otherwise None."""
    head_start: Any = None


def decision_row(
    state: QuestionState,
    forecaster_id: int,
    time: int,
    verdict: Verdict,
    *,
    decision_id: Any,
    item: Any,
    cohorts: Any,
    amount: Any,
    cluster: Any,
    predicted: Any,
    score: Any,
    vector: NDArray[np.floating[Any]] | None,
    region: str | None = None,
    refusal: Any = None,
) -> DecisionRow:
    """Make a decision's row. Given columns, it holds columns, which `as_insertion` takes apart."""
    salt, digest = _salt_and_digest(state.question, predicted, verdict.answer)
    # By position, which takes half the time of keywords.
    return DecisionRow(
        decision_id,
        item,
        state.name,
        forecaster_id,
        state.controls_id,
        time,
        verdict.route,
        predicted,
        score,
        verdict.calibrated,
        verdict.answer,
        verdict.policy_version,
        verdict.threshold,
        verdict.certified,
        verdict.inclusion,
        verdict.base_rate,
        verdict.audited,
        cohorts,
        amount,
        None if vector is None else _packed(state.question, vector),
        region,
        refusal,
        salt,
        digest,
        cluster,
        verdict.diverted,
        verdict.head_start,
    )


def table_decisions(
    state: QuestionState,
    forecaster_id: int,
    time: int,
    verdict: Verdict,
    table: CheckedTable,
    rows: Ints,
    decision_ids: Ints,
    **of_import: Any,
) -> Insertion:
    """Make the decisions of some of a table's rows. An import adds its own columns."""
    scored = table.scored
    columns = decision_row(
        state,
        forecaster_id,
        time,
        verdict,
        decision_id=decision_ids,
        item=table.items[rows],
        cohorts=table.cohort_texts[rows] if scored.cohorts else None,
        amount=None if scored.amount is None else scored.amount[rows],
        cluster=None if table.clusters is None else table.clusters[rows],
        predicted=table.predicted[rows],
        score=scored.score[rows],
        vector=None if scored.probabilities is None else scored.probabilities[rows],
        refusal=None if table.refusals is None else table.refusals[rows],
    )
    return as_insertion(columns._asdict() | of_import)


def table_scores(
    forecaster_id: int, time: int, table: CheckedTable, rows: Ints, decision_ids: Ints
) -> Insertion:
    """Make the rows that hold another forecaster's scores for some decisions."""
    question, vectors = table.scored.question, table.scored.probabilities
    salt, digest = _salt_and_digest(question, table.predicted[rows])
    return as_insertion(
        {
            "decision_id": decision_ids,
            "forecaster_id": forecaster_id,
            "time": time,
            "predicted": table.predicted[rows],
            "score": table.scored.score[rows],
            "probabilities": None if vectors is None else _packed(question, vectors[rows]),
            "salt": salt,
            "digest": digest,
        }
    )


def table_signals(
    forecaster_id: int,
    table: CheckedTable,
    rows: Ints,
    decision_ids: Ints,
    ranked: Floats | None = None,
) -> list[SignalRow]:
    """Make the rows that hold the signals of some of a table's rows, and their ranker's scores."""
    if not table.signals and ranked is None:
        return []
    names, columns, found = [*table.signals], [each[rows] for each in table.signals.values()], []
    for decision_id, score, *values in zip(
        decision_ids.tolist(), cells(ranked), *columns, strict=False
    ):
        given = {name: each for name, each in zip(names, values, strict=True) if each is not None}
        if given or score is not None:
            found.append(SignalRow(decision_id, forecaster_id, score, signals_text(given)))
    return found


def as_insertion(columns: Mapping[str, Any]) -> Insertion:
    """Turn columns into rows. Columns that hold nothing are left out, which is quicker."""
    filled = {name: cells(column) for name, column in columns.items() if not _is_empty(column)}
    return [*filled], [*zip(*filled.values(), strict=False)]


def cells(column: Any) -> Any:
    """Return the values of an array, a list or one value for all, with None for NaN."""
    if not isinstance(column, np.ndarray):
        return column if isinstance(column, list) else repeat(column)
    if column.dtype.kind == "f" and (missing := np.isnan(column)).any():
        return np.where(missing, None, column).tolist()  # type: ignore[call-overload]
    return column.tolist()


def _is_empty(column: Any) -> bool:
    if isinstance(column, np.ndarray) and column.dtype.kind == "f":
        return bool(np.isnan(column).all())
    return column is None


def _packed(question: Question, vector: NDArray[np.floating[Any]]) -> Any:
    """Return the stored form of one vector, or of each row of a matrix."""
    if not question.has_probability_vector:
        return None
    doubles = vector.astype("<f8")
    return doubles.tobytes() if doubles.ndim == 1 else [*map(bytes, doubles)]


def unpacked_vectors(question: Question, stored: Iterable[bytes | None]) -> Floats:
    """Turn stored vectors back into a matrix, with NaN in the rows that have none."""
    missing = np.full(len(question.labels), np.nan, "<f8").tobytes()
    joined = b"".join(vector or missing for vector in stored)
    return np.frombuffer(joined, "<f8").reshape(-1, len(question.labels))


def stored_scores(
    question: Question, policy: Policy, rows: Sequence[Any], cohort_texts: Coded
) -> Scores:
    """Rebuild what a policy saw, from some rows of the decisions table."""
    cohorts = cohort_columns(cohort_texts)
    absent = Coded(np.full(len(rows), -1), ())
    vectors = None
    if policy.reads_vectors:
        vectors = unpacked_vectors(question, [row.probabilities for row in rows])
    return Scores(
        question=question,
        score=numbers([row.score for row in rows]),
        predicted=texts([row.predicted for row in rows], question.labels),
        probabilities=vectors,
        cohorts={name: cohorts.get(label_key(name), absent) for name in policy.cohorts},
        amount=numbers([row.amount for row in rows]),
    )


def _salt_and_digest(question: Question, predicted: Any, *answers: Any) -> tuple[Any, Any]:
    """Hash a field's values, so that the record can still be verified once they are erased."""
    if not question.values_are_erasable:
        return None, None
    if not isinstance(predicted, np.ndarray):
        return seal(predicted, *answers)
    salts, digests = zip(*map(seal, predicted, *answers), strict=True)
    return [*salts], [*digests]
