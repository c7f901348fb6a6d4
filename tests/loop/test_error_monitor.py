import pytest

import truing
from tests.loop.office import OWNER, WATCHED, kinds
from tests.loop.test_proposals import cautious
from truing.review import AMBIGUOUS


def test_a_breach_stops_automation_until_fresh_labels_certify_again(office, location):
    office = office(location=location)
    office.go_live()
    for _ in range(3):
        office.day()
    breach = office.until("breach", error=0.6, size=60)
    assert breach.new
    assert breach.evidence["errors"] / breach.evidence["audited"] > 0.3
    assert office.automates(error=0.6) == 0
    office.ledger.resume("q", **OWNER)
    office.ledger.rollback("q", to=1, **OWNER)
    assert office.automates(error=0.6) == 0
    later = office.check()
    assert [(each.id, each.new) for each in later.alarms] == [(breach.id, False)]
    assert not later.proposals

    proposal = office.until("proposal", days=40)

    assert proposal.kind == "recover"
    assert proposal.evidence["first_drawn"] >= breach.time.isoformat()[:19]
    office.ledger.approve(proposal.id, **OWNER)
    assert office.automates() > 0.4
    assert not office.check().alarms
    assert office.ledger.verify().ok


def test_audits_drawn_at_the_instant_of_a_stop_join_no_later_attempt(office):
    office = office(WATCHED)
    office.decide(300, error=0.6)
    office.review()
    assert "breach" in kinds(office.check().alarms)
    proposal = office.until("proposal", days=40, error=0)
    assert (proposal.kind, proposal.evidence["attempt"]) == ("recover", 1)
    assert proposal.limit.error.estimate == 0


def test_the_items_automated_meanwhile_are_listed_and_can_be_sent_back(office):
    office = office(WATCHED)
    early = office.decide(100)
    office.review()
    for _ in range(10):
        office.day()
    during = office.decide(300, error=0.6)
    office.review()
    [breach] = office.check().alarms
    items = office.ledger.automated_meanwhile(breach.id)
    assert {*items} >= {*during.filter(route="automate", audited=False)["id"]}
    assert {*items}.isdisjoint([*early["id"], *during.filter(audited=True)["id"]])
    assert len(items) == breach.evidence["items"]
    assert office.ledger.send_back("q", items, **OWNER) == len(items)


@pytest.mark.parametrize("lines", [WATCHED, 'max_error = "10%"\ninterim = { threshold = 0.7 }', ""])
def test_frozen_interim_and_published_policies_are_all_watched(office, lines):
    office = office(lines)
    if not lines:
        cautious(office)
    assert office.automates() > 0
    office.until("breach", error=0.6, low=0.9)
    assert office.automates() == 0


def test_a_breach_in_one_cohort_leaves_the_others_running(office):
    office = office(WATCHED.replace('"10%"', '{ "region:north" = "10%", "region:south" = "10%" }'))
    office.decide(300, region="south")
    office.decide(300, region="north", error=0.6)
    office.review()
    [breach] = office.check().alarms
    assert breach.scope == "region:north"
    assert office.automates(region="north") == 0
    assert min(office.automates(region="south"), office.automates(region="west")) > 0.4
    listed = office.ledger.automated_meanwhile(breach.id)
    assert {office.ledger.decision("q", item).cohorts["region"] for item in listed} == {"north"}


def test_editing_the_tolerance_does_not_lift_a_stop(office):
    office = office(WATCHED)
    office.until("breach", error=0.6, size=300)
    for stated in ('"20%"', '{ "*" = "20%", "region:north" = "20%" }', '{ "region:*" = "20%" }'):
        office.configure(WATCHED.replace('"10%"', stated), **OWNER)
        office.check()
        assert office.automates(region="north") == 0
    office.check()
    assert office.automates(region="north") == 0


def test_a_stop_outlasts_a_tolerance_by_a_cohort_that_no_item_has_had_yet(office):
    office = office(WATCHED)
    office.until("breach", error=0.6, size=300)
    office.configure(WATCHED.replace('"10%"', '{ "region:*" = "10%" }'), **OWNER)
    for _ in range(2):
        office.check()
        assert office.automates(region="north") == 0


def test_a_stop_outlasts_months_without_traffic_and_retired_labels(office):
    office = office('max_error = "10%"\naudit_rate = "20%"\ninterim = { threshold = 0.7 }')
    office.until("breach", error=0.6, size=300)
    office.check(70)
    office.ledger.changed("q", retire_labels=True, **OWNER)
    for _ in range(2):
        assert office.automates() == 0
        office.check()


@pytest.mark.parametrize(("error", "named"), [(0.005, True), (0.8, False)])
def test_a_breach_names_a_cohort_only_if_it_has_more_than_its_share_of_errors(office, error, named):
    office = office(WATCHED)
    office.decide(300, source="web", region="north", error=error)
    office.decide(600, source="fax", region="north", error=0.8)
    office.review()
    [breach] = office.check().alarms
    assert ("with source 'fax'" in breach.message, "north" in breach.message) == (named, False)
    if named:
        assert breach.evidence["cohort"]["errors"] == breach.evidence["errors"]


def test_a_warning_stops_nothing_and_lapses_and_the_audits_fall_back_before_it_does(office):
    office = office(WATCHED, "[questions.q.review]\ncapacity_per_day = 35")
    office.day(low=0.7)
    office.until("warning", days=60, error=0.22, low=0.7)
    assert office.automates(low=0.7, error=0) == 1
    checks = [office.day(low=0.7, error=0) for _ in range(3)]
    assert kinds(checks[-1].alarms) == ["warning"]
    assert office.events("audit_rate")[-1].detail["rate"] == 0.2
    for _ in range(14):
        check = office.day(low=0.7, error=0)
    assert not check.alarms


def test_a_holiday_raises_its_own_alarm_and_only_a_month_of_it_stops_automation(office):
    office = office(WATCHED)
    office.day()
    seen = []
    for _ in range(11):
        office.decide(100)
        seen.append(kinds(office.check(3).alarms))
    assert seen[:2] == [[], []]
    assert seen[2:9] == [["audits_unanswered"]] * 7
    assert seen[9:] == [["audits_unanswered", "unaudited"]] * 2
    assert office.automates() == 0


def test_a_month_with_no_traffic_stops_nothing(office):
    office = office(WATCHED)
    office.day()
    assert not office.check(45).alarms
    assert office.automates() > 0.4


def test_disputes_count_as_errors_only_once_they_are_upheld(office):
    office = office(WATCHED, "[review]")
    office.hire()
    for _ in range(7):
        office.decide(300, error=0, low=0.7)
        office.review(slips=0.4)
        check = office.check(4)
    assert kinds(check.alarms) == ["adjudication_backlog"]
    office.adjudicate()
    assert not office.check().alarms

    office.decide(300, error=0.6)
    office.review()
    assert "breach" not in kinds(office.check(20).alarms)
    office.adjudicate()
    assert "breach" in kinds(office.check().alarms)


def test_ambiguous_rulings_count_as_errors_towards_a_breach(office):
    office = office(WATCHED, "[review]")
    office.hire()
    office.decide(300, low=0.7, error=0)
    office.review(slips=0.6)
    for task in office.ledger.next_adjudications(adjudicator="a1", limit=300):
        office.ledger.submit(task.id, reviewer="a1", answer=AMBIGUOUS)
    assert "breach" in kinds(office.check().alarms)
    assert office.automates() == 0


@pytest.mark.parametrize(
    ("fax", "web", "breached"),
    [((100, 0.6), (900, 0), False), ((600, 0), (600, 0.5), True)],
    ids=["6% of traffic and 21% of audits are wrong", "25% of traffic and 8% of audits are wrong"],
)
def test_an_oversampled_cohort_neither_causes_nor_hides_a_breach(office, fax, web, breached):
    office = office(WATCHED, 'audit_multipliers = { "source:fax" = 5 }')
    for _ in range(2):
        for source, (size, error) in (("fax", fax), ("web", web)):
            office.decide(size, source=source, low=0.7, error=error)
    office.review()
    assert ("breach" in kinds(office.check().alarms)) == breached


def test_disputes_left_for_a_month_stop_automation_without_calling_it_a_breach(office):
    office = office(WATCHED, "[review]")
    office.hire()
    for _ in range(4):
        office.decide(300, error=0.6)
        office.review()
        check = office.check(8)
    assert kinds(check.alarms) == ["adjudication_backlog", "unaudited"]
    assert office.automates() == 0


def test_selective_outcomes_within_the_tolerance_cause_no_breach(office):
    office = office(WATCHED)
    decided = office.decide(300, low=0.7, error=0).filter(predicted="sales")[:15]
    appeals = decided.select("id").with_columns(outcome=decided["id"].str.replace(".*", "fraud"))
    office.ledger.import_outcomes("q", appeals)
    assert not office.check(1).alarms


def test_a_recorded_change_pulls_audits_forward_and_moves_no_threshold(office):
    office = office('max_error = "10%"\naudit_rate = "2%"')
    office.go_live()
    office.ledger.changed("q", by="owner", reason="A new template.")
    assert office.events("audit_rate")[-1].detail["causes"] == ["changed"]
    assert office.decide(450)["audited"].mean() > 0.04
    assert office.automates() > 0.5
    office.review()
    office.check(15)
    assert office.events("audit_rate")[-1].detail["rate"] == 0.02
    with pytest.raises(truing.NotFoundError, match="Did you mean 'q'"):
        office.ledger.changed("qq", by="owner", reason="A slip.")


def test_retired_labels_certify_no_model_again(office):
    office = office()
    audited = office.decide(450).select("id", "predicted", "confidence")
    office.review()
    office.ledger.approve(office.check().proposals[0].id, **OWNER)
    office.ledger.changed("q", by="owner", reason="Fraud is defined anew.", retire_labels=True)
    assert office.automates() == 0
    office.ledger.score("q", audited, model="m-2")
    assert not office.check(1).proposals
    assert office.until("proposal").model == "m-1"


def test_each_month_gets_one_recheck_with_its_own_audits(office):
    office = office(WATCHED)
    january = office.decide(500).filter(route="automate", audited=True)
    office.review()
    office.check(28)
    office.day()
    office.check(30)
    office.check()
    first, second = (event.detail for event in office.events("recheck"))
    wrong = sum(office.truth[item] != answer for item, answer in january["id", "answer"].rows())
    assert (first["month"], second["month"]) == ("2027-01", "2027-02")
    assert (first["error"]["count"], first["error"]["total"]) == (wrong, len(january))
    assert first["error"]["bound"] == pytest.approx(
        truing.error_rate([1] * wrong + [0] * (len(january) - wrong)).bound / 0.8
    )
    assert second["verdict"] == "consistent"


def test_a_recheck_gives_the_packs_figure_with_ambiguous_rulings_and_unequal_rates(
    office, tmp_path
):
    scopes = '{ "region:north" = "40%", "region:south" = "40%", "region:west" = "40%" }'
    more = 'audit_multipliers = { "source:fax" = 3 }\n[review]\nteam_of_one = false'
    office = office(WATCHED.replace('"10%"', scopes), more)
    office.hire()
    for region, source in (("north", "fax"), ("north", "web"), ("south", "web")):
        office.decide(200, region=region, source=source, error=0.1)
    office.review()
    for task in office.ledger.next_adjudications(adjudicator="a1", limit=4):
        office.ledger.submit(task.id, reviewer="a1", answer=AMBIGUOUS)
    office.adjudicate()
    office.check(28)
    status = office.ledger.evidence("2027-01", tmp_path / "pack").questions[0].status
    assert status.automated_error.unresolved
    assert {e.detail["scope"]: e.detail["error"] for e in office.events("recheck")} == {
        scope.name: scope.error.to_dict() for scope in status.scopes
    }


def test_the_audits_leave_a_tenth_of_the_risk_of_a_false_breach_to_other_labels(office):
    """Four right answers and seven wrong ones have odds of 21.8, which 4.6% of years may reach."""
    office = office('max_error = "5%"\nmodel = "m-1"\nthreshold = 0.7\naudit_rate = "100%"')
    for size, error, alarms in ((4, 0, []), (7, 1, ["warning"]), (1, 1, ["breach"])):
        office.clock.advance(seconds=1)
        office.decide(size, low=0.7, error=error)
        office.review()
        assert kinds(office.check().alarms) == alarms
