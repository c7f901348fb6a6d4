"""Requests that wait for an answer. They hold no thread and no database connection."""

import asyncio
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from truing.errors import OverloadedError
from truing.ledger.watcher import Awaited, Watcher

T = TypeVar("T")

MAX_WAIT_SECONDS = 60
MAX_WAITERS = 3000
"""Fewer than the server's connections, so that waiters never shut decisions out."""


class Waiters:
    """The waiting requests of one server."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._waiting = set[asyncio.Event]()
        self._readers = asyncio.Semaphore(2)
        self._next_readings: dict[Hashable, asyncio.Task[Any]] = {}
        self._stopping = False

    def __len__(self) -> int:
        return len(self._waiting)

    async def wait(self, key: Hashable, awaited: Awaited[T], seconds: float) -> T:
        """Do what `Watcher.wait` does. Requests with the same `key` ask for the same thing."""
        if not seconds:
            return await self._read(key, awaited.read)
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
                    found = await self._read(key, awaited.read)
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

    async def _read(self, key: Hashable, read: Callable[[], T]) -> T:
        """Share a reading that has not begun yet. One under way might miss what woke the caller."""

        async def in_turn() -> T:
            async with self._readers:
                del self._next_readings[key]
                return await asyncio.to_thread(read)

        if key not in self._next_readings:
            self._next_readings[key] = asyncio.create_task(in_turn())
        found: T = await asyncio.shield(self._next_readings[key])
        return found
