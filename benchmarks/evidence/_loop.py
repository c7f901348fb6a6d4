"""What the simulations of the live loop share: real populations, reviewers and rows.

Runs through the public API take seconds each, so there are few of them. Beside each figure stands
the same one from many more runs of the loop's rules alone.
"""

from functools import cache
from itertools import count

import numpy as np
import polars as pl
from scipy.stats import binom

from benchmarks.evidence._loop_rules import Year
from benchmarks.harness import DATA, Row
from benchmarks.populations import HELD_OUT, TUNING, real
from truing.ledger.simulation.people import FOOLED, Team
from truing.ledger.simulation.simulator import START, Simulator
from truing.ledger.simulation.traffic import Stream
from truing.settings.question import DEFAULT_AUDIT_RATE
from truing.stats.intervals import proportion

CIFAR = {"CIFAR-10, ResNet": "resnet-110", "CIFAR-10, DenseNet": "densenet-bc-L190-k40"}
QUESTION = "q"
SEEDS = count(1)


@cache
def cifar(model):
    return pl.read_parquet(DATA / "cifar10_with_votes.parquet").filter(model=model).sort("id")


@cache
def votes():
    return cifar("resnet-110").select(
        pl.col("^votes_.*$").name.map(lambda name: name.removeprefix("votes_"))
    )


@cache
def team(fallible):
    """Give perfect people, or reviewers who err, and follow the model, as CIFAR-10H's did."""
    if not fallible:
        return Team.of(0, audits_only=True)
    labels, counts = votes().columns, votes().to_numpy()
    truth = [labels.index(each) for each in cifar("resnet-110")["expected"]]
    right = counts[np.arange(len(truth)), truth] / counts.sum(axis=1)
    return Team.of(float(1 - right.mean()), fooled=FOOLED, audits_only=True)


@cache
def table(name):
    """Give a population as answers to a choice of ten labels; CIFAR's are its own."""
    if name in CIFAR:
        return cifar(CIFAR[name]).select("expected", "predicted", "confidence")
    population, labels = real(name), np.array(votes().columns)
    guess = np.arange(len(population.correct)) % len(labels)
    truth = labels[guess - (population.correct == 0)]
    return pl.DataFrame(
        {"expected": truth, "predicted": labels[guess], "confidence": population.confidence}
    )


def simulator(
    name,
    max_error,
    per_day,
    people,
    *,
    frozen=None,
    seed=None,
    audit_rate=DEFAULT_AUDIT_RATE,
    **stream,
):
    question = {"kind": "choice", "labels": votes().columns, "max_error": max_error}
    question["audit_rate"] = audit_rate
    if frozen is not None:
        question |= {"model": "simulated", "threshold": frozen}
    traffic = Stream(
        questions={QUESTION: table(name)},
        per_day=per_day,
        votes=votes() if name in CIFAR else None,
        **stream,
    )
    return Simulator(
        {"questions": {QUESTION: question}}, [traffic], people, seed=seed or next(SEEDS)
    )


def history(run):
    """Give a simulator's thresholds and breaches so far, as the rules alone report them."""
    found = Year([None] * run.day, [h.day - 1 for h in run.happenings if h.kind == "breach"])
    approved = [p for p in run.ledger.proposals(since=START) if p.state == "approved"]
    steps = [((p.decided - START).days, p.limit.threshold) for p in approved]
    for day, threshold in sorted(
        [*((day, None) for day in found.breaches), *steps], key=lambda s: s[0]
    ):
        found.thresholds[day + 1 :] = [threshold] * (run.day - day - 1)
    return found


def over_half(max_error):
    return [name for name in TUNING | HELD_OUT if real(name).best(max_error) > 0.5]


def rate(hits):
    found = proportion(int(np.sum(hits)), len(hits))
    return f"{found.count:,} of {found.total:,} ({found.estimate:.1%}; at most {found.bound:.1%})"


def median(days):
    """Give a median with its 95% interval from the order statistics, or else the range."""
    days = np.sort(days)
    at = max(int(binom.ppf(0.025, len(days), 0.5)) - 1, 0)
    return f"{np.median(days):g} days ({days[at]:g} to {days[-at - 1]:g}; {len(days):,} runs)"


def both(what, show, api, rules, target="", met=None):
    met = None if met is None else bool(met(api) and met(rules))
    return Row(what, show(api), f"rules alone: {show(rules)}", "", target, met)


def rare(what, api, rules):
    return both(what, rate, api, rules, "≤ 5%", lambda hits: np.mean(hits) <= 0.05)


def people(fallible):
    return "fallible reviewers" if fallible else "perfect reviewers"
