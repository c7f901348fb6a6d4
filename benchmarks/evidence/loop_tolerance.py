"""How often does the live loop see a false breach, with the error exactly at tolerance?"""

from itertools import cycle, islice, product

import numpy as np

from benchmarks.evidence._loop import SEEDS, both, people, rare, rate, simulator, team
from benchmarks.evidence._loop_rules import year
from benchmarks.populations import Population
from truing.ledger.simulation.traffic import Incident


def at_tolerance(runs, many):
    """A frozen threshold under which every item is wrong with exactly the tolerated chance."""
    api, rules = {False: [], True: []}, {False: [], True: []}
    for max_error, fallible in islice(cycle(product((0.02, 0.05), (False, True))), runs):
        whole = Incident(start=0, days=365, error=max_error)
        with simulator("IMDb", max_error, 300, team(fallible), frozen=0, incidents=[whole]) as run:
            while run.day < 365 and not any(each.kind == "breach" for each in run.happenings):
                run.run_day()
            api[fallible].append(any(each.kind == "breach" for each in run.happenings))
    for max_error, fallible, per_day in islice(
        cycle(product((0.02, 0.05), (False, True), (300, 3_000))), many
    ):
        flat = Population("flat", np.ones(1), np.array([1 - max_error]))
        run = year(flat, max_error, per_day, team(fallible), next(SEEDS), frozen=0)
        rules[fallible].append(bool(run.breaches))
    what = "Error exactly at tolerance: a false breach in a year"
    yield rare(what, api[False] + api[True], rules[False] + rules[True])
    for fallible in (False, True):
        yield both(f"The same, {people(fallible)}", rate, api[fallible], rules[fallible])


def run(quick):
    yield from at_tolerance(*((2, 16) if quick else (8, 1_000)))
