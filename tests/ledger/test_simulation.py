import json
import random
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import truing
from benchmarks.evidence import _loop, loop_incidents
from truing.analysis import examples
from truing.analysis.examples import messages, receipts, refunds
from truing.ledger.simulation.people import Person, Team
from truing.ledger.simulation.scenarios import simulate
from truing.ledger.simulation.simulator import Simulator
from truing.ledger.simulation.traffic import Incident, ModelChange, SimulatedItem, Stream
from truing.review.task import Task

FIELD = {"kind": "field", "field_type": "money", "model": "simulated", "threshold": 0.9}


def test_a_run_is_repeatable_and_another_seed_is_another_run():
    first, again, other = (
        simulate(scenario="steady", days=3, per_day=80, seed=n) for n in (1, 1, 2)
    )
    assert first == again
    assert first.questions != other.questions


def test_errors_are_counted_against_the_truth_whatever_its_spelling():
    table = receipts(2_000)
    stream = Stream(
        questions={"total": table, "tax": receipts(2_000, seed=9)},
        per_day=1_500,
        cohorts=["source"],
    )
    settings = {"questions": {"total": FIELD, "tax": FIELD}}
    with Simulator(settings, [stream], Team.of(0, audits_only=True)) as simulator:
        total, tax = simulator.run(2).questions
        assert len(simulator.ledger.decisions("item-3000")) == 2
    sure = table.filter(pl.col("confidence") >= 0.9)
    truth = (sure["predicted"].str.replace_all("[$,]", "") != sure["expected"]).mean()
    assert total.error.estimate == pytest.approx(truth, abs=0.012)
    assert total.automation.lower < len(sure) / len(table) < total.automation.upper
    assert total.audits == tax.audits


def test_a_priced_answer_is_judged_and_not_the_raw_one():
    prices = {"false_yes": 1, "false_no": 1e9}
    question = {"kind": "yes_no", "labels": ["deny", "approve"], "model": "m", "prices": prices}
    table = refunds(2_000)
    [course] = simulate(
        table, settings={"questions": {"q": question}}, per_day=3_000, days=1
    ).questions
    assert course.error.lower < (table["label"] == "deny").mean() < course.error.upper


def test_a_weighted_sample_stands_for_its_traffic():
    table = {
        "expected": ["a", "b"],
        "predicted": ["a", "a"],
        "confidence": [0.9, 0.9],
        "weight": [9, 1],
    }
    question = {"kind": "choice", "labels": ["a", "b"], "model": "m", "threshold": 0.5}
    [course] = simulate(
        table, settings={"questions": {"q": question}}, per_day=2_000, days=1
    ).questions
    assert course.error.lower < 0.1 < course.error.upper


def test_the_stated_capacity_limits_the_work_and_raises_its_alarm():
    labels = ["billing", "delivery", "fraud", "returns", "sales"]
    question = {"kind": "choice", "labels": labels, "review": {"capacity_per_day": 50}}
    found = simulate(messages(500), settings={"questions": {"q": question}}, per_day=100, days=2)
    assert [day.tasks for day in found.questions[0].days] == [50, 50]
    assert [each.kind for each in found.happenings] == ["queue_over_capacity"]


def test_people_slip_and_are_fooled_as_often_as_stated():
    person, rng = Person(name="simulated", slips=0.2, fooled=0.15), random.Random(1)
    answers, stream = np.array(["a", "b", "c"], dtype=object), Stream(questions={}, per_day=1)

    def shares(case):
        given = [
            person.reply(Task("t", "i", "q"), case, 0, rng, ruling=False).answer
            for _ in range(4_000)
        ]
        return [given.count(answer) / 4_000 for answer in answers]

    assert shares(SimulatedItem("a", "a", True, answers, None, stream))[0] == pytest.approx(
        0.8, abs=0.02
    )
    right, repeated, _ = shares(SimulatedItem("a", "b", False, answers, None, stream))
    assert right == pytest.approx(0.8, abs=0.02)
    assert 0.14 < repeated < 0.2
    voted = SimulatedItem("a", "a", True, answers, np.array([0.5, 0.5, 1.0]), stream)
    assert shares(voted) == pytest.approx([0.5, 0, 0.5], abs=0.03)


@pytest.mark.parametrize(
    ("team", "hidden", "skipped"),
    [(Team.of(), 0.2, False), (Team.of(0), 0, False), (Team.of(0, skips=0.9), 0, True)],
)
def test_reviewers_repeat_a_fifth_of_the_errors_by_default_and_may_skip(team, hidden, skipped):
    rule = {"model": "simulated", "threshold": 0.5, "audit_rate": 1}
    settings = {"questions": {"q": {"kind": "choice", "labels": ["a", "b"], **rule}}}
    wrong = {"expected": ["a"], "predicted": ["b"], "confidence": [0.99]}
    stream, team = Stream(questions={"q": wrong}, per_day=400), replace(team, adjudication_days=0)
    with Simulator(settings, [stream], team) as simulator:
        simulator.run(1)
        overturned = sum(each.overturned for each in simulator.ledger.feed().resolutions)
        reviews = [simulator.ledger.reviews(f"item-{n}") for n in range(1, 401)]
    assert 1 - overturned / 400 == pytest.approx(hidden, abs=0.05)
    assert any(each[0].purpose == "adjudication" for each in reviews if each) == skipped


def test_a_ledger_in_use_is_never_simulated_into(open_ledger, tmp_path):
    open_ledger(tmp_path / "truing.db")
    with pytest.raises(truing.InputError, match="needs a new ledger"):
        Simulator({"questions": {"total": FIELD}}, [], location=tmp_path / "truing.db")


def test_the_command_replays_a_file_and_draws_a_page(cli, examples, tmp_path):
    words = (
        "simulate",
        examples / "messages.csv",
        "--max-error",
        "20%",
        "--days",
        9,
        "--per-day",
        200,
    )
    found = json.loads(
        cli(
            *words, "--incident", "6:4:90%", "--slips", 0, "--json", "--html", tmp_path / "run.html"
        ).stdout
    )
    kinds = [each["kind"] for each in found["happenings"]]
    assert kinds[0] == "approved" and "breach" in kinds
    assert found["questions"][0]["first_automated"] == 2
    assert "Automation rate" in (tmp_path / "run.html").read_text()
    text = cli(*words, "--slips", 0).stdout
    assert "approved: Automate" in text
    assert max(map(len, text.splitlines())) <= 100


def test_a_file_can_come_on_standard_input(cli, examples):
    text = (examples / "refunds.csv").read_text()
    words = "simulate", "-", "--max-error", "5%", "--days", 1, "--positive", "approve", "--json"
    assert json.loads(cli(*words, input=text).stdout)["questions"][0]["audits"] == 300


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Give a labelled file"),
        ("--scenario incidnet", "Did you mean 'incident'"),
        ("--scenario steady --incident 5:10", "first day"),
        ("--scenario steady --per-day 0", "at least one item"),
        ("--scenario steady --per-day 1000000", "at most 10,000,000"),
        ("messages.csv", "nothing to simulate"),
        ("new-messages.csv --max-error 2%", "label"),
    ],
)
def test_bad_input_is_explained(cli, examples, monkeypatch, words, message):
    monkeypatch.chdir(examples)
    assert message in " ".join(cli("simulate", *words.split(), status=2).output.split())


def test_an_incident_on_real_scores_with_real_votes_is_stopped_and_recovered_from(real_data):
    real_data("cifar10_with_votes")
    name, incident = "CIFAR-10, ResNet", Incident(start=30, days=60, error=0.15)
    people, population, stops = _loop.team(fallible=True), _loop.real(name), []
    for seed in (1, 2, 3):
        with _loop.simulator(name, 0.05, 300, people, incidents=[incident], seed=seed) as simulator:
            simulator.run(160)
            run = _loop.history(simulator)
        assert all(population.truth(threshold)[1] <= 0.05 for threshold in run.thresholds)
        stopped, leaked, regained = loop_incidents.course(population, run, incident)
        assert not leaked and regained <= 70 and len(run.breaches) == 1
        stops.append(stopped)
    assert np.median(stops) <= 30


def test_a_new_model_that_scores_the_audits_is_certified_at_once():
    rows = examples.messages(5000)
    change = ModelChange(day=20, model="new", questions={"q": rows})
    stream = Stream(questions={"q": rows}, per_day=100, changes=[change])
    labels = sorted(set(rows["expected"]))
    settings = {"questions": {"q": {"kind": "choice", "labels": labels, "max_error": "20%"}}}
    with Simulator(settings, [stream]) as run:
        run.run(20)
        assert "new" in [proposal.model for proposal in run.run_day().proposals]


def test_a_floor_on_recall_is_reported_against_the_truth():
    # Of 100 rows, 19 frauds score high and 1 low, 10 genuine ones score high, and 2 are refusals.
    table = {
        "label": ["yes"] * 22 + ["no"] * 78,
        "probability": [None] * 2 + [0.9] * 19 + [0.01] + [0.9] * 10 + [0.01] * 68,
    }
    settings = {"questions": {"fraud": {"kind": "yes_no", "min_recall": "80%"}}}
    result = simulate(table, settings=settings, per_day=500, days=5, slips=0)
    [fraud] = result.questions
    assert fraud.first_automated > 1
    assert fraud.recall.lower < 19 / 20 < fraud.recall.upper < 1
    assert fraud.false_alarms.lower < 10 / 78 < fraud.false_alarms.upper
    assert fraud.recall.total - fraud.recall.count == fraud.error.count
    assert "floor 80%" in " ".join(str(result).split())


@pytest.mark.parametrize("probabilities", [False, True])
def test_a_rating_that_is_near_enough_is_no_error(probabilities):
    said = np.tile([1, 2, 3, 4, 5], 20)
    truth = np.where(said < 3, said + 1, said - 1)  # each is one off
    truth[:10] = np.where(said[:10] < 3, 5, 1)  # but for a tenth, which are far off
    table = {"expected": truth, "predicted": said, "confidence": [0.95] * 100}
    if probabilities:
        table |= {f"p_{star}": np.where(said == star, 0.96, 0.01) for star in range(1, 6)}
    rating = {"kind": "choice", "labels": [1, 2, 3, 4, 5], "within": 1, "model": "m"}
    settings = {"questions": {"q": rating | {"threshold": 0.9}}}
    incidents = [Incident(start=1, days=1, error=0.5)]
    result = simulate(table, settings=settings, per_day=300, days=2, slips=0, incidents=incidents)
    usual, incident = (day.errors / day.automated for day in result.questions[0].days)
    assert (usual, incident) == pytest.approx((0.1, 0.5), abs=0.06)
    result = simulate(table, max_error="30%", within=1, per_day=300, days=3, slips=0)
    assert result.questions[0].error.lower < 0.1 < result.questions[0].error.upper < 0.2
