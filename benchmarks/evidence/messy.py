"""Is "certified" true on messy evidence, and is anything still automated?

Each world runs through the public calls of a real ledger with a moving clock, at a tolerance of
20%, which needs few labels. It runs with a true error of 22%, where any automation is a false
certificate, and of 10%. The reviewers are simulated.
"""

import re
from typing import NamedTuple

import numpy as np

import truing
from benchmarks.evidence._site import TOLERANCE, Site
from benchmarks.evidence._worlds import WORLDS
from benchmarks.harness import Row

JUST_OVER, HALF = 1.1 * TOLERANCE, TOLERANCE / 2


class Runs(NamedTuple):
    """How many runs had a false certificate or a refusal, and the mean share automated."""

    false: int
    refused: int
    automated: float


def _run_once(name, error, seed):
    (history, cause), site = WORLDS[name], Site(error, seed)
    with site.ledger:
        try:
            history(site)
        except (truing.InputError, truing.ConflictError) as refusal:
            if not (cause and re.search(cause, str(refusal))):
                raise
            return site.false, True, 0.0
    return site.false, False, site.automated


def measure(name, error, runs):
    false, refused, automated = zip(*(_run_once(name, error, n) for n in range(runs)), strict=True)
    return Runs(sum(false), sum(refused), float(np.mean(automated)))


def run(quick):
    runs, runs_at_half = (2, 1) if quick else (80, 20)
    for name, (history, _) in WORLDS.items():
        over, half = measure(name, JUST_OVER, runs), measure(name, HALF, runs_at_half)
        refusals = [f"; {each.refused} refused" if each.refused else "" for each in (over, half)]
        yield Row(
            history.__doc__,
            f"false in {over.false} of {runs}{refusals[0]}",
            f"at half the tolerance, {half.automated:.0%} automated in {runs_at_half}{refusals[1]}",
            target="≤ 5%",
            met=over.false <= 0.05 * runs,
        )
