"""What one batch of a table adds to its counts. It runs in this process or on a worker."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from truing.analysis.count.clusters import cluster_keys, cluster_links
from truing.analysis.for_policy import decide_batch
from truing.analysis.periods import Grouping, Key, periods, require_few_groups
from truing.errors import InputError
from truing.inputs.scored import Scored
from truing.policy.policy import Policy
from truing.stats.arrays import Floats, Ints, complement
from truing.stats.counting.count import as_amounts
from truing.stats.counting.design import Design, ItemBatch, PoolSurvey
from truing.stats.counting.sums import Adder, Sums, Terms

ITEMS, WEIGHT, SQUARE, DRAWN, UNRESOLVED, REFUSALS, UNPRICED, AMOUNT = range(8)
"""The rows of `Summary.sizes`. The weights and their squares are those of the drawn items."""

Basis = Literal["probability_of_yes", "wrong_answers", "class_probabilities", "top_class_only"]
"""What a count rests on: the probability of yes; the chance that an answer is wrong, where there
are no classes to count; a probability for each class; or only the confidence in the top class."""


class Summary(NamedTuple):
    """A batch's sums. Those with a column for each slot of each group list a group's together."""

    keys: list[Key]
    sizes: Floats
    sums: list[Sums]
    """In items, and then in money if there are amounts."""
    naive: Floats
    """The items that were given each answer, and then their amounts."""
    days: tuple[list[Key], Floats]
    """The first three of `sizes` for each day, to see whether labels cover the whole span."""
    links: pl.DataFrame | None


class _SlotRows(NamedTuple):
    """Some rows' forecasts and labels for the answer, or answers, in `slot`."""

    rows: Ints | slice
    slot: Any
    items: ItemBatch


@dataclass(frozen=True, kw_only=True)
class CountJob:
    """What to count.

    Each group has a slot for each answer counted. A choice without probability vectors has, after
    those, a slot for what may have strayed from each answer, and one for the refusals.
    """

    split: Grouping
    basis: Basis
    answers: tuple[int, ...]
    threshold: float | None
    policy: Policy | None
    cluster: str | None
    use_labels: bool
    design: Design | None = None

    @property
    def slots(self) -> int:
        return 2 * len(self.answers) + 1 if self.basis == "top_class_only" else len(self.answers)

    def survey(self, scored: Scored) -> PoolSurvey:
        """Take the first pass over a batch."""
        survey = PoolSurvey.of(self._items(scored)[0])
        return survey._replace(heaviest=max(survey.heaviest, scored.max_weight or 0))

    def summarise(self, scored: Scored) -> Summary:
        """Take the second pass over a batch."""
        (items, given), (adder, keys) = self._items(scored), self.split.groups(scored)
        require_few_groups(len(keys) * len(self.answers))
        amounts: list[Floats | None] = [None]
        if scored.amount is not None:
            amounts.append(as_amounts(np.nan_to_num(scored.amount), scored.score))
        cells = len(keys) * self.slots
        clusters = None if self.cluster is None else cluster_keys(scored, self.cluster)
        sums, links = list[Sums](), []
        for rows, slot, part in self._slot_rows(scored, items):
            cell = Adder(adder.group[rows] * self.slots + slot, cells)
            terms = [Terms(part, self.design, None if a is None else a[rows]) for a in amounts]
            found = [each.sums(cell) for each in terms]
            sums = list(map(Sums.merge, sums, found)) if sums else found
            if clusters is not None:
                links.append(cluster_links(clusters[rows], cell.group, terms))
        place = np.full(len(scored.question.labels) + 2, -1)
        place[list(self.answers)] = range(len(self.answers))
        slot = place[np.minimum(given, len(place) - 1)]
        answered = np.flatnonzero(slot >= 0)
        naive = Adder(adder.group[answered] * self.slots + slot[answered], cells)
        return Summary(
            keys=keys,
            sizes=self._sizes(scored, items, adder),
            sums=sums,
            naive=np.array([naive.sum(1 if a is None else a[answered]) for a in amounts]),
            days=self._drawn_weights_by_day(scored, items),
            links=pl.concat(links) if links else None,
        )

    def _items(self, scored: Scored) -> tuple[ItemBatch, Ints]:
        """Give what the model's score forecasts, and the answer that each item was given."""
        score, given = scored.score, scored.predicted.codes
        if self.policy is not None:
            routings = decide_batch(self.policy, scored)
            score, given = routings.calibrated, routings.answer.codes
        elif self.threshold is not None:
            given = np.where(scored.refused, -1, score >= self.threshold)
        truth = scored.expected.codes
        drawn = np.flatnonzero((truth >= 0) | scored.unresolved) if self.use_labels else truth[:0]
        if self.basis == "probability_of_yes":
            labels = truth[drawn] == self.answers[0]
            score = score if self.answers[0] else complement(score)
        elif self.basis == "wrong_answers":
            # A refusal is no wrong value, and needs no label to show it.
            labels, score = scored.correct[drawn] == 0, np.nan_to_num(complement(score))
        elif scored.question.within:  # an item is counted under its own label, not a near one
            labels = truth[drawn] == scored.predicted.codes[drawn]
            score = self._chance_of_exact(scored, score)
        else:
            labels = scored.correct[drawn] == 1
        labels = np.where(truth[drawn] >= 0, labels, np.nan)
        items = ItemBatch(probability=score, drawn=drawn, labels=labels, weights=scored.weights)
        return items, given

    def _chance_of_exact(self, scored: Scored, near: Floats) -> Floats:
        """Give the chance that each answer is the truth itself, or a guess that labels correct."""
        if (vectors := scored.probabilities) is None:
            if self.design is None:
                raise InputError(
                    "With within, a confidence does not say how often an answer is exactly right. "
                    "To count each answer, add labels or a p_<label> column for each."
                )
            return near
        answer = scored.predicted.codes
        own = vectors[np.arange(len(near)), np.where(answer < vectors.shape[1], answer, 0)]
        return np.asarray(near * np.minimum(own / np.maximum(scored.score, 1e-30), 1))

    def _slot_rows(self, scored: Scored, items: ItemBatch) -> Iterator[_SlotRows]:
        chance = items.probability if self.design is None else self.design.guess(items.probability)
        if self.basis in ("probability_of_yes", "wrong_answers"):
            yield _SlotRows(slice(None), 0, items.with_forecast(chance, items.labels))
        elif self.basis == "class_probabilities":
            yield from self._by_vector(scored, items, chance)
        else:
            yield from self._by_confidence(scored, items, chance)

    def _by_vector(self, scored: Scored, items: ItemBatch, right: Floats) -> Iterator[_SlotRows]:
        """Share the chance of a wrong answer among the other labels, as the model's vector does."""
        vectors, predicted = scored.probabilities, scored.predicted.codes
        if vectors is None:
            raise InputError(
                f"In {scored.source}, some rows' probabilities are incomplete or do not add up to "
                "1. Mend them, or remove those columns to count from the confidence alone."
            )
        if self.policy is not None and self.policy.calibration.needs_vectors:
            vectors = self.policy.calibration.apply(vectors.astype(np.float64))
        labels = vectors.shape[1]
        others = np.where(
            np.arange(labels) == predicted[:, None], 0, np.nan_to_num(vectors) + 1e-30
        )
        scale = (1 - right) / others.sum(axis=1, dtype=np.float64)
        truth = scored.expected.codes[items.drawn]
        for slot, answer in enumerate(self.answers):
            chance = np.where(predicted == answer, right, np.minimum(others[:, answer] * scale, 1))
            found = np.where(truth >= 0, truth == answer, np.nan)
            yield _SlotRows(slice(None), slot, items.with_forecast(chance, found))

    def _by_confidence(
        self, scored: Scored, items: ItemBatch, right: Floats
    ) -> Iterator[_SlotRows]:
        """Forecast only each item's predicted label, since nothing says where an error belongs."""
        labels, truth = len(self.answers), scored.expected.codes[items.drawn]
        predicted = scored.predicted.codes
        own = np.where((predicted < 0) | (predicted >= labels), labels, predicted)
        if self.design is None and scored.amount is not None and (scored.amount < 0).any():
            raise InputError(
                "Negative amounts cannot be shared among classes by a confidence alone. Add labels "
                "or a p_<label> column for each class, or pass --amount '' to count items only."
            )
        # A refusal has no slot of its own among the answers, so it adds only to what may stray.
        rows = np.flatnonzero(own < labels)
        yield _SlotRows(rows, own[rows], items.with_forecast(right, items.labels).take(rows))
        stray = np.where(own < labels, 1 - right, np.nan) if self.design is None else right * 0
        yield _SlotRows(slice(None), labels + own, items.with_forecast(stray, items.labels * 0))
        missed = (truth >= 0) & (truth < labels) & (truth != own[items.drawn])
        if missed.any():
            rows = items.drawn[missed]
            found = items.with_forecast(stray, items.labels * 0 + 1).take(rows)
            yield _SlotRows(rows, truth[missed], found)

    def _sizes(self, scored: Scored, items: ItemBatch, adder: Adder) -> Floats:
        drawn, amount = adder.of(items.drawn), scored.amount
        return np.array(
            [
                *self._drawn_weights(items, adder),
                drawn.sum(1),
                drawn.sum(np.isnan(items.labels)),
                adder.of(np.flatnonzero(scored.refused)).sum(1),
                np.zeros(adder.groups) if amount is None else adder.sum(np.isnan(amount)),
                np.zeros(adder.groups) if amount is None else adder.sum(np.nan_to_num(amount)),
            ]
        )

    def _drawn_weights(self, items: ItemBatch, adder: Adder) -> Floats:
        """Give each group's size, and the sums of its drawn items' weights and squared weights."""
        weights = np.zeros(0) if self.design is None else self.design.weigh(items)[items.drawn]
        return np.array([adder.sum(1), *adder.of(items.drawn).sum(np.array([weights, weights**2]))])

    def _drawn_weights_by_day(self, scored: Scored, items: ItemBatch) -> tuple[list[Key], Floats]:
        if self.design is None or scored.time is None:
            return [], np.zeros((3, 0))
        days = periods(scored, "day")
        keys: list[Key] = [(name,) for name in ("", *days.names)]
        return keys, self._drawn_weights(items, Adder(days.codes + 1, len(keys)))
