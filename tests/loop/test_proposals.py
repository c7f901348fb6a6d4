import tomllib

import polars as pl
import pytest

import truing
from tests.loop.office import OWNER, PLAIN_REVIEW, kinds

TRAINED = "2026-12-31"


def test_a_shadow_period_ends_with_a_proposal_that_only_an_owner_puts_in_force(office, location):
    office = office(location=location)
    assert not office.day(399).proposals
    proposal = office.until("proposal", size=30)
    assert (proposal.kind, proposal.evidence["labels"]) == ("certify", 400)
    assert 0.65 <= proposal.limit.threshold <= 0.72
    again = office.check()
    assert (again.proposals, again.actions, again.alarms) == ((proposal,), (), ())
    assert office.automates() == 0

    approved = office.ledger.approve(proposal.id, **OWNER)

    assert (approved.state, approved.by, approved.policy_version) == ("approved", "owner", 1)
    assert office.ledger.approve(proposal.id, **OWNER) == approved
    assert office.automates() > 0.5
    [limit] = office.ledger.policy("q", 1).certificate.limits
    assert (limit.max_error, limit.confidence_level) == (0.1, 0.95)
    [attempt] = office.events("attempt")
    assert attempt.detail["tested_max_error"] == pytest.approx(0.08)
    assert attempt.detail["tested_confidence_level"] == pytest.approx(0.995)
    assert office.ledger.verify().ok


def test_shadow_audits_draw_an_attempt_in_two_weeks_and_fall_once_it_is_approved(office):
    office = office('max_error = "10%"\naudit_rate = "1%"')
    assert office.decide(200)["audited"].all()
    office.check(1)
    assert office.decide(2_000)["audited"].mean() == pytest.approx(400 / 14 / 200, abs=0.03)
    office.review()
    office.ledger.approve(office.check().proposals[0].id, **OWNER)
    assert office.decide(2_000)["audited"].mean() < 0.02


def test_answers_given_beside_a_suggestion_certify_nothing(office):
    office = office('max_error = "10%"\naudit_rate = "0.1%"\ninterim = { threshold = 1 }')
    office.decide(600, low=0.8)
    office.review(purposes=None)
    assert not office.check(8).proposals
    assert not office.events("attempt")


def test_an_imported_label_made_beside_the_models_answer_settles_no_audit(office):
    office = office()
    table = office.decide(450).select("id", "predicted", "confidence")
    table = table.with_columns(expected="predicted")
    office.ledger.import_labels("q", table, model="m-1", random=True, blind=False)
    assert not office.check(8).proposals
    assert not office.events("attempt")


def test_a_live_certificate_weighs_each_audit_by_its_chance_of_being_drawn(office):
    """Half the traffic can be automated. That half is audited three times as often."""
    lines = 'max_error = "10%"\naudit_multipliers = { "source:fax" = 3 }'
    office = office(lines, '[questions.q.loop]\nshared_mistakes = "10%"')
    for size in (50, 500):
        office.decide(size, source="fax", low=0.7, error=0)
        hopeless = office.items(size, source="web", error=1).with_columns(confidence=0.5)
        office.ledger.decide_many("q", hopeless, model="m-1", cohorts=["source"])
        office.review()
        check = office.check(1)
    [proposal] = check.proposals
    assert proposal.limit.automation_rate == pytest.approx(0.5, abs=0.08)


def test_an_attempt_counts_disputes_as_errors_until_they_are_resolved(office):
    office = office(more="[review]")
    office.hire()
    office.decide(450, low=0.7, error=0)
    office.review(slips=0.3)
    assert not office.check(8).proposals
    [attempt] = office.events("attempt")
    assert attempt.detail["unresolved"] > 80
    office.adjudicate()
    [proposal] = office.check().proposals
    assert (proposal.evidence["attempt"], proposal.limit.error.count) == (1, 0)


def test_a_declined_proposal_is_not_made_again_until_the_next_attempt(office):
    office = office()
    [proposal] = office.day(450).proposals
    with pytest.raises(truing.InputError, match="reason"):
        office.ledger.decline(proposal.id, by="owner", reason=" ")
    assert office.ledger.decline(proposal.id, by="owner", reason="Not yet.").reason == "Not yet."
    assert not office.day(10).proposals
    with pytest.raises(truing.ConflictError, match="declined by owner"):
        office.ledger.approve(proposal.id, **OWNER)
    assert office.until("proposal").evidence["attempt"] == 2
    for missing in (99, -1, 2**70):
        with pytest.raises(truing.NotFoundError):
            office.ledger.approve(missing, **OWNER)


def test_a_newer_attempt_overtakes_a_proposal(office):
    office = office()
    [first] = office.day(450).proposals
    while (latest := office.day(450).proposals) == (first,):
        pass
    assert [each.evidence["attempt"] for each in latest] == [2]
    with pytest.raises(truing.ConflictError, match="overtaken"):
        office.ledger.approve(first.id, **OWNER)


@pytest.mark.parametrize("days", [0, 1])
def test_labels_that_came_since_the_last_check_can_overtake_a_proposal(office, days):
    office = office()
    office.decide(450)
    office.review()
    [proposal] = office.check(days).proposals
    office.decide(600, error=0.5)
    office.review()
    with pytest.raises(truing.ConflictError, match="Newer evidence"):
        office.ledger.approve(proposal.id, **OWNER)
    assert not office.ledger.proposals()
    assert office.automates() == 0


def cautious(office):
    """Publish a certified policy that automates far less than it could."""
    table = office.items(400, low=0.9)
    table = table.with_columns(expected=table["id"].replace_strict(office.truth))
    policy = truing.fit(table, max_error="10%")
    office.ledger.publish("q", policy, model="m-1", **OWNER)


def test_a_lower_threshold_waits_for_the_owners_waiting_period(office):
    office = office('max_error = "10%"\naudit_rate = "50%"\nloop = { wait_days = 10 }')
    cautious(office)
    while not office.ledger.proposals():
        assert not office.day(50).proposals
    [waiting] = office.ledger.proposals()
    with pytest.raises(truing.ConflictError, match="waiting period"):
        office.ledger.approve(waiting.id, **OWNER)
    assert not office.check(9).proposals
    [lower] = office.check(1).proposals
    assert (lower.kind, lower.id) == ("lower", waiting.id)
    office.ledger.approve(lower.id, **OWNER)
    assert office.automates() > 0.5


def test_a_certificate_by_cohort_gives_way_to_one_for_the_single_tolerance(office):
    office = office('max_error = "10%"\naudit_rate = "100%"\ncohorts = ["region"]')
    table = pl.concat(office.items(400, low=0.9, region=name) for name in ("north", "south"))
    table = table.with_columns(expected=table["id"].replace_strict(office.truth))
    policy = truing.fit(table, max_error=["10%", "region:north=5%"])
    office.ledger.publish("q", policy, model="m-1", **OWNER)
    approved = office.ledger.approve(office.until("proposal", size=30, region="north").id, **OWNER)
    assert len(office.ledger.policy("q", approved.policy_version).certificate.limits) == 1
    assert office.automates(region="north") > 0.5


def test_a_pause_does_not_make_a_higher_threshold_look_like_a_gain(office):
    office = office()
    table = office.items(400, error=0)
    policy = truing.fit(table.with_columns(expected="predicted"), max_error="10%")
    office.ledger.publish("q", policy, model="m-1", **OWNER)
    office.ledger.pause("q", **OWNER)
    while not office.events("attempt"):
        assert not office.day(100).proposals


def test_a_frozen_threshold_is_left_alone_and_an_interim_rule_is_replaced(office):
    frozen = office('max_error = "10%"\naudit_rate = "100%"\nmodel = "m-1"\nthreshold = 0.95')
    frozen.check()
    assert not any(frozen.day(30).proposals for _ in range(16))
    interim = office('max_error = "10%"\naudit_rate = "100%"\ninterim = { threshold = 0.95 }')
    interim.ledger.approve(interim.until("proposal", size=30).id, **OWNER)
    assert interim.automates() > 0.5


def test_each_cohort_is_certified_on_its_own_labels(office):
    office = office('max_error = { "*" = "10%", "region:north" = "10%" }')
    office.decide(450, region="south")
    office.decide(450, region="north", error=0.3)
    office.review()
    [proposal] = office.check().proposals
    assert proposal.scope == "*"
    office.ledger.approve(proposal.id, **OWNER)
    assert office.automates(region="south") > 0.5
    assert office.automates(region="north") == 0
    assert office.events("attempt")[0].detail["tested_confidence_level"] == pytest.approx(0.9975)


@pytest.mark.parametrize("stated", ['{ "region:*" = "10%" }', '{ billing = "10%", sales = "10%" }'])
def test_tolerances_for_every_cohort_value_or_answer_are_each_proposed(office, stated):
    office = office(f'max_error = {stated}\naudit_rate = "2%"')
    for region in ("north", "south"):
        office.decide(700, region=region)
    office.review()
    proposals = office.check().proposals
    assert len(proposals) == 2
    for proposal in proposals:
        office.ledger.approve(proposal.id, **OWNER)
    decided = pl.concat(office.decide(100, region=region) for region in ("north", "south", "west"))
    automated = decided.filter(route="automate")
    column, values = (
        ("region", {"north", "south"}) if "region" in stated else ("answer", {"billing", "sales"})
    )
    assert {*automated[column]} == values


def test_a_new_model_is_certified_from_existing_labels_once_it_scores_those_items(office, location):
    office = office(location=location)
    audited = office.decide(450).select("id", "predicted", "confidence")
    office.review()
    office.ledger.approve(office.check().proposals[0].id, **OWNER)
    assert office.automates("m-2") == 0
    assert kinds(office.check(1).alarms) == ["new_forecaster"]

    office.ledger.score(
        "q", audited.with_columns(pl.col("confidence") ** 2), model="m-2", trained_until=TRAINED
    )
    [proposal] = office.check().proposals

    assert proposal.model == "m-2"
    assert proposal.limit.threshold == pytest.approx(0.7**2, abs=0.06)
    office.ledger.approve(proposal.id, **OWNER)
    assert office.automates("m-2") > 0.9
    assert not office.ledger.alarms()


def test_scoring_only_the_easy_items_again_certifies_nothing(office):
    office = office('max_error = "10%"\naudit_rate = "2%"')
    decided = office.decide(700, error=0.3).select("id", "predicted", "confidence")
    office.review()
    right = decided.filter(pl.col("id").replace_strict(office.truth) == pl.col("predicted"))
    office.ledger.score("q", right, model="m-2", trained_until=TRAINED)
    assert not office.check().proposals
    assert any("harder than the rest" in event.reason for event in office.events("attempt"))


@pytest.mark.parametrize("random", [True, False])
def test_imported_labels_certify_only_if_random_and_blind(office, random):
    office = office()
    office.check()
    table = office.items(450)
    table = table.with_columns(expected=table["id"].replace_strict(office.truth))
    office.ledger.import_labels("q", table, model="m-1", random=random, blind=True)
    assert len(office.check().proposals) == random


def test_a_loosened_setting_is_a_proposal_and_a_later_edit_overtakes_it(office):
    office = office()
    office.configure('max_error = "15%"')
    [first] = office.check().proposals
    assert (first.kind, "max_error" in first.summary) == ("settings", True)
    office.configure('max_error = "20%"')
    with pytest.raises(truing.ConflictError, match="edited again"):
        office.ledger.approve(first.id, **OWNER)
    office.ledger.approve(office.check().proposals[0].id, **OWNER)
    assert office.day(200).proposals[0].limit.max_error == 0.2


def test_a_tightened_tolerance_overtakes_a_proposal_and_is_tried_on_the_labels_at_hand(office):
    office = office('max_error = "20%"')
    [loose] = office.day(450).proposals
    office.configure('max_error = "10%"')
    with pytest.raises(truing.ConflictError, match="tolerance"):
        office.ledger.approve(loose.id, **OWNER)
    assert [each.limit.max_error for each in office.ledger.proposals()] == [0.1]


def test_a_year_on_a_new_period_begins_and_the_policy_stays(office):
    office = office()
    office.go_live()
    office.clock.advance(days=364)
    office.day(20)
    assert len(office.events("period")) == 1
    assert office.automates() > 0.5


def test_declined_settings_stop_waiting_and_are_proposed_again_if_asked_for(office):
    office = office()
    office.configure('max_error = "15%"')
    [first] = office.check().proposals
    office.ledger.decline(first.id, **OWNER)
    assert not office.check().proposals
    assert not office.ledger.configure(tomllib.loads(PLAIN_REVIEW)).waiting
    for _ in range(2):
        assert [*office.configure('max_error = "15%"').waiting] == ["q"]
    [second] = office.check().proposals
    assert (second.id, second.summary) == (first.id + 1, first.summary)
    office.ledger.approve(second.id, **OWNER)
    assert not office.configure('max_error = "15%"').waiting


def test_approving_a_threshold_leaves_the_alarms_about_the_queue_open(office):
    office = office()
    [proposal] = office.day(450).proposals
    office.decide(50)
    [alarm] = [each for each in office.check(8).alarms if each.kind == "audits_unanswered"]
    office.ledger.approve(proposal.id, **OWNER)
    assert office.ledger.alarm(alarm.id).closed is None
    assert office.automates() > 0.5
