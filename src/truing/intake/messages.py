"""The bodies of API calls that both the server and the remote client need to know."""

from typing import Any

import msgspec


class CancelRequest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """An item whose reviews are no longer needed. `by` is recorded beside the token's name."""

    item: str | int
    reason: str
    question: str | None = None
    by: str | None = None


class EraseRequest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Items to erase. With `values` false, the values of their fields are kept."""

    items: list[str | int]
    reason: str
    values: bool = True
    by: str | None = None


class SearchRequest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Filters for a page of decisions. `before` is the `next` of the previous page."""

    question: str | list[str] | None = None
    route: str | None = None
    state: str | None = None
    cohorts: dict[str, str] | None = None
    since: str | None = None
    until: str | None = None
    item: str | int | None = None
    text: str | None = None
    before: int | None = None
    limit: int = 50


class TableRequest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A table to decide, as columns of equal length. `reading` says which column is which."""

    question: str
    columns: dict[str, list[Any]]
    model: str | None = None
    wording: str | None = None
    cohorts: str | list[str] | None = None
    content: str | list[str] | None = None
    review: str | None = None
    reading: dict[str, str | int | float | bool | list[str] | None] = {}
    name: str = "The table"
    rows: list[int] | None = None
    """The numbers by which errors name the rows."""
    decimal: str | None = None
    """The decimal mark of numbers that are written as text, if their file showed it."""


class DecidedTable(msgspec.Struct, kw_only=True):
    """The results, as columns, and the place of each row among those that were sent."""

    places: list[int]
    columns: dict[str, list[Any]]


class Recorded(msgspec.Struct):
    """How many of the outcomes were new. Repeats are accepted, and not counted."""

    outcomes: int


class Problem(msgspec.Struct):
    """What went wrong: a `kind` for programs and a `message` for people."""

    kind: str
    message: str


class Failure(msgspec.Struct):
    """The body of every response that is not a success."""

    error: Problem
