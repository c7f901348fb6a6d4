"""Refitting the calibration, on a schedule or after an alarm."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from truing.analysis.holdout import Holdout
from truing.analysis.refit import CalibrationTrial, try_calibration
from truing.inputs.scored import Scored
from truing.loop import audit_queries
from truing.loop.audit_arrays import UNDATED
from truing.loop.certify.capacity import keep_within_capacity, refilled
from truing.loop.forecaster import WatchedForecaster
from truing.loop.matured import matured_days, read_matured
from truing.loop.messages import actions
from truing.policy.policy import Policy
from truing.stats.calibration import Method
from truing.stats.maps import Calibration, Identity
from truing.store.times import DAY, to_datetime

HELD_BACK = 0.3
FEWEST_LABELS = 200
_HISTORY = 90 * DAY
_MOST_LABELS = 20_000
"""Labels beyond which a map of two or three numbers no longer improves."""


def first_calibration(scored: Scored) -> Calibration:
    """Give the map for a forecaster's first policy."""
    return _fit_and_judge(scored, "platt", Identity())[0]


def _fit_and_judge(
    scored: Scored, method: Method, current: Calibration
) -> tuple[Calibration, CalibrationTrial]:
    """Fit on the earlier labels and judge on the latest. Rows come in the order of drawing."""
    seen = np.cumsum(scored.labelled)
    return try_calibration(
        scored, method, Holdout(seen > seen[-1] * (1 - HELD_BACK)), current=current
    )


def _method(policy: Policy) -> Method:
    if policy.calibration.method == "per_class":
        return "per_class"
    if policy.needs_vectors:
        return "temperature"
    # Isotonic regression overfits a few hundred labels.
    return "beta" if policy.calibration.method in ("beta", "isotonic") else "platt"


def refit(forecaster: WatchedForecaster) -> None:
    """Bring the calibration up to date, and with it which items fill any capacity."""
    if not _refit_if_due(forecaster):
        keep_within_capacity(forecaster)


def _refit_if_due(forecaster: WatchedForecaster) -> bool:
    """Publish a new map if it is time and it does better on the latest labels. Say if it did."""
    turn, memory, live = forecaster.turn, forecaster.memory, forecaster.live
    interval = turn.settings.loop.refit_days * DAY
    if not forecaster.has_policy or not interval or memory.next_calibration:
        return False
    if not memory.claim_refit(turn.now, interval):
        return False
    # Matured items include their audits, so one or the other is used, whichever has more labels.
    found = [each for each in (_audited(forecaster), _matured(forecaster)) if each]
    if not found:
        return False
    scored, since = max(found, key=lambda each: len(each[0]))
    memory.finish_refit(turn.now)
    calibration, trial = _fit_and_judge(scored, _method(live), live.calibration)
    return _act_on_trial(forecaster, calibration, trial, since)


def _audited(forecaster: WatchedForecaster) -> tuple[Scored, int] | None:
    """Give the recent audits' labels and when they begin, if they are enough."""
    if (since := _labelled_since(forecaster)) is None:
        return None
    audits = forecaster.audits(since)
    recent = audits.arrays.occurred >= since
    if not forecaster.turn.memory.labels_from and forecaster.memory.refit_from is None:
        recent |= audits.arrays.occurred == UNDATED
    answered = audits.arrays.resolved | audits.disputed
    return _if_enough(forecaster.scored(audits, answered & recent), since)


def _matured(forecaster: WatchedForecaster) -> tuple[Scored, int] | None:
    """Give the latest matured items' labels and when they begin, if they are enough.

    Items that matured before the last refit have had their say.
    """
    turn, memory = forecaster.turn, forecaster.memory
    declared = max((each.time for each in turn.declarations.values()), default=0)
    if (until := turn.matured_until) is None or declared < (memory.refitted or 0):
        return None
    since = max(memory.refit_from or 0, turn.memory.labels_from, until - _HISTORY)
    if not (days := matured_days(forecaster, since, _MOST_LABELS)):
        return None
    items = read_matured(forecaster, days)
    fair = (items.numbers("fair") == 1) & (items.arrays.occurred >= since)
    return _if_enough(forecaster.scored(items, fair & items.arrays.resolved), since)


def _if_enough(scored: Scored, since: int) -> tuple[Scored, int] | None:
    usable = scored.labelled | (scored.unresolved & ~scored.refused)
    if scored.probabilities is not None:
        usable = usable & ~np.isnan(scored.probabilities[:, 0])
    enough = (usable & scored.labelled).sum() >= FEWEST_LABELS
    return (scored.take(usable), since) if enough else None


def _labelled_since(forecaster: WatchedForecaster) -> int | None:
    """Give the time from which to read labels, or None if there are too few to be worth reading."""
    turn = forecaster.turn
    earliest = max(forecaster.memory.refit_from or 0, turn.memory.labels_from)
    a_day = turn.audit_rate * turn.traffic.usual()[0]
    recent = turn.now - min(_HISTORY, max(round(_MOST_LABELS / max(a_day, 1)), 7) * DAY)
    enough = audit_queries.start_of_latest_settled(turn.tx, turn.name, earliest, FEWEST_LABELS)
    return None if enough is None else max(earliest, min(recent, enough))


def _act_on_trial(
    forecaster: WatchedForecaster, calibration: Calibration, trial: CalibrationTrial, since: int
) -> bool:
    turn, live = forecaster.turn, forecaster.live
    assert trial.gain
    # Under prices the map decides what is automated, so a tolerance must be shown afresh on labels
    # that did not fit it. That is worth doing only for a gain that is not chance.
    restarts = forecaster.is_priced and bool(forecaster.watched_scopes)
    outcome: actions.RefitOutcome = "published"
    if not trial.used or (restarts and trial.gain.lower <= 0):
        outcome = "kept"
    elif restarts and live.certificate:
        outcome = "awaits_certificate"
    summary = actions.refitted(forecaster.title(), trial, outcome)
    turn.record(
        "refit",
        summary,
        outcome=outcome,
        trial=trial,
        since=to_datetime(since),
        **forecaster.about(),
    )
    if outcome == "kept":
        return False
    for scope in forecaster.watched_scopes if restarts else ():
        scope.memory.begin_period(
            turn.now, turn.last_decision, recovering=bool(scope.memory.stopped)
        )
    if outcome == "awaits_certificate":
        forecaster.memory.hold_calibration(calibration)
        return False
    forecaster.memory.forget_prices()
    policy = refilled(forecaster, replace(live, calibration=calibration, stopped=None))
    forecaster.publish(policy, summary)
    return True
