"""What was done about a question, by whom and why."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from truing.reports import words
from truing.store.daily import Window
from truing.store.times import to_datetime

CHANGES = (
    *("publish", "rollback", "declined", "stop", "pause", "resume"),
    *("changed", "fix", "sent_back", "settings", "guidance_published"),
)


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One recorded action."""

    time: datetime
    kind: str
    what: str
    by: str | None
    reason: str | None
    detail: dict[str, Any]


def read_history(window: Window, kinds: Collection[str], limit: int = 2**31) -> list[Entry]:
    """Give a question's latest events of some kinds, newest first."""
    rows = window.tx.rows(
        """SELECT * FROM events WHERE question = ? AND time >= ? AND time < ? AND kind || '' IN [?]
        ORDER BY id DESC LIMIT ?""",
        (window.question, *window.times, window.tx.list(kinds), limit),
    )
    return [
        Entry(
            time=to_datetime(row.time),
            kind=row.kind,
            what=_what(row.kind, detail),
            by=row.actor,
            reason=row.reason,
            detail=detail,
        )
        for row in rows
        for detail in [msgspec.json.decode(row.detail)]
    ]


def _what(kind: str, detail: dict[str, Any]) -> str:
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
            return "Change recorded" + "; earlier labels retired" * bool(detail["retired"])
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
