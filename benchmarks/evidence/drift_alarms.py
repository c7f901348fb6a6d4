"""Drift: false alarms and power by volume, and the known block in the census file."""

import numpy as np
from scipy.special import expit

import truing
from benchmarks.harness import DATA, Row

BLOCK = range(202_404, 212_675)
ROWS_TO_2016 = 137_911


def alarms(rng, volume, days, draw):
    """The share of days on which our rule, and PSI above 0.1, raise an alarm."""
    found = []
    for day in range(days):
        if day % 20 == 0:
            reference = expit(rng.normal(-2.8, 2, 2000))
        drift = truing.drift(reference, draw(volume))
        found.append((drift.alarm, drift.psi > 0.1))
    return np.mean(found, axis=0)


def simulations(days):
    rng = np.random.default_rng(4)

    def steady(size):
        return expit(rng.normal(-2.8, 2, size))

    def doubled(size):
        scores = steady(4 * size)
        return scores[(scores >= 0.5) | (rng.random(4 * size) < 0.457)][:size]

    for volume in (50, 300, 5000):
        ours, plain = alarms(rng, volume, days, steady)
        what = f"False alarms a day, {volume:,} scores a day, over {days:,} days"
        yield Row(what, f"{ours:.3%}", f"PSI > 0.1: {plain:.2%}", "", "≤ 0.05%", ours <= 0.0005)
    changes = {
        "a shift of half a standard deviation": lambda size: expit(rng.normal(-1.8, 2, size)),
        "a flagged share of 8% doubling": doubled,
    }
    for name, draw in changes.items():
        for volume in (300, 5000):
            ours, plain = alarms(rng, volume, days // 20, draw)
            yield Row(
                f"Catches {name} in {volume:,} scores", f"{ours:.1%}", f"PSI > 0.1: {plain:.1%}"
            )


def census(rows):
    """Read the file in runs of `rows`, against its first few thousand rows."""
    report = truing.drift_table(DATA / "census_employment_drift.parquet", period=rows)
    inside, outside, early = [], [], []
    for period in report.periods:
        start = int(period.first.partition("–")[0].replace(",", "")) - 1
        overlap = len(range(max(start, BLOCK.start), min(start + period.rows, BLOCK.stop)))
        inside += [period.alarm] * (overlap >= period.rows / 2)
        outside += [period.alarm] * (overlap == 0)
        early += [period.alarm] * (start < ROWS_TO_2016)
    return inside, outside, early


def run(quick):
    yield from simulations(200 if quick else 10_000)
    for rows in (300, 1000, 5000):
        inside, outside, early = census(rows)
        yield Row(
            f"Census, periods of {rows:,} rows: alarms in the known block",
            f"{sum(inside)} of {len(inside)}",
            f"in 2015 and 2016: {sum(early)} of {len(early)}; "
            f"anywhere outside the block: {sum(outside)} of {len(outside)}",
            target="found, and quiet to 2016",
            met=any(inside) and not any(early),
        )
