"""What every request passes through: limits on its body, and protective headers on its answer.

Under a path prefix, it takes that off the request and puts it on a redirect, so no route sees it.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from inspect import iscoroutinefunction, signature
from typing import Any

from fastapi import APIRouter, FastAPI, HTTPException, Request
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from truing.web import api, failures
from truing.web.bodies import MAX_API_BYTES, MAX_PAGE_BYTES

MAX_HELD_BYTES = 4 * MAX_API_BYTES
"""Bodies that one process holds at once, for the API and again for pages."""
_BODY_TIMEOUT_SECONDS = 30
_ALWAYS_ADMITTED_BYTES = 2**14

_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; "
    b"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_PAGE_HEADERS = [
    *_HEADERS,
    (b"content-security-policy", _POLICY),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
_TLS_ONLY = (b"strict-transport-security", b"max-age=31536000")


class Guard:
    """The outermost ASGI application."""

    def __init__(self, app: FastAPI) -> None:
        self.app = app
        self._metrics = app.state.metrics
        self._decide_steps = _steps_of(api.router, api.DECISIONS)
        self._prefix: str = app.state.options.prefix
        self._page_headers = [*_PAGE_HEADERS]
        if app.state.options.secure:
            self._page_headers.append(_TLS_ONLY)
        # Bytes held for the API (True) and for pages (False). They are counted apart, so that
        # strangers at the sign-in page cannot crowd applications out.
        self.held = {True: 0, False: 0}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        if self._prefix and f"{scope['path']}/".startswith(f"{self._prefix}/"):
            scope["path"] = scope["path"].removeprefix(self._prefix) or "/"
        started, status, path = time.perf_counter(), 500, scope["path"]
        body = _Body(self, scope, receive, for_api := path.startswith("/v1/"))
        try:
            if path == api.DECISIONS and scope["method"] == "POST":
                status = await self._decide(scope, body, send)
            else:
                path = "other"
                status = await self._route(scope, body, send)
                path = getattr(scope.get("route"), "path", path)
        except ClientDisconnect:
            status = 499
        finally:
            self.held[for_api] -= body.size
            self._metrics.request(path, status).observe(time.perf_counter() - started)

    async def _route(self, scope: Scope, body: _Body, send: Send) -> int:
        """Let the application answer, with the headers that it does not set itself."""
        status, extra = 500, _HEADERS if body.for_api else self._page_headers

        async def send_guarded(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, own = message["status"], dict(message["headers"])
                message["headers"] = message["headers"] + [h for h in extra if h[0] not in own]
                if own.get(b"location", b"").startswith(b"/"):
                    location = self._prefix + own[b"location"].decode()
                    MutableHeaders(scope=message)["location"] = location
            await send(message)

        await self.app(scope, body.receive, send_guarded)
        return status

    async def _decide(self, scope: Scope, body: _Body, send: Send) -> int:
        """Call the busiest route's own functions: the framework would cost as much as they do."""
        scope["app"] = self.app
        request = _Request(scope, body.receive)
        try:
            for step in self._decide_steps:
                response = await step(request)
        except failures.HANDLED as error:
            response = failures.respond(request, error)
        status: int = response.status_code
        headers = response.raw_headers + _HEADERS
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": response.body})
        return status


class _Request(Request):
    """A request that reads its body without the cost of a stream."""

    async def body(self) -> bytes:
        parts, more = [], True
        while more:
            if (message := await self.receive())["type"] == "http.disconnect":
                raise ClientDisconnect
            parts.append(message.get("body", b""))
            more = message.get("more_body", False)
        return b"".join(parts)


def _steps_of(router: APIRouter, path: str) -> list[Callable[[Request], Awaitable[Any]]]:
    """Give a declared route's dependencies and then its endpoint, if they need no framework."""
    (route,) = (each for each in router.routes if isinstance(each, APIRoute) and each.path == path)
    steps: list[Any] = [*(each.dependency for each in route.dependencies), route.endpoint]
    for step in steps:
        if not iscoroutinefunction(step) or [*signature(step).parameters] != ["request"]:
            raise TypeError(f"{step!r} serves {path}, so it must be async and take only a request.")
    return steps


class _Body:
    """One request's body, refused as soon as it is known to be too large or too slow.

    It raises HTTPException, the only kind that FastAPI's form parser lets through.
    """

    __slots__ = ("_complete", "_guard", "_receive", "for_api", "headers", "size")

    def __init__(self, guard: Guard, scope: Scope, receive: Receive, for_api: bool) -> None:
        self._guard, self._receive, self.for_api = guard, receive, for_api
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.size = 0
        self._complete = False

    async def receive(self) -> Message:
        if self._complete:  # a streaming response is listening for a disconnection
            return await self._receive()
        if not self.size:
            self._check_size(int(self.headers.get(b"content-length", 0)))
        if self.for_api and not self.size:  # a known application, and nearly always all there
            message = await self._receive()
        else:
            try:
                async with asyncio.timeout(_BODY_TIMEOUT_SECONDS):
                    message = await self._receive()
            except TimeoutError:
                raise HTTPException(408, "The body stopped arriving. Send it again.") from None
        arrived = len(message.get("body", b""))
        self.size += arrived
        self._guard.held[self.for_api] += arrived
        self._complete = not message.get("more_body")
        self._check_size(self.size)
        if self.size > _ALWAYS_ADMITTED_BYTES and self._guard.held[self.for_api] > MAX_HELD_BYTES:
            raise HTTPException(503, "Too many large requests are under way. Try again shortly.")
        return message

    def _check_size(self, size: int) -> None:
        limit = MAX_API_BYTES if self.for_api else MAX_PAGE_BYTES
        if size > limit:
            raise HTTPException(
                413, f"The body is over the limit of {limit >> 20} MB. Send less at once."
            )
