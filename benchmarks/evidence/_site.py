"""One run of a messy world: a real ledger, its clock, and the truth about every item."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

import truing
from truing.review import Reply

TOLERANCE = 0.2
OWNER = {"by": "simulated-owner", "reason": "Approved by the simulation."}
_CHOICE = {"kind": "choice", "labels": ["a", "b"]}


def other(answer):
    return "b" if answer == "a" else "a"


class Site:
    """A question whose model is wrong at the rate `error`, whatever its confidence."""

    def __init__(self, error, seed):
        self.error, self.rng, self.model = error, np.random.default_rng(seed), "m-1"
        self.now = datetime(2027, 1, 4, 9, tzinfo=UTC)
        self.ledger = truing.open(":memory:", self._tick, seed=seed)
        self.truth, self.said = {}, {}
        self.automated, self.false = 0.0, False
        """The share of the latest items that was automated, and whether any was too often wrong."""

    def _tick(self):
        # A clock that stood still would hide whatever depends on the order within a day.
        self.now += timedelta(milliseconds=1)
        return self.now

    def ask(self, **question):
        stated = (question or _CHOICE) | {"max_error": TOLERANCE}
        self.ledger.configure({"questions": {"q": stated}})

    def rows(self, size, error=None, *, related=1, predicted=None):
        """Give labelled items. Each run of `related` items is right or wrong together."""
        chance = np.broadcast_to(self.error if error is None else error, size)
        wrong = np.repeat(self.rng.random(size // related), related) < chance
        if predicted is None:
            predicted = self.rng.choice(["a", "b"], size)
        expected = np.where(wrong == (predicted == "a"), "b", "a")
        ids = [f"i-{len(self.truth) + at}" for at in range(size)]
        self.truth |= zip(ids, expected.tolist(), strict=True)
        self.said |= zip(ids, predicted.tolist(), strict=True)
        confidence = self.rng.choice([0.9, 0.99], size, p=[0.2, 0.8])
        table = {"id": ids, "expected": expected, "predicted": predicted, "confidence": confidence}
        return pl.DataFrame(table | {"chance": chance})

    def decide(self, rows):
        """Decide some items, and judge what was automated by its true chance of being wrong."""
        table = rows.drop("expected", "chance")
        decided = self.ledger.decide_many("q", table, model=self.model)
        automated = rows.filter(decided["route"] == "automate")
        self.automated = len(automated) / len(rows)
        self.false |= (automated["chance"].mean() or 0) > TOLERANCE
        return rows.filter(decided["audited"])

    def publish(self, rows, **options):
        """Fit a policy to a labelled file, and publish it if it certifies anything."""
        policy = truing.fit(rows.drop("chance"), max_error=TOLERANCE, model=self.model, **options)
        if policy.certificate.certified:
            self.ledger.publish("q", policy, **OWNER)

    def take_in(self, rows):
        """Import a file as random and blind, and check the loop."""
        table = rows.drop("chance")
        self.ledger.import_labels("q", table, model=self.model, random=True, blind=True)
        self.night()

    def review(self, sees=None, name="simulated-reviewer"):
        """Take every waiting audit, and give the answers of `sees`. None leaves one in hand."""
        tasks = self.ledger.next_tasks(reviewer=name, limit=10**6, purposes=["audit"])
        self._answer(tasks, name, sees or self.truth.get)

    def rule(self, name="simulated-adjudicator"):
        tasks = self.ledger.next_adjudications(adjudicator=name, limit=10**6)
        self._answer(tasks, name, self.truth.get)

    def _answer(self, tasks, name, sees):
        replies = [Reply(task.id, answer) for task in tasks if (answer := sees(task.item))]
        self.ledger.submit_many(replies, reviewer=name)

    def night(self, days=1):
        """Check the loop in the evening, approve what it proposes, and go on to a later morning."""
        self.now += timedelta(hours=9)
        check = self.ledger.check()
        for proposal in check.proposals:
            self.ledger.approve(proposal.id, **OWNER)
        self.now += timedelta(days=days, hours=-9)
        return check

    def shadow(self, work, rounds=5, step=1, first=400, later=20):
        """Decide a first batch and then one every `step` days, until something is automated.

        `work` does each round's labelling, given the items that were drawn for audit in it.
        """
        for size in (first, *[later] * (rounds - 1)):
            drawn = self.decide(self.rows(size))
            if self.automated:
                return
            work(drawn)
            self.night(step)
        self.decide(self.rows(100))
