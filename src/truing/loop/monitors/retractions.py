"""Ending a certificate that took silence for an answer, once that is no longer declared."""

from __future__ import annotations

from truing.loop.certify.label_origins import is_retracted
from truing.loop.forecaster import WatchedForecaster
from truing.loop.messages import actions, alarms
from truing.loop.monitors.flags import revoke


def watch_retractions(forecaster: WatchedForecaster) -> None:
    """End each certificate in force that rests on items which are maturing again."""
    turn = forecaster.turn
    for scope, limit in forecaster.limits_in_force():
        if is_retracted(limit, turn.declarations):
            stopped = revoke(forecaster, scope, "retracted", actions.OUTCOMES_RETRACTED)
            text = alarms.retracted(forecaster.title(scope), stopped=stopped)
            turn.alarm("retracted", forecaster.key(scope), **text, **forecaster.about(scope))
