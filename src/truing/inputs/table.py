"""Any table, with parsers for its columns that name the user's row when a cell is wrong."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truing.errors import InputError, did_you_mean
from truing.inputs import cells
from truing.inputs.formats.headers import ROW, Header
from truing.inputs.formats.lazy_table import LazyTable
from truing.inputs.formats.sources import open_source
from truing.inputs.options import Source, Where, conditions
from truing.inputs.scored import Scored
from truing.policy.scores import Coded
from truing.policy.values import decimal_mark, text_key, truth_value
from truing.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True, kw_only=True, eq=False)
class LoadedTable(Header):
    """A table in memory. Methods take a column as `find` or `require` gives it."""

    frame: pl.DataFrame
    rows: Ints
    """Row numbers as a spreadsheet shows them, or from 1 where the source has no header row."""
    locale: str | None = None
    notes: tuple[str, ...] = ()
    """What reading did that a user should know."""

    @classmethod
    def load(
        cls,
        lazy_table: LazyTable,
        columns: Sequence[str] | None = None,
        *,
        repeating: Collection[str] = (),
        numeric: Collection[str] = (),
        locale: str | None = None,
    ) -> Self:
        """Read the rows of some columns, or of all."""
        frame = lazy_table.collect(
            lazy_table.columns if columns is None else columns, repeating, numeric
        )
        notes = lazy_table.short_rows(frame)
        rows = frame.drop_in_place(ROW).to_numpy()
        return cls(
            name=lazy_table.name,
            columns=frame.columns,
            frame=frame,
            rows=rows,
            locale=locale,
            decimal=lazy_table.decimal,
            separator=lazy_table.separator,
            notes=notes,
        )

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, keep: Bools) -> Self:
        """Keep some rows."""
        return replace(self, frame=self.frame.filter(pl.Series(keep)), rows=self.rows[keep])

    def behind(self, scored: Scored) -> Self:
        """Keep the rows that `scored` was read from, since filters and zero weights drop some."""
        if len(scored) == len(self):
            return self
        return self.take(np.isin(self.rows, np.asarray(scored.rows)))

    def where(self, where: Where, *, may_be_empty: bool = False) -> Self:
        """Keep the rows that meet ``COLUMN=VALUE`` conditions, case and spacing aside."""
        table = self
        for name, wanted in conditions(where).items():
            coded = table.coded(table.require(name))
            keys = [*map(text_key, coded.names), ""]
            for value in () if may_be_empty else wanted:
                if text_key(value) not in keys:
                    nearest = did_you_mean(value, coded.names)
                    raise InputError(f"{self.name} has no row where {name} is {value!r}. {nearest}")
            table = table.take(np.isin(keys, [text_key(value) for value in wanted])[coded.codes])
        return table

    def fail(self, at: int, column: str, problem: str) -> NoReturn:
        """Raise for one cell. `problem` follows "but", as in "must be a number"."""
        raise InputError(self.fault(at, column, problem))

    def fault(self, at: int, column: str, problem: str) -> str:
        """Word what `fail` raises."""
        cell = cells.Texts(self.frame[column])[at]
        shown = repr(cell[:60]) if cell else "empty"
        return (
            f"{self.name}, row {self.rows[at]}: {column.strip()} is {shown}, "
            f"but {problem}{'' if problem.endswith(('.', '?')) else '.'}"
        )

    def refuse(self, bad: Bools, column: str, problem: str) -> None:
        """Raise for the first cell marked `bad`, if any is."""
        if bad.any():
            self.fail(int(bad.argmax()), column, problem)

    def text(self, column: str) -> pl.Series:
        """Give trimmed text, with null for an empty cell."""
        return cells.as_text(self.frame[column])

    def coded(self, column: str) -> Coded:
        """Code a column, case and spacing aside. Names are sorted, and spelt as most rows do."""
        codes, values = cells.distinct(self.frame[column])
        codes = codes.astype(np.intp)  # once, or else counting and recoding would each do it
        counts = np.bincount(codes, minlength=len(values)).tolist()
        spellings = values.to_list()
        keys = [
            text_key(s) if s and count else "" for s, count in zip(spellings, counts, strict=True)
        ]
        ranked = sorted(
            (-n, s, key) for n, s, key in zip(counts, spellings, keys, strict=True) if key
        )
        names = dict(sorted({key: spelling for _, spelling, key in reversed(ranked)}.items()))
        positions = {key: at for at, key in enumerate(names)}
        recode = np.array([positions.get(key, -1) for key in keys], dtype=np.int32)
        return Coded(recode.take(codes), tuple(names.values()))

    def flags(self, column: str) -> Floats:
        """Give 1 for Yes, TRUE or 1, 0 for their opposites, and NaN for an empty cell."""
        coded = self.coded(column)
        keys = [*map(text_key, coded.names), "-"]
        truths = np.array([truth_value(key) for key in keys], dtype=np.float64)
        unknown = np.isnan(truths) & ~np.isin(keys, list(cells.NO_VALUE))
        self.refuse(unknown[coded.codes], column, "must be yes or no")
        return truths[coded.codes]

    def numbers(self, column: str) -> Floats:
        """Give finite numbers, with NaN for an empty cell. ``97%`` is 0.97."""
        return self.marked_numbers(column)[0]

    def marked_numbers(self, column: str, *, small: bool = False) -> tuple[Floats, Bools | None]:
        """Give `numbers`, and which of them had a per cent sign.

        Numbers known to be `small` have no thousands, so a point or comma in them is decimal.
        """
        series, marked = self.frame[column], None
        if series.dtype in (pl.Float32, pl.Float16):
            values = cells.widen(series)
        elif series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null):
            values = series.cast(pl.Float64).to_numpy()
        else:
            text = series if series.dtype == pl.String else self.text(column)
            plain = text.cast(pl.Float64, strict=False)
            mark = self.decimal or (decimal_mark(self.locale) if self.locale else None)
            if plain.null_count() == text.null_count() and (small or mark != ","):
                values = plain.to_numpy()
            else:
                values, marked = self._written_numbers(column, mark, small)
        self.refuse(np.isinf(values), column, "must be a finite number")
        return values, marked

    def _written_numbers(self, column: str, mark: str | None, small: bool) -> tuple[Floats, Bools]:
        text = self.text(column)
        if (text.str.len_bytes() > text.str.len_chars()).any():  # such as full-width digits
            text = text.str.replace_many(
                dict(zip("０１２３４５６７８９．，％", "0123456789.,%", strict=True))
            )
        marked = text.str.ends_with("%").fill_null(False).to_numpy()

        if small:
            digits = text.str.strip_chars_end("% \xa0\u202f").str.replace(",", ".", literal=True)
            values = digits.cast(pl.Float64, strict=False).to_numpy()
        else:
            values = self._grouped_numbers(column, cells.bare_numbers(text), mark)
        unread = np.flatnonzero(np.isnan(values) & text.is_not_null().to_numpy())
        empty = text.gather(unread).str.to_lowercase().is_in(cells.NO_VALUE).to_numpy()
        if not empty.all():
            self.fail(unread[empty.argmin()], column, "must be a number, or empty")
        return np.where(marked, cells.from_per_cent(values), values), marked

    def _grouped_numbers(self, column: str, bare: pl.Series, mark: str | None) -> Floats:
        """Read numbers that may have thousands. The column's other cells settle 1,250."""
        point, comma = (cells.with_mark(bare, each).to_numpy() for each in ".,")
        only_point, only_comma = (
            np.isnan(comma) > np.isnan(point),
            np.isnan(point) > np.isnan(comma),
        )
        shown = {each for each, only in ((".", only_point), (",", only_comma)) if only.any()}
        marks = shown | ({mark} if mark else set()) or {"."}
        if not (shown or mark) and bare.str.contains(",", literal=True).any():
            marks.add(",")
        unclear = np.abs(point - comma) > 0
        if len(marks) > 1:
            remedy = "Write the whole column one way" if shown else "Give a --locale, such as en_US"
            self.refuse(unclear, column, f"that could be thousands or decimals. {remedy}")
        return np.where(only_comma | (unclear & ("," in marks)), comma, point)

    def times(self, column: str) -> NDArray[np.datetime64]:
        """Give times in UTC, with NaT for an empty cell. A time without a zone is taken as UTC."""
        from truing.inputs.times import read_times

        return read_times(
            self.frame[column], self.locale, lambda at, why: self.fail(at, column, why)
        )


def read_table(
    source: Source,
    *,
    expect: Collection[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    locale: str | None = None,
) -> LoadedTable:
    """Read every column of a file or data frame.

    `expect` holds column names that help to find the header under a title.
    """
    lazy_table = open_source(source, expect=expect, sheet=sheet, encoding=encoding)
    return LoadedTable.load(lazy_table, locale=locale)
