"""Simulated traffic: items drawn from labelled rows, and the truth about each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truing.errors import InputError
from truing.inputs.options import ReadOptions
from truing.inputs.read import Source, read_scored
from truing.inputs.scored import Scored
from truing.intake.table_columns import spelt
from truing.policy.scores import Coded
from truing.policy.values import NOT_PRESENT
from truing.settings.question import QuestionSettings
from truing.stats.arrays import Bools, Floats, Ints

Texts = NDArray[np.object_]


@dataclass(frozen=True, kw_only=True)
class Incident:
    """Days on which answers are wrong at the rate `error`, whatever their scores.

    Parameters
    ----------
    start
        Its first day, counting from 0.
    days
        How long it lasts.
    error
        The share of the model's answers that are wrong meanwhile.
    question
        The question that it strikes, if not all of them.
    """

    start: int
    days: int
    error: float
    question: str | None = None


@dataclass(frozen=True, kw_only=True)
class ModelChange:
    """Another model takes over the scoring of a stream's rows.

    Parameters
    ----------
    day
        Its first day, counting from 0.
    model
        The new model's name.
    questions
        The new model's table for each question, with the same rows as the stream's own.
    rescore
        Whether it also scores the items audited so far, so that their labels count for it.
    """

    day: int
    model: str
    questions: Mapping[str, Source]
    rescore: bool = True


@dataclass(frozen=True, kw_only=True)
class Stream:
    """Items that arrive daily from day `start`, drawn with replacement from labelled rows.

    Parameters
    ----------
    questions
        A labelled table for each question. The same row of each is the same item. It needs a
        column for each of the question's ``signals``.
    per_day
        How many items arrive each day.
    name
        What its items' ids begin with. Each stream of a simulation needs its own.
    model
        The name of the model that gave the scores.
    start
        Its first day, counting from 0.
    cohorts
        The columns to record as cohorts.
    content
        The columns of the first table that reviewers would see.
    reading
        How to read the tables, in the keywords that `truing.evaluate` takes for that.
    incidents, changes
        The spells of wrong answers, and the changes of model, that it goes through.
    votes
        For a stream of one question: how many real people gave each label, in a column of that
        name, to each row. Fallible reviewers then answer as one of those people did.
    error_classes
        The classes that its errors are given, equally often.
    """

    questions: Mapping[str, Source]
    per_day: int
    name: str = "item"
    model: str = "simulated"
    start: int = 0
    cohorts: Sequence[str] = ()
    content: Sequence[str] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)
    incidents: Sequence[Incident] = ()
    changes: Sequence[ModelChange] = ()
    votes: pl.DataFrame | None = None
    error_classes: Sequence[str] = ("wrong category", "misread", "missing rule")


class SimulatedItem(NamedTuple):
    """What a simulated reviewer's answer depends on."""

    truth: str
    predicted: str | None
    right: bool
    answers: Texts
    """The answers that one might give."""
    votes: Floats | None
    """The running share of real people who gave each of `answers`."""
    stream: Stream


class SimulatedBatch(NamedTuple):
    """One day's items for one question: the table to decide, and what is true of each row."""

    question: str
    model: str
    table: pl.DataFrame
    content: Sequence[str]
    truth: Texts
    predicted: Texts
    right: Bools


class _ModelTable:
    """One model's answers to one question, for every row."""

    def __init__(
        self, source: Source, name: str, settings: QuestionSettings, stream: Stream, first: bool
    ) -> None:
        question = settings.question(name)
        self.scored = scored = read_scored(
            source,
            ReadOptions.of(**stream.reading),
            question=question,
            cohorts=stream.cohorts,
            keep=stream.content if first else (),
            signals=settings.signals,
            needs=("amount",),
        )
        self.truth, self.predicted = spelt(scored.expected), spelt(scored.predicted)
        self.right = scored.correct == 1
        self.table = _as_table(scored, self.predicted)
        # One more than the truths, so that there is a wrong answer even if those are all alike.
        another = NOT_PRESENT if question.structure else "?"
        known = question.labels or sorted({*self.truth[scored.expected.codes >= 0], another})
        self.answers = np.array(known, dtype=object)

    def other_answers(self, answers: Texts, rng: np.random.Generator) -> Texts:
        """Give a truth for each of `answers` that makes it wrong."""
        if self.scored.question.within:  # the far end of the scale is never near enough
            low = np.isin(answers, self.answers[: len(self.answers) // 2])
            return self.answers[np.where(low, -1, 0)]
        picks = rng.integers(len(self.answers), size=len(answers))
        picks[self.answers[picks] == answers] -= 1
        return self.answers[picks]


def _as_table(scored: Scored, predicted: Texts) -> pl.DataFrame:
    """Give the columns that an application would send, and none that holds the truth."""
    question = scored.question
    texts = {name: spelt(column) for name, column in (scored.cohorts | scored.kept).items()}  # type: ignore[operator]
    numbers: dict[str, Any] = {"probability": scored.score}
    if not question.score_is_probability:
        texts["predicted"], numbers = predicted, {"confidence": scored.score}
    if scored.probabilities is not None:
        vectors = zip(question.labels, scored.probabilities.T, strict=True)
        numbers |= {f"p_{label}": column for label, column in vectors}
    if scored.amount is not None:
        numbers["amount"] = scored.amount
    for name, signal in scored.signals.items():
        if isinstance(signal, Coded):
            texts[name] = spelt(signal)
        elif name not in texts:
            numbers[name] = signal
    return pl.DataFrame(
        [pl.Series(name, column.tolist(), pl.String) for name, column in texts.items()]
        + [pl.Series(name, column, nan_to_null=True) for name, column in numbers.items()]
    )


class _DayTruths(NamedTuple):
    """What is kept of a batch. During an incident its truths are not those of the file."""

    model_table: _ModelTable
    truth: Texts
    right: Bools
    from_file: bool


class SimulatedTraffic:
    """A stream as it runs. It remembers every item, so that reviewers can be simulated later."""

    def __init__(
        self, stream: Stream, settings: Mapping[str, QuestionSettings], rng: np.random.Generator
    ) -> None:
        self.stream, self._rng = stream, rng
        versions: list[Stream | ModelChange] = [stream, *stream.changes]
        self._model_tables = {
            version.model: {
                name: _ModelTable(source, name, settings[name], stream, first=not at)
                for at, (name, source) in enumerate(version.questions.items())
            }
            for version in versions
        }
        self._eligible, self._chances = self._labelled_rows()
        self._days: list[tuple[Ints, dict[str, _DayTruths]]] = []
        self._votes = None
        if stream.votes is not None:
            [question] = stream.questions
            running = stream.votes.select(settings[question].labels).to_numpy().cumsum(axis=1)
            self._votes = running / running[:, -1:]

    def _labelled_rows(self) -> tuple[Ints, Floats | None]:
        """Find the rows that every table labels, and their chances if the rows have weights."""
        tables = [
            model_table.scored
            for by_question in self._model_tables.values()
            for model_table in by_question.values()
        ]
        if len({len(table) for table in tables}) > 1:
            raise InputError(
                f"The tables of {self.stream.name!r} differ in length, but the same row of each "
                "must be the same item."
            )
        rows = np.flatnonzero(np.all([table.expected.codes >= 0 for table in tables], axis=0))
        if not len(rows):
            raise InputError(f"{tables[0].source} has no labelled rows to simulate reviews from.")
        weights = tables[0].weights
        return rows, None if weights is None else weights[rows] / weights[rows].sum()

    def model_on(self, day: int) -> str:
        """Give the model that scores a day's items."""
        changed = [change for change in self.stream.changes if change.day <= day]
        return max(changed, key=lambda change: change.day).model if changed else self.stream.model

    def _incident_error(self, question: str, day: int) -> float | None:
        for incident in self.stream.incidents:
            if 0 <= day - incident.start < incident.days and incident.question in (None, question):
                return incident.error
        return None

    def draw(self, day: int) -> list[SimulatedBatch]:
        """Make the next day's items."""
        stream, model = self.stream, self.model_on(day)
        rows = self._rng.choice(self._eligible, stream.per_day, p=self._chances)
        first = len(self._days) * stream.per_day
        ids = pl.Series("id", [f"{stream.name}-{first + n}" for n in range(1, len(rows) + 1)])
        batches, known = [], {}
        for name, model_table in self._model_tables[model].items():
            truth, predicted, right = (
                model_table.truth[rows],
                model_table.predicted[rows],
                model_table.right[rows],
            )
            if (error := self._incident_error(name, day)) is not None:
                right = ~model_table.scored.refused[rows] & (self._rng.random(len(rows)) >= error)
                truth = np.where(right, predicted, model_table.other_answers(predicted, self._rng))
            table = model_table.table[rows].hstack([ids])
            content = [*model_table.scored.kept]
            batches.append(SimulatedBatch(name, model, table, content, truth, predicted, right))
            known[name] = _DayTruths(model_table, truth, right, error is None)
        self._days.append((rows, known))
        return batches

    def _locate(self, item: str) -> tuple[int, int]:
        """Find from its id on which of the stream's days an item came, and its place that day."""
        return divmod(int(item.rpartition("-")[2]) - 1, self.stream.per_day)

    def simulated_item(self, question: str, item: str) -> SimulatedItem:
        """Give what is true of an item."""
        day, at = self._locate(item)
        rows, known = self._days[day]
        model_table, truth, right, from_file = known[question]
        votes = self._votes[rows[at]] if from_file and self._votes is not None else None
        return SimulatedItem(
            truth[at],
            model_table.predicted[rows[at]],
            right[at],
            model_table.answers,
            votes,
            self.stream,
        )

    def rescored(self, question: str, model: str, items: Sequence[str]) -> pl.DataFrame:
        """Give another model's scores for items that have already come."""
        rows = [self._days[day][0][at] for day, at in map(self._locate, items)]
        return self._model_tables[model][question].table[rows].hstack([pl.Series("id", items)])
