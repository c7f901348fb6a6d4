"""Rates for any part of a question's traffic, from the daily summaries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from typing import Any, NamedTuple, TypeVar

from truing.policy.policy import Policy
from truing.policy.rules import CostMatrix
from truing.policy.scopes import LACKING, Scopes
from truing.policy.values import label_key
from truing.stats.intervals import Rate
from truing.store.audit_totals import UNKNOWN, AuditTotals, WeightSums
from truing.store.controls.cache import active_config
from truing.store.matured import Unmatured, matured_to, not_matured, read_unmatured
from truing.store.summaries import AuditResult
from truing.store.times import DAY
from truing.store.transaction import Transaction
from truing.store.truths import declared_questions

_Group = TypeVar("_Group")
_AUTOMATED = "route = 'automate'"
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
    """The mean calibrated score of the settled audits, or of all items if some have matured."""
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
        self.unautomated = AuditTotals()
        """The part of those that is of items which went to people."""

    @property
    def overturned(self) -> int:
        """The automated answers for which another now stands."""
        return self.automated_errors.known

    def error(self, shared_mistakes: float, confidence_level: float = 0.95) -> Rate:
        """Give the error rate of the automated items, as it is shown and judged."""
        errors = self.automated_errors
        return errors.with_margin(errors.rate(confidence_level), shared_mistakes)

    @property
    def forecast(self) -> float | None:
        """The mean calibrated score of the items from which `outcomes` has its rate."""
        if self.outcomes.matured:
            return self.calibrated / self.outcomes.items
        weight = self.outcomes.settled_weight
        return self.audited_calibrated / weight if weight else None

    def add_decisions(self, row: _DecisionTotals) -> None:
        """Add some decisions that took one route."""
        self.items += int(row.items)
        self.refusals += int(row.refusals)
        self.calibrated += row.calibrated
        for totals in self._outcome_totals(row.route):
            totals.items += int(row.items - row.refusals)
            totals.min_inclusion = min(totals.min_inclusion, row.min_inclusion)
        if row.route == "automate":
            self.automated += int(row.items)
            self.certified += int(row.certified)
            errors = self.automated_errors
            errors.known, errors.items = errors.known + int(row.overturned), self.automated
            errors.min_inclusion = min(errors.min_inclusion, row.min_inclusion)

    def add_audits(self, row: _AuditResultTotals) -> None:
        """Add some audits that had one route and one result."""
        audits = WeightSums(float(row.audits), row.weight, row.weight_squared)
        errors = self.automated_errors
        if row.cluster is not None:
            errors.clusters.setdefault(row.cluster, AuditTotals()).add(row.result, audits)
            return
        if row.route == "automate":
            errors.add(row.result, audits)
        settled = row.result in ("wrong", "right")
        self.audited_calibrated += row.calibrated if settled else 0
        came_true = WeightSums(float(row.came_true), row.came_true_weight, row.came_true_squared)
        for outcomes in self._outcome_totals(row.route):
            if not settled:
                outcomes.unresolved = outcomes.unresolved.plus(audits)
                continue
            if came_true.audits:  # or else the weights are only what rounding left
                outcomes.hits = outcomes.hits.plus(came_true)
            outcomes.misses = outcomes.misses.plus(audits.minus(came_true))

    def _outcome_totals(self, route: str) -> list[AuditTotals]:
        return [self.outcomes] if route == "automate" else [self.outcomes, self.unautomated]

    def add_unmatured(self, row: Unmatured) -> None:
        """Add some automated decisions that were read one by one, with their audits."""
        sums = row.items, 0, 0, row.overturned, row.calibrated, row.min_inclusion
        self.add_decisions(_DecisionTotals(row.value, "automate", *sums))
        if row.counted is None:
            return
        code, came_true = divmod(row.counted, 2)
        result = AuditResult(code).name.lower()
        result = "overdue" if result == "opened" and row.is_old else result
        audits = row.items, row.weight, row.weight_squared
        totals = row.weighted_calibrated, *audits, *(audits if came_true else (0, 0.0, 0.0))
        for cluster in {None, row.cluster}:
            self.add_audits(_AuditResultTotals(row.value, "automate", result, cluster, *totals))

    def mature(self, rest: DailySums, *, said_yes: bool | None) -> None:
        """Count in full all but the `rest` of its items.

        `said_yes` tells which answer to a yes/no question the matured ones have, if they share one.
        """
        errors = self.automated_errors
        errors.rest = rest.automated_errors
        if said_yes is not None and errors.matured:
            # An unresolved audit is no known yes, whichever answer its item got.
            yeses = errors.known - errors.rest.known
            if said_yes:
                yeses = errors.matured - round(errors.most_matured_hits(errors.rest))
            self.outcomes.rest, self.outcomes.known = rest.outcomes, yeses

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
        self.unautomated.remove(part.unautomated)


def slices(named: dict[str, DailySums], shared_mistakes: float) -> list[Slice]:
    """Work out the rates of each value's totals."""
    errors = AuditTotals.rates([sums.automated_errors for sums in named.values()])
    outcomes = AuditTotals.rates([sums.outcomes for sums in named.values()])
    return [
        Slice(
            value=value,
            items=sums.items,
            automated=sums.automated,
            automated_error=sums.automated_errors.with_margin(error, shared_mistakes),
            forecast=sums.forecast,
            observed=observed,
        )
        for (value, sums), error, observed in zip(named.items(), errors, outcomes, strict=True)
    ]


def read_sums(window: Window, facet: str, forecaster_id: int | None = None) -> dict[str, DailySums]:
    """Total each value of a facet. The facet ``all`` has one value, the empty string."""
    return _read_sums(window, facet, _value(facet), str, forecaster_id)


def read_question_sums(
    tx: Transaction, questions: Sequence[str], first: int, last: int, today: int
) -> dict[str, DailySums]:
    """Total all the items of each of some questions, as `read_sums` would."""
    days = {"first": first, "last": last, "today": today}
    parameters = {"facet": "all", "questions": tx.list(questions), **days}
    found = _add_up(tx, "question", str, "question IN [:questions]", parameters)
    for name in declared_questions(tx).intersection(found):
        found[name] = read_sums(Window(tx, name, first, last, today), "all")[""]
    return found


def read_worst_sums(window: Window, facet: str, most: int) -> tuple[dict[str, DailySums], int]:
    """Total only the values that `worst_first` would keep, and count all the facet's values."""
    if matured_to(window.tx, window.question, window.first, window.last):
        every = read_sums(window, facet)  # since the audits no longer say which are the worst
        return every, len(every)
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


def _value(facet: str) -> str:
    """Write a facet's value in SQL. That of ``all`` also serves for the rows of ``answer``."""
    return "CAST('' AS TEXT)" if facet == "all" else "value"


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
    days = {"first": window.first, "last": window.last, "today": window.today}
    parameters |= {"facet": facet, **days}
    found = _add_up(window.tx, key, group, where, parameters)
    if matured := matured_to(window.tx, window.question, window.first, window.last):
        rest = _add_up_unmatured(window.tx, key, group, where, parameters, matured)
        question = active_config(window.tx).question(window.tx, window.question).question
        one_side = question.score_is_probability and len(matured) == 1
        said_yes = question.labels[1] in matured if one_side else None
        for value, sums in found.items():
            sums.mature(rest[value], said_yes=said_yes)
    return found


def _add_up_unmatured(
    tx: Transaction,
    key: str,
    group: Callable[[Any], _Group],
    condition: str,
    parameters: dict[str, Any],
    matured: dict[str, int],
) -> dict[_Group, DailySums]:
    """Do what `_add_up` does, without the automated items that have `matured`."""
    if parameters["facet"] in ("all", "answer"):
        others, answers = not_matured(matured, "value", "day")
        automated = parameters | answers | {"facet": "answer"}
        found = _add_up(tx, key, group, f"{condition} AND {_AUTOMATED} AND {others}", automated)
        return _add_up(tx, key, group, f"{condition} AND NOT {_AUTOMATED}", parameters, found)
    later = f"(day > {max(matured.values())} OR NOT {_AUTOMATED})"
    found = _add_up(tx, key, group, f"{condition} AND {later}", parameters)
    for row in read_unmatured(tx, parameters["facet"], matured, parameters):
        found[group(row.value)].add_unmatured(row)
    return found


def _add_up(
    tx: Transaction,
    key: str,
    group: Callable[[Any], _Group],
    condition: str,
    parameters: dict[str, Any],
    found: dict[_Group, DailySums] | None = None,
) -> dict[_Group, DailySums]:
    where = f"WHERE facet = :facet AND day BETWEEN :first AND :last AND {condition}"
    found = found or defaultdict(DailySums)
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
        FROM daily_clusters, (SELECT 'automate' AS route) r {where} AND audits > 0
        GROUP BY 1, 3, 4""",
        parameters,
    ):
        found[group(audits.key)].add_audits(audits)
    return found


def cohort_facet(cohort: str) -> str:
    """Name the facet under which a cohort's values are counted."""
    return f"cohort:{label_key(cohort)}"


def scope_facet(scopes: Scopes, policy: Policy) -> str:
    """Name the facet by which some scopes divide the items under a policy.

    Scopes go by the model's answer, but a choice has ``predicted`` only for the days on which its
    settings had a tolerance per answer. Its ``answer`` is whole, and is the model's wherever an
    item is automated, unless a cost matrix acts with no certificate.
    """
    if not scopes.each:
        return "all"
    if scopes.cohort:
        return cohort_facet(scopes.cohort)
    overrules_model = isinstance(policy.rule, CostMatrix) and policy.certificate is None
    return "predicted" if policy.question.score_is_probability or overrules_model else "answer"


def cohort_values(window: Window, cohort: str) -> list[str]:
    """List the values of a cohort that any decision in a window had."""
    return window.tx.column(
        """SELECT DISTINCT value FROM daily
        WHERE facet = ? AND question = ? AND day BETWEEN ? AND ? ORDER BY value""",
        (cohort_facet(cohort), window.question, window.first, window.last),
    )


def read_scope_sums(
    window: Window, scopes: Scopes, policy: Policy, forecaster_id: int | None = None
) -> dict[int, DailySums]:
    """Total the decisions and audits of each scope, by its place."""
    facet = scope_facet(scopes, policy)
    sums = _read_sums(window, facet, _value(facet), scopes.place, forecaster_id)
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
        key=lambda value: (-sums[value].automated_errors.likely_hits, -sums[value].items, value),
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
