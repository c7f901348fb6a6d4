"""Deciding where each round's labels go, and which threshold they certify.

Everything here works on counts, with a row for each of several independent searches and a column
for each candidate threshold, strictest first. A real search has one row; simulations have many.

The guarantee rests on `record` and `certified` alone. `plan` only guesses where labels will do
the most good, so a wrong guess costs automation and never safety.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, ndtri

from truing.stats.adaptive.credit import trade
from truing.stats.adaptive.forecast import Curves, Prospects
from truing.stats.arrays import Floats, Ints
from truing.stats.planning import labels_needed
from truing.stats.pool import best_pass

ROUNDS = 4
_SCOUTING = 0.15
"""The first round gets this share of the budget, divided by the number of rounds."""
_AIMS = np.array([0.01, 0.02, 0.04, *np.linspace(0.06, 1, 32)])
_SAVINGS = (0.6, 0.45, 0.3, 0.2, 0.1, 0.05)
"""Shares of the remaining labels with which a search may finish early."""
_NEGLIGIBLE = 0.003, 0.0005
"""The expected automation that is given up to finish early: relative, and absolute."""


class RoundPlan(NamedTuple):
    """One round of each search. Candidates are given by position."""

    size: Ints
    """Labels to draw, evenly from all that `edge` accepts."""
    edge: Ints
    start: Ints
    """The strictest candidate that is still tested."""
    later: Ints
    """Labels that are expected after this round. 0 in the last."""


class Fields(NamedTuple):
    """What a round of documents shows of their fields, by band, to guide the next."""

    labels: Ints
    errors: Ints
    spent: Ints | int


class Search:
    """A search in progress. `share` is how much of the pool each candidate accepts.

    For a tolerance per document, `size` is the mean number of fields that each candidate accepts in
    a document that it touches. Rounds and tests then count documents, and the budget fields.
    """

    def __init__(
        self,
        share: Floats,
        max_error: float,
        risk: float,
        budget: int,
        *,
        rounds: int = ROUNDS,
        runs: int = 1,
        size: Floats | None = None,
    ) -> None:
        self.share, self.max_error, self.risk, self.rounds = share, max_error, risk, rounds
        self.width = np.diff(share, prepend=0.0)
        self.places = np.arange(len(share))
        self.curves = Curves.over(share, max_error, size)
        self.size = np.ones(len(share)) if size is None else size
        self.units = share / self.size
        self.done = 0
        self.left = np.full(runs, budget)
        self.start: Ints = np.zeros(runs, dtype=np.int64)
        self.credit = np.full((runs, len(share)), risk)
        self.bands = np.zeros((2, runs, len(share)), dtype=np.int64)
        """Labels and errors between each candidate and the one before it."""
        self.even = np.zeros_like(self.bands)
        """Labels and errors above each candidate, from the rounds that covered all of it."""

    def record(
        self, plan: RoundPlan, labels: Ints, errors: Ints, fields: Fields | None = None
    ) -> None:
        """Take in a round's labels and errors, by band. With `fields`, they count documents."""
        fields = fields or Fields(labels, errors, labels.sum(axis=1))
        covered = np.cumsum([labels, errors], axis=2) * (self.places <= plan.edge[:, None])
        if self.done:  # the first round chooses where the walk starts, so it cannot also testify
            later = self._spread(plan.later, plan.edge).astype(np.int64)
            credit = self._skipping_to(plan.start)
            self.credit = trade(credit, covered[0], covered[1], later, self.max_error)
        self.bands += np.array([fields.labels, fields.errors])
        self.even += covered
        self.left = np.where(plan.later > 0, self.left - fields.spent, 0)
        self.start = plan.start
        self.done += 1

    def steer(self, labels: Ints, errors: Ints, spent: int) -> None:
        """Take in a first round that is only to guide the others, and is in no test or count."""
        self.bands += np.array([labels, errors])
        self.left = self.left - spent
        self.done += 1

    def certified(self, earliness: Floats, *, most_lenient: bool = False) -> Ints:
        """Walk from the start while candidates pass. Give the best that is certified, or -1."""
        walked = self.places >= self.start[:, None]
        passed = np.logical_and.accumulate((self.credit >= earliness[:, None]) | ~walked, axis=1)
        # The plain binomial test must agree, so that anyone can check a certificate by hand.
        plain = bdtr(self.even[1], self.even[0], self.max_error) <= self.risk
        labels, errors = self.bands
        gain = 0.0 if most_lenient else np.cumsum(labels - 2 * errors, axis=1)
        return best_pass(passed & walked & plain, gain, self.max_error)

    def _skipping_to(self, start: Ints) -> Floats:
        """Give the credits if the walk starts later: none may exceed one that is skipped."""
        skipped = (self.places >= self.start[:, None]) & (self.places < start[:, None])
        least: Floats = np.where(skipped, self.credit, 1).min(axis=1)
        return np.asarray(np.minimum(self.credit, least[:, None]))

    def _spread(self, size: Ints, edge: Ints) -> Floats:
        """Give the labels that each candidate can expect of `size` drawn above `edge`."""
        part = self.units / self.units[edge][:, None]
        return np.where(self.places <= edge[:, None], size[:, None] * part, 0.0)

    def plan(self, unseen: float = np.inf) -> RoundPlan:
        """Plan the next round. `unseen` is how many of the pool's items can still be drawn."""
        if not self.done:
            everything = np.full_like(self.start, self.places[-1])
            total = self._most(everything, unseen)
            needed = labels_needed(self.max_error, self.risk) * self.size[0] / self.size[-1]
            spare = np.maximum(total - round(needed), 0)
            size = np.minimum(np.ceil(total * _SCOUTING / self.rounds).astype(np.int64), spare)
            return RoundPlan(size, everything, self.start, self.left - size)
        forecast = self.forecast()
        edge = self._best_edge(forecast, unseen)
        total = self._most(edge, unseen)
        start, worth = self._best_start(forecast, edge, total)
        # Each round is twice the one before, so most labels are spent when most is known.
        size = -(-total // (2 ** max(self.rounds - self.done, 1) - 1))
        later = total - size
        for part in _SAVINGS:
            fewer = np.ceil(total * part).astype(np.int64)
            loss = worth - self._worth(forecast, edge, fewer, start)
            enough = loss <= _NEGLIGIBLE[0] * worth + _NEGLIGIBLE[1]
            if not enough.any():
                break
            size, later = np.where(enough, fewer, size), np.where(enough, 0, later)
        hopeful = worth > _NEGLIGIBLE[1]
        return RoundPlan(size * hopeful, edge, start, later * hopeful)

    def forecast(self) -> Prospects:
        """Give each candidate's prospects, from the labels so far."""
        return Prospects(self.curves, self.bands, self.even, self.max_error, self.risk)

    def _most(self, edge: Ints, unseen: float) -> Ints:
        return np.asarray(
            np.minimum(self.left / self.size[edge], np.ceil(unseen * self.units[edge])), np.int64
        )

    def _reaching(self, share: Floats) -> Ints:
        """Give the strictest candidate that accepts `share` of the pool."""
        return np.asarray(np.minimum(np.searchsorted(self.share, share - 1e-9), self.places[-1]))

    def _best_edge(self, forecast: Prospects, unseen: float) -> Ints:
        """Give the edge that would automate most, were all the remaining labels drawn above it."""
        edges, worths = np.unique(self._reaching(_AIMS * self.share[-1])), []
        z, open_ = _normal(self.credit), self.places >= self.start[:, None]
        for edge in edges[:, None]:
            chance = forecast.chance(z, self._spread(self._most(edge, unseen), edge))
            chance *= open_ & (self.places <= edge)
            at_least = np.maximum.accumulate(chance[:, ::-1], axis=1)[:, ::-1]
            worths.append(np.where(edge >= self.start, at_least @ self.width, -1))
        return np.asarray(edges[np.argmax(worths, axis=0)])

    def _best_start(self, forecast: Prospects, edge: Ints, size: Ints) -> tuple[Ints, Floats]:
        """Give the start with the most expected automation, and that automation."""
        shares = np.outer(np.linspace(0.1, 1, 10), self.share[edge])
        starts = np.maximum(self.start, self._reaching(shares))
        worths = np.array([self._worth(forecast, edge, size, start) for start in starts])
        # A start can be moved on but never back, so among equals the strictest is taken.
        best = np.argmax(worths >= worths.max(axis=0) * (1 - 1e-4), axis=0), np.arange(len(edge))
        return starts[best], worths[best]

    def _worth(self, forecast: Prospects, edge: Ints, size: Ints, start: Ints) -> Floats:
        """Give the automation to expect of a walk, which is as strong as its weakest step."""
        chance = forecast.chance(_normal(self._skipping_to(start)), self._spread(size, edge))
        chance *= self.places <= edge[:, None]
        first = np.take_along_axis(chance, start[:, None], axis=1)
        chance = np.where(self.places >= start[:, None], chance, first)
        return np.asarray(np.minimum.accumulate(chance, axis=1) @ self.width)


def _normal(credit: Floats) -> Floats:
    return np.asarray(ndtri(np.clip(credit, 1e-9, 1 - 1e-9)))
