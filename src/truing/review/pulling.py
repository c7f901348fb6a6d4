"""Taking a batch of tasks from the queue."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import islice

from truing.errors import InputError
from truing.policy.question import Question
from truing.policy.values import NOT_PRESENT, text_key
from truing.review import seeding
from truing.review.batches import (
    READ_AT_ONCE,
    AskedQuestion,
    Batch,
    as_pulled,
    check_may_review,
    hand_back_all_lapsed,
    place_in_batch,
)
from truing.review.claims import REVIEWS, draw_lane
from truing.review.lanes import Lanes, in_turn, needless_reviews
from truing.review.leases import new_claim, ticket_for
from truing.review.queries import batches, claims
from truing.review.queries.claims import NewClaim
from truing.review.queries.known_answers import KnownAnswerRow
from truing.review.queries.tasks import TaskRow
from truing.review.session import ReviewerSession
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.steps import steps
from truing.store.tasks import BATCH, Purpose
from truing.store.times import DAY, to_datetime
from truing.store.transaction import Transaction

_MAX_DAYS = 30
_ITEMS_IN_A_TURN = 100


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
        if not 0 < days <= _MAX_DAYS:
            raise InputError(f"A batch may be out for up to {_MAX_DAYS} days, not for {days!r}.")
        self._database, self._now, self._until = database, now, now + round(days * DAY)
        self._reviewer = reviewer
        self._questions = [questions] if isinstance(questions, str) else [*(questions or ())]
        self._holder, self._full = "", False
        self._fronts: dict[Purpose, deque[str]] = {}
        """The items that are next in each lane."""
        self._claims: dict[str, NewClaim] = {}
        """All that the batch holds, by ticket."""
        self._audited: dict[str, TaskRow] = {}
        """Those of its tasks whose decisions were drawn for audit."""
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
        needless = needless_reviews(self._audited)
        for some in steps([*needless], READ_AT_ONCE):
            self._database.write(claims.delete, self._holder, some)
        held = [
            (self._holder, each) for each in self._claims.values() if each.ticket not in needless
        ]
        with self._database.read() as tx:
            tasks = as_pulled(tx, sorted(held, key=lambda each: place_in_batch(tx, *each)))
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
        session.count_claims(len(self._claims))
        return session

    def _lease_some(self, tx: Transaction, limit: int) -> None:
        if not self._holder:
            code = ticket_for(tx, f"batch {tx.last_id('claims')} {self._now}")
            self._holder = f"{BATCH}b{code[:9]}"
        session = self._session(tx)
        free, new_claims, pulled = self._free_tasks(session), list[NewClaim](), list[int]()
        for _ in range(_ITEMS_IN_A_TURN):
            if not (waiting := [purpose for purpose, front in self._fronts.items() if front]):
                break
            lane = draw_lane(session, waiting)
            item = self._fronts[lane][0]
            real = in_turn(free[item], lane)
            if real and self._claims and len(self._claims) + len(real) > limit:
                self._full = True
                break
            if real and (seeds := self._new_seeds(session, real)):
                new_claims += self._claim(session, seeds)
                continue
            new_claims += self._claim(session, real)
            self._fronts[lane].popleft()
            gone = free[item] if lane == "audit" else real  # a review goes with its audit
            pulled += [task.id for task in gone]
            free[item] = [task for task in free[item] if task not in gone]
        claims.add_many(tx, new_claims)
        batches.take_from_lanes(tx, pulled)
        self._full |= len(self._claims) >= limit
        if self._reviewer is not None:
            session.save()

    def _free_tasks(self, session: ReviewerSession) -> defaultdict[str, list[TaskRow]]:
        """Give the tasks that are free now, for each item that this turn could reach."""
        items = {item for each in self._fronts.values() for item in islice(each, _ITEMS_IN_A_TURN)}
        free = defaultdict[str, list[TaskRow]](list)
        for task in Lanes(session).on_items(items, rulings=False):
            free[task.item].append(task)
        return free

    def _new_seeds(self, session: ReviewerSession, real: list[TaskRow]) -> list[KnownAnswerRow]:
        seeds = [known for known, _ in seeding.draw_seeds(session, real, "nothing")]
        if not seeds or seeds[0].item in self._seeded:
            return []
        self._seeded.add(seeds[0].item)
        return seeds

    def _claim(
        self, session: ReviewerSession, tasks: Sequence[TaskRow | KnownAnswerRow]
    ) -> list[NewClaim]:
        """Add tasks to the batch, and give the claims that are to be written for them."""
        made = []
        for task in tasks:
            name = str(task.id) if isinstance(task, TaskRow) else f"seed {self._holder} {task.id}"
            ticket = ticket_for(session.tx, name)
            self._claims[ticket] = new_claim(self._holder, ticket, task, "nothing", self._until)
            made.append(self._claims[ticket])
            if isinstance(task, TaskRow) and task.audited:
                self._audited[ticket] = task
        session.count_claims(len(tasks))
        return made


def _asked(tx: Transaction, name: str) -> AskedQuestion:
    state = active_config(tx).question(tx, name)
    settings, structure = state.settings, state.question.structure
    form, guide = structure.form if structure else None, _guide(state.question)
    wording, guidance = settings.wording or name, settings.review.guidance
    return AskedQuestion(wording, settings.labels, guidance, settings.tags, form, guide)


def _guide(question: Question) -> str:
    if question.structure:
        members = [*question.members] or ["name"]
        return question.structure.guide(question.tags if question.field_type == "tags" else members)
    if question.has_label_list:
        labels = question.labels
        return "\n".join(labels if question.is_ordered else sorted(labels, key=text_key))
    return f"the value, or: {NOT_PRESENT}"
