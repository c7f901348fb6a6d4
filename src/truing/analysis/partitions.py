"""Running one function over a table of any size, in this process or on a Dask cluster.

Parquet is cut into batches. A first pass surveys them all, so that each is then read the same way.
A task only reads its batch and returns a summary, so running one again changes nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from truing.errors import InputError, TruingError
from truing.inputs.headers import ROW
from truing.inputs.meaning import Meaning
from truing.inputs.opened import Opened, reading_errors
from truing.inputs.read import Plan, open_scores
from truing.inputs.reading import Reading, Source
from truing.inputs.scored import Scored
from truing.inputs.sources import open_query, parquet_files, scan_parquet
from truing.inputs.survey import Survey, survey
from truing.policy.question import Question

T = TypeVar("T")
Progress = Callable[[int, int], None]

BATCH_ROWS = 1_000_000
BATCH_BYTES = 128 * 2**20


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of one Parquet file."""

    file: Path
    start: int
    rows: int
    schema: pl.Schema
    """The columns of all the files together."""
    in_folder: bool

    def open(self) -> Opened:
        with reading_errors(str(self.file)):
            query = scan_parquet(self.file, in_folder=self.in_folder).slice(self.start, self.rows)
            query = pl.concat([pl.LazyFrame(schema=self.schema), query], how="diagonal_relaxed")
        return open_query(query, str(self.file), first_row=self.start + 1)


def batches(source: Source, opened: Opened, scheduler: str | None) -> list[Batch]:
    """Cut Parquet into batches that fit in memory. Any other source gives none."""
    files = parquet_files(source)
    if not files:
        if scheduler:
            raise InputError(
                f"{opened.name} is not Parquet, and a cluster reads only Parquet files that every "
                "worker can open. Leave out the scheduler."
            )
        return []
    schema, found = opened.query.drop(ROW).collect_schema(), []
    for file in files:
        with reading_errors(str(file)):
            query = scan_parquet(file, in_folder=False)
            rows = query.select(pl.len()).collect().item()
            head = query.head(200).collect()
        row_bytes = max(
            head.estimated_size() / max(len(head), 1), file.stat().st_size / max(rows, 1), 1
        )
        size = max(1, min(BATCH_ROWS, int(BATCH_BYTES / row_bytes)))
        found += [
            Batch(file.absolute(), start, min(size, rows - start), schema, files != [Path(source)])
            for start in range(0, max(rows, 1), size)
        ]
    return found


@dataclass(frozen=True)
class Runner:
    """Runs a function on each batch, and gives the results in the batches' order."""

    scheduler: str | None = None
    progress: Progress | None = None

    def map(self, function: Callable[[Any], T], tasks: Sequence[Any]) -> Iterator[T]:
        results = (
            _on_cluster(self.scheduler, function, tasks) if self.scheduler else map(function, tasks)
        )
        for done, result in enumerate(results, 1):
            if self.progress:
                self.progress(done, len(tasks))
            yield result


def _on_cluster(address: str, function: Callable[[Any], T], tasks: Sequence[Any]) -> Iterator[T]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install 'truing[dask]'.") from None
    try:
        client = Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}") from error
    with client:
        futures = client.map(function, tasks, pure=False)
        try:
            while futures:
                yield futures.pop(0).result()
        except KilledWorker as error:
            raise TruingError(
                "One batch kept killing its worker, probably for lack of memory. Give each "
                "worker 2 GB a thread, and run this again."
            ) from error


@dataclass(frozen=True, kw_only=True, eq=False)
class Partitions:
    """A table of scores, ready to be mapped over as often as needed."""

    question: Question
    notes: tuple[str, ...]
    models: tuple[str, ...]
    rows: int
    plan: Plan
    runner: Runner
    whole: Scored | None = None
    """The table itself, if it is a single batch."""
    batches: Sequence[Batch] = ()
    meaning: Meaning | None = None

    def map(self, function: Callable[[Scored], T]) -> list[T]:
        """Give `function` of each batch that has rows, in the files' order."""
        if self.whole is not None:
            return [function(self.whole)]
        task = partial(_summarise, self.plan, self.meaning, function)
        return list(self.runner.map(task, self.batches))


def _survey(plan: Plan, batch: Batch) -> Survey:
    return survey(plan.select(plan.load(batch.open())))


def _summarise(plan: Plan, meaning: Meaning, function: Callable[[Scored], T], batch: Batch) -> T:
    return function(plan.build(plan.select(plan.load(batch.open())), meaning))


def settle_batches(
    plan: Plan, every: Sequence[Batch], runner: Runner
) -> tuple[Meaning, int, list[Batch]]:
    """Survey every batch. Give their one reading, their rows, and the batches that have any."""
    brief = replace(
        plan, layout=replace(plan.layout, id=None, time=None, amount=None), cohorts=(), keep=()
    )
    total, filled = Survey(), []
    for batch, found in zip(every, runner.map(partial(_survey, brief), every), strict=True):
        total += found
        filled += [batch] * bool(found.rows)
    meaning = plan.settle(total)
    return meaning, total.rows, filled or list(every[:1])


def partition(
    source: Source,
    reading: Reading,
    *,
    question: Question | None = None,
    cohorts: Collection[str] = (),
    needs: Collection[str] = (),
    truth: bool = True,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Partitions:
    """Open a table of scores for `Partitions.map`. Options are those of `read_scored`."""
    opened = open_scores(source, reading, cohorts)
    plan = Plan.of(opened, reading, question=question, cohorts=cohorts, needs=needs, truth=truth)
    runner, every = Runner(scheduler, progress), batches(source, opened, scheduler)
    if len(every) <= 1 and not scheduler:
        whole = plan.read(plan.load(opened))
        return Partitions(
            question=whole.question,
            notes=whole.notes,
            models=whole.models,
            rows=len(whole),
            plan=plan,
            runner=runner,
            whole=whole,
        )
    meaning, rows, filled = settle_batches(plan, every, runner)
    return Partitions(
        question=meaning.question,
        notes=meaning.notes,
        models=meaning.models,
        rows=rows,
        plan=plan,
        runner=runner,
        batches=filled,
        meaning=meaning,
    )
