"""The queue as a whole: its size and age, its upkeep, and sending automated items back to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from truing.result import Result
from truing.review.lanes import SECOND_REVIEW_LIFE
from truing.review.queries import reviewers, tasks
from truing.review.session import ReviewerSession
from truing.review.unsettled import ask_again, pass_over
from truing.store.controls.cache import active_config
from truing.store.events import add_event
from truing.store.tasks import Purpose, open_task
from truing.store.times import to_datetime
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
    """Move on what would otherwise wait for ever, because nobody is doing it."""
    for task_id in tasks.abandoned_audits(tx, now):
        pass_over(tx, task_id, now)
    for purpose, question in tasks.waiting_lanes(tx):
        if purpose == "second":
            tasks.lapse_second_reviews(tx, question, now - SECOND_REVIEW_LIFE)
        elif purpose == "adjudication" and _is_team_of_one(tx, now):
            for decision in tasks.disputes_asked_once(tx, question):  # the others have left
                ask_again(tx, decision, now)


def _is_team_of_one(tx: Transaction, now: int) -> bool:
    latest = reviewers.last_seen(tx)
    return latest is not None and ReviewerSession(tx, latest.name, now).alone_so_far
