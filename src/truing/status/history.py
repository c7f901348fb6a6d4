"""What was done about a question, by whom and why."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from truing.reports import words
from truing.status import queries
from truing.store.daily import Window
from truing.store.times import to_datetime

CHANGES = (
    *("publish", "rollback", "declined", "stop", "pause", "resume"),
    *("changed", "fix", "sent_back", "settings", "guidance_published"),
)
"""The kinds of event that change how a question is decided or reviewed."""


@dataclass(frozen=True, kw_only=True)
class HistoryEntry:
    """An event of one question, with `what` happened put into words."""

    time: datetime
    kind: str
    what: str
    by: str | None
    reason: str | None
    detail: dict[str, Any]


def read_history(window: Window, kinds: Collection[str], limit: int = 2**31) -> list[HistoryEntry]:
    """Give a question's latest events of some kinds, newest first."""
    entries = []
    for row in queries.latest_events(window, kinds, limit):
        detail = msgspec.json.decode(row.detail)
        entries.append(
            HistoryEntry(
                time=to_datetime(row.time),
                kind=row.kind,
                what=_describe(row.kind, detail),
                by=row.actor,
                reason=row.reason,
                detail=detail,
            )
        )
    return entries


def _describe(kind: str, detail: dict[str, Any]) -> str:
    match kind:
        case "publish":
            standing = "certified" if detail["certified"] else "uncertified"
            return f"Policy {detail['version']} for {detail['model'] or 'any model'}, {standing}"
        case "rollback":
            version = detail["version"]
            return f"Rolled back to policy {version}" if version else "Rolled back to shadow"
        case "stop":
            return f"Stopped ({detail['cause']})"
        case "changed":
            return (
                "Change recorded; earlier labels retired"
                if detail["retired"]
                else "Change recorded"
            )
        case "fix":
            return f"Fix for {detail['error_class'] or 'alarm ' + str(detail['alarm'])}"
        case "sent_back":
            return f"{words.count(detail['items'], 'item')} sent back for review"
        case "settings":
            return f"Settings: {words.listing(detail['changed']) or 'first version'}"
        case "declined":
            return f"Proposal {detail['proposal']} declined"
        case "alarm":
            return f"Alarm {detail['alarm']}, {detail['alarm_kind'].replace('_', ' ')}"
    return kind.replace("_", " ").capitalize()
