"""Keeping some rows back, to report on labels that no choice has seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from truing.analysis.row_order import cluster_key, key_of, row_keys, sorted_by
from truing.inputs.scored import Scored
from truing.stats.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Holdout:
    """Which rows are held back. `since` is their first time, or None if they are random."""

    held: Bools
    since: str | None = None


def split_rows(scored: Scored, share: float = 0.3, *, seed: int = 0) -> Holdout:
    """Hold back about `share` of the labels: the latest if rows have times, or else at random.

    A day stays whole where there are enough of them. Files are often sorted by label, so their
    order is never used. A cluster stays whole too, on the side of one of its rows taken at random.
    """
    marked = scored.labelled if scored.labelled.any() else np.ones(len(scored), dtype=bool)
    if scored.time is not None:
        exact = scored.time
        if scored.cluster is not None:
            exact = exact[_one_row_of_each(scored, scored.cluster, seed)]
        for time in (exact.astype("M8[D]"), exact):
            times = np.sort(time[marked & ~np.isnat(time)].view(np.int64))
            if not len(times):
                break
            # A tie at the cut goes to whichever side leaves the share nearer to what was asked.
            cut = times[min(int(len(times) * (1 - share)), len(times) - 1)]
            ends = [np.searchsorted(times, cut, side) for side in ("left", "right")]
            first = min(ends, key=lambda end: abs(1 - end / len(times) - share))
            if share / 2 <= (len(times) - first) / marked.sum() <= (1 + share) / 2:
                since = times[first].astype(time.dtype)
                return Holdout(time >= since, np.datetime_as_string(since, unit="auto").item())
    return Holdout(random_rows(marked, row_keys(scored), share, seed, scored.cluster))


def _one_row_of_each(scored: Scored, cluster: Ints, seed: int) -> Ints:
    """Give, for each row, the position of the row that stands for its cluster."""
    key = row_keys(scored)[0]
    lot = key_of(key, cluster_key(key, cluster)[cluster] + np.uint64(seed % 2**64))
    highest = np.zeros(cluster.max(initial=0) + 1, np.uint64)
    np.maximum.at(highest, cluster, lot)
    chosen, rows = np.zeros(len(highest), np.intp), np.flatnonzero(lot == highest[cluster])
    chosen[cluster[rows]] = rows
    return chosen[cluster]


def random_rows(
    marked: Bools,
    keys: Sequence[Ints],
    share: float = 0.3,
    seed: int = 0,
    cluster: Ints | None = None,
) -> Bools:
    """Pick `share` of the rows at random, and so of those `marked`; or else of their clusters.

    The lots are dealt out in the order of the `keys`, which must tell apart any rows that differ
    in a way that matters.
    """
    if cluster is not None:
        sizes = np.bincount(cluster, minlength=1)
        has_marks = np.bincount(cluster[marked], minlength=len(sizes)) > 0
        used, picked = np.flatnonzero(sizes), np.zeros(len(sizes), dtype=bool)
        of_clusters = [cluster_key(key_of(*keys[: at + 1]), cluster) for at in range(len(keys))]
        picked[used] = random_rows(has_marks[used], [key[used] for key in of_clusters], share, seed)
        return picked[cluster]
    rng, order = np.random.default_rng(seed), sorted_by(keys)
    held = np.zeros(len(marked), dtype=bool)
    held[order[rng.random(len(marked), dtype=np.float32) < share]] = True
    if (labels := int(marked.sum())) < 10_000:  # a small file gets its share exactly
        held[order[marked[order]]] = rng.permutation(labels) < round(labels * share)
    return held
