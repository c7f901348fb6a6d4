"""Differences between two models on the same items.

Pairing removes what the items have in common, so far fewer labels show a difference than two
separate intervals would need. Limits are approximate, and assume a random sample.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.clusters import Cells
from truing.stats.means import Estimate, bounded_mean
from truing.stats.metrics import BINS, bin_of


@dataclass(frozen=True)
class Change:
    """A figure under each model, and the second less the first."""

    baseline: float
    candidate: float
    difference: Estimate


@dataclass(frozen=True, eq=False)
class Paired:
    """The weights of some paired rows, and the chance `tail` with which each limit may fail."""

    weights: Floats | None
    max_weight: float
    tail: float
    cluster: Ints | None = None

    def means(self, first: Floats | Bools, second: Floats | Bools, most: float = 1.0) -> Change:
        """Compare the means of two values that differ by at most `most` on any item.

        >>> right = np.arange(1000) >= 100, np.arange(1000) >= 112
        >>> Paired(None, 1.0, 0.025).means(*right).difference.upper < 0
        True
        """
        gap = np.subtract(second, first, dtype=np.float64)
        found = bounded_mean(
            gap,
            self.weights,
            span=(-most, most),
            max_weight=self.max_weight,
            tail=self.tail,
            cluster=self.cluster,
        )
        return Change(self._mean(first), self._mean(second), found)

    def rates(self, hits: tuple[Bools, Bools], within: tuple[Floats, Floats]) -> Change | None:
        """Compare two rates, each among rows that count from 0 to 1. None if either has none."""
        shares = [self._mean(rows) for rows in within]
        if not min(shares):
            return None
        terms = []
        for hit, rows, share in zip(hits, within, shares, strict=True):
            rate = self._mean(hit * rows) / share
            terms.append(rate + rows * (hit - rate) / share)  # each row's pull on the ratio
        return self.means(terms[0], terms[1], 1 / min(shares))

    def ece(self, scores: tuple[Floats, Floats], hits: tuple[Bools, Bools]) -> Change:
        """Compare expected calibration errors.

        Given the side to which each bin errs, an ECE is a mean. Reading those sides from the
        sample inflates it, so each limit also allows for the inflation that could have tipped it.
        """
        (first, first_noise), (second, second_noise) = map(self._gaps, scores, hits)
        found = self.means(first, second, 2.0)
        gap = found.difference
        wider = Estimate(gap.estimate, gap.lower - second_noise, gap.upper + first_noise)
        return replace(found, difference=wider)

    def _gaps(self, score: Floats, hit: Bools) -> tuple[Floats, float]:
        """Give each row's part in the ECE, and the most that noise adds to it on average."""
        place, gap = bin_of(score), hit - score
        pull = gap / len(gap) if self.weights is None else gap * self.weights / self.weights.sum()
        sums = np.bincount(place, pull, BINS)
        variances: Any = np.bincount(place, pull**2, BINS)
        if self.cluster is not None:
            variances = Cells.of(self.cluster, place, BINS).squares(pull)
        return gap * np.sign(sums)[place], float(np.sqrt(2 / np.pi * variances).sum())

    def _mean(self, values: Floats | Bools) -> float:
        return float(np.average(values, weights=self.weights))
