"""Rulings published as guidance, for later tasks on the same question."""

from dataclasses import dataclass
from datetime import datetime

from truing.accounts.people import find_user
from truing.errors import InputError, NotFoundError
from truing.result import Result
from truing.review.queries import answers, guidance
from truing.review.task import stored_text
from truing.store.events import add_event
from truing.store.times import to_datetime
from truing.store.transaction import Transaction

MAX_GUIDANCE = 1_000


@dataclass(frozen=True, kw_only=True)
class Guidance(Result):
    """What an adjudicator wants reviewers to know."""

    id: int
    question: str
    text: str
    by: str
    time: datetime


def publish_guidance(
    tx: Transaction, question: str, item: str, text: str, time: int, by: str
) -> int:
    """Publish the lesson of an item's ruling, and give its id. The item is never seeded again."""
    if not (text := stored_text(text, "Guidance", MAX_GUIDANCE)):
        raise InputError("The guidance is empty. Write what reviewers should do in such a case.")
    if repeated := guidance.find_same(tx, question, item, text):
        return repeated.id
    number = guidance.add(tx, question, item, text, time, by)
    add_event(tx, "guidance_published", time, question=question, by=by, guidance=number)
    return number


def publish_ruling(tx: Transaction, ruling: int, text: str, time: int, by: str) -> int:
    """Publish guidance for a ruling made earlier."""
    ruled = answers.find_ruling(tx, ruling)
    if ruled is None:
        raise NotFoundError(f"There is no ruling numbered {ruling}.")
    _check_team(tx, by, ruled.question)
    return publish_guidance(tx, ruled.question, ruled.item, text, time, by)


def withdraw_guidance(tx: Transaction, number: int, time: int, by: str) -> None:
    """Stop showing a piece of guidance."""
    row = guidance.find(tx, number)
    if row is None:
        raise NotFoundError(f"There is no guidance numbered {number}.")
    _check_team(tx, by, row.question)
    if row.withdrawn is None:
        guidance.withdraw(tx, number, time)
        add_event(tx, "guidance_withdrawn", time, question=row.question, by=by, guidance=number)


def _check_team(tx: Transaction, by: str, question: str) -> None:
    if account := find_user(tx, by):
        account.check_may_see(question)


def read_guidance(tx: Transaction, question: str, *, not_about: str = "") -> list[Guidance]:
    """Give a question's guidance, newest first, but none that would give away one item's answer."""
    return [
        Guidance(
            id=row.id, question=question, text=row.text, by=row.actor, time=to_datetime(row.time)
        )
        for row in guidance.in_force(tx, question, not_about)
        if row.text is not None
    ]
