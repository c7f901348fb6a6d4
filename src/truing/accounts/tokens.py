"""The tokens with which applications call the API. The ledger keeps only their hashes."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from truing.accounts.credentials import digest
from truing.accounts.names import clean_name
from truing.errors import ConflictError, InputError, NotFoundError, did_you_mean
from truing.store.events import add_event
from truing.store.times import to_datetime
from truing.store.transaction import Transaction

Ability = Literal["decide", "review", "read"]
ABILITIES: dict[Ability, str] = {
    "decide": "Decide, cancel, erase and read",
    "review": "Only fetch and answer review tasks",
    "read": "Only read",
}
"""A token has only one, so that whatever fetches blind tasks cannot look the answers up."""


@dataclass(frozen=True, kw_only=True)
class Token:
    """What is known of an application's token. The token itself is never kept."""

    name: str
    can: Ability
    limited: bool
    """True if Truing 0.1.0 made it. It cannot cancel, erase or read case records."""
    created_at: datetime
    created_by: str
    revoked_at: datetime | None


def _read(tx: Transaction, where: str) -> dict[bytes, Token]:
    found = tx.execute(
        f"SELECT digest, name, can, time, actor, revoked FROM tokens {where} ORDER BY time, name"
    )
    return {
        key: Token(
            name=name,
            can=can or "decide",
            limited=can is None,
            created_at=to_datetime(time),
            created_by=actor,
            revoked_at=None if revoked is None else to_datetime(revoked),
        )
        for key, name, can, time, actor, revoked in found.fetchall()
    }


def all_tokens(tx: Transaction) -> list[Token]:
    """List every token ever made, oldest first."""
    return [*_read(tx, "").values()]


def tokens_in_use(tx: Transaction) -> dict[bytes, Token]:
    """Give the tokens that are not revoked, by their hashes."""
    return _read(tx, "WHERE revoked IS NULL")


def _names_in_use(tx: Transaction) -> list[str]:
    return [token.name for token in tokens_in_use(tx).values()]


def add_token(tx: Transaction, name: str, can: str, *, now: int, by: str) -> str:
    """Make a token and return it."""
    name, token = clean_name(name, "token"), f"truing_{secrets.token_urlsafe(32)}"
    if not isinstance(can, str) or can not in ABILITIES:
        raise InputError(
            f"A token can do one of decide, review and read, and not {str(can)[:40]!r}. "
            "Make a token for each job."
        )
    if name in _names_in_use(tx):
        raise ConflictError(f"{name!r} has a token in use. Revoke it, or use another name.")
    tx.execute(
        "INSERT INTO tokens (digest, name, can, time, actor) VALUES (?, ?, ?, ?, ?)",
        (digest(token), name, can, now, by),
    )
    add_event(tx, "token_added", now, by=by, token=name, can=can)
    return token


def revoke_token(tx: Transaction, name: str, *, now: int, by: str) -> None:
    """Revoke the token in use under a name."""
    in_use = _names_in_use(tx)
    if name not in in_use:
        raise NotFoundError(f"No token in use is named {name!r}. {did_you_mean(name, in_use)}")
    tx.execute("UPDATE tokens SET revoked = ? WHERE name = ? AND revoked IS NULL", (now, name))
    add_event(tx, "token_revoked", now, by=by, token=name)


def sample_call(server: str, token: str, can: str) -> str:
    """Give a command that tries a token out and changes nothing."""
    call = "reviews --json '[]'" if can == "review" else "status"
    return f'curl {server.rstrip("/")}/v1/{call} -H "Authorization: Bearer {token}"'
