"""Listing decisions, a page at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from itertools import islice
from typing import Any, ClassVar, NamedTuple

import msgspec

from truing.errors import InputError, did_you_mean
from truing.intake.dates import DateLike
from truing.intake.requests import item_id, read_cohorts
from truing.policy.routes import ROUTES
from truing.policy.values import label_key
from truing.reports import words
from truing.reports.blocks import Document, Note, Table, Text
from truing.result import Result
from truing.status import item_queries as queries
from truing.store import decision_sets
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.decision import Decision
from truing.store.decision_sets import STATES, Among, State
from truing.store.decisions import decisions_by_id
from truing.store.steps import steps
from truing.store.times import to_datetime
from truing.store.transaction import Transaction

STATE_NAMES: dict[State, str] = {
    "waiting": "Waiting",
    "sent_back": "Sent back",
    "automated": "Automated",
    "overturned": "Overturned",
    "answered": "Answered",
    "ambiguous": "Ambiguous",
    "defaulted": "Given the default",
    "cancelled": "Cancelled",
    "erased": "Erased unanswered",
}
MAX_LIMIT = 10_000
SEARCHED_DECISIONS, SEARCHED_CHARACTERS = 10_000, 2**24
"""A search for text ends its page when it has read either of these."""

_PLAIN_FIELDS = ("item", "question", "time", "route", "state", "excerpt", "amount", "model")
_ANSWER_FIELDS = (
    *("predicted", "score", "calibrated", "answer", "final", "source"),
    *("policy_version", "threshold", "certified"),
)
_CONTENTS_AT_ONCE = 64
_EXCERPT_LENGTH = 200
_BEYOND_EVERY_ID = 2**62


@dataclass(frozen=True, kw_only=True)
class ListedItem(Decision):
    """A `Decision`, with what has become of it. `Ledger.case` gives the rest of its record.

    Attributes
    ----------
    state
        One that went to people is ``"waiting"``, and then ``"answered"``, ``"defaulted"`` at its
        deadline, or ``"cancelled"`` or ``"erased"`` before anyone answered.
        One that was ``"automated"`` may be
        ``"sent_back"``, until it has a label, or ``"overturned"``. Either kind may be ruled
        ``"ambiguous"``.
    excerpt
        The item's content, shortened to one line. It is empty if there is none.
    predicted_in_words, final_in_words
        `predicted` and `final` for a person to read: tags, a record or rows are not JSON here.
    """

    state: State
    excerpt: str
    predicted_in_words: str | None
    final_in_words: str | None


@dataclass(frozen=True, kw_only=True)
class ItemPage(Result):
    """A page of decisions, the latest first.

    Attributes
    ----------
    items
        A `ListedItem` for each decision.
    next
        What to pass as `before` to get the following page, or None if this is the last.
    searched_to
        If a search for text reached its bound before the page was full, the time of the last
        decision that it read.
    """

    presenter: ClassVar[str] = "truing.status.items:present"

    items: list[ListedItem]
    next: int | None
    searched_to: datetime | None = None

    def __iter__(self) -> Iterator[ListedItem]:
        return iter(self.items)


class Filters(NamedTuple):
    """What `Ledger.items` was asked for, not yet checked."""

    question: str | Sequence[str] | None = None
    route: str | None = None
    state: str | None = None
    cohorts: Mapping[str, object] | None = None
    since: DateLike | None = None
    until: DateLike | None = None
    item: str | int | None = None
    text: str | None = None


def read_items(database: Database, filters: Filters, before: int | None, limit: int) -> ItemPage:
    """Give the latest `limit` decisions that meet the filters and have an id below `before`."""
    if type(limit) is not int or not 1 <= limit <= MAX_LIMIT:
        raise InputError(f"limit must be a whole number from 1 to {MAX_LIMIT:,}, not {limit!r}.")
    if before is None:
        before = _BEYOND_EVERY_ID
    elif type(before) is not int or not 0 < before <= _BEYOND_EVERY_ID:
        raise InputError(f"before is {before!r}, which marks no page. Pass a page's next.")
    decision_sets.catch_up(database)
    with database.read() as tx:
        conditions = _conditions(tx, filters) or [Among("route", ROUTES)]
        if filters.item is None:
            found = decision_sets.find(tx, conditions, before)
        else:
            own = queries.decision_ids(tx, item_id(filters.item))
            found = decision_sets.find(tx, conditions, before, only=own)
        stopped = None
        if wanted := label_key(str(filters.text or "")):
            ids, stopped = _search(tx, found, wanted, limit + 1)
        else:
            ids = [*islice(found, limit + 1)]
        items = _listed(tx, ids[:limit])
    if stopped:
        return ItemPage(items=items, next=stopped.id, searched_to=to_datetime(stopped.time))
    return ItemPage(items=items, next=ids[limit - 1] if len(ids) > limit else None)


def _conditions(tx: Transaction, filters: Filters) -> list[Among]:
    conditions = []
    if (asked := filters.question) is not None:
        config = active_config(tx)
        names = [asked] if isinstance(asked, str) or not isinstance(asked, Iterable) else asked
        conditions.append(Among("question", [config.question(tx, name).name for name in names]))
    if filters.route is not None:
        conditions.append(Among("route", [_one_of(filters.route, ROUTES, "route")]))
    if filters.state is not None:
        also = ["sent_back"] if filters.state == "waiting" else []
        conditions.append(Among("state", [_one_of(filters.state, STATES, "state"), *also]))
    cohorts = read_cohorts(filters.cohorts)[0]
    if len(cohorts) < len(filters.cohorts or ()):
        raise InputError("A cohort's name or value is empty. Give both, or leave that cohort out.")
    for name, value in cohorts.items():
        _one_of(name, queries.cohort_names(tx), "cohort")
        conditions.append(Among(f"cohort:{name}", [value]))
    if filters.since is not None or filters.until is not None:
        first, last = _day(filters.since, "since", date.min), _day(filters.until, "until", date.max)
        if first > last:
            raise InputError(f"The first day ({first}) is after the last ({last}). Swap them.")
        conditions.append(decision_sets.days_between(tx, first.isoformat(), last.isoformat()))
    return conditions


def _one_of(given: str, possible: Sequence[str], what: str) -> str:
    if given not in possible:
        raise InputError(f"There is no {what} {given!r:.100}. {did_you_mean(str(given), possible)}")
    return given


def _day(given: DateLike | None, name: str, otherwise: date) -> date:
    if given is None:
        return otherwise
    with suppress(ValueError):
        return date.fromisoformat(str(given).strip())
    raise InputError(f"{name} is {str(given)[:40]!r}, which is not a day. Write it as 2027-01-31.")


def _search(
    tx: Transaction, ids: Iterator[int], wanted: str, limit: int
) -> tuple[list[int], queries.ContentRow | None]:
    """Give the first `limit` decisions that hold a text, and the last one read if it gave up."""
    found, rows = list[int](), list[queries.ContentRow]()
    decisions = characters = 0
    while len(found) < limit and (some := [*islice(ids, _CONTENTS_AT_ONCE)]):
        if decisions >= SEARCHED_DECISIONS or characters >= SEARCHED_CHARACTERS:
            return found, rows[-1]
        rows = queries.contents_of(tx, some)
        found += [row.id for row in rows if wanted in label_key(f"{row.item} {_text(row.body)}")]
        decisions += len(rows)
        characters += sum(len(row.body or "") for row in rows)
    return found[:limit], None


def _text(body: str | None) -> str:
    """Give the values in stored content, without their names or JSON's marks."""
    values, pending = [], [msgspec.json.decode(body)] if body else list[Any]()
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += reversed(value.values() if isinstance(value, dict) else value)
        elif value is not None:
            values.append(str(value))
    return " · ".join(values)


def _listed(tx: Transaction, ids: Sequence[int]) -> list[ListedItem]:
    states = decision_sets.states(tx, ids)
    excerpts = {
        row.id: words.shorten(_text(row.body), _EXCERPT_LENGTH)
        for some in steps(ids, _CONTENTS_AT_ONCE)
        for row in queries.contents_of(tx, some)
    }
    config = active_config(tx)

    def in_words(decision: Decision, answer: str | None) -> str | None:
        if not answer or not answer.startswith(("[", "{")):
            return answer
        return config.question(tx, decision.question).question.in_words(answer)

    return [
        ListedItem(
            **vars(decision),
            state=states[at],
            excerpt=excerpts[at],
            predicted_in_words=in_words(decision, decision.predicted),
            final_in_words=in_words(decision, decision.final),
        )
        for at, decision in zip(ids, decisions_by_id(tx, ids), strict=True)
    ]


def table(items: Sequence[ListedItem], *, answers: bool, link: Callable[[str], str] = str) -> Table:
    """Make a row of each decision. Without `answers`, it holds no answer and no score."""
    columns = ["Item", "Question", "Decided (UTC)", "State", "Route"]
    if answers:
        columns += ["Model's answer", "Score", "Answer that stands"]
    rows = []
    for each in items:
        when = f"{each.time:%Y-%m-%d %H:%M}"
        row = [link(each.item), each.question, when, STATE_NAMES[each.state], each.route]
        if answers:
            both = each.predicted_in_words, each.final_in_words
            said, stands = (words.shorten(answer or words.DASH) for answer in both)
            row += [said, words.DASH if each.score is None else words.score(each.score), stands]
        rows.append([*row, words.shorten(each.excerpt, 90)])
    if any(each.excerpt for each in items):
        return Table([*columns, "Content"], rows)
    return Table(columns, [row[:-1] for row in rows])


def as_columns(items: Sequence[ListedItem], *, answers: bool) -> dict[str, list[Any]]:
    """Give the columns of a download. As in `table`, answers and scores come only if asked for."""
    names = (*_PLAIN_FIELDS, *(_ANSWER_FIELDS if answers else ()))
    columns = {name: [getattr(each, name) for each in items] for name in names}
    columns["time"] = [time.isoformat(timespec="seconds") for time in columns["time"]]
    for name in sorted({name for each in items for name in each.cohorts}):
        columns[f"cohort:{name}"] = [each.cohorts.get(name) for each in items]
    return columns


def present(page: ItemPage) -> Document:
    """Show a page as a table."""
    found = table(page.items, answers=True) if page.items else Text("None was found.")
    more = [Note(f"For the next page, pass before={page.next}.")] if page.next else []
    return Document("Items", [found, *more])
