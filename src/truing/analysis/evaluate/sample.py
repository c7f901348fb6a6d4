"""A table's labelled rows as a sample of its traffic: what every part of an evaluation counts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from truing.analysis.drawn import drawn, traffic
from truing.inputs.scored import Scored
from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.clusters import Cells, related
from truing.stats.intervals import Rate, Tally, heaviest
from truing.stats.means import Estimate
from truing.stats.metrics import Ranking

Column = TypeVar("Column")
Measured = list[Estimate | None]
"""A measure for each group, or None where it is undefined."""


def pick(column: Column, rows: Bools) -> Column:
    """Keep some rows of an array, without a copy if that is all of them. None stays None."""
    array: Any = column
    return column if column is None or rows.all() else array.compress(rows)


def _tally(
    hit: Bools,
    rows: Bools,
    group: Ints | None,
    groups: int,
    weights: Floats | None,
    cluster: Ints | None,
) -> Tally:
    if group is None and weights is None and cluster is None:
        hits, total = np.count_nonzero(hit & rows), np.count_nonzero(rows)
        return Tally.of_counts(np.array([hits]), np.array([total]))
    at = slice(None) if rows.all() else np.flatnonzero(rows)
    group = np.zeros(len(hit), dtype=np.int8) if group is None else group
    return Tally.by_group(
        group[at],
        groups,
        hit[at],
        None if weights is None else weights[at],
        None if cluster is None else cluster[at],
    )


def _widened(found: Measured, unknown: Floats, least: float) -> Measured:
    pairs = zip(found, unknown.tolist(), strict=True)
    wide = [each and each.with_unknown(share, least, 1) for each, share in pairs]
    return [each and replace(each, lower=max(each.lower, 0.0)) for each in wide]


@dataclass(frozen=True, eq=False)
class Sample:
    """A table, with what its weights mean."""

    scored: Scored
    level: float
    mass: Floats | None
    """How many items each row stands for, or None where each is one item."""
    max_weight: float
    whole_pool: bool
    """Whether the table gives the weight of every item, drawn or not."""

    @classmethod
    def of(cls, scored: Scored, level: float) -> Sample:
        """Read a whole table."""
        weights, mass = scored.weights, traffic(scored)
        known = weights is not None and mass is None and not np.isnan(weights).any()
        whole_pool = known and scored.max_weight is None and bool(drawn(scored).any())
        return cls(scored, level, mass, heaviest(weights, scored.max_weight), whole_pool)

    def take(self, rows: Ints) -> Sample:
        """Keep some rows, which stand for what they did in the whole table."""
        scored = self.scored.take(rows)
        most = heaviest(scored.weights, None) if self.whole_pool else self.max_weight
        mass = None if self.mass is None else self.mass[rows]
        return Sample(scored, self.level, mass, most, self.whole_pool)

    @cached_property
    def wrong(self) -> Bools:
        """Rows whose answer is known to be wrong."""
        return np.asarray(self.scored.correct == 0)

    @cached_property
    def unresolved(self) -> Bools:
        """Answered rows that were drawn but have no settled truth."""
        return self.scored.unresolved & ~self.scored.refused & ~self.scored.labelled

    @cached_property
    def cluster(self) -> Ints | None:
        """Each row's cluster, or None if no two of the drawn rows are related."""
        codes = self.scored.cluster
        if codes is None or related(codes, drawn(self.scored)) is None:
            return None
        return self._traffic_cluster

    @cached_property
    def _traffic_cluster(self) -> Ints | None:
        """Each row's cluster, or None if no two rows are related, drawn or not."""
        return related(self.scored.cluster)

    def drawn(self, within: Bools | None = None) -> tuple[Bools, Bools]:
        """Mark the answered rows that are settled, and those that are unresolved."""
        settled, open_ = self.scored.labelled, self.unresolved
        return (settled, open_) if within is None else (settled & within, open_ & within)

    def tally(self, hit: Bools, rows: Bools, group: Ints | None = None, groups: int = 1) -> Tally:
        """Tally `hit` among some drawn rows, in each of `groups` groups numbered from 0."""
        return _tally(hit, rows, group, groups, self.scored.weights, self.cluster)

    def allow_for_overlap(
        self, tally: Tally, hits: Ints, group: Ints, rows: Bools, parent: Ints | None, parents: int
    ) -> Tally:
        """Finish a tally made by `Tally.among`, whose hits and misses may share clusters.

        `hits` are the positions of its hits, and `group` their groups. Each group's totals were
        those of the `rows` with the same `parent` as its hits.
        """
        if self.cluster is None:
            return tally
        weights = (
            rows * 1.0 if self.scored.weights is None else np.where(rows, self.scored.weights, 0)
        )
        cells = Cells.of(self.cluster, None if parent is None else parent * rows, parents)
        totals = cells.sums(weights)[cells.of_row[hits]]
        cross = np.bincount(group, weights[hits] * totals, len(tally.hits)) - tally.hit_square
        return tally._replace(cross=cross, miss_square=tally.miss_square - 2 * cross)

    def heaviest(self, group: Ints | None, groups: int, within: Bools | None = None) -> Floats:
        """Give the most that an answered item could weigh in each group."""
        weights = self.scored.weights
        if not self.whole_pool or weights is None:
            return np.full(groups, self.max_weight)
        rows = ~self.scored.refused if within is None else within
        most = np.zeros(groups)
        codes = np.zeros(rows.sum(), dtype=np.intp) if group is None else group[rows]
        np.maximum.at(most, codes, weights[rows])
        return np.where(most > 0, most, self.max_weight)

    def rates(
        self, hit: Bools, group: Ints | None = None, groups: int = 1, *, within: Bools | None = None
    ) -> list[Rate]:
        """Give how often labelled rows are a `hit`, with room for the unresolved to go either way.

        Neither `group` nor `within` may depend on the label.
        """
        settled, open_ = self.drawn(within)
        tally, most = self.tally(hit, settled, group, groups), self.heaviest(group, groups, within)
        return tally.rates(most, self.level, self.tally(open_, open_, group, groups))

    def share(self, hit: Bools) -> Rate:
        """Give the share of traffic that is a `hit`, which takes no label to know."""
        most = 1.0 if self.mass is None else self.max_weight
        cluster = self._traffic_cluster
        return _tally(hit, np.ones_like(hit), None, 1, self.mass, cluster).rate(most, self.level)

    def means(self, values: Floats, group: Ints | None = None, groups: int = 1) -> list[Any]:
        """Give each group's weighted mean over labelled rows, or None where it has none."""
        rows = self.scored.labelled
        weights, values = pick(self.scored.weights, rows), pick(values, rows)
        if group is None:
            return [float(np.average(values, weights=weights)) if len(values) else None]
        codes = pick(group, rows).astype(np.intp, copy=False)
        sums = np.bincount(codes, values if weights is None else values * weights, groups).tolist()
        totals = np.bincount(codes, weights, groups).tolist()
        return [each / total if total else None for each, total in zip(sums, totals, strict=True)]

    @cached_property
    def happened(self) -> Bools:
        """Where what the score forecasts came true: a yes, or else a right answer."""
        scored = self.scored
        yes_no = scored.question.score_is_probability
        return np.asarray((scored.expected.codes if yes_no else scored.correct) == 1)

    def weight_of(self, rows: Bools, group: Ints | None = None, groups: int = 1) -> Floats:
        """Total the weights of some drawn rows in each group."""
        codes = np.zeros(np.count_nonzero(rows), np.intp) if group is None else group[rows]
        return np.bincount(codes, self.scored.weights_of(rows), groups).astype(np.float64)

    def unresolved_share(self, group: Ints | None = None, groups: int = 1) -> Floats:
        """Give the share of each group's drawn rows that is unresolved."""
        if not self.unresolved.any():
            return np.zeros(groups)
        settled, open_ = (self.weight_of(rows, group, groups) for rows in self.drawn())
        return open_ / np.where(open_ > 0, settled + open_, 1)

    def measures(
        self, ranking: Ranking, group: Ints | None = None, groups: int = 1
    ) -> tuple[Measured, Measured, Measured]:
        """Give ECE, Brier score and AUC, with room for the unresolved to go either way."""
        ece, brier, auc = ranking.ece(), ranking.brier(), ranking.auc()
        if not self.unresolved.any():
            return ece, brier, auc
        settled, open_ = self.drawn()
        hits, misses, rest = (
            self.weight_of(rows, group, groups)
            for rows in (settled & self.happened, settled & ~self.happened, open_)
        )
        # AUC is a mean over pairs of a hit and a miss, which are most when the two are even.
        more_hits = ((misses + rest - hits) / 2).clip(0, rest)
        pairs = (hits + more_hits) * (misses + rest - more_hits)
        unknown_pairs = 1 - hits * misses / np.where(pairs > 0, pairs, 1)
        share = self.unresolved_share(group, groups)
        # An unresolved row can also cancel part of a gap that the settled ones show.
        return _widened(ece, share, -1), _widened(brier, share, 0), _widened(auc, unknown_pairs, 0)

    def ranking(self, group: Ints | None = None, groups: int = 1) -> Ranking:
        """Rank the labelled rows' scores against what they forecast."""
        rows = self.scored.labelled
        return Ranking.of(
            pick(self.scored.score, rows),
            pick(self.happened, rows),
            pick(self.scored.weights, rows),
            group=pick(group, rows),
            groups=groups,
            cluster=pick(self.cluster, rows),
            max_weight=self.max_weight,
            confidence_level=self.level,
        )
