"""One question's turn of the loop.

A turn reads one consistent view and notes what to write, so that decisions never wait for its
arithmetic. Its writes are then made together, provided that nothing which it relied on has changed.

The *subject* of an alarm or a proposal is a key for what it concerns, such as a forecaster's scope.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import Any

from truing.loop import queries
from truing.loop.budget import read_budget
from truing.loop.memory.question import decode_memory, encode_memory
from truing.loop.messages import actions
from truing.loop.notices import storage
from truing.loop.results import Action, Alarm, AlarmKind, Proposal, ProposalState
from truing.loop.traffic import RecentTraffic
from truing.policy.scopes import Stop
from truing.settings.audit_plan import AuditPlan
from truing.settings.budget import Budget
from truing.store.controls.cache import active_config
from truing.store.controls.stored import set_stop
from truing.store.daily import Window
from truing.store.events import add_event
from truing.store.times import DAY, to_datetime
from truing.store.transaction import Transaction
from truing.store.truths import Declarations, read_declarations

LOOP = "loop"
"""Who the ledger says did what the loop does."""


class Turn:
    """What is known of a question now, and what is to be done about it."""

    def __init__(self, tx: Transaction, question: str, now: int) -> None:
        self.tx, self.name, self.now, self.today = tx, question, now, now // DAY
        self.state = active_config(tx).question(tx, question)
        self.settings = self.state.settings
        self._stored = queries.stored_memory(tx, question)
        self.memory = decode_memory(self._stored)
        self.new_day = self.memory.day != self.today
        self.last_label_seen = self.memory.last_label
        """The id of the last label that an earlier turn took in."""
        self.has_new_declaration = False
        """Whether an import has finished since, or the end of a training or of outcomes is new."""
        self.open_alarms = storage.open_alarms(tx, question)
        self.proposals = storage.undecided_proposals(tx, question)
        """Those that are waiting or open, by subject."""
        self._new_proposals: set[str] = set()
        self.alarms: dict[tuple[AlarmKind, str], Alarm] = {}
        """Those whose cause still holds, by kind and subject. The rest will be closed."""
        self.actions: list[Action] = []
        self._writes: list[Callable[[Transaction], object]] = []
        self._wanted_stops: dict[int, Callable[[], Stop | None]] = {}

    @cached_property
    def traffic(self) -> RecentTraffic:
        """The question's recent traffic."""
        return RecentTraffic(self.tx, self.name, self.today)

    @cached_property
    def audit_rate(self) -> float:
        """The audit rate when nothing has raised it."""
        plan = AuditPlan(self.settings, self.state.controls.traffic, None, in_full=False)
        return plan.rates({}, None)[0]

    @cached_property
    def budget(self) -> Budget:
        """What the question's items come to in tasks."""
        return read_budget(self.tx, self.state, self.traffic, self.now)

    @cached_property
    def last_decision(self) -> int:
        """The id after which labels are fresh."""
        return self.tx.last_id("decisions")

    @cached_property
    def declarations(self) -> Declarations:
        """For which answers the outcomes are complete. `truing.loop.matured` reads their items."""
        return read_declarations(self.tx, self.name)

    @property
    def matured_until(self) -> int | None:
        """The last moment that every such declaration covers, or None if there is none."""
        return min((each.last_time for each in self.declarations.values()), default=None)

    def window(self, first: int, last: int) -> Window:
        """Give the question's days from `first` to `last`, as they stand today."""
        return Window(self.tx, self.name, first, last, self.today)

    def later(self, write: Callable[..., object], *arguments: Any, **options: Any) -> None:
        """Note a call of ``write(tx, ...)``."""
        self._writes.append(lambda tx: write(tx, *arguments, **options))

    def enforce_stop(self, forecaster_id: int, wanted: Callable[[], Stop | None]) -> None:
        """Have `commit` put in force the stop that `wanted` returns at that time."""
        self._wanted_stops[forecaster_id] = wanted

    def _changed_stops(self) -> dict[int, Stop | None]:
        in_force = self.state.controls.stops
        wanted = {key: find() for key, find in self._wanted_stops.items()}
        return {key: stop for key, stop in wanted.items() if stop != in_force.get(key)}

    def record(
        self, kind: str, summary: str, *, packed: Mapping[str, bytes] | None = None, **evidence: Any
    ) -> None:
        """Note an action with its evidence. Only the ledger keeps what is `packed`."""
        action = Action(kind=kind, question=self.name, summary=summary, evidence=evidence)
        self.actions.append(action)
        detail = {**evidence, **(packed or {})}
        self.later(add_event, kind, self.now, question=self.name, by=LOOP, reason=summary, **detail)

    def alarm(self, kind: AlarmKind, subject: object = "", **fields: Any) -> bool:
        """Raise an alarm, or bring an open one up to date. Say whether it is new."""
        key = kind, str(subject)
        self.alarms[key] = Alarm(kind=kind, question=self.name, **fields)
        return key not in self.open_alarms

    def keep_alarm(self, kind: AlarmKind, subject: object | None = None) -> None:
        """Leave an alarm open as it is; without a `subject`, all of its kind."""
        for key, alarm in self.open_alarms.items():
            if key[0] == kind and (subject is None or key[1] == str(subject)):
                self.alarms.setdefault(key, alarm)

    def keep_alarms(self) -> None:
        """Leave every alarm open, in a turn that does not look into their causes."""
        self.alarms = self.open_alarms | self.alarms

    def end_of_wait(self, subject: str) -> datetime | None:
        """Say when a looser threshold may be approved, counting from the first evidence for one."""
        if not (days := self.settings.loop.wait_days):
            return None
        earlier = self.proposals.get(subject)
        return (earlier and earlier.opens) or to_datetime(self.now + days * DAY)

    def propose(self, subject: str, proposal: Proposal) -> None:
        """Make a proposal, in place of any on the same subject. It waits until it `opens`."""
        waits = proposal.opens and proposal.opens > to_datetime(self.now)
        summary = f"{proposal.summary} {self.state.question.leeway}".rstrip()
        proposal = replace(proposal, summary=summary, state="waiting" if waits else "open")
        self.close_proposal(subject, "overtaken", actions.NEWER_PROPOSAL)
        self.later(storage.add_proposal, subject, proposal, self.now)
        self._new_proposals.add(subject)

    @property
    def proposed(self) -> set[str]:
        """The subjects that will have an undecided proposal once the turn commits."""
        return self._new_proposals | self.proposals.keys()

    def close_proposal(
        self, subject: str, state: ProposalState, reason: str, by: str = LOOP
    ) -> None:
        """Decide the proposal on a subject, if there is one."""
        if proposal := self.proposals.pop(subject, None):
            self.later(storage.decide_proposal, proposal, state, self.now, by=by, reason=reason)

    @property
    def is_idle(self) -> bool:
        """Whether there is nothing to commit."""
        messages = [
            {k: a.message for k, a in each.items()} for each in (self.open_alarms, self.alarms)
        ]
        unchanged = messages[0] == messages[1] and encode_memory(self.memory) == self._stored
        return unchanged and not self._writes and not self._changed_stops()

    def commit(self, tx: Transaction) -> bool:
        """Make the writes, unless an owner or another check has acted since the turn began."""
        then, now = self.state.controls, active_config(tx).question(tx, self.name).controls
        relied_on = [(each.settings_id, each.policies, each.stops) for each in (then, now)]
        if relied_on[0] != relied_on[1] or queries.stored_memory(tx, self.name) != self._stored:
            return False
        for write in self._writes:
            write(tx)
        for forecaster_id, stop in self._changed_stops().items():
            set_stop(tx, self.name, forecaster_id, stop, self.now)
        storage.reconcile_alarms(tx, self.open_alarms, self.alarms, self.now)
        self.memory.next_revision()
        queries.save_memory(tx, self.name, encode_memory(self.memory))
        return True
