"""One item's case record."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

import msgspec

from truing.errors import NotFoundError
from truing.policy.values import label_key
from truing.reports import words
from truing.reports.blocks import Block, Document, Facts, Note, Section, Table, Text
from truing.result import Result
from truing.review.records import Review, reviews_of
from truing.status import item_queries as queries
from truing.status.items import STATE_NAMES
from truing.status.story import Story, read_story
from truing.store.contents import erased, read_content
from truing.store.decision import Decision
from truing.store.decisions import read_decisions
from truing.store.times import to_datetime
from truing.store.transaction import Transaction

_MAX_CHARACTERS = 20_000
_SLIGHT = 0.1
_SOURCES = {
    "automate": "the model",
    "review": "a review",
    "audit": "an audit",
    "adjudication": "a ruling",
    "outcome": "an outcome",
    "import": "an import",
    "default": "the default, at the deadline",
}
_ROUTES = {
    "automate": "the answer is acted on",
    "suggest": "a person answers, and may see the model's answer",
    "manual": "a person answers without the model's answer",
    "imported": "a past label, and no decision that was acted on",
}


@dataclass(frozen=True, kw_only=True)
class Label:
    """A settled truth, and where it came from. A `value` of None was ruled ambiguous."""

    question: str
    time: datetime
    value: str | None
    source: str
    by: str | None


@dataclass(frozen=True, kw_only=True)
class Case(Result):
    """All that is recorded of one item."""

    presenter: ClassVar[str] = "truing.status.case:present"

    item: str
    content: Any
    attachments: int
    erased: bool
    decisions: list[Decision]
    reviews: list[Review]
    labels: list[Label]
    stories: list[Story]
    """The story of each decision, in the order of `decisions`."""


def visible_decisions(tx: Transaction, item: str, may_see: Callable[[str], bool]) -> list[Decision]:
    """Give an item's decisions on the questions that pass `may_see`, or raise NotFoundError."""
    if decisions := [each for each in read_decisions(tx, item) if may_see(each.question)]:
        return decisions
    raise NotFoundError(f"The ledger has no item {item[:100]!r}. An id must match exactly.")


def read_case(tx: Transaction, item: str, may_see: Callable[[str], bool] = lambda _: True) -> Case:
    """Give an item's record, as far as it concerns the questions that pass `may_see`."""
    decisions = visible_decisions(tx, item, may_see)
    reviews = [each for each in reviews_of(tx, item) if may_see(each.question)]
    return Case(
        item=item,
        content=read_content(tx, item),
        attachments=queries.count_attachments(tx, item),
        erased=bool(erased(tx, [item])),
        decisions=decisions,
        reviews=reviews,
        labels=[
            Label(
                question=row.question,
                time=to_datetime(row.time),
                value=row.value,
                source=row.source,
                by=row.actor,
            )
            for row in queries.item_labels(tx, item)
            if may_see(row.question)
        ],
        stories=[
            read_story(tx, decision, [r for r in reviews if r.question == decision.question])
            for decision in decisions
        ],
    )


def present(case: Case) -> Document:
    """Show the item, and then what became of each of its questions."""
    named = case.content if isinstance(case.content, dict) else {"Content": case.content}
    shown = [(name, _as_text(value)) for name, value in named.items() if value is not None]
    lead: list[Block] = [Facts(shown)] if shown else []
    if case.erased:
        lead.append(Text("This item's content has been erased."))
    if case.attachments:
        lead.append(Note(f"It has {words.count(case.attachments, 'attachment')}."))
    parts = [
        Section(
            decision.question,
            [
                _standing(decision, story),
                _facts(decision, story),
                *_lines(decision, story),
                *_signals(decision, story),
                _steps(story),
            ],
        )
        for decision, story in zip(case.decisions, case.stories, strict=True)
    ]
    return Document(f"Item {case.item}", lead, parts)


def _as_text(value: object) -> str:
    text = (
        value
        if isinstance(value, str)
        else msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    )
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}…"


def _standing(decision: Decision, story: Story) -> Text:
    """Say which answer stands, and what may yet change it."""
    if story.state is None:
        said = "This row was imported with its label, so no answer was acted on."
    elif decision.final is not None:
        final = _in_brief(story, decision.final)
        said = f"The answer that stands is {final} (from {_SOURCES[decision.source or '']})."
    else:
        said = {
            "ambiguous": "No answer stands: the item was found to have no one right answer.",
            "cancelled": "No answer stands: the application cancelled the review.",
            "erased": "No answer stands: the item was erased before anyone answered.",
        }.get(story.state, "No answer stands yet.")
    return Text(" ".join([said, *story.pending]), "warning" if story.pending else "plain")


def _facts(decision: Decision, story: Story) -> Facts:
    facts = [("State", STATE_NAMES[story.state])] if story.state else []
    facts += [("Route", f"{decision.route}: {_ROUTES[decision.route]}"), ("Model", decision.model)]
    if decision.score is None:
        facts.append(("Its answer", f"none that could be used ({decision.refusal})"))
    else:
        score = f"{words.score(decision.score)}, the model's probability {story.score_meaning}"
        if decision.calibrated not in (None, decision.score):
            score += f"; {words.score(decision.calibrated)} after calibration"
        facts += [("Its answer", _in_brief(story, decision.predicted or "")), ("Score", score)]
        if decision.answer not in (None, decision.predicted):
            facts.append(("The policy's answer", decision.answer or ""))
    if story.in_force:
        facts.append(("In force then", story.in_force))
        if decision.ranker_score is not None:
            facts.append(("The ranker's score", words.threshold(decision.ranker_score)))
        if decision.threshold is not None:
            facts.append(("Its threshold", words.threshold(decision.threshold)))
        drawn = "drawn" if decision.audited else "not drawn"
        facts.append(("Audit", f"{drawn}, with a chance of {words.percent(decision.inclusion)}"))
    if decision.amount is not None:
        facts.append(("Amount", words.money(decision.amount)))
    return Facts([*facts, *decision.cohorts.items()])


def _as_table(story: Story, answer: str | None) -> tuple[list[str], list[list[str]]]:
    structure = story.asked.structure
    return structure.as_table(answer) if structure and answer else ([], [])


def _in_brief(story: Story, answer: str) -> str:
    """Give an answer in words, unless `_lines` shows it."""
    return "in the table below" if _as_table(story, answer)[1] else story.asked.in_words(answer)


def _lines(decision: Decision, story: Story) -> list[Block]:
    """Show a record or rows as a table."""
    answers = {"The model's answer": decision.predicted, "The answer that stands": decision.final}
    tables = (Table(*_as_table(story, answer), caption) for caption, answer in answers.items())
    return [table for table in tables if table.rows]


def _signals(decision: Decision, story: Story) -> list[Block]:
    """Show the signals, and under a ranker what each did to the item's score."""
    weighed = {label_key(each.signal) for each in story.contributions}
    rows = [(name, _value(value), _effect(odds)) for name, value, odds in story.contributions]
    rows += [
        (name, _value(value), "Not used")
        for name, value in decision.signals.items()
        if label_key(name) not in weighed
    ]
    caption = (
        "What counted most comes first. Each is set against the average in the ranker's training."
        if weighed
        else ""
    )
    return (
        [Table(("Signal", "Value", "Effect on the ranker's score"), rows, caption)] if rows else []
    )


def _value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return (
        words.DASH if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    )


def _effect(log_odds: float | None) -> str:
    if log_odds is None:
        return "Missing or unreadable, so there is no score"
    if abs(log_odds) < _SLIGHT:
        return "Next to none"
    times = f"{math.exp(min(abs(log_odds), 20)):,.1f}"
    side = "For the answer" if log_odds > 0 else "Against the answer"
    return f"{side}: its odds are {'multiplied' if log_odds > 0 else 'divided'} by {times}"


def _steps(story: Story) -> Table:
    rows = [
        (f"{step.time:%Y-%m-%d %H:%M}", step.what, step.by or "", step.note or "")
        for step in story.steps
    ]
    return Table(("When (UTC)", "What happened", "By", "Reason or note"), rows)
