"""The items that were automated between the start of a rise in errors and its stop."""

from __future__ import annotations

from functools import cache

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
        cohort, days = self.scopes.cohort, (self.since // DAY, self.until // DAY)
        rows = queries.unlabelled_automated(
            tx, question, self.forecaster_id, days, self.since, "cohorts" if cohort else "predicted"
        )

        @cache
        def within(stored: str | None) -> bool:
            if cohort and stored:
                stored = msgspec.json.decode(stored).get(label_key(cohort))
            return self.scopes.place(stored) == self.place

        return [item for item, stored in rows if not self.scopes.each or within(stored)]
