"""Bringing each cluster's items together, though they may lie in any of the batches."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truing.inputs.cells import as_series
from truing.inputs.scored import Scored
from truing.stats.arrays import Ints
from truing.stats.counting.sums import Adder, Clusters, Terms

SHARD_ROWS = 2_000_000


def cluster_keys(scored: Scored, column: str) -> NDArray[np.uint64]:
    """Give a 64-bit hash of each row's cluster, case aside. A row without one is alone."""
    text = as_series(scored.kept[column])
    alone = pl.int_range(scored.start, scored.start + len(text)).hash(seed=1)
    key = pl.when(text.is_null()).then(alone).otherwise(text.str.to_lowercase().hash())
    return pl.select(key).to_series().to_numpy()


def cluster_links(
    clusters: NDArray[np.uint64], cells: Ints, terms: Sequence[Terms]
) -> pl.DataFrame:
    """Give the columns that are to be summed over each cluster's items in each cell."""
    links = {
        f"{measure} {at}": column
        for measure, each in enumerate(terms)
        for at, column in enumerate(each.links())
    }
    return pl.DataFrame({"cluster": clusters, "cell": cells.astype(np.int32), **links})


class Shards:
    """Keeps the batches' links on disk, split by cluster, so that each shard fits in memory."""

    def __init__(self, folder: Path, rows: int, slots: int, measures: int) -> None:
        self.folder, self.slots, self.measures = folder, slots, measures
        self.shards = max(1, -(-rows // SHARD_ROWS))
        self.files: dict[int, list[Path]] = {}

    def add(self, links: pl.DataFrame, groups: Ints) -> None:
        """Keep a batch's links. `groups` gives the table's number for each group of the batch."""
        group, slot = np.divmod(links["cell"].to_numpy(), self.slots)
        links = links.with_columns(
            cell=groups[group] * self.slots + slot, shard=pl.col("cluster") % self.shards
        )
        for (shard,), part in links.partition_by("shard", as_dict=True, include_key=False).items():
            files = self.files.setdefault(shard, [])
            files.append(self.folder / f"{shard}-{len(files)}.arrow")
            part.write_ipc(files[-1])

    def clusters(self, groups: int) -> list[list[Clusters]]:
        """Give the sums for each measure: in each group, and then in the groups taken as one."""
        found = [self._read(files, groups) for _, files in sorted(self.files.items())]
        return [
            [reduce(Clusters.merge, shards) for shards in zip(*level, strict=True)]
            for level in zip(*found, strict=True)
        ]

    def _read(self, files: list[Path], groups: int) -> list[list[Clusters]]:
        links = pl.scan_ipc(files).group_by("cluster", "cell").sum().collect()
        in_groups = self._sums(links, groups)
        if groups == 1:
            return [in_groups, in_groups]
        links = links.group_by("cluster", pl.col("cell") % self.slots).agg(pl.col(r"^\d.*$").sum())
        return [in_groups, self._sums(links, 1)]

    def _sums(self, links: pl.DataFrame, groups: int) -> list[Clusters]:
        adder = Adder(links["cell"].to_numpy(), groups * self.slots)
        columns = (links.select(f"^{measure} .*$") for measure in range(self.measures))
        return [Clusters.of(each.to_numpy().T, adder) for each in columns]
