"""What a person is handed, and what they hand back."""

from enum import Enum

import msgspec

from truing.errors import LimitError

MAX_NOTE = 1_000


class NoAnswer(Enum):
    """What a person may say in place of an answer."""

    UNSURE = "unsure"
    AMBIGUOUS = "ambiguous"
    SKIP = "skip"


UNSURE = NoAnswer.UNSURE
"""A reviewer passes the item to an adjudicator."""
AMBIGUOUS = NoAnswer.AMBIGUOUS
"""An adjudicator rules that the item has no one right answer."""
SKIP = NoAnswer.SKIP
"""The task goes back to the queue, and is not offered to this person for an hour."""


class Task(msgspec.Struct, frozen=True):
    """One question about one item. It says nothing of why it was queued."""

    id: str
    item: str
    question: str
    suggestion: str | None = None
    """The model's answer. None when the task is blind."""
    region: dict[str, float] | None = None
    """Where in the attachments the suggestion was read."""
    answers: tuple[str | None, ...] = ()
    """For an adjudicator, what the reviewers said. None is "unsure"."""
    notes: tuple[str, ...] = ()
    """For an adjudicator who sees the model's answer, what the reviewers wrote beside theirs."""


class Reply(msgspec.Struct, frozen=True):
    """A person's answer to a task."""

    task_id: str
    answer: object
    error_class: str | None = None
    seconds: float | None = None
    """Active time."""
    guidance: str | None = None
    """With a ruling, text to publish on later tasks for the question."""
    note: str | None = None
    """A remark to keep with the answer, for whoever reads the item's case record."""


def stored_text(value: object, what: str, limit: int) -> str:
    """Give typed text as both databases can hold it."""
    text = str(value).strip()
    if len(text) > limit:
        raise LimitError(f"{what} may have up to {limit:,} characters; this has {len(text):,}.")
    return text.replace("\0", "").encode(errors="replace").decode()
