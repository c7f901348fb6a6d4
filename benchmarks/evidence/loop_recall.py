"""A floor on recall through the real ledger: false breaches, and how soon a fall is noticed."""

import dataclasses
import statistics
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from msgspec.structs import replace

import truing
from benchmarks.harness import Row
from benchmarks.populations import payments, scores_by_truth
from truing.review import Reply
from truing.stats.cuts import cut_reaching

SCORES, FLOOR, STEP, PER_DAY = "IMDb", 0.9, 14, 100
SETTINGS = {
    "questions": {"q": {"kind": "yes_no", "min_recall": FLOOR, "audit_rate": "10%"}},
    "review": {"second_review_rate": 0, "promote_rulings": False},
}


def _policy_at_the_floor():
    """Give a certified policy whose true recall is the floor itself, which is the worst case."""
    table = payments(SCORES, np.random.default_rng(0), days=10, per_day=1000)
    policy = truing.fit(table.select("probability", "label"), min_recall=FLOOR)
    at = cut_reaching(scores_by_truth(SCORES)[0], FLOOR)
    limit = dataclasses.replace(policy.rule.limit, threshold=at)
    return replace(policy, rule=replace(policy.rule, at=at, limit=limit))


def _answer(ledger, truth):
    """Have simulated people, who are always right, answer every task and dispute."""
    ledger.next_adjudications(adjudicator="a", limit=0)
    for name, take in (("r", ledger.next_tasks), ("a", ledger.next_adjudications)):
        tasks = take(**{"reviewer" if name == "r" else "adjudicator": name}, limit=10**6)
        ledger.submit_many([Reply(task.id, truth[task.item]) for task in tasks], reviewer=name)


def days_to_breach(seed, policy, *, hidden=0.0, chargebacks=True):
    """Run a year, in which a share of the frauds is `hidden` under the cut. None is no breach."""
    rng, now = np.random.default_rng(seed), datetime(2025, 1, 1, tzinfo=UTC)
    late, truth = {}, {}
    with truing.open(":memory:", lambda: now, seed=seed) as ledger:
        ledger.configure(SETTINGS)
        ledger.publish("q", policy, model="m", by="owner", reason="The start.")
        for day in range(0, 364, STEP):
            table = payments(SCORES, rng, days=STEP, per_day=PER_DAY, start=f"{now:%Y-%m-%d}")
            hides = table["label"] & pl.Series(rng.random(len(table)) < hidden)
            table = table.with_columns(probability=pl.when(hides).then(0).otherwise("probability"))
            truth = {item: "yes" if fraud else "no" for item, fraud in table["id", "label"].rows()}
            ledger.decide_many("q", table["id", "probability"], model="m")
            _answer(ledger, truth)
            missed = table.filter("label", pl.col("probability") < policy.rule.at)
            late |= {item: day + delay for item, delay in missed["id", "delay_days"].rows()}
            now += timedelta(days=STEP)
            if chargebacks and (due := [item for item, at in late.items() if at <= day + STEP]):
                ledger.import_outcomes("q", pl.DataFrame({"id": due, "label": "yes"}), by="bank")
                late = {item: at for item, at in late.items() if at > day + STEP}
            if any(alarm.kind == "breach" for alarm in ledger.check().alarms):
                return day + STEP
    return None


def run(quick):
    policy, runs = _policy_at_the_floor(), 2 if quick else 60
    false = sum(days_to_breach(seed, policy) is not None for seed in range(runs))
    yield Row(
        f"Years with a false breach, recall exactly {FLOOR:.0%}, {PER_DAY} payments a day",
        f"{false} of {runs}",
        target="≤ 5%",
        met=false <= 0.05 * runs,
    )
    for hidden, chargebacks in ((2 / 9, True), (4 / 9, True), (4 / 9, False)):
        found = [
            days_to_breach(seed, policy, hidden=hidden, chargebacks=chargebacks)
            for seed in range(max(runs // 6, 1))
        ]
        days = [each for each in found if each is not None]
        yield Row(
            f"Recall falls to {FLOOR * (1 - hidden):.0%}: stopped within a year, "
            + ("with chargebacks" if chargebacks else "by 10% audits alone"),
            f"{len(days)} of {len(found)}",
            f"median {statistics.median(days):.0f} days" if days else "",
        )
