"""The SQL for the answers that a threshold would automate, whether or not they were drawn."""

from __future__ import annotations

from typing import Literal, NamedTuple

from truing.store.transaction import Transaction

ScopeColumn = Literal["cohorts", "predicted"] | None


class AnswersAbove(NamedTuple):
    """A forecaster's traffic from `first_day` on, with scores from `high` up or from `low` down."""

    question: str
    forecaster: int
    first_day: int
    last: int
    """Answers after this time are marked as later."""
    high: float
    low: float
    any_route: bool


FIRST_ID = """(SELECT min(first_id) FROM daily WHERE question = :question AND facet = 'all'
    AND day >= :first_day AND forecaster_id = :forecaster)"""
ABOVE = """d.forecaster_id = :forecaster AND (d.score >= :high OR d.score <= :low)
    AND d.route <> 'imported' AND d.diverted IS NULL AND (:any_route OR d.route = 'automate')"""
FROM_OUTSIDE = "source IN ('outcome', 'import')"


class ContradictedAnswer(NamedTuple):
    """An answer whose latest label from outside the queue is spelt otherwise, if nothing more."""

    scope: str | None
    later: bool
    predicted: str
    label: str


def contradicted_answers(
    tx: Transaction, answers: AnswersAbove, column: ScopeColumn
) -> list[ContradictedAnswer]:
    """Return those of some answers that an outcome or an import differs from."""
    return tx.select(
        ContradictedAnswer,
        f"""SELECT {column or "NULL"}, d.time > :last, d.predicted, l.value
        FROM labels l JOIN decisions d ON d.id = l.decision_id
        WHERE l.id IN (SELECT max(id) FROM labels
                WHERE decision_id >= {FIRST_ID} AND {FROM_OUTSIDE} GROUP BY decision_id)
            AND l.value <> d.predicted AND {ABOVE}""",
        answers._asdict(),
    )


class AnswerCount(NamedTuple):
    """How many answers have one value of a column."""

    scope: str | None
    later: bool
    answers: int


def count_answers(tx: Transaction, answers: AnswersAbove, column: ScopeColumn) -> list[AnswerCount]:
    """Count some answers by a column."""
    return tx.select(
        AnswerCount,
        f"""SELECT {column or "CAST(NULL AS TEXT)"}, d.time > :last, count(*) FROM decisions d
        WHERE d.id >= {FIRST_ID} AND {ABOVE} GROUP BY 1, 2""",
        answers._asdict(),
    )


def has_outside_labels(tx: Transaction, after: int) -> bool:
    """Say whether an outcome or an imported label has been recorded since a label's id."""
    statement = f"SELECT 1 FROM labels WHERE id > ? AND {FROM_OUTSIDE} LIMIT 1"
    return bool(tx.value(statement, (after,)))
