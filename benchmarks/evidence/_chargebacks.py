"""Payments whose frauds are charged back 5 to 90 days late, run through a real ledger."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

import truing
from benchmarks.populations import FRAUD_RATE, payments, scores_by_truth
from truing.review import Reply

START, LONGEST_DELAY = datetime(2025, 1, 1, tzinfo=UTC), 90


class Shop:
    """A ledger of payments, with simulated reviewers who are always right."""

    def __init__(self, scores, rng, settings, *, days, per_day, seed):
        self.now = START
        self.ledger = truing.open(":memory:", lambda: self.now, seed=seed)
        self.ledger.configure({"questions": {"fraud": {"kind": "yes_no", **settings}}})
        day = (pl.col("time") - START.replace(tzinfo=None)).dt.total_days()
        self.payments = payments(scores, rng, days=days, per_day=per_day).with_columns(day=day)
        self.truth = dict(self.payments.select("id", "label").iter_rows())
        self.decided = []

    def go_to(self, day):
        self.now = START + timedelta(days=day, hours=12)

    def trade(self, month):
        """Decide 30 days' payments at once, in the middle of those days, and work the queue."""
        self.go_to(day := 30 * month + 15)
        table = self.payments.filter(pl.col("day") // 30 == month)
        found = self.ledger.decide_many("fraud", table["id", "probability", "amount"], model="m")
        self.decided.append(table.with_columns(found["answer"], day=day, month=month))
        while tasks := self.ledger.next_tasks(reviewer="simulated", limit=100):
            self.ledger.submit_many([*map(self._reply, tasks)], reviewer="simulated")
        while tasks := self.ledger.next_adjudications(adjudicator="judge", limit=100):
            self.ledger.submit_many([*map(self._reply, tasks)], reviewer="judge")

    def _reply(self, task):
        return Reply(task.id, "yes" if self.truth[task.item] else "no")

    def import_chargebacks(self, day, *, wait=LONGEST_DELAY):
        """Import those that have come by a day, as complete for payments that are `wait` old."""
        self.go_to(day)
        come = pl.col("day") + pl.col("delay_days") <= day
        table = (
            pl.concat(self.decided)
            .filter(come, "label", answer="no")
            .select("id", outcome=pl.lit("yes"))
        )
        complete_to = self.now - timedelta(days=wait)
        return self.ledger.import_outcomes("fraud", table, covers="no", complete_to=complete_to)


def true_error(scores, threshold):
    """Give the share of fraud among the payments that a threshold would let through."""
    frauds, others = ((1 - each >= threshold) & (each < 0.5) for each in scores_by_truth(scores))
    passed = FRAUD_RATE * frauds.mean(), (1 - FRAUD_RATE) * others.mean()
    return passed[0] / sum(passed)


def certify_from_chargebacks(scores, seed, *, per_day, months, wait=LONGEST_DELAY):
    """Give the true error of each threshold that the loop proposes, over the tolerance.

    The tolerance is four fifths of the error of passing every "no", so the most lenient thresholds
    break it. Chargebacks are imported monthly, and nobody reviews more than the 0.2% of audits.
    """
    tolerance = round(0.8 * true_error(scores, 0.5), 5)
    settings = {"interim": {"threshold": 0.5}, "max_error": {"no": tolerance}, "audit_rate": "0.2%"}
    rng, found = np.random.default_rng(seed), {}
    shop = Shop(scores, rng, settings, days=30 * months, per_day=per_day, seed=seed)
    with shop.ledger as ledger:
        for month in range(months):
            shop.trade(month)
        for day in range(max(30 * months, wait + 30), 30 * months + wait + 1, 30):
            shop.import_chargebacks(day, wait=wait)
            found |= {each.id: each.limit.threshold for each in ledger.check().proposals}
    return [true_error(scores, threshold) / tolerance for threshold in found.values()]


def monthly_losses(scores, seed, *, per_day, months, audit_rate, wait=LONGEST_DELAY):
    """Give each month as the status has it on the last day, with its true loss and recall.

    The model lets through or blocks every payment. A missed fraud costs its amount, and a wrong
    block costs 5. The scores are corrected for the thinning.
    """
    prices = {"false_yes": 5, "false_no": "amount"}
    settings = {"model": "m", "audit_rate": audit_rate, "prices": prices}
    settings["base_rate"] = {"trained": 0.5, "actual": FRAUD_RATE}
    rng = np.random.default_rng(seed)
    shop = Shop(scores, rng, settings, days=30 * months, per_day=per_day, seed=seed)
    with shop.ledger as ledger:
        for month in range(months):
            shop.trade(month)
        shop.import_chargebacks(30 * months, wait=wait)
        found = ledger.status("fraud").money.months
    said_yes = pl.col("answer") == "yes"
    truth = (
        pl.concat(shop.decided)
        .group_by("month", maintain_order=True)
        .agg(
            loss=pl.when(said_yes)
            .then(5)
            .otherwise("amount")
            .filter(said_yes != pl.col("label"))
            .sum(),
            recall=said_yes.filter(pl.col("label")).mean(),
        )
    )
    return [*zip(found, truth["loss"], truth["recall"], strict=True)]
