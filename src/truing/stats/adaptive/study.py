"""Certifying a threshold from fewer labels, by choosing which items to label."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from truing.rates import RateLike, parse_rate
from truing.stats.adaptive.credit import earliness
from truing.stats.adaptive.search import ROUNDS, Fields, RoundPlan, Search
from truing.stats.arrays import Bools, Floats, Ints, as_outcomes, as_probabilities, whole_number
from truing.stats.certify import Certification, Shortfall
from truing.stats.documents import Documents
from truing.stats.intervals import Rate, proportion
from truing.stats.planning import labels_likely_enough, labels_needed, retry_risk, round_up
from truing.stats.pool import first_reached, percentiles

MAX_ROUNDS = 10


def certify_adaptively(
    confidence: ArrayLike,
    ask: Callable[[Ints], ArrayLike],
    *,
    max_error: RateLike,
    budget: int,
    seed: int,
    rounds: int = ROUNDS,
    confidence_level: RateLike = 0.95,
) -> Certification:
    """Do what `certify` does from fewer labels, by asking for them in a few rounds.

    The guarantee is exact, and covers new traffic of which these items are a random sample. The
    error need not fall as confidence rises. Run it once: each new try takes the risk again.

    Parameters
    ----------
    confidence
        The raw confidence in each item's answer. NaN is a refusal, which is never automated.
    ask
        Given positions in `confidence`, it gives 1 where the model was right and 0 where it was
        wrong, judged blind. NaN, for an item that could not be settled, counts as wrong.
    max_error
        The tolerance: the largest error rate that you accept among automated items, such as "2%".
    budget
        The most labels to ask for. None is asked for twice, and the search stops early when more
        would add next to nothing.
    seed
        Fixes the random draws. Choose it before seeing any label.
    rounds
        The most calls of `ask`. Fewer rounds need somewhat more labels.
    confidence_level
        How sure it must be that the threshold keeps the tolerance.

    Returns
    -------
    Certification
        Its `threshold` is None if the labels certify nothing.

    Raises
    ------
    InputError
        If a score or an option is out of range, or `ask` does not give one label for each position.

    Examples
    --------
    >>> scores = np.linspace(0.5, 1, 10_000)
    >>> ask = lambda rows: scores[rows] > 0.7
    >>> found = certify_adaptively(scores, ask, max_error="2%", budget=500, seed=1)
    >>> 0.69 < found.threshold < 0.8
    True
    """
    study = Study(
        confidence,
        max_error=max_error,
        budget=budget,
        seed=seed,
        rounds=rounds,
        confidence_level=confidence_level,
    )
    while (step := study.plan()) is not None:
        rows = study.draw(step)
        study.record(step, rows, ask(rows.copy()) if len(rows) else [])
    return study.result()


def lots(seed: int, items: int) -> Floats:
    """Give each item a uniform number. Raw bits, unlike NumPy's samplers, never change."""
    # A stream of our own, since the same seed may have made or shuffled the user's rows.
    stream = [whole_number(seed, "seed", 0), int.from_bytes(b"truing")]
    bits = np.random.PCG64(stream).random_raw(items)
    bits >>= np.uint64(11)
    return np.multiply(bits, 2.0**-53, dtype=np.float64)


def _lowest_lots(lot: Floats, among: Ints, size: int) -> Ints:
    """Give the `size` items `among` some that hold the lowest lots, lowest first."""
    if size < len(among):
        among = among[np.argpartition(lot[among], size)[:size]]
    return among[np.argsort(lot[among])]


@dataclass(frozen=True, kw_only=True)
class Step:
    """One round: `size` items from confidence `edge` up, testing thresholds from `start` down."""

    size: int
    edge: float
    start: float
    later: int
    """Labels that are expected after this round. 0 in the last."""


class Study:
    """An adaptive certification, one round at a time: `plan`, `draw`, `record`, and then `result`.

    The pool is shuffled once. Each round reads on from where the last one stopped and takes the
    items above its edge, so its labels are a fresh random sample for every threshold above that.

    With a `document` for each item, the tolerance is per document. The documents are then what is
    shuffled and counted in a `Step`, and each brings all its fields that are above the edge.
    """

    def __init__(
        self,
        confidence: ArrayLike,
        *,
        max_error: RateLike,
        budget: int,
        seed: int,
        rounds: int = ROUNDS,
        confidence_level: RateLike = 0.95,
        document: Ints | None = None,
    ) -> None:
        self.max_error = parse_rate(max_error, "max_error")
        self.level = parse_rate(confidence_level, "confidence_level")
        self.budget = whole_number(budget, "budget", 1)
        self._score = as_probabilities(confidence, "confidence")
        drawn = lots(seed, len(self._score) + 1)
        self._lot, self._tie, self._reached = drawn[:-1], float(drawn[-1]), -1.0
        self._wrong: list[Bools] = []
        known = ~np.isnan(self._score)
        answered = self._score[known]
        self.answered = self.units = len(answered)
        self._document, self._labels, size = document, 0, None
        self.cuts, mass = percentiles(answered if len(answered) else np.ones(1))
        if document is not None and self.answered:
            _, first, number = np.unique(document, return_index=True, return_inverse=True)
            self._lot = self._lot[first][number]
            top = Documents.of(document[known], answered, answered < 0).top
            touched = np.bincount(first_reached(self.cuts, top), None, len(mass)).cumsum()
            self.units, size = len(top), mass / touched
        self.size = np.ones(1) if size is None else size
        """The labels that one item or document takes, above each candidate."""
        self.fewest_labels = labels_needed(self.max_error, 1 - self.level)
        self._search = Search(
            mass / max(len(self._score), 1),
            self.max_error,
            1 - self.level,
            self.budget if self.feasible else 0,
            rounds=whole_number(rounds, "rounds", 2, MAX_ROUNDS),
            size=size,
        )

    @property
    def feasible(self) -> bool:
        """Whether the budget and the pool could show the tolerance, if no label were wrong."""
        return bool(min(self.budget / self.size[0], self.units) >= self.fewest_labels)

    def plan(self) -> Step | None:
        """Plan the next round, which may be empty. None when the search is over."""
        if not self._search.left[0]:
            return None
        plan = self._search.plan(int(np.count_nonzero(self._lot > self._reached)))
        size, edge, start, later = (int(each[0]) for each in plan)
        return Step(
            size=size, edge=float(self.cuts[edge]), start=float(self.cuts[start]), later=later
        )

    def draw(self, step: Step) -> Ints:
        """Give the positions of a round's items, in random order."""
        eligible = (self._score >= step.edge) & (self._lot > self._reached)
        if self._document is None:
            return _lowest_lots(self._lot, np.flatnonzero(eligible), step.size)
        rows = np.flatnonzero(eligible)
        rows = rows[np.argsort(self._lot[rows], kind="stable")]
        ends = np.flatnonzero(np.diff(self._lot[rows], append=2))[: step.size] + 1
        return rows[: ends[ends <= self._search.left[0]].max(initial=0)]

    def record(self, step: Step, rows: Ints, correct: ArrayLike) -> None:
        """Take the labels of the `rows` that `draw` gave. NaN counts as wrong."""
        wrong = as_outcomes(correct, "The result of ask", like=self._score[rows]) != 1
        edge, start = first_reached(self.cuts, np.array([step.edge, step.start]))
        plan = RoundPlan(*np.array([[step.size], [edge], [start], [step.later]]))
        score = self._score[rows]
        if self._document is None:
            self._search.record(plan, *self._by_band(score, wrong))
        else:
            # Lots rise in the order of drawing, so numbering by them keeps that order.
            found = Documents.of(np.unique(self._lot[rows], return_inverse=True)[1], score, wrong)
            # A field below its document's first error can do no more harm, so it guides nothing.
            telling = score >= found.worst[found.of_row]
            fields = Fields(*self._by_band(score[telling], wrong[telling]), spent=len(rows))
            wrong = found.worst > -np.inf
            counts = (
                self._by_band(found.top, wrong)[0],
                self._by_band(found.worst[wrong], wrong[wrong])[0],
            )
            self._search.record(plan, *counts, fields)
        self._wrong.append(wrong)
        self._labels += len(rows)
        ran_out = len(wrong) < step.size
        self._reached = 1.0 if ran_out else self._lot[rows].max(initial=self._reached)

    def steer(self, rows: Ints, score: Floats, correct: ArrayLike) -> None:
        """Take, as the first round, the labels that trained the score. They certify nothing.

        The `rows` must be a first draw of a study with the same seed and items. `score` is what
        each would have got had it been left out of the training.
        """
        known, wrong = ~np.isnan(score), np.asarray(correct) != 1
        counts = self._by_band(np.maximum(score[known], self.cuts[-1]), wrong[known])
        self._search.steer(*counts, spent=len(rows))
        self._reached = self._lot[rows].max()

    def _by_band(self, score: Floats, wrong: Bools) -> tuple[Ints, Ints]:
        band, size = first_reached(self.cuts, score), len(self.cuts)
        return np.bincount(band, None, size)[None], np.bincount(band[wrong], None, size)[None]

    def result(self, *, most_lenient: bool = False) -> Certification:
        """Give the certification, once `plan` has nothing more to ask. See also `certify`."""
        search = self._search
        # The last round comes first: its items are the most alike, and its errors the most.
        rank = earliness(reversed(self._wrong), self._tie)
        [at] = search.certified(np.array([rank]), most_lenient=most_lenient)
        nothing = Certification(
            threshold=None,
            automation_rate=0.0,
            max_error=self.max_error,
            confidence_level=self.level,
            labels=self._labels,
            documents=None if self._document is None else sum(map(len, self._wrong)),
            items=len(self._score),
        )
        if at < 0:
            return replace(nothing, shortfall=self._shortfall())
        threshold, share = float(self.cuts[at]), float(search.share[at])
        return replace(nothing, threshold=threshold, automation_rate=share, error=self._error(at))

    def _error(self, at: int) -> Rate:
        labels, errors = self._search.even[:, 0, at].tolist()
        return proportion(errors, labels, self.level)

    def _shortfall(self) -> Shortfall:
        labels, errors = self._search.even[:, 0]
        if not labels.any():
            return Shortfall(
                reason="too_few_labels" if self.answered else "no_items",
                fewest_labels=self.fewest_labels,
            )
        # A handful of labels without an error promises nothing, so such candidates are ignored.
        fair = labels >= min(labels.max(), 1 / self.max_error)
        best = int(np.where(fair, (errors + 0.5) / (labels + 1), np.inf).argmin())
        [root], share = self._search.forecast().root, self._search.units * self.size[-1]
        easiest = int(np.argmax(share * np.maximum(np.sqrt(self.max_error) - root, 0) ** 2))
        strict = retry_risk(1 - self.level)
        above = labels_likely_enough(self.max_error, float(root[easiest] ** 2), strict)
        best_error = self._error(best)
        found = Shortfall(
            reason="too_close"
            if errors[best] < self.max_error * labels[best]
            else "too_many_errors",
            fewest_labels=self.fewest_labels,
            best_error=best_error,
            retry_confidence_level=round(1 - strict, 15),
            retry_labels=above and round_up(above / share[easiest]),
        )
        if labels.max() < self.fewest_labels and best_error.lower <= self.max_error:
            return replace(found, reason="too_few_labels")
        return found
