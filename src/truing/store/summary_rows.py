"""Writing to the daily summaries, in a few statements however many groups there are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from truing.store import histograms
from truing.store.transaction import Transaction

Row = tuple[Any, ...]

_KEY = ("question", "facet", "day", "value", "forecaster_id", "route")
_ROWS_IN_A_STATEMENT = 50
_SMALL_FACET = 1000


class Upsert:
    """Adds to the `summed` columns of a table's rows, and sets `others`. New rows are inserted."""

    def __init__(self, table: str, key: Sequence[str], summed: str, **others: str) -> None:
        sums = summed.split()
        names = [*key, *sums, *others]
        changes = {name: f"{table}.{name} + excluded.{name}" for name in sums} | others
        row = f"({', '.join('?' * len(names))})"
        self._one, self._several = (
            f"INSERT INTO {table} ({', '.join(names)}) VALUES {', '.join([row] * count)} "
            f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET "
            + ", ".join(f"{name} = {change}" for name, change in changes.items())
            for count in (1, _ROWS_IN_A_STATEMENT)
        )

    def run(self, tx: Transaction, rows: Sequence[Row]) -> None:
        """Apply rows, no two of which have the same key."""
        size = _ROWS_IN_A_STATEMENT
        if whole := len(rows) - len(rows) % size:
            parts = ([*chain.from_iterable(rows[at : at + size])] for at in range(0, whole, size))
            tx.many(self._several, parts)
        if rest := rows[whole:]:
            tx.many(self._one, rest)


_DAILY = Upsert(
    "daily",
    _KEY,
    "decisions refusals certified score calibrated",
    min_inclusion="""CASE WHEN excluded.min_inclusion < daily.min_inclusion
        THEN excluded.min_inclusion ELSE daily.min_inclusion END""",
    first_id="daily.first_id",
    last_id="excluded.last_id",
)
_SCORES = Upsert("daily_scores", _KEY[:-1], "", histogram="excluded.histogram")
_AUDITS = Upsert(
    "daily_audits",
    (*_KEY, "result"),
    "audits weight weight_squared outcomes outcome outcome_squared calibrated",
)
_CLUSTERS = Upsert(
    "daily_clusters", (*_KEY[:-1], "cluster", "result"), "audits weight weight_squared"
)
_OVERTURNED = f"""UPDATE daily SET overturned = overturned + ?
    WHERE {" AND ".join(f"{name} = ?" for name in _KEY)}"""
_READ_SCORES = f"""SELECT {", ".join(_KEY[:-1])}, histogram FROM daily_scores
    WHERE question IN [?] AND facet IN [?] AND day IN [?] AND value IN [?]"""


class Additions:
    """What one step adds to the summaries, gathered over all its questions and facets."""

    def __init__(self) -> None:
        self._decisions: dict[Row, Row] = {}
        self._clusters: dict[Row, tuple[int, float, float]] = {}
        self.scores: dict[Row, bytes] = defaultdict(bytes)
        """Histograms in their stored form, by key."""
        self.audits: list[Row] = []
        self.overturned: list[Row] = []
        """Each is a key, and then the change."""

    def add_decisions(self, keys: Iterable[Row], totals: Iterable[Row]) -> None:
        """Add the totals of some decisions, which come after any that were added before."""
        for key, new in zip(keys, totals, strict=True):
            if (old := self._decisions.setdefault(key, new)) is not new:
                sums = (a + b for a, b in zip(old[:-3], new[:-3], strict=True))
                self._decisions[key] = (*sums, min(old[-3], new[-3]), old[-2], new[-1])

    def add_to_cluster(self, key: Row, sign: int, weight: float) -> None:
        """Add an audit to a cluster's count, or with a `sign` of -1 take it away."""
        audits, total, squares = self._clusters.get(key, (0, 0.0, 0.0))
        self._clusters[key] = audits + sign, total + sign * weight, squares + sign * weight * weight

    def write(self, tx: Transaction) -> None:
        """Make the changes."""
        _DAILY.run(tx, [key + totals for key, totals in self._decisions.items()])
        _SCORES.run(tx, self._joined_scores(tx))
        _AUDITS.run(tx, self.audits)
        _CLUSTERS.run(tx, [key + totals for key, totals in self._clusters.items()])
        if self.overturned:
            tx.many(_OVERTURNED, [(row[-1], *row[:-1]) for row in self.overturned])

    def _joined_scores(self, tx: Transaction) -> list[Row]:
        by_facet = defaultdict(list)
        for key in self.scores:
            by_facet[key[1]].append(key)
        # A query tries each of its values under each of its facets, so large facets go apart.
        small = [key for keys in by_facet.values() if len(keys) <= _SMALL_FACET for key in keys]
        large = [keys for keys in by_facet.values() if len(keys) > _SMALL_FACET]
        earlier: dict[Row, bytes] = {}
        for keys in filter(None, [small, *large]):
            wanted = [tx.list({key[at] for key in keys}) for at in range(4)]
            earlier |= {row[:-1]: row[-1] for row in tx.execute(_READ_SCORES, wanted).fetchall()}
        return [
            (*key, histograms.joined(earlier.get(key, b""), added))
            for key, added in self.scores.items()
        ]
