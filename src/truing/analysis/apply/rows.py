"""Adding a policy's routings to rows, for one table or batch by batch."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from truing.analysis.apply.documents import DocumentRoutes
from truing.analysis.for_policy import check_signal_values
from truing.analysis.partitions import Batch, Runner
from truing.files import PathLike
from truing.inputs.cells import as_series
from truing.inputs.formats.headers import renamed
from truing.inputs.formats.lazy_table import LazyTable
from truing.inputs.interpret.interpretation import Interpretation
from truing.inputs.options import Source
from truing.inputs.output.destinations import is_folder, part_path, staging
from truing.inputs.output.write import write_table
from truing.inputs.read import ScoreReader
from truing.inputs.scored import Scored
from truing.policy.policy import Policy
from truing.policy.routes import AUTOMATE, ROUTES, Routings
from truing.policy.rules import Items, TopK
from truing.policy.scores import Coded
from truing.progress import Progress
from truing.stats.arrays import Floats, Ints

ADDED = ("route", "answer", "calibrated")


def added_columns(policy: Policy) -> tuple[str, ...]:
    """Name the columns that `with_routings` adds."""
    return (*ADDED, "ranker_score") if policy.ranker else ADDED


def _added(scored: Scored, routings: Routings) -> dict[str, Coded | Floats]:
    """Give the values of the `added_columns`."""
    added: dict[str, Coded | Floats] = {
        "route": Coded(routings.route, ROUTES),
        "answer": routings.answer if scored.answers_known else Coded(np.full(len(scored), -1), ()),
        "calibrated": routings.calibrated,
    }
    if routings.ranker_score is not None:
        added["ranker_score"] = routings.ranker_score
    return added


def with_routings(frame: pl.DataFrame, scored: Scored, routings: Routings) -> pl.DataFrame:
    """Give the rows with their routings."""
    added = _added(scored, routings)
    if names := renamed(frame.columns, added):
        frame = frame.rename(names)
    columns = (
        as_series(values) if isinstance(values, Coded) else pl.Series(values, nan_to_null=True)
        for values in added.values()
    )
    return frame.hstack([*map(pl.Series.alias, columns, added)])


def pandas_with_routings(frame: Any, scored: Scored, routings: Routings) -> Any:
    """Do the same for the pandas frame that `scored` was read from, whose own columns stay."""
    assert scored.rows is not None
    added = _added(scored, routings)
    if len(scored) < len(frame):
        frame = frame.iloc[scored.rows - 1]
    headings = [name for name in dict.fromkeys(frame.columns.tolist()) if isinstance(name, str)]
    if names := renamed(headings, added):
        frame = frame.rename(columns=names)
    columns = {
        name: _pandas_text(values) if isinstance(values, Coded) else values
        for name, values in added.items()
    }
    return frame.assign(**columns)


def _pandas_text(column: Coded) -> Any:
    """Let pandas choose its type for the few names, and then repeat them."""
    import pandas as pd

    names = column.names if (column.codes >= 0).any() else ()
    return pd.Index(np.array([*names, None], dtype=object)).array.take(column.codes)


def count_routings(policy: Policy, scored: Scored, routings: Routings) -> Ints:
    """Give the counts that `Applied` reports, and last the rows that lack each signal."""
    labels = len(scored.question.labels) if scored.question.is_choice else 0
    unknown = np.count_nonzero(scored.predicted.codes >= labels) if labels else 0
    routes = np.bincount(routings.route, minlength=len(ROUTES))
    inside = policy.population.rows_in(scored) if policy.population else True
    outside, lacking = np.count_nonzero(np.logical_not(inside)), 0
    by_signal = dict.fromkeys(policy.ranker.names if policy.ranker else (), 0)
    if policy.ranker and routings.ranker_score is not None:
        unranked = np.isnan(routings.ranker_score) & (routings.answer.codes >= 0) & inside
        if lacking := int(np.count_nonzero(unranked)):
            by_signal = policy.ranker.count_lacking(scored.take(unranked))
    refusals = np.count_nonzero(scored.refused)
    counts = [*routes, refusals, unknown, scored.clipped, outside, lacking]
    return np.array([*counts, *by_signal.values()])


class Counts(NamedTuple):
    """What one batch adds to `Applied`."""

    routings: Ints
    documents: list[DocumentRoutes]

    @classmethod
    def of(
        cls, policy: Policy, scored: Scored, routings: Routings, documents: Iterable[pl.Series]
    ) -> Counts:
        """Count some rows, given their columns that may hold documents."""
        return cls(
            count_routings(policy, scored, routings),
            [DocumentRoutes.of(cells, routings.route == AUTOMATE) for cells in documents],
        )


@dataclass(frozen=True)
class _Task:
    """One batch to decide."""

    batch: Batch
    number: int
    reviewed: Ints | None
    """Under a top-K rule, the batch's rows that are among their day's top."""


@dataclass(frozen=True)
class ApplyJob:
    """All that a worker needs besides its batch."""

    policy: Policy
    reader: ScoreReader
    interpretation: Interpretation
    documents: list[str]
    """The columns that may hold documents."""

    def decide(self, task: _Task) -> tuple[pl.DataFrame, Counts]:
        columns = self.reader.columns(task.batch.open(), every_column=True)
        scored = self.reader.build(columns, self.interpretation)
        check_signal_values(self.policy, scored)
        if task.reviewed is None:
            routings = self.policy.decide_all(scored)
        else:
            routings = self._with_daily_reviews(0).decide_all(scored)
            top = self._with_daily_reviews(len(scored)).decide_all(scored.take(task.reviewed))
            routings.route[task.reviewed] = top.route
            routings.answer.codes[task.reviewed] = top.answer.codes
        frame = columns.table.frame
        counts = Counts.of(self.policy, scored, routings, map(frame.get_column, self.documents))
        return with_routings(frame, scored, routings), counts

    def write(self, folder: Path, task: _Task) -> Counts:
        """Write the batch's own file, which a second run of the task replaces with its equal."""
        frame, counts = self.decide(task)
        write_table(frame, part_path(folder, task.number))
        return counts

    def _with_daily_reviews(self, per_day: int) -> Policy:
        rule = self.policy.rule
        assert isinstance(rule, TopK)
        return msgspec.structs.replace(self.policy, rule=TopK(per_day, rule.answer))

    def top(self, columns: Sequence[Any]) -> Ints:
        """Give the rows that a top-K rule reviews, from their scores, answers and times."""
        assert self.policy.rule is not None
        score, confidence, predicted, time = columns
        items = Items(score, confidence, predicted, None, None, math.nan, time)
        return np.flatnonzero(~self.policy.rule.choose(items, self.policy.question).automate)

    def candidates(self, batch: Batch) -> tuple[Ints, list[Any]]:
        """Give the batch's own top rows. No other row of it can be in a whole day's top."""
        scored = self.reader.read_batch(batch.open(), self.interpretation)
        time = np.zeros(len(scored), "M8[us]") if scored.time is None else scored.time
        columns = [scored.score, scored.confidence, scored.predicted.codes, time]
        rows = self.top(columns)
        return rows, [column[rows] for column in columns]


def _tasks(job: ApplyJob, batches: Sequence[Batch], runner: Runner) -> list[_Task]:
    if not job.policy.needs_whole_days:
        return [_Task(batch, number, None) for number, batch in enumerate(batches)]
    rows, columns = zip(*runner.map(job.candidates, batches), strict=True)
    top = job.top([np.concatenate(column) for column in zip(*columns, strict=True)])
    owners = np.repeat(np.arange(len(batches)), [len(each) for each in rows])[top]
    reviewed = np.split(np.concatenate(rows)[top], np.searchsorted(owners, range(1, len(batches))))
    return [_Task(batch, number, reviewed[number]) for number, batch in enumerate(batches)]


def write_pieces(
    policy: Policy,
    lazy_table: LazyTable,
    scored: Scored,
    documents: list[str],
    output: PathLike,
    progress: Progress | None,
) -> list[Counts]:
    """Write `scored` rows beside their other columns, which are read a piece at a time."""
    assert scored.rows is not None
    # A ranker reads each distinct value of a column once, and would do so again for every piece.
    at_once = policy.needs_whole_days or policy.ranker is not None
    counts, whole = list[Counts](), policy.decide_all(scored) if at_once else None

    def frames(rows: Ints) -> Iterator[pl.DataFrame]:
        for at, frame in lazy_table.pieces(rows):
            piece = replace(scored.take(at), clipped=0 if counts else scored.clipped)
            routings = whole.take(at) if whole else policy.decide_all(piece)
            counts.append(Counts.of(policy, piece, routings, map(frame.get_column, documents)))
            yield with_routings(frame, piece, routings)
            if progress:
                progress(at.stop, len(rows))

    write_table(frames(scored.rows), output, like=lazy_table)
    return counts


def write_batches(
    job: ApplyJob, batches: Sequence[Batch], runner: Runner, output: PathLike, source: Source
) -> list[Counts]:
    """Decide every batch and write the rows in their order."""
    tasks, counts = _tasks(job, batches, runner), []

    def frames() -> Iterator[pl.DataFrame]:
        for frame, count in runner.map(job.decide, tasks):
            counts.append(count)
            yield frame

    if runner.scheduler or is_folder(output, source):
        with staging(output, len(tasks), as_folder=is_folder(output, source)) as folder:
            counts += runner.map(partial(job.write, folder), tasks)
    else:
        write_table(frames(), output)
    return counts
