"""Erasure, retention, and default answers for tasks past their deadline."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from truing.errors import OverloadedError
from truing.intake.requests import item_id, signed
from truing.ledger.base import Base
from truing.result import Result
from truing.review.erasure import erase_items
from truing.settings.question import MODEL_ANSWER
from truing.store import erasure, tasks
from truing.store.controls.cache import QuestionState, active_config
from truing.store.events import add_event, read_events
from truing.store.labels import resolve
from truing.store.times import DAY, HOUR, to_time
from truing.store.transaction import Transaction

_STEP = 2000
_MOST_OVERDUE = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Erased(Result):
    """What an erasure removed.

    Attributes
    ----------
    items
        How many items were erased.
    values
        Whether their fields' values went too.
    """

    presenter: ClassVar[str] = "truing.ledger.presenting:present_erased"

    items: int
    values: bool


class Retention(Base):
    """Erasure, retention and deadlines."""

    def erase(
        self, items: str | int | Iterable[str | int], *, by: str, reason: str, values: bool = False
    ) -> Erased:
        """Remove items' content and attachments for good.

        Scores, routes, cohorts, amounts and whether each answer was right are kept, and open tasks
        are withdrawn. The database's files are then rebuilt, while other writers wait; so erase
        many items in one call.

        Parameters
        ----------
        items
            One id, or several.
        by, reason
            Who erases them and why, for the record.
        values
            Whether to remove the values of their fields too.

        Returns
        -------
        Erased
            How many items were erased.

        Raises
        ------
        NotFoundError
            If an id is unknown. Nothing is erased.
        OverloadedError
            If a long read keeps old copies in the files. Erase again once it has finished.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:")
        >>> urgent = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> _ = ledger.configure({"questions": {"urgent": urgent}})
        >>> _ = ledger.decide("urgent", item="t-1", model="m-1", probability=0.5, content="Help!")
        >>> ledger.erase("t-1", by="owner", reason="The customer asked").items
        1
        >>> ledger.close()
        """
        who = signed(by, reason)
        several = items if isinstance(items, Iterable) and not isinstance(items, str) else [items]
        names = [*dict.fromkeys(map(item_id, several))]
        with self.database.transaction() as tx:
            erasure.check_held(tx, names)
        for start in range(0, len(names), _STEP):
            self.database.write(_erase, names[start : start + _STEP], values, who, self._now())
        self._scrub()
        return Erased(items=len(names), values=values)

    def tidy(self) -> None:
        """Give overdue items their default answer, and erase what is past its retention.

        `check` does this itself, so call it only to act on deadlines between checks.

        Raises
        ------
        StorageError
            If the database is busy or out of reach.
        """
        self._answer_overdue_items()
        self._apply_retention()

    def _answer_overdue_items(self) -> None:
        with self.database.read() as tx:
            state = active_config(tx)
            overdue = {
                name: tasks.overdue(tx, name, self._now() - int(hours * HOUR), _MOST_OVERDUE)
                for name in state.names(tx)
                if (hours := state.question(tx, name).settings.deadline_hours)
            }
        for name, ids in overdue.items():
            for start in range(0, len(ids), _STEP):
                self.database.write(_answer_overdue, name, ids[start : start + _STEP], self._now())

    def _apply_retention(self) -> None:
        with self.database.read() as tx:
            retention = active_config(tx).settings.retention
        periods = retention.values_days, retention.content_days or retention.values_days
        for days, values in zip(periods, (True, False), strict=True):
            while days and self.database.write(_expire, days, values, self._now()):
                pass
        with self.database.read() as tx:
            due = _scrub_is_due(tx, self._now() - int(retention.rebuild_days * DAY))
        if due:
            with suppress(OverloadedError):  # a long read is in the way; the next call tries again
                self._scrub()

    def _scrub(self) -> None:
        with self.database.read() as tx:
            reached = erasure.last_erasure(tx)
        if self.database.scrub(erasure.holders()):
            self.database.write(lambda tx: add_event(tx, "scrub", self._now(), erasures=reached))


def _erase(
    tx: Transaction, items: Sequence[str], values: bool, who: dict[str, Any], time: int
) -> None:
    event_id = add_event(tx, "erase", time, **who, items=len(items), values=values)
    erasure.erase(tx, items, values, event_id, time)
    erase_items(tx, items, values)


def _scrub_is_due(tx: Transaction, before: int) -> bool:
    """Say whether something was erased since the files were last rebuilt, long enough ago."""
    erased = erasure.last_erasure(tx)
    for scrub in read_events(tx, kind="scrub", limit=1):
        return erased != scrub.detail["erasures"] and to_time(scrub.time) // DAY <= before // DAY
    return erased is not None


def _expire(tx: Transaction, days: float, values: bool, time: int) -> bool:
    """Erase the next items that have passed a retention period. Say whether there may be more."""
    expired = erasure.take_expired(tx, time - int(days * DAY), values, _STEP)
    if not expired:
        return False
    if items := erasure.unerased(tx, expired, values):
        _erase(tx, items, values, {"reason": f"Retention of {days:g} days"}, time)
    return True


def _answer_overdue(tx: Transaction, name: str, ids: Sequence[int], time: int) -> None:
    """Let the default stand for those of some overdue decisions that still have no answer."""
    state, answered = active_config(tx).question(tx, name), []
    for decision, forecaster_id in tasks.unanswered(tx, ids):
        if (answer := _default_answer(state, forecaster_id, decision.answer)) is not None:
            answered.append((decision, answer))
    if answered:
        resolve(tx, state.question, answered, time, "default")
        tasks.withdraw_tasks(tx, [decision.id for decision, _ in answered], audits=False)
        add_event(tx, "default", time, question=name, items=len(answered), certified=False)


def _default_answer(state: QuestionState, forecaster_id: int, answer: str | None) -> str | None:
    stated = state.settings.default_answer
    if stated != MODEL_ANSWER or stated in state.labels:
        return stated and state.question.parse_answer(stated)
    # Letting the model's answer stand would get round a pause, or a stop after a breach.
    held = state.controls.paused or forecaster_id in state.controls.stops
    return None if held else answer
