"""Queries on the known answers, from which seeded tasks are made."""

from collections.abc import Sequence
from typing import NamedTuple

from truing.review.queries.eligibility import no_claim_where
from truing.store.sql import columns
from truing.store.tasks import STILL_OPEN
from truing.store.transaction import Transaction


class KnownAnswerRow(NamedTuple):
    """An item's true answer, and perhaps a plausible `wrong` one."""

    id: int
    item: str
    question: str
    value: str
    wrong: str | None
    region: str | None


class SeedSearch(NamedTuple):
    """What a seeded item must be like, to pass for the real one that it comes before."""

    question: str
    questions: list[str]
    """All the questions that the real item is asked."""
    content_shape: str
    blind: bool
    without_region: bool
    me: str
    forgotten_before: int
    """An item that the reviewer last met before this time counts as new to them."""
    start_rank: float


_KNOWN = f"SELECT {columns(KnownAnswerRow)} FROM known_answers"
_MET_LATELY = """c.reviewer = :me AND (c.until > :forgotten_before OR c.state = 'held')
    AND (:count_real_tasks OR c.known_id IS NOT NULL)"""
_FIRST_USABLE = [
    f"""SELECT k.item FROM known_answers k
    WHERE k.value IS NOT NULL AND k.question = :question AND k.look = :content_shape
        AND k.rank {comparison} :start_rank
        AND (:blind OR (k.region IS NULL) = :without_region)
        AND {no_claim_where(_MET_LATELY, item="k.item")}
        AND (SELECT count(value) FROM known_answers
            WHERE item = k.item AND question IN [:questions]) = :count
        AND (SELECT 1 FROM guidance g WHERE g.item = k.item LIMIT 1) IS NULL
        AND (SELECT 1 FROM decisions d WHERE d.item = k.item AND (SELECT 1 FROM tasks
            WHERE decision_id = d.id AND {STILL_OPEN} LIMIT 1) = 1 LIMIT 1) IS NULL
    ORDER BY k.rank LIMIT 1"""
    for comparison in (">=", "<")  # from the starting rank on, and then round from the beginning
]


def find(tx: Transaction, known_id: int | None) -> KnownAnswerRow | None:
    """Look up a known answer that has not been withdrawn."""
    statement = f"{_KNOWN} WHERE id = ? AND value IS NOT NULL"
    return tx.select_one(KnownAnswerRow, statement, (known_id,))


def pick_item(
    tx: Transaction, search: SeedSearch, *, count_real_tasks: bool
) -> list[KnownAnswerRow]:
    """List the known answers of one item that suits a search, if any does.

    The item has no guidance or open task, and the reviewer has not lately met it as a seeded task
    nor, with `count_real_tasks`, as a real one.
    """
    wanted = search._asdict() | {
        "questions": tx.list(search.questions),
        "count": len(search.questions),
        "count_real_tasks": count_real_tasks,
    }
    for statement in _FIRST_USABLE:
        if item := tx.value(statement, wanted):
            found = tx.select(KnownAnswerRow, f"{_KNOWN} WHERE item = ? ORDER BY id", (item,))
            return [known for known in found if known.question in search.questions]
    return []


def has_at_least(tx: Transaction, question: str, count: int) -> bool:
    """Say whether a question has `count` known answers, without counting them all."""
    statement = """SELECT 1 FROM known_answers WHERE question = ? AND value IS NOT NULL
        LIMIT 1 OFFSET ?"""
    return bool(tx.value(statement, (question, count - 1)))


class NewKnownAnswer(NamedTuple):
    """What is stored of one known answer, besides its question, time and source."""

    item: str
    value: str
    wrong: str | None
    region: str | None
    content_shape: str
    rank: float


def save(
    tx: Transaction, question: str, answers: Sequence[NewKnownAnswer], time: int, source: str
) -> None:
    """Store known answers, each in place of any earlier one for its item and question."""
    tx.many(
        """INSERT INTO known_answers
            (question, time, source, item, value, wrong, region, look, rank)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (item, question) DO UPDATE SET time = excluded.time, source = excluded.source,
            value = excluded.value, wrong = excluded.wrong, look = excluded.look""",
        [(question, time, source, *each) for each in answers],
    )


def withdraw_if_from_ruling(tx: Transaction, item: str, question: str) -> None:
    """Withdraw a known answer that came with a ruling. An imported one stays."""
    tx.execute(
        """UPDATE known_answers SET value = NULL
        WHERE item = ? AND question = ? AND source = 'adjudication'""",
        (item, question),
    )


def erase(tx: Transaction, items: Sequence[str]) -> int:
    """Remove the values of some items' known answers, and count those."""
    statement = "UPDATE known_answers SET value = NULL, wrong = NULL WHERE item IN [?]"
    return int(tx.execute(statement, (tx.list(items),)).rowcount)
