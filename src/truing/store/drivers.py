"""All that differs between SQLite and PostgreSQL.

On both, write transactions take turns: one runs at a time across all processes. So ids rise in the
order of commits, a cursor over them never skips, and what a writer has read stays true until it
commits. Committing many calls together is what makes that fast.
"""

from __future__ import annotations

import os
import re
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from truing.errors import InputError, OverloadedError, StorageError

if TYPE_CHECKING:
    from sqlalchemy import Dialect

    from truing.store.transaction import Statement

MEMORY = ":memory:"
PATIENCE = 60
"""Seconds that a writer waits for its turn."""

_BUSY = (
    f"Another process has been writing to the ledger for {PATIENCE} seconds, so nothing was "
    "recorded. Try again, and look for a stopped process if this lasts."
)
_Rows = Sequence[Sequence[Any]]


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

    def __init__(self) -> None:
        self.prepare = lru_cache(maxsize=1024)(self._prepare)

    def dialect(self) -> Dialect:
        """Give SQLAlchemy's compiler for this database."""
        module = import_module(f"sqlalchemy.dialects.{self.name}")
        dialect: Dialect = module.dialect(paramstyle="named")
        return dialect

    def _prepare(self, statement: Statement) -> tuple[str, dict[str, Any] | None]:
        if isinstance(statement, str):
            return self.translate(statement), None
        compiled = statement.compile(dialect=self.dialect())
        if getattr(compiled, "post_compile_params", None):  # it has an IN with a list of values
            options = {"render_postcompile": True}
            compiled = statement.compile(dialect=self.dialect(), compile_kwargs=options)
        return self.translate(str(compiled)), dict(compiled.params or {})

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

    @abstractmethod
    def add(self, connection: Any, table: str, values: dict[str, Any]) -> int:
        """Insert a row and give its id."""

    @abstractmethod
    def insert(self, connection: Any, table: str, names: tuple[str, ...], rows: _Rows) -> None:
        """Insert rows in bulk."""

    @abstractmethod
    def tables(self, connection: Any) -> set[str]:
        """Name the tables that exist."""

    @abstractmethod
    def scrub(self, connection: Any, tables: Sequence[str]) -> None:
        """Remove what is left of overwritten values from the database's files."""


@lru_cache(maxsize=1024)
def _insert_sql(table: str, names: tuple[str, ...], rows: int = 1) -> str:
    row = f"({','.join('?' * len(names))})"
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES {','.join([row] * rows)}"


def _outwait_readers(in_the_way: Callable[[], int]) -> None:
    deadline = time.monotonic() + PATIENCE / 6
    while in_the_way():
        if time.monotonic() > deadline:
            raise OverloadedError(
                "The values are erased, but a long read keeps old copies in the database's files. "
                "Erase again once it has finished, or leave them to the next check."
            )
        time.sleep(0.01)


class SQLite(Driver):
    """A file with a write-ahead log that is flushed at every commit."""

    name = "sqlite"
    failures = (sqlite3.DatabaseError,)
    flag = int

    def __init__(self, path: str) -> None:
        super().__init__()
        self.location = path if path == MEMORY else str(Path(path).expanduser().absolute())

    def connect(self, *, writing: bool) -> sqlite3.Connection:
        if self.location != MEMORY:
            # The file holds item content and the secret, so it is born private. An existing one
            # is left alone: closing any descriptor of it would drop this process's locks.
            with suppress(OSError):
                os.close(os.open(self.location, os.O_CREAT | os.O_EXCL, 0o600))
        connection = sqlite3.connect(
            self.location,
            timeout=PATIENCE,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=512,
        )
        try:
            tables = self.tables(connection)
            if not tables or {"ledger", "decisions"} <= tables:  # never another program's file
                _patiently(connection, "PRAGMA journal_mode = WAL")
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

    def begin_write(self, connection: Any) -> None:
        _patiently(connection, "BEGIN IMMEDIATE")

    def add(self, connection: Any, table: str, values: dict[str, Any]) -> int:
        cursor = connection.execute(_insert_sql(table, tuple(values)), tuple(values.values()))
        return int(cursor.lastrowid)

    def insert(self, connection: Any, table: str, names: tuple[str, ...], rows: _Rows) -> None:
        # Many rows to a statement: it is quicker, and gives up the interpreter's lock less often.
        size = 64
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            connection.execute(_insert_sql(table, names, len(part)), [*chain.from_iterable(part)])

    def tables(self, connection: Any) -> set[str]:
        return {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}

    def scrub(self, connection: Any, tables: Sequence[str]) -> None:
        # secure_delete zeroes freed space, but rebalancing a tree can leave copies in the unused
        # part of a page. Only a rebuild is sure. The log then holds old pages, until it is emptied.
        connection.execute("PRAGMA temp_store = FILE")
        try:
            _patiently(connection, "VACUUM")
        finally:
            connection.execute("PRAGMA temp_store = MEMORY")
        empty_the_log = "PRAGMA wal_checkpoint(TRUNCATE)"
        _outwait_readers(lambda: connection.execute(empty_the_log).fetchone()[0])

    def explain(self, error: Exception) -> StorageError:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
            return OverloadedError(_BUSY)
        return super().explain(error)


def _patiently(connection: sqlite3.Connection, sql: str) -> None:
    """Run a statement that needs the write lock, which SQLite does not always wait for."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            connection.execute(sql).fetchall()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.001)


class PostgreSQL(Driver):
    """A server, through psycopg. An advisory lock gives writers their turns."""

    name = "postgresql"
    flag = bool
    _LOCK = int.from_bytes(b"truing")

    def __init__(self, url: str) -> None:
        super().__init__()
        try:
            import psycopg
        except ImportError:
            raise InputError(
                "A PostgreSQL ledger needs psycopg. Install truing[postgresql]."
            ) from None
        self.failures = (psycopg.OperationalError, psycopg.InterfaceError, psycopg.InternalError)
        self.failures += (psycopg.errors.InsufficientPrivilege,)
        try:
            given = psycopg.conninfo.conninfo_to_dict(re.sub(r"^\w+\+\w+:", "postgresql:", url))
        except psycopg.ProgrammingError:
            raise InputError(
                "The ledger's URL cannot be read. Write postgresql://USER:PASSWORD@HOST/DATABASE, "
                "with any special character in the password percent-encoded."
            ) from None
        self._options: dict[str, Any] = {
            "connect_timeout": 10,
            "keepalives_idle": 20,
            "tcp_user_timeout": 30_000,
            "client_encoding": "utf8",
            "application_name": "truing",
            **given,
        }
        self.location = f"postgresql://{given.get('host', '')}/{given.get('dbname', '')}"

    def connect(self, *, writing: bool) -> Any:
        import psycopg
        from psycopg.types.numeric import FloatLoader

        class Number(FloatLoader):
            """Reads a sum of integers as SQLite gives it, rather than as a Decimal."""

            def load(self, data: Any) -> float:
                text = bytes(data)
                return int(text) if text.lstrip(b"-").isdigit() else float(text)

        connection = psycopg.connect(autocommit=True, **self._options)
        connection.adapters.register_loader("numeric", Number)
        # A plan made while a table is still tiny is kept, and would go on scanning all of it.
        connection.execute(
            f"""SET enable_seqscan = off; SET jit = off; SET lock_timeout = '{PATIENCE}s';
            SELECT set_config('synchronous_commit', 'on', false)
            WHERE current_setting('synchronous_commit') = 'off'"""
        )
        return connection

    def translate(self, sql: str) -> str:
        sql = re.sub(r"IN \[(\?|:\w+)\]", r"= ANY(\1)", sql.replace("%", "%%"))
        return re.sub(r"('[^']*')|\?|(?<!:):(\w+)", _placeholder, sql)

    def as_list(self, values: list[Any]) -> list[Any]:
        return values

    def begin_read(self, connection: Any) -> None:
        connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def begin_write(self, connection: Any) -> None:
        # The timeout frees the turn if this process freezes or is cut off while it holds it.
        connection.execute(
            f"""BEGIN ISOLATION LEVEL READ COMMITTED;
            SET LOCAL idle_in_transaction_session_timeout = '{PATIENCE - 10}s';
            SELECT pg_advisory_xact_lock({self._LOCK})"""
        )

    def add(self, connection: Any, table: str, values: dict[str, Any]) -> int:
        sql = self.prepare(f"{_insert_sql(table, tuple(values))} RETURNING id")[0]
        return int(connection.execute(sql, tuple(values.values())).fetchone()[0])

    def insert(self, connection: Any, table: str, names: tuple[str, ...], rows: _Rows) -> None:
        if len(rows) == 1:
            connection.execute(self.prepare(_insert_sql(table, names))[0], rows[0])
            return
        with connection.cursor().copy(f"COPY {table} ({', '.join(names)}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def tables(self, connection: Any) -> set[str]:
        found = connection.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        )
        return {name for (name,) in found}

    def scrub(self, connection: Any, tables: Sequence[str]) -> None:
        # A plain VACUUM frees old rows without overwriting them, and even a full one keeps those
        # that a transaction can still see.
        (now,) = connection.execute("SELECT now()").fetchone()
        earlier = """SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
            AND xact_start < %s AND backend_xmin IS NOT NULL AND backend_type = 'client backend'"""
        _outwait_readers(lambda: connection.execute(earlier, (now,)).fetchone()[0])
        connection.execute(f"VACUUM (FULL) {', '.join(tables)}")

    def explain(self, error: Exception) -> StorageError:
        if getattr(error, "sqlstate", None) == "55P03":  # lock_not_available
            return OverloadedError(_BUSY)
        return super().explain(error)


def _placeholder(match: re.Match[str]) -> str:
    return match[1] or (f"%({match[2]})s" if match[2] else "%s")


def driver_for(location: str) -> Driver:
    """Choose the driver for a path or a URL."""
    scheme, is_url, rest = location.partition("://")
    if not is_url:
        return SQLite(location)
    if scheme.partition("+")[0] in ("postgresql", "postgres"):
        return PostgreSQL(location)
    if scheme == "sqlite":
        return SQLite(rest.removeprefix("/") or MEMORY)
    raise InputError(f"A ledger cannot be kept in {scheme}. Give a path or a postgresql:// URL.")
