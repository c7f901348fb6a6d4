"""Running one function over a table of any size, in this process or on a Dask cluster.

Parquet is cut into batches. A first pass surveys them all, so that each is then read the same way.
A task only reads its batch and returns a summary, so running one again changes nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from truing.errors import InputError, TruingError
from truing.inputs.formats.headers import ROW
from truing.inputs.formats.lazy_table import LazyTable, reading_errors
from truing.inputs.formats.sources import folder_values, open_query, parquet_files, scan_parquet
from truing.inputs.interpret.interpretation import Interpretation
from truing.inputs.interpret.repeats import check_forecasters, with_mixing
from truing.inputs.interpret.survey import Survey, survey
from truing.inputs.options import ReadOptions, Source
from truing.inputs.read import ScoreReader, open_scores
from truing.inputs.scored import Scored
from truing.inputs.table import LoadedTable
from truing.policy.question import Question
from truing.progress import Progress

T = TypeVar("T")

BATCH_ROWS = 1_000_000
BATCH_BYTES = 128 * 2**20
_SAMPLED_IDS = 100_000


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of one Parquet file."""

    file: Path
    start: int
    rows: int
    schema: pl.Schema
    """The columns of all the files together."""
    added: Mapping[str, str | None]
    before: int = 0
    """How many items the earlier batches hold, once they have been surveyed."""

    def open(self) -> LazyTable:
        with reading_errors(str(self.file)):
            query = scan_parquet(self.file, self.added).slice(self.start, self.rows)
            query = pl.concat([pl.LazyFrame(schema=self.schema), query], how="diagonal_relaxed")
        return open_query(query, str(self.file), first_row=self.start + 1)


def split_into_batches(source: Source, lazy_table: LazyTable, scheduler: str | None) -> list[Batch]:
    """Cut Parquet into batches that fit in memory. Any other source gives none."""
    files = parquet_files(source)
    if not files:
        if scheduler:
            raise InputError(
                f"{lazy_table.name} is not Parquet files that every worker can open, and a cluster "
                "reads nothing else. Leave out the scheduler."
            )
        return []
    schema, found = lazy_table.query.drop(ROW).collect_schema(), []
    for file in files:
        with reading_errors(str(file)):
            query = scan_parquet(file, {})
            rows = query.select(pl.len()).collect().item()
            head = query.head(200).collect()
        row_bytes = max(
            head.estimated_size() / max(len(head), 1), file.stat().st_size / max(rows, 1), 1
        )
        size = max(1, min(BATCH_ROWS, int(BATCH_BYTES / row_bytes)))
        found += [
            Batch(
                file.absolute(), start, min(size, rows - start), schema, folder_values(file, source)
            )
            for start in range(0, max(rows, 1), size)
        ]
    return found


@dataclass(frozen=True)
class Runner:
    """Runs a function on each batch, and gives the results in the batches' order."""

    scheduler: str | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.scheduler, str | None):
            raise InputError(
                f"scheduler is a {type(self.scheduler).__name__}, but must be an address. Pass "
                "client.scheduler.address, or a cluster's scheduler_address."
            )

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
        client = Client(address, set_as_default=False, timeout=10)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}") from error
    with client:
        futures = client.map(function, tasks, pure=False)
        try:
            while futures:
                yield futures.pop(0).result()
        except (CancelledError, OSError) as error:
            raise TruingError(f"Lost the Dask scheduler at {address}. Run this again.") from error
        except ImportError as error:
            raise TruingError(f"Install Truing on every worker: {error}.") from error
        except KilledWorker as error:
            raise TruingError(
                "One batch kept killing its worker, probably for lack of memory. Give each "
                "worker 2 GB a thread, and run this again."
            ) from error


def _survey(reader: ScoreReader, batch: Batch) -> Survey:
    return survey(reader.columns(batch.open()))


def settle_batches(
    reader: ScoreReader, batches: Sequence[Batch], runner: Runner
) -> tuple[Interpretation, int, list[Batch]]:
    """Survey every batch. Give their interpretation, their items, and the batches that have any."""
    layout = replace(reader.layout, id=None, time=None, amount=None)
    brief = replace(reader, layout=layout, cohorts=(), keep=(), signals={})
    total, filled = Survey(), []
    for batch, found in zip(batches, runner.map(partial(_survey, brief), batches), strict=True):
        if found.rows:
            filled.append(replace(batch, before=total.rows))
        total += found
    return reader.settle(total), total.rows, filled or list(batches[:1])


def _sampled_forecasters(reader: ScoreReader, one_in: int, batch: Batch) -> pl.DataFrame:
    """Give ids, models and prompts of a sample that takes all of an id's rows or none."""
    layout, frame = reader.layout, reader.columns(batch.open()).table.frame
    frame = frame[list(filter(None, (layout.id, layout.model_column, layout.prompt)))]
    if layout.id:
        frame = frame.filter(frame[layout.id].hash() % one_in == 0)
    else:
        frame = frame.unique(maintain_order=True).head(2000)
    return frame.cast(pl.String)


def _check_forecasters(
    reader: ScoreReader, batches: Sequence[Batch], runner: Runner, rows: int
) -> dict[str, str]:
    sample = pl.concat(
        runner.map(partial(_sampled_forecasters, reader, rows // _SAMPLED_IDS + 1), batches)
    )
    table = LoadedTable(
        name=reader.name, columns=sample.columns, frame=sample, rows=np.arange(len(sample))
    )
    return check_forecasters(table, reader.layout, ())


def _summarise(
    reader: ScoreReader,
    interpretation: Interpretation,
    function: Callable[[Scored], T],
    batch: Batch,
) -> T:
    scored = reader.read_batch(batch.open(), interpretation)
    return function(replace(scored, start=batch.before))


@dataclass(frozen=True, eq=False)
class Partitions:
    """A table of scores, ready to be mapped over as often as needed."""

    question: Question
    notes: tuple[str, ...]
    models: tuple[str, ...]
    rows: int
    reader: ScoreReader
    _each: Callable[[Callable[[Scored], Any]], Iterator[Any]]

    @property
    def graded(self) -> bool:
        """Whether the table's truth says only that the model was right or wrong."""
        return self.reader.options.score_is_confidence

    def each(self, function: Callable[[Scored], T]) -> Iterator[T]:
        """Give `function` of each batch that has rows, one at a time, in the files' order."""
        return self._each(function)


def partition(
    source: Source,
    options: ReadOptions,
    *,
    question: Question | None = None,
    cohorts: Collection[str] = (),
    possible_cohorts: Collection[str] = (),
    keep: Collection[str] = (),
    signals: Collection[str] = (),
    needs: Collection[str] = (),
    truth: bool = True,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Partitions:
    """Open a table of scores for `Partitions.each`. Options are those of `read_scored`."""
    lazy_table = open_scores(source, options, [*cohorts, *possible_cohorts, *keep, *signals])
    # One batch cannot tell what share of the table is labelled, and all must be read alike.
    options = replace(options, blank=options.blank or "unlabelled")
    reader = ScoreReader.of(
        lazy_table,
        options,
        question=question,
        cohorts=cohorts,
        possible_cohorts=possible_cohorts,
        keep=keep,
        signals=signals,
        needs=needs,
        truth=truth,
    )
    runner, batches = Runner(scheduler, progress), split_into_batches(source, lazy_table, scheduler)
    if len(batches) <= 1 and not scheduler:
        whole = reader.read(reader.load(lazy_table))
        return Partitions(
            whole.question,
            whole.notes,
            whole.models,
            len(whole),
            reader,
            lambda function: map(function, [whole]),
        )
    interpretation, rows, filled = settle_batches(reader, batches, runner)
    if len(interpretation.models) > 1 or reader.layout.prompt:
        interpretation = with_mixing(
            interpretation, _check_forecasters(reader, filled, runner, rows)
        )

    def over_batches(function: Callable[[Scored], T]) -> Iterator[T]:
        return runner.map(partial(_summarise, reader, interpretation, function), filled)

    return Partitions(
        interpretation.question,
        interpretation.notes,
        interpretation.models,
        rows,
        reader,
        over_batches,
    )
