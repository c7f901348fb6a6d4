"""What is known of the truth of any decision, audited or not.

An import may declare that it lists every wrong case of one answer up to a time. The items that were
given that answer by then have *matured*: each that no label contradicts was right. That is worked
out on reading, so a declaration costs one row however many items it covers.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from truing.policy.question import Question
from truing.store.labels import Label, standing_label
from truing.store.sql import columns, unindexed_number
from truing.store.transaction import Transaction

EVER = 2**62
"""An id or a time later than any other."""
DECLARED = "SELECT id FROM imports WHERE covers IS NOT NULL"
"""The imports that are declarations. Their labels only pass what was declared on to the audits."""

Giver = Literal["automate", "person", "default", "nobody"]


class Declaration(NamedTuple):
    """That the outcomes are complete for the items given one answer, as a row of `imports`."""

    id: int
    time: int
    actor: str | None
    file: str
    items: int
    covers: str
    last_time: int
    last_decision: int

    def reaches(self, time: int, decision_id: int) -> bool:
        """Say whether it speaks of an answer that was given at a time."""
        return time <= self.last_time and decision_id <= self.last_decision


Declarations = Mapping[str, Declaration]
"""The one that holds for each answer."""


def read_declarations(tx: Transaction, question: str, last_import: int = EVER) -> Declarations:
    """Return the latest declaration for each of a question's answers that has any."""
    found = tx.select(
        Declaration,
        f"""SELECT {columns(Declaration)} FROM imports
        WHERE covers IS NOT NULL AND question = ? AND id <= ? ORDER BY id""",
        (question, last_import),
    )
    return {each.covers: each for each in found}


def declared_questions(tx: Transaction) -> set[str]:
    """Name the questions that have a declaration."""
    return set(tx.column("SELECT DISTINCT question FROM imports WHERE covers IS NOT NULL"))


class Resolution(NamedTuple):
    """An answer that stood for a decision."""

    id: int
    time: int
    answer: str | None
    source: str


class Case(NamedTuple):
    """The answer that was acted on for one decision, and the labels that it has."""

    id: int
    giver: Giver
    given: str | None
    time: int
    """When that answer was given."""
    labels: Sequence[Label]
    standing: Label | None

    @classmethod
    def of(
        cls,
        decision_id: int,
        time: int,
        route: str,
        answer: str | None,
        labels: Sequence[Label] = (),
        first: Resolution | None = None,
    ) -> Case:
        """Put a decision together with its labels and its `first` resolution."""
        standing = standing_label(labels) if labels else None
        if route == "automate":
            return cls(decision_id, "automate", answer, time, labels, standing)
        if first is None or first.answer is None or first.source == "outcome":
            return cls(decision_id, "nobody", None, time, labels, standing)
        giver: Giver = "default" if first.source == "default" else "person"
        return cls(decision_id, giver, first.answer, first.time, labels, standing)

    def is_covered(self, declarations: Declarations) -> bool:
        """Say whether a declaration speaks of the answer that it was given."""
        declared = declarations.get(self.given or "")
        return declared is not None and declared.reaches(self.time, self.id)

    def matured(self, declarations: Declarations) -> Label | None:
        """Give the label that outcomes have settled: one that came, or else that of silence."""
        standing = self.standing
        if standing and standing.source == "outcome":
            return standing
        if not self.is_covered(declarations) or (standing and standing.value != self.given):
            return None
        return Label(0, self.time, self.given, "outcome", random=True, blind=True)

    def counted(
        self,
        declarations: Declarations,
        question: Question,
        predicted: str | None,
        *,
        for_flag: bool = False,
    ) -> Label | None:
        """Give the label by which a full count judges the model, or None if it counts as wrong.

        A person who saw the model's answer can speak against it, but not for it. For a flag's goal
        either truth can help the cut, so there a reviewer counts only when blind and in agreement.
        """
        label = self.matured(declarations) or self.standing
        if label is None or label.source in ("outcome", "adjudication"):
            return label
        agrees = question.is_right(predicted, label.value)
        return label if (label.blind if agrees else not for_flag) else None


def labels_of(
    tx: Transaction, decision_ids: Collection[int], last_label: int = EVER
) -> dict[int, list[Label]]:
    """Return the labels up to an id of those decisions that have any, apart from declarations'."""
    found = defaultdict(list)
    rows = tx.execute(
        f"""SELECT decision_id, {columns(Label)} FROM labels WHERE decision_id IN [?]
            AND {unindexed_number("id")} <= ? AND coalesce(import_id, 0) NOT IN ({DECLARED})""",
        (tx.list(decision_ids), last_label),
    )
    for decision_id, *label in sorted(rows.fetchall()):
        found[decision_id].append(Label._make(label))
    return dict(found)


def first_resolutions(
    tx: Transaction, decision_ids: Collection[int], last_resolution: int = EVER
) -> dict[int, Resolution]:
    """Return the first resolution of those decisions that had one by an id."""
    rows = tx.execute(
        f"""SELECT decision_id, {columns(Resolution)} FROM resolutions
        WHERE decision_id IN [?] AND {unindexed_number("id")} <= ?""",
        (tx.list(decision_ids), last_resolution),
    )
    return {row[0]: Resolution._make(row[1:]) for row in sorted(rows.fetchall(), reverse=True)}


def read_cases(
    tx: Transaction,
    decisions: Sequence[tuple[int, int, str, str | None]],
    last_label: int = EVER,
    last_resolution: int = EVER,
) -> list[Case]:
    """Give the case of each decision, from its id, time, route and answer."""
    labels = labels_of(tx, [each[0] for each in decisions], last_label)
    waited = [each[0] for each in decisions if each[2] != "automate"]
    first = first_resolutions(tx, waited, last_resolution)
    return [Case.of(*each, labels.get(each[0], ()), first.get(each[0])) for each in decisions]
