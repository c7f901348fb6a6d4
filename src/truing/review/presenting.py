"""The review's figures as blocks of a document, for terminals, pages and the evidence pack."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from truing.reports import words
from truing.reports.blocks import Block, Document, Figure, Figures, Note, Table, Text
from truing.review.measures import ENOUGH_KNOWN_ANSWERS

if TYPE_CHECKING:
    from truing.review.error_classes import ErrorClasses
    from truing.review.measures import Conduct, Measures, ReviewerMeasures
    from truing.review.queue import QueueStatus
    from truing.review.waits import Defaults, Waits
    from truing.stats.agreement.kappa import Agreement
    from truing.stats.anchoring import Anchoring
    from truing.stats.intervals import Rate

_TOO_FEW = (
    f"With under {ENOUGH_KNOWN_ANSWERS} known answers, rubber-stamping may go unconfirmed. "
    "Add some with truing review known."
)
_PERSONAL = "One person did all or nearly all of this work, so only they see the other figures."
_MEANINGS = (
    "Known answers and wrong suggestions are seeded among real tasks. Anchoring is how much more "
    "often people agree with the model when they see its answer. Intervals are 95%."
)


def _rate(label: str, rate: Rate) -> Figure:
    if rate.estimate is None:
        return Figure(label, words.DASH, "none yet")
    return Figure.of(label, rate)


def _kappa(agreement: Agreement) -> Figure:
    if agreement.estimate is None or agreement.lower is None or agreement.upper is None:
        return _rate("Blind pairs that agree", agreement.raw)
    limits = words.span(agreement.lower, agreement.upper, 2)
    detail = (
        f"{limits}; {words.fraction(agreement.raw)} {'the same' if agreement.near else 'agree'}"
    )
    if agreement.near:
        detail += f", {agreement.near.count:,} within {agreement.within}"
    name = "Weighted kappa" if "weights" in agreement.name else "Kappa"
    return Figure(f"{name} on blind pairs", words.number(agreement.estimate, 2), detail)


def _anchoring(anchoring: Anchoring) -> Figure:
    if anchoring.estimate is None:
        return Figure("Anchoring", words.DASH, "no like items answered both ways")
    limits = words.span(100 * anchoring.lower, 100 * anchoring.upper, 1)
    sizes = f"{anchoring.shown.total:,} shown, {anchoring.blind.total:,} blind"
    return Figure("Anchoring", words.points(anchoring.estimate), f"{limits}; {sizes}")


def _conduct(conduct: Conduct) -> list[Figure]:
    seconds = words.DASH if conduct.mean_seconds is None else f"{conduct.mean_seconds:,.1f} s"
    return [
        _rate("Known answers right", conduct.known_answers),
        _rate("Wrong suggestions caught", conduct.caught),
        _anchoring(conduct.anchoring),
        _rate("Suggestions changed", conduct.changed),
        _rate("Unsure", conduct.unsure),
        Figure("Mean active time", seconds, words.count(conduct.timed, "timed answer")),
    ]


def _work(measures: Measures) -> str:
    done = [words.count(measures.answers, "answer")]
    if measures.rulings:
        done.append(words.count(measures.rulings, "ruling"))
    if measures.skips:
        done.append(words.count(measures.skips, "skip"))
    return words.listing(done)


def work_blocks(measures: Measures) -> list[Block]:
    """Show one person's or one group's figures for a question."""
    figures = [
        _kappa(measures.agreement),
        *(_conduct(measures.conduct) if measures.conduct else []),
    ]
    blocks: list[Block] = [Text(f"{_work(measures)}."), Figures(figures[:4])]
    if measures.conduct is None:
        return [*blocks, Note(_PERSONAL)]
    return [*blocks, Figures(figures[4:])]


def measures_blocks(measures: ReviewerMeasures) -> list[Block]:
    """Show a question's reviewers together, and then team by team if there are several."""
    blocks = work_blocks(measures.overall)
    if len(measures.by_team) > 1:
        rows = [
            [
                " + ".join(team or "no team" for team in each.teams),
                f"{each.people:,}",
                f"{each.answers:,}",
                *(
                    f"{f.value} ({f.detail})"
                    for f in [_kappa(each.agreement), *_conduct(each.conduct)[:3]]
                ),
            ]
            for each in measures.by_team
            if each.conduct
        ]
        columns = (
            "Team",
            "People",
            "Answers",
            "Blind pairs",
            "Known answers",
            "Caught",
            "Anchoring",
        )
        blocks.append(Table(columns, rows, "By team"))
    if measures.short_of_known_answers:
        blocks.append(Text(_TOO_FEW, "warning"))
    return [*blocks, Note(_MEANINGS)]


def present_measures(measures: ReviewerMeasures) -> Document:
    """Present a question's reviewers."""
    return Document(f"Reviewers of {measures.overall.question}", measures_blocks(measures))


def error_blocks(errors: ErrorClasses) -> list[Block]:
    """Show a question's errors by class, with their owners and main sources."""
    found = sum(each.count for each in errors.classes)
    rows = [
        [
            each.name,
            f"{each.count:,}",
            *words.rate_cells(each.share)[:2],
            each.severity or "",
            each.owner or "",
            words.listing(
                [f"{words.shorten(s)} ({n:,})" for s, n in each.by_source.items() if s], 3
            ),
        ]
        for each in errors.classes
    ]
    columns = ("Class", "Items", "Share", "95% interval", "Severity", "Owner", "Sources")
    text = f"{words.count(found, 'error')} in {words.count(errors.reviewed, 'reviewed item')}."
    if errors.disputed:
        text = (
            f"With {words.count(errors.disputed, 'dispute')} open, there are {found:,} to "
            f"{found + errors.disputed:,} errors. So far {found:,} of the "
            f"{words.count(errors.reviewed, 'settled item')} had one."
        )
    caption = "People see mostly the doubtful items, so these shares are not the error rate."
    return [Text(text), Table(columns, rows, caption)]


def present_errors(errors: ErrorClasses) -> Document:
    """Present a question's error classes."""
    return Document(f"Errors in {errors.question}", error_blocks(errors))


def queue_table(queues: Sequence[QueueStatus]) -> Table:
    """Show what each question is waiting for."""
    rows = [
        [
            each.question,
            *(f"{b.waiting:,}" for b in (each.review, each.audit, each.second, each.adjudication)),
            f"{each.all.oldest:%Y-%m-%d %H:%M} UTC" if each.all.oldest else words.DASH,
            words.number(each.capacity_per_day) if each.capacity_per_day else "not stated",
        ]
        for each in queues
    ]
    columns = ("Reviews", "Audits", "Second reviews", "Adjudications", "Oldest", "Capacity a day")
    return Table(("Question", *columns), rows)


def worth_text(passed: Defaults) -> str:
    """Say what the items that passed by default were worth, if any had an amount."""
    least = "at least " if passed.with_amount < passed.items else ""
    return f"worth {least}{words.money(passed.amount)}" if passed.with_amount else ""


def defaults_text(passed: Defaults) -> str:
    """Say how many items passed by default, and what they were worth."""
    text = f"{words.count(passed.items, 'item')} passed by default"
    return f"{text}, {worth_text(passed)}" if passed.with_amount else text


def waits_text(waits: Waits) -> str:
    """Say how long people took to answer, if they answered anything."""
    if waits.half_within is None or waits.most_within is None:
        return ""
    half, most = hours_text(waits.half_within), hours_text(waits.most_within)
    answered = f"Of {words.count(waits.answered, 'item')} that people answered"
    if half == most:
        return f"{answered}, nine in ten waited {most} or less."
    return f"{answered}, half waited {half} or less, and nine in ten waited {most} or less."


def hours_text(hours: float) -> str:
    """Give a wait in minutes, hours or days."""
    if hours < 1:
        return words.count(hours * 60, "minute")
    return words.count(hours, "hour") if hours < 48 else words.count(hours / 24, "day")


def present_queue(queue: QueueStatus) -> Document:
    """Present a question's queue."""
    return Document(f"Queue for {queue.question}", [queue_table([queue])])
