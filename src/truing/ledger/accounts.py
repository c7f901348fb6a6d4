"""``ledger.accounts``: who may use the web service. Every change is recorded with who made it."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import msgspec

from truing.accounts import credentials as passes
from truing.accounts import people
from truing.accounts.credentials import SignInError
from truing.accounts.people import Token, User, clean_name, user_id
from truing.errors import ConflictError, NotFoundError, did_you_mean
from truing.ledger.base import Base
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.events import add_event
from truing.store.transaction import Transaction

_WRONG = "That name and password do not match an account."


class Accounts(Base):
    """The part of the ledger that knows people and applications."""

    @cached_property
    def accounts(self) -> "Directory":
        """People, teams and application tokens."""
        return Directory(self.database, self._now)


class Directory:
    """People, teams and application tokens. A new ledger has none, and no default password."""

    def __init__(self, database: Database, now: Callable[[], int]) -> None:
        self._database = database
        self._now = now

    @contextmanager
    def _recorded(self, kind: str, by: str, **detail: Any) -> Iterator[Transaction]:
        with self._database.transaction() as tx:
            yield tx
            add_event(tx, kind, self._now(), by=by, **detail)

    def users(self) -> list[User]:
        """List everyone, disabled people too."""
        with self._database.read() as tx:
            return people.users(tx)

    def user(self, name: str) -> User:
        """Look a person up."""
        with self._database.read() as tx:
            return people.get_user(tx, name)

    def add(
        self,
        name: str,
        roles: str | Iterable[str],
        *,
        team: str | None = None,
        password: str | None = None,
        by: str,
    ) -> User:
        """Add a person. Without a password, they need a link or single sign-on to get in."""
        name, stored = clean_name(name, "person"), people.stored_roles(roles)
        hashed = None if password is None else passes.hash_password(password)
        with self._recorded("user_added", by, user=name, roles=stored, team=team) as tx:
            if existing := people.find_user(tx, name):
                raise ConflictError(f"{existing.name!r} has an account already. Change that one.")
            tx.execute(
                "INSERT INTO users (id, name, roles, team, active, password) "
                "VALUES (?, ?, ?, ?, TRUE, ?)",
                (user_id(name), name, stored, people.get_team(tx, team), hashed),
            )
            return people.get_user(tx, name)

    def change(
        self,
        name: str,
        *,
        roles: str | Iterable[str] | None = None,
        team: str | None = None,
        active: bool | None = None,
        by: str,
    ) -> User:
        """Change what is given; an empty `team` means none. It applies to the very next request.

        People are disabled, never deleted, so that a name in the record means one person.
        """
        stored = None if roles is None else people.stored_roles(roles)
        with self._recorded(
            "user_changed", by, user=name, roles=stored, team=team, active=active
        ) as tx:
            user = people.get_user(tx, name)
            tx.execute(
                "UPDATE users SET roles = ?, team = ?, active = ? WHERE id = ?",
                (
                    stored or people.stored_roles(user.roles),
                    user.team if team is None else people.get_team(tx, team),
                    user.active if active is None else active,
                    user_id(name),
                ),
            )
            if active is False:
                passes.end_passes(tx, name, "session", "link")
                tx.execute("UPDATE users SET subject = NULL WHERE id = ?", (user_id(name),))
            return people.get_user(tx, name)

    def teams(self) -> dict[str, tuple[str, ...] | None]:
        """Give each team's questions, or None where it works on all."""
        with self._database.read() as tx:
            return people.teams(tx)

    def set_team(self, name: str, questions: Iterable[str] | None = None, *, by: str) -> None:
        """Add or change a team. With `questions`, its members get tasks for only those."""
        name = clean_name(name, "team")
        limited = None if questions is None else sorted(set(questions))
        stored = None if limited is None else msgspec.json.encode(limited).decode()
        with self._recorded("team_set", by, team=name, questions=limited) as tx:
            known = active_config(tx).names(tx)
            for unknown in set(limited or ()).difference(known):
                hint = did_you_mean(unknown, known)
                raise NotFoundError(f"There is no question {unknown!r}. {hint}")
            tx.execute(
                "INSERT INTO teams (name, questions) VALUES (?, ?) "
                "ON CONFLICT (name) DO UPDATE SET questions = excluded.questions",
                (people.find_team(tx, name) or name, stored),
            )

    def set_password(self, name: str, password: str, *, by: str) -> None:
        """Set a person's password, and sign them out everywhere."""
        self._set_hash(name, passes.hash_password(password), by)

    def _set_hash(self, name: str, hashed: str, by: str) -> None:
        with self._recorded("password_set", by, user=name) as tx:
            people.get_user(tx, name)
            tx.execute("UPDATE users SET password = ? WHERE id = ?", (hashed, user_id(name)))
            passes.end_passes(tx, name, "session", "link")
            passes.clear_attempts(tx, name)

    def sign_in(self, name: str, password: str, address: str) -> str:
        """Check a password tried from a network address, and give a session."""
        stored = self._database.write(passes.begin_attempt, name, address, self._now())
        if passes.password_matches(stored, password):
            with self._database.transaction() as tx:
                if passes.stored_password(tx, name) == stored:  # not changed while we hashed
                    passes.clear_attempts(tx, name)
                    return passes.issue_pass(tx, "session", name, self._now())
        raise SignInError(_WRONG)

    def change_password(self, name: str, current: str, password: str, address: str) -> str:
        """Let a person replace a password that they know. Give their one remaining session."""
        hashed = passes.hash_password(password)
        session = self.sign_in(name, current, address)
        with self._database.transaction() as tx:
            if not self.signed_in(session):
                raise SignInError(_WRONG)
            self._set_hash(name, hashed, name)
            return passes.issue_pass(tx, "session", name, self._now())

    def sign_in_link(self, name: str, server: str, *, by: str) -> str:
        """Give an address at `server` that signs a person in once, and void their earlier ones."""
        with self._recorded("sign_in_link_made", by, user=name) as tx:
            if not people.get_user(tx, name).active:
                raise ConflictError(f"{name!r} is disabled. Enable the account first.")
            passes.end_passes(tx, name, "link")
            secret = passes.issue_pass(tx, "link", name, self._now())
        return f"{server.rstrip('/')}/sign-in/link/{secret}"

    def invited(self, link: str) -> User:
        """Say whom a link's secret would sign in, without using it up."""
        with self._database.read() as tx:
            if user := passes.holder(tx, "link", link, self._now()):
                return user
        raise SignInError("That link has been used or has expired. Ask an owner for a new one.")

    def use_link(self, link: str, password: str | None = None) -> str:
        """Exchange a link's secret for a session, and set a password if one is given."""
        self.invited(link)
        hashed = None if password is None else passes.hash_password(password)
        with self._database.transaction() as tx:
            name = self.invited(link).name
            passes.end_pass(tx, link)
            if hashed:
                self._set_hash(name, hashed, name)
            return passes.issue_pass(tx, "session", name, self._now())

    def sign_in_as(self, name: str, subject: str) -> str:
        """Give a session to someone whom an identity provider vouches for.

        The first sign-in ties the account to that `subject`, so that a name handed on to someone
        else does not bring the account with it. Disabling the account unties it.
        """
        with self._database.transaction() as tx:
            tied = tx.execute(
                "UPDATE users SET subject = :subject "
                "WHERE id = :id AND active AND (subject IS NULL OR subject = :subject)",
                {"id": user_id(name), "subject": subject},
            )
            if not tied.rowcount:
                raise SignInError(f"{name} has no account here. Ask an owner for one.")
            return passes.issue_pass(tx, "session", name, self._now())

    def signed_in(self, session: str) -> User | None:
        """Give the person whose session this is, while it lasts."""
        with self._database.read() as tx:
            return passes.holder(tx, "session", session, self._now())

    def sign_out(self, session: str) -> None:
        """End a session."""
        self._database.write(passes.end_pass, session)

    def tokens(self) -> list[Token]:
        """List the applications' tokens, revoked ones too."""
        with self._database.read() as tx:
            return people.tokens(tx)

    def token_names(self) -> dict[bytes, str]:
        """Give the name of each token in use, by its hash."""
        with self._database.read() as tx:
            return dict(tx.rows("SELECT digest, name FROM tokens WHERE revoked IS NULL"))

    def add_token(self, name: str, *, by: str) -> str:
        """Make a token for an application. It cannot be shown again."""
        name, token = clean_name(name, "token"), f"truing_{secrets.token_urlsafe(32)}"
        with self._recorded("token_added", by, token=name) as tx:
            if tx.value("SELECT 1 FROM tokens WHERE name = ? AND revoked IS NULL", (name,)):
                raise ConflictError(f"{name!r} has a token in use. Revoke it, or use another name.")
            tx.execute(
                "INSERT INTO tokens (digest, name, time, actor) VALUES (?, ?, ?, ?)",
                (passes.digest(token), name, self._now(), by),
            )
        return token

    def revoke_token(self, name: str, *, by: str) -> None:
        """Revoke a token. Every server refuses it within two seconds."""
        with self._recorded("token_revoked", by, token=name) as tx:
            live = tx.column("SELECT name FROM tokens WHERE revoked IS NULL")
            if name not in live:
                raise NotFoundError(
                    f"No token in use is named {name!r}. {did_you_mean(name, live)}"
                )
            tx.execute(
                "UPDATE tokens SET revoked = ? WHERE name = ? AND revoked IS NULL",
                (self._now(), name),
            )
