"""The review's tables in and out: known answers, the evaluation set and the reviews."""

from collections.abc import Iterator
from typing import Any

import msgspec
import polars as pl

from truing.errors import InputError, LimitError
from truing.inputs.options import Source
from truing.inputs.table import LoadedTable, read_table
from truing.intake.table_columns import ID_NAMES, Names, read_bodies, read_ids
from truing.policy.question import Question
from truing.review.records import reviews_after
from truing.review.seeding import add_known_answers
from truing.store import contents
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.erasure import items_with_erasure
from truing.store.events import add_event
from truing.store.transaction import Transaction

MAX_KNOWN_ANSWERS = 100_000
_STEP = 1000

_TRUTH_COLUMNS = ("expected", "label", "answer", "truth")
_PAGE_SIZE = 5_000
_REVIEW_COLUMNS: dict[str, Any] = {
    "item": pl.String,
    "question": pl.String,
    "time": pl.Datetime("us", "UTC"),
    "purpose": pl.String,
    "reviewer": pl.String,
    "team": pl.String,
    "blind": pl.Boolean,
    "proposed": pl.String,
    "score": pl.Float64,
    "answer": pl.String,
    "changed": pl.Boolean,
    "error_class": pl.String,
    "seconds": pl.Float64,
    "model": pl.String,
    "threshold": pl.Float64,
    "policy_version": pl.Int64,
    "note": pl.String,
    "via": pl.String,
    "sent_by": pl.String,
    "ranker_score": pl.Float64,
}


def import_known_answers(
    database: Database, name: str, source: Source, content: Names | None, time: int, by: str | None
) -> int:
    """Check a whole table of known answers and then store it in steps."""
    with database.read() as tx:
        question = active_config(tx).question(tx, name).question
    table = read_table(source, expect=(*ID_NAMES, *_TRUTH_COLUMNS))
    if len(table) > MAX_KNOWN_ANSWERS:
        raise LimitError(
            f"{table.name} has {len(table):,} rows, and the limit is {MAX_KNOWN_ANSWERS:,} known "
            "answers at a time. A few hundred last a team for years."
        )
    id_column, truth_column = table.require(*ID_NAMES), table.require(*_TRUTH_COLUMNS)
    items = read_ids(table, id_column).tolist()
    repeated = ~table.text(id_column).is_first_distinct().to_numpy()
    table.refuse(repeated, id_column, "an earlier row has that id")
    truths = _parse_answers(table, truth_column, question)
    if None in truths:
        table.fail(truths.index(None), truth_column, "a known answer cannot be empty")
    wrong_column = table.find("predicted", "wrong")
    wrong_answers = (
        _parse_answers(table, wrong_column, question) if wrong_column else [None] * len(table)
    )
    bodies = read_bodies(table, content, {id_column, truth_column})
    steps = [range(at, min(at + _STEP, len(items))) for at in range(0, len(items), _STEP)]

    def content_of(rows: range) -> list[tuple[str, str]]:
        return [(items[row], bodies[row]) for row in rows if bodies is not None and bodies[row]]

    def store(tx: Transaction, rows: range) -> int:
        contents.store_bodies(tx, content_of(rows), time)
        erased = items_with_erasure(tx, [items[row] for row in rows])
        given = [
            (items[row], truth, wrong_answers[row])
            for row in rows
            if (truth := truths[row]) is not None and items[row] not in erased
        ]
        add_known_answers(tx, question, given, time, source="import")
        add_event(tx, "known_answers", time, question=name, by=by, items=len(given))
        return len(given)

    with database.read() as tx:
        for rows in steps[1:]:  # a conflict must be raised before anything is stored
            contents.new_bodies(tx, content_of(rows))
    return sum(database.write(store, rows) for rows in steps)


def _parse_answers(table: LoadedTable, column: str, question: Question) -> list[str | None]:
    answers: list[str | None] = []
    for at, cell in enumerate(table.text(column)):
        try:
            answers.append(cell and question.parse_answer(cell))
        except InputError as error:
            table.fail(at, column, str(error).rstrip("."))
    return answers


def review_frames(
    database: Database, question: str | None, *, rulings: bool = False
) -> Iterator[pl.DataFrame]:
    """Give every review, or only the rulings, a page at a time."""
    after: int | None = 0
    while after is not None:
        with database.read() as tx:
            if question is not None:
                active_config(tx).question(tx, question)
            page = reviews_after(tx, after, _PAGE_SIZE, rulings=rulings)
        after = page[-1].id if len(page) == _PAGE_SIZE else None
        kept = [each for each in page if question in (None, each.question)]
        columns = {name: [getattr(each, name) for each in kept] for name in _REVIEW_COLUMNS}
        yield pl.DataFrame(columns, _REVIEW_COLUMNS)


def evaluation_frames(database: Database, question: str | None) -> Iterator[pl.DataFrame]:
    """Give the items that adjudicators settled, but not those ruled ambiguous or erased."""
    for rulings in review_frames(database, question, rulings=True):
        with database.read() as tx:
            erased = items_with_erasure(tx, rulings["item"].to_list())
            kept = rulings.drop_nulls("answer").filter(~pl.col("item").is_in(erased))
            texts = [_content_text(contents.read_content(tx, item)) for item in kept["item"]]
        yield kept.select(
            id="item",
            question="question",
            expected="answer",
            content=pl.Series(texts, dtype=pl.String),
            proposed="proposed",
            model="model",
            error_class="error_class",
            time="time",
        )


def _content_text(content: Any) -> str | None:
    plain = content is None or isinstance(content, str)
    return content if plain else msgspec.json.encode(content).decode()
