"""Which labels may certify, by their origin and date, and what a certificate says of them."""

import html
from dataclasses import replace
from datetime import timedelta

import msgspec
import numpy as np
import polars as pl
import pytest

import truing
from tests.loop.office import OWNER, WATCHED, kinds
from truing.loop.certify.arithmetic import share_risk


def labelled(office, size=450, **how):
    table = office.items(size, **how)
    return table.with_columns(expected=table["id"].replace_strict(office.truth))


def dated(office, table, days_ago):
    return table.with_columns(time=office.clock() - timedelta(days=days_ago))


def take_in(office, table, **options):
    office.ledger.import_labels("q", table, model="m-1", random=True, blind=True, **options)
    return office.check().proposals


def test_labels_from_people_must_show_the_tolerance_less_the_margin(office):
    office = office()
    table = labelled(office, 3_200, error=0).with_columns(confidence=0.9)
    wrong = pl.int_range(pl.len()) % 13 == 0
    table = table.with_columns(
        predicted=pl.lit("sales"),
        expected=pl.when(wrong).then(pl.lit("fraud")).otherwise(pl.lit("sales")),
    )
    assert not take_in(office, table)
    office.configure('max_error = "10%"\nloop = { shared_mistakes = 0 }')
    [loosening] = office.check().proposals
    assert "shared_mistakes" in loosening.summary
    office.ledger.approve(loosening.id, **OWNER)
    [proposal] = office.check().proposals
    assert proposal.evidence["tested_max_error"] == 0.1

    office.configure('max_error = "10%"')
    with pytest.raises(truing.ConflictError, match="margin"):
        office.ledger.approve(proposal.id, **OWNER)
    with pytest.raises(truing.InputError, match="cannot be 100%"):
        office.configure('max_error = "10%"\nloop = { shared_mistakes = "100%" }')


def test_the_plan_follows_the_margin():
    def days(shared):
        asked = {"kind": "yes_no", "max_error": "2%", "loop": {"shared_mistakes": shared}}
        return truing.plan_workload({"questions": {"q": asked}}).scopes[0].certify_days

    assert days(0) < days("20%") < days("30%")


@pytest.mark.parametrize("cause", ["breach", "retired", "retired in shadow"])
def test_only_later_items_certify_after_a_stop_or_a_retirement(office, cause):
    office = office(WATCHED) if cause == "breach" else office()
    if cause == "breach":
        office.until("breach", error=1.0)
    else:
        if cause == "retired":
            office.go_live()
        office.ledger.changed("q", retire_labels=True, **OWNER)
    office.check(5)
    assert not take_in(office, labelled(office))
    assert not take_in(office, dated(office, labelled(office), 10))
    assert not office.ledger.proposals()
    [proposal] = take_in(office, dated(office, labelled(office), 2))
    assert proposal.evidence["labels"] == 400


def test_stale_labels_certify_nothing(office):
    office = office()
    assert not take_in(office, dated(office, labelled(office), 370))
    assert take_in(office, dated(office, labelled(office), 30))


@pytest.mark.parametrize("days_ago", [None, 200])
def test_an_old_file_does_not_outvote_the_audits_of_later_items(office, days_ago):
    office = office()
    office.day(150, error=0.5)
    table = labelled(office)
    assert not take_in(office, dated(office, table, days_ago) if days_ago else table)
    assert "latest audits" in office.events("attempt")[0].reason


def test_an_unfinished_import_certifies_once_it_is_repeated(office, location):
    office = office(location=location)
    table = labelled(office, 2_100)

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        take_in(office, table, progress=interrupt)
    assert not office.check(1).proposals
    [proposal] = take_in(office, table)
    assert proposal.evidence["attempt"] == 4


def test_rescored_labels_certify_only_after_the_end_of_training(office):
    office = office()
    began = office.clock()
    office.clock.advance(days=2)
    scores = office.decide(450).select("id", "predicted", "confidence")
    office.review()
    office.ledger.approve(office.check(1).proposals[0].id, **OWNER)
    office.automates("m-2")

    office.ledger.score("q", scores, model="m-2")
    assert not office.check(1).proposals
    [model] = [each for each in office.ledger.status("q").models if each.model == "m-2"]
    assert model.next_attempts == {"*": (0, 400)}

    office.ledger.score("q", scores, model="m-2", trained_until=began)
    [proposal] = office.check().proposals
    assert proposal.model == "m-2"

    office.ledger.score("q", scores, model="m-2", trained_until=office.clock())
    with pytest.raises(truing.ConflictError, match="learnt"):
        office.ledger.approve(proposal.id, **OWNER)


def test_a_candidate_is_certified_on_items_later_than_its_first_scoring(office):
    office = office()
    for size in (10, 420):
        scores = office.decide(size).select("id", "predicted", "confidence")
        office.ledger.score("q", scores, model="m-2")
        office.clock.advance(hours=1)
    office.review()
    assert {each.model for each in office.check().proposals} == {"m-1", "m-2"}


@pytest.mark.parametrize(("customers", "certifies"), [(10, False), (400, True)])
def test_the_items_of_a_few_customers_count_as_few(office, customers, certifies):
    office = office()
    table = labelled(office, error=0).with_columns(buyer=np.arange(450) % customers)
    assert bool(take_in(office, table, cluster="buyer")) == certifies


def test_a_certificate_names_its_labels(office, tmp_path):
    office = office()
    dated(office, labelled(office, 300), 20).write_parquet(tmp_path / "past.parquet")
    assert not take_in(office, tmp_path / "past.parquet", by="ana")
    today = office.clock().date()
    [proposal] = office.day(150).proposals
    approved = office.ledger.approve(proposal.id, **OWNER)

    imported, queued = office.ledger.policy("q", approved.policy_version).certificate.origins

    assert (imported.door, imported.labels, imported.by) == ("import", 300, "ana")
    assert (imported.source, imported.recorded) == ("past.parquet", str(today))
    assert imported.first_day == imported.last_day == str(today - timedelta(days=20))
    assert (queued.door, queued.labels, queued.blind) == ("queue", 100, True)
    assert queued.by == "2 people"
    assert queued.first_day == str(today)
    assert "ana declared them random and blind" in proposal.summary


def test_a_lower_threshold_keeps_the_population_and_is_tested_within_it(office):
    office = office('max_error = "10%"\naudit_rate = "100%"\ncohorts = ["region"]')
    table = pl.concat(labelled(office, low=0.9, region=name) for name in ("north", "south"))
    policy = truing.fit(table, max_error="10%", where="region=north")
    office.ledger.publish("q", policy, model="m-1", **OWNER)
    for _ in range(16):
        office.decide(14, region="north")
        office.decide(14, region="south", error=0.5)
        office.review()
        check = office.check(1)
    [proposal] = check.proposals
    assert "only for items where region is 'north'" in proposal.summary
    version = office.ledger.approve(proposal.id, **OWNER).policy_version
    assert office.ledger.policy("q", version).certificate.population == policy.population
    assert (office.automates(region="north") > 0.4, office.automates(region="south")) == (True, 0)


def test_every_value_of_a_cohort_is_certified_from_an_import_before_any_traffic(office, location):
    office = office('max_error = { "region:*" = "10%" }', location=location)
    proposals = take_in(office, pl.concat(labelled(office, region=name) for name in "ab"))
    assert {each.scope: each.limit.confidence_level for each in proposals} == pytest.approx(
        {"region:a": 0.98, "region:b": 0.98}
    )
    for proposal in proposals:
        office.ledger.approve(proposal.id, **OWNER)
    [late] = take_in(office, labelled(office, region="c"))
    assert late.limit.confidence_level == pytest.approx(1 - 0.05 * 0.2 / 3)
    assert (office.automates(region="a") > 0.4, office.automates(region="c")) == (True, 0)


def test_values_that_appear_one_by_one_never_spend_more_than_the_risk():
    shares = {}
    for count in range(1, 201):
        shares = share_risk(shares, map(str, range(count)))
    assert 0.99 < sum(shares.values()) < 1


def certified_as_in_format_1(office, size):
    """Approve an import's threshold, and then strip all that format 1 did not record."""
    [proposal] = take_in(office, labelled(office, size))
    office.ledger.approve(proposal.id, **OWNER)
    with office.ledger.database.transaction() as tx:
        tx.execute("UPDATE decisions SET import_id = NULL")
        tx.execute("DELETE FROM watches")
        tx.execute("UPDATE proposals SET body = json_remove(body, '$.limit.origins')")
    policy = office.ledger.policy("q", 1)
    limits = tuple(replace(each, origins=()) for each in policy.certificate.limits)
    policy = msgspec.structs.replace(policy, certificate=replace(policy.certificate, limits=limits))
    office.ledger.publish("q", policy, model="m-1", **OWNER)
    office.decide(10)


@pytest.mark.parametrize("remedy", ["publish", "retire", "approve"])
def test_a_certificate_on_a_large_import_of_format_1_alarms_until_it_is_replaced(office, remedy):
    office = office()
    certified_as_in_format_1(office, 2_100)
    for _ in range(2):
        check = office.check(1)
        assert (kinds(check.alarms), check.proposals) == (["doubtful_import"], ())
    if remedy == "publish":
        office.ledger.publish(
            "q", truing.fit(labelled(office), max_error="10%"), model="m-1", **OWNER
        )
    elif remedy == "retire":
        office.ledger.changed("q", retire_labels=True, **OWNER)
    else:
        [proposal] = take_in(office, labelled(office, low=0.9))
        office.ledger.approve(proposal.id, **OWNER)
    assert not office.check().alarms


def test_a_small_import_of_format_1_raises_no_alarm(office):
    office = office()
    certified_as_in_format_1(office, 2_000)
    assert not office.check(1).alarms


@pytest.mark.parametrize("door", ["file", "queue"])
def test_a_ledger_claims_no_margin_for_a_certificate_that_has_none(office, tmp_path, door):
    office = office('max_error = "10%"')
    if door == "file":
        table = office.items(450)
        table = table.with_columns(expected=pl.col("id").replace_strict(office.truth))
        office.ledger.publish("q", truing.fit(table, max_error="10%"), model="m-1", **OWNER)
    else:
        office.go_live()
    office.day()
    status = office.ledger.status("q")
    office.ledger.evidence("2027-01", tmp_path / "pack")
    page = html.unescape((tmp_path / "pack" / "evidence.html").read_text())
    for text in (status.safety.sentence, status.models[0].sentence, page):
        assert ("at most 10% wrong if its labels are right" in text) == (door == "file")
    for text in (" ".join(str(status).split()), page):
        assert ("read its limit of 10% as 12.5%" in text) == (door == "file")
