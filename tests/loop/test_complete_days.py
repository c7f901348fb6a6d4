"""However labels go missing or come late, they neither help the model nor block a good one."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest

import truing
from tests.loop.office import OWNER, kinds
from truing.loop.audit_arrays import AuditArrays
from truing.loop.certify.complete_days import Doors, fair_sample
from truing.store.tasks import rank_within_day
from truing.store.times import DAY


def outcomes(office, decided, *, random=True):
    return [truing.Outcome("q", item, office.truth[item], random=random) for item in decided["id"]]


def right_and_wrong(office, decided):
    right = decided["id"].replace_strict(office.truth) == decided["predicted"]
    return decided.filter(right), decided.filter(~right)


def first_proposal(office, error, right_days, wrong_days, *, reviews=0, days=150, step=5):
    """Report outcomes after some days, or never. If only errors come, they are selective."""
    due = defaultdict(list)
    for day in range(0, days, step):
        decided = office.decide(30 * step, error=error, low=0.7).filter("audited")
        for part, delay in zip(
            right_and_wrong(office, decided), (right_days, wrong_days), strict=True
        ):
            if delay is not None:
                due[day + delay] += outcomes(office, part, random=right_days is not None)
        office.ledger.record_outcomes(due[day])
        if reviews:
            office.review(limit=reviews * step)
        if proposals := office.check(step).proposals:
            return day, proposals[0]
    return None, None


@pytest.mark.parametrize(
    ("right_days", "wrong_days", "reviews"),
    [(0, 30, 0), (30, 0, 0), (90, 90, 0), (0, 30, 1), (30, 0, 10), (None, 0, 10)],
)
def test_outcomes_at_any_speed_certify_a_good_model_and_not_a_bad_one(
    office, right_days, wrong_days, reviews
):
    day, proposal = first_proposal(office(), 0.02, right_days, wrong_days, reviews=reviews)
    assert proposal.limit.error.estimate == pytest.approx(0.02, abs=0.02)
    bad = office()
    assert (
        first_proposal(bad, 0.13, right_days, wrong_days, reviews=reviews, days=day + 35)[1] is None
    )
    assert bad.events("attempt")


def test_outcomes_that_take_months_keep_automation_going_until_they_cease(office, location):
    office = office(location=location)
    first = office.decide(400, error=0, low=0.7)
    for _ in range(2):
        office.check(45)
        office.decide(10)
    office.ledger.record_outcomes(outcomes(office, first))
    office.ledger.approve(office.check().proposals[0].id, **OWNER)
    office.check(29)
    assert office.automates() > 0.5
    assert "unaudited" in kinds(office.check(2).alarms)
    assert office.automates() == 0


def test_outcomes_alone_need_no_margin_and_are_named(office):
    _, proposal = first_proposal(office(), 0.02, 0, 0)
    assert proposal.evidence["tested_max_error"] == 0.1
    assert [(each.door, each.labels) for each in proposal.limit.origins] == [("outcome", 400)]
    assert "came from outcomes" in proposal.summary
    assert "people who repeat" not in proposal.summary


def test_an_outcome_that_never_comes_counts_as_wrong_and_holds_nothing_up(office):
    office = office()
    decided = office.decide(400, error=0, low=0.7)
    office.clock.advance(days=1)
    decided = pl.concat([decided, office.decide(20, error=0, low=0.7)])
    office.ledger.record_outcomes(outcomes(office, decided[3:]))
    [proposal] = office.check(8).proposals
    assert proposal.limit.error.count == 3
    assert "3 audits without an answer counted as wrong" in proposal.summary


def test_status_counts_no_label_of_an_incomplete_day(office):
    office = office()
    right, _ = right_and_wrong(office, office.decide(550, error=0.2))
    office.ledger.record_outcomes(outcomes(office, right))
    office.check(1)
    assert office.ledger.status("q").models[0].next_attempts == {"*": (0, 400)}


@pytest.mark.parametrize("per_day", [2, 40])
@pytest.mark.parametrize(("right_known", "wrong_known"), [(0.9, 0), (0.5, 0.1), (0, 1), (0.2, 0.9)])
@pytest.mark.parametrize("queue", ["falls behind", "drops the rest of each day"])
def test_the_sample_is_never_kinder_than_the_truth(per_day, right_known, wrong_known, queue):
    rng, size = np.random.default_rng(1), 12_000
    ids = np.arange(1, size + 1)
    time, wrong = (ids - 1) // per_day * DAY, rng.random(size) < 0.2
    outside = rng.random(size) < np.where(wrong, wrong_known, right_known)
    order = np.lexsort((rank_within_day(ids), time))
    waiting, opened = order[~outside[order]], outside.copy()
    if queue == "falls behind":
        opened[waiting[: len(waiting) // 2]] = True
    else:
        for day in np.split(waiting, np.flatnonzero(np.diff(time[waiting])) + 1):
            opened[day[: max(per_day // 10, 1)]] = True
    arrays = AuditArrays(ids, time, opened, opened, np.ones(size), time, ids < 0)

    counted = fair_sample(arrays, Doors(ids < 0, outside, outside & ~wrong), 0.02)

    seen = (wrong | ~opened)[counted].mean()
    assert counted.sum() > 1_000
    assert seen > 0.18
    if queue == "falls behind":
        assert seen < 0.22


def test_outcomes_that_correct_its_audits_overtake_a_proposal(office):
    office = office()
    decided = office.decide(400, error=0, low=0.7)
    office.review()
    [proposal] = office.check(1).proposals
    office.truth |= dict.fromkeys(decided.filter(predicted="sales")["id"][:35], "fraud")
    office.ledger.record_outcomes(outcomes(office, right_and_wrong(office, decided)[1]))
    with pytest.raises(truing.ConflictError, match="overtaken"):
        office.ledger.approve(proposal.id, **OWNER)


@pytest.mark.parametrize("before_the_attempt", [True, False])
@pytest.mark.parametrize("max_error", ['"10%"', '{ "region:*" = "10%" }'])
def test_nothing_is_proposed_or_approved_against_overturned_answers(
    office, location, before_the_attempt, max_error
):
    office = office(f'max_error = {max_error}\naudit_rate = "1%"', location=location)
    office.decide(420, error=0, low=0.7, region="north")
    office.review()
    if before_the_attempt:
        decided = office.decide(900, error=0.4, low=0.7, region="north")
        proposals = ()
    else:
        proposals = office.check(1).proposals
        assert proposals
        decided = office.decide(900, error=0.4, low=0.7, region="north")
        decided = decided.filter(~pl.col("audited"))
    _, wrong = right_and_wrong(office, decided)
    office.ledger.record_outcomes(outcomes(office, wrong, random=False))
    for proposal in proposals:
        with pytest.raises(truing.ConflictError, match="outcomes have overturned"):
            office.ledger.approve(proposal.id, **OWNER)
    assert not office.check().proposals
