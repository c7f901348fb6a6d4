"""What a turn of the loop gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Literal

from truing.policy.certificate import Learning
from truing.policy.limit import Limit
from truing.policy.ranker import Ranker
from truing.result import Result
from truing.stats.maps import Calibration

AlarmKind = Literal[
    "breach",
    "warning",
    "false_alarms",
    "error_rise",
    "cohort_errors",
    "cost",
    "calibration",
    "unaudited",
    "diverted",
    "retracted",
    "doubtful_import",
    "clock",
    "erasure_pending",
    "score_drift",
    "missing_signal",
    "review_rate",
    "refusal_rate",
    "new_forecaster",
    "defaults_rising",
    "queue_over_capacity",
    "audits_unanswered",
    "adjudication_backlog",
    "low_agreement",
    "rubber_stamping",
    "error_class",
]
ProposalState = Literal["waiting", "open", "approved", "declined", "overtaken"]

STOPPING: tuple[AlarmKind, ...] = ("breach", "unaudited", "diverted", "retracted")
"""The alarms that come with a stop."""


@dataclass(frozen=True, kw_only=True)
class Alarm(Result):
    """Something that needs an owner. It stays open until its cause ends or is fixed."""

    presenter: ClassVar[str] = "truing.loop.presenting:present_alarm"

    id: int = 0
    kind: AlarmKind
    question: str
    message: str
    action: str
    """What to do next. ``{id}`` stands for the alarm's id until it has one."""
    model: str | None = None
    scope: str | None = None
    """The answer or cohort value that it concerns, if not the whole question."""
    evidence: dict[str, Any] = field(default_factory=dict)
    examples: tuple[str, ...] = ()
    """The ids of a few items that show it."""
    owner: str | None = None
    """The owner of the error class that it concerns."""
    person: str | None = None
    """The reviewer that it concerns. Show this to owners alone; it is never delivered."""
    time: datetime | None = None
    closed: datetime | None = None
    new: bool = False
    """Whether the check that returned it also raised it."""


@dataclass(frozen=True, kw_only=True)
class OpenAlarms(Result):
    """The alarms that are open, the gravest first."""

    presenter: ClassVar[str] = "truing.loop.presenting:present_alarms"

    alarms: tuple[Alarm, ...]


@dataclass(frozen=True, kw_only=True)
class Proposal(Result):
    """A change that automates more, and so waits for an owner."""

    presenter: ClassVar[str] = "truing.loop.presenting:present_proposal"

    id: int = 0
    kind: Literal["certify", "lower", "recover", "switch", "settings"]
    """A first threshold, a lower one, one after a stop, another score, or a setting's edit."""
    question: str
    summary: str
    state: ProposalState = "open"
    model: str | None = None
    forecaster_id: int | None = None
    scope: str | None = None
    limit: Limit | None = None
    """The threshold, with the evidence that certifies it."""
    calibration: Calibration | None = None
    """The map that comes with it, if that is new."""
    limits: dict[str, Limit] = field(default_factory=dict)
    """If it puts another score in force, the limits that replace all others, by scope."""
    ranker: Ranker | None = None
    learning: Learning | None = None
    """That score and what its signals gained, unless it is the raw confidence."""
    evidence: dict[str, Any] = field(default_factory=dict)
    time: datetime | None = None
    opens: datetime | None = None
    """The end of the owner's waiting period."""
    decided: datetime | None = None
    by: str | None = None
    reason: str | None = None
    """Why it was approved, declined or overtaken."""
    policy_version: int | None = None
    """The policy that approving it published."""


@dataclass(frozen=True, kw_only=True)
class Action(Result):
    """Something that the loop did. The ledger holds it as an event, with this evidence."""

    kind: str
    question: str
    summary: str
    evidence: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Check(Result):
    """One turn of the loop: what it did, and what is open now."""

    presenter: ClassVar[str] = "truing.loop.presenting:present_check"

    time: datetime
    alarms: tuple[Alarm, ...]
    """Every open alarm, the gravest first."""
    proposals: tuple[Proposal, ...]
    """Every proposal that can be approved now."""
    actions: tuple[Action, ...] = ()
    checkpoint: str | None = None
    """The head of the hash chain."""
    delivered: int = 0
    undelivered: int = 0
    """Notifications that failed so far, and will be tried again."""
    busy: bool = False
    """Another check was running, so this one did nothing."""
    outlook: tuple[str, ...] = ()
    """What holds up any attempt, and what a model without a certificate still needs."""
