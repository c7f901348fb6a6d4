"""Certifying a threshold: finding those that are shown to keep a tolerance, and choosing one."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from truing.rates import RateLike, parse_rate
from truing.result import Result
from truing.stats.arrays import Bools, Floats, Ints, as_outcomes, as_probabilities, as_weights
from truing.stats.clusters import as_clusters, related
from truing.stats.documents import Documents
from truing.stats.intervals import Rate, Tally, heaviest
from truing.stats.planning import labels_likely_enough, labels_needed, retry_risk, round_up
from truing.stats.pool import best_pass, first_reached, percentiles, tally_above, traffic_weights

_ROUND_TOLERANCES = (
    *(step * size for size in (1e-4, 1e-3) for step in (1, 2, 3, 5)),
    *(percent / 100 for percent in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40)),
)


@dataclass(frozen=True, kw_only=True)
class Shortfall:
    """Why nothing was certified, and what would change that.

    Labels that could have passed have spent the risk, even though they failed. Any further try,
    with more labels or a looser tolerance, must therefore be made at `retry_confidence_level`.
    """

    reason: Literal[
        "no_items",
        "too_few_labels",
        "too_few_clusters",
        "uneven_weights",
        "too_close",
        "too_many_errors",
    ]
    """With too few labels or clusters, or uneven weights, even faultless labels would have failed.
    Too close means that the errors seen were under the tolerance, but not clearly so."""
    fewest_labels: int
    """Unrelated labels above a threshold that the tolerance takes even if none of them is wrong."""
    more_labels: int | None = None
    """Random labels to add, which usually do if the true error is half the tolerance. Given only
    where these labels could not have passed, so that adding to them costs no risk."""
    best_error: Rate | None = None
    """The lowest error rate seen above any threshold with a fair number of labels."""
    retry_confidence_level: float | None = None
    retry_labels: int | None = None
    """Random labels in all that would probably do at that level; None if no number would."""
    attainable_max_error: float | None = None
    """The tightest round tolerance that these labels certify at that level."""
    attainable_automation_rate: float | None = None


@dataclass(frozen=True, kw_only=True)
class Certification(Result):
    """A threshold that keeps `max_error`, except with probability 1 - `confidence_level`."""

    presenter: ClassVar[str] = "truing.reports.certificate:present"

    threshold: float | None
    """Automate at this raw confidence and above. None if nothing is certified."""
    automation_rate: float
    """The share of `items` at or above the threshold."""
    max_error: float
    confidence_level: float
    labels: int
    items: int
    clusters: int | None = None
    """How many clusters the labels fall in. None if no two of them are related."""
    documents: int | None = None
    """How many documents the labels fall in, if the tolerance is per document. `max_error`, `error`
    and the `shortfall` then count documents, and the other figures still count their fields."""
    error: Rate | None = None
    """Errors seen among the labels at or above the threshold, with unresolved ones as errors."""
    exact: bool = True
    """False where the guarantee rests on simulation: with unequal weights or clusters, or where
    the labelled rows are over a tenth of those that gave the candidate thresholds."""
    shortfall: Shortfall | None = None


def certify(
    confidence: ArrayLike,
    correct: ArrayLike,
    *,
    max_error: RateLike,
    weights: ArrayLike | None = None,
    max_weight: float | None = None,
    pending: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    confidence_level: RateLike = 0.95,
    most_lenient: bool = False,
) -> Certification:
    """Find a lenient threshold above which the error rate is shown to be within tolerance.

    Thresholds are tested from strict to lenient, from up to four starting points that share the
    risk (the fallback procedure). The error need not fall as confidence rises. The most lenient
    pass is taken, unless the items that it adds to a stricter one are more often wrong than right.

    Assumes that labels were drawn at random, in a number fixed beforehand, were made blind, and
    did not train the model. Trying again voids the guarantee, except as the `shortfall` advises.

    Parameters
    ----------
    confidence
        The raw confidence in each item's answer. NaN is a refusal, which is never automated.
    correct
        1 or 0; NaN for an unlabelled item, which still counts in the automation rate.
    max_error
        The tolerance: the largest error rate that you accept among automated items, such as "2%".
    weights, max_weight, pending, cluster
        As for `error_rate`. Pending items count as errors.
    confidence_level
        How sure it must be that the threshold keeps the tolerance.
    most_lenient
        Take the most lenient pass, even if what it adds is more often wrong than right.

    Returns
    -------
    Certification
        Its `threshold` is None if the labels certify nothing, and `shortfall` then says why.

    Raises
    ------
    InputError
        If the arrays differ in length, or a value is out of range.

    Examples
    --------
    >>> certify([0.99] * 400 + [0.6] * 100, [1] * 450 + [0] * 50, max_error="2%").threshold
    0.99
    """
    alpha = parse_rate(max_error, "max_error")
    level = parse_rate(confidence_level, "confidence_level")
    score = as_probabilities(confidence, "confidence")
    outcome = as_outcomes(correct, "correct", like=score)
    drawn = ~np.isnan(outcome)
    if pending is not None:
        drawn |= as_outcomes(pending, "pending", like=score) == 1
    weight = as_weights(weights, needed=drawn)
    wrong = outcome != 1
    codes = None if cluster is None else as_clusters(cluster, len(score))
    if weight is not None and (weight == 0).any():
        codes = None if codes is None else codes[weight != 0]
        score, wrong, drawn, weight = (a[weight != 0] for a in (score, wrong, drawn, weight))
    traffic = traffic_weights(weight, drawn)
    rows = score, wrong, drawn, weight, traffic
    return certify_rows(*rows, max_weight, alpha, level, codes, most_lenient=most_lenient)


def certify_rows(
    score: Floats,
    wrong: Bools,
    drawn: Bools,
    weights: Floats | None,
    traffic: Floats | None,
    max_weight: float | None,
    max_error: float,
    confidence_level: float,
    cluster: Ints | None = None,
    document: Ints | None = None,
    *,
    most_lenient: bool = False,
) -> Certification:
    """Certify checked arrays. `traffic` is what each row stands for; a NaN score is left out.

    `cluster` has a code for each row, which is negative for a row on its own. With a `document`
    for each row, the tolerance is per document. A document's rows must then share their weight and
    their cluster, and be `drawn` all together or not at all.
    """
    risk, answered = 1 - confidence_level, ~np.isnan(score)
    labelled = drawn & answered
    labels, whole = int(np.count_nonzero(labelled)), None
    if document is None:
        cluster = related(cluster, labelled)
    else:
        whole = Documents.of(document[labelled], score[labelled], wrong[labelled])
        cluster = None if cluster is None else related(whole.shared(cluster[labelled]))
    threshold, share, error, shortfall = None, 0.0, None, None
    if not labels:
        fewest = labels_needed(max_error, risk)
        shortfall = Shortfall(reason="no_items", fewest_labels=fewest)
        if answered.any():
            shortfall = Shortfall(reason="too_few_labels", fewest_labels=fewest)
    else:
        given = score, wrong, answered, labelled, weights, traffic, max_weight, cluster
        sweep = _Sweep.of_documents(whole, *given) if whole else _Sweep.of(*given)
        if most_lenient:
            sweep = replace(sweep, gain=0.0)
        if (at := sweep.walk(max_error, risk)) is None:
            shortfall = sweep.shortfall(max_error, risk)
        else:
            threshold, share = float(sweep.cuts[at]), float(sweep.share[at])
            error = sweep.tally.at(at).rate(sweep.max_weight[at], confidence_level)
    even = weights is None or not labels or bool(np.nanmin(weights) == sweep.max_weight.max())
    unrelated = cluster is None and whole is None
    return Certification(
        threshold=threshold,
        automation_rate=share,
        max_error=max_error,
        confidence_level=confidence_level,
        labels=labels,
        items=len(score),
        clusters=None if cluster is None else int(cluster.max()) + 1,
        documents=None if whole is None else len(whole.top),
        error=error,
        exact=even and unrelated and 10 * labels <= int(np.count_nonzero(answered)),
        shortfall=shortfall,
    )


@dataclass(frozen=True)
class _Sweep:
    """The candidate thresholds, strictest first, and the evidence above each."""

    cuts: Floats
    share: Floats
    tally: Tally
    expected: Floats
    """How many equal labels' worth each candidate should hold, known without their values."""
    max_weight: Floats
    gain: Floats | float = 0.0
    """The weight of the right rows less that of the wrong ones, which chooses among the passes."""

    @classmethod
    def of(
        cls,
        score: Floats,
        wrong: Bools,
        answered: Bools,
        labelled: Bools,
        weights: Floats | None,
        traffic: Floats | None,
        max_weight: float | None,
        cluster: Ints | None,
    ) -> _Sweep:
        """Tally the candidates. `cluster` is for the labelled rows alone."""
        pool = slice(None) if answered.all() else answered
        sample = slice(None) if labelled.all() else labelled
        cuts, mass = percentiles(score[pool], None if traffic is None else traffic[pool])
        share = mass / (len(score) if traffic is None else traffic.sum())
        rows = score[sample], wrong[sample], None if weights is None else weights[sample]
        tally = tally_above(cuts, *rows, cluster)
        most = np.full(len(cuts), heaviest(weights, max_weight))
        if weights is None:
            expected = mass / mass[-1] * np.count_nonzero(labelled)
        elif traffic is None and not np.isnan(weights).any():
            # The whole pool's weights are known, and with them the heaviest in each candidate.
            place, weight = first_reached(cuts, score[pool]), weights[pool]
            scale = np.count_nonzero(labelled) / np.sum(1 / weight)
            expected = scale * mass**2 / np.cumsum(np.bincount(place, weight, len(cuts)))
            if max_weight is None:
                most[:] = 0
                np.maximum.at(most, place, weight)
                most = np.maximum.accumulate(most)
        else:
            apart = tally if cluster is None else tally_above(cuts, *rows)
            squares = np.maximum(apart.hit_square + apart.miss_square, np.finfo(float).tiny)
            expected = (apart.hit_weight + apart.miss_weight) ** 2 / squares
        if cluster is not None:
            expected = expected / np.maximum(tally.largest, 1)
        return cls(cuts, share, tally, expected, most, tally.miss_weight - tally.hit_weight)

    @classmethod
    def of_documents(
        cls,
        documents: Documents,
        score: Floats,
        wrong: Bools,
        answered: Bools,
        labelled: Bools,
        weights: Floats | None,
        traffic: Floats | None,
        max_weight: float | None,
        cluster: Ints | None,
    ) -> _Sweep:
        """Tally the labelled rows' documents, with a `cluster` for each, at the same candidates."""
        cuts, mass = percentiles(score[answered], None if traffic is None else traffic[answered])
        share = mass / (len(score) if traffic is None else traffic.sum())
        of_fields = None if weights is None else weights[labelled]
        fields = tally_above(cuts, score[labelled], wrong[labelled], of_fields)
        weight = None if of_fields is None else documents.shared(of_fields)
        tally = documents.tally_above(cuts, weight, cluster)
        apart = tally_above(cuts, documents.top, np.ones(len(documents.top), bool), weight)
        expected = apart.hit_weight**2 / np.maximum(apart.hit_square, np.finfo(float).tiny)
        most = np.full(len(cuts), heaviest(weights, max_weight))
        gain = fields.miss_weight - fields.hit_weight
        return cls(cuts, share, tally, expected / np.maximum(tally.largest, 1), most, gain)

    def walk(self, alpha: float, risk: float) -> int | None:
        """Give the position of the best candidate that passes."""
        p_values = self.tally.p_value(alpha, self.max_weight)
        if not (p_values <= risk * (1 + 1e-9)).any():  # No candidate gets more than all the risk.
            return None
        given = self._starts(alpha, risk)
        passed, level = np.zeros(len(given), dtype=bool), 0.0
        for at, p_value in enumerate(p_values.tolist()):
            level += given[at]
            if level > 0 and p_value <= level:
                passed[at] = True
            else:
                level = 0.0
        return int(best_pass(passed, self.gain, alpha)) if passed.any() else None

    def _starts(self, alpha: float, risk: float) -> list[float]:
        """Share the risk among the candidates at which the walk starts."""
        n, margin, last, labels = float(self.expected.max()), 1.1, 0.7, self.expected
        starts = int(np.clip(math.log2(n * alpha / 3.3), 1, 4))
        largest = self.tally.largest
        growing = isinstance(largest, np.ndarray) and largest[-1] > max(largest[0], 1)
        if growing:
            # Lenient thresholds take in more of each cluster rather than more clusters, so the
            # starts are spread by labels. The first leaves room for errors, and the last is later.
            margin *= 1.25 - 0.25 / largest[-1]
            last, labels = 0.85, labels * np.maximum(largest, 1)
            if n * alpha > 1.3 * margin * math.log(2 / risk):
                starts = max(starts, 2)
        first = min(n, margin * math.log(starts / risk) / alpha)
        if growing:
            first = labels[np.argmax(self.expected >= first * (1 - 1e-9))]
        given, top = [0.0] * len(self.cuts), labels.max() if growing else n
        for target in np.geomspace(first, max(first, last * top), starts):
            given[int(np.argmax(labels >= target * (1 - 1e-9)))] += risk / starts
        return given

    def shortfall(self, alpha: float, risk: float) -> Shortfall:
        """Explain a walk that passed nowhere."""
        tally, fewest, strict = self.tally, labels_needed(alpha, risk), retry_risk(risk)
        rows = tally.hits + tally.misses
        # A handful of labels without an error promises nothing, so such candidates are ignored.
        fair = rows >= min(rows[-1], 1 / alpha)
        seen = np.divide(
            tally.hit_weight,
            tally.hit_weight + tally.miss_weight,
            out=np.ones(len(rows)),
            where=fair,
        )
        best = len(seen) - 1 - int(seen[::-1].argmin())
        least = max(alpha, tally.upper(strict, self.max_weight).min())  # no walk passes under it
        looser = ((t, self.walk(t, strict)) for t in _ROUND_TOLERANCES if t > least)
        attainable, at = next((each for each in looser if each[1] is not None), (None, None))
        found = Shortfall(
            reason="too_close" if seen[best] < alpha else "too_many_errors",
            fewest_labels=fewest,
            best_error=tally.at(best).rate(self.max_weight[best], 1 - risk),
            retry_confidence_level=round(1 - strict, 15),
            retry_labels=self._labels_to_pass(alpha, strict, np.where(fair, seen, 1.0)),
            attainable_max_error=attainable and round(attainable, 6),
            attainable_automation_rate=None if at is None else float(self.share[at]),
        )
        faultless = replace(self, tally=Tally(0, 0, 0, *tally.totals(), largest=tally.largest))
        if faultless.walk(alpha, risk) is not None:
            return found
        if tally.lower(risk, self.max_weight)[best] > alpha:
            return replace(found, reason="too_many_errors")
        # A number that depended on the errors seen would favour the samples that began luckily.
        enough = labels_likely_enough(alpha, alpha / 2, risk) or fewest
        worth = tally.totals()[1][-1] / self.max_weight[-1] / np.max(tally.largest, initial=1)
        found = replace(found, more_labels=round_up(rows[-1] * max(enough / worth - 1, 1)))
        if rows[-1] < fewest or worth >= fewest:
            return replace(found, reason="too_few_labels")
        return replace(
            found, reason="too_few_clusters" if np.any(tally.largest) else "uneven_weights"
        )

    def _labels_to_pass(self, alpha: float, risk: float, seen: Floats) -> int | None:
        """Grow the sample, with errors at about the rate seen so far, until the walk passes."""
        if seen.min() >= alpha:
            return None
        labels, size = float(self.tally.hits[-1] + self.tally.misses[-1]), self.expected
        # The best of many candidates looks better than it is; half an error pulls it back.
        rate = np.minimum((seen * size + 0.5) / (size + 1 / alpha), 1.0)
        for more in np.geomspace(max(labels / 10, 10), max(100 * labels, 100 / alpha), 60):
            added = size * more / labels
            errors = np.where(seen < alpha, seen * size + rate * added, size + added)
            grown = Tally.of_counts(errors, size + added)
            sweep = _Sweep(self.cuts, self.share, grown, size + added, np.ones(len(size)))
            if sweep.walk(alpha, risk) is not None:
                return round_up(labels + more)
        return None
