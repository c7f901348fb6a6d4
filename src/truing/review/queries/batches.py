"""Queries on the claims by which batches hold their tasks."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from truing.review.queries.claims import ClaimRow
from truing.review.queries.eligibility import INELIGIBLE, no_claim_where
from truing.review.session import ReviewerSession
from truing.store.sql import columns
from truing.store.tasks import HELD_BY_BATCH
from truing.store.transaction import Transaction


class Material(NamedTuple):
    """What there is to show of some items."""

    bodies: dict[str, str]
    """Their content, as JSON."""
    files: dict[str, list[str]]
    """The media types of their attachments, in order."""


def names(tx: Transaction) -> list[str]:
    """List the names of everyone who has an account or has reviewed."""
    return tx.column("SELECT name FROM users UNION SELECT name FROM reviewers ORDER BY 1")


def material(tx: Transaction, items: Collection[str]) -> Material:
    """Read some items' content and list their attachments, unless those are erased."""
    wanted = (tx.list(items),)
    bodies = tx.execute(
        "SELECT item, body FROM contents WHERE item IN [?] AND body IS NOT NULL", wanted
    )
    found = Material(dict(bodies.fetchall()), {})
    for item, media_type in tx.execute(
        """SELECT item, media_type FROM attachments WHERE item IN [?] AND salt IS NOT NULL
        ORDER BY item, position""",
        wanted,
    ).fetchall():
        found.files.setdefault(item, []).append(media_type)
    return found


def by_tickets(tx: Transaction, tickets: Collection[str]) -> dict[tuple[str, str], ClaimRow]:
    """Map each holder and ticket to the claim, for all the claims on some tasks."""
    statement = f"SELECT reviewer, {columns(ClaimRow)} FROM claims WHERE ticket IN [?]"
    rows = tx.execute(statement, (tx.list(tickets),)).fetchall()
    return {(holder, row[1]): ClaimRow._make(row) for holder, *row in rows}


def held(tx: Transaction, holder: str, after: int) -> list[int]:
    """List the ids of the claims that a batch holds until later than `after`."""
    statement = "SELECT id FROM claims WHERE reviewer = ? AND state = 'held' AND until > ?"
    return tx.column(statement, (holder, after))


def lapsed(tx: Transaction, now: int) -> list[int]:
    """List the ids of the claims that batches still hold, although their time is up."""
    return tx.column(f"SELECT id FROM claims c WHERE {HELD_BY_BATCH} AND until <= ?", (now,))


def let_go(tx: Transaction, claim_ids: Sequence[int], now: int) -> list[int | None]:
    """End those of some claims that are held, and list their tasks."""
    return tx.column(
        """UPDATE claims SET state = 'lost', until = ? WHERE id IN [?] AND state || '' = 'held'
        RETURNING task_id""",
        (now, tx.list(claim_ids)),
    )


def delete(tx: Transaction, claim_ids: Sequence[int]) -> None:
    """Remove claims on tasks that nobody was shown."""
    tx.execute("DELETE FROM claims WHERE id IN [?]", (tx.list(claim_ids),))


_ELIGIBLE = f"SELECT {no_claim_where(INELIGIBLE)} FROM tasks t WHERE t.id = :task"


def is_eligible(session: ReviewerSession, task_id: int) -> bool:
    """Say whether the queue would give a person this task, were it free."""
    return bool(session.tx.value(_ELIGIBLE, session.eligibility(rulings=False) | {"task": task_id}))


def has_met(tx: Transaction, reviewer: str, item: str, question: str, since: int) -> bool:
    """Say whether a person has lately had this question on an item, or seen its answers."""
    met = "c.reviewer = :me AND c.until > :since AND (c.exposed OR c.question = :question)"
    wanted = {"me": reviewer, "item": item, "question": question, "since": since}
    return not tx.value(f"SELECT {no_claim_where(met, item=':item')}", wanted)
