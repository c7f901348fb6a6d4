"""The loop's SQL, apart from that of alarms, proposals and deliveries in `notices.storage`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from truing.loop.audit_arrays import BARRED, UNDATED
from truing.store.audit_state import AuditState
from truing.store.origins import OCCURRED
from truing.store.sql import columns, unindexed_text
from truing.store.tasks import HELD_BY_BATCH, RANK_WITHIN_DAY, STILL_OPEN
from truing.store.times import DAY
from truing.store.transaction import Transaction

_IDS_IN_A_READ = 4096

# Checks, and what they remember


def take_lease(tx: Transaction, runner: str, expires: int, lapsed: int | None) -> bool:
    """Make `runner` the one who checks, if nobody is or the lease's expiry is still `lapsed`."""
    cursor = tx.execute(
        """INSERT INTO checks (id, runner, expires) VALUES (1, ?, ?)
        ON CONFLICT (id) DO UPDATE SET runner = excluded.runner, expires = excluded.expires
        WHERE checks.runner IS NULL OR checks.expires = ?""",
        (runner, expires, lapsed),
    )
    return bool(cursor.rowcount)


def renew_lease(tx: Transaction, runner: str, expires: int) -> None:
    """Show that a runner is alive."""
    tx.execute("UPDATE checks SET expires = ? WHERE runner = ?", (expires, runner))


def lease_expiry(tx: Transaction) -> int | None:
    """Return when the lease expires, or None if nobody holds it."""
    found: int | None = tx.value("SELECT expires FROM checks WHERE runner IS NOT NULL")
    return found


def release_lease(tx: Transaction, runner: str, finished: int | None) -> None:
    """Let others check again. `finished` is the check's time, or None if it failed."""
    tx.execute(
        "UPDATE checks SET runner = NULL, time = coalesce(?, time) WHERE runner = ?",
        (finished, runner),
    )


def last_checked(tx: Transaction) -> int | None:
    """Return the time of the last finished check."""
    found: int | None = tx.value("SELECT time FROM checks")
    return found


def stored_memory(tx: Transaction, question: str) -> str | None:
    """Return a question's memory as JSON, or None before its first check."""
    body: str | None = tx.value("SELECT body FROM watches WHERE question = ?", (question,))
    return body


def save_memory(tx: Transaction, question: str, body: str) -> None:
    """Replace a question's memory."""
    tx.execute(
        """INSERT INTO watches (question, body) VALUES (?, ?)
        ON CONFLICT (question) DO UPDATE SET body = excluded.body""",
        (question, body),
    )


def last_id(
    tx: Transaction, table: Literal["alarms", "answers", "decisions", "labels", "scores", "signals"]
) -> int:
    """Return a table's highest id, or 0 if it is empty."""
    return int(tx.value(f"SELECT max(id) FROM {table}") or 0)


def recorded_time(tx: Transaction, table: Literal["controls", "settings"], row_id: int) -> int:
    """Return when one version of the controls or of the settings was recorded."""
    return int(tx.value(f"SELECT time FROM {table} WHERE id = ?", (row_id,)))


def published_time(tx: Transaction, question: str, version: int) -> int:
    """Return when a policy was recorded."""
    statement = "SELECT time FROM policies WHERE question = ? AND version = ?"
    return int(tx.value(statement, (question, version)))


# Forecasters


class ForecasterRow(NamedTuple):
    """A forecaster, and when the ledger first met it."""

    model: str
    wording: str
    time: int


def read_forecaster(tx: Transaction, forecaster_id: int) -> ForecasterRow:
    """Return a forecaster that is known to exist."""
    statement = "SELECT model, wording, time FROM forecasters WHERE id = ?"
    return tx.select(ForecasterRow, statement, (forecaster_id,))[0]


def has_earlier_forecaster(tx: Transaction, question: str, forecaster_id: int) -> bool:
    """Say whether the question had another forecaster before this one."""
    statement = "SELECT 1 FROM forecasters WHERE question = ? AND id < ? LIMIT 1"
    return bool(tx.value(statement, (question, forecaster_id)))


class ItemRow(NamedTuple):
    """What a policy saw of an item."""

    predicted: str | None
    score: float | None
    probabilities: bytes | None
    amount: float | None
    cohorts: str | None
    diverted: bool | None


def latest_items(tx: Transaction, forecaster_id: int, since: int, limit: int) -> list[ItemRow]:
    """List a forecaster's latest items since a time, among the ledger's last million decisions."""
    return tx.select(
        ItemRow,
        f"""SELECT {columns(ItemRow)} FROM decisions
        WHERE id > (SELECT max(id) FROM decisions) - 1000000 AND forecaster_id = ? AND time >= ?
            AND route <> 'imported' ORDER BY id DESC LIMIT ?""",
        (forecaster_id, since, limit),
    )


# Audits


def share_of_audits_wrong(tx: Transaction, question: str) -> float:
    """Give the share of the latest settled audits that differ from the model or the policy."""
    statement = """SELECT correct AND NOT wrong FROM audits WHERE question = ?
        ORDER BY decision_id DESC LIMIT 2000"""
    agreed = [each for each in tx.column(statement, (question,)) if each is not None]
    return 1 - sum(agreed) / len(agreed) if agreed else 0.0


Detail = Literal["errors", "scopes", "all", "origins"]
"""How much is read of each audit: enough to count errors, to tell its scope too, all that it says,
or also where its label came from."""

# A forecaster may have learnt from the items that it scored afterwards. Unless its training has a
# declared end, that is any item from before its first such score.
_TRAINED_UNTIL = "(SELECT max(trained_until) FROM trainings WHERE forecaster_id = :forecaster)"
_LEARNT_UNTIL = {
    "d": _TRAINED_UNTIL,
    "s": f"""coalesce({_TRAINED_UNTIL},
        (SELECT time FROM scores WHERE forecaster_id = :forecaster ORDER BY id LIMIT 1))""",
}
# An import of format 1 has no record, so it is barred like one that was cut short.
_OCCURRED = f"""CASE
    WHEN d.route = 'imported' AND coalesce(d.import_id, 0) NOT IN (SELECT id FROM finished_imports)
        OR coalesce({OCCURRED}, {UNDATED}) <= {{learnt_until}} THEN {BARRED}
    ELSE coalesce({OCCURRED}, {UNDATED}) END"""
OWN_OCCURRED = _OCCURRED.format(learnt_until=_TRAINED_UNTIL)
"""When the item of a forecaster's own decision ``d`` occurred, or `UNDATED`, or `BARRED`."""

# {scorer} is the table that holds the forecaster's answer: d for its own decisions, or s for its
# scores of items that another forecaster decided.
_ERROR_COLUMNS = {
    "id": "a.decision_id",
    "time": "a.time",
    "state": "a.state",
    "inclusion": "d.inclusion",
    "base_rate": "d.base_rate",
    "automated": "d.route = 'automate' AND d.forecaster_id = :forecaster",
    "wrong": "a.wrong",
    "occurred": _OCCURRED,
    "cluster": "d.cluster",
}
_SCOPE_COLUMNS = {"cohorts": "d.cohorts", "predicted": "{scorer}.predicted"}
# No threshold can automate an item that the application sends to a person, so it is read as a
# refusal is: among the traffic, and never among the labels that support a threshold.
_UNLESS_DIVERTED = "CASE WHEN d.diverted IS NULL THEN {} END"
_OTHER_COLUMNS = {
    "score": _UNLESS_DIVERTED.format("{scorer}.score"),
    "probabilities": _UNLESS_DIVERTED.format("{scorer}.probabilities"),
    "label": "a.label",
    "amount": "d.amount",
    "answer": "d.answer",
    "calibrated": _UNLESS_DIVERTED.format(
        "CASE WHEN d.forecaster_id = :forecaster THEN d.calibrated END"
    ),
}
_ORIGIN_COLUMNS = {
    # Another tool may return the easy audits first, so one that is out must not pass for unseen.
    "state": f"""CASE WHEN a.state = '{AuditState.UNOPENED}' AND (SELECT 1 FROM claims c
            WHERE c.item = d.item AND CASE WHEN c.question = d.question AND {HELD_BY_BATCH}
                THEN TRUE ELSE FALSE END LIMIT 1) IS NOT NULL
        THEN '{AuditState.OPENED}' ELSE a.state END""",
    "imported": "d.route = 'imported'",
    "door": """CASE WHEN l.source = 'outcome' THEN 'outcome'
        WHEN d.route = 'imported' OR l.source = 'import' THEN 'import'
        WHEN l.source = 'review' THEN 'review' ELSE 'queue' END""",
    "actor": "l.actor",
    "label_import": "coalesce(l.import_id, d.import_id)",
    "own_error": "d.forecaster_id = :forecaster AND NOT a.correct",
}
_AUDIT_COLUMNS: dict[Detail, dict[str, str]] = {
    "errors": _ERROR_COLUMNS,
    "scopes": _ERROR_COLUMNS | _SCOPE_COLUMNS,
    "all": _ERROR_COLUMNS | _SCOPE_COLUMNS | _OTHER_COLUMNS,
    "origins": _ERROR_COLUMNS | _SCOPE_COLUMNS | _OTHER_COLUMNS | _ORIGIN_COLUMNS,
}


@cache
def _select_audits(detail: Detail, scorer: Literal["d", "s"]) -> str:
    columns = ", ".join(_AUDIT_COLUMNS[detail].values())
    columns = columns.format(scorer=scorer, learnt_until=_LEARNT_UNTIL[scorer])
    labels = "LEFT JOIN labels l ON l.id = a.label_id" if detail == "origins" else ""
    scores = "JOIN scores s ON s.decision_id = a.decision_id" if scorer == "s" else ""
    return f"""SELECT {columns} FROM audits a JOIN decisions d ON d.id = a.decision_id {scores}
        {labels} WHERE a.question = :question AND a.time >= :since AND a.time < :until
            AND {scorer}.forecaster_id = :forecaster"""


def audit_columns(
    tx: Transaction,
    question: str,
    forecaster_id: int,
    since: int,
    until: int,
    *,
    rescored: bool,
    detail: Detail,
) -> dict[str, Sequence[Any]]:
    """Return the audits of a forecaster's decisions, as columns by name.

    With `rescored`, the audits of other forecasters' decisions that it scored are added.
    """
    wanted = {"question": question, "forecaster": forecaster_id, "since": since, "until": until}
    rows = tx.execute(_select_audits(detail, "d"), wanted).fetchall()
    if rescored:
        rows += tx.execute(_select_audits(detail, "s"), wanted).fetchall()
    names = _AUDIT_COLUMNS[detail]
    if not rows:
        return dict.fromkeys(names, ())
    return dict(zip(names, zip(*rows, strict=True), strict=True))


_MATURED_COLUMNS = {
    name: column.format(scorer="d", learnt_until=_TRAINED_UNTIL)
    for name, column in _AUDIT_COLUMNS["origins"].items()
    if not re.search(r"\b[al]\.", column)  # those that need no audit and no label
} | {name: f"d.{name}" for name in ("id", "time", "route", "audited")}


def matured_columns(
    tx: Transaction,
    question: str,
    forecaster_id: int,
    since: int,
    until: int,
    share: float,
    last_decision: int,
) -> dict[str, Sequence[Any]]:
    """Return a `share` of a forecaster's decisions up to an id, as columns by name."""
    [(first, last)] = tx.execute(
        """SELECT min(first_id), max(last_id) FROM daily WHERE question = ? AND facet = 'all'
            AND day BETWEEN ? AND ? AND forecaster_id = ?""",
        (question, since // DAY, until // DAY, forecaster_id),
    ).fetchall()
    rows = tx.execute(
        f"""SELECT {", ".join(_MATURED_COLUMNS.values())} FROM decisions d
        WHERE id BETWEEN :first AND :last AND {RANK_WITHIN_DAY} < :ranks AND route <> 'imported'
            AND forecaster_id = :forecaster AND time BETWEEN :since AND :until""",
        {
            "first": first or 0,
            "last": min(last or 0, last_decision),
            "ranks": round(share * 2**32),
            "forecaster": forecaster_id,
            "since": since,
            "until": until,
        },
    ).fetchall()
    if not rows:
        return dict.fromkeys(_MATURED_COLUMNS, ())
    return dict(zip(_MATURED_COLUMNS, zip(*rows, strict=True), strict=True))


def first_audit_after(tx: Transaction, question: str, time: int) -> int | None:
    """Return when the first audit after `time` was drawn."""
    found: int | None = tx.value(
        "SELECT min(time) FROM audits WHERE question = ? AND time > ?", (question, time)
    )
    return found


def settled_by_outcome_since(tx: Transaction, question: str, drawn: int, since: int) -> bool:
    """Say whether a random outcome has lately settled an audit that was drawn at some time."""
    statement = """SELECT 1 FROM audits a JOIN labels l ON l.id = a.label_id
        WHERE a.question = ? AND a.time = ? AND l.source = 'outcome' AND l.random AND l.time > ?
        LIMIT 1"""
    return bool(tx.value(statement, (question, drawn, since)))


def start_of_latest_settled(tx: Transaction, question: str, since: int, count: int) -> int | None:
    """Return when the latest `count` settled audits begin, or None if fewer were drawn `since`."""
    found: int | None = tx.value(
        f"""SELECT time FROM audits WHERE question = ? AND time >= ?
            AND state = '{AuditState.SETTLED}'
        ORDER BY time DESC LIMIT 1 OFFSET ?""",
        (question, since, count - 1),
    )
    return found


class ErrorCount(NamedTuple):
    """Some settled audits, and how many of them the deciding model got wrong."""

    audits: int
    errors: int


def errors_by_rescoring(
    tx: Transaction, question: str, forecaster_id: int, first: int, last: int
) -> list[ErrorCount]:
    """Count other forecasters' audits: first those that this one has not scored, then the rest.

    A group with no audits is left out.
    """
    return tx.select(
        ErrorCount,
        """SELECT count(*), sum(CASE WHEN a.correct THEN 0 ELSE 1 END)
        FROM audits a JOIN decisions d ON d.id = a.decision_id
        LEFT JOIN scores s ON s.decision_id = d.id AND s.forecaster_id = :forecaster
        WHERE a.question = :question AND a.time BETWEEN :first AND :last
            AND a.correct IS NOT NULL AND d.forecaster_id <> :forecaster
        GROUP BY s.id IS NOT NULL ORDER BY s.id IS NOT NULL""",
        {"forecaster": forecaster_id, "question": question, "first": first, "last": last},
    )


# Answers that a threshold would automate, whether or not they were drawn

ScopeColumn = Literal["cohorts", "predicted"] | None


class AnswersAbove(NamedTuple):
    """A forecaster's traffic from `first_day` on, with scores from `high` up or from `low` down."""

    question: str
    forecaster: int
    first_day: int
    last: int
    """Answers after this time are marked as later."""
    high: float
    low: float
    any_route: bool


FIRST_ID = """(SELECT min(first_id) FROM daily WHERE question = :question AND facet = 'all'
    AND day >= :first_day AND forecaster_id = :forecaster)"""
ABOVE = """d.forecaster_id = :forecaster AND (d.score >= :high OR d.score <= :low)
    AND d.route <> 'imported' AND d.diverted IS NULL AND (:any_route OR d.route = 'automate')"""
FROM_OUTSIDE = "source IN ('outcome', 'import')"


class ContradictedAnswer(NamedTuple):
    """An answer whose latest label from outside the queue is spelt otherwise, if nothing more."""

    scope: str | None
    later: bool
    predicted: str
    label: str


def contradicted_answers(
    tx: Transaction, answers: AnswersAbove, column: ScopeColumn
) -> list[ContradictedAnswer]:
    """Return those of some answers that an outcome or an import differs from."""
    return tx.select(
        ContradictedAnswer,
        f"""SELECT {column or "NULL"}, d.time > :last, d.predicted, l.value
        FROM labels l JOIN decisions d ON d.id = l.decision_id
        WHERE l.id IN (SELECT max(id) FROM labels
                WHERE decision_id >= {FIRST_ID} AND {FROM_OUTSIDE} GROUP BY decision_id)
            AND l.value <> d.predicted AND {ABOVE}""",
        answers._asdict(),
    )


class AnswerCount(NamedTuple):
    """How many answers have one value of a column."""

    scope: str | None
    later: bool
    answers: int


def count_answers(tx: Transaction, answers: AnswersAbove, column: ScopeColumn) -> list[AnswerCount]:
    """Count some answers by a column."""
    return tx.select(
        AnswerCount,
        f"""SELECT {column or "CAST(NULL AS TEXT)"}, d.time > :last, count(*) FROM decisions d
        WHERE d.id >= {FIRST_ID} AND {ABOVE} GROUP BY 1, 2""",
        answers._asdict(),
    )


def has_outside_labels(tx: Transaction, after: int) -> bool:
    """Say whether an outcome or an imported label has been recorded since a label's id."""
    statement = f"SELECT 1 FROM labels WHERE id > ? AND {FROM_OUTSIDE} LIMIT 1"
    return bool(tx.value(statement, (after,)))


# Imports

_IMPORTED_AUDITS = """FROM audits a JOIN decisions d ON d.id = a.decision_id
    WHERE a.question = ? AND d.route = 'imported'"""


def imported_cohorts(tx: Transaction, question: str) -> list[str]:
    """Return the distinct cohorts of a question's imported audits, the commonest first."""
    return tx.column(
        f"""SELECT d.cohorts {_IMPORTED_AUDITS} AND d.cohorts IS NOT NULL
        GROUP BY 1 ORDER BY count(*) DESC, 1""",
        (question,),
    )


class OldImports(NamedTuple):
    """The audits that were imported with one forecaster's scores in format 1, and when."""

    audits: int
    first: int
    last: int


def old_imports(tx: Transaction, question: str) -> list[OldImports]:
    """Sum up a question's imported audits that have no record of their import."""
    return tx.select(
        OldImports,
        f"""SELECT count(*), min(a.time), max(a.time) {_IMPORTED_AUDITS} AND d.import_id IS NULL
        GROUP BY d.forecaster_id""",
        (question,),
    )


def declarations(tx: Transaction) -> dict[str, int]:
    """Count each question's finished imports, ends of training and complete outcomes."""
    rows = tx.execute(
        """SELECT question, count(*) FROM (
            SELECT i.question FROM finished_imports f JOIN imports i ON i.id = f.id
            UNION ALL
            SELECT f.question FROM trainings t JOIN forecasters f ON f.id = t.forecaster_id
            UNION ALL
            SELECT question FROM imports WHERE covers IS NOT NULL
        ) AS declared GROUP BY 1"""
    )
    return dict(rows.fetchall())


# What is new since the last check. These queries should start from the few new ids. Grouping by
# the bare column would tempt the planner to walk a whole index by question instead.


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


# Traffic, from the daily summaries


class DayTotals(NamedTuple):
    """One forecaster's decisions on one day."""

    forecaster_id: int
    day: int
    decisions: int
    automated: int
    refusals: int


def daily_totals(tx: Transaction, question: str, first: int, last: int) -> list[DayTotals]:
    """Return each forecaster's totals for the days from `first` to `last`, oldest first."""
    return tx.select(
        DayTotals,
        """SELECT forecaster_id, day, CAST(sum(decisions) AS BIGINT),
            CAST(sum(CASE WHEN route = 'automate' THEN decisions ELSE 0 END) AS BIGINT),
            CAST(sum(refusals) AS BIGINT)
        FROM daily WHERE question = ? AND facet = 'all' AND day BETWEEN ? AND ?
        GROUP BY 1, 2 ORDER BY 2""",
        (question, first, last),
    )


class ValueCount(NamedTuple):
    """One forecaster's decisions with one value of a facet."""

    value: str
    forecaster_id: int
    decisions: int


def counts_by_value(
    tx: Transaction, question: str, facet: str, first: int, last: int
) -> list[ValueCount]:
    """Count the decisions of the days from `first` to `last` by the values of a facet."""
    return tx.select(
        ValueCount,
        """SELECT value, forecaster_id, sum(decisions) FROM daily
        WHERE question = ? AND facet = ? AND day BETWEEN ? AND ? GROUP BY 1, 2""",
        (question, facet, first, last),
    )


def cohort_facets(tx: Transaction, question: str) -> list[str]:
    """Name the facets that are cohorts. Each takes one step along an index, and no scan."""
    following = "SELECT min(facet) FROM daily WHERE question = ? AND facet > ?"
    found, facet = [], "cohort"
    while (facet := tx.value(following, (question, facet))) and facet.startswith("cohort:"):
        found.append(facet)
    return found


class AutomatedRow(NamedTuple):
    """An automated item, and what has become of it."""

    item: str
    time: int
    predicted: str | None
    cohorts: str | None
    state: str


class AutomatedCount(NamedTuple):
    """How many automated items are alike in all but their id and time."""

    items: int
    predicted: str | None
    cohorts: str | None
    state: str


class AutomatedSpan(NamedTuple):
    """What was automated from `since` to the controls `stop`, or without those to `until`."""

    tx: Transaction
    question: str
    forecaster_id: int
    since: int
    until: int
    stop: int | None

    def rows(self) -> Iterator[AutomatedRow]:
        """Give the items, oldest first, reading no further than is asked for."""
        ids = self._ids()
        for at in range(0, len(ids), _IDS_IN_A_READ):
            statement, values = self._select(ids[at : at + _IDS_IN_A_READ])
            yield from self.tx.select(AutomatedRow, f"{statement} ORDER BY id", values)

    def counts(self) -> list[AutomatedCount]:
        """Count the items by answer, cohorts and state."""
        statement, values = self._select(self._ids())
        alike = "predicted, cohorts, state"
        grouped = f"SELECT count(*), {alike} FROM ({statement}) found GROUP BY {alike}"
        return self.tx.select(AutomatedCount, grouped, values)

    def _ids(self) -> range:
        [(first_id, last_id)] = self.tx.execute(
            """SELECT min(first_id), max(last_id) FROM daily WHERE question = ? AND facet = 'all'
                AND day BETWEEN ? AND ? AND forecaster_id = ? AND route = 'automate'""",
            (self.question, self.since // DAY, self.until // DAY + 1, self.forecaster_id),
        ).fetchall()
        return range(first_id or 0, (last_id or 0) + 1)

    def _select(self, ids: range) -> tuple[str, tuple[int, ...]]:
        statement = f"""SELECT item, time, predicted, cohorts, CASE
            WHEN EXISTS (SELECT 1 FROM labels l WHERE l.decision_id = d.id) THEN CASE
                WHEN EXISTS (SELECT 1 FROM overturns o WHERE o.decision_id = d.id)
                THEN 'overturned' ELSE 'reviewed' END
            WHEN EXISTS (SELECT 1 FROM tasks t WHERE t.decision_id = d.id AND {STILL_OPEN})
                THEN 'queued'
            WHEN EXISTS (SELECT 1 FROM erasures e WHERE e.item = d.item) THEN 'erased'
            ELSE 'unreviewed' END AS state
        FROM decisions d
        WHERE id BETWEEN ? AND ? AND forecaster_id = ? AND route = 'automate' AND time >= ?
            AND {"controls_id < ?" if self.stop else "time <= ?"}"""
        return statement, (ids[0], ids[-1], self.forecaster_id, self.since, self.stop or self.until)


def controls_made_at(tx: Transaction, question: str, time: int) -> list[int]:
    """List the ids of the controls that were put in force at one instant, in order."""
    statement = "SELECT id FROM controls WHERE question = ? AND time = ? ORDER BY id"
    return tx.column(statement, (question, time))
