"""The signals that came with a decision or a score, and what a ranker made of them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from truing.policy.policy import Policy
from truing.policy.ranker import Contribution
from truing.policy.scores import Coded
from truing.policy.values import label_key
from truing.stats.arrays import Bools, Floats, Ints
from truing.store.facets import texts
from truing.store.rows import DecisionRow
from truing.store.salted_hashes import seal
from truing.store.steps import steps
from truing.store.transaction import Transaction

_PAGE = 25_000
_NUMBERS = {int, float, type(None)}
"""True and false stay words, since as second opinions they are not the answers 1 and 0."""
_decode = msgspec.json.Decoder(dict[str, Any]).decode


class SignalRow(NamedTuple):
    """A row, before it is sealed. `store.tables.records` explains each column."""

    decision_id: int
    forecaster_id: int
    ranker_score: float | None
    body: str


def sealed(rows: Iterable[SignalRow]) -> list[tuple[Any, ...]]:
    """Give each row with its salt and digest."""
    return [(*row, *seal(row.body)) for row in rows]


def add_signals(tx: Transaction, rows: Sequence[SignalRow]) -> None:
    """Keep some rows."""
    if rows:
        tx.insert("signals", (*SignalRow._fields, "salt", "digest"), sealed(rows))


def decoded(body: str | None) -> dict[str, Any]:
    """Give one item's signals by name."""
    return _decode(body) if body else {}


def signal_columns(bodies: Iterable[str | None], names: Iterable[str]) -> dict[str, Floats | Coded]:
    """Give a column for each of `names` that any of the items has, case and spacing aside."""
    items = [*map(decoded, bodies)]
    spellings, columns = {name for each in items for name in each}, dict[str, Floats | Coded]()
    for name in names:
        values: list[Any] = [None] * len(items)
        own = [each for each in spellings if label_key(each) == label_key(name)]
        for spelt in own:
            values = [each.get(spelt, value) for each, value in zip(items, values, strict=True)]
        if not {*map(type, values)} <= _NUMBERS:
            columns[name] = texts([None if each is None else str(each) for each in values])
        elif own:
            columns[name] = np.array(values, dtype=np.float64)
    return columns


class StoredSignals(NamedTuple):
    """What one forecaster was given for some decisions, in their order."""

    columns: dict[str, Floats | Coded]
    ranker_score: Floats
    """As the ranker in force gave it then, or NaN."""
    erased: Bools
    """Where the signals are gone, or the values that built-in ones are worked out from."""


def read_signals(
    tx: Transaction, forecaster_id: int, ids: Ints, names: Collection[str]
) -> StoredSignals:
    """Read the signals of any number of decisions."""
    found, wanted = {}, ids.tolist()
    for some in steps(wanted, _PAGE):
        rows = tx.execute(
            """SELECT d.id, s.body, s.ranker_score,
                (s.id IS NOT NULL AND s.salt IS NULL) OR (d.digest IS NOT NULL AND d.salt IS NULL)
            FROM decisions d LEFT JOIN signals s ON s.decision_id = d.id AND s.forecaster_id = ?
            WHERE d.id IN [?]""",
            (forecaster_id, tx.list(some)),
        )
        found.update({row[0]: row for row in rows.fetchall()})
    _, bodies, scores, erased = ([found[each][at] for each in wanted] for at in range(4))
    return StoredSignals(
        signal_columns(bodies, names), np.array(scores, np.float64), np.array(erased, bool)
    )


def contributions(policy: Policy, row: DecisionRow, signals: dict[str, Any]) -> list[Contribution]:
    """Say why a policy's ranker scored a recorded decision as it did."""
    if policy.question.score_is_probability:
        return policy.explain(probability=row.score, signals=signals)
    vector = np.frombuffer(row.probabilities, "<f8").tolist() if row.probabilities else None
    return policy.explain(
        predicted=row.predicted, confidence=row.score, probabilities=vector, signals=signals
    )
