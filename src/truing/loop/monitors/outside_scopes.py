"""Errors that no scope's detector would see: where there is no tolerance, or in one cohort value.

These raise an alarm and stop nothing, since no scope is there to be stopped and certified again.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from truing.loop.audit_arrays import AUDIT_WAIT, NEVER
from truing.loop.forecaster import WatchedForecaster
from truing.loop.messages import alarms
from truing.loop.monitors import day_counts, queries
from truing.loop.monitors.day_counts import AUDITS, SQUARED, UNOPENED, WEIGHT, WRONG
from truing.loop.monitors.queries import Traffic
from truing.loop.results import AlarmKind
from truing.policy.scopes import MAX_SCOPES, NOWHERE, Scopes
from truing.stats.arrays import Floats
from truing.stats.stretches import Stretch, allowing_for_clusters, over_allowance, over_past
from truing.store.daily import scope_facet
from truing.store.times import DAY, to_datetime, to_time

_DAYS = 180
"""How far back these monitors look."""
_RISK = 0.05
"""The yearly chance of a false alarm, which all the values of all the cohorts share."""
_FAR_OVER = 2
"""A cohort value is named once it errs this many times the tolerance."""
_OVER_THE_TOTAL = 1.5
"""It must also err this many times as often as all items do, or the fault is not its own."""
_FEWEST_ERRORS = 4
"""Fewer can never be clear evidence, so values that have fewer are not read."""
_OPEN_DAYS = 14
"""An alarm closes once both it and its last bad day are this old."""


def watch_outside_scopes(forecaster: WatchedForecaster, changed_from: int) -> None:
    """Watch the items that have no tolerance, and each cohort value among those that have."""
    turn, scopes = forecaster.turn, forecaster.scopes
    if not turn.new_day and (scopes or changed_from == NEVER):
        for kind, subject in turn.open_alarms:
            if kind in ("error_rise", "cohort_errors") and subject.startswith(f"{forecaster.id} "):
                turn.keep_alarm(kind, subject)
        return
    tolerance, question = turn.settings.tolerance, turn.state.question
    for_every_value = tolerance.rate_for_every_value(question) if tolerance else None
    in_scopes = scopes is not None and (
        scopes.holds_every_item(question)
        or (for_every_value is not None and len(scopes.each) < MAX_SCOPES)
    )
    if in_scopes:
        forecaster.memory.note_all_in_scopes(turn.today)
    if not any(day.automated for day in turn.traffic.days.get(forecaster.id, {}).values()):
        return
    watch = _Watch(forecaster)
    if not in_scopes:
        watch.unscoped(for_every_value)
    if scopes and (in_scopes or for_every_value or scopes.cohort):
        watch.cohorts(scopes, for_every_value, in_scopes=in_scopes)


class _Watch:
    """The last `_DAYS` of one forecaster's audits of automated items."""

    def __init__(self, forecaster: WatchedForecaster) -> None:
        self.forecaster, self.turn = forecaster, forecaster.turn
        turn = self.turn
        self.days = np.arange(turn.today - _DAYS + 1, turn.today + 1)
        window = turn.window(int(self.days[0]), turn.today)
        self.traffic = Traffic(window, forecaster.id)
        self.keep_unopened = (self.days > (turn.now - AUDIT_WAIT) // DAY) | (
            self.days * DAY <= turn.memory.unopened_count_until
        )

    @cached_property
    def whole(self) -> Floats:
        """The sums of all the audits."""
        return day_counts.audits(self.traffic, "all")[""]

    def unscoped(self, allowed: float | None) -> None:
        """Set the items in no scope against what is `allowed` them, or else against their past."""
        forecaster, subject = self.forecaster, f"{self.forecaster.id} unscoped"
        sums = self.whole
        if forecaster.scopes:
            scopes, policy = forecaster.scopes, forecaster.live
            sums = day_counts.by_place(day_counts.audits, self.traffic, scopes, policy)[NOWHERE]
        sums = self._unreported(subject, sums)
        if not sums[WRONG, AUDITS].any():
            return
        effect = self._design_effect(self.whole, "all", "")
        past_errors, past_audits = day_counts.possible_errors(sums)
        rate = allowed or (past_errors.sum() + 1) / (past_audits.sum() + 2)
        find: Callable[[Floats, Floats], Stretch | None]
        if allowed:
            find = partial(over_allowance, allowed=allowed, risk=_RISK)
        else:
            worth = 1 / effect(rate, Stretch(0, _DAYS - 1))
            find = partial(
                over_past, past_errors=past_errors * worth, past_items=past_audits * worth
            )
        found = self._search(find, sums, forecaster.memory.in_scopes_until, partial(effect, rate))
        if found and self._is_current("error_rise", subject, found):
            evidence = self._evidence(sums, found)
            before = sums[:UNOPENED, AUDITS, : found.first].sum(axis=1)
            evidence |= {
                "max_error": allowed,
                "errors_before": round(before[WRONG]),
                "audited_before": round(before.sum()),
            }
            text = alarms.error_rise(forecaster.title(), evidence, partial=bool(forecaster.scopes))
            self.turn.alarm("error_rise", subject, **text, evidence=evidence, **forecaster.about())

    def cohorts(self, scopes: Scopes, for_every_value: float | None, *, in_scopes: bool) -> None:
        """Set each cohort value that is no scope of its own against its items' tolerance."""
        facets = self.turn.traffic.cohorts()
        errors = {facet: queries.errors_by_value(self.traffic, facet) for facet in facets}
        risk = _RISK / max(sum(map(len, errors.values())), 1)
        for facet, by_value in errors.items():
            values = [value for value, count in by_value.items() if count >= _FEWEST_ERRORS]
            # A value of another cohort may have items in every scope.
            allowed = max(scopes.rates.values()) if in_scopes or for_every_value else None
            if facet == scope_facet(scopes, self.forecaster.live):
                allowed = scopes.default or for_every_value
                values = [v for v in values if not 0 <= scopes.place(v) < len(scopes.each)]
            if allowed and values:
                for value, sums in day_counts.audits(self.traffic, facet, values).items():
                    self._cohort_value(facet, value, sums, allowed, risk)

    def _cohort_value(
        self, facet: str, value: str, sums: Floats, allowed: float, risk: float
    ) -> None:
        forecaster, name = self.forecaster, facet.removeprefix("cohort:")
        subject = f"{forecaster.id} {name}:{value}"
        sums = self._unreported(subject, sums)
        # What came before a stop, or under another tolerance, has been dealt with.
        since = max(scope.memory.detector.first_whole_day for scope in forecaster.watched_scopes)
        found = self._search(
            partial(over_allowance, allowed=allowed, risk=risk),
            sums,
            since,
            lambda stretch: self._design_effect(sums, facet, value)(allowed, stretch),
        )
        if found is None:
            return
        least = max(_FAR_OVER * allowed, _OVER_THE_TOTAL * _rate(self.whole, found))
        if _rate(sums, found) >= least and self._is_current("cohort_errors", subject, found):
            evidence = self._evidence(sums, found)
            evidence |= {"max_error": allowed, "cohort": name, "value": value}
            self.turn.alarm(
                "cohort_errors",
                subject,
                **alarms.cohort_errors(forecaster.title(), evidence),
                evidence=evidence,
                model=forecaster.model,
                scope=f"{name}:{value}",
            )

    def _search(
        self,
        find: Callable[[Floats, Floats], Stretch | None],
        sums: Floats,
        since: int,
        design_effect: Callable[[Stretch], float],
    ) -> Stretch | None:
        errors, audits = day_counts.known_errors(sums * (self.days >= since), self.keep_unopened)
        return allowing_for_clusters(find, errors, audits, design_effect)

    def _design_effect(
        self, sums: Floats, facet: str, value: str
    ) -> Callable[[float, Stretch], float]:
        """Read a value's clusters, and give what they do to the evidence of any stretch."""
        clusters = np.array(queries.audits_by_cluster(self.traffic, facet, value)).reshape(-1, 5)
        day = clusters[:, 0] - self.days[0]

        def effect(rate: float, stretch: Stretch) -> float:
            squared = sums[:, SQUARED, stretch.days].sum(axis=1)
            within = clusters[(day >= stretch.first) & (day <= stretch.last), 1:]
            return day_counts.design_effect(squared[WRONG], squared.sum(), within, rate)

        return effect

    def _unreported(self, subject: str, sums: Floats) -> Floats:
        """Leave out the days of earlier alarms, which are neither news nor a fair past."""
        for first, last in self.forecaster.memory.reported.get(subject, ()):
            sums = sums * ((self.days < first) | (self.days > last))
        return sums

    def _is_current(self, kind: AlarmKind, subject: str, found: Stretch) -> bool:
        """Say whether a stretch calls for an alarm, or else note that its alarm is over."""
        turn, alarm = self.turn, self.turn.open_alarms.get((kind, subject))
        first, last = (int(self.days[each]) for each in found)
        raised = to_time(alarm.time) // DAY if alarm and alarm.time else turn.today
        if max(last, raised) > turn.today - _OPEN_DAYS:
            return True
        self.forecaster.memory.note_reported(subject, (first, last), int(self.days[0]))
        return False

    def _evidence(self, sums: Floats, found: Stretch) -> dict[str, Any]:
        counts = sums[:UNOPENED, AUDITS, found.days].sum(axis=1)
        since, until = (to_datetime(int(self.days[each]) * DAY) for each in found)
        return {
            "since": since,
            "until": until,
            "errors": round(counts[WRONG]),
            "audited": round(counts.sum()),
        }


def _rate(sums: Floats, found: Stretch) -> float:
    weights = sums[:UNOPENED, WEIGHT, found.days].sum(axis=1)
    return float(weights[WRONG] / weights.sum())
