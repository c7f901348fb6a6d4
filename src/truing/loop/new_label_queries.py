"""The SQL for what is new since the last check.

These queries should start from the few new ids. Grouping by the bare column would tempt the planner
to walk a whole index by question instead.
"""

from __future__ import annotations

from typing import NamedTuple

from truing.store.audit_state import AuditState
from truing.store.sql import unindexed_text
from truing.store.transaction import Transaction


class LabelledAudits(NamedTuple):
    """When a question's audits with a new label were drawn."""

    question: str
    oldest: int
    newest_resolved: int | None


def newly_labelled(tx: Transaction, after: int, last: int) -> list[LabelledAudits]:
    """Sum up, for each question, the audits that gained a label with an id in a range."""
    return tx.select(
        LabelledAudits,
        f"""SELECT {unindexed_text("question")}, min(time),
            max(CASE WHEN settled_time IS NOT NULL THEN time END)
        FROM audits
        WHERE decision_id IN (SELECT decision_id FROM labels WHERE id > ? AND id <= ?)
        GROUP BY 1""",
        (after, last),
    )


class ImportedAudits(NamedTuple):
    """A forecaster for which a random sample was imported."""

    question: str
    forecaster_id: int


def newly_imported(tx: Transaction, after: int, last: int) -> list[ImportedAudits]:
    """Name the forecasters with imported audits whose labels have ids in a range."""
    return tx.select(
        ImportedAudits,
        f"""SELECT {unindexed_text("question")}, forecaster_id FROM decisions
        WHERE route = 'imported' AND audited AND id IN (
            SELECT decision_id FROM labels WHERE id > ? AND id <= ? AND source = 'import')
        GROUP BY 1, 2""",
        (after, last),
    )


class RescoredAudits(NamedTuple):
    """A forecaster that scored others' items, and when the oldest audit among them was drawn."""

    question: str
    forecaster_id: int
    oldest: int | None


def newly_scored(tx: Transaction, after: int, last: int) -> list[RescoredAudits]:
    """Sum up, for each forecaster, the scores with ids in a range."""
    # A subquery and not a join, so that each audit is looked up by its id.
    return tx.select(
        RescoredAudits,
        """SELECT f.question, f.id,
            min((SELECT a.time FROM audits a WHERE a.decision_id = s.decision_id))
        FROM scores s JOIN forecasters f ON f.id = s.forecaster_id WHERE s.id > ? AND s.id <= ?
        GROUP BY 1, 2""",
        (after, last),
    )


class LabelledAutomated(NamedTuple):
    """When a question's automated items with a new label were decided."""

    question: str
    oldest: int
    oldest_audit: int | None
    oldest_overturned: int | None
    newest_settled_outside: int | None
    """The newest audit that an outcome or an import has settled."""


def newly_labelled_automated(tx: Transaction, after: int, last: int) -> list[LabelledAutomated]:
    """Sum up, for each question, the automated items that gained a label with an id in a range."""
    return tx.select(
        LabelledAutomated,
        f"""SELECT {unindexed_text("question")}, min(time), min(CASE WHEN audited THEN time END),
            min(CASE WHEN EXISTS (SELECT 1 FROM overturns WHERE decision_id = d.id) THEN time END),
            max(CASE WHEN audited AND EXISTS (SELECT 1 FROM labels l WHERE l.decision_id = d.id
                AND l.random AND l.source IN ('outcome', 'import')) THEN time END)
        FROM decisions d
        WHERE id IN (SELECT decision_id FROM labels WHERE id > ? AND id <= ?) AND route = 'automate'
        GROUP BY 1""",
        (after, last),
    )


class NewDisputes(NamedTuple):
    """When the oldest of a question's newly disputed audits was drawn."""

    question: str
    oldest: int


def newly_disputed(tx: Transaction, after: int, last: int) -> list[NewDisputes]:
    """Sum up, for each question, the audits that an answer with an id in a range has disputed."""
    return tx.select(
        NewDisputes,
        f"""SELECT {unindexed_text("question")}, min(time) FROM audits
        WHERE decision_id IN (SELECT decision_id FROM answers WHERE id > ? AND id <= ? AND changed)
            AND {unindexed_text("state")} = '{AuditState.DISPUTED}' GROUP BY 1""",
        (after, last),
    )
