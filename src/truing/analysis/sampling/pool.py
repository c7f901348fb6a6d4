"""The table that a sample is drawn from, and which of its columns a labeller may see."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from truing.analysis.apply.rows import ADDED
from truing.errors import InputError
from truing.inputs.cells import as_series, as_text
from truing.inputs.formats.headers import header_key
from truing.inputs.formats.lazy_table import LazyTable
from truing.inputs.interpret.layout import Layout
from truing.inputs.options import ReadOptions, Source
from truing.inputs.read import ScoreReader, open_scores
from truing.inputs.scored import Scored, by_type
from truing.inputs.table import LoadedTable
from truing.policy.field_types import Doubt
from truing.policy.question import Question
from truing.policy.scores import Coded
from truing.policy.signals import as_category
from truing.policy.values import text_key
from truing.stats.arrays import Floats, Ints

# Any other column might be the model's work, such as its reasoning, so it is shown only on request.
_CONTENT = (
    "title subject question text content message body query utterance sentence review comment "
    "passage context input document field file filename path image url link"
)
_CHECKED_ROWS = 2000
_FEWEST_CHECKED = 30
_USUAL_SHARE = 0.05
"""If more of the model's answers than this can be read in two ways, that is how it writes."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Pool:
    """Scores to draw from, and the columns that go on a sheet."""

    lazy_table: LazyTable
    layout: Layout
    scored: Scored
    shown: pl.DataFrame
    """What labellers may see, with a row for each of `scored`."""
    id_cells: pl.Series | None
    graded: bool
    """Whether the table's truth is "the model was right"."""
    notes: tuple[str, ...]

    @classmethod
    def read(
        cls,
        source: Source,
        options: ReadOptions,
        show: Sequence[str],
        by: str | None,
        needs: Sequence[str] = (),
        signals: Sequence[str] = (),
    ) -> Self:
        """Read the scores, and the columns to `show` or else those that hold the item itself."""
        cohorts = [by] if by else []
        lazy_table = open_scores(source, options, [*show, *cohorts, *signals])
        options = replace(options, blank="unlabelled")  # Any labels that it has are ignored.
        layout = ScoreReader.of(lazy_table, options, signals=signals).layout
        columns = _columns_to_show(lazy_table, layout, show)
        reader = ScoreReader.of(
            lazy_table, options, cohorts=cohorts, keep=columns, signals=signals, needs=needs
        )
        table = reader.load(lazy_table)
        scored = replace(reader, uses_labels=False).read(table)
        _check_can_be_sampled(scored, layout)
        if scored.question.is_ordered and options.order is None:
            _check_scale_is_whole(scored.question, layout)
        table = table.behind(scored)
        shown, notes = _without_leaks(table, scored, layout.id, columns, asked=bool(show))
        notes += tuple(
            f"Some of the model's answers are right only if a label is typed just as they are, "
            f"since {doubt.clause}. To read them, start a sample with a locale, such as --locale "
            "en_GB."
            for doubt in usual_doubts(scored).values()
        )
        graded = reader.options.score_is_confidence or not scored.answers_known
        return cls(
            lazy_table=lazy_table,
            layout=layout,
            scored=scored,
            shown=shown,
            id_cells=table.frame[layout.id] if layout.id else None,
            graded=graded,
            notes=notes,
        )

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the scores, the signals and their order."""
        digest = hashlib.sha256(np.nan_to_num(self.scored.score, nan=-1).data)
        for column in self.scored.signals.values():
            if isinstance(column, Coded):
                digest.update(repr([*map(as_category, column.names)]).encode())
            digest.update(
                np.nan_to_num(
                    column.codes if isinstance(column, Coded) else column, nan=-1
                ).tobytes()
            )
        return digest.hexdigest()

    @cached_property
    def tags(self) -> dict[str, str]:
        """Every tag that the model gives or scores, by its `text_key`."""
        names = [*self.layout.vector]
        for question, answers in answers_by_type(self.scored):
            if question.is_tags and (structure := question.structure):
                names += {tag for each in answers.unique() for tag in structure.names_in(each)}
        return {text_key(name): name for name in sorted(names)}

    def ids(self, positions: Sequence[int]) -> list[str | None] | None:
        """Give some items' ids, if the table has any."""
        cells = self.id_cells
        return None if cells is None else as_text(cells.gather(list(positions))).to_list()


def answers_by_type(scored: Scored) -> Iterator[tuple[Question, pl.Series]]:
    """Give the model's answers to each question whose values have parts, dates or amounts."""
    for question, rows in by_type(scored.question, scored.types, np.arange(len(scored))):
        if question.structure or question.has_dates_or_amounts:
            yield question, as_series(scored.predicted[rows]).drop_nulls()


def usual_doubts(scored: Scored) -> dict[Question, Doubt]:
    """Give an example for each question whose answers can often be read in two ways."""
    found = {}
    for question, answers in answers_by_type(scored):
        some = answers.gather_every(max(len(answers) // _CHECKED_ROWS, 1))
        doubts = [each for each in map(question.doubt, some) if each and each.kind == "two_ways"]
        if len(doubts) > _USUAL_SHARE * len(some):
            found[question] = doubts[0]
    return found


def _check_can_be_sampled(scored: Scored, layout: Layout) -> None:
    if len(scored.models) > 1:
        raise InputError(
            f"{scored.source} holds {len(scored.models)} models' scores, and a sample is for one. "
            f"Choose it, as in --where 'model={scored.models[0]}'."
        )
    weights = scored.weights
    if (
        weights is not None
        and not layout.sampled
        and np.fmin.reduce(weights) < np.fmax.reduce(weights)
    ):
        raise InputError(
            f"{scored.source} has unequal sampling weights, so it is already a sample and not "
            "typical of your traffic. Draw from all the scores, or pass --weight '' if that "
            "column means something else."
        )


def _check_scale_is_whole(question: Question, layout: Layout) -> None:
    """Refuse a scale that was guessed from answers. A column for every label settles it."""
    if not {*map(question.find_label, layout.vector)} >= {*range(len(question.labels))}:
        raise InputError(
            "Labellers may give answers that the model never does, so a sample needs the whole "
            "scale. Give it from lowest to highest, as in --order 1,2,3,4,5."
        )


def _columns_to_show(lazy_table: LazyTable, layout: Layout, show: Sequence[str]) -> list[str]:
    """Give the columns asked for, or else the usual ones, without those that have another role."""
    answers = (layout.score, layout.answer, layout.truth, layout.second_label)
    drawing = (layout.weight, layout.inclusion_probability)
    hidden = {*answers, *drawing, *layout.vector.values()}
    if all(lazy_table.matches(name) for name in ADDED):
        hidden |= {
            column for name in (*ADDED, "ranker_score") for column in lazy_table.matches(name)
        }
    asked = list(map(lazy_table.require, show))
    for column in asked:
        if column in hidden or header_key(column) in ("ticket", "label"):
            raise InputError(
                f"{column!r} cannot go on a sheet: labels count only if they are made without "
                "seeing any answer or score. Leave it out of --show."
            )
    usual = [column for column in lazy_table.columns if header_key(column) in _CONTENT.split()]
    return [c for c in dict.fromkeys(asked or usual) if c not in hidden and c != layout.id]


def _without_leaks(
    table: LoadedTable, scored: Scored, id_: str | None, columns: list[str], *, asked: bool
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Leave out whatever gives the model away under another name."""
    rows = np.flatnonzero(~scored.refused)
    rows = rows[:: max(len(rows) // _CHECKED_ROWS, 1)]
    some, notes = scored.take(rows), []
    leaks = [column for column in columns if _reveals_model(table.frame[column].gather(rows), some)]
    if leaks and asked:
        raise InputError(
            f"{leaks[0]!r} cannot go on a sheet: it follows the model's answer or score almost "
            "exactly, so labels would not be blind. Leave it out of --show."
        )
    content = [table.frame[column] for column in columns if column not in leaks]
    key = table.frame[id_] if id_ else pl.Series("row", table.rows)
    numbered = as_text(key.gather(rows)).str.extract(r"(\d+)\D*$")
    ordered = _follows_score(numbered, some)
    if not content:
        warning = ", which runs in order of score: do not tell the labellers so" if ordered else ""
        notes.append(
            f"The sheet names each item only by its {key.name.strip()}{warning}. "
            "To show the items themselves, start a sample with --show COLUMN."
        )
    if not content or (id_ and not ordered):
        content.insert(0, key)
    return pl.DataFrame(content), tuple(notes)


def _reveals_model(cells: pl.Series, some: Scored) -> bool:
    text = as_text(cells).str.to_lowercase()
    if _follows_score(text.str.strip_suffix("%").str.replace(",", "."), some):
        return True
    answers: Ints = some.predicted.codes
    if len(some) < _FEWEST_CHECKED or len(np.unique(answers)) < 2:
        return False
    spoken = as_series(some.predicted).str.to_lowercase()
    if np.mean(text.eq_missing(spoken).to_numpy()) > 0.99:
        return True
    pairs = pl.DataFrame({"cell": text, "answer": answers}).n_unique()
    return pairs == text.n_unique() == len(np.unique(answers)) <= len(some) / 4  # a recoding


def _follows_score(text: pl.Series, some: Scored) -> bool:
    numbers = text.cast(pl.Float64, strict=False)
    if len(some) < _FEWEST_CHECKED or numbers.null_count() > len(some) / 10:
        return False

    def correlation(score: Floats) -> float:
        frame = pl.DataFrame({"cell": numbers, "score": score}).drop_nulls()
        return abs(frame.select(pl.corr("cell", "score", method="spearman")).item() or 0)

    return any(correlation(score) > 0.98 for score in (some.score, some.confidence))
