"""Simulated traffic with signals, whose true error rates are known."""

import numpy as np
import polars as pl

import truing
from tests.ledgers import Clock
from tests.loop.office import LABELS, OWNER, Office


class SignalOffice(Office):
    """A check, `agrees`, passes 97% of right answers and `fooled` of the wrong ones.

    Answers are wrong at 1% from a confidence of 0.8, and at 30% below. `noise` means nothing.
    """

    fooled = 0.08

    def items(self, size, *, error=None, **columns):
        confidence = self.rng.uniform(0.5, 1, size).round(3)
        chance = np.where(confidence >= 0.8, 0.01, 0.3) if error is None else error
        table = super().items(size, error=chance, **columns)
        right = table["predicted"].to_numpy() == [self.truth[item] for item in table["id"]]
        signals = {
            "agrees": self.rng.random(size) < np.where(right, 0.97, self.fooled),
            "noise": self.rng.normal(size=size).round(2),
            "leak": right,
        }
        kept = {name: values for name, values in signals.items() if name not in columns}
        return table.with_columns(confidence=confidence, **kept)

    def start(self, lines, more="", **columns):
        """Configure the question, and import 500 labels that can train but never certify."""
        self.configure(lines, more)
        table = self.items(500, **columns)
        table = table.with_columns(expected=pl.col("id").replace_strict(self.truth))
        self.ledger.import_labels("q", table, model="m-1", random=False, blind=True)

    @property
    def policy(self):
        return self.ledger.policy("q", self.events("publish")[-1].detail["version"])

    def review(self, reviewer="r1", purposes=None, **how):
        super().review(reviewer, purposes, **how)


TOLERANCE = 0.1
NOISE = ["shop", "clerk", "batch", "size"]


def population(rng, size, *, useful):
    """Give items, each with its true chance of being wrong.

    Without a `useful` signal, the best that any rule can do is just over the tolerance. `agrees`
    then still marks some far worse items, so that the loop does try rankers, noise and all.
    """
    confidence, agrees = rng.uniform(0.5, 1, size).round(3), rng.random(size) < 0.8
    best = np.where(confidence > 0.8, 0.01, 0.04) if useful else 1.02 * TOLERANCE
    chance, guess = np.where(agrees, best, 0.6), rng.integers(3, size=size)
    return pl.DataFrame(
        {
            "predicted": LABELS[guess],
            "confidence": confidence,
            "agrees": agrees,
            **{name: [f"v{n}" for n in rng.integers(150, size=size)] for name in NOISE[:-1]},
            "size": rng.normal(size=size).round(2),
            "truth": LABELS[(guess + (rng.random(size) < chance)) % 3],
            "chance": chance,
        }
    )


def run_ledger(seed, *, useful, signals, days, per_day, imported=0):
    """Let the loop work with no margin, and approve all that it proposes.

    Every item's truth comes as a random outcome, after any labels that are `imported` as no
    evidence. Give the share of fresh items that is automated in the end, whether any policy was
    truly over the tolerance, and how many rankers were tested.
    """
    rng, clock, false = np.random.default_rng(seed), Clock(), False
    fresh, automated = population(rng, 4000, useful=useful).drop("truth"), 0.0
    question = {"kind": "choice", "labels": LABELS.tolist(), "max_error": TOLERANCE}
    with truing.open(":memory:", clock, seed=seed) as ledger:
        question |= {"signals": signals}
        ledger.configure({"questions": {"q": question}})
        if imported:
            past = population(rng, imported, useful=useful).drop("chance")
            ledger.import_labels("q", past, model="m", expected="truth", random=False, blind=True)
        for day in range(days):
            table = population(rng, per_day, useful=useful)
            table = table.with_columns(id=pl.int_range(per_day) + day * per_day)
            ledger.decide_many("q", table.drop("truth", "chance"), model="m")
            outcomes = table.select("id", "truth").iter_rows()
            ledger.record_outcomes([truing.Outcome("q", *each, random=True) for each in outcomes])
            clock.advance(days=1)
            ledger.check()
            while proposals := ledger.proposals():
                version = ledger.approve(proposals[0].id, **OWNER).policy_version
                acted = truing.apply(ledger.policy("q", version), fresh)["route"] == "automate"
                automated = acted.mean()
                false |= acted.any() and fresh["chance"].filter(acted).mean() > TOLERANCE
        tested = sum(bool(each.detail["ranker"]) for each in ledger.events("q", kind="attempt"))
    return automated, false, tested
