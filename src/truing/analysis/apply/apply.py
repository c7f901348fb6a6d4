"""Deciding every row of a table with a policy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Unpack, overload

import numpy as np

from truing.analysis.apply.documents import count_documents
from truing.analysis.apply.rows import (
    ApplyJob,
    Counts,
    added_columns,
    pandas_with_routings,
    with_routings,
    write_batches,
    write_pieces,
)
from truing.analysis.for_policy import (
    check_columns,
    check_model,
    check_signal_values,
    load_policy,
    needs_of,
    population_columns,
    scope_columns,
    signal_headings,
)
from truing.analysis.partitions import Runner, settle_batches, split_into_batches
from truing.errors import InputError
from truing.files import PathLike
from truing.inputs.formats.frames import is_pandas
from truing.inputs.formats.headers import renamed
from truing.inputs.interpret.build import clipped_note
from truing.inputs.interpret.clusters import possible_documents
from truing.inputs.interpret.columns import Columns
from truing.inputs.interpret.interpretation import Interpretation
from truing.inputs.options import ReadingOptions, ReadOptions, Source, lists_options
from truing.inputs.output.destinations import check_output, is_folder
from truing.inputs.read import ScoreReader, open_scores
from truing.inputs.scored import Scored
from truing.policy.policy import Policy
from truing.progress import Progress
from truing.result import Result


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
    outside: int
    """Rows that are not among the items that the policy is for. They are manual as well."""
    lacking_signal: int
    """Other rows that have a usable answer and lack a signal. They are manual too."""
    automation_rate: float | None
    documents: int | None
    """How many documents the rows are fields of, if a column says so."""
    untouched: int | None
    """Those of them in which every field is automated."""
    certified: bool
    notes: tuple[str, ...]


@overload
def apply(
    policy: Policy | PathLike,
    source: Source,
    output: None = None,
    *,
    model: str | None = None,
    document: str | None = None,
    signals: str | Sequence[str] | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **reading: Unpack[ReadingOptions],
) -> Any: ...
@overload
def apply(
    policy: Policy | PathLike,
    source: Source,
    output: PathLike,
    *,
    model: str | None = None,
    document: str | None = None,
    signals: str | Sequence[str] | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **reading: Unpack[ReadingOptions],
) -> Applied: ...
@lists_options(ReadingOptions)
def apply(
    policy: Policy | PathLike,
    source: Source,
    output: PathLike | None = None,
    *,
    model: str | None = None,
    document: str | None = None,
    signals: str | Sequence[str] | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **reading: Unpack[ReadingOptions],
) -> Any:
    """Add `route`, `answer` and `calibrated` to each row of a table.

    A policy with a ranker adds `ranker_score` too.

    Parameters
    ----------
    policy
        A policy, or the path of its file.
    source
        A path, or a Polars, pandas or Arrow table, or a dict of lists.
    output
        A file or folder to write the rows to. Parquet of any size is then worked through in
        batches.
    model
        The model that gave the scores, if no column names it.
    document
        The column of documents' ids, if it is not called document. Those that need no person are
        counted.
    signals
        Where the policy's signals are, as ``NAME=COLUMN``, if not in columns of their own names.
    scheduler
        The address of a Dask scheduler, to work through Parquet files on its cluster.
    progress
        Called as ``progress(done, total)`` while a large table is worked through.

    Returns
    -------
    Applied or DataFrame
        With an `output`, a count of the routes. Without one, the table itself: a pandas frame for a
        pandas frame, and otherwise a Polars one.

    Raises
    ------
    InputError
        If the table cannot be read, lacks a column or holds a bad value, if the scores are from
        another model than the policy's, if a column of the policy's population or signals is
        missing, if a signal has another form than the policy learnt, or if `output` cannot be
        written.

    Examples
    --------
    >>> import truing
    >>> policy = truing.fit(threshold=0.9)
    >>> apply(policy, {"probability": [0.97, 0.55, 0.02]})["route"].to_list()
    ['automate', 'manual', 'automate']
    """
    policy = load_policy(policy)
    check_model(policy, "The table", [model] if model else [])
    if output is not None:
        check_output(output, source)
    elif scheduler:
        raise InputError("Workers write their rows themselves, so a scheduler needs an output.")
    options = ReadOptions.of(**reading, document=document)
    headings = signal_headings(policy, signals)
    lazy_table = open_scores(source, options, [*policy.cohorts, *headings.values()])
    reader = ScoreReader.of(
        lazy_table,
        options,
        question=policy.question,
        cohorts=scope_columns(policy),
        possible_cohorts=population_columns(policy),
        signals=headings,
        needs=needs_of(policy),
        truth=False,
    )
    check_columns(policy, reader)
    documents = possible_documents(lazy_table, options.document)
    runner = Runner(scheduler, progress)
    reader = replace(reader, layout=replace(reader.layout, id=None))  # which decides nothing
    if output is None:
        columns = reader.columns(lazy_table, whole=True, every_column=not is_pandas(source))
        scored = _read_for_policy(policy, reader, columns)[1]
        if is_pandas(source):
            return pandas_with_routings(source, scored, policy.decide_all(scored))
        return with_routings(columns.table.frame, scored, policy.decide_all(scored))
    batches = split_into_batches(source, lazy_table, scheduler)
    if len(batches) > 1 or scheduler or is_folder(output, source):
        if not batches:
            raise InputError(f"Only Parquet is written to a folder. Name a file in {output}.")
        interpretation, _, batches = settle_batches(reader, batches, runner)
        check_model(policy, reader.name, interpretation.models)
        counts = write_batches(
            ApplyJob(policy, reader, interpretation, documents), batches, runner, output, source
        )
    else:
        interpretation, scored = _read_for_policy(
            policy, reader, reader.columns(lazy_table, whole=True)
        )
        counts = write_pieces(policy, lazy_table, scored, documents, output, progress)
    return _summary(policy, interpretation, reader, lazy_table.columns, output, counts)


def _read_for_policy(
    policy: Policy, reader: ScoreReader, columns: Columns
) -> tuple[Interpretation, Scored]:
    interpretation = reader.settle_whole(columns)
    check_model(policy, reader.name, interpretation.models)
    scored = reader.build(columns, interpretation)
    check_signal_values(policy, scored)
    return interpretation, scored


def _summary(
    policy: Policy,
    interpretation: Interpretation,
    reader: ScoreReader,
    columns: Sequence[str],
    output: PathLike,
    batches: Sequence[Counts],
) -> Applied:
    counts = np.sum([batch.routings for batch in batches], axis=0)
    automate, suggest, manual, refusals, unknown, clipped, outside, lacking, *each = counts.tolist()
    notes = [*interpretation.notes]
    kept = renamed(columns, added_columns(policy))
    notes += [f"The column {old!r} is kept as {new!r}." for old, new in kept.items()]
    if outside:
        notes.append(f"The policy is only for items where {policy.population}.")
    if policy.ranker and lacking:
        named = zip(policy.ranker.names, each, strict=True)
        notes += [
            f"Rows in which the signal {name!r} is missing or cannot be read: {rows:,}."
            for name, rows in named
            if rows
        ]
    if clipped:
        notes.append(clipped_note(clipped))
    rows = automate + suggest + manual
    found = count_documents(
        [batch.documents for batch in batches], rows, named=bool(reader.options.document)
    )
    documents, untouched = found or (None, None)
    return Applied(
        source=reader.name,
        output=str(output),
        rows=rows,
        automate=automate,
        suggest=suggest,
        manual=manual,
        refusals=refusals,
        unknown_answers=unknown,
        outside=outside,
        lacking_signal=lacking,
        automation_rate=automate / rows if rows else None,
        documents=documents,
        untouched=untouched,
        certified=policy.certified,
        notes=tuple(notes),
    )
