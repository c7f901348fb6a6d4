"""Choosing what to hand out: the mix of purposes, and how much of an item is shown."""

from collections.abc import Sequence
from typing import Any

from truing.review import seeding
from truing.review.eligibility import NEVER, unless
from truing.review.lanes import Lanes
from truing.review.leases import lease, lease_seed, ticket_for
from truing.review.session import ReviewerSession
from truing.review.task import Task
from truing.store.draws import draws
from truing.store.tasks import Purpose

REVIEWS: tuple[Purpose, ...] = ("audit", "review", "second")
RULINGS: tuple[Purpose, ...] = ("adjudication",)

# The lane is drawn afresh for each task, so that no backlog starves another and a task's place
# in the day does not give its purpose away.
_SHARES = {"audit": 4, "review": 4, "second": 1, "adjudication": 1}

_OWN_DOUBT = """c.reviewer = :me AND c.task_id IS NOT NULL
    AND (SELECT purpose = 'audit' AND value IS NULL FROM answers WHERE id = c.answer_id)"""
_WAS_UNSURE = f"SELECT NOT {unless(_OWN_DOUBT, item=':item')}"


def claim(
    desk: ReviewerSession, purposes: Sequence[Purpose], limit: int, queued_by: int = NEVER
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
        tasks += seeds or [lease(desk, front.pop(), shown)]
    return tasks


def claim_item(desk: ReviewerSession, purposes: Sequence[Purpose]) -> list[Task]:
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
            return _seeds(desk, rows, shown) or [lease(desk, row, shown) for row in rows]
        else:
            left.remove(purpose)
            purpose = _draw_lane(desk, left) if left else None
    return []


def _draw_lane(desk: ReviewerSession, purposes: list[str]) -> str:
    if len(purposes) == 1:
        return purposes[0]
    tickets = [purpose for purpose in purposes for _ in range(_SHARES[purpose])]
    return tickets[int(draws(desk.tx, "lane").one(f"{desk.claims} {desk.name}") * len(tickets))]


def _has_blind_sibling(lanes: Lanes, row: Any) -> bool:
    if {question for each in lanes.waiting.values() for question in each} == {row.question}:
        return False
    return any(sibling.blind for sibling in lanes.on_item(row.item, rulings=False))


def _what_to_show(desk: ReviewerSession, rows: list[Any]) -> str:
    if rows[0].purpose == "adjudication":
        return "doubt" if _rules_on_own_audit(desk, rows[0].item) else "answers"
    if any(row.blind or row.answer is None for row in rows):
        return "nothing"
    claims = desk.tx.execute(
        "SELECT reviewer, state, exposed FROM claims WHERE item = ?", (rows[0].item,)
    )
    holds_blind = (desk.name, "held", False) in claims.fetchall()
    return "nothing" if holds_blind else "suggestion"


def _rules_on_own_audit(desk: ReviewerSession, item: str) -> bool:
    """Say whether a ruling would stand in for this person's own audit, and so must be blind."""
    wanted = {"item": item, "me": desk.name}
    return (desk.alone or desk.short_handed) and bool(desk.tx.value(_WAS_UNSURE, wanted))


def _seeds(desk: ReviewerSession, real: list[Any], shown: str) -> list[Task]:
    return [lease_seed(desk, *each) for each in seeding.draw_seeds(desk, real, shown)]


def note_sighting(desk: ReviewerSession, item: str) -> None:
    """Record that the person has seen an item's answers elsewhere, as in its case record."""
    desk.tx.execute(
        """INSERT INTO claims (ticket, reviewer, item, question, shown, exposed, state, until)
        VALUES (?, ?, ?, '', 'answers', TRUE, 'lost', ?) ON CONFLICT DO NOTHING""",
        (ticket_for(desk.tx, f"sighting {item}"), desk.name, item, desk.now),
    )
