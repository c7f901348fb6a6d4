"""The owners' page for people, teams and application tokens."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from truing.accounts.people import ROLES
from truing.accounts.tokens import ABILITIES
from truing.errors import ConflictError, InputError, NotFoundError
from truing.web.access import Owner, ledger_of, public_address
from truing.web.bodies import Field
from truing.web.pages import render

Checkboxes = Annotated[list[str], Form(default_factory=list)]
Secret = tuple[str, str]
"""A note, and the link or token that is shown once below it."""

router = APIRouter(prefix="/people")


@router.get("")
def people(request: Request, user: Owner) -> Response:
    """List people, teams and tokens."""
    return _page(request)


@router.get("/user")
def person(request: Request, user: Owner, name: str = "") -> Response:
    """Show the form for one person."""
    accounts = ledger_of(request).accounts
    values: dict[str, Any] = {"person": accounts.user(name), "teams": accounts.teams()}
    return render(request, "person.html", roles=ROLES, **values)


@router.post("/add")
def add(
    request: Request, user: Owner, roles: Checkboxes, name: Field = "", team: Field = ""
) -> Response:
    """Add a person, and show the link that lets them in."""

    def work() -> Secret:
        added = ledger_of(request).accounts.add(name, roles, team=team or None, by=user.name)
        return _link(request, added.name, user.name)

    return _attempt(request, work)


@router.post("/user")
def change(
    request: Request,
    user: Owner,
    roles: Checkboxes,
    name: Field = "",
    team: Field = "",
    active: Field = "",
) -> Response:
    """Change a person's roles or team, or disable them."""
    change_person = ledger_of(request).screens.change_person
    return _attempt(
        request, lambda: change_person(user, name, roles=roles, team=team, active=bool(active))
    )


@router.post("/link")
def link(request: Request, user: Owner, name: Field = "") -> Response:
    """Show a new sign-in link, which also lets its holder choose a password."""
    return _attempt(request, lambda: _link(request, name, user.name))


@router.post("/team")
def set_team(
    request: Request, user: Owner, questions: Checkboxes, name: Field = "", new: Field = ""
) -> Response:
    """Add a team, or change which questions it works on."""
    screens = ledger_of(request).screens
    return _attempt(request, lambda: screens.set_team(user, name, questions or None, new=bool(new)))


@router.post("/token")
def add_token(request: Request, user: Owner, name: Field = "", can: Field = "decide") -> Response:
    """Make an application token and show it once."""
    accounts = ledger_of(request).accounts
    note = f"The token for {name}. Copy it now: only its hash is kept."
    return _attempt(request, lambda: (note, accounts.add_token(name, can=can, by=user.name)))


@router.post("/token/revoke")
def revoke_token(request: Request, user: Owner, name: Field = "") -> Response:
    """Stop an application token from working."""
    return _attempt(request, lambda: ledger_of(request).accounts.revoke_token(name, by=user.name))


def _link(request: Request, name: str, by: str) -> Secret:
    url = ledger_of(request).accounts.sign_in_link(name, public_address(request), by=by)
    return f"Send this link to {name}. It works once, within a day.", url


def _attempt(request: Request, work: Callable[[], Secret | None]) -> Response:
    """Make a change, and show the page again with its error or with the secret that it made."""
    try:
        secret = work()
    except (InputError, ConflictError, NotFoundError) as error:
        return _page(request, error=str(error))
    return _page(request, secret=secret) if secret else RedirectResponse("/people", 303)


def _page(request: Request, *, error: str = "", secret: Secret | None = None) -> Response:
    accounts = ledger_of(request).accounts
    return render(
        request,
        "people.html",
        status=400 if error else 200,
        error=error,
        secret=secret,
        roles=ROLES,
        people=accounts.users(),
        teams=accounts.teams(),
        tokens=accounts.tokens(),
        abilities=ABILITIES,
        questions=sorted(ledger_of(request).questions()),
    )
