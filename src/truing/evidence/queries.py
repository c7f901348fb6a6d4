"""The SQL behind the exports, and behind verifying a ledger."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from truing.store import erasure
from truing.store.audit_state import RESOLVED, label_state_sql, sql_list
from truing.store.controls.cohort_names import MAX_COHORT_NAMES
from truing.store.origins import OCCURRED
from truing.store.rows import DecisionRow
from truing.store.sql import LATEST_RESOLUTION, columns
from truing.store.transaction import Transaction
from truing.store.truths import DECLARED

_CONTENT_PAGE_SIZES = {"contents": 500, "attachments": 8}
"""The tables of item content have large rows, so few are read at a time."""
_PAGE_SIZE = 20_000


class Column(NamedTuple):
    """A column of a file that is written: the SQL that selects it, and the type of its values."""

    sql: str
    type: type


class Page(NamedTuple):
    """Some rows of a file that is written, and each column's name and type."""

    types: Mapping[str, type]
    rows: Sequence[Sequence[object]]


def zero_or_one(condition: str) -> Column:
    """Select a condition as 1 or 0, or as null where it is unknown."""
    return Column(f"CASE WHEN {condition} THEN 1 WHEN NOT {condition} THEN 0 END", int)


def _if_still_automated(then: str, otherwise: str) -> Column:
    """Select `then` for an automated decision that no resolution has replaced."""
    return Column(
        f"CASE WHEN r.id IS NULL AND d.route = 'automate' THEN {then} ELSE {otherwise} END", str
    )


LABEL_ORIGIN = {
    "label_source": Column("l.source", str),
    "label_blind": zero_or_one("l.blind"),
    "label_time": Column("l.time", int),
    "import_id": Column("l.import_id", int),
}
# The first names are those of a labelled file, so that `truing report` reads the result.
# `frames.decision_frame` turns the score that is selected as `confidence` into the confidence.
_CASES = {
    "decision_id": Column("d.id", int),
    "id": Column("d.item", str),
    "question": Column("d.question", str),
    "model": Column("f.model", str),
    "time": Column("d.time", int),
    "expected": Column("a.label", str),
    "predicted": Column("d.predicted", str),
    "confidence": Column("d.score", float),
    "sampled": Column("d.audited", bool),
    "label_state": Column(label_state_sql("a.state"), str),
    "inclusion_probability": Column("d.inclusion", float),
    "amount": Column("d.amount", float),
    "raw_score": Column("d.score", float),
    "calibrated": Column("d.calibrated", float),
    "route": Column("d.route", str),
    "diverted": Column("d.diverted IS NOT NULL", bool),
    "answer": Column("d.answer", str),
    "final": _if_still_automated("d.answer", "r.answer"),
    "final_source": _if_still_automated("'automate'", "r.source"),
    "policy_version": Column("d.policy_version", int),
    "threshold": Column("d.threshold", float),
    "certified": Column("d.certified", bool),
    "forecaster_id": Column("d.forecaster_id", int),
    "cluster_hash": Column("d.cluster", int),
    "occurred_time": Column(OCCURRED, int),
    **LABEL_ORIGIN,
    "cohorts": Column("d.cohorts", str),
}
_AUDITED_DECISIONS = """decisions d LEFT JOIN forecasters f ON f.id = d.forecaster_id
    LEFT JOIN audits a ON a.decision_id = d.id LEFT JOIN labels l ON l.id = a.label_id"""


def select_clause(selected: Mapping[str, Column]) -> tuple[str, dict[str, type]]:
    """Return the SELECT clause for some columns, and their types by name."""
    clause = "SELECT " + ", ".join(column.sql for column in selected.values())
    return clause, {name: column.type for name, column in selected.items()}


def _pages(
    tx: Transaction, selected: Mapping[str, Column], source: str, *parameters: object, size: int
) -> Iterator[Page]:
    """Read as `Transaction.pages` does. With no rows, one empty page still names the columns."""
    select, types = select_clause(selected)
    pages = (Page(types, rows) for _, rows in tx.pages(f"{select} {source}", parameters, size=size))
    yield next(pages, Page(types, []))
    yield from pages


def case_pages(
    tx: Transaction, questions: Collection[str], *, content: bool, sums: bool
) -> Iterator[Page]:
    """Read some questions' decisions, each with its audit's label and the answer that stands.

    With `sums`, the column ``summed_within`` is 1 where a decision has each label's probability.
    """
    selected = (_CASES | {"content": Column("c.body", str)}) if content else _CASES
    if sums:
        selected = selected | {"summed_within": zero_or_one("d.probabilities IS NOT NULL")}
    signals = ""
    if tx.last_id("signals"):
        selected = selected | {
            "ranker_score": Column("s.ranker_score", float),
            "signals": Column("s.body", str),
        }
        signals = (
            "LEFT JOIN signals s ON s.decision_id = d.id AND s.forecaster_id = d.forecaster_id"
        )
    source = f"""FROM {_AUDITED_DECISIONS} {signals}
        LEFT JOIN resolutions r ON r.id = {LATEST_RESOLUTION}
        {"LEFT JOIN contents c ON c.item = d.item" if content else ""}
        WHERE d.id > ? AND d.question IN [?] ORDER BY d.id"""
    return _pages(tx, selected, source, tx.list(questions), size=2000 if content else 50_000)


def table_pages(tx: Transaction, table: str, key: str, types: Mapping[str, type]) -> Iterator[Page]:
    """Read some columns of a whole table, in the order of its first column, `key`."""
    selected = {name: Column(name, kind) for name, kind in types.items()}
    source = f"FROM {table} WHERE {key} > ? ORDER BY {key}"
    return _pages(tx, selected, source, size=_CONTENT_PAGE_SIZES.get(table, _PAGE_SIZE))


def cohort_names(tx: Transaction, questions: Collection[str]) -> list[str]:
    """List the cohorts that were ever recorded for any of some questions, in order of name.

    A ledger of format 1 may have more than the limit. Only those of the most items are listed.
    """
    facets: list[str] = tx.column(
        """SELECT facet FROM daily WHERE question IN [?] AND substr(facet, 1, 6) = 'cohort'
        GROUP BY facet ORDER BY sum(decisions) DESC, facet LIMIT ?""",
        (tx.list(questions), MAX_COHORT_NAMES),
    )
    return sorted(facet.removeprefix("cohort:") for facet in facets)


def decisions_to_replay(tx: Transaction) -> Iterator[list[DecisionRow]]:
    """Read every decision in order, a page at a time."""
    for _, rows in tx.pages(
        f"SELECT {columns(DecisionRow)} FROM decisions WHERE id > ? ORDER BY id"
    ):
        yield [*map(DecisionRow._make, rows)]


class AuditCounts(NamedTuple):
    """The decisions marked as drawn, those of them that have their audit, and all audits."""

    drawn: int
    matched: int
    audits: int


def count_audits(tx: Transaction) -> AuditCounts:
    """Count the audits in three ways, which agree in a sound ledger."""
    [counts] = tx.select(
        AuditCounts,
        """SELECT count(*), count(a.decision_id), (SELECT count(*) FROM audits) FROM decisions d
        LEFT JOIN audits a ON a.decision_id = d.id AND a.time = d.time AND a.question = d.question
        WHERE d.audited""",
    )
    return counts


class LabelledAudit(NamedTuple):
    """An audit's stored result, beside the decision and the label from which it follows."""

    decision_id: int
    question: str
    item: str
    predicted: str | None
    answer: str | None
    state: str
    label: str | None
    correct: bool | None
    wrong: bool | None
    label_id: int | None
    label_value: str | None


def labelled_audits(tx: Transaction) -> Iterator[LabelledAudit]:
    """Read the audits that are resolved, or that have a label which should have resolved them."""
    for _, rows in tx.pages(
        f"""SELECT a.decision_id, a.question, d.item, d.predicted, d.answer, a.state, a.label,
            a.correct, a.wrong, l.id, l.value
        FROM audits a JOIN decisions d ON d.id = a.decision_id
        LEFT JOIN labels l ON l.decision_id = a.decision_id AND l.id = a.label_id
        WHERE a.decision_id > ? AND (a.state IN {sql_list(RESOLVED)} OR EXISTS (
            SELECT 1 FROM labels e WHERE e.decision_id = a.decision_id AND e.random AND e.blind
                AND coalesce(e.import_id, 0) NOT IN ({DECLARED})))
        ORDER BY a.decision_id"""
    ):
        yield from map(LabelledAudit._make, rows)


class SummarisedCounts(NamedTuple):
    """The decisions that the daily summaries count, and those that they should count."""

    in_summaries: int
    in_records: int


def count_summarised(tx: Transaction) -> SummarisedCounts:
    """Count the summarised decisions in two ways, which agree in a sound ledger."""
    [counts] = tx.select(
        SummarisedCounts,
        """SELECT (SELECT coalesce(sum(decisions), 0) FROM daily WHERE facet = 'all'), count(*)
        FROM decisions WHERE id <= (SELECT summarised FROM ledger) AND route <> 'imported'""",
    )
    return counts


def applied_settings_ids(tx: Transaction, question: str) -> list[int]:
    """List the versions of a question's settings, except those held back for an owner."""
    return tx.column("SELECT id FROM settings WHERE question = ? AND loosens IS NULL", (question,))


class HashedRow(NamedTuple):
    """A row's erasable values with their salted hash. Erasure removes the salt."""

    id: int
    item: str
    salt: bytes | None
    digest: bytes
    values: Sequence[str | bytes | None]


class HashedPage(NamedTuple):
    """Some rows of a table that holds erasable values."""

    table: str
    holds_answers: bool
    rows: list[HashedRow]


def hashed_wordings(tx: Transaction) -> Iterator[tuple[int, str, bytes | None, bytes]]:
    """Read the id, wording, salt and digest of each forecaster whose wording can be erased."""
    statement = """SELECT id, wording, salt, digest FROM forecasters
        WHERE id > ? AND digest IS NOT NULL ORDER BY id"""
    for _, rows in tx.pages(statement, size=1000):
        yield from rows


def hashed_pages(tx: Transaction) -> Iterator[HashedPage]:
    """Read every erasable value: item content, attachments, notes, fields' answers and signals."""
    statements = {
        table: f"SELECT id, item, salt, digest, {column} FROM {table} WHERE id > ? ORDER BY id"
        for table, column in erasure.CONTENT.items()
    }
    answer_tables = erasure.sealed_answers() | {"signals": ["body"]}
    for table, names in answer_tables.items():
        values = ", ".join(f"t.{name}" for name in names)
        statements[table] = f"""SELECT t.id, d.item, t.salt, t.digest, {values}
            FROM {table} t JOIN decisions d ON d.id = t.{erasure.decision_column(table)}
            WHERE t.id > ? AND t.digest IS NOT NULL ORDER BY t.id"""
    for table, statement in statements.items():
        for _, rows in tx.pages(statement, size=_CONTENT_PAGE_SIZES.get(table, _PAGE_SIZE)):
            hashed = [HashedRow(row[0], row[1], row[2], row[3], row[4:]) for row in rows]
            yield HashedPage(table, table in answer_tables, hashed)
