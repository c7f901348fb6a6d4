"""The rounds of a search. With signals the first trains a ranker, and fresh items certify it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from msgspec import structs

from truing.analysis.certification import ranked_by
from truing.analysis.sampling.search import unrelated_documents, unrelated_rows
from truing.analysis.sampling.state import Ranking, SampleSettings
from truing.analysis.signals.checks import leaks
from truing.analysis.signals.learn import FEWEST_LABELS, MOST_LABELS, SHARE, Learned, learn_ranker
from truing.errors import InputError
from truing.inputs.scored import Scored
from truing.policy.certificate import Learning
from truing.stats.adaptive.study import Step, Study
from truing.stats.arrays import Floats, Ints


class Rounds:
    """A `Study` of a pool's unrelated rows: `plan`, `draw` and `record` until there is no plan.

    Pass the `ranking` of an earlier run to replay it, since another machine's fit could differ in
    a last digit and so draw other items.
    """

    def __init__(self, pool: Scored, settings: SampleSettings, ranking: Ranking | None = None):
        self.pool, self.settings, self.ranking = pool, settings, ranking
        self._document = pool.document if settings.per == "document" else None
        unrelated = unrelated_rows if self._document is None else unrelated_documents
        self._eligible = unrelated(pool, settings.seed)
        self.study = self._study(pool.confidence)
        self._check_feasible()
        self._training = self._training_round() if settings.signals else None
        if settings.signals and self._training is None:
            self.ranking = Ranking(learning=Learning(signals=(), trained_on=0))

    def plan(self) -> Step | None:
        """Plan the next round. None when the search is over."""
        return self._training or self.study.plan()

    def draw(self, step: Step) -> Ints:
        """Give the positions in the pool of a round's items."""
        return self._eligible[self.study.draw(step)]

    def record(self, step: Step, rows: Ints, labelled: Scored) -> None:
        """Take in the `rows` that `draw` gave, with their labels."""
        drawn = np.searchsorted(self._eligible, rows)
        self.study.record(step, drawn, labelled.correct)
        if self._training is None:
            return
        self._first_round = rows, labelled.correct != 1
        self._training, self.ranking = None, self.ranking or self._choose(rows, labelled)
        if self.ranking.ranker is not None:
            self.study = self._study(ranked_by(self.ranking.ranker, self.pool))
            self.study.steer(drawn, np.array(self.ranking.left_out, np.float64), labelled.correct)

    def outcome(self) -> Ranking | None:
        """Give the `ranking` once the search is over, with how both scores did on the first round.

        That is the only round that was drawn without regard to either.
        """
        if self.ranking is None or self.ranking.ranker is None or self._document is not None:
            return self.ranking
        rows, wrong = self._first_round
        threshold = self.study.result().threshold
        above = np.array(self.ranking.left_out, np.float64) >= (threshold or np.inf)
        # The rows are in the order of their lots, which so breaks ties.
        confident = np.argsort(-self.pool.confidence[rows], kind="stable")[: above.sum()]
        counts = int(above.sum()), int(wrong[above].sum()), int(wrong[confident].sum())
        learning = replace(self.ranking.learning, first_round=counts if above.any() else None)
        return structs.replace(self.ranking, learning=learning)

    def _study(self, score: Floats) -> Study:
        settings = self.settings
        return Study(
            score[self._eligible],
            max_error=settings.max_error or 0,
            budget=settings.budget,
            seed=settings.seed,
            rounds=settings.rounds,
            confidence_level=settings.confidence_level,
            document=None if self._document is None else self._document[self._eligible],
        )

    def _check_feasible(self) -> None:
        if not (study := self.study).feasible:
            items, unit = (
                ("answered items", "labels")
                if self._document is None
                else ("documents", "labelled documents")
            )
            if len(self._eligible) < len(self.pool):
                items += (
                    f" that are unrelated, given the {self.pool.cluster_by!r} that others share"
                )
            raise InputError(
                f"That tolerance takes {study.fewest_labels:,} {unit} even if none is wrong, but "
                f"the budget is {study.budget:,} and there are {study.units:,} {items}. "
                "Allow more, or loosen the tolerance."
            )

    def _training_round(self) -> Step | None:
        """Plan a first round that is large enough to learn from, if the budget has room."""
        study = self.study
        total = min(study.budget, study.answered)
        size = min(round(total * SHARE), MOST_LABELS)
        if size < FEWEST_LABELS or total - size < study.fewest_labels * study.size[0]:
            return None
        strictest, most_lenient = float(study.cuts[0]), float(study.cuts[-1])
        units = round(size / study.size[-1])
        return Step(size=units, edge=most_lenient, start=strictest, later=study.budget - size)

    def _choose(self, rows: Ints, labelled: Scored) -> Ranking:
        """Fit a ranker to the first round, and keep it unless the raw confidence promises more.

        That round never certifies, so choosing by it takes none of the risk.
        """
        refused = tuple(leaks(labelled))
        names = [name for name in self.settings.signals if name not in refused]
        learned = learn_ranker(self.pool, rows, labelled.correct == 1, names) if names else None
        if learned is None:
            return Ranking(learning=Learning(signals=(), trained_on=0, refused=refused))
        score = learned.ranker.score_all(self.pool)
        learning = Learning(
            signals=learned.worth,
            trained_on=learned.labels,
            lacking=float(np.mean(np.isnan(score) & ~self.pool.refused)),
            refused=refused,
        )
        if not self._promises_more(learned, score):
            return Ranking(learning=learning)
        return Ranking(
            learning=learning,
            ranker=learned.ranker,
            left_out=[None if np.isnan(each) else each for each in learned.left_out.tolist()],
        )

    def _promises_more(self, learned: Learned, score: Floats) -> bool:
        """Say whether a ranker orders items better, and by enough to pay for those it loses."""
        if learned.gain < 0:
            return False
        chance = np.where(np.isnan(score), learned.plain.score_all(self.pool), score)
        allowed = self.study.max_error / self.study.size.mean()
        with_ranker, without = (
            _most(each, chance, allowed) for each in (score, self.pool.confidence)
        )
        return with_ranker >= without


def _most(score: Floats, chance: Floats, max_error: float) -> int:
    """Count the most items that a threshold could automate, given each one's chance of right."""
    known = ~np.isnan(score)
    group = np.unique(-score[known], return_inverse=True)[1]
    items, errors = (np.bincount(group, each).cumsum() for each in (None, 1 - chance[known]))
    return int(items[errors <= max_error * items].max(initial=0))
