"""A table whose header is known and whose rows have not been read yet."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import polars as pl

from truing.errors import InputError
from truing.inputs.headers import ROW, Header
from truing.inputs.margins import MARKS, without_footer


@contextmanager
def reading_errors(name: str) -> Iterator[None]:
    """Turn a library's complaint about a file into ours."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(f"Cannot read {name}: {reason.rstrip('.')}.") from error


@dataclass(frozen=True, kw_only=True, eq=False)
class Opened(Header):
    """A query for the user's columns and their row numbers."""

    query: pl.LazyFrame
    decimal: str | None = None
    """The decimal mark that the file's first rows use, if they show one."""
    separator: str | None = None
    """What separates cells, if this is delimited text."""
    leniently: Callable[[], Opened] | None = None
    """A slower way in, for text that is not strict CSV."""

    def collect(
        self, columns: Sequence[str], repeating: Collection[str] = (), numeric: Collection[str] = ()
    ) -> pl.DataFrame:
        """Read some columns, in as little memory as their use allows.

        Text in the `repeating` ones is stored once for each value. The `numeric` ones become
        numbers at once if all their cells are plain ones, and otherwise stay text.
        """
        if self.leniently and numeric:
            with suppress(pl.exceptions.PolarsError):
                return self._collect(columns, repeating, numeric)
        with reading_errors(self.name):
            try:
                return self._collect(columns, repeating, ())
            except pl.exceptions.PolarsError:
                if self.leniently is None:
                    raise
        return self.leniently().collect(columns, repeating)

    def _collect(
        self, columns: Sequence[str], repeating: Collection[str], numeric: Collection[str]
    ) -> pl.DataFrame:
        schema = self.query.collect_schema()
        types: dict[str, pl.DataType] = {name: pl.Float64() for name in numeric}
        for name in repeating:
            if schema[name] == pl.String:
                types[name] = pl.Categorical(pl.Categories.random())
        marks = [mark for mark in MARKS if mark in schema]
        chosen = self.query.select(pl.selectors.by_name(ROW, *marks, *columns))
        if self.decimal == ",":
            chosen = chosen.with_columns(
                pl.selectors.by_name(numeric).str.replace(",", ".", literal=True)
            )
        frame = chosen.cast(pl.Schema(types)).collect(engine="streaming")
        return without_footer(frame) if marks else frame
