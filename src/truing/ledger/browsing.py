"""``ledger.screens.browsing``: items, cases and packs, as one signed-in person may see them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from truing.accounts.people import User
from truing.errors import LimitError
from truing.files import PathLike
from truing.intake.requests import item_id
from truing.review import claims, screens
from truing.review.session import ReviewerSessions
from truing.status import item_queries
from truing.status.case import Case, read_case, visible_decisions
from truing.status.items import MAX_LIMIT, Filters, ItemPage, ListedItem, read_items
from truing.store import decision_sets
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.steps import steps

if TYPE_CHECKING:
    from truing.evidence.pack import Evidence

PAGE_SIZE = 50
MAX_DOWNLOAD = 100_000
_EXPOSURES_IN_A_STEP = 500


class Choices(NamedTuple):
    """What a person may filter by."""

    questions: list[str]
    cohorts: list[str]


class Browsing:
    """Holds a person to their team's questions, and records the answers that they are shown."""

    def __init__(self, database: Database, now: Callable[[], int]) -> None:
        self._database, self._sessions = database, ReviewerSessions(database, now)
        self._now = now

    def catch_up(self) -> None:
        """Index what has been recorded, which the next page would otherwise have to do."""
        decision_sets.catch_up(self._database)

    def choices(self, user: User) -> Choices:
        """List the questions that a person may see, and the cohorts."""
        with self._database.read() as tx:
            return Choices(user.visible(active_config(tx).names(tx)), item_queries.cohort_names(tx))

    def page(
        self, user: User, filters: Filters, before: int | None, limit: int = PAGE_SIZE
    ) -> ItemPage:
        """List a page of decisions. Show none of their answers without calling `expose`."""
        if isinstance(filters.question, str):
            user.check_may_see(filters.question)
        elif user.questions is not None:
            filters = filters._replace(question=self.choices(user).questions)
        return read_items(self._database, filters, before, limit)

    def every_page(self, user: User, filters: Filters) -> list[ListedItem]:
        """List all that `page` would, or raise LimitError rather than leave any out."""
        found, before = list[ListedItem](), None
        for _ in range(MAX_DOWNLOAD // MAX_LIMIT):
            page = self.page(user, filters, before, MAX_LIMIT)
            found += page.items
            if (before := page.next) is None:
                return found
        raise LimitError(
            f"That is too much for one download, which can list or search {MAX_DOWNLOAD:,} "
            "decisions at most. Choose fewer days, or add another filter."
        )

    def expose(self, user: User, items: Iterable[str]) -> None:
        """Record that a person is shown some items' answers, and cannot review them blind."""
        if user.may_review:
            for some in steps([*dict.fromkeys(items)], _EXPOSURES_IN_A_STEP):
                self._sessions.write(user.name, partial(claims.note_exposure, items=some))

    def open_case(self, user: User, item: str) -> tuple[Case, dict[int, int]]:
        """Return a case record, with the number of pages of each attachment by its position."""
        with self._database.read() as tx:
            case = read_case(tx, item_id(item), user.may_see)
            pages = screens.count_attached_pages(tx, case.item)
        self.expose(user, [case.item])
        return case, pages

    def waiting_in_pack(self, user: User, month: str, to: str) -> list[str]:
        """List the waiting items that a person could not review blind after reading a pack."""
        from truing.evidence.pack import waiting_items_shown

        if not user.may_review:
            return []
        questions = self.choices(user).questions
        with self._database.read() as tx:
            return waiting_items_shown(tx, month, to, questions, self._now())

    def write_pack(self, user: User, month: str, to: str, folder: PathLike) -> Evidence:
        """Write the evidence pack of a person's questions, and record what it shows them."""
        from truing.evidence.pack import make_pack

        questions = self.choices(user).questions
        pack = make_pack(self._database, month, to, questions, self._now(), folder)
        self.expose(user, self.waiting_in_pack(user, month, to))
        return pack

    def attachment(self, user: User, item: str, position: int) -> tuple[bytes, str]:
        """Return the bytes and media type of a file. It tells nothing of any answer."""
        with self._database.read() as tx:
            [decision, *_] = visible_decisions(tx, item_id(item), user.may_see)
            return screens.read_attachment(tx, decision.item, position)
