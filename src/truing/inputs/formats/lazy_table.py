"""A table whose header is known and whose rows have not been read yet."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from truing.errors import InputError
from truing.inputs.formats.headers import ROW, Header
from truing.inputs.formats.non_data_rows import MARKS, without_footer
from truing.stats.arrays import Ints

_CELLS = 2_000_000
"""About how many cells a piece holds, counting those that are worked out from it."""


@contextmanager
def reading_errors(name: str) -> Iterator[None]:
    """Turn a library's complaint about a file into ours."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(f"Cannot read {name}: {reason.rstrip('.')}.") from error


@dataclass(frozen=True, kw_only=True, eq=False)
class LazyTable(Header):
    """A query for the user's columns and their row numbers."""

    scan: Callable[[Sequence[str]], pl.LazyFrame]
    """Gives a query that has at least these columns."""
    leniently: Callable[[], LazyTable] | None = None
    """A slower way in, for text that is not strict CSV. It does its work once."""
    lacking: Callable[[int, Ints], tuple[str, ...]] | None = None
    """For delimited text: finds which of some rows end before a column, and gives a note."""
    open_ended: bool = False
    """Whether the text may stop in the middle of a row."""
    in_memory: bool = False
    """Whether the query only hands over a data frame, whose columns then need not be copied."""

    @cached_property
    def query(self) -> pl.LazyFrame:
        """The query for every column."""
        return self.scan(self.columns)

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

    def short_rows(self, frame: pl.DataFrame) -> tuple[str, ...]:
        """Note the collected rows whose last cells are not empty but missing."""
        if self.lacking and self.open_ended:  # Any cell that the last row lacks shows a cut.
            self.lacking(len(self.columns) - 1, frame[ROW].tail(1).to_numpy())
        places = {column: at for at, column in enumerate(self.columns) if column in frame}
        last = next(reversed(places), None)
        if self.lacking is None or last is None or not frame[last].has_nulls():
            return ()
        return self.lacking(places[last], frame[ROW].filter(frame[last].is_null()).to_numpy())

    def pieces(self, rows: Ints) -> Iterator[tuple[slice, pl.DataFrame]]:
        """Read every column of some rows, in order. Give each piece's place among `rows` too."""
        done, query = 0, self.query.drop(MARKS, strict=False)
        if not len(rows):
            yield slice(0, 0), query.clear().drop(ROW).collect()
            return
        with reading_errors(self.name):
            try:
                for chunk in query.collect_batches(chunk_size=_CELLS // (len(self.columns) + 10)):
                    found = chunk.drop_in_place(ROW).to_numpy()
                    end = int(rows.searchsorted(found[-1], "right")) if len(found) else 0
                    if end > done:
                        if not np.array_equal(found, rows[done:end]):
                            chunk = chunk.filter(np.isin(found, rows[done:end]))
                        if len(chunk) != end - done:
                            break
                        yield slice(done, end), chunk
                        done = end
            except pl.exceptions.PolarsError:
                if self.leniently is None:
                    raise
                for at, chunk in self.leniently().pieces(rows[done:]):
                    yield slice(done + at.start, done + at.stop), chunk
                return
        if done < len(rows):
            raise InputError(f"{self.name} changed while it was being read. Run this again.")

    def _collect(
        self, columns: Sequence[str], repeating: Collection[str], numeric: Collection[str]
    ) -> pl.DataFrame:
        query = self.scan(columns)
        schema = query.collect_schema()
        types: dict[str, pl.DataType] = {name: pl.Float64() for name in numeric}
        for name in repeating:
            if schema[name] == pl.String:
                types[name] = pl.Categorical(pl.Categories.random())
        marks = [mark for mark in MARKS if mark in schema]
        chosen = query.select(pl.selectors.by_name(ROW, *marks, *columns))
        if self.decimal == ",":
            chosen = chosen.with_columns(
                pl.selectors.by_name(numeric).str.replace(",", ".", literal=True)
            )
        frame = chosen.cast(pl.Schema(types)).collect(
            engine="in-memory" if self.in_memory else "streaming"
        )
        return without_footer(frame) if marks else frame
