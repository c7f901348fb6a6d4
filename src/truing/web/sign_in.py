"""Signing in with a password or a one-time link, signing out, and changing one's password."""

from collections.abc import Callable
from typing import Any, TypeVar

from anyio import to_thread
from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from truing.accounts.credentials import MIN_PASSWORD, DisabledError, SignInError, ThrottledError
from truing.errors import InputError, OverloadedError
from truing.web.access import Anyone, check_csrf, ledger_of, local_path, public_address, session_of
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
def sign_in_page(request: Request, next: str = "/", out: bool = False) -> Response:
    """Ask for a name and a password."""
    return sign_in_form(request, next=next, signed_out=out)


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
        return await run_in_threadpool(sign_in_form, request, error, name=name, next=next)
    return enter(request, session, next)


@router.get("/sign-in/link/{secret}")
def link_page(request: Request, secret: str) -> Response:
    """Ask before using the link up, since mail scanners and chat previews open links too."""
    try:
        invited = ledger_of(request).accounts.invited(secret)
    except SignInError as spent:
        return sign_in_form(request, spent)
    openid = has_openid(request)
    return render(
        request, "sign_in_link.html", invited=invited, openid=openid, shortest=MIN_PASSWORD
    )


@router.post("/sign-in/link/{secret}")
async def use_link(request: Request, secret: str, password: Field = "") -> Response:
    """Use the link up, and set a password if one was chosen. Neither may bypass a provider."""
    if has_openid(request):
        raise InputError("This server uses single sign-on, so a link only leads to the provider.")
    try:
        session = await _hashing(
            request, ledger_of(request).accounts.use_link, secret, password or None
        )
    except SignInError as error:
        return await run_in_threadpool(sign_in_form, request, error)
    return enter(request, session)


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    """End this browser's session."""
    ledger_of(request).accounts.sign_out(session_of(request))
    return RedirectResponse("/sign-in?out=1", 303)


@router.get("/account")
def account(request: Request, user: Anyone) -> Response:
    """Show a person their roles and team."""
    by_provider = has_openid(request) or user.has_single_sign_on
    return render(request, "account.html", by_provider=by_provider, shortest=MIN_PASSWORD)


@router.post("/account")
async def change_password(
    request: Request, user: Anyone, current: Field = "", password: Field = ""
) -> Response:
    """Set one's own password, which signs every other browser out."""
    ledger = ledger_of(request)
    if user.has_password or has_openid(request):
        change = ledger.accounts.change_password
        session = await _hashing(request, change, user.name, current, password, _address(request))
    else:
        choose = ledger.screens.choose_first_password
        session = await _hashing(request, choose, session_of(request), password)
    message = "Your password is changed, and your other browsers are signed out."
    return done(request, "/account", message, session=session)


def has_openid(request: Request) -> bool:
    """Say whether this server has single sign-on."""
    return request.app.state.options.openid is not None


def sign_in_form(
    request: Request,
    error: SignInError | None = None,
    *,
    name: str = "",
    next: str = "/",
    signed_out: bool = False,
) -> Response:
    """Give the sign-in page, with the reason for a failed attempt."""
    status = 429 if isinstance(error, ThrottledError) else 400 if error else 200
    holder = ledger_of(request).screens.session_holder(session_of(request))
    if holder and not holder.active:
        error, holder = error or DisabledError(holder.name), None
    command = request.app.state.options.link_command
    return render(
        request,
        "sign_in.html",
        status=status,
        error=error,
        name=name,
        next=local_path(next) or "/",
        holder=holder,
        signed_out=signed_out and not holder,
        openid=has_openid(request),
        command=f"{command} --server {public_address(request)}",
    )


def enter(request: Request, session: str, next: str = "/") -> Response:
    """Hand the browser its new session and send it on, but never to another site."""
    return done(request, local_path(next) or "/", session=session)


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


async def _hashing(request: Request, work: Callable[..., T], *arguments: Any) -> T:
    """Wait for a turn to hash a password, unless the queue is long: anyone can join it."""
    limiter = request.app.state.hashers
    if limiter.statistics().tasks_waiting >= 50:
        raise OverloadedError("Too many people are signing in at once. Try again in a moment.")
    return await to_thread.run_sync(work, *arguments, limiter=limiter)
