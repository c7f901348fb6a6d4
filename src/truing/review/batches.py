"""Batches: the tasks that are out in another tool, and taking back those that it does not answer.

A batch holds its tasks as a person does, by claims under a name of its own. Every task is blind.
A task's outward id is the batch's code and the task's ticket, which no spreadsheet takes for a
number or a date.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from truing.accounts.names import looks_like
from truing.errors import InputError, NotFoundError
from truing.policy.question import Question
from truing.result import Result
from truing.review.leases import HANDED_BACK_IN_A_TURN, hand_back, ticket_for
from truing.review.queries import batches, claims, items
from truing.review.queries.claims import ClaimRow, NewClaim
from truing.review.session import ReviewerSession
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.steps import steps
from truing.store.tasks import BATCH
from truing.store.transaction import Transaction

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
    """How to type tags, a record or rows, in a few words."""
    guide: str = ""
    """The answers, or how to type one, in full."""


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


def check_may_review(session: ReviewerSession) -> None:
    """Raise if a person's account does not let them review, or their name seems misspelt."""
    if session.is_stranger:  # who could otherwise give the second review of their own answer
        for name in batches.names(session.tx):
            if looks_like(session.name, name):
                raise InputError(
                    f"{session.name!r} looks like another spelling of {name!r}. Write that name, "
                    "or if this is someone else, first add them with `truing users add`."
                )
    if session.account and not (session.account.active and session.account.may_review):
        raise InputError(f"The account of {session.name} is switched off, or may not review.")


def _alias(tx: Transaction, holder: str, item: str) -> str:
    # An id would give away a known answer or a second review, by its look or its age.
    return f"i{ticket_for(tx, f'item {holder} {item}')[:12]}"


def place_in_batch(tx: Transaction, holder: str, claim: ClaimRow | NewClaim) -> tuple[str, ...]:
    """Give the key by which tasks are ordered as they were pulled, which is at random."""
    return holder, _alias(tx, holder, claim.item), claim.question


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
    """Give the tasks of what `find_claims` found, by their ids."""
    return dict(zip(held, as_pulled(tx, [*held.values()]), strict=True))


def as_pulled(tx: Transaction, held: Sequence[tuple[str, ClaimRow | NewClaim]]) -> list[PulledTask]:
    """Give the task of each batch's claim, with its content as it is now."""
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
