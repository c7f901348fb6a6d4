"""How much automation does the margin for shared mistakes cost?"""

from itertools import product

import numpy as np

from benchmarks.evidence._loop import over_half, team
from benchmarks.evidence._loop_rules import year
from benchmarks.harness import Row
from benchmarks.populations import real
from truing.settings.loop import QuestionLoopSettings


def run(quick):
    """Run the rules alone with perfect reviewers, on the same seeds under each margin."""
    for max_error, shared in product((0.02, 0.05), (0, 0.1, 0.2)):
        settings, rates, shares = QuestionLoopSettings(shared_mistakes=shared), [], []
        for name, seed in product(over_half(max_error), range(1 if quick else 10)):
            population = real(name)
            found = year(population, max_error, 1_000, team(False), seed, settings=settings)
            rates.append(population.truth(found.thresholds[-1])[0])
            shares.append(rates[-1] / population.best(max_error))
        yield Row(
            f"Automated after a year at {max_error:.0%} and 1,000 a day, margin {shared:.0%}",
            f"{np.mean(rates):.1%}, or {np.mean(shares):.1%} of the best ({len(rates)} runs)",
        )
