"""What the replies of one transaction have in common, which is written once for them all."""

from collections import Counter, defaultdict

from truing.policy.question import Question
from truing.review.counts import Author, PendingCounts
from truing.store.labels import weigh_labels
from truing.store.rows import DecisionRef
from truing.store.tasks import resize
from truing.store.transaction import Transaction

_Truth = tuple[DecisionRef, str | None]


class Pending(PendingCounts):
    """Counts, the queue's sizes and labels that have yet to be written."""

    def __init__(self) -> None:
        super().__init__()
        self.queue_sizes = Counter[tuple[str, str]]()
        """Changes in the number of open tasks, by question and purpose."""
        self.reviews = defaultdict[tuple[Question, Author, bool], list[_Truth]](list)
        """The labels of ordinary reviews, by question, author and whether they were blind."""

    def write(self, tx: Transaction) -> None:
        """Record all of it."""
        for (question, by, blind), truths in self.reviews.items():
            weigh_labels(
                tx,
                question,
                truths,
                by.time,
                source="review",
                random=False,
                blind=blind,
                actor=by.reviewer,
            ).write(tx)
        super().write(tx)
        resize(tx, self.queue_sizes)
