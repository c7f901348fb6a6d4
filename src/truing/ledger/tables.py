"""Tables that come in: to be decided, as a candidate's scores, or as labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from truing.inputs.options import ReadingOptions, ReadOptions, Source, lists_options
from truing.intake.dates import DateLike
from truing.ledger.base import Base
from truing.progress import Progress

if TYPE_CHECKING:
    import polars as pl

    from truing.intake.importing import Imported
    from truing.intake.table_calls import TableCall
    from truing.intake.table_columns import Names


class Tables(Base):
    """Tables that come in. Each is checked whole, and then recorded in steps."""

    @lists_options(ReadingOptions)
    def decide_many(
        self,
        question: str,
        table: Source,
        *,
        model: str | None = None,
        wording: str | None = None,
        cohorts: Names | None = None,
        content: Names | None = None,
        review: str | None = None,
        progress: Progress | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> pl.DataFrame:
        """Decide and record every row of a file or data frame.

        The whole table is checked first, and then recorded in steps. If a call is cut short,
        repeat it: rows already recorded give their stored result.

        Parameters
        ----------
        question
            The question's name in the settings.
        table
            A path, a data frame or a dict of lists, with an ``id`` column and the model's scores.
        model, wording
            The exact model version, unless a column names it, and what it was asked if that is not
            the wording in the settings.
        cohorts
            Columns to record besides those that the settings name. By default they are ``source``,
            ``channel``, ``region``, ``document_type`` and ``amount_band``.
        content
            The columns that reviewers see. By default that is ``content`` or ``text``.
        review
            A column of reasons. A row that has one goes to a person, whatever its score.
        progress
            Called with the rows done and the rows in all, after each step.
        **reading
            How to read the table: which column is which, and which rows to keep.

        Returns
        -------
        polars.DataFrame
            The table, with ``route``, ``answer``, ``calibrated``, ``policy_version``, ``audited``
            and ``repeat``, which is true where the item had been decided before that row. A
            ranker adds ``ranker_score``.

        Raises
        ------
        InputError
            If a column is missing or a cell is wrong. Nothing is recorded.
        ConflictError
            If rows that share an id have different answers, or a row's content, cohorts, amount or
            cluster are not those recorded for its id. Nothing is recorded.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:")
        >>> urgent = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> _ = ledger.configure({"questions": {"urgent": urgent}})
        >>> table = {"id": [1, 2], "probability": [0.98, 0.6]}
        >>> ledger.decide_many("urgent", table, model="m-1")["route"].to_list()
        ['automate', 'manual']
        >>> ledger.close()
        """
        call = self._table_call(question, table, reading, progress, model, wording)
        return call.decide(cohorts, content, review)

    @lists_options(ReadingOptions)
    def score(
        self,
        question: str,
        table: Source,
        *,
        model: str | None = None,
        wording: str | None = None,
        trained_until: DateLike | None = None,
        by: str | None = None,
        progress: Progress | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> int:
        """Log another forecaster's scores for known items, routing nothing.

        Scoring the audited items lets a new model be certified with no new labelling, on those
        that occurred after its training.

        Parameters
        ----------
        question
            The question's name in the settings.
        table
            A path, a data frame or a dict of lists, with an ``id`` column and the scores.
        model, wording
            The exact model version, unless a column names it, and what it was asked if that is not
            the wording in the settings.
        trained_until
            The date of the last item that the model, or its prompt, could have learnt from. Only
            later items can certify it. Without this, those are the items that come after the ledger
            first met the model. If several dates are given for one model, the latest holds.
        by
            Who declares that date, for the record.
        progress
            Called with the rows done and the rows in all, after each step.
        **reading
            How to read the table: which column is which, and which rows to keep.

        Returns
        -------
        int
            How many of the items this forecaster had not scored before.

        Raises
        ------
        NotFoundError
            If an item has no decision.
        InputError
            If a column is missing or a cell is wrong.
        ConflictError
            If rows that share an id have different answers.
        """
        return self._table_call(question, table, reading, progress, model, wording).score(
            trained_until, by
        )

    @lists_options(ReadingOptions)
    def import_outcomes(
        self,
        question: str,
        table: Source,
        *,
        random: bool = False,
        covers: str | None = None,
        complete_to: DateLike | None = None,
        empty: bool = False,
        skip_unknown: int = 0,
        replace: bool = False,
        by: str | None = None,
        progress: Progress | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> Imported:
        """Record what turned out to be true of decided items, from a table.

        Parameters
        ----------
        question
            The question's name in the settings.
        table
            A path, a data frame or a dict of lists, with an ``id`` and an ``outcome`` or ``label``.
            With `covers`, on a question with two answers, the ids alone will do.
        random
            True only if outcomes arrive whatever the answer was. Appeals and chargebacks do not.
        covers, complete_to
            Declare that every item given the answer `covers` up to this date was right, unless
            this table or an earlier outcome says otherwise. Those items then have a known truth,
            and can certify. The declaration takes the place of any earlier one for that answer.
            `covers` alone declares nothing, and only says which answer the outcomes are against.
        empty
            Confirms a declaration whose table has no new outcomes, because none came. If a table is
            refused for having too few and no more came, import it without `complete_to` first.
        skip_unknown
            Exactly how many of the ids have no decision and are to be left out, such as those from
            before the ledger began.
        replace
            Confirms a correction: an earlier `complete_to`, which ends any certificate that rested
            on the later items, or another outcome for an item. Until a question's outcomes are
            declared complete, only bringing back an outcome that was replaced needs it.
        by
            Who or what supplies them, for the record.
        progress
            Called with the rows done and the rows in all, after each step.
        **reading
            How to read the table: which column is which, and which rows to keep.

        Returns
        -------
        Imported
            The outcomes that were new, the answers that they overturned, and what has matured.

        Raises
        ------
        NotFoundError
            If ids have no decision and `skip_unknown` is not their number, or if one looks like a
            misspelling of an id that has.
        ConflictError
            If it is a correction, and `replace` does not say so.
        InputError
            If an outcome is no answer to the question. With `covers`, also if an outcome is empty,
            if the rows overturn none of that answer, if the date is in the future or before any
            item, if the table has no new outcomes and `empty` does not say so, if it has far fewer
            than earlier items suggest, or if an unused column says how each case ended.
        """
        from truing.intake.truths import Provenance

        provenance = Provenance(source="outcome", random=random, blind=True, actor=by)
        call = self._table_call(question, table, reading, progress)
        imported = call.import_outcomes(
            provenance,
            covers,
            complete_to,
            empty=empty,
            skip_unknown=skip_unknown,
            may_replace=replace,
        )
        if imported.moved_back_from:  # a certificate that rested on it must not wait for a check
            from truing.loop.owner import refresh

            refresh(self.database, call.question, self._now())
        return imported

    @lists_options(ReadingOptions)
    def import_labels(
        self,
        question: str,
        table: Source,
        *,
        random: bool,
        blind: bool,
        model: str | None = None,
        wording: str | None = None,
        from_date: DateLike | None = None,
        to_date: DateLike | None = None,
        trained_until: DateLike | None = None,
        by: str | None = None,
        cohorts: Names | None = None,
        content: Names | None = None,
        progress: Progress | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> Imported:
        """Record a past labelled file with its scores.

        Only labels that are both `random` and `blind` can certify. The order of the rows plays no
        part, and importing a file again adds only what is new in it.

        Parameters
        ----------
        question
            The question's name in the settings.
        table
            A path, a data frame or a dict of lists, with the scores and the true answers.
        random
            Whether its rows were drawn at random from traffic.
        blind
            Whether whoever labelled them did so without seeing the model's answer.
        model, wording
            The exact model version, unless a column names it, and what it was asked if that is not
            the wording in the settings.
        from_date, to_date
            The first and last day on which its items occurred, if it has no ``time`` column.
            Undated labels never end a stop.
        trained_until
            As for `score`. Rows that are not later are recorded, but are no evidence.
        by
            Who declares all this, for the record.
        cohorts, content
            As for `decide_many`.
        progress
            Called with the rows done and the rows in all, after each step.
        **reading
            How to read the table: which column is which, and which rows to keep.

        Returns
        -------
        Imported
            How many labels were new, and how many of those can certify.

        Raises
        ------
        InputError
            If a cell is wrong, such as a true answer that is none of the question's labels or a
            date in the future; or if `random` and `blind` rows could not certify in `truing.fit`.
        ConflictError
            If rows that share an id have different answers from the model.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:")
        >>> urgent = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> _ = ledger.configure({"questions": {"urgent": urgent}})
        >>> table = {"probability": [0.98, 0.2], "label": ["yes", "no"]}
        >>> ledger.import_labels("urgent", table, model="m-1", random=True, blind=True).evidence
        2
        >>> ledger.close()
        """
        from truing.intake.truths import Provenance

        provenance = Provenance(source="import", random=random, blind=blind, actor=by)
        call = self._table_call(question, table, reading, progress, model, wording)
        return call.import_labels(provenance, cohorts, content, (from_date, to_date), trained_until)

    def _table_call(
        self,
        question: str,
        table: Source,
        reading: ReadingOptions,
        progress: Progress | None,
        model: str | None = None,
        wording: str | None = None,
    ) -> TableCall:
        from truing.intake.table_calls import TableCall  # so that single items never load Polars

        options = ReadOptions.of(**reading)
        return TableCall(
            self.database, self._now, question, table, options, progress, model, wording
        )
