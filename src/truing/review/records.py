"""Reading back what people answered: an item's reviews, and the rulings."""

from dataclasses import dataclass
from datetime import datetime

from truing.result import Result
from truing.review.queries import answers
from truing.review.queries.answers import ReviewRow
from truing.store.times import to_datetime
from truing.store.transaction import Transaction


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
    note: str | None
    """What the person wrote beside the answer. None if they wrote nothing, or it was erased."""
    via: str | None
    """``sheet``, ``label-studio`` or ``tool``. None if it was given in Truing."""
    sent_by: str | None
    """Who brought it from there, and so vouches for the reviewer's name."""
    ranker_score: float | None = None
    """Under a ranker, what the `threshold` was set against in place of the `score`."""


def reviews_of(tx: Transaction, item: str) -> list[Review]:
    """Give every answer to an item's questions, in order."""
    return [*map(_review, answers.reviews_of_item(tx, item))]


def reviews_after(
    tx: Transaction, after: int, limit: int, *, rulings: bool = False
) -> list[Review]:
    """Give the next page of all reviews, or of rulings alone, following the id `after`."""
    return [*map(_review, answers.reviews_after(tx, after, limit, rulings=rulings))]


def latest_rulings(tx: Transaction, adjudicator: str, limit: int) -> list[Review]:
    """Give an adjudicator's own part of the last thousand rulings, newest first."""
    return [*map(_review, answers.latest_rulings(tx, adjudicator, limit))]


def _purpose(row: ReviewRow) -> str:
    """Tell ordinary reviews from those of refusals and of items that were sent back."""
    if row.purpose != "review":
        return row.purpose
    if row.score is None:
        return "refusal"
    return "sent back" if row.route == "automate" else "review"


def _review(row: ReviewRow) -> Review:
    return Review(
        id=row.id,
        time=to_datetime(row.time),
        item=row.item,
        question=row.question,
        purpose=_purpose(row),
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
        note=row.note,
        via=row.via,
        sent_by=row.sent_by,
        ranker_score=row.ranker_score,
    )
