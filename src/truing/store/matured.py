"""Which automated items have matured, and the totals of those that were decided beside them.

Automated items mature by answer and by whole days. The daily summaries do not cross a cohort with
the answer, so on a day when only some answers have matured, the others are read from the decisions.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from truing.store.facets import BAND_EDGES, cohort_sets, texts
from truing.store.sql import unindexed_text
from truing.store.times import DAY
from truing.store.transaction import Transaction
from truing.store.truths import read_declarations

_BANDS = " ".join(f"WHEN d.calibrated >= {edge} THEN '{edge}'" for edge in BAND_EDGES[::-1])
_VALUES = {"predicted": "d.predicted", "band": f"CASE {_BANDS} END"}
_ANSWERS = """question = :question AND facet = 'answer' AND route = 'automate'
    AND day BETWEEN :first AND :last"""


class Unmatured(NamedTuple):
    """Automated decisions that share a facet's value, and the state of their audits."""

    value: str | None
    counted: int | None
    """As the audits' column has it, or None if they have no audit."""
    cluster: int | None
    is_old: bool
    """They are a week old, so that an opened audit is overdue."""
    items: int
    overturned: int
    calibrated: float
    min_inclusion: float
    weight: float
    weight_squared: float
    weighted_calibrated: float


def matured_to(tx: Transaction, question: str, first: int, last: int) -> dict[str, int]:
    """Give for each answer the last of some days up to which its automated items have matured."""
    found: dict[str, int] = {}
    for answer, declared in read_declarations(tx, question).items():
        days = tx.execute(
            f"""SELECT m.day, d.time, d.id FROM (SELECT day, max(last_id) AS id FROM daily
                WHERE {_ANSWERS} AND value = :answer GROUP BY day) m
            JOIN decisions d ON d.id = m.id ORDER BY m.day""",
            {"question": question, "answer": answer, "first": first, "last": last},
        ).fetchall()
        for day, *latest in days:
            if not declared.reaches(*latest):
                break
            found[answer] = day
    return found


def not_matured(matured: Mapping[str, int], answer: str, day: str) -> tuple[str, dict[str, Any]]:
    """Write the condition, with its parameters, that an `answer` of some `day` has not matured."""
    parts = (f"({answer} = :answer{n} AND {day} <= {to})" for n, to in enumerate(matured.values()))
    return f"NOT ({' OR '.join(parts)})", {f"answer{n}": each for n, each in enumerate(matured)}


def read_unmatured(
    tx: Transaction, facet: str, matured: Mapping[str, int], parameters: Mapping[str, Any]
) -> list[Unmatured]:
    """Total by a facet the automated items that have not matured, on the days when others have.

    `parameters` hold the question, the `first` day, `today` and any `forecaster`.
    """
    in_summary, answers = not_matured(matured, "value", "day")
    of_decision, _ = not_matured(matured, "d.answer", "m.day")
    own = "forecaster_id = :forecaster" if "forecaster" in parameters else "TRUE"
    rows = tx.select(
        Unmatured,
        f"""SELECT {_VALUES.get(facet, "d.cohorts")}, a.counted,
            CASE WHEN a.counted IS NOT NULL THEN d.cluster END, m.day <= :today - 7,
            count(*), count(o.decision_id), coalesce(sum(d.calibrated), 0), min(d.inclusion),
            sum(1 / nullif(d.inclusion, 0)), sum(1 / nullif(d.inclusion * d.inclusion, 0)),
            coalesce(sum(d.calibrated / nullif(d.inclusion, 0)), 0)
        FROM (SELECT day, min(first_id) AS low, max(last_id) AS high FROM daily
            WHERE {_ANSWERS} AND {in_summary} AND {own} GROUP BY day) m
        CROSS JOIN decisions d
        LEFT JOIN audits a ON a.decision_id = d.id
        LEFT JOIN overturns o ON o.decision_id = d.id
        WHERE d.id BETWEEN m.low AND m.high AND {of_decision} AND d.route = 'automate'
            AND {unindexed_text("d.question")} = :question AND {own}
            AND d.time - CAST(m.day AS BIGINT) * {DAY} BETWEEN 0 AND {DAY - 1}
        GROUP BY 1, 2, 3, 4""",
        {**parameters, **answers, "last": max(matured.values())},
    )
    if facet not in _VALUES:
        cohort, stored = facet.removeprefix("cohort:"), texts([row.value for row in rows])
        values = [each.get(cohort) for each in cohort_sets(stored)]
        rows = [row._replace(value=values[at]) for row, at in zip(rows, stored.codes, strict=True)]
    return [row for row in rows if row.value is not None]
