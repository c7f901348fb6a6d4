"""Queries on the people who review: what is remembered of them, and their daily counts."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from truing.accounts.names import ID_OF_NAME, lookup, user_id
from truing.store.times import DAY
from truing.store.transaction import Transaction


class ReviewerRow(NamedTuple):
    """Someone who has asked for work, with or without an account."""

    name: str
    last_seen: int
    tasks_claimed: int = 0
    tasks_per_week: float = 0.0
    """As of `last_seen`."""
    probing: bool = False
    flagged_since: int | None = None
    memory: str = "{}"
    """A `ReviewerMemory` as JSON."""


class CountRow(NamedTuple):
    """A count of review work, with its detail as JSON. `truing.review.counts` lists them."""

    measure: str
    reviewer: str
    team: str
    detail: str
    amount: float


_COLUMNS = "name, seen, claims, pace, probing, flagged, watch"
_REVIEWERS = f"SELECT {_COLUMNS} FROM reviewers"


def find(tx: Transaction, name: str) -> ReviewerRow | None:
    """Look a reviewer up, by any name that means them."""
    return tx.select_one(ReviewerRow, f"{_REVIEWERS} WHERE id = {ID_OF_NAME}", lookup(name))


def last_seen(tx: Transaction) -> ReviewerRow | None:
    """Look up whoever worked most recently."""
    return tx.select_one(ReviewerRow, f"{_REVIEWERS} ORDER BY seen DESC LIMIT 1")


def flagged(tx: Transaction) -> list[ReviewerRow]:
    """List those who are flagged for rubber-stamping, the longest flagged first."""
    return tx.select(ReviewerRow, f"{_REVIEWERS} WHERE flagged IS NOT NULL ORDER BY flagged, id")


def save(tx: Transaction, reviewer: ReviewerRow) -> None:
    """Add or update a reviewer. Their name keeps its first spelling."""
    tx.execute(
        f"""INSERT INTO reviewers (id, {_COLUMNS}) VALUES ({ID_OF_NAME}, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (id) DO UPDATE SET seen = excluded.seen, claims = excluded.claims,
            pace = excluded.pace, probing = excluded.probing, flagged = excluded.flagged,
            watch = excluded.watch""",
        (*lookup(reviewer.name), *reviewer),
    )


def is_only_reviewing_account(tx: Transaction, name: str) -> bool:
    """Say whether this person has the one active account that can review."""
    accounts = tx.column("SELECT id FROM users WHERE active AND roles <> 'auditor' LIMIT 2")
    return len(accounts) == 1 and accounts[0] == user_id(tx, name)


def has_colleagues(tx: Transaction, name: str, now: int) -> bool:
    """Say whether anyone else could review: they have an account, or asked for work this year."""
    return bool(
        tx.value(
            """SELECT EXISTS (SELECT 1 FROM users WHERE active AND roles <> 'auditor' AND id <> :id)
            OR EXISTS (SELECT 1 FROM reviewers WHERE id <> :id AND seen > :since
                AND id NOT IN (SELECT id FROM users))""",
            {"id": user_id(tx, name), "since": now - 365 * DAY},
        )
    )


def at_most_two_can_adjudicate(tx: Transaction, now: int) -> bool:
    """Count the accounts that may rule, and anyone without an account who worked this month."""
    roles = tx.column("SELECT roles FROM users WHERE active AND roles <> 'reviewer'")
    accounts = sum(not {"adjudicator", "owner"}.isdisjoint(each.split()) for each in roles)
    without_accounts = tx.column(
        "SELECT 1 FROM reviewers WHERE seen > ? AND id NOT IN (SELECT id FROM users) LIMIT 3",
        (now - 30 * DAY,),
    )
    return accounts + len(without_accounts) <= 2


def add_counts(tx: Transaction, counts: Iterable[tuple[str, int, CountRow]]) -> None:
    """Add to the daily counts. Each addition comes with its question and its day."""
    tx.many(
        """INSERT INTO review_counts (question, day, measure, reviewer, team, detail, amount)
        VALUES (?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (question, measure, day, reviewer, team, detail)
        DO UPDATE SET amount = review_counts.amount + excluded.amount""",
        [(question, day, *count) for question, day, count in counts],
    )


def sum_counts(
    tx: Transaction, question: str, measures: Sequence[str], first_day: int, last_day: int
) -> list[CountRow]:
    """Sum a question's counts over a range of days."""
    return tx.select(
        CountRow,
        """SELECT measure, reviewer, team, detail, sum(amount) FROM review_counts
        WHERE question = ? AND measure IN [?] AND day BETWEEN ? AND ? GROUP BY 1, 2, 3, 4""",
        (question, tx.list(measures), first_day, last_day),
    )
