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
from truing.store.contents import erased, read_content
from truing.store.decisions import Decision, read_decisions
from truing.store.times import to_datetime
from truing.store.transaction import Transaction

_LONGEST = 20_000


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
    labels = tx.execute(
        """SELECT d.question, l.time, l.value, l.source, l.actor
        FROM decisions d JOIN labels l ON l.decision_id = d.id WHERE d.item = ? ORDER BY l.id""",
        (item,),
    ).fetchall()
    return Case(
        item=item,
        content=read_content(tx, item),
        attachments=tx.value("SELECT count(salt) FROM attachments WHERE item = ?", (item,)),
        erased=bool(erased(tx, [item])),
        decisions=decisions,
        reviews=reviews_of(tx, item),
        labels=[
            Label(question=question, time=to_datetime(time), value=value, source=source, by=by)
            for question, time, value, source, by in labels
        ],
    )


def present(case: Case) -> Document:
    """Show the item, and then what became of each of its questions."""
    named = case.content if isinstance(case.content, dict) else {"Content": case.content}
    shown = [(name, _cut(str(value))) for name, value in named.items() if value is not None]
    lead: list[Block] = [Facts(shown)] if shown else []
    if case.erased:
        lead.append(Text("This item's content has been erased."))
    if case.attachments:
        lead.append(Note(f"It has {words.count(case.attachments, 'attachment')}."))
    parts = [Section(d.question, [_facts(d), _timeline(case, d)]) for d in case.decisions]
    return Document(f"Item {case.item}", lead, parts)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"


def _facts(d: Decision) -> Facts:
    stands = "none yet: it waits for a person"
    if d.settled:
        stands = f"{'no one answer' if d.final is None else d.final} (from {d.source})"
    said = "no usable answer"
    if d.score is not None:
        said = (
            f"{d.predicted}, score {words.score(d.score)}, calibrated {words.score(d.calibrated)}"
        )
    policy = "none: in shadow"
    if d.policy_version:
        policy = f"version {d.policy_version}, {'certified' if d.certified else 'uncertified'}"
        policy += f", threshold {words.threshold(d.threshold)}" * (d.threshold is not None)
    drawn = "drawn" if d.audited else "not drawn"
    facts = [
        ("Answer that stands", stands),
        ("Decided", f"{d.time:%Y-%m-%d %H:%M} UTC"),
        ("Route", d.route + f", answering {d.answer}" * (d.answer != d.predicted)),
        ("Model", f"{d.model}: {said}"),
        ("Policy", policy),
        ("Audit", f"{drawn}, with a chance of {words.percent(d.inclusion)}"),
        *[("Amount", words.money(d.amount))] * (d.amount is not None),
        *d.cohorts.items(),
    ]
    return Facts(facts)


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
