"""A ledger on a PostgreSQL server."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from truing.errors import InputError, OverloadedError, StorageError
from truing.store.drivers.base import (
    BUSY,
    WRITE_WAIT_SECONDS,
    Driver,
    Rows,
    insert_sql,
    wait_for_readers,
)

# Shorter than the wait for a turn, so that others outlast a writer that has frozen.
_IDLE_WRITER_SECONDS = WRITE_WAIT_SECONDS - 10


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
        given = _read_url(url)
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
            f"""SET enable_seqscan = off; SET jit = off; SET lock_timeout = '{WRITE_WAIT_SECONDS}s';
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
            SET LOCAL idle_in_transaction_session_timeout = '{_IDLE_WRITER_SECONDS}s';
            SELECT pg_advisory_xact_lock({self._LOCK})"""
        )

    def add(self, connection: Any, table: str, values: dict[str, Any]) -> int:
        sql = self.prepare(f"{insert_sql(table, tuple(values))} RETURNING id")
        return int(connection.execute(sql, tuple(values.values())).fetchone()[0])

    def insert(self, connection: Any, table: str, names: tuple[str, ...], rows: Rows) -> None:
        if len(rows) == 1:
            connection.execute(self.prepare(insert_sql(table, names)), rows[0])
            return
        with connection.cursor().copy(f"COPY {table} ({', '.join(names)}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def together(self, connection: Any, statements: tuple[str, ...], parameters: Any) -> None:
        parts = ", ".join(f"part_{at} AS ({each})" for at, each in enumerate(statements))
        connection.execute(self.prepare(f"WITH {parts} SELECT"), parameters)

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
        wait_for_readers(lambda: connection.execute(earlier, (now,)).fetchone()[0])
        connection.execute(f"VACUUM (FULL) {', '.join(tables)}")

    def explain(self, error: Exception) -> StorageError:
        if getattr(error, "sqlstate", None) == "55P03":  # lock_not_available
            return OverloadedError(BUSY)
        return super().explain(error)


def _read_url(url: str) -> dict[str, Any]:
    import psycopg

    with suppress(psycopg.ProgrammingError, UnicodeError):
        given = psycopg.conninfo.conninfo_to_dict(url)
        host, port, name = (str(given.get(part, "")) for part in ("host", "port", "dbname"))
        # A bare @ or / in a password spills it into these, which messages show.
        if "@" not in host + name and re.fullmatch(r"[\d,]*", port):
            return given
    raise InputError(
        "The ledger's URL cannot be read. Write postgresql://USER:PASSWORD@HOST/DATABASE, "
        "with any special character in the password percent-encoded."
    )


def _placeholder(match: re.Match[str]) -> str:
    return match[1] or (f"%({match[2]})s" if match[2] else "%s")
