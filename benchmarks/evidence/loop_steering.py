"""How soon do steered audits stop an incident, and how many audits does a steady year take?

A floor of 1.9% is set against a flat 3%. To save time, a ledger starts from the threshold that the
rules alone had certified by day 180, and has three steady weeks before its incident.
"""

from itertools import cycle, islice

import numpy as np

from benchmarks.evidence._loop import (
    QUESTION,
    SEEDS,
    both,
    median,
    over_half,
    people,
    simulator,
    team,
)
from benchmarks.evidence._loop_rules import year
from benchmarks.evidence.loop_steady import mean
from benchmarks.harness import Row
from benchmarks.populations import HELD_OUT, real
from truing.ledger.simulation.traffic import Incident

FLOOR, FLAT, PER_DAY = 0.019, 0.03, 300
START, STEADY_DAYS, LONGEST = 180, 21, 60
# At 2%, half of the 25 and 38.5 days that a flat rate took through the ledger.
MOST_DAYS = {(0.05, False): 6, (0.05, True): 11, (0.02, False): 12.5, (0.02, True): 19.25}


def _by_rules(name, max_error, fallible):
    """Give the population, the threshold before the incident, and the days to the stop."""
    incident = Incident(start=START, days=LONGEST, error=3 * max_error)
    case = real(name), max_error, PER_DAY, team(fallible), next(SEEDS)
    run = year(*case, incident=incident, audit_rate=FLOOR, days=START + LONGEST)
    if run.thresholds[START] is None:
        return None
    days = next((day - START + 1 for day in run.breaches if day >= START), np.inf)
    return name, run.thresholds[START], days


def _steady_rates(max_error, fallible, runs):
    """Give the mean audit rate of some steady years, over the days that had a threshold."""
    for name in islice(cycle(over_half(max_error)), runs):
        run = year(real(name), max_error, PER_DAY, team(fallible), next(SEEDS), audit_rate=FLOOR)
        if rates := [r for r, t in zip(run.rates, run.thresholds, strict=True) if t is not None]:
            yield np.mean(rates)


def _by_ledger(name, threshold, max_error, fallible):
    """Give the days to the stop, and the share of the steady days' items that was audited."""
    incident = Incident(start=STEADY_DAYS, days=LONGEST, error=3 * max_error)
    how = {"frozen": float(threshold), "audit_rate": FLOOR, "incidents": [incident]}
    with simulator(name, max_error, PER_DAY, team(fallible), **how) as run:
        stopped = False
        while not stopped and run.day < STEADY_DAYS + LONGEST:
            stopped = any(alarm.kind == "breach" for alarm in run.run_day().alarms)
        days = run.day - STEADY_DAYS if stopped and run.day > STEADY_DAYS else np.inf
        # The first week starts from no doubt at all, and so has too few audits.
        steady = [day.audits for day in run.days[QUESTION][7:STEADY_DAYS]]
        return days, np.mean(steady) / PER_DAY


def run(quick):
    runs, many = (3, 8) if quick else (48, 120)
    for (max_error, fallible), most in MOST_DAYS.items():
        tried = (_by_rules(name, max_error, fallible) for name in cycle(over_half(max_error)))
        names, thresholds, days = map(
            np.array, zip(*islice(filter(None, tried), many), strict=True)
        )
        starts = zip(names[:runs].tolist(), thresholds, strict=False)
        ours = np.array([_by_ledger(*start, max_error, fallible) for start in starts])
        where = f"At {max_error:.0%}, {people(fallible)}"
        goal = f"≤ {most:g} days", lambda found, most=most: np.median(found) <= most
        yield both(f"{where}: median time to stop", median, ours[:, 0], days, *goal)
        held_out = np.isin(names, [*HELD_OUT])
        sides = ours[held_out[:runs], 0], days[held_out]
        if all(map(len, sides)):
            yield both("The same, on populations held out from tuning", median, *sides)
        rates = np.array([*_steady_rates(max_error, fallible, many)])
        yield Row(
            "Audited on 14 steady days, and by the rules alone in a whole steady year",
            mean(ours[:, 1], digits=2),
            f"rules alone: {mean(rates, digits=2)}",
            target=f"≤ {FLAT:.0%} in a year",
            met=bool(rates.mean() <= FLAT),
        )
        yield Row(
            "Not stopped in 60 days",
            f"{np.isinf(ours[:, 0]).sum()} of {runs}",
            f"rules alone: {np.isinf(days).sum()} of {many}",
        )
