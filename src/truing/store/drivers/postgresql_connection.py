"""A psycopg connection whose waits end, and which can send a whole transaction in one message."""

from __future__ import annotations

import re
import threading
import time
import weakref
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import psycopg
from psycopg import errors, pq
from psycopg.adapt import PyFormat, Transformer
from psycopg.types.numeric import FloatLoader
from psycopg.waiting import Ready, Wait

SILENCE_SECONDS = 10.0
"""How long the server may say nothing, unless it can be seen to be at work."""
HEARTBEAT_SECONDS = 1.0
IDLE_WRITER_SECONDS = 50.0
"""How long a living process may keep its turn without using it."""

_AT_WORK = """SELECT count(*) FROM pg_stat_activity
    WHERE usename = current_user AND datname = current_database() AND state = 'active'
        AND wait_event_type IS DISTINCT FROM 'Client' AND query <> 'COMMIT'
        AND query_start < now() - make_interval(secs => %s)"""
_TEXT, _BINARY = pq.Format.TEXT, pq.Format.BINARY
_FAILED, _END_OF_TRIP = pq.ExecStatus.FATAL_ERROR, pq.ExecStatus.PIPELINE_SYNC


class _Number(FloatLoader):
    """Reads a sum of integers as SQLite gives it, rather than as a Decimal."""

    def load(self, data: Any) -> float:
        text = bytes(data)
        return int(text) if text.lstrip(b"-").isdigit() else float(text)


class Connection(psycopg.Connection[Any]):
    """It sets nothing that outlasts a transaction, so a pooler may share its session."""

    _options: Mapping[str, Any] | None = None
    _heart: threading.Thread | None = None
    _last_used = 0.0
    _statements: set[bytes]
    _ending: threading.Event

    @classmethod
    def open(cls, options: Mapping[str, Any], *, writing: bool) -> Connection:
        """Connect. A writer shows the server that it is alive for as long as it has the turn."""
        self = cls.connect(autocommit=True, **options)
        self.adapters.register_loader("numeric", _Number)
        # A pooler announces a process id of its own. Behind one, the next transaction may get
        # another session, so nothing can be prepared.
        if self.execute("SELECT pg_backend_pid()").fetchall() != [(self.info.backend_pid,)]:
            self.prepare_threshold = None
        self._options, self._statements = options, set()
        if writing:
            self._ending = threading.Event()
            beating = (weakref.WeakMethod(self._beat), self._ending)
            self._heart = threading.Thread(target=_keep_calling, args=beating, daemon=True)
            self._heart.start()
        return self

    def close(self) -> None:
        if self._heart:
            self._ending.set()
            self._heart.join()
        super().close()

    def rollback(self) -> None:
        """Roll back, and unlike psycopg keep the statements that are prepared."""
        if self.pgconn.transaction_status != pq.TransactionStatus.IDLE:
            self.in_one_trip([("ROLLBACK", ())])

    def _beat(self) -> None:
        """Keep an open transaction from timing out. A frozen process cannot, and loses its turn."""
        idle = HEARTBEAT_SECONDS <= time.monotonic() - self._last_used < IDLE_WRITER_SECONDS
        if idle and self.pgconn.transaction_status == pq.TransactionStatus.INTRANS:
            with suppress(psycopg.Error):  # its owner is told at the next statement
                self.execute("", prepare=False)

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        """Wait for the server, as psycopg does for every exchange, but not for ever."""
        try:
            return super().wait(self._until_silent(gen), *arguments, **options)
        except TimeoutError:
            self.pgconn.finish()
            message = f"the database has not answered for {SILENCE_SECONDS:g} seconds"
            raise psycopg.OperationalError(message) from None
        finally:
            if threading.current_thread() is not self._heart:
                self._last_used = time.monotonic()

    def _until_silent(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """Pass an exchange through. psycopg resumes it with nothing ready ten times a second."""
        heard, given_up = time.monotonic(), False
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    heard, given_up = time.monotonic(), False
                elif given_up:  # only now, since the answer may have come while we were asking
                    raise TimeoutError
                elif time.monotonic() - heard > SILENCE_SECONDS:
                    given_up, heard = not self._server_is_at_work(), time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as finished:
            return finished.value

    def _server_is_at_work(self) -> bool:
        """Tell a long statement, such as a migration's, from one that will never be answered."""
        if self._options is None:
            return False
        with suppress(psycopg.Error), Connection.connect(autocommit=True, **self._options) as other:
            return bool(other.execute(_AT_WORK, (SILENCE_SECONDS / 2,)).fetchall()[0][0])
        return False

    def is_cut(self) -> bool:
        """Say whether the server is known to have hung up, without a round trip."""
        try:
            self.pgconn.consume_input()  # its last words,
            self.pgconn.consume_input()  # and then the end of the stream
        except psycopg.OperationalError:
            return True
        return False

    def in_one_trip(self, statements: Sequence[tuple[str, Any]]) -> list[Any]:
        """Send statements that begin or end a transaction, and then wait. Give their results.

        psycopg's own pipeline sends each statement as it comes, with Python running in between.
        """
        with self.lock:
            try:
                results = self._exchange(statements)
            except BaseException:
                self.pgconn.finish()  # it is in no known state
                raise
        for result in results:
            if result.status == _FAILED:
                error = errors.error_from_result(result)
                if not (isinstance(error, errors.InvalidSqlStatementName) and self._statements):
                    raise error
                self._statements.clear()  # psycopg deallocates them all when a savepoint is undone
                return self.in_one_trip(statements)
        return results

    def _exchange(self, statements: Sequence[tuple[str, Any]]) -> list[Any]:
        pgconn = self.pgconn
        preparing: dict[bytes, int] = {}
        pgconn.enter_pipeline_mode()
        for at, (statement, parameters) in enumerate(statements):
            name, sql, keys = _numbered(statement)
            values = formats = None
            if keys:
                values = [self._dump(parameters[key]) for key in keys]
                formats = [_BINARY if _is_binary(parameters[key]) else _TEXT for key in keys]
            if self.prepare_threshold is None:
                pgconn.send_query_params(sql, values, param_formats=formats)
                continue
            if name not in self._statements and name not in preparing:
                preparing[name] = at + len(preparing)
                pgconn.send_prepare(name, sql)
            pgconn.send_query_prepared(name, values, formats)
        pgconn.pipeline_sync()
        results: list[Any] = self.wait(self._results())
        pgconn.exit_pipeline_mode()
        for name, at in reversed(preparing.items()):
            if results[at].status == pq.ExecStatus.COMMAND_OK:
                self._statements.add(name)
                del results[at]
        return results

    def _results(self) -> Generator[Any, Any, list[Any]]:
        pgconn = self.pgconn
        results: list[Any] = []
        while pgconn.flush():
            if (yield Wait.RW) & Ready.R:
                pgconn.consume_input()
        while True:
            while pgconn.is_busy():
                if (yield Wait.R):
                    pgconn.consume_input()
            if result := pgconn.get_result():
                if result.status == _END_OF_TRIP:
                    return results
                results.append(result)
            elif pgconn.status == pq.ConnStatus.BAD:
                raise psycopg.OperationalError("the connection is lost")

    def _dump(self, value: Any) -> Any:
        """Write a parameter for a statement that gives it a type."""
        if value is None or isinstance(value, bytes):
            return value
        if not isinstance(value, list):
            return str(value).encode()
        wanted = PyFormat.BINARY if _is_binary(value) else PyFormat.TEXT
        return Transformer(self).get_dumper(value, wanted).dump(value)


def _keep_calling(beat: weakref.WeakMethod[Callable[[], None]], ending: threading.Event) -> None:
    """Beat until the connection is closed, or is collected because nobody closed it."""
    while not ending.wait(HEARTBEAT_SECONDS) and (method := beat()):
        method()
        del method


def _is_binary(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], str | bytes)
    return isinstance(value, bytes)


@lru_cache(maxsize=256)
def _numbered(statement: str) -> tuple[bytes, bytes, list[str | int]]:
    """Turn psycopg's parameters into the server's. Give a name, the text and the keys in order."""
    keys: list[str | int] = []

    def number(match: re.Match[str]) -> str:
        if match[0] == "%%":
            return "%"
        if (key := match[1] or len(keys)) not in keys:
            keys.append(key)
        return f"${keys.index(key) + 1}"

    sql = re.sub(r"%%|%s|%\((\w+)\)s", number, statement).encode()
    return b"truing_" + blake2b(sql, digest_size=8).hexdigest().encode(), sql, keys
