"""Status and evidence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, overload

from truing.intake.requests import item_id
from truing.ledger.base import Base

if TYPE_CHECKING:
    from truing.evidence.pack import Evidence
    from truing.files import PathLike
    from truing.status.case import Case
    from truing.status.summary import Overview, Status


class Reporting(Base):
    """Status and evidence. Their statistics are imported on first use."""

    @overload
    def status(
        self, question: None = None, *, days: int = 30, by: str | Sequence[str] = ()
    ) -> Overview: ...
    @overload
    def status(self, question: str, *, days: int = 30, by: str | Sequence[str] = ()) -> Status: ...
    def status(
        self, question: str | None = None, *, days: int = 30, by: str | Sequence[str] = ()
    ) -> Status | Overview:
        """Say where a question stands, or sum up every question, over the last `days` UTC days.

        Parameters
        ----------
        question
            The question's name. Without one, every question is summed up, in less detail.
        days
            How many days to cover, ending with today.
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
            If `days` is not from 1 to 3660, or `by` names an unknown cohort or has no `question`.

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

        self.summarise()
        with self.database.read() as tx:
            return read_status(tx, question, self._now(), days, by)

    def case(self, item: str | int) -> Case:
        """Return all that is recorded of one item.

        Parameters
        ----------
        item
            The id under which the item was decided.

        Returns
        -------
        Case
            Its content, and its decisions, reviews and labels for every question.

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

    def evidence(self, month: str, folder: PathLike | None = None) -> Evidence:
        """Make a month's evidence pack for an auditor, sealing the records first.

        Parameters
        ----------
        month
            A month in UTC, such as ``"2027-01"``. It must have begun.
        folder
            A new or empty folder in which to write the page and the data behind it.

        Returns
        -------
        Evidence
            Each question's figures, policies and changes, and a checkpoint for `verify`.

        Raises
        ------
        InputError
            If `month` is not a month or has not begun, or `folder` holds other files.
        """
        from truing.evidence.pack import make_pack

        return make_pack(self.database, month, self._now(), folder)
