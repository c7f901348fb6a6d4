"""Retention, and default answers for tasks past their deadline."""

from __future__ import annotations

from typing import Any

from truing.ledger.erasing import Erasing, erase_step
from truing.store import erasure, expiry, traces, wordings
from truing.store.controls.cache import active_config
from truing.store.retention_clock import SLACK, Reading, read_clock, save_reading
from truing.store.times import DAY
from truing.store.transaction import Transaction

_STEP = 2000
_TIDY_SECONDS = 30
"""How long each call works at clearing the files, before it leaves the rest to a later check."""


class Retention(Erasing):
    """Retention and deadlines."""

    def tidy(self) -> None:
        """Give overdue items their default answer, and erase what is past its retention.

        `check` does this itself, and a server or a waiting call applies deadlines as they fall. It
        also goes on with any pending clearing of the files.

        Raises
        ------
        StorageError
            If the database is busy or out of reach.
        """
        from truing.loop.upkeep import watch_upkeep
        from truing.review.withdrawing import answer_overdue

        answer_overdue(self.database, self._now)
        now = self._now()
        clock = self._apply_retention(now)
        pending = traces.clear(self.database, now, _TIDY_SECONDS)
        watch_upkeep(self.database, now, clock, pending)

    def _apply_retention(self, now: int) -> Reading | None:
        """Erase what has expired. Return what retention made of the clock, if it is switched on."""
        with self.database.read() as tx:
            retention = active_config(tx).settings.retention
            values_days = retention.values_days
            if not (content_days := retention.content_days or values_days):
                return None
            clock, is_new = read_clock(tx, now, simulated=self._clock is not None)
            due = traces.last_cleared(tx, now) + int(retention.rebuild_days * DAY)
        if is_new:
            self.database.write(save_reading, clock)
        for values, days in ((True, values_days), (False, content_days)):
            while days and self._expire(days, values, clock.believed, now + SLACK, due):
                pass
        return clock

    def _expire(self, days: float, values: bool, believed: int, future: int, due: int) -> bool:
        """Erase the next items that have passed a retention period. Say if there may be more."""
        with self.database.read() as tx:
            expired = expiry.next_expired(tx, believed - int(days * DAY), future, values, _STEP)
            if not expired:
                return False
            found = wordings.find(tx, expired.items)
        who = {"reason": f"Retention of {days:g} days"}
        self._erase_in_steps(expired.items, values, who, found, due, only_unerased=True)
        self.database.write(_pass_expired, expired, values, who, self._now(), due)
        return True


def _pass_expired(
    tx: Transaction,
    expired: expiry.Expired,
    values: bool,
    who: dict[str, Any],
    time: int,
    due: int,
) -> None:
    """Move retention's cursor past some items, erasing whatever has just been added to them."""
    if items := erasure.unerased(tx, expired.items, values):
        erase_step(tx, items, values, who, time, due)
    expiry.move_cursor(tx, expired.last_id, values)
