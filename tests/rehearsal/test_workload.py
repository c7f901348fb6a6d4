import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from truing.ledger.simulation.people import Person, Team
from truing.ledger.simulation.simulator import Simulator
from truing.ledger.simulation.traffic import Incident, Stream
from truing.rehearsal.workload.plan import plan_workload
from truing.settings.question import DAYS_A_MONTH

TOML = """
[questions.intent]
kind = "choice"
labels = ["billing", "sales", "fraud"]
max_error = { "*" = "2%", fraud = "1%" }
review.capacity_per_day = 500

[questions.refund]
kind = "yes_no"
model = "m-1"
prices = { false_yes = "amount", false_no = 20 }
"""


def settings(**stated):
    return {"questions": {"q": {"kind": "choice", "labels": ["a", "b"], **stated}}}


def scopes(stated, **options):
    return {each.name: each for each in plan_workload(settings(**stated), **options).scopes}


def traffic(wrong):
    """Four in five items are sure, and `wrong` per cent of those wrong. A quarter are northern."""
    row = np.arange(4000)
    sure = row < 3200
    return pl.DataFrame(
        {
            "region": np.where(row // 100 % 4 == 0, "north", "south"),
            "expected": np.where(row % 100 < np.where(sure, wrong, 60), "b", "a"),
            "predicted": "a",
            "confidence": np.where(sure, 0.99, 0.55),
        }
    )


def test_the_real_loop_is_usually_certified_by_the_planned_day_and_often_not_before():
    stated = {"max_error": "10%", "audit_rate": "10%"}
    [plan] = scopes(stated, per_day=80).values()
    stream, days = Stream(questions={"q": traffic(wrong=5)}, per_day=80), []
    for seed in range(15):
        with Simulator(
            settings(**stated), [stream], Team.of(0, audits_only=True), seed=seed
        ) as world:
            while not world.run_day().proposals and world.day <= plan.certify_days + 1:
                pass
            days.append(world.day)
    assert np.mean(np.array(days) <= plan.certify_days + 1) >= 0.7  # 0.8, less simulation noise
    assert np.mean(np.array(days) <= plan.first_attempt_days + 1) < 0.8


def test_hours_and_days_are_those_of_the_real_loop_for_each_cohort():
    stated = {"max_error": {"*": "10%", "region:north": "10%"}, "audit_rate": "10%"}
    plan = scopes(stated, per_day=80, shares={"region:north": "25%"}, expected_error="1%")
    assert (plan["region:north"].certify_days, plan["*"].certify_days) == (20, 14)

    stream = Stream(
        questions={"q": traffic(wrong=1)},
        per_day=80,
        cohorts=["region"],
        incidents=[Incident(start=55, days=1000, error=0.8)],
    )
    # The plan gives the reviewers' hours, so the adjudicator's are kept out of the count.
    team = replace(Team.of(slips=0), adjudicators=[Person(name="judge", slips=0, seconds=0)])
    with Simulator(settings(**stated), [stream], team) as world:
        world.run(55)
        while sum(alarm.kind == "breach" for alarm in world.ledger.alarms()) < 2:
            world.run_day()
        breaches = {a.scope: a.time for a in world.ledger.alarms() if a.kind == "breach"}
        stream.incidents.clear()
        world.run(45)
        proposed = world.ledger.proposals(since=world.start)

    for name, scope in plan.items():
        times = {p.kind: p.time for p in proposed if p.scope == name}
        assert (times["certify"] - world.start).days + 1 == pytest.approx(scope.certify_days, abs=3)
        if breaches[name] == max(breaches.values()):  # the other's labels begin in the incident
            assert (times["recover"] - breaches[name]).days == pytest.approx(
                scope.recover_days, abs=3
            )
    hours = np.array([day.hours for day in world.days["q"]]) * DAYS_A_MONTH
    assert hours[:12].mean() == pytest.approx(sum(s.hours_by_hand for s in plan.values()), rel=0.07)
    assert hours[25:55].mean() == pytest.approx(sum(s.hours for s in plan.values()), rel=0.12)


def test_thin_traffic_waits_for_labels_and_heavy_traffic_for_a_fortnight():
    days = [
        scopes({"max_error": "2%"}, per_day=n)["*"].first_attempt_days for n in (20, 300, 10**6)
    ]
    assert days == [100, 14, 14]


def test_an_interim_rule_keeps_audits_at_their_usual_rate():
    [interim] = scopes({"max_error": "5%", "interim": {"threshold": 0.99}}, per_day=1000).values()
    [plain] = scopes({"max_error": "5%"}, per_day=1000).values()
    assert (interim.first_attempt_days, plain.first_attempt_days) == (27, 14)
    assert interim.recover_days == plain.recover_days


def test_an_error_rate_at_the_tolerance_is_never_certified():
    [scope] = scopes({"max_error": "2%"}, expected_error="2%").values()
    assert (scope.certify_days, scope.recover_days) == (None, None)


@pytest.mark.parametrize(
    ("stated", "audited"),
    [
        ({}, 0.03),
        ({"audits_per_month": 30 * DAYS_A_MONTH}, 0.1),
        ({"audit_multipliers": {"kind:notice": 3}}, 0.03 * 1.5),
        ({"new_source": {}}, 0.03),
    ],
)
def test_hours_follow_the_audit_plan(stated, audited):
    shares = {"kind:notice": "25%"} if "audit_multipliers" in stated else {}
    [scope] = scopes(
        {"max_error": "2%", **stated}, automation_rate=1, expected_error=0, shares=shares
    ).values()
    assert scope.hours / scope.hours_by_hand == pytest.approx(audited)


def test_each_value_of_a_cohort_is_planned_and_items_without_a_tolerance_stay_with_people():
    each = scopes({"max_error": {"site:*": "5%"}}, shares={"site:A": "90%", "site:b": "10%"})
    assert {name: round(s.per_day) for name, s in each.items()} == {"site:a": 270, "site:b": 30}
    rest = scopes({"max_error": {"a": "5%"}})["*"]
    assert (rest.per_day, rest.max_error, rest.hours) == (150, None, rest.hours_by_hand)


def test_the_command_plans_every_question(cli, tmp_path):
    (path := tmp_path / "truing.toml").write_text(TOML)
    words = ["plan", path, "--per-day", 1000, "--per-day", "refund=50", "--share", "Fraud=10%"]
    found = json.loads(cli(*words, "--json").stdout)["scopes"]
    assert [(s["name"], s["per_day"], s["automation_rate"]) for s in found] == [
        ("fraud", 100, 0.8),
        ("*", 900, 0.8),
        ("*", 50, 1),
    ]
    assert "intent has room for 500 tasks a day" in cli(*words).stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--per-day intnet=5", "intent"),
        ("--per-day intent=5", "not given for 'refund'"),
        ("--per-day 0", "above 0"),
        ("--per-day many", "not a valid integer"),
        ("--seconds nan", "above 0"),
        ("--share fruad=5%", "fraud"),
        ("--share fraud=60% --share sales=60%", "more than 100%"),
        ("--labels 5", "--labels does not go with"),
        ("--html truing.toml", "overwritten"),
    ],
)
def test_a_plan_that_makes_no_sense_is_refused(cli, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "truing.toml").write_text(TOML)
    assert message in cli("plan", "truing.toml", *words.split(), status=2).output


def test_the_planned_audits_and_bursts_are_those_of_the_real_loop():
    stated = {"max_error": "5%", "audit_rate": "2%", "model": "simulated", "threshold": 0.9}
    [plan] = scopes(stated, per_day=200, expected_error="3%").values()
    stream = Stream(questions={"q": traffic(wrong=3)}, per_day=200)
    team, runs = Team.of(0, audits_only=True), []
    for seed in range(3):
        with Simulator(settings(**stated), [stream], team, seed=seed) as world:
            runs += world.run(90).questions
    assert plan.yearly_audits > 1.3 * 0.02 * 200 * 365
    assert np.mean([run.yearly_audits for run in runs]) == pytest.approx(
        plan.yearly_audits, rel=0.25
    )
    assert sum(run.bursts for run in runs) == pytest.approx(plan.bursts * 270 / 365, rel=0.6)
    assert 4 * 4 < max(run.most_audits for run in runs) < 2 * plan.most_audits

    full = settings(**stated, review={"capacity_per_day": 40})
    [plan] = plan_workload(full, per_day=200).scopes
    assert (plan.yearly_audits, plan.bursts) == (pytest.approx(0.02 * 200 * 365), 0)
