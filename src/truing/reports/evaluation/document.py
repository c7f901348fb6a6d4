"""An evaluation as a document: the answer in plain words, and then the evidence."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import groupby
from pathlib import PurePath

from truing.analysis.evaluate.cohorts import Cohort
from truing.analysis.evaluate.evaluate import Evaluation
from truing.reports import words
from truing.reports.blocks import Block, Document, Figure, Figures, Note, Section, Text
from truing.reports.certificate import documents_figure, lower_sentence, opening
from truing.reports.evaluation import charts, tables
from truing.stats.intervals import Rate

HONEST_ECE = 0.02
"""A mean gap between score and outcome that is too small to matter to a reader."""

_KINDS = {"yes_no": "Yes/no answers", "choice": "Answers from a list", "field": "Free answers"}


def present(found: Evaluation) -> Document:
    """Present an evaluation."""
    lead = [*_answer(found), *_over_tolerance(found), _headline(found), *map(Note, _notes(found))]
    sections = [Section(title, blocks) for title, blocks in _evidence(found)]
    summary = list(_labellers(found))
    for column, group in groupby(found.cohorts, lambda each: each.column):
        values = list(group)
        by_value = tables.cohorts(values)
        summary.append(by_value[0])
        sections.append(Section(f"By {words.shorten(column)}", by_value))
        sections += [_cohort_section(each, each.evaluation) for each in values if each.evaluation]
    sections.append(Section("Labels to check", list(_labels(found))))
    filters = [f"{name} = {' or '.join(values)}" for name, values in found.where.items()]
    about = [_KINDS[found.kind], words.count(found.rows, "row"), *map(words.shorten, filters)]
    # Folders mean nothing to whoever is handed the page.
    name = words.shorten(PurePath(found.source).name).replace("The table", "the table")
    return Document(f"Report on {name}", lead, sections, " · ".join(about), summary)


def _answer(found: Evaluation) -> Iterator[Block]:
    if found.certificate:
        # The errors by document are among the headline figures.
        blocks = opening(replace(found.certificate, document_errors=None), found.lower_threshold)
        yield from (block for block in blocks if not isinstance(block, Note))
        threshold = None if found.ranker else found.certificate.threshold
        if found.yes and found.no and threshold is not None:
            high = words.threshold(threshold)
            yes, no = words.shorten(found.yes), words.shorten(found.no)
            yield Text(
                f"That means {yes} at a probability of {high} and above, "
                f"and {no} at {1 - Decimal(high):f} and below."
            )
        yield from (block for block in blocks if isinstance(block, Note))
    elif found.no_certificate:
        yield Text(found.no_certificate, "warning")
    if not found.labelled:
        yield Text(
            "No row has both an answer and a label, so accuracy and calibration are undefined. "
            "If a column holds the true answers, name it with --expected. Otherwise draw rows to "
            "label with truing sample."
        )
    elif found.certificate or found.no_certificate:
        yield Text(trust(found))
    else:
        missed = f", and {said}" if (said := misses(found)) else ""
        right = Figure.of_labels("", found.accuracy, "right")
        yield Text(f"The model is right on {right.value} ({right.detail}){missed}. {trust(found)}")
        hide = f"{lower_sentence(found.lower_threshold)} " if found.lower_threshold else ""
        yield Text(f"{hide}To certify a threshold, state the error you accept: --max-error 2%.")


def misses(found: Evaluation) -> str | None:
    """Say, after a subject, how many of a yes/no question's rarer answer the model misses."""
    if not found.yes_rate:
        return None
    rare = found.yes if (found.yes_rate.estimate or 0) < 0.5 else found.no
    recall = next(each.recall for each in found.answers if each.answer == rare)
    answer = f"“{words.shorten(rare or '', 40)}”"
    if not recall.total:
        return f"was tested on no true {answer}"
    return f"misses {recall.total - recall.count:,} of the {recall.total:,} labelled {answer}"


def trust(found: Evaluation) -> str:
    """Say whether the score can be read as a probability."""
    ece = found.measures.ece
    if ece is None:
        return "There are no labels to judge the score by."
    gap = f"{words.number(ece.estimate * 100, 1)} points"
    if ece.upper <= HONEST_ECE:
        return f"The score can be read as a probability: it is off by {gap} on average."
    if ece.lower <= 0:
        most = words.at_most(ece.upper).removesuffix("%")
        return (
            "These labels do not show that the score is miscalibrated, "
            f"though it could be off by up to {most} points on average."
        )
    span = words.span(ece.lower * 100, ece.upper * 100, 1)
    fault = _overall_bias(found, ece.estimate / 2) or f"miscalibrated, by {gap} on average ({span})"
    return f"The score is {fault}. To read it as a probability, calibrate it with truing fit."


def _overall_bias(found: Evaluation, least: float) -> str | None:
    """Say which way the score errs on the whole, if it is shown to, and by `least` or more."""
    said, seen = found.mean_confidence or 0, found.accuracy.estimate or 0
    bias = _shown_gap(said, found.accuracy)
    if found.yes and found.yes_rate:
        chance, share = found.mean_score or 0, found.yes_rate.estimate or 0
        if _shown_gap(chance, found.yes_rate) >= max(bias, least):
            return (
                f"too {'high' if chance > share else 'low'}: the probability of "
                f"{words.shorten(found.yes)} averages {words.percent(chance)}, where the true "
                f"share is {words.percent(share)}"
            )
    if bias < least:
        return None
    return (
        f"{'over' if said > seen else 'under'}confident: confidence averages "
        f"{words.percent(said)}, where {words.percent(seen)} of answers are right"
    )


def _shown_gap(forecast: float, seen: Rate) -> float:
    """Give how far a forecast is from a rate, or 0 if the rate's interval holds it."""
    return 0.0 if seen.lower <= forecast <= seen.upper else abs(forecast - (seen.estimate or 0))


def _over_tolerance(found: Evaluation) -> Iterator[Block]:
    """Point out where a good total hides a bad part."""
    cohorts = [
        (f"{words.shorten(each.column, 30)} {tables.cohort_name(each)}", each.automated_error)
        for each in found.cohorts
        if each.over_tolerance and each.automated_error
    ]
    if cohorts:
        named = [f"{name} ({words.percent(error.estimate)} wrong)" for name, error in cohorts]
        yield Text(
            f"Automated items are over tolerance in {words.listing(named, 3)}, by more than chance "
            "explains. A tolerance holds for its items as a whole; to hold one cohort to it, add "
            "--max-error COLUMN:VALUE=RATE.",
            "bad",
        )
    if found.automated and found.automated.answers_over_tolerance:
        right = {each.answer: each.precision.estimate or 0 for each in found.automated.answers}
        named = [
            f"{words.shorten(answer, 40)} ({words.percent(1 - right[answer])} wrong)"
            for answer in sorted(found.automated.answers_over_tolerance, key=right.__getitem__)
        ]
        yield Text(
            f"The tolerance covers all answers together. Taken alone, automated answers of "
            f"{words.listing(named, 3)} are over it. If that kind of error is costly, add "
            "--max-error ANSWER=RATE.",
            "warning",
        )


def _headline(found: Evaluation) -> Figures:
    figures = [Figure.of_labels("Accuracy", found.accuracy, "right")]
    if acted := found.automated:
        figures += [
            Figure.of("Automated", acted.share),
            Figure.of_labels("Wrong among them", acted.error),
        ]
    if found.certificate and (seen := found.certificate.document_errors):
        figure = documents_figure(seen.documents)
        hint = "; see --per document" if found.certificate.per == "item" else ""
        figures.append(replace(figure, detail=f"{figure.detail} with anything automated{hint}"))
    if found.untouched:
        figures.append(Figure.of("Documents fully automated", found.untouched))
    missing = {
        "unlabelled": found.unlabelled,
        "pending": found.pending,
        "ambiguous": found.ambiguous,
    }
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in missing.items() if count)
    return Figures(
        [
            *figures,
            Figure.of("Refusals", found.refusal_rate),
            Figure(
                "Missing labels", words.number(sum(missing.values())), kinds or f"of {found.rows:,}"
            ),
        ]
    )


def _notes(found: Evaluation) -> Iterator[str]:
    notes = [f"Ranges are {words.stated(found.confidence_level)} intervals."]
    if found.automated and found.automated.error.upper > (found.band_max_error or 1):
        notes.append("They are two-sided, so one may reach past a tolerance that is certified.")
    if found.weighted:
        notes.append("Rates and measures are weighted; counts are rows.")
    if found.refusals:
        notes.append("Accuracy leaves refusals out; the automated share counts them.")
    if found.pending or found.ambiguous:
        notes.append("Intervals allow for pending and ambiguous rows going either way.")
    if found.blank:
        notes.append(
            "Intervals allow for the rows with an empty truth going either way, unless "
            "--blank says what they mean."
        )
    if yes := words.shorten(found.yes or ""):
        notes.append(f"With p the probability of {yes}, confidence is the larger of p and 1 − p.")
    yield " ".join(notes)
    yield from found.notes


def _evidence(found: Evaluation) -> Iterator[tuple[str, list[Block]]]:
    if not found.labelled:
        if found.refusals < found.rows:
            yield "The scores", [tables.bands(found), charts.histogram(found)]
        return
    yield "Where to cut", [charts.trade_off({"": found}, found.band_max_error), tables.bands(found)]
    pictures = [charts.reliability({"": found}), charts.histogram(found)]
    yield "How honest the score is", [*pictures, tables.measures(found)]
    yield "Kinds of error", list(_errors(found))


def _errors(found: Evaluation) -> Iterator[Block]:
    if found.wrong_parts:
        yield tables.wrong_parts(found.wrong_parts)
        yield Note("An answer is right only as a whole, and may have several of these faults.")
    if not found.confusion:
        return
    commonest = max(map(sum, found.confusion.shares[: len(found.confusion.labels)]))
    if not found.within and commonest >= (found.accuracy.estimate or 0):
        yield Text(
            f"Always giving the commonest answer would be right on {words.percent(commonest)} of "
            "these items, so accuracy says little here. Look at each kind of error.",
            "warning",
        )
    yield tables.answers(found.answers, "All items")
    if found.automated:
        yield tables.answers(found.automated.answers, "Automated items")
        if found.ranker:
            yield tables.WITHOUT_TRAINING
    yield Note(
        "Precision is how often an answer is right when it is given. Recall is how often it is "
        "given when it is the truth. The commonest errors come first; the JSON has more.",
        page_only=True,
    )
    yield charts.confusion(found.confusion, weighted=found.weighted)
    if len(found.confusion.labels) > 2:
        yield tables.pairs(found.confusion.pairs)


def _labellers(found: Evaluation) -> Iterator[Block]:
    if both := found.labellers:
        name = "Cohen's kappa" if found.within is None else "Quadratically weighted kappa"
        kappa = "" if both.kappa is None else f" {name} is {words.number(both.kappa, 2)}."
        yield Text(
            f"The two labellers agree on {words.rate(both.agreement)}. That is about the ceiling "
            f"on the accuracy that these labels can show.{kappa} Where they agree, the model is "
            f"right on {words.rate(both.accuracy_where_agreed)}."
        )


def _labels(found: Evaluation) -> Iterator[Block]:
    yield from _labellers(found)
    if found.confidently_wrong:
        yield Note(
            "The most confidently wrong rows, where mistaken labels gather. Relabelling only these "
            "flatters the model, so certify on a fresh sample afterwards."
        )
        yield tables.wrong_rows(found.confidently_wrong)


def _cohort_section(cohort: Cohort, found: Evaluation) -> Section:
    evidence = [block for _, blocks in _evidence(found) for block in blocks]
    title = f"{words.shorten(cohort.column, 40)}: {tables.cohort_name(cohort)}"
    if cohort.over_tolerance:
        title += " (over tolerance)"
    return Section(
        title, [Text(trust(found)), _headline(found), *evidence, *_labels(found)], folded=True
    )
