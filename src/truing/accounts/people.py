"""People, their roles and their teams, as the tables hold them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import msgspec

from truing.accounts.names import ID_OF_NAME, lookup, name_key, user_id
from truing.errors import InputError, NotFoundError, did_you_mean
from truing.policy.values import label_key
from truing.store.transaction import Transaction

Role = Literal["reviewer", "adjudicator", "owner", "auditor"]
ROLES: tuple[Role, ...] = get_args(Role)

_USERS = """
    SELECT u.name, u.roles, u.team, t.questions, u.active,
           u.password IS NOT NULL AS has_password, u.subject IS NOT NULL AS has_single_sign_on
    FROM users u LEFT JOIN teams t ON t.name = u.team
"""


@dataclass(frozen=True, kw_only=True)
class User:
    """A person with an account. `questions` are those of their team, or None for all."""

    name: str
    roles: frozenset[Role]
    team: str | None
    questions: tuple[str, ...] | None
    active: bool
    has_password: bool
    has_single_sign_on: bool

    @property
    def may_review(self) -> bool:
        """Whether they can be given tasks. Someone who only audits the records never is."""
        return self.roles != {"auditor"}

    def may_see(self, question: str | None) -> bool:
        """Say whether their team's limit admits a question. None, the whole ledger, is open."""
        return question is None or self.questions is None or question in self.questions

    def visible(self, questions: Iterable[str]) -> list[str]:
        """Keep those of some questions that this person may see."""
        return [question for question in questions if self.may_see(question)]

    def check_may_see(self, question: str | None) -> None:
        """Raise NotFoundError unless `may_see`. The message names nothing that is hidden."""
        if not self.may_see(question):
            raise NotFoundError(
                f"That is not among the questions of your team, {self.team}. An owner can change "
                "them on the People page."
            )

    @property
    def summary(self) -> str:
        """Their name, roles and team, in a line."""
        state = "" if self.active else ", disabled"
        return f"{self.name}: {', '.join(sorted(self.roles))}; team {self.team or 'none'}{state}."

    @property
    def access(self) -> str:
        """How they sign in, in words."""
        if not self.active:
            return "disabled"
        ways = []
        if self.has_password:
            ways.append("password")
        if self.has_single_sign_on:
            ways.append("single sign-on")
        return ", ".join(ways) or "not set up"


class _UserRow(NamedTuple):
    name: str
    roles: str
    team: str | None
    questions: str | None
    active: bool
    has_password: bool
    has_single_sign_on: bool


def stored_roles(roles: str | Iterable[str]) -> str:
    """Give roles as the table holds them."""
    wanted = {roles} if isinstance(roles, str) else set(roles)
    for unknown in wanted.difference(ROLES):
        raise InputError(f"There is no role {unknown!r}. {did_you_mean(unknown, ROLES)}")
    if not wanted:
        raise InputError(f"A person needs a role. Choose from {', '.join(ROLES)}.")
    return " ".join(role for role in ROLES if role in wanted)


def users(tx: Transaction) -> list[User]:
    """List everyone, by name."""
    return [_user(row) for row in tx.select(_UserRow, f"{_USERS} ORDER BY u.id")]


def find_user(tx: Transaction, name: str) -> User | None:
    """Look a person up, by any name that means them."""
    row = tx.select_one(_UserRow, f"{_USERS} WHERE u.id = {ID_OF_NAME}", lookup(name))
    return _user(row) if row else None


def get_user(tx: Transaction, name: str) -> User:
    """Look up a person who must exist."""
    if user := find_user(tx, name):
        return user
    hint = did_you_mean(name, tx.column("SELECT name FROM users"))
    raise NotFoundError(f"Nobody is named {name[:200]!r}. {hint}")


def insert_user(
    tx: Transaction, name: str, roles: str, team: str | None, password_hash: str | None
) -> None:
    """Store a new account. `roles` comes from `stored_roles`."""
    tx.execute(
        "INSERT INTO users (id, name, roles, team, active, password) VALUES (?, ?, ?, ?, TRUE, ?)",
        (user_id(tx, name), name, roles, team, password_hash),
    )


def update_user(tx: Transaction, name: str, *, roles: str, team: str | None, active: bool) -> None:
    """Store an account's roles and team, and whether it is enabled."""
    statement = "UPDATE users SET roles = ?, team = ?, active = ? WHERE id = ?"
    tx.execute(statement, (roles, team, active, user_id(tx, name)))


def _user(row: _UserRow) -> User:
    return User(
        name=row.name,
        roles=frozenset(role for role in ROLES if role in row.roles.split()),
        team=row.team,
        questions=_questions(row.questions),
        active=bool(row.active),
        has_password=bool(row.has_password),
        has_single_sign_on=bool(row.has_single_sign_on),
    )


def teams(tx: Transaction) -> dict[str, tuple[str, ...] | None]:
    """Give each team's questions, or None where it works on all."""
    found = tx.execute("SELECT name, questions FROM teams ORDER BY name").fetchall()
    return {name: _questions(questions) for name, questions in found}


def save_team(tx: Transaction, name: str, questions: list[str] | None) -> None:
    """Store a team's questions, in place of any that it had."""
    tx.execute(
        "INSERT INTO teams (name, questions) VALUES (?, ?) "
        "ON CONFLICT (name) DO UPDATE SET questions = excluded.questions",
        (name, None if questions is None else msgspec.json.encode(questions).decode()),
    )


def rename_team(tx: Transaction, name: str, new_name: str) -> None:
    """Store a team's new name, for it and for its members."""
    tx.execute("UPDATE teams SET name = ? WHERE name = ?", (new_name, name))
    tx.execute("UPDATE users SET team = ? WHERE team = ?", (new_name, name))


def delete_team(tx: Transaction, name: str) -> None:
    """Forget a team that has no members."""
    tx.execute("DELETE FROM teams WHERE name = ?", (name,))


def find_team(tx: Transaction, name: str) -> str | None:
    """Give a team's name as it is stored."""
    alike = [team for team in teams(tx) if name_key(team) == name_key(name)]
    return min(alike, key=lambda team: label_key(team) != label_key(name), default=None)


def get_team(tx: Transaction, name: str) -> str:
    """Check a team's name: a misspelt one must not open every question to its member."""
    if team := find_team(tx, name):
        return team
    raise NotFoundError(
        f"There is no team {name[:200]!r}. {did_you_mean(name, teams(tx))} "
        "Add one on the People page, or with `truing users team NAME`."
    )


def _questions(stored: str | None) -> tuple[str, ...] | None:
    return None if stored is None else msgspec.json.decode(stored, type=tuple[str, ...])
