"""What was done about a question, by whom and why. Every view words a change as this does."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from truing.policy.certificate import Certificate
from truing.reports import words
from truing.reports.certificate import trust_clause
from truing.reports.policy import rule_sentence
from truing.status import queries
from truing.status.settings import settings_changes
from truing.store.controls.cache import state_at
from truing.store.controls.stored import read_policy
from truing.store.daily import Window
from truing.store.events import EventRow
from truing.store.times import to_datetime
from truing.store.transaction import Transaction

CHANGES = (
    *("publish", "rollback", "approved", "declined", "stop", "pause", "resume"),
    *("changed", "fix", "sent_back", "settings", "guidance_published", "guidance_withdrawn"),
    "complete",
)
"""The kinds of event that change how a question is decided or reviewed."""

_STOP_CAUSES = {
    "breach": "errors were over the tolerance",
    "unaudited": "its audits were not being answered",
    "diverted": "the application sent too many of its items to people",
    "retracted": "outcomes that had certified it were no longer declared complete",
    "changed": "its earlier labels were retired",
}
_FIXED_WORDS = {"pause": "Automation paused", "resume": "Pause lifted"}


@dataclass(frozen=True, kw_only=True)
class HistoryEntry:
    """An event of one question, or of the shared settings, with `what` happened put into words."""

    id: int
    time: datetime
    kind: str
    question: str | None
    what: str
    by: str | None
    signed_in: bool | None
    """Whether `by` was signed in, or only gave that name. None if that was not recorded."""
    reason: str | None
    detail: dict[str, Any]

    @property
    def who(self) -> str:
        """Say who acted, and how well that is known."""
        if self.signed_in:
            return f"{self.by} (signed in)"
        if self.by is None:
            return "the settings file" if self.kind in ("settings", "publish") else "Truing"
        if self.by == "loop":
            return "Truing"
        return self.by if self.signed_in is None else f"{self.by} (from a shell)"

    @property
    def why(self) -> str:
        """Give the reason, unless it is the loop's own and `what` has said as much."""
        said = self.by == "loop" and self.kind in ("stop", "publish")
        return "" if said else self.reason or ""


def read_history(window: Window, kinds: Collection[str], limit: int = 2**31) -> list[HistoryEntry]:
    """Give the latest events of some kinds, newest first: a question's and the shared ones."""
    return [_entry(window.tx, row) for row in queries.latest_events(window, kinds, limit)]


def pauses_in_force(tx: Transaction, question: str, time: int) -> list[HistoryEntry]:
    """Give every pause that had not been lifted at a time, oldest first."""
    return [_entry(tx, row) for row in queries.unlifted_pauses(tx, question, time)]


def latest_stop(tx: Transaction, question: str, model: str, time: int) -> HistoryEntry | None:
    """Give the last stop of a model up to a time, whether or not it has ended."""
    rows = queries.events_until(tx, question, "stop", time)
    own = (row for row in rows if msgspec.json.decode(row.detail)["model"] == model)
    return next((_entry(tx, row) for row in own), None)


def stop_cause(detail: dict[str, Any]) -> str:
    """Say why a stop was made, given its event's detail, to follow "because"."""
    if (detail["cause"], detail.get("scope")) == ("breach", "recall"):
        return "recall was under its floor"
    return _STOP_CAUSES[detail["cause"]]


def proposal_parts(summary: str) -> tuple[str, str]:
    """Divide a proposal's summary into what is proposed and the evidence for it, if any."""
    proposed, mark, evidence = summary.partition(" Labels at that confidence")
    return proposed, (mark + evidence).lstrip()


def thresholds_text(certificate: Certificate) -> str:
    """Say what a certificate automates, and what it promises."""
    parts, score = [], "ranker's score" if certificate.ranker else "confidence"
    for limit in certificate.limits:
        if limit.threshold is not None:
            scope = words.shorten(certificate.scopes.name(limit.value))
            where = "" if len(certificate.limits) == 1 else " for all others"
            parts.append(
                f"{words.threshold(limit.threshold)} or more"
                f"{where if limit.value is None else f' for {scope}'} "
                f"(at most {words.stated(limit.max_error)} wrong{trust_clause([limit])})"
            )
    text = f"a {score} of {words.listing(parts, most=12)}"
    only = certificate.population
    return f"{text}, only where {words.shorten(str(only))}" if only else text


def _entry(tx: Transaction, row: EventRow) -> HistoryEntry:
    detail = msgspec.json.decode(row.detail)
    return HistoryEntry(
        id=row.id,
        time=to_datetime(row.time),
        kind=row.kind,
        question=row.question,
        what=_describe(tx, row, detail),
        by=row.actor,
        signed_in=None if row.signed_in is None else bool(row.signed_in),
        reason=row.reason,
        detail=detail,
    )


def _describe(tx: Transaction, row: EventRow, detail: dict[str, Any]) -> str:
    match row.kind:
        case "publish" | "rollback":
            return _policy_change(tx, row, detail)
        case "approved" | "declined":
            proposed, _ = proposal_parts(detail["summary"])
            return f"Proposal {detail['proposal']} {row.kind}: {proposed.removesuffix('.')}"
        case "stop":
            scope = {None: "", "*": " for all other items"}.get(detail["scope"])
            where = f" for {detail['scope']}" if scope is None else scope
            cause = stop_cause(detail)
            return f"Automation by {words.shorten(detail['model'])} stopped{where}: {cause}"
        case "changed":
            return "Change recorded" + ("; earlier labels retired" if detail["retired"] else "")
        case "fix":
            about = f" ({detail['error_class']})" if detail["error_class"] else ""
            return f"Fix recorded for alarm {detail['alarm']}{about}"
        case "complete":
            answer, day = words.shorten(detail["covers"]), detail["complete_to"][:10]
            skipped = detail.get("skipped")
            apart = f"; {words.count(skipped, 'unknown id')} skipped" if skipped else ""
            return f"Outcomes declared complete for “{answer}” up to {day}{apart}"
        case "sent_back":
            return f"{words.count(detail['items'], 'item')} sent back for review"
        case "settings":
            whose = "Settings" if row.question else "Shared settings"
            changes = settings_changes(tx, row.question, detail["version"])
            if changes is None:
                return f"{whose} first recorded"
            return f"{whose} changed: {'; '.join(changes)}" if changes else f"{whose} confirmed"
        case "alarm":
            return f"Alarm {detail['alarm']}, {detail['alarm_kind'].replace('_', ' ')}"
    return _FIXED_WORDS.get(row.kind) or row.kind.replace("_", " ").capitalize()


def _policy_change(tx: Transaction, row: EventRow, detail: dict[str, Any]) -> str:
    """Say what a policy automates. Only an approval lifts a stop, so say if one outlasts it."""
    assert row.question
    version, key = detail["version"], detail["forecaster_id"]
    if not version:
        return "Rolled back to shadow"
    policy = read_policy(tx, row.question, version)
    name = f"policy {version} for {words.shorten(policy.forecaster.model) or 'any model'}"
    after, last = state_at(tx, row.question, row.time), None
    if stop := after and after.controls.stops.get(key):
        last = latest_stop(tx, row.question, policy.forecaster.model, row.time)
    by_loop = detail.get("origin") == "loop" and row.actor == "loop" and not row.signed_in
    if by_loop and (
        not policy.flag or policy.rule == read_policy(tx, row.question, detail["replaces"]).rule
    ):
        text = f"Scores recalibrated in {name}, with no new threshold"
        if policy.within_capacity:
            text = f"P{name[1:]} reviews from an expected cost of {words.money(policy.review_over)}"
    else:
        does = "automates nothing"
        if policy.certificate and policy.certificate.certified:
            does = f"is certified for {thresholds_text(policy.certificate)}"
        elif policy.rule and not policy.certificate:
            does = f"is {'' if policy.certified else 'un'}certified. {rule_sentence(policy)[:-1]}"
        text = f"P{name[1:]} {does}"
        if row.kind == "rollback":
            text = f"Rolled back to {name}, which {does}"
    if after and stop and last and last.id < row.id:
        if last.detail.get("scope") == "recall" and not (policy.flag or after.settings.flag_goal):
            return f"{text}. It has no floor on recall, so the stop ends at the next check"
        where = "" if stop.names == ("*",) else f" for {words.listing(stop.names)}"
        text += f". Automation stays stopped{where}"
    return text
