"""Sending alarms and proposals through Apprise: each once, and again only if it failed."""

from __future__ import annotations

import logging
import os

from truing.loop.messages import notifications
from truing.loop.messages.notifications import Notification
from truing.loop.notices import storage
from truing.loop.notices.storage import Delivery
from truing.store.contents import read_content
from truing.store.controls.cache import active_config
from truing.store.database import Database
from truing.store.times import HOUR, SECOND
from truing.store.transaction import Transaction

MAX_TRIES = 80
"""About three days' worth."""
_MAX_PER_CHECK = 50

log = logging.getLogger("truing.loop")


def deliver(database: Database, now: int) -> tuple[int, int]:
    """Send what is due. Return how many notifications went, and how many are still to go."""
    with database.read() as tx:
        unsent = storage.unsent_deliveries(tx)
        due = [(each, *_prepare(tx, each)) for each in unsent[:_MAX_PER_CHECK] if each.due <= now]
    delivered, remaining, failed_addresses = 0, len(unsent), set()
    for delivery, address, notification in due:
        sent = False
        # An address that has just timed out would do so again for every other notification.
        if address and address not in failed_addresses:
            sent = _send(address, delivery.recipient, notification)
        retry = None
        if sent:
            delivered += 1
        elif address is not None:
            failed_addresses.add(address)
            retry = _retry_time(delivery, now)
        if retry is None:
            remaining -= 1
        database.write(storage.record_try, delivery, now, sent, retry)
    return delivered, remaining


def _prepare(tx: Transaction, delivery: Delivery) -> tuple[str | None, Notification]:
    """Return the address, unless it or the notification is no longer wanted, and what to say."""
    settings = active_config(tx).settings.loop
    address = next(iter(settings.addresses(delivery.recipient)[delivery.position :]), None)
    if delivery.alarm_id:
        alarm = storage.read_alarm(tx, delivery.alarm_id)
        contents = {}
        if settings.send_content:
            contents = {item: str(read_content(tx, item) or "") for item in alarm.examples}
        return address, notifications.of_alarm(alarm, contents)
    assert delivery.proposal_id
    proposal = storage.read_proposal(tx, delivery.proposal_id)
    return address if proposal.state == "open" else None, notifications.of_proposal(proposal)


def _send(address: str, recipient: str, notification: Notification) -> bool:
    import apprise

    # A redirect would turn the POST into a GET, whose success says nothing about the notification.
    sender = apprise.Apprise(asset=apprise.AppriseAsset(http_redirects=False))
    # Only a whole address is read from the environment, since a password may hold a dollar sign.
    url = os.environ.get(address[1:].strip("{}"), "") if address.startswith("$") else address
    if not url or not sender.add(url):
        log.warning(
            "An address of %r in [loop.notify] is not set, or is no Apprise URL.", recipient
        )
        return False
    return bool(sender.notify(**notification._asdict(), body_format="text"))


def _retry_time(failed: Delivery, now: int) -> int | None:
    """Return when to try again, or None to give up."""
    if failed.tries + 1 >= MAX_TRIES:
        return None
    # The first retry is at the next check. After that the waits double, from a minute to an hour.
    return now + min(HOUR, 60 * SECOND * ((1 << failed.tries) - 1))
