"""Sending tasks out to other review tools, and taking their answers in."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from os import PathLike as AnyPath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from truing.errors import InputError
from truing.ledger.base import Base
from truing.review import batches
from truing.review.batches import Batch, Puller
from truing.review.returns import Pushed, Pusher, ReturnedReview

if TYPE_CHECKING:
    from truing.files import PathLike
    from truing.inputs.options import Source
    from truing.review.tools.label_studio import Export
    from truing.review.tools.sheet import FilledSheet


class Exchanging(Base):
    """Reviews that are made in a spreadsheet, in Label Studio or in any other tool."""

    def pull_tasks(
        self,
        output: PathLike | None = None,
        *,
        limit: int = 200,
        format: str | None = None,
        reviewer: str | None = None,
        questions: str | Iterable[str] | None = None,
        days: float = 7,
    ) -> Batch:
        """Take a batch of blind tasks from the queue, to be answered elsewhere.

        Parameters
        ----------
        output
            A new .csv or .xlsx file, or .json for Label Studio. A guide or a labelling
            configuration is written beside it, and so are attachments. An empty batch writes none.
        limit
            The most tasks to take. An item's tasks stay together.
        format
            ``csv``, ``xlsx`` or ``label-studio``. By default, the name of `output` says which.
        reviewer
            Take only what this person may answer. By default the batch is for anyone.
        questions
            Only this question, or these.
        days
            How long the batch holds its tasks, up to 30 days.

        Returns
        -------
        Batch
            Its `tasks`, each with `task`, `item`, `question`, `content` and `files`, and what to
            say of its `questions`.

        Raises
        ------
        NotFoundError
            If a question is unknown.
        InputError
            If `output` exists or cannot be written. Then no task is taken.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:", seed=1)
        >>> _ = ledger.configure({"questions": {"spam": {"kind": "yes_no"}}})
        >>> _ = ledger.decide("spam", item="a", model="m", probability=0.6, content="Win!")
        >>> [task] = ledger.pull_tasks().tasks
        >>> ledger.push_reviews([{"task": task.task, "answer": "yes"}], reviewer="r1").recorded
        1
        """
        puller = Puller(self.database, self._now(), days, reviewer, questions)
        if output is None:
            return puller.pull(limit)
        from truing.review.tools.files import check_output, write_batch

        path = check_output(output, format)
        try:
            if (batch := puller.pull(limit)).tasks:
                write_batch(batch, path, lambda *file: self.pulled_attachment(*file)[0])
        except BaseException:
            puller.undo()
            raise
        return batch

    def pulled_attachment(self, task: str, position: int) -> tuple[bytes, str]:
        """Read one of the `files` of a task that is out in a batch.

        Parameters
        ----------
        task
            The task's id.
        position
            The attachment's place, from 0.

        Returns
        -------
        tuple of bytes and str
            Its bytes and its media type.

        Raises
        ------
        NotFoundError
            If there is no such attachment, or the task is no longer out.
        """
        with self.database.read() as tx:
            return batches.attachment(tx, task, position, self._now())

    def push_reviews(
        self,
        source: Source | list[ReturnedReview] | list[dict[str, Any]],
        *,
        reviewer: str | None = None,
        users: Mapping[str, str] | None = None,
        close: bool = False,
        by: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Pushed:
        """Record the answers to pulled tasks. Pushing them again adds nothing.

        Parameters
        ----------
        source
            A filled-in sheet, as a file or a table, or Label Studio's export as a .json file. Or
            a list of mappings with ``task``, ``answer`` and ``reviewer``, and perhaps
            ``error_class``, ``seconds``, ``note``, ``unsure`` or ``skip``.
        reviewer
            Who gave the answers that name nobody.
        users
            The person behind each of Label Studio's user numbers or addresses.
        close
            Return the rest of these batches to the queue now, and not when their time is up.
        by
            Who is doing this, for the record.
        sheet, encoding
            A workbook's sheet and a text file's encoding, where they are not clear.

        Returns
        -------
        Pushed
            How many rows were `recorded`, `repeated`, `skipped` and `blank`, and the reason for
            each that was `refused`. A refused row costs no other.

        Raises
        ------
        InputError
            If the file cannot be read, or only some of its columns were sorted. Then nothing is
            recorded.
        """
        now = self._now()
        if isinstance(source, list):
            try:
                given = msgspec.convert(source, list[ReturnedReview])
            except msgspec.ValidationError as error:
                raise InputError(f"Cannot read the reviews: {str(error)[:300]}.") from None
            pusher = Pusher(self.database, now, "tool", reviewer=reviewer, by=by)
            return pusher.push([*enumerate(given, 1)], [], close=close)
        from truing.inputs.formats.lazy_table import reading_errors
        from truing.review.tools.label_studio import Export
        from truing.review.tools.sheet import FilledSheet

        filled: Export | FilledSheet
        if isinstance(source, str | AnyPath) and Path(source).suffix.lower() == ".json":
            path = Path(source).expanduser()
            with reading_errors(path.name):
                text = path.read_bytes().removeprefix(BOM_UTF8)
            filled = Export(text, path.name, users or {}, named=bool(reviewer))
            pusher = Pusher(self.database, now, "label-studio", reviewer=reviewer, by=by)
        else:
            filled = FilledSheet(source, sheet, encoding)
            pusher = Pusher(self.database, now, "sheet", reviewer=reviewer, by=by)
        with self.database.read() as tx:
            tasks = batches.find_tasks(tx, filled.task_ids)
            names = {task.question for task in tasks.values()}
            questions = {name: batches.question_named(tx, name) for name in names}
        return pusher.push(*filled.rows(tasks, questions), close=close)
