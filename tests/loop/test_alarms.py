import json
from types import SimpleNamespace

import polars as pl
import pytest
from click.testing import CliRunner

import truing
from tests.loop.office import OWNER, kinds
from truing.analysis.examples import messages
from truing.cli.app import main
from truing.ledger.simulation.people import Person, Team
from truing.ledger.simulation.simulator import Simulator
from truing.ledger.simulation.traffic import Stream
from truing.loop.monitors import reviewers
from truing.result import to_json

FROZEN = 'model = "m-1"\nthreshold = 0.7\naudit_rate = "5%"'


def test_drift_says_what_moved_raises_audits_and_moves_no_threshold(office, location):
    office = office(FROZEN, location=location)
    assert not any(office.day(400, source="app").alarms for _ in range(2))
    office.decide(100, source="app")
    [alarm] = office.day(300, low=0.9, source="fax").alarms
    assert alarm.kind == "score_drift"
    assert "source 'fax' went from 0% to 75.0% of the items" in alarm.message
    assert office.events("audit_rate")[-1].detail["rate"] == pytest.approx(0.15)
    assert len(office.events("publish")) == 1
    assert "score_drift" not in kinds(office.day(400, source="app").alarms)


def test_lasting_drift_becomes_the_reference(office):
    office = office(FROZEN + "\nloop = { refit_days = 0 }")
    office.day(400)
    office.clock.advance(days=14)
    seen = []
    for _ in range(7):
        seen.append("score_drift" in kinds(office.day(400, low=0.8).alarms))
        office.clock.advance(days=4)
    assert seen == [True] * 6 + [False]
    assert len(office.events("reference")) == 1


def test_small_days_are_pooled_before_drift_is_judged(office):
    office = office(FROZEN)
    assert not any(office.day(40).alarms for _ in range(25))
    assert office.until("score_drift", days=10, size=40, low=0.8).evidence["drift"]["rows"] >= 300


def test_a_jump_in_reviews_is_an_alarm_unless_an_owner_caused_it(office):
    office = office(FROZEN)
    office.day(1_000)
    office.ledger.pause("q", **OWNER)
    assert not office.day(500).alarms
    office.ledger.resume("q", **OWNER)
    assert not any(office.day(1_000).alarms for _ in range(2))
    assert "review_rate" in kinds(office.day(500, low=0.3).alarms)


def test_a_jump_in_refusals_is_an_alarm_of_its_own(office):
    office = office(FROZEN)
    office.day(1_000)
    table = office.items(500)
    refused = pl.when(pl.int_range(500) >= 25).then("confidence")
    office.ledger.decide_many("q", table.with_columns(confidence=refused), model="m-1")
    [alarm] = office.check().alarms
    assert (alarm.kind, alarm.evidence["now"]) == ("refusal_rate", [25, 500])


def test_a_queue_over_capacity_is_an_alarm_until_it_is_worked_off(office):
    office = office(FROZEN, "[questions.q.review]\ncapacity_per_day = 50")
    assert kinds(office.day(200).alarms) == ["queue_over_capacity"]
    office.review(purposes=None)
    assert not office.check().alarms
    assert len(office.events("alarm_closed")) == 1


@pytest.mark.parametrize(("days", "new"), [(2, False), (8, True)])
def test_a_cause_that_soon_returns_reopens_its_alarm(office, days, new):
    office = office(FROZEN, "[questions.q.review]\ncapacity_per_day = 50")
    [first] = office.day(200).alarms
    office.review(purposes=None)
    office.check()
    office.clock.advance(days=days)
    [second] = office.day(200).alarms
    assert (second.new, second.id != first.id, second.closed) == (new, new, None)
    assert len(office.events("alarm")) == 2


@pytest.mark.parametrize(("slips", "expected"), [(0.02, []), (0.35, ["low_agreement"])])
def test_reviewers_who_disagree_raise_an_alarm(office, slips, expected):
    office = office("", '[review]\nsecond_review_rate = "100%"')
    office.decide(200)
    for name in ("r1", "r2"):
        office.review(name, purposes=None, slips=slips)
    assert kinds(office.check().alarms) == expected


def test_a_rising_error_class_goes_to_its_owner_and_its_fix_is_recorded(office):
    office = office(FROZEN.replace("5%", "100%"))
    office.error_class = "misread"
    assert not office.day(200).alarms
    office.clock.advance(days=8)
    office.error_class = "poor source"
    [alarm] = office.day(200, source="fax").alarms
    assert (alarm.kind, alarm.owner, len(alarm.examples)) == ("error_class", "intake", 5)
    assert "came from 'fax'" in alarm.message
    assert f"truing alarms {alarm.id} --fixed" in alarm.action
    for _ in range(3):  # the fax's errors become the baseline
        office.clock.advance(days=13)
        assert [each.id for each in office.day(200, source="fax").alarms] == [alarm.id]

    office.ledger.record_fix(alarm.id, by="intake", fix="Scan faxes at 300 dpi.")

    assert not office.check(1).alarms
    [fix] = office.events("fix")
    assert (fix.reason, fix.detail["error_class"]) == ("Scan faxes at 300 dpi.", "poor source")


def test_a_rubber_stamper_whose_flag_wavers_has_one_alarm(ledger, clock, monkeypatch):
    def flagged(*questions):
        found = SimpleNamespace(reviewer="r1", questions=questions, usual_changes=None)
        found.recent_changes = found.recent_catches = None
        monkeypatch.setattr(reviewers, "rubber_stampers", lambda tx: [found] * bool(questions))
        clock.advance(days=2)
        return [(each.id, each.question) for each in ledger.check().alarms]

    assert flagged("urgent") == flagged("intent", "urgent") == [(1, "urgent")]
    assert flagged() == []
    assert flagged("intent") == [(1, "urgent")]


def test_alarms_are_json_on_any_console(tmp_path):
    with truing.open(path := str(tmp_path / "truing.db")) as ledger:
        ledger.configure({"questions": {"q": {"kind": "yes_no"}}})
        for model in ("m-1", "模型"):
            ledger.decide("q", item=model, model=model, probability=0.9)
        now = ledger.check().time
    month = ["evidence", "--month", f"{now:%Y-%m}", "-o", str(tmp_path / "pack")]
    for command in (["alarms"], ["check"], ["status"], month):
        result = CliRunner(charset="cp1252").invoke(main, [*command, "--json", "--ledger", path])
        assert "模型" in str(json.loads(result.stdout_bytes))


def test_a_rubber_stamper_is_named_to_owners_and_nowhere_else():
    labels = ["billing", "delivery", "fraud", "returns", "sales"]
    question = {"kind": "choice", "labels": labels, "model": "simulated", "threshold": 0.995}
    settings = {"questions": {"q": question | {"audit_rate": "20%", "suggest_at": 0}}}
    reviewers = [Person(name="simulated-steady"), Person(name="simulated-tired", stamps_from=6)]
    team = Team(reviewers=reviewers, adjudicators=[Person(name="simulated-judge", slips=0)])
    stream = Stream(questions={"q": messages(2_000)}, per_day=200, content=["text"])
    with Simulator(settings, [stream], team) as simulator:
        while not (alarms := (check := simulator.run_day()).alarms) and simulator.day < 20:
            pass
        assert [(each.kind, each.person) for each in alarms] == [
            ("rubber_stamping", "simulated-tired")
        ]
        assert simulator.day > 6
        assert "simulated-tired" in str(alarms[0])
        assert "simulated-tired" not in str(check) + to_json(simulator.ledger.events(limit=999))
