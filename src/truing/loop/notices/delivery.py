"""Sending alarms and proposals through Apprise: each once, and again only if it failed."""

from __future__ import annotations

import logging
import os
from typing import Any

from truing.loop.notices import storage
from truing.reports import words
from truing.store.contents import read_content
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.events import add_event
from truing.store.times import HOUR, SECOND
from truing.store.transaction import Transaction

MAX_TRIES = 80
"""About three days' worth."""
_MAX_PER_CHECK = 50

log = logging.getLogger("truing.loop")


def deliver(database: Database, now: int) -> tuple[int, int]:
    """Send what is due. Give how many notices went, and how many are still to go."""
    with database.read() as tx:
        rows = tx.rows("SELECT * FROM deliveries WHERE due IS NOT NULL ORDER BY due")
        due = [(row, *_notice(tx, row)) for row in rows[:_MAX_PER_CHECK] if row.due <= now]
    sent, finished, down = 0, 0, set()
    for row, address, notice in due:
        # An address that has just timed out would do so again for every other notice.
        went = bool(address) and address not in down and _send(address, row.recipient, notice)
        if not went:
            down.add(address)
        give_up = not went and (address is None or row.tries + 1 >= MAX_TRIES)
        database.write(_note, row, now, went, give_up)
        sent, finished = sent + went, finished + (went or give_up)
    return sent, len(rows) - finished


def _notice(tx: Transaction, row: Any) -> tuple[str | None, dict[str, Any]]:
    """Give the address, unless it or the notice is no longer wanted, and what to say."""
    settings = active_config(tx).settings.loop
    address = next(iter(settings.addresses(row.recipient)[row.position :]), None)
    if row.proposal_id:
        proposal = storage.read_proposal(tx, row.proposal_id)
        return address if proposal.state == "open" else None, {
            "title": f"Truing: proposal {proposal.id} needs an owner",
            "body": f"{proposal.summary}\n\nDecide on the dashboard, or with `truing approve "
            f"{proposal.id}` or `truing decline {proposal.id}`.",
            "notify_type": "info",
        }
    alarm = storage.read_alarm(tx, row.alarm_id)
    examples = [
        f"{item}: {words.shorten(str(read_content(tx, item) or ''), 300)}"
        if settings.send_content
        else item
        for item in alarm.examples
    ]
    parts = [alarm.message, alarm.action, *["\n".join(["Examples:", *examples])] * bool(examples)]
    return address, {
        "title": f"Truing: {alarm.kind.replace('_', ' ')} in {alarm.question} (alarm {alarm.id})",
        "body": "\n\n".join(parts),
        "notify_type": "failure" if alarm.kind in ("breach", "unaudited") else "warning",
    }


def _send(address: str | None, recipient: str, notice: dict[str, Any]) -> bool:
    import apprise

    sender = apprise.Apprise()
    # Only a whole address is read from the environment, since a password may hold a dollar sign.
    address = address or ""
    url = os.environ.get(address[1:].strip("{}"), "") if address.startswith("$") else address
    if not url or not sender.add(url):
        log.warning(
            "An address of %r in [loop.notify] is not set, or is no Apprise URL.", recipient
        )
        return False
    return bool(sender.notify(**notice, body_format="text"))


def _note(tx: Transaction, row: Any, now: int, went: bool, give_up: bool) -> None:
    # The first retry is at the next check. After that the waits double, from a minute to an hour.
    due = None if went or give_up else now + min(HOUR, 60 * SECOND * (2**row.tries - 1))
    tx.execute(
        "UPDATE deliveries SET tries = tries + 1, due = ?, delivered_time = ? WHERE id = ?",
        (due, now if went else None, row.id),
    )
    if due is None:
        about = {"alarm": row.alarm_id, "proposal": row.proposal_id, "tries": row.tries + 1}
        kind = "delivered" if went else "undelivered"
        add_event(tx, kind, now, by="loop", recipient=row.recipient, **about)
