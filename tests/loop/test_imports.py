"""Imports that are each plausible alone, and what they show together or of a policy in force."""

import numpy as np
import polars as pl
import pytest

import truing
from tests.loop.office import OWNER, WATCHED, kinds
from tests.loop.test_certifying_labels import dated, labelled, take_in

TOLERANCE = 'max_error = "10%"'


def said(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("way", ["no tolerance yet", "a looser one", "two files"])
def test_a_rise_among_the_latest_imported_rows_certifies_nothing(office, way):
    office = office("")
    good = dated(office, labelled(office, 1150, error=0.005), 30)
    bad = dated(office, labelled(office, 50, error=0.5), 2)
    office.configure(
        {"no tolerance yet": "", "a looser one": 'max_error = "70%"'}.get(way, TOLERANCE)
    )
    for table in [good, bad] if way == "two files" else [pl.concat([good, bad])]:
        office.ledger.import_labels("q", table, model="m-1", random=True, blind=True)
    office.configure(TOLERANCE)
    assert not office.check().proposals
    assert "of the 50 latest audits above it were wrong" in said(office.events("attempt")[-1])


def certified(office):
    office = office()
    [proposal] = take_in(office, dated(office, labelled(office, 800), 30))
    office.ledger.approve(proposal.id, **OWNER)
    office.clock.advance(days=1)
    return office


@pytest.mark.parametrize("days_ago", [3, None])
def test_an_import_of_later_items_over_the_tolerance_stops_automation(office, days_ago):
    office = certified(office)
    table = labelled(office, 200, error=0.35)
    take_in(office, dated(office, table, days_ago) if days_ago else table)
    [alarm] = office.check().alarms
    assert alarm.kind == "breach"
    assert "latest imported items" in alarm.message
    assert office.automates() == 0
    assert "Stopped" in said(office.ledger.status())
    assert "imported items" in said(office.ledger.evidence(f"{office.clock():%Y-%m}"))

    office.clock.advance(days=3)
    [recovery] = take_in(office, dated(office, labelled(office), 1))
    office.ledger.approve(recovery.id, **OWNER)
    take_in(office, dated(office, labelled(office, 20), 0))
    assert office.automates() > 0.4


def test_an_import_stops_an_uncertified_rule_too(office):
    office = office(WATCHED)
    take_in(office, dated(office, labelled(office, 200, error=0.35), 3))
    assert kinds(office.check().alarms) == ["breach"]


def test_errors_before_the_certificates_labels_or_under_its_threshold_are_no_breach(office):
    office = certified(office)
    take_in(office, dated(office, labelled(office, 200, error=0.35), 50))
    take_in(office, dated(office, labelled(office, 400), 3))
    assert not office.check().alarms


def test_imports_at_the_tolerance_are_no_breach(office):
    office = office(WATCHED)
    for days_ago in np.arange(50, 0, -2).tolist():
        take_in(office, dated(office, labelled(office, 100, error=0.1, low=0.7), days_ago))
    assert not office.check().alarms
    assert office.automates() > 0.4


def test_status_says_how_far_an_import_is_from_an_attempt(office):
    office = office()
    assert not take_in(office, dated(office, labelled(office, 300), 3))
    assert "certify q (m-1) is at 400 labels, with 300 so far" in said(office.ledger.status("q"))


def test_a_decision_and_the_status_name_the_policys_population(office):
    office = office()
    table = labelled(office, region="north")
    policy = truing.fit(table, max_error="10%", where={"region": "north"})
    office.ledger.publish("q", policy, model="m-1", **OWNER)
    for region, outside in (("north", False), ("south", True), (None, True)):
        item = {"item": f"in {region}", "cohorts": {"region": region} if region else None}
        for _ in range(2):
            decision = office.ledger.decide(
                "q", model="m-1", predicted="sales", confidence=0.99, **item
            )
            assert decision.route == ("manual" if outside else "automate")
            why = "The policy is only for items where region is 'north'."
            assert decision.outside == (why if outside else None)
    assert "only where region is 'north'" in said(office.ledger.status())
