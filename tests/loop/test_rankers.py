"""The loop learns a ranker from signals, and certifies it on other labels."""

import json
from base64 import b64decode
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import truing
from tests.evidence.recomputing.thresholds import certified_limit
from tests.loop.office import OWNER, kinds
from tests.loop.signalled import NOISE, SignalOffice, run_ledger
from truing.loop.audit_arrays import unpack_ids

RANKED = 'max_error = "10%"\naudit_rate = "50%"\nsignals = ["agrees", "noise"]'
SHORT = {"days": 1, "per_day": 850, "imported": 300}


@pytest.fixture
def office(open_ledger, clock):
    return SignalOffice(open_ledger(":memory:", None), clock)


def switch_of(office, size=900, **how):
    """Go on until another score is proposed, approving the other proposals on the way."""
    for _ in range(12):
        office.decide(size, **how)
        office.review()
        proposals = office.check(8).proposals
        if switches := [each for each in proposals if each.limits]:
            return switches[0]
        for each in proposals:
            office.ledger.approve(each.id, **OWNER)
    raise AssertionError("No switch was proposed.")


def go_ranked(office, lines=RANKED, **how):
    office.start(lines)
    return office.ledger.approve(switch_of(office, **how).id, **OWNER)


def test_a_ranker_is_learnt_proposed_in_plain_words_and_recomputed(
    open_ledger, location, clock, tmp_path
):
    office = SignalOffice(ledger := open_ledger(location, None), clock)
    office.start(RANKED)
    ledger.decide_many("q", office.items(30, why="Over the limit"), model="m-1", review="why")
    proposal = switch_of(office)
    assert proposal.kind == "switch"
    assert proposal.learning.with_ranker > 0.7 > 0.6 > proposal.learning.without
    assert "What mattered: “agrees” (more errors where it is false)" in proposal.summary
    assert "no clear help from “noise”" in proposal.summary
    assert office.automates() < 0.6
    raw, ranked = (each.detail for each in office.events("attempt")[-2:])
    assert (raw["ranker"], ranked["ranker"]) == (None, proposal.ranker.digest)
    assert raw["tested_confidence_level"] == ranked["tested_confidence_level"] == 1 - 0.005 / 2

    ledger.approve(proposal.id, **OWNER)
    assert office.automates() > 0.65
    assert office.automates(agrees=None) == 0
    assert ledger.proposals() == []
    some = unpack_ids(b64decode(ranked["audits"]))[:50]
    ledger.erase([f"i-{each - 1}" for each in some], **OWNER)
    ledger.evidence("2027-01", tmp_path / "pack", to=f"{clock.now:%Y-%m}")
    [question] = json.loads((tmp_path / "pack" / "evidence.json").read_text())["questions"]
    record = question["thresholds"][-1]
    again = certified_limit(pl.read_csv(tmp_path / "pack" / record["file"]), record["test"])
    assert again["threshold"] == record["recomputed"] == proposal.limit.threshold
    verified = ledger.verify(pack=tmp_path / "pack")
    assert verified.ok
    assert verified.pack.thresholds[-1].threshold == proposal.limit.threshold


def test_retraining_changes_nothing_in_force_and_no_label_both_shapes_and_certifies(office):
    approved = go_ranked(office)
    policy = office.policy
    while (
        office.events("attempt")[-1].detail["attempt"] < 5
    ):  # which leaves out whole days of audits
        office.day(900)
    learnt = office.events("learnt")
    assert len({json.dumps(each.detail["ranker"]) for each in learnt}) >= 3
    now = office.policy
    assert (now.ranker, now.certificate) == (approved.ranker, policy.certificate)
    with office.ledger.database.read() as tx:
        labelled = """SELECT d.id, d.audited, d.time, min(l.id) FROM decisions d
            JOIN labels l ON l.decision_id = d.id GROUP BY d.id"""
        ids, drawn, time, label = np.array(tx.execute(labelled).fetchall()).T
    tests = [each.detail for each in office.events("attempt") if each.detail["ranker"]]
    for learning, test in zip(learnt, tests, strict=True):
        window = np.isin(ids, unpack_ids(b64decode(test["audits"])))
        free = (label <= test["last_label"]) & ((drawn == 0) | (time < time[window].min()))
        assert not (free & window).any()
        assert learning.detail["learning"]["trained_on"] == free.sum()
    assert drawn[free].any()


def test_a_stop_under_a_ranker_ends_only_on_labels_of_later_items(office):
    office.start(RANKED)
    waiting = switch_of(office)
    office.ledger.approve(waiting.id, **OWNER)
    office.fooled = 0.97
    office.until("breach", size=300, error=0.4)
    stopped = office.clock.now
    assert office.automates() == 0
    assert office.ledger.proposals() == []
    office.fooled = 0.08
    recovery = switch_of(office)
    assert recovery.kind == "recover"
    assert recovery.evidence["first_drawn"] >= f"{stopped:%Y-%m-%dT%H:%M:%S}"
    assert office.automates() == 0
    office.ledger.approve(recovery.id, **OWNER)
    share = (office.decide(5000)["route"] == "automate").mean()
    assert share > 0.5
    assert share == pytest.approx(recovery.learning.with_ranker, abs=0.05)
    assert office.ledger.verify().ok


def test_a_waiting_switch_does_not_outlast_a_breach_a_change_or_its_signals(open_ledger, clock):
    def breach(office):
        office.ledger.approve(office.ledger.proposals()[0].id, **OWNER)
        office.fooled = 0.97
        office.until("breach", size=600, error=0.6)

    def change(office):
        office.ledger.changed("q", **OWNER)

    def other_signals(office):
        office.configure(RANKED.replace('"agrees", ', ""))

    for cause in (breach, change, other_signals):
        office = SignalOffice(open_ledger(":memory:", None), clock)
        office.start(RANKED)
        proposal = switch_of(office)
        cause(office)
        with pytest.raises(truing.ConflictError, match="overtaken"):
            office.ledger.approve(proposal.id, **OWNER)
        assert not [each for each in office.check().proposals if each.limits]


def test_a_declined_switch_is_not_proposed_again_and_one_that_loosens_waits(office):
    office.start(RANKED, "[questions.q.loop]\nwait_days = 3")
    office.ledger.decline(switch_of(office).id, **OWNER)
    [raw] = office.check(1).proposals
    office.ledger.approve(raw.id, **OWNER)
    assert office.check(1).proposals == ()
    while not (waiting := [each for each in office.ledger.proposals() if each.limits]):
        office.day(900)
    with pytest.raises(truing.ConflictError, match="waiting period"):
        office.ledger.approve(waiting[0].id, **OWNER)
    assert "switch" in kinds(office.check(3).proposals)


def test_scopes_switch_together_and_none_keeps_a_threshold_on_the_old_score(office):
    approved = go_ranked(office, RANKED.replace('"10%"', '{ billing = "10%", "*" = "12%" }'))
    certificate = office.policy.certificate
    assert certificate.ranker == approved.ranker.digest
    certified = [each for each in certificate.limits if each.threshold is not None]
    assert sorted(certified, key=str) == sorted(approved.limits.values(), key=str)
    for _ in range(2):
        office.decide(900)
        office.review()
        office.check(8)
        while proposals := office.ledger.proposals():
            office.ledger.approve(proposals[0].id, **OWNER)
    assert office.automates() > 0.65
    assert office.ledger.verify().ok


def test_a_signal_that_gives_away_the_truth_or_never_comes_is_left_out(office):
    office.configure(RANKED.replace('"noise"', '"leak", "agreed"'))
    assert switch_of(office).ranker.names == ("agrees",)
    said = office.events("learnt")[-1].reason
    assert "the signal “leak” gives away the truth" in said
    assert "most of the latest items lack it: “agreed”" in said


def test_when_a_signal_stops_coming_the_raw_confidence_is_proposed_again(office):
    go_ranked(office)
    proposal = switch_of(office, agrees=None)
    assert proposal.ranker is None
    assert "by its confidence alone" in proposal.summary
    office.ledger.approve(proposal.id, **OWNER)
    assert office.policy.ranker is None
    assert office.automates(agrees=None) > 0.05


def test_appeals_against_undrawn_items_veto_a_ranker(office):
    office.start(RANKED)
    proposal = switch_of(office)
    office.ledger.approve(office.ledger.proposals()[0].id, **OWNER)
    undrawn = office.decide(3000).filter(
        ~pl.col("audited"), "agrees", pl.col("route") != "automate"
    )
    other = {"billing": "sales", "sales": "fraud", "fraud": "billing"}
    rows = undrawn.select("id", "predicted").iter_rows()
    office.ledger.record_outcomes([truing.Outcome("q", item, other[was]) for item, was in rows])
    with pytest.raises(truing.ConflictError, match="outcomes have overturned"):
        office.ledger.approve(proposal.id, **OWNER)


def test_items_of_the_attempts_own_customers_do_not_train_its_ranker(office):
    office.configure(RANKED)
    past = office.items(300).with_columns(
        expected=pl.col("id").replace_strict(office.truth), customer=pl.int_range(300) % 60
    )
    office.ledger.import_labels(
        "q", past, model="m-1", random=False, blind=True, cluster="customer"
    )
    table = office.items(450).with_columns(customer=pl.int_range(450) % 40)
    office.ledger.decide_many("q", table, model="m-1", cluster="customer")
    office.review()
    office.check(8)
    assert office.events("learnt")[0].detail["learning"]["trained_on"] == 100


def test_a_rise_in_a_signals_disagreement_brings_audits_forward(office):
    office.configure('max_error = "10%"\nmodel = "m-1"\nthreshold = 0.9\nsignals = ["agrees"]')

    def signs(days, **how):
        for _ in range(days):
            office.decide(200, **how)
            office.check(1)
        return [each.reason for each in office.events("audit_rate") if "agrees" in each.reason]

    assert signs(12) == []
    [reason] = signs(1, error=0.6)
    assert "the share of items where “agrees” is false or under a half has risen" in reason


def test_so_does_a_second_opinion_that_differs_more_often(office):
    def items(size, **how):
        table = SignalOffice.items(office, size, **how)
        other = pl.col("predicted").replace_strict({"fraud": "sales"}, default="fraud")
        return table.with_columns(second=pl.when("agrees").then("predicted").otherwise(other))

    office.items = items
    office.configure('max_error = "10%"\nmodel = "m-1"')
    past = items(3000).with_columns(expected=pl.col("id").replace_strict(office.truth))
    policy = truing.fit(past, max_error="5%", signals="second")
    office.ledger.publish("q", policy, model="m-1", **OWNER)
    for error in [None] * 12 + [0.8]:
        assert not [each for each in office.events("audit_rate") if "second" in each.reason]
        office.decide(200, error=error)
        office.check(1)
    assert "“second” is another answer" in office.events("audit_rate")[-1].reason


def test_a_useful_signal_gains_automation_through_the_real_ledger():
    ranked, false, _ = run_ledger(0, useful=True, signals=["agrees", *NOISE], **SHORT)
    raw, *_ = run_ledger(0, useful=True, signals=[], **SHORT)
    assert not false
    assert ranked > raw + 0.5


def test_useless_signals_certify_nothing_where_no_rule_keeps_the_tolerance():
    runs = [
        run_ledger(seed, useful=False, signals=["agrees", *NOISE], **SHORT) for seed in range(10)
    ]
    _, false, tested = np.sum(runs, axis=0)
    assert tested == 10
    assert false == 0


def test_a_rule_that_diverts_a_rankers_items_stops_it(open_ledger, clock):
    office = SignalOffice(ledger := open_ledger(":memory:", None), clock)
    go_ranked(office)
    ledger.decide_many("q", office.items(3000, why="Over the limit"), model="m-1", review="why")
    assert "diverted" in [each.kind for each in ledger.check().alarms]
    assert office.automates() == 0


def test_matured_items_test_a_ranker_only_if_they_came_after_it(office):
    go_ranked(office)
    live, attempts = office.ledger.status("q").models[0].policy_version, office.events("attempt")
    office.clock.advance(days=1)
    came, decided = office.clock.now, office.decide(1500)
    office.clock.advance(days=5)
    truths = pl.DataFrame({"id": [*office.truth], "outcome": [*office.truth.values()]})
    for answer in decided["predicted"].unique().sort():
        office.ledger.import_outcomes(
            "q",
            truths,
            covers=answer,
            complete_to=f"{office.clock.now - timedelta(1):%Y-%m-%d}",
            by="bank",
        )
    office.check()
    [ranked] = [e.detail for e in office.events("attempt")[len(attempts) :] if e.detail["ranker"]]
    assert ranked["declarations"]
    assert ranked["ranker"] == office.ledger.policy("q", live).ranker.digest
    assert (ranked["labels"], ranked["first_occurred"][:10]) == (1500, f"{came:%Y-%m-%d}")
    assert ranked["limit"]["automation_rate"] > 0.75
