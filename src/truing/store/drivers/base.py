"""What the store asks of a database, and what the two drivers share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from truing.errors import StorageError

WRITE_WAIT_SECONDS = 60
"""Seconds that a writer waits for its turn."""

BUSY = (
    f"Another process has been writing to the ledger for {WRITE_WAIT_SECONDS} seconds, so "
    "nothing was recorded. Try again, and look for a stopped process if this lasts."
)
Rows = Sequence[Sequence[Any]]


class Driver(ABC):
    """How to reach one database and speak its SQL."""

    name: str
    """The dialect: sqlite or postgresql."""
    location: str
    """Where the ledger is, without any password."""
    failures: tuple[type[Exception], ...]
    """What the library raises when the database, rather than the statement, is at fault."""
    flag: type
    """The type in which the library takes booleans fastest."""
    gap_seconds: float
    """How long a job rests between two steps, so that a waiting writer gets its turn."""
    is_remote = False
    """Whether statements cost round trips. Such a driver has `write_at_once`."""

    def __init__(self) -> None:
        self.prepare = lru_cache(maxsize=1024)(self.translate)
        """`translate`, remembered."""

    def explain(self, error: Exception) -> StorageError:
        """Turn one of `failures` into an error for the caller."""
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        return StorageError(
            f"The ledger at {self.location} cannot be used just now: {reason}. "
            "Once that is mended, repeating the call is safe."
        )

    @abstractmethod
    def connect(self, *, writing: bool) -> Any:
        """Open a connection that starts no transaction by itself."""

    @abstractmethod
    def translate(self, sql: str) -> str:
        """Rewrite parameters and lists as the library wants them."""

    @abstractmethod
    def as_list(self, values: list[Any]) -> Any:
        """Make the parameter for ``IN [?]``."""

    @abstractmethod
    def begin_read(self, connection: Any) -> None:
        """Start a transaction that sees one moment throughout."""

    @abstractmethod
    def begin_write(self, connection: Any) -> None:
        """Start a transaction once it is this connection's turn to write."""

    def make_way(self) -> None:  # noqa: B027
        """Let other processes have a turn, if the next might be one of a job's many steps."""

    def commit(self, connection: Any) -> None:
        """End a turn, with all that it wrote on disk."""
        connection.commit()

    def write_at_once(self, connection: Any, statements: Sequence[tuple[str, Any]]) -> int | None:
        """Take the turn, run statements and commit, all in one round trip.

        Give the number that the last one selects. None means that it selected nothing, or that
        nothing was written for a reason that an ordinary transaction will meet or outlast.
        """
        raise NotImplementedError

    @abstractmethod
    def add(self, connection: Any, table: str, values: dict[str, Any]) -> int:
        """Insert a row and give its id."""

    @abstractmethod
    def insert(self, connection: Any, table: str, names: tuple[str, ...], rows: Rows) -> None:
        """Insert rows in bulk."""

    @abstractmethod
    def together(self, connection: Any, statements: tuple[str, ...], parameters: Any) -> None:
        """Run inserts that share their named parameters, none of which reads another's rows."""

    @abstractmethod
    def tables(self, connection: Any) -> set[str]:
        """Name the tables that exist."""


@lru_cache(maxsize=1024)
def insert_sql(table: str, names: tuple[str, ...], rows: int = 1) -> str:
    row = f"({','.join('?' * len(names))})"
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES {','.join([row] * rows)}"
