"""The queue as a whole: its size and age, its upkeep, and sending automated items back to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from truing.result import Result
from truing.review.counts import Author, PendingCounts
from truing.review.lanes import SECOND_REVIEW_LIFE
from truing.review.queries import reviewers, tasks
from truing.review.settling import count_label
from truing.settings.review import UNCLASSIFIED
from truing.store.controls.cache import active_config
from truing.store.events import add_event
from truing.store.labels import record_label
from truing.store.tasks import Purpose, open_task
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
    lanes = dict.fromkeys(get_args(Purpose), Backlog(waiting=0, oldest=None))
    for row in tasks.backlogs(tx, question):
        lanes[row.purpose] = Backlog(waiting=row.waiting, oldest=to_datetime(row.first_time))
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
    active_config(tx).question(tx, question)  # raises if there is no such question
    decisions = tasks.unreviewed_automated(tx, question, items)
    sent = sum(open_task(tx, decision, "review", time) for decision in decisions)
    if sent:
        add_event(tx, "sent_back", time, question=question, by=by, reason=reason, items=sent)
    return sent


def sweep(tx: Transaction, now: int) -> None:
    """Close what would otherwise wait for ever, because nobody else is there to do it."""
    for purpose, question in tasks.waiting_lanes(tx):
        if purpose == "second":
            tasks.lapse_second_reviews(tx, question, now - SECOND_REVIEW_LIFE)
        elif purpose == "adjudication":
            _let_lone_answers_stand(tx, question, now)


def _let_lone_answers_stand(tx: Transaction, question: str, now: int) -> None:
    """Settle week-old disputes by their blind answers, if the team has proved to be one person."""
    config, counts = active_config(tx), PendingCounts()
    settings = config.settings.review
    if not settings.team_of_one:
        latest = reviewers.last_seen(tx)
        if latest is None or reviewers.has_colleagues(tx, latest.name, now):
            return
    asked = config.question(tx, question).question
    for dispute in tasks.disputed_audits(tx, question, now if settings.team_of_one else now - WEEK):
        tasks.withdraw(tx, dispute.task_id)
        record_label(
            tx,
            asked,
            dispute.decision,
            dispute.value,
            now,
            source="audit",
            random=True,
            blind=True,
            actor=dispute.reviewer,
        )
        author = Author(question, dispute.reviewer, dispute.team, dispute.time)
        error_class = (dispute.error_class or UNCLASSIFIED) if dispute.changed else None
        count_label(counts, author, settings, dispute.cohorts, error_class)
    counts.write(tx)
