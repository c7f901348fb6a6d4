"""A ledger on a PostgreSQL server."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from truing.errors import InputError, OverloadedError, StorageError
from truing.store.drivers.base import (
    BUSY,
    WRITE_WAIT_SECONDS,
    Driver,
    Rows,
    insert_sql,
)

FROZEN_SECONDS = 5.0
"""How long the server waits for a client that has the turn, before the turn is taken from it."""
_ATTEMPT_SECONDS = 2.0
_COPY_ROWS = 10_000
_BINARY_ROWS = 2000
"""From here on, sending numbers as they are repays the trip that asks for the columns' types."""

_LOCK_CLASS = int.from_bytes(b"trui")
_SCHEMA = "quote_ident(current_schema())::regnamespace::oid"
# A plan made while a table is still tiny is kept, and would go on scanning all of it.
_SETTINGS = {"enable_seqscan": "off", "jit": "off", "extra_float_digits": "3"}
_SET = ", ".join(f"set_config('{name}', '{value}', true)" for name, value in _SETTINGS.items())
_SET_FOR_READING = f"""SELECT {_SET}, set_config('plan_cache_mode', 'force_custom_plan', true),
    set_config('lock_timeout', '{WRITE_WAIT_SECONDS}s', true)"""
_BEGIN_READ = ("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", ()), (_SET_FOR_READING, ())
# The server has no timeout for a client that stops in the middle of a statement, as in a COPY.
_END_FROZEN_WRITER = f"""SELECT pg_terminate_backend(a.pid)
    FROM pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid AND a.datid = l.database
    WHERE l.locktype = 'advisory' AND l.granted AND a.datname = current_database()
        AND (l.classid, l.objid, l.objsubid) = ({_LOCK_CLASS}, {_SCHEMA}, 1)
        AND a.wait_event_type = 'Client' AND a.state_change < now() - make_interval(secs => %s)"""


class PostgreSQL(Driver):
    """A server, through psycopg. An advisory lock gives writers their turns."""

    name = "postgresql"
    flag = bool
    is_remote = True
    gap_seconds = 0.001  # for this process's threads, as the server queues all other writers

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
        from truing.store.drivers.postgresql_connection import Connection

        return Connection.open(self._options, writing=writing)

    def translate(self, sql: str) -> str:
        sql = re.sub(r"IN \[(\?|:\w+)\]", r"= ANY(\1)", sql.replace("%", "%%"))
        return re.sub(r"('[^']*')|\?|(?<!:):(\w+)", _placeholder, sql)

    def as_list(self, values: list[Any]) -> list[Any] | str:
        if {*map(type, values)} != {str}:
            return values
        # An array's own notation, which psycopg takes several times as long to write.
        escaped = [value.replace("\\", "\\\\").replace('"', '\\"') for value in values]
        return '{"' + '","'.join(escaped) + '"}'

    def begin_read(self, connection: Any) -> None:
        connection.in_one_trip(_BEGIN_READ)

    def begin_write(self, connection: Any) -> None:
        from psycopg.errors import InsufficientPrivilege, LockNotAvailable

        deadline = time.monotonic() + WRITE_WAIT_SECONDS
        while True:
            try:
                connection.in_one_trip(_taking_turn(plans="auto"))
                return
            except LockNotAvailable:
                if time.monotonic() > deadline:
                    raise
            connection.rollback()
            with suppress(InsufficientPrivilege):
                connection.execute(_END_FROZEN_WRITER, (FROZEN_SECONDS,))

    def write_at_once(self, connection: Any, statements: Sequence[tuple[str, Any]]) -> int | None:
        import psycopg

        if connection.is_cut():
            return None
        work = [(self.prepare(statement), parameters) for statement, parameters in statements]
        try:
            results = connection.in_one_trip(
                [*_taking_turn(plans="force_generic_plan"), *work, ("COMMIT", ())]
            )
        except psycopg.Error:
            if connection.closed:  # so nobody knows whether it committed
                raise
            connection.rollback()
            return None
        return int(results[-2].get_value(0, 0)) if results[-2].ntuples else None

    def add(self, connection: Any, table: str, values: dict[str, Any]) -> int:
        sql = self.prepare(f"{insert_sql(table, tuple(values))} RETURNING id")
        return int(connection.execute(sql, tuple(values.values())).fetchone()[0])

    def insert(self, connection: Any, table: str, names: tuple[str, ...], rows: Rows) -> None:
        if len(rows) == 1:
            connection.execute(self.prepare(insert_sql(table, names)), rows[0])
            return
        listed, types = ", ".join(names), []
        if len(rows) >= _BINARY_ROWS:
            found = connection.execute(f"SELECT {listed} FROM {table} LIMIT 0")
            types = [column.type_code for column in found.description]
        statement = f"COPY {table} ({listed}) FROM STDIN (FORMAT {'binary' if types else 'text'})"
        # In parts, so that no statement lasts long enough to pass for that of a frozen client.
        for start in range(0, len(rows), _COPY_ROWS):
            with connection.cursor().copy(statement) as copy:
                if types:
                    copy.set_types(types)
                for row in rows[start : start + _COPY_ROWS]:
                    copy.write_row(row)

    def together(self, connection: Any, statements: tuple[str, ...], parameters: Any) -> None:
        parts = ", ".join(f"part_{at} AS ({each})" for at, each in enumerate(statements))
        connection.execute(self.prepare(f"WITH {parts} SELECT"), parameters)

    def tables(self, connection: Any) -> set[str]:
        found = connection.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        )
        return {name for (name,) in found}

    def explain(self, error: Exception) -> StorageError:
        if getattr(error, "sqlstate", None) == "55P03":  # lock_not_available
            return OverloadedError(BUSY)
        return super().explain(error)


@cache
def _taking_turn(plans: str) -> tuple[tuple[str, Any], ...]:
    """Give the statements that begin a write. Their settings last only as long as it does.

    A statement sees what was committed before it began, even if it then waits for a lock. So the
    lock has a statement of its own, and the work in those that follow sees the previous turn's.
    """
    # Only a CASE promises an order, which the wait for the lock and its two timeouts need.
    take_turn = f"""SELECT {_SET}, set_config('plan_cache_mode', '{plans}', true),
        set_config('idle_in_transaction_session_timeout', '{FROZEN_SECONDS}s', true),
        CASE current_setting('synchronous_commit')
            WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END,
        CASE WHEN set_config('lock_timeout', '{_ATTEMPT_SECONDS}s', true) = '' THEN NULL
            WHEN pg_advisory_xact_lock({_LOCK_CLASS << 32} + {_SCHEMA}::bigint) IS NOT NULL
            THEN set_config('lock_timeout', '{WRITE_WAIT_SECONDS}s', true) END"""
    return ("BEGIN ISOLATION LEVEL READ COMMITTED", ()), (take_turn, ())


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
