"""Choosing the driver for a path or a URL."""

import re

from truing.errors import InputError
from truing.store.drivers.base import Driver
from truing.store.drivers.postgresql import PostgreSQL
from truing.store.drivers.sqlite import MEMORY, SQLite

# A URL that pathlib has tidied or that lacks a slash, or libpq's other way to name a server.
_NEARLY_A_URL = re.compile(r"postgres[\w+]*:|\b(?:host|dbname|password) ?=", re.IGNORECASE)


def is_path(location: str) -> bool:
    """Tell a path from a URL. What is neither may hold a password, so it is never repeated."""
    if "://" in location:
        return False
    if not location or _NEARLY_A_URL.search(location):
        raise InputError(
            "The ledger's location is neither a path nor a URL. Give a path, or the text "
            "postgresql://USER@HOST/DATABASE."
        )
    return True


def driver_for(location: str) -> Driver:
    """Choose the driver for a path or a URL."""
    if is_path(location):
        return SQLite(location)
    scheme, _, rest = location.strip().partition("://")
    database = scheme.partition("+")[0].lower()
    if database in ("postgresql", "postgres"):
        return PostgreSQL(f"postgresql://{rest}")
    if database == "sqlite":
        return SQLite(rest.removeprefix("/") or MEMORY)
    raise InputError(f"A ledger cannot be kept in {scheme}. Give a path or a postgresql:// URL.")
