"""Work that is done before the writer's turn, so that the turn takes one round trip."""

from collections.abc import Iterable
from typing import Any

from truing.store.transaction import Parameters, Transaction


class NeedsDatabaseError(Exception):
    """Work that was tried from memory has to ask the database after all."""


class FromMemory(Transaction):
    """A transaction's cache without its connection. Any statement raises `NeedsDatabaseError`."""

    __slots__ = ()

    def __init__(self, of: Transaction) -> None:
        self.driver, self.cache, self.failure = of.driver, of.cache, None

    def __getattr__(self, name: str) -> Any:
        raise NeedsDatabaseError if name == "connection" else AttributeError(name)


class Draft(Transaction):
    """Reads a snapshot, and only notes what it is told to write. So it never sees those writes."""

    __slots__ = ("writes",)

    def __init__(self, snapshot: Transaction) -> None:
        super().__init__(snapshot.driver, snapshot.connection)
        self.cache = snapshot.cache
        self.writes: list[tuple[str, Parameters]] = []

    def execute(self, statement: str, parameters: Parameters = ()) -> Any:
        """Run a query, or note any other statement."""
        if statement.lstrip().startswith("SELECT"):
            return super().execute(statement, parameters)
        return self.many(statement, [parameters])

    def many(self, statement: str, rows: Iterable[Parameters]) -> None:
        """Note a statement once for each set of parameters."""
        self.writes += [(statement, row) for row in rows]
