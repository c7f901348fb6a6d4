"""The SQL that reads items other than audits, for a ranker to learn from or to score."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from truing.loop.audit_queries import OWN_OCCURRED
from truing.loop.certify.answer_queries import ABOVE, FIRST_ID, FROM_OUTSIDE, AnswersAbove
from truing.store.audit_state import AuditState
from truing.store.transaction import Transaction

Columns = dict[str, Sequence[Any]]
"""What `Audits` is made of. Each item counts as settled, and has the weight of any other."""

_OWN = "id time audited cluster cohorts amount predicted score probabilities"
_ITEM = {
    **{name: f"d.{name}" for name in _OWN.split()},
    "state": f"'{AuditState.SETTLED}'",
    "inclusion": "1",
    "base_rate": "1",
    "occurred": OWN_OCCURRED,
}
_SELECT = f"SELECT {', '.join(_ITEM.values())}"
_LATEST_LABEL = "(SELECT value FROM labels WHERE decision_id = d.id {} ORDER BY id DESC LIMIT 1)"
_PRIME = 65_521


def _columns(rows: Iterable[Sequence[Any]]) -> Columns:
    once = [*{row[0]: row for row in rows}.values()]
    return {name: [row[at] for row in once] for at, name in enumerate([*_ITEM, "label"])}


class Training(NamedTuple):
    """A forecaster's items from `since` on, or at the time `undated`; if drawn, then `before`."""

    forecaster: int
    since: int
    undated: int
    before: int
    most: int
    """Of the audits, and again of the other labels."""


def training_columns(tx: Transaction, wanted: Training) -> Columns:
    """Return the latest labelled items, but for those known only by an appeal or its like."""
    # CROSS JOIN has SQLite start from the latest labels.
    statement = f"""{_SELECT}, {_LATEST_LABEL.format("")} FROM labels l CROSS JOIN decisions d
        WHERE d.id = l.decision_id AND d.forecaster_id = :forecaster AND d.score IS NOT NULL
            AND (l.random OR l.source <> 'outcome') AND {OWN_OCCURRED} >= 0
            AND ({OWN_OCCURRED} >= :since OR {OWN_OCCURRED} = :undated) AND {{}}
        ORDER BY l.id DESC LIMIT :most"""
    return _columns(
        row
        for which in ("NOT d.audited", f"d.audited AND {OWN_OCCURRED} < :before")
        for row in tx.execute(statement.format(which), wanted._asdict()).fetchall()
    )


def contradicted_columns(tx: Transaction, answers: AnswersAbove) -> Columns:
    """Return those of some answers whose latest label from outside is spelt otherwise."""
    label = _LATEST_LABEL.format(f"AND {FROM_OUTSIDE}")
    statement = f"""{_SELECT}, {label} FROM decisions d
        WHERE d.id IN (SELECT decision_id FROM labels
                WHERE decision_id >= {FIRST_ID} AND {FROM_OUTSIDE})
            AND {label} <> d.predicted AND {ABOVE}"""
    return _columns(tx.execute(statement, answers._asdict()).fetchall())


def sampled_columns(tx: Transaction, answers: AnswersAbove, share: float) -> Columns:
    """Return about a share of some answers, spread evenly by a scramble of their ids."""
    statement = f"""{_SELECT}, NULL FROM decisions d
        WHERE d.id >= {FIRST_ID} AND {ABOVE} AND d.id * 40503 % {_PRIME} < :kept"""
    return _columns(tx.execute(statement, answers._asdict() | {"kept": share * _PRIME}).fetchall())


def last_expired(tx: Transaction) -> int:
    """Return the id up to which retention has erased the decisions' values and signals."""
    return int(tx.value("SELECT values_expired FROM ledger"))


class GivenSignals(NamedTuple):
    """One item's answer and signals, and the stored value that tells its scope."""

    scope: str | None
    predicted: str | None
    body: str | None


def latest_signals(
    tx: Transaction, forecaster_id: int, after: int, column: str | None, most: int
) -> list[GivenSignals]:
    """Return the signals of a forecaster's traffic that were recorded after an id."""
    return tx.select(
        GivenSignals,
        f"""SELECT {f"d.{column}" if column else "NULL"}, d.predicted, s.body
        FROM signals s CROSS JOIN decisions d
        WHERE s.id > ? AND s.forecaster_id = ? AND d.id = s.decision_id
            AND d.forecaster_id = s.forecaster_id AND d.route <> 'imported'
        ORDER BY s.id DESC LIMIT ?""",
        (after, forecaster_id, most),
    )
