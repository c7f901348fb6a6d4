"""Taking in answers that were given elsewhere.

Each task passes from its batch to the person who answered it, if the queue could have given it to
them. The answer is then recorded as any other is.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from truing.accounts.names import looks_like
from truing.errors import ConflictError, InputError, NotFoundError
from truing.result import Result
from truing.review import misplaced, replies
from truing.review.batches import Held, check_may_review, hand_back_all, split_id
from truing.review.leases import hand_back
from truing.review.misplaced import Given
from truing.review.pending import Pending
from truing.review.queries import batches, claims, known_answers
from truing.review.queries.claims import ClaimRow, NewClaim
from truing.review.seeding import FORGOTTEN_AFTER
from truing.review.session import ReviewerSession
from truing.review.task import SKIP, UNSURE, Reply
from truing.store.contents import erased
from truing.store.database import Database
from truing.store.steps import steps
from truing.store.transaction import Transaction

Via = Literal["sheet", "label-studio", "tool"]
_Outcome = Literal["recorded", "repeated", "skipped"]

_ROWS_IN_A_TURN = 50
_USUAL_NAMES = 50
_REFUSALS = (ConflictError, InputError, NotFoundError)


class ReturnedReview(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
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

    def as_reply(self, ticket: str) -> Reply:
        """Give it as the queue takes it."""
        answer = SKIP if self.skip else UNSURE if self.unsure else self.answer
        return Reply(ticket, answer, self.error_class, self.seconds, note=self.note)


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
    new_reviewers: list[str]
    """The names that the ledger had not met before. Each counts as a person from now on."""


def listed_rows(given: Sequence[ReturnedReview] | Sequence[dict[str, Any]]) -> list[Row]:
    """Check the form of a list of reviews, and number them from 1."""
    try:
        return [*enumerate(msgspec.convert(given, list[ReturnedReview]), 1)]
    except msgspec.ValidationError as error:
        raise InputError(f"Cannot read the reviews: {str(error)[:300]}.") from None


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
        self._new_reviewers: set[str] = set()

    def push(
        self,
        rows: Sequence[Row],
        unread: Sequence[Refusal],
        held: Mapping[str, Held],
        *,
        close: bool,
    ) -> Pushed:
        """Record `rows`, given what `find_claims` found. A file's reader has refused `unread`."""
        filled = [row for row in rows if not row[1].is_blank]
        # Undo the shuffle, so that a turn writes few pages and the feed follows the queue.
        filled.sort(key=lambda row: held[row[1].task][1].id if row[1].task in held else 0)
        # Of two new names that look alike, the first is taken. Let that be the commoner.
        names = {number: review.reviewer or self._reviewer or "" for number, review in filled}
        slips = _likely_slips(Counter(names.values()))
        filled.sort(key=lambda row: names[row[0]] in slips)
        outcomes = [
            outcome
            for some in steps(filled, _ROWS_IN_A_TURN)
            for outcome in self._database.write(self._record_some, some)
        ]
        refused = [*unread, *(each for each in outcomes if isinstance(each, Refusal))]
        holders = {holder for holder, _ in held.values()}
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
            new_reviewers=sorted(self._new_reviewers),
        )

    def check_placement(self, rows: Sequence[Row], held: Mapping[str, Held]) -> None:
        """Raise if the answers of a sheet seem to have been moved apart from their tasks."""
        with self._database.read() as tx:
            misplaced.check(tx, self._recordable(tx, rows, held))

    def _recordable(
        self, tx: Transaction, rows: Sequence[Row], held: Mapping[str, Held]
    ) -> Iterator[Given]:
        """Give the new answers that have no fault of their own.

        With the others, someone could try answers against the model's and have none recorded.
        """
        sessions, seen = dict[str, ReviewerSession](), set[int]()
        for _, review in rows:
            holder, claim = held.get(review.task, ("", None))
            if review.is_blank or not claim or claim.state == "answered" or claim.id in seen:
                continue
            with suppress(*_REFUSALS):
                name = self._name(review)
                session = sessions[name] = sessions.get(name) or self._session(tx, name)
                reply = review.as_reply(claim.ticket)
                if reply.answer is not SKIP and session.may_answer(claim.question):
                    value = replies.check_reply(session, claim, reply).value
                    seen.add(claim.id)
                    if value is not None:
                        yield Given(holder, claim, value)

    def _record_some(self, tx: Transaction, rows: Sequence[Row]) -> list[_Outcome | Refusal]:
        pending, outcomes = Pending(), list[_Outcome | Refusal]()
        sessions: dict[str, ReviewerSession] = {}
        keys = [split_id(review.task) for _, review in rows]
        read_ahead = batches.by_tickets(tx, {ticket for _, ticket in keys})
        for (number, review), (holder, ticket) in zip(rows, keys, strict=True):
            # A second row for one task must see what the first has done.
            on_task = read_ahead.pop(ticket, None) or batches.by_tickets(tx, [ticket])[ticket]
            try:
                name = self._name(review)
                session = sessions.get(name) or self._session(tx, name)
                outcomes.append(_record(session, review, holder, on_task, pending))
            except _REFUSALS as error:
                outcomes.append(Refusal(number, review.task[:40], str(error)))
                continue
            if name not in sessions and outcomes[-1] == "recorded":
                session.save()  # only now, or a mistyped name would count as a colleague
                sessions[name] = session
                if session.is_stranger:
                    self._new_reviewers.add(session.name)
        pending.write(tx)
        return outcomes

    def _name(self, review: ReturnedReview) -> str:
        if name := (review.reviewer or "").strip() or self._reviewer:
            return name
        raise InputError("No reviewer is named. Fill in who gave this answer.")

    def _session(self, tx: Transaction, name: str) -> ReviewerSession:
        session = ReviewerSession(tx, name, self._now)
        session.via, session.sent_by = self._via, self._by
        check_may_review(session)
        return session


def _likely_slips(counts: Counter[str]) -> set[str]:
    """Give the names that look like one which is on more rows."""
    usual = counts.most_common(_USUAL_NAMES)
    return {
        name
        for name, count in counts.items()
        if any(more > count and looks_like(name, other) for other, more in usual)
    }


def _record(
    session: ReviewerSession,
    review: ReturnedReview,
    batch: str,
    on_task: Mapping[str, ClaimRow],
    pending: Pending,
) -> _Outcome:
    """Record a row, given the claims on its task by holder, or raise before writing anything."""
    tx, now, name = session.tx, session.now, session.name
    if not (claim := on_task.get(batch)):
        raise NotFoundError("No batch of this ledger has a task with that id.")
    if not session.may_answer(claim.question):
        raise InputError(f"The team of {name} does not work on {claim.question!r}.")
    reply = review.as_reply(claim.ticket)
    if reply.answer is SKIP:
        if claim.state == "held":
            hand_back(tx, [claim.id], now)
            pending.add(session.author(claim.question), "work", "skipped")
        return "skipped"
    if (own := on_task.get(name)) and own.state == "answered":
        if not erased(tx, [claim.item]):  # which may have left nothing to compare it with
            replies.check_repeat(session, own, reply.answer)
        return "repeated"
    _check_may_answer(session, claim)
    others = (each for holder, each in on_task.items() if holder not in (name, batch))
    if any(each.state == "held" and each.until > now for each in others):
        raise ConflictError("The task went back to the queue, and someone else has it now.")
    answer = replies.check_reply(session, claim, reply)
    if claim.known_id and batches.has_met(
        tx, name, claim.item, claim.question, now - FORGOTTEN_AFTER
    ):
        pending = Pending()  # never written: to remember an answer is no measure of care
    answer_id = replies.record_answer(session, claim, answer, pending)
    claims.set_state(tx, claim, "answered", now)
    task = claim.ticket, claim.item, claim.question, claim.task_id, claim.known_id
    claims.add(tx, NewClaim(name, *task, claim.shown, now, answer_id))
    return "recorded"


def _check_may_answer(session: ReviewerSession, claim: ClaimRow) -> None:
    """Raise unless a batch's task still needs an answer, and this person may give it."""
    tx = session.tx
    if claim.state == "answered":
        raise ConflictError("Someone else has answered this task, and it takes only one answer.")
    if claim.task_id:
        eligible = batches.is_eligible(tx, claim.task_id, session.eligibility(rulings=False))
    else:
        eligible = True if known_answers.find(tx, claim.known_id) else None
    if eligible is None:
        raise ConflictError(
            "The item has been erased. Delete its row from every copy."
            if erased(tx, [claim.item])
            else "The task has been settled or withdrawn since it was pulled."
        )
    if not eligible:
        raise ConflictError(
            f"{session.name} has answered this item before, or has seen the model's answer. "
            "Someone else must answer it."
        )
