"""A table's spare on SQLite."""

import re
import time

from truing.store.transaction import Transaction

_CHANGES = ("INSERT", "UPDATE", "DELETE")
_DISCARDED_AT_ONCE = 5000


def obstacle(tx: Transaction, table: str) -> str | None:
    """Say why the table cannot be replaced. Here nothing prevents it."""
    return None


def make_way(aside: Transaction, table: str) -> None:
    """Do nothing, since only writers lock a table here."""


def row_size(columns: list[str]) -> str:
    """Give SQL for the bytes that some columns take."""
    return " + ".join(f"coalesce(length({name}), 0)" for name in columns)


def _trees(tx: Transaction, table: str) -> list[tuple[str, int, str]]:
    """List the name, first page and definition of a table and then of its indexes."""
    statement = """SELECT name, rootpage, sql FROM sqlite_master
        WHERE tbl_name = ? AND type IN ('table', 'index') ORDER BY type DESC, name"""
    return list(tx.execute(statement, (table,)).fetchall())


def create(tx: Transaction, table: str, key: str) -> None:
    """Make an empty spare that follows changes to the rows that have been copied.

    Later rows are left to the copying, since only rows added in order stay where they are.
    """
    spare = f"{table}_spare"
    for name, _, definition in _trees(tx, table):
        rest = definition[definition.index("(") :]
        if name == table:
            tx.connection.execute(f"CREATE TABLE {spare} {rest}")
        else:
            kind = "UNIQUE INDEX" if re.match(r"(?i)CREATE\s+UNIQUE", definition) else "INDEX"
            tx.connection.execute(f'CREATE {kind} "{name}_spare" ON {spare} {rest}')
    names = tx.column(f"SELECT name FROM pragma_table_info('{table}')")
    changed = ", ".join(f"{name} = NEW.{name}" for name in names if name != key)
    mirrored = (
        f"""INSERT INTO {spare} SELECT * FROM {table} WHERE {key} = NEW.{key}
            AND {key} <= (SELECT reached FROM traces WHERE place = '{table}')""",
        f"UPDATE {spare} SET {changed} WHERE {key} = NEW.{key}",
        f"DELETE FROM {spare} WHERE {key} = OLD.{key}",
    )
    for change, statement in zip(_CHANGES, mirrored, strict=True):
        tx.execute(
            f"CREATE TRIGGER {spare}_{change} AFTER {change} ON {table} BEGIN {statement}; END"
        )


def identity(tx: Transaction, table: str) -> int | None:
    """Give nothing, since any full spare is ready here."""
    return None


def is_ready(aside: Transaction, table: str, seconds: float) -> bool:
    """Say whether the full spare can take the table's place. A reader here is never disturbed."""
    return True


def swap(tx: Transaction, table: str) -> None:
    """Exchange the pages of the table and its spare. SQLite cannot rename an index."""
    for change in _CHANGES:
        tx.execute(f"DROP TRIGGER {table}_spare_{change}")
    old = {name: page for name, page, _ in _trees(tx, table)}
    new = {name.removesuffix("_spare"): page for name, page, _ in _trees(tx, f"{table}_spare")}
    both = old.keys() & new.keys()
    pages = [(new[name], name) for name in both] + [(old[name], f"{name}_spare") for name in both]
    version = tx.value("PRAGMA schema_version")
    tx.execute("PRAGMA writable_schema = ON")
    try:
        tx.many("UPDATE sqlite_master SET rootpage = ? WHERE name = ?", pages)
        tx.execute(f"PRAGMA schema_version = {version + 1}")
    finally:
        tx.execute("PRAGMA writable_schema = RESET")


def holds_old_rows(tx: Transaction, table: str) -> bool:
    """Say whether what was swapped out is still there."""
    return f"{table}_spare" in tx.driver.tables(tx.connection)


def discard(tx: Transaction, table: str) -> bool:
    """Delete some of the old rows, whose pages are overwritten. Say whether more are left."""
    if not holds_old_rows(tx, table):
        return False
    some = f"SELECT rowid FROM {table}_spare LIMIT {_DISCARDED_AT_ONCE}"
    if tx.execute(f"DELETE FROM {table}_spare WHERE rowid IN ({some})").rowcount:
        return True
    tx.execute(f"DROP TABLE {table}_spare")
    return False


def drop(aside: Transaction, table: str) -> None:
    """Do nothing, since `discard` has left nothing."""


def empty_log(aside: Transaction, seconds: float) -> bool:
    """Empty the write-ahead log, which holds old pages. Say whether readers allowed it."""
    aside.execute("PRAGMA busy_timeout = 100")  # how long writers may be held up for a reader
    deadline = time.monotonic() + seconds
    while True:
        # This does the bulk of the work without a lock, and shows whether a reader is behind.
        busy, written, moved = aside.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()[0]
        if not busy and moved == written and not aside.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            return True
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
