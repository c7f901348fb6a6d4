"""``ledger.screens``: the calls that only the web service needs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from truing.accounts import changes, credentials, sign_in, tokens
from truing.accounts.people import User
from truing.ledger.watcher import Watcher
from truing.review import screens
from truing.review.lanes import IdleReason
from truing.review.screens import GuidancePage, ItemView, TaskView
from truing.review.session import ReviewerSessions
from truing.review.task import Reply
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.draws import derive_key

if TYPE_CHECKING:
    from truing.accounts.submissions import Submissions
    from truing.ledger.browsing import Browsing


class Screens:
    """What the web service asks of a ledger. It has already checked each `user`'s role."""

    def __init__(self, database: Database, now: Callable[[], int], watcher: Watcher) -> None:
        self._database, self._now, self.watcher = database, now, watcher
        self._sessions = ReviewerSessions(database, now)

    @cached_property
    def submissions(self) -> Submissions:
        """The forms that browsers have sent lately."""
        from truing.accounts.submissions import Submissions  # which loads a cryptography library

        return Submissions(self._database, self._now)

    def tokens_in_use(self) -> dict[bytes, tokens.Token]:
        """Give the tokens that a server accepts, by their hashes."""
        with self._database.read() as tx:
            return tokens.tokens_in_use(tx)

    @cached_property
    def browsing(self) -> Browsing:
        """The calls behind the Items page and the case record."""
        from truing.ledger.browsing import Browsing

        return Browsing(self._database, self._now)

    def next_item(
        self, user: User, in_hand: Collection[str], *, rulings: bool
    ) -> ItemView | IdleReason:
        """Lease an item's tasks, beyond those that the browser has `in_hand`, or say why not."""
        taken = self._sessions.write(
            user.name, lambda session: screens.take_item(session, in_hand, rulings=rulings)
        )
        if isinstance(taken, str):
            return taken
        with self._database.read() as tx:  # counting pages is slow, and must not hold up writers
            return screens.view_item(tx, taken)

    def submit_item(self, user: User, replies: Sequence[Reply]) -> dict[str, str]:
        """Record the replies for an item, and say why any was refused, by its task's id."""
        return screens.submit_item(self._sessions, user.name, replies)

    def renew_leases(self, user: User, task_ids: Collection[str]) -> list[TaskView]:
        """Renew a person's leases, and list those of the tasks that they can still answer."""
        held = self._sessions.write(
            user.name, lambda session: screens.renew_leases(session, task_ids)
        )
        with self._database.read() as tx:
            return screens.view_tasks(tx, held)

    def attachment(self, user: User, task_id: str, position: int) -> tuple[bytes, str]:
        """Return the bytes and media type of a file, for a task that the person holds."""
        return self._sessions.read(
            user.name, lambda session: screens.held_attachment(session, task_id, position)
        )

    def wordings(self) -> dict[str, str]:
        """Map each question's name to the words in which reviewers are asked it."""
        with self._database.read() as tx:
            config = active_config(tx)
            return {n: config.question(tx, n).settings.wording or n for n in config.names(tx)}

    def guidance_page(self, user: User) -> GuidancePage:
        """Gather the guidance on a person's questions, and their own latest rulings."""
        with self._database.read() as tx:
            return screens.guidance_page(tx, user)

    def session_holder(self, session: str) -> User | None:
        """Say whose session this is, even if their account has been disabled since."""
        with self._database.read() as tx:
            return credentials.holder(tx, "session", session, self._now())

    def choose_first_password(self, session: str, password: str) -> str:
        """Give a password to a signed-in person with no other way in, and return a new session."""
        return sign_in.choose_first_password(self._database, self._now, session, password)

    def add_team(self, user: User, name: str, questions: Sequence[str] | None) -> None:
        """Add a team, which never replaces another."""
        with self._database.transaction() as tx:
            changes.check_team_is_new(tx, name)
            changes.set_team(tx, name, questions, now=self._now(), by=user.name)

    def single_sign_on_key(self) -> str:
        """Return the key with which all of this ledger's servers sign a sign-in's cookie."""
        with self._database.read() as tx:
            return derive_key(tx, "openid").hex()

    def cookie_tag(self) -> str:
        """Return a word for the names of cookies, which keeps ledgers on one host apart."""
        with self._database.read() as tx:
            return derive_key(tx, "cookie names").hex()[:8]

    def check_usable(self) -> None:
        """Raise StorageError unless the ledger can be read and written."""
        self._database.check_writable()
        with self._database.read() as tx:
            active_config(tx)
