"""``ledger.accounts``: who may use the web service. Every change is recorded with who made it."""

from collections.abc import Iterable

from truing.accounts import changes, credentials, people, tokens
from truing.accounts.people import User
from truing.accounts.tokens import Token
from truing.ledger.signing_in import SigningIn
from truing.review.leases import release_forbidden


class Directory(SigningIn):
    """People, teams and application tokens. A new ledger has none, and no default password."""

    def users(self) -> list[User]:
        """List everyone who has an account.

        Returns
        -------
        list of User
            In order of name, disabled people too.
        """
        with self._database.read() as tx:
            return people.users(tx)

    def user(self, name: str) -> User:
        """Look a person up.

        Parameters
        ----------
        name
            The person's name, in any case.

        Returns
        -------
        User
            Their roles, team and ways of signing in.

        Raises
        ------
        NotFoundError
            If nobody has that name.
        """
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
        """Add a person.

        Parameters
        ----------
        name
            What the record calls them. For single sign-on, it is their email address.
        roles
            One or more of ``reviewer``, ``adjudicator``, ``owner`` and ``auditor``.
        team
            A team made by `set_team`.
        password
            Without one, they need a link or single sign-on to get in.
        by
            Who is doing this, for the record.

        Returns
        -------
        User
            The new account.

        Raises
        ------
        ConflictError
            If the name has an account already.
        NotFoundError
            If there is no such team.
        InputError
            If the name, a role or the password is not acceptable.

        Examples
        --------
        >>> import truing
        >>> accounts = truing.open(":memory:").accounts
        >>> accounts.add("r1", "reviewer", by="owner").access
        'not set up'
        """
        password_hash = None if password is None else credentials.hash_password(password)
        with self._database.transaction() as tx:
            return changes.add_user(tx, name, roles, team, password_hash, now=self._now(), by=by)

    def change(
        self,
        name: str,
        *,
        roles: str | Iterable[str] | None = None,
        team: str | None = None,
        active: bool | None = None,
        new_name: str | None = None,
        by: str,
    ) -> User:
        """Change a person's roles, team or name, or disable them.

        What is left as None stays as it is. A change applies to their very next request. People are
        disabled, never deleted, so that a name in the record means one person. Tasks that they
        may no longer answer go back to the queue at once.

        Parameters
        ----------
        name
            The person's name, in any case.
        roles
            One or more of ``reviewer``, ``adjudicator``, ``owner`` and ``auditor``. They replace
            the present ones.
        team
            Their new team, or ``""`` for none.
        active
            False disables the account and signs them out, and True enables it.
        new_name
            What they are called from now on. Earlier records keep the old name, which nobody else
            can take.
        by
            Who is doing this, for the record.

        Returns
        -------
        User
            The account as it now stands.

        Raises
        ------
        NotFoundError
            If there is no such person or team.
        InputError
            If a role is unknown, or the list of them is empty.
        ConflictError
            If no active owner would be left, or the new name means someone else.
        """
        with self._database.transaction() as tx:
            now = self._now()
            user = changes.change_user(tx, name, roles, team, active, new_name, now=now, by=by)
            release_forbidden(tx, user, now)
            return user

    def teams(self) -> dict[str, tuple[str, ...] | None]:
        """List the teams.

        Returns
        -------
        dict
            Each team's questions by its name, or None where it works on all.
        """
        with self._database.read() as tx:
            return people.teams(tx)

    def set_team(self, name: str, questions: str | Iterable[str] | None = None, *, by: str) -> None:
        """Add a team, or change which questions it works on.

        Parameters
        ----------
        name
            The team's name.
        questions
            One question or several. Its members see only those. None means all.
        by
            Who is doing this, for the record.

        Raises
        ------
        NotFoundError
            If a question is unknown.
        InputError
            If the name is empty, too long or unprintable.
        """
        with self._database.transaction() as tx:
            changes.set_team(tx, name, questions, now=self._now(), by=by)
            team = people.get_team(tx, name)
            for user in people.users(tx):
                if user.team == team:
                    release_forbidden(tx, user, self._now())

    def rename_team(self, name: str, new_name: str, *, by: str) -> None:
        """Rename a team. Its earlier figures stay under the old name.

        Parameters
        ----------
        name, new_name
            The team's name, and what it is called from now on.
        by
            Who is doing this, for the record.

        Raises
        ------
        NotFoundError
            If there is no such team.
        ConflictError
            If another team has the new name.
        """
        with self._database.transaction() as tx:
            changes.rename_team(tx, name, new_name, now=self._now(), by=by)

    def remove_team(self, name: str, *, by: str) -> None:
        """Remove a team that has no members.

        Parameters
        ----------
        name
            The team's name.
        by
            Who is doing this, for the record.

        Raises
        ------
        NotFoundError
            If there is no such team.
        ConflictError
            If it has members, who would lose its limit.
        """
        with self._database.transaction() as tx:
            changes.remove_team(tx, name, now=self._now(), by=by)

    def set_password(self, name: str, password: str | None, *, by: str) -> None:
        """Set or remove a person's password, and sign them out everywhere.

        Parameters
        ----------
        name
            The person's name, in any case.
        password
            The new password, or None to leave them with none. Only its hash is kept.
        by
            Who is doing this, for the record.

        Raises
        ------
        NotFoundError
            If nobody has that name.
        InputError
            If the password has fewer than 12 characters, or more than 1,024.
        """
        password_hash = None if password is None else credentials.hash_password(password)
        with self._database.transaction() as tx:
            changes.set_password(tx, name, password_hash, now=self._now(), by=by)

    def tokens(self) -> list[Token]:
        """List the applications' tokens.

        Returns
        -------
        list of Token
            Oldest first, revoked ones too. The secrets themselves are not kept.
        """
        with self._database.read() as tx:
            return tokens.all_tokens(tx)

    def add_token(self, name: str, *, can: str = "decide", by: str) -> str:
        """Make a token for an application.

        Parameters
        ----------
        name
            What the record calls the application.
        can
            ``decide`` for an application, which may read too; ``read`` for one that changes
            nothing; or ``review`` for a review tool, which never learns the model's answer to a
            blind task.
        by
            Who is doing this, for the record.

        Returns
        -------
        str
            The token. It cannot be shown again.

        Raises
        ------
        ConflictError
            If that name has a token in use.
        InputError
            If the name is empty, too long or unprintable, or `can` is none of the three.
        """
        with self._database.transaction() as tx:
            return tokens.add_token(tx, name, can, now=self._now(), by=by)

    def revoke_token(self, name: str, *, by: str) -> None:
        """Revoke a token. Every server refuses it within two seconds.

        Parameters
        ----------
        name
            The application's name.
        by
            Who is doing this, for the record.

        Raises
        ------
        NotFoundError
            If that name has no token in use.
        """
        with self._database.transaction() as tx:
            tokens.revoke_token(tx, name, now=self._now(), by=by)
