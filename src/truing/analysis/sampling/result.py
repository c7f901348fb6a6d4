"""Where a sample stands."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from truing.analysis.sampling.state import SampleDesign
from truing.policy.certificate import Certificate
from truing.policy.question import Question
from truing.result import Result


@dataclass(frozen=True, kw_only=True)
class RoundSummary:
    """One sheet. `unsettled` labels, blank or ambiguous, are among a search's `errors`."""

    sheet: str
    items: int
    drawn_from: float | None
    """The lowest confidence, or ranker's score, that it could have drawn. None for an audit."""
    errors: int | None
    unsettled: int


@dataclass(frozen=True, kw_only=True)
class Sampling(Result):
    """Where a sample stands: waiting for `sheet` to be filled in, or done and in `output`."""

    presenter: ClassVar[str] = "truing.reports.sampling:present"
    main_fields = ("status", "design", "folder", "sheet", "blank", "output", "certificate")

    status: Literal["waiting", "done"]
    design: SampleDesign
    source: str
    folder: str
    items: int
    budget: int
    most_rounds: int
    rounds: tuple[RoundSummary, ...]
    question: Question
    reading: dict[str, Any]
    """The options with which the scores were read."""
    signals: tuple[str, ...] = ()
    sheet: str | None = None
    blank: int = 0
    """Rows of `sheet` that still lack a label."""
    output: str | None = None
    """The policy file, or an audit's table."""
    certificate: Certificate | None = None
    notes: tuple[str, ...] = ()
