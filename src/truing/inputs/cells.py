"""Whole columns of cells as text, codes and numbers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import count, islice
from typing import Any, overload

import numpy as np
import polars as pl

from truing.policy.currencies import currency_pattern
from truing.policy.given import json_text
from truing.policy.scores import Coded
from truing.policy.values import MISSING, number_pattern
from truing.stats.arrays import Floats, Ints
from truing.threads import map_in_threads

NO_VALUE = MISSING | {"none", "nil", "-", "--", "–", "—", "?"}
"""What stands for an empty cell where it cannot be a label: among numbers, times and yes/no."""

FORMULA = r"\s*[=+\-@\t\r]"
"""How a cell starts if a spreadsheet would work it out instead of showing it."""

_UNTIDY = r"^(?:[\s']|$)|[\s\x00]$"
_NOT_JSON = r"\b(?:Decimal|Binary|Duration|Datetime|Time|Object|Float16)\b"
_SMALL = 4096
"""Whole numbers below this serve as their own codes."""


class Texts(Sequence[str]):
    """A column of text that becomes Python strings only where it is looked at."""

    def __init__(self, cells: pl.Series) -> None:
        self.cells = cells

    def __len__(self) -> int:
        return len(self.cells)

    def __iter__(self) -> Iterator[str]:
        return iter(as_text(self.cells).fill_null(""))

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> Texts: ...
    def __getitem__(self, at: Any) -> str | Texts:
        if isinstance(at, slice):
            return Texts(self.cells[at])
        at = range(len(self))[at]
        return as_text(self.cells.slice(at, 1))[0] or ""


def as_text(cells: pl.Series) -> pl.Series:
    """Give cells as trimmed text, with null for an empty one."""
    if cells.dtype.is_integer() or cells.dtype == pl.Boolean:
        return cells.cast(pl.String)
    if cells.dtype.is_float():
        text = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    elif cells.dtype == pl.Datetime:
        text = cells.cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", "")
    elif cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Duration):
        text = as_json(cells)
    else:
        text = cells.cast(pl.String)
        if not text.str.contains(_UNTIDY).any():  # which saves three copies of a long column
            return text
        text = text.str.strip_chars().str.strip_chars_end("\0")
        if text.str.starts_with("'").any():
            text = text.str.replace(f"^'({FORMULA})", "$1").str.strip_chars_start()
    return text.replace("", None)


def as_json(cells: pl.Series) -> pl.Series:
    """Give cells that have no plain text form, such as lists, as JSON."""
    if cells.dtype.is_nested() and not re.search(_NOT_JSON, str(cells.dtype)):
        # This is quicker, and writes a float32 12.1 as 12.1.
        held = cells.to_frame("v").to_struct(cells.name).struct.json_encode()
        return held.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)
    texts = [None if cell is None else json_text(cell) for cell in cells.to_list()]
    return pl.Series(cells.name, texts, pl.String)


def distinct(cells: pl.Series) -> tuple[Ints, pl.Series]:
    """Give a position for each cell, and the values at those positions as text (null if empty)."""
    if cells.dtype.is_integer() or cells.dtype == pl.Boolean:
        low, high = cells.min(), cells.max()
        if isinstance(low, int) and isinstance(high, int) and low >= 0 and high < _SMALL:
            values = pl.Series([*range(high + 1), None]).cast(cells.dtype)
            return _codes(cells.cast(pl.Int32), high + 1), as_text(values)
    dtype = cells.dtype
    if not isinstance(dtype, pl.Categorical) or dtype.categories.is_global():
        plain = dtype in (pl.String, pl.Categorical, pl.Enum)
        dtype = pl.Categorical(pl.Categories.random())
        cells = (cells.cast(pl.String) if plain else as_text(cells)).cast(dtype)
    numbers = cells.to_physical()
    size = top + 1 if isinstance(top := numbers.max(), int) else 0
    codes = _codes(numbers, size)
    if size < _SMALL:
        return codes, as_text(pl.Series([*islice(dtype.categories, size), None], dtype=pl.String))
    # Polars lists categories one Python string at a time, so many are taken from the cells instead.
    rows = np.full(size + 1, len(cells))
    rows[codes] = np.arange(len(cells))
    return codes, as_text(cells.extend_constant(None, 1)[rows])


def _codes(numbers: pl.Series, if_empty: int) -> Ints:
    return (numbers.fill_null(if_empty) if numbers.has_nulls() else numbers).to_numpy()


def positions(cells: pl.Series, among: pl.Series) -> Ints:
    """Give each cell's position `among` some distinct values. One that is not there gets any.

    Sorted hashes take far less time and memory than a join.

    >>> positions(pl.Series(["b", "a", "b"]), pl.Series(["a", "b"])).tolist()
    [1, 0, 1]
    """
    found = np.zeros(len(cells), dtype=np.int32)
    for seed in count() if len(among) else ():
        (ours, rows), (theirs, places) = map_in_threads(
            partial(_sorted_hashes, seed=seed), (cells, among), rows=len(among)
        )
        if (theirs[1:] != theirs[:-1]).all():  # or else another seed parts the two that collide
            found[rows] = places.take(theirs.searchsorted(ours), mode="clip")
            break
    return found


def _sorted_hashes(cells: pl.Series, seed: int) -> tuple[Ints, Ints]:
    hashes = cells.hash(seed).to_numpy()
    order = np.argsort(hashes)
    return hashes[order], order.astype(np.int32)


def widen(single: pl.Series) -> Floats:
    """Give float32 values as the shortest decimals that they stand for, so that 0.95 is 0.95."""
    if single.dtype == pl.Float16:  # Polars would give the decimals of its float32.
        single = pl.Series(single.cast(pl.Float32).to_numpy().astype(np.float16).astype(str))
    return single.cast(pl.String).cast(pl.Float64).to_numpy()


def bare_numbers(text: pl.Series) -> pl.Series:
    """Strip what surrounds the digits of numbers as people write them: units, signs, brackets."""
    unit = f"(?:{currency_pattern()})"
    return (
        text.str.replace_many(["−", "\xa0", "\u202f", "\u2009"], ["-", " ", " ", " "])
        .str.replace(r"^\((.*)\)$|^(.*\d)-$", "-$1$2")
        .str.replace(rf"^(-?) ?{unit} ?", "$1")
        .str.replace(rf" ?(?:%|{unit})$", "")
    )


def with_mark(bare: pl.Series, mark: str) -> pl.Series:
    """Read numbers whose decimal mark is `mark`. Those that are not give null."""
    fits = bare.str.contains(rf"^[-+]?{number_pattern(mark)}[{mark}]?(?:[eE][-+]?[0-9]+)?$")
    group = "," if mark == "." else "."
    digits = bare.str.replace_many([group, " ", "'", "’", mark], ["", "", "", "", "."])
    return pl.select(pl.when(fits).then(digits.cast(pl.Float64, strict=False))).to_series()


def from_per_cent(values: Floats) -> Floats:
    """Divide by 100 without binary noise, so that 57% is the same number as 0.57."""
    fractions = values / 100
    rounded = fractions.round(15)
    return np.where(
        np.abs(rounded - fractions) <= 2 * np.spacing(np.abs(fractions)), rounded, fractions
    )


def as_series(column: Coded) -> pl.Series:
    """Give a coded column as text, with null where it is missing."""
    names = column.names
    if not isinstance(names, Texts):
        return pl.Series([*names, None], dtype=pl.String)[column.codes]
    if len(column.codes) < len(names):  # Trim whichever is shorter.
        codes = pl.Series(column.codes, dtype=pl.Int64)
        return as_text(names.cells.gather(codes.set(codes < 0, None)))
    return as_text(names.cells).extend_constant(None, 1)[column.codes]


def texts(column: Coded, rows: Iterable[int]) -> list[str | None]:
    """Give a few cells of a column as text, with None for an empty one."""
    some = column[np.fromiter(rows, np.intp)]
    if isinstance(some.names, Texts):  # which are slow to look at one by one
        return as_series(some).to_list()
    return [some.names[code] or None if code >= 0 else None for code in some.codes.tolist()]
