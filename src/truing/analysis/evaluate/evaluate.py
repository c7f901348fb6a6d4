"""Evaluating a labelled table: whether its score can be trusted, and where to cut."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Unpack

import numpy as np

from truing.analysis.certification import LowerThreshold, lower_threshold
from truing.analysis.drawn import drawn
from truing.analysis.evaluate import errors, scores
from truing.analysis.evaluate.automation import Automation, passed_untouched
from truing.analysis.evaluate.cohorts import Cohort, summarise_values, value_codes
from truing.analysis.evaluate.sample import Sample
from truing.analysis.label_checks import why_labels_cannot_certify
from truing.analysis.signals.certify import certify_with_signals, training_rows
from truing.analysis.signals.checks import check_signals, signals_for
from truing.inputs.options import ReadingOptions, ReadOptions, Source, conditions, lists_options
from truing.inputs.read import read_scored
from truing.inputs.scored import Scored
from truing.policy.certificate import Certificate
from truing.policy.kinds import Kind
from truing.policy.ranker import Ranker
from truing.policy.scopes import Per, Tolerance, ToleranceLike
from truing.policy.values import label_key
from truing.rates import RateLike, parse_rate
from truing.result import Result
from truing.stats.intervals import Rate

DETAILED_COHORTS = 20
"""How many values of each cohort get an evaluation of their own."""
COHORT_ANSWERS = 50
"""How many kinds of error such an evaluation lists."""


@dataclass(frozen=True, kw_only=True)
class Automated:
    """The items that the certificate automates, as seen on the labels that chose it."""

    share: Rate
    error: Rate
    answers: list[errors.AnswerAccuracy]
    answers_over_tolerance: list[str]
    """Answers that, taken alone, are wrong more often than the tolerance and chance explain."""


@dataclass(frozen=True, kw_only=True)
class Evaluation(Result):
    """What a labelled table shows of a model. Counts are rows; all else is weighted, if they are.

    `ece`, `brier`, `log_loss` and `auc` judge the probability of yes against the label, or else
    the confidence against being right. `measures` has them again with their intervals.
    """

    presenter: ClassVar[str] = "truing.reports.evaluation.document:present"
    main_fields = ("source", "kind", "rows", "labelled", "accuracy", "ece", "certificate")

    source: str
    kind: Kind
    within: int | None = None
    """For ordered labels, how many places off an answer may be and still count as right."""
    rows: int
    labelled: int
    """Rows with both an answer and a settled label."""
    refusals: int
    unlabelled: int
    blank: int
    """Unlabelled rows whose empty truth could also mean that there is no true answer."""
    pending: int
    ambiguous: int
    weighted: bool
    confidence_level: float
    accuracy: Rate
    refusal_rate: Rate
    mean_confidence: float | None
    ece: float | None
    brier: float | None
    log_loss: float | None
    auc: float | None
    certificate: Certificate | None = None
    ranker: Ranker | None = None
    """The ranking learnt from signals, if the certificate's thresholds are on its score."""
    lower_threshold: LowerThreshold | None = None
    automated: Automated | None
    no_certificate: str | None = None
    """Why these rows can certify nothing, however good they look."""
    band_threshold: float | None = None
    """Where going band by band would cut for `band_max_error`. It carries no guarantee."""
    band_max_error: float | None = None
    yes: str | None
    """For a yes/no question, the answer whose probability the score is."""
    no: str | None
    yes_rate: Rate | None
    mean_score: float | None
    measures: scores.ScoreMeasures
    bands: list[scores.Band]
    answers: list[errors.AnswerAccuracy]
    confusion: errors.Confusion | None
    wrong_parts: list[errors.WrongPart]
    confidently_wrong: list[errors.Item]
    labellers: errors.Labellers | None
    reliability: list[scores.Bin]
    histogram: list[float]
    curve: list[scores.Cut]
    untouched: Rate | None = None
    """If the rows are fields, the documents in which the certificate automates every one."""
    document_curve: list[scores.Cut] = field(default_factory=list)
    """For a tolerance per document, `curve` again with the share of documents that are wrong."""
    cohorts: list[Cohort] = field(default_factory=list)
    where: dict[str, list[str]] = field(default_factory=dict)
    clipped: int = 0
    notes: tuple[str, ...] = ()


@lists_options(ReadingOptions)
def evaluate(
    source: Source,
    *,
    max_error: ToleranceLike | None = None,
    per: Per | None = None,
    document: str | None = None,
    signals: str | Sequence[str] | None = None,
    by: str | Sequence[str] = (),
    bands: str | Iterable[RateLike] | None = None,
    min_accuracy: RateLike = 0.7,
    selection: bool = False,
    show: str | Sequence[str] = (),
    confidence_level: RateLike = 0.95,
    **reading: Unpack[ReadingOptions],
) -> Evaluation:
    """Measure a model on a labelled table, and certify a threshold if there is a tolerance.

    Intervals and the certificate assume that the labelled rows were drawn at random and labelled
    blind.

    Parameters
    ----------
    source
        A path, or a Polars, pandas or Arrow table, or a dict of lists.
    max_error
        The tolerance: one rate, or one for each answer or each value of a cohort.
    per
        With "document", `max_error` is the share of documents that may have a wrong automated
        value, of those in which anything is automated.
    document
        The column of documents' ids, if it is not called document.
    signals
        What else may tell right answers from wrong ones, as for `fit`.
    by
        Columns for whose values the figures are also given.
    bands
        The edges of the confidence bands. A band includes its lower edge.
    min_accuracy
        How often a suggestion must be right to be worth showing to a reviewer.
    selection
        The rows are not a random sample, so they are described but certify nothing.
    show
        Columns to show beside the most confidently wrong rows.
    confidence_level
        How sure each interval and the certificate are.

    Returns
    -------
    Evaluation
        Accuracy, calibration and errors, and the `certificate` for a tolerance. Too few labels to
        certify anything is a result, not an error.

    Raises
    ------
    InputError
        If the table cannot be read, lacks a column or holds a bad value, or if a signal gives
        away the truth.

    Examples
    --------
    >>> found = evaluate({"label": [1] * 48 + [0] * 2, "probability": [0.9] * 50})
    >>> found.accuracy.estimate, round(found.ece, 2)
    (0.96, 0.06)
    """
    level = parse_rate(confidence_level, "confidence_level")
    tolerance = Tolerance.of(max_error, per)
    edges, options = scores.band_edges(bands), ReadOptions.of(**reading, document=document)
    columns, names = column_names(by), signals_for(signals, tolerance)
    scored = read_scored(
        source,
        options,
        cohorts=columns,
        possible_cohorts=tolerance.possible_cohorts if tolerance else (),
        keep=column_names(show),
        signals=names,
        needs=tolerance.needs if tolerance else (),
        mixed=True,
    )
    check_signals(scored, names)
    found = evaluate_scored(
        scored,
        tolerance,
        level,
        signals=names,
        by=columns,
        edges=edges,
        floor=min_accuracy,
        selection=selection,
    )
    return replace(found, where=conditions(options.where))


def evaluate_scored(
    scored: Scored,
    tolerance: Tolerance | None,
    level: float,
    *,
    signals: Sequence[str] = (),
    by: Sequence[str] = (),
    edges: Sequence[float] = tuple(scores.band_edges(None)),
    floor: RateLike = 0.7,
    selection: bool = False,
) -> Evaluation:
    """Do what `evaluate` does, for a table that is already read."""
    sample = Sample.of(scored, level)
    if obstacle := why_labels_cannot_certify(scored, tolerance, random=not selection):
        obstacle = f"Nothing is certified, and the figures describe these labels alone. {obstacle}"
    certificate = ranker = lower = automation = None
    if tolerance and not obstacle:
        certificate, ranker = certify_with_signals(scored, tolerance, level, signals)
        if certificate.certified:
            trained = training_rows(scored, tolerance) if ranker else None
            automation = Automation.of(certificate, scored, ranker, trained)
    if not obstacle and scored.labelled.any():
        reviewed = automation.reviewed if automation else ~scored.refused
        lower = lower_threshold(scored, reviewed, floor, confidence_level=level)
    found = _describe(sample, edges, automation)
    single = tolerance.single if tolerance and tolerance.per == "item" else None
    per_document = certificate is not None and certificate.per == "document"
    return replace(
        found,
        certificate=certificate,
        ranker=ranker,
        lower_threshold=lower,
        no_certificate=obstacle,
        untouched=passed_untouched(sample, automation.rows) if automation else None,
        document_curve=scores.document_curve(sample, found.curve) if per_document else [],
        band_threshold=None if single is None else scores.band_rule(found.bands, single),
        band_max_error=single,
        cohorts=_cohorts(sample, by, edges, automation),
        clipped=scored.clipped,
        notes=scored.notes,
    )


def column_names(stated: str | Iterable[str] | None) -> list[str]:
    """List one column or several, each once."""
    names: dict[str, str] = {}
    for name in [stated] if isinstance(stated, str | int) else () if stated is None else stated:
        names.setdefault(label_key(str(name)), str(name))
    return list(names.values())


def _describe(
    sample: Sample, edges: Sequence[float], automation: Automation | None, most: int | None = None
) -> Evaluation:
    scored, measures = sample.scored, scores.measures(sample)
    yes_no = scored.question.score_is_probability
    marks = scored.pending, scored.ambiguous, scored.blank
    pending, ambiguous, blank = (0 if mark is None else int(mark.sum()) for mark in marks)
    return Evaluation(
        source=scored.source,
        kind=scored.question.kind,
        within=scored.question.within,
        rows=len(scored),
        labelled=int(np.count_nonzero(scored.labelled)),
        refusals=int(np.count_nonzero(scored.refused)),
        unlabelled=int(np.count_nonzero(~drawn(scored))) + blank,
        blank=blank,
        pending=pending,
        ambiguous=ambiguous,
        weighted=scored.weights is not None,
        confidence_level=sample.level,
        accuracy=sample.rates(~sample.wrong)[0],
        refusal_rate=sample.share(scored.refused),
        mean_confidence=sample.means(scored.confidence)[0],
        ece=measures.ece.estimate if measures.ece else None,
        brier=measures.brier.estimate if measures.brier else None,
        log_loss=measures.log_loss.estimate if measures.log_loss else None,
        auc=measures.auc.estimate if measures.auc else None,
        automated=_automated(sample, automation, most) if automation else None,
        yes=scored.question.labels[1] if yes_no else None,
        no=scored.question.labels[0] if yes_no else None,
        yes_rate=sample.rates(sample.happened)[0] if yes_no else None,
        mean_score=sample.means(scored.score)[0],
        measures=measures,
        bands=scores.bands(sample, edges),
        answers=errors.answers(sample, most=most),
        confusion=errors.confusion(sample),
        wrong_parts=errors.wrong_parts(sample),
        confidently_wrong=errors.confidently_wrong(sample),
        labellers=errors.labellers(sample),
        reliability=scores.reliability(sample),
        histogram=scores.histogram(sample),
        curve=scores.curve(sample),
    )


def _automated(sample: Sample, automation: Automation, most: int | None) -> Automated:
    given, over = sample.scored.predicted, []
    if sample.scored.question.has_label_list:
        marked = automation.over_tolerance(sample, given.codes, len(given.names), 1 - sample.level)
        over = [given.names[at] for at in np.flatnonzero(marked).tolist()]
    return Automated(
        share=sample.share(automation.rows),
        error=sample.rates(sample.wrong, within=automation.judged)[0],
        answers=errors.answers(sample, automation.judged, most),
        answers_over_tolerance=over,
    )


def _cohorts(
    sample: Sample, columns: Sequence[str], edges: Sequence[float], automation: Automation | None
) -> list[Cohort]:
    found: list[Cohort] = []
    for column in columns:
        values = summarise_values(sample, column, automation, (1 - sample.level) / len(columns))
        codes = value_codes(sample.scored.cohorts[column])
        few = len(values) <= DETAILED_COHORTS
        worthy = [c for c, each in values.items() if few or each.over_tolerance or each.rows >= 100]
        for code in worthy[:DETAILED_COHORTS]:
            rows = np.flatnonzero(codes == code)
            detail = _describe(
                sample.take(rows), edges, automation and automation.take(rows), COHORT_ANSWERS
            )
            values[code] = replace(values[code], evaluation=detail)
        found += values.values()
    return found
