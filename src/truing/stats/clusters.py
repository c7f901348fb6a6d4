"""Related rows, such as the fields of one document, and sums over each cluster of them.

A `cluster` argument gives each row a code. Rows with one code are related, a negative code is a
row on its own, and None means that no rows are related.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from truing.errors import InputError
from truing.stats.agreement.codes import encode, renumber
from truing.stats.arrays import Floats, Ints


def as_clusters(values: ArrayLike, items: int) -> Ints:
    """Number a caller's cluster values from 0. A row without one is a cluster of its own."""
    (codes,), _ = encode(cluster=values)
    if len(codes) != items:
        raise InputError(f"cluster has {len(codes):,} values for {items:,} items.")
    return _numbered(codes)


def related(cluster: Ints | None, rows: Any = slice(None)) -> Ints | None:
    """Number the clusters of some rows from 0, or give None if no two of the rows share one."""
    if cluster is None:
        return None
    codes = _numbered(cluster[rows])
    return codes if codes.max(initial=-1) + 1 < len(codes) else None


def _numbered(codes: Ints) -> Ints:
    alone = codes < 0
    if not alone.any():
        return renumber(codes)[0]
    numbers = np.empty(len(codes), dtype=np.intp)
    numbers[~alone], shared = renumber(codes[~alone])
    numbers[alone] = len(shared) + np.arange(np.count_nonzero(alone))
    return numbers


@dataclass(frozen=True, eq=False)
class Cells:
    """The rows that share both a cluster and a group, in order of cluster and then of group."""

    of_row: Ints
    """Each row's cell."""
    cluster: Ints
    group: Ints
    """Each cell's cluster and group."""
    groups: int

    @classmethod
    def of(cls, cluster: Ints, group: Ints | None = None, groups: int = 1) -> Cells:
        """Cut the clusters by `groups` groups, numbered from 0."""
        numbers = _numbered(cluster)
        if groups == 1:
            clusters = np.arange(numbers.max(initial=-1) + 1)
            return cls(numbers, clusters, np.zeros_like(clusters), 1)
        key = np.multiply(numbers, groups, dtype=np.int64)
        of_row, used = renumber(key if group is None else key + group)
        clusters = used // groups
        return cls(of_row, clusters, used - clusters * groups, groups)

    def sums(self, values: Any = None) -> Floats:
        """Add up the rows' values in each cell, or else count the rows."""
        return np.bincount(self.of_row, values, len(self.group)).astype(np.float64, copy=False)

    def running_sums(self, values: Any = None) -> tuple[Floats, Floats]:
        """Give each cluster's sum over the groups before each cell's, and with the cell added."""
        own = self.sums(values)
        before = np.cumsum(own) - own
        before -= before[self._first_of_cluster]
        return before, before + own

    @cached_property
    def _first_of_cluster(self) -> Ints:
        """For each cell, the position of its cluster's first cell."""
        return np.flatnonzero(np.diff(self.cluster, prepend=-1))[self.cluster]

    def in_groups(self, of_cells: Floats) -> Floats:
        """Add up the cells' values in each group."""
        return np.bincount(self.group, of_cells, self.groups).astype(np.float64, copy=False)

    def most(self, of_cells: Floats) -> Floats:
        """Give the largest of the cells' values in each group."""
        most = np.zeros(self.groups)
        np.maximum.at(most, self.group, of_cells)
        return most

    def squares(self, values: Floats) -> Floats:
        """Add up the values in each cell, and then the squares of those sums in each group."""
        return self.in_groups(np.square(self.sums(values)))
