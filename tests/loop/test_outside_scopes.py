"""Every rule is watched, whether or not a tolerance covers its items."""

import pytest

from tests.loop.office import OWNER, WATCHED, kinds
from truing.loop import scopes
from truing.loop.monitors import outside_scopes

UNBOUNDED = WATCHED.replace('max_error = "10%"', "")
NORTH = WATCHED.replace('"10%"', '{ "region:north" = "10%" }')


def about_errors(check):
    return [each for each in check.alarms if each.kind in ("error_rise", "cohort_errors", "breach")]


@pytest.mark.parametrize("lines", [UNBOUNDED, NORTH, "removed"])
def test_items_without_a_tolerance_are_set_against_their_own_past(office, location, lines):
    office = office(WATCHED if lines == "removed" else lines, location=location)
    for _ in range(4):
        office.decide(100, low=0.7, error=0.01, region="north")
        assert not about_errors(office.day(300, low=0.7, error=0.02, region="south"))
    if lines == "removed":
        office.configure(UNBOUNDED, **OWNER)
    alarm = office.until("error_rise", days=2, size=300, low=0.7, error=0.4, region="south")
    assert alarm.evidence["errors"] > 0.25 * alarm.evidence["audited"]
    assert alarm.evidence["errors_before"] < 0.05 * alarm.evidence["audited_before"]
    assert "truing pause" in alarm.action
    assert [each.id for each in about_errors(office.check())] == [alarm.id]
    assert office.automates(low=0.7, region="south") == 1


def test_a_rise_stays_open_while_it_lasts_and_a_second_one_is_new(office):
    office = office(UNBOUNDED)

    def weeks(count, error):
        for _ in range(count):
            office.decide(300, low=0.7, error=error)
            office.review()
            check = office.check(7)
        return about_errors(check)

    assert not weeks(4, 0.01)
    [first] = weeks(1, 0.4)
    assert [each.id for each in weeks(4, 0.4)] == [first.id]
    assert not weeks(4, 0.01)
    [second] = weeks(1, 0.4)
    assert second.id > first.id


def test_values_beyond_the_limit_of_scopes_are_held_to_the_tolerance(office, monkeypatch):
    for module in (scopes, outside_scopes):
        monkeypatch.setattr(module, "MAX_SCOPES", 1)
    office = office(WATCHED.replace('"10%"', '{ "region:*" = "10%" }'))
    office.day(300, low=0.7, error=0, region="north")
    for n in range(30):
        office.decide(10, low=0.7, error=0.6, region=f"r-{n}")
    office.review()
    [alarm] = about_errors(office.check(1))
    assert (alarm.kind, alarm.evidence["max_error"]) == ("error_rise", 0.1)


@pytest.mark.parametrize("lines", [UNBOUNDED, NORTH])
def test_removing_or_narrowing_the_tolerance_lifts_no_stop(office, lines):
    office = office(WATCHED)
    office.until("breach", error=0.6, size=300, region="south")
    office.configure(lines, **OWNER)
    for _ in range(3):
        assert "breach" in kinds(office.check(1).alarms)
        assert office.automates(region="south") == 0
        office.review()


def test_a_stop_whose_tolerance_was_removed_still_ends_on_fresh_labels(office):
    office = office(WATCHED)
    office.until("breach", error=0.6, size=300)
    office.configure(UNBOUNDED, **OWNER)
    proposal = office.until("proposal", days=40, size=300)
    assert (proposal.kind, proposal.limit.max_error) == ("recover", 0.1)
    office.ledger.approve(proposal.id, **OWNER)
    assert office.automates() > 0.4
    assert not about_errors(office.check(1))


@pytest.mark.parametrize(("error", "named"), [(0.6, ["source:fax"]), (0.1, [])])
def test_one_bad_cohort_value_inside_a_good_total_is_named(office, location, error, named):
    office = office(WATCHED, location=location)
    for _ in range(6):
        office.decide(50, low=0.7, error=error, source="fax")
        check = office.day(600, low=0.7, error=0.01, source="web")
    assert [each.scope for each in about_errors(check)] == named
    assert all("source 'fax'" in each.message for each in about_errors(check))
    assert [each.scope for each in about_errors(office.check())] == named


@pytest.mark.parametrize("lines", [UNBOUNDED, WATCHED])
def test_forty_values_that_err_alike_for_half_a_year_raise_no_alarm(office, lines):
    """Some value has twice the tolerance in nearly every week."""
    office = office(lines)
    for _ in range(26):
        table = office.items(400, low=0.7, error=0.08)
        table = table.with_columns(source=office.rng.integers(40, size=400).astype(str))
        office.ledger.decide_many("q", table, model="m-1", cohorts=["source"])
        office.review()
        assert not about_errors(office.check(7))
