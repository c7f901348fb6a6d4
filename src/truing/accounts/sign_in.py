"""The three ways to get a session: a password, a one-time link and single sign-on.

Hashing a password is slow, so those that do it open their own transactions before and after, and
keep no other writer waiting meanwhile.
"""

from collections.abc import Callable

from truing.accounts import changes, credentials, people
from truing.accounts.credentials import SignInError
from truing.accounts.people import User
from truing.errors import ConflictError
from truing.store.database import Database
from truing.store.events import add_event
from truing.store.transaction import Transaction

_WRONG_PASSWORD = "That name and password do not match an account."


def with_password(
    database: Database, now: Callable[[], int], name: str, password: str, address: str
) -> str:
    """Check a password that was tried from a network address, and return a session."""
    stored = database.write(credentials.begin_attempt, name, address, now())
    if credentials.password_matches(stored, password):
        with database.transaction() as tx:
            if credentials.stored_password(tx, name) == stored:  # not changed during the hashing
                credentials.clear_attempts(tx, name)
                return credentials.issue_pass(tx, "session", name, now())
    raise SignInError(_WRONG_PASSWORD)


def change_password(
    database: Database, now: Callable[[], int], name: str, current: str, password: str, address: str
) -> str:
    """Replace a password that the person knows, and return their one remaining session."""
    password_hash = credentials.hash_password(password)
    session = with_password(database, now, name, current, address)
    with database.transaction() as tx:
        if not credentials.holder(tx, "session", session, now()):  # signed out meanwhile
            raise SignInError(_WRONG_PASSWORD)
        changes.set_password(tx, name, password_hash, now=now(), by=name)
        return credentials.issue_pass(tx, "session", name, now())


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
    if not credentials.tie_identity(tx, name, subject):
        raise SignInError(f"{name} has no account here. Ask an owner for one.")
    return credentials.issue_pass(tx, "session", name, now)
