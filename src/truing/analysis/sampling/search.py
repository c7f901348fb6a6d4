"""What a search for a threshold may draw, and the certificate that its labels give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from truing.analysis.certification import latest_per, origin_of, ranked_by
from truing.analysis.documents import in_documents_with
from truing.analysis.label_checks import why_labels_cannot_certify
from truing.analysis.rare import rare_remedy
from truing.analysis.sampling.sheets import Sheet
from truing.analysis.sampling.state import Ranking
from truing.analysis.signals.checks import check_signals
from truing.errors import InputError
from truing.inputs.scored import Scored
from truing.policy.certificate import Certificate, RareAnswer
from truing.policy.limit import Limit
from truing.policy.scopes import Per, Tolerance
from truing.policy.scores import Coded
from truing.stats.adaptive.study import lots
from truing.stats.arrays import Ints
from truing.stats.certify import Certification
from truing.stats.intervals import error_rate

_COVERED = 0.95
"""The share of rows whose clusters are small enough to give the search one row at most."""


def unrelated_rows(scored: Scored, seed: int) -> Ints:
    """Thin a table, with the same chance for every row, until hardly any two rows are related.

    Each cluster's rows are shuffled and every k-th is kept, from a random start. One row from each
    cluster would not do, since it would favour the items of small clusters.
    """
    if scored.cluster is None:
        return np.arange(len(scored))
    _, first, cluster = np.unique(scored.cluster, return_index=True, return_inverse=True)
    sizes = np.bincount(cluster)
    step = int(np.quantile(sizes[cluster], _COVERED, method="higher"))
    lot, start = np.split(lots(seed + 1, 2 * len(scored)), 2)
    order = np.lexsort((lot, cluster))
    place = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[cluster[order]]
    return np.sort(order[place % step == (start[first] * step).astype(np.intp)[cluster[order]]])


def unrelated_documents(scored: Scored, seed: int) -> Ints:
    """Do the same for whole documents, and give the rows of those that are kept."""
    assert scored.document is not None
    first = np.sort(np.unique(scored.document, return_index=True)[1])
    kept = np.zeros(len(scored), dtype=bool)
    kept[first[unrelated_rows(scored.take(first), seed)]] = True
    return np.flatnonzero(in_documents_with(scored, kept))


def check_before_drawing(scored: Scored, tolerance: Tolerance, signals: Sequence[str]) -> None:
    """Refuse, before any label is paid for, a search whose certificate would mean nothing."""
    check_signals(scored, signals)
    if cause := why_labels_cannot_certify(drawn_rows(scored, [])):
        raise InputError(cause)
    if not scored.question.score_is_probability or scored.refused.all():
        return
    yes = float(np.nanmean(scored.score))
    if min(yes, 1 - yes) * _fields_in_unit(scored, tolerance.per) <= tolerance.rates["*"]:
        common, rare = scored.question.labels[:: 1 if yes < 0.5 else -1]
        raise InputError(
            f"By its own scores the model expects {rare!r} for only {min(yes, 1 - yes):.2%} of the "
            f"items, so always answering {common!r} would meet this tolerance. Draw an audit with "
            f"--design count instead. {rare_remedy(rare, common)}"
        )


def _fields_in_unit(scored: Scored, per: Per) -> float:
    """Give the mean size of a document, by which at most a field's error rate is multiplied."""
    if per == "item" or scored.document is None:
        return 1.0
    return len(scored) / len(np.unique(scored.document))


def sample_certificate(
    found: Certification,
    scored: Scored,
    sheets: Sequence[tuple[Sheet, list[str | None]]],
    ranking: Ranking | None,
) -> Certificate:
    """Complete a search's result, given its pool and each sheet with its labels."""
    ranker = ranking.ranker if ranking else None
    drawn = drawn_rows(scored, sheets[1:] if ranker else sheets)
    above = ranked_by(ranker, drawn) >= (np.inf if found.threshold is None else found.threshold)
    if scored.cluster is not None and found.threshold is not None:
        clusters = scored.cluster[[at for sheet, _ in sheets for at in sheet.positions]]
        found = replace(
            found,
            automation_rate=float(np.mean(ranked_by(ranker, scored) >= found.threshold)),
            items=len(scored),
            exact=len(np.unique(clusters)) == len(clusters),
        )
    limit = Limit.of(found, None, (origin_of(drawn, "sample"),))
    certificate = Certificate.of(found)
    if latest := latest_per(certificate.per, drawn, above, found.max_error, found.confidence_level):
        limit = replace(limit, threshold=None, automation_rate=0.0, error=None, latest=latest)
    certificate = certificate.with_limit(limit)
    rare = None
    if certificate.certified and scored.question.score_is_probability:
        rare = _rare_answer(scored, drawn.take(above), limit, certificate.per)
    learning = ranking.learning if ranking else None
    if learning and ranker:
        learning = replace(learning, with_ranker=certificate.automation_rate)
    return replace(
        certificate,
        population=scored.population,
        rare=rare,
        ranker=ranker.digest if ranker else None,
        learning=learning,
    )


def _rare_answer(scored: Scored, acted: Scored, limit: Limit, per: Per) -> RareAnswer:
    """Count the slips among the labels above the threshold, since few others are drawn."""
    rare, labels = int(np.nanmean(scored.score) < 0.5), scored.question.labels
    truly = acted.expected.codes == rare
    # Even if every item that goes to a person has the rare answer, it may be within tolerance.
    most = truly.mean() * limit.automation_rate + 1 - limit.automation_rate
    return RareAnswer(
        answer=labels[rare],
        common=labels[1 - rare],
        slipped=error_rate(truly & (acted.correct == 0), confidence_level=limit.confidence_level),
        common_would_do=bool(most * _fields_in_unit(scored, per) <= limit.max_error),
    )


def drawn_rows(scored: Scored, sheets: Sequence[tuple[Sheet, list[str | None]]]) -> Scored:
    """Give the rows that were drawn, with the sheets' labels in place of any that they had."""
    drawn = scored.take(np.array([at for sheet, _ in sheets for at in sheet.positions], np.intp))
    verdicts = [each for sheet, labels in sheets for each in sheet.correct(labels)]
    correct, said = np.array(verdicts, dtype=np.float64), drawn.predicted
    if scored.question.score_is_probability:
        codes = np.select([correct == 1, correct == 0], [said.codes, 1 - said.codes], -1)
        truth = Coded(codes, said.names)
    else:
        truth = _as_written(sheets)
    return replace(
        drawn,
        expected=truth,
        correct=correct,
        pending=np.isnan(correct),
        ambiguous=None,
        weights=None,
    )


def _as_written(sheets: Sequence[tuple[Sheet, list[str | None]]]) -> Coded:
    """Code the sheets' settled labels, under names of their own since some may be new."""
    found: dict[str, tuple[int, str]] = {}
    codes = [
        found.setdefault(key, (len(found), label))[0] if label and (key := sheet.key(label)) else -1
        for sheet, labels in sheets
        for label in labels
    ]
    return Coded(np.array(codes, np.intp), [label for _, label in found.values()])
