"""Why errors happen: the classes that people gave them, by owner and source."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from truing.result import Result
from truing.review.counts import read_counts
from truing.review.queries import answers
from truing.stats.intervals import Rate, proportion
from truing.store.controls.cache import active_config
from truing.store.transaction import Transaction

_EXAMPLES = 5


@dataclass(frozen=True, kw_only=True)
class ClassCount(Result):
    """One class of error."""

    name: str
    severity: str | None
    owner: str | None
    count: int
    share: Rate
    """Of the items that people settled. These are mostly doubtful ones, so it is no error rate."""
    by_source: dict[str, int]
    """The empty name is for items with no source."""
    examples: list[str]
    """The latest items."""


@dataclass(frozen=True, kw_only=True)
class ErrorClasses(Result):
    """A question's errors by class, the commonest first. An item counts once, as last judged."""

    presenter = "truing.review.presenting:present_errors"

    question: str
    reviewed: int
    disputed: int
    """Audits of these days' items that wait for a ruling. Each may add an error."""
    classes: list[ClassCount]
    by_owner: dict[str, int]


def error_classes(tx: Transaction, question: str, start: int, end: int) -> ErrorClasses:
    """Count the errors found from `start` up to `end`, in whole UTC days."""
    config = active_config(tx)
    settings, question = config.settings.review, config.question(tx, question).name
    sources: dict[str, Counter[str]] = defaultdict(Counter)
    reviewed = 0
    for total in read_counts(tx, question, ["error", "work"], start, end):
        if total.measure == "error":
            name, source = total.detail
            sources[name][source or ""] += round(total.amount)
        elif total.detail == "labelled":
            reviewed += round(total.amount)
    classes = [
        ClassCount(
            name=name,
            severity=settings.error_class(name).severity,
            owner=settings.error_class(name).owner,
            count=counts.total(),
            share=proportion(counts.total(), max(reviewed, counts.total())),
            by_source={source: n for source, n in counts.most_common() if n > 0},
            examples=answers.latest_items_in_class(tx, question, name, start, end, _EXAMPLES),
        )
        for name, counts in sorted(sources.items(), key=lambda each: (-each[1].total(), each[0]))
        if counts.total() > 0
    ]
    owners = Counter[str]()
    for each in classes:
        owners[each.owner or ""] += each.count
    return ErrorClasses(
        question=question,
        reviewed=reviewed,
        disputed=answers.count_disputed(tx, question, start, end),
        classes=classes,
        by_owner=dict(owners.most_common()),
    )
