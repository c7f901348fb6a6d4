"""Where decided rows may be written, and gathering the parts that workers write."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from truing.errors import InputError
from truing.files import PathLike, writing_errors
from truing.inputs.formats.sources import is_path, parquet_files
from truing.inputs.options import Source
from truing.inputs.output.write import table_format, write_table

_PART = re.compile(r"truing-\d{6}\.parquet")


def part_path(folder: Path, number: int) -> Path:
    return folder / f"truing-{number:06}.parquet"


def is_folder(output: PathLike, source: Source) -> bool:
    """Say whether `output` is a folder: it is one, ends in a slash, or mirrors a folder or glob."""
    path = Path(output)
    several = is_path(source) and not Path(source).is_file() and bool(parquet_files(source))
    new = output != "-" and not path.suffix and not path.exists()
    return path.is_dir() or os.fspath(output).endswith(("/", os.sep)) or (several and new)


def check_output(output: PathLike, source: Source) -> None:
    """Refuse, before any work, an output that would replace or mingle with a user's files."""
    target = Path(output).resolve()
    if is_path(source) and output != "-":
        origin = Path(source).expanduser().resolve()
        among = target.is_relative_to(origin) or target.match(str(origin))
        if among or any(file.resolve().is_relative_to(target) for file in parquet_files(source)):
            raise InputError(
                f"{output} would replace or join the scores being read. Write elsewhere."
            )
    if not is_folder(output, source):
        table_format(output)
    elif target.exists() and not (
        target.is_dir() and all(_PART.fullmatch(file.name) for file in target.iterdir())
    ):
        raise InputError(f"{output} holds files that Truing did not write. Name a new folder.")


@contextmanager
def staging(output: PathLike, parts: int, *, as_folder: bool) -> Iterator[Path]:
    """Lend a hidden folder for numbered parts, which become `output` when the block ends."""
    target = Path(output).resolve()
    with (
        writing_errors(output),
        TemporaryDirectory(
            dir=target.parent, prefix=".truing-", ignore_cleanup_errors=True
        ) as name,
    ):
        work, finished, earlier = (Path(name, each) for each in ("work", "finished", "earlier"))
        shutil.copymode(target.parent, name)  # Workers may run as other users.
        work.mkdir()
        shutil.copymode(target.parent, work)
        try:
            yield work
        finally:  # A task that is still running can then no longer write there.
            work = work.rename(Path(name, "closed"))
        # Only the expected parts go on: a killed worker may have left half a file beside them.
        finished.mkdir()
        paths = [part_path(work, n).rename(part_path(finished, n)) for n in range(parts)]
        if not as_folder:
            write_table((pl.read_parquet(p, glob=False) for p in paths), output)
            return
        if target.exists():
            check_output(output, None)
            shutil.copymode(target, finished)
            target.rename(earlier)
        finished.rename(target)
