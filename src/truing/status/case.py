"""One item's case record."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

from truing.errors import NotFoundError
from truing.reports import words
from truing.reports.blocks import Block, Document, Facts, Note, Section, Table, Text
from truing.result import Result
from truing.review.records import Review, reviews_of
from truing.status import queries
from truing.store.contents import erased, read_content
from truing.store.decision import Decision
from truing.store.decisions import read_decisions
from truing.store.times import to_datetime
from truing.store.transaction import Transaction

_MAX_CHARACTERS = 20_000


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


def read_case(tx: Transaction, item: str) -> Case:
    """Give an item's record, or raise NotFoundError."""
    if not (decisions := read_decisions(tx, item)):
        raise NotFoundError(f"The ledger has no item {item[:100]!r}. An id must match exactly.")
    return Case(
        item=item,
        content=read_content(tx, item),
        attachments=queries.count_attachments(tx, item),
        erased=bool(erased(tx, [item])),
        decisions=decisions,
        reviews=reviews_of(tx, item),
        labels=[
            Label(
                question=row.question,
                time=to_datetime(row.time),
                value=row.value,
                source=row.source,
                by=row.actor,
            )
            for row in queries.item_labels(tx, item)
        ],
    )


def present(case: Case) -> Document:
    """Show the item, and then what became of each of its questions."""
    named = case.content if isinstance(case.content, dict) else {"Content": case.content}
    shown = [(name, _truncated(str(value))) for name, value in named.items() if value is not None]
    lead: list[Block] = [Facts(shown)] if shown else []
    if case.erased:
        lead.append(Text("This item's content has been erased."))
    if case.attachments:
        lead.append(Note(f"It has {words.count(case.attachments, 'attachment')}."))
    parts = [
        Section(decision.question, [_facts(decision), _timeline(case, decision)])
        for decision in case.decisions
    ]
    return Document(f"Item {case.item}", lead, parts)


def _truncated(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}…"


def _facts(decision: Decision) -> Facts:
    stands = "none yet: it waits for a person"
    if decision.settled:
        final = "no one answer" if decision.final is None else decision.final
        stands = f"{final} (from {decision.source})"
    said = f"no usable answer ({decision.refusal})"
    if decision.score is not None:
        score, calibrated = words.score(decision.score), words.score(decision.calibrated)
        said = f"{decision.predicted}, score {score}, calibrated {calibrated}"
    policy = "none: in shadow"
    if decision.policy_version:
        standing = "certified" if decision.certified else "uncertified"
        policy = f"version {decision.policy_version}, {standing}"
        if decision.threshold is not None:
            policy += f", threshold {words.threshold(decision.threshold)}"
    route = (
        decision.route
        if decision.answer == decision.predicted
        else f"{decision.route}, answering {decision.answer}"
    )
    drawn = "drawn" if decision.audited else "not drawn"
    facts = [
        ("Answer that stands", stands),
        ("Decided", f"{decision.time:%Y-%m-%d %H:%M} UTC"),
        ("Route", route),
        ("Model", f"{decision.model}: {said}"),
        ("Policy", policy),
        ("Audit", f"{drawn}, with a chance of {words.percent(decision.inclusion)}"),
    ]
    if decision.amount is not None:
        facts.append(("Amount", words.money(decision.amount)))
    return Facts([*facts, *decision.cohorts.items()])


def _timeline(case: Case, decision: Decision) -> Table:
    rows = [
        (
            each.time,
            f"{each.purpose.capitalize()}, {'blind' if each.blind else 'not blind'}",
            each.reviewer,
            each.answer or ("ambiguous" if each.purpose == "adjudication" else "unsure"),
            each.error_class or "",
        )
        for each in case.reviews
        if each.question == decision.question
    ] + [
        (each.time, f"Label, from {each.source}", each.by or "", each.value or "ambiguous", "")
        for each in case.labels
        if each.question == decision.question
    ]
    rows.sort(key=lambda row: row[0])
    columns = ("When (UTC)", "What", "By", "Answer", "Error class")
    return Table(columns, [(f"{row[0]:%Y-%m-%d %H:%M}", *row[1:]) for row in rows])
