"""Chargebacks that come 5 to 90 days late: false certificates, and how often the money is right.

Scores are real, with 2% positives. Amounts, delays and reviewers are simulated. Beside each figure
is the same ledger, told that the outcomes are complete up to the day of each import.
"""

import statistics

from benchmarks.evidence._chargebacks import (
    FIGURES,
    RECALL_FLOOR,
    certify_from_chargebacks,
    months_held,
    recall_from_chargebacks,
)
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


def _cuts(scores, runs):
    def simulate(count, **how):
        found = [recall_from_chargebacks(scores, n, per_day=1000, **how) for n in range(count)]
        return [min(run) for run in found if run], count

    def tally(recalls, count):
        return f"{sum(each < RECALL_FLOOR for each in recalls)} of {count}"

    for reviewers, shared in (("faultless", 0), ("repeat a fifth of the mistakes", 0.2)):
        recalls, _ = found = simulate(runs, shared=shared)
        yield Row(
            f"{scores}, reviewers {reviewers}: runs with a false cut for a recall of 90%",
            f"{tally(*found)}; {len(recalls)} certified a cut",
            f"taking silence as right: {tally(*simulate(runs // 5 + 1, shared=shared, wait=0))}",
            f"median true recall {statistics.median(recalls):.1%}" if recalls else "",
            "at most 5%",
            sum(each < RECALL_FLOOR for each in recalls) <= 0.05 * runs,
        )


def _typical(months, figure, limit):
    ratios = (getattr(getattr(month, figure), limit) / true[figure] for month, _, true in months)
    return f"{statistics.median(ratios):.2f}"


def _losses(scores, runs, audit_rate, slips):
    def simulate(seeds, **how):
        how |= {"per_day": 80, "months": 5, "audit_rate": audit_rate, "slips": slips}
        return [month for seed in seeds for month in months_held(scores, seed, **how)]

    seeds = range(bool(slips), runs, 2)
    months, hasty = simulate(seeds), simulate(seeds[: runs // 12 + 1], wait=0)
    for name, maturing in (("maturing", True), ("matured", False)):
        own = [each for each in months if each[0].maturing == maturing]
        counts = [sum(held[figure] for _, held, _ in own) for figure in FIGURES]
        spans = (f"{_typical(own, f, 'lower')} to {_typical(own, f, 'upper')}" for f in FIGURES)
        yield Row(
            f"{scores}, {audit_rate} audited, {slips:.0%} slips: {name} months whose intervals "
            "hold the loss, the recall, and both if none were reviewed",
            f"{', '.join(map(str, counts))} of {len(own)}",
            f"taking silence as right: the loss in {sum(held['loss'] for _, held, _ in hasty)} "
            f"of {len(hasty)} months of any age",
            f"typical limits over the truth: {', '.join(spans)}",
            "at least 95%",
            min(counts) >= 0.95 * len(own),
        )


def run(quick):
    for scores, audit_rate in zip(FRAUD_SCORES, ("2%", "10%"), strict=True):
        yield from _certificates(scores, 2 if quick else 30)
        yield from _cuts(scores, 1 if quick else 20)
        for slips in (0, 0.02):
            yield from _losses(scores, 2 if quick else 24, audit_rate, slips)
