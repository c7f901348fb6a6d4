"""What every part of the ledger shares: its database, its clock and its summaries."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from time import time_ns

from truing.ledger.watcher import Watcher
from truing.store import summaries
from truing.store.database import Database
from truing.store.times import to_time

Clock = Callable[[], datetime]


class Base:
    """Base of the parts that make up `Ledger`."""

    def __init__(self, database: Database, clock: Clock | None = None) -> None:
        self.database = database
        self._clock = clock

    @cached_property
    def _watcher(self) -> Watcher:
        return Watcher(self.database, self._now)

    def _now(self) -> int:
        """Give the time as the tables hold it."""
        return to_time(self._clock()) if self._clock else time_ns() // 1000

    def summarise(self) -> None:
        """Bring the daily summaries up to date.

        `status` and `check` do this themselves.

        Raises
        ------
        StorageError
            If the database is busy or out of reach.
        """
        summaries.catch_up(self.database)
