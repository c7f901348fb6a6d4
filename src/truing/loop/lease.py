"""Keeping checks to one runner at a time, without waiting long for one that has died.

The runner renews its lease all the time. Whoever finds it taken watches for one renewal, which
needs no agreement between clocks. If a living runner is ever taken for dead, both check: turns
commit only on what they read, so at worst a notification is sent twice.
"""

from __future__ import annotations

import secrets
import threading
import time
from contextlib import suppress

from truing.errors import StorageError
from truing.loop import queries
from truing.store.database import Database
from truing.store.times import SECOND
from truing.store.transaction import Transaction

RENEWAL_SECONDS = 0.5
SILENCE_SECONDS = 5.0
"""How long a runner may fail to renew before it is taken for dead."""
_LONGEST_SECONDS = 600  # after which it renews no more, so that one which hangs is replaced too


class Lease:
    """One runner's right to check."""

    def __init__(self, database: Database) -> None:
        self._database, self._runner = database, secrets.token_hex(8)
        self._released = threading.Event()

    def take(self) -> bool:
        """Take the lease and keep it, unless a living runner has it. Say if that worked."""
        taken = self._database.write(queries.take_lease, self._runner, _expiry(), None)
        if not taken and (silent := self._watch()):
            taken = self._database.write(queries.take_lease, self._runner, _expiry(), silent)
        if taken:
            threading.Thread(target=self._renew, name="truing-lease", daemon=True).start()
        return taken

    def stop_renewing(self) -> None:
        """Let the lease lapse, whether or not it can be released."""
        self._released.set()

    def release(self, tx: Transaction, finished: int | None) -> None:
        """Let others check. `finished` is the check's time, or None if it failed."""
        queries.release_lease(tx, self._runner, finished)

    def _watch(self) -> int | None:
        """Give the expiry of a lease that nobody renews, or None once its runner shows life."""
        first, deadline = self._expiry_in_force(), time.monotonic() + SILENCE_SECONDS
        while first and time.monotonic() < deadline:
            time.sleep(RENEWAL_SECONDS / 10)
            if self._expiry_in_force() != first:
                return None
        return first

    def _expiry_in_force(self) -> int | None:
        with self._database.read() as tx:
            return queries.lease_expiry(tx)

    def _renew(self) -> None:
        last = time.monotonic() + _LONGEST_SECONDS
        while not self._released.wait(RENEWAL_SECONDS) and time.monotonic() < last:
            with suppress(StorageError):  # the check itself reports a database that fails
                self._database.write(queries.renew_lease, self._runner, _expiry())


def _expiry() -> int:
    # Not the ledger's clock, which a simulation may hold still.
    return time.time_ns() // 1000 + int(SILENCE_SECONDS * SECOND)
