"""How honest and how sharp a score is: ECE, Brier score, log loss and AUC, with intervals.

All of them read one `Ranking`, so a table is sorted once however many figures or groups it has.
Intervals are approximate, and assume a random sample.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from truing.stats.arrays import Bools, Floats, Ints, edges_reached
from truing.stats.calibration import rising_fit
from truing.stats.clusters import Cells
from truing.stats.means import Estimate, bounded_limits

BINS = 15
FLOOR = 1e-15
"""The least probability that log loss counts, whatever the scores' type."""


def bin_of(score: Floats) -> Ints:
    """Place scores in equal-width bins that are closed on the right. The first also holds 0."""
    return edges_reached(np.nextafter(np.arange(1, BINS) / BINS, 1).tolist(), score)


def surprise(probability: Any) -> Floats:
    """Give the log loss of having given `probability` to what happened."""
    return np.asarray(0.0 - np.log(np.maximum(probability, FLOOR, dtype=np.float64)))


@dataclass(frozen=True)
class Corp:
    """Brier score = miscalibration - discrimination + uncertainty (Dimitriadis et al., 2021)."""

    miscalibration: float
    discrimination: float
    uncertainty: float


@dataclass(frozen=True, eq=False)
class Ranking:
    """Labelled rows in rising order of group, score and outcome, with equal rows merged.

    Rows that may be related are not merged, and their variances are taken cluster by cluster.

    Each method gives a list with an element for each group, which is None where undefined.
    """

    score: Floats
    hit: Bools
    weight: Floats
    square: Floats
    """The sum of the merged rows' squared weights."""
    sizes: Ints
    """How many elements each group has."""
    max_weight: float
    tail: float
    cells: Cells | None = None

    @classmethod
    def of(
        cls,
        score: Floats,
        hit: Bools,
        weights: Floats | None = None,
        *,
        group: Ints | None = None,
        groups: int = 1,
        cluster: Ints | None = None,
        max_weight: float = 1.0,
        confidence_level: float = 0.95,
    ) -> Ranking:
        """Rank scores from 0 to 1, given weights above zero and groups numbered from 0."""
        # The bits of a float that is not negative sort as it does, which leaves the sign's bit
        # free to carry the outcome through a plain sort.
        key = score.view(np.uint64) << np.uint64(1)
        key |= hit
        cells = None
        if weights is None and group is None and cluster is None:
            key.sort()
        else:
            order = np.argsort(key)
            if group is not None:
                narrow = group.astype(np.min_scalar_type(groups))  # sorted by radix if it is small
                order = order[np.argsort(narrow[order], kind="stable")]
                group = narrow[order]
            key, weights = key[order], None if weights is None else weights[order]
            cells = None if cluster is None else Cells.of(cluster[order], group, groups)
        if cells is None:
            first = np.flatnonzero(
                _changes(key) if group is None else _changes(key) | _changes(group)
            )
        else:
            first = np.arange(len(key))
        if weights is None:
            weight = square = np.diff(first, append=len(key)).astype(np.float64)
        else:
            weight, square = np.add.reduceat(weights, first), np.add.reduceat(weights**2, first)
        sizes = np.array([len(first)]) if group is None else np.bincount(group[first], None, groups)
        key = key[first]
        hit = (key & np.uint64(1)).astype(bool)
        key >>= np.uint64(1)
        tail = (1 - confidence_level) / 2
        return cls(key.view(np.float64), hit, weight, square, sizes, max_weight, tail, cells)

    def brier(self) -> list[Estimate | None]:
        """Give the mean squared distance between score and outcome."""
        return self._mean(np.square(self.score - self.hit), self._boldest**2)

    def log_loss(self) -> list[Estimate | None]:
        """Give the mean negative natural log of the probability given to the outcome."""
        loss = surprise(np.where(self.hit, self.score, 1 - self.score))
        return self._mean(loss, np.fmax(surprise(1 - self._boldest), self._each(np.maximum, loss)))

    def ece(self) -> list[Estimate | None]:
        """Give the expected calibration error: the mean gap between score and outcome by bin.

        Noise only widens gaps on average, so the lower limit also takes off `ece_noise`.
        """
        gaps, variances = self._bins
        ece, reach = np.abs(gaps).sum(axis=1), -ndtri(self.tail)
        variance = variances.sum(axis=1)
        if self.cells is not None:  # one cluster may push several bins the same way
            pull = (self.hit - self.score) * np.sign(gaps).ravel()[self._bin_of_each]
            variance = np.maximum(variance, self._squares(pull) / self._total**2)
        margin = reach * np.sqrt(variance + self._step**2)
        lower = np.maximum(ece - margin - self.ece_noise(), 0)
        return _estimates(ece, lower, np.minimum(ece + margin + self._step, 1))

    def ece_noise(self) -> Floats:
        """Give the most that sampling noise adds to each group's ECE on average."""
        return np.asarray(np.sqrt(2 / np.pi * self._bins[1]).sum(axis=1))

    def auc(self) -> list[Estimate | None]:
        """Give the chance that a hit outscores a miss, with ties as half; DeLong's variance."""
        tie = np.cumsum(_changes(self.score) | self._opens, dtype=np.uint32) - np.uint32(1)
        sides = [self.weight * self.hit, self.weight * ~self.hit]
        totals = [np.where((t := self._each(np.add, side)) > 0, t, np.nan) for side in sides]
        # A hit's place is the share of misses under it, and a miss's the share of hits over it.
        place = self._share_below(sides.pop(), totals[1], tie)
        np.subtract(1, self._share_below(sides[0], totals[0], tie), out=place, where=~self.hit)
        auc = np.clip(self._each(np.add, sides.pop() * place) / totals[0], 0, 1)
        place -= self._spread(auc)
        place /= np.where(self.hit, self._spread(totals[0]), self._spread(totals[1]))
        variance, step = self._squares(place), self._heaviest / np.minimum(*totals)
        return _estimates(auc, *bounded_limits(auc, variance, step, self.tail))

    def corp(self) -> Corp | None:
        """Split the Brier score of a ranking of one group, by isotonic regression."""
        if not len(self.score):
            return None
        fitted, mass = _isotonic_blocks(self.weight * self.hit, self.weight, _changes(self.score))
        total = mass.sum()
        brier = (np.square(self.score - self.hit) * self.weight).sum() / total
        best = (mass * fitted * (1 - fitted)).sum() / total
        base = (mass * fitted).sum() / total
        uncertainty = float(base * (1 - base))
        return Corp(max(float(brier - best), 0), max(uncertainty - float(best), 0), uncertainty)

    @cached_property
    def _starts(self) -> Ints:
        return (np.cumsum(self.sizes) - self.sizes)[self.sizes > 0]

    @property
    def _opens(self) -> Bools:
        opens = np.zeros(len(self.score), dtype=bool)
        opens[self._starts] = True
        return opens

    @cached_property
    def _total(self) -> Floats:
        return self._each(np.add, self.weight)

    @cached_property
    def _heaviest(self) -> Any:
        """The most that one row, or one cluster, could weigh in each group."""
        return self.max_weight * (1 if self.cells is None else self.cells.most(self.cells.sums()))

    @property
    def _step(self) -> Floats:
        return np.asarray(self._heaviest / self._total)

    @property
    def _bin_of_each(self) -> Ints:
        return np.asarray(bin_of(self.score) + self._spread(BINS * np.arange(len(self.sizes))))

    @cached_property
    def _boldest(self) -> Floats:
        """How far from the outcome each group's scores could have been."""
        lowest, highest = self._each(np.minimum, self.score), self._each(np.maximum, self.score)
        return np.maximum(1 - lowest, highest)

    @cached_property
    def _bins(self) -> tuple[Floats, Floats]:
        """Each group's and bin's part of the gap between outcome and score, and its variance."""
        cell = self._bin_of_each
        first, gap = np.flatnonzero(_changes(cell)), self.hit - self.score
        sums = np.zeros((2, len(self.sizes) * BINS))
        sums[0, cell[first]] = np.add.reduceat(gap * self.weight, first)
        if self.cells is None:
            sums[1, cell[first]] = np.add.reduceat(np.square(gap, out=gap) * self.square, first)
        else:
            sums[1] = Cells.of(self.cells.of_row, cell, sums.shape[1]).squares(gap * self.weight)
        total = self._total[:, None]
        return sums[0].reshape(-1, BINS) / total, sums[1].reshape(-1, BINS) / total**2

    def _each(self, how: np.ufunc, values: Floats) -> Floats:
        """Reduce each group's values; NaN for an empty group."""
        reduced = np.full(len(self.sizes), np.nan)
        reduced[self.sizes > 0] = how.reduceat(values, self._starts)
        return reduced

    def _squares(self, pull: Floats) -> Floats:
        """Sum each group's squared weighted pulls, by row or by cluster. `pull` is overwritten."""
        if self.cells is None:
            return self._each(np.add, np.square(pull, out=pull) * self.square)
        return self.cells.squares(pull * self.weight)

    def _spread(self, by_group: Any) -> Any:
        return by_group if len(by_group) == 1 else np.repeat(by_group, self.sizes)

    def _share_below(self, side: Floats, total: Floats, tie: Ints) -> Floats:
        """Give the share of `side` in each element's group that scores lower, with ties as half."""
        tied = np.bincount(tie, side).astype(np.float64, copy=False)
        below = np.cumsum(tied)
        below -= np.divide(tied, 2, out=tied)
        share = below[tie]
        share -= self._spread(np.nancumsum(total) - total)
        share /= self._spread(total)
        return share

    def _mean(self, loss: Floats, most: Floats) -> list[Estimate | None]:
        mean = self._each(np.add, loss * self.weight) / self._total
        loss -= self._spread(mean)
        variance = self._squares(loss) / self._total**2
        lower, upper = bounded_limits(mean / most, variance / most**2, self._step, self.tail)
        return _estimates(mean, np.minimum(lower * most, mean), np.maximum(upper * most, mean))


def _changes(values: Any) -> Bools:
    changed = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


def _isotonic_blocks(hits: Floats, mass: Floats, opens: Bools) -> tuple[Floats, Floats]:
    """Give the rate and weight of each block of an isotonic fit. `opens` marks where ties begin."""
    # Neighbours whose rates do not rise always end in one block. Merging them all at once settles
    # ordinary data in a few rounds, in less time than SciPy's optimisers take to import.
    for _ in range(40):
        first = np.flatnonzero(opens)
        hits, mass = np.add.reduceat(hits, first), np.add.reduceat(mass, first)
        rates = hits / mass
        opens = np.append(True, rates[1:] > rates[:-1])
        if opens.all():
            return rates, mass
    return rising_fit(rates, mass), mass


def _estimates(*columns: Floats) -> list[Estimate | None]:
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [Estimate(*row) if row[0] == row[0] else None for row in rows]
