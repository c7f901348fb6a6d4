"""Each item's chance of being audited. It never depends on the item's own draw."""

from __future__ import annotations

from collections.abc import Mapping

import msgspec
import numpy as np

from truing.policy.scopes import Scopes
from truing.policy.scores import Coded
from truing.policy.values import cohort_key, label_key
from truing.settings.question import QuestionSettings
from truing.stats.arrays import Floats


class TrafficEstimate(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an audit plan needs to know of recent traffic. It is measured again each day."""

    day: int
    volume: float
    """Items a day."""
    strata: dict[str, float] = {}
    """Items a day for each value of the settings' `audit_by`."""
    established: tuple[str, ...] = ()
    """The sources that are no longer new."""


class AuditPlan:
    """Turns settings, recent traffic and raised rates into inclusion probabilities."""

    def __init__(
        self,
        settings: QuestionSettings,
        traffic: TrafficEstimate | None,
        floors: Scopes | None,
        *,
        in_full: bool,
    ) -> None:
        self._floors = floors or Scopes(default=float(in_full))
        self._floor_rates = [*self._floors.rates.values(), 0.0]
        self._by = settings.audit_by and label_key(settings.audit_by)
        self._multipliers: dict[str, dict[str, float]] = {}
        for scope, times in settings.audit_multipliers.items():
            cohort, value = map(label_key, scope.split(":", 1))
            self._multipliers.setdefault(cohort, {}).update(
                {value: times, cohort_key(value): times}
            )
        self._new = settings.new_source
        self._established = frozenset(traffic.established if traffic else ())
        self._ordinary, self._strata, self._unseen = _stratum_rates(settings, traffic)
        named = (self._by, self._floors.cohort, self._new and self._new.cohort, *self._multipliers)
        self.uses_cohorts = any(named)
        self.uses_answer = bool(self._floors.each) and not self._floors.cohort

    def rates(self, cohorts: Mapping[str, str], predicted: str | None) -> tuple[float, float]:
        """Give an item's base rate, and its inclusion probability, which is never lower."""
        floors = self._floors
        if not self.uses_cohorts:
            rate = max(self._ordinary, self._floor_rates[floors.place(predicted)])
            return rate, rate
        scope = cohorts.get(label_key(floors.cohort)) if floors.cohort else predicted
        base = max(self._ordinary, self._floor_rates[floors.place(scope)])
        rate = base
        if self._by:
            rate = max(base, self._strata.get(cohorts.get(self._by, ""), self._unseen))
        for cohort, multipliers in self._multipliers.items():
            rate *= multipliers.get(cohorts.get(cohort, ""), 1)
        if self._new:
            source = cohorts.get(label_key(self._new.cohort))
            if source is not None and source not in self._established:
                rate *= self._new.times
        return base, min(rate, 1.0)

    def base_rates(self) -> tuple[float, float]:
        """Give the lowest and the highest base rate that any item has."""
        rates = [max(self._ordinary, floor) for floor in self._floors.rates.values() or [0.0]]
        return min(rates), max(rates)

    def rates_of_all(self, cohorts: Coded, predicted: Coded) -> tuple[Floats, Floats]:
        """Give `rates` for many items, whose `cohorts` are JSON as the decisions table holds it.

        Each distinct pair of cohorts and answer is worked out once.
        """
        kinds = np.zeros(len(predicted.codes), dtype=np.int64)
        if self.uses_cohorts:
            kinds += (cohorts.codes.astype(np.int64) + 1) * (len(predicted.names) + 1)
        if self.uses_answer:
            kinds += predicted.codes + 1
        _, first_rows, kind = np.unique(kinds, return_index=True, return_inverse=True)
        found = []
        for row in first_rows:
            cohorts_code, answer_code = int(cohorts.codes[row]), int(predicted.codes[row])
            named = msgspec.json.decode(cohorts.names[cohorts_code]) if cohorts_code >= 0 else {}
            answer = predicted.names[answer_code] if answer_code >= 0 else None
            found.append(self.rates(named, answer))
        rates = np.array(found)
        return rates[kind, 0], rates[kind, 1]


def needs_traffic(settings: QuestionSettings) -> bool:
    """Say whether a question's audit plan follows its traffic."""
    return bool(settings.audits_per_month or settings.audit_by or settings.new_source)


def _stratum_rates(
    settings: QuestionSettings, traffic: TrafficEstimate | None
) -> tuple[float, dict[str, float], float]:
    """Give the lowest rate, each stratum's, and that of a stratum not yet seen."""
    rate = settings.share_audited(traffic.volume if traffic else 1.0)
    if not traffic or not traffic.strata:
        return rate, {}, rate
    # Each stratum gets an equal share of the audits; one too small for it passes on the rest.
    left, strata = rate * sum(traffic.strata.values()), {}
    for done, (value, items) in enumerate(sorted(traffic.strata.items(), key=lambda s: s[1])):
        strata[value] = min(1.0, left / (len(traffic.strata) - done) / items)
        left -= strata[value] * items
    return min(strata.values()), strata, rate
