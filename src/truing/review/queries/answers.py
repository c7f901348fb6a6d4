"""Queries on what people answered, to real tasks and to seeded ones."""

from collections.abc import Sequence
from typing import NamedTuple

from truing.review.queries.claims import ClaimRow, Shown
from truing.store.audit_state import AuditState
from truing.store.rows import StoredRoute
from truing.store.salted_hashes import seal
from truing.store.sql import columns
from truing.store.tasks import Purpose
from truing.store.transaction import Transaction


class AnswerRow(NamedTuple):
    """A person's answer to a real task. A `value` of None is "unsure" or "ambiguous"."""

    question: str
    reviewer: str
    team: str
    time: int
    decision_id: int
    purpose: Purpose
    blind: bool
    value: str | None
    changed: bool | None
    error_class: str | None
    seconds: float | None
    via: str | None
    sent_by: str | None


class SeededAnswerRow(NamedTuple):
    """A person's answer to a seeded task."""

    question: str
    reviewer: str
    team: str
    time: int
    known_id: int
    shown: Shown
    value: str | None
    passed: bool
    seconds: float | None


class ReviewRow(NamedTuple):
    """An answer beside its decision. `value` is the person's answer, and `answer` the model's."""

    id: int
    time: int
    question: str
    purpose: Purpose
    reviewer: str
    team: str
    blind: bool
    value: str | None
    changed: bool | None
    error_class: str | None
    seconds: float | None
    item: str
    route: StoredRoute
    answer: str | None
    score: float | None
    threshold: float | None
    policy_version: int | None
    model: str
    note: str | None
    via: str | None
    sent_by: str | None
    ranker_score: float | None


_FOR_DECISION = f"SELECT {columns(AnswerRow)} FROM answers WHERE decision_id = ? ORDER BY id"
_NOTE = "(SELECT n.text FROM notes n WHERE n.answer_id = a.id)"
_REVIEWS = f"""SELECT a.id, a.time, a.question, a.purpose, a.reviewer, a.team, a.blind, a.value,
        a.changed, a.error_class, a.seconds,
        d.item, d.route, d.answer, d.score, d.threshold, d.policy_version, f.model, {_NOTE},
        a.via, a.sent_by, (SELECT s.ranker_score FROM signals s
            WHERE s.decision_id = d.id AND s.forecaster_id = d.forecaster_id)
    FROM answers a JOIN decisions d ON d.id = a.decision_id
    JOIN forecasters f ON f.id = d.forecaster_id"""
# CROSS JOIN makes SQLite start from the open tasks, which are few, and not from the decisions.
DISPUTED_AUDITS = f"""FROM (
        SELECT decision_id FROM tasks WHERE state = 'open' AND question = :question
            AND purpose = 'adjudication'
        UNION SELECT decision_id FROM tasks WHERE question = :question AND state = 'open'
            AND due IS NOT NULL) t
    CROSS JOIN audits a CROSS JOIN decisions d
    WHERE a.decision_id = t.decision_id AND d.id = t.decision_id
        AND a.state = '{AuditState.DISPUTED}' AND d.time >= :start AND d.time < :end"""
"""The decisions ``d`` of a question and a span of time whose audits are disputed."""


def add(tx: Transaction, answer: AnswerRow, salt: bytes | None, digest: bytes | None) -> int:
    """Store an answer with its salted hash, and return its id."""
    return tx.add("answers", **answer._asdict(), salt=salt, digest=digest)


def add_note(tx: Transaction, claim: ClaimRow, answer_id: int, text: str) -> None:
    """Store what a person wrote beside the answer to a real or seeded task, with a salted hash."""
    beside = {"seeded_answer_id" if claim.known_id else "answer_id": answer_id}
    salt, digest = seal(text)
    tx.add("notes", **beside, item=claim.item, text=text, salt=salt, digest=digest)


def add_seeded(tx: Transaction, answer: SeededAnswerRow) -> int:
    """Store an answer to a seeded task, and return its id."""
    return tx.add("seeded_answers", **answer._asdict())


def for_decision(tx: Transaction, decision_id: int) -> list[AnswerRow]:
    """List a decision's answers in the order given."""
    return tx.select(AnswerRow, _FOR_DECISION, (decision_id,))


def notes_on(tx: Transaction, decision_id: int) -> list[str]:
    """List the notes beside a decision's answers, in the order given."""
    found = tx.column(
        f"SELECT {_NOTE} FROM answers a WHERE decision_id = ? ORDER BY id", (decision_id,)
    )
    return [text for text in found if text]


class SeededNote(NamedTuple):
    """What someone wrote beside their answer to a seeded task."""

    time: int
    reviewer: str
    text: str


def seeded_notes(tx: Transaction, item: str, question: str) -> list[SeededNote]:
    """List the notes that were left when an item was seeded, unless they are erased."""
    statement = """SELECT s.time, s.reviewer, n.text FROM notes n
        JOIN seeded_answers s ON s.id = n.seeded_answer_id
        WHERE n.item = ? AND s.question = ? AND n.text IS NOT NULL ORDER BY n.id"""
    return tx.select(SeededNote, statement, (item, question))


def standing(tx: Transaction, decision_id: int) -> AnswerRow | None:
    """Look up the latest answer or ruling that gave a decision a label."""
    return tx.select_one(
        AnswerRow,
        f"""SELECT {columns(AnswerRow)} FROM answers a WHERE decision_id = ?
            AND (SELECT 1 FROM labels l WHERE l.decision_id = a.decision_id AND l.time = a.time
                AND l.actor = a.reviewer AND l.source IN ('review', 'audit', 'adjudication')
                LIMIT 1) IS NOT NULL
        ORDER BY id DESC LIMIT 1""",
        (decision_id,),
    )


def lately_changed(tx: Transaction, question: str, limit: int) -> list[bool]:
    """Say of each of a question's latest blind answers whether it differed from the model's."""
    return tx.column(
        """SELECT changed FROM answers WHERE id > ? AND question = ? AND blind
            AND changed IS NOT NULL ORDER BY id DESC LIMIT ?""",
        (tx.last_id("answers") - 100 * limit, question, limit),
    )


def recorded_value(tx: Transaction, claim: ClaimRow) -> str | None:
    """Return the value with which a claim was answered."""
    table = "seeded_answers" if claim.known_id else "answers"
    value: str | None = tx.value(f"SELECT value FROM {table} WHERE id = ?", (claim.answer_id,))
    return value


def reviews_of_item(tx: Transaction, item: str) -> list[ReviewRow]:
    """List the answers to all of an item's questions, in order."""
    return tx.select(ReviewRow, f"{_REVIEWS} WHERE d.item = ? ORDER BY a.id", (item,))


def reviews_after(tx: Transaction, after: int, limit: int, *, rulings: bool) -> list[ReviewRow]:
    """List the answers, or only the rulings, that follow the id `after`."""
    only = "AND a.purpose = 'adjudication'" if rulings else ""
    statement = f"{_REVIEWS} WHERE a.id > ? {only} ORDER BY a.id LIMIT ?"
    return tx.select(ReviewRow, statement, (after, limit))


def find_ruling(tx: Transaction, answer_id: int) -> ReviewRow | None:
    """Look up an answer that is a ruling."""
    statement = f"{_REVIEWS} WHERE a.id = ? AND a.purpose = 'adjudication'"
    return tx.select_one(ReviewRow, statement, (answer_id,))


def latest_rulings(tx: Transaction, adjudicator: str, limit: int) -> list[ReviewRow]:
    """List an adjudicator's own part of the last thousand rulings, newest first."""
    statement = f"""{_REVIEWS} WHERE a.reviewer = ? AND a.id IN
        (SELECT id FROM answers WHERE purpose = 'adjudication' ORDER BY id DESC LIMIT 1000)
        ORDER BY a.id DESC LIMIT ?"""
    return tx.select(ReviewRow, statement, (adjudicator, limit))


def count_disputed(tx: Transaction, question: str, start: int, end: int) -> int:
    """Count the disputed audits of some days' decisions, whatever their route."""
    parameters = {"question": question, "start": start, "end": end}
    return int(tx.value(f"SELECT count(*) {DISPUTED_AUDITS}", parameters))


def latest_items_in_class(
    tx: Transaction, question: str, error_class: str, start: int, end: int, limit: int
) -> list[str]:
    """List the latest items given an error class, leaving out answers that were later ruled on."""
    return tx.column(
        """SELECT (SELECT item FROM decisions d WHERE d.id = a.decision_id) FROM answers a
        WHERE a.question = ? AND a.error_class = ? AND a.time >= ? AND a.time < ?
            AND (SELECT 1 FROM answers later WHERE later.decision_id = a.decision_id
                AND later.id > a.id AND later.purpose = 'adjudication' LIMIT 1) IS NULL
        ORDER BY a.time DESC LIMIT ?""",
        (question, error_class, start, end, limit),
    )


def erase_seeded_values(tx: Transaction, items: Sequence[str], questions: Sequence[str]) -> int:
    """Remove what people typed for seeded tasks on some items and questions, and count it."""
    changed = tx.execute(
        """UPDATE seeded_answers SET value = NULL WHERE id IN (SELECT answer_id FROM claims
            WHERE item IN [?] AND known_id IS NOT NULL AND question IN [?])""",
        (tx.list(items), tx.list(questions)),
    )
    return int(changed.rowcount)
