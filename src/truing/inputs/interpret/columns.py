"""A table's scores and answers, parsed once, before it is settled what they mean."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truing.inputs import cells
from truing.inputs.interpret import structured
from truing.inputs.interpret.layout import Layout
from truing.inputs.interpret.lists import read_lists, score_of_lists
from truing.inputs.table import LoadedTable
from truing.policy.question import Question
from truing.policy.tags import Tags
from truing.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Columns:
    """The rows in hand: a whole table, or one batch of a larger one."""

    table: LoadedTable
    layout: Layout

    @cached_property
    def vector(self) -> NDArray[np.floating[Any]]:
        """Each label's probability as written, with a column for each."""
        if isinstance(tags := self.layout.structure, Tags):
            return structured.tag_probabilities(self.table, tags, self.layout.vector)
        frame, columns = self.table.frame, list(self.layout.vector.values())
        if all(frame.schema[column] == pl.Float32 for column in columns):
            vector = frame[columns].to_numpy(writable=True)
        else:
            vector = np.empty((len(frame), len(columns)), order="F")
            for at, column in enumerate(columns):
                vector[:, at] = self.table.marked_numbers(column, small=True)[0]
        # An empty cell beside filled ones is a label that the model left out of its top few.
        if (empty := np.isnan(vector)).any():
            vector[empty & ~empty.all(axis=1, keepdims=True)] = 0
        return vector

    @cached_property
    def lists(self) -> Floats | None:
        """Each row's probabilities, if the score's column holds a list of them, as Spark's does."""
        if self.layout.score is None or self.layout.may_have_parts:
            return None
        return read_lists(self.table, self.layout.score)

    @cached_property
    def written_score(self) -> tuple[Floats, Bools | None]:
        """The scores, and which had a per cent sign. The others may still be per cent."""
        if self.lists is not None:
            return score_of_lists(self.table, self.layout, self.lists), None
        score, structure = self.layout.score, self.layout.structure
        if score is not None:
            least = None
            if self.layout.may_have_parts:
                least = structured.weakest_of_cells(self.table, score, self.answer, structure)
            return self.table.marked_numbers(score, small=True) if least is None else (least, None)
        if isinstance(structure, Tags) and self.answer:
            names = list(self.layout.vector)
            return structured.weakest_tag(structure, names, self.vector, self.answer), None
        if self.layout.answer:
            places = self._answer_places
            top = np.where(places < 0, np.nan, self.vector[np.arange(len(places)), places])
        else:
            top = self.vector.max(axis=1)
        return (cells.widen(pl.Series(top)) if top.dtype == np.float32 else top), None

    @cached_property
    def _answer_places(self) -> Ints:
        """The column of `vector` for each row's answer, or -1 if there is none."""
        assert self.answer is not None
        codes, spellings = self.answer
        listed = Question(kind="choice", labels=tuple(self.layout.vector))
        places = map(listed.find_label, spellings.fill_null(""))
        return np.array([-1 if place is None else place for place in places], np.intp)[codes]

    def check_answers_have_columns(self, codes: Ints, question: Question) -> None:
        """Raise if a row's answer may be a label, but no column gives that label's probability."""
        if self.layout.score is None and self.layout.answer and not self.layout.structure:
            unlisted = (codes >= 0) & (self._answer_places < 0) & ~np.isnan(self.vector[:, 0])
            if self.layout.labels_are_given:  # an answer that is no label is a refusal
                unlisted &= codes < len(question.labels)
            self.table.refuse(unlisted, self.layout.answer, "no column gives its probability")

    def score_column(self, at: int) -> str:
        """Give the column in which a row's score stands."""
        return self.layout.score or list(self.layout.vector.values())[self.vector[at].argmax()]

    @cached_property
    def answer(self) -> tuple[Ints, pl.Series] | None:
        """The model's answers, as positions among their distinct spellings."""
        if self.layout.answer is not None:
            return cells.distinct(self.table.frame[self.layout.answer])
        if self.layout.score is None or (self.layout.is_confidence and len(self.layout.vector) > 1):
            if isinstance(tags := self.layout.structure, Tags):
                return structured.likely_tags(tags, list(self.layout.vector), self.vector)
            return self.vector.argmax(axis=1), pl.Series(list(self.layout.vector))
        return None

    @cached_property
    def truth(self) -> tuple[Ints, pl.Series] | None:
        """The true answers, in the same form."""
        column = self.layout.truth
        return None if column is None else cells.distinct(self.table.frame[column])
