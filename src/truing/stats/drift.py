"""Telling, without labels, whether scores have moved away from a reference."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, gammaln, xlogy

from truing.errors import InputError
from truing.rates import RateLike, parse_rate
from truing.result import Result
from truing.stats.arrays import Floats, Ints, as_floats, as_probabilities, edges_reached, refuse
from truing.stats.counting.design import log_odds_bins
from truing.stats.intervals import Rate, Tally

LEVEL = 0.05 / 365
"""Each test's significance level: one false alarm in twenty years of daily checks."""
MIN_PSI = 0.1
"""The least PSI, beyond what sampling noise adds, that is worth an alarm."""
MIN_CHANGE = 0.25
"""The least relative change in the flagged share that is worth an alarm."""
MIN_SCORES = 300
"""Fewer scores than this miss most shifts, so short periods are pooled up to it."""

_CELLS_PER_UNIT, _REACH = 1024, 37


@dataclass(frozen=True, kw_only=True)
class FlaggedShare(Result):
    """The share of items on one side of a threshold, before and now, with Fisher's test."""

    reference: Rate
    current: Rate
    p_value: float
    alarm: bool


@dataclass(frozen=True, kw_only=True)
class Drift(Result):
    """How far current scores lie from the reference. Silence does not show that errors are rare."""

    presenter = "truing.reports.drift:present_one"

    alarm: bool
    """True if the scores or the flagged share moved by more than chance, and enough to matter."""
    psi: float | None
    """The population stability index, adding 0.5 to each count. None if a side has no rows."""
    noise: float | None
    """The PSI that two samples of these sizes show on average when nothing has moved."""
    p_value: float | None
    scores_moved: bool
    flagged: FlaggedShare | None
    rows: int
    reference_rows: int
    counts: tuple[int, ...]
    reference_counts: tuple[int, ...]
    edges: tuple[float, ...] = ()
    """Where each bin but the first starts. One more bin, the last, holds refusals."""


class Histogram(NamedTuple):
    """Reference scores in cells so fine that deciles can be read from them. Batches merge."""

    counts: Ints
    least: Floats
    most: Floats

    @classmethod
    def of(cls, scores: Floats) -> Histogram:
        """Summarise scores, leaving out refusals."""
        scores = scores[~np.isnan(scores)]
        cell, cells = log_odds_bins(scores, _CELLS_PER_UNIT, _REACH)
        least, most = np.ones(cells), np.zeros(cells)
        np.minimum.at(least, cell, scores)
        np.maximum.at(most, cell, scores)
        return cls(np.bincount(cell, minlength=cells), least, most)

    def merge(self, other: Histogram) -> Histogram:
        """Join two batches."""
        return Histogram(
            self.counts + other.counts,
            np.minimum(self.least, other.least),
            np.maximum(self.most, other.most),
        )

    def edges(self) -> Floats:
        """Give the scores at which the decile bins start, the open first bin aside."""
        cells, crowded = _deciles(self.counts)
        return np.union1d(self.least[cells], np.nextafter(self.most[crowded], 2))


def _deciles(counts: Ints) -> tuple[Ints, Ints]:
    """Find the cells in which the deciles fall, and those among them that need their own bin.

    If a much-repeated score shared a bin with its neighbours, a move between them would go unseen.
    """
    running, total = np.cumsum(counts), counts.sum()
    cells = np.unique(np.searchsorted(running, total * np.arange(1, 10) // 10, side="right"))
    cells = cells[cells < len(counts)]
    return cells, cells[counts[cells] >= max(2, total / 20)]


def bin_numbers(scores: Floats, edges: Floats) -> Ints:
    """Give each score's bin, out of ``len(edges) + 2``: the last is for refusals."""
    bins = edges_reached(edges, scores)
    bins[np.isnan(scores)] = len(edges) + 1
    return bins


def drift(reference: ArrayLike, current: ArrayLike, *, threshold: RateLike | None = 0.5) -> Drift:
    """Compare current scores with reference scores, by a rule that respects the sample sizes.

    The scores have moved when a chi-square test on the reference's deciles is significant at
    0.05 / 365 and the PSI exceeds its sampling noise by 0.1. PSI hardly notices a rare class
    doubling, so the share at or above `threshold` is tested too. NaN is a refusal, and refusals
    have their own bin. Assumes independent items.

    Parameters
    ----------
    reference, current
        Scores from 0 to 1: those of a time when all was well, and those to check.
    threshold
        The score from which an item counts as flagged. With None, that share is not tested.

    Returns
    -------
    Drift
        Whether to raise an `alarm`, and the figures behind that.

    Raises
    ------
    InputError
        If a score or the threshold is out of range.

    Examples
    --------
    >>> scores = np.linspace(0.5, 0.9, 2000)
    >>> drift(scores, scores[::3]).alarm, drift(scores, scores[1000:]).alarm
    (False, True)
    """
    sides = [as_probabilities(reference, "reference"), as_probabilities(current, "current")]
    edges = Histogram.of(sides[0]).edges()
    before, now = (np.bincount(bin_numbers(s, edges), minlength=len(edges) + 2) for s in sides)
    flagged = None
    if threshold is not None:
        cut = parse_rate(threshold, "threshold", closed=True)
        flagged = (int((sides[0] >= cut).sum()), int((sides[1] >= cut).sum()))
    return drift_in_bins(before, now, flagged=flagged, edges=edges)


def drift_in_histograms(
    reference: ArrayLike, current: ArrayLike, *, flagged: tuple[int, int] | None = None
) -> Drift:
    """Do what `drift` does from two histograms, when the scores themselves were not kept.

    The cells should be fine, since they are joined into tenths of the reference.

    Parameters
    ----------
    reference, current
        The number of scores in each cell. Both have the same cells, in order of score.
    flagged
        How many items were flagged in the reference and now, to test that share too.

    Returns
    -------
    Drift
        Whether to raise an `alarm`, and the figures behind that.

    Raises
    ------
    InputError
        If the histograms differ in length, or hold something other than counts.

    Examples
    --------
    >>> drift_in_histograms([100] * 20, [0] * 10 + [200] * 10).alarm
    True
    """
    before, now = _as_counts(reference, current)
    cells, crowded = _deciles(before)
    starts = np.unique(np.concatenate([[0], cells, crowded + 1]))
    starts = starts[starts < len(before)]
    before, now = np.add.reduceat(before, starts), np.add.reduceat(now, starts)
    return drift_in_bins(before, now, flagged=flagged)


def drift_in_bins(
    reference: ArrayLike,
    current: ArrayLike,
    *,
    flagged: tuple[int, int] | None = None,
    edges: ArrayLike = (),
) -> Drift:
    """Compare counts bin for bin. `flagged` is how many of each side's items were flagged.

    >>> round(drift_in_bins([50, 50], [100, 0]).psi, 6)
    2.625398
    """
    before, now = _as_counts(reference, current)
    sizes = int(before.sum()), int(now.sum())
    psi = noise = p_value = share = None
    moved = False
    if all(sizes):
        table = np.array([before, now], dtype=float)[:, before + now > 0]
        shares = (table + 0.5) / (table + 0.5).sum(axis=1, keepdims=True)
        psi = float((shares[1] - shares[0]) @ np.log(shares[1] / shares[0]))
        noise = (table.shape[1] - 1) * (1 / sizes[0] + 1 / sizes[1])
        p_value = _chi_square(table)
        moved = p_value < LEVEL and psi - noise > MIN_PSI
        share = None if flagged is None else _flagged_share(flagged, sizes)
    return Drift(
        alarm=moved or bool(share and share.alarm),
        psi=psi,
        noise=noise,
        p_value=p_value,
        scores_moved=moved,
        flagged=share,
        rows=sizes[1],
        reference_rows=sizes[0],
        counts=tuple(now.tolist()),
        reference_counts=tuple(before.tolist()),
        edges=tuple(np.asarray(edges).tolist()),
    )


def _as_counts(reference: ArrayLike, current: ArrayLike) -> tuple[Ints, Ints]:
    before = as_floats(reference, "reference")
    now = as_floats(current, "current", like=before)
    for counts, name in ((before, "reference"), (now, "current")):
        whole = (counts >= 0) & (counts == np.rint(counts)) & np.isfinite(counts)
        refuse(~whole, counts, name, "a whole number of items")
    return before.astype(np.int64), now.astype(np.int64)


def _chi_square(table: Floats) -> float:
    if table.shape[1] == 1:
        return 1.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    pearson = ((table - expected) ** 2 / expected).sum()
    # Pearson's statistic explodes when one item lands in a nearly empty bin; the likelihood
    # ratio does not, and the two agree elsewhere.
    likelihood_ratio = 2 * xlogy(table, table / expected).sum()
    return float(chdtrc(table.shape[1] - 1, max(0, min(pearson, likelihood_ratio))))


def _flagged_share(flagged: tuple[int, int], sizes: tuple[int, int]) -> FlaggedShare:
    if not all(0 <= count <= size for count, size in zip(flagged, sizes, strict=True)):
        raise InputError(f"flagged is {flagged}, but the two sides have {sizes} items.")
    before, now = flagged[0] / sizes[0], flagged[1] / sizes[1]
    p_value = fisher_p_value(flagged, sizes)
    # Measured on the rarer side, so that 92% approved falling to 84% is a doubling of denials.
    matters = abs(now - before) >= MIN_CHANGE * min(before, 1 - before)
    reference, current = Tally.of_counts(np.array(flagged), np.array(sizes)).rates()
    return FlaggedShare(
        reference=reference, current=current, p_value=p_value, alarm=matters and p_value < LEVEL
    )


def fisher_p_value(hits: tuple[int, int], sizes: tuple[int, int], *, fewer: bool = False) -> float:
    """Test that two samples share one rate, by Fisher's exact test.

    It is two-sided, unless the only question is whether the first has `fewer` hits than its share.

    >>> round(fisher_p_value((1, 26), (500, 1500), fewer=True), 3)
    0.004
    """
    both, (first, second) = sum(hits), sizes
    centre = both * first / (first + second)
    reach = 12 * min(centre, both - centre) ** 0.5 + 40  # what lies beyond is under 1e-30
    low = max(0, both - second, int(centre - reach))
    high = min(both, first, int(centre + reach))
    if not low <= hits[0] <= high:
        return float(fewer and hits[0] > high)
    k = np.arange(low, high + 1)
    logs = -gammaln(np.array([k, first - k, both - k, second - both + k]) + 1).sum(axis=0)
    chances = np.exp(logs - logs.max())
    as_extreme = k <= hits[0] if fewer else chances <= chances[hits[0] - low] * (1 + 1e-6)
    return float(chances[as_extreme].sum() / chances.sum())
