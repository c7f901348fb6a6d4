"""How many documents have a wrong automated value. A document is an item with several questions.

An item's questions share one draw, so an audit takes in all its automated values exactly when the
draw is under the lowest of their inclusion probabilities. Only those items are counted.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from truing.stats.intervals import Rate, Tally, with_unresolved
from truing.store.audit_totals import with_shared_mistakes
from truing.store.times import DAY, to_datetime
from truing.store.transaction import Transaction

LATEST_AUDITS = 500
"""A status goes back only so many audits of its busiest question, since no summary has this."""

_AUDITED = """SELECT chance, wrong, unsettled, count(*) FROM (
    SELECT min(CASE WHEN d.route = 'automate' THEN d.inclusion END) AS chance,
        max(CASE WHEN d.route = 'automate' AND (a.wrong OR o.decision_id IS NOT NULL)
            THEN 1 ELSE 0 END) AS wrong,
        max(CASE WHEN d.route = 'automate' AND a.wrong IS NULL THEN 1 ELSE 0 END) AS unsettled
    FROM decisions d LEFT JOIN audits a ON a.decision_id = d.id
    LEFT JOIN overturns o ON o.decision_id = d.id
    WHERE d.item IN (
            SELECT s.item FROM audits drawn CROSS JOIN decisions s
            WHERE s.id = drawn.decision_id AND s.route = 'automate'
                AND drawn.question IN [:drawn] AND drawn.time >= :since AND drawn.time < :end)
        AND d.question || '' IN [:names] AND d.route <> 'imported'
        AND d.time >= :start AND d.time < :end
    GROUP BY d.item
    HAVING count(*) > 1
        AND max(CASE WHEN d.route = 'automate' AND NOT d.audited THEN 1 ELSE 0 END) = 0
) documents GROUP BY 1, 2, 3"""


@dataclass(frozen=True, kw_only=True)
class AuditedDocuments:
    """Of the documents in which anything was automated, those with a wrong automated value."""

    error: Rate
    since: date | None = None
    """The day on which the audits begin, if only the period's latest were read."""


def audited_documents(
    tx: Transaction,
    questions: Sequence[str],
    start: int,
    end: int,
    shared_mistakes: float,
    *,
    latest: int | None = None,
    automating: str | None = None,
) -> AuditedDocuments | None:
    """Measure the documents among a period's decisions, or give None if audits cannot.

    `shared_mistakes` is the largest that any of the questions states. With `automating`, only
    the documents in which that question was automated count.
    """
    if len(questions) < 2:
        return None
    names = tx.list(questions)
    lowest = tx.execute(
        """SELECT question, min(min_inclusion) FROM daily WHERE question IN [?] AND facet = 'all'
        AND route = 'automate' AND day BETWEEN ? AND ? GROUP BY 1""",
        (names, start // DAY, (end - 1) // DAY),
    ).fetchall()
    drawn = [name for name, _ in lowest if automating in (None, name)]
    if not drawn or not (rarest := min(chance or 0 for _, chance in lowest)):
        return None  # Nothing was automated, or some automated values could never be drawn.
    cut = """SELECT time FROM audits WHERE question = ? AND time >= ? AND time < ?
        ORDER BY time DESC LIMIT 1 OFFSET ?"""
    cuts = [tx.value(cut, (name, start, end, latest)) for name in drawn] if latest else []
    since = max(filter(None, cuts), default=start)
    period = {"names": names, "drawn": tx.list(drawn), "start": start, "since": since, "end": end}
    if not (rows := tx.execute(_AUDITED, period).fetchall()):
        return None
    *kinds, counts = np.array(rows, dtype=np.float64).T
    chance, wrong, unsettled = np.repeat(kinds, counts.astype(int), axis=1)
    tally = Tally.by_group(unsettled > wrong, 2, wrong == 1, 1 / chance)
    error = with_unresolved(tally.at(0), tally.at(1), 1 / rarest)
    return AuditedDocuments(
        error=with_shared_mistakes(error, shared_mistakes),
        since=to_datetime(since).date() if since > start else None,
    )
