"""Chargebacks that come 5 to 90 days late: false certificates, and how often the money is right.

Scores are real, with 2% positives. Amounts, delays and reviewers are simulated. Beside each figure
is the same ledger, told that the outcomes are complete up to the day of each import.
"""

import statistics

from benchmarks.evidence._chargebacks import certify_from_chargebacks, monthly_losses
from benchmarks.harness import Row
from benchmarks.populations import FRAUD_SCORES


def _certificates(scores, runs):
    def simulate(count, **how):
        return [
            certify_from_chargebacks(scores, seed, per_day=500, months=2, **how)
            for seed in range(count)
        ]

    found, hasty = simulate(runs), simulate(runs // 5 + 1, wait=0)
    false, hasty_false = (sum(max(run, default=0) > 1 for run in each) for each in (found, hasty))
    yield Row(
        f"{scores}: runs with a false certificate",
        f"{false} of {runs}; {sum(map(bool, found))} certified a threshold",
        f"taking silence as right: {hasty_false} of {len(hasty)}",
        target="at most 5%",
        met=false <= 0.05 * runs,
    )


def _covered(months):
    return sum(m.loss.lower - 0.01 <= loss <= m.loss.upper + 0.01 for m, loss, _ in months)


def _losses(scores, runs, audit_rate):
    def simulate(count, **how):
        return [
            month
            for seed in range(count)
            for month in monthly_losses(
                scores, seed, per_day=80, months=5, audit_rate=audit_rate, **how
            )
        ]

    months, hasty = simulate(runs), simulate(runs // 5 + 1, wait=0)
    for name, maturing in (("maturing", True), ("matured", False)):
        own = [each for each in months if each[0].maturing == maturing]
        recall = sum(m.recall.lower - 1e-9 <= true <= m.recall.upper + 1e-9 for m, _, true in own)
        width = statistics.median(m.loss.upper / loss for m, loss, _ in own)
        yield Row(
            f"{scores}, {audit_rate} audited: {name} months whose interval holds the loss",
            f"{_covered(own)} of {len(own)}, and the recall in {recall}",
            f"taking silence as right: {_covered(hasty)} of {len(hasty)} months of any age",
            f"the upper limit is typically {width:.1f}× the loss",
            "at least 95%",
            min(_covered(own), recall) >= 0.95 * len(own),
        )


def run(quick):
    for scores, audit_rate in zip(FRAUD_SCORES, ("2%", "10%"), strict=True):
        yield from _certificates(scores, 2 if quick else 30)
        yield from _losses(scores, 2 if quick else 25, audit_rate)
