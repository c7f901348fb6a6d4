"""Matured items are counted in full wherever a figure is shown, and only the rest are estimated."""

import json

import numpy as np
import polars as pl
import pytest

from tests.evidence.recomputing.checks import check_figures, check_page
from tests.operations import said
from truing.evidence.presenting import present
from truing.review import AMBIGUOUS, Reply

SETTINGS = """
[questions.fraud]
kind = "yes_no"
model = "m"
audit_rate = "3%"
"""
PRICES = "prices = { false_yes = 20, false_no = 'amount', review = 2 }"


def payments(prefix, passed, blocked=0, doubtful=0, frauds=0):
    """The first `frauds` of those that pass are frauds. All that do not pass are in the west."""
    count = passed + blocked + doubtful
    return pl.DataFrame(
        {
            "id": [f"{prefix}{n}" for n in range(count)],
            "probability": [0.001] * passed + [0.999] * blocked + [0.3] * doubtful,
            "amount": np.linspace(20.0, 90, count),
            "region": ["east" if n < passed and n % 2 else "west" for n in range(count)],
            "fraud": [n < frauds or (n >= passed and n % 3 > 0) for n in range(count)],
        }
    )


def trade(ledger, table, *earlier):
    ledger.decide_many("fraud", table.drop("fraud"), model="m", cohorts=["region"])
    truth = dict(pl.concat([table, *earlier]).select("id", "fraud").iter_rows())

    def replies(tasks):
        return [Reply(task.id, "yes" if truth[task.item] else "no") for task in tasks]

    while tasks := ledger.next_tasks(reviewer="ann", limit=100):
        ledger.submit_many(replies(tasks), reviewer="ann")
    while tasks := ledger.next_adjudications(adjudicator="bo", limit=100):
        ledger.submit_many(replies(tasks), reviewer="bo")


def charge_back(ledger, table, to):
    ids = table.filter("fraud", probability=0.001).select("id", outcome=pl.lit("yes"))
    ledger.import_outcomes("fraud", ids, covers="no", complete_to=to, by="risk")


def counts(rate, items):
    return pytest.approx([rate.lower * items, rate.upper * items])


def test_one_item_that_cannot_mature_leaves_the_others_counted(open_ledger, location, clock):
    ledger = open_ledger(location, SETTINGS.replace('"3%"', "0.001") + PRICES)
    trade(ledger, table := payments("p", 1000, blocked=1, doubtful=30, frauds=26))
    clock.advance(days=40)
    charge_back(ledger, table, "2027-01-31")
    status = ledger.status("fraud", month="2027-01")
    error, detail = status.automated_error, status.detail
    assert (status.matured, error.estimate, counts(error, 1001)) == (1000, 0.026, [26, 27])
    assert [week.automated_error for week in detail.weeks] == [error]
    regions = {each.value: each.automated_error for each in detail.cohorts[0].slices}
    assert (counts(regions["east"], 500), counts(regions["west"], 501)) == ([13, 13], [13, 14])
    assert counts(detail.bands[0].observed, 1000) == [26, 26]

    [month] = status.money.months
    assert month.loss.estimate == pytest.approx(table["amount"][:26].sum())
    frauds = table["fraud"].sum()
    assert status.rare_answer.items == pytest.approx(frauds)
    assert detail.yes.share.estimate * detail.yes.items == pytest.approx(frauds)
    assert month.recall.estimate == pytest.approx((frauds - 26) / frauds)
    assert detail.yes.share.lower * detail.yes.items > 26
    assert "26 “yes” slipped through" in said(status)

    ledger.check()
    [recheck] = [event for event in ledger.events() if event.kind == "recheck"]
    assert recheck.detail["error"]["upper"] == pytest.approx(27 / 1001)


def test_a_month_is_checked_again_when_it_matures_with_no_new_label(open_ledger, clock):
    ledger, totals = open_ledger(settings=SETTINGS + PRICES), []
    trade(ledger, early := payments("early", 100))
    clock.advance(days=1)
    trade(ledger, table := payments("p", 400, frauds=10), early)
    clock.advance(days=40)
    charge_back(ledger, table, "2027-01-04")
    for to in ("2027-01-04", "2027-01-31", "2027-02-10", "2027-01-04"):
        declared = {"covers": "no", "complete_to": to, "empty": True, "replace": True}
        ledger.import_outcomes("fraud", {"id": [], "outcome": []}, **declared)
        ledger.check()
        found = [e.detail["error"]["total"] for e in ledger.events() if e.kind == "recheck"]
        totals.append((len(found), found.count(500)))
        clock.advance(days=1)
    assert totals == [(1, 0), (2, 1), (2, 1), (3, 1)]


def test_many_items_that_nothing_measures_leave_only_limits(open_ledger):
    ledger = open_ledger(settings=SETTINGS.replace('"3%"', "0") + PRICES)
    trade(ledger, table := payments("p", 500, blocked=100, frauds=10))
    charge_back(ledger, table, "2027-01-04")
    status = ledger.status("fraud")
    assert (status.automated_error.estimate, status.money.months[0].loss.estimate) == (None, None)
    assert counts(status.automated_error, 600) == [10, 110]
    assert "1.6% to 18.4%" in said(status)


def test_each_scope_counts_its_own_matured_items(open_ledger):
    limits = "interim = { threshold = 0.9 }\nmax_error = { no = '5%', yes = '5%' }"
    ledger = open_ledger(settings=SETTINGS + limits)
    trade(ledger, table := payments("p", 500, blocked=90, frauds=10))
    charge_back(ledger, table, "2027-01-04")
    scopes = {each.automated: each for each in ledger.status("fraud").scopes}
    assert (counts(scopes[500].error, 500), scopes[500].verdict) == ([10, 10], "shown")
    assert scopes[90].error.total < 20


def test_a_cohort_of_all_the_items_has_the_whole_rate(open_ledger, location, clock):
    """The one is read from the decisions, and the other from the summaries."""
    limits = "interim = { threshold = 0.9 }\nmax_error = { '*' = '5%', 'region:west' = '4%' }"
    ledger = open_ledger(location, SETTINGS.replace("3%", "40%") + limits)
    table = payments("p", 300, blocked=150, frauds=9).with_columns(
        shop=pl.lit("ours"),
        customer=pl.int_range(pl.len()) // 4,
        region=pl.when(region="west").then("region"),
    )
    for day in range(3):
        own = table[day::3].drop("fraud")
        ledger.decide_many("fraud", own, model="m", cohorts=["shop", "region"], cluster="customer")
        tasks = ledger.next_tasks(reviewer="ann", limit=55)  # some are disputed, and some wait
        ledger.submit_many(
            [Reply(t.id, ("no", "yes")[n % 3 > 0]) for n, t in enumerate(tasks)], reviewer="ann"
        )
        clock.advance(days=3)
    clock.advance(days=2)
    charge_back(ledger, table, "2027-01-08")
    status = ledger.status("fraud")
    [shop] = next(each for each in status.detail.cohorts if each.name == "shop").slices
    assert (status.matured, status.disputed > 0, status.overdue_audits > 0) == (200, True, True)
    assert shop.automated_error.to_dict() == pytest.approx(status.automated_error.to_dict())
    # The items with no region are what is left over.
    scopes = {each.automated: each.error for each in status.scopes}
    assert scopes[150].total + scopes[300].total == status.automated_error.total


def test_a_partly_matured_pack_follows_from_its_files(open_ledger, location, clock, tmp_path):
    ledger, tables = open_ledger(location, SETTINGS.replace("3%", "20%") + PRICES), []
    for week, blocked in enumerate((0, 1, 40, 30, 25)):
        tables.append(payments(f"{week}-", 200, blocked, doubtful=20, frauds=5 + week))
        trade(ledger, *tables[::-1])
        clock.advance(days=8)
    charge_back(ledger, pl.concat(tables), "2027-01-24")
    pack = ledger.evidence("2027-01", folder := tmp_path / "pack", to="2027-02")
    assert pack.questions[0].status.matured == 600
    figures = json.loads((folder / "evidence.json").read_text())
    check_page(present(pack), figures, check_figures(figures, folder))


def test_intervals_hold_where_the_items_that_cannot_mature_are_the_worse(open_ledger):
    held, widths = 0, []
    for run in range(20):  # other ids have other audits
        ledger = open_ledger(settings=SETTINGS.replace("3%", "15%") + PRICES)
        trade(ledger, table := payments(f"{run}-", 400, blocked=150, frauds=8))
        wrong = 8 + len(table.filter(~pl.col("fraud"), probability=0.999))
        charge_back(ledger, table, "2027-01-04")
        status = ledger.status("fraud")
        error, yes = status.automated_error, status.detail.yes.share
        held += error.lower <= wrong / 550 <= error.upper
        held += yes.lower <= table["fraud"].mean() <= yes.upper
        widths.append(error.upper - error.lower)
    assert held >= 38  # taking the matured items' rate for all would never hold
    assert np.median(widths) < 0.17


@pytest.mark.parametrize(
    ("given", "other", "probability", "yeses"),
    [("yes", "no", 0.999, [87, 90]), ("no", "yes", 0.001, [10, 13])],
)
def test_an_ambiguous_item_may_have_either_truth(open_ledger, given, other, probability, yeses):
    ledger = open_ledger(settings=SETTINGS.replace('"3%"', '"100%"') + "threshold = 0.9")
    table = {"id": [f"p{n}" for n in range(100)], "probability": [probability] * 100}
    ledger.decide_many("fraud", table, model="m")
    ledger.next_adjudications(adjudicator="bo", limit=0)  # so that the team is not of one
    tasks = ledger.next_tasks(reviewer="ann", limit=3)
    ledger.submit_many([Reply(task.id, other) for task in tasks], reviewer="ann")
    rulings = ledger.next_adjudications(adjudicator="bo", limit=3)
    ledger.submit_many([Reply(task.id, AMBIGUOUS) for task in rulings], reviewer="bo")
    wrong = sorted({*table["id"]} - {task.item for task in tasks})[:10]
    ledger.import_outcomes("fraud", {"id": wrong}, covers=given, complete_to="2027-01-04")
    status = ledger.status("fraud")
    assert counts(status.automated_error, 100) == [10, 13]
    assert counts(status.detail.answers.slices[0].observed, 100) == yeses
    assert counts(status.detail.yes.share, 100) == yeses
