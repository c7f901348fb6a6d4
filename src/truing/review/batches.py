"""Handing a batch of tasks to another tool, and taking back those that it does not answer.

A batch holds its tasks as a person does, by claims under a name of its own. Every task is blind.
A task's outward id is the batch's code and the task's ticket, which no spreadsheet takes for a
number or a date.
"""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from truing.accounts.names import loose_key
from truing.errors import InputError, NotFoundError
from truing.policy.question import Question
from truing.result import Result
from truing.review import seeding
from truing.review.claims import REVIEWS, draw_lane
from truing.review.lanes import Lanes
from truing.review.leases import ticket_for
from truing.review.queries import batches, claims, items
from truing.review.queries.known_answers import KnownAnswerRow
from truing.review.queries.tasks import TaskRow
from truing.review.session import ReviewerSession
from truing.review.unsettled import pass_over
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.steps import steps
from truing.store.tasks import BATCH, Purpose
from truing.store.times import DAY, to_datetime
from truing.store.transaction import Transaction

MAX_DAYS = 30
_ITEMS_IN_A_TURN = 50
READ_AT_ONCE = 2_000
_TASK_ID = re.compile(r"(b[0-9a-f]{9})-([0-9a-f]{20})")


class PulledTask(msgspec.Struct, frozen=True):
    """One question about one item. Nothing in it says why it was queued."""

    task: str
    """The id under which to answer it."""
    item: str
    """A name that the item has only in this batch, or its id if there is nothing else to show."""
    question: str
    content: Any
    files: list[str]
    """The media types of the item's attachments, by position."""


class AskedQuestion(msgspec.Struct, frozen=True):
    """What a reviewer is told of a question."""

    wording: str
    labels: tuple[str, ...]
    """Empty if the answer is typed."""
    guidance: str | None
    tags: tuple[str, ...] = ()
    """The tags of which any number may be chosen, if the question lists them."""
    form: str | None = None
    """How to type tags, a record or rows."""


@dataclass(frozen=True, kw_only=True)
class Batch(Result):
    """Tasks that are out in another tool, in an order that means nothing."""

    tasks: list[PulledTask]
    questions: dict[str, AskedQuestion]
    reviewer: str | None
    """The person for whom it was pulled, if any."""
    until: datetime
    """When the tasks that have no answer go back to the queue."""

    main_fields = ("reviewer", "until")


def split_id(task: str) -> tuple[str, str]:
    """Give the holder and the ticket that a task's id names, or empty text if it is no such id."""
    parts = _TASK_ID.fullmatch(task.strip().lower())
    return (BATCH + parts[1], parts[2]) if parts else ("", "")


class Puller:
    """Makes one batch. It reads the lanes from a snapshot, and leases from them in short turns."""

    def __init__(
        self,
        database: Database,
        now: int,
        days: float,
        reviewer: str | None,
        questions: str | Iterable[str] | None,
    ) -> None:
        if not 0 < days <= MAX_DAYS:
            raise InputError(f"A batch may be out for up to {MAX_DAYS} days, and not for {days!r}.")
        self._database, self._now, self._until = database, now, now + round(days * DAY)
        self._reviewer = reviewer
        self._questions = [questions] if isinstance(questions, str) else questions and [*questions]
        self._holder, self._full = "", False
        self._fronts: dict[Purpose, deque[str]] = {}
        self._tickets: list[str] = []
        self._seeded: set[str] = set()

    def pull(self, limit: int) -> Batch:
        """Lease whole items, up to `limit` tasks unless the first item alone has more."""
        if not isinstance(limit, int) or limit < 1:
            raise InputError(f"limit is {limit!r}, but must be a whole number, 1 or more.")
        taken = -1
        # A lane may first give only its pressing tasks, so read again while that finds more.
        while taken < len(self._tickets) and not self._full:
            taken = len(self._tickets)
            self._read_lanes(limit - taken)
            while any(self._fronts.values()) and not self._full:
                self._database.write(self._lease_some, limit)
        with self._database.read() as tx:
            found = find_tasks(tx, [f"{self._holder[len(BATCH) :]}-{t}" for t in self._tickets])
            # By the items' secret names, so that the order keeps nothing of the lanes.
            order = {task.task: _alias(tx, self._holder, task.item) for task in found.values()}
            tasks = sorted(found.values(), key=lambda task: (order[task.task], task.question))
            asked = {name: _asked(tx, name) for name in sorted({task.question for task in tasks})}
        until = to_datetime(self._until)
        return Batch(tasks=tasks, questions=asked, reviewer=self._reviewer, until=until)

    def undo(self) -> None:
        """Free the tasks as if they had never been pulled, since nobody was shown them."""
        with self._database.read() as tx:
            held = batches.held(tx, self._holder, self._now)
        for some in steps(held, READ_AT_ONCE):
            self._database.write(batches.delete, some)

    def _read_lanes(self, room: int) -> None:
        with self._database.read() as tx:
            session = self._session(tx)
            check_may_review(session)
            lanes = Lanes(session)
            for purpose in (each for each in REVIEWS if each in lanes.waiting):
                # An item that waits for an audit comes in the audits' own random order.
                front = lanes.front(purpose, room, "free" if purpose == "audit" else "unaudited")
                self._fronts[purpose] = deque(task.item for task in front)

    def _session(self, tx: Transaction) -> ReviewerSession:
        if self._reviewer is not None:
            return ReviewerSession(tx, self._reviewer, self._now, questions=self._questions or None)
        # Someone new, whose whole week's work this is. They are never saved.
        name = ticket_for(tx, f"stranger {self._holder}")
        session = ReviewerSession(tx, name, self._now, questions=self._questions or None)
        session.tasks_per_week = session.tasks_claimed = len(self._tickets)
        return session

    def _lease_some(self, tx: Transaction, limit: int) -> None:
        if not self._holder:
            code = ticket_for(tx, f"batch {tx.last_id('claims')} {self._now}")
            self._holder = f"{BATCH}b{code[:9]}"
        session = self._session(tx)
        lanes = Lanes(session)
        for _ in range(_ITEMS_IN_A_TURN):
            if not (waiting := [purpose for purpose, front in self._fronts.items() if front]):
                break
            front = self._fronts[draw_lane(session, waiting)]
            if not (real := lanes.on_item(front[0], rulings=False)):
                front.popleft()
            elif self._tickets and len(self._tickets) + len(real) > limit:
                self._full = True
                break
            elif seeds := self._new_seeds(session, real):
                self._lease(session, seeds)
            else:
                self._lease(session, real)
                front.popleft()
        self._full |= len(self._tickets) >= limit
        if self._reviewer is not None:
            session.save()

    def _new_seeds(self, session: ReviewerSession, real: list[TaskRow]) -> list[KnownAnswerRow]:
        seeds = [known for known, _ in seeding.draw_seeds(session, real, "nothing")]
        if not seeds or seeds[0].item in self._seeded:
            return []
        self._seeded.add(seeds[0].item)
        return seeds

    def _lease(self, session: ReviewerSession, leased: Sequence[TaskRow | KnownAnswerRow]) -> None:
        for each in leased:
            is_real = isinstance(each, TaskRow)
            name = str(each.id) if is_real else f"seed {self._holder} {each.id}"
            self._tickets.append(ticket_for(session.tx, name))
            claims.hold(
                session.tx,
                self._holder,
                self._tickets[-1],
                item=each.item,
                question=each.question,
                task_id=each.id if is_real else None,
                known_id=None if is_real else each.id,
                shown="nothing",
                until=self._until,
            )
        session.tasks_claimed += len(leased)
        session.tasks_per_week += len(leased)


def check_may_review(session: ReviewerSession) -> None:
    """Raise if a person's account does not let them review, or their name seems misspelt."""
    if session.is_stranger:  # who could otherwise give the second review of their own answer
        key = loose_key(session.name)
        for name in batches.names(session.tx):
            if loose_key(name) == key:
                raise InputError(
                    f"{session.name!r} looks like another spelling of {name!r}. Write that name, "
                    "or if this is someone else, give them an account."
                )
    if session.account and not (session.account.active and session.account.may_review):
        raise InputError(f"The account of {session.name} is switched off, or may not review.")


def _alias(tx: Transaction, holder: str, item: str) -> str:
    # An id would give away a known answer or a second review, by its look or its age.
    return f"i{ticket_for(tx, f'item {holder} {item}')[:12]}"


def _asked(tx: Transaction, name: str) -> AskedQuestion:
    state = active_config(tx).question(tx, name)
    settings, structure = state.settings, state.question.structure
    form = structure.form if structure else None
    wording, guidance = settings.wording or name, settings.review.guidance
    return AskedQuestion(wording, settings.labels, guidance, settings.tags, form)


def question_named(tx: Transaction, name: str) -> Question:
    """Return a question as it is asked now."""
    return active_config(tx).question(tx, name).question


def find_tasks(tx: Transaction, task_ids: Sequence[str]) -> dict[str, PulledTask]:
    """Map those of some ids that batches gave out to their tasks, with content as it is now."""
    found = {}
    for some in steps(task_ids, READ_AT_ONCE):
        keys = {task: split_id(task) for task in some}
        every = batches.by_tickets(tx, {ticket for _, ticket in keys.values()})
        held = {task: every[key] for task, key in keys.items() if key in every}
        bodies, files = batches.material(tx, {claim.item for claim in held.values()})
        for task, claim in held.items():
            item = claim.item
            content = msgspec.json.decode(bodies.get(item, "null"))
            name = _alias(tx, keys[task][0], item) if content or item in files else item
            found[task] = PulledTask(task, name, claim.question, content, files.get(item, []))
    return found


def attachment(tx: Transaction, task: str, position: int, now: int) -> tuple[bytes, str]:
    """Return an attachment's bytes and media type, only while its task is out."""
    claim = claims.find(tx, *split_id(task))
    is_out = claim and claim.state == "held" and claim.until > now
    if claim and is_out and (found := items.attachment_data(tx, claim.item, position)):
        return found
    raise NotFoundError("No task that is out in a batch has that attachment.")


def hand_back(tx: Transaction, claim_ids: Sequence[int], now: int) -> None:
    """Return tasks to the queue. An audit among them may be a hard one, so it counts as seen."""
    for task_id in filter(None, batches.let_go(tx, claim_ids, now)):
        pass_over(tx, task_id, now)


def hand_back_all(database: Database, claim_ids: Sequence[int], now: int) -> None:
    """Do what `hand_back` does, in short turns."""
    for some in steps(claim_ids, _ITEMS_IN_A_TURN):
        database.write(hand_back, some, now)


def hand_back_lapsed(database: Database, now: int) -> None:
    """End the claims of batches whose time is up."""
    with database.read() as tx:
        lapsed = batches.lapsed(tx, now)
    hand_back_all(database, lapsed, now)
