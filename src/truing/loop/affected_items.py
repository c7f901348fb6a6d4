"""The items that were automated between the start of a rise in errors and its stop."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeVar

import msgspec

from truing.errors import InputError
from truing.loop.affected_queries import (
    AutomatedCount,
    AutomatedRow,
    AutomatedSpan,
    controls_made_at,
)
from truing.loop.results import Alarm
from truing.loop.stored_scopes import scope_column, scope_placer
from truing.policy.scopes import Scopes
from truing.store.controls.stored import controls_by_id
from truing.store.transaction import Transaction

_Row = TypeVar("_Row")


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

    def rows(self, tx: Transaction, question: str) -> Iterator[AutomatedRow]:
        """Give all of them, oldest first. The summaries must be current."""
        return self._in_scope(self._span(tx, question).rows())

    def counts(self, tx: Transaction, question: str) -> list[AutomatedCount]:
        """Count them by cohorts and state. The summaries must be current."""
        return [*self._in_scope(self._span(tx, question).counts())]

    def items(self, tx: Transaction, question: str) -> list[str]:
        """Give the ids of those that nobody has labelled."""
        rows = self.rows(tx, question)
        return [row.item for row in rows if row.state not in ("reviewed", "overturned")]

    def _span(self, tx: Transaction, question: str) -> AutomatedSpan:
        stop = self._stop(tx, question)
        return AutomatedSpan(tx, question, self.forecaster_id, self.since, self.until, stop)

    def _in_scope(self, rows: Iterable[_Row]) -> Iterator[_Row]:
        place, column = scope_placer(self.scopes), scope_column(self.scopes)
        return (row for row in rows if place(getattr(row, column)) == self.place)

    def _stop(self, tx: Transaction, question: str) -> int | None:
        """Find the controls that made the stop. Items are automated while a check is at work."""
        value = [*self.scopes.rates][self.place]
        for each in controls_made_at(tx, question, self.until):
            stop = controls_by_id(tx, each).stops.get(self.forecaster_id)
            if stop and value in stop.values:
                return each
        return None
