"""Erasure, retention, and default answers for tasks past their deadline."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from truing.errors import NotFoundError, OverloadedError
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
_LAST_ERASURE = "SELECT max(id) FROM erasures"


@dataclass(frozen=True, kw_only=True)
class Erased(Result):
    """What an erasure removed."""

    presenter: ClassVar[str] = "truing.ledger.presenting:present_erased"

    items: int
    values: bool


class Retention(Base):
    """Erasure, retention and deadlines."""

    def erase(
        self, items: str | int | Iterable[str | int], *, by: str, reason: str, values: bool = False
    ) -> Erased:
        """Remove items' content and attachments for good, and with `values` their fields' values.

        Scores, routes, cohorts, amounts and whether each answer was right are kept, and open tasks
        are withdrawn. The database's files are then rebuilt, while other writers wait; so erase
        many items in one call.
        """
        who = signed(by, reason)
        several = items if isinstance(items, Iterable) and not isinstance(items, str) else [items]
        names = [*dict.fromkeys(map(item_id, several))]
        with self.database.transaction() as tx:
            known = tx.column(
                """SELECT item FROM decisions WHERE item IN [:items]
                UNION SELECT item FROM contents WHERE item IN [:items]
                UNION SELECT item FROM attachments WHERE item IN [:items]""",
                {"items": tx.list(names)},
            )
            if unknown := {*names}.difference(known):
                more = f" or {len(unknown) - 1:,} more of these" if len(unknown) > 1 else ""
                raise NotFoundError(
                    f"The ledger has no item {min(unknown)!r}{more}, so nothing was erased. "
                    "Check the ids."
                )
        for start in range(0, len(names), _STEP):
            self.database.write(_erase, names[start : start + _STEP], values, who, self._now())
        self._scrub()
        return Erased(items=len(names), values=values)

    def tidy(self) -> None:
        """Give overdue items their default answer, and apply retention. `check` does so itself."""
        with self.database.read() as tx:
            state = active_config(tx)
            retention = state.settings.retention
            overdue = {
                name: tasks.overdue(tx, name, self._now() - int(hours * HOUR), _MOST_OVERDUE)
                for name in state.names(tx)
                if (hours := state.question(tx, name).settings.deadline_hours)
            }
        for name, ids in overdue.items():
            for start in range(0, len(ids), _STEP):
                self.database.write(_answer_overdue, name, ids[start : start + _STEP], self._now())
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
            reached = tx.value(_LAST_ERASURE)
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
    erased = tx.value(_LAST_ERASURE)
    for scrub in read_events(tx, kind="scrub", limit=1):
        return erased != scrub.detail["erasures"] and to_time(scrub.time) // DAY <= before // DAY
    return erased is not None


def _expire(tx: Transaction, days: float, values: bool, time: int) -> bool:
    """Erase the next items that have passed a retention period. Say whether there may be more."""
    column = "values_expired" if values else "contents_expired"
    rows = tx.rows(
        f"""SELECT id, item, time FROM decisions WHERE id > (SELECT {column} FROM ledger)
        ORDER BY id LIMIT {_STEP}"""
    )
    before = time - int(days * DAY)
    expired = rows[: next((at for at, row in enumerate(rows) if row.time > before), None)]
    if not expired:
        return False
    if items := erasure.unerased(tx, [row.item for row in expired], values):
        _erase(tx, items, values, {"reason": f"Retention of {days:g} days"}, time)
    tx.execute(f"UPDATE ledger SET {column} = ?", (expired[-1].id,))
    return True


def _answer_overdue(tx: Transaction, name: str, ids: Sequence[int], time: int) -> None:
    """Let the default stand for those of some overdue decisions that still have no answer."""
    state, answered = active_config(tx).question(tx, name), []
    for row in tx.rows(
        """SELECT id, item, route, answer, forecaster_id FROM decisions d WHERE id IN [?]
            AND NOT EXISTS (SELECT 1 FROM resolutions r WHERE r.decision_id = d.id)""",
        (tx.list(ids),),
    ):
        if (answer := _default(state, row)) is not None:
            resolve(tx, state.question, row, answer, time, "default")
            answered.append(row.id)
    if answered:
        tasks.withdraw_tasks(tx, answered, audits=False)
        add_event(tx, "default", time, question=name, items=len(answered), certified=False)


def _default(state: QuestionState, row: Any) -> str | None:
    stated = state.settings.default_answer
    if stated != MODEL_ANSWER or stated in state.labels:
        return stated and state.question.parse_answer(stated)
    # Letting the model's answer stand would get round a pause, or a stop after a breach.
    held = state.controls.paused or row.forecaster_id in state.controls.stops
    return None if held else row.answer
