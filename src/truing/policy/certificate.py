"""The thresholds that were shown to keep a tolerance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from truing.policy.limit import LabelOrigin, Limit
from truing.policy.population import Population
from truing.policy.scopes import Per, Scopes, Stop
from truing.policy.values import label_key
from truing.result import Result
from truing.stats.arrays import Floats
from truing.stats.certify import Certification
from truing.stats.intervals import Rate


@dataclass(frozen=True, kw_only=True)
class RareAnswer:
    """A true answer that is rare, and so can slip through within a tolerance for all answers."""

    answer: str
    slipped: Rate
    """Of the labels with this answer, how many are automated as another."""
    common: str
    common_share: float | None = None
    """The commonest answer's share. It is None after `truing sample`, which draws few doubtful
    items. `slipped` is then out of all the labels above the threshold."""
    common_would_do: bool = False
    """Whether always giving the commonest answer would meet the tolerance."""


@dataclass(frozen=True, kw_only=True)
class DocumentErrors:
    """How often what a certificate automates is wrong, on the labels that chose it."""

    documents: Rate
    """Of the documents in which anything is automated, those with a wrong automated value. One that
    has none, and has an automated value without a label, is unresolved."""
    fields: Rate


@dataclass(frozen=True, kw_only=True)
class SignalWorth:
    """What one signal added to the confidence, on the labels that trained a ranker."""

    name: str
    gain: float
    """The share of the confidence's log loss that it removed, with each label left out in turn."""
    helps: bool
    """Whether that is more than luck would easily give."""
    finding: str = ""
    """Which of its values go with more errors, in words."""


@dataclass(frozen=True, kw_only=True)
class Learning:
    """What came of trying signals. `reports.signals` words it."""

    signals: tuple[SignalWorth, ...]
    """The most useful first."""
    trained_on: int
    """The labels that shaped the ranker, or 0 if there were too few to try."""
    lacking: float = 0.0
    """The share of items that have an answer and lack a signal."""
    with_ranker: float | None = None
    """The share of items that was certified with the ranker, if that was tested."""
    without: float | None = None
    """The same on the raw confidence."""
    first_round: tuple[int, int, int] | None = None
    """A sample tests one score only. This is how many of its first round's items the ranker would
    automate, the errors among those, and the errors among as many of the most confident."""
    refused: tuple[str, ...] = ()
    """Signals that a sample's first labels showed to give away the truth, and that were dropped."""


@dataclass(frozen=True, kw_only=True)
class Certificate(Result):
    """Thresholds that all keep their tolerances, at `confidence_level`.

    They are on the raw confidence, unless `ranker` is set.
    """

    presenter: ClassVar[str] = "truing.reports.certificate:present"

    threshold: float | None
    """The threshold of a single tolerance. With several it is None; see `limits`."""
    automation_rate: float
    confidence_level: float
    labels: int
    limits: tuple[Limit, ...]
    """One for each scope, with that for all the rest last."""
    cohort: str | None = None
    """The cohort whose values the limits name. None if they name answers."""
    population: Population | None = None
    """The only items that it speaks for. None if its labels were drawn from all of them."""
    blanks: int = 0
    """Rows with an empty truth that could mean "there is none", and so were counted as wrong."""
    rare: RareAnswer | None = None
    ranker: str | None = None
    """The digest of the ranker whose score the thresholds are on, if they are on one."""
    learning: Learning | None = None
    """What came of the signals, if any were named."""
    per: Per = "item"
    """The unit that the tolerance counts. Per document, it says nothing of any one field."""
    document_errors: DocumentErrors | None = None
    """Given where the rows have documents, whichever the unit."""
    per_document_rate: float | None = None
    """Where a tolerance per field failed, the share that one per document would automate at the
    stricter level of a further try."""
    unlabelled_fields: int = 0
    """Fields without a label in documents that have some. Per document, they counted as wrong."""

    @classmethod
    def of(cls, found: Certification) -> Certificate:
        """Wrap the certification of a single tolerance."""
        return cls(
            threshold=found.threshold,
            automation_rate=found.automation_rate,
            confidence_level=found.confidence_level,
            labels=found.labels,
            limits=(Limit.of(found, None),),
            per="item" if found.documents is None else "document",
        )

    def with_limit(self, limit: Limit) -> Certificate:
        """Replace or add one scope's limit. The totals are worked out again from all of them."""
        limits = {each.value: each for each in (*self.limits, limit)}.values()
        items = sum(each.items for each in limits)
        return replace(
            self,
            threshold=limit.threshold if [each.value for each in limits] == [None] else None,
            automation_rate=sum(each.automation_rate * each.items for each in limits)
            / max(items, 1),
            labels=sum(each.labels for each in limits),
            rare=None,
            document_errors=None,
            limits=tuple(sorted(limits, key=lambda each: each.value is None)),
        )

    @property
    def certified(self) -> bool:
        """Whether anything may be automated."""
        return any(limit.threshold is not None for limit in self.limits)

    @property
    def origins(self) -> tuple[LabelOrigin, ...]:
        """Where the labels of all its limits came from."""
        return tuple(dict.fromkeys(origin for limit in self.limits for origin in limit.origins))

    @property
    def scopes(self) -> Scopes:
        """The scopes that were tested, each with its tolerance."""
        rates = {limit.value: limit.max_error for limit in self.limits}
        each = {value: rate for value, rate in rates.items() if value is not None}
        return Scopes(default=rates.get(None), cohort=self.cohort, each=each)

    def limit_for(self, value: str | None) -> Limit | None:
        """Return the limit of the scope for an answer or cohort value. None is the rest."""
        key = value and label_key(value)
        own = (limit for limit in self.limits if (limit.value and label_key(limit.value)) == key)
        return next(own, None)

    def threshold_for(self, value: str | None) -> float | None:
        """Return the threshold of the scope for an answer or cohort value. None is the rest."""
        limit = self.limit_for(value)
        return limit.threshold if limit else None

    def under(self, stop: Stop | None) -> Certificate | None:
        """Return what is still in force under a stop, or None if nothing may be automated."""
        certificate = self
        if stop and not stop.running.any():
            return None
        if stop and self.scopes.each:
            for limit in self.limits:
                if stop.holds_for(limit.value):
                    void = replace(limit, threshold=None, automation_rate=0.0, error=None)
                    certificate = certificate.with_limit(void)
        return certificate if certificate.certified else None

    def thresholds(self) -> Floats:
        """Give the threshold at each `Scopes.place`, with NaN where none is certified."""
        found = {limit.value: limit.threshold for limit in self.limits}
        return np.array([*map(found.get, self.scopes.rates), None], dtype=np.float64)
