"""Daily counts of review work, so that no figure has to read the history.

Each has a measure, and a detail within it:

=========  ==================================================================================
work       answered, unsure, skipped, ruled; timed, seconds; suggested, changed; labelled
known      passed or failed: seeded tasks with no wrong suggestion
trap       passed or failed: seeded tasks with one
pair       [first answer, second answer], both blind; for a field, only whether they agree
anchor     [stratum, 0 shown or 1 blind, agreed with the model]
shared     checked, disputed, found: second reviews of automated items' audits that agreed
overruled  the same, for second reviews of people's answers to the other items
error      [class, source]
wait       the hours within which an item that went to people got its first answer
default    items, with_amount, amount: those that passed by default, counted under no reviewer
=========  ==================================================================================
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from truing.review.queries import reviewers
from truing.review.queries.answers import AnswerRow
from truing.review.queries.reviewers import CountRow
from truing.store.times import DAY
from truing.store.transaction import Transaction

_encode = msgspec.json.Encoder().encode


class Author(NamedTuple):
    """Whose work a count belongs to."""

    question: str
    reviewer: str
    team: str
    time: int


class PendingCounts:
    """Additions that have yet to be written."""

    def __init__(self) -> None:
        self._added: dict[tuple[Any, ...], float] = defaultdict(float)

    def add(self, by: Author | AnswerRow, measure: str, detail: object, amount: float = 1) -> None:
        """Count something on the day of its author's answer."""
        self._added[by.question, measure, by.time // DAY, by.reviewer, by.team, detail] += amount

    def write(self, tx: Transaction) -> None:
        """Add them to the summaries."""
        counts = [
            (question, day, CountRow(measure, reviewer, team, _encode(detail).decode(), amount))
            for (question, measure, day, reviewer, team, detail), amount in self._added.items()
        ]
        reviewers.add_counts(tx, counts)


class Total(NamedTuple):
    """A count, summed over days."""

    measure: str
    reviewer: str
    team: str
    detail: Any
    amount: float


def read_counts(
    tx: Transaction, question: str, measures: Sequence[str], start: int, end: int
) -> list[Total]:
    """Sum a question's counts over the days that the times from `start` up to `end` touch."""
    rows = reviewers.sum_counts(tx, question, measures, start // DAY, (end - 1) // DAY)
    return [
        Total(measure, reviewer, team, msgspec.json.decode(detail), amount)
        for measure, reviewer, team, detail, amount in rows
        if amount
    ]
