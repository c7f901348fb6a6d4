import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

import truing
from benchmarks.evidence import capacity as fraud
from benchmarks.populations import INVENTED, payments
from tests.loop.office import OWNER, kinds
from truing.ledger.simulation.people import Person, Team
from truing.ledger.simulation.simulator import Simulator
from truing.ledger.simulation.traffic import Stream
from truing.loop.monitors.reviewers import has_risen
from truing.rehearsal.workload.plan import plan_workload
from truing.reports.render import text as to_text
from truing.review import Reply
from truing.review.waits import Defaults
from truing.settings.question import DAYS_A_MONTH

PRICES = {"false_yes": 20, "false_no": "amount"}


def settings(capacity, review=None, **stated):
    question = {"kind": "yes_no", "model": "m", "review": {"capacity_per_day": capacity}}
    return {"review": review or {}, "questions": {"q": question | stated}}


def test_prices_within_capacity_keep_to_it_and_lose_a_fifth_less():
    past, table = fraud.history(INVENTED, 1, 500, 40), fraud.traffic(INVENTED, 1, 500, 20)
    before, after = (
        fraud.simulate(table, fraud.settings(24, priority), fit(past, 24), capacity=24)
        for priority, fit in (
            ("oldest", fraud.reviews_alone),
            ("expected_loss", fraud.prices_within),
        )
    )
    assert 21 < after.tasks <= 24 < 36 < before.tasks
    assert after.lost < 0.8 * before.lost
    assert after.status.waits.defaults.items < before.status.waits.defaults.items / 10


@pytest.mark.parametrize("alone", [False, True])
def test_fit_plan_simulate_and_the_ledger_agree_with_the_tasks_that_people_get(alone):
    rng = np.random.default_rng(0)
    chance = rng.beta(0.2, 0.2, 4000)
    table = pl.DataFrame({"probability": chance, "label": rng.random(4000) < chance}).with_columns(
        amount=rng.lognormal(3, 1, 4000),
        time=np.datetime64("2026-01-01") + np.arange(4000) // 200,
    )
    review = {"second_review_rate": "20%", "team_of_one": alone, "seeds_per_week": 0}
    stated = settings(60, review, prices=PRICES, audit_rate="15%")
    policy = truing.fit(table, capacity=60, settings=stated, **PRICES)
    fitted = policy.evidence["fit"]["replays"][0]["workload"]["mean_tasks"]
    plan = plan_workload(stated, per_day=200, seconds=3600)
    people = [Person(name=f"r{n}", slips=0) for n in range(1 if alone else 2)]
    team = Team(reviewers=people, adjudicators=[] if alone else [Person(name="a", slips=0)])
    stream = Stream(questions={"q": table}, per_day=200, model="m")
    with Simulator(stated, [stream], team, seed=1) as world:
        world.ledger.publish("q", policy, model="m", **OWNER)
        [simulated] = world.run(15).questions
        status = world.ledger.status("q")
        done = status.detail.reviewers.overall.answers if not alone else simulated.tasks
        assert world.ledger.verify().ok
    assert plan.hours / DAYS_A_MONTH == pytest.approx(60)
    assert not plan.over_capacity
    assert simulated.daily_tasks == status.daily_tasks
    assert (fitted["repeats"] > 0, fitted["second_reviews"] > 0) == (alone, not alone)
    for counted in (fitted["total"], status.daily_tasks.total, done / 15):
        assert counted == pytest.approx(60, rel=0.08)
    assert fitted["audits"] == pytest.approx(status.daily_tasks.audits) == pytest.approx(30)


def test_a_tolerance_keeps_room_for_steering_and_a_rule_keeps_room_for_known_answers():
    table = fraud.history(INVENTED, 1, 200, 10).with_columns(probability=pl.col("probability") / 2)
    tasks = [
        truing.fit(table, capacity=30, top_k=True, flag="yes", **more).rule.per_day
        for more in ({"settings": fraud.NOTHING_ELSE}, {}, {"max_error": "1%"})
    ]
    assert tasks == [24, 22, 20]


def test_fit_reviews_the_items_with_the_highest_expected_cost():
    table = fraud.history(INVENTED, 1, 500, 20)
    policy = truing.Policy.from_json(fraud.prices_within(table, 30).to_json())
    found = truing.apply(policy, table)
    chance = found["calibrated"].to_numpy()
    cost = np.minimum(chance * table["amount"].to_numpy(), (1 - chance) * 20)
    assert (
        (found["route"] != "automate").to_numpy() == (cost > policy.review_over * (1 + 1e-9))
    ).all()
    assert "To keep within 30 tasks a day" in " ".join(to_text(policy).split())
    dear = truing.fit(table, capacity=30, review_cost=15, **PRICES)
    assert dear.review_over == 15 > policy.review_over  # a review that saves less is not worth it


def in_force(ledger):
    return ledger.policy("q", ledger.events("q", kind="publish")[0].detail["version"])


class Shop:
    def __init__(self, ledger, clock):
        self.ledger, self.clock, self.rng, self.decided = ledger, clock, np.random.default_rng(1), 0

    def day(self, size=1000, *, limit=1000, amount=1, rulings=0, **how):
        """Decide a day's payments and work the queue. Give the share that went to people."""
        table = payments(INVENTED, self.rng, days=1, per_day=size, start=f"{self.clock():%F}")
        table = table.with_columns(
            amount=amount * pl.col("amount"),
            why=pl.when(pl.int_range(pl.len()) % 100 == 0).then(pl.lit("Large")),
        )
        routes = self.ledger.decide_many("q", table.drop("label", "time"), model="m", **how)[
            "route"
        ]
        self.ledger.next_adjudications(adjudicator="a", limit=0)
        truth = dict(table["id", "label"].rows())

        def answer(tasks, reviewer):
            replies = [Reply(task.id, "yes" if truth.get(task.item) else "no") for task in tasks]
            self.ledger.submit_many(replies, reviewer=reviewer)

        answer(self.ledger.next_tasks(reviewer="r", limit=limit), "r")
        answer(self.ledger.next_adjudications(adjudicator="a", limit=rulings), "a")
        self.clock.advance(days=1)
        self.check = self.ledger.check()
        return (routes != "automate").sum()


QUIET = {"second_review_rate": 0, "seeds_per_week": 0, "promote_rulings": False}
RATES = {"trained": "50%", "actual": "2%"}


@pytest.fixture
def shop(open_ledger, clock):
    def open_(capacity, where=":memory:", **stated):
        ledger = open_ledger(where, settings=None)
        ledger.configure(settings(capacity, QUIET, **{"audit_rate": 0} | stated))
        return Shop(ledger, clock)

    return open_


def test_the_loop_fills_a_stated_capacity_and_follows_the_traffic(shop, location):
    shop = shop(100, location, prices=PRICES, base_rate=RATES)
    assert shop.day(limit=0, review="why") == pytest.approx(10, abs=1)
    assert [each.kind for each in shop.check.actions if each.kind == "capacity"] == ["capacity"]
    assert shop.day(limit=0, review="why") == pytest.approx(97, abs=25)
    assert shop.day(limit=0, amount=10) > 200
    assert shop.day(limit=0, amount=10) < 250
    assert "reviews from an expected cost of" in shop.ledger.status("q").detail.history[0].what
    assert shop.ledger.verify().ok


def test_a_refit_sets_the_reviews_anew_under_its_own_calibration(shop):
    shop = shop(250, prices=PRICES, audit_rate="20%", loop={"refit_days": 2})
    for _ in range(3):
        shop.day(rulings=1000)
    assert [each.detail["outcome"] for each in shop.ledger.events("q", kind="refit")][
        -1
    ] == "published"
    assert shop.day(4000, limit=0) / 4 == pytest.approx(53, abs=15)


def test_the_rule_stays_if_audits_leave_no_room_or_it_was_given_no_capacity(shop):
    prices = PRICES | {"review": 4}
    full = shop(20, prices=prices, audit_rate="5%")
    full.day(limit=0)
    assert (in_force(full.ledger).review_over, kinds(full.check.alarms)) == (
        4,
        ["queue_over_capacity"],
    )
    earlier = shop(20, prices=prices)
    policy = replace(in_force(earlier.ledger), within_capacity=None)
    earlier.ledger.publish("q", policy, **OWNER)
    earlier.ledger.configure(settings(20, QUIET, audit_rate=0, prices=prices))
    earlier.day(limit=0)
    assert in_force(earlier.ledger).review_over == 4


@pytest.mark.parametrize(
    ("old", "new", "holds"), [(50, 60, 60), (50, 40, 50), (None, 40, None), (50, None, 50)]
)
def test_under_prices_only_a_higher_capacity_holds_without_an_owner(shop, old, new, holds):
    ledger = shop(old, prices=PRICES).ledger
    for who, expected in (({}, holds), (OWNER, new)):
        ledger.configure(settings(new, QUIET, audit_rate=0, prices=PRICES), **who)
        limit = in_force(ledger).within_capacity
        assert (limit and limit.tasks_a_day, ledger.queue("q").capacity_per_day) == (expected,) * 2


def passing(shop, week, amounts):
    """Let some items pass by default on the first day of a week, and give the alarms at its end."""
    table = pl.DataFrame({"amount": pl.Series(amounts, dtype=pl.Float64)}).with_columns(
        id=pl.format("{}-{}", pl.lit(week), pl.int_range(pl.len())), probability=0.5
    )
    shop.ledger.decide_many("q", table, model="m")
    shop.clock.advance(hours=2)
    shop.ledger.tidy()
    shop.clock.advance(days=6)
    alarms = [each for each in shop.ledger.check().alarms if each.kind == "defaults_rising"]
    shop.clock.advance(hours=22)
    return alarms


@pytest.mark.parametrize(
    ("last", "said"),
    [
        ([10] * 14, None),
        ([1] * 35, "35 items passed by default, worth 35.00"),
        ([-1246, None, *[10] * 8], "10 items passed by default, worth at least 1,326.00"),
    ],
)
def test_an_alarm_is_raised_when_more_items_or_more_money_pass_by_default(shop, last, said):
    shop = shop(None, threshold=1, deadline_hours=1, default_answer="no")
    [first], *others = (passing(shop, week, [10] * 10) for week in range(5))
    assert "no earlier week" in first.message and not any(others)
    alarms = passing(shop, 5, last)
    assert [said in each.message for each in alarms] == ([True] if said else [])


@pytest.mark.parametrize(("a_week", "most"), [(2, 1), (5, 0.7), (20, 0.1)])
def test_steady_defaults_seldom_raise_the_alarm(a_week, most):
    rng, years, days = np.random.default_rng(0), 60, 365 * 60
    count = rng.poisson(a_week / 7, days)
    money = np.bincount(np.arange(days).repeat(count), rng.lognormal(3.8, 1.1, count.sum()), days)
    items, amount = (np.convolve(each, np.ones(7), "valid").tolist() for each in (count, money))
    raised = np.array(
        [
            has_risen(
                Defaults(items=items[day], with_amount=items[day], amount=amount[day]),
                sum(items[day - 28 : day : 7]) / 4,
                max(amount[day - 28 : day : 7]),
            )
            for day in range(28, len(items))
        ]
    )
    assert (raised[1:] & ~raised[:-1]).sum() / years < most


def test_status_gives_the_waits_and_what_passed_by_default(shop, location):
    shop = shop(None, location, threshold=1, deadline_hours=48, default_answer="no")
    ledger = shop.ledger
    for item in range(12):
        ledger.decide("q", item=item, model="m", probability=0.5, amount=100 + item)
    for hours, limit in ((0.5, 5), (29.5, 5), (19, 0)):
        shop.clock.advance(hours=hours)
        tasks = ledger.next_tasks(reviewer="r", limit=limit)
        ledger.submit_many([Reply(task.id, "no") for task in tasks], reviewer="r")
    ledger.check()
    text = " ".join(to_text(ledger.status("q")).split())
    assert "of those answered took up to 36 hours Passed by default 2 items worth 201.00" in text
    assert "Of 10 items that people answered, half waited 1 hour or less" in text
    assert "2 items passed by default, worth 201.00." in " ".join(to_text(ledger.status()).split())
