"""The queue as a whole: its size and age, its upkeep, and sending automated items back to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from truing.result import Result
from truing.review.counts import PendingCounts
from truing.review.lanes import SECOND_REVIEW_LIFE
from truing.review.session import has_colleagues
from truing.review.settling import count_label
from truing.settings.review import UNCLASSIFIED
from truing.store.audit_state import (
    AuditState,
)
from truing.store.controls.cache import active_config
from truing.store.events import add_event
from truing.store.labels import record_label
from truing.store.tasks import STILL_OPEN, Purpose, close_tasks, open_task
from truing.store.times import WEEK, to_datetime
from truing.store.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class Backlog(Result):
    """Open tasks, held or not, and when the first in line was queued.

    Audits are shuffled within their day, so for them `oldest` is right to within a day.
    """

    waiting: int
    oldest: datetime | None


@dataclass(frozen=True, kw_only=True)
class QueueStatus(Result):
    """What one question is waiting for. `all` is the four purposes together."""

    presenter = "truing.review.presenting:present_queue"

    question: str
    all: Backlog
    review: Backlog
    audit: Backlog
    second: Backlog
    adjudication: Backlog
    capacity_per_day: float | None


def queue_status(tx: Transaction, question: str) -> QueueStatus:
    """Give a question's backlogs, at a cost that does not depend on their size."""
    settings = active_config(tx).question(tx, question).settings.review
    rows = tx.execute(
        """SELECT s.purpose, s.waiting, (SELECT t.time FROM tasks t WHERE t.state = 'open'
            AND t.question = s.question AND t.purpose = s.purpose ORDER BY t.rank, t.id LIMIT 1)
        FROM queue_sizes s WHERE s.question = ? AND s.waiting > 0""",
        (question,),
    ).fetchall()
    lanes = dict.fromkeys(get_args(Purpose), Backlog(waiting=0, oldest=None))
    lanes |= {purpose: Backlog(waiting=n, oldest=to_datetime(time)) for purpose, n, time in rows}
    whole = Backlog(
        waiting=sum(lane.waiting for lane in lanes.values()),
        oldest=min((lane.oldest for lane in lanes.values() if lane.oldest), default=None),
    )
    return QueueStatus(
        question=question, all=whole, capacity_per_day=settings.capacity_per_day, **lanes
    )


def send_back(
    tx: Transaction, question: str, items: Iterable[str], time: int, *, by: str, reason: str
) -> int:
    """Queue automated items for review, and say how many.

    Those that have a label or an open task are left out. Each automated answer stands until a
    person changes it.
    """
    active_config(tx).question(tx, question)
    decisions = tx.rows(
        f"""SELECT d.id, d.item, d.question FROM decisions d
        WHERE d.item IN [?] AND d.question = ? AND d.route = 'automate'
            AND NOT EXISTS (SELECT 1 FROM labels l WHERE l.decision_id = d.id)
            AND NOT EXISTS (SELECT 1 FROM tasks t WHERE t.decision_id = d.id AND {STILL_OPEN})
            AND NOT EXISTS (SELECT 1 FROM erasures e WHERE e.item = d.item)
        ORDER BY d.id""",
        (tx.list(items), question),
    )
    sent = sum(open_task(tx, decision, "review", time) for decision in decisions)
    if sent:
        add_event(tx, "sent_back", time, question=question, by=by, reason=reason, items=sent)
    return sent


def sweep(tx: Transaction, now: int) -> None:
    """Close what would otherwise wait for ever, because nobody else is there to do it."""
    waiting = tx.execute("SELECT question, purpose FROM queue_sizes WHERE waiting > 0").fetchall()
    for question, purpose in waiting:
        if purpose == "second":
            lapsed = "state = 'open' AND question = ? AND purpose = 'second' AND rank <= ?"
            close_tasks(tx, "overtaken", lapsed, (question, now - SECOND_REVIEW_LIFE))
        elif purpose == "adjudication":
            _let_lone_answers_stand(tx, question, now)


def _let_lone_answers_stand(tx: Transaction, question: str, now: int) -> None:
    """Settle week-old disputes by their blind answers, if the team has proved to be one person."""
    state, counts = active_config(tx), PendingCounts()
    last_seen = tx.value("SELECT name FROM reviewers ORDER BY seen DESC LIMIT 1")
    if not state.settings.review.team_of_one and has_colleagues(tx, last_seen, now):
        return
    disputes = tx.rows(
        f"""SELECT t.id AS task_id, d.id, d.item, d.question, d.route, d.predicted, d.answer,
            d.audited, d.cohorts, a.value, a.changed, a.error_class, a.reviewer, a.team, a.time
        FROM tasks t JOIN decisions d ON d.id = t.decision_id
        JOIN audits u ON u.decision_id = d.id JOIN answers a ON a.decision_id = d.id
        WHERE t.state = 'open' AND t.question = ? AND t.purpose = 'adjudication' AND t.rank <= ?
            AND u.state = '{AuditState.DISPUTED}'
            AND a.purpose = 'audit' AND a.value IS NOT NULL""",
        (question, now if state.settings.review.team_of_one else now - WEEK),
    )
    asked = state.question(tx, question).question
    for each in disputes:
        close_tasks(tx, "withdrawn", "id = ?", [each.task_id])
        provenance = {"random": True, "blind": True, "actor": each.reviewer}
        record_label(tx, asked, each, each.value, now, source="audit", **provenance)
        error_class = (each.error_class or UNCLASSIFIED) if each.changed else None
        count_label(counts, each, state.settings.review, each, error_class)
    counts.write(tx)
