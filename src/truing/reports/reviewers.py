"""Presenting agreement between reviewers, their accuracy and signs of careless work."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from truing.reports import charts, words
from truing.reports.blocks import (
    Block,
    Chart,
    Document,
    Figure,
    Figures,
    Note,
    Section,
    Table,
    Text,
)

if TYPE_CHECKING:
    from truing.analysis.reviewers import QuestionRatings, Reviewer, ReviewerReport
    from truing.stats.agreement.kappa import Agreement
    from truing.stats.intervals import Rate

_MOST_ROWS, _MOST_QUESTIONS = 2_000, 20


def present_one(found: Agreement) -> Document:
    """Present one statistic beside the raw agreement."""
    return Document(
        "Agreement",
        [Figures([_figure(found), _share_figure("Raw agreement", found.raw)]), *_notes(found)],
    )


def present(report: ReviewerReport) -> Document:
    """Present each question's team figures first, and its pairs and people after."""
    questions, lead = report.questions, list[Block]()
    signs = [(each, person) for each in questions for person in each.reviewers if person.sign]
    lead += [Text(_finding(*sign), "warning") for sign in signs[:30]]
    if len(signs) > 30:
        lead.append(Text(f"The JSON has {words.count(len(signs) - 30, 'more sign')}.", "warning"))
    if signs:
        lead.append(Note("A sign is a reason to look at the work and the guidance, not a verdict."))
    elif any(person.judged for each in questions for person in each.reviewers):
        lead.append(Text("No reviewer shows a sign of careless work.", "good"))
    else:
        lead.append(Text("Careless work shows only with known answers or three answers an item."))
    lead += map(Note, report.notes)
    if len(questions) > 1:
        lead.append(_overview(report))
    sections = [
        Section(words.shorten(each.question) or "The team", [*_blocks(each)], len(questions) > 3)
        for each in questions[:_MOST_QUESTIONS]
    ]
    summary = list(_team(questions[0])) if len(questions) == 1 else []
    return Document("Reviewers", lead, sections, report.source, summary)


def _limits(found: Agreement) -> str:
    if found.lower is None or found.upper is None:
        return words.DASH
    return words.span(found.lower, found.upper, 2)


def _figure(found: Agreement) -> Figure:
    limits = "" if found.estimate is None else f"{_limits(found)}; "
    return Figure(
        found.name, words.number(found.estimate, 3), limits + words.count(found.items, "item")
    )


def _share_figure(title: str, raw: Rate) -> Figure:
    detail = f"{words.interval(raw.lower, raw.upper)}; all agree on {raw.count:,} of {raw.total:,}"
    return Figure(title, words.percent(raw.estimate), detail if raw.total else "")


def _near_title(found: Agreement) -> str:
    return f"Agreement within {found.within}"


def _share_columns(found: Agreement) -> list[str]:
    return ["Raw agreement", *([_near_title(found)] if found.near else [])]


def _share_cells(found: Agreement) -> list[str]:
    return [words.percent(each.estimate) for each in (found.raw, found.near) if each]


def _notes(found: Agreement) -> Iterator[Block]:
    if found.reason:
        yield Text(found.reason)
    if found.standard_error is not None:
        limits = " to ".join(words.number(x, 4) for x in (found.normal_lower, found.normal_upper))
        heading = words.interval_heading(found.confidence_level)
        yield Note(
            f"{found.name}: {words.number(found.estimate, 4)}, standard error "
            f"{found.standard_error:.4f}. The textbook {heading}, {limits}, misses more often "
            "than it should when items or disagreements are few."
        )


def _finding(question: QuestionRatings, person: Reviewer) -> str:
    sign = person.sign
    assert sign is not None
    share, usual = f"{sign.count:,} of {words.count(sign.total, 'item')}", words.percent(sign.usual)
    if sign.label is not None:
        what = (
            f"answered “{words.shorten(sign.label)}” on {share} whose answer was something else; "
            f"the others do so on {usual}"
        )
    else:
        what = (
            f"was right on {share} ({words.percent(sign.count / sign.total)}); guessing would get "
            f"{words.percent(sign.chance)}, and the others get {usual}"
        )
    where = f" ({words.shorten(question.question)})" if question.question else ""
    return f"Reviewer {words.shorten(person.name)}{where} {what}."


def _overview(report: ReviewerReport) -> Table:
    level = words.interval_heading(report.confidence_level)
    rows = [
        [
            words.shorten(each.question) or "(none)",
            words.number(each.items),
            words.number(each.alpha.estimate, 3),
            _limits(each.alpha),
            *_share_cells(each.alpha),
            words.rate(each.accuracy) if each.accuracy.total else words.DASH,
        ]
        for each in report.questions
    ]
    shares = _share_columns(report.questions[0].alpha)
    columns = ["Question", "Items", "Alpha", level, *shares, "On known answers"]
    return Table(columns, rows, "Use --where to see one question in detail.", terminal_rows=60)


def _is_one_pair(question: QuestionRatings) -> bool:
    return len(question.reviewers) == 2 and bool(question.pairs)


def _team(question: QuestionRatings) -> Iterator[Block]:
    beside = question.pairs[0].kappa if _is_one_pair(question) else question.fleiss
    people = words.count(len(question.reviewers), "reviewer")
    figures = [
        _figure(question.alpha),
        _figure(beside),
        _share_figure("Raw agreement", question.alpha.raw),
    ]
    if (near := question.alpha.near) and near.total:
        figures.append(_share_figure(_near_title(question.alpha), near))
    if (accuracy := question.accuracy).total:
        leeway = f", within {question.alpha.within}" if near else ""
        figures.append(Figure.of(f"Right on known answers{leeway}", accuracy))
    figures.append(
        Figure(
            "Answers",
            words.number(question.answers),
            f"{people}; {words.count(question.items, 'item')}",
        )
    )
    yield Figures(figures)
    yield from _notes(beside)


def _blocks(question: QuestionRatings) -> Iterator[Block]:
    yield from _team(question)
    if question.accuracy.total and len(question.reviewers) <= 200:
        yield _chart(question)
    if not _is_one_pair(question):
        yield _pairs(question)
    yield _people(question)


def _pairs(question: QuestionRatings) -> Table:
    rows = [
        [
            f"{words.shorten(pair.first, 30)} and {words.shorten(pair.second, 30)}",
            words.number(pair.kappa.items),
            words.number(pair.kappa.estimate, 3),
            _limits(pair.kappa),
            *_share_cells(pair.kappa),
        ]
        for pair in question.pairs
    ]
    level = words.interval_heading(question.alpha.confidence_level)
    name = question.pairs[0].kappa.name if rows else ""
    caption = f"{name}, for the pairs who share the most items."
    return Table(
        ["Pair", "Items", "Kappa", level, *_share_columns(question.alpha)],
        rows,
        caption,
        terminal_rows=15,
    )


def _people(question: QuestionRatings) -> Table:
    known, timed = bool(question.accuracy.total), question.median_seconds is not None
    shown = sorted(question.reviewers, key=lambda person: not person.sign)[:_MOST_ROWS]
    level = words.interval_heading(question.alpha.confidence_level)
    columns = ["Reviewer", "Answers"]
    if known:
        columns += ["Right", level, "Known answers"]
    if timed:
        columns.append("Median seconds")
    rows = []
    for person in shown:
        row = [words.shorten(person.name, 30), words.number(person.answers)]
        if known:
            row += words.rate_cells(person.accuracy)
        if timed:
            row.append(words.number(person.median_seconds, 1))
        rows.append([*row, person.sign.kind.replace("_", " ") if person.sign else words.DASH])
    return Table(
        [*columns, "Sign"],
        rows,
        "Those with a sign, and then the rest by name. Reviewers saw different items, so this is "
        "no ranking, and speed alone is no sign.",
        ["warning" if person.sign else "plain" for person in shown],
        terminal_rows=15,
    )


def _chart(question: QuestionRatings) -> Chart:
    traces = []
    for name, colour, signed in (("No sign", charts.BLUE, False), ("Sign", charts.RED, True)):
        people = [p for p in question.reviewers if p.accuracy.total and bool(p.sign) == signed]
        sizes, shares = [p.accuracy.total for p in people], [p.accuracy.estimate for p in people]
        tips = [f"{words.shorten(p.name)}: {words.rate(p.accuracy)}" for p in people]
        traces.append(charts.points(sizes, shares, name=name, colour=colour, size=9, hover=tips))
    figure = charts.figure(
        *traces,
        x=charts.axis("Known answers seen", span=(0, None)),
        y=charts.axis("Right", "percent", span=(0, 1.02)),
        rules=[charts.rule(y=question.accuracy.estimate, label="team", colour=charts.GREY)],
    )
    caption = "One dot for each reviewer. Those on the left scatter more by chance alone."
    return Chart(figure, "Accuracy on known answers", caption, wide=True)
