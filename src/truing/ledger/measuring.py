"""The record of review: the queue's size, people's answers, and how good those are."""

from __future__ import annotations

from typing import TYPE_CHECKING

from truing.intake.requests import item_id
from truing.ledger.base import Base
from truing.store.times import DAY

if TYPE_CHECKING:
    import polars as pl

    from truing.files import PathLike
    from truing.inputs.options import Source
    from truing.intake.table_columns import Names
    from truing.review import queue, records
    from truing.review.error_classes import ErrorClasses
    from truing.review.measures import Measures, ReviewerMeasures


class Measuring(Base):
    """Reviews and known answers as tables, and the figures on the queue and the reviewers."""

    def queue(self, question: str) -> queue.QueueStatus:
        """Measure the size and age of a question's queue.

        Parameters
        ----------
        question
            The question's name.

        Returns
        -------
        QueueStatus
            How many tasks of each purpose wait, and since when.

        Raises
        ------
        NotFoundError
            If there is no such question.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:", seed=1)
        >>> _ = ledger.configure({"questions": {"spam": {"kind": "yes_no"}}})
        >>> _ = ledger.decide("spam", item="a", model="m", probability=0.6)
        >>> ledger.queue("spam").all.waiting
        1
        """
        from truing.review import queue

        with self.database.read() as tx:
            return queue.queue_status(tx, question)

    def reviews(self, item: str | int) -> list[records.Review]:
        """List every answer that people have given for an item.

        Parameters
        ----------
        item
            The item's id.

        Returns
        -------
        list of Review
            For all of its questions, oldest first. Empty for an unknown item.
        """
        from truing.review import records

        with self.database.read() as tx:
            return records.reviews_of(tx, item_id(item))

    def add_known_answers(
        self, question: str, source: Source, *, content: Names | None = None, by: str | None = None
    ) -> int:
        """Import known answers, to seed among the tasks.

        Parameters
        ----------
        question
            The question's name.
        source
            A file or a table with ``id`` and ``expected``. It may have ``predicted``, a plausible
            mistake.
        content
            The columns that reviewers see, as for `decide_many`, for items that the ledger does not
            hold.
        by
            Who is doing this, for the record.

        Returns
        -------
        int
            How many were imported.

        Raises
        ------
        NotFoundError
            If there is no such question.
        InputError
            If a column is missing, an id is repeated, or an answer is not valid. Then none is
            imported.
        LimitError
            If there are more than 100,000 rows.
        """
        from truing.evidence.review_tables import import_known_answers

        return import_known_answers(self.database, question, source, content, self._now(), by)

    def evaluation_set(self, question: str | None = None) -> pl.DataFrame:
        """Gather the adjudicated items with their content and labels.

        These are the hard cases. They are no random sample, so an error rate on them says nothing
        of live traffic.

        Parameters
        ----------
        question
            Only this question. By default, all.

        Returns
        -------
        polars.DataFrame
            One row for each item and question that was ruled on.
        """
        import polars as pl

        from truing.evidence.review_tables import evaluation_frames

        return pl.concat(evaluation_frames(self.database, question))

    def export_evaluation_set(self, path: PathLike, question: str | None = None) -> int:
        """Write `evaluation_set` to a file, without holding it all in memory.

        Parameters
        ----------
        path
            A .csv, .xlsx, .jsonl or .parquet file.
        question
            Only this question. By default, all.

        Returns
        -------
        int
            How many rows were written.

        Raises
        ------
        InputError
            If the file cannot be written.
        """
        from truing.evidence.review_tables import evaluation_frames
        from truing.inputs.output.write import write_table

        return write_table(evaluation_frames(self.database, question), path)

    def export_reviews(self, path: PathLike, question: str | None = None) -> int:
        """Write every review of a real item to a file, without holding them all in memory.

        Parameters
        ----------
        path
            A .csv, .xlsx, .jsonl or .parquet file.
        question
            Only this question. By default, all.

        Returns
        -------
        int
            How many reviews were written.

        Raises
        ------
        InputError
            If the file cannot be written.
        """
        from truing.evidence.review_tables import review_frames
        from truing.inputs.output.write import write_table

        return write_table(review_frames(self.database, question), path)

    def reviewer_measures(self, question: str, *, days: int = 90) -> ReviewerMeasures:
        """Measure a question's reviewers, together and by team.

        Parameters
        ----------
        question
            The question's name.
        days
            How many UTC days to cover, ending with today.

        Returns
        -------
        ReviewerMeasures
            Their agreement, accuracy on known answers and anchoring. Figures that would in effect
            be one person's are left out.

        Raises
        ------
        NotFoundError
            If there is no such question.
        """
        from truing.review.measures import reviewer_measures

        with self.database.read() as tx:
            return reviewer_measures(tx, question, *self._last_days(days))

    def own_measures(self, reviewer: str, *, days: int = 90) -> list[Measures]:
        """Measure one person's work, for their eyes only.

        Today is left out: a figure that moved after one answer would show that it was seeded.

        Parameters
        ----------
        reviewer
            The person's name.
        days
            How many UTC days to cover, ending with yesterday.

        Returns
        -------
        list of Measures
            One for each question that they worked on.
        """
        from truing.review.measures import own_measures

        with self.database.read() as tx:
            return own_measures(tx, reviewer, *(time - DAY for time in self._last_days(days)))

    def error_classes(self, question: str, *, days: int = 30) -> ErrorClasses:
        """Count a question's errors by class, owner and source.

        Parameters
        ----------
        question
            The question's name.
        days
            How many UTC days to cover, ending with today.

        Returns
        -------
        ErrorClasses
            The commonest class first. People see mostly doubtful items, so the shares are not an
            error rate.

        Raises
        ------
        NotFoundError
            If there is no such question.
        """
        from truing.review.error_classes import error_classes

        with self.database.read() as tx:
            return error_classes(tx, question, *self._last_days(days))

    def _last_days(self, days: int) -> tuple[int, int]:
        midnight = (self._now() // DAY + 1) * DAY
        return midnight - days * DAY, midnight
