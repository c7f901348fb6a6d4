"""Testing whether a dated table's latest labels are worse than the rest, and over tolerance."""

from __future__ import annotations

import numpy as np

from truing.inputs.scored import Scored
from truing.policy.certificate import LatestErrors
from truing.stats.arrays import Bools
from truing.stats.intervals import error_rate

WINDOWS = 2 ** -np.arange(5, 0.5, -0.5)
"""The shares of the labels that are tried as "the latest": from a 32nd up to a half."""
FALSE_ALARMS = 0.05
"""A bound on the chance that any window fails if errors do not change with time. The windows
overlap, and each must be over the tolerance too, so the true chance is far lower."""
FAR_OVER = 1.6
"""This multiple of the tolerance needs no interval. A higher one would miss more rises in short
runs, and a lower one would fail more tables whose errors are steady and near the tolerance."""


def latest_errors(
    scored: Scored, automated: Bools, max_error: float, confidence_level: float
) -> LatestErrors | None:
    """Give the shortest run of latest labels that fails among those `automated`, if any does.

    A run fails if it holds more of the errors than chance explains, and is either shown to be over
    the tolerance or seen to be far over it.
    """
    if scored.time is None:
        return None
    rows = automated & (scored.labelled | scored.unresolved) & ~np.isnat(scored.time)
    wrong = rows & (scored.correct != 1)
    if not wrong.any():
        return None
    ticks, weights = scored.time.view(np.int64), scored.weights_of(rows)
    rising, errors = ticks[rows], np.flatnonzero(wrong)
    if weights is None:
        rising.sort()
    else:
        order = np.argsort(rising)
        rising, weights = rising[order], weights[order]
    error_weights = scored.weights_of(errors)
    total = len(rising) if weights is None else weights.sum()
    overall = (len(errors) if error_weights is None else error_weights.sum()) / total
    for since in rising[(len(rising) * (1 - WINDOWS)).astype(np.intp)]:
        first = np.searchsorted(rising, since)
        share = (len(rising) - first if weights is None else weights[first:].sum()) / total
        of_errors = error_rate(
            ticks[errors] >= since,
            weights=error_weights,
            cluster=scored.cluster_of(errors),
            confidence_level=1 - 2 * FALSE_ALARMS / len(WINDOWS),
        )
        if of_errors.lower > share and overall * (of_errors.estimate or 0) > max_error * share:
            late = rows & (ticks >= since)
            error = error_rate(
                wrong[late],
                weights=scored.weights_of(late),
                cluster=scored.cluster_of(late),
                confidence_level=confidence_level,
            )
            if error.lower > max_error or (error.estimate or 0) > FAR_OVER * max_error:
                time = np.datetime_as_string(since.astype(scored.time.dtype), unit="auto")
                return LatestErrors(since=str(time), error=error)
    return None
