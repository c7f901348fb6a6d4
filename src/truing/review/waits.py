"""How long items waited for a person, and what passed by default because nobody came."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from truing.review.counts import Author, PendingCounts, read_counts
from truing.store.times import HOUR
from truing.store.transaction import Transaction

_HOURS = (0.25, 1, 2, 4, 8, 12, 24, 36, 48, 72, 120, 168, 336, 720)
"""A wait is counted under the first of these that it does not exceed, or else in whole weeks."""


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """The items that got the default answer. `amount` is the sum over the `with_amount`."""

    items: int
    with_amount: int
    amount: float


@dataclass(frozen=True, kw_only=True)
class Waits:
    """What became of the items that went to people, by the day on which their wait ended."""

    answered: int
    half_within: float | None
    most_within: float | None
    """Half of the `answered`, and nine in ten, waited no more than so many hours."""
    defaults: Defaults


def count_wait(counts: PendingCounts, author: Author, queued: int) -> None:
    """Count the first answer for an item that has waited since it was `queued`."""
    hours = (author.time - queued) / HOUR
    at = bisect_left(_HOURS, hours)
    counts.add(author, "wait", _HOURS[at] if at < len(_HOURS) else -(-hours // 168) * 168)


def count_defaults(
    tx: Transaction, question: str, time: int, amounts: Sequence[float | None]
) -> None:
    """Count some items that have got the default answer, given the amount of each."""
    counts, nobody = PendingCounts(), Author(question, "", "", time)
    known = [abs(each) for each in amounts if each is not None]
    counts.add(nobody, "default", "items", len(amounts))
    counts.add(nobody, "default", "with_amount", len(known))
    counts.add(nobody, "default", "amount", sum(known))
    counts.write(tx)


def read_waits(tx: Transaction, question: str, start: int, end: int) -> Waits:
    """Sum up the days that the times from `start` up to `end` touch."""
    waited, passed = Counter[float](), {}
    for total in read_counts(tx, question, ["wait", "default"], start, end):
        if total.measure == "wait":
            waited[total.detail] += round(total.amount)
        else:
            passed[total.detail] = total.amount
    hours, answered = sorted(waited), waited.total()
    reached = [*accumulate(waited[each] for each in hours)]
    half, most = (
        hours[bisect_left(reached, share * answered)] if answered else None for share in (0.5, 0.9)
    )
    return Waits(
        answered=answered,
        half_within=half,
        most_within=most,
        defaults=Defaults(
            items=round(passed.get("items", 0)),
            with_amount=round(passed.get("with_amount", 0)),
            amount=round(passed.get("amount", 0.0), 6),
        ),
    )
