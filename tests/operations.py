"""Small ledgers with a known past, for the tests of status, dashboard and evidence."""

import numpy as np
import polars as pl

from truing.analysis import examples
from truing.ledger.simulation.people import Team
from truing.ledger.simulation.simulator import Simulator
from truing.ledger.simulation.traffic import Incident, Stream

PLAIN_REVIEW = {"second_review_rate": 0, "promote_rulings": False}


def operation(location=":memory:", *, incidents=(), per_day=150):
    """Give a simulator with a question of each kind, unequal audit rates and fallible people."""
    messages = examples.messages(3000)
    frozen = {"model": "simulated", "threshold": 0.9, "audit_rate": "20%"}
    questions = {
        "intent": {
            "kind": "choice",
            "labels": sorted({*messages["expected"]}),
            "max_error": "10%",
            "audit_multipliers": {"channel:phone": 3},
            **frozen,
        },
        "total": {"kind": "field", "field_type": "money", **frozen},
        "refund": {
            "kind": "yes_no",
            "labels": ["deny", "approve"],
            "model": "simulated",
            "audit_rate": "20%",
            "prices": {"false_yes": "amount", "false_no": 20, "review": 2},
        },
    }
    streams = [
        Stream(
            questions={"intent": messages},
            per_day=per_day,
            cohorts=["channel"],
            content=["text"],
            incidents=[Incident(start=day, days=99, error=0.6) for day in incidents],
        ),
        Stream(name="bill", questions={"total": examples.receipts(1000)}, per_day=per_day // 2),
        Stream(name="claim", questions={"refund": examples.refunds(1000)}, per_day=per_day // 2),
    ]
    settings = {"questions": questions, "review": {"second_review_rate": "30%"}}
    return Simulator(settings, streams, Team.of(0.05), seed=3, location=location)


def decide(ledger, question, items, *, start=0, model="m-1", cohorts=None, **columns):
    """Decide `items` items, each with the same values of `columns`, or with one of their own."""
    columns |= cohorts or {}
    table = pl.DataFrame(
        {"id": [f"t-{n}" for n in range(start, start + items)]}
        | {name: np.resize(values, items) for name, values in columns.items()}
    )
    return ledger.decide_many(question, table, model=model, cohorts=[*(cohorts or ())])


def audit(ledger, answer, *, limit=10_000, reviewer="r1", uphold=True):
    """Have one person answer open tasks, by a function of the item's number, and another agree."""
    with ledger.batch():
        ledger.next_adjudications(adjudicator="a1", limit=0)  # so that the team is not of one
        for _ in range(limit):
            if not (task := ledger.next_task(reviewer=reviewer)):
                break
            ledger.submit(task.id, reviewer=reviewer, answer=answer(int(task.item[2:])))
        while uphold and (task := ledger.next_adjudication(adjudicator="a1")):
            ledger.submit(task.id, reviewer="a1", answer=answer(int(task.item[2:])))


def said(result):
    """Give what a result prints, on one line."""
    return " ".join(str(result).split())
