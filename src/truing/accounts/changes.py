"""Changes to people and teams. Each is recorded as an event, with who made it."""

from collections.abc import Iterable
from typing import Any

from truing.accounts import credentials, names, people
from truing.accounts.names import clean_name
from truing.accounts.people import User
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
        raise ConflictError(
            f"That name has an account already, as {existing.name!r}. Change that one."
        )
    people.insert_user(tx, name, stored, people.get_team(tx, team) if team else None, password_hash)
    add_event(tx, "user_added", now, by=by, user=name, roles=stored, team=team)
    return people.get_user(tx, name)


def change_user(
    tx: Transaction,
    name: str,
    roles: str | Iterable[str] | None,
    team: str | None,
    active: bool | None,
    new_name: str | None,
    *,
    now: int,
    by: str,
) -> User:
    """Change whatever is not None, unless no owner would be left."""
    stored = None if roles is None else people.stored_roles(roles)
    before = people.get_user(tx, name)
    people.update_user(
        tx,
        name,
        roles=stored or people.stored_roles(before.roles),
        team=before.team if team is None else people.get_team(tx, team) if team else None,
        active=before.active if active is None else active,
    )
    if _is_owner(before) and not any(map(_is_owner, people.users(tx))):
        raise ConflictError(
            f"{before.name} is the only owner, and without one nobody could approve changes or "
            "manage people. Make someone else an owner first."
        )
    if active is False:
        credentials.end_passes(tx, name, "link")
        credentials.untie_identity(tx, name)
    elif active and not before.active:
        # These admitted nobody meanwhile, and were kept so that their browsers could be told why.
        credentials.end_passes(tx, name, "session")
    if new_name is not None:
        _rename_user(tx, before.name, clean_name(new_name, "person"))
    after = people.get_user(tx, name)
    if after != before:
        changed: dict[str, Any] = {"roles": stored, "team": team, "active": active}
        if after.name != before.name:
            changed["new_name"] = after.name
        add_event(tx, "user_changed", now, by=by, user=before.name, **changed)
    return after


def _is_owner(user: User) -> bool:
    return user.active and "owner" in user.roles


def _rename_user(tx: Transaction, name: str, new_name: str) -> None:
    if names.user_id(tx, new_name) != names.user_id(tx, name) and names.is_taken(tx, new_name):
        raise ConflictError(f"{new_name!r} means someone else in the record. Choose another name.")
    names.rename(tx, name, new_name)


def set_team(
    tx: Transaction,
    name: str,
    questions: str | Iterable[str] | None,
    *,
    now: int,
    by: str,
) -> None:
    """Add a team, or change which questions it works on. None means all of them."""
    name = clean_name(name, "team")
    existing = people.find_team(tx, name)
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


def check_team_is_new(tx: Transaction, name: str) -> None:
    """Refuse the name of a team that exists."""
    if existing := people.find_team(tx, name):
        raise ConflictError(f"There is a team named {existing!r} already. Choose another name.")


def rename_team(tx: Transaction, name: str, new_name: str, *, now: int, by: str) -> None:
    """Rename a team, which keeps its members and its questions."""
    name, new_name = people.get_team(tx, name), clean_name(new_name, "team")
    if people.find_team(tx, new_name) != name:
        check_team_is_new(tx, new_name)
    if new_name != name:
        people.rename_team(tx, name, new_name)
        add_event(tx, "team_renamed", now, by=by, team=name, new_name=new_name)


def remove_team(tx: Transaction, name: str, *, now: int, by: str) -> None:
    """Remove a team, unless it has members: they would lose its limit."""
    name = people.get_team(tx, name)
    if members := [user.name for user in people.users(tx) if user.team == name]:
        raise ConflictError(
            f"The team {name!r} has members, who could then see every question: "
            f"{', '.join(members[:10])}{' and others' if members[10:] else ''}. "
            "Change their team first."
        )
    people.delete_team(tx, name)
    add_event(tx, "team_removed", now, by=by, team=name)


def set_password(
    tx: Transaction, name: str, password_hash: str | None, *, now: int, by: str
) -> None:
    """Replace or remove a password, end sessions and links, and forgive failed attempts."""
    people.get_user(tx, name)  # raises if there is no such person
    credentials.store_password(tx, name, password_hash)
    credentials.end_passes(tx, name, "session", "link")
    credentials.clear_attempts(tx, name)
    add_event(tx, "password_set" if password_hash else "password_removed", now, by=by, user=name)
