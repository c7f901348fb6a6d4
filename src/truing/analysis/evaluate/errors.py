"""Which errors a model makes, and which rows to look at first."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from truing.analysis.evaluate.sample import Sample, pick
from truing.inputs.cells import as_series, texts
from truing.inputs.interpret.answers import agree
from truing.inputs.interpret.structured import differences
from truing.inputs.scored import Scored
from truing.policy.scores import Coded
from truing.policy.values import text_key
from truing.stats.agreement.kappa import kappa_of_codes, ordered_kappa
from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.intervals import Rate, Tally

MATRIX_LABELS = 14
PAIRS = 50
ROWS_TO_CHECK = 20


@dataclass(frozen=True, kw_only=True)
class AnswerAccuracy:
    """How one answer fares, among labelled items that the model answered."""

    answer: str
    false: Rate
    """Of all those items, how many were wrongly given this answer: a false approve, say."""
    precision: Rate
    """Of the items given this answer, how many were right."""
    recall: Rate
    """Of the items whose truth is this answer, how many were given it."""


def answers(
    sample: Sample, within: Bools | None = None, most: int | None = None
) -> list[AnswerAccuracy]:
    """Give each kind of error, or the `most` common, for all answered items or those `within`.

    A field has none.
    """
    scored = sample.scored
    if not scored.question.has_label_list:
        return []
    names, codes, right = scored.predicted.names, scored.predicted.codes, ~sample.wrong
    size, level, (settled, open_) = len(names), sample.level, sample.drawn(within)
    given, true = (sample.tally(right, settled, by, size) for by in (codes, scored.expected.codes))
    seen = given.totals()[0] + true.totals()[0] > 0
    kinds = np.flatnonzero(seen | (size == 2 and seen.any()))
    if most is not None:
        kinds = np.sort(kinds[np.argsort(-given.miss_weight[kinds], kind="stable")[:most]])
    false = given.flipped().among(sample.tally(settled, settled).at(0))
    if sample.cluster is not None:
        wrong = np.flatnonzero(sample.wrong & settled)
        false = sample.allow_for_overlap(false, wrong, codes[wrong], settled, None, 1)
    waiting = sample.tally(open_, open_, codes, size)
    heaviest = sample.heaviest(codes, size, within)[kinds]
    columns = (
        false.at(kinds).rates(sample.max_weight, level, waiting.at(kinds)),
        given.at(kinds).rates(heaviest, level, waiting.at(kinds)),
        # An unresolved item's truth could be any answer.
        true.at(kinds).rates(sample.max_weight, level, sample.tally(open_, open_).at(0)),
    )
    return [
        AnswerAccuracy(answer=names[at], false=wrong, precision=precision, recall=recall)
        for at, wrong, precision, recall in zip(kinds.tolist(), *columns, strict=True)
    ]


@dataclass(frozen=True, kw_only=True)
class ConfusedPair:
    """One truth mistaken for one answer."""

    expected: str
    predicted: str
    count: int
    share_of_errors: float
    share_of_expected: Rate


@dataclass(frozen=True, kw_only=True)
class Confusion:
    """The confusion matrix, cut down to the labels in the most confused pairs if there are many."""

    labels: list[str]
    other_labels: int
    """How many labels share one last row and column. If none, there is no such row."""
    counts: list[list[int]]
    """Labelled rows, with a row for each truth and a column for each answer."""
    shares: list[list[float]]
    """The same cells as weighted shares of all labelled items."""
    pairs: list[ConfusedPair]


def confusion(sample: Sample) -> Confusion | None:
    """Count truths against answers. A field's values make no matrix."""
    scored, rows = sample.scored, sample.scored.labelled
    if not scored.question.has_label_list or not rows.any():
        return None
    names, weights = scored.predicted.names, pick(scored.weights, rows)
    truth, answer = pick(scored.expected.codes, rows), pick(scored.predicted.codes, rows)
    pairs = _pairs(sample)
    shown = list(range(len(names)))
    if len(names) > MATRIX_LABELS + 1:
        confused = dict.fromkeys(name for p in pairs for name in (p.expected, p.predicted))
        commonest = np.argsort(-np.bincount(truth, weights), kind="stable")[:MATRIX_LABELS]
        positions = [*map(names.index, list(confused)[:MATRIX_LABELS]), *commonest.tolist()]
        shown = list(dict.fromkeys(positions))[:MATRIX_LABELS]
    size = len(shown) + (len(shown) < len(names))
    place = np.full(len(names), len(shown), dtype=np.uint8)
    place[shown] = range(len(shown))
    cell = place[truth] * np.uint8(size) + place[answer]
    counts = np.bincount(cell, minlength=size**2)
    mass = counts if weights is None else np.bincount(cell, weights, size**2)
    return Confusion(
        labels=[names[at] for at in shown],
        other_labels=len(names) - len(shown),
        counts=counts.reshape(size, size).tolist(),
        shares=(mass / mass.sum()).reshape(size, size).tolist(),
        pairs=pairs,
    )


def _pairs(sample: Sample) -> list[ConfusedPair]:
    scored, wrong = sample.scored, np.flatnonzero(sample.wrong)
    names, truth = scored.predicted.names, scored.expected.codes
    cell = truth[wrong].astype(np.int64) * len(names) + scored.predicted.codes[wrong]
    cells, place = np.unique(cell, return_inverse=True)
    weights, cluster = scored.weights_of(wrong), pick(sample.cluster, sample.wrong)
    errors = Tally.by_group(place, len(cells), np.ones(len(wrong), dtype=bool), weights, cluster)
    top = np.argsort(-errors.hit_weight, kind="stable")[:PAIRS]
    expected, predicted = np.divmod(cells[top], len(names))
    totals = sample.tally(scored.labelled, scored.labelled, truth, len(names))
    pairs = errors.among(totals.at(cells // len(names)))
    pairs = sample.allow_for_overlap(pairs, wrong, place, scored.labelled, truth, len(names))
    pairs = pairs.at(top)
    return [
        ConfusedPair(
            expected=names[expected[at]],
            predicted=names[predicted[at]],
            count=rate.count,
            share_of_errors=float(pairs.hit_weight[at] / errors.hit_weight.sum()),
            share_of_expected=rate,
        )
        for at, rate in enumerate(pairs.rates(sample.max_weight, sample.level))
    ]


@dataclass(frozen=True, kw_only=True)
class WrongPart:
    """One tag or member, and one way in which the model gets it wrong."""

    part: str
    problem: str
    """``"missing"``, ``"extra"`` or ``"wrong"``."""
    share_of_errors: Rate
    """Of the wrong answers, how many have this fault. One answer may have several."""


def wrong_parts(sample: Sample) -> list[WrongPart]:
    """Give the commonest faults in tags, records or rows. Other answers have no parts."""
    scored = sample.scored
    if not (structure := scored.question.structure) or scored.graded:
        return []
    wrong, faults = np.flatnonzero(sample.wrong), defaultdict[tuple[str, str], list[int]](list)
    given, true = (as_series(column[wrong]) for column in (scored.predicted, scored.expected))
    spelt: dict[str, str] = {}
    for at, found in enumerate(differences(structure, given, true)):
        for part, problem in found:
            faults[spelt.setdefault(text_key(part), part), problem].append(at)
    errors = sample.take(wrong)
    weights = np.ones(len(wrong)) if errors.scored.weights is None else errors.scored.weights
    listed = []
    for fault in sorted(faults, key=lambda each: (-weights[faults[each]].sum(), each))[:PAIRS]:
        has_it = np.bincount(faults[fault], minlength=len(wrong)) > 0
        share = errors.tally(has_it, errors.wrong).rate(sample.max_weight, sample.level)
        listed.append(WrongPart(part=fault[0], problem=fault[1], share_of_errors=share))
    return listed


@dataclass(frozen=True, kw_only=True)
class Item:
    """One row of the user's table."""

    row: int
    id: str | None
    expected: str | None
    predicted: str | None
    confidence: float
    shown: dict[str, str | None]
    """The cells of the columns that the user asked to see."""


def highest(rows: Bools, score: Floats, most: int) -> Ints:
    """Find the `most` highest scores among some rows, with earlier rows first on a tie."""
    found = np.flatnonzero(rows)
    if len(found) > most:
        scores = score[found]
        cut = np.partition(scores, -most)[-most]
        found = np.concatenate([found[scores > cut], found[scores == cut][:most]])
    return found[np.argsort(-score[found], kind="stable")[:most]]


def items(scored: Scored, rows: Ints) -> list[Item]:
    """Describe a few rows as the user would find them in the table."""

    def cells(column: Coded | None) -> list[str | None]:
        return [None] * len(rows) if column is None else texts(column, rows)

    known = scored.answers_known
    ids, kept = cells(scored.ids), {name: cells(column) for name, column in scored.kept.items()}
    expected, predicted = (cells(c if known else None) for c in (scored.expected, scored.predicted))
    return [
        Item(
            row=int(scored.row_number(row)),
            id=ids[at],
            expected=expected[at],
            predicted=predicted[at],
            confidence=float(scored.confidence[row]),
            shown={name: column[at] for name, column in kept.items()},
        )
        for at, row in enumerate(rows.tolist())
    ]


def confidently_wrong(sample: Sample) -> list[Item]:
    """Give the wrong rows of highest confidence, where mistaken labels gather."""
    return items(sample.scored, highest(sample.wrong, sample.scored.confidence, ROWS_TO_CHECK))


@dataclass(frozen=True, kw_only=True)
class Labellers:
    """How often two labellers agree, which is about the best accuracy that labels can show."""

    agreement: Rate
    kappa: float | None
    """Cohen's, weighted if labels are ordered. None for a field, or for only one answer."""
    accuracy_where_agreed: Rate


def labellers(sample: Sample) -> Labellers | None:
    """Compare the label with a second labeller's, on the rows that have both."""
    scored = sample.scored
    if scored.second is None:
        return None
    first, second = scored.expected.codes, scored.second.codes
    both = (first >= 0) & (second >= 0)
    if not both.any():
        return None
    agreed = agree(scored.question, scored.expected, scored.second, scored.types) == 1
    agreement, accuracy = (
        sample.tally(hit, rows).rate(sample.max_weight, sample.level)
        for hit, rows in ((agreed, both), (~sample.wrong, agreed & scored.labelled))
    )
    kappa = None
    if scored.question.has_label_list:
        weights = pick(scored.weights, both)
        counts = None if weights is None else weights / weights.mean()
        if scored.question.is_ordered:
            labels = len(scored.question.labels)
            kappa = ordered_kappa(first[both], second[both], labels, counts).estimate
        else:
            kappa = kappa_of_codes(first[both], second[both], counts).estimate
    return Labellers(agreement=agreement, kappa=kappa, accuracy_where_agreed=accuracy)
