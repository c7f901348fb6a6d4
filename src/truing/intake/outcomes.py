"""Recording a list of outcomes: all of them or none, and so in one transaction.

A long list is weighed against a snapshot first. The transaction then only writes, unless the
settings or one of the items changed meanwhile.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from truing.intake import queries
from truing.intake.requests import Outcome, item_id
from truing.intake.truths import NewTruths, Provenance, check_one_truth_each, new_truths
from truing.policy.question import Question
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.feed import last_cursor
from truing.store.steps import steps
from truing.store.transaction import Transaction

FEW = 200
"""So many outcomes are weighed in less time than a snapshot would save."""
_IN_A_PART = 10_000


@dataclass
class _Part:
    """Some of the outcomes for one question."""

    question: Question
    truths: Sequence[tuple[str, str]]
    provenance: Provenance
    weighed: NewTruths | None = None

    def weigh(self, tx: Transaction, time: int) -> NewTruths:
        return new_truths(tx, self.question, self.truths, self.provenance, time)


def record_outcomes(
    database: Database, outcomes: Sequence[Outcome], by: str | None, now: Callable[[], int]
) -> int:
    """Record outcomes for any questions, and count the new ones."""
    if len(outcomes) <= FEW:
        return database.write(lambda tx: _write(tx, _parts(tx, outcomes, by), now()))
    time, items = now(), set[str]()
    with database.read() as tx:
        marks, parts = queries.marks(tx), _parts(tx, outcomes, by)
        for part in parts:
            own = [item for item, _ in part.truths]
            if items.isdisjoint(own):  # or else it depends on what an earlier part will write
                part.weighed = part.weigh(tx, time)
            items.update(own)

    def record(tx: Transaction) -> int:
        same_settings = active_config(tx).generation == marks.generation
        if same_settings and items.isdisjoint(queries.items_touched(tx, marks)):
            return _write(tx, parts, time)
        return _write(tx, _parts(tx, outcomes, by), now())

    return database.write(record)


def _parts(tx: Transaction, outcomes: Sequence[Outcome], by: str | None) -> list[_Part]:
    """Check outcomes, and divide them by question and provenance."""
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.question, bool(outcome.random)].append(outcome)
    parts, config = [], active_config(tx)
    for (name, random), alike in groups.items():
        question = config.question(tx, name).question
        truths = [(item_id(each.item), question.parse_answer(each.answer)) for each in alike]
        check_one_truth_each(question, truths)
        provenance = Provenance(source="outcome", random=random, blind=True, actor=by)
        parts += [_Part(question, some, provenance) for some in steps(truths, _IN_A_PART)]
    return parts


def _write(tx: Transaction, parts: Sequence[_Part], time: int) -> int:
    added = 0
    for part in parts:
        if part.weighed:
            part.weighed.changes.last_cursor = last_cursor(tx)
        added += (part.weighed or part.weigh(tx, time)).write(tx)[0]
    return added
