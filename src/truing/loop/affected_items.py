"""The items that were automated between the start of a rise in errors and its stop."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Literal

import msgspec

from truing.errors import InputError
from truing.loop import queries
from truing.loop.results import Alarm
from truing.policy.scopes import Scopes
from truing.policy.values import label_key
from truing.store.times import DAY
from truing.store.transaction import Transaction


class AffectedItems(msgspec.Struct, frozen=True, kw_only=True):
    """Which decisions a breach puts in doubt."""

    forecaster_id: int
    since: int
    until: int
    scopes: Scopes = msgspec.field(name="tolerance")
    place: int

    @classmethod
    def of(cls, alarm: Alarm) -> AffectedItems:
        """Read it from a breach."""
        if alarm.kind != "breach":
            raise InputError(
                f"Alarm {alarm.id} is of the kind {alarm.kind}. Only a breach has items to list."
            )
        return msgspec.convert(alarm.evidence["meanwhile"], cls)

    def items(self, tx: Transaction, question: str) -> list[str]:
        """Give those that nobody has labelled, oldest first. The summaries must be current."""
        days, place = (self.since // DAY, self.until // DAY), scope_placer(self.scopes)
        rows = queries.unlabelled_automated(
            tx, question, self.forecaster_id, days, self.since, scope_column(self.scopes)
        )
        return [item for item, stored in rows if place(stored) == self.place]


def scope_column(scopes: Scopes) -> Literal["cohorts", "predicted"]:
    """Name the column of the decisions table that tells an item's scope."""
    return "cohorts" if scopes.cohort else "predicted"


def scope_placer(scopes: Scopes) -> Callable[[str | None], int]:
    """Make a function that gives an item's place from what its `scope_column` holds."""

    @cache
    def place(stored: str | None) -> int:
        if scopes.cohort and stored:
            stored = msgspec.json.decode(stored).get(label_key(scopes.cohort))
        return scopes.place(stored)

    return place
