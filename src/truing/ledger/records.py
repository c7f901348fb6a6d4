"""The record as a whole: writing it out and checking it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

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
        """Write the ledger to a file or a folder, as it stands at one moment.

        It is read a page at a time, so a large ledger needs little memory.

        Parameters
        ----------
        path
            A file with a suffix such as ``.csv`` or ``.parquet`` gets a row for each decision, in
            a layout that `truing.evaluate` reads. A new or empty folder gets that as ``cases``,
            and every table of the record.
        question
            Write only this question's decisions. It needs a file, not a folder.
        content
            Whether to include item content.
        format
            The suffix of the files in a folder, such as ``"csv"``.

        Returns
        -------
        Exported
            The files that were written, with the number of rows in each.

        Raises
        ------
        NotFoundError
            If there is no such question.
        InputError
            If the format is unknown, or a folder is not empty or is given with a `question`.
        """
        from truing.evidence.exports import export

        self.summarise()
        with self.database.read() as tx:
            return Exported(files=export(tx, path, question, content=content, format=format))

    def verify(
        self,
        checkpoint: str | None = None,
        *,
        pack: PathLike | None = None,
        progress: Progress | None = None,
    ) -> Verification:
        """Replay every decision and draw against its policy, and check the hash chain.

        Parameters
        ----------
        checkpoint
            A checkpoint kept from an earlier check or evidence pack. With it, the result also
            shows that nothing sealed by then has been rewritten or cut off.
        pack
            An evidence pack's folder or zip file. Its files, thresholds and checkpoint are checked
            too, and that this ledger made it.
        progress
            Called with the number of decisions replayed so far, and the total.

        Returns
        -------
        Verification
            Whether all is well, and the first faults. A fault is reported here, and not raised.

        Raises
        ------
        InputError
            If `checkpoint` does not have the form of one, or `pack` is no evidence pack.

        Examples
        --------
        >>> import truing
        >>> spam = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> with truing.open(":memory:") as ledger:
        ...     _ = ledger.configure({"questions": {"spam": spam}})
        ...     _ = ledger.decide("spam", item="a", model="m-1", probability=0.99)
        ...     result = ledger.verify()
        >>> result.ok, result.decisions
        (True, 1)
        """
        from truing.evidence.verify import verify

        with self.database.read() as tx:
            return verify(tx, checkpoint, pack, progress)
