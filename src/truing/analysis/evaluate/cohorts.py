"""The headline figures for every value of a cohort at once, and which values are over tolerance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from truing.analysis.evaluate.automation import Automation
from truing.analysis.evaluate.sample import Sample
from truing.policy.scores import Coded
from truing.stats.arrays import Ints
from truing.stats.intervals import Rate
from truing.stats.means import Estimate

if TYPE_CHECKING:
    from truing.analysis.evaluate.evaluate import Evaluation


@dataclass(frozen=True, kw_only=True)
class Cohort:
    """The items that share one value of a column, under the whole table's certificate."""

    column: str
    value: str | None
    """None for the rows that leave the column empty."""
    rows: int
    refusals: int
    accuracy: Rate
    mean_confidence: float | None
    ece: Estimate | None
    brier: Estimate | None
    auc: Estimate | None
    automation_rate: float | None
    automated_error: Rate | None
    over_tolerance: bool
    """Whether its automated error is too far over to be chance, among this many cohorts."""
    evaluation: Evaluation | None = None
    """The full evidence, for values that are over tolerance or among the largest."""


def value_codes(column: Coded) -> Ints:
    """Number a cohort's values from 1, and its empty cells 0."""
    return column.codes.astype(np.int32) + 1


def summarise_values(
    sample: Sample, column: str, automation: Automation | None, risk: float
) -> dict[int, Cohort]:
    """Summarise each value, by its `value_codes`: those over tolerance first, then the largest.

    If no value is truly over tolerance, any is said to be with probability at most `risk`.
    """
    scored, coded = sample.scored, sample.scored.cohorts[column]
    group, size = value_codes(coded), len(coded.names) + 1
    rows, refusals = (np.bincount(each, minlength=size) for each in (group, group[scored.refused]))
    ece, brier, auc = sample.measures(sample.ranking(group, size), group, size)
    accuracy = sample.rates(~sample.wrong, group, size)
    confidence = sample.means(scored.confidence, group, size)
    shares, errors, over = None, None, np.zeros(size, dtype=bool)
    if automation is not None:
        automated = automation.rows
        mass = rows if sample.mass is None else np.bincount(group, sample.mass, size)
        acted = automated if sample.mass is None else automated * sample.mass
        shares = (np.bincount(group, acted, size) / np.where(mass > 0, mass, 1)).tolist()
        errors = sample.rates(sample.wrong, group, size, within=automation.judged)
        over = automation.over_tolerance(sample, group, size, risk)
    return {
        at: Cohort(
            column=column,
            value=coded.names[at - 1] if at else None,
            rows=int(rows[at]),
            refusals=int(refusals[at]),
            accuracy=accuracy[at],
            mean_confidence=confidence[at],
            ece=ece[at],
            brier=brier[at],
            auc=auc[at],
            automation_rate=None if shares is None else shares[at],
            automated_error=None if errors is None else errors[at],
            over_tolerance=bool(over[at]),
        )
        for at in np.lexsort((-rows, ~over))[: np.count_nonzero(rows)].tolist()
    }
