"""The monitors' SQL. Nearly all of it reads the daily summaries of automated items."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from truing.loop.queries import ItemRow, id_span
from truing.policy.question import Question
from truing.policy.rules import FlagGoal
from truing.stats.arrays import complement
from truing.store.audit_state import AuditState
from truing.store.daily import Window
from truing.store.sql import columns, unindexed_number, unindexed_text
from truing.store.times import DAY
from truing.store.transaction import Transaction
from truing.store.truths import Declarations

_DAYS = "question = ? AND facet = ? AND day BETWEEN ? AND ? AND forecaster_id = ?"
_AUTOMATED = f"{_DAYS} AND route = 'automate'"
_WRONG = "result IN ('wrong', 'ambiguous')"


class Traffic(NamedTuple):
    """What one forecaster automated in a window."""

    window: Window
    forecaster_id: int

    def rows(self, statement: str, facet: str, *more: object) -> list[Any]:
        """Run a statement whose first parameters are those of `_DAYS`."""
        tx, question, first, last, _ = self.window
        found = tx.execute(statement, (question, facet, first, last, self.forecaster_id, *more))
        return list(found.fetchall())


def overturned_by_day(traffic: Traffic, facet: str) -> list[tuple[str, int, int, int]]:
    """Give each value and day, with its overturned and its automated answers."""
    statement = f"SELECT value, day, overturned, decisions FROM daily WHERE {_AUTOMATED}"
    return traffic.rows(statement, facet)


def audits_by_day(
    traffic: Traffic, facet: str, values: Sequence[str] | None = None
) -> list[tuple[str, int, str, int, float, float]]:
    """Give each value, day and result, with its audits, their weight and their squared weight."""
    statement = f"""SELECT value, day, result, audits, weight, weight_squared FROM daily_audits
        WHERE {_AUTOMATED} AND audits > 0"""
    if values is None:
        return traffic.rows(statement, facet)
    return traffic.rows(f"{statement} AND value IN [?]", facet, traffic.window.tx.list(values))


def errors_by_value(traffic: Traffic, facet: str) -> dict[str, int]:
    """Count the wrong audits of each value that has any audit."""
    statement = f"""SELECT value, sum(CASE WHEN {_WRONG} THEN audits ELSE 0 END) FROM daily_audits
        WHERE {_AUTOMATED} GROUP BY 1"""
    return dict(traffic.rows(statement, facet))


def audits_by_cluster(traffic: Traffic, facet: str, value: str) -> list[tuple[float, ...]]:
    """Give the day and the sums of each cluster that has several audits on that day.

    The sums are the weight of the wrong ones and of all, and then the squared weight of each.
    """
    statement = f"""SELECT day, sum(CASE WHEN {_WRONG} THEN weight ELSE 0 END), sum(weight),
            sum(CASE WHEN {_WRONG} THEN weight_squared ELSE 0 END), sum(weight_squared)
        FROM daily_clusters WHERE {_DAYS} AND value = ? AND audits > 0
        GROUP BY day, cluster HAVING sum(audits) > 1"""
    return traffic.rows(statement, facet, value)


def overturned_by_cluster(
    traffic: Traffic, column: str
) -> list[tuple[str | None, int, int, int, int]]:
    """Give `column`, day, cluster, overturned and automated, for decisions that have a cluster."""
    tx, question, first_day, last_day, _ = traffic.window
    ids = id_span(tx, question, traffic.forecaster_id, first_day, last_day, only_automated=True)
    found = tx.execute(
        f"""SELECT {column}, d.time / {DAY}, d.cluster, count(o.decision_id), count(*)
        FROM decisions d LEFT JOIN overturns o ON o.decision_id = d.id
        WHERE d.id BETWEEN ? AND ? AND d.forecaster_id = ? AND d.route = 'automate'
            AND d.cluster IS NOT NULL GROUP BY 1, 2, 3""",
        (ids.first, ids.last, traffic.forecaster_id),
    )
    return list(found.fetchall())


def flag_counts(
    traffic: Traffic,
    question: Question,
    goal: FlagGoal,
    at: float | None,
    declarations: Declarations,
    *,
    inside_only: bool,
) -> list[tuple[int, int, int, int]]:
    """Give each day and cluster: its day, 1 if a cluster, a cut's known errors, and its items.

    The items are those that the goal is about, and those without a truth that are no error either
    way. A default answer is a truth once it has matured. `inside_only` leaves out the items that
    were outside their policy's population.
    """
    tx, name, first_day, last_day, _ = traffic.window
    ids = id_span(tx, name, traffic.forecaster_id, first_day, last_day)
    is_yes, cut = goal.answer == question.labels[1], 2.0 if at is None else at
    flagged, value = ("d.score >= :cut", cut) if is_yes else ("d.score <= :cut", complement(cut))
    recall = goal.measure == "recall"
    other = question.labels[0 if is_yes else 1]
    declared = declarations.get(other)
    found = tx.execute(
        f"""SELECT day, CASE WHEN cluster IS NULL THEN 0 ELSE 1 END, sum(errs), count(*)
        FROM (SELECT d.time / {DAY} AS day, d.cluster,
                CASE WHEN {"NOT" if recall else ""} {flagged} THEN 1 ELSE 0 END AS errs,
                (SELECT r.answer FROM resolutions r WHERE r.decision_id = d.id
                    AND (r.source NOT IN ('default', 'erasure', 'cancelled')
                        OR r.source = 'default' AND r.answer = :other
                            AND r.time <= :matured AND d.id <= :last_matured)
                    ORDER BY {unindexed_number("r.id")} DESC LIMIT 1) AS truth
            FROM decisions d WHERE d.id BETWEEN :first AND :last AND d.forecaster_id = :forecaster
                AND d.route <> 'imported' AND d.score IS NOT NULL AND d.diverted IS NULL
                {"AND d.threshold IS NOT NULL" if inside_only else ""}) AS judged
        WHERE day BETWEEN :first_day AND :last_day
            AND coalesce(truth {"=" if recall else "<>"} :answer, errs = 0)
        GROUP BY day, cluster""",
        {
            "first": ids.first,
            "last": ids.last,
            "forecaster": traffic.forecaster_id,
            "other": other,
            "matured": declared.last_time if declared else 0,
            "last_matured": declared.last_decision if declared else 0,
            "first_day": first_day,
            "last_day": last_day,
            "cut": float(value),
            "answer": goal.answer,
        },
    )
    return list(found.fetchall())


def first_day_with_opened_audits(traffic: Traffic) -> int | None:
    """Return the first day with an audit that has been seen and is still unresolved."""
    statement = f"""SELECT min(day) FROM daily_audits
        WHERE {_AUTOMATED} AND result = 'opened' AND audits > 0"""
    day: int | None = traffic.rows(statement, "all")[0][0]
    return day


def idle_disputes(tx: Transaction, question: str, before: int, most: int) -> tuple[int, int]:
    """Count the disputes among the latest audits `before` a time, and those that people answered.

    Audits that found an error are left out, so these disputes were overruled or never ruled on.
    """
    [(disputed, answered)] = tx.execute(
        f"""SELECT coalesce(sum(disputed), 0), count(disputed) FROM (
            SELECT (SELECT max(CASE WHEN changed THEN 1 ELSE 0 END) FROM answers
                WHERE decision_id = a.decision_id) AS disputed
            FROM audits a WHERE question = ? AND time < ?
                AND (correct OR state = '{AuditState.DISPUTED}')
            ORDER BY time DESC, decision_id DESC LIMIT ?) AS latest""",
        (question, before, most),
    ).fetchall()
    return int(disputed), int(answered)


class Review(NamedTuple):
    """A person's first answer to an item that was not automated."""

    scope: str | None
    score: float
    changed: bool


def latest_reviews(
    tx: Transaction, forecaster_id: int, after: int, since: int, column: str | None, most: int
) -> list[Review]:
    """Return the reviews after an answer's id, of a forecaster's items from `since` on."""
    # CROSS JOIN has SQLite start from the few new answers.
    return tx.select(
        Review,
        f"""SELECT {f"d.{column}" if column else "NULL"}, d.score, a.changed
        FROM answers a CROSS JOIN decisions d
        WHERE a.id > ? AND a.purpose IN ('review', 'audit') AND a.changed IS NOT NULL
            AND d.id = a.decision_id AND d.forecaster_id = ? AND d.time >= ?
            AND d.route IN ('suggest', 'manual') AND d.score IS NOT NULL
            AND (a.purpose = 'audit' OR NOT d.audited)
        ORDER BY a.id DESC LIMIT ?""",
        (after, forecaster_id, since, most),
    )


def last_summarised_label(tx: Transaction) -> int:
    """Return the id of the last label that the summaries have taken in."""
    return int(tx.value("SELECT summarised_labels FROM ledger"))


def rechecks_since(tx: Transaction, question: str, since: int) -> list[tuple[int, str]]:
    """Give the time and the JSON of each monthly re-check from `since` on, oldest first."""
    found = tx.execute(
        f"""SELECT time, detail FROM events
        WHERE question = ? AND time >= ? AND {unindexed_text("kind")} = 'recheck' ORDER BY id""",
        (question, since),
    )
    return list(found.fetchall())


def sample_of_items(
    tx: Transaction, question: str, forecaster_id: int, since: int, until: int, size: int
) -> list[ItemRow]:
    """List about `size` of the items that a forecaster decided in a span of time, at random."""
    first, last, decided = id_span(tx, question, forecaster_id, since // DAY, until // DAY)
    if not decided:
        return []
    span = last + 1 - first  # which holds other forecasters' decisions too
    tries = min(span, span * size // decided, 40 * size)
    ids = first + np.sort(np.random.default_rng(first).choice(span, tries, replace=False))
    return tx.select(
        ItemRow,
        f"""SELECT {columns(ItemRow)} FROM decisions WHERE id IN [?]
            AND forecaster_id = ? AND time BETWEEN ? AND ? AND route <> 'imported'""",
        (tx.list(ids.tolist()), forecaster_id, since, until),
    )


def scored_items(
    tx: Transaction, forecaster_id: int, since: int, until: int, size: int
) -> list[ItemRow]:
    """List the latest that a forecaster has scored of the items that others decided in a span."""
    return tx.select(
        ItemRow,
        """SELECT d.id, s.predicted, s.score, s.probabilities, d.amount, d.cohorts, d.diverted
        FROM scores s JOIN decisions d ON d.id = s.decision_id
        WHERE s.forecaster_id = ? AND d.time BETWEEN ? AND ? AND d.route <> 'imported'
        ORDER BY s.id DESC LIMIT ?""",
        (forecaster_id, since, until, size),
    )
