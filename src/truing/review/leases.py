"""What each person has been handed: recording a lease, and finding, renewing or resuming it."""

from collections.abc import Collection, Sequence
from hashlib import blake2b
from typing import Any

import msgspec

from truing.accounts.people import User
from truing.errors import NotFoundError
from truing.review import seeding
from truing.review.queries import answers, batches, claims, known_answers, reviewers, tasks
from truing.review.queries.claims import BLIND, FOR_RULING, ClaimRow, NewClaim, Shown
from truing.review.queries.known_answers import KnownAnswerRow
from truing.review.queries.tasks import TaskRow
from truing.review.session import ReviewerSession
from truing.review.task import Task
from truing.review.unsettled import pass_over
from truing.store.draws import derive_key
from truing.store.transaction import Transaction

HANDED_BACK_IN_A_TURN = 50


def lease(session: ReviewerSession, task: TaskRow, shown: Shown) -> Task:
    """Hand out a real task."""
    ticket = ticket_for(session.tx, str(task.id))
    _record_lease(session, ticket, task, shown)
    return _real_task(session, ticket, task, shown)


def lease_seed(session: ReviewerSession, known: KnownAnswerRow, shown: Shown) -> Task:
    """Hand out a known answer, as if it were a task."""
    # A known answer may come round again, and then it is a new task.
    ticket = ticket_for(session.tx, f"seed {session.draw_key}")
    _record_lease(session, ticket, known, shown)
    return _seeded_task(session, ticket, known, shown)


def _record_lease(
    session: ReviewerSession, ticket: str, leased: TaskRow | KnownAnswerRow, shown: Shown
) -> None:
    claims.add(session.tx, new_claim(session.name, ticket, leased, shown, session.lease_ends))
    session.count_claims(1)


def new_claim(
    holder: str, ticket: str, leased: TaskRow | KnownAnswerRow, shown: Shown, until: int
) -> NewClaim:
    """Describe the claim on a real task or a seeded one."""
    task_id, known_id = (leased.id, None) if isinstance(leased, TaskRow) else (None, leased.id)
    return NewClaim(holder, ticket, leased.item, leased.question, task_id, known_id, shown, until)


def hand_back(tx: Transaction, claim_ids: Sequence[int], now: int) -> None:
    """Return a batch's tasks to the queue. An audit may be a hard one, so it counts as seen."""
    task_ids = batches.let_go(tx, claim_ids, now)
    batches.return_to_lanes(tx, task_ids)
    for task_id in filter(None, task_ids):
        pass_over(tx, task_id, now)


def hand_back_lapsed(tx: Transaction, now: int) -> None:
    """Return the first few tasks of any batches whose time is up."""
    if lapsed := batches.lapsed(tx, now, HANDED_BACK_IN_A_TURN):
        hand_back(tx, lapsed, now)


def ticket_for(tx: Transaction, name: str) -> str:
    """Make a task's outward id. It is always the same for a name, and reveals nothing of it."""
    if "tickets" not in tx.cache:
        tx.cache["tickets"] = derive_key(tx, "tickets")
    return blake2b(name.encode(), key=tx.cache["tickets"], digest_size=10).hexdigest()


def _real_task(session: ReviewerSession, ticket: str, task: TaskRow, shown: Shown) -> Task:
    given: tuple[str | None, ...] = ()
    if shown in FOR_RULING:
        given = tuple(each.value for each in answers.for_decision(session.tx, task.decision_id))
    if shown in BLIND:  # and with no notes, which might quote the model's answer
        return Task(ticket, task.item, task.question, answers=given)
    notes = tuple(answers.notes_on(session.tx, task.decision_id)) if given else ()
    return Task(ticket, task.item, task.question, task.answer, _region(task.region), given, notes)


def _seeded_task(
    session: ReviewerSession, ticket: str, known: KnownAnswerRow, shown: Shown
) -> Task:
    if shown == "nothing":
        return Task(ticket, known.item, known.question)
    suggestion = seeding.suggestion(session, known, shown)
    return Task(ticket, known.item, known.question, suggestion, _region(known.region))


def _region(stored: str | None) -> dict[str, float] | None:
    return msgspec.json.decode(stored, type=dict[str, Any]) if stored else None


def is_lost(session: ReviewerSession, claim: ClaimRow) -> bool:
    """Say whether a claim has lapsed and another person now holds its task."""
    if claim.until > session.now:
        return False
    return claims.is_held_by_another(session.tx, session.name, claim.ticket, session.now)


def _answerable_task(session: ReviewerSession, claim: ClaimRow) -> Task | None:
    """Rebuild the task of a claim as it was first shown, if the person may still answer it."""
    if claim.state != "held" or not session.may_answer(claim.question) or is_lost(session, claim):
        return None
    if claim.known_id:
        known = known_answers.find(session.tx, claim.known_id)
        return _seeded_task(session, claim.ticket, known, claim.shown) if known else None
    task = tasks.find_answerable(session.tx, claim.task_id)
    return _real_task(session, claim.ticket, task, claim.shown) if task else None


def find_claim(session: ReviewerSession, ticket: object) -> ClaimRow | None:
    """Look up this person's claim on a task, given an id that may be anything."""
    if not (isinstance(ticket, str) and ticket.isascii() and ticket.isalnum()):
        return None
    return claims.find(session.tx, session.name, ticket)


def task_in_hand(session: ReviewerSession, ticket: str) -> Task:
    """Return a task that the person holds, or raise NotFoundError."""
    claim = find_claim(session, ticket)
    if claim and (task := _answerable_task(session, claim)):
        return task
    raise NotFoundError("You do not hold that task. It may have passed to someone else.")


def renew(session: ReviewerSession, claim: ClaimRow) -> Task | None:
    """Start a lease afresh and return its task, or let go of one that cannot be answered now."""
    task = _answerable_task(session, claim)
    if task:
        claims.set_state(session.tx, claim, "held", session.lease_ends)
    elif claim.state == "held":
        claims.set_state(session.tx, claim, "lost", session.now)
    return task


def release_forbidden(tx: Transaction, user: User, now: int) -> None:
    """Let go of the tasks that a person holds, and that their account no longer allows."""
    reviewer = reviewers.find(tx, user.name)
    roles = user.roles - {"auditor"} if user.active else frozenset()
    for claim in claims.held_by(tx, reviewer.name) if reviewer else ():
        has_role = roles - {"reviewer"} if claim.shown in FOR_RULING else roles
        if not (has_role and user.may_see(claim.question)):
            claims.set_state(tx, claim, "lost", now)


def resume_item(
    session: ReviewerSession, in_hand: Collection[str], rulings: bool = False
) -> list[Task]:
    """Hand back an item that the person holds but no longer has `in_hand`, as after a reload.

    Seeded tasks return just as real ones do, or reloading would tell them apart. A lapsed lease on
    what is `in_hand` is renewed, or its task would be free, and be handed to them a second time.
    """
    by_item: dict[tuple[str, bool], list[ClaimRow]] = {}
    for claim in claims.held_by(session.tx, session.name):
        if claim.ticket in in_hand:
            if claim.until <= session.now:
                renew(session, claim)
        elif (claim.shown in FOR_RULING) == rulings:
            by_item.setdefault((claim.item, claim.shown in BLIND), []).append(claim)
    for held in by_item.values():
        if renewed := [task for claim in held if (task := renew(session, claim))]:
            return renewed
    return []
