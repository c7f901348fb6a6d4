"""Certifying a table's thresholds: the upper one for each tolerance, and the lower one."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from truing.analysis.documents import as_documents, document_errors, drawn_whole
from truing.analysis.drawn import drawn, traffic
from truing.analysis.holdout import random_rows
from truing.analysis.label_checks import why_labels_cannot_certify
from truing.analysis.latest import WINDOWS, latest_errors
from truing.analysis.rare import rare_answer
from truing.analysis.row_order import key_of
from truing.errors import InputError
from truing.inputs.interpret.clusters import holding_whole
from truing.inputs.scored import Scored
from truing.policy.certificate import Certificate
from truing.policy.limit import Door, LabelOrigin, LatestErrors, Limit
from truing.policy.policy import Policy
from truing.policy.ranker import Ranker
from truing.policy.routes import AUTOMATE
from truing.policy.scopes import Per, Tolerance, ToleranceLike
from truing.rates import RateLike, parse_rate
from truing.result import Result
from truing.stats.arrays import Bools, Floats
from truing.stats.certify import certify_rows
from truing.stats.clusters import related
from truing.stats.intervals import Rate, Tally, heaviest
from truing.stats.pool import percentiles, tally_above


def share_of(rows: Bools, mass: Floats | None) -> float:
    """Give the share of traffic in some rows, given what each row stands for."""
    return float(np.average(rows, weights=mass)) if len(rows) else 0.0


def ranked_by(ranker: Ranker | None, scored: Scored) -> Floats:
    """Give the score that thresholds are on: a ranker's if there is one, or else the confidence."""
    return scored.confidence if ranker is None else ranker.score_all(scored)


def would_automate(policy: Policy, scored: Scored) -> Bools | None:
    """Mark the rows whose raw answer a policy's rule and population allow, if it has any."""
    if policy.rule is None:
        return policy.population.rows_in(scored) if policy.population else None
    outcomes = replace(policy, ranker=None, certificate=None, stopped=None).decide_all(scored)
    return np.asarray(
        (outcomes.route == AUTOMATE) & (outcomes.answer.codes == scored.predicted.codes)
    )


def origin_of(scored: Scored, door: Door = "file") -> LabelOrigin:
    """Count, date and fingerprint a table's labels. The order of the rows does not matter."""
    marked = (scored.labelled | scored.unresolved) & ~scored.refused
    rows = slice(None) if marked.all() else marked
    # The fingerprint is a sum of scrambled numbers, each made of a confidence and its verdict.
    bits = scored.confidence[rows].astype(np.float32).view(np.uint32)
    bits ^= np.multiply(scored.correct[rows] == 1, 2**31, dtype=np.uint32)
    bits *= np.uint32(0x9E3779B1)
    bits ^= bits >> 15
    first = last = None
    if scored.time is not None and not (undated := np.isnat(times := scored.time[rows])).all():
        ticks = (times[~undated] if undated.any() else times).view(np.int64)
        ends = np.array([ticks.min(), ticks.max()]).view(times.dtype)
        first, last = np.datetime_as_string(ends, unit="D").tolist()
    digest = f"{bits.sum(dtype=np.uint64):x}"
    return LabelOrigin(door=door, labels=len(bits), first_day=first, last_day=last, digest=digest)


def _without_free_labels(limit: Limit) -> Limit:
    """Withdraw the advice to add labels, which would give another scope a second try."""
    short = limit.shortfall and dataclasses.replace(limit.shortfall, more_labels=None)
    return dataclasses.replace(limit, shortfall=short)


def latest_per(
    per: Per, scored: Scored, automated: Bools, max_error: float, level: float
) -> LatestErrors | None:
    """Test the latest labels in the unit that the tolerance counts."""
    if per == "document" and scored.time is not None:
        scored = as_documents(scored, automated)
        automated = np.ones(len(scored), dtype=bool)
    return latest_errors(scored, automated, max_error, level)


def certificate_for(
    scored: Scored,
    max_error: ToleranceLike,
    *,
    confidence_level: RateLike = 0.95,
    eligible: Bools | None = None,
    ranker: Ranker | None = None,
) -> Certificate:
    """Certify each scope of a tolerance. The scopes share the risk equally.

    `eligible` marks the rows that a rule would automate, if one comes first. That rule must not
    have been chosen on these labels, and nor must a `ranker`, whose score then takes the place of
    the confidence. The table needs the tolerance's cohort, if it has one. Where a scope's latest
    rows fail, it is certified on those rows alone.
    """
    tolerance = Tolerance.parse(max_error)
    tolerance.check(scored.question, scored.cohorts)
    scopes = tolerance.resolve(scored.question, lambda cohort: scored.cohorts[cohort].names)
    if scopes.cohort and not scopes.each:
        raise InputError(f"max_error is for each value of {scopes.cohort!r}, but no row has one.")
    level = parse_rate(confidence_level, "confidence_level")
    each_level = 1 - (1 - level) / len(scopes.rates) if len(scopes.rates) > 1 else level
    given, origins, document = scored, (origin_of(scored),), None
    labelled = drawn(given)
    if tolerance.per == "document":
        scored, document = drawn_whole(scored, labelled), scored.document
    mass, places = traffic(scored), scopes.places(scored)
    score = ranked_by(ranker, scored)
    score = score if eligible is None else np.where(eligible, score, np.nan)
    wrong, marked = scored.correct != 1, scored.labelled | scored.unresolved
    # A sample may have missed a scope's heaviest items, so the whole table's stands for them.
    most = scored.max_weight if mass is None else heaviest(scored.weights, scored.max_weight)

    def limit_on(rows: Bools | slice, value: str | None, level: float) -> Limit:
        weights, stands_for = (
            None if each is None else each[rows] for each in (scored.weights, mass)
        )
        labels = score[rows], wrong[rows], marked[rows], weights, stands_for
        units = scored.cluster_of(rows), None if document is None else document[rows]
        found = certify_rows(*labels, most, scopes.rates[value], level, *units)
        return Limit.of(found, value, origins)

    def above(limit: Limit) -> Bools:
        return score >= (np.inf if limit.threshold is None else limit.threshold)

    limits, automated, acted = [], 0.0, np.zeros(len(scored), dtype=bool)
    for at, (value, rate) in enumerate(scopes.rates.items()):
        within = places == at
        limit = limit_on(within if scopes.each else slice(None), value, each_level)
        if latest := latest_per(tolerance.per, scored, within & above(limit), rate, level):
            # Any of the windows might have been the one to fail, so they share the risk.
            assert scored.time is not None
            late = within & (scored.time >= np.datetime64(latest.since))
            limit = dataclasses.replace(
                limit_on(late, value, 1 - (1 - each_level) / len(WINDOWS)),
                confidence_level=each_level,
                latest=latest,
                origins=(origin_of(given.take(late)),),
                shortfall=None,
            )
        limits.append(limit)
        acted |= within & above(limit)
        automated += limit.automation_rate * share_of(within, mass)
    if not all(limit.shortfall and limit.shortfall.more_labels for limit in limits):
        limits = [_without_free_labels(limit) for limit in limits]
    return Certificate(
        threshold=None if scopes.each else limits[0].threshold,
        automation_rate=automated,
        confidence_level=level,
        labels=sum(limit.labels for limit in limits),
        limits=tuple(limits),
        cohort=scopes.cohort,
        population=scored.population,
        blanks=0 if scored.blank is None else int(np.count_nonzero(scored.blank)),
        rare=rare_answer(scored, acted & (scored.correct == 0), scopes, level, tolerance.per),
        per=tolerance.per,
        document_errors=document_errors(
            given, labelled, acted, heaviest(scored.weights, most), level
        ),
        per_document_rate=_retried_per_document(given, tolerance, limits[0], eligible, ranker),
        unlabelled_fields=int(np.count_nonzero(marked & ~labelled & ~scored.refused)),
        ranker=ranker.digest if ranker else None,
    )


def _retried_per_document(
    scored: Scored,
    tolerance: Tolerance,
    limit: Limit,
    eligible: Bools | None,
    ranker: Ranker | None,
) -> float | None:
    """Give a certificate's `per_document_rate`.

    A tolerance per field must allow for the longest document to be all wrong, so one per document
    can pass where it fails. The rows are checked and clustered as they would be in that try.
    """
    short = limit.shortfall
    if short is None or short.retry_confidence_level is None:
        return None
    if tolerance.per == "document" or tolerance.single is None or ranker:
        return None
    per_document = dataclasses.replace(tolerance, per="document")
    if scored.document is None or scored.stray_fields:
        return None
    if scored.cluster is not None:
        scored = dataclasses.replace(scored, cluster=holding_whole(scored.cluster, scored.document))
    if why_labels_cannot_certify(scored, per_document):
        return None
    level = short.retry_confidence_level
    return certificate_for(
        scored, per_document, confidence_level=level, eligible=eligible
    ).automation_rate


@dataclass(frozen=True, kw_only=True)
class LowerThreshold(Result):
    """The raw confidence under which a suggestion is wrong too often to show. Not certified.

    It is chosen and judged on the items that go to people, since nobody sees the others.
    """

    threshold: float | None
    """0 if every suggestion is worth showing, and None if none is."""
    min_accuracy: float
    hidden_rate: float
    """The share of all items that go to people with their suggestion hidden."""
    chosen_on: int
    """The labels that chose it. If the table has none, the score is taken at its word."""
    hidden_accuracy: Rate
    """How often answers under the threshold were right, on held-back labels."""
    shown_accuracy: Rate
    reviewed_rate: float | None = None
    """The share of all items that go to people with an answer that could be shown. It is None in
    a policy of format 1, whose figures count automated items too."""


def lower_threshold(
    scored: Scored,
    reviewed: Bools,
    min_accuracy: RateLike = 0.7,
    *,
    confidence_level: float = 0.95,
) -> LowerThreshold:
    """Find the confidence at which accuracy, made monotone, falls to `min_accuracy`.

    `reviewed` marks the rows that go to a person, who could be shown the model's answer.
    """
    floor = parse_rate(min_accuracy, "min_accuracy", closed=True)
    seen = scored.labelled & reviewed
    at = slice(None) if seen.all() else np.flatnonzero(seen)
    confidence, right = scored.confidence[at], scored.correct[at] == 1
    weights, cluster = None if scored.weights is None else scored.weights[at], scored.cluster_of(at)
    held = random_rows(np.ones_like(right), [key_of(confidence, right, weights)], cluster=cluster)

    def labels(rows: Bools) -> tuple[Floats, Bools, Floats | None]:
        places = np.flatnonzero(rows)
        return confidence[places], right[places], None if weights is None else weights[places]

    threshold: float | None = floor
    if floor and scored.labelled.any():
        threshold = None if held.all() else _lowest_worth_showing(*labels(~held), floor)
    shown_from = np.inf if threshold is None else threshold
    score, hit, weight = labels(held)
    side = (score < shown_from).astype(np.int8)
    tally = Tally.by_group(side, 2, hit, weight, related(cluster, held))
    shown_accuracy, hidden_accuracy = tally.rates(
        heaviest(scored.weights, scored.max_weight), confidence_level
    )
    mass = traffic(scored)
    return LowerThreshold(
        threshold=threshold,
        min_accuracy=floor,
        hidden_rate=share_of(reviewed & (scored.confidence < shown_from), mass),
        chosen_on=int(np.count_nonzero(~held)),
        hidden_accuracy=hidden_accuracy,
        shown_accuracy=shown_accuracy,
        reviewed_rate=share_of(reviewed, mass),
    )


def _lowest_worth_showing(
    confidence: Floats, right: Bools, weights: Floats | None, floor: float
) -> float | None:
    cuts, _ = percentiles(confidence, weights)
    tally = tally_above(cuts, confidence, right, weights)
    # Showing an answer gains 1 - floor if it is right, and loses floor if it is not.
    gain = ((1 - floor) * tally.hit_weight - floor * tally.miss_weight)[::-1]
    best = int(np.argmax(gain >= gain.max() - 1e-9))
    # A few lucky labels at the very top are no reason to show a poor model's answers.
    if tally.lower(0.025, heaviest(weights, None))[::-1][best] < floor:
        return None
    return float(cuts[::-1][best]) if best else 0.0
