"""Sending tasks out to other review tools, and taking their answers in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from truing.ledger.base import Base

if TYPE_CHECKING:
    from truing.files import PathLike
    from truing.inputs.options import Source
    from truing.review.batches import Batch
    from truing.review.returns import Pushed, ReturnedReview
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
        from truing.review.pulling import Puller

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
        from truing.review import batches

        with self.database.read() as tx:
            return batches.attachment(tx, task, position, self._now())

    def push_reviews(
        self,
        source: Source | list[ReturnedReview] | list[dict[str, Any]],
        *,
        reviewer: str | None = None,
        users: Mapping[str, str] | None = None,
        close: bool = False,
        checked: bool = False,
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
        checked
            Someone has made sure that a sheet's answers stand beside their own items. They are
            then recorded however seldom they agree with the model's.
        by
            Who is doing this, for the record.
        sheet, encoding
            A workbook's sheet and a text file's encoding, where they are not clear.

        Returns
        -------
        Pushed
            How many rows were `recorded`, `repeated`, `skipped` and `blank`, and the reason for
            each that was `refused`. A refused row costs no other. `new_reviewers` lists the names
            that are new to the ledger.

        Raises
        ------
        InputError
            If the file cannot be read, or if some of its columns seem to have been sorted or
            shifted apart from the others. Then nothing is recorded.
        """
        from truing.review import batches
        from truing.review.returns import Pusher, Refusal, Via, listed_rows

        via: Via = "tool"
        filled: Export | FilledSheet | None = None
        if isinstance(source, list):
            rows, unread = listed_rows(source), list[Refusal]()
            task_ids = [review.task for _, review in rows]
        else:
            from truing.review.tools.files import read_filled

            via, filled = read_filled(source, users or {}, bool(reviewer), sheet, encoding)
            task_ids = filled.task_ids
        with self.database.read() as tx:
            held = batches.find_claims(tx, task_ids)
            if filled:
                names = {claim.question for _, claim in held.values()}
                questions = {name: batches.question_named(tx, name) for name in names}
                rows, unread = filled.rows(batches.tasks_of(tx, held), questions)
        pusher = Pusher(self.database, self._now(), via, reviewer=reviewer, by=by)
        if via == "sheet" and not checked:
            pusher.check_placement(rows, held)
        return pusher.push(rows, unread, held, close=close)
