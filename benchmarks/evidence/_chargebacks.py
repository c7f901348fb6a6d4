"""Payments whose frauds are charged back 5 to 90 days late, run through a real ledger."""

from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import polars as pl
from msgspec.structs import replace

import truing
from benchmarks.populations import FRAUD_RATE, payments, scores_by_truth
from truing.errors import InputError
from truing.review import Reply
from truing.stats.cuts import cut_reaching

START, LONGEST_DELAY = datetime(2025, 1, 1, tzinfo=UTC), 90
RECALL_FLOOR = 0.9
FIGURES = ("loss", "recall", "loss_reviewing_nothing", "recall_reviewing_nothing")


class Shop:
    """A ledger of payments, with simulated reviewers and a judge who get `slips` wrong.

    They also repeat the share `shared` of the model's mistakes.
    """

    def __init__(self, scores, rng, settings, *, days, per_day, seed, slips=0, shared=0):
        self.now, self.rng, self.slips = START, rng, slips
        self.ledger = truing.open(":memory:", lambda: self.now, seed=seed)
        self.ledger.configure({"questions": {"fraud": {"kind": "yes_no", **settings}}})
        day = (pl.col("time") - START.replace(tzinfo=None)).dt.total_days()
        self.payments = payments(scores, rng, days=days, per_day=per_day).with_columns(day=day)
        self.truth = dict(self.payments.select("id", "label").iter_rows())
        if shared:
            fooled = pl.Series(rng.random(len(self.payments)) < shared)
            seen = pl.when(fooled).then(pl.col("probability") >= 0.5).otherwise("label")
            self.truth = dict(self.payments.select("id", seen).iter_rows())
        self.decided, self.first_answers, self.imported = [], {}, 0

    def go_to(self, day):
        self.now = START + timedelta(days=day, hours=12)

    def trade(self, month):
        """Decide 30 days' payments at once, in the middle of those days, and work the queue."""
        self.go_to(day := 30 * month + 15)
        table = self.payments.filter(pl.col("day") // 30 == month)
        found = self.ledger.decide_many("fraud", table["id", "probability", "amount"], model="m")
        while tasks := self.ledger.next_tasks(reviewer="simulated", limit=100):
            self.ledger.submit_many([*map(self._reply, tasks)], reviewer="simulated")
        while tasks := self.ledger.next_adjudications(adjudicator="judge", limit=100):
            self.ledger.submit_many([*map(self._reply, tasks)], reviewer="judge")
        given = [
            answer if route == "automate" else self.first_answers[item]
            for item, route, answer in zip(
                table["id"], found["route"], found["answer"], strict=True
            )
        ]
        self.decided.append(
            table.with_columns(found["answer"], given=pl.Series(given), day=day, month=month)
        )

    def _reply(self, task):
        slipped = self.slips > 0 and self.rng.random() < self.slips
        answer = "yes" if self.truth[task.item] != slipped else "no"
        self.first_answers.setdefault(task.item, answer)
        return Reply(task.id, answer)

    def import_chargebacks(self, day, *, wait=LONGEST_DELAY):
        """Import those that have come by a day, as complete for payments that are `wait` old."""
        self.go_to(day)
        come = pl.col("day") + pl.col("delay_days") <= day
        table = (
            pl.concat(self.decided)
            .filter(come, "label", given="no")
            .select("id", outcome=pl.lit("yes"))
        )
        complete_to = self.now - timedelta(days=wait)
        empty, self.imported = len(table) == self.imported, len(table)
        record = partial(self.ledger.import_outcomes, "fraud", table, covers="no")
        try:
            return record(complete_to=complete_to, empty=empty)
        except InputError:  # so few came that it must be confirmed
            record()
            return record(complete_to=complete_to, empty=True)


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


def recall_from_chargebacks(scores, seed, *, per_day, wait=LONGEST_DELAY, **reviewers):
    """Give the true recall of each cut that the loop certifies, for a floor of `RECALL_FLOOR`.

    For a month an uncertified cut with a recall of 85% is in force. People answer what it flags,
    blind, and almost nothing is audited, so only chargebacks show what it missed.
    """
    rng, frauds = np.random.default_rng(seed), scores_by_truth(scores)[0]
    settings = {"min_recall": RECALL_FLOOR, "audit_rate": "0.01%"}
    shop = Shop(scores, rng, settings, days=30, per_day=per_day, seed=seed, **reviewers)
    cut = cut_reaching(frauds, 0.85)
    policy = truing.fit(shop.payments["probability", "label"], threshold=cut, flag="yes")
    with shop.ledger as ledger:
        start = {"model": "m", "by": "owner", "reason": "The start."}
        ledger.publish("fraud", replace(policy, suggest_at=None), **start)
        shop.trade(0)
        shop.import_chargebacks(30 + wait, wait=wait)
        cuts = [each.limit.threshold for each in ledger.check().proposals]
        if (rule := ledger.status("fraud").models[0].flag) and rule.certified:  # it needed no owner
            cuts.append(rule.at)
    return [(frauds >= each).mean() for each in cuts]


def months_held(
    scores, seed, *, per_day, months, audit_rate, slips=0, review=2, wait=LONGEST_DELAY
):
    """Give each month as the status has it on the last day, and whether each of `FIGURES` holds.

    A missed fraud costs its amount, and a wrong block 20. The scores are corrected for
    the thinning. Each month also comes with its true figures.
    """
    prices = {"false_yes": 20, "false_no": "amount", "review": review}
    settings = {"model": "m", "audit_rate": audit_rate, "prices": prices}
    settings["base_rate"] = {"trained": 0.5, "actual": FRAUD_RATE}
    rng = np.random.default_rng(seed)
    shop = Shop(scores, rng, settings, days=30 * months, per_day=per_day, seed=seed, slips=slips)
    with shop.ledger as ledger:
        for month in range(months):
            shop.trade(month)
        shop.import_chargebacks(30 * months, wait=wait)
        found = ledger.status("fraud").money.months
    for month, table in zip(found, shop.decided, strict=True):
        true = (*_loss_and_recall(table, "given"), *_loss_and_recall(table, "answer"))
        true = dict(zip(FIGURES, true, strict=True))
        held = {
            name: getattr(month, name).lower - 1e-6 <= value <= getattr(month, name).upper + 1e-6
            for name, value in true.items()
        }
        yield month, held, true


def _loss_and_recall(table, acted):
    said_yes = pl.col(acted) == "yes"
    price = pl.when(said_yes).then(20).otherwise("amount")
    return table.select(
        loss=price.filter(said_yes != pl.col("label")).sum(),
        recall=said_yes.filter(pl.col("label")).mean(),
    ).row(0)
