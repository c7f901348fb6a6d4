"""Waking the calls that wait for an answer, whichever process records it.

One thread looks at the end of the feed for all of a ledger's waiters, and only while there are
any. A look is an ordinary short read, so it works on SQLite and through a connection pooler, which
notifications from the database would not.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic, sleep
from typing import Generic, TypeVar

from truing.errors import ConflictError, InputError, NotFoundError, StorageError, TruingError
from truing.store.database import Database
from truing.store.feed import items_since
from truing.store.transaction import Transaction

T = TypeVar("T")
Wake = Callable[[], object]

LOOK_SECONDS = 0.1
DEADLINE_SECONDS = 0.5
_MOST_ENTRIES = 10_000
"""Beyond this many new entries, every waiter looks for itself."""


@dataclass(frozen=True)
class Awaited(Generic[T]):
    """What a call waits for."""

    item: str | None
    """The item whose entries in the feed may end the wait, or None for any."""
    read: Callable[[Transaction], T]
    is_ready: Callable[[T], bool]


class Watcher:
    """The waiters of one ledger in one process."""

    def __init__(self, database: Database, now: Callable[[], int]) -> None:
        self._database, self._now = database, now
        self._lock = threading.Lock()
        self._waiters: dict[str | None, set[Wake]] = {}
        self._thread: threading.Thread | None = None
        self._deadlines_due = 0.0

    def wait(self, awaited: Awaited[T], seconds: float) -> T:
        """Read what is awaited until it is ready or the time is up, and give the last reading."""
        end, changed = monotonic() + seconds, threading.Event()
        if awaited.is_ready(found := self._read(awaited)) or not seconds:
            return found
        with self.watching(awaited.item, changed.set):
            while not awaited.is_ready(found := self._read(awaited)):
                if (left := end - monotonic()) <= 0:
                    break
                changed.wait(min(left, threading.TIMEOUT_MAX))
                changed.clear()
        return found

    def _read(self, awaited: Awaited[T]) -> T:
        with self._database.read() as tx:
            return awaited.read(tx)

    def read_together(self, several: Sequence[Awaited[T]]) -> list[T | TruingError]:
        """Give each one's reading, or what is wrong with its request, from one transaction."""
        found: list[T | TruingError] = []
        with self._database.read() as tx:
            for awaited in several:
                try:
                    found.append(awaited.read(tx))
                except (ConflictError, InputError, NotFoundError) as error:
                    found.append(error)
        return found

    @contextmanager
    def watching(self, item: str | None, wake: Wake) -> Iterator[None]:
        """Have another thread call `wake` whenever the feed may have gained an entry for `item`."""
        with self._lock:
            self._waiters.setdefault(item, set()).add(wake)
            if not (self._thread and self._thread.is_alive()):  # a fork has lost it
                self._thread = threading.Thread(target=self._run, name="truing-watch", daemon=True)
                self._thread.start()
        try:
            yield
        finally:
            with self._lock:
                self._waiters[item].remove(wake)
                if not self._waiters[item]:
                    del self._waiters[item]

    def apply_deadlines(self) -> None:
        """Answer overdue items, unless that was done a moment ago.

        A long backlog makes this slow, so it is given at most a twentieth of the time.
        """
        from truing.review.withdrawing import answer_overdue

        began = monotonic()
        if began < self._deadlines_due:
            return
        self._deadlines_due = began + DEADLINE_SECONDS
        try:
            answer_overdue(self._database, self._now)
        except StorageError as error:  # the next try makes up for it
            import logging

            logging.getLogger("truing").debug("Deadlines could not be applied: %s", error)
        self._deadlines_due = max(self._deadlines_due, began + min(20 * (monotonic() - began), 30))

    def _run(self) -> None:
        seen = None
        while self._is_needed():
            try:
                self.apply_deadlines()
                seen = self._look(seen)
            except Exception:  # each waiter's own reading raises it, if it lasts
                seen = None
                self._wake(None)
            sleep(LOOK_SECONDS)

    def _is_needed(self) -> bool:
        with self._lock:
            if not self._waiters:
                self._thread = None
            return bool(self._waiters)

    def _look(self, seen: int | None) -> int:
        """Wake the waiters whom the entries after `seen` concern, and give the last entry."""
        with self._database.read() as tx:
            if (last := tx.last_id("resolutions")) == seen:
                return last
            is_near = seen is not None and seen < last <= seen + _MOST_ENTRIES
            items = items_since(tx, seen or 0) if is_near else None
        self._wake(items)
        return last

    def _wake(self, items: list[str] | None) -> None:
        with self._lock:
            for key in self._waiters if items is None else {None, *items}:
                for wake in self._waiters.get(key, ()):
                    wake()
