"""Measuring reviewers from a table of their answers: agreement, accuracy and careless work."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from truing.errors import InputError
from truing.inputs.labels import on_a_scale
from truing.inputs.options import Source, Where
from truing.inputs.ratings import SYNONYMS, Ratings, read_ratings
from truing.inputs.table import read_table
from truing.policy.values import check_locale, natural_key
from truing.rates import RateLike, parse_rate
from truing.result import Result
from truing.stats.agreement.codes import renumber
from truing.stats.agreement.kappa import Agreement, Weights, kappa_of_codes, places_in_order
from truing.stats.agreement.panel import Level, Panel, scale_values
from truing.stats.arrays import Floats, Ints, whole_number
from truing.stats.careless import Sign, careless_signs
from truing.stats.intervals import Rate, Tally, proportion

MOST_PAIRS = 50
"""Kappa is given for the pairs of reviewers who share the most items, up to this many a question.

With over twenty questions it is given for fewer."""
_BUSIEST = 300


@dataclass(frozen=True, kw_only=True)
class ReviewerPair:
    """Cohen's kappa for two reviewers, on the items that both answered."""

    first: str
    second: str
    kappa: Agreement


@dataclass(frozen=True, kw_only=True)
class Reviewer:
    """One reviewer's work on one question."""

    name: str
    answers: int
    accuracy: Rate
    """On the items with a known answer."""
    judged: int
    """The answers that had a known answer or a majority to be checked against for `sign`."""
    median_seconds: float | None
    sign: Sign | None


@dataclass(frozen=True, kw_only=True)
class QuestionRatings:
    """The team's figures for one question, and its reviewers in order of name."""

    question: str
    answers: int
    items: int
    labels: int
    alpha: Agreement
    fleiss: Agreement
    accuracy: Rate
    """Of all answers to items with a known answer. The interval allows for shared items."""
    median_seconds: float | None
    pairs: tuple[ReviewerPair, ...]
    reviewers: tuple[Reviewer, ...]


@dataclass(frozen=True, kw_only=True)
class ReviewerReport(Result):
    """How well reviewers agree with one another and with known answers."""

    presenter = "truing.reports.reviewers:present"

    source: str
    careless: tuple[str, ...]
    """The reviewers who show a sign of careless work, on any question."""
    confidence_level: float
    questions: tuple[QuestionRatings, ...]
    notes: tuple[str, ...]


def reviewers(
    source: Source,
    *,
    level: Level = "nominal",
    weights: Weights | None = None,
    order: Sequence[Any] | None = None,
    within: int = 0,
    item: str | None = None,
    reviewer: str | None = None,
    label: str | None = None,
    truth: str | None = None,
    seconds: str | None = None,
    by: str | None = None,
    answers: Sequence[str] = (),
    where: Where = (),
    sheet: str | None = None,
    encoding: str | None = None,
    locale: str | None = None,
    confidence_level: RateLike = 0.95,
) -> ReviewerReport:
    """Measure reviewers from a table of item, reviewer and label, and perhaps truth and seconds.

    Parameters
    ----------
    source
        A path, or a Polars, pandas or Arrow table, or a dict of lists.
    level, weights, order
        Alpha's level of measurement, and kappa's weights. Both need labels that are numbers, or
        else their `order`, lowest first.
    within
        How many places off a rating may be and still be right on a known answer. Beside the raw
        agreement there is then the share of answers that are so near each other.
    item, reviewer, label, truth, seconds
        Columns, where their names are not the usual ones.
    by
        A column whose values are measured apart. The default is `question` or `task`.
    answers
        The reviewers' columns, if each has their own and a row is an item.
    where
        Read only these rows: "COLUMN=VALUE", a list of those, or a mapping.
    sheet, encoding, locale
        How to read the file, as for `evaluate`.
    confidence_level
        How sure each interval is, such as 0.95 or "95%".

    Returns
    -------
    ReviewerReport
        Agreement and accuracy for each question, and the reviewers who show a sign of `careless`
        work.

    Raises
    ------
    InputError
        If the table cannot be read, lacks a column or holds a bad value.

    Examples
    --------
    >>> table = {"rater 1": ["a", "a", "b", "b"], "rater 2": ["a", "a", "b", "a"]}
    >>> reviewers(table).questions[0].pairs[0].kappa.estimate
    0.5
    """
    interval_level = parse_rate(confidence_level, "confidence_level")
    within = whole_number(within, "within", 0)
    if locale:
        check_locale(locale)
    named = {"item": item, "reviewer": reviewer, "label": label}
    named |= {"truth": truth, "seconds": seconds, "by": by}
    expect = [*filter(None, named.values()), *answers, *(n for s in SYNONYMS.values() for n in s)]
    table = read_table(source, expect=expect, sheet=sheet, encoding=encoding, locale=locale)
    found, notes = read_ratings(table.where(where), named, answers)
    name = table.name
    del table
    pairs = min(MOST_PAIRS, max(3, 20 * MOST_PAIRS // len(found)))
    questions = tuple(
        _measure_question(each, level, weights, order, within, interval_level, pairs)
        for each in found
    )
    careless = {each.name for question in questions for each in question.reviewers if each.sign}
    return ReviewerReport(
        source=name,
        careless=tuple(sorted(careless, key=natural_key)),
        confidence_level=interval_level,
        questions=questions,
        notes=tuple(notes),
    )


def _measure_question(
    ratings: Ratings,
    level: Level,
    weights: Weights | None,
    order: Sequence[Any] | None,
    within: int,
    interval_level: float,
    most_pairs: int,
) -> QuestionRatings:
    person, people = renumber(ratings.reviewer.codes.astype(np.intp))
    names = [ratings.reviewer.names[at] for at in people.tolist()]
    label, used = renumber(ratings.label.codes)
    if order is not None and level == "nominal" and weights is None and not within:
        raise InputError(
            "An order has no effect by itself. Add --level ordinal, --weights or --within."
        )
    values, places = _scale([ratings.label.names[at] for at in used], level, weights, order)
    panel = Panel(ratings.item, label, len(used), interval_level)
    signs, judged = careless_signs(
        ratings.item, person, ratings.label.codes, ratings.truth, list(ratings.label.names)
    )
    known = ratings.truth >= 0
    right = (ratings.label.codes == ratings.truth)[known]
    alpha = panel.alpha(level, values)
    if within:
        points = _points(ratings, order)
        right = abs(points[ratings.label.codes[known]] - points[ratings.truth[known]]) <= within
        alpha = replace(alpha, near=panel.near(points[used], within), within=within)
    accuracies = Tally.by_group(person[known], len(names), right, None).rates(1.0, interval_level)
    sizes, (median, medians) = np.bincount(person), _medians(person, ratings.seconds)
    each = [
        Reviewer(
            name=name,
            answers=int(sizes[at]),
            accuracy=accuracies[at],
            judged=int(judged[at]),
            median_seconds=medians.get(at),
            sign=signs.get(at),
        )
        for at, name in enumerate(names)
    ]
    pairs = []
    for first, second, one, other in _pairs(ratings.item, person, label, sizes, most_pairs):
        kappa = kappa_of_codes(
            one, other, weights=weights, places=places, confidence_level=interval_level
        )
        if within:
            near = (one >= 0) & (abs(points[used[one]] - points[used[other]]) <= within)
            rate = proportion(int(near.sum()), kappa.items, interval_level)
            kappa = replace(kappa, near=rate, within=within)
        first_name, second_name = sorted((names[first], names[second]), key=natural_key)
        pairs.append(ReviewerPair(first=first_name, second=second_name, kappa=kappa))
    return QuestionRatings(
        question=ratings.question,
        answers=len(label),
        items=int(np.count_nonzero(np.bincount(ratings.item))),
        labels=len(used),
        alpha=alpha,
        fleiss=panel.fleiss(),
        accuracy=_team_accuracy(ratings.item[known], right, interval_level),
        median_seconds=median,
        pairs=tuple(pairs),
        reviewers=tuple(sorted(each, key=lambda reviewer: natural_key(reviewer.name))),
    )


def _scale(
    names: list[str], level: Level, weights: Weights | None, order: Sequence[Any] | None
) -> tuple[Floats | None, Floats | None]:
    """Place the labels on a scale, for alpha and for kappa, where those need one."""
    labels, order = on_a_scale(names, order)
    return scale_values(labels, level, order), places_in_order(labels, order) if weights else None


def _points(ratings: Ratings, order: Sequence[Any] | None) -> Floats:
    """Give each label and known answer its place in `order`, or else its number."""
    used = np.union1d(ratings.label.codes, ratings.truth[ratings.truth >= 0])
    labels, order = on_a_scale([ratings.label.names[at] for at in used], order)
    points = np.zeros(len(ratings.label.names))
    if order is not None:
        points[used] = places_in_order(labels, order)
    elif all(isinstance(each, float) and each.is_integer() for each in labels):
        points[used] = labels  # so that a point which nobody gave still lies between its neighbours
    else:
        raise InputError("These labels are not whole numbers, so give their order, lowest first.")
    return points


def _medians(person: Ints, seconds: Floats | None) -> tuple[float | None, dict[int, float]]:
    if seconds is None:
        return None, {}
    frame = pl.DataFrame({"person": person, "seconds": seconds}, nan_to_null=True)
    return frame.select(pl.median("seconds")).item(), dict(frame.group_by("person").median().rows())


def _team_accuracy(item: Ints, right: Any, interval_level: float) -> Rate:
    """Answers to one hard item fail together, so they count for fewer independent trials."""
    sizes, hits, answers = np.bincount(item), np.bincount(item, right), max(len(item), 1)
    share = hits.sum() / answers
    # One more item, wholly at odds with the rest, keeps a clean sample from claiming too much.
    spread = ((hits - share * sizes) ** 2).sum() + (sizes @ sizes / answers) ** 2
    effect = max(1, spread / (answers * share * (1 - share) + max(sizes @ sizes / answers, 1)))
    rate = Tally.of_counts(hits.sum() / effect, len(item) / effect).rate(1.0, interval_level)
    return replace(rate, count=round(hits.sum()), total=len(item))


def _pairs(
    item: Ints, person: Ints, label: Ints, sizes: Ints, most: int
) -> Iterator[tuple[int, int, Ints, Ints]]:
    """Give the pairs of reviewers who share the most items, with their labels for those items.

    The items are all of the second's, so the first's label is -1 where they gave none.
    """
    from scipy.sparse import csr_array

    busiest = np.sort(np.argsort(-sizes, kind="stable")[:_BUSIEST])
    answers = csr_array(((label + 1).astype(np.int32), (person, item)))[busiest]
    present = answers.sign()
    shared = np.triu((present @ present.T).toarray(), 1)
    best = np.argsort(-shared, axis=None, kind="stable")[: min(most, np.count_nonzero(shared))]
    starts, theirs, filled = answers.indptr, np.zeros(answers.shape[1], np.int32), None
    for first, second in zip(*np.divmod(np.sort(best), len(busiest)), strict=True):
        one, other = (slice(starts[at], starts[at + 1]) for at in (first, second))
        if first != filled:
            theirs[:], filled = 0, first
            theirs[answers.indices[one]] = answers.data[one]
        labels = theirs[answers.indices[other]] - 1, answers.data[other] - 1
        yield busiest[first], busiest[second], *labels
