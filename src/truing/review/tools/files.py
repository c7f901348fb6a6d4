"""Choosing a format: to write a batch with all that goes beside it, or to read its answers."""

import os
from codecs import BOM_UTF8
from collections.abc import Mapping
from pathlib import Path

from truing.errors import InputError
from truing.files import PathLike, make_folder, replacing, write_text
from truing.inputs.formats.lazy_table import reading_errors
from truing.inputs.options import Source
from truing.inputs.output.write import write_table
from truing.review.batches import Batch
from truing.review.returns import Via
from truing.review.tools import label_studio, sheet
from truing.review.tools.shown import ReadFile, file_names

_SUFFIXES = {"csv": ".csv", "xlsx": ".xlsx", "label-studio": ".json"}


def check_output(output: PathLike, stated: str | None) -> Path:
    """Refuse, before any task is leased, a name that fits no format or that a file has already."""
    path = Path(output).expanduser()
    if stated is not None and stated not in _SUFFIXES:
        raise InputError(f"The format must be csv, xlsx or label-studio, and not {stated!r}.")
    allowed = [suffix for name, suffix in _SUFFIXES.items() if stated in (None, name)]
    if path.suffix.lower() not in allowed:
        raise InputError(f"Cannot write tasks to {output}. End the name in {', '.join(allowed)}.")
    if path.exists():
        raise InputError(f"{output} exists, and may hold someone's answers. Choose another name.")
    return path


def _is_label_studio(path: Path) -> bool:
    return path.suffix.lower() == _SUFFIXES["label-studio"]


def companion(path: Path) -> Path:
    """Name the file that goes with the tasks: a guide, or a labelling configuration."""
    ending = "config.xml" if _is_label_studio(path) else "guide.txt"
    return path.with_name(f"{path.stem}-{ending}")


def write_batch(batch: Batch, path: Path, attachment: ReadFile) -> None:
    """Write the attachments, the `companion`, and last the tasks."""
    for task in {task.item: task for task in batch.tasks}.values():
        for position, name in enumerate(file_names(task, path)):
            make_folder((path.parent / name).parent)
            with replacing(path.parent / name) as scratch:
                scratch.write_bytes(attachment(task.task, position))
    beside = companion(path)
    if _is_label_studio(path):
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
    if not isinstance(source, str | os.PathLike) or not _is_label_studio(Path(source)):
        return "sheet", sheet.FilledSheet(source, worksheet, encoding)
    path = Path(source).expanduser()
    with reading_errors(path.name):
        text = path.read_bytes().removeprefix(BOM_UTF8)
    return "label-studio", label_studio.Export(text, path.name, users, named)
