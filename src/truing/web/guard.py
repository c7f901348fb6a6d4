"""What every request passes through: limits on its body, and protective headers on its answer."""

import asyncio
import time

from fastapi import FastAPI, HTTPException, Request
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from truing.web import api, failures
from truing.web.bodies import MAX_API_BYTES, MAX_PAGE_BYTES

MAX_HELD_BYTES = 4 * MAX_API_BYTES
"""Bodies that one process holds at once, for the API and again for pages."""
_PATIENCE = 30
_SMALL = 2**14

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
        self._page_headers = _PAGE_HEADERS + [_TLS_ONLY] * app.state.options.secure
        # Apart, so that strangers at the sign-in page cannot crowd applications out.
        self.held = {True: 0, False: 0}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started, status, path = time.perf_counter(), 500, scope["path"]
        for_api = path.startswith("/v1/")
        body = _Body(self, scope, receive, for_api)

        async def send_guarded(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, own = message["status"], dict(message["headers"])
                extra = _HEADERS if for_api else self._page_headers
                message["headers"] = message["headers"] + [h for h in extra if h[0] not in own]
            await send(message)

        try:
            if path == api.DECISIONS and scope["method"] == "POST":
                await self._decide(scope, body.receive, send_guarded)
            else:
                path = "other"
                await self.app(scope, body.receive, send_guarded)
                path = getattr(scope.get("route"), "path", path)
        except ClientDisconnect:
            status = 499
        finally:
            self.held[for_api] -= body.size
            self._metrics.request(path, status).observe(time.perf_counter() - started)

    async def _decide(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Call the busiest endpoint directly: routing to it would cost as much as its work."""
        scope["app"] = self.app
        request = Request(scope, receive)
        try:
            await api.check_token(request)
            response = await api.decide(request)
        except failures.HANDLED as error:
            response = failures.respond(request, error)
        await response(scope, receive, send)


class _Body:
    """One request's body, refused as soon as it is known to be too large or too slow.

    It raises HTTPException, the only kind that FastAPI's form parser lets through.
    """

    __slots__ = ("_complete", "_for_api", "_guard", "_receive", "_scope", "size")

    def __init__(self, guard: Guard, scope: Scope, receive: Receive, for_api: bool) -> None:
        self._guard, self._scope, self._receive, self._for_api = guard, scope, receive, for_api
        self.size = 0
        self._complete = False

    async def receive(self) -> Message:
        if self._complete:  # a streaming response is listening for a disconnection
            return await self._receive()
        if not self.size:
            self._check_size(int(dict(self._scope["headers"]).get(b"content-length", 0)))
        if self._for_api and not self.size:  # a known application, and nearly always all there
            message = await self._receive()
        else:
            try:
                async with asyncio.timeout(_PATIENCE):
                    message = await self._receive()
            except TimeoutError:
                raise HTTPException(408, "The body stopped arriving. Send it again.") from None
        arrived = len(message.get("body", b""))
        self.size += arrived
        self._guard.held[self._for_api] += arrived
        self._complete = not message.get("more_body")
        self._check_size(self.size)
        if self.size > _SMALL and self._guard.held[self._for_api] > MAX_HELD_BYTES:
            raise HTTPException(503, "Too many large requests are under way. Try again shortly.")
        return message

    def _check_size(self, size: int) -> None:
        limit = MAX_API_BYTES if self._for_api else MAX_PAGE_BYTES
        if size > limit:
            raise HTTPException(
                413, f"The body is over the limit of {limit >> 20} MB. Send less at once."
            )
