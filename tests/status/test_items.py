"""`ledger.items` against a plain reading of the same ledger, and the work that a page takes."""

import itertools
import random
import re
from datetime import date

import polars as pl
import pytest

from tests.review.teams import answer, decide, decide_many, rule, settings
from tests.review.test_growth import ROWS_READ
from truing import Outcome
from truing.errors import InputError, NotFoundError
from truing.review import AMBIGUOUS, UNSURE
from truing.status import items
from truing.store import decision_sets, documents, money
from truing.store.catching_up import Summary


@pytest.fixture
def ledger(open_ledger, location):
    ledger = open_ledger(location, settings=None)
    ledger.configure(settings())
    return ledger


@pytest.fixture
def small_blocks(monkeypatch):
    """A few hundred decisions then span blocks and steps, with sets in both stored forms."""
    monkeypatch.setattr(decision_sets, "BLOCK", 64)
    monkeypatch.setattr(decision_sets, "STEP", 50)


def outcome(ledger, question, item, answer):
    ledger.record_outcomes([Outcome(question=question, item=item, answer=answer)])


def every(ledger, **filters):
    found, before = [], None
    while True:
        page = ledger.items(**filters, before=before)
        found += page.items
        if not (before := page.next):
            return found


def states(ledger):
    listed = {each.item: each.state for each in every(ledger)}
    for state in set(decision_sets.STATES) - {"waiting"}:
        found = [each.item for each in every(ledger, state=state)]
        assert found == [item for item in listed if listed[item] == state]
    waiting = [item for item in listed if listed[item] in ("waiting", "sent_back")]
    assert [each.item for each in every(ledger, state="waiting")] == waiting
    return listed


def test_a_state_follows_what_happens_to_the_item(ledger, clock):
    who = {"by": "olga", "reason": "a test"}
    decide(ledger, "answered")
    assert states(ledger) == {"answered": "waiting"}
    answer(ledger, "ann", "fraud")
    decide(ledger, "ambiguous")
    task = ledger.next_task(reviewer="ann")
    ledger.submit(task.id, reviewer="ann", answer=UNSURE)
    assert states(ledger)["ambiguous"] == "waiting"
    rule(ledger, "judge", AMBIGUOUS)
    for item in ("confirmed", "overturned", "restored", "withdrawn", "automated"):
        decide(ledger, item, 0.99)
    ledger.send_back("intent", ["confirmed", "withdrawn"], **who)
    decide(ledger, "erased")
    for item in ("overturned", "restored"):
        outcome(ledger, "intent", item, "fraud")
    found = states(ledger)
    assert (found["confirmed"], found["withdrawn"]) == ("sent_back", "sent_back")
    assert (found["restored"], found["erased"]) == ("overturned", "waiting")

    outcome(ledger, "intent", "restored", "sales")
    ledger.erase(["withdrawn", "erased"], **who)
    assert answer(ledger, "ann", "sales").item == "confirmed"
    stated = settings()
    stated["questions"]["intent"] |= {"deadline_hours": 1, "default_answer": "billing"}
    ledger.configure(stated, **who)
    for proposal in ledger.check().proposals:
        ledger.approve(proposal.id, **who)
    decide(ledger, "defaulted")
    clock.advance(hours=2)
    ledger.tidy()
    same = ("answered", "ambiguous", "overturned", "automated", "erased", "defaulted")
    assert states(ledger) == {name: name for name in same} | dict.fromkeys(
        ("confirmed", "restored", "withdrawn"), "automated"
    )


def test_every_pair_of_filters_finds_what_a_plain_reading_does(ledger, clock, small_blocks):
    rng, made = random.Random(1), []
    for day in range(3):
        with ledger.batch():
            for number in range(70):
                cohorts = {"shop": rng.choice(["A", "a ", "b", ""]), "rare": int(number == 7)}
                question, said = rng.choice([("intent", "sales"), ("total", "5")])
                confidence = rng.choice([0.99, 0.8, 0.3])
                made.append(
                    decide(ledger, f"{day}-{number}", confidence, said, question, cohorts=cohorts)
                )
            for each in rng.sample(made, 20):
                outcome(
                    ledger, each.question, each.item, "fraud" if each.question == "intent" else "6"
                )
        ledger.items()  # so that later decisions join sets that are already stored
        clock.advance(days=1)
    ledger.import_labels(
        "intent",
        pl.DataFrame({"id": ["old"], "expected": "sales", "predicted": "sales", "confidence": 0.9}),
        model="m-1",
        random=False,
        blind=False,
    )
    now = [ledger.decisions(each.item)[0] for each in reversed(made)]
    filters = [
        ({}, lambda d: True),
        ({"question": "total"}, lambda d: d.question == "total"),
        ({"question": ["urgent"]}, lambda d: False),
        ({"route": "manual"}, lambda d: d.route == "manual"),
        ({"state": "waiting"}, lambda d: not d.settled),
        ({"state": "overturned"}, lambda d: d.route == "automate" and d.source == "outcome"),
        ({"cohorts": {"Shop": "A"}}, lambda d: d.cohorts.get("shop") == "a"),
        ({"cohorts": {"rare": 1, "shop": "b"}}, lambda d: d.cohorts == {"rare": "1", "shop": "b"}),
        ({"since": "2027-01-05"}, lambda d: d.time.day >= 5),
        ({"until": date(2027, 1, 5)}, lambda d: d.time.day <= 5),
        ({"item": "1-7"}, lambda d: d.item == "1-7"),
        ({"text": "-6"}, lambda d: "-6" in d.item),
    ]
    for (first, meets), (second, also) in itertools.combinations(filters, 2):
        if first.keys().isdisjoint(second):
            found = every(ledger, **first, **second, limit=40)
            expected = [d.item for d in now if meets(d) and also(d)]
            assert [each.item for each in found] == expected, (first, second)


def test_a_step_that_another_process_has_taken_is_not_taken_twice(ledger, monkeypatch):
    decide(ledger, "a")
    record = Summary._record

    def overtaken(*step):
        monkeypatch.setattr(Summary, "_record", record)
        decide(ledger, "b")
        ledger.items()
        return record(*step)

    monkeypatch.setattr(Summary, "_record", overtaken)
    with ledger.batch():
        assert [each.item for each in ledger.items()] == ["b", "a"]


def test_text_is_sought_in_values_as_written_and_within_a_bound(ledger, monkeypatch):
    decide(ledger, "first", content={"subject": 'ÉCOLE  "50%"', "lines": [{"n": 12}]})
    with ledger.batch():
        for number in range(130):
            decide(ledger, f"t{number}", content="nothing_here")
    [found] = ledger.items(text='école "50%')
    assert found.excerpt == 'ÉCOLE "50%" · 12'
    assert [every(ledger, text=text) for text in ("subject", "sales", "n%g", "\0")] == [[]] * 4
    for bound in ("SEARCHED_DECISIONS", "SEARCHED_CHARACTERS"):
        with monkeypatch.context() as patch:
            patch.setattr(items, bound, 60)
            page = ledger.items(text="école")
            assert (page.items, page.searched_to) == ([], found.time)
            assert every(ledger, text="école") == [found]
    ledger.erase("first", by="olga", reason="asked")
    assert every(ledger, text="école") == []


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"route": "automatic"}, "automate"),
        ({"state": "audit"}, "no state"),
        ({"cohorts": {"shoq": 1}}, "shop"),
        ({"cohorts": {"shop": " "}}, "empty"),
        ({"since": "31/01/2027"}, "not a day"),
        ({"since": "2027-02-01", "until": "2027-01-01"}, "Swap"),
        ({"limit": 0}, "limit"),
        ({"before": 2**70}, "next"),
        ({"question": "intnet"}, "intent"),
    ],
)
def test_a_mistaken_filter_is_refused(open_ledger, filters, message):
    ledger = open_ledger(":memory:")
    decide(ledger, "a", cohorts={"shop": 1})
    with pytest.raises((InputError, NotFoundError), match=message):
        ledger.items(**filters)


def test_the_work_of_a_page_does_not_grow_with_the_ledger(ledger, clock):
    """A page's work is counted: the rows that PostgreSQL reads, or the steps that SQLite takes."""
    asked = [
        {},
        {"question": "total"},
        {"route": "manual"},
        {"state": "waiting"},
        {"state": "overturned"},
        {"state": "sent_back", "cohorts": {"shop": "rare"}},
        {"route": "automate", "state": "waiting"},
        {"cohorts": {"shop": "none"}},
        {"until": "2027-01-04"},
        {"item": "first"},
    ]

    def work(filters):
        ledger.items()
        with ledger.database.transaction() as tx:
            return work_of(tx, lambda: ledger.items(**filters, limit=5))

    decide(ledger, "first", 0.99, "5", "total", cohorts={"shop": "rare"})
    ledger.send_back("total", "first", by="olga", reason="a test")
    clock.advance(days=1)
    counted = []
    for size in (2_000, 20_000):
        decide_many(ledger, size, 0.99, prefix=f"sure-{size}")
        decide_many(ledger, size // 2, 0.8, prefix=f"unsure-{size}")
        counted.append([*map(work, asked)])
    for filters, short, long in zip(asked, *counted, strict=True):
        assert 0 < long < short + 1_000, filters  # a scan would add over 10,000


def work_of(tx, call):
    if tx.driver.name != "sqlite":
        before = tx.value(ROWS_READ)
        call()
        return tx.value(ROWS_READ) - before
    steps = []
    tx.connection.set_progress_handler(lambda: steps.append(1), 10)
    call()
    tx.connection.set_progress_handler(None, 0)
    return len(steps)


@pytest.mark.parametrize("summary", [decision_sets, documents, money])
def test_catching_up_reads_no_decision_while_it_holds_the_turn(open_ledger, monkeypatch, summary):
    ledger, held, record = open_ledger(), [], Summary._record
    decide(ledger, "a")
    ledger.summarise()

    def watched(self, tx, *step):
        tx.connection.set_trace_callback(held.append)
        written = record(self, tx, *step)
        tx.connection.set_trace_callback(None)
        return written

    monkeypatch.setattr(Summary, "_record", watched)
    summary.catch_up(ledger.database)
    assert {*re.findall(r"FROM (\w+)", " ".join(held))} == {"summary_progress"}
