"""Judging whole documents: of those with anything automated, how many have a wrong value.

A document is counted from the threshold that its best score reaches, and is wrong from the one that
its best wrong score reaches. So it can turn from right to wrong as the threshold falls.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from truing.stats.agreement.codes import renumber
from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.clusters import Cells
from truing.stats.intervals import Tally
from truing.stats.pool import first_reached


@dataclass(frozen=True, eq=False)
class Documents:
    """The documents of some scored rows, numbered from 0."""

    of_row: Ints
    top: Floats
    """Each document's highest score."""
    worst: Floats
    """Its highest score on a wrong row, or minus infinity."""

    @classmethod
    def of(cls, document: Ints, score: Floats, wrong: Bools) -> Documents:
        """Gather rows, none of which has a score of NaN."""
        of_row, used = renumber(document)
        top, worst = np.full((2, len(used)), -np.inf)
        np.maximum.at(top, of_row, score)
        np.maximum.at(worst, of_row[wrong], score[wrong])
        return cls(of_row, top, worst)

    def shared(self, values: np.ndarray) -> np.ndarray:
        """Give each document the value that its rows share."""
        found = np.empty(len(self.top), values.dtype)
        found[self.of_row] = values
        return found

    def tally_above(self, cuts: Floats, weights: Floats | None, cluster: Ints | None) -> Tally:
        """Tally the documents at each of the falling `cuts`. The wrong ones are the hits."""
        size, count = len(cuts) + 1, len(self.top)
        weight = np.ones(count) if weights is None else weights
        # Each document has two events: it comes in, and it turns wrong.
        band = first_reached(cuts, np.concatenate([self.top, self.worst]))
        comes, turns = np.repeat([[1.0, 0.0], [0.0, 1.0]], count, axis=1)
        both = np.tile(weight, 2)
        total, hits, mass, hit_mass = (
            np.bincount(band, each, size).cumsum()
            for each in (comes, turns, comes * both, turns * both)
        )
        cells = Cells.of(np.tile(np.arange(count) if cluster is None else cluster, 2), band, size)
        old_hits, new_hits = cells.running_sums(turns * both)
        old_misses, new_misses = cells.running_sums((comes - turns) * both)
        any_right = total > hits  # Where none is, a sum of weights would be rounding alone.
        tally = Tally(
            hits,
            hit_mass,
            cells.in_groups(new_hits**2 - old_hits**2).cumsum(),
            total - hits,
            (mass - hit_mass) * any_right,
            cells.in_groups(new_misses**2 - old_misses**2).cumsum() * any_right,
        )
        if cluster is not None:
            tally = tally._replace(
                cross=cells.in_groups(new_hits * new_misses - old_hits * old_misses).cumsum(),
                largest=np.maximum.accumulate(cells.most(cells.running_sums(comes)[1])),
            )
        return tally.at(slice(-1))
