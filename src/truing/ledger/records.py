"""The record as a whole: writing it out and checking it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from truing.errors import InputError
from truing.files import PathLike
from truing.ledger.base import Base
from truing.progress import Progress
from truing.result import Result

if TYPE_CHECKING:
    from truing.evidence.verify import Verification


@dataclass(frozen=True, kw_only=True)
class Exported(Result):
    """What an export wrote."""

    presenter: ClassVar[str] = "truing.ledger.presenting:present_exported"

    files: dict[str, int]
    """The rows in each file."""


class Records(Base):
    """The record as a whole: writing it out and checking it."""

    def export(
        self,
        path: PathLike,
        *,
        question: str | None = None,
        content: bool = False,
        format: str = "parquet",
    ) -> Exported:
        """Write the ledger as it stands at one moment, streaming.

        A `path` with a suffix, such as ``.csv`` or ``.parquet``, gets a row for each decision, in
        a layout that `truing.evaluate` reads. A folder gets that as ``cases``, and every table of
        the record, in `format`. Item content is left out unless `content` is set.
        """
        from truing.evidence import exports
        from truing.inputs.output.write import table_format, write_table

        self.summarise()
        folder = Path(path)
        with self.database.read() as tx:
            if path == "-" or (folder.suffix and not folder.is_dir()):
                rows = write_table(exports.cases(tx, question, content), path)
                return Exported(files={str(path): rows})
            if question is not None:
                raise InputError(
                    "A folder gets the whole ledger. For one question, name a file instead."
                )
            binary = (suffix := table_format(f"cases.{format}")) == ".parquet"
            _make_empty(folder)
            frames = {"cases": exports.cases(tx, None, False)}
            for table in exports.exported_tables(content):
                frames[table.name] = exports.table_frames(tx, table, binary=binary)
            paths = {name: str(folder / f"{name}{suffix}") for name in frames}
            return Exported(files={paths[n]: write_table(frames[n], paths[n]) for n in frames})

    def verify(
        self, checkpoint: str | None = None, *, progress: Progress | None = None
    ) -> Verification:
        """Replay every decision and draw against its policy, and check the hash chain.

        With a `checkpoint` kept from an earlier check, also show that nothing sealed by then has
        been rewritten or cut off.
        """
        from truing.evidence.verify import verify

        with self.database.read() as tx:
            return verify(tx, checkpoint, progress)


def _make_empty(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Export to a new folder.")
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
