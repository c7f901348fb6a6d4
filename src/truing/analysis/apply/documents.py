"""Counting the documents that need no person, when their fields may lie in any batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from truing.inputs.cells import as_text
from truing.inputs.interpret.clusters import MOST_TYPES, are_ids, unnamed
from truing.stats.arrays import Bools, Ints


class DocumentRoutes(NamedTuple):
    """What some rows show of the documents that one column names."""

    hashes: Ints
    """One or more for each document. The lowest bit is set if a field goes to a person."""
    names: pl.Series
    """A few of their names, enough to tell ids from types."""
    incomplete: bool
    """Whether a row names no document."""

    @classmethod
    def of(cls, cells: pl.Series, automated: Bools) -> DocumentRoutes:
        """Gather a batch's rows. A document's usually stand together, and are then read once."""
        cells = as_text(cells) if cells.dtype == pl.Object else cells
        starts = np.flatnonzero(
            cells.ne_missing(cells.shift()).to_numpy() | cells.is_null().to_numpy()
        )
        names = as_text(cells.gather(starts)).str.to_lowercase()
        reviewed = np.logical_or.reduceat(~automated, starts)
        some = names.head(2000).unique()
        some = (some if len(some) > MOST_TYPES else names.unique()).drop_nulls()
        return cls(
            names.hash().to_numpy() << np.uint64(1) | reviewed,
            pl.Series(some.head(MOST_TYPES + 1).to_list(), dtype=pl.String),
            unnamed(names).any(),
        )


def count_documents(
    batches: Sequence[Sequence[DocumentRoutes]], rows: int, *, named: bool
) -> tuple[int, int] | None:
    """Count the documents, and those whose every field is automated.

    Each batch has an entry for every column that may hold documents. Unless one was `named`, the
    first that holds ids is taken. There is no count if a row lacks its document, or none has two.
    """
    for column in zip(*batches, strict=True):
        if not (named or are_ids(pl.concat([each.names for each in column]).unique(), rows)):
            continue
        if any(each.incomplete for each in column):
            return None
        hashes = np.concatenate([each.hashes for each in column])
        hashes.sort()
        last = np.ones(len(hashes), dtype=bool)
        last[:-1] = (hashes[1:] ^ hashes[:-1]) > 1
        whole = hashes[last] & 1 == 0
        return (len(whole), int(whole.sum())) if len(whole) < rows else None
    return None
