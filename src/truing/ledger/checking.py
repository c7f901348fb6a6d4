"""Turning the loop, and acting on its proposals and alarms."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

from truing.intake.requests import signed
from truing.ledger.retention import Retention
from truing.progress import Progress
from truing.store.summaries import summarise
from truing.store.times import to_time

if TYPE_CHECKING:
    from truing.loop.results import Alarm, Check, Proposal

# The loop's statistics are imported on first use, so that a process which only decides starts fast.


class Checking(Retention):
    """Turning the loop, and acting on its proposals and alarms."""

    def check(self, *, progress: Progress | None = None) -> Check:
        """Take one turn of the loop, and give the alarms and proposals that are open after it.

        It stops automation on a breach, sets audit rates, attempts certification, refits, sends
        notifications and seals new records. Call it as often as you like, from anywhere: a repeat
        does nothing twice, and while one check runs another returns at once as `busy`.
        """
        from truing.loop.check import check

        try:
            self.tidy()
        except Exception:  # no fault in the upkeep may keep a breach from being stopped
            check(self.database, self._now(), progress)
            raise
        return check(self.database, self._now(), progress)

    def approve(self, proposal_id: int, *, by: str, reason: str) -> Proposal:
        """Put a proposal in force, or raise ConflictError if newer evidence has overtaken it."""
        from truing.loop import owner
        from truing.loop.notices import storage

        who, now = signed(by, reason), self._now()
        # What the latest labels show is kept even when it overtakes the proposal.
        with self.database.transaction() as tx:
            owner.refresh(tx, storage.read_proposal(tx, proposal_id).question, now)
        with self.database.transaction() as tx:
            return owner.approve(tx, proposal_id, now, **who)

    def decline(self, proposal_id: int, *, by: str, reason: str) -> Proposal:
        """Turn a proposal down. A later attempt may make another."""
        from truing.loop import owner

        with self.database.transaction() as tx:
            return owner.decline(tx, proposal_id, self._now(), **signed(by, reason))

    def changed(self, question: str, *, by: str, reason: str, retire_labels: bool = False) -> None:
        """Record a change that scores do not reveal, and audit more for the next 14 days.

        With `retire_labels`, no earlier label counts any more. Certified thresholds rest on those,
        so they stop until fresh labels certify them again.
        """
        from truing.loop import owner

        with self.database.transaction() as tx:
            owner.changed(tx, question, self._now(), retire=retire_labels, **signed(by, reason))

    def proposals(
        self, question: str | None = None, *, since: datetime | None = None
    ) -> list[Proposal]:
        """Give the open and waiting proposals as of the last check, or all made `since`."""
        from truing.loop.notices.storage import read_proposals

        with self.database.read() as tx:
            return read_proposals(tx, question, since=None if since is None else to_time(since))

    def alarms(self, question: str | None = None, *, since: datetime | None = None) -> list[Alarm]:
        """Give the open alarms as of the last check, or all that were raised `since`."""
        from truing.loop.notices.storage import read_alarms

        with self.database.read() as tx:
            return read_alarms(tx, question, since=None if since is None else to_time(since))

    def alarm(self, alarm_id: int) -> Alarm:
        """Give one alarm, open or closed."""
        from truing.loop.notices.storage import read_alarm

        with self.database.read() as tx:
            return read_alarm(tx, alarm_id)

    def automated_meanwhile(self, alarm_id: int) -> list[str]:
        """Give the items that a breach puts in doubt and nobody has labelled, for `send_back`."""
        from truing.loop.affected_items import AffectedItems

        alarm = self.alarm(alarm_id)
        meanwhile = AffectedItems.of(alarm)
        self.database.write(summarise)
        with self.database.read() as tx:
            return meanwhile.items(tx, alarm.question)

    def record_fix(self, alarm_id: int, *, by: str, fix: str) -> None:
        """Record the rule or intake fix that answers an alarm. One about an error class closes."""
        from truing.loop import owner

        who = signed(by, fix)
        with self.database.transaction() as tx:
            owner.record_fix(tx, alarm_id, self._now(), who["by"], who["reason"])
