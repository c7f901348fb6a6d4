"""How a count's labels were drawn, and what they say of the scores.

Counting takes two passes. The first, here, surveys the pool and settles a `Design`; the second
adds up sums under that design. Both work on batches and merge.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammainc, gammaincc

from truing.errors import InputError
from truing.stats.arrays import Floats, Ints
from truing.stats.calibration import fit_beta, fit_platt
from truing.stats.maps import Calibration, Identity

IMPLAUSIBLE = 1e-9
"""The level of each test that refuses labels. Hundreds are made, and a fair draw must pass."""

_BATCH = 1 << 15
_PER_UNIT, _REACH = 8, 16
_BINS = 2 * _PER_UNIT * _REACH + 1
_MIDDLES = np.array([0, *expit((np.arange(1, _BINS - 1) + 0.5) / _PER_UNIT - _REACH), 1])
_LABELS = np.array([0, 1, np.nan])
"""No, yes and unsettled, in the order in which a survey lists them."""


def log_odds_bins(scores: Floats, per_unit: int, reach: int) -> tuple[Ints, int]:
    """Give each score's bin, of even width in log-odds out to ±`reach`, and the number of bins.

    A refusal gets the number after the last bin.
    """
    last = 2 * per_unit * reach
    with np.errstate(divide="ignore"):
        place = np.log(scores / (1 - scores))
    place += reach
    place *= per_unit
    np.clip(place, 0, last, out=place)
    return np.fmin(place, last + 1, out=place).astype(np.intp), last + 1


@dataclass(frozen=True, kw_only=True, eq=False)
class ItemBatch:
    """A batch of the items to count."""

    probability: Floats
    """That the item is one of those counted. NaN for a refusal."""
    drawn: Ints
    """The positions of the items drawn for labelling, in order."""
    labels: Floats
    """For each drawn item: 1, 0, or NaN if it has no settled label."""
    weights: Floats | None = None
    """1 / inclusion probability, or relative. NaN where unknown, on items that were not drawn."""

    def __len__(self) -> int:
        return len(self.probability)

    def with_forecast(self, probability: Floats, labels: Floats) -> ItemBatch:
        """Give the same items and draw, with other forecasts and labels."""
        return replace(self, probability=probability, labels=labels)

    def take(self, rows: Ints) -> ItemBatch:
        """Keep the items at some positions, which are in order."""
        kept = np.isin(self.drawn, rows, kind="table")
        return ItemBatch(
            probability=self.probability[rows],
            drawn=np.searchsorted(rows, self.drawn[kept]),
            labels=self.labels[kept],
            weights=None if self.weights is None else self.weights[rows],
        )

    def batches(self) -> list[tuple[slice, ItemBatch]]:
        """Split into runs of rows that are short enough to stay in the processor's cache."""
        batches = []
        for start in range(0, max(len(self), 1), _BATCH):
            rows = slice(start, start + _BATCH)
            drawn = slice(*np.searchsorted(self.drawn, [start, start + _BATCH]))
            batch = ItemBatch(
                probability=self.probability[rows],
                drawn=self.drawn[drawn] - start,
                labels=self.labels[drawn],
                weights=None if self.weights is None else self.weights[rows],
            )
            batches.append((rows, batch))
        return batches


class PoolSurvey(NamedTuple):
    """The pool and the drawn items, by score."""

    pool: Floats
    """Items in each bin of scores, and last the refusals."""
    drawn: Floats
    """Σ1, Σw and Σw² by label (no, yes, unsettled) and by bin."""
    weighted: float
    """How many items have a known weight."""
    chances: float
    """Their Σ1/w."""
    heaviest: float

    @classmethod
    def of(cls, items: ItemBatch) -> PoolSurvey:
        """Survey one batch."""
        bins, _ = log_odds_bins(items.probability, _PER_UNIT, _REACH)
        cell = np.fmin(items.labels, 2).astype(np.intp) * (_BINS + 1) + bins[items.drawn]
        if items.weights is None:
            weights, weighted, chances, heaviest = np.ones(len(cell)), len(items), len(items), 1
        else:
            known = items.weights[~np.isnan(items.weights)]
            weights, weighted = items.weights[items.drawn], len(known)
            chances, heaviest = (1 / known).sum(), known.max(initial=0)
        drawn = [np.bincount(cell, weights**power, 3 * (_BINS + 1)) for power in range(3)]
        return cls(
            np.bincount(bins, minlength=_BINS + 1).astype(np.float64),
            np.array(drawn, np.float64).reshape(3, 3, _BINS + 1),
            float(weighted),
            float(chances),
            float(heaviest),
        )

    def merge(self, other: PoolSurvey) -> PoolSurvey:
        """Join two batches."""
        return PoolSurvey(
            self.pool + other.pool,
            self.drawn + other.drawn,
            self.weighted + other.weighted,
            self.chances + other.chances,
            max(self.heaviest, other.heaviest),
        )


@dataclass(frozen=True, eq=False)
class Design:
    """What the whole pool's survey settles for every batch."""

    survey: PoolSurvey
    relative: bool
    """The weights give the items' chances only in proportion to one another."""

    @cached_property
    def scale(self) -> float:
        """What turns a weight into 1 / inclusion probability."""
        items, (drawn, weight, _) = self.survey.pool.sum(), self.survey.drawn.sum(axis=(1, 2))
        if not self.relative:
            return 1.0
        if self.survey.weighted == items:
            return float(self.survey.chances / drawn)
        return float(items / weight)

    @cached_property
    def heaviest(self) -> float:
        """The most that an item weighs. It stands in where an undrawn item's weight is unknown."""
        return max(1.0, self.scale * self.survey.heaviest)

    @cached_property
    def sample_only(self) -> bool:
        """Every item was drawn, but not with certainty: the rest of the pool is elsewhere."""
        everything = self.survey.drawn[0].sum() == self.survey.pool.sum()
        return bool(everything and not self.relative and self.heaviest > 1)

    @cached_property
    def calibration(self) -> Calibration:
        """The map from scores to rates that the labels support."""
        counts, weights = self.survey.drawn[:2, :2, :-1].reshape(2, -1)
        filled = weights.nonzero()[0]
        if not len(filled):
            return Identity()
        label, place = np.divmod(filled, _BINS)
        # Against the fit's prior, the bins weigh as much as their rows would, up to 50 in each.
        mass = weights[filled] * (np.minimum(counts, 50).sum() / weights.sum())
        fit = fit_beta if counts.sum() >= 200 else fit_platt
        return fit(_MIDDLES[place], label.astype(np.float64), mass)

    @cached_property
    def _guesses(self) -> Floats:
        no, yes = self.survey.drawn[0, :2, -1]
        return np.append(self.calibration.apply(_MIDDLES), (yes + 0.5) / (no + yes + 1))

    def guess(self, probability: Floats) -> Floats:
        """Forecast each item. A poor forecast widens the interval but does not bias the count."""
        return self._guesses[log_odds_bins(probability, _PER_UNIT, _REACH)[0]]

    def condensed(self) -> tuple[ItemBatch, Floats]:
        """Give one forecast item for each bin and label, and how many of the pool it stands for.

        Without weights or amounts of their own, nothing else tells items apart.
        """
        drawn = self.survey.drawn[0]
        times = np.append(drawn, self.survey.pool - drawn.sum(axis=0))
        filled = times.nonzero()[0]
        label, place = np.divmod(filled, _BINS + 1)
        labels = _LABELS[label[label < len(_LABELS)]]
        items = ItemBatch(
            probability=self._guesses[place], drawn=np.arange(len(labels)), labels=labels
        )
        return items, times[filled]

    def weigh(self, items: ItemBatch) -> Floats:
        """Give each item's 1 / inclusion probability."""
        if items.weights is None:
            return np.broadcast_to(self.heaviest, len(items))
        return np.maximum(np.fmin(items.weights * self.scale, self.heaviest), 1)

    def check_scores(self, clustering: float = 1.0) -> None:
        """Refuse labels that stand for far more or fewer high or low scores than the pool has."""
        by_bin = np.array([self.survey.pool, *self.survey.drawn[1:].sum(axis=1)])
        by_bin *= [[1], [self.scale], [self.scale**2]]
        below = by_bin[:, :-1].cumsum(axis=1)
        above = by_bin[:, -2::-1].cumsum(axis=1)[:, ::-1]

        def name(at: int) -> str:
            side, place = divmod(at, _BINS)
            cut = f"{expit((place + 1 - side % 2) / _PER_UNIT - _REACH):.3g}"
            return (f" that score under {cut}", f" that score {cut} or more", " refused")[side]

        self.check(by_bin.sum(axis=1, keepdims=True), lambda _: "", clustering)
        self.check(np.hstack([below, above, by_bin[:, -1:]]), name, clustering)

    def check(self, parts: Floats, name: Callable[[int], str], clustering: float = 1.0) -> None:
        """Refuse labels whose weights cannot add up to the size of each part of the pool.

        The rows of `parts` are the items, and Σw and Σw² over those drawn. Items drawn
        `clustering` at a time vary that many times as much as those drawn singly.
        """
        if self.sample_only:
            return
        (items, weight, square), most = parts, self.heaviest * clustering
        variance = np.maximum(square - weight, 0) * clustering + 1
        step, step_up = variance / np.maximum(weight, 1), (variance + most**2) / (weight + most)
        # Each tail is slow to work out, and can be small only on its own side of the part's size.
        chance, many, few = np.ones(len(items)), weight > items, weight < items
        chance[many] = gammainc(weight[many] / step[many], np.maximum(items[many], 1) / step[many])
        chance[few] = gammaincc((weight[few] + most) / step_up[few], items[few] / step_up[few])
        if len(chance) and chance.min() < IMPLAUSIBLE / max(1, len(chance) / 500):
            at = int(chance.argmin())
            raise InputError(
                f"The labels do not look randomly drawn: of the {items[at]:,.0f} items{name(at)}, "
                f"those labelled stand for {weight[at]:,.0f}. Labels chosen any other way would "
                "bias the count. Give every item with its true inclusion probability, name the "
                "cluster if items were drawn together, or count without labels."
            )
