"""Outcomes that are declared complete: what silence proves, and what it does not."""

import json

import numpy as np
import polars as pl
import pytest

import truing
from tests.ledgers import OWNER
from truing.errors import InputError, NotFoundError

SETTINGS = """
[questions.fraud]
kind = "yes_no"
interim = { threshold = 0.9 }
max_error = { no = "2%" }
audit_rate = "2%"
"""
DAY_ONE = "2027-01-04"


def decide(ledger, count, prefix="p", score=0.01):
    table = {"id": [f"{prefix}{n}" for n in range(count)], "probability": [score] * count}
    return ledger.decide_many("fraud", table, model="m")


def chargebacks(ledger, ids, to=DAY_ONE, covers="no", outcome="yes", **options):
    table = pl.DataFrame({"id": ids, "outcome": [outcome] * len(ids)}, ["id", "outcome"])
    return ledger.import_outcomes(
        "fraud", table, covers=covers, complete_to=to, by="risk", **options
    )


def error(ledger, **period):
    return ledger.status("fraud", **period).automated_error


def is_counted(rate):
    return rate.lower == rate.upper


@pytest.fixture
def ledger(open_ledger):
    return open_ledger(settings=SETTINGS)


def test_matured_items_certify_as_a_full_count(open_ledger, location, clock, tmp_path):
    ledger = open_ledger(location, SETTINGS)
    audited = decide(ledger, 3000)["audited"].sum()
    clock.advance(days=91)
    done = chargebacks(ledger, [f"p{n}" for n in range(12)])
    assert (done.labels, done.audits_settled) == (12, audited)
    assert ledger.queue("fraud").all.waiting == 0
    rate = error(ledger, month="2027-01")
    assert (rate.count, rate.total, rate.lower, rate.upper) == (12, 3000, 0.004, 0.004)

    [proposal] = ledger.check().proposals
    [origin] = proposal.limit.origins
    assert (origin.door, origin.labels, origin.by) == ("outcome", 2000, "risk")
    ledger.approve(proposal.id, **OWNER)
    chargebacks(ledger, [f"p{n}" for n in range(100, 140)])  # which the attempt did not see
    pack = ledger.evidence("2027-01", to="2027-04", folder=tmp_path / "pack")
    [record] = pack.questions[0].thresholds
    assert record.recomputed == record.threshold == proposal.limit.threshold
    assert "complete for “no”" in pack.to_html()
    assert ledger.verify().ok


def test_the_same_outcomes_certify_nothing_without_the_declaration(ledger, clock):
    decide(ledger, 3000)
    clock.advance(days=20)
    ledger.import_outcomes("fraud", {"id": ["p0"], "outcome": ["yes"]})
    assert not ledger.check().proposals
    assert not is_counted(error(ledger))


def test_silence_proves_nothing_of_later_items(ledger, clock):
    decide(ledger, 500)
    clock.advance(days=1)
    later = decide(ledger, 3000, "later")["audited"].sum()
    clock.advance(days=1)
    chargebacks(ledger, ["p0"])
    assert ledger.queue("fraud").audit.waiting == later
    assert not ledger.check().proposals
    assert not is_counted(error(ledger))


def test_silence_proves_nothing_of_items_recorded_after_the_declaration(ledger):
    decide(ledger, 500)
    chargebacks(ledger, ["p0"])
    assert is_counted(error(ledger))
    decide(ledger, 3000, "later")  # at the same instant
    assert not ledger.check().proposals
    assert not is_counted(error(ledger))


def test_an_item_that_a_person_blocked_counts_against_the_model(open_ledger, clock):
    ledger = open_ledger(settings=SETTINGS.replace('"2%"\n', '"0.01%"\n'))
    decide(ledger, 2000)
    decide(ledger, 120, "unsure", score=0.2)
    tasks = ledger.next_tasks(reviewer="ann", limit=100)  # and 20 are never answered
    ledger.submit_many([truing.review.Reply(task.id, "yes") for task in tasks], reviewer="ann")
    clock.advance(days=20)
    chargebacks(ledger, ["p0"])
    [proposal] = ledger.check().proposals
    assert proposal.limit.threshold == 0.99
    assert 10 < proposal.evidence["unresolved"] <= 20


def test_silence_settles_no_audit_of_another_answer(ledger, clock):
    decide(ledger, 100)
    blocked = decide(ledger, 1000, "blocked", score=0.99)["audited"].sum()
    chargebacks(ledger, ["p0"])
    assert ledger.queue("fraud").audit.waiting == blocked > 0
    assert not is_counted(error(ledger))


def test_late_chargebacks_withdraw_a_proposal_and_then_breach(ledger, clock):
    decide(ledger, 3000)
    clock.advance(days=20)
    chargebacks(ledger, ["p0"])
    assert ledger.check().proposals
    late = [truing.Outcome("fraud", f"p{n}", "yes") for n in range(1, 55)]
    ledger.record_outcomes(late)  # under the tolerance, but no longer clearly so
    check = ledger.check()
    assert not check.proposals
    assert "breach" not in [alarm.kind for alarm in check.alarms]
    assert error(ledger).count == 55
    chargebacks(ledger, [f"p{n}" for n in range(55, 150)])
    assert "breach" in [alarm.kind for alarm in ledger.check().alarms]


def test_a_second_import_extends_corrects_or_only_repeats(ledger, clock):
    first = decide(ledger, 1000).filter("audited")["id"].to_list()
    clock.advance(days=1)
    second = decide(ledger, 2000, "q")["audited"].sum()
    clock.advance(days=1)
    chargebacks(ledger, first[:2])
    assert chargebacks(ledger, first[:2]).audits_settled == 0
    assert len(ledger.events(kind="complete")) == 1

    assert chargebacks(ledger, ["q0"], to="2027-01-05").audits_settled == second
    assert (error(ledger).count, error(ledger).total) == (3, 3000)
    ledger.import_outcomes("fraud", {"id": first[:1], "outcome": ["no"]}, replace=True)  # a dispute
    chargebacks(ledger, ["q0"], to="2027-01-05")
    assert error(ledger).count == 2
    assert ledger.check().proposals

    chargebacks(ledger, ["q0"], replace=True)  # the later date was a mistake
    assert error(ledger).unresolved == second
    assert not ledger.check().proposals
    assert ledger.verify().ok
    assert chargebacks(ledger, ["q0"], to="2027-01-05").audits_settled == second


@pytest.mark.parametrize(
    ("ids", "options", "said"),
    [
        (["elsewhere"], {}, "no decision for 1 of the 1 id"),
        (["p0"], {"covers": "yes"}, "None of the listed items"),
        (["p0"], {"covers": "maybe"}, "maybe"),
        (["p0"], {"covers": None}, "Give both"),
        (["p0"], {"to": "2027-02-01"}, "in the future"),
        (["p0"], {"outcome": ""}, "outcome is empty"),
        (["p0"], {"outcome": "no"}, "overturns no 'no'"),
        (["p0"], {"to": "2026-01-04"}, "none would mature"),
        ([], {}, "lists no outcomes"),
        (["p0"], {"empty": True}, "Leave out --empty"),
        ([], {"empty": True, "covers": None, "to": None}, "Give --covers"),
    ],
)
def test_a_doubtful_declaration_records_nothing(ledger, ids, options, said):
    decide(ledger, 200)
    with pytest.raises((InputError, NotFoundError), match=said):
        chargebacks(ledger, ids, **options)
    assert not ledger.events(kind="complete")
    assert ledger.decision("fraud", "p0").final == "no"


def test_the_declaration_is_sealed(ledger):
    decide(ledger, 10)
    chargebacks(ledger, ["p0"])
    ledger.check()
    with ledger.database.transaction() as tx:
        tx.execute("UPDATE imports SET covers = 'yes' WHERE covers IS NOT NULL")
    assert not ledger.verify().ok


def test_matured_items_refit_the_calibration(open_ledger, clock):
    prices = "prices = { false_yes = 100, false_no = 100 }"
    ledger = open_ledger(settings=f'[questions.fraud]\nkind = "yes_no"\nmodel = "m"\n{prices}')
    rng = np.random.default_rng(0)
    score = rng.uniform(0.01, 0.45, 3000)
    table = pl.DataFrame({"id": np.arange(3000).astype(str), "probability": score})
    ledger.decide_many("fraud", table, model="m")
    ledger.check()
    clock.advance(days=40)
    chargebacks(ledger, table.filter(rng.random(3000) < score / 5)["id"].to_list())
    ledger.check()
    decision = ledger.decide("fraud", item="new", model="m", probability=0.4)
    assert decision.calibrated == pytest.approx(0.08, abs=0.02)


def test_the_command_takes_a_file_that_lists_nothing_only_if_told_so(cli, tmp_path):
    with truing.open(path := tmp_path / "truing.db", seed=1) as ledger:
        ledger.configure(
            {"questions": {"fraud": {"kind": "yes_no", "interim": {"threshold": 0.9}}}}
        )
        decide(ledger, 20)
        today = ledger.decision("fraud", "p19").time.isoformat()
    (file := tmp_path / "none.csv").write_text("id,outcome\n")
    words = ("import", file, "--ledger", path, "--covers", "no", "--complete-to", today)
    assert "Add --outcomes" in cli(*words, status=2).output
    assert "add --empty" in " ".join(cli(*words, "--outcomes", status=2).output.split())
    assert json.loads(cli(*words, "--outcomes", "--empty", "--json").stdout)["covers"] == "no"


@pytest.mark.parametrize(("corrected", "ends"), [(DAY_ONE, True), ("2027-01-05", False)])
def test_moving_the_date_back_ends_a_certificate_that_rested_on_it(ledger, clock, corrected, ends):
    decide(ledger, 10, "early")
    clock.advance(days=1)
    decide(ledger, 3000)
    clock.advance(days=20)
    chargebacks(ledger, ["p0"], to="2027-01-10")
    ledger.approve(ledger.check().proposals[0].id, **OWNER)
    assert "moves the date back" in str(
        chargebacks(ledger, [], to=corrected, empty=True, replace=True)
    )
    decision = ledger.decide("fraud", item="next", model="m", probability=0.01)  # before any check
    assert (decision.route != "automate") == ends
    assert ("retracted" in [alarm.kind for alarm in ledger.check().alarms]) == ends
    assert ("no longer declared" in ledger.status("fraud").models[0].sentence) == ends
    assert ledger.verify().ok


def test_so_it_does_if_the_certificate_came_from_audits_that_silence_settled(open_ledger, clock):
    lines = 'interim = { threshold = 0.9 }\nmax_error = "10%"\naudit_rate = "100%"'
    ledger = open_ledger(settings=f'[questions.fraud]\nkind = "yes_no"\n{lines}')
    for day in range(16):
        decide(ledger, 18, f"{day}-")
        blocked = decide(ledger, 12, f"{day}-blocked", score=0.995)  # these never mature
        ledger.import_outcomes("fraud", blocked.select("id", outcome=pl.lit("yes")), random=True)
        clock.advance(days=1)
    chargebacks(ledger, [], to="2027-01-19", empty=True)
    clock.advance(days=1)
    ledger.approve(ledger.check().proposals[0].id, **OWNER)
    assert [each.detail["declarations"] for each in ledger.events(kind="attempt")] == [None]
    chargebacks(ledger, [], empty=True, replace=True)
    assert ledger.status("fraud").models[0].standing == "stopped"
