import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from tests.loop.office import OWNER, PLAIN_REVIEW, Office, kinds

PRICED = """
[questions.q]
kind = "yes_no"
model = "m-1"
audit_rate = "50%"
prices = { false_yes = "amount", false_no = 20, review = 6 }
"""


class Refunds(Office):
    """Its probabilities are honest, but for a `shift` in the true log odds."""

    def items(self, size, *, shift=0.0):
        odds = self.rng.normal(3, 2, size)
        ids = [f"r-{len(self.truth) + at}" for at in range(size)]
        truth = np.where(self.rng.random(size) < expit(odds + shift), "yes", "no")
        self.truth |= dict(zip(ids, truth.tolist(), strict=True))
        amount = self.rng.lognormal(3.5, 0.5, size)
        return pl.DataFrame({"id": ids, "probability": expit(odds), "amount": amount})


@pytest.fixture
def refunds(open_ledger, clock):
    return lambda lines="": Refunds(open_ledger(settings=f"{PRICED}{lines}\n{PLAIN_REVIEW}"), clock)


def test_a_scheduled_refit_is_published_only_if_it_does_better_on_the_latest_labels(office):
    office = office('audit_rate = "100%"\nmodel = "m-1"\nthreshold = 0.9')
    office.day(300, error=0.02)
    assert not office.check(29).actions[1:]
    office.check(1)
    office.day(300, error=0.02)
    # The latest labels are unlike those that the next map is fitted to, and like the first ones.
    office.day(1_400, error=0.3)
    office.day(900, error=0.02)
    office.check(30)
    first, second = (event.detail for event in office.events("refit"))
    assert (first["outcome"], second["outcome"]) == ("published", "kept")
    assert (first["trial"]["fitted_on"], first["trial"]["judged_on"]) == (210, 90)
    decision = office.ledger.decide("q", item="x", model="m-1", predicted="sales", confidence=0.6)
    assert (decision.policy_version, decision.threshold) == (2, 0.9)
    assert decision.calibrated > 0.9


def test_a_refit_leaves_a_certificate_as_it_is(office):
    office = office()
    office.go_live()
    for _ in range(3):
        office.day(2_000, low=0.7, error=0.05)
    office.check(30)
    latest = office.events("publish")[-1]
    before, after = (office.ledger.policy("q", v) for v in (1, latest.detail["version"]))
    assert latest.by == "loop"
    assert after.calibration != before.calibration
    assert after.certificate == before.certificate


def test_honest_prices_raise_no_alarm_and_a_shifted_base_rate_is_found_and_refitted(refunds):
    office = refunds()
    assert not any(office.day(300).alarms for _ in range(8))
    cost = office.until("cost", size=300, shift=-2)
    assert cost.evidence["found"] > 2 * cost.evidence["expected"]
    assert "calibration" in [event.detail["alarm_kind"] for event in office.events("alarm")]
    while not office.events("refit"):
        office.day(300, shift=-2)
    assert office.events("refit")[0].detail["outcome"] == "published"
    decision = office.ledger.decide("q", item="x", model="m-1", probability=0.9, amount=30)
    assert decision.calibrated < 0.75
    office.truth["x"] = "yes"
    assert not {"cost", "calibration"} & {*kinds(office.day(300, shift=-2).alarms)}


MATRIX = (
    "matrix.billing = { sales = 9, fraud = 9 }, matrix.sales = { billing = 9, fraud = 9 }, "
    "matrix.fraud = { billing = 9, sales = 9 }"
)


@pytest.mark.parametrize("prices", ["error = 10, review = 3", MATRIX], ids=["error", "matrix"])
def test_a_priced_choice_is_watched_too(office, prices):
    office = office(f'model = "m-1"\naudit_rate = "100%"\nprices = {{ {prices} }}')

    def day(error):
        table = office.items(200, low=0.9, error=error)
        sure, answer = pl.col("confidence"), pl.col("predicted")
        vector = {
            f"p_{label}": pl.when(answer == label).then(sure).otherwise((1 - sure) / 2)
            for label in ("billing", "sales", "fraud")
        }
        office.ledger.decide_many("q", table.with_columns(**vector), model="m-1")
        office.review()
        return kinds(office.check(1).alarms)

    assert day(0.05) == []
    assert day(0.4) == ["calibration", "cost", "error_rise"]


def test_a_capped_cost_rule_gets_its_new_map_only_with_a_new_certificate(refunds):
    office = refunds('max_error = "20%"\nloop = { refit_days = 20 }')
    first = office.until("proposal", size=40, shift=1.5)
    office.ledger.approve(first.id, **OWNER)
    certified = office.ledger.policy("q", 2)
    assert certified.certified and certified.rule
    for _ in range(3):
        office.day(1_000, shift=1.5)
    office.check(20)
    [refit] = office.events("refit")
    assert refit.detail["outcome"] == "awaits_certificate"
    assert office.events("publish")[-1].detail["version"] == 2

    second = office.until("proposal", days=60, size=40, shift=1.5)

    assert second.evidence["first_drawn"] >= refit.time.isoformat()[:19]
    recalibrated = office.ledger.policy(
        "q", office.ledger.approve(second.id, **OWNER).policy_version
    )
    assert recalibrated.calibration == second.calibration != certified.calibration


def test_a_refit_is_not_flattered_by_disputes_that_wait_for_a_ruling(office):
    office = office('audit_rate = "100%"\nmodel = "m-1"\nthreshold = 0.9')
    office.hire()
    office.day(1_000, error=0.25)
    office.check(30)
    [refit] = office.events("refit")
    assert refit.detail["outcome"] == "kept"
    assert refit.detail["trial"]["unresolved"] > 200
    decision = office.ledger.decide("q", item="x", model="m-1", predicted="sales", confidence=0.6)
    assert decision.calibrated == 0.6
