"""Choosing a format: to write a batch with all that goes beside it, or to read its answers."""

import os
from codecs import BOM_UTF8
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, get_args

from truing.errors import InputError
from truing.files import PathLike, make_folder, replacing, write_text
from truing.inputs.formats.lazy_table import reading_errors
from truing.inputs.options import Source
from truing.inputs.output.write import write_table
from truing.review.batches import Batch
from truing.review.returns import Via
from truing.review.tools import label_studio, sheet
from truing.review.tools.shown import ReadFile, file_names

Format = Literal["csv", "xlsx", "label-studio"]
SUFFIXES: dict[Format, str] = {"csv": ".csv", "xlsx": ".xlsx", "label-studio": ".json"}


def check_output(output: PathLike, stated: str | None) -> Path:
    """Refuse, before any task is leased, a name that fits no format or that a file has already."""
    path = Path(output).expanduser()
    if stated is not None and stated not in get_args(Format):
        raise InputError(f"The format must be csv, xlsx or label-studio, and not {stated!r}.")
    allowed = [suffix for name, suffix in SUFFIXES.items() if stated in (None, name)]
    if path.suffix.lower() not in allowed:
        raise InputError(f"Cannot write tasks to {output}. End the name in {', '.join(allowed)}.")
    if path.exists():
        raise InputError(f"{output} exists, and may hold someone's answers. Choose another name.")
    return path


def companion(path: Path) -> Path:
    """Name the file that goes with the tasks: a guide, or a labelling configuration."""
    is_json = path.suffix.lower() == SUFFIXES["label-studio"]
    return path.with_name(f"{path.stem}-config.xml" if is_json else f"{path.stem}-guide.txt")


def write_batch(batch: Batch, path: Path, attachment: ReadFile) -> None:
    """Write the attachments, the `companion`, and last the tasks."""
    for task in {task.item: task for task in batch.tasks}.values():
        for position, name in enumerate(file_names(task, path)):
            make_folder((path.parent / name).parent)
            with replacing(path.parent / name) as scratch:
                scratch.write_bytes(attachment(task.task, position))
    beside = companion(path)
    if beside.suffix == ".xml":
        write_text(beside, label_studio.configuration(batch))
        with replacing(path) as scratch:
            scratch.write_bytes(label_studio.tasks_json(batch, path, attachment))
    else:
        write_text(beside, sheet.guide(batch))
        write_table(sheet.to_frame(batch, path), path)


def read_filled(
    source: Source,
    users: Mapping[str, str],
    named: bool,
    worksheet: str | None,
    encoding: str | None,
) -> tuple[Via, label_studio.Export | sheet.FilledSheet]:
    """Open what has come back. `named` says that answers which name nobody have a reviewer."""
    if not isinstance(source, str | os.PathLike) or Path(source).suffix.lower() != ".json":
        return "sheet", sheet.FilledSheet(source, worksheet, encoding)
    path = Path(source).expanduser()
    with reading_errors(path.name):
        text = path.read_bytes().removeprefix(BOM_UTF8)
    return "label-studio", label_studio.Export(text, path.name, users, named)
