"""Floors on recall and ceilings on false alarms, on real scores thinned to 2% positives."""

import time
import warnings

import numpy as np
from mapie.risk_control import BinaryClassificationController
from scipy.stats import binom

import truing
from benchmarks.harness import Row, faster
from benchmarks.populations import FRAUD_RATE, FRAUD_SCORES, payments, scores_by_truth
from truing.stats.cuts import cut_reaching, cut_within
from truing.stats.flags import certify_cut

GOALS = (("min_recall", 0.9), ("max_false_alarm", 0.05))


def mapie_cut(score, label, goal, rate, **options):
    """Give MAPIE's cut, or None. It tests a grid of 100, by default under Holm's correction."""
    controller = BinaryClassificationController(
        lambda x: np.column_stack([1 - x, x]),
        risk="recall" if goal == "min_recall" else "fpr",
        target_level=rate,
        confidence_level=0.95,
        **options,
    )
    with warnings.catch_warnings(action="ignore"):
        controller.calibrate(score, label)
    valid = controller.valid_predict_params
    return None if not len(valid) else valid.max() if goal == "min_recall" else valid.min()


def _compare(name, goal, rate, runs):
    rng, by_truth = np.random.default_rng(0), [np.sort(each) for each in scores_by_truth(name)]
    floor, cuts, risks = goal == "min_recall", [], []
    for run in range(runs):
        table = payments(name, rng, days=10, per_day=1000).select("probability", "label")
        score, label = table["probability"].to_numpy(), table["label"].to_numpy()
        policy = truing.fit(table, method="none", **{goal: rate})
        assert policy.certified
        limit = policy.rule.limit  # An order statistic's chance of missing is known exactly.
        risks.append(binom.cdf(limit.error.count, limit.labels, limit.max_error))
        plain = cut_reaching(score[label], rate) if floor else cut_within(score[~label], rate)
        theirs = [np.nan] * 2
        if run < runs // 10:  # MAPIE is slow
            order = np.linspace(0, 0.99, 100)[:: 1 if floor else -1]
            in_order = {"fwer_method": "fixed_sequence", "list_predict_params": order}
            theirs = [mapie_cut(score, label, goal, rate, **each) for each in ({}, in_order)]
        cuts.append([policy.rule.at, plain, *(1.0 - floor if at is None else at for at in theirs)])
    caught, alarms = (1 - np.searchsorted(each, cuts) / len(each) for each in by_truth)
    missed = (caught < rate if floor else alarms > rate).mean(axis=0)
    what = f"{name}, {goal} {rate:.0%}, 10,000 labels"
    yield Row(
        f"Samples that miss the goal: {what}",
        f"{missed[0]:.1%} of {runs:,}; {np.mean(risks):.1%} by the formula",
        f"the cut that just meets it on the labels: {missed[1]:.1%}",
        target="≤ 5%, within the simulation's noise",
        met=missed[0] * runs <= binom.ppf(0.99, runs, 0.05),
    )
    share = (FRAUD_RATE * caught + (1 - FRAUD_RATE) * alarms if floor else caught)[: runs // 10]
    ours, _, holm, fixed = share.mean(axis=0)
    worse = int((np.diff(share[:, [0, 2]]) * (1 if floor else -1) < 0).sum())
    yield Row(
        f"{'Items flagged' if floor else 'Positives caught'}: {what}",
        f"{ours:.1%}; worse than MAPIE in {worse} of {len(share)}",
        f"MAPIE: {holm:.1%}, or {fixed:.1%} with its fixed sequence",
        target="no worse",
        met=ours <= min(holm, fixed) if floor else ours >= max(holm, fixed),
    )


def _cpu(call):
    seconds = []
    for _ in range(3):
        start = time.process_time()
        call()
        seconds.append(time.process_time() - start)
    return min(seconds)


def _timing(rows):
    table = payments("Census", np.random.default_rng(0), days=10, per_day=rows // 10)
    table = table.select("probability", "label")
    score, label = table["probability"].to_numpy(), table["label"].to_numpy()
    theirs = _cpu(lambda: mapie_cut(score, label, "min_recall", 0.9))
    labels = "recall", score, label.astype(float), np.ones_like(label)
    ours = _cpu(lambda: certify_cut(*labels, max_error=0.1, confidence_level=0.95))
    yield faster(f"The cut alone, {rows:,} rows, CPU time", ours, "MAPIE", theirs)
    yield faster(
        f"`fit(min_recall=)`, with its calibration and report, {rows:,} rows, CPU time",
        _cpu(lambda: truing.fit(table, min_recall=0.9)),
        "MAPIE, the cut alone",
        theirs,
    )


def run(quick):
    for name in FRAUD_SCORES:
        for goal, rate in GOALS:
            yield from _compare(name, goal, rate, 20 if quick else 1000)
    for rows in (10_000,) if quick else (10_000, 200_000):
        yield from _timing(rows)
