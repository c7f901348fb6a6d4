"""Deciding every row of a table with a policy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, overload

import polars as pl

from truing.analysis.apply.rows import ADDED, ApplyJob, with_outcomes, write_batches, write_pieces
from truing.analysis.for_policy import check_model, load_policy, needs_of
from truing.analysis.partitions import Runner, batches, settle_batches
from truing.errors import InputError
from truing.files import PathLike
from truing.inputs.formats.headers import renamed
from truing.inputs.interpret.build import clipped_note
from truing.inputs.interpret.columns import Columns
from truing.inputs.interpret.interpretation import Interpretation
from truing.inputs.options import ReadOptions, Source
from truing.inputs.output.destinations import check_output, is_folder
from truing.inputs.read import ScoreReader, open_scores
from truing.inputs.scored import Scored
from truing.inputs.table import Table
from truing.policy.policy import Policy
from truing.progress import Progress
from truing.result import Result
from truing.stats.arrays import Ints


@dataclass(frozen=True, kw_only=True)
class Applied(Result):
    """Where a policy sent a table's rows."""

    presenter: ClassVar[str] = "truing.reports.apply:present"

    source: str
    output: str
    rows: int
    automate: int
    suggest: int
    manual: int
    refusals: int
    """Rows without a usable answer. They are among the manual ones."""
    unknown_answers: int
    """Rows whose answer is none of the policy's labels. They are among the manual ones too."""
    automation_rate: float | None
    certified: bool
    notes: tuple[str, ...]


@overload
def apply(
    policy: Policy | PathLike, source: Source, output: None = None, **options: Any
) -> Any: ...
@overload
def apply(
    policy: Policy | PathLike, source: Source, output: PathLike, **options: Any
) -> Applied: ...
def apply(
    policy: Policy | PathLike,
    source: Source,
    output: PathLike | None = None,
    *,
    model: str | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Any:
    """Add `route`, `answer` and `calibrated` to each row of `source`.

    With an `output`, write the rows there and give a count of the routes. Parquet of any size is
    then worked through in batches, on a Dask cluster if there is a `scheduler`. Without one, give
    the table: a pandas frame for a pandas frame, and otherwise a Polars one.

    Scores from another model than the policy's are refused, whether a column or `model` names it.
    """
    policy = load_policy(policy)
    check_model(policy, "The table", [model] if model else [])
    if output is not None:
        check_output(output, source)
    elif scheduler:
        raise InputError("Workers write their rows themselves, so a scheduler needs an output.")
    options = ReadOptions.of(**reading)
    opened = open_scores(source, options, policy.cohorts)
    plan = ScoreReader.of(
        opened,
        options,
        question=policy.question,
        cohorts=policy.cohorts,
        needs=needs_of(policy),
        truth=False,
    )
    runner = Runner(scheduler, progress)
    if output is None:
        columns = plan.select(Table.load(opened, locale=plan.reading.locale), whole=True)
        scored = _checked(policy, plan, columns)[1]
        frame, _ = with_outcomes(columns.table.frame, scored, policy.decide_all(scored))
        return _like(source, columns.table, frame)
    every = batches(source, opened, scheduler)
    if len(every) > 1 or scheduler or is_folder(output, source):
        if not every:
            raise InputError(f"Only Parquet is written to a folder. Name a file in {output}.")
        meaning, _, every = settle_batches(plan, every, runner)
        check_model(policy, plan.name, meaning.models)
        counts = write_batches(ApplyJob(policy, plan, meaning), every, runner, output, source)
    else:
        plan = replace(plan, layout=replace(plan.layout, id=None))
        meaning, scored = _checked(policy, plan, plan.select(plan.load(opened), whole=True))
        counts = write_pieces(policy, opened, scored, output, progress)
    return _applied(policy, meaning, plan.name, opened.columns, output, counts)


def _checked(policy: Policy, plan: ScoreReader, columns: Columns) -> tuple[Interpretation, Scored]:
    meaning = plan.settle_whole(columns)
    check_model(policy, plan.name, meaning.models)
    return meaning, plan.build(columns, meaning)


def _like(source: Source, table: Table, frame: pl.DataFrame) -> Any:
    if not hasattr(source, "iloc"):
        return frame
    kept = source.iloc[table.rows - 1].rename(columns=renamed(table.columns, ADDED))
    return kept.assign(**{name: frame[name].to_numpy() for name in ADDED})


def _applied(
    policy: Policy,
    meaning: Interpretation,
    source: str,
    columns: Sequence[str],
    output: PathLike,
    counts: Ints,
) -> Applied:
    automate, suggest, manual, refusals, unknown, clipped = counts.tolist()
    notes = [*meaning.notes]
    kept = renamed(columns, ADDED)
    notes += [f"The column {old!r} is kept as {new!r}." for old, new in kept.items()]
    if clipped:
        notes.append(clipped_note(clipped))
    rows = automate + suggest + manual
    return Applied(
        source=source,
        output=str(output),
        rows=rows,
        automate=automate,
        suggest=suggest,
        manual=manual,
        refusals=refusals,
        unknown_answers=unknown,
        automation_rate=automate / rows if rows else None,
        certified=policy.certified,
        notes=tuple(notes),
    )
