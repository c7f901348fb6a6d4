"""Comparing two models, or two wordings, on the same items."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, ClassVar, Literal, Unpack

import msgspec
import numpy as np

from truing.analysis.certification import share_of
from truing.analysis.compare.changes import (
    KINDS,
    Changes,
    kinds_of_change,
    summarise,
    write_changes,
)
from truing.analysis.compare.pairing import Pairing, pair
from truing.analysis.evaluate.evaluate import Evaluation, column_names, evaluate_scored
from truing.analysis.evaluate.sample import Sample, pick
from truing.analysis.spending import costs_paid
from truing.errors import InputError
from truing.files import PathLike
from truing.inputs.formats.headers import header_key
from truing.inputs.matrix import read_cost_matrix
from truing.inputs.options import (
    ReadingOptions,
    ReadOptions,
    Source,
    Where,
    conditions,
    lists_options,
)
from truing.inputs.read import read_scored
from truing.inputs.scored import Scored
from truing.policy.policy import Policy
from truing.policy.prices import MatrixLike, PriceLike, priced_rule
from truing.policy.scopes import Tolerance, ToleranceLike
from truing.rates import RateLike, parse_rate
from truing.result import Result
from truing.stats.arrays import Bools, Floats
from truing.stats.clusters import related
from truing.stats.cuts import cut_reaching
from truing.stats.paired import Change, Paired
from truing.threads import map_in_threads

Measure = Literal["accuracy", "refusals", "ece", "brier", "automated_error", "cost"]
Verdict = Literal["better", "worse", "unclear"]


@dataclass(frozen=True, kw_only=True)
class Difference:
    """One measure under each model, and the candidate's less the baseline's.

    The limits of all a comparison's differences hold together, at its confidence level.
    """

    measure: Measure
    baseline: float
    candidate: float
    difference: float
    lower: float
    upper: float
    items: int
    verdict: Verdict
    """Worse only if the whole interval is worse by more than the margin."""


@dataclass(frozen=True, kw_only=True)
class Comparison(Result):
    """A candidate against a baseline, on the items that both tables hold."""

    presenter: ClassVar[str] = "truing.reports.comparison:present"
    main_fields = ("names", "passed", "regressions", "items", "labels_lost")

    names: tuple[str, str]
    passed: bool
    """What a gate asks: nothing is shown to be worse, and no labelled item went missing."""
    regressions: list[Measure]
    items: int
    only_baseline: int
    only_candidate: int
    labels_lost: int
    paired_by: Literal["id", "position"]
    confidence_level: float
    margin: float
    differences: list[Difference]
    equal_automation: float | None
    """The share of items at which `automated_error` compares the two: the larger certified one."""
    changes: Changes
    baseline: Evaluation
    candidate: Evaluation


@lists_options(ReadingOptions)
def compare(
    baseline: Source,
    candidate: Source = None,
    *,
    baseline_where: Where = (),
    candidate_where: Where = (),
    max_error: ToleranceLike | None = None,
    false_yes: PriceLike | None = None,
    false_no: PriceLike | None = None,
    error_cost: PriceLike | None = None,
    cost_matrix: MatrixLike | PathLike | None = None,
    review_cost: PriceLike | None = None,
    margin: RateLike = 0,
    show: str | Sequence[str] = (),
    changes: PathLike | None = None,
    confidence_level: RateLike = 0.95,
    **reading: Unpack[ReadingOptions],
) -> Comparison:
    """Compare a candidate with a baseline, item by item.

    Labels and weights are the baseline's, and are assumed to be a random sample. If the candidate
    is truly no worse, something is called worse with probability under 1 - `confidence_level`.
    The reading options apply to both tables.

    Parameters
    ----------
    baseline, candidate
        Paths or data frames. With no `candidate`, one table holds both.
    baseline_where, candidate_where
        Filters that pick each one's rows, such as ``{"model": "m-1"}``.
    max_error
        A tolerance, to compare certified automation.
    false_yes, false_no, error_cost, cost_matrix, review_cost
        Prices, as for `fit`, to compare cost. Each score is taken at its word.
    margin
        How much worse a measure may be and still pass; for cost, as a share of the baseline's.
    show
        The baseline's columns to show beside the changed items.
    changes
        Where to write every changed item as a table.
    confidence_level
        How sure it is that all the intervals hold together.

    Returns
    -------
    Comparison
        Whether the candidate `passed`, each measure's difference, and an evaluation of each side.

    Raises
    ------
    InputError
        If a table cannot be read, or the two tables' items cannot be paired.

    Examples
    --------
    >>> old = {"id": range(200), "label": [1] * 200, "probability": [0.9] * 200}
    >>> new = old | {"probability": [0.9] * 150 + [0.2] * 50}
    >>> found = compare(old, new)
    >>> found.passed, "accuracy" in found.regressions
    (False, True)
    """
    level = parse_rate(confidence_level, "confidence_level")
    allowed = parse_rate(margin, "margin", closed=True)
    tolerance = None if max_error is None else Tolerance.parse(max_error)
    filters = conditions(baseline_where), conditions(candidate_where)
    if candidate is None and not all(filters):
        raise InputError(
            "There is one table, and nothing says which rows are whose. Give a second table, or "
            "pick both, as in --baseline model=m-1 --candidate model=m-2."
        )
    by_amount = any("amount" in str(price).lower() for price in (false_yes, false_no, error_cost))
    sources = baseline, baseline if candidate is None else candidate
    pairing = _read_paired(sources, filters, ReadOptions.of(**reading), tolerance, show, by_amount)
    old, new = pairing.baseline, pairing.candidate
    rule = priced_rule(
        old.question,
        false_yes=false_yes,
        false_no=false_no,
        error=error_cost,
        matrix=read_cost_matrix(cost_matrix, old.question),
        review=review_cost,
    )
    sides = map_in_threads(
        lambda scored: evaluate_scored(scored, tolerance, level), (old, new), rows=len(old)
    )
    share = max(side.certificate.automation_rate if side.certificate else 0 for side in sides)
    policy = None if rule is None else Policy(question=old.question, rule=rule)
    kinds = kinds_of_change(pairing)
    changed = kinds == KINDS.index("unlabelled")
    differences = _differences(pairing, changed, level, allowed, share, policy)
    regressions = [each.measure for each in differences if each.verdict == "worse"]
    if changes is not None:
        write_changes(pairing, kinds, changes)
    return Comparison(
        names=_side_names(pairing, filters),
        passed=not regressions and not pairing.labels_lost,
        regressions=regressions,
        items=len(old),
        only_baseline=pairing.only_baseline,
        only_candidate=pairing.only_candidate,
        labels_lost=pairing.labels_lost,
        paired_by="position" if old.ids is None or new.ids is None else "id",
        confidence_level=level,
        margin=allowed,
        differences=differences,
        equal_automation=share or None,
        changes=summarise(pairing, kinds),
        baseline=sides[0],
        candidate=sides[1],
    )


Filters = tuple[dict[str, list[str]], dict[str, list[str]]]


def _read_paired(
    sources: tuple[Source, Source],
    filters: Filters,
    how: ReadOptions,
    tolerance: Tolerance | None,
    show: str | Sequence[str],
    by_amount: bool,
) -> Pairing:
    if all(isinstance(source, str) and source == "-" for source in sources):
        raise InputError("Standard input can be read only once. Save it to a file first.")
    first, second = (replace(how, where=conditions(how.where) | own) for own in filters)
    old = read_scored(
        sources[0],
        first,
        possible_cohorts=tolerance.possible_cohorts if tolerance else (),
        keep=column_names(show),
        needs=[*["amount"] * by_amount, *["time"] * bool(tolerance)],
    )
    new = read_scored(sources[1], replace(second, cluster="", time=""), question=old.question)
    for scored in (old, new):
        if column := scored.mixed_by:
            raise InputError(
                f"{scored.source} mixes values of {column!r}. Pick each side's, as in "
                f"--baseline {column}=A --candidate {column}=B."
            )
    # Each side's own filter picks a model, and so says nothing about the items.
    if population := old.population:
        own = set(map(header_key, filters[0]))
        cohorts = {k: v for k, v in population.cohorts.items() if header_key(k) not in own}
        population = msgspec.structs.replace(population, cohorts=cohorts)
        old = replace(old, population=population if str(population) else None)
    pairing = pair(old, new)
    if not (pairing.baseline.labelled & pairing.candidate.labelled).any():
        raise InputError(
            "No item has a label and an answer from both models, so neither can be shown to be "
            f"better. The labels belong in the baseline's table, {old.source}."
        )
    return pairing


def _side_names(pairing: Pairing, filters: Filters) -> tuple[str, str]:
    """Name the two sides by the first thing that tells them apart."""
    sides = pairing.baseline, pairing.candidate
    picked = [", ".join(value for values in own.values() for value in values) for own in filters]
    models, sources = [s.model for s in sides], [s.source for s in sides]
    for first, second in (picked, models, [PurePath(source).name for source in sources], sources):
        if first and second and first != second:
            return first, second
    return "the baseline", "the candidate"


def _differences(
    pairing: Pairing,
    changed: Bools,
    level: float,
    margin: float,
    share: float,
    priced: Policy | None,
) -> list[Difference]:
    """Test every measure that applies, with the risk shared among them.

    `changed` marks the rows without a label on which the two answers differ.
    """
    old, new = (Sample.of(scored, level) for scored in (pairing.baseline, pairing.candidate))
    both = old.scored.labelled & new.scored.labelled
    tests = _paired_tests(old, new, both, share)
    most_apart = {"refusals": 0.0, "automated_error": 1 / (share or 1)}
    if priced is not None:
        tests["cost"], most_apart["cost"] = _cost_test(old.scored, new.scored, priced)
    # The baseline's disputed answers have no label yet, so the settled rows can flatter it.
    waiting = changed & old.unresolved
    if old.scored.blank is not None:
        waiting &= ~old.scored.blank
    unknown = (
        float(old.weight_of(waiting)[0] / old.weight_of(waiting | both)[0])
        if waiting.any()
        else 0.0
    )

    def difference(measure: Measure) -> Difference | None:
        rows, test = tests[measure]
        weights = old.mass if measure == "refusals" else pick(old.scored.weights, rows)
        most = 1.0 if weights is None else old.max_weight
        cluster = related(old.scored.cluster, rows)
        change = test(Paired(weights, most, (1 - level) / 2 / len(tests), cluster))
        if change is None:
            return None
        if unknown and (apart := most_apart.get(measure, 1.0)):
            wider = change.difference.with_unknown(unknown, -apart, apart)
            change = replace(change, difference=wider)
        return _with_verdict(measure, change, int(np.count_nonzero(rows)), margin)

    return [each for each in map_in_threads(difference, tests, rows=len(both)) if each]


Test = tuple[Bools, Callable[[Paired], Change | None]]
"""The rows that a measure is taken on, and how."""


def _paired_tests(old: Sample, new: Sample, both: Bools, share: float) -> dict[Measure, Test]:
    def each(column: Callable[[Sample], Any], rows: Bools = both) -> tuple[Any, Any]:
        return pick(column(old), rows), pick(column(new), rows)

    tests: dict[Measure, Test] = {
        "accuracy": (both, lambda paired: paired.means(*each(lambda side: ~side.wrong))),
        "ece": (both, lambda p: p.ece(each(lambda s: s.scored.score), each(lambda s: s.happened))),
    }
    # Where each score forecasts its own model's success, a model that is nearly always wrong and
    # knows it has a fine Brier score. Only a shared outcome makes two of them comparable.
    if old.scored.question.score_is_probability:
        squares = each(lambda side: np.square(side.scored.score - side.happened))
        tests["brier"] = both, lambda paired: paired.means(*squares)
    refused = old.scored.refused, new.scored.refused
    if refused[0].any() or refused[1].any():
        tests["refusals"] = np.ones_like(both), lambda paired: paired.means(*refused)
    if share:
        # Certified thresholds jump with a few labels. Errors at equal automation are steadier.
        rows = old.scored.labelled | new.scored.labelled
        tops = each(lambda side: _most_confident(side, share) * side.scored.labelled, rows)
        tests["automated_error"] = rows, lambda p: p.rates(each(lambda s: s.wrong, rows), tops)
    return tests


def _most_confident(side: Sample, share: float) -> Floats:
    """Give each row's part in the most confident `share` of traffic.

    Rows tied at the cut count in part. Taken whole, a tie that chance had put just under the cut
    for one model would load it with items that the other was spared.
    """
    confidence = np.nan_to_num(side.scored.confidence, nan=-1.0)
    cut = cut_reaching(confidence, share, side.mass)
    above, tied = confidence > cut, confidence == cut
    part = (share - share_of(above, side.mass)) / share_of(tied, side.mass)
    return np.where(tied, part, above)


def _cost_test(old: Scored, new: Scored, policy: Policy) -> tuple[Test, float]:
    """Give the test of cost, and the most that one item could cost."""
    paid = [costs_paid(policy, scored, policy.decide_all(scored)) for scored in (old, new)]
    both = paid[0][0] & paid[1][0]
    if not both.any():
        raise InputError("No labelled item can be priced under both models. Check the amounts.")
    first, second = (costs[both[rows]] for rows, costs, _ in paid)
    most = max(worst for _, _, worst in paid)
    return (both, lambda paired: paired.means(first, second, most)), most


def _with_verdict(measure: Measure, change: Change, items: int, margin: float) -> Difference:
    gap = change.difference
    least_harm, most_harm = (
        (-gap.upper, -gap.lower) if measure == "accuracy" else (gap.lower, gap.upper)
    )
    allowed = margin * abs(change.baseline) if measure == "cost" else margin
    return Difference(
        measure=measure,
        baseline=change.baseline,
        candidate=change.candidate,
        difference=gap.estimate,
        lower=gap.lower,
        upper=gap.upper,
        items=items,
        verdict="worse" if least_harm > allowed else "better" if most_harm < 0 else "unclear",
    )
