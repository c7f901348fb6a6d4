"""Who is asking for a page, and whether they may.

Every browser holds one random cookie. Signing in replaces it with one that the ledger knows, and
the token that guards forms against cross-site requests is derived from it either way.
"""

import hashlib
import hmac
import secrets
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool

from truing.accounts.people import ROLES, Role, User

if TYPE_CHECKING:
    from truing.ledger.ledger import Ledger


def ledger_of(request: Request) -> "Ledger":
    """Give the ledger that this server serves."""
    ledger: Ledger = request.app.state.ledger
    return ledger


def is_secure(request: Request) -> bool:
    """Say whether the browser reached us over TLS."""
    return request.app.state.options.secure or request.url.scheme == "https"


def public_address(request: Request) -> str:
    """Give the address at which people reach this server, with no closing slash."""
    return (request.app.state.options.public_url or str(request.base_url)).rstrip("/")


def _cookie_name(request: Request) -> str:
    # The prefix stops a sibling domain from planting its own cookie.
    return "__Host-truing" if is_secure(request) else "truing"


def session_of(request: Request) -> str:
    """Give the browser's cookie, or the new one that `keep_session` is about to send it."""
    if not hasattr(request.state, "session"):
        sent = request.cookies.get(_cookie_name(request))
        request.state.session = sent or secrets.token_urlsafe(32)
    return str(request.state.session)


def keep_session(request: Request, response: Response, session: str) -> None:
    """Send the browser its cookie, unless it has this one."""
    name = _cookie_name(request)
    if request.cookies.get(name) != session:
        response.set_cookie(name, session, httponly=True, samesite="lax", secure=is_secure(request))


def csrf_token(request: Request) -> str:
    """Give the token that this browser must send back with every change."""
    return hmac.new(session_of(request).encode(), b"csrf", hashlib.sha256).hexdigest()


async def check_csrf(request: Request) -> None:
    """Refuse a change that lacks the token, in ``X-CSRF-Token`` or the form field ``csrf``."""
    if request.method in ("GET", "HEAD"):
        return
    sent = request.headers.get("x-csrf-token") or (await request.form()).get("csrf")
    foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if foreign or not hmac.compare_digest(str(sent).encode(), csrf_token(request).encode()):
        raise HTTPException(403, "This form has expired. Go back, reload the page and try again.")


def require(*roles: Role) -> Callable[[Request], Awaitable[User]]:
    """Make a dependency that gives the signed-in user if they hold any of `roles`.

    It checks the cross-site token too. Application tokens count for nothing here.
    """

    async def dependency(request: Request) -> User:
        accounts = ledger_of(request).accounts
        user = await run_in_threadpool(accounts.signed_in, session_of(request))
        if user is None:
            raise HTTPException(401, "You are not signed in. Sign in and try again.")
        request.state.user = user
        if user.roles.isdisjoint(roles):
            raise HTTPException(403, f"This needs the {' or '.join(roles)} role. Ask an owner.")
        await check_csrf(request)
        return user

    return dependency


Anyone = Annotated[User, Depends(require(*ROLES))]
Reviewer = Annotated[User, Depends(require("reviewer", "adjudicator", "owner"))]
Adjudicator = Annotated[User, Depends(require("adjudicator", "owner"))]
Reader = Annotated[User, Depends(require("auditor", "owner"))]
Owner = Annotated[User, Depends(require("owner"))]
