"""The alarms about erasure and retention. They concern the whole ledger, and name no question."""

from __future__ import annotations

from truing.loop.notices import storage
from truing.loop.results import Alarm, AlarmKind
from truing.store import traces
from truing.store.database import Database
from truing.store.retention_clock import Reading
from truing.store.times import HOUR, to_datetime
from truing.store.transaction import Transaction

_PATIENCE = HOUR
"""How long a backup, or the size of a table, may keep the files from being cleared."""

_Wanted = dict[storage.AlarmKey, Alarm]


def watch_upkeep(
    database: Database, now: int, clock: Reading | None, pending: traces.Pending | None
) -> None:
    """Raise or close the alarms about a doubtful clock, and about files that are not yet clear."""
    wanted: _Wanted = {}

    def alarm(kind: AlarmKind, subject: str, message: str, action: str) -> None:
        wanted[kind, subject] = Alarm(kind=kind, question="", message=message, action=action)

    if clock and clock.doubted:
        alarm(
            "clock",
            "jump",
            f"The clock jumped from {to_datetime(clock.believed):%Y-%m-%d} to "
            f"{to_datetime(clock.doubted):%Y-%m-%d}, so retention still goes by the earlier date.",
            "If the later date is wrong, correct this machine's clock within a day. If it is "
            "right, do nothing: a check that runs a day from now will erase what has expired.",
        )
    if clock and clock.misdated:
        alarm(
            "clock",
            "decisions",
            f"The check of {to_datetime(clock.misdated):%Y-%m-%d} found decisions dated in the "
            "future. Retention erases them together with the decisions that followed them.",
            "Correct the clock of the machine that decided, or of the one that checks.",
        )
    with database.read() as tx:
        if pending and (pending.needs_owner or now - traces.waiting_since(tx, now) >= _PATIENCE):
            alarm(
                "erasure_pending",
                "",
                f"The database's files may still hold erased text, because {pending.reason}.",
                "Remove the cause. Each check goes on with the clearing, and closes this alarm "
                "once it is done.",
            )
        before = storage.open_alarms(tx, "")
    if _messages(before) != _messages(wanted):
        database.write(_reconcile, wanted, now)


def _messages(alarms: _Wanted) -> dict[storage.AlarmKey, str]:
    return {key: alarm.message for key, alarm in alarms.items()}


def _reconcile(tx: Transaction, wanted: _Wanted, now: int) -> None:
    storage.reconcile_alarms(tx, storage.open_alarms(tx, ""), wanted, now)
