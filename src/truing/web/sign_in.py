"""Signing in with a password or a one-time link, signing out, and changing one's password."""

from collections.abc import Callable
from typing import Any, TypeVar

from anyio import to_thread
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse

from truing.accounts.credentials import MIN_PASSWORD, SignInError, ThrottledError
from truing.errors import InputError, OverloadedError
from truing.web.access import Anyone, check_csrf, ledger_of, local_path, session_of
from truing.web.bodies import Field
from truing.web.forms import done
from truing.web.pages import render, tabs_for

T = TypeVar("T")

router = APIRouter(dependencies=[Depends(check_csrf)])


@router.get("/")
def home(user: Anyone) -> Response:
    """Send a person to the first page that is theirs."""
    return RedirectResponse(tabs_for(user)[0].path, 303)


@router.get("/sign-in")
def sign_in_page(request: Request, next: str = "/") -> Response:
    """Ask for a name and a password."""
    return sign_in_form(request, next=next)


@router.post("/sign-in")
async def sign_in(
    request: Request, name: Field = "", password: Field = "", next: Field = "/"
) -> Response:
    """Check a password."""
    try:
        session = await _hashing(
            request, ledger_of(request).accounts.sign_in, name, password, _address(request)
        )
    except SignInError as error:
        return sign_in_form(request, error, name=name, next=next)
    return enter(request, session, next)


@router.get("/sign-in/link/{secret}")
def link_page(request: Request, secret: str) -> Response:
    """Ask before using the link up, since mail scanners and chat previews open links too."""
    return _link_form(request, secret)


@router.post("/sign-in/link/{secret}")
async def use_link(request: Request, secret: str, password: Field = "") -> Response:
    """Use the link up, and set a password if one was chosen."""
    try:
        session = await _hashing(
            request, ledger_of(request).accounts.use_link, secret, password or None
        )
    except SignInError as error:
        return sign_in_form(request, error)
    except InputError as error:
        return await to_thread.run_sync(_link_form, request, secret, str(error))
    return enter(request, session)


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    """End this browser's session."""
    ledger_of(request).accounts.sign_out(session_of(request))
    return RedirectResponse("/sign-in", 303)


@router.get("/account")
def account(request: Request, user: Anyone, changed: bool = False) -> Response:
    """Show a person their roles and team."""
    return render(request, "account.html", error=None, changed=changed, shortest=MIN_PASSWORD)


@router.post("/account")
async def change_password(
    request: Request, user: Anyone, current: Field = "", password: Field = ""
) -> Response:
    """Change a password, which signs every other browser out."""
    change = ledger_of(request).accounts.change_password
    try:
        session = await _hashing(request, change, user.name, current, password, _address(request))
    except (SignInError, InputError) as error:
        values = {"error": str(error), "changed": False, "shortest": MIN_PASSWORD}
        return render(request, "account.html", status=400, **values)
    return enter(request, session, "/account?changed=1")


def sign_in_form(
    request: Request, error: SignInError | None = None, *, name: str = "", next: str = "/"
) -> Response:
    """Give the sign-in page, with the reason for a failed attempt."""
    status = 429 if isinstance(error, ThrottledError) else 400 if error else 200
    openid = request.app.state.options.openid is not None
    values: dict[str, Any] = {"error": error, "name": name, "next": next, "openid": openid}
    return render(request, "sign_in.html", status=status, **values)


def enter(request: Request, session: str, next: str = "/") -> Response:
    """Hand the browser its new session and send it on, but never to another site."""
    return done(request, local_path(next) or "/", session=session)


def _link_form(request: Request, secret: str, error: str = "") -> Response:
    try:
        invited = ledger_of(request).accounts.invited(secret)
    except SignInError as spent:
        return sign_in_form(request, spent)
    values: dict[str, Any] = {"invited": invited, "error": error, "shortest": MIN_PASSWORD}
    return render(request, "sign_in_link.html", status=400 if error else 200, **values)


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


async def _hashing(request: Request, work: Callable[..., T], *arguments: Any) -> T:
    """Wait for a turn to hash a password, unless the queue is long: anyone can join it."""
    limiter = request.app.state.hashers
    if limiter.statistics().tasks_waiting >= 50:
        raise OverloadedError("Too many people are signing in at once. Try again in a moment.")
    return await to_thread.run_sync(work, *arguments, limiter=limiter)
