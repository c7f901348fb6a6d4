"""Bringing the daily summaries up to date.

They lag behind decisions by up to `INTERVAL`: the decision that completes an interval pays for all
of it, though `store.one_trip` leaves audits and labels for later. Call `catch_up` before reading.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from truing.stats.arrays import Floats, Ints
from truing.store import histograms
from truing.store.audit_state import AWAITING_LABEL, RESOLVED, AuditState, is_in
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.facets import COLUMNS, Facets, Groups, coded
from truing.store.labels import Changes, judge_audits, labels_by_decision
from truing.store.rows import DecisionRef
from truing.store.sql import LATEST_RESOLUTION, columns, unindexed_number
from truing.store.summary_rows import Additions
from truing.store.times import DAY
from truing.store.transaction import Transaction

INTERVAL = 4096
STEP = 4096
"""Labels, and audits, to a transaction."""


class AuditResult(IntEnum):
    """Where an audit is counted. The summaries store the name in lower case, audits the number."""

    UNCOUNTED = -1
    PENDING = 0
    RIGHT = 1
    WRONG = 2
    REFUSED = 3
    AMBIGUOUS = 4
    OPENED = 5
    """Seen and still unresolved. One that is pending has not been seen."""


class CountedAs(NamedTuple):
    """How some audits are counted. Their ``counted`` column holds both parts in one number."""

    result: Ints
    """An `AuditResult` for each audit."""
    outcome: Ints
    """1 where what the score forecasts came true: a yes, or else a right answer."""

    @classmethod
    def unpack(cls, stored: Sequence[int | None]) -> CountedAs:
        """Read the column, which is null for an audit that has not been counted yet."""
        packed = np.array([2 * AuditResult.UNCOUNTED if each is None else each for each in stored])
        return cls(packed // 2, packed % 2)

    def pack(self) -> Ints:
        """Return what the column holds."""
        return 2 * self.result + self.outcome


# An item's other decisions are found by the index of items. That of ids would read nearly all.
_SIBLING_ID, _AUTOMATED_ID = unindexed_number("s.id"), unindexed_number("a.id")
_SIBLING_WAITS = "s.item = a.item AND s.route IN ('suggest', 'manual')"
_ADD_TOUCHED = f"""
INSERT INTO daily_touched (question, day, decisions)
SELECT question, time / {DAY}, count(*) FROM (
    SELECT a.id, a.question, a.time FROM decisions a
    WHERE a.id > :done AND a.id <= :last AND a.route = 'automate'
        AND EXISTS (SELECT 1 FROM decisions s WHERE {_SIBLING_WAITS} AND {_SIBLING_ID} <= :last)
    UNION
    SELECT a.id, a.question, a.time FROM decisions n JOIN decisions a ON a.item = n.item
    WHERE n.id > :done AND n.id <= :last AND n.route IN ('suggest', 'manual')
        AND {_AUTOMATED_ID} <= :done AND a.route = 'automate'
        AND NOT EXISTS (SELECT 1 FROM decisions s WHERE {_SIBLING_WAITS} AND {_SIBLING_ID} <= :done)
) touched WHERE TRUE GROUP BY 1, 2
ON CONFLICT (question, day) DO UPDATE SET decisions = daily_touched.decisions + excluded.decisions
"""


def is_current(tx: Transaction) -> bool:
    """Say whether the summaries hold every decision, audit and label."""
    return not tx.value(
        """SELECT summarised < (SELECT max(id) FROM decisions)
            OR summarised_labels < (SELECT max(id) FROM labels)
            OR EXISTS (SELECT 1 FROM audits WHERE stale) FROM ledger"""
    )


def catch_up(database: Database) -> None:
    """Count all that has been recorded so far, a short transaction at a time."""
    with database.read() as tx:
        behind = not is_current(tx)
    while behind:
        behind = database.write(summarise)


def is_due(first: int, last: int) -> bool:
    """Say whether the decisions with these ids, and those between, complete an interval."""
    return (first - 1) // INTERVAL < last // INTERVAL


def summarise_decisions(tx: Transaction, done: int) -> None:
    """Count the decisions after `done`, and nothing else. It reads nothing that it has written."""
    additions, last = Additions(), tx.value("SELECT max(id) FROM decisions")
    _count_decisions(tx, additions, done, last)
    additions.write(tx)
    tx.execute("UPDATE ledger SET summarised = ?", (last,))


def summarise(tx: Transaction, newest: Facets | None = None) -> bool:
    """Count the new decisions, and a step's worth of overturned answers and audit results.

    Say whether more of those may remain. A caller who holds the `newest` decisions as columns
    saves their being read back.
    """
    done, last, labels_done, last_label = tx.execute(
        """SELECT summarised, (SELECT coalesce(max(id), 0) FROM decisions),
            summarised_labels, (SELECT coalesce(max(id), 0) FROM labels) FROM ledger"""
    ).fetchall()[0]
    additions, most = Additions(), max(STEP, last - done)  # enough to keep up with a table
    _count_decisions(tx, additions, done, last, newest)
    labels = labels_done, max(labels_done, min(labels_done + most, last_label))
    if labels_done < last_label:
        _correct_audits(tx, labels)
        _count_overturns(tx, additions, labels)
    if done < last or labels_done < last_label:
        tx.execute("UPDATE ledger SET summarised = ?, summarised_labels = ?", (last, labels[1]))
    audits = _count_audits(tx, additions, most)
    additions.write(tx)
    return labels[1] < last_label or audits == most


def _count_decisions(
    tx: Transaction, additions: Additions, done: int, last: int, newest: Facets | None = None
) -> None:
    if done < (unread := last - (len(newest.ids) if newest else 0)):
        rows = tx.execute(
            f"SELECT {COLUMNS} FROM decisions d WHERE id > ? AND id <= ? AND route <> 'imported'",
            (done, unread),
        ).fetchall()
        for facets in _by_question(tx, rows):
            _add_decisions(additions, facets)
    if newest:
        _add_decisions(additions, newest)
    if done < last and len(active_config(tx).names(tx)) > 1:
        tx.execute(_ADD_TOUCHED, {"done": done, "last": last})


def _count_audits(tx: Transaction, additions: Additions, most: int) -> int:
    """Count up to `most` of the audits that have changed, and say how many that was."""
    stale = tx.column("SELECT decision_id FROM audits WHERE stale LIMIT ?", (most,))
    if not stale:
        return 0
    rows = tx.execute(
        f"""SELECT {COLUMNS}, a.state, a.label, a.correct, a.wrong, a.counted, d.cluster
        FROM audits a JOIN decisions d ON d.id = a.decision_id
        WHERE a.decision_id IN [?] AND d.route <> 'imported'""",
        (tx.list(stale),),
    ).fetchall()
    counted: dict[int, int] = {}
    for facets in _by_question(tx, rows):
        counted.update(
            zip(facets.ids.tolist(), _add_audits(additions, facets).tolist(), strict=True)
        )
    alike = defaultdict(list)
    for decision_id in stale:
        alike[counted.get(decision_id)].append(decision_id)  # an imported one is not counted
    for code, ids in alike.items():
        tx.execute(
            "UPDATE audits SET stale = FALSE, counted = ? WHERE decision_id IN [?]",
            (code, tx.list(ids)),
        )
    return len(stale)


def _correct_audits(tx: Transaction, labels: tuple[int, int]) -> None:
    """Judge again the audits that have several labels. Format 1 passed over the selective ones."""
    found = tx.select(
        DecisionRef,
        f"""SELECT {columns(DecisionRef, "d")} FROM decisions d
        WHERE d.id IN (SELECT decision_id FROM labels WHERE id > ? AND id <= ? AND NOT random)
            AND d.audited ORDER BY d.question""",
        labels,
    )
    if found:
        config, held = active_config(tx), labels_by_decision(tx, [each.id for each in found])
        changes = Changes()
        for name, alike in groupby(found, lambda decision: decision.question):
            judge_audits(changes, config.question(tx, name).question, [*alike], held)
        changes.write(tx)


def _count_overturns(tx: Transaction, additions: Additions, labels: tuple[int, int]) -> None:
    """Count the automated answers that a range of labels overturned, or restored."""
    rows = tx.execute(
        f"""SELECT {COLUMNS}, d.answer, r.answer, o.decision_id IS NOT NULL FROM decisions d
        JOIN resolutions r ON r.id = {LATEST_RESOLUTION}
        LEFT JOIN overturns o ON o.decision_id = d.id
        WHERE d.id IN (SELECT decision_id FROM labels WHERE id > ? AND id <= ?)
            AND d.route = 'automate'""",
        labels,
    ).fetchall()
    added, restored = list[int](), list[int]()
    for facets in _by_question(tx, rows):
        is_right = facets.state.question.is_right
        change = np.array(
            [
                (stands is not None and not is_right(given, stands)) - counted
                for given, stands, counted in zip(*facets.extra, strict=True)
            ]
        )
        added += facets.ids[change > 0].tolist()
        restored += facets.ids[change < 0].tolist()
        for groups in facets:
            totals = zip(groups.keys, groups.sums(change), strict=True)
            additions.overturned += [(*key, total) for key, total in totals if total]
    tx.insert("overturns", ("decision_id",), [(each,) for each in added])
    if restored:
        tx.execute("DELETE FROM overturns WHERE decision_id IN [?]", (tx.list(restored),))


def _by_question(tx: Transaction, rows: list[Any]) -> Iterator[Facets]:
    if not rows:
        return
    state = active_config(tx)
    for name, alike in groupby(sorted(rows, key=itemgetter(0)), itemgetter(0)):
        yield Facets.of(state.question(tx, name), [*alike])


def _or_zero(values: Floats) -> Floats:
    return np.where(np.isnan(values), 0.0, values)


def _add_decisions(additions: Additions, facets: Facets) -> None:
    ids, certified = facets.ids, facets.certified
    score, p = _or_zero(facets.score), _or_zero(facets.calibrated)
    sums = (np.ones_like(ids), facets.refused, certified, score, p)
    bins = histograms.bins_of(score, facets.state.question)
    for groups in facets:
        totals = zip(
            *map(groups.sums, sums),
            groups.extremes(np.minimum, facets.inclusion),
            groups.extremes(np.minimum, ids),
            groups.extremes(np.maximum, ids),
            strict=True,
        )
        additions.add_decisions(groups.keys, totals)
        if groups.facet not in ("answer", "band"):
            _add_scores(additions, groups, bins, ~facets.refused)


def _add_scores(additions: Additions, groups: Groups, bins: Any, scored: Any) -> None:
    merged, keys = coded([key[:-1] for key in groups.keys])  # all routes together
    cells = (merged[groups.group] * histograms.BINS + bins[groups.rows])[scored[groups.rows]]
    cells, counts = np.unique(cells, return_counts=True)
    packed = histograms.pack(cells % histograms.BINS, counts)
    starts = np.searchsorted(cells, np.arange(len(keys) + 1) * histograms.BINS)
    spans = pairwise((starts * histograms.ENTRY.itemsize).tolist())
    for key, (start, end) in zip(keys, spans, strict=True):
        if end > start:
            additions.scores[key] += packed[start:end]


def _add_audits(additions: Additions, facets: Facets) -> Ints:
    """Count each audit as it now stands, and take it from where it was counted before.

    Return what each audit's ``counted`` column is to hold.
    """
    states, labels, correct, wrong, counted, clusters = facets.extra
    question = facets.state.question
    state = np.array(states)
    result = np.select(
        [
            is_in(state, AuditState.AMBIGUOUS),
            is_in(state, *AWAITING_LABEL),
            ~is_in(state, *RESOLVED),
            facets.refused,
            np.array(wrong, dtype=bool),
        ],
        [
            AuditResult.AMBIGUOUS,
            AuditResult.OPENED,
            AuditResult.PENDING,
            AuditResult.REFUSED,
            AuditResult.WRONG,
        ],
        AuditResult.RIGHT,
    )
    if question.score_is_probability:
        correct = tuple(label == question.labels[1] for label in labels)
    now = CountedAs(result, np.array(correct, dtype=bool).astype(int))
    before = CountedAs.unpack(counted)
    results = np.union1d(now.result, before.result[before.result != AuditResult.UNCOUNTED])
    w, p = 1 / facets.inclusion, _or_zero(facets.calibrated)
    has_clusters = clusters.count(None) < len(clusters)
    for groups in facets:
        if has_clusters:
            _add_clusters(additions, groups, clusters, w, before.result, now.result)
        for each in map(AuditResult, results.tolist()):
            came, went = now.result == each, before.result == each
            sign = came.astype(int) - went
            outcome = np.where(came, now.outcome, 0) - np.where(went, before.outcome, 0)
            tallies = [count * weight for count in (sign, outcome) for weight in (1, w, w * w)]
            totals = zip(*map(groups.sums, (*tallies, sign * w * p)), strict=True)
            additions.audits += [
                (*key, each.name.lower(), *total)
                for key, total in zip(groups.keys, totals, strict=True)
                if any(total)
            ]
    return now.pack()


def _add_clusters(
    additions: Additions,
    groups: Groups,
    clusters: Sequence[int | None],
    weights: Floats,
    before: Ints,
    now: Ints,
) -> None:
    """Move each automated audit that has a cluster from its earlier result to its present one."""
    for row, group in zip(groups.rows.tolist(), groups.group.tolist(), strict=True):
        *key, route = groups.keys[group]
        if route != "automate" or clusters[row] is None:
            continue
        w = float(weights[row])
        for result, sign in ((now[row], 1), (before[row], -1)):
            if result != AuditResult.UNCOUNTED:
                name = AuditResult(result).name.lower()
                additions.add_to_cluster((*key, clusters[row], name), sign, w)
