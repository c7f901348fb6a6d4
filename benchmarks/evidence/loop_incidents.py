"""How soon does the live loop stop when errors rise, and how soon does it recover?

These are whole incidents at the default audit rate. `loop_steering` times many more stops.
"""

from itertools import cycle, islice, product

import numpy as np

from benchmarks.evidence._loop import (
    QUESTION,
    SEEDS,
    both,
    history,
    median,
    over_half,
    people,
    rare,
    rate,
    simulator,
    team,
)
from benchmarks.evidence._loop_rules import year
from benchmarks.harness import Row
from benchmarks.populations import real
from truing.ledger.simulation.traffic import Incident

INCIDENT_DAYS = 60


def course(population, run, incident):
    """Give the days to the stop, whether it held, and the days to recover after the incident."""
    end, shares = incident.start + incident.days, [population.truth(t)[0] for t in run.thresholds]
    stop = next((day for day in run.breaches if incident.start <= day < end), np.inf)
    held = stop < end and not any(shares[stop + 1 : end])
    regained = [share >= 0.75 * shares[incident.start] for share in shares[end:]]
    return stop - incident.start + 1, not held, regained.index(True) if any(regained) else np.inf


def _incident_run(name, max_error, per_day, fallible, start):
    incident = Incident(start=start, days=INCIDENT_DAYS, error=3 * max_error)
    population = real(name)
    with simulator(name, max_error, per_day, team(fallible), incidents=[incident]) as run:
        run.run(start)
        if (threshold := history(run).thresholds[-1]) is None:
            return None
        frozen = 0
        for _ in range(INCIDENT_DAYS):
            with run.ledger.batch():
                [(batch, _)] = run.decide()
                run.work()
            run.check()
            frozen += int(
                ((batch.table["confidence"] >= threshold).to_numpy() & ~batch.right).sum()
            )
        errors = sum(day.errors for day in run.days[QUESTION][start:])
        while run.day < start + INCIDENT_DAYS + 120:
            run.run(5)
            if course(population, history(run), incident)[2] < np.inf:
                break
        return *course(population, history(run), incident), errors, frozen


def incidents(max_error, per_day, start, runs, each, limit=None):
    """Errors rise to three times the tolerance, whatever the scores, and then fall back.

    `limit` is the target for the days to the stop, where there is one.
    """
    names, api, rules, lasting = over_half(max_error), {}, {}, []
    for fallible in (False, True):
        tried = (_incident_run(name, max_error, per_day, fallible, start) for name in cycle(names))
        api[fallible] = np.array(list(islice(filter(None, tried), runs // 2)))
        courses = []
        for name, number in product(names, range(each)):
            incident = Incident(
                start=180, days=185 if number % 4 == 3 else INCIDENT_DAYS, error=3 * max_error
            )
            run = year(
                real(name), max_error, per_day, team(fallible), next(SEEDS), incident=incident
            )
            if run.thresholds[180] is not None:
                found = course(real(name), run, incident)
                (courses if incident.days == INCIDENT_DAYS else lasting).append(found)
        rules[fallible] = np.array(courses)
    where = f"Incident at {max_error:.0%} and {per_day:,} a day"
    for fallible in (False, True):
        sides = api[fallible][:, 0], rules[fallible][:, 0]
        goal = (f"≤ {limit} days", lambda days: np.median(days) <= limit) if limit else ()
        yield both(f"{where}: median time to stop, {people(fallible)}", median, *sides, *goal)
    ours, theirs = (np.concatenate([*side.values()]) for side in (api, rules))
    unheld = np.concatenate([theirs[:, 1], [found[1] for found in lasting]])
    yield rare(f"{where}: not stopped, or automating again while it lasts", ours[:, 1], unheld)
    goal = "≤ 70 days", lambda days: np.median(days) <= 70
    what = f"{where}: median time after it to regain three quarters"
    yield both(what, median, ours[:, 2], theirs[:, 2], *goal)
    yield both(f"{where}: took over 70 days", rate, ours[:, 2] > 70, theirs[:, 2] > 70)
    errors, frozen = ours[:, 3].mean(), ours[:, 4].mean()
    yield Row(
        f"{where}: wrong automated answers in its 60 days, mean of {len(ours)} runs",
        f"{errors:,.0f}",
        f"frozen threshold: {frozen:,.0f}",
        f"{frozen / errors:.1f}× fewer",
    )


def run(quick):
    yield from incidents(0.05, 300, 60, *((2, 4) if quick else (8, 12)), limit=20)
    yield from incidents(0.05, 3_000, 45, *((2, 4) if quick else (4, 8)), limit=7)
    yield from incidents(0.02, 300, 60, *((2, 4) if quick else (8, 12)))
    yield from incidents(0.02, 3_000, 45, *((2, 4) if quick else (4, 8)))
