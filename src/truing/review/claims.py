"""Handing tasks out: the mix of purposes, blindness, and leases."""

from collections.abc import Collection, Sequence
from hashlib import blake2b
from typing import Any

import msgspec

from truing.errors import NotFoundError
from truing.review import seeding
from truing.review.desk import Desk
from truing.review.lanes import NEVER, Lanes
from truing.review.task import Task
from truing.store.draws import derive_key, draws
from truing.store.tasks import Purpose
from truing.store.transaction import Transaction

REVIEWS: tuple[Purpose, ...] = ("audit", "review", "second")
RULINGS: tuple[Purpose, ...] = ("adjudication",)

# The lane is drawn afresh for each task, so that no backlog starves another and a task's place
# in the day does not give its purpose away.
_SHARES = {"audit": 4, "review": 4, "second": 1, "adjudication": 1}


def claim(
    desk: Desk, purposes: Sequence[Purpose], limit: int, queued_by: int = NEVER
) -> list[Task]:
    """Lease up to `limit` tasks, one by one."""
    lanes, tasks = Lanes(desk, queued_by), list[Task]()
    fronts: dict[str, list[Any] | None] = dict.fromkeys(p for p in purposes if p in lanes.waiting)
    while fronts and len(tasks) < limit:
        purpose = _draw_lane(desk, [*fronts])
        front = fronts[purpose] = fronts[purpose] or lanes.front(purpose, limit - len(tasks))[::-1]
        if not front:
            del fronts[purpose]
            continue
        row = front[-1]
        shown = _what_to_show(desk, [row])
        if shown == "suggestion" and _has_blind_sibling(lanes, row):
            shown = "nothing"
        seeds = _seeds(desk, [row], shown)
        tasks += seeds or [_lease(desk, front.pop(), shown)]
    return tasks


def claim_item(desk: Desk, purposes: Sequence[Purpose]) -> list[Task]:
    """Lease all of one item's free tasks. An item is blind as a whole, or not at all."""
    lanes = Lanes(desk)
    left: list[str] = [purpose for purpose in purposes if purpose in lanes.waiting]
    purpose = _draw_lane(desk, left) if left else None
    while purpose:
        for first in lanes.front(purpose, 1):
            rows = lanes.on_item(first.item, rulings=purpose == "adjudication")
            if purpose != "audit" and any(row.purpose == "audit" for row in rows):
                purpose = "audit"  # which must not be answered out of turn for its siblings' sake
                break
            shown = _what_to_show(desk, rows)
            return _seeds(desk, rows, shown) or [_lease(desk, row, shown) for row in rows]
        else:
            left.remove(purpose)
            purpose = _draw_lane(desk, left) if left else None
    return []


def _draw_lane(desk: Desk, purposes: list[str]) -> str:
    if len(purposes) == 1:
        return purposes[0]
    tickets = [purpose for purpose in purposes for _ in range(_SHARES[purpose])]
    return tickets[int(draws(desk.tx, "lane").one(f"{desk.claims} {desk.name}") * len(tickets))]


def _has_blind_sibling(lanes: Lanes, row: Any) -> bool:
    if {question for each in lanes.waiting.values() for question in each} == {row.question}:
        return False
    return any(sibling.blind for sibling in lanes.on_item(row.item, rulings=False))


def _what_to_show(desk: Desk, rows: list[Any]) -> str:
    if rows[0].purpose == "adjudication":
        return "answers"
    if any(row.blind or row.answer is None for row in rows):
        return "nothing"
    claims = desk.tx.execute(
        "SELECT reviewer, state, exposed FROM claims WHERE item = ?", (rows[0].item,)
    )
    holds_blind = (desk.name, "held", False) in claims.fetchall()
    return "nothing" if holds_blind else "suggestion"


def _seeds(desk: Desk, real: list[Any], shown: str) -> list[Task]:
    return [
        _seeded_task(desk, _record(desk, known, None, known.id, how), known, how)
        for known, how in seeding.draw_seeds(desk, real, shown)
    ]


def _lease(desk: Desk, row: Any, shown: str) -> Task:
    return _task(desk, _record(desk, row, row.id, None, shown), row, shown)


def _record(desk: Desk, row: Any, task_id: int | None, known_id: int | None, shown: str) -> str:
    # A known answer may come round again, and then it is a new task.
    ticket = _ticket(desk.tx, f"{task_id}" if task_id else f"seed {desk.claims} {desk.name}")
    exposed = shown != "nothing"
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


def _ticket(tx: Transaction, name: str) -> str:
    if "tickets" not in tx.cache:
        tx.cache["tickets"] = derive_key(tx, "tickets")
    return blake2b(name.encode(), key=tx.cache["tickets"], digest_size=10).hexdigest()


def _task(desk: Desk, ticket: str, row: Any, shown: str) -> Task:
    if shown == "nothing":
        return Task(ticket, row.item, row.question)
    said = []
    if shown == "answers":
        said = desk.tx.column(
            "SELECT value FROM answers WHERE decision_id = ? ORDER BY id", (row.decision_id,)
        )
    return Task(ticket, row.item, row.question, row.answer, _region(row), tuple(said))


def _seeded_task(desk: Desk, ticket: str, known: Any, shown: str) -> Task:
    if shown == "nothing":
        return Task(ticket, known.item, known.question)
    return Task(
        ticket, known.item, known.question, seeding.suggestion(desk, known, shown), _region(known)
    )


def _region(row: Any) -> dict[str, float] | None:
    return msgspec.json.decode(row.region, type=dict[str, Any]) if row.region else None


def is_lost(desk: Desk, claim: Any) -> bool:
    """Say whether a claim has lapsed and another person now holds its task."""
    return claim.until <= desk.now and bool(
        desk.tx.value(
            """SELECT 1 FROM claims
            WHERE ticket = ? AND reviewer <> ? AND state = 'held' AND until > ?""",
            (claim.ticket, desk.name, desk.now),
        )
    )


def held(desk: Desk, claim: Any) -> Task | None:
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


def find_claim(desk: Desk, ticket: object) -> Any:
    """Give this person's claim on a task, or None."""
    if not (isinstance(ticket, str) and ticket.isascii() and ticket.isalnum()):
        return None
    return desk.tx.row(
        "SELECT * FROM claims WHERE ticket = ? AND reviewer = ?", (ticket, desk.name)
    )


def task_in_hand(desk: Desk, ticket: str) -> Task:
    """Give a task that the person holds, or raise."""
    claim = find_claim(desk, ticket)
    if task := claim and held(desk, claim):
        return task
    raise NotFoundError("You do not hold that task. It may have passed to someone else.")


def renew(desk: Desk, claim: Any) -> Task | None:
    """Start a lease afresh and give its task, or let go of one that cannot be answered now."""
    task = held(desk, claim)
    if claim.state == "held":
        desk.tx.execute(
            "UPDATE claims SET state = ?, until = ? WHERE id = ?",
            ("held", desk.lease_ends, claim.id) if task else ("lost", desk.now, claim.id),
        )
    return task


def resume_item(desk: Desk, purposes: Sequence[Purpose], in_hand: Collection[str]) -> list[Task]:
    """Give back an item that the person holds but no longer has `in_hand`, as after a reload.

    Seeded tasks return just as real ones do, or reloading would tell them apart.
    """
    items: dict[tuple[str, bool], list[Any]] = {}
    for each in desk.tx.rows(
        "SELECT * FROM claims WHERE reviewer = ? AND state = 'held' ORDER BY id", (desk.name,)
    ):
        if each.ticket not in in_hand and (each.shown == "answers") == (purposes == RULINGS):
            items.setdefault((each.item, each.shown == "nothing"), []).append(each)
    for claims in items.values():
        if tasks := [task for each in claims if (task := renew(desk, each))]:
            return tasks
    return []


def note_sighting(desk: Desk, item: str) -> None:
    """Record that the person has seen an item's answers elsewhere, as in its case record."""
    desk.tx.execute(
        """INSERT INTO claims (ticket, reviewer, item, question, shown, exposed, state, until)
        VALUES (?, ?, ?, '', 'answers', TRUE, 'lost', ?) ON CONFLICT DO NOTHING""",
        (_ticket(desk.tx, f"sighting {item}"), desk.name, item, desk.now),
    )
