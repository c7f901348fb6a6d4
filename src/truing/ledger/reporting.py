"""Status and evidence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, overload

from truing.errors import InputError
from truing.intake.requests import item_id
from truing.ledger.deciding import Deciding

if TYPE_CHECKING:
    from truing.evidence.pack import Evidence
    from truing.files import PathLike
    from truing.status.case import Case
    from truing.status.summary import Overview, Status

MAX_DAYS = 3660


class Reporting(Deciding):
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

        A cohort with hundreds of values is broken down only if `by` names it.
        """
        from truing.status.summary import overview, status

        if not isinstance(days, int) or not 1 <= days <= MAX_DAYS:
            raise InputError(f"days is {days!r}, but must be a whole number from 1 to {MAX_DAYS}.")
        if by and question is None:
            raise InputError("Cohorts are broken down for one question at a time. Name it.")
        self.summarise()
        with self.database.read() as tx:
            if question is None:
                return overview(tx, self._now(), days)
            return status(tx, question, self._now(), days, [by] if isinstance(by, str) else by)

    def case(self, item: str | int) -> Case:
        """Give all that is recorded of an item: its content, decisions, reviews and labels."""
        from truing.status.case import read_case

        with self.database.read() as tx:
            return read_case(tx, item_id(item))

    def evidence(self, month: str, folder: PathLike | None = None) -> Evidence:
        """Give the evidence pack for a month such as ``2027-01``, sealing the records first.

        With a `folder`, which must be new or empty, write the page and its data there.
        """
        from truing.evidence.pack import make_pack

        return make_pack(self.database, month, self._now(), folder)
