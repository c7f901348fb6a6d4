"""The queue as a whole: its size and age, its upkeep, and sending automated items back to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar, get_args

from truing.result import Result
from truing.review.batches import hand_back_all_lapsed
from truing.review.lanes import SECOND_REVIEW_LIFE
from truing.review.queries import reviewers, tasks
from truing.review.queries.lanes import backlogs, waiting_lanes
from truing.review.session import ReviewerSession
from truing.review.unsettled import ask_again, pass_over
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.events import add_event
from truing.store.rows import DecisionRef
from truing.store.steps import steps
from truing.store.tasks import Purpose, open_reviews
from truing.store.times import to_datetime
from truing.store.transaction import Transaction

T = TypeVar("T")

STEP = 5000
"""Items that are sent back in one transaction."""
_CHORES_IN_A_STEP = 5  # each takes several statements


@dataclass(frozen=True, kw_only=True)
class Backlog(Result):
    """Open tasks, held or not, and when the oldest was queued.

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
    for row in backlogs(tx, question):
        lanes[row.purpose] = Backlog(waiting=row.waiting, oldest=to_datetime(row.first_time))
    whole = Backlog(
        waiting=sum(lane.waiting for lane in lanes.values()),
        oldest=min((lane.oldest for lane in lanes.values() if lane.oldest), default=None),
    )
    return QueueStatus(
        question=question, all=whole, capacity_per_day=settings.capacity_per_day, **lanes
    )


def send_back(
    database: Database,
    question: str,
    items: Sequence[str],
    time: int,
    *,
    by: str,
    reason: str,
    alarm: int | None = None,
) -> int:
    """Queue automated items for review, and say how many.

    Those that have a label or an open task are left out. Each automated answer stands until a
    person changes it.
    """

    def send(tx: Transaction, some: Sequence[str]) -> int:
        ids = [decision.id for decision in tasks.unreviewed_automated(tx, question, some)]
        if ids:
            open_reviews(tx, question, ids, time)
            add_event(
                tx,
                "sent_back",
                time,
                question=question,
                by=by,
                reason=reason,
                items=len(ids),
                alarm=alarm,
            )
        return len(ids)

    with database.read() as tx:
        active_config(tx).question(tx, question)  # raises if there is no such question
    return sum(database.write(send, some) for some in steps(items, STEP))


def sweep(database: Database, now: int) -> None:
    """Move on what would otherwise wait for ever, because nobody is doing it."""
    hand_back_all_lapsed(database, now)
    with database.read() as tx:
        abandoned = tasks.abandoned_audits(tx, now)
    _in_steps(database, _pass_over_abandoned, abandoned, now)
    with database.read() as tx:
        lanes = waiting_lanes(tx)
        seconds = [question for purpose, question in lanes if purpose == "second"]
        disputed = [question for purpose, question in lanes if purpose == "adjudication"]
        disputes = []
        if disputed and is_team_of_one(tx, now):  # the others have left
            disputes = [each for name in disputed for each in tasks.disputes_asked_once(tx, name)]
    _in_steps(database, _lapse_second_reviews, seconds, now)
    _in_steps(database, _ask_again, disputes, now)


def _in_steps(
    database: Database,
    work: Callable[[Transaction, Sequence[T], int], None],
    chores: Sequence[T],
    now: int,
) -> None:
    for some in steps(chores, _CHORES_IN_A_STEP):
        database.write(work, some, now)


def _pass_over_abandoned(tx: Transaction, task_ids: Sequence[int], now: int) -> None:
    for task_id in sorted({*task_ids}.intersection(tasks.abandoned_audits(tx, now))):
        pass_over(tx, task_id, now)


def _lapse_second_reviews(tx: Transaction, questions: Sequence[str], now: int) -> None:
    for question in questions:
        tasks.lapse_second_reviews(tx, question, now - SECOND_REVIEW_LIFE)


def _ask_again(tx: Transaction, disputes: Sequence[DecisionRef], now: int) -> None:
    for question in sorted({each.question for each in disputes}):
        for decision in tasks.disputes_asked_once(tx, question):
            if decision in disputes:  # and so nobody has ruled on it meanwhile
                ask_again(tx, decision, now)


def is_team_of_one(tx: Transaction, now: int) -> bool:
    """Say whether whoever worked last has no colleague."""
    latest = reviewers.last_seen(tx)
    return latest is not None and ReviewerSession(tx, latest.name, now).alone_so_far
