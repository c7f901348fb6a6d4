"""Agreement among any number of reviewers, who need not all see every item."""

from __future__ import annotations

from dataclasses import replace
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np

from truing.errors import InputError, did_you_mean
from truing.stats.agreement.codes import require_few
from truing.stats.agreement.kappa import Agreement, beyond_chance, places_in_order
from truing.stats.arrays import Floats, Ints
from truing.stats.intervals import Rate, Tally

Level = Literal["nominal", "ordinal", "interval", "ratio"]


def scale_values(labels: list[Any], level: Level, order: list[Any] | None) -> Floats | None:
    """Give `labels` as points on a scale of this level of measurement."""
    if level not in get_args(Level):
        raise InputError(f"There is no level {level!r}. {did_you_mean(level, get_args(Level))}")
    if level == "nominal":
        return None
    if level == "ordinal" or order is not None:
        return places_in_order(labels, order)
    least = 0 if level == "ratio" else -1e100
    for label in labels:
        if not (isinstance(label, Real) and least <= float(label) < 1e100):
            kind = "numbers, 0 or more" if level == "ratio" else "numbers"
            raise InputError(f"The {level} level needs {kind}, but one label is {label!r}.")
    return np.array(labels, dtype=np.float64)


class Panel:
    """How many answers gave each label to each item. Items and labels are numbered from 0."""

    def __init__(self, item: Ints, label: Ints, labels: int, confidence_level: float) -> None:
        sizes = np.bincount(item)
        paired = sizes[item] > 1
        number = np.cumsum(sizes > 1) - 1
        rows = slice(None) if paired.all() else paired
        cells, counts = np.unique(number[item[rows]] * labels + label[rows], return_counts=True)
        self.item, self.label = np.divmod(cells, max(labels, 1))
        self.counts, self.sizes = counts.astype(np.float64), sizes[sizes > 1].astype(np.float64)
        self.totals = np.bincount(self.label, self.counts, labels).astype(np.float64)
        self.differing = self.sizes**2 - self._by_item(self.counts)
        self.raw = self._share_agreeing(self.differing, confidence_level)

    def _by_item(self, values: Floats) -> Floats:
        """Sum, over each item's answers, a value that depends on the item and the label."""
        return np.bincount(self.item, self.counts * values, len(self.sizes)).astype(np.float64)

    def _share_agreeing(self, differing: Floats, confidence_level: float) -> Rate:
        # An item's pairs are not independent, so it is one trial whose outcome is a fraction.
        # That can only vary less than a yes or no, so the interval errs on the wide side.
        agreeing = 1 - differing / (self.sizes * (self.sizes - 1))
        items, unanimous = len(agreeing), np.count_nonzero(differing == 0)
        rate = Tally.of_counts(agreeing.sum(), items).rate(1.0, confidence_level)
        return replace(rate, count=int(unanimous))

    def near(self, places: Floats, within: int) -> Rate:
        """Give the raw agreement if labels agree whose `places` are at most `within` apart."""
        require_few(len(places))
        far = (abs(places[:, None] - places) > within).astype(np.float64)
        return self._share_agreeing(self._over_pairs(far), self.raw.confidence_level)

    def alpha(self, level: Level = "nominal", values: Floats | None = None) -> Agreement:
        """Give Krippendorff's alpha, with each label at its place in `values`."""
        return self._statistic(f"Krippendorff's alpha, {level}", *self._gaps(level, values), less=1)

    def fleiss(self) -> Agreement:
        """Give Fleiss' kappa, which is nominal alpha without its small-sample correction."""
        return self._statistic("Fleiss' kappa", *self._gaps("nominal", None), less=0)

    def _gaps(self, level: Level, values: Floats | None) -> tuple[Floats, Floats]:
        """Sum distances, of at most 1: within each item, and from each label to every answer."""
        answers = self.totals.sum()
        if values is None or np.count_nonzero(self.totals) < 2:
            return self.differing, answers - self.totals
        if level == "ratio":
            return self._ratio_gaps(values)
        if level == "ordinal":  # the same as the interval level, on mid-ranks
            rising, values = np.argsort(values), np.empty(len(values))
            values[rising] = np.cumsum(self.totals[rising]) - self.totals[rising] / 2
        values = (values - self.totals @ values / answers) / (np.ptp(values[self.totals > 0]) or 1)
        own = values[self.label]
        deviations = own - (self._by_item(own) / self.sizes)[self.item]
        within = 2 * self.sizes * self._by_item(deviations**2)
        return within, answers * values**2 + self.totals @ values**2

    def _ratio_gaps(self, values: Floats) -> tuple[Floats, Floats]:
        require_few(len(values))
        sums = values[:, None] + values
        table = ((values[:, None] - values) / np.where(sums > 0, sums, 1)) ** 2
        table /= table[np.ix_(self.totals > 0, self.totals > 0)].max() or 1
        return self._over_pairs(table), table @ self.totals

    def _over_pairs(self, table: Floats) -> Floats:
        """Sum, over the pairs of each item's answers, a distance between their labels."""
        within, left, step = np.zeros(len(self.sizes)), np.arange(len(self.item)), 0
        items = np.append(self.item, -1)
        while len(left):  # an item's cells are adjacent, so pair those 1, 2, 3... places apart
            step += 1
            left = left[items[left + step] == items[left]]
            pairs = 2 * self.counts[left] * self.counts[left + step]
            gaps = table[self.label[left], self.label[left + step]]
            np.add.at(within, items[left], pairs * gaps)
        return within

    def _statistic(self, name: str, within: Floats, to_all: Floats, *, less: int) -> Agreement:
        answers = self.totals.sum()
        if not answers:
            return beyond_chance(name, 0, 0, 0, self.raw, 0)
        # In units of the average item, which disagrees by at most 1.
        unit = len(self.sizes) / answers
        observed = within / (self.sizes - 1) * unit
        expected = self._by_item(to_all[self.label]) / (answers - less) * unit
        ratio = observed.sum() / expected.sum() if expected.any() else 0.0
        influence = observed - ratio * (2 * expected - self.sizes * expected.sum() / answers)
        commonest = self.totals.max() / answers
        return beyond_chance(
            name, observed.sum(), expected.sum(), influence @ influence, self.raw, commonest
        )
