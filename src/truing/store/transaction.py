"""Running statements straight on the driver, the same way on both databases."""

from __future__ import annotations

import builtins
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from truing.errors import StorageError
    from truing.store.drivers.base import Driver

Parameters = Sequence[Any] | Mapping[str, Any]
Row = TypeVar("Row", bound=tuple[Any, ...])


class Transaction:
    """One connection, inside a transaction.

    A statement is SQL that both databases accept, with ``?`` or ``:name`` for parameters and
    ``IN [?]`` for a parameter made by `list`. Values are never converted.
    """

    __slots__ = ("cache", "connection", "driver", "failure")

    def __init__(self, driver: Driver, connection: Any) -> None:
        self.driver = driver
        self.connection = connection
        self.cache: dict[str, Any] = {}
        """Lasts as long as the connection, through commits and rollbacks alike."""
        self.failure: StorageError | None = None
        """Why it can no longer commit, even if whoever was told so carries on."""

    @contextmanager
    def joined(self) -> Iterator[Transaction]:
        """Lend it to a part of the work. If the database fails there, all of the work is lost."""
        if self.failure:
            raise self.failure
        try:
            yield self
        except self.driver.failures as error:
            self.failure = self.driver.explain(error)
            raise self.failure from error

    @contextmanager
    def savepoint(self) -> Iterator[Transaction]:
        """Like `joined`, and any other error undoes only that part."""
        with self.joined():
            self.connection.execute("SAVEPOINT part")
            try:
                yield self
            except BaseException as error:
                if not (self.failure or isinstance(error, self.driver.failures)):
                    self.connection.execute("ROLLBACK TO part")
                    self.connection.execute("RELEASE part")
                raise
            if self.failure:
                raise self.failure
            self.connection.execute("RELEASE part")

    def execute(self, statement: str, parameters: Parameters = ()) -> Any:
        """Run a statement and give the driver's cursor, whose rows are plain tuples."""
        return self.connection.execute(self.driver.prepare(statement), parameters)

    def select(
        self, row_type: type[Row], statement: str, parameters: Parameters = ()
    ) -> builtins.list[Row]:
        """Give every row as a `row_type`: a named tuple with the statement's columns, in order."""
        make = row_type._make  # type: ignore[attr-defined]
        return [*map(make, self.execute(statement, parameters).fetchall())]

    def select_one(
        self, row_type: type[Row], statement: str, parameters: Parameters = ()
    ) -> Row | None:
        """Give the first row that `select` would, or None."""
        found = self.select(row_type, statement, parameters)
        return found[0] if found else None

    def column(self, statement: str, parameters: Parameters = ()) -> builtins.list[Any]:
        """Give the first value of every row."""
        return [row[0] for row in self.execute(statement, parameters).fetchall()]

    def value(self, statement: str, parameters: Parameters = ()) -> Any:
        """Give the first value of the first row, or None."""
        found = self.execute(statement, parameters).fetchall()
        return found[0][0] if found else None

    def last_id(self, table: str) -> int:
        """Give a table's highest id, or 0 if it is empty."""
        return int(self.value(f"SELECT max(id) FROM {table}") or 0)

    def pages(
        self, statement: str, parameters: Sequence[Any] = (), *, size: int = 20_000
    ) -> Iterator[tuple[builtins.list[str], builtins.list[Any]]]:
        """Give the column names and plain rows of a long result, a page at a time.

        The statement is ordered by its first column, an id, which must exceed the first parameter.
        """
        after = 0
        while True:
            cursor = self.execute(f"{statement} LIMIT {size}", (after, *parameters))
            if not (rows := cursor.fetchall()):
                return
            yield [column[0] for column in cursor.description], rows
            after = rows[-1][0]

    def many(self, statement: str, rows: Iterable[Parameters]) -> None:
        """Run a statement once for each set of parameters."""
        self.connection.cursor().executemany(self.driver.prepare(statement), rows)

    def add(self, table: str, /, **values: Any) -> int:
        """Insert one row into a table with a serial id, and give that id."""
        return self.driver.add(self.connection, table, values)

    def insert(self, table: str, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Insert any number of rows, the fastest way that the database has."""
        if rows:
            self.driver.insert(self.connection, table, tuple(names), rows)

    def together(self, statements: tuple[str, ...], parameters: Mapping[str, Any]) -> None:
        """Run inserts in one round trip. None may read what another writes."""
        if statements:
            self.driver.together(self.connection, statements, parameters)

    def among(self, values: Collection[int | str]) -> tuple[str, Any]:
        """Give the SQL that tests a column against some values, and its one parameter.

        One value is compared directly. SQLite takes any list to be long, and may then read a whole
        table that was small when its statistics were gathered.
        """
        if len(values) == 1:
            return "= ?", next(iter(values))
        return "IN [?]", self.list(values)

    def list(self, values: Iterable[int | str]) -> Any:
        """Make the parameter for ``IN [?]``, of any length."""
        return self.driver.as_list([*values])
