"""Taking in answers that were given elsewhere.

Each task passes from its batch to the person who answered it, if the queue could have given it to
them. The answer is then recorded as any other is.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from truing.errors import ConflictError, InputError, NotFoundError
from truing.result import Result
from truing.review import replies
from truing.review.batches import (
    READ_AT_ONCE,
    check_may_review,
    hand_back,
    hand_back_all,
    split_id,
)
from truing.review.counts import Author, PendingCounts
from truing.review.queries import batches, claims, known_answers, tasks
from truing.review.queries.claims import ClaimRow
from truing.review.seeding import FORGOTTEN_AFTER
from truing.review.session import ReviewerSession
from truing.review.task import SKIP, UNSURE, Reply
from truing.store.contents import erased
from truing.store.database import Database
from truing.store.steps import steps
from truing.store.transaction import Transaction

Via = Literal["sheet", "label-studio", "tool"]
_Outcome = Literal["recorded", "repeated", "skipped"]

_ROWS_IN_A_TURN = 25


class ReturnedReview(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What someone made of a pulled task. With no answer, `unsure` or `skip`, it is blank."""

    task: str
    answer: Any = None
    reviewer: str | None = None
    error_class: str | None = None
    seconds: float | None = None
    note: str | None = None
    unsure: bool = False
    """Pass the item to an adjudicator."""
    skip: bool = False
    """Return the task to the queue."""

    @property
    def is_blank(self) -> bool:
        """Whether nothing was said. An empty answer never means that a field is not present."""
        empty = self.answer is None or (isinstance(self.answer, str) and not self.answer.strip())
        return empty and not (self.unsure or self.skip)


class Refusal(msgspec.Struct, frozen=True):
    """An answer that was not recorded."""

    row: int
    """As a spreadsheet shows it, Label Studio's id for the task, or from 1 in a list."""
    task: str
    reason: str


Row = tuple[int, ReturnedReview]


@dataclass(frozen=True, kw_only=True)
class Pushed(Result):
    """What came of each row. Nothing here says which answers were right, or why they were asked."""

    recorded: int
    repeated: int
    """Those that an earlier push had recorded."""
    skipped: int
    blank: int
    refused: list[Refusal]
    still_out: int
    """The tasks of these batches that wait for an answer."""
    handed_back: int
    """Those that went back to the queue because the batches were closed."""


def named_users(pairs: Iterable[str]) -> dict[str, str]:
    """Read ``USER=NAME`` pairs, which say who another tool's users are."""
    users = {}
    for pair in pairs:
        user, _, name = pair.partition("=")
        if not name.strip():
            raise InputError(f"{pair[:60]!r} names nobody. Write a user as NUMBER=NAME.")
        users[user.strip()] = name
    return users


class Pusher:
    """Records rows in short turns. A row that is refused costs no other row."""

    def __init__(
        self, database: Database, now: int, via: Via, *, reviewer: str | None, by: str | None
    ) -> None:
        self._database, self._now = database, now
        self._via, self._reviewer, self._by = via, reviewer, by

    def push(self, rows: Sequence[Row], unread: Sequence[Refusal], *, close: bool) -> Pushed:
        """Record `rows`. `unread` are those that a file's reader has already refused."""
        filled = self._in_order_pulled([row for row in rows if not row[1].is_blank])
        outcomes = [
            outcome
            for some in steps(filled, _ROWS_IN_A_TURN)
            for outcome in self._database.write(self._record_some, some)
        ]
        refused = [*unread, *(each for each in outcomes if isinstance(each, Refusal))]
        holders = {split_id(review.task)[0] for _, review in rows}
        holders |= {split_id(each.task)[0] for each in unread}
        with self._database.read() as tx:
            out = [each for name in sorted(holders) for each in batches.held(tx, name, self._now)]
        if close:
            hand_back_all(self._database, out, self._now)
        return Pushed(
            recorded=outcomes.count("recorded"),
            repeated=outcomes.count("repeated"),
            skipped=outcomes.count("skipped"),
            blank=len(rows) - len(filled),
            refused=sorted(refused, key=lambda each: each.row),
            still_out=0 if close else len(out),
            handed_back=len(out) if close else 0,
        )

    def _in_order_pulled(self, rows: list[Row]) -> list[Row]:
        """Undo the shuffle, so that a turn writes few pages and the feed is in queue order."""
        places: dict[tuple[str, str], int] = {}
        with self._database.read() as tx:
            for some in steps(rows, READ_AT_ONCE):
                found = batches.by_tickets(tx, {split_id(review.task)[1] for _, review in some})
                places |= {key: claim.id for key, claim in found.items()}
        return sorted(rows, key=lambda row: places.get(split_id(row[1].task), 0))

    def _record_some(self, tx: Transaction, rows: Sequence[Row]) -> list[_Outcome | Refusal]:
        counts, outcomes = PendingCounts(), list[_Outcome | Refusal]()
        sessions: dict[str, ReviewerSession] = {}
        for number, review in rows:
            try:
                with tx.savepoint():
                    name = (review.reviewer or "").strip() or self._reviewer or ""
                    session = sessions.get(name) or self._session(tx, name)
                    outcomes.append(_record(session, review, counts))
                    if name not in sessions and outcomes[-1] == "recorded":
                        session.save()  # only now, or a mistyped name would count as a colleague
                        sessions[name] = session
            except (ConflictError, InputError, NotFoundError) as error:
                outcomes.append(Refusal(number, review.task[:40], str(error)))
        counts.write(tx)
        return outcomes

    def _session(self, tx: Transaction, name: str) -> ReviewerSession:
        if not name:
            raise InputError("No reviewer is named. Fill in who gave this answer.")
        session = ReviewerSession(tx, name, self._now)
        session.via, session.sent_by = self._via, self._by
        check_may_review(session)
        return session


def _record(session: ReviewerSession, review: ReturnedReview, counts: PendingCounts) -> _Outcome:
    tx, now, name = session.tx, session.now, session.name
    if not (claim := claims.find(tx, *split_id(review.task))):
        raise NotFoundError("No batch of this ledger has a task with that id.")
    if not session.may_answer(claim.question):
        raise InputError(f"The team of {name} does not work on {claim.question!r}.")
    if review.skip or review.answer is SKIP:
        if claim.state == "held":
            hand_back(tx, [claim.id], now)
            counts.add(Author(claim.question, name, session.team, now), "work", "skipped")
        return "skipped"
    answer = UNSURE if review.unsure else review.answer
    reply = Reply(claim.ticket, answer, review.error_class, review.seconds, note=review.note)
    own = claims.find(tx, name, claim.ticket)
    if own and own.state == "answered":
        if not erased(tx, [claim.item]):  # which may have left nothing to compare it with
            replies.record_reply(session, reply, counts)
        return "repeated"
    _check_still_wanted(tx, claim)
    if claim.task_id and not batches.is_eligible(session, claim.task_id):
        raise ConflictError(
            f"{name} has answered this item before, or has seen the model's answer. Someone else "
            "must answer it."
        )
    claims.set_state(tx, claim, "answered", now)
    if claims.is_held_by_another(tx, name, claim.ticket, now):
        raise ConflictError("The task went back to the queue, and someone else has it now.")
    if claim.known_id and batches.has_met(
        tx, name, claim.item, claim.question, now - FORGOTTEN_AFTER
    ):
        counts = PendingCounts()  # never written: to remember an answer is no measure of care
    claims.hold(
        tx,
        name,
        claim.ticket,
        item=claim.item,
        question=claim.question,
        task_id=claim.task_id,
        known_id=claim.known_id,
        shown="nothing",
        until=session.lease_ends,
    )
    replies.record_reply(session, reply, counts)
    return "recorded"


def _check_still_wanted(tx: Transaction, claim: ClaimRow) -> None:
    if claim.state == "answered":
        raise ConflictError("Someone else has answered this task, and it takes only one answer.")
    if claim.known_id:
        wanted = bool(known_answers.find(tx, claim.known_id))
    else:
        wanted = bool(tasks.find_answerable(tx, claim.task_id))
    if not wanted:
        raise ConflictError(
            "The item has been erased. Delete its row from every copy."
            if erased(tx, [claim.item])
            else "The task has been settled or withdrawn since it was pulled."
        )
