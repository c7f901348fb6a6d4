"""A user's table of scores, checked whole and laid out as the ledger stores it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from truing.errors import InputError, LimitError
from truing.inputs.cells import distinct
from truing.inputs.interpret.clusters import cluster_column
from truing.inputs.interpret.filters import with_filters
from truing.inputs.interpret.signals import signal_names
from truing.inputs.options import ReadOptions, Source
from truing.inputs.read import ScoreReader, open_scores
from truing.inputs.scored import Scored
from truing.inputs.table import LoadedTable
from truing.intake import requests
from truing.intake.requests import MAX_COHORTS
from truing.intake.table_columns import (
    Names,
    checked_texts,
    listed,
    objects,
    read_bodies,
    read_ids,
    spelt,
)
from truing.policy.given import MAX_AMOUNT, MAX_NAME, MAX_VALUE
from truing.policy.item import NO_SCORE, NOT_A_LABEL, is_no_label
from truing.policy.question import Question
from truing.policy.scores import Coded
from truing.policy.values import NOT_PRESENT, cohort_key, label_key
from truing.stats.arrays import Floats, Ints
from truing.store.draws import Draws
from truing.store.facets import texts

# Cohorts are never erased, so a column that might hold anything is not taken for one unasked.
_COHORT_NAMES = ("source", "channel", "region", "document_type", "amount_band")


@dataclass(frozen=True, kw_only=True, eq=False)
class CheckedTable:
    """Each array has an entry for each row of `source`."""

    source: LoadedTable
    scored: Scored
    model: str
    items: Any
    """The ids. Without `has_ids` they are the rows' numbers, until an import has `named` them."""
    has_ids: bool
    time_column: str | None
    clusters: Any | None
    """The keyed hash of each row's cluster, or None."""
    predicted: Any
    """The raw answers. A field's are each row's own text, not one spelling for equal values."""
    refusals: Any | None
    """Why each row that is a refusal is one. None if no row is."""
    expected: Any
    cohorts: Coded
    bodies: Any | None
    reviews: Any | None
    """Why the application asks for each row's review, or None. None if it names no such column."""
    signals: dict[str, Any]
    """Each signal's values as they are recorded, with None for a blank."""

    def __len__(self) -> int:
        return len(self.items)

    def named(self, items: Sequence[str]) -> CheckedTable:
        """Give the rows these ids."""
        return replace(self, items=objects(items))

    @cached_property
    def cohort_texts(self) -> Any:
        """Each row's cohorts as JSON, or None."""
        return spelt(self.cohorts)

    @cached_property
    def rows_sharing_an_id(self) -> Ints:
        """The rows whose id another row has too."""
        items = self.items.tolist()
        if len({*items}) == len(items):
            return np.zeros(0, np.intp)
        return np.flatnonzero(pl.Series(items, dtype=pl.String).is_duplicated().to_numpy())


def read_checked_table(
    source: Source,
    question: Question,
    reading: ReadOptions,
    *,
    model: str | None,
    cluster_hashes: Draws,
    cohorts: Names | None = None,
    usual_cohorts: Collection[str] = (),
    signals: Collection[str] = (),
    content: Names | None = None,
    review: str | None = None,
    needs: Collection[str] = ("amount",),
    truth: bool = False,
) -> CheckedTable:
    """Read a table for a question. It may lack `usual_cohorts` and `signals`, not `cohorts`."""
    opened = open_scores(source, reading, ["id", *listed(cohorts)])
    table = LoadedTable.load(opened, locale=reading.locale or question.locale).where(reading.where)
    where, reading = reading.where, replace(reading, where=())
    cluster = cluster_column(table, reading.cluster)
    if cohorts is None:
        taken = {None, cluster, *map(table.find, listed(content))}
        cohorts = [name for name in _COHORT_NAMES if table.find(name) not in taken]
    names = [*map(requests.cohort_value, listed(cohorts)), *filter(table.find, usual_cohorts)]
    names = [*dict.fromkeys(names)]
    if len(names) > MAX_COHORTS:
        raise InputError(f"{len(names)} cohorts are named, and the limit is {MAX_COHORTS}.")
    signals = [*filter(table.find, signal_names(signals))]
    reader = ScoreReader.of(
        table, reading, question=question, cohorts=names, signals=signals, needs=needs, truth=truth
    )
    layout = reader.layout
    if not layout.id and not truth:
        raise InputError(
            f"{table.name} has no id column. Each item needs an id, so that a retry is safe. "
            "Add one, or name the column with --id."
        )
    given = reader.read(table)
    scored = given.refusing_unknown_answers()
    table = table.behind(scored)
    if not scored.answers_known:
        raise InputError(f"{table.name} does not hold the model's answers. Add a predicted column.")
    if scored.summed and scored.probabilities is None:
        raise InputError(
            f"The confidences in {table.name} are sums of probabilities, and without the terms a "
            "ledger would take them for stated ones. Add a p_<label> column for each label."
        )
    if layout.amount and scored.amount is not None:
        table.refuse(np.abs(scored.amount) > MAX_AMOUNT, layout.amount, "is too large to be money")
    if truth and layout.truth:
        if reading.blank == "absent":
            scored = _without_absent_labels(scored)
        _check_truths_are_labels(table, scored, layout.truth)
    if truth and where:
        scored = with_filters(scored, table, layout, where)
    checked = CheckedTable(
        source=table,
        scored=scored,
        model=_model(scored, model),
        items=read_ids(table, layout.id) if layout.id else np.arange(len(scored)),
        has_ids=bool(layout.id),
        time_column=layout.time,
        clusters=_clusters(table, cluster, cluster_hashes) if cluster else None,
        predicted=_answers(table, question, scored.predicted, layout.answer),
        refusals=_refusals(given, scored),
        expected=_answers(table, question, scored.expected, layout.truth) if truth else None,
        cohorts=_cohorts(scored),
        bodies=read_bodies(table, content, {*layout.columns, cluster}),
        reviews=_reviews(table, table.require(review)) if review else None,
        signals={
            name: _signal(table, at, scored.signals[name]) for name, at in reader.signals.items()
        },
    )
    _check_shared_ids(checked)
    _share_reviews(checked)
    return checked


def _signal(table: LoadedTable, column: str, read: Floats | Coded) -> Any:
    if table.frame[column].dtype == pl.Boolean:
        return objects(table.frame[column].to_list())
    if isinstance(read, Coded):
        return objects(checked_texts(table, column, MAX_NAME))
    return np.where(np.isnan(read), None, read)  # type: ignore[call-overload]


def _reviews(table: LoadedTable, column: str) -> Any:
    cells = checked_texts(table, column, MAX_VALUE)
    for cell in dict.fromkeys(cells):
        try:
            requests.review_reason(cell)
        except InputError:
            table.fail(cells.index(cell), column, requests.REVIEW_RULE)
    return objects(cells)


def _answers(table: LoadedTable, question: Question, answers: Coded, column: str | None) -> Any:
    if not column or question.has_label_list:
        return spelt(answers)
    usual = spelt(answers)
    if question.structure:
        long = np.array([len(each or "") > MAX_VALUE for each in usual], dtype=bool)
        table.refuse(long, column, f"must have at most {MAX_VALUE:,} characters")
        return usual
    cells = objects(checked_texts(table, column, MAX_VALUE))
    own = np.where(cells.astype(bool) & (usual != NOT_PRESENT), cells, usual)
    own[answers.codes < 0] = None
    return own


def _without_absent_labels(scored: Scored) -> Scored:
    """Take an item for ambiguous if none of the question's labels is true of it."""
    expected = scored.expected
    absent = is_no_label(scored.question, expected.codes) & (spelt(expected) == NOT_PRESENT)
    return replace(
        scored,
        expected=Coded(np.where(absent, -1, expected.codes), expected.names),
        correct=np.where(absent, np.nan, scored.correct),
        ambiguous=absent if scored.ambiguous is None else absent | scored.ambiguous,
    )


def _check_truths_are_labels(table: LoadedTable, scored: Scored, column: str) -> None:
    unknown = is_no_label(scored.question, scored.expected.codes)
    problem = "a true answer must be one of the question's labels. Correct it, or empty it"
    table.refuse(np.asarray(unknown), column, problem)


def _check_shared_ids(table: CheckedTable) -> None:
    """Raise if rows that share an id have different answers."""
    first_answers: dict[str, str | None] = {}
    rows = table.rows_sharing_an_id
    for item, answer in zip(table.items[rows], table.predicted[rows], strict=True):
        first = first_answers.setdefault(item, answer)
        requests.check_same_answer(table.scored.question, item, first, answer)


def _share_reviews(table: CheckedTable) -> None:
    """Ask for an item's review in all its rows if any of them does, since the first decides."""
    if table.reviews is not None:
        rows = table.rows_sharing_an_id
        asked = {table.items[row]: table.reviews[row] for row in rows[::-1] if table.reviews[row]}
        table.reviews[rows] = [*map(asked.get, table.items[rows])]


def _refusals(given: Scored, scored: Scored) -> Any | None:
    if not scored.refused.any():
        return None
    reasons = objects([None, NOT_A_LABEL, NO_SCORE])[scored.refused.astype(int) + given.refused]
    if misfits := given.misfits:
        return np.where(misfits.codes >= 0, spelt(misfits), reasons)
    return reasons


def _model(scored: Scored, stated: str | None) -> str:
    if len(scored.models) > 1:
        raise InputError(
            f"{scored.source} has the scores of {len(scored.models)} models. Take one at a time, "
            f"as in --where 'model={scored.models[0]}'."
        )
    if stated and scored.model and label_key(stated) != label_key(scored.model):
        raise InputError(
            f"{scored.source} names the model {scored.model!r}, and not {stated!r}. Leave out the "
            "model, or pass an empty --model-column if that column means something else."
        )
    return requests.model_name(stated or scored.model or None)


def _cohorts(scored: Scored) -> Coded:
    """Give each row's cohorts together, as the decisions table holds them."""
    codes, found = np.zeros(len(scored), np.intp), [dict[str, str]()]
    for name, column in scored.cohorts.items():
        if max(map(len, column.names), default=0) > MAX_NAME:
            raise LimitError(
                f"{scored.source}: the cohort {name!r} has a value of over {MAX_NAME} characters. "
                "If that column is text for reviewers, name it with --content; or else rename it."
            )
        values = [{}, *({name: requests.cohort_value(value)} for value in column.names)]
        pairs, codes = np.unique(codes * len(values) + column.codes + 1, return_inverse=True)
        found = [found[pair // len(values)] | values[pair % len(values)] for pair in pairs.tolist()]
    return texts([*map(requests.cohorts_text, found)])[codes]


def _clusters(table: LoadedTable, column: str, hashes: Draws) -> Any:
    """Give the keyed hash of each row's cluster, as a single decision would have it."""
    codes, values = distinct(table.frame[column])
    names = (value and cohort_key(value) for value in values.to_list())
    return objects([hashes.pseudonym(name) if name else None for name in names])[codes]
