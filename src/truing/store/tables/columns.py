"""Column types that both drivers pass unconverted, and the shapes that tables share.

Times are whole microseconds since 1970 in UTC, and JSON is text. SQLite returns a boolean as 0 or
1. References between tables are not declared: records are never deleted, and checking them would
slow every insert.
"""

from typing import Any

from sqlalchemy import BigInteger, Column, Index, Integer, LargeBinary, MetaData, Text, text
from sqlalchemy.types import TypeEngine

metadata = MetaData()

Whole = BigInteger().with_variant(Integer(), "sqlite")
Time = Whole
Name = Text().with_variant(Text(collation="C"), "postgresql")
"""Text that is compared and sorted byte by byte on both databases."""

_Type = TypeEngine[Any] | type[TypeEngine[Any]]


def serial() -> Column[Any]:
    """An id that rises in the order of commits, since writers take turns."""
    return Column("id", Whole, primary_key=True)


def key(name: str, kind: _Type) -> Column[Any]:
    """Part of a primary key that the writer supplies."""
    return Column(name, kind, primary_key=True, autoincrement=False)


def required(name: str, kind: _Type) -> Column[Any]:
    """A column that always has a value."""
    return Column(name, kind, nullable=False)


def answer(name: str) -> Column[Any]:
    """An answer. For a field it is free text, which erasure replaces with a placeholder.

    Its table needs a ``decision_id``, by which erasure finds the row.
    """
    return Column(name, Text, info={"erasable": True})


def seal() -> tuple[Column[Any], Column[Any]]:
    """A secret salt and the salted hash of a row's erasable values. Erasure deletes the salt."""
    return Column("salt", LargeBinary), Column("digest", LargeBinary)


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    """An index over only the rows that meet a condition."""
    return Index(
        name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where)
    )
