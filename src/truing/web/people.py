"""The owners' pages for people, teams and application tokens."""

from collections.abc import Collection
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from truing.accounts.people import ROLES
from truing.accounts.tokens import ABILITIES, sample_call
from truing.errors import ConflictError, NotFoundError
from truing.web.access import Owner, ledger_of, public_address
from truing.web.bodies import Field
from truing.web.forms import done
from truing.web.pages import render
from truing.web.sign_in import has_openid

Checkboxes = Annotated[list[str], Form(default_factory=list)]

router = APIRouter(prefix="/people")


@router.get("")
def people(request: Request, user: Owner) -> Response:
    """List people, teams and tokens."""
    ledger = ledger_of(request)
    return render(
        request,
        "people.html",
        roles=ROLES,
        people=ledger.accounts.users(),
        teams=ledger.accounts.teams(),
        tokens=ledger.accounts.tokens(),
        abilities=ABILITIES,
        questions=sorted(ledger.questions()),
    )


@router.get("/user")
def person(request: Request, user: Owner, name: str = "") -> Response:
    """Show the form for one person."""
    accounts, openid = ledger_of(request).accounts, has_openid(request)
    found, teams = accounts.user(name), accounts.teams()
    return render(request, "person.html", roles=ROLES, person=found, teams=teams, openid=openid)


@router.post("/add")
def add(
    request: Request, user: Owner, roles: Checkboxes, name: Field = "", team: Field = ""
) -> Response:
    """Add a person, and show the link that lets them in."""
    added = ledger_of(request).accounts.add(name, roles, team=team or None, by=user.name)
    return _invite(request, added.name, user.name, f"{added.name} is added.")


@router.post("/user")
def change(
    request: Request,
    user: Owner,
    roles: Checkboxes,
    shown_roles: Checkboxes,
    name: Field = "",
    new_name: Field = "",
    team: Field = "",
    shown_team: Field = "",
    active: Field = "",
    shown_active: Field = "",
) -> Response:
    """Change only what differs from what the page showed, since another owner may have acted."""
    with ledger_of(request).batch() as ledger:
        before = ledger.accounts.user(name)
        added, removed = {*roles} - {*shown_roles}, {*shown_roles} - {*roles}
        after = ledger.accounts.change(
            name,
            roles={*before.roles, *added} - removed if added or removed else None,
            team=None if team == shown_team else team,
            active=None if bool(active) == bool(shown_active) else bool(active),
            new_name=None if new_name in ("", name) else new_name,
            by=user.name,
        )
    if before.name == user.name:
        request.state.user = user = after
    message = f"{'Nothing needed changing' if after == before else 'Saved'}. {after.summary}"
    return done(request, "/people" if "owner" in user.roles else "/account", message)


@router.post("/link")
def link(request: Request, user: Owner, name: Field = "") -> Response:
    """Show a new sign-in link, which also lets its holder choose a password."""
    return _invite(request, name, user.name, "Any earlier link no longer works.")


@router.post("/password/remove")
def remove_password(request: Request, user: Owner, name: Field = "") -> Response:
    """Leave a person with no password."""
    ledger_of(request).accounts.set_password(name, None, by=user.name)
    return done(request, "/people", f"{name} has no password now, and is signed out.")


@router.get("/team")
def team_page(request: Request, user: Owner, name: str = "") -> Response:
    """Show the form for one team."""
    ledger = ledger_of(request)
    limit = _limit_of(request, name)
    return render(
        request,
        "team.html",
        team=name,
        limit=limit,
        questions=sorted({*ledger.questions(), *limit}),
        members=[each.name for each in ledger.accounts.users() if each.team == name],
    )


@router.post("/team/add")
def add_team(request: Request, user: Owner, questions: Checkboxes, name: Field = "") -> Response:
    """Add a team."""
    ledger_of(request).screens.add_team(user, name, questions or None)
    return done(request, "/people", _works_on(name, questions))


@router.post("/team")
def change_team(
    request: Request,
    user: Owner,
    questions: Checkboxes,
    shown_questions: Checkboxes,
    name: Field = "",
    new_name: Field = "",
) -> Response:
    """Rename a team, or change which questions it works on."""
    with ledger_of(request).batch() as ledger:
        limit = {*_limit_of(request, name)}
        if {*questions} not in ({*shown_questions}, limit):
            if limit != {*shown_questions}:
                raise ConflictError(
                    f"Someone changed this team after you opened it. {_works_on(name, limit)} "
                    "Make your change again if it is still wanted."
                )
            ledger.accounts.set_team(name, questions or None, by=user.name)
            limit = {*questions}
        ledger.accounts.rename_team(name, new_name or name, by=user.name)
    return done(request, "/people", _works_on(new_name or name, limit))


@router.post("/team/remove")
def remove_team(request: Request, user: Owner, name: Field = "") -> Response:
    """Remove a team that has no members."""
    ledger_of(request).accounts.remove_team(name, by=user.name)
    return done(request, "/people", f"Team {name} is removed.")


@router.post("/token")
def add_token(request: Request, user: Owner, name: Field = "", can: Field = "decide") -> Response:
    """Make an application token, and show it with a call to try."""
    token = ledger_of(request).accounts.add_token(name, can=can, by=user.name)
    message = f"This is the token for {name}. Copy it now: it is shown only to this browser."
    sample = sample_call(public_address(request), token, can)
    return done(request, "/people", message, secret=token, sample=sample)


@router.post("/token/revoke")
def revoke_token(request: Request, user: Owner, name: Field = "") -> Response:
    """Stop an application token from working."""
    ledger_of(request).accounts.revoke_token(name, by=user.name)
    return done(request, "/people", f"The token of {name} is revoked.")


def _invite(request: Request, name: str, by: str, news: str) -> Response:
    address = public_address(request)
    if has_openid(request):
        message = f"{news} Send {name} this address, where they use single sign-on."
    else:
        address = ledger_of(request).accounts.sign_in_link(name, address, by=by)
        message = f"{news} Send them this link. It signs {name} in once, within a day."
    return done(request, "/people", message, secret=address)


def _limit_of(request: Request, team: str) -> tuple[str, ...]:
    teams = ledger_of(request).accounts.teams()
    if team not in teams:
        raise NotFoundError(
            f"There is no team {team[:200]!r}. It may have been renamed or removed."
        )
    return teams[team] or ()


def _works_on(team: str, questions: Collection[str]) -> str:
    named = ", ".join(sorted(questions)) if len(questions) <= 20 else f"{len(questions)} questions"
    return f"Team {team} works on {named or 'all questions'}."
