"""Clearing the database's files of the copies that an erasure leaves there.

SQLite overwrites a value in place. A copy stays only in its log, and in tables whose rows have
moved between pages, which happens when one grows. PostgreSQL overwrites nothing, not even in a
plain VACUUM. A table that may hold copies is replaced by a fresh one: see `store.spares`.

An erasure notes those places in its own transaction, and the work on them is kept in the ledger
too, so any process can finish what another began.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import accumulate
from typing import NamedTuple, TypeVar

from truing.errors import OverloadedError, StorageError
from truing.store.database import Database
from truing.store.drivers.sqlite import MEMORY
from truing.store.events import add_event
from truing.store.spares import postgresql, sqlite
from truing.store.sql import columns
from truing.store.transaction import Transaction

R = TypeVar("R")

LOG = "log"
GROWING = frozenset({"audits", "forecasters", "guidance", "known_answers"})
"""The tables of erasable text whose rows grow in ordinary use."""
STEP_ROWS = 2000
_STEP_BYTES = 2**21
READER_WAIT_SECONDS = 2.0


class Pending(NamedTuple):
    """Why the files are not yet clear."""

    reason: str
    needs_owner: bool = False
    """Whether waiting will not help."""


_LONG_READ = Pending("a long read, such as a backup, is still using the old copies")
_LARGE = Pending("a large table is being replaced in short steps")


class _Trace(NamedTuple):
    place: str
    phase: str
    due: int | None
    started: int
    reached: int


def note(tx: Transaction, changed: Iterable[str], grown: Iterable[str], due: int) -> None:
    """Note where an erasure leaves copies, given the tables it changed and those whose rows grew.

    No table is replaced for it before the time `due`.
    """
    places = dict.fromkeys(changed, due)
    if tx.driver.location == MEMORY or not places:
        return
    if tx.driver.name == "sqlite":
        places = {name: due for name in places if name in GROWING or name in grown} | {LOG: 0}
    tx.many(
        """INSERT INTO traces VALUES (?, 'waiting', ?, 0, 0) ON CONFLICT (place) DO UPDATE SET
        due = CASE WHEN traces.due < excluded.due THEN traces.due ELSE excluded.due END""",
        [*places.items()],
    )


def last_cleared(tx: Transaction, now: int) -> int:
    """Give the time at which tables were last replaced, which is `now` while one is."""
    if tx.value("SELECT 1 FROM traces WHERE phase <> 'waiting'"):
        return now
    latest = tx.value("SELECT time FROM events WHERE kind = 'scrub' ORDER BY id DESC LIMIT 1")
    return min(latest or 0, now)


def waiting_since(tx: Transaction, now: int) -> int:
    """Give the time since which the oldest work that is due has been tried."""
    return int(tx.value("SELECT min(started) FROM traces WHERE started > 0") or now)


def clear(database: Database, now: int, seconds: float, *, all_due: bool = False) -> Pending | None:
    """Work for about some `seconds` on the places that are due. Say why any remain."""
    deadline, reasons = time.monotonic() + seconds, list[Pending]()
    try:
        with database.read() as tx:
            traces = _read(tx)
        due = [each for each in traces if all_due or each.started or (each.due or 0) <= now]
        if not due:
            return None
        if database.in_transaction:
            return Pending("they cannot be cleared inside a batch")
        places = [each.place for each in due if each.place != LOG]
        if database.driver.name == "sqlite":
            places.append(LOG)  # last, since replacing a table writes to it
        for place in places:
            reason = _Clearing(database, place, now, deadline).run(all_due)
            reasons += [reason] if reason else []
        if not reasons:
            database.write(add_event, "scrub", now)
    except StorageError as error:
        reasons.append(Pending(_first_sentence(error)))
    return max(reasons, key=lambda each: each.needs_owner, default=None)


def _read(tx: Transaction) -> list[_Trace]:
    return tx.select(_Trace, f"SELECT {columns(_Trace)} FROM traces ORDER BY place")


def _first_sentence(error: StorageError) -> str:
    if isinstance(error, OverloadedError):
        return "another program holds a lock on the ledger's tables"
    return "the database said: " + str(error.__cause__ or error).partition("\n")[0].rstrip(".")


class _Clearing:
    """The work on one place. Each step reads the phase anew, so processes may share it."""

    def __init__(self, database: Database, place: str, now: int, deadline: float) -> None:
        self.database, self.place, self.now, self.deadline = database, place, now, deadline
        self.spares = sqlite if database.driver.name == "sqlite" else postgresql
        self.reader_wait = max(0.1, min(READER_WAIT_SECONDS, deadline - time.monotonic()))

    def run(self, all_due: bool) -> Pending | None:
        """Clear the place, or say why it is not clear yet."""
        try:
            with self.database.aside() as aside:
                if self.place == LOG:
                    return self._empty_log(aside)
                return self._replace(aside, all_due)
        except StorageError as error:
            return Pending(_first_sentence(error))

    def _empty_log(self, aside: Transaction) -> Pending | None:
        mark = secrets.randbits(62)  # another process's later try must not end with this one
        self._step(lambda tx: self._begin_round(tx, mark))
        if not sqlite.empty_log(aside, self.reader_wait):
            return _LONG_READ
        with self.database.transaction() as tx:
            forget = "DELETE FROM traces WHERE place = ? AND due IS NULL AND reached = ?"
            tx.execute(forget, (LOG, mark))
            self._set(tx, started=0)
        return None

    def _replace(self, aside: Transaction, all_due: bool) -> Pending | None:
        if obstacle := self.spares.obstacle(aside, self.place):
            return Pending(obstacle, needs_owner=True)
        while trace := self._trace(aside):
            if trace.phase == "waiting":
                if not (all_due or trace.started or (trace.due or 0) <= self.now):
                    break
                self._step(self._start)
                if time.monotonic() > self.deadline:
                    return _LARGE
                self.spares.make_way(aside, self.place)
                self._step(self._create_spare)
            elif trace.phase == "copying":
                spare = self.spares.identity(aside, self.place)
                if not self._repeat(self._copy):
                    return _LARGE
                if not self.spares.is_ready(aside, self.place, self.reader_wait):
                    return _LONG_READ
                self.spares.make_way(aside, self.place)
                self._step(partial(self._swap, spare))
            else:
                if not self._repeat(self._discard):
                    return _LARGE
                self.spares.drop(aside, self.place)
                self._step(self._end_round)
        return None

    def _step(self, work: Callable[[Transaction], R]) -> R:
        # Not in a group of writes, all of which would fail with it.
        with self.database.transaction() as tx:
            return work(tx)

    def _repeat(self, work: Callable[[Transaction], bool]) -> bool:
        """Take steps until none is left, leaving half of the time to others. Say if that came."""
        while True:
            began = time.monotonic()
            if not self._step(work):
                return True
            if time.monotonic() > self.deadline:
                return False
            time.sleep(time.monotonic() - began)

    def _trace(self, tx: Transaction, phase: str | None = None) -> _Trace | None:
        found = (each for each in _read(tx) if each.place == self.place)
        return next((each for each in found if phase in (None, each.phase)), None)

    def _set(self, tx: Transaction, **values: object) -> None:
        changes = ", ".join(f"{name} = ?" for name in values)
        tx.execute(f"UPDATE traces SET {changes} WHERE place = ?", (*values.values(), self.place))

    def _start(self, tx: Transaction) -> None:
        statement = "UPDATE traces SET started = ? WHERE place = ? AND started = 0"
        tx.execute(statement, (self.now, self.place))

    def _begin_round(self, tx: Transaction, reached: int = 0) -> None:
        self._start(tx)
        self._set(tx, due=None, reached=reached)

    def _end_round(self, tx: Transaction) -> None:
        """Forget the table once its old rows are gone, unless more was erased in it meanwhile."""
        if self._trace(tx, "discarding") and not self.spares.holds_old_rows(tx, self.place):
            tx.execute("DELETE FROM traces WHERE place = ? AND due IS NULL", (self.place,))
            self._set(tx, phase="waiting", started=0)
            if tx.driver.name == "sqlite":
                note(tx, [LOG], [], 0)

    def _layout(self) -> tuple[str, list[str]]:
        """Name the table's key, and its columns that may be long."""
        from truing.store.tables import metadata

        table = metadata.tables[self.place]
        long = [column.name for column in table.c if column.type.python_type in (str, bytes)]
        return table.primary_key.columns.keys()[0], long

    def _create_spare(self, tx: Transaction) -> None:
        if self._trace(tx, "waiting"):
            self._begin_round(tx)
            self._set(tx, phase="copying")
            self.spares.create(tx, self.place, self._layout()[0])

    def _copy(self, tx: Transaction) -> bool:
        """Copy the next rows to the spare. Say whether more are left."""
        if not (trace := self._trace(tx, "copying")):
            return False
        key, long = self._layout()
        after = f"FROM {self.place} WHERE {key} > {trace.reached}"
        rows = tx.execute(
            f"SELECT {key}, {self.spares.row_size(long)} {after} ORDER BY {key} LIMIT {STEP_ROWS}"
        ).fetchall()
        if not rows:
            return False
        count = max(1, sum(size <= _STEP_BYTES for size in accumulate(row[1] for row in rows)))
        last = rows[count - 1][0]
        tx.execute(
            f"""INSERT INTO {self.place}_spare SELECT * {after} AND {key} <= {last}
            ORDER BY {key} ON CONFLICT DO NOTHING"""
        )
        self._set(tx, reached=last)
        return count < len(rows) or count == STEP_ROWS

    def _swap(self, ready: int | None, tx: Transaction) -> None:
        """Swap in the spare that was found ready. Readers may see a later one as empty."""
        is_ready = self.spares.identity(tx, self.place) == ready
        if is_ready and self._trace(tx, "copying") and not self._copy(tx):
            self._set(tx, phase="discarding")
            self.spares.swap(tx, self.place)

    def _discard(self, tx: Transaction) -> bool:
        return bool(self._trace(tx, "discarding") and self.spares.discard(tx, self.place))
