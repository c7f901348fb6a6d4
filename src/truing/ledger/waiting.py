"""Learning of answers as they come to stand, and withdrawing an item that needs none."""

from __future__ import annotations

from functools import partial

from truing.errors import NotFoundError
from truing.intake.requests import item_id, read_seconds, signed
from truing.ledger.base import Base
from truing.ledger.watcher import Awaited
from truing.policy.given import checked_text
from truing.store.controls.cache import active_config
from truing.store.decision import Decision
from truing.store.decisions import read_decisions, unknown_item
from truing.store.feed import read_feed
from truing.store.feed_page import Feed, check_page
from truing.store.transaction import Transaction


class Waiting(Base):
    """Waiting for answers, and cancelling."""

    def wait(
        self, item: str | int, timeout: float = 30, *, question: str | None = None
    ) -> list[Decision]:
        """Wait until an answer stands for each of an item's questions, or the time is up.

        The answer may be recorded by any process. Deadlines are applied while a call waits.

        Parameters
        ----------
        item
            The id under which the item was decided.
        timeout
            The most seconds to wait.
        question
            The one question to wait for. By default it is all that were decided for the item.

        Returns
        -------
        list of Decision
            Oldest first. One that is not ``settled`` still waits for a person. Act on ``final``,
            which is None if the item was cancelled, erased or ruled ambiguous.

        Raises
        ------
        NotFoundError
            If the item has no such decision.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:")
        >>> urgent = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> _ = ledger.configure({"questions": {"urgent": urgent}})
        >>> _ = ledger.decide("urgent", item="t-1", model="m-1", probability=0.6)
        >>> (decision,) = ledger.wait("t-1", timeout=0)
        >>> decision.settled
        False
        >>> ledger.close()
        """
        seconds = read_seconds(timeout, "timeout")
        return self._watcher.wait(settling(item, question), seconds)

    def cancel(
        self, item: str | int, *, by: str, reason: str, question: str | None = None
    ) -> list[Decision]:
        """Withdraw the reviews of an item that no longer needs an answer.

        Each decision that waits is settled with no answer and the source ``cancelled``, which
        the feed and any waiting call then show. One whose answer stands is left as it is, so
        repeating the call is safe. An audit stays in the queue, and its answer is only evidence.

        Parameters
        ----------
        item
            The id under which the item was decided.
        by, reason
            Who cancels it and why, for the record.
        question
            The one question to cancel. By default it is all that were decided for the item.

        Returns
        -------
        list of Decision
            As they now stand, oldest first. If a person answered first, ``final`` is their answer.

        Raises
        ------
        NotFoundError
            If the item has no such decision.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:")
        >>> urgent = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> _ = ledger.configure({"questions": {"urgent": urgent}})
        >>> _ = ledger.decide("urgent", item="t-1", model="m-1", probability=0.6)
        >>> (decision,) = ledger.cancel("t-1", by="shop", reason="The customer left")
        >>> decision.source, decision.final
        ('cancelled', None)
        >>> ledger.close()
        """
        from truing.review import withdrawing

        name, who = item_id(item), signed(by, reason)

        def record(tx: Transaction) -> list[Decision]:

            withdrawing.cancel(tx, name, question, self._now(), **who)
            return _decided(tx, name, question)

        return self.database.write(record)

    def feed(self, after: int = 0, limit: int = 1000, *, wait: float = 0) -> Feed:
        """List the answers that have come to stand since a cursor, oldest first.

        An automated answer is returned by `decide`, so it appears only if it is overturned.

        Parameters
        ----------
        after
            The ``cursor`` of the previous page, or 0 to start from the beginning.
        limit
            The most entries to return, up to 10,000.
        wait
            The most seconds to wait for an entry, if there is none yet.

        Returns
        -------
        Feed
            The ``resolutions``, and the ``cursor`` to pass next time.

        Raises
        ------
        InputError
            If `after` is no cursor, or `limit` is out of range.
        ConflictError
            If the ledger was restored from a backup older than `after`. It says where to resume.
        """
        return self._watcher.wait(news(after, limit), read_seconds(wait, "wait"))


def settling(item: str | int, question: str | None) -> Awaited[list[Decision]]:
    """Describe the wait for an item's answers."""
    name = item_id(item)
    read = partial(_decided, item=name, question=question)
    return Awaited(name, read, lambda found: all(each.settled for each in found))


def news(after: int, limit: int) -> Awaited[Feed]:
    """Describe the wait for an entry in the feed."""
    check_page(after, limit)
    return Awaited(
        None, lambda tx: read_feed(tx, int(after), int(limit)), lambda page: bool(page.resolutions)
    )


def _decided(tx: Transaction, item: str, question: str | None) -> list[Decision]:
    if question is not None:
        checked_text(question, "A question's name")
    if found := read_decisions(tx, item, question):
        return found
    if question is None:
        raise NotFoundError(f"The ledger has no item {item[:100]!r}. Decide it first.")
    active_config(tx).question(tx, question)  # raises if the question is misspelt
    raise unknown_item(question, item)
