"""A table whose header is known and whose rows have not been read yet."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from truing.errors import InputError
from truing.inputs.headers import ROW, Header

_FOOTER = r"(?i)^\s*(#|(grand |sub)?totals?\b|sum\b|average\b|mean\b|\(?\d+ rows?\b|end of )"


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

    def collect(self, columns: Sequence[str], repeating: Collection[str] = ()) -> pl.DataFrame:
        """Read some columns. Text in the `repeating` ones is stored once for each value."""
        with reading_errors(self.name):
            try:
                schema = self.query.collect_schema()
                packed = {
                    column: pl.Categorical(pl.Categories.random())
                    for column in repeating
                    if schema[column] == pl.String
                }
                chosen = self.query.select(pl.selectors.by_name(ROW, *columns))
                return chosen.cast(packed).collect(engine="streaming")  # type: ignore[arg-type]
            except pl.exceptions.PolarsError:
                if self.leniently is None:
                    raise
        return self.leniently().collect(columns, repeating)


def exactly(column: str) -> pl.Expr:
    """Select a column by its name, which `pl.col` could take for a pattern."""
    return pl.selectors.by_name(column).as_expr()


def body(query: pl.LazyFrame, first_row: int, header: Sequence[str]) -> pl.LazyFrame:
    """Number a sheet's rows, and drop those that are layout: blanks, repeated headers, footers."""
    schema = query.collect_schema()
    cells = [pl.nth(at + 1) for at in range(len(schema))]
    first = cells[0].cast(pl.String)
    numbered = query.with_row_index(ROW, first_row)
    if len(cells) == 1:  # Programs write "" for an empty cell here, so that it is no blank line.
        return numbered.filter(first.is_not_null() & (first != header[0]))
    filled = [
        (cell > " ").fill_null(False) if dtype == pl.String else cell.is_not_null()
        for cell, dtype in zip(cells[1:], schema.dtypes()[1:], strict=True)
    ]
    rest = pl.any_horizontal(filled)
    alone = pl.when(~rest).then(first)
    item = rest | (alone.str.contains(r"\S") & ~alone.str.contains(_FOOTER)).fill_null(False)
    repeated = first.eq_missing(header[0]) & cells[1].cast(pl.String).eq_missing(header[1])
    return numbered.filter(item & ~repeated)
