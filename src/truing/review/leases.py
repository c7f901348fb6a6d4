"""What each person has been handed: recording a lease, and finding, renewing or resuming it."""

from collections.abc import Collection
from hashlib import blake2b
from typing import Any

import msgspec

from truing.errors import NotFoundError
from truing.review import seeding
from truing.review.session import ReviewerSession
from truing.review.task import Task
from truing.store.draws import derive_key
from truing.store.transaction import Transaction

FOR_RULING = ("answers", "doubt")
"""What an adjudicator is shown: all the answers, or all but the model's."""
_BLIND = ("nothing", "doubt")


def lease(desk: ReviewerSession, row: Any, shown: str) -> Task:
    """Hand out a real task."""
    return _task(desk, _record(desk, row, row.id, None, shown), row, shown)


def lease_seed(desk: ReviewerSession, known: Any, shown: str) -> Task:
    """Hand out a known answer, as if it were a task."""
    return _seeded_task(desk, _record(desk, known, None, known.id, shown), known, shown)


def _record(
    desk: ReviewerSession, row: Any, task_id: int | None, known_id: int | None, shown: str
) -> str:
    # A known answer may come round again, and then it is a new task.
    ticket = ticket_for(desk.tx, f"{task_id}" if task_id else f"seed {desk.claims} {desk.name}")
    exposed = shown not in _BLIND
    desk.tx.execute(
        """INSERT INTO claims
            (ticket, reviewer, item, question, task_id, known_id, shown, exposed, state, until)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'held', ?)
        ON CONFLICT (ticket, reviewer) DO UPDATE SET state = 'held', until = excluded.until,
            shown = excluded.shown, exposed = claims.exposed OR excluded.exposed""",
        (
            ticket,
            desk.name,
            row.item,
            row.question,
            task_id,
            known_id,
            shown,
            exposed,
            desk.lease_ends,
        ),
    )
    desk.claims += 1
    desk.pace += 1
    return ticket


def ticket_for(tx: Transaction, name: str) -> str:
    """Give an id that is always the same for a name, and betrays nothing of it."""
    if "tickets" not in tx.cache:
        tx.cache["tickets"] = derive_key(tx, "tickets")
    return blake2b(name.encode(), key=tx.cache["tickets"], digest_size=10).hexdigest()


def _task(desk: ReviewerSession, ticket: str, row: Any, shown: str) -> Task:
    if shown == "nothing":
        return Task(ticket, row.item, row.question)
    said = []
    if shown in FOR_RULING:
        said = desk.tx.column(
            "SELECT value FROM answers WHERE decision_id = ? ORDER BY id", (row.decision_id,)
        )
    if shown == "doubt":
        return Task(ticket, row.item, row.question, answers=tuple(said))
    return Task(ticket, row.item, row.question, row.answer, _region(row), tuple(said))


def _seeded_task(desk: ReviewerSession, ticket: str, known: Any, shown: str) -> Task:
    if shown == "nothing":
        return Task(ticket, known.item, known.question)
    return Task(
        ticket, known.item, known.question, seeding.suggestion(desk, known, shown), _region(known)
    )


def _region(row: Any) -> dict[str, float] | None:
    return msgspec.json.decode(row.region, type=dict[str, Any]) if row.region else None


def is_lost(desk: ReviewerSession, claim: Any) -> bool:
    """Say whether a claim has lapsed and another person now holds its task."""
    return claim.until <= desk.now and bool(
        desk.tx.value(
            """SELECT 1 FROM claims
            WHERE ticket = ? AND reviewer <> ? AND state = 'held' AND until > ?""",
            (claim.ticket, desk.name, desk.now),
        )
    )


def held(desk: ReviewerSession, claim: Any) -> Task | None:
    """Give the task of a claim, as it was first given, if the person may still answer it."""
    if claim.state != "held" or not desk.may_answer(claim.question) or is_lost(desk, claim):
        return None
    if claim.known_id:
        known = seeding.known_answer(desk.tx, claim.known_id)
        return known and _seeded_task(desk, claim.ticket, known, claim.shown)
    row = desk.tx.row(
        """SELECT t.decision_id, t.item, t.question, d.answer, d.region
        FROM tasks t JOIN decisions d ON d.id = t.decision_id
        WHERE t.id = ? AND t.state IN ('open', 'overtaken')""",
        (claim.task_id,),
    )
    return row and _task(desk, claim.ticket, row, claim.shown)


def find_claim(desk: ReviewerSession, ticket: object) -> Any:
    """Give this person's claim on a task, or None."""
    if not (isinstance(ticket, str) and ticket.isascii() and ticket.isalnum()):
        return None
    return desk.tx.row(
        "SELECT * FROM claims WHERE ticket = ? AND reviewer = ?", (ticket, desk.name)
    )


def task_in_hand(desk: ReviewerSession, ticket: str) -> Task:
    """Give a task that the person holds, or raise."""
    claim = find_claim(desk, ticket)
    if task := claim and held(desk, claim):
        return task
    raise NotFoundError("You do not hold that task. It may have passed to someone else.")


def renew(desk: ReviewerSession, claim: Any) -> Task | None:
    """Start a lease afresh and give its task, or let go of one that cannot be answered now."""
    task = held(desk, claim)
    if claim.state == "held":
        desk.tx.execute(
            "UPDATE claims SET state = ?, until = ? WHERE id = ?",
            ("held", desk.lease_ends, claim.id) if task else ("lost", desk.now, claim.id),
        )
    return task


def resume_item(
    desk: ReviewerSession, in_hand: Collection[str], rulings: bool = False
) -> list[Task]:
    """Give back an item that the person holds but no longer has `in_hand`, as after a reload.

    Seeded tasks return just as real ones do, or reloading would tell them apart.
    """
    items: dict[tuple[str, bool], list[Any]] = {}
    for each in desk.tx.rows(
        "SELECT * FROM claims WHERE reviewer = ? AND state = 'held' ORDER BY id", (desk.name,)
    ):
        if each.ticket not in in_hand and (each.shown in FOR_RULING) == rulings:
            items.setdefault((each.item, each.shown in _BLIND), []).append(each)
    for claims in items.values():
        if tasks := [task for each in claims if (task := renew(desk, each))]:
            return tasks
    return []
