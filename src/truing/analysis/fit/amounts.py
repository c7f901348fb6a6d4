"""Checking a calibration within bands of amount, where prices lean on it hardest."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from truing.analysis.holdout import Holdout
from truing.analysis.refit import calibrated, try_calibration
from truing.errors import InputError
from truing.inputs.scored import Scored
from truing.policy.policy import AmountBand
from truing.stats.arrays import Floats
from truing.stats.intervals import Rate, error_rate
from truing.stats.maps import Calibration
from truing.stats.misfit import misfit

_FEWEST_TO_CHECK, _FEWEST_TO_REFIT, _MOST_BANDS = 20, 100, 50
_NEGLIGIBLE = 0.002
"""Log loss per item; about what a shift of 0.2 in log-odds costs at a probability of 0.9."""

Verdict = Literal["calibrated", "too_few_labels", "own_calibration", "not_automated"]


@dataclass(frozen=True, kw_only=True)
class BandCheck:
    """One band of amounts under the shared calibration, on the labels that chose the verdict."""

    lower: float
    upper: float | None
    forecast: float | None
    observed: Rate
    verdict: Verdict


def check_amount_bands(
    scored: Scored,
    calibration: Calibration,
    split: Holdout,
    edges: Sequence[float] | None,
    confidence_level: float,
) -> tuple[tuple[AmountBand, ...], tuple[BandCheck, ...]]:
    """Give the bands that need treating apart, and what was found in every band.

    A band is off when its misfit is both significant, allowing for the number of bands, and
    large enough to matter. It gets a map of its own if that helps on held-back labels.
    """
    if scored.amount is None or not (scored.labelled & ~np.isnan(scored.amount)).any():
        return (), ()
    size = np.abs(scored.amount)
    spans = list(pairwise([0.0, *_inner_edges(size[scored.labelled], edges), math.inf]))
    bands, checks = [], []
    for lower, end in spans:
        rows = scored.labelled & (size >= lower) & (size < end)
        seen, upper = scored.take(rows & ~split.held), None if end == math.inf else end
        chance = calibrated(seen, calibration)
        verdict: Verdict = "too_few_labels" if len(seen) < _FEWEST_TO_CHECK else "calibrated"
        if verdict == "calibrated":
            p_value, loss = misfit(chance, seen.outcome, seen.weights)
            if p_value < (1 - confidence_level) / len(spans) and loss > _NEGLIGIBLE:
                own, trial = try_calibration(
                    scored.take(rows), "platt", Holdout(split.held[rows]), current=calibration
                )
                mended = trial.used and len(seen) >= _FEWEST_TO_REFIT
                verdict = "own_calibration" if mended else "not_automated"
                bands.append(
                    AmountBand(lower=lower, upper=upper, calibration=own if mended else None)
                )
        checks.append(
            BandCheck(
                lower=lower,
                upper=upper,
                forecast=float(np.average(chance, weights=seen.weights)) if len(seen) else None,
                observed=error_rate(
                    seen.outcome,
                    weights=seen.weights,
                    cluster=seen.cluster,
                    confidence_level=confidence_level,
                ),
                verdict=verdict,
            )
        )
    return tuple(bands), tuple(checks)


def _inner_edges(size: Floats, stated: Sequence[float] | None) -> list[float]:
    """By default the bands narrow towards the large amounts, which carry the money."""
    if stated is None:
        rounded = (float(f"{edge:.2g}") for edge in np.nanquantile(size, [0.5, 0.8, 0.95]))
        return sorted({edge for edge in rounded if edge > np.nanmin(size)})
    if len(stated) > _MOST_BANDS or not all(0 <= edge < math.inf for edge in stated):
        raise InputError(f"amount_bands takes up to {_MOST_BANDS} edges, each 0 or more.")
    return sorted({float(edge) for edge in stated if edge > 0})
