"""Reading back what people answered: an item's reviews, and the rulings."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from truing.result import Result
from truing.store.times import to_datetime
from truing.store.transaction import Transaction

_REVIEWS = """SELECT a.*, d.item, d.route, d.answer, d.score, d.threshold, d.policy_version,
        f.model
    FROM answers a JOIN decisions d ON d.id = a.decision_id
    JOIN forecasters f ON f.id = d.forecaster_id"""


@dataclass(frozen=True, kw_only=True)
class Review(Result):
    """One person's answer, beside what the model proposed and the policy then in force."""

    id: int
    time: datetime
    item: str
    question: str
    purpose: str
    """review, refusal, sent back, audit, second or adjudication."""
    reviewer: str
    team: str
    blind: bool
    proposed: str | None
    score: float | None
    """The model's confidence; for a yes/no question, its probability of yes."""
    answer: str | None
    """None is "unsure", or a ruling that the item is ambiguous."""
    changed: bool | None
    error_class: str | None
    seconds: float | None
    model: str
    threshold: float | None
    policy_version: int | None


def reviews_of(tx: Transaction, item: str) -> list[Review]:
    """Give every answer to an item's questions, in order."""
    return [*map(_review, tx.rows(f"{_REVIEWS} WHERE d.item = ? ORDER BY a.id", (item,)))]


def reviews_after(
    tx: Transaction, after: int, limit: int, *, rulings: bool = False
) -> list[Review]:
    """Give the next page of all reviews, or of rulings alone, following the id `after`."""
    only = "AND a.purpose = 'adjudication'" if rulings else ""
    statement = f"{_REVIEWS} WHERE a.id > ? {only} ORDER BY a.id LIMIT ?"
    return [*map(_review, tx.rows(statement, (after, limit)))]


def latest_rulings(tx: Transaction, adjudicator: str, limit: int) -> list[Review]:
    """Give an adjudicator's own part of the last thousand rulings, newest first."""
    statement = f"""{_REVIEWS} WHERE a.reviewer = ? AND a.id IN
        (SELECT id FROM answers WHERE purpose = 'adjudication' ORDER BY id DESC LIMIT 1000)
        ORDER BY a.id DESC LIMIT ?"""
    return [*map(_review, tx.rows(statement, (adjudicator, limit)))]


def _review(row: Any) -> Review:
    purpose = row.purpose
    if purpose == "review":
        purpose = (
            "refusal" if row.score is None else "sent back" if row.route == "automate" else purpose
        )
    return Review(
        id=row.id,
        time=to_datetime(row.time),
        item=row.item,
        question=row.question,
        purpose=purpose,
        reviewer=row.reviewer,
        team=row.team,
        blind=bool(row.blind),
        proposed=row.answer,
        score=row.score,
        answer=row.value,
        changed=None if row.changed is None else bool(row.changed),
        error_class=row.error_class,
        seconds=row.seconds,
        model=row.model,
        threshold=row.threshold,
        policy_version=row.policy_version,
    )
