"""Read and write transactions, for any number of threads, processes and event loops."""

from __future__ import annotations

import os
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar
from weakref import WeakSet

from truing.errors import StorageError
from truing.store.drivers import MEMORY, driver_for
from truing.store.transaction import Transaction
from truing.store.writer import Job, Writer, guarded

T = TypeVar("T")
R = TypeVar("R")


class Database:
    """A ledger's database. A write has reached the disk by the time that it returns."""

    def __init__(self, location: str) -> None:
        self.driver = driver_for(location)
        self._in_memory = self.driver.location == MEMORY
        self._closed = False
        self._writing: Transaction | None = None
        self._reset()
        _DATABASES.add(self)

    def _reset(self) -> None:
        self._writer = Writer(self._write_transaction)
        self._idle: list[Transaction] = []
        self._lent: set[Transaction] = set()
        self._pool = threading.Condition()

    def write(self, work: Callable[..., R], *arguments: Any) -> R:
        """Run ``work(tx, *arguments)``, all or nothing, and commit it with whatever else waits.

        The work may run on another thread. Reads and writes inside it join its transaction.
        """
        result: R = self._run(Job(work, arguments))
        return result

    def write_async(self, work: Callable[..., R], *arguments: Any) -> Awaitable[R]:
        """Like `write`, for an event loop. Raises OverloadedError if too much is waiting."""
        return self._writer.run_async(Job(work, arguments))

    def write_merged(
        self, work: Callable[[Transaction, Sequence[T]], list[R]], entries: Sequence[T]
    ) -> list[R]:
        """Like `write`, for work that gives a result for each entry.

        Callers who wait together are served by one call with all their entries. If that fails,
        each is tried alone, so `work` must be safe to repeat.
        """
        results: list[R] = self._run(Job(work, (entries,), merges=True))
        return results

    def write_merged_async(
        self, work: Callable[[Transaction, Sequence[T]], list[R]], entries: Sequence[T]
    ) -> Awaitable[list[R]]:
        """Like `write_merged`, for an event loop."""
        return self._writer.run_async(Job(work, (entries,), merges=True))

    def _run(self, job: Job) -> Any:
        if tx := self._current():
            return guarded(tx, job.work, job.arguments)
        return self._writer.run(job)

    def _current(self) -> Transaction | None:
        return self._writing if self._writer.holder == threading.get_ident() else None

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Make this thread's reads and writes in the block one transaction. Other writers wait."""
        if tx := self._current():
            yield tx
        else:
            with self._writer.turn(), self._write_transaction() as tx:
                yield tx

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """Lend one consistent view of what is committed. It never waits for a writer."""
        if self._in_memory or self._current():
            with self.transaction() as tx:
                yield tx
            return
        begin = self.driver.begin_read
        try:
            tx = self._borrow(lambda connection: connection.execute(begin))
            try:
                yield tx
            finally:
                self._give_back(tx)
        except self.driver.failures as error:
            raise self.driver.explain(error) from error

    @contextmanager
    def _write_transaction(self) -> Iterator[Transaction]:
        try:
            tx = self._begin(self._writing, self.driver.begin_write, self._keep_for_writing)
            try:
                yield tx
                tx.connection.commit()
            except BaseException:
                if not self._rolled_back(tx):
                    self._writing = None
                raise
        except self.driver.failures as error:
            raise self.driver.explain(error) from error

    def _keep_for_writing(self, tx: Transaction) -> None:
        self._writing = tx

    def _begin(
        self,
        tx: Transaction | None,
        begin: Callable[[Any], object],
        keep: Callable[[Transaction], None],
    ) -> Transaction:
        """Begin on a kept connection, or on a new one if that has been cut meanwhile."""
        if self._closed:
            raise StorageError("This ledger has been closed. Open it again.")
        if tx:
            try:
                begin(tx.connection)
                return tx
            except BaseException as error:
                if self._rolled_back(tx) or not isinstance(error, self.driver.failures):
                    raise
        tx = Transaction(self.driver, self.driver.connect())
        keep(tx)
        return self._begin_new(tx, begin)

    def _begin_new(self, tx: Transaction, begin: Callable[[Any], object]) -> Transaction:
        try:
            begin(tx.connection)
        except BaseException:
            self._rolled_back(tx)
            raise
        return tx

    def _rolled_back(self, tx: Transaction) -> bool:
        """End a transaction. If the connection is past that, close it."""
        try:
            tx.connection.rollback()
        except self.driver.failures:
            tx.connection.close()
            return False
        return True

    def _borrow(self, begin: Callable[[Any], object]) -> Transaction:
        with self._pool:
            tx = self._begin(self._idle.pop() if self._idle else None, begin, lambda _: None)
            self._lent.add(tx)
        return tx

    def _give_back(self, tx: Transaction) -> None:
        usable = self._rolled_back(tx)
        with self._pool:
            if usable and tx in self._lent and len(self._idle) < 8 and not self._closed:
                self._idle.append(tx)
            else:
                tx.connection.close()
            self._lent.discard(tx)
            self._pool.notify_all()

    def scrub(self, tables: Sequence[str]) -> bool:
        """Remove what is left of overwritten values from the files, while writers wait.

        Say whether it could: inside a transaction it cannot.
        """
        if self._in_memory or self._current():
            return self._in_memory
        with self._writer.turn():
            with self._write_transaction() as tx:
                pass  # it leaves a working connection
            try:
                self.driver.scrub(tx.connection, tables)
            except self.driver.failures as error:
                raise self.driver.explain(error) from error
        return True

    def close(self) -> None:
        """Finish the writes that wait, and close every connection."""
        with self._writer.turn(), self._pool:
            self._writer.flush()
            self._closed = True
            self._disconnect()

    def _disconnect(self) -> None:
        for tx in filter(None, [self._writing, *self._idle]):
            tx.connection.close()
        self._writing, self._idle = None, []

    @contextmanager
    def _quiet(self) -> Iterator[None]:
        """Hold no connection, so that a forked child inherits none.

        A child would share a PostgreSQL socket, or believe that it holds its parent's SQLite
        locks, which lets the write-ahead log be deleted under it.
        """
        if self._in_memory or self._current():
            yield
            return
        with self._writer.turn(), self._pool:
            self._pool.wait_for(lambda: not self._lent, timeout=2)
            self._disconnect()
            yield

    def _start_afresh(self) -> None:
        """In a forked child, let go of the parent's threads and of any connection still in use."""
        if not self._in_memory:
            inherited = [tx for tx in (self._writing, *self._lent) if tx]
            _INHERITED.extend(inherited)
            if self.driver.name == "sqlite":
                for tx in self._lent:
                    with suppress(*self.driver.failures):
                        tx.connection.close()
            self._writing = None
        self._reset()


_DATABASES: WeakSet[Database] = WeakSet()
_INHERITED: list[Transaction] = []  # kept from the collector, which would close the parent's
_FORKING = threading.Lock()
_HELD: list[Any] = []


def _before_fork() -> None:
    _FORKING.acquire()
    for database in list(_DATABASES):
        _HELD.append(database._quiet())
        _HELD[-1].__enter__()


def _after_fork() -> None:
    while _HELD:
        _HELD.pop().__exit__(None, None, None)
    _FORKING.release()


def _in_child() -> None:
    _after_fork()
    for database in list(_DATABASES):
        database._start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
