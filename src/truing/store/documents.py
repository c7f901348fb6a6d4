"""Daily totals of the documents that were audited whole.

A document is an item with several decisions in a period. An item's questions share one draw, so an
audit takes in all its automated values exactly when the draw is under the lowest of their inclusion
probabilities. Only those items are counted. Deciding pays nothing for this: call `catch_up` before
reading.

An item's decisions may fall on several days, of which a period may hold only some. So each run of
its days is counted apart, along with its days on either side, and a period takes the run that it
holds without those two.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import msgspec

from truing.store.audit_totals import AuditTotals, WeightSums
from truing.store.catching_up import Step, Summary
from truing.store.controls.cache import active_config
from truing.store.daily import Window
from truing.store.database import Database
from truing.store.steps import steps
from truing.store.summary_rows import Upsert
from truing.store.times import DAY
from truing.store.transaction import Transaction

ANY_QUESTION = ""
"""In place of a question, it stands for all the documents in which anything was automated."""
STEP = 2000
"""Decisions that concern a document, and labels, to a transaction."""
_NO_DAY_BEFORE, _NO_DAY_AFTER = -(2**31) + 1, 2**31 - 1
_NO_CLUSTER = -1


class _Value(NamedTuple):
    """One of an item's decisions. Those that are not `reviewed` were automated."""

    day: int
    question: str
    inclusion: float
    result: Literal["reviewed", "undrawn", "wrong", "unresolved", "right"]
    cluster: int


class _Progress(msgspec.Struct, frozen=True):
    """The last id of each table that has been taken in."""

    decisions: int = 0
    labels: int = 0
    imports: int = 0


_SUMMARY = Summary("documents", _Progress)
_IS_DRAWN = "d.audited AND d.route = 'automate'"
_VALUES = f"""SELECT d.item, d.time / {DAY}, d.question, d.inclusion, CASE
        WHEN d.route <> 'automate' THEN 'reviewed'
        WHEN NOT d.audited THEN 'undrawn'
        WHEN a.wrong OR o.decision_id IS NOT NULL THEN 'wrong'
        WHEN a.wrong IS NULL THEN 'unresolved'
        ELSE 'right' END, coalesce(d.cluster, {_NO_CLUSTER})
    FROM decisions d LEFT JOIN audits a ON a.decision_id = d.id
    LEFT JOIN overturns o ON o.decision_id = d.id
    WHERE d.item IN [?] AND d.route <> 'imported'"""
_ADD = Upsert(
    "daily_documents",
    ("question", "first_day", "last_day", "day_before", "day_after", "cluster", "result"),
    "documents weight weight_squared",
)
_REMEMBER = Upsert("counted_documents", ("item",), "", body="excluded.body")


def read_totals(window: Window) -> AuditTotals:
    """Add up the documents of a window in which its question, or `ANY_QUESTION`, was automated."""
    totals = AuditTotals()
    rows = window.tx.execute(
        """SELECT cluster, result, sum(documents), sum(weight), sum(weight_squared)
        FROM daily_documents
        WHERE question = :question AND first_day BETWEEN :first AND :last AND last_day <= :last
            AND day_before < :first AND day_after > :last AND documents > 0 GROUP BY 1, 2""",
        {"question": window.question, "first": window.first, "last": window.last},
    )
    for cluster, result, *sums in rows.fetchall():
        _add(totals, cluster, result, WeightSums(*map(float, sums)))
    return totals


def count_among(tx: Transaction, questions: Collection[str], first: int, last: int) -> AuditTotals:
    """Count the documents that only some questions make, reading every audit of the days."""
    totals = AuditTotals()
    items = tx.column(
        f"""SELECT DISTINCT d.item FROM audits a CROSS JOIN decisions d
        WHERE a.question IN [?] AND a.time >= ? AND a.time < ?
            AND d.id = a.decision_id AND {_IS_DRAWN}""",
        (tx.list(questions), first * DAY, (last + 1) * DAY),
    )
    for some in steps(items, STEP):
        for values in _read_values(tx, some).values():
            own = [v for v in values if v.question in questions and first <= v.day <= last]
            if found := _judge(own):
                _add(totals, *found)
    return totals


def _add(totals: AuditTotals, cluster: int, result: str, documents: WeightSums) -> None:
    totals.add(result, documents)
    if cluster != _NO_CLUSTER:
        totals.clusters.setdefault(cluster, AuditTotals()).add(result, documents)


def _read_values(tx: Transaction, items: Iterable[str]) -> dict[str, list[_Value]]:
    found = defaultdict(list)
    for item, *value in sorted(tx.execute(_VALUES, (tx.list(items),)).fetchall()):
        found[item].append(_Value._make(value))
    return found


def _judge(values: Sequence[_Value]) -> tuple[int, str, WeightSums] | None:
    """Give the cluster, result and weight of some values, if they make a document that counts."""
    automated = [each for each in values if each.result != "reviewed"]
    results = {each.result for each in automated}
    if len(values) < 2 or not automated or "undrawn" in results:
        return None
    result = next(each for each in ("wrong", "unresolved", "right") if each in results)
    weight = 1 / min(each.inclusion for each in automated)
    return max(each.cluster for each in values), result, WeightSums(1, weight, weight**2)


def _cells(values: Sequence[_Value]) -> Iterator[tuple[tuple[Any, ...], WeightSums]]:
    """Give the key of each row of the totals in which an item counts, and what it adds there."""
    days = sorted({each.day for each in values})
    for start, (before, first) in enumerate(zip([_NO_DAY_BEFORE, *days], days, strict=False)):
        for last, after in zip(days[start:], [*days[start + 1 :], _NO_DAY_AFTER], strict=True):
            run = [each for each in values if first <= each.day <= last]
            if found := _judge(run):
                cluster, result, sums = found
                automated = [each.question for each in run if each.result != "reviewed"]
                for question in (ANY_QUESTION, *automated):
                    yield (question, first, last, before, after, cluster, result), sums


def catch_up(database: Database) -> None:
    """Count all that has been recorded so far. The daily summaries must be current."""
    _SUMMARY.catch_up(database, _next_step)


def _next_step(tx: Transaction, done: _Progress) -> Step[_Progress] | None:
    if len(active_config(tx).names(tx)) < 2:
        return None
    # `overturns` holds only the labels that the daily summaries have taken in.
    [latest] = tx.execute(
        """SELECT (SELECT coalesce(max(id), 0) FROM decisions), summarised_labels,
            (SELECT coalesce(max(id), 0) FROM imports) FROM ledger"""
    ).fetchall()
    if (last := _Progress(*latest)) == done:
        return None
    decided = tx.execute(
        f"""SELECT id, item FROM decisions d WHERE id > ? AND ({_IS_DRAWN}
            OR (SELECT 1 FROM counted_documents c WHERE c.item = d.item) IS NOT NULL)
        ORDER BY id LIMIT {STEP}""",
        (_go_on_from(tx, done, last),),
    ).fetchall()
    # An item is read with all its labels, so those from before the first step are no news.
    labelled = tx.execute(
        f"""SELECT l.id, d.item FROM labels l CROSS JOIN decisions d
        WHERE l.id > ? AND l.id <= ? AND d.id = l.decision_id AND {_IS_DRAWN}
        ORDER BY l.id LIMIT {STEP}""",
        (done.labels if done.decisions else last.labels, last.labels),
    ).fetchall()
    reached = _Progress(
        decisions=decided[-1][0] if len(decided) == STEP else last.decisions,
        labels=labelled[-1][0] if len(labelled) == STEP else last.labels,
        imports=last.imports,
    )
    totals, bodies = _changes(tx, {item for _, item in decided + labelled})
    return Step(reached, partial(_write, totals=totals, bodies=bodies), is_last=reached == last)


def _go_on_from(tx: Transaction, done: _Progress, last: _Progress) -> int:
    """Give the id after which decisions are to be read.

    A declaration that moves its date back reopens the later audits, and adds no label to say so.
    """
    if done.imports == last.imports:
        return done.decisions
    reopened = tx.value(
        """SELECT min(a.decision_id) FROM imports i CROSS JOIN audits a
        WHERE i.id > ? AND a.question = i.question AND a.time > i.last_time
            AND EXISTS (SELECT 1 FROM imports e WHERE e.id < i.id AND e.question = i.question
                AND e.covers = i.covers AND e.last_time > i.last_time)""",
        (done.imports,),
    )
    return done.decisions if reopened is None else min(done.decisions, int(reopened) - 1)


def _changes(
    tx: Transaction, items: Collection[str]
) -> tuple[dict[tuple[Any, ...], WeightSums], dict[str, str]]:
    """Take some items from where they were counted, and add them where they now belong.

    Give what that adds to the totals, and the values to remember of each item that has changed.
    """
    totals, bodies = defaultdict[tuple[Any, ...], WeightSums](WeightSums), {}
    statement = "SELECT item, body FROM counted_documents WHERE item IN [?]"
    counted = dict(tx.execute(statement, (tx.list(items),)).fetchall())
    for item, values in _read_values(tx, items).items():
        before = msgspec.json.decode(counted.get(item, "[]"), type=list[_Value])
        if values != before:
            bodies[item] = msgspec.json.encode(values).decode()
            for key, sums in _cells(before):
                totals[key] = totals[key].plus(WeightSums(*(-each for each in sums)))
            for key, sums in _cells(values):
                totals[key] = totals[key].plus(sums)
    return totals, bodies


def _write(
    tx: Transaction, totals: Mapping[tuple[Any, ...], WeightSums], bodies: Mapping[str, str]
) -> None:
    _ADD.run(tx, [(*key, round(sums.audits), *sums[1:]) for key, sums in totals.items()])
    _REMEMBER.run(tx, [*bodies.items()])
