"""A simulated operation whose reviewers slip, on the built-in queue or in pulled sheets."""

import random

import numpy as np
import polars as pl

from tests.loop.office import LABELS, Office
from truing.review import Reply

FROZEN = 'max_error = "5%"\nmodel = "m-1"\nthreshold = 0.7\naudit_rate = "{audit_rate}"'
REVIEW = "[review]\nsecond_review_rate = 0.05"
TRUE_ERROR, SLIPS = 0.024, 0.08


def look(office, reviewer, item):
    """Give a person's answer, which is the same wherever they give it."""
    rng, truth = random.Random(f"{office.seed} {reviewer} {item}"), office.truth[item]
    others = [label for label in LABELS.tolist() if label != truth]
    return rng.choice(others) if rng.random() < SLIPS else truth


def on_the_queue(office, reviewer, folder):
    tasks = office.ledger.next_tasks(reviewer=reviewer, limit=10**6)
    replies = [Reply(task.id, look(office, reviewer, task.item)) for task in tasks]
    office.ledger.submit_many(replies, reviewer=reviewer)


def in_a_sheet(office, reviewer, folder):
    path = folder / "tasks.csv"
    if office.ledger.pull_tasks(path, limit=10**6, reviewer=reviewer).tasks:
        sheet = pl.read_csv(path)
        answers = pl.Series("answer", [look(office, reviewer, item) for item in sheet["item"]])
        sheet.with_columns(answers).sort("answer").write_csv(path)
        assert not office.ledger.push_reviews(path).refused
        path.unlink()


def operate(ledger, clock, review, folder, *, seed, days, size):
    """Run some days. Give the measured error of automated answers, and the breaches raised."""
    office, breaches = Office(ledger, clock), set()
    office.seed, office.rng = seed, np.random.default_rng(seed)
    office.hire()
    for day in range(days):
        office.decide(size, error=TRUE_ERROR, low=0.7)
        review(office, f"r{day % 2}", folder)
        office.adjudicate()
        breaches |= {alarm.id for alarm in office.check(1).alarms if alarm.kind == "breach"}
    return ledger.status("q").automated_error, len(breaches)
