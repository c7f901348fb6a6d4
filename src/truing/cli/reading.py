"""The options of every command that reads a table of scores."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, overload

import click

from truing.inputs.column_help import COLUMN_HELP

Command = Callable[..., Any]

_OPTIONS: dict[str, dict[str, Any]] = {
    "where": {
        "multiple": True,
        "metavar": "COLUMN=VALUE",
        "help": "Read only these rows. Repeat it for more columns, or more values of one.",
    },
    **{name: {"metavar": "COLUMN", "help": text} for name, text in COLUMN_HELP.items()},
    "blank": {
        "type": click.Choice(["unlabelled", "absent"]),
        "help": "What an empty truth means: nobody labelled the row, or there is no true answer.",
    },
    "positive": {"metavar": "LABEL", "help": "The label that the probability is of."},
    "score_is_confidence": {"is_flag": True, "help": "Read the label as 'the model was right'."},
    "scale": {
        "type": click.Choice(["fraction", "percent"]),
        "help": "Whether scores run to 1 or to 100, where they do not show it.",
    },
    "kind": {
        "type": click.Choice(["choice", "field"]),
        "help": "Whether answers come from a list or are extracted values.",
    },
    "field_type": {
        "type": click.Choice(["text", "identifier", "money", "date", "tags", "record", "rows"]),
        "help": "Compare answers as extracted values of this type.",
    },
    "members": {
        "metavar": "NAME:TYPE,...",
        "help": "The members of a record or of rows, such as item,amount:money.",
    },
    "within": {
        "type": click.IntRange(0),
        "metavar": "N",
        "help": "For ordered labels, how many places off an answer may be and still be right.",
    },
    "order": {
        "metavar": "A,B,C",
        "help": "The labels from lowest to highest, for --within. Whole numbers need none.",
    },
    "locale": {"metavar": "LOCALE", "help": "Settles 1,250 and 01/02/2024; for example en_GB."},
    "max_weight": {
        "type": float,
        "help": "The most that any item could weigh, if that is more than the file shows.",
    },
    "sheet": {"metavar": "NAME", "help": "The sheet to read in a workbook."},
    "encoding": {"metavar": "NAME", "help": "A text file's encoding, such as cp1251."},
}

scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Work through Parquet files on this Dask cluster, such as tcp://10.0.0.5:8786.",
)


@overload
def reading_options(command: Command, /) -> Command: ...
@overload
def reading_options(*, omit: Collection[str]) -> Callable[[Command], Command]: ...
def reading_options(command: Any = None, *, omit: Collection[str] = ()) -> Any:
    """Add the reading options to a command, which gets those given as one dict, `reading`."""
    if command is None:
        return partial(reading_options, omit=omit)
    names = [name for name in _OPTIONS if name not in omit]

    @wraps(command)
    def gathered(*arguments: Any, **options: Any) -> Any:
        given = {name: options.pop(name) for name in names}
        reading = {n: v for n, v in given.items() if v is not None and v is not False and v != ()}
        return command(*arguments, reading=reading, **options)

    for name in reversed(names):
        click.option(f"--{name.replace('_', '-')}", **_OPTIONS[name])(gathered)
    return gathered


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None] | None]:
    """Lend ``progress(done, total)``, which draws on standard error if that is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task, passes = bar.add_task(title, total=None), 1

        def advance(done: int, total: int) -> None:
            nonlocal passes
            if done < bar.tasks[0].completed:  # Large tables are gone through more than once.
                passes += 1
                bar.reset(task, description=f"{title}, pass {passes}")
            bar.update(task, completed=done, total=total)

        yield advance
