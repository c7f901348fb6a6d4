"""What a table's filters say about its rows: which items they are, or only which were chosen."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from truing.inputs.formats.headers import Header, header_key
from truing.inputs.interpret.layout import Layout, role_of
from truing.inputs.options import Where, conditions
from truing.inputs.scored import Scored
from truing.inputs.table import LoadedTable
from truing.policy.population import Population


def _keys(names: str) -> frozenset[str]:
    return frozenset(map(header_key, names.split()))


_OF_THE_TRUTH = _keys("wrong is_wrong error is_error error_class overturned")
_OF_THE_ASKING = _keys("question question_name wording")
_OF_THE_CHOOSING = _keys(
    "split fold seed run run_id batch batch_id audited labelled labeled labeller labeler "
    "annotator reviewer day week month quarter year period summed_within"
)
_OF_THE_SPLIT = ("split", "data_split", "partition", "subset", "set")
_TRAINING = _keys("train training")
_SPLITS = _keys(
    "train training test testing val valid validation dev eval evaluation holdout held_out "
    "calibration calib"
)


def split_columns(header: Header) -> list[str]:
    """Give the columns that may say which rows trained the model."""
    return [column for name in _OF_THE_SPLIT for column in header.matches(name)]


def with_training_rows(scored: Scored, table: LoadedTable, where: Where) -> Scored:
    """Record a column that marks some labelled rows as training rows, unless a filter is on it."""
    filtered = {table.require(name) for name in conditions(where)}
    for column in split_columns(table):
        if column in filtered or table.frame[column].dtype.is_nested():
            continue
        split = table.coded(column)
        training = [at for at, name in enumerate(split.names) if header_key(name) in _TRAINING]
        others = [name for name in split.names if header_key(name) in _SPLITS - _TRAINING]
        if others and np.isin(split.codes[scored.labelled], training).any():
            return replace(scored, held_out=f"{column.strip()}={others[0]}")
    return scored


def with_filters(scored: Scored, header: Header, layout: Layout, where: Where) -> Scored:
    """Record the population that the filters leave, and any filter that looks at the truth.

    A filter describes the items unless it is known only to choose rows: by model, by time, by a
    training split or by who labelled them. No new item could meet one of those.
    """
    cohorts, asked, answers, on_truth = {}, {}, list[str](), None
    for name, values in conditions(where).items():
        column = header.require(name)
        key, role = header_key(column), role_of(column, layout)
        if role in ("truth", "was_right", "second_label", "state") or key in _OF_THE_TRUTH:
            on_truth = column.strip()
        elif column == layout.answer:
            given = set(scored.predicted.codes.tolist()) - {-1}
            answers = sorted(scored.predicted.names[code] for code in given)
        elif role == "prompt" or key in _OF_THE_ASKING:
            asked[column.strip()] = tuple(map(str.strip, values))
        elif not (
            role in ("model_column", "time", "id", "sampled")
            or key in _OF_THE_CHOOSING
            or all(header_key(value) in _SPLITS for value in values)
        ):
            cohorts[column.strip()] = tuple(map(str.strip, values))
    population = Population(cohorts=cohorts, answers=tuple(answers), asked=asked)
    return replace(scored, population=population if str(population) else None, chosen_by=on_truth)
