"""A certificate, and an application's rule that takes items away from it."""

import numpy as np
import polars as pl
import pytest

import truing
from tests.loop.office import OWNER, kinds

SURE = {"model": "m-1", "predicted": "sales", "confidence": 0.8}


def day(office, rule, size=500):
    table = office.items(size)
    table = table.with_columns(why=pl.when(rule).then(pl.lit("Over the limit")))
    office.ledger.decide_many("q", table, model="m-1", review="why")
    office.review()
    return office.check(1)


def test_a_rule_that_takes_many_items_stops_a_certificate_until_the_rest_are_certified(office):
    office = office()
    office.go_live()
    easy = pl.col("confidence") > 0.85
    [alarm] = [each for each in day(office, easy).alarms if each.kind == "diverted"]
    assert alarm.evidence["diverted_before"] == 0
    assert np.isclose(alarm.evidence["diverted"], 0.25, atol=0.06)

    for _ in range(30):
        if (check := day(office, easy)).proposals:
            break
        assert "diverted" in kinds(check.alarms)
    assert office.ledger.decide("q", item="x", **SURE).route != "automate"
    office.ledger.approve(check.proposals[0].id, **OWNER)
    for _ in range(3):
        assert "diverted" not in kinds(day(office, easy).alarms)
    assert office.ledger.decide("q", item="y", **SURE).certified


def test_a_rule_that_takes_few_items_or_only_doubtful_ones_stops_nothing(office):
    office = office('max_error = "10%"')
    office.go_live()
    rule = (pl.col("confidence") < 0.62) | (pl.int_range(pl.len()) % 40 == 0)
    for _ in range(3):
        assert "diverted" not in kinds(day(office, rule).alarms)
    assert office.automates() > 0.4


def test_a_file_certified_at_a_stricter_tolerance_leaves_room_for_a_rule(office):
    office = office('max_error = "10%"')
    table = office.items(2000)
    table = table.with_columns(expected=pl.col("id").replace_strict(office.truth))
    office.ledger.publish("q", truing.fit(table, max_error="5%"), model="m-1", **OWNER)
    assert "diverted" not in kinds(day(office, pl.col("confidence") > 0.85).alarms)
    assert "diverted" in kinds(day(office, pl.col("confidence") > 0.72, 1500).alarms)
    assert office.automates() == 0


@pytest.mark.parametrize(("wrong", "stops"), [(163, True), (120, False)])
def test_a_rule_has_only_the_room_that_the_certificates_labels_leave(office, wrong, stops):
    """Their intervals end at 9.4% and 7.1%, and the rule takes one item in twelve."""
    office = office('max_error = "10%"\naudit_rate = "1%"')
    expected = ["fraud"] * wrong + ["sales"] * (2000 - wrong)
    table = office.items(2000).with_columns(
        predicted=pl.lit("sales"), confidence=0.6, expected=pl.Series(expected)
    )
    office.ledger.publish("q", truing.fit(table, max_error="10%"), model="m-1", **OWNER)
    check = day(office, pl.int_range(pl.len()) % 12 == 0, 2000)
    assert ("diverted" in kinds(check.alarms)) == stops


def test_a_certificate_from_traffic_that_had_the_rule_stands_in_every_scope(office):
    office = office('max_error = { "*" = "20%", fraud = "15%" }')
    half = pl.int_range(pl.len()) % 2 == 0
    for proposal in day(office, half, 1500).proposals:
        office.ledger.approve(proposal.id, **OWNER)
    assert "diverted" not in kinds(day(office, half, 1500).alarms)
    alarms = day(office, half | (pl.col("predicted") == "fraud"), 3000).alarms
    assert [each.scope for each in alarms if each.kind == "diverted"] == ["fraud"]
