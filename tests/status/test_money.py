"""Loss, review cost and recall by month."""

import json
import re

import numpy as np
import polars as pl
import pytest

import truing
from benchmarks.evidence._chargebacks import certify_from_chargebacks, months_held
from benchmarks.populations import INVENTED
from tests.evidence.recomputing.money import money as recomputed_money
from tests.operations import said
from truing.review import Reply
from truing.stats.losses import Groups, Sum, total_loss
from truing.store import money

PRICES = "prices = { false_yes = 5, false_no = 'amount', review = 2 }"
SETTINGS = f"[questions.fraud]\nkind = 'yes_no'\nmodel = 'm'\naudit_rate = 0\n{PRICES}"
PAYMENTS = {
    "id": ["small", "missed", "caught", "waved on", "fine", "blocked"],
    "probability": [0.001, 0.001, 0.2, 0.01, 0.01, 0.99],
    "amount": [10.0, 300.0, 200.0, 1000.0, 400.0, 50.0],
}


def months(ledger, question="fraud"):
    return ledger.status(question).money.months


def exactly(value):
    return Sum(value, value, value)


def trade(ledger):
    routes = ledger.decide_many("fraud", PAYMENTS, model="m")["route"]
    assert (routes == "automate").to_list() == [True, True, False, False, False, True]
    tasks = ledger.next_tasks(reviewer="ann", limit=9)
    replies = [Reply(task.id, "yes" if task.item == "caught" else "no") for task in tasks]
    ledger.submit_many(replies, reviewer="ann")


def charge_back(ledger, *items, to="2027-01-31", **options):
    table = {"id": items, "outcome": ["yes"] * len(items)}
    ledger.import_outcomes("fraud", table, covers="no", complete_to=to, by="risk", **options)


def test_a_month_is_bounded_while_it_matures_and_then_counted(open_ledger, location, clock):
    ledger = open_ledger(location, SETTINGS)
    trade(ledger)
    # All that was automated, and the largest payment that a person may have passed by a slip.
    assert months(ledger)[0].loss == Sum(None, 0, 1315)
    clock.advance(days=40)
    charge_back(ledger, "missed")
    charge_back(ledger, "missed", to="2027-01-01", replace=True)
    [month] = months(ledger)
    assert (month.maturing, month.loss) == (True, Sum(300, 300, 1720))
    assert "2027-01 maturing" in str(ledger.status())

    charge_back(ledger, "waved on")
    ledger.record_outcomes([truing.Outcome("fraud", "blocked", "no")])
    [month] = months(ledger)  # no chargeback can show that a person was wrong to block
    assert (month.loss, month.recall) == (Sum(1305, 1305, 1310), Sum(1 / 3, 0, 1 / 3))
    ledger.record_outcomes([truing.Outcome("fraud", "caught", "yes")])
    [month] = months(ledger)
    assert (month.month, month.maturing, month.loss) == ("2027-01", False, exactly(1305))
    assert (month.reviews, month.review_cost, month.cost_reviewing_everything) == (3, 6, 12)
    assert month.recall == exactly(1 / 3)
    # Unreviewed, the model would have stopped the fraud that a person waved on.
    assert month.loss_reviewing_nothing == exactly(305)
    text = said(ledger.status("fraud"))
    assert "2 imported, the latest on 2027-02-13; complete for “no” up to 2027-01-31" in text


def test_the_short_status_leads_with_the_months_that_say_something(open_ledger, clock):
    ledger = open_ledger(settings=SETTINGS)

    def shown():
        return re.findall(r"^(2027-\d\d)(?: maturing)?  ", str(ledger.status()), re.MULTILINE)[:2]

    for month in range(1, 5):
        clock.now = clock.now.replace(month=month)
        ids = [f"{month}-{item}" for item in PAYMENTS["id"]]
        ledger.decide_many("fraud", PAYMENTS | {"id": ids}, model="m")
    assert shown() == ["2027-03", "2027-02"]  # April is four days old
    charge_back(ledger, "1-missed")
    assert shown() == ["2027-01", "2027-03"]
    clock.advance(days=11)
    assert shown() == ["2027-01", "2027-04"]


def test_totals_kept_step_by_step_equal_those_made_at_once(open_ledger, clock, monkeypatch):
    found = []
    for often in (True, False):
        clock.now = clock.now.replace(month=1, day=4)
        monkeypatch.setattr(money, "STEP", 7 if often else 10_000)
        ledger, rng = (
            open_ledger(settings=SETTINGS.replace("= 0\n", "= 0.3\n")),
            np.random.default_rng(0),
        )
        for day in range(4):
            ids = [f"{day}-{n}" for n in range(40)]
            table = {
                "id": ids,
                "probability": rng.beta(0.3, 3, 40),
                "amount": rng.lognormal(3, 1, 40),
            }
            ledger.decide_many("fraud", table, model="m")
            for task in ledger.next_tasks(reviewer="ann", limit=15):
                ledger.submit_many([Reply(task.id, rng.choice(["no", "yes"]))], reviewer="ann")
            if often:
                ledger.check()
            ledger.record_outcomes([truing.Outcome("fraud", f"0-{day}", "yes")])
            clock.advance(days=11)
        found.append(
            json.loads(ledger.status("fraud").to_json(), parse_float=lambda x: f"{float(x):.6f}")
        )
    assert found[0]["money"] == found[1]["money"]
    assert sum(month["items"] for month in found[0]["money"]["months"]) == 160


def test_the_allowance_for_slips_grows_when_reviewers_dispute_more(open_ledger):
    ledger = open_ledger(settings=SETTINGS.replace("= 0\n", "= 1\n"))
    table = {"id": range(20), "probability": [0.001] * 20, "amount": [10] * 20}
    ledger.decide_many("fraud", table, model="m")
    assert ledger.status("fraud").money.slips == 0.05
    tasks = ledger.next_tasks(reviewer="ann", limit=20)
    replies = [Reply(task.id, "yes" if n < 5 else "no") for n, task in enumerate(tasks)]
    ledger.submit_many(replies, reviewer="ann")
    assert ledger.status("fraud").money.slips == pytest.approx(0.15)


def test_prices_that_are_set_later_cover_the_earlier_items(open_ledger):
    ledger = open_ledger(settings=SETTINGS.replace(PRICES, "threshold = 0.9"))
    ledger.decide_many("fraud", {"id": [1, 2], "probability": [0.01, 0.02]}, model="m")
    ledger.record_outcomes([truing.Outcome("fraud", "1", "yes")])
    assert ledger.status("fraud").money is None
    prices = {"false_yes": 5, "false_no": "20 + amount"}
    settings = {"kind": "yes_no", "model": "m", "audit_rate": 0, "prices": prices}
    ledger.configure({"questions": {"fraud": settings}}, by="owner", reason="Prices")
    [month] = months(ledger)
    assert (month.loss, month.without_amount, month.review_cost) == (Sum(None, 20, 40), 2, None)


def test_a_field_is_priced_without_keeping_its_values(open_ledger):
    field = "kind = 'field'\nfield_type = 'money'\nmodel = 'm'\nthreshold = 0.9\naudit_rate = 0"
    ledger = open_ledger(settings=f"[questions.total]\n{field}")
    table = {"id": [1, 2], "predicted": ["12.50", "7.25"], "confidence": [1, 1], "amount": [30, 8]}
    ledger.decide_many("total", table, model="m")
    ledger.import_outcomes("total", {"id": [1, 2], "outcome": ["$12.50", "7.75"]})
    [month] = months(ledger, "total")
    assert (month.loss, month.recall) == (exactly(8), None)
    with ledger.database.read() as tx:
        assert {*tx.column("SELECT truth FROM daily_money")} <= {"", *money.FIELD_VALUES}


def test_a_packs_money_is_the_dashboards_and_follows_from_its_file(open_ledger, clock, tmp_path):
    ledger = open_ledger(settings=SETTINGS.replace("= 0\n", "= 0.001\n"))
    trade(ledger)
    clock.advance(days=40)
    charge_back(ledger, "missed")
    pack = ledger.evidence("2027-01", folder=tmp_path / "pack")
    assert pack.questions[0].money == ledger.status("fraud").money
    stated = json.loads(pack.to_json())["questions"][0]
    files = {"money": pl.read_csv(tmp_path / "pack" / "money.csv")}
    [month] = recomputed_money(files, stated, ["no", "yes"])["months"]
    assert month["loss"] == stated["money"]["months"][0]["loss"]
    assert month["loss"] == {"estimate": 300, "lower": 300, "upper": 310}


@pytest.mark.parametrize("where", ["anywhere", "on the largest"])
def test_few_audits_of_heavy_tailed_amounts_give_an_interval_that_holds(where):
    rng, chance, held, usual, uppers = np.random.default_rng(1), 0.03, 0, 0, []
    for _ in range(300):
        stake = 20 * rng.pareto(1.3, 4000)
        lost = rng.random(4000) < (0.02 if where == "anywhere" else 0.005 + 0.5 * (stake > 800))
        drawn, loss = rng.random(4000) < chance, stake * lost
        groups = Groups(np.ones(4000), stake, loss, drawn, drawn / chance, drawn / chance**2)
        found = total_loss(groups, chance, 0.025)
        held += found.lower <= loss.sum() <= found.upper
        uppers.append(found.upper / stake.sum())
        seen = loss[drawn] / chance
        usual += abs(seen.sum() - loss.sum()) <= 1.96 * np.sqrt(seen @ seen)
    assert held >= 285 > 240 > usual  # the usual normal interval is confident and wrong
    assert np.median(uppers) < 0.7  # and ours is not merely all that was at stake


def test_monthly_intervals_hold_while_reviewers_slip_and_chargebacks_are_still_coming():
    def simulate(seeds, **how):
        how |= {"per_day": 50, "months": 5, "audit_rate": "3%", "slips": 0.04}
        return [month for seed in seeds for month in months_held(INVENTED, seed, **how)]

    found = simulate(range(4))
    assert sum(all(held.values()) for _, held, _ in found) >= 19
    assert np.median([m.loss.upper / true["loss"] for m, _, true in found if not m.maturing]) < 2
    # As if silence meant that a payment was fine, with nobody to stop the large frauds:
    assert not all(held["loss"] for _, held, _ in simulate(range(2), wait=0, review=None))


def test_chargebacks_certify_no_false_threshold_unless_silence_is_believed_too_soon():
    found = [certify_from_chargebacks(INVENTED, seed, per_day=600, months=1) for seed in range(3)]
    assert all(0 < max(run, default=0) <= 1 for run in found)
    assert max(certify_from_chargebacks(INVENTED, 0, per_day=600, months=1, wait=0)) > 1
