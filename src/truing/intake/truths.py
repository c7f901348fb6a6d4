"""Truths that come from outside the review queue, for items that the ledger holds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from truing.errors import ConflictError
from truing.intake import queries
from truing.intake.queries import LastLabel
from truing.policy.given import checked_text
from truing.policy.question import Question
from truing.store import decisions, tasks
from truing.store.labels import Changes, Source, weigh_labels
from truing.store.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Where some labels come from."""

    source: Source
    random: bool
    blind: bool
    actor: str | None
    import_id: int | None = None
    """The record of their import, once it has been made."""

    def __post_init__(self) -> None:
        checked_text(self.actor or "", "by")

    @property
    def is_evidence(self) -> bool:
        """Whether such a label settles an audit."""
        return self.random and self.blind


def check_one_truth_each(question: Question, truths: Iterable[tuple[str, str]]) -> None:
    """Raise if one call or table gives an item two truths, since no order says which is right."""
    first: dict[str, str] = {}
    for item, value in truths:
        if not question.same(first.setdefault(item, value), value):
            raise ConflictError(
                f"Item {item!r} is given two different true answers to {question.name!r}, so "
                "nothing was recorded. Keep the right one."
            )


@dataclass(frozen=True)
class NewTruths:
    """Those of some truths that are no repeats, ready to be written."""

    changes: Changes
    labelled: list[int]
    evidence: list[int]

    def write(self, tx: Transaction) -> tuple[int, int]:
        """Record them. Count those recorded, and the evidence."""
        self.changes.write(tx)
        tasks.withdraw_tasks(tx, self.labelled, audits=False)
        tasks.withdraw_tasks(tx, self.evidence, audits=True)
        return len(self.labelled), len(self.evidence)


def new_truths(
    tx: Transaction,
    question: Question,
    truths: Sequence[tuple[str, str | None]],
    provenance: Provenance,
    time: int,
) -> NewTruths:
    """Work out what some items' truths would add to the ledger. This only reads."""
    found = queries.decisions_to_label(tx, question.name, [item for item, _ in truths])
    if unknown := [item for item, _ in truths if item not in found]:
        raise decisions.unknown_item(question.name, *unknown)
    latest = queries.last_labels(tx, [row.id for row in found.values() if row], provenance.source)
    labelled = []
    for item, value in truths:
        if (row := found[item]) is None:
            continue  # its values are erased, and must not come back
        last = latest.get(row.id)
        if last and (last.value == value or question.same(last.value, value)):
            newly_random = provenance.random and not last.random
            if not newly_random:
                continue  # a repeat, which says nothing new
        latest[row.id] = LastLabel(row.id, value, provenance.random)
        labelled.append((row, value))
    return NewTruths(
        weigh_labels(tx, question, labelled, time, **vars(provenance)),
        [row.id for row, _ in labelled],
        [row.id for row, _ in labelled if row.audited and provenance.is_evidence],
    )
