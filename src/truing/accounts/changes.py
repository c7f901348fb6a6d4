"""Changes to people and teams. Each is recorded as an event, with who made it."""

from collections.abc import Collection, Iterable

from truing.accounts import credentials, people
from truing.accounts.people import User, clean_name
from truing.errors import ConflictError, NotFoundError, did_you_mean
from truing.store.controls.cache import active_config
from truing.store.events import add_event
from truing.store.transaction import Transaction


def add_user(
    tx: Transaction,
    name: str,
    roles: str | Iterable[str],
    team: str | None,
    password_hash: str | None,
    *,
    now: int,
    by: str,
) -> User:
    """Add a person, unless their name is taken."""
    name, stored = clean_name(name, "person"), people.stored_roles(roles)
    if existing := people.find_user(tx, name):
        raise ConflictError(f"{existing.name!r} has an account already. Change that one.")
    people.insert_user(tx, name, stored, people.get_team(tx, team), password_hash)
    add_event(tx, "user_added", now, by=by, user=name, roles=stored, team=team)
    return people.get_user(tx, name)


def change_user(
    tx: Transaction,
    name: str,
    roles: str | Iterable[str] | None,
    team: str | None,
    active: bool | None,
    *,
    now: int,
    by: str,
) -> User:
    """Change whatever is not None. Disabling a person also signs them out."""
    stored = None if roles is None else people.stored_roles(roles)
    user = people.get_user(tx, name)
    people.update_user(
        tx,
        name,
        roles=stored or people.stored_roles(user.roles),
        team=user.team if team is None else people.get_team(tx, team),
        active=user.active if active is None else active,
    )
    if active is False:
        credentials.end_passes(tx, name, "session", "link")
        credentials.untie_identity(tx, name)
    add_event(tx, "user_changed", now, by=by, user=name, roles=stored, team=team, active=active)
    return people.get_user(tx, name)


def change_user_as_owner(
    tx: Transaction,
    name: str,
    roles: Collection[str],
    team: str,
    active: bool,
    *,
    now: int,
    by: str,
) -> User:
    """Change a person for a signed-in owner, who must remain an active owner."""
    if people.get_user(tx, name).name == by and not (active and "owner" in roles):
        raise ConflictError("You cannot lock yourself out of this page. Ask another owner.")
    return change_user(tx, name, roles, team, active, now=now, by=by)


def set_team(
    tx: Transaction,
    name: str,
    questions: str | Iterable[str] | None,
    *,
    now: int,
    by: str,
    must_be_new: bool = False,
) -> None:
    """Add a team, or change which questions it works on. None means all of them."""
    name = clean_name(name, "team")
    existing = people.find_team(tx, name)
    if existing and must_be_new:
        raise ConflictError(f"There is a team named {name!r} already.")
    if isinstance(questions, str):
        questions = [questions]
    limited = None if questions is None else sorted(set(questions))
    known = active_config(tx).names(tx)
    for question in limited or ():
        if question not in known:
            hint = did_you_mean(question, known)
            raise NotFoundError(f"There is no question {question!r}. {hint}")
    people.save_team(tx, existing or name, limited)
    add_event(tx, "team_set", now, by=by, team=name, questions=limited)


def set_password(tx: Transaction, name: str, password_hash: str, *, now: int, by: str) -> None:
    """Replace a person's password, end their sessions and links, and forgive failed attempts."""
    people.get_user(tx, name)  # raises if there is no such person
    credentials.store_password(tx, name, password_hash)
    credentials.end_passes(tx, name, "session", "link")
    credentials.clear_attempts(tx, name)
    add_event(tx, "password_set", now, by=by, user=name)
