"""A small simulated operation for the loop's tests: one question, and people who know the truth."""

import tomllib

import numpy as np
import polars as pl

from truing.review import Reply

LABELS = np.array(["billing", "sales", "fraud"])
OWNER = {"by": "owner", "reason": "The evidence is sound."}
WATCHED = 'max_error = "10%"\nmodel = "m-1"\nthreshold = 0.7\naudit_rate = "20%"'
"""A frozen threshold with a tolerance."""
NO_MARGIN = "loop = { shared_mistakes = 0 }"
PLAIN_REVIEW = "[review]\nsecond_review_rate = 0\npromote_rulings = false"


def kinds(found):
    return sorted(each.kind for each in found)


class Office:
    """Confidences are even on 0.5 to 1. Answers are wrong at 0.5% from 0.7, and at 50% below."""

    def __init__(self, ledger, clock):
        self.ledger, self.clock, self.rng = ledger, clock, np.random.default_rng(1)
        self.truth, self.error_class, self.disputes_wait = {}, None, False

    @staticmethod
    def settings(lines, more=""):
        """There are no second reviews or seeds, unless `more` has a review table of its own."""
        rate = "" if "audit_rate" in lines else 'audit_rate = "5%"'
        review = "" if "[review]" in more else PLAIN_REVIEW
        return f"""
            [questions.q]
            kind = "choice"
            labels = ["billing", "sales", "fraud"]
            {rate}
            {lines}
            {more}
            {review}
        """

    def configure(self, lines, more="", **who):
        return self.ledger.configure(tomllib.loads(self.settings(lines, more)), **who)

    def items(self, size, *, error=None, low=0.5, **columns):
        confidence = self.rng.uniform(low, 1, size).round(3)
        chance = np.where(confidence >= 0.7, 0.005, 0.5) if error is None else error
        guess = self.rng.integers(3, size=size)
        truth = LABELS[(guess + (self.rng.random(size) < chance)) % 3]
        ids = [f"i-{len(self.truth) + at}" for at in range(size)]
        self.truth |= dict(zip(ids, truth.tolist(), strict=True))
        table = pl.DataFrame({"id": ids, "predicted": LABELS[guess], "confidence": confidence})
        return table.with_columns(**{name: pl.lit(value) for name, value in columns.items()})

    def decide(self, size, *, model="m-1", **how):
        table = self.items(size, **how)
        cohorts = [name for name in ("region", "source") if name in table.columns]
        return self.ledger.decide_many("q", table, model=model, cohorts=cohorts)

    def automates(self, model="m-1", **columns):
        """Give the share of some new items that is automated."""
        return (self.decide(100, model=model, **columns)["route"] == "automate").mean()

    def review(self, reviewer="r1", purposes=("audit",), slips=0.0, limit=10**6):
        """Answer the waiting tasks. Disputes are ruled on at once, unless `hire` was called."""
        self.ledger.next_adjudications(adjudicator="a1", limit=0)  # so that the team is not of one
        tasks = self.ledger.next_tasks(reviewer=reviewer, limit=limit, purposes=purposes)
        self._answer(tasks, reviewer, slips)
        if not self.disputes_wait:
            self.adjudicate()

    def adjudicate(self):
        self._answer(self.ledger.next_adjudications(adjudicator="a1", limit=10**6), "a1", 0)

    def _answer(self, tasks, name, slips):
        replies = []
        for task in tasks:
            answer = self.truth[task.item]
            if self.rng.random() < slips:
                answer = self.rng.choice([label for label in LABELS.tolist() if label != answer])
            replies.append(Reply(task.id, str(answer), self.error_class))
        self.ledger.submit_many(replies, reviewer=name)

    def hire(self):
        """Have an adjudicator ask for work, and let disputes wait until `adjudicate`."""
        self.disputes_wait = True
        self.ledger.next_adjudication(adjudicator="a1")

    def check(self, days=0):
        self.clock.advance(days=days)
        return self.ledger.check()

    def day(self, size=100, **how):
        """Decide some items, answer their audits, and check the next morning."""
        self.decide(size, **how)
        self.review()
        return self.check(1)

    def until(self, found, days=30, size=100, **how):
        """Go on until a check has what `found` names: a proposal, or an alarm of some kind."""
        for _ in range(days):
            check = self.day(size, **how)
            alarms = [alarm for alarm in check.alarms if alarm.kind == found]
            if each := check.proposals if found == "proposal" else alarms:
                return each[0]
        raise AssertionError(f"There was no {found} in {days} days.")

    def go_live(self, size=450):
        [proposal] = self.day(size).proposals
        return self.ledger.approve(proposal.id, **OWNER)

    def events(self, kind):
        return self.ledger.events("q", kind=kind)[::-1]
