"""Refitting the calibration, on a schedule or after an alarm."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from truing.analysis.holdout import Holdout
from truing.analysis.refit import CalibrationTrial, try_calibration
from truing.inputs.scored import Scored
from truing.loop.subject import Subject
from truing.loop.turn import LOOP
from truing.policy.policy import Policy
from truing.reports import words
from truing.stats.calibration import Method
from truing.stats.maps import Calibration, Identity
from truing.store.audit_state import (
    AuditState,
)
from truing.store.controls.stored import publish_policy
from truing.store.times import DAY, to_datetime

HELD_BACK = 0.3
FEWEST_LABELS = 200
_HISTORY = 90 * DAY
_ENOUGH = 20_000
"""Labels beyond which a map of two or three numbers no longer improves."""


def first_calibration(scored: Scored) -> Calibration:
    """Give the map for a forecaster's first policy."""
    return _try(scored, "platt", Identity())[0]


def _try(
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


def refit(subject: Subject) -> None:
    """Refit if it is time, and publish the new map only if it does better on the latest labels."""
    turn, forecast, live = subject.turn, subject.forecast, subject.live
    interval = turn.settings.loop.refit_days * DAY
    if not subject.has_policy or not interval or forecast.next_calibration:
        return
    if forecast.refitted is None:
        forecast.refitted = turn.now
    alarmed = forecast.refit_from is not None
    if (
        not (alarmed or turn.now >= forecast.refitted + interval)
        or forecast.refit_tried == turn.today
    ):
        return
    forecast.refit_tried = turn.today
    if (since := _labelled_since(subject)) is None:
        return
    audits = subject.audits(since)
    scored = subject.scored(audits, audits.draws.resolved)
    usable = scored.labelled
    if scored.probabilities is not None:
        usable = usable & ~np.isnan(scored.probabilities[:, 0])
    if usable.sum() < FEWEST_LABELS:
        return
    forecast.refitted, forecast.refit_from = turn.now, None
    calibration, trial = _try(scored.take(usable), _method(live), live.calibration)
    _use(subject, calibration, trial, since)


def _labelled_since(subject: Subject) -> int | None:
    """Give the time from which to read labels, or None if there are too few to be worth reading."""
    turn = subject.turn
    earliest = max(subject.forecast.refit_from or 0, turn.memory.labels_from)
    a_day = turn.audit_rate * turn.traffic.usual()[0]
    recent = turn.now - min(_HISTORY, max(round(_ENOUGH / max(a_day, 1)), 7) * DAY)
    enough = turn.tx.value(
        f"""SELECT time FROM audits WHERE question = ? AND time >= ?
            AND state = '{AuditState.SETTLED}'
        ORDER BY time DESC LIMIT 1 OFFSET ?""",
        (turn.name, earliest, FEWEST_LABELS - 1),
    )
    return None if enough is None else max(earliest, min(recent, enough))


def _use(subject: Subject, calibration: Calibration, trial: CalibrationTrial, since: int) -> None:
    turn, live = subject.turn, subject.live
    assert trial.before and trial.after and trial.gain
    # Under prices the map decides what is automated, so a tolerance must be shown afresh on labels
    # that did not fit it. That is worth doing only for a gain that is not chance.
    restarts = subject.is_priced and bool(subject.watched_scopes)
    outcome = "published"
    if not trial.used or (restarts and trial.gain.lower <= 0):
        outcome = "kept"
    elif restarts and live.certificate:
        outcome = "awaits_certificate"
    verdict = {
        "published": "The new map is published",
        "kept": "The current map stays",
        "awaits_certificate": "The new map will be proposed once fresh labels certify it",
    }[outcome]
    summary = (
        f"Refitted {subject.title()} on {words.count(trial.fitted_on, 'label')}. {verdict}: log "
        f"loss on the latest {trial.judged_on:,} was {trial.after.log_loss:.4f} with the new, and "
        f"{trial.before.log_loss:.4f} with the current."
    )
    turn.record(
        "refit", summary, outcome=outcome, trial=trial, since=to_datetime(since), **subject.about()
    )
    if outcome == "kept":
        return
    for scope in subject.watched_scopes if restarts else ():
        scope.watch.begin(turn.now, turn.last_decision, recovering=bool(scope.watch.stopped))
    if outcome == "awaits_certificate":
        subject.forecast.next_calibration = calibration
        return
    subject.forecast.prices = {}
    policy = replace(live, calibration=calibration, stopped=None)
    who = {"origin": LOOP, "by": LOOP, "reason": summary}
    turn.later(publish_policy, turn.name, subject.id, policy, turn.now, **who)
