"""Checking an application's token and its rate, without asking the database each time."""

import asyncio
import time
from collections.abc import Callable

from fastapi import HTTPException

from truing.accounts.credentials import digest

FRESH_FOR = 2.0
"""Seconds for which a revoked token may still be accepted."""


class TokenCheck:
    """Holds the hashes of the tokens in use, and how many requests each has left."""

    def __init__(self, load: Callable[[], dict[bytes, str]], rate_limit: int) -> None:
        self._load = load
        self._rate = rate_limit
        self._known: dict[bytes, str] = {}
        self._loaded = -FRESH_FOR
        self._loading: asyncio.Task[None] | None = None
        self._allowances: dict[bytes, tuple[float, float]] = {}

    async def admit(self, authorization: str) -> str:
        """Name the token in an ``Authorization`` header, if it is live and within its rate."""
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise _refusal("Send an application token, as 'Authorization: Bearer TOKEN'.")
        key, now = digest(token.strip()), time.monotonic()
        if key not in self._known:
            await self._reload(since=now)  # it may have been made a moment ago
        elif now - self._loaded > FRESH_FOR:
            await self._reload(since=now - FRESH_FOR)
        if key not in self._known:
            raise _refusal("This token is unknown or has been revoked.")
        self._spend(key)
        return self._known[key]

    async def _reload(self, since: float) -> None:
        """Make the hashes newer than a moment. All who wait share one query, and its failure."""
        while self._loaded < since:
            if self._loading is None or self._loading.done():
                self._loading = asyncio.create_task(self._query())
            await asyncio.shield(self._loading)

    async def _query(self) -> None:
        started = time.monotonic()
        self._known = await asyncio.to_thread(self._load)
        self._loaded = started

    def _spend(self, key: bytes) -> None:
        now = time.monotonic()
        left, then = self._allowances.get(key, (self._rate, now))
        left = min(left + (now - then) * self._rate, self._rate)
        if left < 1:
            raise HTTPException(
                429,
                f"This token is over its limit of {self._rate:,} requests a second, so nothing was "
                "recorded. Slow down, or send batches.",
            )
        self._allowances[key] = (left - 1, now)


def _refusal(message: str) -> HTTPException:
    remedy = "Make one with: truing tokens add NAME"
    return HTTPException(401, f"{message} {remedy}", {"www-authenticate": "Bearer"})
