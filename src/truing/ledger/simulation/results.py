"""What a simulation found. Its errors are counted against the truth, not estimated from audits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import ClassVar

from truing.result import Result
from truing.settings.budget import DailyTasks
from truing.settings.question import QuestionSettings
from truing.stats.intervals import Rate, proportion

RECENT_DAYS = 30


@dataclass(kw_only=True)
class SimulatedDay:
    """One question on one day."""

    date: date
    items: int = 0
    automated: int = 0
    errors: int = 0
    """Automated items whose answer was wrong."""
    audits: int = 0
    tasks: int = 0
    """Tasks of every kind that people answered."""
    hours: float = 0.0
    sought: int = 0
    """Under a floor on recall or a ceiling on false alarms, the items that truly have the answer
    to flag. Refusals are left out, here and in the next three."""
    caught: int = 0
    """Those of them that went to a person."""
    others: int = 0
    false_alarms: int = 0
    """Those of the `others` that went to a person."""


@dataclass(frozen=True, kw_only=True)
class QuestionResult(Result):
    """How one question fared."""

    question: str
    max_error: float | None
    """Its tolerance, if it has a single one."""
    automation: Rate
    recent_automation: Rate
    """Over the last `RECENT_DAYS`."""
    error: Rate
    """Among automated items."""
    first_automated: int | None
    """The day, counting from 1, on which anything was first automated."""
    audits: int
    yearly_audits: float | None
    """In a year of days like those on which anything was automated. None if there were none."""
    most_audits: int
    """On the busiest of those days."""
    bursts: int
    """How often disputes raised an audit rate to four times the usual one, or more."""
    tasks: int
    hours: float
    recent_hours: float
    waiting: int
    """Tasks still open at the end."""
    days: tuple[SimulatedDay, ...]
    min_recall: float | None = None
    max_false_alarm: float | None = None
    recall: Rate | None = None
    false_alarms: Rate | None = None
    """With either of those goals, the two rates over the days on which anything was automated."""
    capacity: float | None = None
    daily_tasks: DailyTasks | None = None
    """Under a `capacity`, the tasks that the last two weeks' traffic comes to, done or not."""

    @classmethod
    def of(
        cls,
        question: str,
        settings: QuestionSettings,
        days: Sequence[SimulatedDay],
        waiting: int,
        bursts: int,
    ) -> QuestionResult:
        """Add up a question's days."""
        recent = days[-RECENT_DAYS:]
        automated = sum(day.automated for day in days)
        live = [day for day in days if day.automated]
        recall = false_alarms = None
        if settings.flag_goal:
            recall = proportion(sum(day.caught for day in live), sum(day.sought for day in live))
            false_alarms = proportion(
                sum(day.false_alarms for day in live), sum(day.others for day in live)
            )
        return cls(
            question=question,
            max_error=settings.tolerance.single if settings.tolerance else None,
            automation=proportion(automated, sum(day.items for day in days)),
            recent_automation=proportion(
                sum(day.automated for day in recent), sum(day.items for day in recent)
            ),
            error=proportion(sum(day.errors for day in days), automated),
            first_automated=next((n for n, day in enumerate(days, 1) if day.automated), None),
            audits=sum(day.audits for day in days),
            yearly_audits=365 * sum(day.audits for day in live) / len(live) if live else None,
            most_audits=max((day.audits for day in live), default=0),
            bursts=bursts,
            tasks=sum(day.tasks for day in days),
            hours=sum(day.hours for day in days),
            recent_hours=sum(day.hours for day in recent),
            waiting=waiting,
            days=tuple(days),
            min_recall=settings.min_recall,
            max_false_alarm=settings.max_false_alarm,
            recall=recall,
            false_alarms=false_alarms,
        )


@dataclass(frozen=True, kw_only=True)
class Happening(Result):
    """An alarm that was raised, or a proposal that the simulated owner approved."""

    day: int
    question: str
    kind: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Simulation(Result):
    """One seeded run. Another seed draws other items, audits and slips."""

    presenter: ClassVar[str] = "truing.ledger.simulation.presenting:present"

    days: int
    seed: int
    questions: tuple[QuestionResult, ...]
    happenings: tuple[Happening, ...]
