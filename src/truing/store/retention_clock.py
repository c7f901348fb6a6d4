"""The time by which retention goes. What it erases is gone, so it does not take a jump on trust."""

from __future__ import annotations

from typing import NamedTuple

from truing.store.sql import columns
from truing.store.times import DAY, HOUR, WEEK
from truing.store.transaction import Transaction

SLACK = DAY
"""How far two clocks may differ before a date counts as being in the future."""
PROOF = DAY
"""How long a clock must go on from a jump before it is believed."""
_ORDINARY_GAP = WEEK
_SIMULATED_GAP = 300 * DAY


class Reading(NamedTuple):
    """`store.tables.erasure` explains each column."""

    believed: int
    doubted: int | None
    last_decision: int
    misdated: int | None


def read_clock(tx: Transaction, now: int, *, simulated: bool) -> tuple[Reading, bool]:
    """Judge the time `now` against the ledger's past. Say too whether that is worth saving.

    A `simulated` clock leaps on purpose, so it is believed once a decision bears the new date. The
    machine's own is not: if it is wrong, so are the dates of the decisions made under it.
    """
    stored = tx.select_one(Reading, f"SELECT {columns(Reading)} FROM retention_clock")
    last = stored or Reading(_date_of_last_decision(tx) or now, None, 0, None)
    newest, last_decision = tx.execute(
        "SELECT max(time), max(id) FROM decisions WHERE id > ?", (last.last_decision,)
    ).fetchall()[0]
    believed, doubted = last.believed, last.doubted
    if doubted and newest is not None and newest < doubted - SLACK:
        doubted = None  # decisions made since the jump say that it is wrong, so its day starts anew
    if doubted and now >= doubted + PROOF:
        believed, doubted = doubted, None
    has_leapt = simulated and newest is not None and newest >= now - SLACK
    if now - believed <= (_SIMULATED_GAP if has_leapt else _ORDINARY_GAP):
        believed, doubted = now, None
    else:
        doubted = min(doubted or now, now)
    misdated = last.misdated if last.misdated and 0 <= now - last.misdated < WEEK else None
    if newest and newest > now + SLACK:
        misdated = misdated or now
    reading = Reading(believed, doubted, last_decision or last.last_decision, misdated)
    return reading, not stored or reading[1:] != stored[1:] or abs(believed - last.believed) > HOUR


def _date_of_last_decision(tx: Transaction) -> int | None:
    found: int | None = tx.value("SELECT time FROM decisions ORDER BY id DESC LIMIT 1")
    return found


def save_reading(tx: Transaction, reading: Reading) -> None:
    """Keep a reading for the next to be judged against."""
    changes = ", ".join(f"{name} = excluded.{name}" for name in Reading._fields)
    tx.execute(
        f"""INSERT INTO retention_clock (id, {columns(Reading)}) VALUES (1, ?, ?, ?, ?)
        ON CONFLICT (id) DO UPDATE SET {changes}""",
        reading,
    )
