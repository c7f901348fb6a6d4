"""The audits by which a model is judged now: those since its last stop, and since any change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from truing.loop.turn import LOOP
from truing.review.queue import QueueStatus
from truing.status.audited import Audited, read_audited
from truing.status.models import Model
from truing.store.controls.cache import QuestionState
from truing.store.daily import Window, read_sums
from truing.store.events import EventRow
from truing.store.times import DAY

RECENT_DAYS = 30
"""The days whose audits say whether a question is safe now."""
RECENT_KINDS = ("stop", "changed", "publish", "rollback")
"""The kinds of event that set earlier audits aside."""


@dataclass(frozen=True, kw_only=True)
class ModelEvidence:
    """A model in use, with its audits since any stop."""

    model: Model
    audited: Audited
    days: str
    """Which days those audits are of, as a phrase. It is empty if they are the status's own."""
    fresh: Audited
    """Those since the last recorded change or new uncertified rule. Only they can show it safe."""
    changed: bool
    """There has been such a change, and no threshold has been certified since."""


def read_evidence(
    model: Model,
    *,
    recent: Window,
    state: QuestionState,
    events: Sequence[EventRow],
    queue: QueueStatus,
    days: str,
    audited: Audited | None,
) -> ModelEvidence:
    """Gather a model's audits of the `recent` days, unless they are `audited` already.

    `events` are the question's, newest first, and `days` words the recent ones. Audits up to a stop
    describe what was stopped, and are left out.
    """
    changed, recertified, change_day = False, False, 0
    is_certified = model.standing == "certified"
    for event in events:
        if event.time < recent.times[0]:
            break
        detail = msgspec.json.decode(event.detail)
        by_owner = detail.get("version") == model.policy_version and event.actor != LOOP
        new_rule = by_owner and detail.get("replaces") and not is_certified
        if event.kind == "stop" and detail["model"] == model.model:
            days, audited = " since the stop", None
            recent = recent._replace(first=event.time // DAY + 1)
        elif by_owner and is_certified and detail.get("origin") == LOOP:
            recertified = True
        elif event.kind == "changed" or new_rule:
            changed |= not recertified
            change_day = max(change_day, event.time // DAY)

    def read(window: Window) -> Audited:
        whole = read_sums(window, "all", model.id)[""]
        found = whole.automated_errors.rate()
        return read_audited(window, state, queue, whole, found, scopes_of=model.id, only=model.id)

    audited = audited or read(recent)
    fresh = read(recent._replace(first=change_day + 1)) if change_day >= recent.first else audited
    return ModelEvidence(model=model, audited=audited, days=days, fresh=fresh, changed=changed)
