"""Rulings published as guidance, for later tasks on the same question."""

from dataclasses import dataclass
from datetime import datetime

from truing.errors import InputError, NotFoundError
from truing.result import Result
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
    repeated = tx.value(
        """SELECT id FROM guidance
        WHERE item = ? AND question = ? AND text = ? AND withdrawn IS NULL""",
        (item, question, text),
    )
    if repeated:
        return int(repeated)
    number = tx.add("guidance", question=question, item=item, time=time, actor=by, text=text)
    add_event(tx, "guidance_published", time, question=question, by=by, guidance=number)
    return number


def publish_ruling(tx: Transaction, ruling: int, text: str, time: int, by: str) -> int:
    """Publish guidance for a ruling made earlier."""
    ruled = tx.row(
        """SELECT d.question, d.item FROM answers a JOIN decisions d ON d.id = a.decision_id
        WHERE a.id = ? AND a.purpose = 'adjudication'""",
        (ruling,),
    )
    if ruled is None:
        raise NotFoundError(f"There is no ruling numbered {ruling}.")
    return publish_guidance(tx, ruled.question, ruled.item, text, time, by)


def withdraw_guidance(tx: Transaction, number: int, time: int, by: str) -> None:
    """Stop showing a piece of guidance."""
    row = tx.row("SELECT question, withdrawn FROM guidance WHERE id = ?", (number,))
    if row is None:
        raise NotFoundError(f"There is no guidance numbered {number}.")
    if row.withdrawn is None:
        tx.execute("UPDATE guidance SET withdrawn = ? WHERE id = ?", (time, number))
        add_event(tx, "guidance_withdrawn", time, question=row.question, by=by, guidance=number)


def read_guidance(tx: Transaction, question: str, *, not_about: str = "") -> list[Guidance]:
    """Give a question's guidance, newest first, but none that would give away one item's answer."""
    rows = tx.rows(
        """SELECT * FROM guidance WHERE question = ? AND withdrawn IS NULL AND item <> ?
        ORDER BY id DESC""",
        (question, not_about),
    )
    return [
        Guidance(id=r.id, question=question, text=r.text, by=r.actor, time=to_datetime(r.time))
        for r in rows
    ]
