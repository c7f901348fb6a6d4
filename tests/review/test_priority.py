import numpy as np
import polars as pl
import pytest

from tests.review.teams import rows
from truing.review import Reply

FRAUD = {"kind": "yes_no", "model": "m", "threshold": 1, "audit_rate": 0}
DEADLINE = {"deadline_hours": 48, "default_answer": "no"}
QUIET = {"second_review_rate": 0, "seeds_per_week": 0, "promote_rulings": False}


@pytest.fixture
def shop(open_ledger, location):
    def open_(priority=None, *, where=location, **stated):
        ledger = open_ledger(where, settings=None)
        question = FRAUD | stated | {"review": {"priority": priority} if priority else {}}
        question = {name: value for name, value in question.items() if value is not None}
        ledger.configure({"review": QUIET, "questions": {"q": question}})
        return ledger

    return open_


def decide(ledger, *, at_once=False, **items):
    """Each item is given as its probability and its amount."""
    if at_once:
        table = [(item, *given) for item, given in items.items()]
        columns = {"id": pl.String, "probability": pl.Float64, "amount": pl.Float64}
        ledger.decide_many("q", pl.DataFrame(table, columns, orient="row"), model="m")
    for item, (probability, amount) in {} if at_once else items.items():
        ledger.decide("q", item=item, model="m", probability=probability, amount=amount)


def work(ledger, limit=1000, answer=lambda item: "no"):
    tasks = ledger.next_tasks(reviewer="r1", limit=limit)
    ledger.submit_many([Reply(task.id, answer(task.item)) for task in tasks], reviewer="r1")
    return [task.item for task in tasks]


PRICES = {"threshold": None, "prices": {"false_yes": 20, "false_no": "amount", "review": 0}}
MATRIX = {"matrix": {"no": {"yes": 1}, "yes": {"no": 100}}, "review": 0}


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize(
    ("priority", "stated", "order"),
    [
        ("oldest", {}, "small sure large unknown refund refused"),
        ("amount", {}, "large sure refund refused unknown small"),
        (None, {}, "refund large refused unknown sure small"),
        (None, DEADLINE, "sure refund large refused unknown small"),
        (None, PRICES, "refused large refund unknown small sure"),
        (None, PRICES | DEADLINE, "sure refund large refused unknown small"),
        (None, {"threshold": None, "prices": MATRIX}, "refused large refund unknown small sure"),
    ],
)
def test_reviews_come_by_what_is_lost_if_nobody_looks(shop, priority, stated, order, at_once):
    ledger = shop(priority, **stated)
    decide(
        ledger,
        small=(0.4, 4.61),
        sure=(0.99, 600),
        large=(0.05, 1246),
        unknown=(0.3, None),
        refund=(0.2, -500),
        refused=(None, 60),
        at_once=at_once,
    )
    assert work(ledger) == order.split()


def test_a_choice_is_ranked_by_its_doubt_and_by_any_default(shop):
    ledger = shop(kind="choice", labels=["a", "b", "c"], deadline_hours=1, default_answer="A")
    for item, (predicted, confidence) in enumerate([("a", 0.9), ("a", 0.6), ("b", 0.9)]):
        scores = {"predicted": predicted, "confidence": confidence}
        ledger.decide("q", item=item, model="m", amount=100, **scores)
    assert work(ledger, answer=lambda item: "a") == ["2", "1", "0"]


def test_a_small_review_is_not_starved_by_a_stream_of_large_ones(shop, clock):
    ledger, began = shop(), clock()
    decide(ledger, small=(0.5, 10))
    served = []
    for day in range(6):
        decide(ledger, **{f"large-{day}": (0.5, 200)})
        assert ledger.queue("q").review.oldest == began
        served += work(ledger, 1)
        clock.advance(days=1)
    assert served.index("small") == 5  # twenty times the stake is 4.3 days


@pytest.mark.parametrize(("pace", "first"), [(70, ["dear", "cheap"]), (7, ["new-0", "new-1"])])
def test_reviews_near_their_deadline_come_first_only_if_all_can_be_done(shop, clock, pace, first):
    ledger = shop(**DEADLINE)
    decide(ledger, at_once=True, **{f"past-{n}": (0.5, 1) for n in range(pace)})
    work(ledger)
    decide(ledger, cheap=(0.5, 4.61), dear=(0.5, 30))
    clock.advance(hours=30)
    decide(ledger, **{f"new-{n}": (0.5, 1246) for n in range(4)})
    assert work(ledger, 2) == first


def test_a_deadline_goes_by_age_whatever_the_priority(shop, clock):
    ledger = shop(**DEADLINE)
    decide(ledger, tiny=(0.5, 0), large=(0.5, 1246), blank=(0.5, None))
    clock.advance(hours=47)
    decide(ledger, huge=(0.5, 1e9))
    clock.advance(hours=2)
    ledger.check()
    sources = [ledger.decision("q", item).source for item in ("tiny", "large", "blank", "huge")]
    assert sources == ["default", "default", "default", None]


def test_the_question_with_the_oldest_review_goes_first(shop, clock):
    ledger = shop()
    ledger.configure({"review": QUIET, "questions": {"plain": FRAUD}})
    ledger.decide("plain", item="first", model="m", probability=0.5)
    clock.advance(hours=1)
    decide(ledger, small=(0.5, 1), large=(0.5, 1e6))
    assert [work(ledger, 1) for _ in range(3)] == [["first"], ["large"], ["small"]]


def test_priority_changes_neither_the_audits_nor_their_order_nor_the_estimate(shop, clock):
    """Large payments are the ones that err, and most reviews are never reached."""
    found, start = [], clock()
    for priority in ("oldest", "expected_loss"):
        clock.advance(seconds=(start - clock()).total_seconds())
        ledger = shop(priority, where=":memory:", threshold=0.9, audit_rate="10%", **DEADLINE)
        rng, truth = np.random.default_rng(1), {}
        for day in range(4):
            amount, score = rng.lognormal(4, 1, 200), rng.uniform(0, 0.3, 200)
            ids = [f"{day}-{n}" for n in range(200)]
            truth |= dict(zip(ids, np.where(amount > 150, "yes", "no").tolist(), strict=True))
            decide(
                ledger, at_once=True, **dict(zip(ids, zip(score, amount, strict=True), strict=True))
            )
            work(ledger, 45, truth.get)
            clock.advance(days=1)
            ledger.check()
        status = ledger.status("q")
        assert status.detail.defaulted > 100
        evidence = rows(ledger, "SELECT decision_id, state, label FROM audits ORDER BY 1")
        answered = "SELECT decision_id FROM answers WHERE purpose = '{}' ORDER BY id"
        order, reviewed = (rows(ledger, answered.format(each)) for each in ("audit", "review"))
        found.append((order, evidence, status.automated_error, reviewed))
    assert found[0][:3] == found[1][:3]
    assert {*found[0][3]} != {*found[1][3]}
    assert {*found[1][3]} & {*found[1][0]}  # some were reviewed before their audits


def test_a_pulled_batch_takes_the_same_reviews(shop):
    ledger = shop()
    decide(ledger, small=(0.5, 4.61), large=(0.5, 1246), middling=(0.5, 90))
    assert {task.item for task in ledger.pull_tasks(limit=2).tasks} == {"large", "middling"}


def test_priority_is_not_mistaken_for_the_pull_of_a_suggestion(shop):
    """The model errs on large payments alone, and of the reviews only those are reached."""
    ledger = shop("amount", where=":memory:", audit_rate="30%")
    decide(
        ledger, at_once=True, **{f"{n % 2}-{n}": (0.2, 1000 if n % 2 else 5) for n in range(400)}
    )
    for reviewer, purpose, limit in (("r1", "audit", 400), ("r2", "review", 100)):
        tasks = ledger.next_tasks(reviewer=reviewer, limit=limit, purposes=purpose)
        replies = [Reply(task.id, "yes" if task.item[0] == "1" else "no") for task in tasks]
        ledger.submit_many(replies, reviewer=reviewer)
    assert ledger.reviewer_measures("q").overall.conduct.anchoring.estimate == pytest.approx(0)
