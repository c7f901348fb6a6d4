"""Reading a table of several reviewers' answers to the same items."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from truing.errors import InputError, LimitError
from truing.inputs import cells
from truing.inputs.formats.headers import header_key
from truing.inputs.labels import merge_spellings
from truing.inputs.table import LoadedTable
from truing.policy.scores import Coded
from truing.stats.arrays import Floats, Ints

MOST_QUESTIONS = 2_000

_PERSON = ("reviewer", "rater", "annotator", "coder", "worker", "labeller", "labeler", "judge")
SYNONYMS = {
    "item": ("item", "item_id", "subject", "unit", "document", "task_id", "id", "task"),
    "reviewer": (*_PERSON, *(f"{word}_id" for word in _PERSON), "user"),
    "label": ("label", "answer", "rating", "annotation", "response", "category"),
    "truth": ("truth", "known_answer", "gold", "gold_label", "true_label", "expected"),
    "seconds": ("seconds", "time_spent", "duration"),
    "by": ("question", "task", "field"),
}
_NUMBERED_PERSON = re.compile(rf"(?:{'|'.join(_PERSON)}|label)(?:\d+|[a-z])")


@dataclass(frozen=True, kw_only=True, eq=False)
class Ratings:
    """One question's answers, with at most one from each reviewer for each item."""

    question: str
    item: Ints
    """Items are numbered from 0."""
    reviewer: Coded
    label: Coded
    truth: Ints
    """The item's known answer, coded like `label`; -1 if it has none."""
    seconds: Floats | None


def read_ratings(
    table: LoadedTable, named: Mapping[str, str | None], answers: Sequence[str] = ()
) -> tuple[list[Ratings], list[str]]:
    """Give each question's ratings, and notes on how they were read.

    The table has a row for each answer, or a column of `answers` for each reviewer. `named` gives
    the column for any role in `SYNONYMS`; an empty name says that there is none.
    """
    columns, notes = _columns(table, named), [*table.notes]
    if not answers and "reviewer" not in columns:
        answers = [name for name in table.columns if _NUMBERED_PERSON.fullmatch(header_key(name))]
    if answers:
        table, columns = _one_row_per_answer(table, columns, answers)
    for role in ("item", "reviewer", "label"):
        if role not in columns:
            raise InputError(
                f"{table.name} has no {role} column. Name it with --{role}, or, if each reviewer "
                "has a column of their own, name each of those with --answers."
            )
    label, truth = _labels(table, columns, notes)
    if not (given := label.codes >= 0).all():
        table, label, truth = table.take(given), label[given], truth[given]
    if not len(table):
        raise InputError(f"{table.name} has no answers.")
    item, reviewer = _items(table, columns["item"]), table.coded(columns["reviewer"])
    table.refuse(reviewer.codes < 0, columns["reviewer"], "every answer needs a reviewer")
    seconds = None
    if "seconds" in columns:
        seconds = table.numbers(columns["seconds"])
        table.refuse(seconds < 0, columns["seconds"], "must be 0 or more")
    whole = Ratings(
        question="", item=item, reviewer=reviewer, label=label, truth=truth, seconds=seconds
    )
    questions = _questions(table, columns.get("by"), item, stated=bool(named.get("by")))
    found = [_one_question(whole, name, rows, table, columns) for name, rows in questions]
    if repeats := len(table) - sum(len(each.item) for each in found):
        notes.append(
            "Where a reviewer answered an item again, only the first answer counts "
            f"({repeats:,} left out)."
        )
    return found, notes


def _columns(table: LoadedTable, named: Mapping[str, str | None]) -> dict[str, str]:
    columns = {role: table.require(name) for role, name in named.items() if name}
    for role, names in SYNONYMS.items():
        free = [name for name in names if not {*table.matches(name)} & {*columns.values()}]
        if named.get(role) is None and (column := table.find(*free)):
            columns[role] = column
    return columns


def _one_row_per_answer(
    table: LoadedTable, columns: dict[str, str], answers: Sequence[str]
) -> tuple[LoadedTable, dict[str, str]]:
    """Turn a column for each reviewer into a row for each answer."""
    people = list(dict.fromkeys(map(table.require, answers)))
    if len(people) < 2:
        raise InputError(f"{table.name} needs two or more columns of answers to compare.")
    roles = [role for role in ("item", "truth", "by") if columns.get(role) not in (None, *people)]
    kept = {role: table.frame[columns[role]] for role in roles}
    shared = pl.DataFrame({"item": table.rows} | kept)
    frame = pl.concat(
        shared.with_columns(reviewer=pl.lit(name.strip()), label=table.text(name))
        for name in people
    )
    longer = replace(
        table, frame=frame, columns=frame.columns, rows=np.tile(table.rows, len(people))
    )
    return longer, {role: role for role in frame.columns}


def _labels(table: LoadedTable, columns: dict[str, str], notes: list[str]) -> tuple[Coded, Ints]:
    """Code answers and known answers alike, with TRUE as Yes."""
    found = [table.coded(columns[role]) for role in ("label", "truth") if role in columns]
    places, labels = merge_spellings([name for each in found for name in each.names])
    given = len(found[0].names)
    if blanks := [name for name, at in zip(found[0].names, places, strict=False) if at < 0]:
        notes.append(f"Answers such as {blanks[0]!r} were read as missing.")
    label = np.append(places[:given], -1)[found[0].codes]
    truth = places[given:][found[1].codes] if len(found) > 1 else np.full(len(label), -1)
    return Coded(label, labels), truth


def _items(table: LoadedTable, column: str) -> Ints:
    """Number the items. There may be millions, so their names are never made Python strings."""
    ids = table.frame[column]
    if ids.dtype.is_integer():
        table.refuse(ids.is_null().to_numpy(), column, "every answer needs an item")
        return ids.rank("dense").to_numpy().astype(np.intp) - 1
    codes, names = cells.distinct(ids)
    table.refuse(names.is_null().to_numpy()[codes], column, "every answer needs an item")
    # Identifiers keep their case, since many are case-sensitive; spaces around them are dropped.
    if names.drop_nulls().hash().n_unique() < names.count():
        return cells.distinct(names)[0][codes].astype(np.intp)
    return codes.astype(np.intp)


def _questions(
    table: LoadedTable, column: str | None, item: Ints, *, stated: bool
) -> list[tuple[str, Ints]]:
    """Split the rows by question, since mixing questions inflates agreement beyond chance."""
    coded = table.coded(column) if column else None
    if coded is None or (not stated and _is_item_text(coded, item)):
        return [("", np.arange(len(table)))]
    if len(coded.names) > MOST_QUESTIONS:
        raise LimitError(
            f"{table.name} has {len(coded.names):,} values of {column!r}, and at most "
            f"{MOST_QUESTIONS:,} are reported. Filter with --where, or pass --by '' to mix them."
        )
    codes = (coded.codes + 1).astype(np.int16)
    parts = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return [
        (name, rows) for name, rows in zip(["", *coded.names], parts, strict=False) if len(rows)
    ]


def _is_item_text(column: Coded, item: Ints) -> bool:
    """A column with one value for each item, and mostly a new one, holds the items' wording."""
    values = np.zeros(item.max() + 1, column.codes.dtype)
    values[item] = column.codes
    return len(column.names) > len(values) / 2 and bool((values[item] == column.codes).all())


def _one_question(
    whole: Ratings, name: str, rows: Ints, table: LoadedTable, columns: dict[str, str]
) -> Ratings:
    item, truth = whole.item, whole.truth
    if len(rows) < len(item):
        item, truth = np.unique(item[rows], return_inverse=True)[1], truth[rows]
    known = np.full(item.max() + 1, -1)
    known[item[truth >= 0]] = truth[truth >= 0]
    if len(clashes := rows[(truth >= 0) & (truth != known[item])]):
        table.fail(clashes[0], columns["truth"], "another row gives that item another known answer")
    pairs = item * len(whole.reviewer.names) + whole.reviewer.codes[rows]
    if (np.diff(np.sort(pairs)) == 0).any():
        first = np.sort(np.unique(pairs, return_index=True)[1])
        item, rows = item[first], rows[first]
    return Ratings(
        question=name,
        item=item,
        reviewer=whole.reviewer[rows],
        label=whole.label[rows],
        truth=known[item],
        seconds=None if whole.seconds is None else whole.seconds[rows],
    )
