"""Queries on the claims by which batches hold their tasks."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from truing.review.queries.claims import ClaimRow
from truing.review.queries.eligibility import INELIGIBLE, no_claim_where
from truing.review.queries.tasks import ANSWERABLE
from truing.store.sql import columns, unindexed_text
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


def by_tickets(tx: Transaction, tickets: Collection[str]) -> dict[str, dict[str, ClaimRow]]:
    """Give all the claims on some tasks, by ticket and then by holder."""
    found: dict[str, dict[str, ClaimRow]] = {ticket: {} for ticket in tickets}
    statement = f"SELECT reviewer, {columns(ClaimRow)} FROM claims WHERE ticket IN [?]"
    for row in tx.execute(statement, (tx.list(found),)).fetchall():
        claim = ClaimRow._make(row[1:])
        found[claim.ticket][row[0]] = claim
    return found


def held(tx: Transaction, holder: str, after: int) -> list[int]:
    """List the ids of the claims that a batch holds until later than `after`."""
    statement = "SELECT id FROM claims WHERE reviewer = ? AND state = 'held' AND until > ?"
    return tx.column(statement, (holder, after))


def lapsed(tx: Transaction, now: int, limit: int) -> list[int]:
    """List the ids of the first claims that batches still hold, although their time is up."""
    statement = f"""SELECT id FROM claims c WHERE {HELD_BY_BATCH} AND until <= ?
        ORDER BY until, id LIMIT {limit}"""
    return tx.column(statement, (now,))


def let_go(tx: Transaction, claim_ids: Sequence[int], now: int) -> list[int | None]:
    """End those of some claims that are held, and list their tasks."""
    return tx.column(
        f"""UPDATE claims SET state = 'lost', until = ?
        WHERE id IN [?] AND {unindexed_text("state")} = 'held' RETURNING task_id""",
        (now, tx.list(claim_ids)),
    )


def take_from_lanes(tx: Transaction, task_ids: Iterable[int]) -> None:
    """Mark tasks as out. Their claims alone keep others from them, but this makes that quick."""
    tx.execute("UPDATE tasks SET pulled = TRUE WHERE id IN [?]", (tx.list(task_ids),))


def return_to_lanes(tx: Transaction, task_ids: Iterable[int | None]) -> None:
    """Undo `take_from_lanes` for some tasks, and for any review that went with its audit."""
    real = tx.list(filter(None, task_ids))
    decisions = tx.list(tx.column("SELECT decision_id FROM tasks WHERE id IN [?]", (real,)))
    tx.execute("UPDATE tasks SET pulled = FALSE WHERE decision_id IN [?]", (decisions,))


_ELIGIBLE = f"""SELECT {no_claim_where(INELIGIBLE)} FROM tasks t
    WHERE t.id = :task AND {ANSWERABLE}"""


def is_eligible(tx: Transaction, task_id: int, eligibility: Mapping[str, Any]) -> bool | None:
    """Say whether the queue would give a person this task, or None if it needs no answer now."""
    found = tx.value(_ELIGIBLE, {**eligibility, "task": task_id})
    return None if found is None else bool(found)


class Expected(NamedTuple):
    """The answer that a task is likely to get, with the model's score. A known answer has none."""

    answer: str
    score: float | None


def expected_answers(tx: Transaction, claim_ids: Sequence[int]) -> dict[int, Expected]:
    """Give the model's or the known answer, for each of some claims whose task is unsettled."""
    rows = tx.execute(
        f"""SELECT c.id, coalesce(d.predicted, k.value), d.score FROM claims c
        LEFT JOIN tasks t ON t.id = c.task_id AND {ANSWERABLE}
        LEFT JOIN decisions d ON d.id = t.decision_id
        LEFT JOIN known_answers k ON k.id = c.known_id WHERE c.id IN [?]""",
        (tx.list(claim_ids),),
    ).fetchall()
    return {claim: Expected(answer, score) for claim, answer, score in rows if answer is not None}


def has_met(tx: Transaction, reviewer: str, item: str, question: str, since: int) -> bool:
    """Say whether a person has lately had this question on an item, or seen its answers."""
    met = "c.reviewer = :me AND c.until > :since AND (c.exposed OR c.question = :question)"
    wanted = {"me": reviewer, "item": item, "question": question, "since": since}
    return not tx.value(f"SELECT {no_claim_where(met, item=':item')}", wanted)
