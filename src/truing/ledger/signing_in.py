"""The calls of ``ledger.accounts`` by which a person signs in and out."""

from collections.abc import Callable

from truing.accounts import credentials, sign_in
from truing.accounts.people import User
from truing.store.database import Database
from truing.store.tasks import end_leases


class SigningIn:
    """Sessions, and the passwords, links and identities that start them."""

    def __init__(self, database: Database, now: Callable[[], int]) -> None:
        self._database = database
        self._now = now

    def sign_in(self, name: str, password: str, address: str) -> str:
        """Check a password, and start a session.

        Parameters
        ----------
        name, password
            What the person typed.
        address
            The network address of whoever is trying. Wrong passwords are limited for each.

        Returns
        -------
        str
            The secret of a session, which lasts 12 hours.

        Raises
        ------
        SignInError
            If they match no active account.
        ThrottledError
            If there have been too many wrong passwords in the last 15 minutes.
        """
        return sign_in.with_password(self._database, self._now, name, password, address)

    def change_password(self, name: str, current: str, password: str, address: str) -> str:
        """Let a person replace a password that they know.

        Parameters
        ----------
        name
            The person's name, in any case.
        current, password
            The old password and the new one.
        address
            The network address of whoever is trying. Wrong passwords are limited for each.

        Returns
        -------
        str
            The secret of a new session. All their others end.

        Raises
        ------
        SignInError
            If `current` is wrong, or too many have been.
        InputError
            If the password has fewer than 12 characters, or more than 1,024.
        """
        return sign_in.change_password(self._database, self._now, name, current, password, address)

    def sign_in_link(self, name: str, server: str, *, by: str) -> str:
        """Make a link that signs a person in once, and void their earlier ones.

        Parameters
        ----------
        name
            The person's name, in any case.
        server
            The address at which people reach the web service.
        by
            Who is doing this, for the record.

        Returns
        -------
        str
            The link, which works for a day.

        Raises
        ------
        NotFoundError
            If nobody has that name.
        ConflictError
            If the account is disabled.
        """
        with self._database.transaction() as tx:
            return sign_in.make_link(tx, name, server, now=self._now(), by=by)

    def invited(self, link: str) -> User:
        """Say whom a link would sign in, without using it up.

        Parameters
        ----------
        link
            The secret at the end of a sign-in link.

        Returns
        -------
        User
            The person for whom it was made.

        Raises
        ------
        SignInError
            If the link has been used or has expired.
        """
        with self._database.read() as tx:
            return sign_in.invited(tx, link, self._now())

    def use_link(self, link: str, password: str | None = None) -> str:
        """Use a link up, and start a session.

        Parameters
        ----------
        link
            The secret at the end of a sign-in link.
        password
            A new password for the person, if they chose one.

        Returns
        -------
        str
            The secret of a session, which lasts 12 hours.

        Raises
        ------
        SignInError
            If the link has been used or has expired.
        InputError
            If the password has fewer than 12 characters, or more than 1,024.
        """
        return sign_in.with_link(self._database, self._now, link, password)

    def sign_in_as(self, name: str, subject: str) -> str:
        """Start a session for someone whom an identity provider vouches for.

        The first sign-in ties the account to that `subject`, so that a name handed on to someone
        else does not bring the account with it. Disabling the account unties it.

        Parameters
        ----------
        name
            The person's name, in any case.
        subject
            The provider's permanent id for them.

        Returns
        -------
        str
            The secret of a session, which lasts 12 hours.

        Raises
        ------
        SignInError
            If they have no active account, or it is tied to another subject.
        """
        with self._database.transaction() as tx:
            return sign_in.with_identity(tx, name, subject, self._now())

    def signed_in(self, session: str) -> User | None:
        """Say whose session this is.

        Parameters
        ----------
        session
            The session's secret.

        Returns
        -------
        User or None
            None if the session is unknown or has ended.
        """
        with self._database.read() as tx:
            user = credentials.holder(tx, "session", session, self._now())
        return user if user and user.active else None

    def sign_out(self, session: str) -> None:
        """End a session, and free the tasks that its person holds.

        Parameters
        ----------
        session
            The session's secret. An unknown one is ignored.
        """
        with self._database.transaction() as tx:
            if user := credentials.holder(tx, "session", session, self._now()):
                end_leases(tx, user.name, self._now())
            credentials.end_pass(tx, session)
