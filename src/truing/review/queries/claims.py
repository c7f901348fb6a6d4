"""Queries on the claims, which record what each person has been handed and shown."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal, NamedTuple

from truing.review.queries.eligibility import no_claim_where
from truing.store.sql import columns, unindexed_text
from truing.store.transaction import Transaction

Shown = Literal["nothing", "suggestion", "trap", "answers", "doubt"]
"""What a task shows beside the item.

``suggestion`` is the model's answer, and ``trap`` a deliberately wrong one. An adjudicator sees
``answers``, those of the model and the reviewers, or ``doubt``, those of the reviewers alone.
"""
FOR_RULING: tuple[Shown, ...] = ("answers", "doubt")
BLIND: tuple[Shown, ...] = ("nothing", "doubt")

ClaimState = Literal["held", "answered", "skipped", "lost"]


class ClaimRow(NamedTuple):
    """One person's claim on a real task (`task_id`) or a seeded one (`known_id`)."""

    id: int
    ticket: str
    """The id by which the person knows the task."""
    item: str
    question: str
    task_id: int | None
    known_id: int | None
    shown: Shown
    state: ClaimState
    until: int
    answer_id: int | None


class NewClaim(NamedTuple):
    """A task as it is handed to a person or a batch."""

    reviewer: str
    ticket: str
    item: str
    question: str
    task_id: int | None
    known_id: int | None
    shown: Shown
    until: int
    answer_id: int | None = None
    """Only for a task that was answered elsewhere, and so is never held."""


_HOLD = f"""INSERT INTO claims ({columns(NewClaim)}, exposed, state)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (ticket, reviewer) DO UPDATE SET state = excluded.state, until = excluded.until,
        shown = excluded.shown, exposed = claims.exposed OR excluded.exposed,
        answer_id = excluded.answer_id, leases = coalesce(claims.leases, 1) + 1"""
_CLAIMS = f"SELECT {columns(ClaimRow)} FROM claims"
_PASSED_ON_AUDIT = """c.reviewer = :me AND c.task_id IS NOT NULL
    AND (SELECT t.purpose = 'audit' AND (t.state = 'withdrawn' AND t.due IS NULL
        OR (SELECT value IS NULL FROM answers WHERE id = c.answer_id))
    FROM tasks t WHERE t.id = c.task_id)"""
_PASSED_ON = f"SELECT NOT {no_claim_where(_PASSED_ON_AUDIT, item=':item')}"


def find(tx: Transaction, reviewer: str, ticket: str) -> ClaimRow | None:
    """Look up a person's claim on a task."""
    statement = f"{_CLAIMS} WHERE ticket = ? AND reviewer = ?"
    return tx.select_one(ClaimRow, statement, (ticket, reviewer))


def held_by(tx: Transaction, reviewer: str) -> list[ClaimRow]:
    """List the claims that a person has neither answered nor let go, oldest first."""
    statement = f"{_CLAIMS} WHERE reviewer = ? AND state = 'held' ORDER BY id"
    return tx.select(ClaimRow, statement, (reviewer,))


def is_held_by_another(tx: Transaction, reviewer: str, ticket: str, now: int) -> bool:
    """Say whether someone other than `reviewer` has a lease on a task."""
    statement = """SELECT 1 FROM claims
        WHERE ticket = ? AND reviewer <> ? AND state = 'held' AND until > ?"""
    return bool(tx.value(statement, (ticket, reviewer, now)))


def holds_blind_task(tx: Transaction, reviewer: str, item: str) -> bool:
    """Say whether a person holds a blind task on an item."""
    # Selected by item alone, so that the planner cannot prefer the index by reviewer.
    found = tx.execute("SELECT reviewer, state, exposed FROM claims WHERE item = ?", (item,))
    return (reviewer, "held", False) in found.fetchall()


def passed_on_audit(tx: Transaction, reviewer: str, item: str) -> bool:
    """Say whether a person sent an item's audit to an adjudicator, by "unsure" or by no answer."""
    return bool(tx.value(_PASSED_ON, {"item": item, "me": reviewer}))


def add(tx: Transaction, claim: NewClaim) -> None:
    """Record a claim. A person who once saw the model's answer stays marked as exposed to it."""
    tx.execute(_HOLD, _values(claim))


def add_many(tx: Transaction, claims: Iterable[NewClaim]) -> None:
    """Do what `add` does, for any number of claims."""
    tx.many(_HOLD, [*map(_values, claims)])


def _values(claim: NewClaim) -> tuple[object, ...]:
    return *claim, claim.shown not in BLIND, "held" if claim.answer_id is None else "answered"


def delete(tx: Transaction, reviewer: str, tickets: Collection[str]) -> list[int | None]:
    """Remove claims on tasks that nobody was shown, and list those tasks."""
    statement = f"""DELETE FROM claims WHERE ticket IN [?] AND {unindexed_text("reviewer")} = ?
        RETURNING task_id"""
    return tx.column(statement, (tx.list(tickets), reviewer))


def add_exposures(tx: Transaction, reviewer: str, items: Mapping[str, str], now: int) -> None:
    """Record, as claims with no task, that a person has seen the answers of `items`, by ticket."""
    tx.many(
        """INSERT INTO claims (ticket, reviewer, item, question, shown, exposed, state, until)
        VALUES (?, ?, ?, '', 'answers', TRUE, 'lost', ?) ON CONFLICT DO NOTHING""",
        [(ticket, reviewer, item, now) for ticket, item in items.items()],
    )


def set_state(tx: Transaction, claim: ClaimRow, state: ClaimState, until: int) -> None:
    """Renew, skip or let go of a claim."""
    tx.execute("UPDATE claims SET state = ?, until = ? WHERE id = ?", (state, until, claim.id))


def mark_answered(tx: Transaction, claim: ClaimRow, answer_id: int, now: int) -> None:
    """End a claim with its answer."""
    tx.execute(
        "UPDATE claims SET state = 'answered', until = ?, answer_id = ? WHERE id = ?",
        (now, answer_id, claim.id),
    )
