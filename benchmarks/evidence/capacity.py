"""A fraud team with 47 tasks a day: the work that arrives and the money lost, in a real ledger.

Every way of working meets the same payments and the same simulated team. A fraud that is passed
loses its amount, and a good payment that is refused loses 20. What counts is the first answer that
the application is given. A payment that nobody has answered in two days is passed.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

import truing
from benchmarks.harness import Row
from benchmarks.populations import FRAUD_SCORES, payments
from truing.review import Reply

CAPACITY, PER_DAY, REFUSAL, SLIPS = 47, 1000, 20, 0.02
PRICES = {"false_yes": REFUSAL, "false_no": "amount"}
START = datetime(2025, 7, 1, tzinfo=UTC)
NOTHING_ELSE = {"review": {"second_review_rate": 0, "seeds_per_week": 0}}


def settings(capacity, priority="expected_loss", **stated):
    review = {"capacity_per_day": capacity, "priority": priority}
    question = {"kind": "yes_no", "model": "m", "deadline_hours": 48, "default_answer": "no"}
    return {"questions": {"fraud": question | {"review": review} | stated}}


def reviews_alone(past, capacity):
    """The threshold that gives the whole capacity to reviews, as if there were no other tasks."""
    return truing.fit(past, capacity=capacity, flag="yes", settings=NOTHING_ELSE, audit_rate=0)


def prices_within(past, capacity):
    return truing.fit(past, capacity=capacity, **PRICES)


def history(name, seed, per_day=PER_DAY, days=60):
    return payments(name, np.random.default_rng(seed), days=days, per_day=per_day).drop(
        "delay_days"
    )


def traffic(name, seed, per_day=PER_DAY, days=90):
    rng = np.random.default_rng([seed, 1])
    table = payments(name, rng, days=days, per_day=per_day, start=f"{START:%Y-%m-%d}")
    return table.with_columns(slip=rng.random(len(table)) < SLIPS)


def loss(table, refused):
    fraud, amount = table["label"].to_numpy(), table["amount"].to_numpy()
    return float(np.where(fraud, amount * ~refused, REFUSAL * refused).sum())


@dataclass(frozen=True)
class Run:
    """All of these are for an average day, but `status`."""

    lost: float
    tasks: float
    """Those that arrived, of every kind but rulings, and the known answers that were given."""
    status: object


def simulate(table, stated, policy=None, *, capacity=CAPACITY, seed=0):
    """Have two reviewers share the capacity, at noon and at midnight. An adjudicator never errs."""
    now, given = START, dict(zip(table["id"], table["label"] ^ table["slip"], strict=True))
    truth, first = dict(zip(table["id"], table["label"], strict=True)), {}
    shifts = table.with_columns(
        shift=(pl.col("time") - START.replace(tzinfo=None)).dt.total_hours() // 12
    )
    with truing.open(":memory:", lambda: now, seed=seed) as ledger:
        ledger.configure(stated)
        if policy:
            ledger.publish(
                "fraud", policy, model="m", by="owner", reason="Fitted on past payments."
            )
        for (shift,), items in shifts.group_by("shift", maintain_order=True):
            now = START + timedelta(hours=12 * shift + 11.9)
            with ledger.batch():
                decided = ledger.decide_many(
                    "fraud", items["id", "probability", "amount"], model="m"
                )
                first |= dict(decided.filter(route="automate")["id", "answer"].rows())
                name, limit = f"reviewer-{shift % 2}", (capacity + shift % 2) // 2
                ruling = ledger.next_adjudications(adjudicator="judge", limit=1000)
                _answer(ledger, ruling, "judge", truth)
                while limit and (tasks := ledger.next_tasks(reviewer=name, limit=limit)):
                    _answer(ledger, tasks, name, given)
                    limit -= len(tasks)
            now += timedelta(minutes=1)
            (ledger.check if shift % 2 else ledger.tidy)()
        days = (shift + 1) // 2
        status = ledger.status("fraud", days=days)
        with ledger.database.read() as tx:
            tasks = tx.value("SELECT count(*) FROM tasks WHERE purpose <> 'adjudication'")
            tasks += tx.value("SELECT count(*) FROM seeded_answers")
            answers = tx.execute(
                """SELECT d.item, r.answer FROM resolutions r
                JOIN decisions d ON d.id = r.decision_id ORDER BY r.id DESC"""
            ).fetchall()
        first = dict(answers) | first
    refused = np.array([first.get(item) == "yes" for item in table["id"]])
    return Run(loss(table, refused) / days, tasks / days, status)


def _answer(ledger, tasks, name, fraud):
    replies = [Reply(task.id, "yes" if fraud[task.item] else "no") for task in tasks]
    ledger.submit_many(replies, reviewer=name)


def best_possible(name, table, reviews_a_day, days):
    """Know each score's true chance of fraud, and review the best of all days without a slip."""
    many = payments(name, np.random.default_rng(0), days=100, per_day=5000)
    calibration = truing.calibrate(many["probability"], many["label"], method="isotonic")
    chance = calibration(table["probability"].to_numpy())
    passing, refusing = chance * table["amount"].to_numpy(), (1 - chance) * REFUSAL
    refused = refusing < passing
    reviewed = np.argsort(-np.minimum(passing, refusing))[: round(reviews_a_day * days)]
    refused[reviewed] = table["label"].to_numpy()[reviewed]
    return loss(table, refused) / days


def run(quick):
    days = 10 if quick else 90
    for name in FRAUD_SCORES:
        past, table = history(name, 1), traffic(name, 1, days=days)
        old, new = reviews_alone(past, CAPACITY), prices_within(past, CAPACITY)
        before = simulate(table, settings(CAPACITY, "oldest"), old)
        rates = {"trained": 0.5, "actual": 0.02}
        ways = {
            "47 flagged a day, oldest first": (before, None),
            "the same, by priority": (simulate(table, settings(CAPACITY), old), None),
            "prices, and no reviews": (
                simulate(table, settings(None), truing.fit(past, **PRICES)),
                None,
            ),
            "prices within capacity, from fit": (simulate(table, settings(CAPACITY), new), 0.8),
            "prices within capacity, from truing.toml": (
                simulate(table, settings(CAPACITY, prices=PRICES, base_rate=rates)),
                0.8,
            ),
        }
        for way, (found, most) in ways.items():
            passed = found.status.waits.defaults
            yield Row(
                f"{name}: {way}",
                f"{found.lost:,.0f} lost and {found.tasks:.1f} tasks a day",
                f"{passed.items:,} passed by default, worth {passed.amount:,.0f}",
                f"{found.lost / before.lost:.2f}× the loss",
                *(
                    [
                        f"≤ {most}×, in {CAPACITY} tasks",
                        found.lost <= most * before.lost and found.tasks <= CAPACITY,
                    ]
                    if most
                    else []
                ),
            )
        room = new.evidence["fit"]["replays"][0]["workload"]["mean_per_day"]
        for what, reviews in (("as many reviews", room), ("no task but reviews", CAPACITY)):
            best = best_possible(name, table, reviews, days)
            ratio = f"{best / before.lost:.2f}× the loss"
            yield Row(
                f"{name}: the best possible, with {what}", f"{best:,.0f} lost a day", "", ratio
            )
