"""Creating a ledger's tables, and bringing an older ledger's up to date."""

import secrets
from functools import cache
from importlib import import_module

from truing.errors import InputError
from truing.store.database import Database
from truing.store.transaction import Transaction

REVISION = "0002"
"""The latest migration. Revisions are numbered, so a newer ledger can be told from an older."""


def prepare(database: Database, secret: bytes | None = None) -> None:
    """Make a database ready for use, unless it holds something that this version cannot use."""
    with database.read() as tx:
        revision = _revision(tx)
    if revision is None:
        database.write(_create, secret or secrets.token_bytes(32))
    elif revision > REVISION:
        raise InputError(
            f"The ledger at {database.driver.location} was written by a newer version of Truing "
            f"(schema {revision}; this version knows up to {REVISION}). Upgrade Truing to open it."
        )
    elif revision < REVISION:
        from truing.store.migrations.runner import upgrade

        upgrade(database.driver)
        database.write(_keep_text_out_of_statistics)


def _revision(tx: Transaction) -> str | None:
    tables = tx.driver.tables(tx.connection)
    if {"alembic_version", "ledger", "decisions"} <= tables:
        return str(tx.value("SELECT version_num FROM alembic_version"))
    if tables:
        raise InputError(
            f"{tx.driver.location} holds another program's tables, so it was left alone. "
            "Give the ledger a file, database or schema of its own."
        )
    return None


def _create(tx: Transaction, secret: bytes) -> None:
    """Create the latest schema directly, which a test shows to equal that of the migrations."""
    if _revision(tx):  # another process was first
        return
    for statement in _statements(tx.driver.name):
        tx.connection.execute(statement)
    tx.execute("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
    tx.execute("INSERT INTO alembic_version VALUES (?)", (REVISION,))
    tx.execute("INSERT INTO ledger VALUES (1, ?, 0, 0, 0, 0, 0)", (secret,))
    _keep_text_out_of_statistics(tx)


@cache
def _statements(database: str) -> list[str]:
    """Give the SQL that creates every table and index, in "sqlite" or in "postgresql"."""
    from sqlalchemy.schema import CreateIndex, CreateTable

    from truing.store.tables import metadata

    dialect = import_module(f"sqlalchemy.dialects.{database}").dialect()
    statements = []
    for table in metadata.sorted_tables:
        indexes = sorted(table.indexes, key=lambda index: str(index.name))
        statements.append(str(CreateTable(table).compile(dialect=dialect)))
        statements += [str(CreateIndex(index).compile(dialect=dialect)) for index in indexes]
    return statements


def _keep_text_out_of_statistics(tx: Transaction) -> None:
    """PostgreSQL's planner keeps samples of each column, in a table that erasure cannot reach."""
    from truing.store.erasure import holders
    from truing.store.tables import metadata

    if tx.driver.name != "postgresql":
        return
    for holder in holders():
        table = metadata.tables[holder]
        indexed = {column.name for index in table.indexes for column in index.columns}
        names = {c.name for c in table.c if c.type.python_type in (str, bytes)} - indexed
        changes = ", ".join(f"ALTER {name} SET STATISTICS 0" for name in sorted(names))
        tx.execute(f"ALTER TABLE {table.name} {changes}")
