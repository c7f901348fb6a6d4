"""Nothing but a decision keeps a decision waiting: each transaction is a few statements long."""

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

import truing
from tests.ledgers import OWNER, one_question, query
from tests.proxy import running_proxy
from truing.intake import outcomes as recording
from truing.intake import table_steps
from truing.loop import check, owner
from truing.policy.policy import Policy
from truing.policy.rules import TopK
from truing.review import queue
from truing.store import summaries
from truing.store.transaction import Transaction

MOST = 45
"""Round trips in a transaction. At 5 ms each, they take under a quarter of a second."""


@pytest.fixture
def trips(monkeypatch):
    """Start counting a ledger's round trips under the write lock: a number for each transaction."""

    def count(ledger):
        counts, database = [], ledger.database
        begin = database.driver.begin_write
        monkeypatch.setattr(
            database.driver, "begin_write", lambda *given: (begin(*given), counts.append(2))
        )
        for name, cost in {"execute": 1, "add": 1, "together": 1, "many": 1, "insert": 2}.items():

            def counting(tx, *given, run=getattr(Transaction, name), cost=cost, **named):  # noqa: B008
                if database._current() is tx:
                    counts[-1] += cost
                return run(tx, *given, **named)

            monkeypatch.setattr(Transaction, name, counting)
        return counts

    return count


def table(size, start=0):
    rng = np.random.default_rng(start)
    probability = rng.beta(0.2, 0.2, size)
    return pl.DataFrame(
        {
            "id": np.arange(start, start + size),
            "probability": probability,
            "expected": np.where(rng.random(size) < probability, "yes", "no"),
            **{name: rng.choice(["a", "b", "c"], size) for name in ("source", "channel", "region")},
        }
    )


def outcomes(rows, random=True):
    return [truing.Outcome("q", *row, random) for row in rows["id", "expected"].rows()]


def past_the_deadline(ledger, clock):
    clock.advance(days=1)
    ledger.check()
    assert ledger.feed().resolutions[0].source == "default"


JOBS = {
    "decide_many": lambda ledger, _: ledger.decide_many("q", table(4000, 1000), model="m"),
    "score": lambda ledger, _: ledger.score("q", table(600), model="other"),
    "import": lambda ledger, _: ledger.import_labels(
        "q", table(900, 300), model="m", random=True, blind=True
    ),
    "import_outcomes": lambda ledger, _: ledger.import_outcomes("q", table(600)),
    "record_outcomes": lambda ledger, _: ledger.record_outcomes(outcomes(table(600))),
    "known_answers": lambda ledger, _: ledger.add_known_answers(
        "q", table(1500).with_columns(text=pl.lit("Help!"))
    ),
    "send_back": lambda ledger, _: ledger.send_back("q", map(str, range(600)), **OWNER),
    "changed": lambda ledger, _: ledger.changed("q", retire_labels=True, **OWNER),
    "deadline": past_the_deadline,
}


@pytest.mark.parametrize("job", JOBS)
def test_a_job_and_the_check_after_it_take_few_round_trips_at_a_time(
    open_ledger, location, clock, trips, job
):
    ledger = open_ledger(location, None)
    review = {"deadline_hours": 1, "default_answer": "no"}
    ledger.configure(one_question(model="m", threshold=0.9, audit_rate="30%", **review))
    ledger.decide_many("q", table(600), model="m")
    counts = trips(ledger)
    JOBS[job](ledger, clock)
    ledger.check()
    assert 5 < max(counts) <= MOST
    assert ledger.verify().ok


def test_an_approval_examines_outside_the_lock_even_when_its_turn_is_done_again(
    open_ledger, location, trips, monkeypatch
):
    ledger, other = open_ledger(location, None), open_ledger(location, None)
    ledger.configure(one_question(max_error="20%"))
    ledger.decide_many("q", table(600), model="m")
    ledger.record_outcomes(outcomes(table(600)))
    [proposal] = ledger.check().proposals
    locked, examine = [], check._examine_forecasters

    def interrupted(turn, labels):
        locked.append(ledger.database._current() is not None)
        turn.record("note", "So that it has something to commit.")
        if len(locked) == 1:
            other.database.write(
                lambda tx: owner._turn_keeping_alarms(tx, "q", turn.now).commit(tx)
            )
        examine(turn, labels)

    monkeypatch.setattr(check, "_examine_forecasters", interrupted)
    counts = trips(ledger)
    assert ledger.approve(proposal.id, **OWNER).policy_version
    assert locked == [False] * 3
    assert max(counts) <= MOST


def test_round_trips_on_the_wire_do_not_grow_with_the_outcomes(postgresql, open_ledger):
    with running_proxy(postgresql.socket) as proxy:
        schema = postgresql.new_schema().partition("&")[2]
        ledger = open_ledger(f"{proxy.url('postgres')}?{schema}", None)
        ledger.configure(one_question(model="m", threshold=0.9, audit_rate="50%"))
        ledger.decide_many("q", table(1000), model="m")
        before = proxy.trips
        assert ledger.record_outcomes(outcomes(table(1000))) == 1000
        assert proxy.trips - before <= MOST
        ledger.close()


def test_a_conflict_late_in_a_table_of_known_answers_stores_none(ledger):
    ledger.decide("urgent", item=1400, model="m-1", probability=0.5, content="Other words")
    with pytest.raises(truing.ConflictError):
        ledger.add_known_answers("urgent", table(1500).with_columns(text=pl.lit("Help!")))
    assert query(ledger, "SELECT count(*) FROM known_answers") == [(0,)]


def test_a_backlog_of_labels_is_summarised_in_steps_to_the_same_totals(open_ledger, monkeypatch):
    totals = []
    for step in (10_000, 50):
        monkeypatch.setattr(summaries, "STEP", step)
        ledger = open_ledger(settings=None)
        ledger.configure(one_question(model="m", threshold=0.6, audit_rate="50%"))
        ledger.decide_many("q", table(600), model="m")
        ledger.summarise()
        ledger.record_outcomes(outcomes(table(600)))
        assert ledger.database.write(summaries.summarise) == (step == 50)
        assert query(ledger, "SELECT summarised_labels FROM ledger") == [(min(step, 600),)]
        ledger.summarise()
        audits = query(ledger, "SELECT facet, value, route, result, audits FROM daily_audits")
        totals.append((sorted(audits), query(ledger, "SELECT sum(overturned) FROM daily")))
    assert totals[0] == totals[1]
    assert totals[0][1] > [(0,)]


def test_outcomes_in_bulk_leave_what_they_would_one_at_a_time(open_ledger, location):
    found = []
    for ledger, size in ((open_ledger(location), 300), (open_ledger(), 1)):
        for name in ("urgent", "total"):
            rows = table(60).with_columns(predicted=pl.lit("1"), confidence="probability")
            wanted = ("probability",) if name == "urgent" else ("predicted", "confidence")
            ledger.decide_many(name, rows.select("id", *wanted), model="m-1")
        given = outcomes(table(60), False) + outcomes(table(60).with_columns(expected=pl.lit("no")))
        given = [truing.Outcome("urgent", each.item, each.answer, each.random) for each in given]
        given += [truing.Outcome("total", item, item % 3, True) for item in range(60)]
        for at in range(0, len(given), size):
            ledger.record_outcomes(given[at : at + size])
        feed = [(r.item, r.answer, r.overturned, r.item_settled) for r in ledger.feed().resolutions]
        audits = "SELECT decision_id, state, label_id, label, correct, wrong FROM audits ORDER BY 1"
        found.append((feed, query(ledger, audits)))
    assert found[0] == found[1]


@pytest.mark.parametrize(("touched", "locked"), [(299, [False]), (0, [False, True])])
def test_outcomes_are_weighed_outside_the_lock_unless_an_item_changes_meanwhile(
    ledger, open_ledger, location, monkeypatch, touched, locked
):
    other, seen, weigh = open_ledger(location, None), [], recording.new_truths
    ledger.decide_many("urgent", {"id": range(300), "probability": [0.5] * 300}, model="m-1")

    def interrupted(tx, question, truths, *rest):
        if len(truths) > 1:
            seen.append(ledger.database._current() is not None)
            if len(seen) == 1:
                other.record_outcomes(truing.Outcome("urgent", touched, "yes"))
        return weigh(tx, question, truths, *rest)

    monkeypatch.setattr(recording, "new_truths", interrupted)
    assert ledger.record_outcomes([truing.Outcome("urgent", n, "no") for n in range(250)]) == 250
    assert seen == locked
    feed = ledger.feed().resolutions
    assert [each.item for each in feed if each.overturned] == ["0"] * (touched == 0)
    assert [each.cursor for each in feed] == sorted({each.cursor for each in feed})


def test_one_unknown_item_undoes_all_the_outcomes(ledger):
    ledger.decide_many("urgent", table(3), model="m-1")
    given = [truing.Outcome("urgent", item, "no", item > 1) for item in range(4)]
    with pytest.raises(truing.NotFoundError):
        ledger.record_outcomes(given)
    assert query(ledger, "SELECT count(*) FROM labels") == [(0,)]


def test_items_are_sent_back_in_steps_and_once_each(ledger, monkeypatch):
    monkeypatch.setattr(queue, "STEP", 7)
    decided = ledger.decide_many("urgent", {"id": range(30), "probability": [1] * 30}, model="m-1")
    free = 30 - decided["audited"].sum()
    assert ledger.send_back("urgent", [*map(str, range(30))] * 2, **OWNER) == free
    assert ledger.queue("urgent").review.waiting == free


def test_a_step_sees_only_its_own_cohort_values(open_ledger, monkeypatch):
    monkeypatch.setattr(table_steps, "STEP", 100)
    monkeypatch.setattr(summaries, "INTERVAL", 20)
    ledger, sizes, summarise = open_ledger(), [], summaries.summarise
    monkeypatch.setattr(
        summaries,
        "summarise",
        lambda tx, newest: sizes.append(len(newest.cohorts.names)) or summarise(tx, newest),
    )
    ledger.decide_many("urgent", table(660).with_columns(source="id"), model="m-1")
    assert sum(sizes) == 660
    assert max(sizes) <= 34
    counted = "SELECT count(*), sum(decisions) FROM daily WHERE facet = 'cohort:source'"
    assert query(ledger, counted) == [(660, 660)]


def test_long_texts_make_shorter_steps(open_ledger, monkeypatch):
    monkeypatch.setattr(table_steps, "_CONTENT_IN_A_STEP", 10_000)
    rows, done = table(50).with_columns(text=pl.lit("x" * 998)), []
    open_ledger().decide_many("urgent", rows, model="m-1", progress=lambda n, _: done.append(n))
    assert done == [10, 20, 30, 40, 50]


def test_a_day_is_ranked_whole_and_once_although_it_is_recorded_in_steps(open_ledger, monkeypatch):
    rows = table(200).with_columns(time=pl.lit("2027-01-03"))
    routes, ranked, decide_all = [], [], Policy.decide_all
    policy = replace(truing.fit(rows, capacity=20), rule=TopK(20, None))
    monkeypatch.setattr(Policy, "decide_all", lambda *a: ranked.append(1) or decide_all(*a))
    for step in (1000, 30):
        monkeypatch.setattr(table_steps, "STEP", step)
        ledger = open_ledger(settings=None)
        ledger.configure(one_question())
        ledger.publish("q", policy, model="m", **OWNER)
        routes.append(ledger.decide_many("q", rows, model="m")["route"].to_list())
    assert routes[0] == routes[1]
    assert len({*routes[0]}) > 1
    assert len(ranked) == 2
