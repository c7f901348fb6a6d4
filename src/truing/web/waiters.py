"""Requests that wait for an answer. They hold no thread and no database connection."""

import asyncio
from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Annotated, Any, TypeVar

from fastapi import Query

from truing.errors import OverloadedError
from truing.ledger.watcher import Awaited, Watcher

T = TypeVar("T")

MAX_WAIT_SECONDS = 60
Seconds = Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS)]
"""A route's parameter for how long to wait."""
MAX_WAITERS = 3000
"""Fewer than the server's connections, so that waiters never shut decisions out."""
_READERS, _READ_TOGETHER = 2, 50


class Waiters:
    """The waiting requests of one server."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._waiting = set[asyncio.Event]()
        self._readers = set[asyncio.Task[None]]()
        self._unread: dict[Hashable, tuple[Awaited[Any], asyncio.Future[Any]]] = {}
        self._stopping = False

    def __len__(self) -> int:
        return len(self._waiting)

    async def wait(self, key: Hashable, awaited: Awaited[T], seconds: float) -> T:
        """Do what `Watcher.wait` does. Requests with the same `key` ask for the same thing."""
        if not seconds:
            return await self._read(key, awaited)
        if len(self) >= MAX_WAITERS:
            raise OverloadedError(
                f"{MAX_WAITERS:,} calls are already waiting on this server. Try again shortly, or "
                "follow the feed in place of waiting for each item."
            )
        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        end = loop.time() + seconds
        self._waiting.add(changed)
        try:
            with self._watcher.watching(
                awaited.item, partial(loop.call_soon_threadsafe, changed.set)
            ):
                while True:
                    found = await self._read(key, awaited)
                    if awaited.is_ready(found) or self._stopping or loop.time() >= end:
                        return found
                    with suppress(TimeoutError):
                        async with asyncio.timeout_at(end):
                            await changed.wait()
                    changed.clear()
        finally:
            self._waiting.remove(changed)

    def release(self) -> None:
        """Answer every waiter with how things stand, since the server is stopping."""
        self._stopping = True
        for changed in self._waiting:
            changed.set()

    async def _read(self, key: Hashable, awaited: Awaited[T]) -> T:
        """Share a reading that has not begun yet. One under way might miss what woke the caller."""
        if key not in self._unread:
            self._unread[key] = awaited, asyncio.get_running_loop().create_future()
        if len(self._readers) < _READERS:
            self._readers.add(asyncio.create_task(self._read_all()))
        found: T | Exception = await asyncio.shield(self._unread[key][1])
        if isinstance(found, Exception):
            raise found
        return found

    async def _read_all(self) -> None:
        """Make the readings that have gathered, many to a thread's turn and a transaction."""
        while self._unread:
            keys = [*islice(self._unread, _READ_TOGETHER)]
            several, futures = zip(*map(self._unread.pop, keys), strict=True)
            try:
                found = await asyncio.to_thread(self._watcher.read_together, several)
            except Exception as error:
                found = [error] * len(several)
            for future, each in zip(futures, found, strict=True):
                future.set_result(each)
        self._readers.discard(asyncio.current_task())
