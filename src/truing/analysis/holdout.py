"""Keeping some rows back, to report on labels that no choice has seen."""

from dataclasses import dataclass

import numpy as np

from truing.inputs.scored import Scored
from truing.stats.arrays import Bools


@dataclass(frozen=True, eq=False)
class Holdout:
    """Which rows are held back. `since` is their first time, or None if they are random."""

    held: Bools
    since: str | None = None


def split_rows(scored: Scored, share: float = 0.3, *, seed: int = 0) -> Holdout:
    """Hold back about `share` of the labels: the latest if rows have times, or else at random.

    A day stays whole where there are enough of them. Files are often sorted by label, so their
    order is never used.
    """
    marked = scored.labelled if scored.labelled.any() else np.ones(len(scored), dtype=bool)
    if scored.time is not None:
        for time in (scored.time.astype("M8[D]"), scored.time):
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
    return Holdout(random_rows(marked, share, seed))


def random_rows(marked: Bools, share: float = 0.3, seed: int = 0) -> Bools:
    """Pick `share` of the rows at random, and so of those `marked`."""
    rng = np.random.default_rng(seed)
    held = rng.random(len(marked), dtype=np.float32) < share
    if (labels := int(marked.sum())) < 10_000:  # a small file gets its share exactly
        held[marked] = rng.permutation(labels) < round(labels * share)
    return held
