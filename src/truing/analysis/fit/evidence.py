"""What a policy keeps of how `fit` reached it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from truing.analysis.certification import LowerThreshold
from truing.analysis.evaluate.errors import AnswerAccuracy, answers
from truing.analysis.evaluate.sample import Sample
from truing.analysis.fit.amounts import BandCheck
from truing.analysis.fit.replay import Replay
from truing.analysis.refit import CalibrationTrial
from truing.inputs.scored import Scored
from truing.policy.certificate import RareAnswer
from truing.policy.policy import Policy
from truing.policy.scopes import Tolerance
from truing.stats.arrays import Bools
from truing.stats.intervals import Rate


@dataclass(frozen=True, kw_only=True)
class FitEvidence:
    """How `fit` reached a policy. It is kept in the policy's evidence, under ``fit``."""

    source: str
    rows: int
    labels: int
    held_back: int
    held_back_since: str | None
    """The first time held back, or None if rows were held back at random."""
    confidence_level: float
    calibration: CalibrationTrial
    automated_errors: list[AnswerAccuracy]
    """The commonest kinds of error among the items that a certificate automates."""
    amount_bands: tuple[BandCheck, ...]
    lower_threshold: LowerThreshold
    goal: dict[str, Any]
    replays: tuple[Replay, ...]
    """The policy's rule on the held-back rows, and then any other form of it."""
    notes: tuple[str, ...]
    rare: RareAnswer | None = None
    """What an uncertified rule lets through, on the held-back rows."""
    replayed_on_all: bool = False
    """Whether every label chose the rule, which was therefore replayed on every row."""
    untouched: Rate | None = None
    """If the rows are fields, the documents in which the policy automates every one."""


def blank_notes(scored: Scored, tolerance: Tolerance | None) -> list[str]:
    """Say that rows with an empty truth were left out, if they were."""
    if scored.blank is None or tolerance:  # A certificate speaks of them itself.
        return []
    return [
        f"Rows with an empty truth were left out of the fit ({scored.blank.sum():,} in all). If "
        "that means that there is no true answer, pass --blank absent."
    ]


def automated_errors(
    policy: Policy, scored: Scored, automated: Bools, level: float
) -> list[AnswerAccuracy]:
    """Give the commonest kinds of error among some rows that a certificate automates."""
    if not (policy.certificate and policy.certified):
        return []
    return answers(Sample.of(scored, level), automated, most=10)
