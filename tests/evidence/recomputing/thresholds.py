"""The limits that certificates state."""

import math
from collections import Counter

import numpy as np
from scipy.special import betainc

from tests.evidence.recomputing.intervals import beta_shape, rate


def certified_limit(labels, test):
    """Walk down the percentiles of confidence from a few starts, which share the risk."""
    assert labels["sampled"].min() == 1
    tolerance, risk = test["max_error"], 1 - test["confidence_level"]
    weight = labels["weight"].cast(float).fill_null(1.0).to_numpy()
    heaviest, traffic = test["max_weight"] or weight.max(), weight.sum()
    labels = labels.with_columns(confidence=test["score"])
    kept = (labels["eligible"] == 1) & labels["confidence"].is_not_null()
    rows = labels.with_columns(weight=weight).filter(kept).sort("confidence")
    score = rows["confidence"].clip(upper_bound=test["start_threshold"]).to_numpy()
    weight, wrong = rows["weight"].to_numpy(), (rows["correct"].fill_null(0) == 0).to_numpy()
    below = np.cumsum(weight) - weight
    slack = 1e-9 if test["max_weight"] is None else 0
    steps = np.arange(100) / 100 * np.cumsum(weight)[-1] + slack
    cuts = np.unique(score[np.searchsorted(below, steps, side="right") - 1])[::-1]
    worth = np.array(
        [weight[score >= c].sum() ** 2 / (weight[score >= c] ** 2).sum() for c in cuts]
    )
    starts = int(min(max(math.log2(worth.max() * tolerance / 3.3), 1), 4))
    first = min(worth.max(), 1.1 * math.log(starts / risk) / tolerance)
    sizes = np.geomspace(first, max(first, 0.7 * worth.max()), starts)
    begins = Counter(int(np.argmax(worth >= size * (1 - 1e-9))) for size in sizes)
    passed, level = [], 0.0
    for at, cut in enumerate(cuts):
        level += begins[at] * risk / starts
        hits, misses = weight[(score >= cut) & wrong], weight[(score >= cut) & ~wrong]
        if len(misses) and 1 - betainc(*beta_shape(hits, misses, heaviest), tolerance) <= level > 0:
            passed.append((cut, hits, misses))
        else:
            level = 0.0
    gains = [round(misses.sum() - hits.sum(), 6) for _, hits, misses in passed]
    best = [each for each, gain in zip(passed, gains, strict=True) if gain == max(gains)]
    cut, hits, misses = passed[-1] if test["most_lenient"] else best[-1]
    doors = labels["label_source"].drop_nulls()
    by_door = Counter(door if door in ("import", "outcome") else "queue" for door in doors)
    return {
        "threshold": cut,
        "automation_rate": (hits.sum() + misses.sum()) / traffic,
        "labels": len(rows),
        "items": len(labels),
        "error": rate(hits, misses, heaviest=heaviest, level=1 - risk),
        "origins": [{"labels": count} for _, count in by_door.most_common()],
    }


def certificate(stated, limits):
    if stated is None:
        return None
    [only] = stated["limits"]
    limit = limits[only["threshold"], only["origins"][0]["first_day"]]
    return {name: limit[name] for name in ("threshold", "automation_rate", "labels")} | {
        "limits": [limit],
        "blanks": 0,
        "unlabelled_fields": 0,
    }
