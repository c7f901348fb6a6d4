"""Read and write transactions, for any number of threads, processes and event loops."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar
from weakref import WeakSet

from truing.errors import OverloadedError, StorageError
from truing.store.drafts import Draft, FromMemory
from truing.store.drivers.location import driver_for
from truing.store.drivers.sqlite import MEMORY
from truing.store.transaction import Parameters, Transaction
from truing.store.writer import PendingWrite, Writer

T = TypeVar("T")
R = TypeVar("R")
AtOnce = Callable[["Database", Sequence[Any]], list[Any] | None]
"""A quicker way to do merged work, which commits by itself. It gives None if it wrote nothing."""

_MAX_IDLE = 8
_FAILURE_STANDS_SECONDS = 10
_TRIAL_STANDS_SECONDS = 1


class Database:
    """A ledger's database. A write has reached the disk by the time that it returns."""

    def __init__(self, location: str) -> None:
        self.driver = driver_for(location)
        self._location = location
        self._second: Database | None = None
        self._in_memory = self.driver.location == MEMORY
        self._closed = False
        self._writing: Transaction | None = None
        self._failure: tuple[float, StorageError] | None = None
        self._tried = float("-inf")
        self._reset()
        _DATABASES.add(self)

    def _reset(self) -> None:
        self._writer = Writer(self._write_transaction)
        self._away_since = 0.0
        """When the `at_once` that is under way began, or else zero."""
        self._idle: list[Transaction] = []
        self._lent: set[Transaction | None] = set()
        self._readers = 0
        self._pool = threading.Condition()

    def write(self, work: Callable[..., R], *arguments: Any) -> R:
        """Run ``work(tx, *arguments)``, all or nothing, and commit it with whatever else waits.

        The work may run on another thread. Reads and writes inside it join its transaction.
        """
        if not self._current():
            self.driver.make_way()
        result: R = self._run(work, arguments, False, None)
        return result

    def write_merged(
        self,
        work: Callable[[Transaction, Sequence[T]], list[R]],
        entries: Sequence[T],
        at_once: AtOnce | None = None,
    ) -> list[R]:
        """Like `write`, for work that gives a result for each entry.

        Callers who wait together are served by one call with all their entries. If that fails,
        each is tried alone, so `work` must be safe to repeat. If the database is across a network,
        `at_once` is tried first, in this process's turn and outside any transaction.
        """
        results: list[R] = self._run(work, (entries,), True, self._bound(at_once))
        return results

    def write_merged_async(
        self,
        work: Callable[[Transaction, Sequence[T]], list[R]],
        entries: Sequence[T],
        at_once: AtOnce | None = None,
    ) -> Awaitable[list[R]]:
        """Like `write_merged`, for an event loop. Raises OverloadedError if too much waits.

        While one group is on its round trip a second connection takes the next, as another process
        might. Otherwise each call would wait out a trip before making its own.
        """
        lane = self
        if self._away_since:
            self._second = self._second or Database(self._location)
            if self._second._away_since < self._away_since:
                lane = self._second
        return lane._writer.run_async(PendingWrite(work, (entries,), True, lane._bound(at_once)))

    def _bound(self, at_once: AtOnce | None) -> Callable[..., Any] | None:
        return partial(self._try_at_once, at_once) if at_once and self.driver.is_remote else None

    def _try_at_once(self, at_once: AtOnce, entries: Sequence[Any]) -> list[Any] | None:
        self._away_since = time.monotonic()
        try:
            return at_once(self, entries)
        finally:
            self._away_since = 0.0

    def _run(
        self, work: Callable[..., Any], arguments: tuple[Any, ...], merges: bool, at_once: Any
    ) -> Any:
        if tx := self._current():
            with tx.savepoint():
                return work(tx, *arguments)
        return self._writer.run(work, arguments, merges, at_once)

    def from_memory(self) -> Transaction | None:
        """Give an `at_once` what the writer remembers, or None if it has not connected."""
        return self._writing and FromMemory(self._writing)

    @contextmanager
    def draft(self) -> Iterator[Draft]:
        """Lend an `at_once` a snapshot, in which to prepare statements for `write_at_once`."""
        with self._read_transaction() as tx:
            yield Draft(tx)

    def write_at_once(self, statements: Sequence[tuple[str, Parameters]]) -> int | None:
        """Commit for an `at_once`: see `Driver.write_at_once`."""
        assert self._writing
        try:
            found = self.driver.write_at_once(self._writing.connection, statements)
        except self.driver.failures as error:
            raise self._write_failed(error) from error
        if found is not None:
            self._failure = None
        return found

    def _write_failed(self, error: Exception) -> StorageError:
        explained = self.driver.explain(error)
        self._remember(explained)
        return explained

    def _remember(self, failure: StorageError) -> None:
        if not isinstance(failure, OverloadedError):
            self._failure = time.monotonic(), failure

    def check_writable(self) -> None:
        """Raise StorageError unless writes succeed. It waits for its turn, as they do.

        A nearly full disk may have room for a trial, so a real write's failure counts for a while.
        """
        if (failure := self._failure) and time.monotonic() < failure[0] + _FAILURE_STANDS_SECONDS:
            raise StorageError(str(failure[1]))
        if self._closed or time.monotonic() > self._tried + _TRIAL_STANDS_SECONDS:
            self.write(lambda tx: tx.execute("UPDATE ledger SET id = id").close())
            self._tried = time.monotonic()

    def _current(self) -> Transaction | None:
        return self._writing if self._writer.holder == threading.get_ident() else None

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Make this thread's reads and writes in the block one transaction. Other writers wait."""
        if tx := self._current():
            with tx.savepoint():
                yield tx
        else:
            self.driver.make_way()
            with self._writer.turn():
                self._writer.commit_group()  # or a job's steps could follow each other for ever
                with self._write_transaction() as tx:
                    yield tx

    def read(self) -> AbstractContextManager[Transaction]:
        """Lend one consistent view of what is committed. It never waits for a writer."""
        if tx := self._current():
            return tx.joined()
        return self.transaction() if self._in_memory else self._read_transaction()

    @contextmanager
    def _read_transaction(self) -> Iterator[Transaction]:
        with self._pool:
            tx = self._idle.pop() if self._idle else None
            self._readers += 1
        try:
            tx = self._begin(tx, writing=False)
            self._lent.add(tx)
            yield tx
        except self.driver.failures as error:
            raise self.driver.explain(error) from error
        finally:
            usable = tx is not None and self._rolled_back(tx)
            with self._pool:
                if tx and usable and len(self._idle) < _MAX_IDLE and not self._closed:
                    self._idle.append(tx)
                elif tx:
                    tx.connection.close()
                self._lent.discard(tx)
                self._readers -= 1
                self._pool.notify_all()

    @contextmanager
    def _write_transaction(self) -> Iterator[Transaction]:
        try:
            tx = self._writing = self._begin(self._writing, writing=True)
            tx.failure = None
            yield tx
            if tx.failure:
                raise tx.failure
            self.driver.commit(tx.connection)
            self._failure = None
        except BaseException as error:
            if self._writing and error is self._writing.failure:
                self._remember(error)
            if self._writing and not self._rolled_back(self._writing):
                self._writing = None
            if isinstance(error, self.driver.failures):
                raise self._write_failed(error) from error
            raise

    def _begin(self, kept: Transaction | None, *, writing: bool) -> Transaction:
        """Begin on a kept connection, or on a new one if that has been cut meanwhile."""
        if self._closed:
            raise StorageError("This ledger has been closed. Open it again.")
        begin = self.driver.begin_write if writing else self.driver.begin_read
        if kept:
            try:
                begin(kept.connection)
                return kept
            except self.driver.failures:
                if self._rolled_back(kept):
                    raise
        connection = self.driver.connect(writing=writing)
        try:
            begin(connection)
        except BaseException:
            connection.close()
            raise
        return Transaction(self.driver, connection)

    def _rolled_back(self, tx: Transaction) -> bool:
        """End a transaction. If the connection is past that, close it."""
        try:
            tx.connection.rollback()
        except self.driver.failures:
            tx.connection.close()
            return False
        return True

    @property
    def in_transaction(self) -> bool:
        """Whether this thread's writes are joining a transaction that is still open."""
        return self._current() is not None

    @contextmanager
    def aside(self) -> Iterator[Transaction]:
        """Lend a connection outside any transaction, for upkeep that must not hold the turn."""
        try:
            with closing(self.driver.connect(writing=False)) as connection:
                yield Transaction(self.driver, connection)
        except self.driver.failures as error:
            raise self.driver.explain(error) from error

    def close(self) -> None:
        """Finish the writes that wait, and close every connection."""
        if self._current():
            raise StorageError("A ledger cannot be closed inside a batch. Let the batch end first.")
        with self._writer.turn(), self._pool:
            self._writer.flush()
            self._closed = True
            self._disconnect()
        if self._second:
            self._second.close()

    def _disconnect(self) -> None:
        for tx in filter(None, [self._writing, *self._idle]):
            tx.connection.close()
        self._writing, self._idle = None, []

    @contextmanager
    def _disconnected(self) -> Iterator[None]:
        """Hold no connection, so that a forked child inherits none.

        A child would share a PostgreSQL socket, or believe that it holds its parent's SQLite
        locks, which lets the write-ahead log be deleted under it.
        """
        if self._in_memory or self._current():
            yield
            return
        with self._writer.turn(however_long=True), self._pool:
            self._pool.wait_for(lambda: not self._readers, timeout=2)
            self._disconnect()
            yield

    def _reset_in_child(self) -> None:
        """In a forked child, let go of the parent's threads and of any connection still in use."""
        if not self._in_memory:
            inherited = [tx for tx in (self._writing, *self._lent) if tx]
            _INHERITED.extend(inherited)
            if self.driver.name == "sqlite":
                for tx in filter(None, self._lent):
                    with suppress(*self.driver.failures):
                        tx.connection.close()
            self._writing = None
        self._reset()


_DATABASES: WeakSet[Database] = WeakSet()
_INHERITED: list[Transaction] = []  # kept from the collector, which would close the parent's
_FORKING = threading.Lock()
_HELD_FOR_FORK: list[Any] = []


def _before_fork() -> None:
    _FORKING.acquire()
    for database in list(_DATABASES):
        _HELD_FOR_FORK.append(database._disconnected())
        _HELD_FOR_FORK[-1].__enter__()


def _after_fork() -> None:
    while _HELD_FOR_FORK:
        _HELD_FOR_FORK.pop().__exit__(None, None, None)
    _FORKING.release()


def _in_child() -> None:
    _after_fork()
    for database in list(_DATABASES):
        database._reset_in_child()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
