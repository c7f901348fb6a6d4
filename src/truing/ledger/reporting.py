"""Status and evidence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, overload

from truing.errors import InputError
from truing.intake.requests import item_id
from truing.ledger.base import Base

if TYPE_CHECKING:
    from truing.evidence.pack import Evidence
    from truing.files import PathLike
    from truing.intake.dates import DateLike
    from truing.status.affected import FollowUp
    from truing.status.case import Case
    from truing.status.items import ItemPage
    from truing.status.settings_in_force import SettingsInForce
    from truing.status.summary import Overview, Status


class Reporting(Base):
    """Status and evidence. Their statistics are imported on first use."""

    @overload
    def status(
        self,
        question: None = None,
        *,
        days: int = 30,
        month: str | None = None,
        by: str | Sequence[str] = (),
    ) -> Overview: ...
    @overload
    def status(
        self,
        question: str,
        *,
        days: int = 30,
        month: str | None = None,
        by: str | Sequence[str] = (),
    ) -> Status: ...
    def status(
        self,
        question: str | None = None,
        *,
        days: int = 30,
        month: str | None = None,
        by: str | Sequence[str] = (),
    ) -> Status | Overview:
        """Say where a question stands, or sum up every question, over the last `days` UTC days.

        Parameters
        ----------
        question
            The question's name. Without one, every question is summed up, in less detail.
        days
            How many days to cover, ending with today.
        month
            A calendar month such as ``"2027-01"``, in place of `days`. The figures, and what was in
            force at its end, are then those of its evidence pack.
        by
            Cohorts to break down even if they have hundreds of values. Smaller ones always are.

        Returns
        -------
        Status or Overview
            What is certified, what the audits say, how much is automated and what needs an owner.
            An `Overview` holds a `Status` for each question.

        Raises
        ------
        NotFoundError
            If there is no such question.
        InputError
            If `days` is not from 1 to 3660, `month` has not begun, or `by` names an unknown cohort
            or has no `question`.

        Examples
        --------
        >>> import truing
        >>> spam = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> with truing.open(":memory:") as ledger:
        ...     _ = ledger.configure({"questions": {"spam": spam}})
        ...     _ = ledger.decide("spam", item="a", model="m-1", probability=0.99)
        ...     _ = ledger.decide("spam", item="b", model="m-1", probability=0.6)
        ...     status = ledger.status("spam")
        >>> status.items, status.automation_rate
        (2, 0.5)
        """
        from truing.status.summary import read_status
        from truing.store import documents, money

        self.summarise()
        money.catch_up(self.database)
        documents.catch_up(self.database)
        with self.database.read() as tx:
            return read_status(tx, question, self._now(), days=days, month=month, by=by)

    def settings(self, question: str | None = None) -> SettingsInForce:
        """Give the settings in force, in words, with each change to them.

        Parameters
        ----------
        question
            The question's name. Without one, the settings that all questions share.

        Returns
        -------
        SettingsInForce
            Each setting with its value and its meaning. Addresses for alarms are cut short.

        Raises
        ------
        NotFoundError
            If there is no such question.
        """
        from truing.status.settings_in_force import read_settings_in_force

        with self.database.read() as tx:
            return read_settings_in_force(tx, question, self._now())

    def follow_up(
        self, alarm_id: int, *, cohort: str | None = None, start: int = 0, limit: int | None = None
    ) -> FollowUp:
        """Say what was done about an alarm, and what has become of a breach's items.

        Parameters
        ----------
        alarm_id
            The alarm's `id`.
        cohort
            List only the items with this ``"cohort:value"``.
        start, limit
            Pass over so many items, and then list at most so many. The counts are still of all.

        Returns
        -------
        FollowUp
            The fixes and the sendings back, and each item that was automated between the likely
            start of the errors and the stop.

        Raises
        ------
        NotFoundError
            If there is no such alarm.
        InputError
            If `start` or `limit` is negative.
        """
        from truing.loop.notices.storage import read_alarm
        from truing.status.affected import follow_up

        if min(start, limit or 0) < 0:
            raise InputError("`start` and `limit` count items, so neither can be negative.")
        page = slice(start, None if limit is None else start + limit)
        self.summarise()
        with self.database.read() as tx:
            return follow_up(tx, read_alarm(tx, alarm_id), cohort, page, self._now())

    def case(self, item: str | int) -> Case:
        """Return all that is recorded of one item.

        Parameters
        ----------
        item
            The id under which the item was decided.

        Returns
        -------
        Case
            Its content, and its decisions, reviews and labels for every question. `stories` tells
            what became of each decision, in order.

        Raises
        ------
        NotFoundError
            If no decision has that id.
        InputError
            If `item` cannot be an id.

        Examples
        --------
        >>> import truing
        >>> spam = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> with truing.open(":memory:") as ledger:
        ...     _ = ledger.configure({"questions": {"spam": spam}})
        ...     _ = ledger.decide("spam", item="a", model="m-1", probability=0.99, content="Win!")
        ...     case = ledger.case("a")
        >>> case.content, case.decisions[0].route
        ('Win!', 'automate')
        """
        from truing.status.case import read_case

        with self.database.read() as tx:
            return read_case(tx, item_id(item))

    def items(
        self,
        question: str | Sequence[str] | None = None,
        route: str | None = None,
        state: str | None = None,
        *,
        cohorts: Mapping[str, object] | None = None,
        since: DateLike | None = None,
        until: DateLike | None = None,
        item: str | int | None = None,
        text: str | None = None,
        before: int | None = None,
        limit: int = 50,
    ) -> ItemPage:
        """List a page of the decisions that meet every filter, the latest first.

        Imported rows are not listed. The page holds the model's answers, so keep it from anyone
        who reviews blind.

        Parameters
        ----------
        question
            A question's name, or several.
        route
            ``"automate"``, ``"suggest"`` or ``"manual"``.
        state
            One of the states that `ListedItem` describes. ``"waiting"`` includes ``"sent_back"``.
        cohorts
            The value that each of some cohorts must have.
        since, until
            The first and the last UTC day of the decision, as a date or as ``"2027-01-31"``.
        item
            An item's exact id.
        text
            Something that the item's id or content contains, case and spacing aside. One call
            searches a bounded number of decisions, so its page may be short and yet have a `next`.
        before
            The `next` of the previous page.
        limit
            The most decisions on the page, from 1 to 10,000.

        Returns
        -------
        ItemPage
            Its `items`, and `next`, which is None once there are no more.

        Raises
        ------
        NotFoundError
            If there is no such question.
        InputError
            If a route, state, cohort's name, day or limit is not a possible one.

        Examples
        --------
        >>> import truing
        >>> spam = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> with truing.open(":memory:") as ledger:
        ...     _ = ledger.configure({"questions": {"spam": spam}})
        ...     _ = ledger.decide("spam", item="a", model="m-1", probability=0.99)
        ...     _ = ledger.decide("spam", item="b", model="m-1", probability=0.6)
        ...     page = ledger.items("spam", state="waiting")
        >>> [each.item for each in page.items], page.next
        (['b'], None)
        """
        from truing.status.items import Filters, read_items

        filters = Filters(question, route, state, cohorts, since, until, item, text)
        return read_items(self.database, filters, before, limit)

    def evidence(
        self,
        month: str,
        folder: PathLike | None = None,
        *,
        to: str | None = None,
        questions: str | Sequence[str] | None = None,
    ) -> Evidence:
        """Make an evidence pack of some months for an auditor, sealing the records first.

        Parameters
        ----------
        month
            A month in UTC, such as ``"2027-01"``. It must have begun.
        folder
            A new or empty folder in which to write the page, the data behind it and a manifest of
            their hashes. The ledger then records the manifest's hash, for `verify`.
        to
            The last month, if the pack is to cover several.
        questions
            The only question or questions to cover.

        Returns
        -------
        Evidence
            Each question's figures, policies and changes, and a checkpoint for `verify`.

        Raises
        ------
        NotFoundError
            If there is no such question.
        InputError
            If a month is not one or has not begun, `to` is before `month`, or `folder` holds other
            files.
        """
        from truing.evidence.pack import make_pack

        names = [questions] if isinstance(questions, str) else questions
        return make_pack(self.database, month, to, names, self._now(), folder)
