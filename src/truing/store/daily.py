"""Rates for any part of a question's traffic, from the daily summaries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from typing import Any, NamedTuple, TypeVar

from truing.policy.scopes import LACKING, Scopes
from truing.policy.values import label_key
from truing.stats.intervals import Rate
from truing.store.audit_totals import UNKNOWN, AuditTotals, WeightSums, with_shared_mistakes
from truing.store.times import DAY
from truing.store.transaction import Transaction
from truing.store.truths import declared_questions, read_declarations

_Group = TypeVar("_Group")
_RESULT = "CASE WHEN result = 'opened' AND day <= :today - 7 THEN 'overdue' ELSE result END"


class Window(NamedTuple):
    """One question over whole UTC days, both ends included."""

    tx: Transaction
    question: str
    first: int
    last: int
    today: int
    """The day on which it is read, which tells the audits that are overdue."""

    @property
    def times(self) -> tuple[int, int]:
        """Its start, and the first moment after it."""
        return self.first * DAY, (self.last + 1) * DAY


@dataclass(frozen=True, kw_only=True)
class Slice:
    """The items of one week, band, answer or cohort value."""

    value: str
    items: int
    automated: int
    automated_error: Rate
    forecast: float | None
    """The mean calibrated score of the settled audits."""
    observed: Rate
    """How often what that score forecasts came true: a yes, or else a right answer."""


class _DecisionTotals(NamedTuple):
    """The rows of `daily` that share a key and a route, added up."""

    key: Any
    route: str
    items: int
    refusals: int
    certified: int
    overturned: int
    calibrated: float
    min_inclusion: float


class _AuditResultTotals(NamedTuple):
    """The rows of `daily_audits` that share a key, a route and a result, added up."""

    key: Any
    route: str
    result: str
    cluster: int | None
    """If it is set, these are one cluster's part of another row."""
    calibrated: float
    audits: int
    weight: float
    weight_squared: float
    came_true: int
    came_true_weight: float
    came_true_squared: float


class DailySums:
    """The totals of some decisions and of their audits."""

    def __init__(self) -> None:
        self.items = self.automated = self.certified = self.refusals = 0
        self.calibrated = self.audited_calibrated = 0.0
        self.automated_errors = AuditTotals()
        """The audits of automated items, where a hit is a wrong answer."""
        self.outcomes = AuditTotals()
        """All audits, where a hit is that what the score forecasts came true."""

    @property
    def overturned(self) -> int:
        """The automated answers for which another now stands."""
        return self.automated_errors.known

    def error(self, shared_mistakes: float, confidence_level: float = 0.95) -> Rate:
        """Give the error rate of the automated items, as it is shown and judged."""
        return with_shared_mistakes(self.automated_errors.rate(confidence_level), shared_mistakes)

    def add_decisions(self, row: _DecisionTotals) -> None:
        """Add some decisions that took one route."""
        self.items += int(row.items)
        self.refusals += int(row.refusals)
        self.calibrated += row.calibrated
        self.outcomes.min_inclusion = min(self.outcomes.min_inclusion, row.min_inclusion)
        if row.route == "automate":
            self.automated += int(row.items)
            self.certified += int(row.certified)
            errors = self.automated_errors
            errors.known, errors.items = errors.known + int(row.overturned), self.automated
            errors.min_inclusion = min(errors.min_inclusion, row.min_inclusion)

    def add_audits(self, row: _AuditResultTotals) -> None:
        """Add some audits that had one route and one result."""
        audits = WeightSums(float(row.audits), row.weight, row.weight_squared)
        errors, outcomes = self.automated_errors, self.outcomes
        if row.cluster is not None:
            errors.clusters.setdefault(row.cluster, AuditTotals()).add(row.result, audits)
            return
        if row.route == "automate":
            errors.add(row.result, audits)
        if row.result not in ("wrong", "right"):
            outcomes.unresolved = outcomes.unresolved.plus(audits)
            return
        self.audited_calibrated += row.calibrated
        came_true = WeightSums(float(row.came_true), row.came_true_weight, row.came_true_squared)
        if came_true.audits:  # or else the weights are only what rounding left
            outcomes.hits = outcomes.hits.plus(came_true)
        outcomes.misses = outcomes.misses.plus(audits.minus(came_true))

    def remove(self, part: DailySums) -> None:
        """Take away the totals of some of its decisions."""
        self.items -= part.items
        self.automated -= part.automated
        self.certified -= part.certified
        self.refusals -= part.refusals
        self.calibrated -= part.calibrated
        self.audited_calibrated -= part.audited_calibrated
        self.automated_errors.remove(part.automated_errors)
        self.outcomes.remove(part.outcomes)


def slices(named: dict[str, DailySums], shared_mistakes: float) -> list[Slice]:
    """Work out the rates of each value's totals."""
    errors = AuditTotals.rates([sums.automated_errors for sums in named.values()])
    outcomes = AuditTotals.rates([sums.outcomes for sums in named.values()])
    found = []
    for (value, sums), error, observed in zip(named.items(), errors, outcomes, strict=True):
        weight = sums.outcomes.settled_weight
        found.append(
            Slice(
                value=value,
                items=sums.items,
                automated=sums.automated,
                automated_error=with_shared_mistakes(error, shared_mistakes),
                forecast=sums.audited_calibrated / weight if weight else None,
                observed=observed,
            )
        )
    return found


def read_sums(window: Window, facet: str, forecaster_id: int | None = None) -> dict[str, DailySums]:
    """Total each value of a facet. The facet ``all`` has one value, the empty string."""
    return _read_sums(window, facet, "value", str, forecaster_id)


def read_question_sums(
    tx: Transaction, questions: Sequence[str], first: int, last: int, today: int
) -> dict[str, DailySums]:
    """Total all the items of each of some questions, as `read_sums` would."""
    days = {"first": first, "last": last, "today": today}
    parameters = {"facet": "all", "questions": tx.list(questions), **days}
    found = _add_up(tx, "question", str, "question IN [:questions]", parameters)
    for name in declared_questions(tx).intersection(found):
        _, every = _matured_answers(Window(tx, name, first, last, today), None)
        found[name].automated_errors.complete = every
    return found


def read_worst_sums(window: Window, facet: str, most: int) -> tuple[dict[str, DailySums], int]:
    """Total only the values that `worst_first` would keep, and count all the facet's values."""
    where = "WHERE question = ? AND facet = ? AND day BETWEEN ? AND ?"
    parameters = window.question, facet, window.first, window.last
    items, errors = (
        dict(window.tx.execute(f"{statement} GROUP BY 1", parameters).fetchall())
        for statement in (
            f"SELECT value, sum(decisions) FROM daily {where}",
            f"""SELECT value, sum(weight) FROM daily_audits {where}
                AND audits > 0 AND route = 'automate' AND result = 'wrong'""",
        )
    )
    worst = nsmallest(most, items, key=lambda value: (-errors.get(value, 0), -items[value], value))
    return _read_sums(window, facet, "value", str, None, worst), len(items)


def read_weekly_sums(window: Window) -> dict[int, DailySums]:
    """Total each run of seven days, numbered back from 0 for the one that ends the window."""
    return _read_sums(window, "all", f"({window.last} - day) / 7", int, None)


def _read_sums(
    window: Window,
    facet: str,
    key: str,
    group: Callable[[Any], _Group],
    forecaster_id: int | None,
    values: Sequence[str] | None = None,
) -> dict[_Group, DailySums]:
    """Total a facet by the SQL expression `key`, merging the keys that have the same `group`."""
    where, parameters = "question = :question", dict[str, Any](question=window.question)
    if forecaster_id is not None:
        where += " AND forecaster_id = :forecaster"
        parameters["forecaster"] = forecaster_id
    if values is not None:  # with the days listed too, only the rows of these values are visited
        where += " AND value IN [:values] AND day IN [:days]"
        parameters["values"] = window.tx.list(values)
        parameters["days"] = window.tx.list(range(window.first, window.last + 1))
    parameters |= {"facet": facet, "first": window.first, "last": window.last}
    found = _add_up(window.tx, key, group, where, parameters | {"today": window.today})
    matured, every = _matured_answers(window, forecaster_id)
    for value, sums in found.items():
        sums.automated_errors.complete = every or (facet == "answer" and value in matured)
    return found


def _add_up(
    tx: Transaction,
    key: str,
    group: Callable[[Any], _Group],
    condition: str,
    parameters: dict[str, Any],
) -> dict[_Group, DailySums]:
    where = f"WHERE facet = :facet AND day BETWEEN :first AND :last AND {condition}"
    found: dict[_Group, DailySums] = defaultdict(DailySums)
    for decisions in tx.select(
        _DecisionTotals,
        f"""SELECT {key}, route, sum(decisions), sum(refusals), sum(certified), sum(overturned),
            sum(calibrated), min(min_inclusion) FROM daily {where} GROUP BY 1, 2""",
        parameters,
    ):
        found[group(decisions.key)].add_decisions(decisions)
    for audits in tx.select(
        _AuditResultTotals,
        f"""SELECT {key}, route, {_RESULT}, CAST(NULL AS BIGINT), sum(calibrated), sum(audits),
            sum(weight), sum(weight_squared), sum(outcomes), sum(outcome), sum(outcome_squared)
        FROM daily_audits {where} AND audits > 0 AND result <> 'refused' GROUP BY 1, 2, 3
        UNION ALL
        SELECT {key}, 'automate', {_RESULT}, cluster, 0, sum(audits),
            sum(weight), sum(weight_squared), 0, 0, 0
        FROM daily_clusters {where} AND audits > 0 GROUP BY 1, 3, 4""",
        parameters,
    ):
        found[group(audits.key)].add_audits(audits)
    return found


def _matured_answers(window: Window, forecaster_id: int | None) -> tuple[set[str], bool]:
    """Name the answers whose automated items have all matured, and say if no other has any."""
    if not (declarations := read_declarations(window.tx, window.question)):
        return set(), False
    automated = window.tx.execute(
        """SELECT m.value, d.time, d.id FROM decisions d JOIN (
            SELECT value, max(last_id) AS id FROM daily WHERE facet = 'answer' AND question = ?
                AND day BETWEEN ? AND ? AND route = 'automate'
                AND forecaster_id = coalesce(?, forecaster_id) GROUP BY value) m ON m.id = d.id""",
        (window.question, window.first, window.last, forecaster_id),
    ).fetchall()
    matured = {
        answer
        for answer, *last in automated
        if answer in declarations and declarations[answer].reaches(*last)
    }
    return matured, len(matured) == len(automated)


def cohort_facet(cohort: str) -> str:
    """Name the facet under which a cohort's values are counted."""
    return f"cohort:{label_key(cohort)}"


def scope_facet(scopes: Scopes) -> str:
    """Name the facet by which some scopes divide the items."""
    if not scopes.each:
        return "all"
    return cohort_facet(scopes.cohort) if scopes.cohort else "predicted"


def cohort_values(window: Window, cohort: str) -> list[str]:
    """List the values of a cohort that any decision in a window had."""
    return window.tx.column(
        """SELECT DISTINCT value FROM daily
        WHERE facet = ? AND question = ? AND day BETWEEN ? AND ? ORDER BY value""",
        (cohort_facet(cohort), window.question, window.first, window.last),
    )


def read_scope_sums(
    window: Window, scopes: Scopes, forecaster_id: int | None = None
) -> dict[int, DailySums]:
    """Total the decisions and audits of each scope, by its place."""
    sums = _read_sums(window, scope_facet(scopes), "value", scopes.place, forecaster_id)
    if LACKING in scopes.each:
        # The summaries have no row for a missing value, so those items are what is left over.
        left = read_sums(window, "all", forecaster_id=forecaster_id)[""]
        for each in sums.values():
            left.remove(each)
        sums[scopes.place(LACKING)] = left
    return sums


def worst_first(sums: dict[str, DailySums], most: int, shared_mistakes: float) -> list[Slice]:
    """Give up to `most` slices: those with the most automated errors, and then the largest."""
    ranked = sorted(
        sums,
        key=lambda value: (-sums[value].automated_errors.hits.weight, -sums[value].items, value),
    )
    return slices({value: sums[value] for value in ranked[:most]}, shared_mistakes)


def flipped(rate: Rate) -> Rate:
    """Give the share of misses. Its one-sided bound is no tighter than the two-sided limit."""
    return Rate(
        estimate=None if rate.estimate is None else 1 - rate.estimate,
        lower=1 - rate.upper,
        upper=1 - rate.lower,
        bound=1 - rate.lower,
        count=rate.total - rate.count,
        total=rate.total,
        unresolved=rate.unresolved,
    )


def blend(sizes: Sequence[int], rates: Iterable[Rate]) -> Rate:
    """Give the rate over groups of known sizes, undefined if any group's is.

    The limits hold whenever all the groups' do, so those must share the risk between them.
    """
    parts = [(size / sum(sizes), rate) for size, rate in zip(sizes, rates, strict=True) if size]
    if not parts:
        return UNKNOWN
    known = all(rate.estimate is not None for _, rate in parts)
    upper = min(1.0, sum(share * rate.upper for share, rate in parts))
    return Rate(
        estimate=sum(share * (rate.estimate or 0) for share, rate in parts) if known else None,
        lower=sum(share * rate.lower for share, rate in parts),
        upper=upper,
        bound=upper,
        count=sum(rate.count for _, rate in parts),
        total=sum(rate.total for _, rate in parts),
        unresolved=sum(rate.unresolved for _, rate in parts),
    )
