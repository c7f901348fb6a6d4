"""The evidence behind attempts, proposals and alarms. Its field names are stored, and public."""

from __future__ import annotations

from datetime import datetime
from typing import TypedDict

import msgspec

from truing.loop.results import Proposal
from truing.policy.population import Population


class AttemptEvidence(msgspec.Struct, frozen=True, kw_only=True):
    """Which audits an attempt used, and what it tested on them."""

    attempt: int
    """Its number within its period, from 1."""
    attempts: int
    """How many the period allows."""
    period: datetime
    """When the period began."""
    first_drawn: datetime
    last_drawn: datetime
    last_id: int
    """The highest decision id among its audits."""
    labels: int
    unresolved: int
    """How many audits counted as errors for want of a label."""
    walked_from: float
    """The highest threshold that it tested."""
    tested_max_error: float
    tested_confidence_level: float
    shared_mistakes: float | None = None
    """The setting at the time. None in format 1."""
    first_occurred: datetime | None = None
    last_occurred: datetime | None = None
    """When the first and the last of its items occurred. None for an undated one."""
    population: Population | None = None
    """The only items that it speaks for, if not all."""
    ranker: str | None = None
    """The digest of the ranker whose score it tested, or None for the raw confidence."""
    lacking: float = 0.0
    """The share of its items that have an answer, and lack one of that ranker's signals."""


class ProposalEvidence(AttemptEvidence, frozen=True, kw_only=True):
    """An attempt's evidence, with what was in force when its threshold was proposed."""

    threshold_now: float | None
    automation_now: float
    basis: str
    """What `proposals.fingerprint` gave. The proposal is overtaken once that differs."""

    @classmethod
    def of(cls, proposal: Proposal) -> ProposalEvidence:
        """Read it from the proposal of a threshold."""
        return msgspec.convert(proposal.evidence, cls)


class FlagEvidence(AttemptEvidence, frozen=True, kw_only=True):
    """The evidence of an attempt at a flag's cut."""

    answer: str
    threshold_now: float | None


class CohortErrors(TypedDict):
    """The value of a cohort that holds most of the errors behind an alarm."""

    name: str
    value: str
    errors: int
    audited: int


class ErrorEvidence(TypedDict):
    """The audits of automated items behind a warning or a breach."""

    since: datetime
    until: datetime
    errors: int
    ambiguous: int
    audited: int
    max_error: float
    cohort: CohortErrors | None
