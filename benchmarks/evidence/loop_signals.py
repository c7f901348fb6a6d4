"""The loop's ranker through a real ledger: what it gains, and how often it certifies wrongly."""

import numpy as np

from benchmarks.harness import Row
from tests.loop.signalled import NOISE, run_ledger

SIGNALS = ["agrees", *NOISE]
LIVE = {"days": 30, "per_day": 150}
"""Two attempts or so, whose rankers learn from the items that were not drawn."""
ONE_ATTEMPT = {"days": 1, "per_day": 850, "imported": 300}


def _runs(count, **world):
    return np.array([run_ledger(seed, **world) for seed in range(count)], dtype=float).T


def run(quick):
    few, some, many = (2, 2, 10) if quick else (5, 20, 200)
    ranked, false, _ = _runs(few, useful=True, signals=SIGNALS, **LIVE)
    raw, *_ = _runs(few, useful=True, signals=[], **LIVE)
    yield Row(
        f"Automated after 30 days with one useful signal of five, {few} runs",
        f"{ranked.mean():.1%}, with {false.sum():.0f} false",
        f"without signals: {raw.mean():.1%}",
        target="more",
        met=ranked.mean() > raw.mean(),
    )
    # A period's risk of 5% is shared among ten attempts.
    for name, count, world, risk in (
        ("30 days", some, LIVE, 0.05),
        ("one attempt", many, ONE_ATTEMPT, 0.005),
    ):
        _, false, tested = _runs(count, useful=False, signals=SIGNALS, **world)
        yield Row(
            f"False certificates in {name}, where no rule keeps the tolerance",
            f"{false.sum():.0f} of {count} runs",
            f"{tested.sum():.0f} rankers tested",
            target=f"≤ {risk:.1%}",
            met=false.mean() <= risk,
        )
