"""What a table of outcomes would change, so that it can be refused first and summed up after."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from truing.errors import ConflictError
from truing.intake import queries
from truing.intake.importing import STEP
from truing.policy.question import Question
from truing.reports import words
from truing.store.labels import Label
from truing.store.steps import steps
from truing.store.times import to_datetime
from truing.store.transaction import Transaction
from truing.store.truths import Declaration, read_cases


class Listed(NamedTuple):
    """An item's outcome in a table, beside what the ledger holds of it."""

    item: str
    given: str | None
    """The answer that was acted on."""
    given_time: int
    decision_id: int
    amount: float | None
    is_against: bool
    """Whether the outcome says that this answer was wrong."""
    was_against: bool
    """Whether the item's latest outcome so far says that."""
    held_since: int | None
    """When the ledger got this same outcome, if that is the item's latest."""
    replaces: bool
    """Whether the item's latest outcome is another."""
    revives: bool
    """Whether it brings back an outcome that has been replaced."""


@dataclass(frozen=True)
class OutcomeChanges:
    """The items of one table, as they were before it was recorded."""

    name: str
    listed: list[Listed]

    @classmethod
    def read(
        cls, tx: Transaction, question: Question, name: str, truths: Mapping[str, str]
    ) -> OutcomeChanges:
        """Set each item's outcome beside its case."""
        listed = []
        for some in steps([*truths], STEP):
            rows = queries.answers_given(tx, question.name, some)
            cases = read_cases(tx, [(row.id, row.time, row.route, row.answer) for row in rows])
            for row, case in zip(rows, cases, strict=True):
                truth = truths[row.item]
                outcomes = [label for label in case.labels if label.source == "outcome"]
                listed.append(
                    Listed(
                        row.item,
                        case.given,
                        case.time,
                        row.id,
                        row.amount,
                        _is_against(question, case.given, truth),
                        bool(outcomes) and _is_against(question, case.given, outcomes[-1].value),
                        *_beside_earlier(question, truth, outcomes),
                    )
                )
        return cls(name, listed)

    @property
    def overturned(self) -> list[Listed]:
        """The items whose answer the table is the first to call wrong."""
        return [each for each in self.listed if each.is_against and each.held_since is None]

    @property
    def replaced(self) -> list[str]:
        """The items whose earlier outcome it replaces."""
        return [each.item for each in self.listed if each.replaces]

    def upheld(self, answer: str) -> int:
        """Count the items that got an answer, and whose outcome says that it was right."""
        return sum(each.given == answer and not each.is_against for each in self.listed)

    def errors_added(self, declared: Declaration) -> int:
        """Count the errors that it adds among a declaration's items, less those it takes back."""
        return sum(
            each.is_against - each.was_against
            for each in self.listed
            if each.given == declared.covers and declared.reaches(each.given_time, each.decision_id)
        )

    def check_undoes_nothing(
        self, earlier: Declaration | None, until: int | None, *, declared: bool
    ) -> None:
        """Raise for all that the import would take back, which an old command or file would too.

        Where no outcomes are `declared` complete, a later one may replace an earlier, but not
        bring an older one back.
        """
        undone = []
        if earlier and until is not None and until < earlier.last_time:
            undone.append(
                f"move the date for {earlier.covers!r} back from "
                f"{to_datetime(earlier.last_time):%Y-%m-%d} to {to_datetime(until):%Y-%m-%d}, "
                "which ends any certificate that rests on the items between"
            )
        if items := (self.replaced if declared else [e.item for e in self.listed if e.revives]):
            undone.append(
                f"replace the outcome that the ledger holds for {words.count(len(items), 'item')}: "
                f"{words.listing([*map(repr, items)])}"
            )
        if undone:
            raise ConflictError(
                f"Importing {self.name} would {', and '.join(undone)}. Nothing was recorded. If "
                "this is a correction, and not an old command or file, add --replace."
            )


def _is_against(question: Question, given: str | None, truth: str | None) -> bool:
    return given not in (None, truth) and not question.is_right(given, truth)


def _beside_earlier(
    question: Question, truth: str, outcomes: list[Label]
) -> tuple[int | None, bool, bool]:
    """Give `Listed`'s last three fields, from an item's outcomes so far."""
    if not outcomes:
        return None, False, False
    same = [label.value == truth or question.same(label.value, truth) for label in outcomes]
    return (outcomes[-1].time, False, False) if same[-1] else (None, True, any(same))
