"""Sending a call to a server, again if need be, and turning its failures into our errors.

The logic is written as coroutines. On a `BlockingLink` they never suspend, so they need no event
loop.
"""

from __future__ import annotations

import asyncio
import os
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

import httpx2
import msgspec

from truing import errors
from truing.errors import InputError, OverloadedError, StorageError, TruingError
from truing.intake.messages import Failure
from truing.intake.requests import read_seconds

T = TypeVar("T")
Client = TypeVar("Client", httpx2.Client, httpx2.AsyncClient)

LONGEST_HOLD = 25.0
"""Seconds for which one request waits. Proxies often cut a silent one off after 30."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0
_LONGEST_TIMEOUT = 86_400.0
_WORTH_REPEATING = (408, 429, 502, 503, 504)
_ERRORS: dict[str, type[TruingError]] = {
    "limit": errors.LimitError,
    "not_found": errors.NotFoundError,
    "conflict": errors.ConflictError,
    "rate": OverloadedError,
    "overloaded": OverloadedError,
}
# A server keeps an idle connection for 75 seconds.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=100, keepalive_expiry=60)
_jitter = random.SystemRandom()  # which leaves the application's own seed alone
_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)


class Link(ABC, Generic[Client]):
    """The way to one server. Every call of the API is safe to repeat, so any may be retried."""

    client_type: ClassVar[Any]

    def __init__(self, url: str, token: str, timeout: float) -> None:
        self.url = _checked_url(url)
        if not (
            isinstance(token, str)
            and (token := token.strip())
            and token.isascii()
            and token.isprintable()
        ):
            raise InputError("token must be the text that `truing tokens add NAME` printed.")
        self._headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
        self._timeout = min(read_seconds(timeout, "timeout"), _LONGEST_TIMEOUT)
        if not self._timeout:
            raise InputError("timeout is 0, in which no call could finish. Give it some seconds.")
        self._clients: dict[bool, Client] = {}
        self._process = os.getpid()
        self._closed = False

    async def call(
        self,
        path: str,
        gives: type[T],
        *,
        query: Mapping[str, Any] | None = None,
        body: bytes | None = None,
        extra_seconds: float = 0,
        wait_until: float | None = None,
    ) -> T:
        """Post a `body`, or else get. With `wait_until`, the reply may be held until then."""
        query = {name: value for name, value in (query or {}).items() if value is not None}
        allowed, pause = self._timeout + extra_seconds, _FIRST_PAUSE
        end = max(now := time.monotonic(), wait_until or 0) + allowed
        while True:
            seconds, asked_pause = end - now, 0.0
            if wait_until is not None:
                query["wait"] = hold = round(min(max(wait_until - now, 0), LONGEST_HOLD), 3)
                seconds = min(seconds, hold + allowed)
            client = self._client(waits=bool(query.get("wait")))
            method = "GET" if body is None else "POST"
            request = client.build_request(
                method, self.url + path, params=query or None, content=body, timeout=seconds
            )
            try:
                response = await self._send(client, request)
            except httpx2.RequestError as error:
                failure: TruingError = self._unreachable(str(error) or type(error).__name__)
            else:
                if response.status_code == 200:
                    return self._read(response, gives)
                failure = self._failure(response)
                if response.status_code not in _WORTH_REPEATING:
                    raise failure
                after = response.headers.get("retry-after", "")
                asked_pause = float(after) if after.isdecimal() else 0
            # Callers that failed together must not all come back together.
            rest = asked_pause + pause * _jitter.uniform(0.5, 1)
            if time.monotonic() + rest >= end:
                raise failure
            await self._sleep(rest)
            if (now := time.monotonic()) >= end:
                raise failure
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _client(self, *, waits: bool) -> Client:
        """Give a pool of connections. Waits have their own, since a large pool slows each call."""
        if self._closed:
            raise StorageError(f"The connection to {self.url} is closed. Connect again.")
        if self._process != os.getpid():  # after a fork, the connections are the parent's
            self._clients, self._process = {}, os.getpid()
        if waits not in self._clients:
            self._clients.setdefault(waits, self.client_type(headers=self._headers, limits=_LIMITS))
        return self._clients[waits]

    def _read(self, response: httpx2.Response, gives: type[T]) -> T:
        try:
            found: T = _decoder(gives).decode(response.content)
        except msgspec.DecodeError as error:
            raise InputError(
                f"Cannot read the reply from {self.url}: {error}. Check that this is the address "
                "of `truing serve`, and that it runs the same version of Truing."
            ) from None
        return found

    def _failure(self, response: httpx2.Response) -> TruingError:
        status = response.status_code
        is_passing = status >= 500 or status in _WORTH_REPEATING
        try:
            problem = msgspec.json.decode(response.content, type=Failure).error
            kind = _ERRORS.get(problem.kind, StorageError if is_passing else InputError)
            return kind(problem.message)
        except msgspec.DecodeError:  # a proxy's own reply
            said = f"{status} {response.reason_phrase}"
        if is_passing:
            return self._unreachable(f"the reply was {said}")
        return (errors.LimitError if status == 413 else InputError)(
            f"{self.url} replied {said}, which did not come from Truing. Check the address, and "
            "any proxy in front of it."
        )

    def _unreachable(self, reason: str) -> StorageError:
        return StorageError(
            f"The ledger at {self.url} is out of reach: {reason.rstrip('.')}. The call may or may "
            "not have been recorded, and repeating it is safe."
        )

    async def close(self) -> None:
        """Close the connections."""
        self._closed = True
        while self._clients:
            await self._close(self._clients.popitem()[1])

    @abstractmethod
    async def compute(self, work: Callable[[], T]) -> T:
        """Do slow work, such as reading a file, without holding up an event loop."""

    @abstractmethod
    async def _send(self, client: Client, request: httpx2.Request) -> httpx2.Response: ...

    @abstractmethod
    async def _sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def _close(self, client: Client) -> None: ...


class BlockingLink(Link[httpx2.Client]):
    """A link that makes its caller's thread wait."""

    client_type = httpx2.Client

    async def compute(self, work: Callable[[], T]) -> T:
        return work()

    async def _send(self, client: httpx2.Client, request: httpx2.Request) -> httpx2.Response:
        return client.send(request)

    async def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def _close(self, client: httpx2.Client) -> None:
        client.close()


class AsyncLink(Link[httpx2.AsyncClient]):
    """A link for one event loop."""

    client_type = httpx2.AsyncClient

    async def compute(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)

    async def _send(self, client: httpx2.AsyncClient, request: httpx2.Request) -> httpx2.Response:
        return await client.send(request)

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def _close(self, client: httpx2.AsyncClient) -> None:
        await client.aclose()


def _checked_url(url: str) -> str:
    try:
        parts = httpx2.URL(url)
    except (httpx2.InvalidURL, TypeError):
        parts = httpx2.URL()
    has_more = parts.userinfo or parts.query or parts.fragment
    if parts.scheme not in ("http", "https") or not parts.host or has_more:
        raise InputError(
            "Give the address of `truing serve` alone, such as https://truing.example.com. For a "
            "file or a database, use truing.open."
        )
    return str(parts).rstrip("/")
