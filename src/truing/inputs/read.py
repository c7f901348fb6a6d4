"""Reading any table of scores into the one validated form."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from truing.errors import InputError
from truing.inputs.formats.headers import Header
from truing.inputs.formats.lazy_table import LazyTable
from truing.inputs.formats.sources import open_source
from truing.inputs.interpret.blanks import with_open_blanks
from truing.inputs.interpret.build import build
from truing.inputs.interpret.clusters import (
    any_unnamed,
    cluster_codes,
    cluster_column,
    document_column,
    holding_whole,
    joined,
    possible_clusters,
    possible_documents,
)
from truing.inputs.interpret.columns import Columns
from truing.inputs.interpret.doubts import check_doubts
from truing.inputs.interpret.filters import split_columns, with_filters, with_training_rows
from truing.inputs.interpret.interpretation import Interpretation, settle
from truing.inputs.interpret.layout import Layout, find_layout, is_graded
from truing.inputs.interpret.repeats import (
    check_forecasters,
    count_repeats,
    with_mixing,
    without_copies,
)
from truing.inputs.interpret.roles import expected_names
from truing.inputs.interpret.sampling import without_zero_weights
from truing.inputs.interpret.signals import (
    read_signal,
    refuse_own_probabilities,
    refuse_truth_columns,
    signal_columns,
)
from truing.inputs.interpret.structured import check_not_structured
from truing.inputs.interpret.survey import Survey, survey
from truing.inputs.options import ReadOptions, conditions
from truing.inputs.options import Source as Source
from truing.inputs.scored import Scored
from truing.inputs.table import LoadedTable
from truing.inputs.times import holds_times
from truing.policy.question import Question
from truing.threads import map_in_threads

_AS_FOUND = ReadOptions()


def read_scored(
    source: Source,
    options: ReadOptions = _AS_FOUND,
    *,
    question: Question | None = None,
    cohorts: Collection[str] = (),
    possible_cohorts: Collection[str] = (),
    keep: Collection[str] = (),
    signals: Collection[str] = (),
    needs: Collection[str] = (),
    truth: bool = True,
    mixed: bool = False,
) -> Scored:
    """Read a file or data frame of scores.

    Answers are matched to `question`, or else the question is worked out from the table. `cohorts`
    are columns to code, as are those of `possible_cohorts` that the table has, and `keep` are
    columns to show. `signals` are columns too, or else built in. `needs` may hold "time" and
    "amount", which are otherwise left unread, and "document". Without `truth`, labels and weights
    are ignored. With `mixed`, items may repeat under several models or prompts if that column is
    among the `cohorts`.

    >>> scored = read_scored({"label": ["Yes", "FALSE"], "probability": ["97%", "60%"]})
    >>> scored.score, scored.correct
    (array([0.97, 0.6 ]), array([1., 0.]))
    """
    lazy_table = open_scores(source, options, [*cohorts, *possible_cohorts, *keep, *signals])
    needs = [*needs, "cluster"] if truth else needs
    reader = ScoreReader.of(
        lazy_table,
        options,
        question=question,
        cohorts=cohorts,
        possible_cohorts=possible_cohorts,
        keep=keep,
        signals=signals,
        needs=needs,
        truth=truth,
    )
    return reader.read(reader.load(lazy_table), mixed=mixed, copies=False)


def open_scores(source: Source, options: ReadOptions, others: Collection[str] = ()) -> LazyTable:
    """Open a source as far as its header, which `others` may be in besides the usual names."""
    expect = expected_names(options, others)
    return open_source(source, expect=expect, sheet=options.sheet, encoding=options.encoding)


@dataclass(frozen=True, kw_only=True)
class ScoreReader:
    """The steps from a header to `Scored`. A large table takes each step batch by batch.

    In order: `of` finds the columns, `load` reads them, `select` keeps the rows that count,
    `settle` chooses one interpretation for the whole table, and `build` validates rows under it.
    """

    name: str
    options: ReadOptions
    layout: Layout
    question: Question | None
    cohorts: tuple[str, ...]
    keep: tuple[str, ...]
    truth: bool
    signals: Mapping[str, str] = field(default_factory=dict)
    """The column of each signal that is not built in."""
    clusters: tuple[str, ...] | None = None
    """The columns that may say which rows are related. None unless "cluster" is needed."""
    needs_documents: bool = False
    uses_labels: bool = True
    """False if the table's labels are read but nothing is judged by them."""

    @classmethod
    def of(
        cls,
        header: Header,
        options: ReadOptions,
        *,
        question: Question | None = None,
        cohorts: Collection[str] = (),
        possible_cohorts: Collection[str] = (),
        keep: Collection[str] = (),
        signals: Collection[str] | Mapping[str, str] = (),
        needs: Collection[str] = (),
        truth: bool = True,
    ) -> Self:
        """Find the columns, so that a missing one is reported before any row is read.

        `signals` may map each signal to a column of another name.
        """
        cohorts = [*dict.fromkeys([*cohorts, *filter(header.find, possible_cohorts)])]
        named = signals if isinstance(signals, Mapping) else {name: name for name in signals}
        for name in (*cohorts, *keep, *conditions(options.where)):
            header.require(name)
        if is_graded(header, options, question):
            options = replace(options, score_is_confidence=True)
        if question and question.locale and not options.locale:
            options = replace(options, locale=question.locale)
        layout = find_layout(
            header,
            options,
            question=question,
            cohorts=cohorts,
            signals=named.values(),
            needs=needs,
            truth=truth,
        )
        columns = signal_columns(header, layout, named)
        if truth and question is None:
            refuse_truth_columns(columns, layout)
        for column in (layout.score, layout.answer, *layout.vector.values()):
            if column and column in header.gaps:
                raise InputError(f"{header.gaps[column]} lacks the other files' column {column!r}.")
        return cls(
            name=header.name,
            options=options,
            layout=layout,
            question=question,
            cohorts=tuple(cohorts),
            keep=tuple(keep),
            truth=truth,
            signals=columns,
            clusters=(*possible_clusters(header, options.cluster),) if "cluster" in needs else None,
            needs_documents="document" in needs,
        )

    def load(self, lazy_table: LazyTable) -> LoadedTable:
        """Read only the columns that are needed."""
        groups = [
            lazy_table.require(name) for name in (*self.cohorts, *conditions(self.options.where))
        ]
        columns = dict.fromkeys(
            [
                *self.layout.columns,
                *groups,
                *map(lazy_table.require, self.keep),
                *self.signals.values(),
                *(self.clusters or ()),
                *(() if self.clusters is None else split_columns(lazy_table)),
                *(() if self.clusters is None else possible_documents(lazy_table, self._document)),
            ]
        )
        repeating = {*self.layout.repeating, *groups} - {self.layout.score}
        scores = {self.layout.score, self.layout.probability_of_no, *self.layout.vector.values()}
        wanted_as_text = {*repeating, *groups, *map(lazy_table.require, self.keep)}
        numeric = {name for name in columns if name in scores and name not in wanted_as_text}
        return LoadedTable.load(
            lazy_table,
            list(columns),
            repeating=repeating,
            numeric=numeric,
            locale=self.options.locale,
        )

    def select(self, table: LoadedTable, *, whole: bool = False) -> Columns:
        """Keep the rows that count. A batch may be left with none, but not the `whole` table."""
        table = table.where(self.options.where, may_be_empty=not whole)
        columns = Columns(without_zero_weights(table, self.layout), self.layout)
        if self.layout.answer and not self._knows_lists and (answers := columns.answer):
            check_not_structured(columns.table, self.layout, answers, columns.truth)
        return columns

    @property
    def _knows_lists(self) -> bool:
        """Whether it is settled how answers that are lists or objects would be compared."""
        options = self.options
        if self.question:
            return not (self.question.is_mixed and self.layout.compare_as and self.layout.truth)
        is_stated = options.field_type == "text" or options.kind == "choice" or options.ordered
        return bool(is_stated or self.layout.structure or options.score_is_confidence)

    def columns(
        self, lazy_table: LazyTable, *, whole: bool = False, every_column: bool = False
    ) -> Columns:
        """Load and then select. With `every_column`, those that are not needed are loaded too."""
        table = (
            LoadedTable.load(lazy_table, locale=self.options.locale)
            if every_column
            else self.load(lazy_table)
        )
        return self.select(table, whole=whole)

    def settle(self, found: Survey) -> Interpretation:
        """Choose the interpretation, given the survey of every row."""
        if not found.rows and (self.truth or self.options.where):
            filtered = " that meet the filters" if self.options.where else ""
            weighed = " with a weight above 0" if self.layout.weight else ""
            raise InputError(f"{self.name} has no rows{weighed}{filtered}.")
        return settle(self.name, self.layout, found, self.options, self.question)

    def settle_whole(self, columns: Columns) -> Interpretation:
        """Choose the interpretation of a table that is all in memory."""
        interpretation = self.settle(survey(columns))
        return replace(interpretation, notes=(*columns.table.notes, *interpretation.notes))

    def build(self, columns: Columns, interpretation: Interpretation) -> Scored:
        """Validate rows under the settled interpretation."""
        if self.question is None:
            refuse_own_probabilities(self.signals, columns)
        scored = build(
            columns,
            interpretation,
            cohorts=self.cohorts,
            keep=self.keep,
            max_weight=self.options.max_weight,
        )
        if not self.signals:
            return scored
        signals = map_in_threads(
            partial(read_signal, columns.table), self.signals.values(), rows=len(scored)
        )
        return replace(scored, signals=dict(zip(self.signals, signals, strict=True)))

    def read_batch(self, batch: LazyTable, interpretation: Interpretation) -> Scored:
        """Take every step for one batch of a table whose interpretation is already settled."""
        return self.build(self.columns(batch), interpretation)

    def read(self, table: LoadedTable, *, mixed: bool = False, copies: bool = True) -> Scored:
        """Take every step for a table that is all in memory. Without `copies`, each counts once."""
        layout, notes = self.layout, []
        if layout.time and not self.options.time and not holds_times(table.frame[layout.time]):
            # A column that is called time may well say how long the model took.
            return replace(self, layout=replace(layout, time=None)).read(
                table, mixed=mixed, copies=copies
            )
        columns = self.select(table, whole=True)
        del table
        mixing = check_forecasters(columns.table, layout, self.cohorts if mixed else ())
        repeats = count_repeats(columns.table, layout) if self.truth else 0
        if repeats and not copies:
            once = without_copies(columns.table, layout, [*map(columns.table.require, self.keep)])
            if dropped := len(columns.table) - len(once):
                columns, repeats = Columns(once, layout), 0
                notes.append(f"{dropped:,} of the rows repeat an earlier row, and were left out.")
        if repeats:
            notes.append(f"{repeats:,} of the rows repeat an earlier row's id.")
        interpretation = with_mixing(self.settle_whole(columns), mixing)
        scored = self.build(columns, replace(interpretation, notes=(*interpretation.notes, *notes)))
        if self.uses_labels and (doubts := check_doubts(columns.table, layout, scored)):
            scored = replace(scored, notes=(*scored.notes, *doubts))
        if self.clusters is not None:
            scored = self._with_clusters(scored, columns.table, by_id=repeats > 0)
            scored = self._with_documents(scored, columns.table, by_id=repeats > 0)
            scored = with_training_rows(scored, columns.table, self.options.where)
        if self.options.where:
            scored = with_filters(scored, columns.table, layout, self.options.where)
        return scored if self.options.blank or layout.sampled else with_open_blanks(scored)

    @property
    def _document(self) -> str | None:
        """The column named for documents. Saying that no rows are related says there is none."""
        unrelated = self.options.cluster == "" and not self.needs_documents
        return "" if unrelated and self.options.document is None else self.options.document

    def _with_documents(self, scored: Scored, table: LoadedTable, *, by_id: bool) -> Scored:
        """Number the documents. Those that were asked for are never split between clusters."""
        if not (column := document_column(table, self._document, needed=self.needs_documents)):
            return scored
        cluster = scored.cluster
        is_cluster = column.strip() == scored.cluster_by and not by_id
        codes = cluster if is_cluster else cluster_codes(table.frame[column])
        if codes is None:
            return replace(
                scored, document=np.arange(len(scored)) if self.needs_documents else None
            )
        scored = replace(scored, stray_fields=any_unnamed(table.frame[column], codes))
        if cluster is None:
            return replace(scored, document=codes, cluster=codes, cluster_by=column.strip())
        if self.needs_documents or self.options.document:
            cluster = holding_whole(cluster, codes)
        return replace(scored, document=codes, cluster=cluster)

    def _with_clusters(self, scored: Scored, table: LoadedTable, *, by_id: bool) -> Scored:
        """Tie together the rows that share a cluster, and those that share an id."""
        column = cluster_column(table, self.options.cluster)
        codes = cluster_codes(table.frame[column]) if column else None
        if by_id and self.layout.id:
            same = cluster_codes(table.frame[self.layout.id], any_case=False)
            if codes is None:
                column, codes = self.layout.id, same
            elif same is not None:
                codes = joined(codes, same)
        if codes is None or column is None:
            return scored
        note = (
            f"Rows with the same {column.strip()!r} are counted as related, since they may be "
            "wrong together."
        )
        if column != self.layout.id and not self.options.cluster:
            note += " If that column means something else, pass --cluster ''."
        return replace(
            scored, cluster=codes, cluster_by=column.strip(), notes=(*scored.notes, note)
        )
