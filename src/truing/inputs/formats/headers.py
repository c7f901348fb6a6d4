"""Finding the header among a file's first rows, and a column by any spelling of its name."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from truing.errors import InputError, LimitError, did_you_mean
from truing.policy.values import label_key, text_key

HEAD_ROWS = 100
"""How far down a file its header is looked for."""
MAX_COLUMNS = 20_000

ROW = "\x1frow"
"""The column that carries the user's row numbers through a query."""


@lru_cache(maxsize=4096)
def header_key(name: str) -> str:
    """Give the form in which column names are compared.

    >>> header_key(" True Label (%)") == header_key("true_label") == header_key("trueLabel")
    True
    """
    return re.sub(r"[\W_]+", "", text_key(name)) or name.strip()


def find_header(rows: Sequence[Sequence[str]], expect: Collection[str]) -> tuple[int, int]:
    """Give the header's position, and how many `expect`ed names it holds.

    It is the first row with the most expected names, or else the first that is nearly as full as
    the fullest. Whatever stands above it is a title.
    """
    keys = set(map(header_key, expect))
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    widest = max(map(len, filled), default=0)
    full = next((at for at, row in enumerate(filled) if len(row) > widest / 2), 0)
    # A title block is short, so rows far below the first full one are data.
    hits = [
        len(keys & {header_key(cell) for cell in row if len(cell) < 200})
        for row in filled[: full + 12]
    ]
    best = max(hits, default=0)
    if not best:
        return full, 0
    return max(
        (at for at, count in enumerate(hits) if count == best),
        key=lambda at: (len(filled[at]) > widest / 2, -at),
    ), best


def column_names(cells: Iterable[object]) -> list[str]:
    """Make names distinct: a repeated one gains a trailing space, and then its position."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        if position > MAX_COLUMNS:
            raise LimitError(f"The table has over {MAX_COLUMNS:,} columns, the most that is read.")
        name = f"{cell} " if str(cell) in names else str(cell)
        while name in names:
            name += f"({position})"
        names[name] = None
    return list(names)


def renamed(columns: Sequence[str], added: Collection[str]) -> dict[str, str]:
    """Give new names to the user's columns that the `added` ones would replace."""
    names: dict[str, str] = {}
    for column in columns:
        if label_key(column) in added:
            name = f"{column.strip()}_original"
            while name in columns or name in names.values():
                name += "_"
            names[column] = name
    return names


@dataclass(frozen=True, kw_only=True, eq=False)
class Header:
    """A table's name, for messages, and its columns as the user wrote them."""

    name: str
    columns: Sequence[str]
    gaps: Mapping[str, str] = field(default_factory=dict)
    """For each column that only some of a folder's files have, a file that lacks it."""
    decimal: str | None = None
    """The decimal mark that the file's first rows use, if they show one."""
    separator: str | None = None
    """What separates cells, if this is delimited text."""

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key: dict[str, list[str]] = {}
        for column in self.columns:
            by_key.setdefault(header_key(column), []).append(column)
        return by_key

    def find_each(self, names: Mapping[str, str]) -> list[str]:
        """Give what `find` does for each name that the table has. `names` maps each to its key."""
        keys = self._by_key
        return [self.require(name) for name, key in names.items() if key in keys]

    def matches(self, name: str) -> list[str]:
        """Give every column that is called `name`, case and punctuation aside."""
        if not (alike := self._by_key.get(header_key(name))):
            return []
        return [column for column in alike if column.strip() == name.strip()] or alike

    def find(self, *names: str) -> str | None:
        """Give the column with the first of these names that the table has."""
        for name in names:
            found = self.matches(name)
            if len(found) > 1:
                raise InputError(
                    f"{self.name} has {len(found)} columns called {name!r}, so it is not clear "
                    "which to read. Rename or remove all but one."
                )
            if found:
                return found[0]
        return None

    def require(self, *names: str) -> str:
        """Give what `find` does, or raise, naming the nearest column."""
        if (column := self.find(*names)) is None:
            nearest = did_you_mean(names[0], self.columns)
            raise InputError(f"{self.name} has no column {names[0]!r}. {nearest}")
        return column
