"""The SQL behind a question's status."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from truing.review.queries.answers import DISPUTED_AUDITS
from truing.store.daily import Window
from truing.store.events import EventRow
from truing.store.sql import columns, unindexed_number
from truing.store.transaction import Transaction

_ALL_ITEMS = "question IN [?] AND facet = 'all' AND day BETWEEN ? AND ?"


class DayRow(NamedTuple):
    """One day's decisions, totalled."""

    day: int
    items: int
    automated: int
    refusals: int
    mean_score: float | None


def day_totals(window: Window) -> list[DayRow]:
    """Total each day of a window on which anything was decided, in order."""
    return window.tx.select(
        DayRow,
        """SELECT day, CAST(sum(decisions) AS BIGINT),
            CAST(sum(CASE WHEN route = 'automate' THEN decisions ELSE 0 END) AS BIGINT),
            CAST(sum(refusals) AS BIGINT), sum(score) / nullif(sum(decisions - refusals), 0)
        FROM daily WHERE question = ? AND facet = 'all' AND day BETWEEN ? AND ?
        GROUP BY day ORDER BY day""",
        (window.question, window.first, window.last),
    )


def weekly_automation(
    tx: Transaction, questions: Collection[str], first: int, last: int
) -> dict[str, list[float | None]]:
    """Give each question's automation rate in each run of seven days, oldest first."""
    rates: dict[str, list[float | None]] = {
        name: [None] * ((last - first) // 7 + 1) for name in questions
    }
    rows = tx.execute(
        f"""SELECT question, (day - {first}) / 7, sum(decisions),
            sum(CASE WHEN route = 'automate' THEN decisions ELSE 0 END)
        FROM daily WHERE {_ALL_ITEMS} GROUP BY 1, 2""",
        (tx.list(questions), first, last),
    )
    for name, week, items, automated in rows.fetchall():
        rates[name][week] = int(automated) / int(items)
    return rates


def has_more_rows_than(window: Window, facet: str, limit: int) -> bool:
    """Say whether the daily summaries of a facet have over `limit` rows in a window."""
    found = window.tx.value(
        """SELECT 1 FROM daily WHERE facet = ? AND question = ? AND day BETWEEN ? AND ?
        LIMIT 1 OFFSET ?""",
        (facet, window.question, window.first, window.last, limit),
    )
    return found is not None


class ForecasterUse(NamedTuple):
    """How many decisions a forecaster made in some days, and the last day on which it made any."""

    id: int
    items: int
    last_day: int


def forecasters_used(
    tx: Transaction, questions: Collection[str], first: int, last: int
) -> dict[str, list[ForecasterUse]]:
    """List each question's forecasters, from the one that decided last."""
    found = defaultdict(list)
    rows = tx.execute(
        f"""SELECT question, forecaster_id, CAST(sum(decisions) AS BIGINT), max(day) FROM daily
        WHERE {_ALL_ITEMS} GROUP BY 1, 2 ORDER BY max(last_id) DESC""",
        (tx.list(questions), first, last),
    )
    for name, *use in rows.fetchall():
        found[name].append(ForecasterUse._make(use))
    return found


def lowest_inclusion(tx: Transaction, questions: Collection[str], first: int, last: int) -> float:
    """Give the lowest chance of audit among some questions' automated decisions of some days."""
    lowest = tx.value(
        f"SELECT min(min_inclusion) FROM daily WHERE {_ALL_ITEMS} AND route = 'automate'",
        (tx.list(questions), first, last),
    )
    return float(lowest or 0)


class ModelNames(NamedTuple):
    """A forecaster's model version, and the alias by which it was reached."""

    model: str
    alias: str | None


def model_names(tx: Transaction, forecaster_id: int) -> ModelNames:
    """Look up the names of a forecaster's model."""
    statement = f"SELECT {columns(ModelNames)} FROM forecasters WHERE id = ?"
    [names] = tx.select(ModelNames, statement, (forecaster_id,))
    return names


def count_touched(
    tx: Transaction, questions: Collection[str], first: int, last: int
) -> dict[str, int]:
    """Count each question's automated decisions on items that another sent to a person."""
    rows = tx.execute(
        """SELECT question, CAST(sum(decisions) AS BIGINT) FROM daily_touched
        WHERE question IN [?] AND day BETWEEN ? AND ? GROUP BY 1""",
        (tx.list(questions), first, last),
    )
    return dict(rows.fetchall())


class Disputes(NamedTuple):
    """How many audits wait for an adjudicator, and the sum of their weights."""

    audits: int = 0
    weight: float = 0.0


def open_disputes(window: Window, forecaster_id: int | None) -> Disputes:
    """Count and weigh the disputed audits of a window's automated items, or one forecaster's."""
    start, end = window.times
    [disputes] = window.tx.select(
        Disputes,
        f"""SELECT count(*), coalesce(sum(1 / d.inclusion), 0.0) {DISPUTED_AUDITS}
            AND d.route = 'automate' AND d.forecaster_id = coalesce(:only, d.forecaster_id)""",
        {"question": window.question, "start": start, "end": end, "only": forecaster_id},
    )
    return disputes


_EVENTS = f"SELECT {columns(EventRow)} FROM events"


def latest_events(window: Window, kinds: Collection[str], limit: int = 2**31) -> list[EventRow]:
    """List a window's events of some kinds, and those of no question, newest first."""
    wanted = f"kind IN ({', '.join('?' * len(kinds))}) AND time >= ? AND time < ?"
    return window.tx.select(
        EventRow,
        f"""SELECT * FROM ({_EVENTS} WHERE question = ? AND {wanted}
            UNION ALL {_EVENTS} WHERE question IS NULL AND {wanted}) found
        ORDER BY {unindexed_number("id")} DESC LIMIT ?""",
        (window.question, *(*kinds, *window.times) * 2, limit),
    )


def events_by_question(
    tx: Transaction, questions: Collection[str], kinds: Collection[str], start: int
) -> dict[str, list[EventRow]]:
    """List each question's events of some kinds from a time on, newest first."""
    found = defaultdict(list)
    for row in tx.select(
        EventRow,
        f"""{_EVENTS} WHERE question IN [?] AND kind IN [?] AND time >= ?
        ORDER BY {unindexed_number("id")} DESC""",
        (tx.list(questions), tx.list(kinds), start),
    ):
        found[row.question or ""].append(row)
    return found


def events_until(tx: Transaction, question: str, kind: str, time: int) -> list[EventRow]:
    """List a question's events of one kind up to a time, newest first."""
    statement = f"{_EVENTS} WHERE question = ? AND kind = ? AND time <= ? ORDER BY id DESC"
    return tx.select(EventRow, statement, (question, kind, time))


def unlifted_pauses(tx: Transaction, question: str, time: int) -> list[EventRow]:
    """List the pauses that came after the last resumption before a time, oldest first."""
    pauses = events_until(tx, question, "pause", time)
    # One that was lifted in the same instant is still the pause that a decision then obeyed.
    lifted = (each.id for each in events_until(tx, question, "resume", time))
    after = next((each for each in lifted if pauses and each < pauses[0].id), 0)
    return [each for each in reversed(pauses) if each.id > after]


def settings_before(tx: Transaction, question: str, version: int) -> int | None:
    """Give the id of the settings that were in force before a version."""
    found: int | None = tx.value(
        "SELECT max(id) FROM settings WHERE question = ? AND id < ? AND loosens IS NULL",
        (question, version),
    )
    return found


def first_configured(tx: Transaction) -> int | None:
    """Return the time of the ledger's first settings, or None if it has none."""
    time: int | None = tx.value("SELECT min(time) FROM settings")
    return time
