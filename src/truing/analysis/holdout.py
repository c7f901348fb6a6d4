"""Keeping some rows back, to report on labels that no choice has seen."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from truing.inputs.scored import Scored
from truing.policy.scores import Coded
from truing.policy.signals import as_category, each_value, numbers_in
from truing.stats.arrays import Bools, Floats, Ints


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
            exact = exact[_one_row_of_each(scored.cluster, seed)]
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
    return Holdout(random_rows(marked, share, seed, scored.cluster))


def _one_row_of_each(cluster: Ints, seed: int) -> Ints:
    """Give, for each row, the position of the row that stands for its cluster."""
    order = np.random.default_rng(seed).permutation(len(cluster))
    chosen = np.zeros(cluster.max(initial=0) + 1, dtype=np.intp)
    chosen[cluster[order]] = order
    return chosen[cluster]


def in_fixed_order(scored: Scored, seed: int) -> Scored:
    """Shuffle the rows into an order that does not depend on the one in which they came."""
    cluster = scored.cluster
    if cluster is not None:  # The number of a row that is alone may depend on where it stood.
        cluster = np.where(np.bincount(cluster)[cluster] > 1, cluster, -1)
    coded = scored.expected, scored.predicted, *scored.cohorts.values()
    others = scored.score, scored.unresolved, scored.weights, scored.amount, scored.time, cluster
    keys = [*(each.codes for each in coded), *(each for each in others if each is not None)]
    hashes = _hashes(keys)
    # Signals only break ties, so that naming others does not deal the rows out afresh.
    signals = [_as_numbers(scored.signals[name]) for name in sorted(scored.signals)]
    order = np.lexsort((_hashes(signals), hashes)) if signals else np.argsort(hashes)
    shuffled = scored.take(np.random.default_rng([seed, 1]).permutation(order))
    if shuffled.cluster is None:
        return shuffled
    last = np.zeros(shuffled.cluster.max() + 1, dtype=np.intp)
    last[shuffled.cluster] = np.arange(len(shuffled))
    return replace(shuffled, cluster=last[shuffled.cluster])


def _hashes(columns: Sequence[np.ndarray]) -> Ints:
    return pl.DataFrame({str(at): each for at, each in enumerate(columns)}).hash_rows().to_numpy()


def _as_numbers(signal: Floats | Coded) -> Floats:
    """Give a number for each row's value that does not depend on how the table spells it."""
    if not isinstance(signal, Coded):
        return signal
    numbers = numbers_in(signal)
    codes = each_value(signal, lambda text: zlib.crc32(as_category(text).encode()))
    return np.where(np.isnan(numbers), codes, numbers)


def random_rows(
    marked: Bools, share: float = 0.3, seed: int = 0, cluster: Ints | None = None
) -> Bools:
    """Pick `share` of the rows at random, and so of those `marked`; or else of their clusters."""
    if cluster is not None:
        has_marks = np.bincount(cluster[marked], minlength=cluster.max(initial=0) + 1) > 0
        return random_rows(has_marks, share, seed)[cluster]
    rng = np.random.default_rng(seed)
    held = rng.random(len(marked), dtype=np.float32) < share
    if (labels := int(marked.sum())) < 10_000:  # a small file gets its share exactly
        held[marked] = rng.permutation(labels) < round(labels * share)
    return held
