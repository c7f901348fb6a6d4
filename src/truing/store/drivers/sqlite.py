"""A ledger in a SQLite file."""

from __future__ import annotations

import os
import re
import sqlite3
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from math import nan
from pathlib import Path
from typing import Any

import msgspec

from truing.errors import OverloadedError, StorageError
from truing.store.drivers.base import (
    BUSY,
    WRITE_WAIT_SECONDS,
    Driver,
    Rows,
    insert_sql,
)

MEMORY = ":memory:"
# SQLite keeps no queue of writers: those that wait try each millisecond. So a process that takes
# one long turn after another leaves a gap whenever they add up to a stretch.
_LONG_TURN_SECONDS, _STRETCH_SECONDS = 0.002, 0.1


class SQLite(Driver):
    """A file with a write-ahead log that is flushed at every commit."""

    name = "sqlite"
    failures = (sqlite3.DatabaseError,)
    flag = int
    gap_seconds = 0.005

    def __init__(self, path: str) -> None:
        super().__init__()
        self.location = path if path == MEMORY else str(Path(path).expanduser().absolute())
        self._began = self._ended = self._held = 0.0

    def connect(self, *, writing: bool) -> sqlite3.Connection:
        if self.location != MEMORY:
            # The file holds item content and the secret, so it is born private. An existing one
            # is left alone: closing any descriptor of it would drop this process's locks.
            with suppress(OSError):
                os.close(os.open(self.location, os.O_CREAT | os.O_EXCL, 0o600))
        connection = sqlite3.connect(
            self.location,
            timeout=WRITE_WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=512,
        )
        try:
            if writing:  # and only then, so that reading a backup leaves it as it is
                _execute_when_unlocked(connection, "PRAGMA journal_mode = WAL")
            connection.executescript(
                """PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
                PRAGMA cache_size = -65536; PRAGMA temp_store = MEMORY;
                PRAGMA journal_size_limit = 67108864"""
            )
            if writing:
                # SQLite's own wait backs off to 100 ms, and misses a busy neighbour's gaps.
                connection.execute("PRAGMA busy_timeout = 0")
        except BaseException:
            connection.close()
            raise
        return connection

    def translate(self, sql: str) -> str:
        return re.sub(r"IN \[(\?|:\w+)\]", r"IN (SELECT value FROM json_each(\1))", sql)

    def as_list(self, values: list[Any]) -> str:
        return msgspec.json.encode(values).decode()

    def begin_read(self, connection: Any) -> None:
        connection.execute("BEGIN")

    def make_way(self) -> None:
        if self._held > _STRETCH_SECONDS and self.location != MEMORY:
            time.sleep(max(0, self._ended + self.gap_seconds - time.monotonic()))
            self._held = 0.0

    def begin_write(self, connection: Any) -> None:
        _execute_when_unlocked(connection, "BEGIN IMMEDIATE")
        self._began = time.monotonic()

    def commit(self, connection: Any) -> None:
        if connection.in_transaction:
            connection.execute("COMMIT")  # which stays compiled, unlike that of `commit()`
        self._ended = time.monotonic()
        if self._ended - self._began > _LONG_TURN_SECONDS:
            self._held += self._ended - self._began

    def add(self, connection: Any, table: str, values: dict[str, Any]) -> int:
        cursor = connection.execute(
            insert_sql(table, tuple(values)), _quick_to_bind(values.values())
        )
        return int(cursor.lastrowid)

    def insert(self, connection: Any, table: str, names: tuple[str, ...], rows: Rows) -> None:
        if len(rows) == 1:
            connection.execute(insert_sql(table, names), _quick_to_bind(rows[0]))
            return
        # Many rows to a statement: it is quicker, and gives up the interpreter's lock less often.
        size, has_nulls = 64, None in rows[0]
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            cells = chain.from_iterable(part)
            values = _quick_to_bind(cells) if has_nulls else [*cells]
            connection.execute(insert_sql(table, names, len(part)), values)

    def together(self, connection: Any, statements: tuple[str, ...], parameters: Any) -> None:
        for statement in statements:
            connection.execute(self.prepare(statement), parameters)

    def tables(self, connection: Any) -> set[str]:
        return {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}

    def explain(self, error: Exception) -> StorageError:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
            return OverloadedError(BUSY)
        if self.location != MEMORY and not (folder := Path(self.location).parent).is_dir():
            return super().explain(OSError(f"there is no folder {folder}"))
        return super().explain(error)


def _quick_to_bind(values: Iterable[Any]) -> list[Any]:
    """Put NaN for None. SQLite binds both as NULL, but Python first seeks an adapter for None."""
    return [nan if value is None else value for value in values]


def _execute_when_unlocked(connection: sqlite3.Connection, sql: str) -> None:
    """Run a statement that needs the write lock, which SQLite does not always wait for."""
    deadline = time.monotonic() + WRITE_WAIT_SECONDS
    while True:
        try:
            connection.execute(sql).fetchall()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.001)
