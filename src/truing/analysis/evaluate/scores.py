"""What a score is worth: its measures, its bands, and automation against error."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from truing.analysis.documents import drawn_whole
from truing.analysis.drawn import drawn
from truing.analysis.evaluate.sample import Sample, pick
from truing.errors import LimitError
from truing.rates import RateLike, parse_rate
from truing.stats.arrays import edges_reached
from truing.stats.clusters import related
from truing.stats.documents import Documents
from truing.stats.intervals import Rate
from truing.stats.means import Estimate, bounded_mean
from truing.stats.metrics import BINS, Corp, bin_of, surprise
from truing.stats.pool import percentiles, tally_above

DEFAULT_EDGES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.97, 0.99)
MAX_BANDS = 1000
HISTOGRAM_BINS = 50


@dataclass(frozen=True, kw_only=True)
class ScoreMeasures:
    """The measures of a score, each with its interval, or None where it is undefined."""

    ece: Estimate | None
    brier: Estimate | None
    log_loss: Estimate | None
    auc: Estimate | None
    corp: Corp | None
    ece_noise: float | None
    """About the ECE that an honest score would show on this many labels."""
    log_loss_of_vectors: bool
    """Whether log loss is over all the labels' probabilities, and not the score alone."""


def measures(sample: Sample) -> ScoreMeasures:
    """Judge the score against what it forecasts: a yes, or else that the answer is right."""
    ranking, scored = sample.ranking(), sample.scored
    vectors = scored.probabilities is not None and scored.question.has_probability_vector
    [ece], [brier], [auc] = sample.measures(ranking)
    loss = _vector_loss(sample) if vectors else ranking.log_loss()[0]
    if loss and (open_ := sample.unresolved).any():
        chances = np.array([scored.score[open_].min(), 1 - scored.score[open_].max()])
        if vectors and scored.probabilities is not None:
            chances = scored.probabilities[open_]
        most = float(surprise(chances.min()))
        loss = loss.with_unknown(float(sample.unresolved_share()[0]), 0, most)
    return ScoreMeasures(
        ece=ece,
        brier=brier,
        log_loss=loss,
        auc=auc,
        corp=ranking.corp(),
        ece_noise=float(ranking.ece_noise()[0]) if ece else None,
        log_loss_of_vectors=vectors,
    )


def _vector_loss(sample: Sample) -> Estimate | None:
    scored, vectors = sample.scored, sample.scored.probabilities
    rows = np.flatnonzero(scored.labelled)
    if vectors is None or not len(rows):
        return None
    truth = scored.expected.codes[rows]
    listed = truth < vectors.shape[1]  # a truth that the model has no column for got nothing
    loss = surprise(np.where(listed, vectors[rows, truth * listed], 0))
    most = max(float(loss.max()), float(surprise(1 - scored.score[rows].max())))
    weights, tail = pick(scored.weights, scored.labelled), (1 - sample.level) / 2
    return bounded_mean(
        loss,
        weights,
        span=(0, most),
        max_weight=sample.max_weight,
        tail=tail,
        cluster=pick(sample.cluster, scored.labelled),
    )


@dataclass(frozen=True, kw_only=True)
class Band:
    """Confidences from `lower` up to `upper`. Only the top band includes its upper edge."""

    lower: float
    upper: float
    count: int
    """Labelled rows."""
    items: int
    share: float
    """Of all traffic, refusals included."""
    mean_confidence: float | None
    accuracy: Rate


def band_edges(stated: str | Iterable[RateLike] | None) -> list[float]:
    """Read edges in any order, from a list or from text, and add 0 and 1.

    >>> band_edges("97%, 0.9")
    [0.0, 0.9, 0.97, 1.0]
    """
    if isinstance(stated, str | float):
        stated = re.findall(r"[^\s,;%]+(?:\s*%)?", str(stated))
    inner = DEFAULT_EDGES if stated is None else stated
    edges = sorted({0.0, 1.0, *(parse_rate(edge, "A band edge", closed=True) for edge in inner)})
    if len(edges) > MAX_BANDS + 1:
        raise LimitError(f"There are {len(edges) - 1:,} bands, and the limit is {MAX_BANDS:,}.")
    return edges


def bands(sample: Sample, edges: Sequence[float]) -> list[Band]:
    """Tabulate accuracy by confidence, lowest band first."""
    scored, size = sample.scored, len(edges) - 1
    band = edges_reached(edges[1:-1], scored.confidence)
    answered = ~scored.refused
    items = np.bincount(pick(band, answered), minlength=size)
    mass = items
    if sample.mass is not None:
        mass = np.bincount(band[answered], sample.mass[answered], size)
    total = len(scored) if sample.mass is None else sample.mass.sum()
    rows = zip(
        pairwise(edges),
        items.tolist(),
        (mass / total).tolist(),
        sample.means(scored.confidence, band, size),
        sample.rates(~sample.wrong, band, size),
        strict=True,
    )
    floor = 0.5 if scored.question.score_is_probability else 0.0  # no confidence can be lower
    return [
        Band(
            lower=lower,
            upper=upper,
            count=accuracy.total,
            items=count,
            share=share,
            mean_confidence=mean,
            accuracy=accuracy,
        )
        for (lower, upper), count, share, mean, accuracy in rows
        if upper > floor
    ]


def band_rule(rising: Sequence[Band], max_error: float) -> float | None:
    """Give the lowest edge above which each band's observed error is within tolerance.

    It takes what was observed at its word, so it carries no guarantee.
    """
    threshold = None
    for band in (band for band in reversed(rising) if band.items):
        if 1 - (band.accuracy.estimate or 0) > max_error + 1e-12:
            break
        threshold = band.lower
    return threshold


@dataclass(frozen=True, kw_only=True)
class Bin:
    """One of ECE's bins: the mean score in it, and how often what it forecast came true."""

    lower: float
    upper: float
    mean_score: float
    observed: Rate


def reliability(sample: Sample) -> list[Bin]:
    """Give the points of a reliability diagram, leaving out bins with no labels."""
    place = bin_of(sample.scored.score)
    means = sample.means(sample.scored.score, place, BINS)
    return [
        Bin(lower=at / BINS, upper=(at + 1) / BINS, mean_score=means[at], observed=observed)
        for at, observed in enumerate(sample.rates(sample.happened, place, BINS))
        if observed.total
    ]


def histogram(sample: Sample) -> list[float]:
    """Give the share of answered traffic in equal bins of score, each with its lower edge."""
    answered = ~sample.scored.refused
    # The nudge keeps a score such as 0.58, which is a little less in binary, on its own edge.
    place = (pick(sample.scored.score, answered) * HISTOGRAM_BINS + 1e-9).astype(np.intp)
    place = np.minimum(place, HISTOGRAM_BINS - 1, out=place)
    mass = np.bincount(place, pick(sample.mass, answered), HISTOGRAM_BINS)
    return list((mass / (mass.sum() or 1)).tolist())


@dataclass(frozen=True, kw_only=True)
class Cut:
    """What automating at one threshold would have done. Its interval is for this one alone."""

    threshold: float
    automation_rate: float
    error: Rate


def curve(sample: Sample) -> list[Cut]:
    """Sweep the thresholds at each 1% of traffic, strictest first.

    Unresolved rows count as errors, as they do in a certificate.
    """
    scored, answered = sample.scored, ~sample.scored.refused
    if not scored.labelled.any():
        return []
    cuts, mass = percentiles(pick(scored.confidence, answered), pick(sample.mass, answered))
    rows = scored.labelled | sample.unresolved
    score, wrong = pick(scored.confidence, rows), pick(sample.wrong | sample.unresolved, rows)
    tally = tally_above(cuts, score, wrong, pick(scored.weights, rows), pick(sample.cluster, rows))
    shares = mass / (len(scored) if sample.mass is None else sample.mass.sum())
    errors = tally.rates(sample.max_weight, sample.level)
    return [
        Cut(threshold=cut, automation_rate=min(share, 1.0), error=error)
        for cut, share, error in zip(cuts.tolist(), shares.tolist(), errors, strict=True)
        if error.total
    ]


def document_curve(sample: Sample, by_field: Sequence[Cut]) -> list[Cut]:
    """Judge the same thresholds by whole documents, as a tolerance per document does."""
    whole = drawn_whole(replace(sample.scored, time=None), drawn(sample.scored))
    rows = np.flatnonzero((whole.labelled | whole.unresolved) & ~whole.refused)
    if whole.document is None or not by_field:
        return []
    documents = Documents.of(whole.document[rows], whole.confidence[rows], whole.correct[rows] != 1)
    weights, cluster = (
        None if each is None else documents.shared(each[rows])
        for each in (whole.weights, whole.cluster)
    )
    cuts = np.array([cut.threshold for cut in by_field])
    tally = documents.tally_above(cuts, weights, related(cluster))
    errors = tally.rates(sample.max_weight, sample.level)
    return [replace(cut, error=error) for cut, error in zip(by_field, errors, strict=True)]
