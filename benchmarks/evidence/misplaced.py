"""How often a first sheet is refused as misplaced: when it is shifted, and when it is in order."""

import numpy as np

from benchmarks.harness import Row
from tests.analysis.test_misplaced import honest, is_refused, scale

PROMISED = 0.85
QUESTIONS = {
    "two labels": (scale(2), 120),
    "ratings": (scale(5, within=1), 150),
    "three labels": (scale(3), 50),
    "fifty labels": (scale(50), 15),
}
"""Each question, with the fewest items at which the manual says that a shift is noticed."""
SIZES = 50, 150, 500


def _refused(rng, question, count, runs, right=PROMISED, slips=0.03, shift=0):
    sheets = (honest(rng, question, count, right, slips) for _ in range(runs))
    return np.mean([is_refused(question, np.roll(a, shift), b, PROMISED) for a, b in sheets])


def run(quick):
    rng, runs = np.random.default_rng(0), 20 if quick else 2000
    for name, (question, fewest) in QUESTIONS.items():
        shifted = _refused(rng, question, fewest, runs, shift=1)
        yield Row(f"{name}, {fewest} items shifted by one row", f"{shifted:.1%} of {runs:,}")
        for right, slips in ((PROMISED, 0.03), (PROMISED, 0.15), (0.75, 0.03), (0.65, 0.03)):
            worst = max(_refused(rng, question, count, runs, right, slips) for count in SIZES)
            what = f"{name}, in order, {right:.0%} right and {slips:.0%} slips, at the worst size"
            yield Row(what, f"{worst:.2%} of {runs:,}")
