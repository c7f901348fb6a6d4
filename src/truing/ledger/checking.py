"""Turning the loop, and acting on its proposals and alarms."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING

from truing.intake.requests import signed
from truing.ledger.base import Base
from truing.progress import Progress
from truing.store.times import to_time

if TYPE_CHECKING:
    from truing.loop.results import Alarm, Check, Proposal

# `loop.check` and `loop.owner` need SciPy and Polars. They are imported on first use, so that a
# process which only decides starts fast.


class Checking(Base):
    """Turning the loop, and acting on its proposals and alarms."""

    tidy: Callable[[], None]  # `Ledger` has it from `Retention`

    def check(self, *, progress: Progress | None = None) -> Check:
        """Run the loop once, and return the alarms and proposals that are open after it.

        It stops automation on a breach, sets audit rates, attempts certification, refits, sends
        notifications and seals new records. Call it as often as you like, from anywhere: a repeat
        does nothing twice, and while one check runs another returns as `busy`.

        Parameters
        ----------
        progress
            Called after each question, with how many are done and how many there are.

        Returns
        -------
        Check
            The open alarms and proposals, and what this check did.

        Raises
        ------
        StorageError
            If the database fails. Any other fault is raised only once every question has had its
            turn.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:")
        >>> spam = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> _ = ledger.configure({"questions": {"spam": spam}})
        >>> _ = ledger.configure({"questions": {"spam": spam | {"threshold": 0.8}}})
        >>> check = ledger.check()
        >>> check.alarms, [proposal.summary for proposal in check.proposals]
        ((), ['Change spam: threshold from 0.9 to 0.8.'])
        """
        from truing.loop.check import tidy_and_check

        return tidy_and_check(self.database, self._now, self.tidy, progress)

    def approve(self, proposal_id: int, *, by: str, reason: str) -> Proposal:
        """Put a proposal in force.

        The latest labels are looked at first. Approving it a second time changes nothing.

        Parameters
        ----------
        proposal_id
            The proposal's `id`.
        by, reason
            Who does this, and why. Both are recorded.

        Returns
        -------
        Proposal
            The proposal as approved. For a threshold, `policy_version` is the policy now in force.

        Raises
        ------
        ConflictError
            If newer evidence has overtaken it, it was declined, or its waiting period is not over.
        NotFoundError
            If there is no such proposal.
        InputError
            If `by` or `reason` is empty.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:")
        >>> spam = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> _ = ledger.configure({"questions": {"spam": spam}})
        >>> _ = ledger.configure({"questions": {"spam": spam | {"threshold": 0.8}}})
        >>> [proposal] = ledger.check().proposals
        >>> ledger.approve(proposal.id, by="owner", reason="Errors are cheap here.").state
        'approved'
        """
        from truing.loop import owner

        return owner.approve(self.database, proposal_id, self._now(), **signed(by, reason))

    def decline(self, proposal_id: int, *, by: str, reason: str) -> Proposal:
        """Turn a proposal down.

        A later attempt may make another. Declined settings are proposed again only if `configure`
        is given them again.

        Parameters
        ----------
        proposal_id
            The proposal's `id`.
        by, reason
            Who does this, and why. Both are recorded.

        Returns
        -------
        Proposal
            The proposal as declined.

        Raises
        ------
        ConflictError
            If it was approved or overtaken.
        NotFoundError
            If there is no such proposal.
        InputError
            If `by` or `reason` is empty.
        """
        from truing.loop import owner

        with self.database.transaction() as tx:
            return owner.decline(tx, proposal_id, self._now(), **signed(by, reason))

    def changed(self, question: str, *, by: str, reason: str, retire_labels: bool = False) -> None:
        """Record a change that scores do not reveal, and audit more for the next 14 days.

        A repeat within the hour is recorded once.

        Parameters
        ----------
        question
            The question's name.
        by, reason
            Who does this, and why. Both are recorded.
        retire_labels
            If true, no earlier label counts any more. Certified thresholds rest on those, so they
            stop until fresh labels certify them again.

        Raises
        ------
        NotFoundError
            If the ledger has no such question.
        InputError
            If `by` or `reason` is empty.
        """
        from truing.loop import owner

        who = signed(by, reason)
        owner.record_change(self.database, question, self._now(), retire=retire_labels, **who)

    def proposals(
        self, question: str | None = None, *, since: datetime | None = None
    ) -> list[Proposal]:
        """List the open and waiting proposals, as of the last check.

        Parameters
        ----------
        question
            List only this question's.
        since
            List all that were made from this time on, whatever became of them.

        Returns
        -------
        list of Proposal
            The oldest first.
        """
        from truing.loop.notices import storage

        with self.database.read() as tx:
            return storage.read_proposals(
                tx, question, since=None if since is None else to_time(since)
            )

    def alarms(self, question: str | None = None, *, since: datetime | None = None) -> list[Alarm]:
        """List the open alarms, as of the last check.

        Parameters
        ----------
        question
            List only this question's.
        since
            List all that were raised from this time on, open or closed.

        Returns
        -------
        list of Alarm
            The gravest first, or with `since` the oldest first.
        """
        from truing.loop.notices import storage

        with self.database.read() as tx:
            return storage.read_alarms(
                tx, question, since=None if since is None else to_time(since)
            )

    def alarm(self, alarm_id: int) -> Alarm:
        """Return one alarm, open or closed.

        Parameters
        ----------
        alarm_id
            The alarm's `id`.

        Returns
        -------
        Alarm
            What happened, its evidence, and what to do.

        Raises
        ------
        NotFoundError
            If there is no such alarm.
        """
        from truing.loop.notices import storage

        with self.database.read() as tx:
            return storage.read_alarm(tx, alarm_id)

    def automated_meanwhile(self, alarm_id: int) -> list[str]:
        """List the items that a breach puts in doubt and nobody has labelled.

        They were automated between the likely start of the rise in errors and the stop.

        Parameters
        ----------
        alarm_id
            The breach's `id`.

        Returns
        -------
        list of str
            Item ids for `send_back`, the oldest first.

        Raises
        ------
        InputError
            If the alarm is not a breach.
        NotFoundError
            If there is no such alarm.
        """
        from truing.loop.affected_items import AffectedItems
        from truing.loop.notices import storage

        self.summarise()
        with self.database.read() as tx:
            alarm = storage.read_alarm(tx, alarm_id)
            return AffectedItems.of(alarm).items(tx, alarm.question)

    def record_fix(self, alarm_id: int, *, by: str, fix: str) -> None:
        """Record what was done about an alarm. One about an error class is closed by it.

        The same person's same fix is recorded once.

        Parameters
        ----------
        alarm_id
            The alarm's `id`.
        by, fix
            Who fixed the cause, and how.

        Raises
        ------
        NotFoundError
            If there is no such alarm.
        InputError
            If `by` or `fix` is empty, or `fix` names the reviewer whom the alarm is about.
        """
        from truing.loop import owner

        who = signed(by, fix)
        with self.database.transaction() as tx:
            owner.record_fix(tx, alarm_id, self._now(), who["by"], who["reason"])
