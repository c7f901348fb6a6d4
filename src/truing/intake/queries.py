"""What intake asks of the database."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from truing.store.audit_state import RESOLVED, AuditState, sql_list
from truing.store.origins import ImportRow, read_imports
from truing.store.rows import DecisionRef, ItemFacts, StoredRoute
from truing.store.sql import columns, unindexed_number
from truing.store.transaction import Transaction
from truing.store.truths import DECLARED, Declaration

_LOOK_UP = """SELECT generation, (SELECT max(id) FROM decisions),
    EXISTS (SELECT 1 FROM decisions WHERE item {}) FROM ledger"""
_LOOK_UP_ONE, _LOOK_UP_MANY = map(_LOOK_UP.format, ("= ?", "IN [?]"))
UNNAMED = "import-"
"""How the ids begin that are made up for a labelled file that has none."""


def look_up(
    tx: Transaction, items: Collection[str]
) -> tuple[int, int, dict[tuple[str, str], ItemFacts]]:
    """Return the settings' generation, the next id, and what is stored by item and question.

    If all the items are new, this takes one query.
    """
    if len(items) == 1:
        found = tx.execute(_LOOK_UP_ONE, tuple(items))
    else:
        found = tx.execute(_LOOK_UP_MANY, (tx.list(items),))
    ((generation, last_id, any_known),) = found.fetchall()
    known = {}
    if any_known:
        query = f"SELECT question, {columns(ItemFacts)} FROM decisions WHERE item IN [?]"
        for question, item, *facts in tx.execute(query, (tx.list(items),)).fetchall():
            known[item, question] = ItemFacts(item, *facts)
    return generation, (last_id or 0) + 1, known


class StoredResult(NamedTuple):
    """What a table is told of a stored decision, and what its row must not contradict."""

    item: str
    cohorts: str | None
    amount: float | None
    cluster: int | None
    route: StoredRoute
    answer: str | None
    calibrated: float | None
    policy_version: int | None
    audited: bool
    ranker_score: float | None


def stored_results(tx: Transaction, question: str, items: Sequence[str]) -> dict[str, StoredResult]:
    """Return the results of those items that have a decision, by item."""
    query = f"""SELECT {columns(StoredResult)} FROM decisions d
        LEFT JOIN signals s ON s.decision_id = d.id AND s.forecaster_id = d.forecaster_id
        WHERE item IN [?] AND question = ?"""
    return {row.item: row for row in tx.select(StoredResult, query, (tx.list(items), question))}


def decisions_to_label(
    tx: Transaction, question: str, items: Sequence[str]
) -> dict[str, DecisionRef | None]:
    """Return the items' decisions, by item, with None for one whose values have been erased."""
    query = f"""SELECT {columns(DecisionRef)}, digest IS NOT NULL AND salt IS NULL
        FROM decisions WHERE item IN [?] AND question = ?"""
    found: dict[str, DecisionRef | None] = {}
    for *row, erased in tx.execute(query, (tx.list(items), question)).fetchall():
        decision = DecisionRef._make(row)
        found[decision.item] = None if erased else decision
    return found


class LastLabel(NamedTuple):
    """The latest label that a source gave a decision."""

    decision_id: int
    value: str | None
    random: bool


def last_labels(tx: Transaction, decision_ids: Sequence[int], source: str) -> dict[int, LastLabel]:
    """Return the latest label from a source for each decision that has one, by decision."""
    rows = tx.select(
        LastLabel,
        f"SELECT {columns(LastLabel)} FROM labels WHERE decision_id IN [?] AND source = ? "
        f"ORDER BY {unindexed_number('id')}",
        (tx.list(decision_ids), source),
    )
    return {row.decision_id: row for row in rows}


def unscored(
    tx: Transaction, question: str, items: Sequence[str], forecaster_id: int
) -> dict[str, int]:
    """Return the decisions' ids, by item, that a forecaster has neither made nor scored.

    An erased value is a placeholder, against which no score could be judged, so it is left out.
    """
    found = tx.execute(
        """SELECT d.item, d.id FROM decisions d
        WHERE d.item IN [:items] AND d.question = :question AND d.forecaster_id <> :forecaster
            AND (d.digest IS NULL OR d.salt IS NOT NULL)
            AND NOT EXISTS (
                SELECT 1 FROM scores s WHERE s.decision_id = d.id AND s.forecaster_id = :forecaster
            )""",
        {"items": tx.list(items), "question": question, "forecaster": forecaster_id},
    )
    return dict(found.fetchall())


class UnnamedRow(NamedTuple):
    """An imported row whose id was made up, with its latest label and its import's dates."""

    item: str
    score: float | None
    predicted: str | None
    truth: str | None
    cohorts: str | None
    audited: bool
    erased: bool
    first_time: int | None
    last_time: int | None


def unnamed_rows(tx: Transaction, question: str, forecaster_id: int) -> list[UnnamedRow]:
    """Return the rows that were imported for a forecaster without ids, oldest first."""
    return tx.select(
        UnnamedRow,
        f"""SELECT d.item, d.score, d.predicted,
            (SELECT value FROM labels WHERE id = (SELECT max({unindexed_number("id")}) FROM labels
                WHERE decision_id = d.id AND source = 'import')),
            d.cohorts, d.audited, d.digest IS NOT NULL AND d.salt IS NULL, i.first_time, i.last_time
        FROM decisions d LEFT JOIN imports i ON i.id = d.import_id
        WHERE d.item > '{UNNAMED}' AND d.item < '{UNNAMED}g' AND d.item LIKE '{UNNAMED}{"_" * 10}-%'
            AND d.question = ? AND d.forecaster_id = ? AND d.route = 'imported'
        ORDER BY {unindexed_number("d.id")}""",
        (question, forecaster_id),
    )


def imported_as_chosen(tx: Transaction, question: str, items: Sequence[str]) -> list[str]:
    """Return those of some items that joined the ledger by an import not both random and blind."""
    return tx.column(
        """SELECT d.item FROM decisions d LEFT JOIN imports i ON i.id = d.import_id
        WHERE d.item IN [?] AND d.question = ? AND d.route = 'imported'
            AND NOT coalesce(i.random AND i.blind, d.audited)""",
        (tx.list(items), question),
    )


def last_labelled_before(tx: Transaction, question: str, forecaster_id: int | None) -> int | None:
    """Return when the latest traffic occurred that had a label before a forecaster was met."""
    found: int | None = tx.value(
        """SELECT max(d.time) FROM labels l JOIN decisions d ON d.id = l.decision_id
        WHERE d.question = :question AND d.route <> 'imported' AND d.forecaster_id <> :forecaster
            AND l.time
                <= coalesce((SELECT time FROM forecasters WHERE id = :forecaster), l.time)""",
        {"question": question, "forecaster": forecaster_id or 0},
    )
    return found


class Marks(NamedTuple):
    """How far the ledger had come, in all that bears on what a label changes."""

    generation: int
    decisions: int
    labels: int
    resolutions: int
    erasures: int


def marks(tx: Transaction) -> Marks:
    """Return how far the ledger has come."""
    last_ids = (f"(SELECT coalesce(max(id), 0) FROM {table})" for table in Marks._fields[1:])
    return tx.select(Marks, f"SELECT generation, {', '.join(last_ids)} FROM ledger")[0]


def items_touched(tx: Transaction, since: Marks) -> list[str]:
    """Return the items that have been decided, labelled, answered or erased since some marks."""
    item = "(SELECT item FROM decisions WHERE decisions.id = decision_id)"
    return tx.column(
        f"""SELECT item FROM decisions WHERE id > ?
        UNION ALL SELECT {item} FROM labels WHERE id > ?
        UNION ALL SELECT {item} FROM resolutions WHERE id > ?
        UNION ALL SELECT item FROM erasures WHERE id > ?""",
        since[1:],
    )


# Tables of outcomes


def cohort_names(tx: Transaction) -> list[str]:
    """Name the cohorts that the ledger's items have."""
    return tx.column("SELECT name FROM cohort_names")


def last_import_of_outcomes(tx: Transaction, question: str) -> int:
    """Return when a table of a question's outcomes was last recorded, or 0."""
    statement = "SELECT max(time) FROM imports WHERE question = ? AND source = 'outcome'"
    return int(tx.value(statement, (question,)) or 0)


def items_between(tx: Transaction, question: str, first: int, end: int) -> list[str]:
    """Name the items of a question's decisions from the id `first` to before `end`."""
    statement = "SELECT item FROM decisions WHERE id >= ? AND id < ? AND question = ?"
    return tx.column(statement, (first, end, question))


class Answered(NamedTuple):
    """What an outcome is compared with."""

    item: str
    id: int
    time: int
    route: str
    answer: str | None
    amount: float | None


def answers_given(tx: Transaction, question: str, items: Sequence[str]) -> list[Answered]:
    """Give some items' decisions, apart from those whose values have been erased."""
    statement = f"""SELECT {columns(Answered)} FROM decisions
        WHERE item IN [?] AND question = ? AND (digest IS NULL OR salt IS NOT NULL) ORDER BY id"""
    return tx.select(Answered, statement, (tx.list(items), question))


# The items decided by a time that got an answer, and when they got it, as `Case.of` has it.
_GIVEN = f"""SELECT id, time FROM decisions
    WHERE question = :question AND time <= :until AND route = 'automate' AND answer = :answer
    UNION ALL SELECT d.id, r.time FROM decisions d JOIN resolutions r
        ON r.id = (SELECT min({unindexed_number("id")}) FROM resolutions WHERE decision_id = d.id)
    WHERE d.question = :question AND d.time <= :until AND d.route NOT IN ('automate', 'imported')
        AND r.answer = :answer AND r.source <> 'outcome'"""


def was_given(tx: Transaction, question: str, answer: str, until: int) -> bool:
    """Say whether any item had been given an answer by a time."""
    statement = f"SELECT 1 FROM ({_GIVEN}) g WHERE time <= :until LIMIT 1"
    return bool(tx.value(statement, {"question": question, "answer": answer, "until": until}))


class Given(NamedTuple):
    """Some of the items that were given one answer."""

    items: int = 0
    wrong: int = 0
    """Those whose latest outcome is against it."""
    last_time: int = 0
    """When the last of them got it."""


def count_given(
    tx: Transaction,
    question: str,
    declared: Declaration,
    earlier: Declaration | None,
    against: Sequence[str],
) -> tuple[Given, Given, Given]:
    """Count the items of a declaration's answer that were decided by its date.

    They are those that `earlier` had reached, those that it adds, and those answered too late.
    """
    rows = tx.execute(
        f"""SELECT CASE WHEN g.time > :until THEN 2
                WHEN g.time <= :earlier AND g.id <= :earlier_id THEN 0 ELSE 1 END,
            count(*),
            count(CASE WHEN (SELECT value FROM labels WHERE decision_id = g.id
                AND source = 'outcome' ORDER BY {unindexed_number("labels.id")} DESC LIMIT 1)
                IN [:against] THEN 1 END),
            max(g.time)
        FROM ({_GIVEN}) g WHERE {unindexed_number("g.id")} <= :last_id GROUP BY 1""",
        {
            "question": question,
            "answer": declared.covers,
            "until": declared.last_time,
            "last_id": declared.last_decision,
            "earlier": earlier.last_time if earlier else 0,
            "earlier_id": earlier.last_decision if earlier else 0,
            "against": tx.list(against),
        },
    )
    found = {part: Given(*counts) for part, *counts in rows.fetchall()}
    return found.get(0, Given()), found.get(1, Given()), found.get(2, Given())


def is_repeat(tx: Transaction, import_id: int, row: ImportRow) -> bool:
    """Say whether a declaration would say no more than an earlier one did."""
    earlier = read_imports(tx, [import_id])[import_id]
    if earlier._replace(time=row.time, last_decision=row.last_decision) != row:
        return False
    statement = "SELECT 1 FROM decisions WHERE id > ? AND time <= ? AND question = ? LIMIT 1"
    return not tx.value(statement, (earlier.last_decision, row.last_time, row.question))


def audits_to_mature(tx: Transaction, question: str, until: int) -> list[int]:
    """List the audits up to a time that lack a label, or whose last outcome says otherwise."""
    return tx.column(
        f"""SELECT decision_id FROM audits a WHERE question = ? AND time <= ?
            AND (state NOT IN {sql_list(RESOLVED)} OR (
                SELECT NOT random AND value <> a.label FROM labels
                WHERE decision_id = a.decision_id AND source = 'outcome'
                ORDER BY {unindexed_number("id")} DESC LIMIT 1))
        ORDER BY decision_id""",
        (question, until),
    )


def audits_with_ids(tx: Transaction, ids: Sequence[int]) -> list[tuple[DecisionRef, int]]:
    """Return those of some decisions that are traffic, each with its time."""
    statement = f"""SELECT {columns(DecisionRef)}, time FROM decisions
        WHERE id IN [?] AND route <> 'imported' ORDER BY id"""
    found = tx.execute(statement, (tx.list(ids),)).fetchall()
    return [(DecisionRef._make(row), time) for *row, time in found]


def reopen_audits(tx: Transaction, question: str, answer: str, after: int) -> None:
    """Take back the results that silence alone gave to audits drawn after a time."""
    tx.execute(
        f"""UPDATE audits SET state = '{AuditState.UNOPENED}', label_id = NULL, label = NULL,
            correct = NULL, wrong = NULL, settled_time = NULL, stale = TRUE
        WHERE question = ? AND time > ? AND label = ? AND NOT EXISTS (SELECT 1 FROM labels
            WHERE decision_id = audits.decision_id AND random
                AND coalesce(import_id, 0) NOT IN ({DECLARED}))""",
        (question, after, answer),
    )
