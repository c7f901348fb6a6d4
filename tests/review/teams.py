"""Small ledgers whose queues hold exactly what a test wants."""

LABELS = ["billing", "sales", "fraud"]


def settings(audit=0, total_audit=None, **review):
    """Three questions: automated from 0.9, suggested from 0.7. Only what is asked for is drawn."""
    rule = {"model": "m-1", "threshold": 0.9, "audit_rate": audit}
    return {
        "review": {"second_review_rate": 0, "seeds_per_week": 0} | review,
        "questions": {
            "intent": rule | {"kind": "choice", "wording": "Which team?", "labels": LABELS},
            "urgent": rule | {"kind": "yes_no", "wording": "Is it urgent?"},
            "total": rule
            | {"kind": "field", "wording": "What is the total?", "field_type": "money"}
            | ({} if total_audit is None else {"audit_rate": total_audit}),
        },
    }


def decide(ledger, item, confidence=0.8, predicted="sales", question="intent", **more):
    scores = {"predicted": predicted, "confidence": confidence}
    return ledger.decide(question, item=item, model="m-1", **scores, **more)


def decide_many(ledger, count, confidence=0.8, prefix="t"):
    import polars as pl

    ids = [f"{prefix}-{number}" for number in range(count)]
    table = pl.DataFrame({"id": ids, "predicted": "sales", "confidence": confidence})
    return ledger.decide_many("intent", table, model="m-1")


def add_known(ledger, count, **columns):
    import polars as pl

    ids = [f"known-{number}" for number in range(count)]
    table = pl.DataFrame({"id": ids, "expected": "sales", **columns})
    return ledger.add_known_answers("intent", table)


def answer(ledger, reviewer, value, **more):
    """Take the next task and answer it."""
    task = ledger.next_task(reviewer=reviewer)
    ledger.submit(task.id, reviewer=reviewer, answer=value, **more)
    return task


def rule(ledger, adjudicator, value, **more):
    task = ledger.next_adjudication(adjudicator=adjudicator)
    ledger.submit(task.id, reviewer=adjudicator, answer=value, **more)
    return task


def rows(ledger, statement):
    with ledger.database.read() as tx:
        return [tuple(row) for row in tx.execute(statement).fetchall()]


def audits(ledger):
    return rows(ledger, "SELECT state, label FROM audits ORDER BY decision_id")


def in_session(ledger, name, work, *arguments):
    """Run ``work(session, *arguments)`` for one person, in a transaction of its own."""
    return ledger._sessions.write(name, lambda session: work(session, *arguments))
