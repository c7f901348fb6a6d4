"""Counting what really happened in a table of any size: per period, cohort and class."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Unpack

import numpy as np

from truing.analysis.count import batches as rows_of
from truing.analysis.count.batches import Basis, CountJob
from truing.analysis.count.merging import Merged, merge
from truing.analysis.for_policy import load_policy, open_for_policy
from truing.analysis.partitions import Partitions
from truing.analysis.periods import Grouping
from truing.errors import InputError
from truing.files import PathLike
from truing.inputs.options import ReadingOptions, ReadOptions, Source, lists_options
from truing.policy.policy import Policy
from truing.progress import Progress
from truing.rates import RateLike, parse_rate
from truing.result import Result
from truing.stats.counting.design import Design, PoolSurvey


@dataclass(frozen=True, kw_only=True, slots=True)
class AmountTotal:
    """The total amount of the items that truly have an answer."""

    estimate: float
    lower: float
    upper: float
    modelled: float | None
    naive: float | None
    total: float
    """The amount of all the group's items."""


@dataclass(frozen=True, kw_only=True, slots=True)
class GroupCount:
    """How many items of one group truly have one answer."""

    group: tuple[str, ...]
    """Its value for each of `Counts.split`; empty for the whole table."""
    answer: str
    estimate: float
    lower: float
    upper: float
    modelled: float | None
    """The sum of the probabilities, recalibrated on all the table's labels. For a group with few
    labels it is steadier than `estimate`, but it cannot see a fault peculiar to that group."""
    naive: int | None
    """How many items the model, threshold or policy gave this answer."""
    items: int
    labels: int
    unresolved: int
    refusals: int
    money: AmountTotal | None


@dataclass(frozen=True, kw_only=True)
class Counts(Result):
    """Counts for a whole table and for each of its groups, each with its own limits."""

    presenter = "truing.reports.count:present"
    main_fields = ("source", "estimate", "lower", "upper", "audited", "totals", "groups")

    source: str
    estimate: float | None
    lower: float | None
    upper: float | None
    """Those of the whole table, when one answer is counted."""
    audited: bool
    """Whether labels corrected the counts. If not, the limits are only the spread that chance
    would give if the scores were exactly right, and the truth may be far outside them."""
    sampling: str | None
    """How the labels were taken to be drawn: uniform, weighted, sample only, or everything."""
    naive: str | None
    """What gave the answers that the naive counts add up."""
    period: str | None
    """The unit of the first of `split`, if that is a period."""
    split: tuple[str, ...]
    cluster: str | None
    confidence_level: float | None
    """None without labels, since nothing then says how often the limits hold."""
    totals: tuple[GroupCount, ...]
    groups: tuple[GroupCount, ...]
    notes: tuple[str, ...]


@lists_options(ReadingOptions)
def count_table(
    source: Source,
    *,
    answer: str | None = None,
    period: str | int | None = None,
    by: str | Sequence[str] = (),
    threshold: RateLike | None = None,
    policy: Policy | PathLike | None = None,
    use_labels: bool = True,
    confidence_level: RateLike = 0.95,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **reading: Unpack[ReadingOptions],
) -> Counts:
    """Estimate how many items truly have an answer, and their total amount if there is one.

    The table holds every item, with a label on those that a random audit drew; see `truing.count`.
    Parquet may be any size. For extracted fields, the wrong values are counted.

    Parameters
    ----------
    source
        A path, or a Polars, pandas or Arrow table, or a dict of lists.
    answer
        The label to count. The default is yes, or every label of a choice.
    period, by
        A unit of time from "hour" to "year" or a number of rows, and columns, to split on.
    threshold, policy
        What gives the answers of the naive count: a probability of yes of `threshold` (0.5) or
        more, or a policy. A policy also calibrates the scores.
    use_labels
        With False, the table's labels are ignored and the scores are taken at their word.
    confidence_level
        How sure each interval is, such as 0.95 or "95%".
    scheduler
        The address of a Dask scheduler, to work through Parquet files on its cluster.
    progress
        Called as ``progress(done, total)`` while a large table is worked through.

    Returns
    -------
    Counts
        An estimate and limits for the whole table, and for each of its `groups`. The limits are
        an interval only if there are labels.

    Raises
    ------
    InputError
        If the table cannot be read, lacks a column or holds a bad value, or if its labels plainly
        are not a random draw.

    Examples
    --------
    >>> table = {"probability": [0.1] * 1000, "label": [1, 0, 0, 0] * 50 + [None] * 800}
    >>> round(count_table(table).estimate)
    250
    """
    level, split = parse_rate(confidence_level, "confidence_level"), Grouping.of(period, by)
    if threshold is not None and policy is not None:
        raise InputError("Give a threshold or a policy, not both.")
    policy = None if policy is None else load_policy(policy)
    options = ReadOptions.of(**reading)
    cluster = options.cluster
    parts = open_for_policy(
        source,
        options=options,
        policy=policy,
        cohorts=split.by,
        keep=[cluster] if cluster else [],
        needs=("time", "amount"),
        scheduler=scheduler,
        progress=progress,
    )
    basis, answers = _what_to_count(parts, answer)
    if threshold is not None and basis != "probability_of_yes":
        raise InputError("A threshold gives the answers only to a yes/no question. Leave it out.")
    job = CountJob(
        split=replace(split, rows=parts.rows),
        basis=basis,
        answers=answers,
        threshold=None if threshold is None else parse_rate(threshold, "threshold", closed=True),
        policy=policy,
        cluster=cluster or None,
        use_labels=use_labels and parts.reader.layout.truth is not None,
    )
    job = replace(job, design=_audit_design(parts, job))
    whole, groups = merge(parts, job)
    names = [parts.question.labels[at] for at in answers] if basis != "wrong_answers" else ["wrong"]
    wanted = answer and basis != "wrong_answers" and parts.question.resolve_label(answer)
    totals, each = (
        tuple(
            row
            for row in _group_counts(merged, job, names, level)
            if row.answer == (wanted or row.answer)
        )
        for merged in (whole, groups)
    )
    limits = ("estimate", "lower", "upper")
    return Counts(
        source=parts.reader.name,
        **{name: getattr(totals[0], name) if len(totals) == 1 else None for name in limits},
        audited=job.design is not None,
        sampling=_sampling_name(job.design, parts),
        naive=_naive_source(job),
        period="rows" if isinstance(split.period, int) else split.period,
        split=split.by if split.period is None else ("period", *split.by),
        cluster=job.cluster,
        confidence_level=None if job.design is None else level,
        totals=totals,
        groups=() if split == Grouping() else each,
        notes=(*parts.notes, *_notes(whole, job)),
    )


def _what_to_count(parts: Partitions, answer: str | None) -> tuple[Basis, tuple[int, ...]]:
    question = parts.question
    if question.score_is_probability and not parts.graded:
        wanted = question.labels[1] if answer is None else question.resolve_label(answer)
        return "probability_of_yes", (question.labels.index(wanted),)
    if not question.has_label_list or parts.graded:
        if answer not in (None, "wrong"):
            raise InputError(
                f"{parts.reader.name} has no true answers from a list, so only its wrong answers "
                "can be counted. Leave out the answer, or pass --kind choice."
            )
        return "wrong_answers", (0,)
    if not question.labels:
        raise InputError(f"Every row of {parts.reader.name} is a refusal, so it has no classes.")
    if len(parts.reader.layout.vector) < len(question.labels) or len(question.labels) < 2:
        return "top_class_only", tuple(range(len(question.labels)))
    names = question.labels if answer is None else [question.resolve_label(answer)]
    return "class_probabilities", tuple(map(question.labels.index, names))


def _audit_design(parts: Partitions, job: CountJob) -> Design | None:
    if not job.use_labels:
        return None
    survey, layout = reduce(PoolSurvey.merge, parts.each(job.survey)), parts.reader.layout
    drawn, weight, square = survey.drawn.sum(axis=(1, 2))
    if not drawn:
        return None
    relative = layout.inclusion_probability is None
    if relative and drawn == parts.rows and not np.allclose([weight, square], drawn):
        raise InputError(
            f"Every row of {parts.reader.name} is labelled and has a weight, so it is a sample, "
            "and relative weights do not say of how many items. Give inclusion probabilities "
            "instead, or pass --weight '' to count only these rows."
        )
    return Design(survey, relative=relative)


def _group_counts(
    merged: Merged, job: CountJob, names: Sequence[str], level: float
) -> Iterable[GroupCount]:
    items, *amounts = (_figures(merged, at, job, level) for at in range(len(merged.sums)))
    sizes = merged.sizes.T.tolist()
    for group in merged.order:
        size = sizes[group]
        for cell, name in enumerate(names, group * len(names)):
            yield GroupCount(
                group=merged.keys[group],
                answer=name,
                **items[cell],
                items=round(size[rows_of.ITEMS]),
                labels=round(size[rows_of.DRAWN] - size[rows_of.UNRESOLVED]),
                unresolved=round(size[rows_of.UNRESOLVED]),
                refusals=round(size[rows_of.REFUSALS]),
                money=AmountTotal(**amounts[0][cell], total=size[rows_of.AMOUNT])
                if amounts
                else None,
            )


def _figures(merged: Merged, measure: int, job: CountJob, level: float) -> list[dict[str, Any]]:
    """Give each cell's figures: in items for measure 0, and in money for measure 1."""
    sums, naive, design = merged.sums[measure], merged.naive[measure], job.design
    limits = sums.limits(level, audited=design is not None, whole=not measure)
    columns = dict(zip(("estimate", "lower", "upper"), limits, strict=True))
    if design and design.heaviest > 1 and not design.sample_only and job.basis != "top_class_only":
        columns["modelled"] = np.clip(sums.modelled, limits[1], limits[2])
    if _naive_source(job):
        columns["naive"] = naive if measure else naive.astype(int)
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [{"modelled": None, "naive": None, **dict(zip(columns, r, strict=True))} for r in rows]


def _naive_source(job: CountJob) -> str | None:
    if job.basis == "wrong_answers" or (job.design and job.design.sample_only):
        return None
    if job.policy is not None:
        return "the policy"
    return "the model" if job.threshold is None else f"a threshold of {job.threshold:g}"


def _sampling_name(design: Design | None, parts: Partitions) -> str | None:
    if design is None:
        return None
    if design.sample_only:
        return "sample only"
    if design.heaviest == 1:
        return "everything"
    layout = parts.reader.layout
    return "weighted" if layout.weight or layout.inclusion_probability else "uniform"


def _notes(whole: Merged, job: CountJob) -> Iterable[str]:
    if unpriced := round(whole.sizes[rows_of.UNPRICED, 0]):
        yield f"The money totals leave out the items that have no amount ({unpriced:,} in all)."
    if job.design is None and job.basis == "top_class_only":
        yield (
            "A confidence does not say where a wrong answer belongs. Each estimate shares the "
            "expected errors evenly among the other classes, and each upper limit takes them all. "
            "Labels, or a p_<label> column for each class, would narrow the spread."
        )
