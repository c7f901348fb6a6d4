"""Bringing up to date a summary that deciding never touches.

Each step is worked out on a snapshot, so only the writing of it holds up a decision. A summary's
progress is a struct of its own, whose defaults say that nothing has been taken in.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec

from truing.store.database import Database
from truing.store.transaction import Transaction

Progress = TypeVar("Progress", bound=msgspec.Struct)


@dataclass(frozen=True)
class Step(Generic[Progress]):
    """How far a step gets, how to write it, and whether it reaches the end."""

    reached: Progress
    write: Callable[[Transaction], None]
    is_last: bool


@dataclass(frozen=True)
class Summary(Generic[Progress]):
    """The name under which a summary's progress is stored, and the type of that progress."""

    name: str
    progress_type: type[Progress]

    def progress(self, tx: Transaction) -> Progress:
        """Say how far the summary goes."""
        body = tx.value("SELECT body FROM summary_progress WHERE summary = ?", (self.name,))
        return msgspec.json.decode(body or "{}", type=self.progress_type)

    def catch_up(
        self,
        database: Database,
        next_step: Callable[[Transaction, Progress], Step[Progress] | None],
    ) -> None:
        """Take steps until the last, or until `next_step` finds nothing to do."""
        while True:
            with database.read() as tx:
                done = self.progress(tx)
                step = next_step(tx, done)
            if step is None or (database.write(self._record, done, step) and step.is_last):
                return

    def _record(self, tx: Transaction, done: Progress, step: Step[Progress]) -> bool:
        """Write a step, unless another process has taken it meanwhile."""
        if self.progress(tx) != done:
            return False
        step.write(tx)
        tx.execute(
            """INSERT INTO summary_progress (summary, body) VALUES (?, ?)
            ON CONFLICT (summary) DO UPDATE SET body = excluded.body""",
            (self.name, msgspec.json.encode(step.reached).decode()),
        )
        return True
