"""Small pieces of SQL that queries in any package share."""

from functools import cache
from typing import Any


@cache
def columns(row_type: Any, alias: str = "") -> str:
    """List the fields of a named tuple as the columns to select, from the table `alias`."""
    prefix = f"{alias}." if alias else ""
    return ", ".join(prefix + name for name in row_type._fields)


def unindexed_number(column: str) -> str:
    """Write a column so that the database will not use an index on it.

    This is for a query that another index serves better, where the planner might choose wrongly.
    """
    return f"{column} + 0"


def unindexed_text(column: str) -> str:
    """Do what `unindexed_number` does, for a column of text."""
    return f"{column} || ''"


LATEST_RESOLUTION = (
    f"(SELECT max({unindexed_number('id')}) FROM resolutions WHERE decision_id = d.id)"
)
"""The id of the last resolution of the decision ``d``. Given a plain ``max(id)``, PostgreSQL may
walk back through all of the resolutions for each decision."""
