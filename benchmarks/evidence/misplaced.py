"""How often a first sheet is refused as misplaced: when answers have moved, and when none has."""

import time

import numpy as np

from benchmarks.harness import Row
from tests.analysis.test_misplaced import (
    honest,
    is_refused,
    scale,
    shifted_in_the_middle,
    sorted_at_the_top,
)

PROMISED = 0.85
QUESTIONS = {
    "two labels": (scale(2), 120),
    "ratings": (scale(5, within=1), 150),
    "three labels": (scale(3), 50),
    "fifty labels": (scale(50), 15),
}
"""Each question, with the fewest items at which the manual says that a shift is noticed."""
SIZES = 50, 150, 500
STRETCHES = {"two labels": 150, "ratings": 150, "three labels": 70, "fifty labels": 25}
"""The shortest stretch among 300 items that the manual says is noticed."""
MOVES = {"shifted in the middle": shifted_in_the_middle, "sorted at the top": sorted_at_the_top}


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
    yield from _moved_stretches(rng, runs // 4)
    yield from _long_sheets(rng, runs // 20, 5000 if quick else 100_000)


def _moved_stretches(rng, runs):
    for name, length in STRETCHES.items():
        question = QUESTIONS[name][0]
        for how, move in MOVES.items():
            sheets = (honest(rng, question, 300, PROMISED) for _ in range(runs))
            share = np.mean([is_refused(question, move(a, length), b, PROMISED) for a, b in sheets])
            yield Row(f"{name}, {length} of 300 items {how}", f"{share:.1%} of {runs:,}")


def _long_sheets(rng, runs, longest):
    for name, (question, _) in QUESTIONS.items():
        share = _refused(rng, question, 5000, runs, right=0.75)
        yield Row(f"{name}, 5,000 items in order, 75% right", f"{share:.0%} of {runs:,}")
    said, model = honest(rng, scale(3), longest, PROMISED)
    start = time.perf_counter()
    is_refused(scale(3), said, model, PROMISED)
    yield Row(f"checking {longest:,} items", f"{time.perf_counter() - start:.1f} s")
