"""What every form goes through, so that it is safe to repeat and says what came of it.

Write a form with the ``form`` macro of ``forms.html``. Its route calls the library, and returns
`done`. The rest happens here:

- A repeat, as from a double click, does not reach the route. It gets the first one's outcome.
- The page that `done` names shows its confirmation.
- If the route raises, the form's own page comes back with the reason and with what was typed.

Another tab or another person sends a new form, not a repeat. So a call that would change nothing,
or that is out of date, must raise ConflictError or be confirmed as such.
"""

import asyncio
import secrets
from urllib.parse import parse_qsl, unquote

import msgspec
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from truing.errors import ConflictError
from truing.web import failures
from truing.web.access import (
    browser_secret,
    keep_session,
    ledger_of,
    local_path,
    receipt_secret,
    user_of,
)
from truing.web.pages import RECEIPT, Outcome, Sent

_WAITS, _WAIT_SECONDS = 300, 0.1
_UNKNOWN = (
    "This form was sent before, and is still under way or was cut off. Look at whether it took "
    "effect before you send it again."
)


def done(
    request: Request,
    to: str,
    message: str = "",
    *,
    secret: str = "",
    sample: str = "",
    session: str = "",
) -> Response:
    """End a form's work: go to the page `to`, and confirm there what was done.

    A `secret` and a `sample` of its use are shown to be copied. A `session` signs the browser in.
    """
    user = user_of(request)
    request.state.outcome = Outcome(
        to, message, secret, sample, session, user.name if user else None
    )
    return _onward(request, request.state.outcome)


def _onward(request: Request, outcome: Outcome) -> Response:
    to, mark, fragment = outcome.to.partition("#")
    if outcome.message and hasattr(request.state, "receipt"):
        to += f"{'&' if '?' in to else '?'}{RECEIPT}={request.state.receipt}"
    response = RedirectResponse(to + mark + fragment, 303)
    if outcome.session:
        keep_session(request, response, outcome.session)
    return response


class Forms:
    """The middleware. It comes before sign-in is checked, since a form may end its own session."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not _is_form(request := Request(scope, receive)):
            await self.app(scope, receive, send)
            return
        try:
            reply: ASGIApp = await self._once(request)
        except failures.HANDLED as error:
            reply = await run_in_threadpool(failures.respond, request, error)
        sent: Sent | None = getattr(request.state, "sent", None)
        if sent and sent.refusal:  # answer with the form's own page, to which `render` adds it
            path, _, query = sent.page.partition("?")
            scope = {
                **scope,
                "method": "GET",
                "path": unquote(path),
                "query_string": query.encode(),
            }
            reply = self.app
        await reply(scope, receive, send)

    async def _once(self, request: Request) -> ASGIApp:
        body = await request.body()
        fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
        named = dict(fields)
        if page := local_path(named.get("page", "")):
            request.state.sent = Sent(request.scope["path"], page, fields)
        # What was typed counts too: a form that is edited and sent again is a new one.
        form = [request.scope["path"], named.get("once") or secrets.token_hex(), fields]
        request.state.receipt = browser_secret(request, msgspec.json.encode(form).decode())[:32]
        secret = receipt_secret(request, request.state.receipt)
        submissions = ledger_of(request).screens.submissions
        for _ in range(_WAITS):
            if earlier := await run_in_threadpool(submissions.outcome, secret):
                return _onward(request, msgspec.json.decode(earlier, type=Outcome))
            if await run_in_threadpool(submissions.begin, secret):
                break
            await asyncio.sleep(_WAIT_SECONDS)
        else:
            raise ConflictError(_UNKNOWN)
        reply = await self._route(request, body)
        if hasattr(request.state, "outcome"):
            outcome = msgspec.json.encode(request.state.outcome)
            await run_in_threadpool(submissions.finish, secret, outcome)
        else:
            await run_in_threadpool(submissions.abandon, secret)
        return reply

    async def _route(self, request: Request, body: bytes) -> ASGIApp:
        """Run the route, and hold its reply back until the outcome is stored."""
        reply: list[Message] = []
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        async def hold(message: Message) -> None:
            reply.append(message)

        async def release(_scope: Scope, _receive: Receive, send: Send) -> None:
            for message in reply:
                await send(message)

        await self.app(request.scope, receive, hold)
        return release


def _is_form(request: Request) -> bool:
    encoded = request.headers.get("content-type", "").startswith("application/x-www-form-url")
    return encoded and not request.scope["path"].startswith("/v1/")
