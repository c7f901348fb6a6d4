"""The one validated form of a table of scores and labels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from truing.policy.population import Population
from truing.policy.question import Question
from truing.policy.scores import Coded, Scores
from truing.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class RowTypes(Coded):
    """Each row's position among the `questions` by which rows are compared."""

    questions: tuple[Question, ...]

    def __getitem__(self, rows: Bools | Ints | slice) -> RowTypes:
        return replace(self, codes=self.codes[rows])


def by_type(
    question: Question, types: RowTypes | None, rows: Ints
) -> Iterator[tuple[Question, Ints]]:
    """Divide some rows by the question that compares them. Without `types`, that is `question`."""
    if types is None:
        yield question, rows
        return
    codes = types.codes[rows]
    for code in np.unique(codes):
        yield types.questions[code], rows[codes == code]


@dataclass(frozen=True, kw_only=True, eq=False)
class Scored(Scores):
    """Scores, with whatever is known of the truth and of how the rows were drawn."""

    expected: Coded
    """The settled truth, with the same `names` as `predicted`; -1 where there is none."""
    correct: Floats
    """1 where the raw answer is right, 0 where it is wrong; NaN if refused or without a label."""
    misfits: Coded | None = None
    """The refusal of each answer that is not the tags, record or rows that the question takes."""
    types: RowTypes | None = None
    """How each row is compared, if the question is for fields of several types."""
    pending: Bools | None = None
    """Drawn for labelling, but not answered."""
    ambiguous: Bools | None = None
    """Drawn, and ruled to have no one right answer."""
    blank: Bools | None = None
    """Answered rows whose empty truth may mean "there is none" as well as "not labelled"."""
    cluster: Ints | None = None
    """A number from 0 that related rows share, with gaps allowed. None if no two are related."""
    cluster_by: str | None = None
    """The column that `cluster` came from."""
    document: Ints | None = None
    """A number from 0 that the fields of one document share, if the table has documents."""
    stray_fields: bool = False
    """Whether some rows name no document, so that each has a number to itself."""
    weights: Floats | None = None
    """1 / inclusion probability, or relative. NaN is allowed on rows that were not drawn."""
    max_weight: float | None = None
    """The most that any item could weigh, where that is known to exceed `weights`."""
    inclusion: Floats | None = None
    """True inclusion probabilities, if the table has them. `weights` are their reciprocals."""
    second: Coded | None = None
    """A second labeller's answers, coded like `expected`."""
    ranker_score: Floats | None = None
    """What a ranker that is being tested gave each row."""
    graded: bool = False
    """Whether the table's truth says only that the model was right or wrong."""
    answers_known: bool = True
    """False if the table says only how sure the model was, and perhaps whether it was right."""

    source: str = ""
    """The table's name, for titles and messages."""
    rows: Ints | None = None
    """Each item's row number in the user's table."""
    start: int = 0
    """If this is a batch of a larger table, how many items the earlier batches hold."""
    ids: Coded | None = None
    kept: Mapping[str, Coded] = field(default_factory=dict)
    """Columns kept to be shown with `texts`. Like `ids`, they have a code for each row."""
    model: str = ""
    """The model that the table names, if it names exactly one."""
    models: tuple[str, ...] = ()
    """Every model that the table names."""
    mixed_by: str | None = None
    """The column by which the rows come from several models or prompts, if they do."""
    population: Population | None = None
    """The items to which filters narrowed the table, if they did."""
    chosen_by: str | None = None
    """A column of truths by which the rows were filtered, if they were."""
    held_out: str | None = None
    """If some labelled rows are marked as training rows, a filter that would leave them out."""
    clipped: int = 0
    """How many scores lay just past 0 or 1, and were taken for rounding."""
    notes: tuple[str, ...] = ()
    """What the reader did that a user should know, such as reading scores as per cent."""

    @property
    def ranking(self) -> Floats:
        """The score on which the loop tests a threshold."""
        return self.confidence if self.ranker_score is None else self.ranker_score

    def weights_of(self, rows: Bools | Ints) -> Floats | None:
        """Give some rows' weights, or None if the table has none."""
        return None if self.weights is None else self.weights[rows]

    def cluster_of(self, rows: Bools | Ints | slice) -> Ints | None:
        """Give some rows' clusters, or None if the table has none."""
        return None if self.cluster is None else self.cluster[rows]

    def question_of(self, row: int) -> Question:
        """Give the question by which one row's values are compared."""
        return self.types.questions[self.types.codes[row]] if self.types else self.question

    def row_number(self, at: Any) -> Any:
        """Give where the item at a position, or those at several, stand in the user's table."""
        return at + 1 if self.rows is None else self.rows[at]

    @cached_property
    def labelled(self) -> Bools:
        """Rows with both an answer and a settled truth."""
        return ~np.isnan(self.correct)

    @cached_property
    def unresolved(self) -> Bools:
        """Rows that were drawn but have no settled truth: pending, ambiguous or `blank`."""
        marks = [mark for mark in (self.pending, self.ambiguous, self.blank) if mark is not None]
        return np.any(marks, axis=0) if marks else np.zeros(len(self), dtype=bool)

    @cached_property
    def outcome(self) -> Floats:
        """What `score` forecasts: 1 for a true yes, or else for a right answer. NaN if unknown."""
        if not self.question.score_is_probability:
            return self.correct
        return np.where(self.labelled, self.expected.codes, np.nan)
