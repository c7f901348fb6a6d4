"""The tokens with which applications call the API. The ledger keeps only their hashes."""

import secrets
from dataclasses import dataclass
from datetime import datetime

from truing.accounts.credentials import digest
from truing.accounts.people import clean_name
from truing.errors import ConflictError, NotFoundError, did_you_mean
from truing.store.events import add_event
from truing.store.times import to_datetime
from truing.store.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class Token:
    """What is known of an application's token. The token itself is never kept."""

    name: str
    created_at: datetime
    created_by: str
    revoked_at: datetime | None


def all_tokens(tx: Transaction) -> list[Token]:
    """List every token ever made, oldest first."""
    found = tx.execute("SELECT name, time, actor, revoked FROM tokens ORDER BY time, name")
    return [
        Token(
            name=name,
            created_at=to_datetime(time),
            created_by=actor,
            revoked_at=None if revoked is None else to_datetime(revoked),
        )
        for name, time, actor, revoked in found.fetchall()
    ]


def names_in_use(tx: Transaction) -> dict[bytes, str]:
    """Map the hash of each token in use to its name."""
    return dict(tx.execute("SELECT digest, name FROM tokens WHERE revoked IS NULL").fetchall())


def add_token(tx: Transaction, name: str, *, now: int, by: str) -> str:
    """Make a token and return it."""
    name, token = clean_name(name, "token"), f"truing_{secrets.token_urlsafe(32)}"
    if name in names_in_use(tx).values():
        raise ConflictError(f"{name!r} has a token in use. Revoke it, or use another name.")
    tx.execute(
        "INSERT INTO tokens (digest, name, time, actor) VALUES (?, ?, ?, ?)",
        (digest(token), name, now, by),
    )
    add_event(tx, "token_added", now, by=by, token=name)
    return token


def revoke_token(tx: Transaction, name: str, *, now: int, by: str) -> None:
    """Revoke the token in use under a name."""
    in_use = [*names_in_use(tx).values()]
    if name not in in_use:
        raise NotFoundError(f"No token in use is named {name!r}. {did_you_mean(name, in_use)}")
    tx.execute("UPDATE tokens SET revoked = ? WHERE name = ? AND revoked IS NULL", (now, name))
    add_event(tx, "token_revoked", now, by=by, token=name)
