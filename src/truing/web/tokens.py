"""Checking an application's token and its rate, without asking the database each time."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from fastapi import Depends, HTTPException, Request

from truing.accounts.credentials import digest
from truing.accounts.tokens import Ability, Token

FRESH_FOR = 2.0
"""Seconds for which a revoked token may still be accepted."""


def needs(ability: Ability, *, limited: bool = False) -> Any:
    """Make the dependency by which every API route says what its caller must be able to do.

    It gives the token's name. A person's cookie counts for nothing. `limited` admits the tokens of
    Truing 0.1.0, which must not gain powers that nobody gave them.
    """
    allowed = ("read", "decide") if ability == "read" else (ability,)
    remedy = f"Make one with: truing tokens add NAME --can {ability}"

    async def check_token(request: Request) -> str:
        authorization = dict(request.scope["headers"]).get(b"authorization", b"")
        token: Token = await request.app.state.tokens.admit(authorization.decode("latin-1"))
        if token.can not in allowed:
            raise HTTPException(
                403, f"This token can {token.can}, and the call needs one to {ability}. {remedy}"
            )
        if token.limited and not limited:
            raise HTTPException(
                403, f"This token is older than this call, which needs a new one. {remedy}"
            )
        return token.name

    return Depends(check_token)


def acting(by: str | None, token: str) -> str:
    """Name who acts, for the record. A caller's `by` is only claimed, so the token is named too."""
    return f"{by} via {token}" if by and by.strip() and by != token else token


class TokenCheck:
    """Holds the hashes of the tokens in use, and how many requests each has left."""

    def __init__(self, load: Callable[[], dict[bytes, Token]], rate_limit: int) -> None:
        self._load = load
        self._rate = rate_limit
        self._known: dict[bytes, Token] = {}
        self._loaded = -FRESH_FOR
        self._loading: asyncio.Task[None] | None = None
        self._allowances: dict[bytes, tuple[float, float]] = {}

    async def admit(self, authorization: str) -> Token:
        """Give the token in an ``Authorization`` header, if it is live and within its rate."""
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
