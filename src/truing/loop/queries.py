"""The SQL behind a check: its lease and memory, forecasters, imports and daily traffic."""

from __future__ import annotations

from typing import Literal, NamedTuple

from truing.store.sql import columns
from truing.store.transaction import Transaction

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
    """What a forecaster made of an item, and whether the application sent it to a person."""

    id: int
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


class IdSpan(NamedTuple):
    """The ids between which some decisions lie, among others. All are 0 if there are none."""

    first: int
    last: int
    decisions: int


def id_span(
    tx: Transaction,
    question: str,
    forecaster_id: int,
    first_day: int,
    last_day: int,
    *,
    only_automated: bool = False,
) -> IdSpan:
    """Say where to look for a forecaster's decisions of some days."""
    [row] = tx.execute(
        f"""SELECT min(first_id), max(last_id), sum(decisions) FROM daily
        WHERE question = ? AND facet = 'all' AND day BETWEEN ? AND ? AND forecaster_id = ?
            {"AND route = 'automate'" if only_automated else ""}""",
        (question, first_day, last_day, forecaster_id),
    ).fetchall()
    return IdSpan(*(int(each or 0) for each in row))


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
