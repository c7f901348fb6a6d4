"""What has become of the items that a breach puts in doubt, and what was done about an alarm."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import islice

import msgspec

from truing.loop.affected_items import AffectedItems
from truing.loop.results import Alarm
from truing.result import Result
from truing.status.history import HistoryEntry, read_history
from truing.store.daily import Window
from truing.store.times import DAY, to_datetime, to_time
from truing.store.transaction import Transaction


@dataclass(frozen=True, slots=True)
class AffectedItem:
    """One automated item. It gives no answer, so that whoever reads it can still audit blind."""

    item: str
    time: datetime
    state: str
    """One of unreviewed, queued, reviewed, overturned and erased."""
    cohorts: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class FollowUp(Result):
    """An alarm, what was done about it, and for a breach the items that it puts in doubt."""

    main_fields = ("alarm", "states")

    alarm: Alarm
    done: list[HistoryEntry]
    """The fixes and the sendings back, oldest first."""
    items: list[AffectedItem]
    """Those in the cohort that was asked for, oldest first."""
    states: dict[str, int]
    """How many of that cohort's items are in each state, listed or not."""
    cohorts: dict[str, int]
    """How many of all the items have each ``cohort:value``, the commonest first."""


def follow_up(tx: Transaction, alarm: Alarm, cohort: str | None, page: slice, now: int) -> FollowUp:
    """Follow an alarm up, listing a `page` of its items. The summaries must be current."""
    assert alarm.time
    since = Window(tx, alarm.question, to_time(alarm.time) // DAY, now // DAY, now // DAY)
    acts = read_history(since, ("fix", "sent_back"))
    done = [each for each in reversed(acts) if each.detail.get("alarm") == alarm.id]
    if alarm.kind != "breach":
        return FollowUp(alarm=alarm, done=done, items=[], states={}, cohorts={})
    affected, states, cohorts = AffectedItems.of(alarm), Counter[str](), Counter[str]()
    cohorts_of = cache(lambda text: msgspec.json.decode(text or "{}"))
    named = cache(lambda text: [f"{name}:{value}" for name, value in cohorts_of(text).items()])
    for each in affected.counts(tx, alarm.question):
        cohorts.update(dict.fromkeys(named(each.cohorts), each.items))
        if not cohort or cohort in named(each.cohorts):
            states[each.state] += each.items
    rows = (
        r for r in affected.rows(tx, alarm.question) if not cohort or cohort in named(r.cohorts)
    )
    return FollowUp(
        alarm=alarm,
        done=done,
        items=[
            AffectedItem(row.item, to_datetime(row.time), row.state, cohorts_of(row.cohorts))
            for row in islice(rows, page.start, page.stop)
        ],
        states=dict(states),
        cohorts=dict(sorted(cohorts.items(), key=lambda each: (-each[1], each[0]))),
    )
