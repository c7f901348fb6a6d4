"""Reading any table of scores into the one validated form."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from truing.errors import InputError
from truing.inputs.formats.headers import Header
from truing.inputs.formats.lazy_table import LazyTable
from truing.inputs.formats.sources import open_source
from truing.inputs.interpret.build import build
from truing.inputs.interpret.columns import Columns
from truing.inputs.interpret.interpretation import Interpretation, settle
from truing.inputs.interpret.layout import Layout, expected_names, find_layout, is_graded
from truing.inputs.interpret.repeats import (
    check_forecasters,
    count_repeats,
    repeats_note,
    with_mixing,
)
from truing.inputs.interpret.sampling import without_zero_weights
from truing.inputs.interpret.survey import Survey, survey
from truing.inputs.options import ReadOptions, conditions
from truing.inputs.options import Source as Source
from truing.inputs.scored import Scored
from truing.inputs.table import Table
from truing.policy.question import Question

_AS_FOUND = ReadOptions()


def read_scored(
    source: Source,
    reading: ReadOptions = _AS_FOUND,
    *,
    question: Question | None = None,
    cohorts: Collection[str] = (),
    possible_cohorts: Collection[str] = (),
    keep: Collection[str] = (),
    needs: Collection[str] = (),
    truth: bool = True,
    mixed: bool = False,
) -> Scored:
    """Read a file or data frame of scores.

    Answers are matched to `question`, or else the question is worked out from the table. `cohorts`
    are columns to code, as are those of `possible_cohorts` that the table has, and `keep` are
    columns to show. `needs` may hold "time" and "amount", which
    are otherwise left unread. Without `truth`, labels and weights are ignored. With `mixed`,
    items may repeat under several models or prompts if that column is among the `cohorts`.

    >>> scored = read_scored({"label": ["Yes", "FALSE"], "probability": ["97%", "60%"]})
    >>> scored.score, scored.correct
    (array([0.97, 0.6 ]), array([1., 0.]))
    """
    opened = open_scores(source, reading, [*cohorts, *possible_cohorts, *keep])
    cohorts = [*dict.fromkeys([*cohorts, *filter(opened.find, possible_cohorts)])]
    plan = ScoreReader.of(
        opened, reading, question=question, cohorts=cohorts, keep=keep, needs=needs, truth=truth
    )
    return plan.read(plan.load(opened), mixed=mixed)


def open_scores(source: Source, reading: ReadOptions, others: Collection[str] = ()) -> LazyTable:
    """Open a source as far as its header, which `others` may be in besides the usual names."""
    expect = expected_names(reading, others)
    return open_source(source, expect=expect, sheet=reading.sheet, encoding=reading.encoding)


@dataclass(frozen=True, kw_only=True)
class ScoreReader:
    """The steps from a header to `Scored`. A large table takes each step batch by batch."""

    name: str
    reading: ReadOptions
    layout: Layout
    question: Question | None
    cohorts: tuple[str, ...]
    keep: tuple[str, ...]
    truth: bool

    @classmethod
    def of(
        cls,
        header: Header,
        reading: ReadOptions,
        *,
        question: Question | None = None,
        cohorts: Collection[str] = (),
        keep: Collection[str] = (),
        needs: Collection[str] = (),
        truth: bool = True,
    ) -> Self:
        """Find the columns, so that a missing one is reported before any row is read."""
        for name in (*cohorts, *keep, *conditions(reading.where)):
            header.require(name)
        if is_graded(header, reading, question):
            reading = replace(reading, score_is_confidence=True)
        if question and question.locale and not reading.locale:
            reading = replace(reading, locale=question.locale)
        layout = find_layout(
            header, reading, question=question, cohorts=cohorts, needs=needs, truth=truth
        )
        for column in (layout.score, layout.answer, *layout.vector.values()):
            if column and column in header.gaps:
                raise InputError(f"{header.gaps[column]} lacks the other files' column {column!r}.")
        return cls(
            name=header.name,
            reading=reading,
            layout=layout,
            question=question,
            cohorts=tuple(cohorts),
            keep=tuple(keep),
            truth=truth,
        )

    def load(self, opened: LazyTable) -> Table:
        """Read only the columns that are needed."""
        groups = [opened.require(name) for name in (*self.cohorts, *conditions(self.reading.where))]
        columns = dict.fromkeys([*self.layout.columns, *groups, *map(opened.require, self.keep)])
        repeating = {*self.layout.repeating, *groups} - {self.layout.score}
        numeric = {self.layout.score or "", *self.layout.vector.values()} & columns.keys()
        numeric -= {"", *repeating, *groups, *map(opened.require, self.keep)}
        return Table.load(
            opened, list(columns), repeating=repeating, numeric=numeric, locale=self.reading.locale
        )

    def select(self, table: Table, *, whole: bool = False) -> Columns:
        """Keep the rows that count. A batch may be left with none, but not the `whole` table."""
        table = table.where(self.reading.where, may_be_empty=not whole)
        return Columns(without_zero_weights(table, self.layout), self.layout)

    def settle(self, found: Survey) -> Interpretation:
        """Choose the reading, given the survey of every row."""
        if not found.rows and (self.truth or self.reading.where):
            filtered = " that meet the filters" if self.reading.where else ""
            weighed = " with a weight above 0" if self.layout.weight else ""
            raise InputError(f"{self.name} has no rows{weighed}{filtered}.")
        return settle(self.name, self.layout, found, self.reading, self.question)

    def settle_whole(self, columns: Columns) -> Interpretation:
        """Choose the reading of a table that is all in memory."""
        meaning = self.settle(survey(columns))
        return replace(meaning, notes=(*columns.table.notes, *meaning.notes))

    def build(self, columns: Columns, meaning: Interpretation) -> Scored:
        """Validate rows under the settled reading."""
        return build(
            columns,
            meaning,
            cohorts=self.cohorts,
            keep=self.keep,
            max_weight=self.reading.max_weight,
        )

    def read(self, table: Table, *, mixed: bool = False) -> Scored:
        """Take every step for a table that is all in memory."""
        columns = self.select(table, whole=True)
        del table
        mixing = check_forecasters(columns.table, self.layout, self.cohorts if mixed else ())
        repeats = self.truth and not mixing and count_repeats(columns.table, self.layout)
        meaning = with_mixing(self.settle_whole(columns), mixing)
        if repeats:
            meaning = replace(meaning, notes=(*meaning.notes, repeats_note(repeats)))
        return self.build(columns, meaning)
