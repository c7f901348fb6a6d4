"""Write what users store, as the Truing on the path stores it, to ``fixtures/format-N``.

Run ``python -m tests.make_fixtures`` before releasing a new format, after adding here whatever that
format stores. A file that exists is left alone. For an earlier format, put that release's ``src``
first on PYTHONPATH.
"""

import csv
import re
import subprocess
import tomllib
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

import truing
from tests.ledgers import OWNER, Clock, running_postgresql
from truing.store.schema import REVISION

FIXTURES = Path(__file__).parent / "fixtures"
FORMAT = int(REVISION)

SETTINGS = """\
[questions.intent]
kind = "choice"
labels = ["a", "b"]
max_error = "10%"
"""
SETTINGS_ADDED_IN_2 = """\
signals = ["agrees", "source"]

[questions.refund]
kind = "yes_no"
labels = ["deny", "approve"]
model = "m"
prices = { false_yes = "amount", false_no = 20, review = 2 }
audit_rate = "50%"
deadline_hours = 48
default_answer = "model"
review = { capacity_per_day = 500, priority = "amount" }

[questions.payment]
kind = "yes_no"
labels = ["genuine", "fraud"]
min_recall = "80%"
flag = "fraud"

[questions.topics]
kind = "field"
field_type = "tags"
tags = ["billing", "fraud"]
model = "m"
threshold = 0.9
audit_rate = "100%"

[questions.lines]
kind = "field"
field_type = "rows"
members = { item = "text", amount = "money" }
audit_rate = "100%"

[questions.stars]
kind = "choice"
labels = [1, 2, 3, 4, 5]
within = 1
model = "m"
threshold = 0.9

[retention]
values_days = 20
"""
LINES = [{"item": "Tea", "amount": "3.50"}, {"item": "Cake", "amount": "4.00"}]


def messages(rows, seed):
    """Give answers whose errors a second model's agreement shows better than the confidence."""
    rng = np.random.default_rng(seed)
    confidence = rng.uniform(0.6, 1, rows).round(3)
    right, said = rng.random(rows) < 0.6 + 0.38 * confidence, rng.integers(2, size=rows)
    labels = np.array(["a", "b"])
    return pl.DataFrame(
        {
            "id": [f"m{seed}-{row}" for row in range(rows)],
            "predicted": labels[said],
            "confidence": confidence,
            "agrees": rng.random(rows) < np.where(right, 0.95, 0.1),
            "source": rng.choice(["mail", "chat"], rows),
            "expected": labels[np.where(right, said, 1 - said)],
        }
    )


def policies():
    """Fit one policy of each kind that format 2 added."""
    rng, rows = np.random.default_rng(1), 600
    confidence = rng.uniform(0.5, 1, rows).round(3)
    right = rng.random(rows) < 0.5 + 0.55 * confidence

    def table(truth, wrong):
        said = [truth if each else wrong for each in right]
        return {"expected": [truth] * rows, "predicted": said, "confidence": confidence}

    fraud = rng.random(rows) < 0.2
    payments = {
        "expected": np.where(fraud, "fraud", "genuine"),
        "probability": np.where(fraud, rng.beta(5, 2, rows), rng.beta(2, 6, rows)).round(3),
    }
    stars = rng.integers(1, 6, rows)
    ratings = {
        "expected": stars,
        "predicted": np.where(
            right, (stars + rng.integers(2, size=rows)).clip(1, 5), stars % 4 + 2
        ),
        "confidence": confidence,
    }
    fields = table("1.50", "7.50") | {"document": [f"d-{row // 2}" for row in range(rows)]}
    members = {"item": "text", "amount": "money"}
    return {
        "ranker": truing.fit(messages(1500, 1), max_error="3%", signals="agrees,source"),
        "recall": truing.fit(payments, min_recall="80%", positive="fraud"),
        "documents": truing.fit(fields, max_error="10%", per="document", field_type="money"),
        "structured": truing.fit(
            table(LINES, LINES[:1]), max_error="10%", field_type="rows", members=members
        ),
        "within": truing.fit(ratings, max_error="10%", within=1),
    }


def fill_in(sheet):
    """Label a sample's sheet. Each item's text is its true answer."""
    with Path(sheet).open(newline="", encoding="utf-8-sig") as file:
        rows = [row | {"label": row["text"]} for row in csv.DictReader(file)]
    pl.DataFrame(rows).write_csv(sheet)


def start_sample():
    """Leave a search with its first sheet taken in, and its second waiting."""
    Path("sample").mkdir()
    scores = messages(2000, 2).rename({"expected": "text"}).drop("source")
    (scores if FORMAT > 1 else scores.drop("agrees")).write_csv("sample/scores.csv")
    options = {"signals": "agrees"} if FORMAT > 1 else {}
    first = truing.sample(
        "sample/scores.csv", "sample/search", max_error="8%", budget=1100, seed=1, **options
    )
    fill_in(first.sheet)
    assert truing.sample("sample/search").status == "waiting"


def answer_all(ledger, reviewer, **options):
    truths = {"intent": "a", "refund": "deny", "payment": "fraud", "stars": 5}
    truths |= {"topics": ["billing"], "lines": LINES}
    while task := ledger.next_task(reviewer=reviewer):
        ledger.submit(task.id, reviewer=reviewer, answer=truths[task.question], **options)


def fill_ledger(location):
    """Record a few days' work, and give the checkpoint that covers all of it."""
    clock = Clock()
    with truing.open(location, clock, seed=1) as ledger:
        if FORMAT > 1:
            clock.advance(days=-20)  # so that an item expires, and its traces wait to be cleared
            ledger.configure("truing.toml")
            ledger.decide("lines", item="old", model="m", predicted=LINES, confidence=1)
            answer_all(ledger, "r1")
            for _ in range(20):
                ledger.tidy()
                clock.advance(days=1)
        else:
            ledger.configure(tomllib.loads(SETTINGS))
        ledger.accounts.add("r1", "reviewer", by="owner")
        ledger.accounts.add_token("shop", by="owner")
        past = messages(300, 3).filter(pl.col("agrees")).drop("agrees", "source")
        ledger.publish("intent", truing.fit(past, max_error="10%"), model="m", **OWNER)
        ledger.import_labels("intent", past.head(20), model="m", random=True, blind=True)
        for number in range(8):
            said = {"predicted": "ab"[number % 2], "confidence": 0.3 if number < 4 else 0.99}
            ledger.decide("intent", item=f"t-{number}", model="m", content="Hello", **said)
        answer_all(ledger, "r1")
        if FORMAT > 1:
            add_what_format_2_stores(ledger, clock)
        ledger.decide("intent", item="waiting", model="m", predicted="b", confidence=0.3)
        ledger.erase(["t-0"], **OWNER)
        ledger.check()
        verified = ledger.verify()
        assert verified.ok and not verified.chain.unsealed
        return verified.chain.checkpoint


def add_what_format_2_stores(ledger, clock):
    ledger.accounts.change("r1", new_name="r-one", by="owner")
    ledger.accounts.add_token("tool", can="review", by="owner")
    ledger.screens.submissions.begin("a form")
    ledger.screens.submissions.finish("a form", b"its outcome")
    ledger.publish("intent", "ranker.json", model="m-2", **OWNER)
    ledger.publish("payment", "recall.json", model="m", **OWNER)
    dates = {"from_date": "2026-12-01", "to_date": "2026-12-31", "trained_until": "2026-11-30"}
    ledger.import_labels("intent", messages(20, 4), model="m-2", random=True, blind=True, **dates)

    sure = {"predicted": "a", "confidence": 0.99, "signals": {"agrees": True, "source": "mail"}}
    ledger.decide("intent", item="ranked", model="m-2", cohorts={"region": "north"}, **sure)
    ledger.decide("intent", item="asked", model="m-2", review="A new customer", **sure)
    ledger.decide("intent", item="refused", model="m-2")
    ledger.decide("payment", item="p-1", model="m", probability=0.01)
    ledger.decide("stars", item="s-1", model="m", predicted=4, confidence=0.95)
    ledger.decide("topics", item="d-1", model="m", predicted=["fraud", "billing"], confidence=0.95)
    ledger.decide("lines", item="d-1", model="m", predicted=LINES, confidence=[0.99, 0.8])
    for number in range(12):
        facts = {"amount": 10 + number, "cluster": f"c-{number // 3}"}
        ledger.decide("refund", item=f"r-{number}", model="m", probability=0.99, **facts)
    ledger.decide("refund", item="large", model="m", probability=0.6, amount=900)
    ledger.decide("refund", item="left", model="m", probability=0.6, amount=50)
    ledger.cancel("left", by="shop", reason="The customer left")
    [task] = ledger.pull_tasks(limit=1, questions="intent").tasks
    ledger.push_reviews([{"task": task.task, "answer": "a"}], reviewer="r2", by="tool")
    answer_all(ledger, "r-one", note="Looked twice")

    clock.advance(days=3)
    chargebacks = {"id": ["r-0"], "outcome": ["deny"]}
    ledger.import_outcomes("refund", chargebacks, covers="approve", complete_to="2027-01-05")
    ledger.items()


def dump_ledger():
    """Give a PostgreSQL ledger as plain SQL, and its checkpoint."""
    with running_postgresql() as server:
        url = server.new_database()
        checkpoint = fill_ledger(url)
        command = [server.programs / "pg_dump", "--no-owner", "--no-privileges", url]
        dump = subprocess.check_output(command, text=True)
    # Only recent versions of psql know the commands \restrict and \unrestrict.
    dump = re.sub(r"^(--.*|\\(un)?restrict .*)\n", "", dump, flags=re.MULTILINE)
    return re.sub(r"\n{3,}", "\n\n", dump).lstrip(), checkpoint


def write_missing():
    if not Path("truing.toml").exists():
        Path("truing.toml").write_text(SETTINGS + SETTINGS_ADDED_IN_2)
    for name, policy in policies().items() if FORMAT > 1 else ():
        if not Path(f"{name}.json").exists():
            policy.save(f"{name}.json")
    if not Path("sample").exists():
        start_sample()
    if not Path("ledger.db").exists():
        Path("checkpoint.txt").write_text(fill_ledger("ledger.db") + "\n")
    if not Path("postgresql.sql").exists():
        dump, checkpoint = dump_ledger()
        Path("postgresql.sql").write_text(dump)
        Path("postgresql-checkpoint.txt").write_text(checkpoint + "\n")


if __name__ == "__main__":
    (folder := FIXTURES / f"format-{FORMAT}").mkdir(exist_ok=True)
    with chdir(folder):
        write_missing()
