"""The Items page under each filter, as the ledger grows a hundredfold."""

import time
from datetime import timedelta

import numpy as np
import polars as pl

import truing
from benchmarks.harness import Row, cached, duration, within
from benchmarks.speed.dashboard import LABELS, QUESTION, START, page_times
from tests.ledgers import Clock

DAYS, RARE, WITH_CONTENT = 200, 40, 12_000
FILTERS = {
    "no filter": "",
    "a question": "question=q",
    "a question last used on the first day": "question=early",
    "a route": "route=manual",
    "the waiting queue": "state=waiting",
    "a rare state": "state=sent_back",
    "a state that none has": "state=defaulted",
    "a cohort value": "cohort=source&value=3",
    "a rare cohort value": "cohort=shop&value=rare",
    "a cohort value that none has": "cohort=shop&value=none",
    "one early day": "since=2027-01-03&until=2027-01-03",
    "every day": "since=2027-01-01",
    "days on which there were none": "until=2026-12-31",
    "an id": "item=77",
    "question and state": "question=q&state=waiting",
    "a state and a rare cohort value": "state=waiting&cohort=shop&value=rare",
    "a rare state and a cohort value": "state=sent_back&cohort=source&value=3",
    "days and a cohort value": "since=2027-02-01&until=2027-03-01&cohort=source&value=3",
    "a common route and state that never meet": "route=automate&state=answered",
    "a common route and the queue, which rarely meet": "route=automate&state=waiting",
    "a common route and cohort value that never meet": "route=manual&cohort=shop&value=sure",
    "text that none has": "text=nowhere",
}


def build(path, decisions):
    """Spread decisions over the days. As many are rare at any size, and the latest have content."""
    rng, clock, size = np.random.default_rng(1), Clock(START), decisions // DAYS
    stated = QUESTION | {"audit_rate": "1%", "cohorts": ["source", "shop"]}
    with truing.open(path, clock, seed=1) as ledger:
        ledger.configure({"questions": {"q": stated, "early": stated}})
        for day in range(DAYS):
            ids, confidence = np.arange(day * size, (day + 1) * size), rng.beta(12, 1, size)
            is_rare = ids % (decisions // RARE) == 0
            table = pl.DataFrame(
                {
                    "id": ids,
                    "predicted": rng.choice(LABELS, size),
                    "confidence": np.where(is_rare, 0.99, np.where(ids % 10, confidence, 0.5)),
                    "source": rng.integers(5, size=size),
                    "shop": np.where(is_rare, "rare", np.where(ids % 10 == 1, "other", "usual")),
                }
            )
            is_sure = (pl.col("confidence") > 0.95) & (pl.col("shop") == "usual")
            is_late = pl.col("id") >= decisions - WITH_CONTENT
            table = table.with_columns(
                shop=pl.when(is_sure).then(pl.lit("sure")).otherwise("shop"),
                text=pl.when(is_late).then(pl.lit("Where is my order? " * 10)),
            )
            content = "text" if ids[-1] >= decisions - WITH_CONTENT else None
            with ledger.batch():
                if not day:
                    ledger.decide_many("early", table.head(RARE), model="m")
                decided = ledger.decide_many("q", table, model="m", content=content)
                ledger.record_outcomes(
                    truing.Outcome(question="q", item=item, answer=LABELS[0])
                    for item in decided.filter(pl.col("route") != "automate")["id"].head(20)
                )
            clock.advance(days=1)
        rare = range(0, decisions, decisions // RARE)
        ledger.send_back("q", [*map(str, rare)], by="benchmark", reason="a rare state")
        ledger.summarise()


def opened(decisions):
    path = cached(f"items-{decisions}.db", lambda path: build(path, decisions))
    return truing.open(path, Clock(START + timedelta(days=DAYS)))


def run(quick):
    small, large = 50_000, 200_000 if quick else 5_000_000
    with opened(large) as ledger:
        with ledger.database.transaction() as tx:
            tx.execute("DELETE FROM decision_sets")
            tx.execute("DELETE FROM summary_progress WHERE summary = 'decision_sets'")
        start = time.perf_counter()
        ledger.items()
        yield Row(f"Indexing {large:,} decisions, once", duration(time.perf_counter() - start))
    pages = [f"/items?{query}" for query in FILTERS.values()]
    times = [page_times(opened(size), pages) for size in (large, small)]
    for what, ours, theirs in zip(FILTERS, *times, strict=True):
        yield within(f"Items, {what}, {large:,}", ours, f"at {small:,}", theirs, at_most=2)
