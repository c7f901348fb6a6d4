"""Who is asking for a page, and whether they may.

A browser holds two cookies. One is random and stays through signing in and out: the token that
guards forms against cross-site requests is derived from it. The other is the session.
"""

import hashlib
import hmac
import secrets
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool

from truing.accounts.credentials import DisabledError
from truing.accounts.people import ROLES, Role, User

if TYPE_CHECKING:
    from truing.ledger.ledger import Ledger

_HALF = 32  # hexadecimal digits in each half of the cross-site token


def ledger_of(request: Request) -> "Ledger":
    """Give the ledger that this server serves."""
    ledger: Ledger = request.app.state.ledger
    return ledger


def user_of(request: Request) -> User | None:
    """Give the person who is asking, if a route has found that someone is signed in."""
    return getattr(request.state, "user", None)


def is_secure(request: Request) -> bool:
    """Say whether the browser reached us over TLS."""
    return request.app.state.options.secure or request.url.scheme == "https"


def public_address(request: Request) -> str:
    """Give the address at which people reach this server, with no closing slash."""
    return (request.app.state.options.public_url or str(request.base_url)).rstrip("/")


def local_path(address: str) -> str | None:
    """Give an address back if it is a path on this server, and could lead to no other."""
    local = address.startswith("/") and not address.startswith("//") and "\\" not in address
    return address if local and address.isprintable() else None


def _cookie_name(request: Request, kind: str) -> str:
    # The prefix stops a sibling domain from planting its own cookie.
    prefix = "__Host-" if is_secure(request) else ""
    return f"{prefix}truing-{kind}-{request.app.state.cookie_tag}"


def _keep_cookie(request: Request, response: Response, kind: str, value: str) -> None:
    name = _cookie_name(request, kind)
    if request.cookies.get(name) != value:
        response.set_cookie(name, value, httponly=True, samesite="lax", secure=is_secure(request))


def session_of(request: Request) -> str:
    """Give the session that the browser claims to have."""
    return request.cookies.get(_cookie_name(request, "session"), "")


def keep_session(request: Request, response: Response, session: str) -> None:
    """Send the browser a new session."""
    _keep_cookie(request, response, "session", session)


def _browser(request: Request) -> str:
    if not hasattr(request.state, "browser"):
        sent = request.cookies.get(_cookie_name(request, "browser"))
        request.state.browser = sent or secrets.token_urlsafe(32)
    return str(request.state.browser)


def keep_browser(request: Request, response: Response) -> None:
    """Send the browser its random cookie, unless it has one."""
    _keep_cookie(request, response, "browser", _browser(request))


def browser_secret(request: Request, purpose: str) -> str:
    """Give a secret that only a request from this browser can make again."""
    return hmac.new(_browser(request).encode(), purpose.encode(), hashlib.sha256).hexdigest()


def receipt_secret(request: Request, receipt: str) -> str:
    """Give the secret under which the outcome of this browser's form is kept."""
    return browser_secret(request, f"receipt {receipt}")


def csrf_token(request: Request) -> str:
    """Give the token that must come back with every change. Its second half names the person."""
    user = user_of(request)
    person = browser_secret(request, f"csrf {user.name if user else ''}")
    return browser_secret(request, "csrf")[:_HALF] + person[:_HALF]


async def check_csrf(request: Request) -> None:
    """Refuse a change that lacks the token, in ``X-CSRF-Token`` or the form field ``csrf``.

    Signing in and out ask for no person, so they work from a tab that was opened for anyone.
    """
    if request.method in ("GET", "HEAD"):
        return
    sent = str(request.headers.get("x-csrf-token") or (await request.form()).get("csrf")).encode()
    expected = csrf_token(request).encode()
    if user_of(request) is None:
        sent, expected = sent[:_HALF], expected[:_HALF]
    foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if foreign or not hmac.compare_digest(sent, expected):
        raise HTTPException(
            403,
            "That page was opened in another browser session or by another person, so nothing "
            "was changed. Open it again.",
        )


def require(*roles: Role) -> Callable[[Request], Awaitable[User]]:
    """Make a dependency that gives the signed-in user if they hold any of `roles`.

    It checks the cross-site token too. Application tokens count for nothing here.
    """

    async def dependency(request: Request) -> User:
        screens = ledger_of(request).screens
        user = await run_in_threadpool(screens.session_holder, session_of(request))
        if user is None:
            raise HTTPException(401, "You are not signed in. Sign in and try again.")
        if not user.active:
            raise DisabledError(user.name)
        request.state.user = user
        if user.roles.isdisjoint(roles):
            needed = " or ".join(filter(None, (", ".join(roles[:-1]), roles[-1])))
            raise HTTPException(403, f"This needs the {needed} role, which you lack.")
        await check_csrf(request)
        return user

    return dependency


def check_alarm(request: Request, user: User, alarm: int) -> None:
    """Refuse an alarm on a question that is not among those of the person's team."""
    user.check_may_see(ledger_of(request).alarm(alarm).question or None)


Anyone = Annotated[User, Depends(require(*ROLES))]
Reviewer = Annotated[User, Depends(require("reviewer", "adjudicator", "owner"))]
Adjudicator = Annotated[User, Depends(require("adjudicator", "owner"))]
Reader = Annotated[User, Depends(require("auditor", "owner"))]
Owner = Annotated[User, Depends(require("owner"))]
