"""What is remembered of the scores that attempts test: the raw confidence, and rankers."""

from __future__ import annotations

from collections.abc import Collection

import msgspec

from truing.loop.audit_arrays import BARRED
from truing.loop.results import Proposal
from truing.policy.certificate import Learning
from truing.policy.ranker import Ranker

RAW = ""
"""Stands for the raw confidence where a ranker's digest would."""


def digest_of(ranker: Ranker | None) -> str:
    """Name a score."""
    return ranker.digest if ranker else RAW


class Trial(msgspec.Struct, kw_only=True):
    """One frozen score, and what attempts have found of it."""

    ranker: Ranker | None = None
    learning: Learning | None = None
    named: tuple[str, ...] = ()
    """The signals that the settings named when it was learnt."""
    learnt: int = 0
    shaped_until: int = BARRED
    """Audits of items up to this time may have shaped it, so they never certify it."""
    tried: set[str] = set()
    """The scopes that have made an attempt with it."""
    found: dict[str, Proposal] = {}
    """What each scope's latest attempt would propose, if this score were in force."""


class Trials(msgspec.Struct, kw_only=True):
    """The scores of one forecaster."""

    each: dict[str, Trial] = {}
    """By digest."""
    last_learnt: str | None = None
    offered: str = ""
    """Sums up the last switch that was proposed, so that none is proposed twice."""

    @property
    def newest(self) -> Trial | None:
        """The last ranker that the loop learnt."""
        return self.each[self.last_learnt] if self.last_learnt else None

    def add(self, trial: Trial) -> Trial:
        """Remember a score, and give it as it is remembered."""
        return self.each.setdefault(digest_of(trial.ranker), trial)

    def note_learnt(self, trial: Trial | None) -> None:
        """Make a ranker the one that attempts test. None leaves them the one that they have."""
        if trial:
            self.last_learnt = digest_of(self.add(trial).ranker)

    def note_finding(self, digest: str, scope: str, finding: Proposal) -> None:
        """Note what a score would automate in a scope."""
        self.each.setdefault(digest, Trial()).found[scope] = finding

    def forget_findings(self, scope: str) -> list[str]:
        """Drop what was found in a scope, and name the scores of which anything was."""
        return [digest for digest, trial in self.each.items() if trial.found.pop(scope, None)]

    def has_findings(self, scope: str) -> bool:
        """Say whether anything that was found in a scope still stands."""
        return any(scope in trial.found for trial in self.each.values())

    def keep(self, in_use: Collection[str | None]) -> None:
        """Forget the scores that are not `in_use`, unless they are new or something was found."""
        kept = {*in_use, self.last_learnt}
        self.each = {key: each for key, each in self.each.items() if key in kept or each.found}

    def offer(self, switch: str) -> bool:
        """Note that a switch is proposed. Return False if it was so already."""
        earlier, self.offered = self.offered, switch
        return switch != earlier
