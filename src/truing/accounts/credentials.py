"""Passwords, sessions and one-time links. The ledger keeps only their hashes.

A *pass* is a session or a link: a random secret that admits one person until it expires.
"""

import hashlib
import secrets
import unicodedata
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from truing.accounts.names import user_id
from truing.accounts.people import User, find_user
from truing.errors import InputError, TruingError
from truing.store.times import DAY, HOUR, SECOND
from truing.store.transaction import Transaction

if TYPE_CHECKING:
    from argon2 import PasswordHasher

MIN_PASSWORD = 12
MAX_PASSWORD = 1024

PassKind = Literal["session", "link"]
_LIFETIMES = {"session": 12 * HOUR, "link": DAY}
_ATTEMPTS_COUNT_FOR = 15 * 60 * SECOND
_MOST_FOR_A_NAME, _MOST_FOR_AN_ADDRESS, _MOST_FOR_BOTH = 25, 100, 5
"""The wrong passwords that are allowed in that time."""


class SignInError(TruingError):
    """The person has not shown who they are."""


class ThrottledError(SignInError):
    """There have been too many wrong passwords lately for another to be tried."""


class DisabledError(SignInError):
    """The person has shown who they are, but their account is disabled."""

    def __init__(self, name: str) -> None:
        super().__init__(f"The account of {name} is disabled. An owner can enable it again.")


class _Attempt(NamedTuple):
    same_name: bool
    same_address: bool


def digest(secret: str) -> bytes:
    """Hash a random secret. It is too long to guess, so a fast hash will do."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def hash_password(password: str) -> str:
    """Hash a new password with argon2id."""
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        raise InputError(
            f"A password needs {MIN_PASSWORD} to {MAX_PASSWORD:,} characters. "
            "A few unrelated words make a good one."
        )
    return _hasher().hash(_normalised(password))


def password_matches(stored: str | None, password: str) -> bool:
    """Check a password. It takes as long when there is none, so timing reveals no names."""
    from argon2.exceptions import VerificationError

    try:
        return _hasher().verify(stored or _decoy(), _normalised(password))
    except VerificationError:
        return False


def _hasher() -> "PasswordHasher":
    from argon2 import PasswordHasher

    return PasswordHasher()


def _normalised(password: str) -> bytes:
    # Keyboards differ in how they compose an accented letter.
    return unicodedata.normalize("NFKC", password).encode(errors="replace")


@cache
def _decoy() -> str:
    return hash_password(secrets.token_urlsafe())


def begin_attempt(tx: Transaction, name: str, address: str, now: int) -> str | None:
    """Count an attempt as failed until it succeeds, and give the hash to check it against.

    Counting first means that parallel guesses, at any of the servers, share one allowance. One
    address alone cannot lock a person out, since it reaches its own limit first.
    """
    tx.execute("DELETE FROM password_attempts WHERE time <= ?", (now - _ATTEMPTS_COUNT_FOR,))
    name_digest = digest(user_id(tx, name))
    recent = tx.select(
        _Attempt,
        "SELECT name_digest = :name_digest AS same_name, address = :address AS same_address "
        "FROM password_attempts WHERE name_digest = :name_digest OR address = :address",
        {"name_digest": name_digest, "address": address},
    )
    if (
        sum(row.same_name and row.same_address for row in recent) >= _MOST_FOR_BOTH
        or sum(row.same_name for row in recent) >= _MOST_FOR_A_NAME
        or sum(row.same_address for row in recent) >= _MOST_FOR_AN_ADDRESS
    ):
        raise ThrottledError(
            "There have been too many wrong passwords. Wait 15 minutes, or ask an owner for a "
            "sign-in link."
        )
    tx.add("password_attempts", name_digest=name_digest, address=address, time=now)
    return stored_password(tx, name)


def clear_attempts(tx: Transaction, name: str) -> None:
    """Forgive a person's wrong passwords, now that they have shown who they are."""
    tx.execute("DELETE FROM password_attempts WHERE name_digest = ?", (digest(user_id(tx, name)),))


def stored_password(tx: Transaction, name: str) -> str | None:
    """Give the hash of a person's password."""
    found = tx.value("SELECT password FROM users WHERE id = ?", (user_id(tx, name),))
    return str(found) if found else None


def store_password(tx: Transaction, name: str, password_hash: str | None) -> None:
    """Replace or remove the hash of a person's password."""
    tx.execute("UPDATE users SET password = ? WHERE id = ?", (password_hash, user_id(tx, name)))


def tie_identity(tx: Transaction, name: str, subject: str) -> bool:
    """Tie an account to a provider's `subject`. Return False if it is tied to another."""
    tied = tx.execute(
        "UPDATE users SET subject = :subject "
        "WHERE id = :id AND (subject IS NULL OR subject = :subject)",
        {"id": user_id(tx, name), "subject": subject},
    )
    return bool(tied.rowcount)


def untie_identity(tx: Transaction, name: str) -> None:
    """Forget who a person was to the identity provider."""
    tx.execute("UPDATE users SET subject = NULL WHERE id = ?", (user_id(tx, name),))


def issue_pass(tx: Transaction, kind: PassKind, name: str, now: int) -> str:
    """Make a session or a link, and give its secret."""
    secret = secrets.token_urlsafe(32)
    tx.execute("DELETE FROM passes WHERE expires <= ?", (now,))
    tx.execute(
        "INSERT INTO passes (digest, kind, user_id, expires) VALUES (?, ?, ?, ?)",
        (digest(secret), kind, user_id(tx, name), now + _LIFETIMES[kind]),
    )
    return secret


def holder(tx: Transaction, kind: PassKind, secret: str, now: int) -> User | None:
    """Give the person whose session or link this is. It admits them only if they are active."""
    name = tx.value(
        "SELECT user_id FROM passes WHERE digest = ? AND kind = ? AND expires > ?",
        (digest(secret), kind, now),
    )
    return find_user(tx, name) if name else None


def end_pass(tx: Transaction, secret: str) -> None:
    """End one session, or use a link up."""
    tx.execute("DELETE FROM passes WHERE digest = ?", (digest(secret),))


def end_passes(tx: Transaction, name: str, *kinds: PassKind) -> None:
    """End all of a person's sessions, links, or both."""
    tx.execute(
        "DELETE FROM passes WHERE user_id = ? AND kind IN [?]", (user_id(tx, name), tx.list(kinds))
    )
