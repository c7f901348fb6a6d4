"""Testing whether a dated table's latest labels are worse than the rest, and over tolerance."""

from __future__ import annotations

import numpy as np

from truing.inputs.scored import Scored
from truing.policy.limit import LatestErrors
from truing.stats.arrays import Bools, Floats, Ints
from truing.stats.intervals import Rate, divergence, error_rate

WINDOWS = 2 ** -np.arange(5, 0.5, -0.5)
"""The shares of the labels that are tried as "the latest": from a 32nd up to a half."""
FALSE_ALARMS = 0.05
"""A bound on the chance that any window fails if errors do not change with time. The windows
overlap, and each must be over the tolerance too, so the true chance is far lower."""
FAR_OVER = 1.6
"""This multiple of the tolerance needs no interval. A higher one would miss more rises in short
runs, and a lower one would fail more tables whose errors are steady and near the tolerance."""
BEYOND_DOUBT = 1e-5
"""The chance of a rise this plain at one given time. It is sought at the likeliest of all times, so
a steady table shows one some tens of times as often."""


def latest_errors(
    scored: Scored, automated: Bools, max_error: float, confidence_level: float
) -> LatestErrors | None:
    """Give the shortest run of latest labels that fails among those `automated`, if any does.

    A run fails if it holds more of the errors than chance explains, and is either shown to be over
    the tolerance or seen to be far over it. If the rise is beyond doubt, the run since it began
    fails unless it shows the tolerance by itself.
    """
    if scored.time is None:
        return None
    rows = automated & (scored.labelled | scored.unresolved) & ~np.isnat(scored.time)
    wrong = rows & (scored.correct != 1)
    if not wrong.any():
        return None
    unit, ticks, weights = scored.time.dtype, scored.time.view(np.int64), scored.weights_of(rows)
    rising, errors = ticks[rows], np.flatnonzero(wrong)
    if weights is None:
        rising.sort()
    else:
        order = np.argsort(rising)
        rising, weights = rising[order], weights[order]
    error_weights = scored.weights_of(errors)
    total = len(rising) if weights is None else weights.sum()
    overall = (len(errors) if error_weights is None else error_weights.sum()) / total

    def share_from(since: Ints) -> Floats:
        """Give the share of the labels that lie at or after each of some times."""
        first = np.searchsorted(rising, since)
        if weights is None:
            return np.asarray(1 - first / len(rising))
        return np.asarray(np.cumsum(weights[::-1])[::-1][first] / total)

    def share_of_errors(since: int, risk: float) -> Rate:
        return error_rate(
            ticks[errors] >= since,
            weights=error_weights,
            cluster=scored.cluster_of(errors),
            confidence_level=1 - 2 * risk,
        )

    def run_from(since: np.int64) -> LatestErrors:
        late = rows & (ticks >= since)
        error = error_rate(
            wrong[late],
            weights=scored.weights_of(late),
            cluster=scored.cluster_of(late),
            confidence_level=confidence_level,
        )
        return LatestErrors(
            since=str(np.datetime_as_string(since.astype(unit), "auto")), error=error
        )

    starts = rising[(len(rising) * (1 - WINDOWS)).astype(np.intp)]
    for since, share in zip(starts, share_from(starts), strict=True):
        held = share_of_errors(since, FALSE_ALARMS / len(WINDOWS))
        if held.lower > share and overall * (held.estimate or 0) > max_error * share:
            run = run_from(since)
            if run.error.lower > max_error or (run.error.estimate or 0) > FAR_OVER * max_error:
                return run

    # Where a rise is beyond doubt, the labels before it cannot vouch for those after.
    times, first = np.unique(np.sort(ticks[errors]), return_index=True)
    shares, later = share_from(times), 1 - first / len(errors)
    surprise = divergence(later, shares)
    at = np.where((later > shares) & (shares >= WINDOWS[0]), surprise, 0).argmax()
    if share_of_errors(times[at], BEYOND_DOUBT).lower > shares[at]:
        run = run_from(times[at])
        if run.error.bound > max_error:
            return run
    return None
