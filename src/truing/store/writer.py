"""Group commit: whoever has the turn commits the work of everyone who is waiting."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import groupby, islice
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from truing.errors import OverloadedError, StorageError
from truing.store.drivers.base import WRITE_WAIT_SECONDS
from truing.store.transaction import Transaction

if TYPE_CHECKING:
    import asyncio

MAX_WAITING = 10_000
"""Calls that may wait for the writer before more are refused."""
_MAX_GROUP = 512
_BUSY_THREAD = (
    f"Another thread has been writing to the ledger for {WRITE_WAIT_SECONDS} seconds, so "
    "nothing was recorded. Look for a batch that waits for other threads, which cannot write "
    "until it ends."
)

Shortcut = Callable[[Sequence[Any]], list[Any] | None]
"""Does merged work and commits it by itself, or else writes nothing and gives None."""


class PendingWrite:
    """One caller's work, and what came of it."""

    __slots__ = (
        "arguments",
        "at_once",
        "done",
        "error",
        "future",
        "merges",
        "result",
        "signal",
        "work",
    )

    def __init__(
        self,
        work: Callable[..., Any],
        arguments: tuple[Any, ...],
        merges: bool,
        at_once: Shortcut | None = None,
    ) -> None:
        self.at_once = at_once
        self.work = work
        self.arguments = arguments
        self.merges = merges
        self.done = False
        self.signal: SimpleQueue[None] = SimpleQueue()
        """Wakes the caller's thread, when the job is done or the turn is free."""
        self.result: Any = None
        self.error: BaseException | None = None
        self.future: asyncio.Future[Any] | None = None


class Writer:
    """Runs jobs in the order of their arrival, many to a transaction.

    A thread that finds the writer free does the work itself, so a lone call pays for no hand-over.
    Event loops are served by one background thread, which ends when it has been idle for a while.
    """

    def __init__(self, transaction: Callable[[], AbstractContextManager[Transaction]]) -> None:
        self._transaction = transaction
        self._waiting: deque[PendingWrite] = deque()
        self._turn = threading.Lock()
        self._wake = threading.Condition()
        self._serving = False
        self._must_wake = True
        """False while the background thread is sure to look at the queue again by itself."""
        self.holder: int | None = None
        """The thread that has the turn."""

    @contextmanager
    def turn(self, *, however_long: bool = False) -> Iterator[None]:
        """Keep other threads from writing."""
        if not self._turn.acquire(timeout=-1 if however_long else WRITE_WAIT_SECONDS):
            raise OverloadedError(_BUSY_THREAD)
        try:
            self.holder = threading.get_ident()
            yield
        finally:
            self._release_turn()

    def _release_turn(self) -> None:
        """Give up the turn, and wake the thread that has waited longest so that it takes it."""
        self.holder = None
        self._turn.release()
        if self._waiting:
            with suppress(IndexError):
                self._waiting[0].signal.put(None)

    def run(
        self,
        work: Callable[..., Any],
        arguments: tuple[Any, ...],
        merges: bool,
        at_once: Shortcut | None,
    ) -> Any:
        """Give some work's result once it is committed."""
        if self._waiting or not self._turn.acquire(False):
            return self._queue(PendingWrite(work, arguments, merges, at_once))
        try:
            self.holder = threading.get_ident()
            if at_once and (results := at_once(*arguments)) is not None:
                return results
            with self._transaction() as tx:
                return work(tx, *arguments)
        finally:
            self._release_turn()

    def _queue(self, job: PendingWrite) -> Any:
        self._admit(job)
        deadline = time.monotonic() + WRITE_WAIT_SECONDS
        while not job.done:
            if self._turn.acquire(False):
                try:
                    self.holder = threading.get_ident()
                    self.commit_group()
                finally:
                    self._release_turn()
            elif time.monotonic() > deadline and self._withdraw(job):
                raise OverloadedError(_BUSY_THREAD)
            else:
                with suppress(Empty):  # in case the thread that was woken has been interrupted
                    job.signal.get(timeout=1)
        if job.error:
            raise job.error
        return job.result

    def _withdraw(self, job: PendingWrite) -> bool:
        """Take a job out of the queue, unless it has begun."""
        try:
            self._waiting.remove(job)
        except ValueError:
            return False
        return True

    def run_async(self, job: PendingWrite) -> asyncio.Future[Any]:
        """Give a future for a job's result. Cancelling it does not withdraw the job."""
        import asyncio

        job.future = asyncio.get_running_loop().create_future()
        self._admit(job)
        if self._must_wake:
            with self._wake:
                if not self._serving:
                    threading.Thread(target=self._serve, name="truing-writer", daemon=True).start()
                    self._serving = True
                self._must_wake = False
                self._wake.notify()
        return job.future

    def _has_work(self) -> bool:
        self._must_wake = True  # before the look, so that a job that it misses wakes the thread
        return bool(self._waiting)

    def flush(self) -> None:
        """Commit all that waits. The caller has the turn."""
        while self._waiting:
            self.commit_group()

    def _admit(self, job: PendingWrite) -> None:
        if len(self._waiting) >= MAX_WAITING:
            raise OverloadedError(
                f"{MAX_WAITING:,} calls are already waiting for the ledger, so this one was not "
                "recorded. Try again shortly."
            )
        self._waiting.append(job)

    def _serve(self) -> None:
        while True:
            with self._wake:
                if not self._wake.wait_for(self._has_work, timeout=5):
                    self._serving = False
                    return
            try:
                with self.turn():
                    self.commit_group()
            except OverloadedError as error:
                _finish(self._take(MAX_WAITING), error)

    def _take(self, most: int) -> list[PendingWrite]:
        jobs: list[PendingWrite] = []
        with suppress(IndexError):
            while len(jobs) < most:
                jobs.append(self._waiting.popleft())
        return jobs

    def commit_group(self) -> None:
        """Commit the jobs that have waited longest, if there are any. The caller has the turn."""
        if not (jobs := self._take(_MAX_GROUP)):
            return
        try:
            self._commit(jobs)
        except Exception as error:
            _finish(jobs, error)
        except BaseException:  # such as Ctrl-C, which belongs to this thread alone
            _finish(jobs, StorageError("The write was interrupted. Repeating the call is safe."))
            raise
        else:
            _finish(jobs)

    def _commit(self, jobs: list[PendingWrite]) -> None:
        runs = [[*alike] for _, alike in groupby(jobs, lambda job: job.work if job.merges else job)]
        if len(runs) == 1:  # nearly always all succeed, and a savepoint costs two round trips
            try:
                if (at_once := jobs[0].at_once) and (made := at_once(_entries(jobs))) is not None:
                    _share(made, jobs)
                    return
                with self._transaction() as tx:
                    _run(tx, jobs)
                return
            except Exception as error:
                if len(jobs) == 1 or isinstance(error, StorageError):
                    raise
        with self._transaction() as tx:
            for alike in runs:
                _run_apart(tx, alike)


def _run(tx: Transaction, jobs: list[PendingWrite]) -> None:
    """Run one job, or several that merge."""
    first = jobs[0]
    if len(jobs) == 1:
        first.result = first.work(tx, *first.arguments)
        return
    _share(first.work(tx, _entries(jobs)), jobs)


def _entries(jobs: list[PendingWrite]) -> list[Any]:
    return [entry for job in jobs for entry in job.arguments[0]]


def _share(made: list[Any], jobs: list[PendingWrite]) -> None:
    results = iter(made)
    for job in jobs:
        job.result = [*islice(results, len(job.arguments[0]))]


def _run_apart(tx: Transaction, jobs: list[PendingWrite]) -> None:
    """Like `_run`, but a failure spares the other jobs. Culprits are found by halving."""
    try:
        with tx.savepoint():
            _run(tx, jobs)
    except Exception as error:
        if tx.failure:
            raise
        if len(jobs) == 1:
            jobs[0].error = error
        else:
            _run_apart(tx, jobs[: len(jobs) // 2])
            _run_apart(tx, jobs[len(jobs) // 2 :])


def _finish(jobs: list[PendingWrite], error: Exception | None = None) -> None:
    """Mark jobs as done, or all as failed, waking each event loop once."""
    loops: dict[asyncio.AbstractEventLoop, list[PendingWrite]] = {}
    for job in jobs:
        job.error = error or job.error
        job.done = True
        job.signal.put(None)
        if job.future:
            loops.setdefault(job.future.get_loop(), []).append(job)
    for loop, theirs in loops.items():
        try:
            loop.call_soon_threadsafe(_resolve_futures, theirs)
        except RuntimeError:  # the loop has closed, so nobody is waiting
            continue


def _resolve_futures(jobs: list[PendingWrite]) -> None:
    for job in jobs:
        if job.future and not job.future.done():
            if job.error:
                job.future.set_exception(job.error)
            else:
                job.future.set_result(job.result)
