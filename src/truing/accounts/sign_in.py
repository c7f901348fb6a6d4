"""The three ways to get a session: a password, a one-time link and single sign-on.

Hashing a password is slow, so those that do it open their own transactions before and after, and
keep no other writer waiting meanwhile.
"""

from collections.abc import Callable

from truing.accounts import changes, credentials, people
from truing.accounts.credentials import DisabledError, SignInError
from truing.accounts.names import name_key
from truing.accounts.people import User
from truing.errors import ConflictError
from truing.store.database import Database
from truing.store.events import add_event
from truing.store.transaction import Transaction

_WRONG_PASSWORD = "That name and password do not match an account."


class _MismatchError(SignInError):
    """A name and a password do not match."""


def with_password(
    database: Database, now: Callable[[], int], name: str, password: str, address: str
) -> str:
    """Check a password that was tried from a network address, and return a session."""
    stored = database.write(credentials.begin_attempt, name, address, now())
    if credentials.password_matches(stored, password):
        with database.transaction() as tx:
            if credentials.stored_password(tx, name) == stored:  # not changed during the hashing
                _check_active(people.get_user(tx, name))
                credentials.clear_attempts(tx, name)
                return credentials.issue_pass(tx, "session", name, now())
    raise _MismatchError(_WRONG_PASSWORD)


def _check_active(user: User) -> None:
    if not user.active:
        raise DisabledError(user.name)


def change_password(
    database: Database, now: Callable[[], int], name: str, current: str, password: str, address: str
) -> str:
    """Replace a password that the person knows, and return their one remaining session."""
    password_hash = credentials.hash_password(password)
    try:
        session = with_password(database, now, name, current, address)
    except _MismatchError:
        raise SignInError("That is not your current password, so nothing was changed.") from None
    with database.transaction() as tx:
        holder = credentials.holder(tx, "session", session, now())
        if not (holder and holder.active):  # signed out meanwhile
            raise SignInError(_WRONG_PASSWORD)
        changes.set_password(tx, name, password_hash, now=now(), by=name)
        return credentials.issue_pass(tx, "session", name, now())


def choose_first_password(
    database: Database, now: Callable[[], int], session: str, password: str
) -> str:
    """Give a password to someone who came in by a link, and return their one remaining session."""
    password_hash = credentials.hash_password(password)
    with database.transaction() as tx:
        user = credentials.holder(tx, "session", session, now())
        if not user or not user.active or user.has_password or user.has_single_sign_on:
            raise SignInError("You have a way to sign in already, so nothing was changed.")
        changes.set_password(tx, user.name, password_hash, now=now(), by=user.name)
        return credentials.issue_pass(tx, "session", user.name, now())


def make_link(tx: Transaction, name: str, server: str, *, now: int, by: str) -> str:
    """Make an address that signs a person in once, and void their earlier ones."""
    if not people.get_user(tx, name).active:
        raise ConflictError(f"{name!r} is disabled. Enable the account first.")
    credentials.end_passes(tx, name, "link")
    secret = credentials.issue_pass(tx, "link", name, now)
    add_event(tx, "sign_in_link_made", now, by=by, user=name)
    return f"{server.rstrip('/')}/sign-in/link/{secret}"


def invited(tx: Transaction, link: str, now: int) -> User:
    """Look up the person whom a link's secret would sign in."""
    if user := credentials.holder(tx, "link", link, now):
        return user
    raise SignInError("That link has been used or has expired. Ask an owner for a new one.")


def with_link(database: Database, now: Callable[[], int], link: str, password: str | None) -> str:
    """Exchange a link's secret for a session, and set a password if one is given."""
    with database.read() as tx:
        invited(tx, link, now())  # so that a bad link costs no hashing
    password_hash = None if password is None else credentials.hash_password(password)
    with database.transaction() as tx:
        name = invited(tx, link, now()).name
        credentials.end_pass(tx, link)
        if password_hash:
            changes.set_password(tx, name, password_hash, now=now(), by=name)
        return credentials.issue_pass(tx, "session", name, now())


def with_identity(tx: Transaction, name: str, subject: str, now: int) -> str:
    """Return a session for someone whom an identity provider knows as `subject`."""
    user = people.find_user(tx, name)
    # A former name is no way in: it may be a mistyped address that belongs to a stranger.
    if user is None or name_key(user.name) != name_key(name):
        raise SignInError(f"{name} has no account here. Ask an owner for one.")
    _check_active(user)
    if not credentials.tie_identity(tx, name, subject):
        raise SignInError(
            f"The account of {name} is tied to another identity at the provider. If it is yours, "
            "ask an owner to disable it and enable it again."
        )
    return credentials.issue_pass(tx, "session", name, now)
