"""The SQL by which the loop reads audits, and the matured items that count as audits."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from truing.loop.audit_arrays import BARRED, UNDATED
from truing.loop.queries import id_span
from truing.store.audit_state import AuditState
from truing.store.origins import OCCURRED
from truing.store.tasks import HELD_BY_BATCH, RANK_WITHIN_DAY
from truing.store.times import DAY
from truing.store.transaction import Transaction


def share_of_audits_wrong(tx: Transaction, question: str) -> float:
    """Give the share of the latest settled audits that differ from the model or the policy."""
    statement = """SELECT correct AND NOT wrong FROM audits WHERE question = ?
        ORDER BY decision_id DESC LIMIT 2000"""
    agreed = [each for each in tx.column(statement, (question,)) if each is not None]
    return 1 - sum(agreed) / len(agreed) if agreed else 0.0


Detail = Literal["errors", "scopes", "all", "origins"]
"""How much is read of each audit: enough to count errors, to tell its scope too, all that it says,
or also where its label came from."""

# A forecaster may have learnt from the items that it scored afterwards. Unless its training has a
# declared end, that is any item from before its first such score.
_TRAINED_UNTIL = "(SELECT max(trained_until) FROM trainings WHERE forecaster_id = :forecaster)"
_LEARNT_UNTIL = {
    "d": _TRAINED_UNTIL,
    "s": f"""coalesce({_TRAINED_UNTIL},
        (SELECT time FROM scores WHERE forecaster_id = :forecaster ORDER BY id LIMIT 1))""",
}
# An import of format 1 has no record, so it is barred like one that was cut short.
_OCCURRED = f"""CASE
    WHEN d.route = 'imported' AND coalesce(d.import_id, 0) NOT IN (SELECT id FROM finished_imports)
        OR coalesce({OCCURRED}, {UNDATED}) <= {{learnt_until}} THEN {BARRED}
    ELSE coalesce({OCCURRED}, {UNDATED}) END"""
OWN_OCCURRED = _OCCURRED.format(learnt_until=_TRAINED_UNTIL)
"""When the item of a forecaster's own decision ``d`` occurred, or `UNDATED`, or `BARRED`."""

# {scorer} is the table that holds the forecaster's answer: d for its own decisions, or s for its
# scores of items that another forecaster decided.
_ERROR_COLUMNS = {
    "id": "a.decision_id",
    "time": "a.time",
    "state": "a.state",
    "inclusion": "d.inclusion",
    "base_rate": "d.base_rate",
    "automated": "d.route = 'automate' AND d.forecaster_id = :forecaster",
    "wrong": "a.wrong",
    "occurred": _OCCURRED,
    "cluster": "d.cluster",
}
_SCOPE_COLUMNS = {"cohorts": "d.cohorts", "predicted": "{scorer}.predicted"}
# No threshold can automate an item that the application sends to a person, so it is read as a
# refusal is: among the traffic, and never among the labels that support a threshold.
_UNLESS_DIVERTED = "CASE WHEN d.diverted IS NULL THEN {} END"
_OTHER_COLUMNS = {
    "score": _UNLESS_DIVERTED.format("{scorer}.score"),
    "probabilities": _UNLESS_DIVERTED.format("{scorer}.probabilities"),
    "label": "a.label",
    "amount": "d.amount",
    "answer": "d.answer",
    "calibrated": _UNLESS_DIVERTED.format(
        "CASE WHEN d.forecaster_id = :forecaster THEN d.calibrated END"
    ),
}
_ORIGIN_COLUMNS = {
    # Another tool may return the easy audits first, so one that is out must not pass for unseen.
    "state": f"""CASE WHEN a.state = '{AuditState.UNOPENED}' AND (SELECT 1 FROM claims c
            WHERE c.item = d.item AND CASE WHEN c.question = d.question AND {HELD_BY_BATCH}
                THEN TRUE ELSE FALSE END LIMIT 1) IS NOT NULL
        THEN '{AuditState.OPENED}' ELSE a.state END""",
    "imported": "d.route = 'imported'",
    "door": """CASE WHEN l.source = 'outcome' THEN 'outcome'
        WHEN d.route = 'imported' OR l.source = 'import' THEN 'import'
        WHEN l.source = 'review' THEN 'review' ELSE 'queue' END""",
    "actor": "l.actor",
    "label_import": "coalesce(l.import_id, d.import_id)",
    "own_error": "d.forecaster_id = :forecaster AND NOT a.correct",
}
_AUDIT_COLUMNS: dict[Detail, dict[str, str]] = {
    "errors": _ERROR_COLUMNS,
    "scopes": _ERROR_COLUMNS | _SCOPE_COLUMNS,
    "all": _ERROR_COLUMNS | _SCOPE_COLUMNS | _OTHER_COLUMNS,
    "origins": _ERROR_COLUMNS | _SCOPE_COLUMNS | _OTHER_COLUMNS | _ORIGIN_COLUMNS,
}


@cache
def _select_audits(detail: Detail, scorer: Literal["d", "s"]) -> str:
    columns = ", ".join(_AUDIT_COLUMNS[detail].values())
    columns = columns.format(scorer=scorer, learnt_until=_LEARNT_UNTIL[scorer])
    labels = "LEFT JOIN labels l ON l.id = a.label_id" if detail == "origins" else ""
    scores = "JOIN scores s ON s.decision_id = a.decision_id" if scorer == "s" else ""
    return f"""SELECT {columns} FROM audits a JOIN decisions d ON d.id = a.decision_id {scores}
        {labels} WHERE a.question = :question AND a.time >= :since AND a.time < :until
            AND {scorer}.forecaster_id = :forecaster"""


def audit_columns(
    tx: Transaction,
    question: str,
    forecaster_id: int,
    since: int,
    until: int,
    *,
    rescored: bool,
    detail: Detail,
) -> dict[str, Sequence[Any]]:
    """Return the audits of a forecaster's decisions, as columns by name.

    With `rescored`, the audits of other forecasters' decisions that it scored are added.
    """
    wanted = {"question": question, "forecaster": forecaster_id, "since": since, "until": until}
    rows = tx.execute(_select_audits(detail, "d"), wanted).fetchall()
    if rescored:
        rows += tx.execute(_select_audits(detail, "s"), wanted).fetchall()
    return _as_columns(_AUDIT_COLUMNS[detail], rows)


def _as_columns(names: Collection[str], rows: Sequence[Any]) -> dict[str, Sequence[Any]]:
    if not rows:
        return dict.fromkeys(names, ())
    return dict(zip(names, zip(*rows, strict=True), strict=True))


_MATURED_COLUMNS = {
    name: column.format(scorer="d", learnt_until=_TRAINED_UNTIL)
    for name, column in _AUDIT_COLUMNS["origins"].items()
    if not re.search(r"\b[al]\.", column)  # those that need no audit and no label
} | {name: f"d.{name}" for name in ("id", "time", "route", "audited")}


def matured_columns(
    tx: Transaction,
    question: str,
    forecaster_id: int,
    since: int,
    until: int,
    share: float,
    last_decision: int,
) -> dict[str, Sequence[Any]]:
    """Return a `share` of a forecaster's decisions up to an id, as columns by name."""
    ids = id_span(tx, question, forecaster_id, since // DAY, until // DAY)
    rows = tx.execute(
        f"""SELECT {", ".join(_MATURED_COLUMNS.values())} FROM decisions d
        WHERE id BETWEEN :first AND :last AND {RANK_WITHIN_DAY} < :ranks AND route <> 'imported'
            AND forecaster_id = :forecaster AND time BETWEEN :since AND :until""",
        {
            "first": ids.first,
            "last": min(ids.last, last_decision),
            "ranks": round(share * 2**32),
            "forecaster": forecaster_id,
            "since": since,
            "until": until,
        },
    ).fetchall()
    return _as_columns(_MATURED_COLUMNS, rows)


def first_audit_after(tx: Transaction, question: str, time: int) -> int | None:
    """Return when the first audit after `time` was drawn."""
    found: int | None = tx.value(
        "SELECT min(time) FROM audits WHERE question = ? AND time > ?", (question, time)
    )
    return found


def settled_by_outcome_since(tx: Transaction, question: str, drawn: int, since: int) -> bool:
    """Say whether a random outcome has lately settled an audit that was drawn at some time."""
    statement = """SELECT 1 FROM audits a JOIN labels l ON l.id = a.label_id
        WHERE a.question = ? AND a.time = ? AND l.source = 'outcome' AND l.random AND l.time > ?
        LIMIT 1"""
    return bool(tx.value(statement, (question, drawn, since)))


def start_of_latest_settled(tx: Transaction, question: str, since: int, count: int) -> int | None:
    """Return when the latest `count` settled audits begin, or None if fewer were drawn `since`."""
    found: int | None = tx.value(
        f"""SELECT time FROM audits WHERE question = ? AND time >= ?
            AND state = '{AuditState.SETTLED}'
        ORDER BY time DESC LIMIT 1 OFFSET ?""",
        (question, since, count - 1),
    )
    return found


class ErrorCount(NamedTuple):
    """Some settled audits, and how many of them the deciding model got wrong."""

    audits: int
    errors: int


def errors_by_rescoring(
    tx: Transaction, question: str, forecaster_id: int, first: int, last: int
) -> list[ErrorCount]:
    """Count other forecasters' audits: first those that this one has not scored, then the rest.

    A group with no audits is left out.
    """
    return tx.select(
        ErrorCount,
        """SELECT count(*), sum(CASE WHEN a.correct THEN 0 ELSE 1 END)
        FROM audits a JOIN decisions d ON d.id = a.decision_id
        LEFT JOIN scores s ON s.decision_id = d.id AND s.forecaster_id = :forecaster
        WHERE a.question = :question AND a.time BETWEEN :first AND :last
            AND a.correct IS NOT NULL AND d.forecaster_id <> :forecaster
        GROUP BY s.id IS NOT NULL ORDER BY s.id IS NOT NULL""",
        {"forecaster": forecaster_id, "question": question, "first": first, "last": last},
    )
