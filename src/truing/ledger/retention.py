"""Erasure, retention, and default answers for tasks past their deadline."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from time import monotonic, sleep
from typing import Any, ClassVar

from truing.errors import StorageError
from truing.intake.requests import item_id, signed
from truing.ledger.base import Base
from truing.loop.upkeep import watch_upkeep
from truing.result import Result
from truing.review.erasure import erase_items
from truing.settings.question import MODEL_ANSWER
from truing.store import erasure, tasks, traces, wordings
from truing.store.controls.cache import QuestionState, active_config
from truing.store.events import add_event
from truing.store.labels import resolve
from truing.store.retention_clock import SLACK, Reading, read_clock, save_reading
from truing.store.times import DAY, HOUR
from truing.store.transaction import Transaction

_STEP = 2000
_ERASED_AT_ONCE = 200
_MOST_OVERDUE = 1_000_000
_ERASE_SECONDS, _TIDY_SECONDS = 10, 30
"""How long each call works at clearing the files, before it leaves the rest to a later check."""

_ALWAYS_KEPT = "ids, cohorts, amounts, scores, routes, times, and answers chosen from a list"
_VALUES_KEPT = "the values of fields, and guidance published from the items"
_SHARED_WORDING = "the wording of a request that other items or a policy share"
_SEALED_WORDING = "the wording of a request, which Truing 0.1.0 sealed into the hash chain"
_SEALED_TRUTH = "an imported truth that is no label, which Truing 0.1.0 sealed into the hash chain"


@dataclass(frozen=True, kw_only=True)
class Erased(Result):
    """What an erasure removed, and what it did not.

    Attributes
    ----------
    items
        How many items were erased.
    values
        Whether their fields' values went too.
    kept
        What the ledger still holds of them, in words.
    pending
        Why the database's files may still hold old copies, or None if they are clear. Nothing can
        read those through the ledger. A later check clears them, or raises an alarm.
    """

    presenter: ClassVar[str] = "truing.ledger.presenting:present_erased"

    items: int
    values: bool
    kept: tuple[str, ...]
    pending: str | None


class Retention(Base):
    """Erasure, retention and deadlines."""

    def erase(
        self,
        items: str | int | Iterable[str | int],
        *,
        by: str,
        reason: str,
        keep_values: bool = False,
    ) -> Erased:
        """Remove items' content, attachments and values for good.

        Scores, routes, cohorts, amounts and whether each answer was right are kept, and open tasks
        are withdrawn. It works in short steps, so decisions go on meanwhile.

        Parameters
        ----------
        items
            One id, or several.
        by, reason
            Who erases them and why, for the record.
        keep_values
            Whether to keep the values of their fields, and guidance published from them.

        Returns
        -------
        Erased
            How many items were erased, what was kept, and whether clearing the files is pending.

        Raises
        ------
        NotFoundError
            If an id is unknown. Nothing is erased.
        StorageError
            If the database fails. The message says how many items were erased before that.

        Examples
        --------
        >>> import truing
        >>> ledger = truing.open(":memory:")
        >>> urgent = {"kind": "yes_no", "model": "m-1", "threshold": 0.9}
        >>> _ = ledger.configure({"questions": {"urgent": urgent}})
        >>> _ = ledger.decide("urgent", item="t-1", model="m-1", probability=0.5, content="Help!")
        >>> erased = ledger.erase("t-1", by="owner", reason="The customer asked")
        >>> erased.items, erased.pending
        (1, None)
        >>> ledger.close()
        """
        who, values = signed(by, reason), not keep_values
        several = items if isinstance(items, Iterable) and not isinstance(items, str) else [items]
        names = [*dict.fromkeys(map(item_id, several))]
        with self.database.read() as tx:
            erasure.check_held(tx, names)
            found = wordings.find(tx, names)
            kept = {
                _ALWAYS_KEPT: True,
                _VALUES_KEPT: keep_values,
                _SHARED_WORDING: found.shared,
                _SEALED_WORDING: found.sealed,
                _SEALED_TRUTH: erasure.stray_truths(tx, names),
            }
        self._erase_in_steps(names, values, who, found, due=0)
        pending = traces.clear(self.database, self._now(), _ERASE_SECONDS, all_due=True)
        return Erased(
            items=len(names),
            values=values,
            kept=tuple(what for what, is_kept in kept.items() if is_kept),
            pending=pending.reason if pending else None,
        )

    def tidy(self) -> None:
        """Give overdue items their default answer, and erase what is past its retention.

        `check` does this itself, so call it only to act on deadlines between checks. It also goes
        on with any pending clearing of the files.

        Raises
        ------
        StorageError
            If the database is busy or out of reach.
        """
        self._answer_overdue_items()
        now = self._now()
        clock = self._apply_retention(now)
        pending = traces.clear(self.database, now, _TIDY_SECONDS)
        watch_upkeep(self.database, now, clock, pending)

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

    def _apply_retention(self, now: int) -> Reading | None:
        """Erase what has expired. Return what retention made of the clock, if it is switched on."""
        with self.database.read() as tx:
            retention = active_config(tx).settings.retention
            periods = {
                True: retention.values_days,
                False: retention.content_days or retention.values_days,
            }
            if not periods[False]:
                return None
            clock, is_new = read_clock(tx, now)
            due = traces.last_cleared(tx, now) + int(retention.rebuild_days * DAY)
        if is_new:
            self.database.write(save_reading, clock)
        for values, days in periods.items():
            while days and self._expire(days, values, clock.believed, now + SLACK, due):
                pass
        return clock

    def _expire(self, days: float, values: bool, believed: int, future: int, due: int) -> bool:
        """Erase the next items that have passed a retention period. Say if there may be more."""
        with self.database.read() as tx:
            expired = erasure.next_expired(tx, believed - int(days * DAY), future, values, _STEP)
            if not expired:
                return False
            found = wordings.find(tx, expired.items)
        who = {"reason": f"Retention of {days:g} days"}
        self._erase_in_steps(expired.items, values, who, found, due, only_unerased=True)
        self.database.write(_pass_expired, expired, values, who, self._now(), due)
        return True

    def _erase_in_steps(
        self,
        items: Sequence[str],
        values: bool,
        who: dict[str, Any],
        found: wordings.Wordings,
        due: int,
        *,
        only_unerased: bool = False,
    ) -> None:
        done = 0
        try:
            while some := items[done : done + _ERASED_AT_ONCE]:
                with self.database.read() as tx:
                    some = some[: erasure.first_step(tx, some)]
                    wanted = erasure.unerased(tx, some, values) if only_unerased else some
                began = monotonic()
                if wanted:
                    self.database.write(_erase, wanted, values, who, self._now(), due)
                done += len(some)
                if done < len(items):
                    sleep((monotonic() - began) / 4)  # other processes find the ledger free
            if found.unused:
                self.database.write(_erase_wordings, found, items, due)
        except StorageError as error:
            if not done:
                raise
            raise type(error)(
                f"The first {done:,} of {len(items):,} items were erased, and then the database "
                "failed or stayed busy. Repeat the call to finish the erasure."
            ) from error


def _erase(
    tx: Transaction, items: Sequence[str], values: bool, who: dict[str, Any], time: int, due: int
) -> None:
    event_id = add_event(tx, "erase", time, **who, items=len(items), values=values)
    touched = erasure.erase(tx, items, values, event_id, time)
    traces.note(tx, touched.changed | erase_items(tx, items, values), touched.grown, due)


def _erase_wordings(
    tx: Transaction, found: wordings.Wordings, items: Sequence[str], due: int
) -> None:
    if wordings.erase(tx, found, items):
        traces.note(tx, ["forecasters"], [], due)


def _pass_expired(
    tx: Transaction,
    expired: erasure.Expired,
    values: bool,
    who: dict[str, Any],
    time: int,
    due: int,
) -> None:
    """Move retention's cursor past some items, erasing whatever has just been added to them."""
    if items := erasure.unerased(tx, expired.items, values):
        _erase(tx, items, values, who, time, due)
    erasure.move_cursor(tx, expired.last_id, values)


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
