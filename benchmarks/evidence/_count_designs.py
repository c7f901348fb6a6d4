"""Simulated audits on which a plain way of counting fails.

Each gives whether our interval held for each group, and whether that of the plain method, which
its docstring names, did. The tests run these too, fewer times.
"""

import numpy as np
from scipy.special import expit

import truing

SIZE = 6000


def held(found, truth):
    return found.lower - 1e-6 <= truth <= found.upper + 1e-6


def wald(guess, truth, chances, drawn):
    """Whether the textbook difference estimator, with a normal interval, holds."""
    residuals = ((truth - guess) / chances)[drawn]
    margin = 1.96 * np.sqrt((1 - chances[drawn]) @ residuals**2)
    return abs(guess.sum() + residuals.sum() - truth.sum()) <= margin


def model(rng, mean=-4, spread=3):
    score = expit(rng.normal(mean, spread, SIZE))
    return score, rng.random(SIZE) < score


def audit(rng, truth, chances):
    drawn = rng.random(len(truth)) < chances
    return drawn, np.where(drawn, truth, np.nan)


def unseen_abuse(rng):
    """Normal interval."""
    score, truth = model(rng, -14, 8)
    truth |= rng.random(SIZE) < 0.012
    chances = truing.audit_probabilities(score, budget=200)
    drawn, labels = audit(rng, truth, chances)
    ours = held(truing.count(score, labels, chances), truth.sum())
    return ours, wald(score, truth, chances, drawn)


def uneven_chances(rng):
    """Normal interval."""
    score, truth = model(rng)
    chances = np.where(score > 0.5, 1, 0.006)
    drawn, labels = audit(rng, truth, chances)
    ours = held(truing.count(score, labels, chances), truth.sum())
    return ours, wald(score, truth, chances, drawn)


def few_labels(rng):
    """Normal interval."""
    score, truth = model(rng, -4, 3)
    score = score**2
    chances = np.full(SIZE, 20 / SIZE)
    drawn = rng.permutation(SIZE) < 20
    found = truing.count(score, np.where(drawn, truth, np.nan))
    return held(found, truth.sum()), wald(score, truth, chances, drawn)


def hard_items_unanswered(rng):
    """Dropping them."""
    score, truth = model(rng, -2, 2)
    drawn, labels = audit(rng, truth, np.full(SIZE, 0.15))
    pending = drawn & (rng.random(SIZE) < np.where(truth, 0.3, 0.01))
    labels[pending] = np.nan
    found = truing.count(score, labels, pending=pending)
    settled = drawn & ~pending
    return held(found, truth.sum()), wald(score, truth, np.full(SIZE, settled.mean()), settled)


def one_bad_period(rng):
    """Normal interval."""
    score, truth = model(rng, -7, 3)
    period = np.arange(SIZE) // 750
    truth |= (period == 5) & (rng.random(SIZE) < 0.08)
    chances = truing.audit_probabilities(score, budget=300)
    drawn, labels = audit(rng, truth, chances)
    table = {"probability": score, "label": labels, "inclusion_probability": chances}
    groups = truing.count_table(table, period=750).groups
    rows = [period == at for at in range(len(groups))]
    ours = [held(found, truth[at].sum()) for found, at in zip(groups, rows, strict=True)]
    return ours, [wald(score[at], truth[at], chances[at], drawn[at]) for at in rows]


def misrouted_classes(rng):
    """Normal interval."""
    names = np.array(["billing", "sales", "returns", "fraud"])
    predicted, score = rng.choice(4, SIZE, p=[0.5, 0.3, 0.19, 0.01]), expit(rng.normal(4, 2, SIZE))
    wrong = rng.choice(4, SIZE, p=[0.6, 0.2, 0.1, 0.1])
    truth = np.where(rng.random(SIZE) < score, predicted, wrong)
    chances = np.full(SIZE, 0.04)
    drawn = rng.random(SIZE) < chances
    table = {"predicted": names[predicted], "confidence": score}
    found = truing.count_table(table | {"expected": np.where(drawn, names[truth], "")})
    totals = {row.answer: row for row in found.totals}
    ours = [held(totals[name], (truth == at).sum()) for at, name in enumerate(names)]
    return ours, [wald((predicted == at) * score, truth == at, chances, drawn) for at in range(4)]


def skewed_amounts(rng):
    """Normal interval."""
    (score, truth), amount = model(rng), rng.lognormal(3.5, 1.3, SIZE)
    truth |= rng.random(SIZE) < 0.15 * (amount > 300)
    chances = np.full(SIZE, 0.03)
    drawn, labels = audit(rng, truth, chances)
    found = truing.count(score, labels, chances, amount=amount)
    return held(found, amount @ truth), wald(score * amount, truth * amount, chances, drawn)


def amounts_drawn_by_size(rng):
    """Summing probabilities times amounts."""
    (score, truth), amount = model(rng), rng.lognormal(3.5, 1.3, SIZE)
    truth |= rng.random(SIZE) < 0.15 * (amount > 300)
    chances = truing.audit_probabilities(score, budget=360, amount=amount)
    found = truing.count(score, audit(rng, truth, chances)[1], chances, amount=amount)
    return held(found, amount @ truth), held(truing.count(score, amount=amount), amount @ truth)


def documents_drawn_whole(rng):
    """Treating items as independent."""
    document = np.sort(rng.integers(SIZE // 8, size=SIZE))
    score, truth = model(rng)
    truth |= (rng.random(SIZE) < 0.06)[document]
    chances, drawn = np.full(SIZE, 0.08), (rng.random(SIZE) < 0.08)[document]
    found = truing.count(score, np.where(drawn, truth, np.nan), chances, cluster=document)
    return held(found, truth.sum()), wald(score, truth, chances, drawn)


def related_items_unlabelled(rng):
    """Treating items as independent."""
    customer, (score, _) = rng.integers(SIZE // 10, size=SIZE), model(rng, -2, 1)
    truth = rng.random(SIZE)[customer] < score
    return [held(truing.count(score, cluster=each), truth.sum()) for each in (customer, None)]


SCENARIOS = {
    "Abuse that the model never sees, 200 labels": unseen_abuse,
    "Every flagged item labelled, and 0.6% of the rest": uneven_chances,
    "20 labels, and a model that is too sure": few_labels,
    "30% of the true yeses left unanswered": hard_items_unanswered,
    "Worst of 8 periods, one with unseen abuse": one_bad_period,
    "Worst of 4 classes, from confidences alone": misrouted_classes,
    "Money, skewed amounts, uniform labels": skewed_amounts,
    "Money, labels drawn by amount": amounts_drawn_by_size,
    "Documents of 8 items, drawn whole": documents_drawn_whole,
    "No labels, customers whose items turn out alike": related_items_unlabelled,
}
