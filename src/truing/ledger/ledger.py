"""The ledger that users hold."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from hashlib import blake2b
from typing import TYPE_CHECKING, NoReturn, Self

from truing.files import PathLike
from truing.ledger.base import Clock
from truing.ledger.checking import Checking
from truing.ledger.configuring import Configuring
from truing.ledger.deciding import Deciding
from truing.ledger.exchanging import Exchanging
from truing.ledger.measuring import Measuring
from truing.ledger.records import Records
from truing.ledger.reporting import Reporting
from truing.ledger.retention import Retention
from truing.ledger.reviewing import Reviewing
from truing.ledger.tables import Tables
from truing.ledger.waiting import Waiting
from truing.store.database import Database
from truing.store.schema import prepare

if TYPE_CHECKING:
    from truing.ledger.accounts import Directory
    from truing.ledger.screens import Screens


class Ledger(
    Reporting,
    Checking,
    Measuring,
    Reviewing,
    Exchanging,
    Deciding,
    Waiting,
    Tables,
    Records,
    Configuring,
    Retention,
):
    """Decides items, and keeps the record of them.

    Get one from `truing.open`. Threads, forked workers and other processes may share it. What a
    call records is on disk by the time that the call returns. A ``with`` block closes it.

    Attributes
    ----------
    location
        Its path, or its URL without any password.
    accounts
        The people who may sign in, and the applications' tokens.
    """

    @property
    def location(self) -> str:
        """The ledger's path, or its URL without any password."""
        return self.database.driver.location

    @cached_property
    def accounts(self) -> Directory:
        """People, teams and application tokens."""
        from truing.ledger.accounts import Directory

        return Directory(self.database, self._now)

    @cached_property
    def screens(self) -> Screens:
        """The calls that only the web service needs. They may change in any release."""
        from truing.ledger.screens import Screens

        return Screens(self.database, self._now, self._watcher)

    @contextmanager
    def batch(self) -> Iterator[Self]:
        """Record all of this thread's calls in a ``with`` block together, or none if it raises.

        Nothing is on disk until the block ends, and every other writer waits meanwhile.

        Yields
        ------
        Ledger
            This ledger.

        Raises
        ------
        StorageError
            If the database fails during the block. Nothing is recorded, even if that is caught.
        """
        with self.database.transaction():
            yield self

    def close(self) -> None:
        """Finish the writes that are waiting, and close the ledger's connections.

        Raises
        ------
        StorageError
            If it is called inside `batch`.
        """
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("A ledger cannot be sent to another process. Call truing.open there.")

    def __repr__(self) -> str:
        return f"<Ledger at {self.location}>"


def open(
    location: PathLike = "truing.db", clock: Clock | None = None, *, seed: int | None = None
) -> Ledger:
    """Open a ledger, creating it if need be.

    Parameters
    ----------
    location
        The path of a SQLite file, a ``postgresql://`` URL, or ``":memory:"`` for a ledger that is
        thrown away.
    clock
        A function that returns the time as a datetime with a zone. By default it is the real time.
    seed
        Makes a new ledger's draws repeatable, for a test or a simulation. Anyone who knows it can
        foresee the audits.

    Returns
    -------
    Ledger

    Raises
    ------
    InputError
        If the location holds another program's tables, or a ledger from a newer Truing.
    StorageError
        If the database cannot be reached.

    Examples
    --------
    >>> import truing
    >>> with truing.open(":memory:") as ledger:
    ...     ledger.decisions("t-1")
    []
    """
    database = Database(os.fspath(location))
    try:
        prepare(database, None if seed is None else blake2b(str(seed).encode()).digest()[:32])
    except BaseException:
        database.close()
        raise
    return Ledger(database, clock)
