"""Handing a batch of tasks to another tool, and taking back those that it does not answer.

A batch holds its tasks as a person does, by claims under a name of its own. Every task is blind.
A task's outward id is the batch's code and the task's ticket, which no spreadsheet takes for a
number or a date.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from truing.accounts.names import loose_key
from truing.errors import InputError, NotFoundError
from truing.policy.question import Question
from truing.result import Result
from truing.review import seeding
from truing.review.claims import REVIEWS, draw_lane
from truing.review.lanes import Lanes, in_turn
from truing.review.leases import HANDED_BACK_IN_A_TURN, hand_back, new_claim, ticket_for
from truing.review.queries import batches, claims, items
from truing.review.queries.claims import ClaimRow, NewClaim
from truing.review.queries.known_answers import KnownAnswerRow
from truing.review.queries.tasks import TaskRow
from truing.review.session import ReviewerSession
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.steps import steps
from truing.store.tasks import BATCH, Purpose
from truing.store.times import DAY, to_datetime
from truing.store.transaction import Transaction

MAX_DAYS = 30
_ITEMS_IN_A_TURN = 100
_MOST_LAPSED = 10_000_000
READ_AT_ONCE = 2_000
_TASK_ID = re.compile(r"(b[0-9a-f]{9})-([0-9a-f]{20})")


class PulledTask(msgspec.Struct, frozen=True, gc=False):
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


Held = tuple[str, ClaimRow]
"""The name of a batch, and its claim on a task."""


def split_id(task: str) -> tuple[str, str]:
    """Give the holder and the ticket that a task's id names, or empty text if it is no such id."""
    parts = _TASK_ID.fullmatch(task.strip().lower())
    return (BATCH + parts[1], parts[2]) if parts else ("", "")


class _Turn(NamedTuple):
    """What one turn of a `Puller` has to write."""

    claims: list[NewClaim]
    needless: list[str]
    """The tickets of reviews whose audits have since come into the batch."""
    pulled: list[int]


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
        self._claims: dict[str, NewClaim] = {}
        """What the batch holds, by ticket."""
        self._early_reviews: dict[int, str] = {}
        """The tickets of reviews whose audits may yet come into the batch, by decision."""
        self._seeded: set[str] = set()

    def pull(self, limit: int) -> Batch:
        """Lease whole items, up to `limit` tasks unless the first item alone has more."""
        if not isinstance(limit, int) or limit < 1:
            raise InputError(f"limit is {limit!r}, but must be a whole number, 1 or more.")
        hand_back_all_lapsed(self._database, self._now)
        taken = -1
        # A lane may first give only its pressing tasks, so read again while that finds more.
        while taken < len(self._claims) and not self._full:
            taken = len(self._claims)
            self._read_lanes(limit - taken)
            while any(self._fronts.values()) and not self._full:
                self._database.write(self._lease_some, limit)
        with self._database.read() as tx:
            # By the items' secret names, so that the order keeps nothing of the lanes.
            held = sorted(
                self._claims.values(), key=lambda claim: place_in_batch(tx, self._holder, claim)
            )
            tasks = _as_pulled(tx, [(self._holder, claim) for claim in held])
            asked = {name: _asked(tx, name) for name in sorted({task.question for task in tasks})}
        until = to_datetime(self._until)
        return Batch(tasks=tasks, questions=asked, reviewer=self._reviewer, until=until)

    def undo(self) -> None:
        """Free the tasks as if they had never been pulled, since nobody was shown them."""

        def free(tx: Transaction, tickets: Sequence[str]) -> None:
            batches.return_to_lanes(tx, claims.delete(tx, self._holder, tickets))

        for some in steps([*self._claims], READ_AT_ONCE):
            self._database.write(free, some)

    def _read_lanes(self, room: int) -> None:
        with self._database.read() as tx:
            session = self._session(tx)
            check_may_review(session)
            lanes = Lanes(session)
            for purpose in (each for each in REVIEWS if each in lanes.waiting):
                self._fronts[purpose] = deque(task.item for task in lanes.front(purpose, room))

    def _session(self, tx: Transaction) -> ReviewerSession:
        if self._reviewer is not None:
            return ReviewerSession(tx, self._reviewer, self._now, questions=self._questions or None)
        # Someone new, whose whole week's work this is. They are never saved.
        name = ticket_for(tx, f"stranger {self._holder}")
        session = ReviewerSession(tx, name, self._now, questions=self._questions or None)
        session.tasks_per_week = session.tasks_claimed = len(self._claims)
        return session

    def _lease_some(self, tx: Transaction, limit: int) -> None:
        if not self._holder:
            code = ticket_for(tx, f"batch {tx.last_id('claims')} {self._now}")
            self._holder = f"{BATCH}b{code[:9]}"
        session = self._session(tx)
        ahead = {item for each in self._fronts.values() for item in islice(each, _ITEMS_IN_A_TURN)}
        free = defaultdict[str, list[TaskRow]](list)
        for task in Lanes(session).on_items(ahead, rulings=False):
            free[task.item].append(task)
        turn = _Turn([], [], [])
        for _ in range(_ITEMS_IN_A_TURN):
            if not (waiting := [purpose for purpose, front in self._fronts.items() if front]):
                break
            lane = draw_lane(session, waiting)
            item = self._fronts[lane][0]
            if not (real := in_turn(free[item], lane)):
                self._fronts[lane].popleft()
            elif self._claims and len(self._claims) + len(real) > limit:
                self._full = True
                break
            elif seeds := self._new_seeds(session, real):
                self._lease(session, seeds, turn)
            else:
                self._lease(session, real, turn)
                # In the audits' lane nothing is left, since an audit answers its review too.
                left = [] if lane == "audit" else [each for each in free[item] if each not in real]
                turn.pulled.extend(each.id for each in free[item] if each not in left)
                free[item] = left
        claims.add_many(tx, turn.claims)
        if turn.needless:
            claims.delete(tx, self._holder, turn.needless)
        batches.take_from_lanes(tx, turn.pulled)
        self._full |= len(self._claims) >= limit
        if self._reviewer is not None:
            session.save()

    def _new_seeds(self, session: ReviewerSession, real: list[TaskRow]) -> list[KnownAnswerRow]:
        seeds = [known for known, _ in seeding.draw_seeds(session, real, "nothing")]
        if not seeds or seeds[0].item in self._seeded:
            return []
        self._seeded.add(seeds[0].item)
        return seeds

    def _lease(
        self, session: ReviewerSession, leased: Sequence[TaskRow | KnownAnswerRow], turn: _Turn
    ) -> None:
        for each in leased:
            name = str(each.id) if isinstance(each, TaskRow) else f"seed {self._holder} {each.id}"
            ticket = ticket_for(session.tx, name)
            self._claims[ticket] = new_claim(self._holder, ticket, each, "nothing", self._until)
            turn.claims.append(self._claims[ticket])
            if isinstance(each, TaskRow) and each.audited and each.purpose == "review":
                self._early_reviews[each.decision_id] = ticket
            elif isinstance(each, TaskRow) and each.decision_id in self._early_reviews:
                turn.needless.append(
                    self._claims.pop(self._early_reviews.pop(each.decision_id)).ticket
                )
        session.count_claims(len(leased))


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


def place_in_batch(tx: Transaction, holder: str, claim: ClaimRow | NewClaim) -> tuple[str, ...]:
    """Give the key by which tasks are ordered as they were pulled, which is at random."""
    return holder, _alias(tx, holder, claim.item), claim.question


def _asked(tx: Transaction, name: str) -> AskedQuestion:
    state = active_config(tx).question(tx, name)
    settings, structure = state.settings, state.question.structure
    form = structure.form if structure else None
    wording, guidance = settings.wording or name, settings.review.guidance
    return AskedQuestion(wording, settings.labels, guidance, settings.tags, form)


def question_named(tx: Transaction, name: str) -> Question:
    """Return a question as it is asked now."""
    return active_config(tx).question(tx, name).question


def find_claims(tx: Transaction, task_ids: Iterable[str]) -> dict[str, Held]:
    """Map those of some ids that batches gave out to the batch's name and its claim."""
    found = {}
    for some in steps([*task_ids], READ_AT_ONCE):
        keys = {task: split_id(task) for task in some}
        every = batches.by_tickets(tx, {ticket for _, ticket in keys.values()})
        for task, (holder, ticket) in keys.items():
            if claim := every[ticket].get(holder):
                found[task] = holder, claim
    return found


def tasks_of(tx: Transaction, held: Mapping[str, Held]) -> dict[str, PulledTask]:
    """Give the tasks of what `find_claims` found, with their content as it is now."""
    return dict(zip(held, _as_pulled(tx, [*held.values()]), strict=True))


def _as_pulled(
    tx: Transaction, held: Sequence[tuple[str, ClaimRow | NewClaim]]
) -> list[PulledTask]:
    tasks = []
    for some in steps(held, READ_AT_ONCE):
        bodies, files = batches.material(tx, {claim.item for _, claim in some})
        for holder, claim in some:
            task_id, item = f"{holder.removeprefix(BATCH)}-{claim.ticket}", claim.item
            content = msgspec.json.decode(bodies.get(item, "null"))
            name = _alias(tx, holder, item) if content or item in files else item
            tasks.append(PulledTask(task_id, name, claim.question, content, files.get(item, [])))
    return tasks


def attachment(tx: Transaction, task: str, position: int, now: int) -> tuple[bytes, str]:
    """Return an attachment's bytes and media type, only while its task is out."""
    claim = claims.find(tx, *split_id(task))
    is_out = claim and claim.state == "held" and claim.until > now
    if claim and is_out and (found := items.attachment_data(tx, claim.item, position)):
        return found
    raise NotFoundError("No task that is out in a batch has that attachment.")


def hand_back_all(database: Database, claim_ids: Sequence[int], now: int) -> None:
    """Return tasks to the queue, in short turns."""
    for some in steps(claim_ids, HANDED_BACK_IN_A_TURN):
        database.write(hand_back, some, now)


def hand_back_all_lapsed(database: Database, now: int) -> None:
    """End the claims of batches whose time is up."""
    with database.read() as tx:
        lapsed = batches.lapsed(tx, now, _MOST_LAPSED)
    hand_back_all(database, lapsed, now)
