"""Daily totals of amounts, by the answer that was given and what is known of the truth.

Prices are applied on reading, so they can change. Only decisions that have an amount, or whose
question has prices, are counted. Deciding pays nothing for this: call `catch_up` before reading.

A decision's place in the totals follows from records that are never rewritten. So when it gains a
label, it is taken from where the earlier records put it, and added where the later ones do.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import msgspec

from truing.policy.question import Question
from truing.policy.rules import PricedRule
from truing.store.catching_up import Step, Summary
from truing.store.controls.cache import QuestionState, active_config
from truing.store.database import Database
from truing.store.erasure import items_with_erasure
from truing.store.sql import columns, unindexed_number, unindexed_text
from truing.store.summary_rows import Upsert
from truing.store.times import DAY, first_of_month
from truing.store.transaction import Transaction
from truing.store.truths import Case, read_cases

STEP = 10_000
"""Decisions, and new records of each kind, to a transaction."""
FIELD_VALUES = ("proposed", "corrected", "other")
"""What stands for a field's values, which are content: the model's, a person's, and any other."""
NO_AMOUNT = -1000
"""The band of an item that has no amount."""

Knowledge = Literal["known", "answered", "audited", "unresolved", "unseen"]
"""An outcome has come; a person's answer or correction stands; a random audit of an automated
item has its label, or lacks it; or nobody has looked."""


class Cell(NamedTuple):
    """What some decisions have in common. An answer that is missing is the empty string."""

    month: int
    """The first day of the month of decision."""
    giver: str
    answer: str
    """The policy's."""
    given: str
    truth: str
    knowledge: Knowledge
    band: int
    """Amounts within a factor of two share one."""


class Entry(NamedTuple):
    """One decision, as it is counted."""

    id: int
    item: str
    question: str
    time: int
    """When its answer was given."""
    cell: Cell
    amount: float | None
    inclusion: float
    reviews: int


class _Decision(NamedTuple):
    """What the totals need of a decision's own row."""

    id: int
    time: int
    route: str
    answer: str | None
    item: str
    question: str
    amount: float | None
    inclusion: float
    audited: bool


class _Group(NamedTuple):
    """Decisions that fall in one cell on one day: the last of them, their number and their sum."""

    last: _Decision
    items: int
    amount: float


@dataclass(slots=True)
class _Change:
    """What a step adds to one row of the totals."""

    items: int = 0
    amount: float = 0.0
    weight: float = 0.0
    weight_squared: float = 0.0
    reviews: int = 0
    min_inclusion: float = 1.0
    last_time: int = 0
    last_id: int = 0

    def add(self, entry: Entry, items: int, amount: float) -> None:
        """Add some decisions that are like `entry`, or with negative numbers take them away."""
        self.items += items
        self.amount += amount
        if entry.cell.knowledge in ("audited", "unresolved"):
            self.weight += items / entry.inclusion
            self.weight_squared += items / entry.inclusion**2
        self.reviews += items * entry.reviews
        self.min_inclusion = min(self.min_inclusion, entry.inclusion)
        self.last_time = max(self.last_time, entry.time)
        self.last_id = max(self.last_id, entry.id)


class _Progress(msgspec.Struct, frozen=True):
    """The last id of each table that has been taken in, and the questions that have had prices."""

    decisions: int = 0
    labels: int = 0
    resolutions: int = 0
    answers: int = 0
    priced: tuple[str, ...] = ()


_SUMMARY = Summary("money", _Progress)
_RECORDS = ("labels", "resolutions", "answers")
_COUNTED = f"""d.route <> 'imported'
    AND (d.amount IS NOT NULL OR {unindexed_text("d.question")} IN [:priced])"""
_DECISIONS = f"SELECT {columns(_Decision)} FROM decisions d WHERE {_COUNTED}"
_CHANGE_VALUES = attrgetter(*_Change.__slots__)
_EXTREME = "CASE WHEN excluded.{0} {1} daily_money.{0} THEN excluded.{0} ELSE daily_money.{0} END"
_ADD = Upsert(
    "daily_money",
    ("question", *Cell._fields, "day"),
    "items amount weight weight_squared reviews",
    min_inclusion=_EXTREME.format("min_inclusion", "<"),
    last_time=_EXTREME.format("last_time", ">"),
    last_id=_EXTREME.format("last_id", ">"),
)


def prices_of(tx: Transaction, state: QuestionState) -> PricedRule | None:
    """Give a question's prices: those of the latest policy in force that has any."""
    versions = state.controls.policies.values()
    policies = sorted(zip(versions, state.policies(tx), strict=True), key=lambda each: -each[0])
    return next((each.rule for _, each in policies if isinstance(each.rule, PricedRule)), None)


def catch_up(database: Database) -> None:
    """Count all that has been recorded so far."""
    _SUMMARY.catch_up(database, _next_step)


def _next_step(tx: Transaction, done: _Progress) -> Step[_Progress] | None:
    tables = ("decisions", *_RECORDS)
    latest = ", ".join(f"(SELECT coalesce(max(id), 0) FROM {table})" for table in tables)
    last = dict(zip(tables, tx.execute(f"SELECT {latest}").fetchall()[0], strict=True))
    config = active_config(tx)
    priced = {name for name in config.names(tx) if prices_of(tx, config.question(tx, name))}
    if not priced.issubset(done.priced):  # its earlier items were passed over, so begin again
        anew = _Progress(priced=tuple(sorted(priced.union(done.priced))))
        return Step(anew, _clear, is_last=False)
    if _Progress(**last, priced=done.priced) == done:
        return None
    wanted = {"priced": tx.list(done.priced), "step": STEP, "done": done.decisions}
    reached, touched = dict(last), set[int]()
    for table in _RECORDS:
        if done.decisions and getattr(done, table) < last[table]:
            found = tx.execute(
                f"""SELECT r.id, d.id FROM {table} r CROSS JOIN decisions d
                WHERE r.id > :after AND d.id = r.decision_id AND {unindexed_number("d.id")} <= :done
                    AND {_COUNTED} ORDER BY r.id LIMIT :step""",
                wanted | {"after": getattr(done, table)},
            ).fetchall()
            touched.update(decision_id for _, decision_id in found)
            if len(found) == STEP:
                reached[table] = found[-1][0]
    new, old = [], list[_Group]()
    if done.decisions < last["decisions"]:
        new = tx.execute(f"{_DECISIONS} AND id > :done ORDER BY id LIMIT :step", wanted).fetchall()
        if len(new) == STEP:
            reached["decisions"] = new[-1][0]
    if touched:
        statement = f"{_DECISIONS} AND id IN [:ids]"
        rows = tx.select(_Decision, statement, wanted | {"ids": tx.list(touched)})
        old = [_Group(row, 1, abs(row.amount or 0)) for row in rows]
    after, changes = _Progress(**reached, priced=done.priced), defaultdict[Any, _Change](_Change)
    for groups, at, sign in ((old, done, -1), (old + _alike(tx, new), after, 1)):
        entries = _entries(tx, [group.last for group in groups], at)
        for entry, group in zip(entries, groups, strict=True):
            key = entry.question, *entry.cell, entry.time // DAY
            changes[key].add(entry, sign * group.items, sign * group.amount)
    added = [(*key, *_CHANGE_VALUES(change)) for key, change in changes.items()]
    return Step(after, partial(_ADD.run, rows=added), is_last=reached == last)


def _alike(tx: Transaction, rows: Sequence[Any]) -> list[_Group]:
    """Group the plain rows of `_Decision`s. Most have no other record, so the groups are few."""
    if not rows:
        return []
    own = (
        f"SELECT decision_id FROM {t} WHERE decision_id BETWEEN :low AND :high" for t in _RECORDS
    )
    apart = {*tx.column(" UNION ALL ".join(own), {"low": rows[0][0], "high": rows[-1][0]})}
    last, amounts = {}, defaultdict(list)
    for row in rows:
        decision_id, time, route, answer, _, question, amount, inclusion, audited = row
        key = decision_id
        if decision_id not in apart:
            key = question, time // DAY, route, answer, _band(amount), inclusion, audited
        last[key] = row
        amounts[key].append(abs(amount or 0))
    return [_Group(_Decision._make(last[key]), len(own), sum(own)) for key, own in amounts.items()]


def _band(amount: float | None) -> int:
    return NO_AMOUNT if amount is None else math.frexp(amount)[1]


def _clear(tx: Transaction) -> None:
    tx.execute("DELETE FROM daily_money")


def _entries(tx: Transaction, rows: Sequence[_Decision], at: _Progress) -> list[Entry]:
    """Place some decisions by the records up to a point."""
    if not rows:
        return []
    config, names = active_config(tx), {row.question for row in rows}
    questions = {name: config.question(tx, name).question for name in names}
    reviews = dict(
        tx.execute(
            f"""SELECT decision_id, count(*) FROM answers
            WHERE decision_id IN [?] AND {unindexed_number("id")} <= ? GROUP BY 1""",
            (tx.list(row.id for row in rows), at.answers),
        ).fetchall()
    )
    fields = {name for name, question in questions.items() if not question.has_label_list}
    with_values = [row.item for row in rows if row.question in fields]
    erased = items_with_erasure(tx, with_values, answers=True)
    decided = [(row.id, row.time, row.route, row.answer) for row in rows]
    entries = []
    for case, row in zip(read_cases(tx, decided, at.labels, at.resolutions), rows, strict=True):
        _, time, _, answer, item, name, amount, inclusion, audited = row
        if name in fields:
            case, answer = _without_values(questions[name], case, answer, erased=item in erased)
        truth, knowledge = _what_is_known(case, audited=audited)
        month, band = first_of_month(time // DAY), _band(amount)
        cell = Cell(month, case.giver, answer or "", case.given or "", truth, knowledge, band)
        entries.append(
            Entry(case.id, item, name, case.time, cell, amount, inclusion, reviews.get(case.id, 0))
        )
    return entries


def _what_is_known(case: Case, *, audited: bool) -> tuple[str, Knowledge]:
    label, sampled = case.standing, audited and case.giver == "automate"
    if label is None or label.value is None:
        return "", "unresolved" if sampled else "unseen"
    if label.source == "outcome":
        return label.value, "known"
    if sampled and any(each.is_evidence for each in case.labels):
        return label.value, "audited"
    # A label that was not sought at random cannot speak for an automated answer.
    if case.giver == "automate" and label.value == case.given:
        return "", "unresolved" if sampled else "unseen"
    return label.value, "answered"


def _without_values(
    question: Question, case: Case, answer: str | None, *, erased: bool
) -> tuple[Case, str | None]:
    """Put `FIELD_VALUES` in place of a field's values. Erased ones can no longer be compared."""

    def name(value: str | None) -> str | None:
        if value is None:
            return None
        alike = [each is not None and question.same(value, each) for each in (answer, case.given)]
        return FIELD_VALUES[[*alike, True].index(True)]

    standing = None
    if case.standing and not erased:
        standing = case.standing._replace(value=name(case.standing.value))
    return case._replace(given=name(case.given), standing=standing), name(answer)


def entries_between(tx: Transaction, first: int, last: int) -> Iterator[list[Entry]]:
    """Give, a step at a time, the decisions with ids in a range as the totals now hold them."""
    at = _SUMMARY.progress(tx)
    statement = f"{_DECISIONS} AND id BETWEEN :low AND :high ORDER BY id"
    for low in range(first, min(last, at.decisions) + 1, STEP):
        high = min(low + STEP - 1, last, at.decisions)
        wanted = {"priced": tx.list(at.priced), "low": low, "high": high}
        yield _entries(tx, tx.select(_Decision, statement, wanted), at)
